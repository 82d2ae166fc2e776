package aimx

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// session is a greeted link, and what is known of the instance at its other end. An instance's
// records and graph are fixed while it runs, so they are kept for as long as the session lasts.
type session struct {
	link *link
	*traits
	live atomic.Bool // link.session is this one; the pool reads it without waiting for the link

	standIn  StandIn
	recorded *recorded // set on a recording, whose link carries nothing

	// Set by the greeting, before the session is shared.
	dialect
	info         Info
	helloSkipped *Error        // why info is empty
	helloHeap    int           // the setting under which the greeting did not fit
	repeated     bool          // its last frame was sent more than once
	slots        chan struct{} // one token for each subscription in use

	keys     latest[[]string]
	nodes    latest[*Graph]
	edges    latest[[]Edge]
	lists    latest[*catalog]
	index    latest[*catalog]
	peekable sync.Map      // keys on a board that record.get finds a value for without a reader slot
	turnover atomic.Uint64 // subscriptions ended

	// Only within link.update.
	greeted bool
	polls   int              // feeds that are polled
	feeds   map[string]*feed // by record key
	subs    map[string]*feed // by subscription id
	swept   time.Time        // when a stray subscription was last ended
}

func newSession(l *link) *session {
	return &session{link: l, traits: l.traits, keys: newLatest[[]string](), nodes: newLatest[*Graph](), edges: newLatest[[]Edge](),
		lists: newLatest[*catalog](), index: newLatest[*catalog](), feeds: map[string]*feed{}, subs: map[string]*feed{}}
}

// fixed is how long records and graph may be taken as unchanged. A socket dies with its
// instance, but a lasting session outlives a board that is flashed anew. Subscriptions may have
// taken the heap that asking again needs, and their checks notice a board that is away for so long.
func (s *session) fixed() time.Duration {
	if s.lasting && len(s.slots) == 0 {
		return 30 * time.Second
	}
	return math.MaxInt64
}

// queue adds a request, after the unanswered frames in lead. It runs within link.update.
func (s *session) queue(method string, params []byte, then func(*request), lead ...[]byte) *request {
	id := s.link.newID()
	return s.queueFrames(id, then, append(lead, requestFrame(id, method, params))...)
}

func (s *session) queueFrames(id uint64, then func(*request), payloads ...[]byte) *request {
	l := s.link
	r := &request{id: id, then: then, done: make(chan struct{})}
	for _, payload := range payloads {
		const framing = 8 // mostly enough
		r.frames = l.codec.Append(slices.Grow(r.frames, len(payload)+framing), payload)
	}
	switch {
	case l.session != s:
		r.complete(nil, connectionLost("it closed before the request was sent"))
	case len(r.frames) > s.maxRequest:
		r.complete(nil, errorf(Limit, "the request has %d bytes, over the limit of %d on a serial line", len(r.frames), s.maxRequest).
			WithHint("send a smaller value"))
	default:
		l.enqueue(r)
	}
	return r
}

// barrier queues a request whose answer shows that the instance has handled the frames before
// it. A ping would not do: 1.0 has none, and a pong does not say which ping it answers.
func (s *session) barrier(then func(*request), lead ...[]byte) *request {
	return s.queue("record.get", s.getParams(""), func(r *request) {
		if refused(r.err) {
			r.err = nil
		}
		if then != nil {
			then(r)
		}
	}, lead...)
}

func (s *session) getParams(key string) []byte {
	if s.tagged {
		return append(object("name", key), '}')
	}
	return append(object("record", key), '}')
}

// send runs queue within link.update.
func (s *session) send(queue func() *request) (r *request) {
	s.link.update(func() { r = queue() })
	return r
}

func (s *session) start(method string, params []byte) *request {
	return s.send(func() *request { return s.queue(method, params, nil) })
}

func (s *session) ping(ctx context.Context) error {
	_, err := s.startPing().wait(ctx)
	return err
}

func (s *session) startPing() *request {
	if s.recorded != nil || s.standIn != nil {
		r := &request{done: make(chan struct{})}
		close(r.done)
		return r
	}
	return s.send(func() *request { return s.barrier(nil) })
}

// wait leaves an abandoned request in the queue, where its reply or the watchdog clears it.
func (r *request) wait(ctx context.Context) (json.RawMessage, error) {
	if err := await(ctx, r.done); err != nil {
		return nil, err
	}
	return r.result, r.err
}

// receive takes a frame from the reader, within link.update.
func (s *session) receive(m message) {
	l := s.link
	switch m.kind {
	case greeting:
		if l.sent > 0 && !s.greeted {
			l.queue[0].bare, m.id = true, l.queue[0].id
			l.answer(m)
		}
	case reply:
		if m.id == 0 && s.greeted && !s.tagged && m.refusal != nil && l.sent > 0 {
			// AimX 1.0 could not parse the oldest request. Which reply is whose is unsure from here on.
			l.pop(nil, m.refusal)
			l.close(connectionLost("the instance could not parse a request"))
		} else if !l.answer(m) && m.refusal != nil {
			// A tagged wire answers a subscription only to refuse it.
			if f := s.subs[strconv.FormatUint(m.id, 10)]; f != nil {
				f.refusal = m.refusal
			}
		}
	case event, snap:
		if f := s.subs[m.sub]; f != nil {
			f.receive(m)
		} else if s.lasting && s.greeted {
			s.sweep(m.sub)
		}
	}
}

// sweep ends a subscription that is not ours. On a serial line one left by a killed program
// would fill the line until the board restarts.
func (s *session) sweep(id string) {
	const pause = 100 * time.Millisecond // for the events already on their way
	if _, err := strconv.ParseUint(id, 10, 64); err == nil && time.Since(s.swept) > pause {
		s.swept = time.Now()
		s.barrier(nil, unsubFrame(id))
	}
}
