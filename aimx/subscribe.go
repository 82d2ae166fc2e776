package aimx

import (
	"context"
	"errors"
)

// Subscribe starts to collect a record's values. It refuses a mailbox, whose messages would be
// taken from the application, and never subscribes to what may be one. The caller must close the subscription.
func (c Client) Subscribe(ctx context.Context, key string) (*Subscription, error) {
	if c.isRecording() {
		return nil, errNoNextValues()
	}
	return read(ctx, c, func(s *session) (*Subscription, error) {
		r, index, err := c.lookUp(ctx, s, key)
		if err != nil {
			return nil, err
		}
		if err := s.followable(r, index); err != nil {
			return nil, err
		}
		sub := newSubscription(r)
		if err := c.begin(ctx, s, sub); err != nil {
			sub.Close()
			return nil, err
		}
		return sub, nil
	})
}

func (s *session) followable(r Record, index *catalog) error {
	switch {
	case s.topics: // a subscription there opens no reader on the buffer
		return linkedOut(r)
	case r.Buffer == Mailbox:
		return errorf(Invalid, "%q is a mailbox, and following it would take messages from the application", r.Key).
			WithHint("get_record shows a waiting message and leaves it there")
	case r.Buffer == UnknownBuffer && (s.board || !r.unlisted):
		return index.unknownBuffer(r.Key, "following a mailbox would take messages from the application")
	}
	return nil
}

// begin connects a subscription, and sees to it that one of a single_latest has the current value.
func (c Client) begin(ctx context.Context, s *session, sub *Subscription) error {
	r := sub.record
	// The instance would hang up on a value that is too large, and so end the subscriptions beside it.
	if s.hangsUp && sub.only == nil && (r.Buffer == SingleLatest || r.unlisted) {
		_, err := c.get(ctx, s, r)
		if errors.Is(err, errIsRing) {
			r = Record{Key: r.Key, Buffer: Ring}
			sub.record = r
		}
		if lostInFlight(err) {
			if _, err := c.Get(ctx, r.Key, 0); Is(err, Limit) {
				return err
			}
		}
	}
	if err := c.connect(ctx, sub); err != nil {
		return err
	}
	if r.unlisted {
		c.note("the instance has too many records to list their buffers, and one may be a mailbox, so records are polled and values can be missed; " +
			"to get them all, name the record in --connect with ?rings=KEY or ?latest=KEY")
	}
	if r.Buffer == SingleLatest && s.tagged && !s.topics && !r.polled && sub.only == nil {
		c.awaitCurrent(ctx, s, sub)
	}
	return nil
}

func (c Client) subscribe(ctx context.Context, r Record) (*Subscription, error) {
	sub := newSubscription(r)
	if err := c.connect(ctx, sub); err != nil {
		sub.Close()
		return nil, err
	}
	return sub, nil
}

// connect joins the record's feed, and waits until the instance has taken the subscription.
func (c Client) connect(ctx context.Context, sub *Subscription) error {
	r, use := sub.record, forEvents
	if r.polls() {
		use = forPolls
	}
	on, err := c.session(ctx, use)
	if err != nil {
		return err
	}
	if on.tagged && !r.polls() && sub.only == nil && !plainTopic(r.Key) {
		return errorf(Unsupported, "AimX cannot subscribe to the key %q", r.Key).
			WithHint(`rename the record to a key without *, #, \ or quotes`)
	}
	sub.client = c.pool.Client(c.endpoint) // it may outlive the call that c takes notes for
	if err := on.join(ctx, sub, c.heap(on)); err != nil {
		return err
	}
	if on.board && !r.polls() {
		c.note(slotHeld)
	}
	if err := await(ctx, sub.feed.opened); err != nil {
		return err
	}
	return sub.standing().ended
}

// awaitCurrent waits for the value that a subscription to a single_latest starts with, if it has one.
func (c Client) awaitCurrent(ctx context.Context, s *session, sub *Subscription) {
	if sub.await(ctx, sub.moment()) {
		return
	}
	var filled bool
	if s.board {
		var probed bool
		filled, probed, _ = c.probe(ctx, s, sub.record.Key) // a failure ends the subscription too
		sub.knownEmpty.Store(probed && !filled)
	} else {
		_, err := c.get(ctx, s, sub.record)
		filled = err == nil
	}
	if !filled || sub.await(ctx, sub.grace()) {
		return
	}
	sub.revive(ctx)
	if !sub.await(ctx, sub.grace()) && s.board {
		sub.pollInstead(ctx)
	}
}
