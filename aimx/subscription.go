package aimx

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"aimpipe/aimx/internal/wire"
	"aimpipe/internal/fault"
)

// subscription puts the values of one record, or of the records of one wildcard, into a queue
// until its connection ends. A [Follower] has many, and a read that waits for a value has one.
type subscription struct {
	// record is the record. For a wildcard its Key is the pattern, and matched has the records that it is for.
	record  Record
	matched map[string]Record
	// polled has the record polled from the start.
	polled bool
	queue  *queue
	// changed is signalled at each value and at the end, and onEnd, which may be nil, at the end.
	changed, onEnd chan struct{}

	// These are set by Client.connect.
	session *session
	handle  *wire.Subscription

	// hasValue is set once a value has come, and knownEmpty if a probe found none, so that silence is to be expected.
	hasValue, knownEmpty atomic.Bool
}

// subscribe opens a subscription with a queue of its own. The caller must close it.
func (c Client) subscribe(ctx context.Context, r Record) (*subscription, error) {
	sub := &subscription{record: r, polled: r.unlisted, queue: newQueue()}
	if err := c.connect(ctx, sub); err != nil {
		sub.queue.close()
		return nil, err
	}
	return sub, nil
}

// close ends a subscription that has a queue of its own.
func (sub *subscription) close() {
	sub.handle.Close()
	sub.queue.close()
}

// connect subscribes on the wire, and waits until the instance has taken the subscription.
func (c Client) connect(ctx context.Context, sub *subscription) (err error) {
	r, use := sub.record, forEvents
	if sub.polled {
		use = forPolls
	}
	sub.session, err = c.session(ctx, use)
	if err != nil {
		return err
	}
	if sub.session.Tagged && !sub.polled && !sub.isWildcard() && !wire.IsPlainTopic(r.Key) {
		return fault.New(fault.CodeUnsupported, "AimX cannot subscribe to the key %q", r.Key).
			WithHint(`rename the record to a key without *, #, \ or quotes`)
	}
	topic := wire.Topic{Name: r.Key, IsWildcard: sub.isWildcard(), Polled: sub.polled,
		IsState: r.isState() && !sub.isWildcard(), IsSingleLatest: r.Buffer == SingleLatest}
	sub.changed = make(chan struct{}, 1)
	sub.handle, err = sub.session.Subscribe(ctx, topic, sub)
	if err == nil && sub.session.IsBoard && !sub.polled {
		c.note("held a reader slot of each record while following it; a tap of the application that starts meanwhile may find none")
	}
	return err
}

// start connects a follower's subscription. It polls a single_latest for which a board has no heap left.
func (c Client) start(ctx context.Context, s *session, sub *subscription) error {
	if !s.IsBoard || sub.record.Buffer != SingleLatest {
		return c.connectWithCurrent(ctx, s, sub)
	}
	if !sub.polled {
		if err := c.connectWithCurrent(ctx, s, sub); !fault.Is(err, fault.CodeLimit) {
			return err
		}
	}
	sub.polled = true
	// A board may be polled only for a record that has a value.
	if _, err := c.Get(ctx, sub.record.Key, 0); err != nil {
		return err
	}
	return c.connectWithCurrent(ctx, s, sub)
}

// connectWithCurrent is like connect, and sees to it that a single_latest starts with its current value.
func (c Client) connectWithCurrent(ctx context.Context, s *session, sub *subscription) error {
	// A TCP server would close the connection on a value that is too large, and so end the other subscriptions. A get shows that first.
	if s.ClosesOnLargeFrame && (sub.record.Buffer == SingleLatest || sub.record.unlisted) {
		_, err := c.requestValue(ctx, s, sub.record)
		if errors.Is(err, errIsRing) {
			sub.record, sub.polled = Record{Key: sub.record.Key, Buffer: Ring}, false
		}
		if wire.LostInFlight(err) {
			if _, err := c.Get(ctx, sub.record.Key, 0); fault.Is(err, fault.CodeLimit) {
				return err
			}
		}
	}
	if err := c.connect(ctx, sub); err != nil {
		return err
	}
	if sub.record.unlisted {
		c.note("the instance has too many records to list their buffers, and one may be a mailbox, so records are polled and values can be missed; " +
			"to get them all, name the record in --connect with ?rings=KEY or ?latest=KEY")
	}
	if sub.record.Buffer == SingleLatest && s.Tagged && !s.IsWebSocket && !sub.polled {
		c.awaitCurrent(ctx, s, sub)
	}
	return nil
}

// awaitCurrent waits for the value that a subscription to a single_latest starts with. If that does
// not come although the record has one, it subscribes again, and on a board finally polls.
func (c Client) awaitCurrent(ctx context.Context, s *session, sub *subscription) {
	usualDelay, longestDelay := s.EventDelays()
	if sub.await(ctx, usualDelay) {
		return
	}
	var filled bool
	if s.IsBoard {
		probed, _ := c.probe(ctx, s, sub.record.Key) // a failure ends the subscription too
		filled = probed == probedFilled
		sub.knownEmpty.Store(probed == probedEmpty)
	} else {
		_, err := c.requestValue(ctx, s, sub.record)
		filled = err == nil
	}
	if !filled || sub.await(ctx, longestDelay) {
		return
	}
	sub.resubscribe(ctx)
	if !sub.await(ctx, longestDelay) && s.IsBoard {
		sub.handle.PollInstead()
		sub.await(ctx, longestDelay)
	}
}

func (sub *subscription) isWildcard() bool { return sub.matched != nil }

// keys returns the keys of the records that the subscription is for.
func (sub *subscription) keys() []string {
	if sub.isWildcard() {
		return slices.Sorted(maps.Keys(sub.matched))
	}
	return []string{sub.record.Key}
}

// OnUpdate queues a value, after the loss before it.
func (sub *subscription) OnUpdate(update wire.Update) {
	r, wanted := sub.record, true
	lossKey := r.Key
	if sub.isWildcard() {
		r, wanted = sub.matched[update.Key]
		lossKey = "" // a wildcard has one count for all its records
	}
	// A WebSocket also starts a ring or a mailbox with its last value, which is a past event and not news.
	if !wanted || update.FromBefore && !r.isState() {
		update.Data = nil
	}
	sub.queue.addUpdate(update, lossKey, sub.session.SurvivesReconnect)
	if update.Data != nil {
		sub.hasValue.Store(true)
		wire.Signal(sub.changed)
	}
}

// OnMissed queues a gap.
func (sub *subscription) OnMissed(reason string) {
	sub.queue.addGap(missed(sub.record.Key, time.Now(), 0, reason))
}

// OnLossUnknown makes the count of lost values inexact. The cause may be a board's restart, which resets its clock.
func (sub *subscription) OnLossUnknown() {
	sub.queue.markLossUnknown()
	sub.queue.resetClock()
}

// OnEnd wakes whoever waits for the subscription.
func (sub *subscription) OnEnd() {
	wire.Signal(sub.changed)
	wire.Signal(sub.onEnd)
}

// subscriptionStatus is how a subscription is doing, and what that means for its values.
type subscriptionStatus struct {
	wire.Status
	// countsLoss is set if every lost value is counted, as long as nothing goes wrong.
	countsLoss bool
	// doubt, if set, says why its values are no proof that the record produced nothing else.
	doubt string
}

func (sub *subscription) status() subscriptionStatus {
	status, s := subscriptionStatus{Status: sub.handle.Status()}, sub.session
	unproven := !status.Proven && status.Ended == nil && !sub.isWildcard()
	switch {
	case s.IsBoard && status.Polled:
		status.doubt = "the board has no free reader slot for it, so it is polled, and values in between are missed"
	case unproven && s.IsBoard && !sub.knownEmpty.Load():
		status.doubt = "could not tell whether it is quiet or the board has no free reader slot for it"
	case unproven && s.IsWebSocket:
		status.doubt = "could not tell whether it is quiet or goes out under another topic"
	}
	// A WebSocket's count begins after the connector's own reader, and on a board a renewal may have found no free slot.
	wireCounts := s.Tagged && !s.IsWebSocket && (!s.IsBoard || status.HeardSinceRenewal)
	status.countsLoss = wireCounts && sub.record.Buffer == Ring && !status.Polled && status.Ended == nil
	return status
}

// takeValues empties a subscription's own queue, and returns the values that were in it.
func (sub *subscription) takeValues() (values []json.RawMessage) {
	sub.hasValue.Store(false)
	events, _ := sub.queue.take(0)
	for _, e := range events {
		if e.Gap == nil {
			values = append(values, e.Data)
		}
	}
	return values
}

// await waits for a value, the subscription's end or that of ctx. It reports false if the time ran out first.
func (sub *subscription) await(ctx context.Context, wait time.Duration) bool {
	timeout := time.After(wait)
	for !sub.hasValue.Load() && sub.handle.Status().Ended == nil {
		select {
		case <-sub.changed:
		case <-ctx.Done():
			return true
		case <-timeout:
			return false
		}
	}
	return true
}

// resubscribe renews a subscription that has brought nothing, since the instance may have lost it.
func (sub *subscription) resubscribe(ctx context.Context) {
	sub.handle.Resubscribe(ctx, func() bool { return !sub.hasValue.Load() })
}
