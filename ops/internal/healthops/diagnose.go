// Package healthops has the ops that judge an instance, so that the caller reads a verdict and not raw data.
package healthops

import (
	"cmp"
	"encoding/json"
	"time"

	"aimpipe/internal/fleet"
	"aimpipe/internal/health"
	"aimpipe/internal/health/check"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// Ops is what the ops share.
type Ops struct {
	Instances *instance.Set
	Checker   *check.Checker
}

// Add registers the ops.
func (o *Ops) Add(registry *pipeline.Registry) { registry.Add(o.diagnoseOp()) }

type diagnoseParams struct {
	instance.Matching
	Seconds  pipeline.Seconds `json:"seconds,omitempty" default:"1" min:"0.1" max:"3600" doc:"How long to look. A slow source needs three of its periods."`
	Look     check.Mode       `json:"look,omitempty" enum:"thorough,quick" doc:"thorough goes on past seconds until the expectations are judged. quick takes one listing, and compares it with that of the last quick look."`
	At       string           `json:"at,omitempty" doc:"An age such as 8h, a local time such as yesterday 22:00, or RFC 3339: judges the seconds up to then, from a recording."`
	Counters bool             `json:"counters,omitempty" doc:"Adds records."`
	instance.Zone
	instance.Target
}

type diagnoseResult struct {
	health.Report
	Records []json.RawMessage `json:"records,omitempty" doc:"With counters, the last listing as the instance gave it."`
}

func (o *Ops) diagnoseOp() *pipeline.Definition {
	return pipeline.Define(pipeline.Op[diagnoseParams, diagnoseResult]{
		Name: "diagnose",
		Summary: "Finds an instance's faults and bottlenecks, one finding for each root cause. " +
			"It judges the counters, the timings, what earlier calls saw and the expectations in .aimdb/expect.toml, and resets nothing. " +
			"With record_key it also reports a cause upstream.",
		Brief: "diagnose: faults, bottlenecks",
		Keywords: "why slow lag behind health healthy everything ok wrong problem broken stuck stopped stale " +
			"values dropped drops lost losing bottleneck backlog silent frozen broker",
		Example:     `[{"op":"diagnose"}]`,
		Rows:        "findings",
		UsesRoots:   true,
		AlwaysWaits: true,
		Waits: func(p diagnoseParams) time.Duration {
			if p.Look == check.Quick || p.At != "" {
				return 0
			}
			return p.Seconds.Duration()
		},
		Check: func(p diagnoseParams) error {
			return cmp.Or(instance.AtParams{At: p.At, Zone: p.Zone}.Check(o.Instances), o.Instances.Check(p.Endpoint))
		},
		Run: instance.Opening(o.Instances, o.diagnose),
	})
}

func (o *Ops) diagnose(call *pipeline.Call, in *fleet.Instance, p diagnoseParams) (result diagnoseResult, err error) {
	request := check.Request{Mode: p.Look, Length: p.Seconds.Duration(), Progress: call.Progress}
	request.Workspace, _ = o.Instances.Workspace(call) // outside a project there are no expectations
	if p.RecordKey != "" {
		request.Filter = p.Matching
	}
	calendar, _ := in.Calendar(p.Tz) // Check has refused an unknown zone.
	defer instance.PutInZone(call, calendar, &err)
	if p.At != "" {
		request.At, err = calendar.Parse("at", p.At, in.Now(call))
		if err != nil {
			return result, err
		}
	}
	request.Zone = calendar.ResultZone()
	diagnosis, err := o.Checker.Diagnose(call, in, request, call)
	if err := cmp.Or(err, call.Err()); err != nil {
		return result, err
	}
	result.Report = diagnosis.Report
	for i, what := range result.Unchecked {
		result.Unchecked[i] = calendar.Reword(what)
	}
	for _, r := range diagnosis.Records {
		if p.Counters && r.Metadata != "" {
			result.Records = append(result.Records, json.RawMessage(r.Metadata))
		}
	}
	return result, nil
}
