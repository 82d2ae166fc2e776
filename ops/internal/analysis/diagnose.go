package analysis

import (
	"errors"
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type diagnoseParams struct {
	instance.Matching
	Seconds pipeline.Seconds `json:"seconds,omitempty" default:"1" min:"0.1" max:"3600" doc:"The time between the two samples. A slow source needs three of its periods."`
	instance.Target
}

func diagnoseOp(instances *instance.Set) *pipeline.Definition {
	return pipeline.Define(pipeline.Op[diagnoseParams, verdict]{
		Name: "diagnose",
		Summary: "Finds an instance's faults and bottlenecks, one finding for each root cause. " +
			"It compares two samples of the counters and timings, reads no value and resets nothing. " +
			"With record_key it also reports a cause upstream.",
		Brief: "diagnose: ranked faults and bottlenecks",
		Keywords: "why slow lag behind health healthy everything ok wrong problem broken stuck stopped stale " +
			"values dropped drops lost losing bottleneck backlog",
		Example: `[{"op":"diagnose"}]`,
		Rows:    "findings",
		Waits:   func(p diagnoseParams) time.Duration { return p.Seconds.Duration() },
		Check:   instance.Check[diagnoseParams](instances),
		Run:     instance.Reading(instances, diagnose),
	})
}

func diagnose(c *pipeline.Call, client aimx.Client, p diagnoseParams) (verdict, error) {
	v, err := sampleAndJudge(c, client, p)
	if e, ok := errors.AsType[*aimx.Error](err); ok && e.Code == aimx.Limit {
		return unknown(c, "the counters cannot be listed: "+e.Message+"; "+e.Hint), nil
	}
	return v, err
}

func sampleAndJudge(c *pipeline.Call, client aimx.Client, p diagnoseParams) (verdict, error) {
	// Asked first, so that connecting does not count as time between the samples.
	if _, err := client.Nodes(c); err != nil {
		return verdict{}, err
	}
	before, err := takeSample(c, client)
	if err != nil {
		return verdict{}, err
	}
	if p.RecordKey != "" && len(p.Filter(before.records)) == 0 {
		return verdict{}, p.NoMatch(before.records)
	}
	if len(before.records) > 0 && !slices.ContainsFunc(before.records, func(r aimx.Record) bool { return r.Counters != nil }) {
		return unknown(c, "the instance has no counters: "+instance.BuildWith(c, client, instance.Counters+" and "+instance.Timings)), nil
	}
	traits, err := client.Traits(c)
	if err != nil {
		return verdict{}, err
	}
	wait := p.Seconds.Duration()
	for tries := 2; tries > 0; tries-- {
		if err := c.Sleep(wait); err != nil {
			return verdict{}, err
		}
		after, err := takeSample(c, client)
		if err != nil {
			return verdict{}, err
		}
		graph, err := client.Nodes(c)
		if err != nil {
			return verdict{}, err
		}
		if w, ok := compare(before, after, graph, traits.Board); ok {
			return judge(c, client, w, p.Matching), nil
		}
		if before = after; time.Until(lastMoment(c)) < wait {
			break
		}
		c.Note("the instance restarted or its counters were reset between the samples, so they were taken again")
	}
	return unknown(c, "the instance restarted or its counters were reset between the samples: try again"), nil
}

func unknown(c *pipeline.Call, why string) verdict {
	c.Note("nothing could be checked")
	return verdict{Status: "unknown", Findings: []finding{}, Unchecked: []string{why}}
}

func judge(c *pipeline.Call, client aimx.Client, w *window, m instance.Matching) verdict {
	r := newReport(w, m)
	for _, f := range w.flows {
		r.checkSource(f)
		r.checkConsumers(f)
	}
	// A transform that does not read has by now been reported at its input.
	for _, f := range w.flows {
		r.checkTransform(f)
	}
	v := r.verdict()
	if w.lacksTimings() {
		v.Unchecked = append(v.Unchecked, "stopped sources, and which stage is slow: "+instance.BuildWith(c, client, instance.Timings))
	}
	return v
}
