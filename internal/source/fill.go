package source

import (
	"context"
	"slices"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
)

// seam is how far apart the recorder's and the persistence's times for one value may be. The first is
// when the value arrived, and the second when it was stored. So at the two ends of a gap, time alone
// cannot tell which stored values the recording has already, and the values themselves are compared.
const seam = time.Second

// readFilled yields the recording's events for a query of recorded keys, with stored samples in place of its gaps.
func (f *fallback) readFilled(ctx context.Context, q sample.Query, limit int) events {
	return stream(func(emit func(sample.Event) error) error {
		// The gaps of single records may overlap each other, and the samples of the other records.
		var fills queue
		defer fills.close()
		given := map[string]givenSample{}
		err := each(readOrLast(ctx, f.recorded, q, limit), func(e sample.Event) error {
			if err := fills.emitUpTo(e.At, emit); err != nil {
				return err
			}
			if e.Gap != nil && canBeFilled(e.Gap) {
				return fills.add(f.newFill(q, e, given).events(ctx, limit))
			}
			return emit(e)
		})
		if err != nil {
			return err
		}
		return fills.emitAll(emit)
	})
}

// canBeFilled reports whether the recording has none of the values of that time, so that none would come twice.
func canBeFilled(gap *sample.Gap) bool {
	return gap.To.After(gap.From) && !gap.Late && (gap.Cause == sample.Down || gap.Cause == sample.Unrecorded || gap.Cause == sample.Unfollowed)
}

// A fill is the reading of one gap from the persistence.
type fill struct {
	sources *fallback
	gap     sample.Gap
	// key is the gap's, and is empty if it concerns every record.
	key string
	// query reaches past the gap by a seam at each end, as far as the span that was asked for allows.
	query sample.Query
	// given has the newest stored sample of each record that any fill of the read has given.
	// Gaps may touch or overlap, and two fills then read the same samples.
	given map[string]givenSample
}

type givenSample struct {
	storedAt time.Time
	by       *fill
}

// claim reports whether a stored sample is this fill's to give, since no other has given it.
func (f *fill) claim(key string, storedAt time.Time) bool {
	if newest, found := f.given[key]; found && newest.by != f && !storedAt.After(newest.storedAt) {
		return false
	}
	f.given[key] = givenSample{storedAt, f}
	return true
}

func (f *fallback) newFill(q sample.Query, missing sample.Event, given map[string]givenSample) *fill {
	gap := *missing.Gap
	if missing.Key != "" {
		q.Keys = []string{missing.Key}
	}
	if !gap.From.IsZero() {
		q.From = timespec.Later(q.From, gap.From.Add(-seam))
	}
	if q.To.IsZero() || q.To.After(gap.To.Add(seam)) {
		q.To = gap.To.Add(seam)
	}
	return &fill{sources: f, gap: gap, key: missing.Key, query: q, given: given}
}

// events yields the stored samples that the recording lacks, and what is left of the gap.
func (f *fill) events(ctx context.Context, limit int) events {
	return stream(func(emit func(sample.Event) error) error {
		storedKeys, stored, err := f.readStored(ctx, limit)
		if err != nil {
			return err
		}
		stored = editAround(stored, f.gap.From, func(near []sample.Event) ([]sample.Event, error) { return f.dropRecordedBefore(ctx, near) })
		stored = editAround(stored, f.gap.To, func(near []sample.Event) ([]sample.Event, error) { return f.dropRecordedAfter(ctx, near) })
		filled := false
		err = each(stored, func(e sample.Event) error {
			if e.Gap != nil && e.Gap.Cause == sample.Unrecorded && !filled && f.isNearTheEnd(e.Gap.To) {
				return nil // A history file shows the outage too, and the recording's gap will tell of it.
			}
			isRepeat := e.Gap == nil && !f.claim(e.Key, e.At)
			// The recording's own events come before and after these, so they must keep within the gap.
			e.At = earlier(timespec.Later(e.At, f.gap.From), f.gap.To)
			if !filled && e.Gap == nil && e.At.After(f.gap.From) {
				filled = true
				if err := each(listed(f.remainingGaps(e.At, storedKeys), nil), emit); err != nil {
					return err
				}
			}
			if isRepeat {
				return nil
			}
			return emit(e)
		})
		if err != nil {
			return err
		}
		if !filled {
			return emit(f.gap.Event(f.key))
		}
		f.sources.notes.AddNote(fault.Caveat("what the recording lacks of that span is from the instance's persistence; where the two meet, values can be missing or repeated"))
		return nil
	})
}

// readStored returns the stored events of the gap, and the records that have some. There are none if the persistence is unavailable.
func (f *fill) readStored(ctx context.Context, limit int) (keys []string, stored events, err error) {
	persistence := f.sources.stored
	stored = listed(nil, nil)
	err = f.sources.tryStored(func() (err error) {
		if limit == 0 {
			keys, err = persistence.Keys(ctx, f.query)
			if err == nil {
				stored = persistence.Read(ctx, f.query)
			}
			return err
		}
		last, err := persistence.Last(ctx, f.query, limit)
		for _, e := range last {
			keys = append(keys, e.Key)
		}
		stored = listed(last, nil)
		return err
	})
	return slices.Compact(keys), stored, err
}

// editAround passes the events on, but first hands those within a seam of a time to edit, all at once.
func editAround(all events, at time.Time, edit func(near []sample.Event) ([]sample.Event, error)) events {
	return stream(func(emit func(sample.Event) error) error {
		var near []sample.Event
		flush := func() error {
			if near == nil {
				return nil
			}
			edited, err := edit(near)
			near = nil
			return each(listed(edited, err), emit)
		}
		err := each(all, func(e sample.Event) error {
			if e.Gap == nil && e.At.Sub(at).Abs() <= seam {
				near = append(near, e)
				return nil
			}
			if err := flush(); err != nil {
				return err
			}
			return emit(e)
		})
		if err != nil {
			return err
		}
		return flush()
	})
}

// dropRecordedBefore removes each record's stored samples up to the last one that was recorded before the gap.
func (f *fill) dropRecordedBefore(ctx context.Context, stored []sample.Event) ([]sample.Event, error) {
	q := sample.Query{Keys: f.query.Keys, Optional: true, From: f.gap.From.Add(-2 * seam), To: f.gap.From}
	recorded, err := f.sources.recorded.Last(ctx, q, 1)
	for _, last := range recorded {
		if last.Gap == nil {
			stored = dropUpToTwin(stored, last, func(e sample.Event) bool { return !e.At.After(last.At) })
		}
	}
	return stored, err
}

// dropRecordedAfter removes each record's stored samples from the first one that was recorded after the gap on.
func (f *fill) dropRecordedAfter(ctx context.Context, stored []sample.Event) ([]sample.Event, error) {
	q := sample.Query{Keys: f.query.Keys, Optional: true, From: f.gap.To, To: f.gap.To.Add(2 * seam)}
	slices.Reverse(stored)
	resumed, interrupted := map[string]bool{}, map[string]bool{}
	err := each(f.sources.recorded.Read(ctx, q), func(e sample.Event) error {
		if e.Gap != nil && canBeFilled(e.Gap) {
			interrupted[e.Key] = true
		}
		if e.Gap == nil && !resumed[e.Key] && !interrupted[e.Key] && !interrupted[""] {
			resumed[e.Key] = true
			stored = dropUpToTwin(stored, e, func(other sample.Event) bool { return !other.At.Before(e.At) })
		}
		return nil
	})
	slices.Reverse(stored)
	// If another gap comes before the record's next sample, the later stored samples are that gap's to give.
	return slices.DeleteFunc(stored, func(e sample.Event) bool { return !resumed[e.Key] && e.At.After(f.gap.To) }), err
}

// dropUpToTwin removes one record's samples from the start of a list, up to and with the twin of a
// recorded one: of those that have its value, the nearest in time. If it has no twin, isRecorded decides.
func dropUpToTwin(stored []sample.Event, recorded sample.Event, isRecorded func(sample.Event) bool) (kept []sample.Event) {
	twin, nearest := -1, seam
	for i, e := range stored {
		if apart := e.At.Sub(recorded.At).Abs(); e.Key == recorded.Key && apart <= nearest && sameValue(e.Data, recorded.Data) {
			twin, nearest = i, apart
		}
	}
	for i, e := range stored {
		drop := e.Key == recorded.Key && (i <= twin || twin < 0 && isRecorded(e))
		if !drop {
			kept = append(kept, e)
		}
	}
	return kept
}

// remainingGaps returns what is still missing, given the time of the first stored sample within the gap.
func (f *fill) remainingGaps(firstStored time.Time, storedKeys []string) (gaps []sample.Event) {
	// If the instance itself was down, it began to store again only shortly before the recorder found it.
	if f.isNearTheEnd(firstStored) {
		before := f.gap
		before.To = firstStored
		gaps = append(gaps, before.Event(f.key))
	}
	for _, key := range f.query.Keys {
		if !slices.Contains(storedKeys, key) {
			gaps = append(gaps, f.gap.Event(key))
		}
	}
	return gaps
}

func (f *fill) isNearTheEnd(at time.Time) bool { return at.Sub(f.gap.From) > f.gap.To.Sub(at) }
