package wire

import (
	"context"
	"time"

	"aimpipe/internal/fault"
)

// AimX 3.0 neither confirms a subscription nor announces its end. A board that runs out of reader slots
// or fails to serialize a value just falls silent, as a quiet record does. So does a board of any version
// that restarts. The code here tells the two apart where it can, and otherwise subscribes anew.

const (
	// longSilence is how long a subscription may be quiet before it is suspected.
	longSilence = time.Second
	// valuesForAPace is how many values a record must have had before a pause can be called unusual.
	valuesForAPace = 3

	droppedSubscription = "the instance had dropped the subscription"
	moreSlots           = "give the record one more reader slot, as in buffer_sized::<CAP, CONSUMERS>"
)

// countMark says that a ring had produced so many values when we had received the event with that number.
type countMark struct{ produced, seq uint64 }

// CountProduced returns how many values a ring has produced by its own counter, or false if that is not known.
type CountProduced func() (uint64, bool)

// Verify checks a subscription that has been quiet, and renews it if the instance may have lost it.
func (sub *Subscription) Verify(ctx context.Context, count CountProduced) {
	shared, s := sub.shared, sub.shared.session
	var seq uint64
	var quiet bool
	s.connection.update(func() {
		seq = shared.seq
		quiet = time.Since(shared.lastHeard) > longSilence && !shared.isPolled()
	})
	if !quiet || !s.Tagged || s.IsWebSocket || shared.topic.IsWildcard {
		return
	}
	behind := shared.isBehind(count)
	// On a board the counters prove nothing, since a restart resets them too.
	if !behind && !s.IsBoard {
		return
	}
	if behind && shared.awaitEventAfter(ctx, seq) {
		return
	}
	shared.renewIf(ctx, func() bool {
		if shared.seq != seq {
			return false // a value has come meanwhile
		}
		shared.explainSilence(behind)
		return shared.isLive()
	})
	shared.isBehind(count) // this sets the mark for the renewed subscription
}

// explainSilence tells the listeners of the values that a silent subscription has probably missed.
func (shared *sharedSubscription) explainSilence(behind bool) {
	if behind {
		shared.misses++
		shared.markMissed(droppedSubscription)
	} else if shared.delivered >= valuesForAPace && time.Since(shared.lastDelivered) > shared.usualSilence() {
		shared.delivered = 0 // so that each silence is told once
		shared.markMissed("the record fell silent, as it would if the board had restarted")
	}
	if shared.misses > 1 && shared.session.IsBoard {
		shared.end(fault.New(fault.CodeLimit, "%q produces values, but the board has no free reader slot for it", shared.topic.Name).
			WithHint(moreSlots))
	}
}

// usualSilence is the longest pause between two values so far, with room to spare.
func (shared *sharedSubscription) usualSilence() time.Duration {
	return shared.longestPause + max(shared.longestPause/4, longSilence)
}

// isBehind reports whether a ring has produced more than we have heard of since the mark. The first
// call only sets the mark. It runs outside Connection.update, since counting asks the instance.
func (shared *sharedSubscription) isBehind(count CountProduced) (behind bool) {
	var seq uint64
	shared.session.connection.update(func() { seq = shared.seq }) // taken before the count, so that no value can seem missing
	produced, known := count()
	if !known {
		return false
	}
	shared.session.connection.update(func() {
		if shared.mark == nil || produced < shared.mark.produced { // the counters may have been reset
			shared.mark = &countMark{produced: produced, seq: min(seq, shared.seq)}
		}
		behind = produced-shared.mark.produced > shared.seq-shared.mark.seq
	})
	return behind
}

// awaitEventAfter waits for a value that was counted and may still be on its way, and reports whether it came.
func (shared *sharedSubscription) awaitEventAfter(ctx context.Context, seq uint64) (came bool) {
	_, longest := shared.session.EventDelays()
	deadline := time.Now().Add(longest)
	for !came && time.Now().Before(deadline) && ctx.Err() == nil {
		time.Sleep(2 * time.Millisecond)
		shared.session.connection.update(func() { came = shared.seq != seq || !shared.isLive() })
	}
	return came
}

// Resubscribe renews the subscription if stillSilent, which runs under the connection's lock, says so. On a line
// that loses nothing it leaves a shared subscription alone, as a renewal would cost the others their exact count.
func (sub *Subscription) Resubscribe(ctx context.Context, stillSilent func() bool) {
	shared := sub.shared
	shared.renewIf(ctx, func() bool { return stillSilent() && (len(shared.listeners) == 1 || shared.session.lossy) })
}

// renewIf renews the subscription if needed, which it calls within Connection.update, and waits until that is done.
func (shared *sharedSubscription) renewIf(ctx context.Context, needed func() bool) {
	var r *request
	shared.session.connection.update(func() {
		if ctx.Err() == nil && shared.isLive() && !shared.isPolled() && needed() {
			r = shared.renew()
		}
	})
	if r != nil {
		_ = Await(ctx, r.done) // a failure ends the subscription, which its listeners hear of
	}
}

// renew replaces the subscription on the wire with a new one.
func (shared *sharedSubscription) renew() *request {
	shared.markLossUnknown()
	shared.mark = nil
	shared.mayRepeat = shared.topic.IsState
	shared.unsubscribe()
	return shared.session.queueReaderChange(func(r *request) {
		shared.markLossUnknown() // a listener may have taken its values, and the first mark with them
		shared.endIfFailed(r.err)
	}, shared.newSubFrame())
}
