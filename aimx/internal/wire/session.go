package wire

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"aimpipe/internal/fault"
)

// Session is a connection whose instance has greeted us. It ends with the first timeout or lost
// connection, and its methods are safe for concurrent use.
type Session struct {
	Transport
	Dialect
	// Hello is the instance's greeting. If a board had no room to send one, HelloSkipped says so.
	Hello        json.RawMessage
	HelloSkipped *fault.Error
	// Keys are a board's keys, which the greeting had to ask for. They are nil on other instances.
	Keys []string

	connection *Connection
	// live is set while this is the connection's session. It can be read without the connection's lock.
	live atomic.Bool
	// helloHeap is the board's free heap as it was stated when we greeted.
	helloHeap int
	// greetingRepeated is set if the greeting's last frame was sent more than once.
	greetingRepeated bool
	// slots holds one token for each subscription in use, and slotsFreed counts those given back.
	slots      chan struct{}
	slotsFreed atomic.Uint64
	// filled has the keys of a board that are known to have a value, so that a get opens no cursor.
	filled sync.Map
	// HasPersistence is set once a query has been answered. AimDB refuses a query that fails as it does one without persistence.
	HasPersistence atomic.Bool

	// The fields below are used only within Connection.update.

	greeted bool
	byTopic map[topicKey]*sharedSubscription
	byID    map[string]*sharedSubscription
	// polled counts the subscriptions that are polled.
	polled int
	// lastStray is when we last ended a subscription that was not ours.
	lastStray time.Time
}

// IsLive reports whether the session has not ended.
func (s *Session) IsLive() bool { return s.live.Load() }

// End ends the session, so that the instance is greeted anew.
func (s *Session) End(reason string) {
	s.connection.update(func() {
		if s.connection.session == s {
			s.connection.fail(ConnectionLost(reason))
		}
	})
}

// Call sends a request that changes nothing, and returns its result.
func (s *Session) Call(ctx context.Context, method string, params []byte) (json.RawMessage, error) {
	return s.send(ctx, func() *request { return s.queue(method, params, nil) })
}

// Ping checks that the instance answers.
func (s *Session) Ping(ctx context.Context) error {
	_, err := s.send(ctx, func() *request { return s.queueBarrier(nil) })
	return err
}

// Get sends record.get, unless sentAhead is that request, and returns the bare value.
func (s *Session) Get(ctx context.Context, key string, sentAhead *Pending) (reply json.RawMessage, err error) {
	if sentAhead != nil {
		reply, err = sentAhead.Wait(ctx)
	}
	if sentAhead == nil || errors.Is(err, errDropped) {
		reply, err = s.send(ctx, func() *request {
			return s.queue("record.get", s.getParams(key), func(r *request) { s.cleanUpAfterGet(key, r) })
		})
	}
	if err != nil {
		return nil, err
	}
	value, _, err := s.Unwrap(reply)
	return value, err
}

// cleanUpAfterGet removes the cursor that a get may have opened if it found no value, as it can from AimX 3.0
// on. It runs within Connection.update as the reply comes, and so also if the caller has stopped waiting.
func (s *Session) cleanUpAfterGet(key string, r *request) {
	if r.err != nil && !s.PeeksRings && Refused(r.err, "not_found") {
		s.filled.Delete(key) // a board has restarted
		s.connection.closeWhenIdle()
	}
}

// IsFilled reports whether a record of a board is known to have a value.
func (s *Session) IsFilled(key string) bool {
	_, ok := s.filled.Load(key)
	return ok
}

// MarkFilled remembers that a record has a value.
func (s *Session) MarkFilled(key string) { s.filled.Store(key, true) }

// RemoveCursors has the connection closed at its next pause, which is the only way to remove a cursor.
func (s *Session) RemoveCursors() { s.connection.update(s.connection.closeWhenIdle) }

// Change sends a request that alters the instance. Once it has left, the answer is awaited even
// if ctx ends, since only the answer tells whether it took effect.
func (s *Session) Change(ctx context.Context, method string, params []byte) (json.RawMessage, error) {
	if s.IsWebSocket {
		return nil, notOnWebSocket(method)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return s.send(context.WithoutCancel(ctx), func() *request {
		r := s.queue(method, params, nil)
		// If the instance closed the connection on another request's large reply, this one would be left in doubt.
		r.waitsForIdle = s.ClosesOnLargeFrame
		return r
	})
}

// Publish writes a value to a topic of a WebSocket. The instance does not say whether it took it.
func (s *Session) Publish(ctx context.Context, topic string, value []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	_, err := s.send(context.WithoutCancel(ctx), func() *request { return s.queueBarrier(nil, writeFrame(topic, value)) })
	return err
}

// CurrentValues subscribes to a pattern and unsubscribes at once. It returns the values that the
// subscription started with, by topic. A wildcard gets those, and on a WebSocket any subscription does.
func (s *Session) CurrentValues(ctx context.Context, pattern string) (map[string]json.RawMessage, error) {
	shared := &sharedSubscription{session: s, currentValues: map[string]json.RawMessage{}}
	_, err := s.send(ctx, func() *request {
		id := strconv.FormatUint(s.connection.newID(), 10)
		s.byID[id] = shared
		return s.queueReaderChange(func(*request) { delete(s.byID, id) }, subFrame(id, pattern), unsubFrame(id))
	})
	if err != nil {
		return nil, err
	}
	// A board that has no reader slot left ends the subscription itself, after it has sent the values.
	if shared.err != nil && len(shared.currentValues) == 0 {
		return nil, shared.err
	}
	return shared.currentValues, nil
}

// send runs queue within Connection.update, and waits for the request that it returns. If ctx ends first,
// the request stays in the queue, where its reply or the watchdog clears it.
func (s *Session) send(ctx context.Context, queue func() *request) (json.RawMessage, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var r *request
	s.connection.update(func() { r = queue() })
	if err := Await(ctx, r.done); err != nil {
		return nil, err
	}
	return r.result, r.err
}

// IsClosed reports whether a channel that only ever gets closed has been.
func IsClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// Await waits until done is closed or ctx ends. If both have happened, done wins.
func Await(ctx context.Context, done <-chan struct{}) error {
	if IsClosed(done) {
		return nil
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Session) getParams(key string) []byte {
	if s.Tagged {
		return Params("name", key, "")
	}
	return Params("record", key, "")
}

// The methods from here on run within Connection.update.

// queue adds a request. The frames in before go ahead of it, and get no answer of their own.
func (s *Session) queue(method string, params []byte, onDone func(*request), before ...[]byte) *request {
	id := s.connection.newID()
	return s.queueFrames(id, onDone, append(before, requestFrame(id, method, params))...)
}

func (s *Session) queueFrames(id uint64, onDone func(*request), payloads ...[]byte) *request {
	r := &request{id: id, onDone: onDone, done: make(chan struct{})}
	for _, payload := range payloads {
		const usualFraming = 8
		r.frames = s.codec.Append(slices.Grow(r.frames, len(payload)+usualFraming), payload)
	}
	switch {
	case s.connection.session != s:
		r.complete(nil, ConnectionLost("it closed before the request was sent"))
	case len(r.frames) > s.maxRequest:
		r.complete(nil, fault.New(fault.CodeLimit, "the request has %d bytes, over the limit of %d on a serial line", len(r.frames), s.maxRequest).
			WithHint("send a smaller value"))
	default:
		s.connection.enqueue(r)
	}
	return r
}

// queueBarrier adds a request whose answer shows that the instance has handled the frames before it. It is
// a get of no key. A ping would not do: AimX 1.0 has none, and a pong does not say which ping it answers.
func (s *Session) queueBarrier(onDone func(*request), before ...[]byte) *request {
	return s.queue("record.get", s.getParams(""), func(r *request) {
		if Refused(r.err) {
			r.err = nil
		}
		if onDone != nil {
			onDone(r)
		}
	}, before...)
}

// queueReaderChange is a barrier after frames that open or close a reader. A board frees a reader
// only once it has no frame left to read, so there they wait until the line is idle.
func (s *Session) queueReaderChange(onDone func(*request), frames ...[]byte) *request {
	r := s.queueBarrier(onDone, frames...)
	r.waitsForIdle = s.IsBoard
	return r
}

// receive hands a frame to the request or the subscription that it belongs to.
func (s *Session) receive(m message) {
	c := s.connection
	switch m.kind {
	case greeting:
		if c.sent > 0 && !s.greeted {
			c.queue[0].untaggedGreeting = true
			m.id = c.queue[0].id
			c.answer(m)
		}
	case reply:
		s.receiveReply(m)
	case event, snap:
		if shared := s.byID[m.sub]; shared != nil {
			shared.receive(m)
		} else if s.SurvivesReconnect && s.greeted {
			s.endStray(m.sub)
		}
	}
}

func (s *Session) receiveReply(m message) {
	c := s.connection
	if m.id == 0 && m.refusal != nil && s.greeted && !s.Tagged && c.sent > 0 {
		// AimX 1.0 could not parse the oldest request. From here on it is unsure which reply is whose.
		c.completeOldest(nil, m.refusal)
		c.close(ConnectionLost("the instance could not parse a request"))
		return
	}
	if c.answer(m) || m.refusal == nil {
		return
	}
	if shared := s.byID[strconv.FormatUint(m.id, 10)]; shared != nil {
		shared.receiveRefusal(m.refusal)
	}
}

// endStray ends a subscription that is not ours. On a serial line, one that a killed program
// left behind would fill the line until the board restarts.
func (s *Session) endStray(id string) {
	const pause = 100 * time.Millisecond // for the events that are already on their way
	if _, err := strconv.ParseUint(id, 10, 64); err == nil && time.Since(s.lastStray) > pause {
		s.lastStray = time.Now()
		s.queueBarrier(nil, unsubFrame(id))
	}
}
