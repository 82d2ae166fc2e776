package source

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
)

const (
	// giveUpAfter is how long an instance that has gone is waited for, since it may only be restarting.
	giveUpAfter = 3 * time.Second
	// progressEvery is how often a read reports its progress, and looks whether the instance has gone.
	progressEvery = 500 * time.Millisecond
)

// Live is the values that some records are about to have. It follows the records that it was opened
// with, so of a query only To counts, and a read waits until then.
type Live struct {
	// Start is when the records began to be followed.
	Start time.Time
	// Progress, if set, hears twice a second how much of a read's wait has passed.
	Progress func(done, total time.Duration)

	follower *aimx.Follower
	notes    fault.Noter
	keys     []string
	outcome  Outcome
	gaps     GapLog
	samples  int
	latest   time.Time // of the newest event given
}

// Outcome is how well the records of a [Live] were followed.
type Outcome struct {
	// Lost counts the values that are known to be missing. Uncounted is set if more may be.
	Lost      uint64
	Uncounted bool
	// Cut is why the read ended before its time, and nil if it did not.
	Cut error
	// Doubts says for some keys why their values are no proof that they produced nothing else.
	Doubts map[string]string
}

// Follow starts to collect the values of the records that the keys or patterns name. The caller must close the result.
func Follow(ctx context.Context, client aimx.Client, keys []string, notes fault.Noter) (*Live, error) {
	start := time.Now()
	follower, err := client.Follow(ctx, keys...)
	if err != nil {
		return nil, err
	}
	return &Live{Start: start, follower: follower, notes: notes, keys: follower.Coverage().Keys, latest: start.Round(0)}, nil
}

// Close ends the subscriptions.
func (l *Live) Close() { l.follower.Close() }

// Outcome returns how the reads so far have gone.
func (l *Live) Outcome() Outcome { return l.outcome }

// Keys returns the records that were followed at the start. It does not fail.
func (l *Live) Keys(context.Context, sample.Query) ([]string, error) { return l.keys, nil }

// Last implements [Source].
func (l *Live) Last(ctx context.Context, q sample.Query, n int) ([]sample.Event, error) {
	return newest(l.Read(ctx, q), n)
}

// Read yields the events as they come, until q.To. If the instance goes or ctx ends before then, the
// rest is an unread gap. It is an error instead if no value had come.
func (l *Live) Read(ctx context.Context, q sample.Query) iter.Seq2[sample.Event, error] {
	return stream(func(emit func(sample.Event) error) error {
		defer l.noteWhatWasMissed()
		if err := l.wait(ctx, q.To, emit); err != nil {
			return err
		}
		cut := l.outcome.Cut
		if cut == nil || l.samples == 0 {
			return cut
		}
		l.notes.AddNote(fault.Partial("partial, with %d values: %v", l.samples, cut))
		return emit(sample.Gap{From: l.latest, To: q.To, Cause: sample.Unread, Reason: cut.Error()}.Event(""))
	})
}

// wait passes on the events until the end, or until it has set the outcome's Cut.
func (l *Live) wait(ctx context.Context, end time.Time, emit func(sample.Event) error) error {
	ctx, cancel := context.WithDeadline(ctx, ReadDeadline(ctx))
	defer cancel()
	start := time.Now()
	timeIsUp := time.After(end.Sub(start))
	tick := time.Tick(progressEvery)
	for over := false; !over; {
		var cut error
		select {
		case <-l.follower.Ready():
		case <-tick:
			if l.Progress != nil {
				l.Progress(earlier(time.Now(), end).Sub(start), end.Sub(start))
			}
			cut = l.goneForGood()
			over = cut != nil
		case <-timeIsUp:
			// Silence up to the end means something only if the instance still answers.
			if l.follower.Coverage().Broken == nil {
				l.follower.Check(ctx)
			}
			cut = l.follower.Coverage().Broken
			over = true
		case <-ctx.Done():
			cut = endedEarly(ctx, time.Since(start))
			over = true
		}
		if err := l.drain(emit); err != nil {
			return err
		}
		l.outcome.Cut = cut
	}
	// Values that were lost after the last one show only in a check that has finished.
	l.outcome.Uncounted = l.outcome.Uncounted || ctx.Err() != nil
	return nil
}

// goneForGood returns why nothing is followed, once waiting for the instance is no longer worth it.
func (l *Live) goneForGood() error {
	now := l.follower.Coverage()
	if time.Since(now.Since) > giveUpAfter || fault.Is(now.Broken, fault.CodeLimit) {
		return now.Broken
	}
	return nil
}

func endedEarly(ctx context.Context, after time.Duration) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return fmt.Errorf("it was cancelled after %s: %w", timespec.FormatLength(after), ctx.Err())
	}
	return fault.New(fault.CodeTimeout, "the call's time ran out after %s", timespec.FormatLength(after)).
		WithHint("watch for less time, or in a call of its own")
}

func (l *Live) drain(emit func(sample.Event) error) error {
	arrived, exact := l.follower.Drain(0)
	l.outcome.Uncounted = l.outcome.Uncounted || !exact
	for _, e := range arrived {
		// The system's clock may be set meanwhile. Sub goes by the monotonic clock, which is not.
		l.latest = timespec.Later(l.latest, l.Start.Round(0).Add(e.At.Sub(l.Start)))
		e.At = l.latest
		switch {
		case e.Gap == nil:
			l.samples++
		case e.Gap.Lost > 0:
			l.outcome.Lost += e.Gap.Lost
		case !e.Gap.IsOpen():
			l.gaps.Add(e)
			l.gaps.failedToRead = true
		}
		if err := emit(e); err != nil {
			return err
		}
	}
	return nil
}

// noteWhatWasMissed tells of gaps and lost values, and of records that were left out or followed badly.
// A value that was missed may be the very one that a guard looks for, so that makes the result partial.
func (l *Live) noteWhatWasMissed() {
	l.gaps.Note(l.notes, "the values")
	if lost := l.outcome.Lost; lost > 0 && l.outcome.Uncounted {
		l.notes.AddNote(fault.Partial("at least %d values were lost", lost))
	} else if lost > 0 {
		l.notes.AddNote(fault.Partial("%d values were lost", lost))
	}
	coverage := l.follower.Coverage()
	l.outcome.Doubts = coverage.Doubts
	if skipped := slices.Sorted(maps.Keys(coverage.Skipped)); len(skipped) > 0 {
		// A pattern may match a mailbox or a hidden record, which has no values to give. One that found no room has.
		note := fault.Caveat
		if slices.ContainsFunc(skipped, func(key string) bool { return fault.Is(coverage.Skipped[key], fault.CodeLimit) }) {
			note = fault.Partial
		}
		l.notes.AddNote(note("left out %s; of the first: %v", fault.Join(skipped, namesShown), coverage.Skipped[skipped[0]]))
	}
	if doubted := slices.Sorted(maps.Keys(coverage.Doubts)); len(doubted) > 0 {
		l.notes.AddNote(fault.Caveat("%s: %s", fault.Join(doubted, namesShown), coverage.Doubts[doubted[0]]))
	}
}
