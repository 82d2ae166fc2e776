package source

import (
	"context"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/jsondiff"
	"aimpipe/internal/sample"
)

// seam is how far apart the recorder's and the persistence's times for one value may be. The first is
// when the value arrived, and the second when it was stored. So at the two ends of a gap, time alone
// cannot tell which stored values the recording has already, and the values themselves are compared.
const seam = time.Second

// A filler reads a recording, and fills its gaps from the persistence.
type filler struct {
	fallback *fallback
	// query names only records that the recording has. limit is as for readOrLast.
	query sample.Query
	limit int
	// lastFilled has, for each record, the stored samples at the end of the latest gap, which the recording may repeat.
	lastFilled map[string][]sample.Event
	gapEnd     time.Time
}

// events yields the recording's events, with stored samples in place of its gaps.
func (f *filler) events(ctx context.Context, quiet quietKeys) events {
	return stream(func(emit func(sample.Event) error) error {
		// The gaps of single records may overlap each other, and the samples of the other records.
		var fills queue
		defer fills.close()
		give := func(e sample.Event) error {
			quiet.see(&e)
			return emit(e)
		}
		err := each(readOrLast(ctx, f.fallback.recorded, f.query, f.limit), func(e sample.Event) error {
			if err := fills.emitUpTo(&e, give); err != nil {
				return err
			}
			if e.Gap != nil && canBeFilled(e.Gap) {
				return fills.add(f.fill(ctx, e))
			}
			if e.Gap == nil && len(f.lastFilled) > 0 && f.repeatsFilled(e) {
				return nil
			}
			return give(e)
		})
		if err == nil {
			err = fills.emitAll(give)
		}
		if err == nil {
			quiet.note(f.fallback.notes)
		}
		return err
	})
}

// canBeFilled reports whether the recording has no values at all within the gap, so that none would come twice.
func canBeFilled(gap *sample.Gap) bool {
	return gap.To.After(gap.From) && (gap.Cause == sample.Down || gap.Cause == sample.Unrecorded || gap.Cause == sample.Unfollowed)
}

// fill yields what the persistence has of a gap, after what is left of the gap.
func (f *filler) fill(ctx context.Context, missing sample.Event) events {
	gap := *missing.Gap
	q := sample.Query{Keys: f.query.Keys, Optional: true, From: f.query.From, To: gap.To}
	if missing.Key != "" {
		q.Keys = []string{missing.Key}
	}
	if gap.From.After(q.From) {
		// Values that were on their way when a link was cut are stored before the gap's start.
		q.From = later(q.From, gap.From.Add(-seam))
	}
	return stream(func(emit func(sample.Event) error) error {
		var storedKeys []string
		stored := listed(nil, nil)
		err := f.fallback.tryStored(func() (err error) {
			storedKeys, stored, err = f.readStored(ctx, q)
			return err
		})
		if err != nil {
			return err
		}
		// The events up to the first one past the seam are held back, and judged together.
		var first []sample.Event
		give := f.remembering(gap, emit)
		begun := false
		begin := func() error {
			begun = true
			fresh, err := f.withoutRecorded(ctx, first, gap.From, q)
			if err != nil {
				return err
			}
			return each(listed(append(f.remainsOf(missing, q.Keys, storedKeys, fresh), fresh...), nil), give)
		}
		err = each(stored, func(e sample.Event) error {
			if begun {
				return give(e)
			}
			first = append(first, e)
			if e.At.After(gap.From.Add(seam)) {
				return begin()
			}
			return nil
		})
		if err != nil || begun {
			return err
		}
		return begin()
	})
}

// readStored returns the stored events of a query, and the records that have some.
func (f *filler) readStored(ctx context.Context, q sample.Query) (keys []string, stored events, err error) {
	if f.limit == 0 {
		keys, err = f.fallback.stored.Keys(ctx, q)
		if err != nil {
			return nil, listed(nil, nil), err
		}
		return keys, f.fallback.stored.Read(ctx, q), nil
	}
	last, err := f.fallback.stored.Last(ctx, q, f.limit)
	for _, e := range last {
		keys = append(keys, e.Key)
	}
	return slices.Compact(keys), listed(last, nil), err
}

// withoutRecorded drops those of the stored samples around a gap's start that the recording has too.
func (f *filler) withoutRecorded(ctx context.Context, stored []sample.Event, start time.Time, q sample.Query) ([]sample.Event, error) {
	if len(stored) == 0 || !start.After(f.query.From) {
		return stored, nil
	}
	q.From, q.To = start.Add(-2*seam), start
	recorded, err := f.fallback.recorded.Last(ctx, q, 1)
	for _, last := range recorded {
		if last.Gap != nil {
			continue
		}
		twin := twinOf(last, stored)
		var kept []sample.Event
		for i, e := range stored {
			isRecorded := i <= twin || twin < 0 && !e.At.After(last.At)
			if e.Key != last.Key || e.Gap != nil || !isRecorded {
				kept = append(kept, e)
			}
		}
		stored = kept
	}
	return stored, err
}

// twinOf returns the index of the stored sample that is the recorded one: of those with its value, the nearest in time. It is -1 if there is none.
func twinOf(recorded sample.Event, stored []sample.Event) int {
	twin, nearest := -1, seam
	for i, e := range stored {
		if apart := e.At.Sub(recorded.At).Abs(); e.Key == recorded.Key && apart <= nearest && sameValue(e, recorded) {
			twin, nearest = i, apart
		}
	}
	return twin
}

// sameValue allows for the order of members, and for the two ways in which AimDB prints a 32-bit float.
func sameValue(a, b sample.Event) bool {
	return a.Gap == nil && len(jsondiff.Where(gjson.ParseBytes(a.Data), gjson.ParseBytes(b.Data), jsondiff.SameAsF32)) == 0
}

// remainsOf returns what is still a gap, given the first stored events that the recording lacks.
func (f *filler) remainsOf(missing sample.Event, keys, storedKeys []string, fresh []sample.Event) (gaps []sample.Event) {
	gap := *missing.Gap
	first := slices.IndexFunc(fresh, func(e sample.Event) bool { return e.Gap == nil && e.At.After(gap.From) })
	if first < 0 {
		return []sample.Event{missing}
	}
	f.fallback.notes.AddNote(fault.Caveat("what the recording lacks of that span is from the instance's persistence; where the two meet, values can be missing or repeated"))
	// If the instance itself was down, it stored again only shortly before the recorder found it.
	if resumed := fresh[first].At; resumed.Sub(gap.From) > gap.To.Sub(resumed) {
		before := gap
		before.To = resumed
		gaps = append(gaps, before.Event(missing.Key))
	}
	for _, key := range keys {
		if !slices.Contains(storedKeys, key) {
			gaps = append(gaps, missing.Gap.Event(key))
		}
	}
	return gaps
}

// remembering passes on the events that fill a gap, and keeps the last samples for [filler.repeatsFilled].
func (f *filler) remembering(gap sample.Gap, emit func(sample.Event) error) func(sample.Event) error {
	return func(e sample.Event) error {
		e.At = later(e.At, gap.From) // the recording's events up to then have been given
		if e.Gap == nil {
			if gap.To.Sub(e.At) > seam {
				f.lastFilled[e.Key] = f.lastFilled[e.Key][:0]
			}
			f.lastFilled[e.Key] = append(f.lastFilled[e.Key], e)
			f.gapEnd = later(f.gapEnd, gap.To)
		}
		return emit(e)
	}
}

// repeatsFilled reports whether a sample that was recorded just after a gap has been given from the persistence.
func (f *filler) repeatsFilled(e sample.Event) bool {
	if e.At.Sub(f.gapEnd) > seam {
		clear(f.lastFilled)
	}
	filled := f.lastFilled[e.Key]
	for i := len(filled) - 1; i >= 0; i-- {
		if sameValue(filled[i], e) {
			f.lastFilled[e.Key] = filled[i+1:]
			return true
		}
	}
	delete(f.lastFilled, e.Key)
	return false
}
