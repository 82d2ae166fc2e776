package aimx

import (
	"context"
	"iter"
	"time"

	"aimpipe/internal/sample"
)

// KeepFollowing is like [Client.Follow], but never fails. If its first try does, the follower
// starts with an open gap and goes on trying. A pattern that matches nothing is only skipped.
func (c Client) KeepFollowing(ctx context.Context, patterns ...string) *Follower {
	f := c.newFollower(patterns)
	start := time.Now()
	var err error
	f.following, err = f.open(ctx, true, false)
	if err != nil {
		f.broken, f.since = err, start
		f.queue.add(Event{Kind: Broken, Value: Value{At: start}, Cause: err})
	}
	f.startSupervising()
	return f
}

// Drain removes and returns the oldest events: up to limit values, or all if limit is 0.
func (f *Follower) Drain(limit int) (events []sample.Event, exact bool) {
	taken, exact := f.Take(limit)
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range taken {
		switch e.Kind {
		case Arrived:
			events = append(events, sample.Event{At: e.At, Key: e.Key, Data: e.Data})
		case Missed:
			events = append(events, sample.Gap{From: e.At, To: e.At, Lost: e.Lost, Cause: sample.Missed, Reason: e.Cause.Error()}.Event(e.Key))
		case Broken:
			gap := sample.Gap{From: e.At, Cause: sample.Down, Reason: e.Cause.Error()}
			if e.Key != "" {
				gap.Cause = sample.Unfollowed
			}
			f.openGaps[e.Key] = gap
			events = append(events, gap.Event(e.Key))
		case Resumed:
			for key, gap := range f.openGaps {
				if f.skipped[key] == nil {
					gap.To = e.At
					events = append(events, sample.Event{At: e.At, Key: key, Gap: &gap})
					delete(f.openGaps, key)
				}
			}
		}
	}
	return events, exact
}

// Events yields the events as they come, until ctx ends or the follower is closed.
func (f *Follower) Events(ctx context.Context) iter.Seq[sample.Event] {
	return func(yield func(sample.Event) bool) {
		for ended := false; !ended; {
			select {
			case <-f.Ready():
			case <-ctx.Done():
				ended = true
			case <-f.stopped:
				ended = true
			}
			events, _ := f.Drain(0)
			for _, e := range events {
				if !yield(e) {
					return
				}
			}
		}
	}
}
