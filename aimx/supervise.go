package aimx

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"aimpipe/aimx/internal/wire"
	"aimpipe/internal/fault"
	"aimpipe/internal/sample"
)

const (
	// checkAfter is how long all may be silent before the instance is asked whether it is still there.
	checkAfter = 1500 * time.Millisecond
	// A quiet record is checked ever more rarely, since that costs a listing. A board can restart unseen, so it is checked more often.
	rarestCheck, rarestBoardCheck = 30 * time.Second, 3 * time.Second
	// longestPeriod is the longest that a record's usual pause may put off a check.
	longestPeriod = 10 * time.Second
	// The pause between tries to reconnect doubles from firstRetry up to slowestRetry.
	firstRetry, slowestRetry = 50 * time.Millisecond, 2 * time.Second
	// If the instance is there and has nothing to follow, the pause doubles up to slowestRefusedRetry.
	slowestRefusedRetry = 30 * time.Second
)

func (f *Follower) startSupervising() {
	f.client.notes, f.client.prefetch = nil, nil // the follower may outlive the call that they belong to
	ctx := context.Background()
	if f.client.pool != nil {
		ctx = f.client.pool.ctx
	}
	ctx, f.stop = context.WithCancel(ctx)
	go f.supervise(ctx)
}

// supervise checks the subscriptions and reconnects, until ctx ends.
func (f *Follower) supervise(ctx context.Context) {
	defer close(f.stopped)
	const usualPause = checkAfter / 3
	pause, retry := usualPause, firstRetry
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.trouble:
		case <-time.After(pause):
		}
		broken := f.checkOrReconnect(ctx, false)
		switch {
		case broken == nil:
			pause, retry = usualPause, firstRetry
		case fault.IsDown(broken):
			pause, retry = retry, min(2*retry, slowestRetry)
		default:
			pause = min(max(2*pause, time.Second), slowestRefusedRetry)
		}
	}
}

// checkOrReconnect pings the instance and verifies the subscriptions that have been quiet. If the
// connection is down, it tries to reopen it. With force, it does so without waiting for the timers.
// It returns why the follower is broken, if it is.
func (f *Follower) checkOrReconnect(ctx context.Context, force bool) error {
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if wire.IsClosed(f.stopped) {
		return nil
	}
	reconnect := f.broken != nil
	if !reconnect {
		f.checkSubscriptions(ctx, force)
		f.dropEndedSubscriptions()
		// An instance that closed the connection may be back already. A hung one has just been waited for in vain.
		reconnect = force && errors.Is(f.broken, wire.ErrConnectionLost)
	}
	if reconnect {
		if err := f.subscribeToAll(ctx, skipIfUnknown); err != nil && ctx.Err() == nil {
			f.mu.Lock()
			f.broken = err
			f.mu.Unlock()
		}
	}
	// The subscriptions that have just ended must not cut short the pause before the next try.
	if f.broken != nil {
		select {
		case <-f.trouble:
		default:
		}
	}
	return f.broken
}

func (f *Follower) checkSubscriptions(ctx context.Context, force bool) {
	if force || time.Since(f.lastAlive()) >= checkAfter {
		asked := time.Now()
		pinged := map[*session]bool{}
		for _, sub := range f.set.subs {
			if !pinged[sub.session] && sub.session.Ping(ctx) != nil {
				return // the failure has ended its subscriptions
			}
			pinged[sub.session] = true
		}
		f.mu.Lock()
		f.answered = asked
		f.mu.Unlock()
	}
	// The checks run side by side, so that they share one listing of the counters.
	var checks sync.WaitGroup
	for _, sub := range f.set.subs {
		if force || f.isCheckDue(sub) {
			f.lastChecked[sub] = time.Now()
			checks.Go(func() { sub.handle.Verify(ctx, func() (uint64, bool) { return f.countProduced(ctx, sub.record) }) })
		}
	}
	checks.Wait()
}

func (f *Follower) isCheckDue(sub *subscription) bool {
	status, rarest := sub.status(), rarestCheck
	if sub.session.IsBoard {
		rarest = rarestBoardCheck
	}
	// A renewal can miss a value, so a record that keeps to its period is left alone.
	late := status.Silence > min(max(status.UsualSilence, checkAfter), longestPeriod)
	return !status.Polled && late && time.Since(f.lastChecked[sub]) > min(max(status.Silence/2, checkAfter), rarest)
}

// countProduced returns a ring's own count of its values, if the instance tells it.
func (f *Follower) countProduced(ctx context.Context, r Record) (uint64, bool) {
	if r.Buffer != Ring {
		return 0, false
	}
	counters, _ := read(ctx, f.client, func(s *session) (*Counters, error) { return f.client.presentCounters(ctx, s, r.Key) })
	if counters == nil {
		return 0, false
	}
	return counters.Produced, true
}

// dropEndedSubscriptions opens a gap for each subscription that has ended. If one has lost the
// instance, or none is left, the follower is broken.
func (f *Follower) dropEndedSubscriptions() {
	var live []*subscription
	ended := map[string]error{}
	for i, sub := range f.set.subs {
		cause := sub.status().Ended
		if cause == nil {
			live = append(live, sub)
			continue
		}
		if fault.IsDown(cause) || len(live) == 0 && i == len(f.set.subs)-1 {
			f.loseConnection(cause, sub.session)
			return
		}
		for _, key := range sub.keys() {
			ended[key] = cause
		}
	}
	f.mu.Lock()
	f.set.subs = live
	maps.Copy(f.set.skipped, ended)
	f.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(ended)) {
		f.queue.addGap(f.openGap(key, time.Now(), ended[key]))
	}
}

func (f *Follower) loseConnection(cause error, s *session) {
	since := time.Now()
	if fault.Is(cause, fault.CodeTimeout) {
		since = f.lastAlive() // a hung instance is found out only after some time
	}
	if s.ClosesOnLargeFrame && errors.Is(cause, wire.ErrConnectionLost) {
		cause = wire.ConnectionLost("the instance hung up, as it does when it stops or when any followed value is over 64 KiB")
	}
	f.closeSubscriptions()
	clear(f.lastChecked)
	f.breakOff(cause, since)
}

// breakOff marks the follower as broken, and opens a gap for all its records.
func (f *Follower) breakOff(cause error, since time.Time) {
	f.queue.addGap(f.openGap("", since, cause))
	f.mu.Lock()
	defer f.mu.Unlock()
	f.broken, f.brokenSince = cause, since
}

// openGap remembers a gap of one record, or with no key of all, and returns the event that announces it.
func (f *Follower) openGap(key string, from time.Time, cause error) sample.Event {
	gap := sample.Gap{From: from, Cause: sample.Unfollowed, Reason: cause.Error()}
	if key == "" {
		gap.Cause = sample.Down
	}
	f.openGaps[key] = gap
	return gap.Event(key)
}

// resume takes a set of subscriptions that began at that time into use. It ends the gaps of all that is
// followed again, and opens one for each record that was followed before and now is not.
func (f *Follower) resume(set subscriptionSet, began time.Time) {
	var events []sample.Event
	for _, key := range slices.Sorted(maps.Keys(f.openGaps)) {
		if set.skipped[key] == nil {
			gap := f.openGaps[key]
			gap.To = began
			events = append(events, sample.Event{At: began, Key: key, Gap: &gap})
			delete(f.openGaps, key)
		}
	}
	followedBefore := f.set.skipped != nil
	for _, key := range slices.Sorted(maps.Keys(set.skipped)) {
		if followedBefore && f.set.skipped[key] == nil {
			events = append(events, f.openGap(key, began, set.skipped[key]))
		}
	}
	f.mu.Lock()
	f.set, f.answered = set, time.Now()
	f.broken, f.brokenSince = nil, time.Time{}
	f.mu.Unlock()
	f.queue.keepTrial(events)
}
