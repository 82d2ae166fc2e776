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
	// afterPause holds it back until all before it are answered.
	afterPause bool
	// then runs within link.update, before any later frame is looked at.
	then func(*request)
	// shared is set if further reads may use the reply while this is the newest request.
	shared *early

	done   chan struct{} // closed once result or err is set
	result json.RawMessage
	err    error
	took   time.Duration // from when it was the oldest request until its end
	bare   bool          // the answer was an AimX 1.0 greeting
	hungUp bool          // its reply was the next one due when the instance hung up
}

// link is one open transport. The instance answers in order, so requests wait in one queue
// and only the oldest needs a deadline.
type link struct {
	*transport
	peer          *peer
	timeout, idle time.Duration
	onClose       func()
	wake          chan struct{} // tells the writer that there is work
	partial       atomic.Int64  // bytes read since the last whole frame
	quotes        atomic.Int64  // of a board: quote marks read since the last good frame
	unread        atomic.Int64  // bytes of large replies that were sent for ahead and wait for their read

	mu sync.Mutex // taken by update alone
	linkState
}

// linkState, and the feeds of its session, are read and changed only within [link.update].
type linkState struct {
	session  *session // nil once a fault has ended it; a lasting link can be greeted again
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
	// overdue is the listing after which a board fell silent. Its reply may yet come, and clear it.
	overdue   listing
	overdueID uint64
}

func newLink(t *transport, p *peer, options Options, onClose func()) *link {
	l := &link{transport: t, peer: p, timeout: options.Timeout, idle: options.Idle, onClose: onClose, wake: make(chan struct{}, 1)}
	l.since = time.Now()
	if t.lasting {
		// Replies meant for an earlier program may still arrive.
		l.lastID = rand.Uint64N(1<<24) * idStride
	}
	return l
}

// update is the one way to the link's state. It then sends what the change has made due: a lone
// small request from this goroutine, which saves a thread switch, and a crowd through the writer,
// which joins it into few writes.
func (l *link) update(change func()) {
	var direct []byte
	l.mu.Lock()
	change()
	switch {
	case !l.due():
	case l.quickWrites && len(l.queue) == 1 && len(l.queue[0].frames) <= directWrite:
		direct = l.takeDue(nil)
	default:
		l.wakeWriter()
	}
	l.mu.Unlock()
	l.transmit(direct)
}

// transmit writes what takeDue gave.
func (l *link) transmit(frames []byte) {
	if len(frames) == 0 {
		return
	}
	var err error
	for n := 0; len(frames) > 0 && err == nil; frames = frames[max(n, 0):] {
		n, err = l.Write(frames) // a serial port may take only a part
	}
	l.update(func() {
		l.writing = false
		if err != nil {
			l.close(connectionLost(osCause(err)))
		}
	})
}

// reusable reports whether l is an open serial port at the right rate; at a wrong one it closes it.
func (l *link) reusable(baud int) (open bool) {
	l.update(func() {
		if l.baud != baud {
			l.close(connectionLost("the baud rate changed"))
		}
		open = !l.closed
	})
	return open
}

// shutDown first ends the subscriptions that would outlive us.
func (l *link) shutDown() {
	var last *request
	var patience time.Duration
	l.update(func() {
		if s := l.session; s != nil && l.lasting && s.greeted {
			s.endFeeds(errPoolClosed)
			last = s.barrier(nil)
			patience = 500*time.Millisecond + 3*l.wireTime(int64(len(l.queue)*len(last.frames)+l.inFlight))
		}
	})
	if last != nil {
		select {
		case <-last.done:
		case <-time.After(patience):
		}
	}
	l.update(func() {
		l.start() // close needs a whole link, greeted or not
		l.close(errPoolClosed)
	})
}

// leaveCursor has the connection closed at its next pause.
func (l *link) leaveCursor() { l.update(l.noteCursor) }

// The methods from here on run within update.

func (l *link) noteCursor() {
	if !l.lasting && !l.closed {
		l.cursor = true
		l.watchdog.Reset(cursorLinger)
	}
}

// start runs the link's goroutines, once a session is there to hear of a failure.
func (l *link) start() {
	if l.watchdog == nil {
		l.watchdog = time.AfterFunc(min(l.timeout, l.idle), func() { l.update(l.check) })
		go l.readLoop()
		go l.writeLoop()
	}
}

func (l *link) newID() uint64 {
	l.lastID += idStride
	return l.lastID
}

func (l *link) enqueue(r *request) {
	if len(l.queue) == 0 {
		l.since = time.Now()
	}
	l.queue = append(l.queue, r)
}

func (l *link) wakeWriter() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *link) due() bool { return !l.closed && !l.writing && (len(l.loose) > 0 || l.nextMayLeave()) }

func (l *link) nextMayLeave() bool {
	switch {
	case l.sent == len(l.queue):
		return false
	case l.sent == 0:
		return true
	}
	next, window := l.queue[l.sent], l.window
	if l.board {
		window = l.peer.receiveBuffer() // a board does not read while it sends
	}
	return len(next.frames) <= window-l.inFlight && !next.afterPause && !l.peer.careful()
}

// takeDue adds to buf the frames that may leave. The caller must transmit them.
func (l *link) takeDue(buf []byte) []byte {
	buf = append(buf, l.loose...)
	l.loose = nil
	for ; l.nextMayLeave(); l.sent++ {
		frames := l.queue[l.sent].frames
		buf = append(buf, frames...)
		l.inFlight += len(frames)
	}
	l.writing = true
	return buf
}

// pop completes the oldest request.
func (l *link) pop(result json.RawMessage, err error) {
	r := l.queue[0]
	l.queue[0], l.queue = nil, l.queue[1:]
	if l.sent > 0 {
		l.sent--
		l.inFlight -= len(r.frames)
		err = inDoubt(err, true)
		r.took = time.Since(l.since)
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

// fail ends the session. It keeps a lasting transport open.
func (l *link) fail(cause *Error) {
	if !l.lasting || l.writing || l.closed {
		l.close(cause)
		return
	}
	// A request that was reported as failed must not trickle out later.
	_ = l.discard()
	l.endSession(cause)
}

func (l *link) close(cause *Error) {
	if l.closed {
		return
	}
	l.closed = true
	if l.hangsUp && l.sent > 0 && errors.Is(cause, errConnectionLost) {
		l.queue[0].hungUp = true
		l.peer.beCareful()
	}
	l.endSession(cause)
	l.watchdog.Stop()
	l.wakeWriter()
	_ = l.Close()
	go l.onClose()
}
