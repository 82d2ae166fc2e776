package sim

import (
	"encoding/json"
	"fmt"
)

// legacy is the dialect of AimX 1.0: a hello line, then untagged requests.
type legacy struct {
	session *session
	lastSub int
	// queue has no bound, as in AimDB 1: a slow client costs memory and loses nothing.
	queue []any
}

type legacyReply struct {
	ID     uint64   `json:"id"`
	Result any      `json:"result,omitempty"`
	Error  *refusal `json:"error,omitempty"`
}

type legacyEvent struct {
	Data     json.RawMessage `json:"data"`
	Sequence uint64          `json:"sequence"`
	Sub      string          `json:"subscription_id"`
	Time     string          `json:"timestamp"`
}

type helloError struct {
	Code    string `json:"error"`
	Message string `json:"message"`
}

func (l *legacy) answer(payload []byte) ([]any, bool) {
	request := parseObject(payload)
	if !l.session.greeted {
		return l.greet(request)
	}
	id, hasID := request.number("id", 0)
	method, hasMethod := request.text("method")
	if !hasID || !hasMethod {
		return []any{legacyReply{Error: refuse("parse_error", "", "Invalid JSON: not a request")}}, false
	}
	result, refused := l.dispatch(method, parseObject(request["params"]))
	if refused != nil {
		result = nil
	}
	return []any{legacyReply{ID: id, Result: result, Error: refused}}, false
}

func (l *legacy) greet(hello object) ([]any, bool) {
	version, hasVersion := hello.text("version")
	_, hasClient := hello.text("client")
	token, hasToken := hello.text("auth_token")
	switch want := l.session.in.config.Token; {
	case !hasVersion || !hasClient:
		return nil, true
	case version != "1.0" && version != "1":
		return []any{helloError{"unsupported_version", "Server supports version 1.0, client requested " + version}}, true
	case want != "" && !hasToken:
		return []any{helloError{"authentication_required", "Auth token required"}}, true
	case want != "" && token != want:
		return []any{helloError{"authentication_failed", "Invalid auth token"}}, true
	}
	l.session.greeted = true
	// AimDB 1 reads the hello through a buffer that it then throws away.
	_, err := l.session.conn.reader.Discard(l.session.conn.reader.Buffered())
	return []any{l.session.welcome()}, err != nil
}

func (l *legacy) dispatch(method string, params object) (any, *refusal) {
	switch method {
	case "record.get":
		return l.get(params)
	case "record.subscribe":
		return l.openSubscription(params)
	case "record.unsubscribe":
		return l.closeSubscription(params)
	}
	return l.session.call(method, params)
}

func (l *legacy) get(params object) (any, *refusal) {
	key, ok := params.text("record")
	if !ok {
		return nil, badParam("record")
	}
	if value := l.session.in.peek(l.session.in.byKey[key], viaTree); value.Value != nil {
		return value.Value, nil
	}
	return nil, noValue(key)
}

func (l *legacy) openSubscription(params object) (any, *refusal) {
	key, ok := params.text("name")
	r, limit := l.session.in.byKey[key], l.session.maxSubscriptions()
	switch {
	case !ok:
		return nil, badParam("name")
	case len(l.session.subs) >= limit:
		return nil, refuse("too_many_subscriptions", "", "Maximum subscriptions reached: %d", limit)
	case r == nil:
		return nil, noRecord(key)
	case r.Hidden:
		return nil, noAccess("internal_error", r)
	}
	l.lastSub++
	sub := &subscription{id: fmt.Sprintf("sub-%d", l.lastSub)}
	l.session.subscribe(sub, []*runningRecord{r}, func() { l.session.in.clock.after(0, func() { l.forward(sub) }) })
	return map[string]any{"queue_size": limit, "subscription_id": sub.id}, nil
}

func (l *legacy) closeSubscription(params object) (any, *refusal) {
	id, ok := params.text("subscription_id")
	if !ok {
		return nil, badParam("subscription_id")
	}
	if !l.session.unsubscribe(id) {
		return nil, refuse("not_found", "", "Subscription '%s' not found", id)
	}
	return map[string]any{"status": "cancelled", "subscription_id": id}, nil
}

// forward runs as a task of the application, so a blocked socket does not hold it up.
// The sequence counts what is sent: loss leaves no gap.
func (l *legacy) forward(sub *subscription) {
	for _, reader := range sub.readers {
		for value := range reader.backlog {
			sub.seq++
			event := legacyEvent{reader.record.show(value, viaTree).Value, sub.seq, sub.id, secondsText(l.session.in.clock.time())}
			l.queue = append(l.queue, map[string]any{"event": event})
			signal(l.session.eventsReady)
		}
	}
}

func (l *legacy) events() []any {
	events := l.queue
	l.queue = nil
	return events
}
