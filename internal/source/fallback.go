package source

import (
	"context"
	"errors"
	"iter"
	"slices"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/sample"
)

// Fallback reads a recording, and asks the instance's persistence only for what that lacks: the
// records that were not recorded, and the times in which nothing was. It works while the instance is down.
func Fallback(recorded, stored Source, notes fault.Noter) Source {
	return &fallback{recorded: recorded, stored: stored, notes: notes}
}

type fallback struct {
	recorded, stored Source
	notes            fault.Noter
	// unavailable is why the persistence is not asked again: the instance is down, or keeps no history.
	unavailable error
}

// split divides a query into one for the records that the recording has, and one for the rest.
func (f *fallback) split(ctx context.Context, q sample.Query) (own, rest sample.Query, err error) {
	own, rest = q, q
	own.Optional = true
	own.Keys, err = f.recorded.Keys(ctx, own)
	if len(own.Keys) > 0 {
		rest.Except = slices.Concat(q.Except, own.Keys)
		rest.Keys = slices.DeleteFunc(slices.Clone(q.Keys), func(name string) bool { return slices.Contains(own.Keys, name) })
	}
	return own, rest, err
}

func (f *fallback) Keys(ctx context.Context, q sample.Query) ([]string, error) {
	own, rest, err := f.split(ctx, q)
	if err != nil {
		return nil, err
	}
	available := own.Keys
	err = f.askForRest(own, rest, func() error {
		stored, err := f.stored.Keys(ctx, rest)
		available = append(available, stored...)
		return err
	})
	keys, _ := expand(q, available) // the persistence has refused a pattern without a match
	return slices.DeleteFunc(keys, func(key string) bool { return !slices.Contains(available, key) }), err
}

func (f *fallback) Read(ctx context.Context, q sample.Query) iter.Seq2[sample.Event, error] {
	return f.combine(ctx, q, 0)
}

func (f *fallback) Last(ctx context.Context, q sample.Query, n int) ([]sample.Event, error) {
	return newest(f.combine(ctx, q, n), n)
}

// readOrLast reads the whole span if the limit is 0, and otherwise that many of each record's newest samples.
func readOrLast(ctx context.Context, s Source, q sample.Query, limit int) events {
	if limit == 0 {
		return s.Read(ctx, q)
	}
	return listed(s.Last(ctx, q, limit))
}

// combine reads two streams, and joins them in order of time: the recorded records with their gaps
// filled, and the persisted ones that the recording lacks.
func (f *fallback) combine(ctx context.Context, q sample.Query, limit int) events {
	return stream(func(emit func(sample.Event) error) error {
		own, rest, err := f.split(ctx, q)
		if err != nil {
			return err
		}
		var streams []events
		if len(rest.Keys) > 0 {
			streams = append(streams, stream(func(emit func(sample.Event) error) error {
				return f.askForRest(own, rest, func() error { return each(readOrLast(ctx, f.stored, rest, limit), emit) })
			}))
		}
		if len(own.Keys) > 0 {
			streams = append(streams, f.readFilled(ctx, own, limit))
		}
		quiet := newQuietKeys(sample.Query{Keys: own.Keys, Optional: q.Optional})
		err = each(inTimeOrder(streams...), func(e sample.Event) error {
			quiet.see(&e)
			return emit(e)
		})
		if err == nil {
			quiet.note(f.notes)
		}
		return err
	})
}

// askForRest runs ask, which reads the records that the recording lacks. If the query names none of
// those itself, and only has patterns that might match some, it can do without the persistence.
func (f *fallback) askForRest(own, rest sample.Query, ask func() error) error {
	if len(rest.Keys) == 0 {
		return nil
	}
	namesOne := !rest.Optional && slices.ContainsFunc(rest.Keys, func(name string) bool { return !aimx.IsPattern(name) })
	if namesOne || len(own.Keys) == 0 {
		return ask()
	}
	err := f.tryStored(ask)
	if fault.IsDown(f.unavailable) {
		f.notes.AddNote(fault.Caveat("only the recording was read, since the instance does not answer"))
	}
	return err
}

// tryStored runs a read of the persistence that the answer can do without. It returns only errors that the user must see.
func (f *fallback) tryStored(ask func() error) error {
	if f.unavailable != nil {
		return nil //nolint:nilerr // The recording answers alone, and a note gives the cause.
	}
	err := ask()
	switch {
	case fault.IsDown(err) || fault.Is(err, fault.CodeUnsupported):
		f.unavailable = err
		return nil
	case errors.Is(err, aimx.ErrSlowHistory) || errors.Is(err, context.DeadlineExceeded) || fault.Is(err, fault.CodeInternal):
		f.unavailable = err
		f.notes.AddNote(fault.Partial("partial: the persistence did not give what the recording lacks: %s", fault.Full(err)))
		return nil
	}
	return err
}
