package source

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/sample"
)

// This file has what the sources that read files share: a recording and a history file.

// A fileRead is one pass over a span of a file.
type fileRead struct {
	// name is what a note calls the file, such as "the recording".
	name  string
	end   time.Time
	notes fault.Noter
	// quiet loses the keys of which a sample comes.
	quiet quietKeys
}

// inTime passes on the events, and reports whether they were all read. If the call's time runs out
// first, the rest of the span up to its end is an unread gap.
func (r fileRead) inTime(ctx context.Context, emit func(sample.Event) error, read func(context.Context) events) (whole bool, err error) {
	ctx, cancel := context.WithDeadline(ctx, ReadDeadline(ctx))
	defer cancel()
	var reached time.Time
	for e, err := range read(ctx) {
		if err != nil {
			return false, r.cutShort(err, reached, emit)
		}
		reached = e.At
		r.quiet.see(&e)
		if err := emit(e); err != nil {
			return false, err
		}
	}
	return true, nil
}

func (r fileRead) cutShort(err error, reached time.Time, emit func(sample.Event) error) error {
	if !errors.Is(err, context.DeadlineExceeded) || reached.IsZero() {
		return err
	}
	r.notes.AddNote(fault.Partial("partial: the call's time ran out, and %s was read only up to %s; ask again with since:%[2]q for the rest", r.name, timeText(reached)))
	return emit(sample.Gap{From: reached, To: r.end, Cause: sample.Unread, Reason: "the call's time ran out"}.Event(""))
}

// noteStrayEnd explains a span that holds next to nothing because a few values are dated far ahead.
// Those set the end of a file that is read on its own, and an age such as "1h" counts back from there.
func noteStrayEnd(ctx context.Context, q sample.Query, end time.Time, newestUpTo func(context.Context, time.Time) (time.Time, error), notes fault.Noter) error {
	// A meter that is read once a month leaps less, and a clock that has been put right goes on for longer.
	const leastLeap, longestStray = 60 * 24 * time.Hour, time.Minute
	if end.Sub(q.From) > leastLeap {
		return nil
	}
	before, err := newestUpTo(ctx, end.Add(-longestStray))
	if !before.IsZero() && end.Sub(before) > leastLeap {
		notes.AddNote(fault.Caveat("the last values seem to have a wrong date: they are of %s, long after the others, and ages count back from there; give since and to as times up to %s",
			timeText(end), timeText(before)))
	}
	return err
}

// quietKeys holds the records of a query of which no sample has been seen yet.
type quietKeys map[string]bool

func newQuietKeys(q sample.Query) quietKeys {
	quiet := quietKeys{}
	for _, key := range q.Keys {
		if !q.Optional {
			quiet[key] = true
		}
	}
	return quiet
}

func (q quietKeys) see(e *sample.Event) {
	if len(q) > 0 && e.Gap == nil {
		delete(q, e.Key)
	}
}

func (q quietKeys) without(samples []sample.Event) quietKeys {
	for i := range samples {
		q.see(&samples[i])
	}
	return q
}

func (q quietKeys) note(notes fault.Noter) {
	if len(q) > 0 {
		notes.AddNote(fault.Caveat("no value of %s was recorded in that span", fault.Join(slices.Sorted(maps.Keys(q)), namesShown)))
	}
}
