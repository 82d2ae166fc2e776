// Package timeops has the ops that do arithmetic for the caller: those on series, and diff.
package timeops

import (
	"time"

	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// Add registers the ops.
func Add(r *pipeline.Registry, instances *instance.Set) {
	r.Add(watchOp(instances), historyOp(instances))
	r.Add(statsOp(instances), episodesOp(instances), correlateOp(instances), anomaliesOp(instances), plotOp(instances))
	r.Add(diffOp(), oddOnesOp())
}

// mostRows is the longest list that an op on series gives.
const mostRows = 20_000

// seriesParams are the params of an op that reads a timeline. They embed [sourceParams].
type seriesParams interface {
	source() sourceParams
	options() timelineOptions
}

// options are those of an op that has none of its own.
func (sourceParams) options() timelineOptions { return timelineOptions{} }

// seriesOp completes an op that reads a timeline.
func seriesOp[P seriesParams, R any](instances *instance.Set, op pipeline.Op[P, R], run func(*reading, P) (R, error)) *pipeline.Definition {
	check := op.Check
	op.Check = func(p P) error {
		if err := p.source().check(instances); err != nil || check == nil {
			return err
		}
		return check(p)
	}
	op.Waits = func(p P) time.Duration { return p.source().Seconds.Duration() }
	op.Run = func(c *pipeline.Call, p P) (result R, err error) {
		t, err := openTimeline(c, instances, p.source(), p.options())
		if err != nil {
			return result, err
		}
		defer t.Close()
		return run(&reading{timeline: t, byKey: map[string]*record{}}, p)
	}
	return pipeline.Define(op)
}

// fieldParam is the param by which an op narrows the fields that it looks at.
type fieldParam struct {
	Field nameList `json:"field,omitzero" alias:"fields" doc:"A path in each value, or a list of them; KEY:PATH is one record's. Without it, every field that suits."`
}
