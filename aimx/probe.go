package aimx

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// A board may be asked for a single_latest only once it is known to have a value. A probe finds that out.

const slotHeld = "held a reader slot of each record while following it; a tap of the application that starts meanwhile may find none"

// knownPeekable reports whether record.get is sure to find a value without opening a cursor.
func (s *session) knownPeekable(key string) bool {
	if _, ok := s.peekable.Load(key); ok {
		return true
	}
	list, listed := s.lists.peek(s.fixed())
	if !listed {
		return false
	}
	r, _ := list.record(key)
	return r.Buffer == SingleLatest && r.Counters != nil && r.Counters.Produced > 0
}

// firstGet reads a single_latest of a board that may be empty.
func (c Client) firstGet(ctx context.Context, s *session, r Record) (json.RawMessage, error) {
	filled, probed, err := c.probe(ctx, s, r.Key)
	if err != nil {
		return nil, err
	}
	if filled {
		return c.get(ctx, s, r)
	}
	// "Empty" is the absence of a frame, and a line can lose one. A subscription is a second look,
	// and only that is refused for a record without remote access.
	sub, err := c.subscribe(ctx, r)
	if err != nil {
		return nil, err
	}
	defer sub.Close()
	if !sub.await(ctx, sub.moment()) && !probed {
		sub.revive(ctx)
		sub.await(ctx, sub.grace())
	}
	if err := s.ping(ctx); err != nil {
		return nil, err
	}
	batch := sub.Take(0)
	switch {
	case len(batch.Values) > 0:
		return batch.Values[len(batch.Values)-1].Data, nil
	case batch.Ended != nil:
		return nil, batch.Ended
	case probed:
		return nil, neverWritten(r.Key)
	}
	return nil, errorf(Limit, "could not tell whether %q is empty or has no free reader slot", r.Key).
		WithHint("give the record one more reader slot, or set heap=SIZE in the endpoint if the board has more free")
}

// probe reports whether a single_latest of a board has a value. It needs no free reader slot, but
// heap for a wildcard; probed is false without that.
func (c Client) probe(ctx context.Context, s *session, key string) (filled, probed bool, err error) {
	if s.knownPeekable(key) {
		return true, true, nil
	}
	index, err := c.index(ctx, s)
	if err != nil {
		return false, false, err
	}
	pattern, ok := index.patternFor(key)
	if !ok || c.checkHeap(s, "a wildcard", metadataCost.of(index.keys)) != nil {
		return false, false, nil //nolint:nilerr // the caller goes on without a probe
	}
	c.note("held a reader slot of the board for a moment, to see that the record has a value")
	values, err := s.glimpse(ctx, pattern)
	if refused(err) {
		return false, false, nil // it proves nothing
	}
	if values[key] != nil {
		s.peekable.Store(key, true)
	}
	return values[key] != nil, true, err
}

// patternFor finds a wildcard that matches key and no other record.
func (c *catalog) patternFor(key string) (string, bool) {
	if !plainTopic(key) || c.noKeys != nil {
		return "", false
	}
	sorted := c.sortedKeys()
	i, _ := slices.BinarySearch(sorted, key+".")
	if i == len(sorted) || !strings.HasPrefix(sorted[i], key+".") {
		return key + ".#", true
	}
	return "#." + key, !slices.ContainsFunc(sorted, func(other string) bool { return strings.HasSuffix(other, "."+key) })
}

// glimpse opens a subscription and ends it at once. It returns the current values by topic, which
// a wildcard, and any subscription on a WebSocket, is sent before the next frame is read.
func (s *session) glimpse(ctx context.Context, pattern string) (map[string]json.RawMessage, error) {
	f := &feed{session: s, snaps: map[string]json.RawMessage{}}
	_, err := s.send(func() *request {
		f.id = strconv.FormatUint(s.link.newID(), 10)
		s.subs[f.id] = f
		return s.readerChange(func(*request) { delete(s.subs, f.id) }, subFrame(f.id, pattern), unsubFrame(f.id))
	}).wait(ctx)
	if err != nil {
		return nil, err
	}
	if f.refusal != nil {
		return nil, f.refusal
	}
	return f.snaps, nil
}
