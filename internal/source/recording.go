package source

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/recording"
	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
)

// Recording is the values in an instance's MCAP files. It is read forwards, so a read that runs out
// of time has the oldest part of its span. It is safe for concurrent use.
type Recording struct {
	files *recording.Recording
	notes fault.Noter
	// ofRunning is set if the instance is taken to run still, so that the time since the files' end is a gap.
	ofRunning bool
}

// NewRecording returns the source of some files, which stay the caller's to close.
// ofRunning says that they are read beside a running instance, and not in its place.
func NewRecording(files *recording.Recording, ofRunning bool, notes fault.Noter) *Recording {
	return &Recording{files: files.Noting(notes), notes: notes, ofRunning: ofRunning}
}

// Files gives access to what is not a value, such as the listings.
func (r *Recording) Files() *recording.Recording { return r.files }

// Keys implements [Source]. It refuses a query that names a record which was not recorded.
func (r *Recording) Keys(ctx context.Context, q sample.Query) ([]string, error) {
	wanted, from := q.Keys, q.From
	if hasPattern(q) {
		wanted = nil
	} else if from.IsZero() && !q.Optional {
		from = r.files.Start() // before a key is refused, every file is searched for it
	}
	recorded, err := r.files.Keys(ctx, wanted, from, q.To)
	if err != nil {
		return nil, err
	}
	keys, unmatched := expand(q, slices.Sorted(maps.Keys(recorded)))
	if unmatched != nil {
		return nil, unmatched
	}
	if q.Optional {
		return slices.DeleteFunc(keys, func(key string) bool { return !recorded[key] }), nil
	}
	missing := slices.IndexFunc(keys, func(key string) bool { return !recorded[key] })
	if missing < 0 {
		return keys, nil
	}
	instance, err := r.files.Instance(ctx, q.To)
	if err != nil {
		return nil, err
	}
	return nil, whyNotRecorded(instance, keys[missing])
}

// Read implements [Source].
func (r *Recording) Read(ctx context.Context, q sample.Query) iter.Seq2[sample.Event, error] {
	return stream(func(emit func(sample.Event) error) error {
		q, err := r.prepare(ctx, q)
		if err != nil || len(q.Keys) == 0 {
			return err
		}
		if err := each(listed(r.gapBeforeStart(q), nil), emit); err != nil {
			return err
		}
		read := fileRead{name: "the recording", end: r.endOf(q), notes: r.notes, quiet: newQuietKeys(q)}
		whole, err := read.inTime(ctx, emit, func(ctx context.Context) events { return r.files.Read(ctx, q) })
		if !whole {
			return err
		}
		read.quiet.note(r.notes)
		return each(listed(r.gapAfterEnd(q), nil), emit)
	})
}

// Last implements [Source].
func (r *Recording) Last(ctx context.Context, q sample.Query, n int) ([]sample.Event, error) {
	q, err := r.prepare(ctx, q)
	if err != nil || len(q.Keys) == 0 {
		return nil, err
	}
	samples, missing, err := r.lastSamples(ctx, q, n)
	if err != nil {
		return nil, err
	}
	// When a gap ends, a record's present value is recorded again. So a newer value than the
	// last can be missing only if the span ends within a gap, and no other needs to be searched for.
	searched := q
	if n == 1 {
		searched.From = earlier(r.endOf(q), r.files.End())
	} else if len(samples) == n*len(q.Keys) {
		searched.From = samples[0].At
	}
	gaps, err := r.files.Gaps(ctx, searched)
	if err != nil {
		return nil, err
	}
	for i, e := range gaps {
		within := *e.Gap
		within.From = timespec.Later(within.From, q.From)
		within.To = earlier(within.To, r.endOf(q))
		gaps[i] = within.Event(e.Key)
	}
	for _, e := range missing {
		isKnown := e.Gap.Cause == sample.Damaged && slices.ContainsFunc(gaps, func(known sample.Event) bool { return *known.Gap == *e.Gap })
		if !isKnown && !e.Gap.To.Before(searched.From) {
			gaps = append(gaps, e)
		}
	}
	if len(samples) < n*len(q.Keys) {
		gaps = append(r.gapBeforeStart(q), gaps...)
	}
	newQuietKeys(q).without(samples).note(r.notes)
	all := slices.Concat(samples, gaps, r.gapAfterEnd(q))
	slices.SortStableFunc(all, func(a, b sample.Event) int { return a.At.Compare(b.At) })
	return all, nil
}

func (r *Recording) lastSamples(ctx context.Context, q sample.Query, n int) (samples, missing []sample.Event, err error) {
	if n > 1 {
		samples, missing, err = r.files.LastN(ctx, q, n)
		if err != nil {
			return nil, nil, err
		}
	}
	quiet := newQuietKeys(sample.Query{Keys: q.Keys}).without(samples)
	// This also finds a value that is older than the oldest file, since each file repeats the last ones.
	for _, key := range q.Keys {
		if !quiet[key] {
			continue
		}
		value, found, err := r.files.Last(ctx, key, q.To)
		if err != nil {
			return nil, nil, err
		}
		if found && !value.At.Before(q.From) {
			samples = append(samples, sample.Event{At: value.At, Key: key, Data: value.Data})
		}
	}
	return samples, missing, nil
}

// prepare returns the query with keys in place of its patterns, and notes what limits the recording of those records has.
func (r *Recording) prepare(ctx context.Context, q sample.Query) (prepared sample.Query, err error) {
	q.Keys, err = r.Keys(ctx, q)
	if err != nil || len(q.Keys) == 0 {
		return q, err
	}
	instance, err := r.files.Instance(ctx, q.To)
	if err != nil {
		return q, err
	}
	r.noteOrigin()
	if instance.Board {
		r.notes.AddNote(fault.Caveat("a board can skip a value without leaving a gap"))
	}
	if slices.ContainsFunc(q.Keys, func(key string) bool { return slices.Contains(instance.Polled, key) }) {
		r.notes.AddNote(fault.Caveat("some of the records were polled, so values that followed each other closely can be missing"))
	}
	if r.files.IsOurs() {
		return q, nil // Its gaps tell where the clock has stepped.
	}
	return q, noteStrayEnd(ctx, q, r.files.End(), r.files.NewestUpTo, r.notes)
}

func (r *Recording) noteOrigin() {
	r.notes.AddNote(fault.Routine("from the recording %s, of %s to %s", r.files.Path(), timeText(r.files.Start()), timeText(r.files.End())))
}

// Now returns the time from which an age counts back. On its own, a recording's now is its end.
// Beside a running instance its end counts only if it is ahead, as after the clock was set back.
func (r *Recording) Now() time.Time {
	// Times are given to the millisecond, and another tool's last value may lie within one.
	end := r.files.End().Add(time.Millisecond - 1)
	if r.ofRunning {
		end = timespec.Later(end, time.Now())
	}
	return end.Truncate(time.Millisecond)
}

func (r *Recording) endOf(q sample.Query) time.Time {
	if q.To.IsZero() {
		return r.Now()
	}
	return q.To
}

// gapBeforeStart returns the part of the span that is older than the recording, or no event.
func (r *Recording) gapBeforeStart(q sample.Query) []sample.Event {
	start := r.files.Start()
	if !q.From.Before(start.Truncate(time.Millisecond)) {
		return nil
	}
	gap := sample.Gap{From: q.From, To: earlier(start, r.endOf(q)), Cause: sample.Unrecorded, Reason: "the recording had not begun", BeforeStart: true}
	return []sample.Event{gap.Event("")}
}

// gapAfterEnd returns the part of the span that is newer than the recording, or no event.
func (r *Recording) gapAfterEnd(q sample.Query) []sample.Event {
	// A recorder writes once a second, and only every five while no value comes.
	const recorderLag = 10 * time.Second
	missing := r.endOf(q).Sub(r.files.End())
	if missing < time.Millisecond || r.files.Growing() && missing <= recorderLag {
		return nil
	}
	gap := sample.Gap{From: timespec.Later(q.From, r.files.End()), To: r.endOf(q), Cause: sample.Unrecorded, Reason: "the recording has ended"}
	if r.ofRunning {
		gap.Reason = "no recorder was running"
	}
	return []sample.Event{gap.Event("")}
}
