package aimx

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// idStride makes sure that one garbled digit never turns an id into another request's.
	idStride = 11
	// directWrite is the most that a caller writes itself; an idle socket takes that without blocking.
	directWrite = 2048
	// cursorLinger is how long a connection that holds a cursor may sit idle.
	cursorLinger = 20 * time.Millisecond
)

// request is one or more frames, the last of which the instance answers.
type request struct {
	id     uint64
	frames []byte
	// then runs under link.mu, before any later frame is looked at.
	then func(*request)
	// shared is set if further reads may use the reply while this is the newest request.
	shared *early

	done   chan struct{} // closed once result or err is set
	result json.RawMessage
	err    error
	bare   bool // the answer was an AimX 1.0 greeting
}

// link is one open transport. The instance answers in order, so requests wait in one queue
// and only the oldest needs a deadline.
type link struct {
	*transport
	timeout, idle time.Duration
	onClose       func()
	wake          chan struct{} // tells the writer that there is work
	partial       atomic.Int64  // bytes read since the last whole frame

	mu       sync.Mutex // guards what follows, and the feeds of the session
	session  *session   // nil once a fault has ended it; a serial link can be greeted again
	queue    []*request
	sent     int    // queue[:sent] has been handed to the transport
	inFlight int    // the bytes of queue[:sent]
	loose    []byte // frames to send that nothing waits for
	writing  bool
	lastID   uint64
	since    time.Time // when queue[0] became the oldest, or the queue emptied
	watchdog *time.Timer
	cursor   bool // the instance holds a cursor for us, which only closing removes
	closed   bool
}

func newLink(t *transport, timeout, idle time.Duration, onClose func()) *link {
	l := &link{transport: t, timeout: timeout, idle: idle, onClose: onClose,
		wake: make(chan struct{}, 1), since: time.Now()}
	if t.port != nil {
		// Replies meant for an earlier program may still arrive on a serial line.
		l.lastID = rand.Uint64N(1<<24) * idStride
	}
	return l
}

// start runs the link's goroutines, under l.mu, once a session is there to hear of a failure.
func (l *link) start() {
	l.watchdog = time.AfterFunc(min(l.timeout, l.idle), l.check)
	go l.readLoop()
	go l.writeLoop()
}

// The methods from here on need l.mu.

func (l *link) newID() uint64 {
	l.lastID += idStride
	return l.lastID
}

// enqueue adds a request; kick or flush sends it.
func (l *link) enqueue(r *request) {
	if len(l.queue) == 0 {
		l.since = time.Now()
	}
	l.queue = append(l.queue, r)
}

func (l *link) kick() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// flush sends a lone small request from the calling goroutine, which saves a thread switch.
// A crowd is left to the writer, which joins it into few writes.
func (l *link) flush() {
	if l.port != nil || l.writing || len(l.queue) != 1 || len(l.queue[0].frames) > directWrite {
		l.kick()
		return
	}
	l.write(nil)
	if l.sent < len(l.queue) {
		l.kick()
	}
}

// write sends what the window allows, and unlocks l.mu meanwhile. It returns buf for reuse.
func (l *link) write(buf []byte) []byte {
	buf = append(buf[:0], l.loose...)
	l.loose = nil
	for _, r := range l.queue[l.sent:] {
		if l.sent > 0 && len(r.frames) > l.window-l.inFlight {
			break
		}
		buf = append(buf, r.frames...)
		l.sent++
		l.inFlight += len(r.frames)
	}
	if len(buf) == 0 {
		return buf
	}
	l.writing = true
	l.mu.Unlock()
	var err error
	for rest, n := buf, 0; len(rest) > 0 && err == nil; rest = rest[max(n, 0):] {
		n, err = l.Write(rest) // a serial port may take only a part
	}
	l.mu.Lock()
	l.writing = false
	if err != nil {
		l.close(connectionLost(osCause(err)))
	}
	return buf
}

// pop completes the oldest request.
func (l *link) pop(result json.RawMessage, err error) {
	r := l.queue[0]
	l.queue[0], l.queue = nil, l.queue[1:]
	if l.sent > 0 {
		l.sent--
		l.inFlight -= len(r.frames)
		if e, ok := errors.AsType[*Error](err); ok {
			inDoubt := *e
			inDoubt.InDoubt = true
			err = &inDoubt
		}
	}
	l.since = time.Now()
	r.complete(result, err)
}

func (r *request) complete(result json.RawMessage, err error) {
	r.result, r.err = result, err
	if r.then != nil {
		r.then(r)
	}
	close(r.done)
}

// answer completes the request that m belongs to, and reports whether there is one.
func (l *link) answer(m message) bool {
	for i, r := range l.queue[:l.sent] {
		if r.id != m.id {
			continue
		}
		for range i {
			l.pop(nil, connectionLost("a request or its reply went missing"))
		}
		if m.refusal != nil {
			l.pop(nil, m.refusal)
		} else {
			l.pop(m.data, nil)
		}
		if l.sent < len(l.queue) {
			l.kick()
		}
		return true
	}
	return false
}

// endSession fails all that waits on the instance.
func (l *link) endSession(cause *Error) {
	s := l.session
	l.session = nil
	if s != nil {
		s.live.Store(false)
		s.endFeeds(cause)
	}
	for len(l.queue) > 0 {
		l.pop(nil, cause)
	}
}

// fail ends the session. It keeps a serial port open, because opening one can reset the board.
func (l *link) fail(cause *Error) {
	if l.port == nil || l.writing || l.closed {
		l.close(cause)
		return
	}
	// A request that was reported as failed must not trickle out later.
	_ = l.port.ResetOutputBuffer()
	l.endSession(cause)
	l.kick()
}

func (l *link) close(cause *Error) {
	if l.closed {
		return
	}
	l.closed = true
	l.endSession(cause)
	l.watchdog.Stop()
	l.kick()
	_ = l.Close()
	go l.onClose()
}

// leaveCursor has the connection closed at its next pause.
func (l *link) leaveCursor() {
	if l.port == nil && !l.closed {
		l.cursor = true
		l.watchdog.Reset(cursorLinger)
	}
}
