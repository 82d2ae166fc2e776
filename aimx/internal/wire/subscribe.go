package wire

import (
	"context"
	"encoding/json"
	"time"

	"aimpipe/internal/fault"
)

// Topic is what a subscription is to.
type Topic struct {
	// Name is a key, or a pattern if IsWildcard is set.
	Name       string
	IsWildcard bool
	// IsState is set if the record's last value still holds, so that a new listener starts with it.
	IsState bool
	// IsSingleLatest is set if the record's buffer is known to be of that kind.
	IsSingleLatest bool
	// Polled has the record read with record.get, in place of a subscription.
	Polled bool
}

// Update is a value that a subscription has brought.
type Update struct {
	Key   string
	Data  json.RawMessage
	Stamp Stamp
	// Sent is when the instance sent the value, by its own clock. Only AimX 1.0 tells.
	Sent time.Time
	// FromBefore is set if the value may be older than the subscription.
	FromBefore bool
	// LostBefore counts the values that were lost between the last update and this one.
	LostBefore uint64
}

// A Listener hears what a subscription brings. Its methods are called under the connection's lock, so they
// must not block, nor call the session.
type Listener interface {
	// OnUpdate takes an update. Its Data is nil if it only tells of a loss.
	OnUpdate(Update)
	// OnMissed says that an unknown number of values is missing, and why.
	OnMissed(reason string)
	// OnLossUnknown says that values may have been lost without being counted.
	OnLossUnknown()
	// OnEnd says that no more will come. [Subscription.Status] has the cause.
	OnEnd()
}

// Subscription is one listener's share in a subscription on the wire.
type Subscription struct {
	shared   *sharedSubscription
	listener Listener
}

// Status is how a subscription is doing.
type Status struct {
	// Ended is why no more will come.
	Ended  error
	Polled bool
	// Proven is set once a value has come, and HeardSinceRenewal if one has since the subscription was last sent.
	Proven, HeardSinceRenewal bool
	// Silence is how long nothing has come, and UsualSilence how long that may be, going by the record's pauses so far.
	Silence, UsualSilence time.Duration
}

// Subscribe adds a listener to a topic, and waits until the instance has taken the subscription.
// Listeners to one key share a subscription. The caller must close the result.
func (s *Session) Subscribe(ctx context.Context, topic Topic, listener Listener) (*Subscription, error) {
	sub := &Subscription{listener: listener}
	if err := s.join(ctx, topic, sub); err != nil {
		return nil, err
	}
	err := Await(ctx, sub.shared.opened)
	if err == nil {
		err = sub.Status().Ended
	}
	if err != nil {
		sub.Close()
		return nil, err
	}
	return sub, nil
}

// join finds the topic's shared subscription, or opens it once there is a slot for it.
func (s *Session) join(ctx context.Context, topic Topic, sub *Subscription) (err error) {
	key := topicKey{name: topic.Name}
	if topic.IsWildcard {
		key.onlyFor = sub
	}
	s.connection.update(func() {
		if shared := s.byTopic[key]; shared != nil {
			shared.add(sub)
		} else if topic.Polled {
			s.openShared(key, topic, sub)
		}
	})
	if sub.shared != nil {
		return nil
	}
	if err := s.takeSlot(ctx); err != nil {
		return err
	}
	s.connection.update(func() {
		// Another listener may have opened it during the wait.
		if shared := s.byTopic[key]; shared != nil {
			shared.add(sub)
			<-s.slots
			return
		}
		err = s.CheckHeap("a request beside one more subscription", RequestCost)
		if err != nil {
			<-s.slots
			return
		}
		s.openShared(key, topic, sub)
	})
	return err
}

// takeSlot waits for room for one more subscription. Reads of quiet rings each hold a slot for
// seconds, so it goes on waiting for as long as slots are being freed.
func (s *Session) takeSlot(ctx context.Context) error {
	timeout := max(s.connection.options.Timeout, 4*time.Second)
	for {
		freed := s.slotsFreed.Load()
		select {
		case s.slots <- struct{}{}:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(timeout):
		}
		if s.slotsFreed.Load() == freed {
			return fault.New(fault.CodeLimit, "%d records of this instance are being drained or watched, which is the limit", cap(s.slots)).
				WithHint("watch fewer records at once; a drain closes after 10 idle minutes")
		}
	}
}

// Slots returns how many subscriptions are open, and how many may be.
func (s *Session) Slots() (used, limit int) { return len(s.slots), cap(s.slots) }

// EventDelays returns how long an event mostly trails the reply to a request that was sent with its
// subscription, and how long it may.
func (s *Session) EventDelays() (usual, longest time.Duration) {
	const usualEventBytes = 256
	return 30*time.Millisecond + s.connection.lineTime(usualEventBytes), min(s.connection.options.Timeout, time.Second)
}

// Status returns how the subscription is doing.
func (sub *Subscription) Status() (status Status) {
	shared := sub.shared
	shared.session.connection.update(func() {
		status = Status{
			Ended: shared.err, Polled: shared.isPolled(), Proven: shared.proven, HeardSinceRenewal: shared.seq > 0,
			Silence: time.Since(shared.lastHeard), UsualSilence: shared.usualSilence(),
		}
	})
	return status
}

// Close removes the listener, and unsubscribes if it was the last.
func (sub *Subscription) Close() {
	shared := sub.shared
	shared.session.connection.update(func() {
		delete(shared.listeners, sub)
		// On AimX 1.0 the id to unsubscribe with is not known until it is open, so then onOpened ends it.
		if IsClosed(shared.opened) && len(shared.listeners) == 0 {
			shared.end(nil)
		}
	})
}
