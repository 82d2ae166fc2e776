package aimx

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Get returns a record's current value. From AimX 3.0 on a ring cannot be peeked, so Get waits
// up to ringWait for its next value.
//
// On those wires record.get falls back to a cursor when it finds no value. An idle cursor makes
// a ring look full and later raises its drop count, so Get asks only where it expects a value.
func (c Client) Get(ctx context.Context, key string, ringWait time.Duration) (json.RawMessage, error) {
	return read(ctx, c, func(s *session) (json.RawMessage, error) {
		r, err := s.record(ctx, key, s.fixed())
		switch {
		case err != nil:
			return nil, err
		case r.Buffer == Mailbox:
			return c.peekMailbox(ctx, s, r)
		case r.Buffer == Ring && s.tagged:
			return c.next(ctx, r, ringWait)
		case s.probesFirst(r):
			if empty, err := c.knownEmpty(ctx, s, r); err != nil {
				return nil, err
			} else if empty {
				return nil, neverWritten(key)
			}
		}
		value, err := c.get(ctx, s, r)
		if Is(err, NoValue) && !s.tagged && r.Buffer != "none" {
			// AimX 1.0 answers alike for an empty record and a hidden one; a subscription tells.
			sub, subErr := c.subscribe(ctx, r)
			if subErr == nil {
				sub.Close()
			} else if Is(subErr, Denied) {
				return nil, subErr
			}
		}
		return value, err
	})
}

func neverWritten(key string) *Error {
	return errorf(NoValue, "%q has no value yet", key).WithHint("nothing has written it since the instance started")
}

func (c Client) get(ctx context.Context, s *session, r Record) (json.RawMessage, error) {
	value, err := c.early.on(s).reply(ctx, func() *request { return s.start("record.get", s.getParams(r.Key)) })
	switch {
	case err == nil:
		return value, nil
	case refused(err) && r.Buffer == "none":
		return nil, errorf(NoValue, "%q has no buffer", r.Key).WithHint("the application must give it one")
	case refused(err, "not_found"):
		if s.tagged {
			s.filled.Delete(r.Key) // a board has restarted
			s.leaveCursor()
		}
		return nil, neverWritten(r.Key)
	case refused(err, "internal"):
		return nil, remoteAccessOff(r.Key)
	}
	return nil, err
}

// peekMailbox asks only if a message may be waiting: asking an empty mailbox can take one that
// lands in that instant.
func (c Client) peekMailbox(ctx context.Context, s *session, r Record) (json.RawMessage, error) {
	empty := errorf(NoValue, "no message waits in the mailbox %q", r.Key).
		WithHint("a mailbox holds a message only until the application takes it")
	if r.Counters != nil {
		list, err := c.freshCatalog(ctx, s)
		if err != nil {
			return nil, err
		}
		if now, _ := list.record(r.Key); now.Counters != nil && now.Counters.Used == 0 {
			return nil, empty
		}
	}
	value, err := c.get(ctx, s, r)
	switch {
	case !Is(err, NoValue):
		return value, err
	case !s.tagged && r.Counters != nil:
		return nil, remoteAccessOff(r.Key) // 1.0 would show even a message that was taken since
	}
	return nil, empty
}

// next returns a ring's next value.
func (c Client) next(ctx context.Context, r Record, wait time.Duration) (json.RawMessage, error) {
	sub, err := c.subscribe(ctx, r)
	if err != nil {
		return nil, err
	}
	defer sub.Close()
	// Silence may mean a lost subscription or a hung instance rather than a quiet record.
	if !sub.await(ctx, wait/2) {
		sub.revive(ctx)
		if !sub.await(ctx, wait-wait/2) {
			if err := sub.feed.session.ping(ctx); err != nil {
				return nil, err
			}
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	batch := sub.Take(0)
	if n := len(batch.Values); n > 0 {
		return batch.Values[n-1].Data, nil
	}
	if batch.Ended != nil {
		return nil, batch.Ended
	}
	return nil, errorf(NoValue, "the ring %q produced nothing in %s, and its past values cannot be peeked", r.Key, wait).
		WithHint("use watch to wait longer, or history if it is persisted")
}

// probesFirst reports whether a get must make sure that there is a value. On a socket without
// counters it just asks, to save a round trip: nothing shows the cursor, and hanging up removes it.
func (s *session) probesFirst(r Record) bool {
	return r.Buffer == SingleLatest && s.tagged && (r.Counters != nil || s.link.port != nil)
}

func (s *session) knownFilled(r Record) bool {
	if r.Counters != nil && r.Counters.Produced > 0 {
		return true
	}
	_, filled := s.filled.Load(r.Key)
	return filled
}

// knownEmpty reports whether a single_latest record on a tagged wire is sure to have no value.
func (c Client) knownEmpty(ctx context.Context, s *session, r Record) (bool, error) {
	if s.knownFilled(r) {
		return false, nil
	}
	list, err := s.catalog(ctx, s.fixed())
	if err != nil {
		return false, err
	}
	pattern, ok := list.patternFor(r.Key)
	if !ok {
		return false, nil
	}
	events, err := c.pool.session(ctx, c.endpoint, forEvents)
	if err != nil {
		return false, err
	}
	// "Empty" is the absence of a frame, and a line can lose one: it has to be seen twice.
	for range 2 {
		snapshot, exact, err := events.probe(ctx, pattern, r.Key)
		switch {
		case err != nil:
			return false, err
		case snapshot.last != nil:
			s.filled.Store(r.Key, true)
			return false, nil
		case exact.refusal != nil && exact.refusal.code == "internal":
			return false, remoteAccessOff(r.Key)
		case snapshot.refusal != nil:
			return false, nil //nolint:nilerr // a refused probe proves nothing, so Get asks
		}
	}
	return true, nil
}

// patternFor finds a wildcard that matches key and no other record.
func (c *catalog) patternFor(key string) (string, bool) {
	if !plainTopic(key) {
		return "", false
	}
	sorted := c.sortedKeys()
	if i, _ := slices.BinarySearch(sorted, key+"."); i == len(sorted) || !strings.HasPrefix(sorted[i], key+".") {
		return key + ".#", true
	}
	return "#." + key, !slices.ContainsFunc(sorted, func(other string) bool { return strings.HasSuffix(other, "."+key) })
}

// probe opens two subscriptions and ends each at once. The wildcard is sent the current value,
// if any, before the next frame is read; only the exact one is refused for a hidden record.
func (s *session) probe(ctx context.Context, pattern, key string) (snapshot, exact *feed, err error) {
	snapshot, exact = &feed{session: s}, &feed{session: s}
	_, err = s.send(func() *request {
		var lead [][]byte
		for f, topic := range map[*feed]string{snapshot: pattern, exact: key} {
			f.id = strconv.FormatUint(s.link.newID(), 10)
			s.subs[f.id] = f
			lead = append(lead, subFrame(f.id, topic), unsubFrame(f.id))
		}
		return s.barrier(func(*request) {
			delete(s.subs, snapshot.id)
			delete(s.subs, exact.id)
		}, lead...)
	}).wait(ctx)
	return snapshot, exact, err
}
