package sim

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strconv"

	"github.com/coder/websocket"
)

const webSocketMessageLimit = 64 << 20

func (in *Instance) serveWebSocket(socket net.Listener, path string, l *listener) {
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		in.mu.Lock()
		clients, full := l.connections, in.full(l)
		in.mu.Unlock()
		switch token := in.config.Token; {
		case r.URL.Path == "/version":
			fmt.Fprintf(w, `{"aimx":%q}`, in.config.Wire)
		case r.URL.Path != path:
			w.WriteHeader(http.StatusNotFound)
		case full:
			w.WriteHeader(http.StatusServiceUnavailable)
			fmt.Fprintf(w, "maximum connected clients of %d reached", clients)
		case major(r.URL.Query().Get("v")) != major(in.config.Wire):
			w.WriteHeader(http.StatusUpgradeRequired)
			fmt.Fprintf(w, "incompatible AimX protocol version (server speaks %s)", in.config.Wire)
		case token != "" && r.Header.Get("Authorization") != "Bearer "+token:
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, "a valid bearer token is needed")
		default:
			in.upgrade(w, r, l)
		}
	})}
	_ = server.Serve(socket) // it ends when Close closes the socket
	server.Close()
}

func (in *Instance) upgrade(w http.ResponseWriter, r *http.Request, l *listener) {
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered
	}
	socket.SetReadLimit(webSocketMessageLimit)
	s := in.newSession(l)
	s.dialect = &connector{tagged{s}}
	in.serve(s, &conn{Closer: closerFunc(socket.CloseNow), input: &meter{}, webSocket: socket, writing: newMutex()})
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }

// addTopic returns what a link does to publish a record. Subscribers read the topic, never the record's buffer.
func (in *Instance) addTopic(name string, from *runningRecord) func(*Instance, json.RawMessage) {
	topic := newRecord(Record{Key: name, Type: from.Type, Fields: from.Fields, Buffer: Ring, Capacity: eventQueue}, false)
	in.topics = append(in.topics, topic)
	return func(in *Instance, value json.RawMessage) { topic.push(value, in.clock.now) }
}

// connector is the dialect of the WebSocket connector, which serves the topics of links.
type connector struct{ tagged }

func (c *connector) answer(payload []byte) ([]any, bool) { return c.route(payload, c), false }

func (c *connector) dispatch(method string, params object) (any, *refusal) {
	if method == "record.list" || method == "instance.info" || method == "record.query" && !c.session.in.config.NoPersistence {
		return c.session.call(method, params)
	}
	return nil, noMethod(method)
}

// openSubscription acknowledges any topic, and starts with the last value of each that matches.
func (c *connector) openSubscription(id uint64, pattern string) []any {
	sub := &subscription{id: strconv.FormatUint(id, 10), wildcard: true}
	topics := matching(c.session.in.topics, pattern)
	snapshots := c.snapshots(sub, topics, func(topic *runningRecord) stamped { return topic.last })
	c.start(sub, topics)
	return append([]any{json.RawMessage(`{"t":"subscribed","sub":"` + sub.id + `"}`)}, snapshots...)
}

func (c *connector) takeWrite(topic string, payload json.RawMessage) {
	for _, r := range c.session.in.records {
		if r.Inbound != "ws://"+topic || c.session.listener.readOnly {
			continue
		}
		if value := r.accept(payload); value != nil {
			r.push(value, c.session.in.clock.now)
		}
	}
}
