package aimx

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"aimpipe/internal/sample"
)

const (
	// checkAfter is how long all may be silent before the instance is asked whether it is still there.
	checkAfter = 1500 * time.Millisecond
	// A quiet record is checked ever more rarely, since that costs a listing. A board restarts unseen.
	rarestCheck, rarestBoardCheck = 30 * time.Second, 3 * time.Second
	// longestPeriod is the longest that a record's habit may put off a check.
	longestPeriod = 10 * time.Second
	// The pause between tries to get back doubles from firstRetry.
	firstRetry, slowestRetry = 50 * time.Millisecond, 2 * time.Second
	// If the instance is there and has nothing to follow, it doubles up to slowestRefusedRetry.
	slowestRefusedRetry = 30 * time.Second
)

// EventKind tells a value from the marks of a gap.
type EventKind int

// The kinds of [Event].
const (
	// Arrived is a value.
	Arrived EventKind = iota
	// Missed stands for Lost values, or for an unknown number if that is 0.
	Missed
	// Broken is the last moment at which the record is known to have been followed.
	Broken
	// Resumed ends the gap that Broken began.
	Resumed
)

// Event is one thing that a [Follower] saw.
type Event struct {
	Kind EventKind
	// Key is empty if the event may concern any of the records.
	Key string
	Value
	// Sent is when the instance sent the value, by its own clock. Only AimX 1.0 tells.
	Sent  time.Time
	Lost  uint64
	Cause error // of Missed and Broken
}

// Coverage is what a [Follower] follows at present.
type Coverage struct {
	// Keys are sorted. Polled are those of them whose values can be missed between two polls.
	Keys, Polled []string
	// Skipped has the cause for each record that matches and is not followed.
	Skipped map[string]error
	// Doubts says for some keys why their values are no proof that they produced nothing else.
	Doubts map[string]string
	// Broken is why nothing is followed, and Since from when. The follower keeps trying.
	Broken error
	Since  time.Time
}

// Follower collects the values of many records in the order of their arrival. It outlasts
// restarts and cut links, and marks each gap. A single_latest starts with its current value.
type Follower struct {
	client   Client
	patterns []string
	queue    *queue
	trouble  chan struct{} // a subscription has ended
	stop     context.CancelFunc
	stopped  chan struct{}

	turn    chan struct{} // held to open, check or close subscriptions; guards the three below
	alive   time.Time     // when the instance last answered a check
	checked map[*Subscription]time.Time
	// topics are those of a WebSocket that are no keys. Only a value shows one, and a restart loses it.
	topics map[string]Record

	mu sync.Mutex
	following
	broken   error
	since    time.Time
	openGaps map[string]sample.Gap
}

// Follow starts to follow records, given as keys or as patterns for [Matches]. It fails if a key is
// unknown or nothing can be followed. The caller must close the follower.
//
// It never subscribes to what may be a mailbox. Past the instance's limit of subscriptions it uses
// wildcards that match nothing else, then polls what can be polled, and skips the rest.
func (c Client) Follow(ctx context.Context, patterns ...string) (*Follower, error) {
	if c.isRecording() {
		return nil, errNoNextValues()
	}
	f := c.newFollower(patterns)
	var err error
	f.following, err = f.open(ctx, true, true)
	if err != nil {
		f.queue.close()
		return nil, err
	}
	f.startSupervising()
	return f, nil
}

func (c Client) newFollower(patterns []string) *Follower {
	return &Follower{client: c, patterns: patterns, queue: newQueue(), trouble: make(chan struct{}, 1), openGaps: map[string]sample.Gap{},
		stopped: make(chan struct{}), turn: make(chan struct{}, 1), alive: time.Now(), checked: map[*Subscription]time.Time{}, topics: map[string]Record{}}
}

func (f *Follower) startSupervising() {
	f.client.notes, f.client.early = nil, nil // it may outlive the call
	var ctx context.Context
	ctx, f.stop = context.WithCancel(f.client.pool.ctx)
	go f.supervise(ctx)
}

// Ready delivers a signal after events have come.
func (f *Follower) Ready() <-chan struct{} { return f.queue.ready }

// Take removes and returns the oldest events: up to limit values, or all if limit is 0. They are
// exact if every lost value is counted in them, which needs rings on AimX 3.0 or later. Values lost
// after the newest one received show later, or after [Follower.Check].
func (f *Follower) Take(limit int) (events []Event, exact bool) {
	f.mu.Lock()
	subs := f.subs
	f.mu.Unlock()
	counted := len(subs) > 0 && !slices.ContainsFunc(subs, func(sub *Subscription) bool { return !sub.standing().counted })
	events, exact, _ = f.queue.take(limit)
	return events, exact && counted
}

// Coverage returns what is followed at present.
func (f *Follower) Coverage() Coverage {
	f.mu.Lock()
	subs := f.subs
	now := Coverage{Skipped: maps.Clone(f.skipped), Doubts: map[string]string{}, Broken: f.broken, Since: f.since}
	f.mu.Unlock()
	for _, sub := range subs {
		state := sub.standing()
		now.Keys = append(now.Keys, sub.keys()...)
		if state.polled {
			now.Polled = append(now.Polled, sub.record.Key)
		}
		if state.doubt != "" {
			now.Doubts[sub.record.Key] = state.doubt
		}
	}
	slices.Sort(now.Keys)
	slices.Sort(now.Polled)
	return now
}

func (s *Subscription) keys() []string {
	if s.only != nil {
		return slices.Sorted(maps.Keys(s.only))
	}
	return []string{s.record.Key}
}

// Check settles now whether silence is the records' own, and tries to get back if the follower is
// broken. It does both by itself too, but later.
func (f *Follower) Check(ctx context.Context) { _ = f.attend(ctx, true) } // Coverage has the cause

// Close stops following. Events already held can still be taken.
func (f *Follower) Close() {
	f.stop()
	<-f.stopped
	f.turn <- struct{}{}
	defer func() { <-f.turn }()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.leave()
	f.queue.close()
}

func (f *Follower) supervise(ctx context.Context) {
	defer close(f.stopped)
	for pause, retry := checkAfter/3, firstRetry; ; {
		select {
		case <-ctx.Done():
			return
		case <-f.trouble:
		case <-time.After(pause):
		}
		switch broken := f.attend(ctx, false); {
		case broken == nil:
			pause, retry = checkAfter/3, firstRetry
		case unreached(broken):
			pause, retry = retry, min(2*retry, slowestRetry)
		default:
			pause = min(max(2*pause, time.Second), slowestRefusedRetry)
		}
	}
}

func unreached(err error) bool { return Is(err, Unreachable) || Is(err, Timeout) }

// attend does what is due, or with now all that can be done, and returns why the follower is broken.
func (f *Follower) attend(ctx context.Context, now bool) error {
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if isClosed(f.stopped) {
		return nil
	}
	defer f.forgetTrouble()
	// Only who has the turn changes the fields under mu, so it may read them without.
	if f.broken == nil {
		f.check(ctx, now)
		f.reap()
		// A hung instance has been waited for, and one that hung up on a large value is still there.
		if f.broken == nil || !now || !errors.Is(f.broken, errConnectionLost) {
			return f.broken
		}
	}
	f.reopen(ctx)
	return f.broken
}

// forgetTrouble keeps the subscriptions of a failed try from cutting short the pause before the next.
func (f *Follower) forgetTrouble() {
	if f.broken != nil {
		select {
		case <-f.trouble:
		default:
		}
	}
}

func (f *Follower) check(ctx context.Context, now bool) {
	if now || time.Since(f.alive) > checkAfter && time.Since(f.queue.newestAt()) > checkAfter {
		asked, pinged := time.Now(), map[*session]bool{}
		for _, sub := range f.subs {
			on := sub.feed.session
			if !pinged[on] && on.ping(ctx) != nil {
				return // its subscriptions have ended
			}
			pinged[on] = true
		}
		f.alive = asked
	}
	// Side by side, so that they share a listing.
	var checks sync.WaitGroup
	for _, sub := range f.subs {
		if now || f.due(sub) {
			f.checked[sub] = time.Now()
			checks.Go(func() { sub.verify(ctx) })
		}
	}
	checks.Wait()
}

func (f *Follower) due(sub *Subscription) bool {
	state, rarest := sub.standing(), rarestCheck
	if sub.feed.session.board {
		rarest = rarestBoardCheck
	}
	// A renewal can miss a value, so a record that keeps to its period is left alone.
	late := state.silent > min(max(state.usualSilence, checkAfter), longestPeriod)
	return !state.polled && late && time.Since(f.checked[sub]) > min(max(state.silent/2, checkAfter), rarest)
}

// reap marks the subscriptions that have ended. One that has lost the instance takes the others with it.
func (f *Follower) reap() {
	var live []*Subscription
	var cause error
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, sub := range f.subs {
		ended := sub.standing().ended
		switch {
		case ended == nil:
			live = append(live, sub)
		case unreached(ended) || len(f.subs) == 1:
			f.breakOff(ended, sub.feed.session)
			return
		default:
			cause = ended
			for _, key := range sub.keys() {
				f.skipped[key] = ended
				f.queue.add(Event{Kind: Broken, Key: key, Cause: ended})
			}
		}
	}
	if len(live) == 0 {
		f.breakOff(cause, f.subs[0].feed.session)
		return
	}
	f.subs = live
}

func (f *Follower) breakOff(cause error, on *session) {
	f.leave()
	f.broken, f.since = cause, time.Now()
	if Is(cause, Timeout) { // it has been gone for some time
		f.since = slices.MaxFunc([]time.Time{f.alive, f.queue.newestAt()}, time.Time.Compare)
	}
	if on.hangsUp && errors.Is(cause, errConnectionLost) {
		f.broken = connectionLost("the instance hung up, as it does when it stops or when any followed value is over 64 KiB")
	}
	f.queue.add(Event{Kind: Broken, Value: Value{At: f.since}, Cause: f.broken})
	clear(f.checked)
}

func (f *Follower) reopen(ctx context.Context) {
	now, err := f.open(ctx, false, false)
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case err == nil:
		f.following, f.broken, f.since, f.alive = now, nil, time.Time{}, time.Now()
	case ctx.Err() == nil:
		f.broken = err
	}
}
