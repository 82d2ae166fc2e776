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
	if s.feed.session.ping(ctx) == nil {
		s.verify(ctx)
	}
}

var (
	errDeadSubscription = errorf(Unreachable, "the instance had dropped the subscription")
	errOddSilence       = errorf(Unreachable, "the record fell silent, as it would if the board had restarted")
)

func (s *Subscription) verify(ctx context.Context) {
	f, on := s.feed, s.feed.session
	var seq uint64
	var suspect bool
	on.link.update(func() { seq, suspect = f.seq, time.Since(f.heard) > longSilence && f.pollPause == 0 })
	if !suspect || !on.tagged || on.topics || s.only != nil {
		return
	}
	behind := s.behind(ctx, f)
	// A board may have restarted, and its counters with it.
	if !behind && !on.board {
		return
	}
	if behind && s.moves(ctx, f, seq) {
		return
	}
	s.renewIf(ctx, func() bool {
		const habit = 3 // values
		switch {
		case f.seq != seq:
		case behind:
			f.misses++
			f.missed(0, errDeadSubscription)
		case f.values >= habit && time.Since(f.delivered) > f.usualSilence():
			f.values = 0 // once for each silence
			f.missed(0, errOddSilence)
		}
		if f.misses > 1 && on.board {
			f.end(errorf(Limit, "%q produces values, but the board has no free reader slot for it", f.record.Key).
				WithHint("give the record one more reader slot, as in buffer_sized::<CAP, CONSUMERS>"))
		}
		return f.live() && f.seq == seq
	})
	s.behind(ctx, f)
}

// usualSilence is the longest pause between two values so far, with room to spare.
func (f *feed) usualSilence() time.Duration {
	return f.longestPause + max(f.longestPause/4, longSilence)
}

// behind reports whether a ring has produced more than the feed has heard of. The first call
// only takes the count.
func (s *Subscription) behind(ctx context.Context, f *feed) (behind bool) {
	if f.record.Buffer != Ring {
		return false
	}
	var seq uint64
	f.session.link.update(func() { seq = f.seq }) // taken before the count, so that no value can seem missing
	now, _ := read(ctx, s.client, func(on *session) (*Counters, error) { return s.client.presentCounters(ctx, on, f.record.Key) })
	if now == nil {
		return false
	}
	f.session.link.update(func() {
		if !f.counted || now.Produced < f.produced { // or the counters were reset
			f.produced, f.countedSeq, f.counted = now.Produced, min(seq, f.seq), true
		}
		behind = now.Produced-f.produced > f.seq-f.countedSeq
	})
	return behind
}

// moves waits for a value that was counted, and may yet be on its way.
func (s *Subscription) moves(ctx context.Context, f *feed, seq uint64) (moved bool) {
	for deadline := time.Now().Add(s.grace()); !moved && time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		f.session.link.update(func() { moved = f.seq != seq || !f.live() })
	}
	return moved
}

// revive renews a subscription that has yielded nothing, unless that would cost other listeners
// their exact count on a line that loses nothing.
func (s *Subscription) revive(ctx context.Context) {
	f := s.feed
	s.renewIf(ctx, func() bool { return !s.got.Load() && (len(f.listeners) == 1 || f.session.lossy) })
}

// renewIf evaluates needed within link.update.
func (s *Subscription) renewIf(ctx context.Context, needed func() bool) {
	f := s.feed
	r := f.session.send(func() *request {
		if ctx.Err() != nil || !f.live() || f.pollPause > 0 || !needed() {
			return nil
		}
		return f.renew()
	})
	if r != nil {
		_, _ = r.wait(ctx) // a failure ends the feed
	}
}

// pollInstead gives up on a subscription to a single_latest that has a value and has not sent it.
func (s *Subscription) pollInstead(ctx context.Context) {
	f := s.feed
	f.session.link.update(func() {
		if f.live() && !f.proven && f.pollPause == 0 {
			f.startPolling()
		}
	})
	s.await(ctx, s.grace())
}

// grace is how long an event may trail a reply, and moment how long it mostly does.
func (s *Subscription) grace() time.Duration {
	return min(s.feed.session.link.timeout, time.Second)
}

func (s *Subscription) moment() time.Duration {
	const usualEvent = 256
	return 30*time.Millisecond + s.feed.session.link.wireTime(usualEvent)
}

// await reports false if no value and no end came in that time. It leaves the signal for Ready.
func (s *Subscription) await(ctx context.Context, wait time.Duration) bool {
	defer func() {
		if s.settled() {
			signal(s.ready)
		}
	}()
	for timeout := time.After(wait); !s.settled(); {
		select {
		case <-s.ready:
		case <-ctx.Done():
			return true
		case <-timeout:
			return false
		}
	}
	return true
}

func (s *Subscription) settled() bool { return s.got.Load() || s.standing().ended != nil }
