package aimx

import (
	"context"
	"encoding/json"
	"errors"
	"time"
)

// Get returns a record's current value. From AimX 3.0 on a ring cannot be peeked, so Get waits
// up to ringWait for its next value.
//
// On those wires record.get falls back to a cursor when it finds no value. An idle cursor makes a
// ring look full and later raises its drop count. Hanging up removes it, but a board keeps it, with
// its reader slot, until it is reset. So Get never asks a ring, nor a board unless it expects a value.
func (c Client) Get(ctx context.Context, key string, ringWait time.Duration) (json.RawMessage, error) {
	if c.standIn != nil {
		return c.standIn.standIn.Get(ctx, key)
	}
	if c.isRecording() {
		return c.getRecorded(ctx, key)
	}
	return read(ctx, c, func(s *session) (json.RawMessage, error) {
		r, index, err := c.lookUp(ctx, s, key)
		switch {
		case err != nil:
			return nil, err
		case s.topics:
			return c.getTopic(ctx, s, r, ringWait)
		case r.Buffer == Mailbox:
			return c.peekMailbox(ctx, s, key)
		case r.Buffer == Ring && !s.peeks:
			return c.next(ctx, r, ringWait)
		case s.board && r.Buffer == SingleLatest && !s.knownPeekable(key):
			return c.firstGet(ctx, s, r)
		case s.board && r.unlisted && !s.knownPeekable(key):
			return nil, index.unknownBuffer(key, "asking a ring would take one of its reader slots until the board is reset")
		}
		value, err := c.get(ctx, s, r)
		switch {
		case errors.Is(err, errIsRing):
			return c.next(ctx, Record{Key: key, Buffer: Ring}, ringWait)
		case !Is(err, NoValue):
		case r.unlisted && !s.board && ringWait > 0:
			return c.next(ctx, r, ringWait)
		case s.peeks && r.Buffer != UnknownBuffer && c.hidden(ctx, r):
			return nil, remoteAccessOff(key)
		}
		return value, err
	})
}

// errIsRing is the cause when AimX 4.0 refuses a get, which it does only for a ring.
var errIsRing = errors.New("the record is a ring")

func neverWritten(key string) *Error {
	return errorf(NoValue, "%q has no value yet", key).WithHint("nothing has written it since the instance started")
}

func (c Client) get(ctx context.Context, s *session, r Record) (json.RawMessage, error) {
	value, err := c.early.on(s).reply(ctx, func() *request { return s.start("record.get", s.getParams(r.Key)) })
	if refused(err, "not_found") && !s.peeks {
		s.peekable.Delete(r.Key) // a board has restarted
		s.link.leaveCursor()
	}
	if refused(err, "not_found") && s.board && r.Buffer != Mailbox {
		c.note("%q had no value, so unless it is a mailbox the board keeps one of its reader slots taken until it is reset", r.Key)
	}
	switch {
	case refused(err, "unsupported"):
		return nil, errorf(NoValue, "%q is a ring, whose past values cannot be peeked", r.Key).WithHint("use watch to wait for a value").Because(errIsRing)
	case refused(err, "not_found") && r.unlisted:
		return nil, errorf(NoValue, "%q has no value to peek at", r.Key).WithHint("it is empty, or a ring; use watch to wait for a value")
	case refused(err) && r.Buffer == UnknownBuffer && !r.unlisted:
		return nil, errorf(NoValue, "%q has no buffer, or one of a kind that the instance does not tell and no value in it", r.Key).
			WithHint("the application should declare it with buffer() and with_remote_access()")
	case refused(err, "not_found"):
		return nil, neverWritten(r.Key)
	case refused(err, "internal"):
		return nil, remoteAccessOff(r.Key)
	case err != nil:
		return nil, err
	}
	value, _, err = s.unwrap(value)
	return value, err
}

// hidden tells a record without remote access from an empty one, for which AimX 1.0 answers alike.
func (c Client) hidden(ctx context.Context, r Record) bool {
	sub, err := c.subscribe(ctx, r)
	if err == nil {
		sub.Close()
	}
	return Is(err, Denied)
}

// peekMailbox asks only if a message may be waiting: asking an empty mailbox can take one that
// another thread puts there in that instant. A board has no other thread.
func (c Client) peekMailbox(ctx context.Context, s *session, key string) (value json.RawMessage, err error) {
	empty := errorf(NoValue, "no message waits in the mailbox %q", key).
		WithHint("a mailbox holds a message only until the application takes it")
	var counters *Counters
	if !s.board {
		counters, err = c.presentCounters(ctx, s, key)
	}
	if err != nil {
		return nil, err
	}
	if counters != nil && counters.Used == 0 {
		return nil, empty
	}
	value, err = c.get(ctx, s, Record{Key: key, Buffer: Mailbox})
	switch {
	case !Is(err, NoValue):
		return value, err
	case s.peeks && counters != nil:
		return nil, remoteAccessOff(key) // 1.0 would show even a message that was taken since
	}
	return nil, empty
}

// next returns a record's next value.
func (c Client) next(ctx context.Context, r Record, wait time.Duration) (json.RawMessage, error) {
	const longer = "use watch to wait longer, or history if it is persisted"
	if wait <= 0 {
		return nil, errorf(NoValue, "the past values of %q cannot be peeked", r.Key).WithHint(longer)
	}
	sub, err := c.subscribe(ctx, r)
	if err != nil {
		return nil, err
	}
	defer sub.Close()
	// Silence may mean a lost subscription or a hung instance rather than a quiet record.
	if !sub.await(ctx, wait/2) {
		sub.revive(ctx)
		if !sub.await(ctx, wait-wait/2) {
			err = sub.feed.session.ping(ctx)
		}
	}
	batch, doubt := sub.Take(0), sub.standing().doubt
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case len(batch.Values) > 0:
		return batch.Values[len(batch.Values)-1].Data, nil
	case err != nil:
		return nil, err
	case batch.Ended != nil:
		return nil, batch.Ended
	case doubt != "":
		return nil, errorf(NoValue, "no value of %q came in %s; %s", r.Key, wait, doubt).WithHint(longer)
	case r.Buffer != Ring:
		return nil, errorf(NoValue, "no value of %q came in %s", r.Key, wait).WithHint(longer)
	}
	return nil, errorf(NoValue, "the ring %q produced nothing in %s, and its past values cannot be peeked", r.Key, wait).WithHint(longer)
}
