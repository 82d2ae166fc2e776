package aimx

import (
	"context"
	"errors"
	"time"
)

// Subscribe starts to collect a record's values. It refuses a mailbox, whose messages would be
// taken from the application, and never subscribes to what may be one. The caller must close the subscription.
func (c Client) Subscribe(ctx context.Context, key string) (*Subscription, error) {
	return read(ctx, c, func(s *session) (*Subscription, error) {
		r, err := c.followable(ctx, s, key)
		if err != nil {
			return nil, err
		}
		sub, err := c.subscribe(ctx, r)
		if err != nil {
			return nil, err
		}
		if r.unlisted {
			c.note(`the instance has too many records to list their buffers, and one may be a mailbox, so the record is polled: ` +
				`values that come within 10 to 250 ms of each other can be missed; name it in --connect with ?rings=KEY or ?latest=KEY to get them all`)
		}
		if r.Buffer == SingleLatest && s.tagged && !s.topics {
			c.awaitCurrent(ctx, s, sub)
		}
		return sub, nil
	})
}

func (c Client) followable(ctx context.Context, s *session, key string) (Record, error) {
	r, index, err := c.lookUp(ctx, s, key)
	switch {
	case err != nil:
		return r, err
	case s.topics: // a subscription there opens no reader on the buffer
		return r, linkedOut(r)
	case r.Buffer == Mailbox:
		return r, errorf(Invalid, "%q is a mailbox, and following it would take messages from the application", key).
			WithHint("get_record shows a waiting message and leaves it there")
	case r.Buffer == UnknownBuffer && (s.board || !r.unlisted):
		return r, index.unknownBuffer(key, "following a mailbox would take messages from the application")
	case s.hangsUp && r.Buffer == SingleLatest:
		return r, c.checkSize(ctx, key)
	}
	return r, nil
}

// checkSize fails for a value on which the instance would hang up, and so end the subscriptions beside it.
func (c Client) checkSize(ctx context.Context, key string) error {
	if _, err := c.Get(ctx, key, 0); Is(err, Limit) {
		return err
	}
	return nil
}

func (c Client) subscribe(ctx context.Context, r Record) (*Subscription, error) {
	sub := &Subscription{client: c, record: r, ready: make(chan struct{}, 1)}
	if err := sub.connect(ctx); err != nil {
		sub.Close()
		return nil, err
	}
	// It may outlive the call that the client takes notes for.
	sub.mu.Lock()
	sub.client, sub.resumes = c.pool.Client(c.endpoint), true
	sub.mu.Unlock()
	return sub, nil
}

// connect joins the record's feed, and waits until the instance has taken the subscription.
func (s *Subscription) connect(ctx context.Context) error {
	c, use := s.client, forEvents
	if s.record.unlisted {
		use = forPolls
	}
	on, err := c.session(ctx, use)
	if err != nil {
		return err
	}
	if on.tagged && !s.record.unlisted && !plainTopic(s.record.Key) {
		return errorf(Unsupported, "AimX cannot subscribe to the key %q", s.record.Key).
			WithHint(`rename the record to a key without *, #, \ or quotes`)
	}
	if on.board {
		c.note(slotHeld)
	}
	f, err := on.join(ctx, s)
	if err != nil {
		return err
	}
	if err := await(ctx, f.opened); err != nil {
		return err
	}
	on.link.update(func() { err = f.err })
	return err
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

// feedEnded runs within link.update. A TCP server ends every subscription on a connection for one
// large value, so there each starts again unless the value is its own.
func (s *Subscription) feedEnded(f *feed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.resuming != nil: // resume hears of it
	case s.resumes && f.session.hangsUp && errors.Is(f.err, errConnectionLost):
		s.resuming = make(chan struct{})
		go s.resume(f.err, f.session.link.timeout)
	default:
		s.ended = f.err
		s.signal()
	}
}

func (s *Subscription) resume(cause error, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(s.client.pool.ctx, timeout)
	defer cancel()
	err := s.reconnect(ctx)
	if Is(err, Limit) {
		cause = err
	}
	f := s.source()
	f.session.link.update(func() {
		s.mu.Lock()
		close(s.resuming)
		s.resuming, s.inexact = nil, true
		if err == nil {
			s.doubts = "the connection was lost and opened again, as happens when any record on it has a value over 64 KiB; values in between are missing"
		} else {
			s.ended = cause
			s.signal()
		}
		closed := s.closed
		s.mu.Unlock()
		if closed || err != nil {
			f.leave(s)
		} else if !f.live() {
			s.feedEnded(f)
		}
	})
}

func (s *Subscription) reconnect(ctx context.Context) error {
	const pause = 50 * time.Millisecond // lets a dying instance go, and keeps hang-ups from spinning
	time.Sleep(pause)
	_, err := read(ctx, s.client, func(on *session) (Record, error) {
		// The instance may have restarted, with another kind of buffer under this key.
		now, err := s.client.followable(ctx, on, s.record.Key)
		if err == nil && now.unlisted {
			err = s.client.checkSize(ctx, now.Key)
		}
		switch {
		case err != nil:
			return now, err
		case now.Buffer != s.record.Buffer:
			return now, errorf(Conflict, "the record has changed")
		}
		return now, s.connect(ctx)
	})
	return err
}

// awaitResume waits until it is settled whether a lost subscription goes on.
func (s *Subscription) awaitResume(ctx context.Context) {
	s.mu.Lock()
	resuming := s.resuming
	s.mu.Unlock()
	if resuming != nil {
		_ = await(ctx, resuming) // the caller sees to its own context
	}
}
