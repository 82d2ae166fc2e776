// Package timeops has the ops that do arithmetic for the caller: those on series, and diff.
package timeops

import (
	"cmp"
	"slices"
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

// place is one field of one record, and for stats one group of its rows.
type place struct {
	record       *record
	field, group string
}

// name is how correlate and the notes call it.
func (p place) name() string {
	if p.record.Key == "" {
		return p.field
	}
	return p.record.Key + ":" + p.field
}

// column is what an op gathers of one place.
type column[T any] struct {
	place
	of T
	// next was asked for after this one last time. Rows repeat their order, so that mostly saves a lookup.
	next *column[T]
}

// columns are those of all places, in order of appearance.
type columns[T any] struct {
	all     []*column[T]
	byPlace map[place]*column[T]
	last    *column[T]
}

// at returns a place's column, and whether it is new. That takes so many bytes of the call's memory.
func (cs *columns[T]) at(c *pipeline.Call, p place, bytes int) (of *T, isNew bool, err error) {
	if cs.last != nil && cs.last.next != nil && cs.last.next.place == p {
		cs.last = cs.last.next
		return &cs.last.of, false, nil
	}
	if found := cs.byPlace[p]; found != nil {
		if cs.last != nil {
			cs.last.next = found
		}
		cs.last = found
		return &found.of, false, nil
	}
	if cs.byPlace == nil {
		cs.byPlace = map[place]*column[T]{}
	}
	made := &column[T]{place: p}
	cs.byPlace[p] = made
	cs.all = append(cs.all, made)
	return &made.of, true, c.Hold(bytes + len(p.field) + len(p.group))
}

// sort puts them in the order in which the params name the records and the fields.
func (cs *columns[T]) sort(fields *fieldSet) {
	slices.SortStableFunc(cs.all, func(a, b *column[T]) int {
		return cmp.Or(a.record.Index-b.record.Index, fields.Place(a.record, a.field)-fields.Place(b.record, b.field))
	})
}
