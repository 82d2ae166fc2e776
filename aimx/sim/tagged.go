package sim

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
	"strings"
)

// eventQueue is how many events a connection holds before it drops them.
const eventQueue = 256

// tagged is the dialect of AimX 3.0, where each frame names its kind in "t".
type tagged struct{ *session }

type taggedReply struct {
	Kind string `json:"t"`
	ID   uint64 `json:"id"`
	OK   any    `json:"ok,omitempty"`
	Err  string `json:"err,omitempty"`
}

type taggedEvent struct {
	Kind  string          `json:"t"`
	Seq   uint64          `json:"seq"`
	Last  bool            `json:"last,omitempty"`
	Topic string          `json:"topic,omitempty"`
	Sub   string          `json:"sub"`
	Data  json.RawMessage `json:"data"`
}

func reply(id uint64, result any, refusal *fault) []any {
	if refusal != nil {
		return []any{taggedReply{Kind: "reply", ID: id, Err: refusal.taggedCode}}
	}
	return []any{taggedReply{Kind: "reply", ID: id, OK: result}}
}

// answer drops in silence a frame that it cannot use.
func (t *tagged) answer(payload []byte) ([]any, bool) {
	request := parseObject(payload)
	// AimDB borrows these strings from the frame, which rules out escapes.
	for _, name := range []string{"t", "method", "topic", "sub"} {
		if bytes.ContainsRune(request[name], '\\') {
			return nil, false
		}
	}
	id, hasID := request.number("id", 0)
	method, hasMethod := request.text("method")
	topic, hasTopic := request.text("topic")
	switch kind, _ := request.text("t"); {
	case kind == "req" && hasID && hasMethod:
		result, refusal := t.dispatch(method, parseObject(request["params"]))
		return reply(id, result, refusal), false
	case kind == "sub" && hasID && hasTopic:
		return t.openSubscription(id, topic), false
	case kind == "unsub":
		sub, _ := request.text("sub")
		t.unsubscribe(sub)
	case kind == "write" && hasTopic:
		value := request["payload"]
		if inner := parseObject(value)["value"]; inner != nil {
			value = inner
		}
		_ = t.in.write(topic, value) // never answered, even when refused
	case kind == "ping":
		return []any{json.RawMessage(`{"t":"pong"}`)}, false
	}
	return nil, false
}

func (t *tagged) dispatch(method string, params object) (any, *fault) {
	switch method {
	case "hello":
		if version, _ := params.text("version"); major(version) != major(t.in.config.Wire) {
			return nil, &fault{taggedCode: "version_mismatch"}
		}
		return parseObject(encode(t.welcome())), nil // which sorts its keys
	case "record.get":
		return t.get(params)
	}
	return t.call(method, params)
}

func major(version string) string {
	major, _, _ := strings.Cut(version, ".")
	return major
}

// get falls back on the session's cursor, and empties it.
func (t *tagged) get(params object) (any, *fault) {
	key, _ := params.text("name")
	if value := t.in.peek(t.in.byKey[key], direct); value != nil {
		return value, nil
	}
	values, refusal := t.readCursor(key, math.MaxUint64)
	if refusal != nil {
		return nil, refusal
	}
	if len(values) == 0 {
		return nil, noValue(key)
	}
	return values[len(values)-1], nil
}

// openSubscription answers only with a refusal or with snapshots.
func (t *tagged) openSubscription(id uint64, topic string) []any {
	if len(t.subs) >= t.maxSubscriptions() {
		return reply(id, nil, &fault{taggedCode: "denied"})
	}
	sub := &subscription{id: strconv.FormatUint(id, 10), wildcard: strings.ContainsAny(topic, "*#")}
	var records []*record
	var snapshots []any
	switch r := t.in.byKey[topic]; {
	case sub.wildcard:
		records = t.matching(topic)
		snapshots = t.snapshots(sub, records)
	case r == nil:
		return reply(id, nil, noRecord(topic))
	case r.Hidden:
		return reply(id, nil, noAccess("", r))
	default:
		records = []*record{r}
	}
	// Reusing a live id ends both subscriptions. One with nothing to read ends at once.
	if !t.unsubscribe(sub.id) && len(records) > 0 {
		t.subscribe(sub, records, func() { signal(t.eventsReady) })
	}
	return snapshots
}

func (t *tagged) matching(pattern string) []*record {
	var records []*record
	for _, r := range t.in.records {
		if !r.Hidden && topicMatches(pattern, r.Key) {
			records = append(records, r)
		}
	}
	return records
}

func (t *tagged) snapshots(sub *subscription, records []*record) []any {
	var snapshots []any
	for _, r := range records {
		if value := t.in.peek(r, viaTree); value != nil {
			sub.seq++
			snapshots = append(snapshots, &taggedEvent{Kind: "snap", Seq: sub.seq, Topic: r.Key, Sub: sub.id, Data: value})
		}
	}
	if len(snapshots) > 0 {
		snapshots[len(snapshots)-1].(*taggedEvent).Last = true
	}
	return snapshots
}

// events reads the buffers only when the socket can take more, so a client that
// does not read makes its rings overflow. Each loss shows as a jump in seq.
func (t *tagged) events() []any {
	var events []any
	for _, sub := range t.subs {
		for _, reader := range sub.readers {
			for value, lost := reader.next(); value != nil; value, lost = reader.next() {
				sub.seq += lost + 1
				if len(events) < eventQueue {
					events = append(events, sub.event(reader.record, value))
				}
			}
		}
	}
	return events
}

func (sub *subscription) event(r *record, value json.RawMessage) taggedEvent {
	event := taggedEvent{Kind: "event", Seq: sub.seq, Sub: sub.id, Data: r.show(value, direct)}
	if sub.wildcard {
		event.Topic = r.Key
	}
	return event
}
