// Package timeops has the ops that do arithmetic for the caller: those on series, and diff.
package timeops

import (
	"cmp"
	"time"

	"aimpipe/internal/series"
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

// namesInNote is how many records or fields a note names before it counts the rest.
const namesInNote = 8

// seriesParams are the params of an op that reads values over time. They embed [sourceParams].
type seriesParams interface {
	source() sourceParams
	options() inputOptions
	holdLength() (series.Time, error)
}

// An op that has no options of its own, or no param hold, gets these.
func (sourceParams) options() inputOptions            { return inputOptions{} }
func (sourceParams) holdLength() (series.Time, error) { return 0, nil }

// seriesOp completes an op that reads values over time. It opens the input that the params name, and hands run a pass over it.
func seriesOp[P seriesParams, R any](instances *instance.Set, op pipeline.Op[P, R], run func(*readPass, P) (R, error)) *pipeline.Definition {
	check := op.Check
	op.Check = func(p P) error {
		_, holdErr := p.holdLength()
		if err := cmp.Or(p.source().check(instances), holdErr); err != nil || check == nil {
			return err
		}
		return check(p)
	}
	op.Waits = func(p P) time.Duration { return p.source().Seconds.Duration() }
	op.Run = func(c *pipeline.Call, p P) (R, error) { return readInput(c, instances, p, run) }
	return pipeline.Define(op)
}

// readInput opens what the params name, for run to read.
func readInput[P seriesParams, R any](c *pipeline.Call, instances *instance.Set, p P, run func(*readPass, P) (R, error)) (result R, err error) {
	calendar, _ := instances.Calendar(p.source().Tz) // Check has refused an unknown zone.
	defer instance.PutInZone(c, calendar, &err)
	t, err := openInput(c, instances, calendar, p.source(), p.options())
	if err != nil {
		return result, err
	}
	defer t.Close()
	hold, _ := p.holdLength() // Check has refused a bad one.
	return run(newReadPass(t, hold), p)
}

// fieldParam is the param by which an op narrows the fields that it looks at.
type fieldParam struct {
	Field nameList `json:"field,omitzero" alias:"fields" doc:"A path in each value, or a list of them; KEY:PATH is one record's. Without it, every field that suits."`
}
