package aimx

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"aimpipe/aimx/internal/wire"
	"aimpipe/internal/fault"
)

// A get of an empty single_latest would take a reader slot of a board for good. So a board is
// asked only once the record is known to have a value, and a probe finds that out.

// probeResult is what a probe has shown.
type probeResult int

const (
	notProbed probeResult = iota
	probedEmpty
	probedFilled
)

// isKnownFilled reports whether record.get is sure to find a value without opening a cursor.
func (s *session) isKnownFilled(key string) bool {
	if s.IsFilled(key) {
		return true
	}
	r, _ := s.listings.listedRecord(key)
	return r.Buffer == SingleLatest && r.Counters != nil && r.Counters.Produced > 0
}

// firstGetOnBoard reads a single_latest of a board that may be empty.
func (c Client) firstGetOnBoard(ctx context.Context, s *session, r Record) (json.RawMessage, error) {
	probed, err := c.probe(ctx, s, r.Key)
	if err != nil {
		return nil, err
	}
	if probed == probedFilled {
		return c.requestValue(ctx, s, r)
	}
	// The probe shows an empty record by the absence of a frame, and a line can lose one. A subscription
	// is a second try, and only that is refused for a record without remote access.
	sub, err := c.subscribe(ctx, r)
	if err != nil {
		return nil, err
	}
	defer sub.close()
	usualDelay, longestDelay := s.EventDelays()
	if !sub.await(ctx, usualDelay) && probed == notProbed {
		sub.resubscribe(ctx)
		sub.await(ctx, longestDelay)
	}
	if err := s.Ping(ctx); err != nil {
		return nil, err
	}
	ended := sub.status().Ended
	values := sub.takeValues()
	switch {
	case len(values) > 0:
		return values[len(values)-1], nil
	case ended != nil:
		return nil, ended
	case probed == probedEmpty:
		return nil, neverWritten(r.Key)
	}
	return nil, fault.New(fault.CodeLimit, "could not tell whether %q is empty or has no free reader slot", r.Key).
		WithHint("give the record one more reader slot, or set heap=SIZE in the endpoint if the board has more free")
}

// probe opens a wildcard that matches only the one record, since a wildcard is sent the current value even
// if no reader slot is free. It does not probe if there is no such wildcard, or no heap for one.
func (c Client) probe(ctx context.Context, s *session, key string) (probeResult, error) {
	if s.isKnownFilled(key) {
		return probedFilled, nil
	}
	index, err := s.listings.index(ctx)
	if err != nil {
		return notProbed, err
	}
	pattern, ok := index.patternFor(key)
	if !ok || s.CheckHeap("a wildcard", wire.MetadataCost.Of(index.keys)) != nil {
		return notProbed, nil //nolint:nilerr // the caller goes on without a probe
	}
	c.note("held a reader slot of the board for a moment, to see that the record has a value")
	values, err := s.CurrentValues(ctx, pattern)
	switch {
	case wire.Refused(err):
		return notProbed, nil
	case err != nil:
		return notProbed, err
	case values[key] == nil:
		return probedEmpty, nil
	}
	s.MarkFilled(key)
	return probedFilled, nil
}

// patternFor finds a wildcard that matches key and no other record.
func (t *recordTable) patternFor(key string) (string, bool) {
	if !wire.IsPlainTopic(key) || t.noKeys != nil {
		return "", false
	}
	sorted := t.sortedKeys()
	i, _ := slices.BinarySearch(sorted, key+".")
	if i == len(sorted) || !strings.HasPrefix(sorted[i], key+".") {
		return key + ".#", true
	}
	return "#." + key, !slices.ContainsFunc(sorted, func(other string) bool { return strings.HasSuffix(other, "."+key) })
}
