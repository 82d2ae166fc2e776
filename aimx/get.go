package aimx

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"aimpipe/aimx/internal/wire"
	"aimpipe/internal/fault"
)

// Get returns a record's current value. From AimX 3.0 on a ring cannot be peeked, so Get waits
// up to ringWait for its next value.
//
// On those versions, if record.get finds no value to copy, AimDB opens a reader on the record for us: a
// cursor. Nothing reads from it afterwards, so a ring looks full and later counts drops. Closing the
// connection removes it. But a board, which is a microcontroller with a few reader slots for each record,
// keeps it until it is reset. So Get never asks a ring, nor a board unless it expects a value.
func (c Client) Get(ctx context.Context, key string, ringWait time.Duration) (json.RawMessage, error) {
	if c.standIn != nil {
		return c.standIn.Get(ctx, key)
	}
	return read(ctx, c, func(s *session) (json.RawMessage, error) {
		r, index, err := c.findRecord(ctx, s, key)
		switch {
		case err != nil:
			return nil, err
		case s.IsWebSocket:
			return c.getTopic(ctx, s, r, ringWait)
		case r.Buffer == Mailbox:
			return c.peekMailbox(ctx, s, r)
		case r.Buffer == Ring && !s.PeeksRings:
			return c.nextValue(ctx, r, ringWait)
		case s.IsBoard && r.Buffer == SingleLatest && !s.isKnownFilled(key):
			return c.firstGetOnBoard(ctx, s, r)
		case s.IsBoard && r.Buffer == UnknownBuffer && !s.isKnownFilled(key):
			return nil, index.unknownBuffer(key, "asking a ring would take one of its reader slots until the board is reset")
		}
		value, err := c.requestValue(ctx, s, r)
		if !fault.Is(err, fault.CodeNoValue) {
			return value, err
		}
		// The instance gives "no value" also for a ring whose kind we did not know, and on some versions for a record without remote access.
		switch {
		case errors.Is(err, errIsRing):
			return c.nextValue(ctx, Record{Key: key, Buffer: Ring}, ringWait)
		case r.unlisted && !s.IsBoard && ringWait > 0:
			return c.nextValue(ctx, r, ringWait)
		case s.HidesAsEmpty && r.Buffer != UnknownBuffer && c.isHidden(ctx, r):
			return nil, wire.RemoteAccessOff(key)
		}
		return nil, err
	})
}

// errIsRing is the cause when AimX 4.0 calls a get unsupported, which it does only for a ring.
var errIsRing = errors.New("the record is a ring")

func neverWritten(key string) *fault.Error {
	return fault.New(fault.CodeNoValue, "%q has no value yet", key).WithHint("nothing has written it since the instance started")
}

// requestValue sends record.get, and words its refusals.
func (c Client) requestValue(ctx context.Context, s *session, r Record) (json.RawMessage, error) {
	value, err := s.Get(ctx, r.Key, c.prefetchedGet(s, r.Key))
	if err == nil {
		return value, nil
	}
	notFound := wire.Refused(err, "not_found")
	if notFound && s.IsBoard && r.Buffer != Mailbox {
		c.note("%q had no value, so unless it is a mailbox the board keeps one of its reader slots taken until it is reset", r.Key)
	}
	switch {
	case wire.Refused(err, "unsupported"):
		return nil, fault.New(fault.CodeNoValue, "%q is a ring, whose past values cannot be peeked", r.Key).
			WithHint("use watch to wait for a value").Because(errIsRing)
	case notFound && r.unlisted:
		return nil, fault.New(fault.CodeNoValue, "%q has no value to peek at", r.Key).WithHint("it is empty, or a ring; use watch to wait for a value")
	case wire.Refused(err) && r.Buffer == UnknownBuffer && !r.unlisted:
		return nil, fault.New(fault.CodeNoValue, "%q has no buffer, or one of a kind that the instance does not tell and no value in it", r.Key).
			WithHint("the application should declare it with buffer() and with_remote_access()")
	case notFound:
		return nil, neverWritten(r.Key)
	case wire.Refused(err, "internal"):
		return nil, wire.RemoteAccessOff(r.Key)
	}
	return nil, err
}

// isHidden tells a record without remote access from an empty one: only a subscription to the first is refused.
func (c Client) isHidden(ctx context.Context, r Record) bool {
	sub, err := c.subscribe(ctx, r)
	if err == nil {
		sub.close()
	}
	return fault.Is(err, fault.CodeDenied)
}

// peekMailbox asks only if a message may be waiting, because asking an empty mailbox can take one
// that another thread puts there in that instant. A board has no other thread.
func (c Client) peekMailbox(ctx context.Context, s *session, r Record) (value json.RawMessage, err error) {
	empty := fault.New(fault.CodeNoValue, "no message waits in the mailbox %q", r.Key).
		WithHint("a mailbox holds a message only until the application takes it")
	var counters *Counters
	if !s.IsBoard {
		counters, err = c.presentCounters(ctx, s, r.Key)
	}
	if err != nil {
		return nil, err
	}
	if counters != nil && counters.Used == 0 {
		return nil, empty
	}
	value, err = c.requestValue(ctx, s, r)
	if err == nil && s.PeeksRings && counters == nil {
		c.note("the application may have taken this message already, which AimX 1.0 tells only if it is built with counters")
	}
	if !fault.Is(err, fault.CodeNoValue) {
		return value, err
	}
	if s.PeeksRings && counters != nil {
		return nil, wire.RemoteAccessOff(r.Key) // AimX 1.0 would show even a message that was taken since
	}
	return nil, empty
}

// nextValue subscribes to a record until a value comes.
func (c Client) nextValue(ctx context.Context, r Record, wait time.Duration) (json.RawMessage, error) {
	noValue := func(format string, args ...any) error {
		return fault.New(fault.CodeNoValue, format, args...).WithHint("use watch to wait longer, or history if it is persisted")
	}
	if wait <= 0 {
		return nil, noValue("the past values of %q cannot be peeked", r.Key)
	}
	sub, err := c.subscribe(ctx, r)
	if err != nil {
		return nil, err
	}
	defer sub.close()
	// Silence may mean a lost subscription or a hung instance rather than a quiet record.
	if !sub.await(ctx, wait/2) {
		sub.resubscribe(ctx)
		if !sub.await(ctx, wait-wait/2) {
			err = sub.session.Ping(ctx)
		}
	}
	status := sub.status()
	values := sub.takeValues()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case len(values) > 0:
		return values[len(values)-1], nil
	case err != nil:
		return nil, err
	case status.Ended != nil:
		return nil, status.Ended
	case status.doubt != "":
		return nil, noValue("no value of %q came in %s; %s", r.Key, wait, status.doubt)
	case r.Buffer != Ring:
		return nil, noValue("no value of %q came in %s", r.Key, wait)
	}
	return nil, noValue("the ring %q produced nothing in %s, and its past values cannot be peeked", r.Key, wait)
}
