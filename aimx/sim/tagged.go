package sim

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"
)

// eventQueue is how many events a connection holds before it drops them.
const eventQueue = 256

// tagged is the dialect of AimX 3.0 and 4.0, where each frame names its kind in "t".
type tagged struct{ session *session }

// service is what differs between the AimX server and the WebSocket connector, which share their frames.
type service interface {
	dispatch(method string, params object) (any, *refusal)
	openSubscription(id uint64, topic string) []any
	// takeWrite is never answered, even when it refuses.
	takeWrite(topic string, payload json.RawMessage)
}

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
	Stamp *time.Duration  `json:"ts,omitempty"`
	Data  json.RawMessage `json:"data"`
}

func reply(id uint64, result any, refused *refusal) []any {
	if refused != nil {
		return []any{taggedReply{Kind: "reply", ID: id, Err: refused.taggedCode}}
	}
	return []any{taggedReply{Kind: "reply", ID: id, OK: result}}
}

func (t *tagged) answer(payload []byte) ([]any, bool) { return t.route(payload, t), false }

// route drops in silence a frame that it cannot use.
func (t *tagged) route(payload []byte, to service) []any {
	request := parseObject(payload)
	// AimDB borrows these strings from the frame, which rules out escapes.
	for _, name := range []string{"t", "method", "topic", "sub"} {
		if bytes.ContainsRune(request[name], '\\') {
			return nil
		}
	}
	id, hasID := request.number("id", 0)
	method, hasMethod := request.text("method")
	topic, hasTopic := request.text("topic")
	switch kind, _ := request.text("t"); {
	case kind == "req" && hasID && hasMethod:
		result, refused := to.dispatch(method, parseObject(request["params"]))
		return reply(id, result, refused)
	case kind == "sub" && hasID && hasTopic:
		if len(t.session.subs) >= t.session.maxSubscriptions() {
			return reply(id, nil, &refusal{taggedCode: "denied"})
		}
		return to.openSubscription(id, topic)
	case kind == "unsub":
		sub, _ := request.text("sub")
		t.session.unsubscribe(sub)
	case kind == "write" && hasTopic:
		to.takeWrite(topic, request["payload"])
	case kind == "ping":
		return []any{json.RawMessage(`{"t":"pong"}`)}
	}
	return nil
}

func (t *tagged) dispatch(method string, params object) (any, *refusal) {
	switch method {
	case "hello":
		// A serial line never closes between clients, so AimX 4.0 takes a second hello for a new client.
		if t.session.greeted && t.session.in.hasStamps() {
			t.session.closeReaders()
		}
		t.session.greeted = true
		if version, _ := params.text("version"); major(version) != major(t.session.in.config.Wire) {
			return nil, &refusal{taggedCode: "version_mismatch"}
		}
		return parseObject(encode(t.session.welcome())), nil // which sorts its keys
	case "record.get":
		return t.get(params)
	}
	return t.session.call(method, params)
}

func (t *tagged) takeWrite(topic string, payload json.RawMessage) {
	if inner := parseObject(payload)["value"]; inner != nil {
		payload = inner
	}
	_ = t.session.write(topic, payload)
}

func major(version string) string {
	major, _, _ := strings.Cut(version, ".")
	return major
}

// get falls back on the session's cursor and empties it, except in the latest form of AimX 4.0.
func (t *tagged) get(params object) (any, *refusal) {
	key, _ := params.text("name")
	r := t.session.in.byKey[key]
	switch value := t.session.in.peek(r, direct); {
	case value.Value != nil:
		return t.session.in.onWire(value), nil
	case t.session.in.isLatestForm() && r != nil && r.Buffer == Ring && !r.Raw:
		return nil, &refusal{taggedCode: "unsupported"}
	case t.session.in.isLatestForm():
		return nil, noValue(key)
	}
	values, refused := t.session.readCursor(key, math.MaxUint64)
	if refused != nil {
		return nil, refused
	}
	if len(values) == 0 {
		return nil, noValue(key)
	}
	return values[len(values)-1], nil
}

// openSubscription answers only with a refusal or with snapshots.
func (t *tagged) openSubscription(id uint64, topic string) []any {
	sub := &subscription{id: strconv.FormatUint(id, 10), wildcard: strings.ContainsAny(topic, "*#")}
	var records []*runningRecord
	switch r := t.session.in.byKey[topic]; {
	case sub.wildcard:
		records = matching(t.session.in.records, topic)
	case r == nil:
		return reply(id, nil, noRecord(topic))
	case r.Hidden:
		return reply(id, nil, noAccess("", r))
	default:
		records = []*runningRecord{r}
	}
	t.start(sub, records)
	frames := t.firstValues(sub, records)
	// AimX 4.0 says so if the subscription has got no reader. AimX 3.0 leaves the client waiting.
	if t.session.in.hasStamps() && len(sub.readers) == 0 {
		frames = append(frames, reply(id, nil, &refusal{taggedCode: "internal"})...)
	}
	return frames
}

// firstValues returns the snapshots that a subscription starts with.
func (t *tagged) firstValues(sub *subscription, records []*runningRecord) []any {
	if !t.session.in.isLatestForm() {
		if !sub.wildcard {
			return nil
		}
		return t.snapshots(sub, records, func(r *runningRecord) stamped { return t.session.in.peek(r, viaTree) })
	}
	// The latest form starts every subscription with snapshots, and passes over the values that they show.
	snapshots := t.snapshots(sub, records, func(r *runningRecord) stamped { return t.session.in.peek(r, direct) })
	for _, reader := range sub.readers {
		reader.next()
	}
	return snapshots
}

// start ends both subscriptions if the id is in use.
func (t *tagged) start(sub *subscription, records []*runningRecord) {
	if !t.session.unsubscribe(sub.id) {
		t.session.subscribe(sub, records, func() { signal(t.session.eventsReady) })
	}
}

func matching(all []*runningRecord, pattern string) []*runningRecord {
	var records []*runningRecord
	for _, r := range all {
		if !r.Hidden && topicMatches(pattern, r.Key) {
			records = append(records, r)
		}
	}
	return records
}

func (t *tagged) snapshots(sub *subscription, records []*runningRecord, current func(*runningRecord) stamped) []any {
	var snapshots []any
	for _, r := range records {
		if value := current(r); value.Value != nil {
			sub.seq++
			snapshots = append(snapshots, t.valueFrame("snap", sub, r.Key, value))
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
	for _, sub := range t.session.subs {
		for _, reader := range sub.readers {
			for value, lost := range reader.backlog {
				sub.seq += lost + 1
				if len(events) < eventQueue {
					events = append(events, t.valueFrame("event", sub, reader.record.Key, reader.record.show(value, direct)))
				}
			}
		}
	}
	return events
}

// valueFrame makes an event or a snapshot.
func (t *tagged) valueFrame(kind string, sub *subscription, key string, value stamped) *taggedEvent {
	frame := &taggedEvent{Kind: kind, Seq: sub.seq, Sub: sub.id, Data: value.Value}
	if sub.wildcard || kind == "snap" {
		frame.Topic = key
	}
	if t.session.in.hasStamps() {
		frame.Stamp = &value.Stamp
	}
	return frame
}
