package aimx

import (
	"context"
	"encoding/json"
	"time"
)

// What one subscription holds before it drops its oldest values.
const (
	maxHeldValues = 100_000
	maxHeldBytes  = 32 << 20
)

// Value is a record's value, and when it reached us or was stored.
type Value struct {
	At   time.Time
	Data json.RawMessage
}

// Batch is what a [Subscription] has received since the last one.
type Batch struct {
	Values []Value // oldest first
	// Lost counts the values known to be missing. It is the whole loss only if Exact, which needs
	// a ring on AimX 3.0 or later and an unbroken connection. Values lost after the newest one
	// received show in a later batch, or after [Subscription.Check].
	Lost  uint64
	Exact bool
	// Ended is why no more will come. It is set once the last value has been taken.
	Ended error
}

// Subscription collects a record's values on our side, so that the instance never waits for us.
// One of a single_latest record starts with the current value.
type Subscription struct {
	client Client
	feed   *feed
	ready  chan struct{}

	// Guarded by link.mu.
	held    []Value
	bytes   int
	lost    uint64
	doubted bool
}

// Subscribe starts to collect a record's values. It refuses a mailbox, whose messages would be
// taken from the application. The caller must close the subscription.
func (c Client) Subscribe(ctx context.Context, key string) (*Subscription, error) {
	return read(ctx, c, func(s *session) (*Subscription, error) {
		r, err := s.record(ctx, key, s.fixed())
		if err != nil {
			return nil, err
		}
		if r.Buffer == Mailbox {
			return nil, errorf(Invalid, "%q is a mailbox, and following it would take messages from the application", key).
				WithHint("get_record shows a waiting message and leaves it there")
		}
		awaitFirst := false
		if r.Buffer == SingleLatest && s.tagged {
			empty, err := c.knownEmpty(ctx, s, r)
			if err != nil {
				return nil, err
			}
			awaitFirst = !empty
		}
		sub, err := c.subscribe(ctx, r)
		if err != nil {
			return nil, err
		}
		// The current value is on its way, but may trail the barrier.
		if awaitFirst && !sub.await(ctx, sub.grace()) {
			sub.revive(ctx)
			sub.await(ctx, sub.grace())
		}
		if s.link.port == nil {
			sub.behind(ctx) // takes the count that Check compares with
		}
		return sub, nil
	})
}

func (c Client) subscribe(ctx context.Context, r Record) (*Subscription, error) {
	s, err := c.pool.session(ctx, c.endpoint, forEvents)
	if err != nil {
		return nil, err
	}
	if s.tagged && !plainTopic(r.Key) {
		return nil, errorf(Unsupported, "AimX cannot subscribe to the key %q", r.Key).
			WithHint(`rename the record to a key without *, #, \ or quotes`)
	}
	sub, err := s.join(ctx, r)
	if err != nil {
		return nil, err
	}
	sub.client = c
	select {
	case <-sub.feed.opened:
		s.link.mu.Lock()
		err = sub.feed.err
		s.link.mu.Unlock()
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		sub.Close()
		return nil, err
	}
	return sub, nil
}

// Ready delivers a signal after values have arrived or the subscription has ended.
func (s *Subscription) Ready() <-chan struct{} { return s.ready }

func (s *Subscription) signal() {
	select {
	case s.ready <- struct{}{}:
	default:
	}
}

func (s *Subscription) push(v Value) {
	s.held = append(s.held, v)
	s.bytes += len(v.Data)
	for len(s.held) > maxHeldValues || s.bytes > maxHeldBytes && len(s.held) > 1 {
		s.bytes -= len(s.held[0].Data)
		s.held[0], s.held = Value{}, s.held[1:]
		s.lost++
	}
	s.signal()
}

// Take removes and returns the oldest values held: at most limit, or all if limit is 0.
func (s *Subscription) Take(limit int) Batch {
	f := s.feed
	f.session.link.mu.Lock()
	defer f.session.link.mu.Unlock()
	n := len(s.held)
	if limit > 0 {
		n = min(n, limit)
	}
	b := Batch{Values: append([]Value(nil), s.held[:n]...), Lost: s.lost}
	for _, v := range b.Values {
		s.bytes -= len(v.Data)
	}
	clear(s.held[:n])
	if s.held = s.held[n:]; len(s.held) == 0 {
		s.held, b.Ended = nil, f.err
	} else {
		s.signal()
	}
	// Only a value proves that a subscription survived the way down a serial line.
	proven := f.session.link.port == nil || f.seq > 0
	b.Exact = f.session.tagged && f.record.Buffer == Ring && proven && !s.doubted && b.Ended == nil
	s.lost, s.doubted = 0, false
	return b
}

// Close stops collecting. Values already held can still be taken.
func (s *Subscription) Close() {
	s.feed.session.link.mu.Lock()
	defer s.feed.session.link.mu.Unlock()
	s.feed.leave(s)
}
