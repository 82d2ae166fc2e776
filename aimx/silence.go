package aimx

import (
	"context"
	"time"
)

// AimX neither confirms a subscription nor announces its end. A board that restarts, runs out of
// reader slots or fails to serialize a value just falls silent, as a quiet record does.

// longSilence is how long a subscription may be quiet before it is suspected.
const longSilence = time.Second

// Check makes sure that the instance still answers and still serves the subscription. If it does
// not answer, the subscription ends and a later [Batch] says why. A subscription that it may have
// lost is renewed, and the next batch is not Exact.
func (s *Subscription) Check(ctx context.Context) {
	f, l := s.feed, s.feed.session.link
	if f.session.ping(ctx) != nil {
		return
	}
	l.mu.Lock()
	seq, silent := f.seq, time.Since(f.heard) > longSilence
	l.mu.Unlock()
	if l.port != nil {
		// Counters would cost a whole list of records, and start over with the board.
		if silent {
			s.renewIf(ctx, func() bool { return f.seq == seq })
		}
		return
	}
	if !silent && seq > 0 || !s.behind(ctx) {
		return
	}
	// The counted value may yet be on its way.
	for deadline := time.Now().Add(s.grace()); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		l.mu.Lock()
		moved := f.seq != seq || f.err != nil
		l.mu.Unlock()
		if moved {
			return
		}
	}
	s.renewIf(ctx, func() bool { return f.seq == seq })
	s.behind(ctx)
}

// behind reports whether a ring has produced more than the feed has heard of. The first call
// only takes the count.
func (s *Subscription) behind(ctx context.Context) bool {
	f := s.feed
	if !f.session.tagged || f.record.Buffer != Ring || f.record.Counters == nil {
		return false
	}
	f.session.link.mu.Lock()
	seq := f.seq // taken before the count, so that no value can seem missing
	f.session.link.mu.Unlock()
	now, err := read(ctx, s.client, func(on *session) (Record, error) { return on.record(ctx, f.record.Key, 0) })
	if err != nil || now.Counters == nil {
		return false
	}
	f.session.link.mu.Lock()
	defer f.session.link.mu.Unlock()
	if !f.counted || now.Counters.Produced < f.produced { // or the counters were reset
		f.produced, f.countedSeq, f.counted = now.Counters.Produced, min(seq, f.seq), true
	}
	return now.Counters.Produced-f.produced > f.seq-f.countedSeq
}

// revive renews a subscription that has yielded nothing, unless that would cost other listeners
// their exact count on a line that loses nothing.
func (s *Subscription) revive(ctx context.Context) {
	f := s.feed
	s.renewIf(ctx, func() bool {
		return len(s.held) == 0 && (len(f.listeners) == 1 || f.session.link.port != nil)
	})
}

// renewIf evaluates needed under link.mu.
func (s *Subscription) renewIf(ctx context.Context, needed func() bool) {
	f, l := s.feed, s.feed.session.link
	l.mu.Lock()
	if ctx.Err() != nil || f.session.feeds[f.record.Key] != f || !needed() {
		l.mu.Unlock()
		return
	}
	r := f.renew()
	l.flush()
	l.mu.Unlock()
	_, _ = r.wait(ctx) // a failure ends the feed
}

// grace is how long an event may trail a reply.
func (s *Subscription) grace() time.Duration { return min(s.feed.session.link.timeout, time.Second) }

// await reports false if nothing happened in that time. It leaves the signal for Ready.
func (s *Subscription) await(ctx context.Context, wait time.Duration) bool {
	select {
	case <-s.ready:
		s.signal()
	case <-ctx.Done():
	case <-time.After(wait):
		return false
	}
	return true
}
