package aimx

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"aimpipe/aimx/internal/wire"
	"aimpipe/internal/fault"
)

// AimDB's WebSocket connector serves topics: the names that the application links records to.
// Mostly a topic is its record's key, but the wire does not say so.

// readBackWait is how long a write may take to show on its record's topic.
const readBackWait = time.Second

// checkLinkedOut refuses a record that no topic carries. A topic that is no record has no metadata, and passes.
func checkLinkedOut(r Record) error {
	if r.Metadata != "" && r.OutboundLinks == 0 {
		return fault.New(fault.CodeUnsupported, "%q has no outbound link, and AimDB's WebSocket connector has no record.get", r.Key).
			WithHint(`the application must call link_to("ws://…") on it; or ` + wire.OtherTransport)
	}
	return nil
}

// inboundTopic returns the topic that feeds a record, if its first inbound link is a WebSocket's.
func inboundTopic(r Record) (string, bool) {
	return strings.CutPrefix(r.Origin.Field("address"), "ws://")
}

// topicsWithValue returns the topics that have had a value, or none if the token may not see them all.
func (s *session) topicsWithValue(ctx context.Context) []string {
	values, _ := s.CurrentValues(ctx, "#")
	return slices.Sorted(maps.Keys(values))
}

// sortedUnion returns each text of the lists once.
func sortedUnion(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// lookUpTopic takes a name that is no key for a topic, if that has a value.
func (s *session) lookUpTopic(ctx context.Context, name string, index *recordTable) (Record, error) {
	if wire.IsPlainTopic(name) {
		values, err := s.CurrentValues(ctx, name)
		if values[name] != nil {
			return Record{Key: name, Buffer: UnknownBuffer}, nil
		}
		if err != nil && !wire.Refused(err) {
			return Record{}, err
		}
	}
	return Record{}, noRecord(name, sortedUnion(index.keys, s.topicsWithValue(ctx)))
}

// getTopic returns the last value that went out, which the connector keeps unless told not to.
func (c Client) getTopic(ctx context.Context, s *session, r Record, wait time.Duration) (json.RawMessage, error) {
	if err := checkLinkedOut(r); err != nil {
		return nil, err
	}
	if wire.IsPlainTopic(r.Key) {
		values, err := s.CurrentValues(ctx, r.Key)
		if wire.Refused(err, "denied") {
			return nil, wire.TopicDenied(r.Key)
		}
		if values[r.Key] != nil || err != nil {
			return values[r.Key], err
		}
	}
	value, err := c.nextValue(ctx, r, wait)
	if fault.Is(err, fault.CodeNoValue) && wait > 0 {
		topics := s.topicsWithValue(ctx)
		const shown = 12
		return nil, fault.New(fault.CodeNoValue, "nothing went out under the topic %q in %s; could not tell whether the record is quiet or has another topic", r.Key, wait).
			WithHint("a topic can be given in place of the key; those with a value are %q", topics[:min(len(topics), shown)])
	}
	return value, err
}

// publish writes to a record's inbound topic. Nothing answers that, so only the same value going out confirms it.
func (c Client) publish(ctx context.Context, s *session, r Record, value json.RawMessage) (json.RawMessage, error) {
	topic, _ := inboundTopic(r)
	var echoes *subscription
	if checkLinkedOut(r) == nil {
		echoes, _ = c.subscribe(ctx, r) // without one the write is just not confirmed
	}
	if echoes != nil {
		defer echoes.close()
		echoes.takeValues() // the value from before
	}
	if err := s.Publish(ctx, topic, value); err != nil {
		return nil, err
	}
	readBack, cancel := context.WithTimeout(context.WithoutCancel(ctx), readBackWait)
	defer cancel()
	for listening := echoes != nil; listening; {
		echoes.await(readBack, readBackWait)
		listening = readBack.Err() == nil && echoes.status().Ended == nil
		for _, echo := range echoes.takeValues() {
			if wire.SameValue(echo, value) {
				return echo, nil
			}
		}
	}
	unconfirmed := fault.New(fault.CodeTimeout, "the value was sent to the topic %q, but a WebSocket does not answer a write, and it did not come back under the topic %q", topic, r.Key)
	unconfirmed.InDoubt = true
	return nil, unconfirmed.WithHint("a value of the wrong shape is dropped in silence; for a confirmed write, %s", wire.OtherTransport)
}
