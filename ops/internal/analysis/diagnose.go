package analysis

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/source"
	"aimpipe/ops/internal/instance"
	"aimpipe/ops/internal/track"
	"aimpipe/pipeline"
)

// The ways to look, beside that for a fixed time.
const (
	thorough = "thorough"
	quick    = "quick"
)

type diagnoseParams struct {
	instance.Matching
	Seconds  pipeline.Seconds `json:"seconds,omitempty" default:"1" min:"0.1" max:"3600" doc:"How long to look. A slow source needs three of its periods."`
	Look     string           `json:"look,omitempty" enum:"thorough,quick" doc:"thorough goes on past seconds until the expectations are judged. quick takes one listing, and compares it with that of the last quick look."`
	At       string           `json:"at,omitempty" doc:"An age such as 8h, or an RFC 3339 time: judges the seconds up to then, from a recording."`
	Counters bool             `json:"counters,omitempty" doc:"Adds records."`
	instance.Target
}

// Diagnoser is what the calls of diagnose share.
type Diagnoser struct {
	Instances    *instance.Set
	Expectations *expect.Source
	// Workspace gives the folder whose expectations apply.
	Workspace func(*pipeline.Call) (string, error)
	Known     *track.Store
}

func (d *Diagnoser) op() *pipeline.Definition {
	return pipeline.Define(pipeline.Op[diagnoseParams, verdict]{
		Name: "diagnose",
		Summary: "Finds an instance's faults and bottlenecks, one finding for each root cause. " +
			"It judges the counters, the timings, what earlier calls saw and the expectations in .aimdb/expect.toml, and resets nothing. " +
			"With record_key it also reports a cause upstream.",
		Brief: "diagnose: faults, bottlenecks",
		Keywords: "why slow lag behind health healthy everything ok wrong problem broken stuck stopped stale " +
			"values dropped drops lost losing bottleneck backlog silent frozen broker",
		Example:   `[{"op":"diagnose"}]`,
		Rows:      "findings",
		UsesRoots: true,
		Waits: func(p diagnoseParams) time.Duration {
			if p.Look == quick || p.At != "" {
				return 0
			}
			return p.Seconds.Duration()
		},
		Check: func(p diagnoseParams) error {
			return cmp.Or(instance.AtParams{At: p.At}.Check(), instance.Check[diagnoseParams](d.Instances)(p))
		},
		Run: instance.Reading(d.Instances, d.diagnose),
	})
}

func (d *Diagnoser) diagnose(c *pipeline.Call, client aimx.Client, p diagnoseParams) (verdict, error) {
	workspace, _ := d.Workspace(c) // outside a project there are no expectations
	rules, err := d.Expectations.Rules(workspace)
	if err != nil {
		return verdict{}, err
	}
	if _, err := os.Stat(workspace); workspace != "" && rules == nil && err != nil {
		c.Note("no expectation was applied, since the workspace cannot be read: %v", err)
	}
	if p.Look != "" {
		client = client.Sparing() // these looks run unattended
	}
	g := gatherer{call: c, client: client, plan: plan{Matching: p.Matching, rules: rules, duration: p.Seconds.Duration(), manner: p.Look, at: p.At}}
	l, err := d.gather(g)
	switch e, _ := errors.AsType[*aimx.Error](err); {
	case errors.Is(err, errNotRecorded):
		return unknown(c, err.Error()), nil
	case errors.Is(err, errInterrupted):
		return unknown(c, err.Error()+": try again"), nil
	case e != nil && e.Code == aimx.Limit:
		return unknown(c, noListing(e)), nil
	case err != nil:
		return verdict{}, err
	}
	v := l.judge().verdict()
	if p.Counters {
		for _, r := range l.after.records {
			if r.Metadata != "" {
				v.Records = append(v.Records, json.RawMessage(r.Metadata))
			}
		}
	}
	return v, nil
}

// gather looks at an instance in the light of earlier looks, and once more if that is interrupted.
func (d *Diagnoser) gather(g gatherer) (*look, error) {
	if g.at != "" || g.client.Endpoint().Scheme == aimx.File {
		g.instances = d.Instances
		return replay(g)
	}
	place := g.client.Endpoint().Place().String()
	for again := true; ; again = false {
		g.known, g.follower = d.Known.Get(place), nil
		l, err := g.gather()
		if errors.Is(err, errInterrupted) && again && time.Until(source.ReadDeadline(g.call)) >= g.duration {
			g.call.Note("%v, so they were taken again", err)
			continue
		}
		if err != nil {
			return nil, err
		}
		known, last := l.remembered(), g.known.Listing
		known.Listing = last
		if g.manner == quick {
			l.before = sample{last.Records, last.Asked, last.Got}
			known.Listing = track.Listing{Records: l.after.records, Asked: l.after.asked, Got: l.after.got}
		}
		d.Known.Put(place, known)
		return l, nil
	}
}

func unknown(c *pipeline.Call, why string) verdict {
	c.Note("nothing could be checked")
	return verdict{Status: "unknown", Findings: []finding{}, Unchecked: []string{why}}
}

func noListing(e *aimx.Error) string {
	return "the counters cannot be listed: " + e.Message + "; " + e.Hint
}
