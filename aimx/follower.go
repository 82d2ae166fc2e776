package aimx

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
)

// Follower collects the values of many records, oldest first. It outlasts restarts and cut connections, and
// marks each gap. A single_latest starts with its current value.
//
// An outage, or a record that can no longer be followed, gives two events: an open gap when it begins,
// and the same gap with its end. Values that were skipped give one, whose From and To are equal.
type Follower struct {
	client   Client
	patterns []string
	queue    *queue
	// trouble is signalled when a subscription has ended.
	trouble chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}

	// turn is held to open, check or close subscriptions, which can take seconds. It guards the fields up to mu.
	turn        chan struct{}
	lastChecked map[*subscription]time.Time
	// topics are those of a WebSocket that are no keys. Only a value shows one, and a restart loses that.
	topics map[string]Record
	// openGaps has the gaps that have not ended, by key.
	openGaps map[string]sample.Gap

	// mu guards the rest. Only who has the turn changes it, and so may read it without mu.
	mu  sync.Mutex
	set subscriptionSet
	// answered is when the instance last answered a check.
	answered time.Time
	// broken is why nothing is followed, and brokenSince from when.
	broken      error
	brokenSince time.Time
}

// Coverage is what a [Follower] follows at present.
type Coverage struct {
	// Keys are sorted. Polled are those of them whose values can be missed between two polls.
	Keys, Polled []string
	// Skipped has the cause for each record that matches and is not followed, and for each pattern that matches nothing.
	Skipped map[string]error
	// Doubts says for some keys why their values are no proof that they produced nothing else.
	Doubts map[string]string
	// Broken is why nothing is followed, and Since from when. The follower keeps trying.
	Broken error
	Since  time.Time
	// Alive is when the instance last sent a value or answered a check. On a sound instance it lags by at most 2 s.
	Alive time.Time
	// Stamps are for a later follower to go on from.
	Stamps Stamps
}

// Follow starts to follow records, given as keys or as patterns for [Matches]. It fails if a key is
// unknown or nothing can be followed. The caller must close the follower.
//
// It never subscribes to what may be a mailbox. Past the instance's limit of subscriptions it uses
// wildcards that match nothing else, then polls what can be polled, and skips the rest.
func (c Client) Follow(ctx context.Context, patterns ...string) (*Follower, error) {
	f := c.newFollower(patterns)
	if err := f.subscribeToAll(ctx, failIfUnknown); err != nil {
		f.queue.close()
		return nil, err
	}
	f.startSupervising()
	return f, nil
}

// KeepFollowing is like [Client.Follow], but never fails. If its first try does, the follower
// starts with an open gap and goes on trying. A key or pattern that matches nothing is only skipped.
// Given the stamps of an earlier follower, it also marks a restart between the two.
func (c Client) KeepFollowing(ctx context.Context, earlier Stamps, patterns ...string) *Follower {
	f := c.newFollower(patterns)
	maps.Copy(f.queue.clock.earlierStamps, earlier)
	start := time.Now()
	if err := f.subscribeToAll(ctx, skipIfUnknown); err != nil {
		f.breakOff(err, start)
	}
	f.startSupervising()
	return f
}

func (c Client) newFollower(patterns []string) *Follower {
	return &Follower{
		client: c, patterns: patterns, queue: newQueue(),
		trouble: make(chan struct{}, 1), stopped: make(chan struct{}), turn: make(chan struct{}, 1),
		lastChecked: map[*subscription]time.Time{}, topics: map[string]Record{}, openGaps: map[string]sample.Gap{},
	}
}

// Ready delivers a signal after events have come.
func (f *Follower) Ready() <-chan struct{} { return f.queue.ready }

// Drain removes and returns the oldest events: up to limit values, or all if limit is 0. They are
// exact if every value lost since the last Drain is counted in a gap, which needs rings on AimX 3.0 or
// later. Values lost after the newest one received show later, or after [Follower.Check].
func (f *Follower) Drain(limit int) (events []sample.Event, exact bool) {
	f.mu.Lock()
	subs := f.set.subs
	f.mu.Unlock()
	allCount := len(subs) > 0 && !slices.ContainsFunc(subs, func(sub *subscription) bool { return !sub.status().countsLoss })
	events, exact = f.queue.take(limit)
	return events, exact && allCount
}

// Coverage returns what is followed at present.
func (f *Follower) Coverage() Coverage {
	f.mu.Lock()
	subs := f.set.subs
	now := Coverage{Skipped: maps.Clone(f.set.skipped), Doubts: map[string]string{}, Broken: f.broken, Since: f.brokenSince, Alive: f.lastAlive()}
	f.mu.Unlock()
	now.Stamps = f.queue.lastStamps()
	for _, sub := range subs {
		status := sub.status()
		now.Keys = append(now.Keys, sub.keys()...)
		if status.Polled {
			now.Polled = append(now.Polled, sub.record.Key)
		}
		if status.doubt != "" {
			now.Doubts[sub.record.Key] = status.doubt
		}
	}
	slices.Sort(now.Keys)
	slices.Sort(now.Polled)
	return now
}

func (f *Follower) lastAlive() time.Time { return timespec.Later(f.answered, f.queue.lastHeard()) }

// Check finds out now whether a silence is the records' own, and tries to reconnect if the follower is
// broken. The follower does both by itself too, but later.
func (f *Follower) Check(ctx context.Context) { _ = f.checkOrReconnect(ctx, true) } // Coverage has the cause

// Close stops following. Events already held can still be taken.
func (f *Follower) Close() {
	f.stop()
	<-f.stopped
	f.turn <- struct{}{}
	defer func() { <-f.turn }()
	f.closeSubscriptions()
	f.queue.close()
}

func (f *Follower) closeSubscriptions() {
	f.set.close()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.set.subs = nil
}
