package aimx

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// AimDB's WebSocket connector serves topics: the names that the application links records to.
// Mostly a topic is its record's key, but the wire does not say so.

// readBackWait is how long a write may take to show on its record's topic.
const readBackWait = time.Second

const otherTransport = "use the instance's unix, TCP or serial endpoint"

func notOnWebSocket(what string) *Error {
	return errorf(Unsupported, "AimDB's WebSocket connector has no %s", what).WithHint(otherTransport)
}

func topicDenied(topic string) *Error {
	return errorf(Denied, "the instance refused a subscription to %q", topic).
		WithHint("the token's permissions must include that topic; the instance may also be at its limit of subscriptions")
}

// linkedOut refuses a record that no topic carries.
func linkedOut(r Record) error {
	if r.Metadata != "" && gjson.Get(r.Metadata, "outbound_connector_count").Int() == 0 {
		return errorf(Unsupported, "%q has no outbound link, and AimDB's WebSocket connector has no record.get", r.Key).
			WithHint(`the application must call link_to("ws://…") on it; or ` + otherTransport)
	}
	return nil
}

// inboundTopic is the topic that feeds a record, if its first inbound link is a WebSocket's.
func inboundTopic(r Record) (string, bool) {
	return strings.CutPrefix(gjson.Get(r.Metadata, "origin.link.address").Str, "ws://")
}

// topicsWithValue lists nothing if the token may not see them all.
func (s *session) topicsWithValue(ctx context.Context) []string {
	values, _ := s.glimpse(ctx, "#")
	return slices.Sorted(maps.Keys(values))
}

// lookUpTopic takes a name that is no key for a topic, if that has a value.
func (c Client) lookUpTopic(ctx context.Context, s *session, name string, index *catalog) (Record, error) {
	if plainTopic(name) {
		values, err := s.glimpse(ctx, name)
		if values[name] != nil {
			return Record{Key: name, Buffer: UnknownBuffer}, nil
		}
		if err != nil && !refused(err) {
			return Record{}, err
		}
	}
	known := slices.Concat(index.keys, s.topicsWithValue(ctx))
	slices.Sort(known)
	return Record{}, noRecord(name, slices.Compact(known))
}

// getTopic returns the last value that went out, which the connector keeps unless told not to.
func (c Client) getTopic(ctx context.Context, s *session, r Record, wait time.Duration) (json.RawMessage, error) {
	if err := linkedOut(r); err != nil {
		return nil, err
	}
	if plainTopic(r.Key) {
		values, err := s.glimpse(ctx, r.Key)
		if refused(err, "denied") {
			return nil, topicDenied(r.Key)
		}
		if values[r.Key] != nil || err != nil {
			return values[r.Key], err
		}
	}
	value, err := c.next(ctx, r, wait)
	if Is(err, NoValue) && wait > 0 {
		topics := s.topicsWithValue(ctx)
		const shown = 12
		return nil, errorf(NoValue, "nothing went out under the topic %q in %s; could not tell whether the record is quiet or has another topic", r.Key, wait).
			WithHint("a topic can be given in place of the key; those with a value are %q", topics[:min(len(topics), shown)])
	}
	return value, err
}

// publish writes to a record's inbound topic. Nothing answers that, so only the same value going out confirms it.
func (c Client) publish(ctx context.Context, s *session, r Record, value json.RawMessage) (json.RawMessage, error) {
	topic, _ := inboundTopic(r)
	var echoes *Subscription
	if linkedOut(r) == nil {
		echoes, _ = c.subscribe(ctx, r) // without one the write is just not confirmed
	}
	if echoes != nil {
		defer echoes.Close()
		echoes.Take(0) // the value from before
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	if _, err := s.send(func() *request { return s.barrier(nil, writeFrame(topic, value)) }).wait(ctx); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(readBackWait); echoes != nil && time.Now().Before(deadline) && echoes.await(ctx, time.Until(deadline)); {
		batch := echoes.Take(0)
		for _, echo := range batch.Values {
			if sameValue(echo.Data, value) {
				return echo.Data, nil
			}
		}
		if batch.Ended != nil {
			break
		}
	}
	return nil, inDoubt(errorf(Timeout, "the value was sent to the topic %q, but a WebSocket does not answer a write, and it did not come back under the topic %q", topic, r.Key).
		WithHint("a value of the wrong shape is dropped in silence; for a confirmed write, %s", otherTransport), true)
}
