// Package wire is the lower layer of the AimX client: frames, connections, the greeting, and
// subscriptions as the instance sees them. It knows nothing of records and their buffers.
//
// A [Stream] is an open socket or serial port. A [Connection] queues requests on it and watches their
// deadlines. A [Session] is a connection whose instance has greeted us; on a serial line one connection can carry
// several sessions in turn. All that changes about a connection, its session and its subscriptions
// changes within Connection.update, which no other package can call.
package wire

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"aimpipe/internal/fault"
)

const (
	// idStride is the step between request ids. With 11, one garbled digit never turns an id into another request's.
	idStride = 11
	// maxDirectWrite is the most that a caller writes itself, since an idle socket takes that much without blocking.
	maxDirectWrite = 2048
	// eventWindow keeps the requests beside subscriptions within one read of the server, which
	// forgets half a request when it sends an event.
	eventWindow = 4096
	// cursorLinger is how long a connection that holds a cursor may sit idle.
	cursorLinger = 20 * time.Millisecond
)

// request is one or more frames, the last of which the instance answers.
type request struct {
	id     uint64
	frames []byte
	// waitsForIdle holds the request back until all before it are answered.
	waitsForIdle bool
	// onDone runs within Connection.update when the request ends, before any later frame is looked at.
	onDone func(*request)

	done   chan struct{} // closed once the fields below are set
	result json.RawMessage
	err    error
	// took is the time from when this was the oldest request until its end.
	took time.Duration
	// untaggedGreeting is set if the answer was the greeting of AimX 1.0.
	untaggedGreeting bool
	// closedOn is set if this request's reply was the next one due when the instance closed the connection.
	closedOn bool
}

// ConnectionOptions configure a [Connection].
type ConnectionOptions struct {
	// Timeout bounds the wait for each reply, and Idle is how long an unused connection stays open.
	Timeout, Idle time.Duration
	// ForEvents is set on a connection that is to carry subscriptions.
	ForEvents bool
	// OnClose is called once the connection has closed, on a goroutine of its own.
	OnClose func()
}

// Connection is a stream and the requests that wait on it. The instance answers in order, so they
// wait in one queue and only the oldest needs a deadline.
type Connection struct {
	*Stream
	peer    *Peer
	options ConnectionOptions
	// wake tells the writing goroutine that there is work.
	wake chan struct{}
	// partialBytes counts what has been read since the last whole frame. On a board,
	// partialQuotes counts the quote marks read since the last good one.
	partialBytes, partialQuotes atomic.Int64
	// unreadBytes is the size of the large replies that were asked for ahead and wait to be read.
	unreadBytes atomic.Int64

	// mu guards the fields below, and only update takes it.
	mu      sync.Mutex
	session *Session // nil before the greeting, and after a failure
	queue   []*request
	// queue[:sent] has been handed to the stream, and sentBytes is its size.
	sent, sentBytes int
	// unqueued holds frames to send for which nothing waits.
	unqueued []byte
	writing  bool
	lastID   uint64
	// since is when queue[0] became the oldest request, or when the queue emptied.
	since    time.Time
	watchdog *time.Timer
	// hasCursor is set if the instance holds a cursor for us, which only closing the connection removes.
	hasCursor bool
	closed    bool
	// overdue is the listing after which a board fell silent. If its reply still comes, the board was only slow.
	overdue   Listing
	overdueID uint64
}

// NewConnection takes over a stream. Call [Connection.Greet] next.
func NewConnection(stream *Stream, peer *Peer, options ConnectionOptions) *Connection {
	c := &Connection{Stream: stream, peer: peer, options: options, wake: make(chan struct{}, 1), since: time.Now()}
	if c.SurvivesReconnect {
		// Replies meant for an earlier program may still arrive, and must not match our ids.
		c.lastID = rand.Uint64N(1<<24) * idStride
	}
	return c
}

// update runs change under the connection's lock, and then sends whatever has become due. A lone small
// request is written from this goroutine, which saves a thread switch. Several go through the
// writing goroutine, which joins them into few writes.
func (c *Connection) update(change func()) {
	var direct []byte
	c.mu.Lock()
	change()
	if c.hasFramesDue() {
		if c.quickWrites && len(c.queue) == 1 && len(c.queue[0].frames) <= maxDirectWrite {
			direct = c.takeFramesDue(nil)
		} else {
			Signal(c.wake)
		}
	}
	c.mu.Unlock()
	c.transmit(direct)
}

// transmit writes what takeFramesDue gave.
func (c *Connection) transmit(frames []byte) {
	if len(frames) == 0 {
		return
	}
	var err error
	for len(frames) > 0 && err == nil {
		var n int
		n, err = c.conn.Write(frames) // a serial port may take only a part
		frames = frames[max(n, 0):]
	}
	c.update(func() {
		c.writing = false
		if err != nil {
			c.close(ConnectionLost(osCause(err)))
		}
	})
}

// Baud returns the rate of a serial line, and 0 for any other connection.
func (c *Connection) Baud() int { return c.target.Baud }

// CanReuse reports whether the connection is still open for another greeting, as a serial port is
// after a timeout. It closes a port that runs at another rate.
func (c *Connection) CanReuse(baud int) (open bool) {
	c.update(func() {
		if c.Baud() != baud {
			c.close(ConnectionLost("the baud rate changed"))
		}
		open = !c.closed
	})
	return open
}

// ShutDown closes the connection. On a serial line it first ends the subscriptions, which would outlive us.
func (c *Connection) ShutDown() {
	var last *request
	var timeout time.Duration
	c.update(func() {
		if s := c.session; s != nil && c.SurvivesReconnect && s.greeted {
			s.endSubscriptions(ErrShutDown)
			last = s.queueBarrier(nil)
			timeout = 500*time.Millisecond + 3*c.lineTime(int64(len(c.queue)*len(last.frames)+c.sentBytes))
		}
	})
	if last != nil {
		select {
		case <-last.done:
		case <-time.After(timeout):
		}
	}
	c.update(func() {
		c.startLoops() // close stops them, whether or not the connection was greeted
		c.close(ErrShutDown)
	})
}

// Signal wakes whoever waits on a channel with room for one signal. It never blocks.
func Signal(ready chan struct{}) {
	select {
	case ready <- struct{}{}:
	default:
	}
}

// The methods from here on run within update.

// closeWhenIdle closes the connection at its next pause. That is the only way to remove a cursor, the
// reader that AimDB opens for a get which finds no value. A board would keep it all the same.
func (c *Connection) closeWhenIdle() {
	if !c.SurvivesReconnect && !c.closed {
		c.hasCursor = true
		c.watchdog.Reset(cursorLinger)
	}
}

// startLoops starts the connection's goroutines. That waits for the first session, so that a failure has somebody to hear of it.
func (c *Connection) startLoops() {
	if c.watchdog == nil {
		c.watchdog = time.AfterFunc(min(c.options.Timeout, c.options.Idle), func() { c.update(c.checkDeadlines) })
		go c.readLoop()
		go c.writeLoop()
	}
}

func (c *Connection) newID() uint64 {
	c.lastID += idStride
	return c.lastID
}

func (c *Connection) enqueue(r *request) {
	if len(c.queue) == 0 {
		c.since = time.Now()
	}
	c.queue = append(c.queue, r)
}

func (c *Connection) hasFramesDue() bool {
	return !c.closed && !c.writing && (len(c.unqueued) > 0 || c.nextMayLeave())
}

// nextMayLeave reports whether the oldest unsent request may go before the replies to those ahead of it have come.
func (c *Connection) nextMayLeave() bool {
	if c.sent == len(c.queue) {
		return false
	}
	if c.sent == 0 {
		return true
	}
	window := math.MaxInt
	if c.IsBoard {
		window = c.peer.receiveBuffer() // a board does not read while it sends
	} else if c.options.ForEvents {
		window = eventWindow
	}
	next := c.queue[c.sent]
	return len(next.frames) <= window-c.sentBytes && !next.waitsForIdle && !c.peer.isPipeliningDisabled()
}

// takeFramesDue adds to buf the frames that may leave. The caller must transmit them.
func (c *Connection) takeFramesDue(buf []byte) []byte {
	buf = append(buf, c.unqueued...)
	c.unqueued = nil
	for ; c.nextMayLeave(); c.sent++ {
		frames := c.queue[c.sent].frames
		buf = append(buf, frames...)
		c.sentBytes += len(frames)
	}
	c.writing = len(buf) > 0 // Another connection may have disabled pipelining since hasFramesDue.
	return buf
}

// completeOldest ends the oldest request. If that had left and fails, it may have taken effect.
func (c *Connection) completeOldest(result json.RawMessage, err error) {
	r := c.queue[0]
	c.queue[0] = nil
	c.queue = c.queue[1:]
	now := time.Now()
	if c.sent > 0 {
		c.sent--
		c.sentBytes -= len(r.frames)
		r.took = now.Sub(c.since)
		err = SetInDoubt(err, true)
	}
	c.since = now
	r.complete(result, err)
}

func (r *request) complete(result json.RawMessage, err error) {
	r.result, r.err = result, err
	if r.onDone != nil {
		r.onDone(r)
	}
	close(r.done)
}

// answer completes the request that a reply belongs to, and reports whether there is one.
// Replies come in order, so any older request has lost its own.
func (c *Connection) answer(m message) bool {
	for i, r := range c.queue[:c.sent] {
		if r.id != m.id {
			continue
		}
		for range i {
			c.completeOldest(nil, ConnectionLost("a request or its reply went missing"))
		}
		if m.refusal != nil {
			c.completeOldest(nil, m.refusal)
		} else {
			c.completeOldest(m.data, nil)
		}
		return true
	}
	return false
}

// endSession fails every request and subscription.
func (c *Connection) endSession(cause *fault.Error) {
	s := c.session
	c.session = nil
	if s != nil {
		s.live.Store(false)
		s.endSubscriptions(cause)
	}
	for len(c.queue) > 0 {
		c.completeOldest(nil, cause)
	}
}

// fail ends the session. It keeps a serial port open, since opening that again can reset the board.
func (c *Connection) fail(cause *fault.Error) {
	if !c.SurvivesReconnect || c.writing || c.closed {
		c.close(cause)
		return
	}
	if p, ok := c.conn.(*port); ok {
		_ = p.ResetOutputBuffer() // a request that was reported as failed must not trickle out later
	}
	c.endSession(cause)
}

func (c *Connection) close(cause *fault.Error) {
	if c.closed {
		return
	}
	c.closed = true
	if c.ClosesOnLargeFrame && c.sent > 0 && errors.Is(cause, ErrConnectionLost) {
		c.queue[0].closedOn = true
		c.peer.disablePipelining()
	}
	c.endSession(cause)
	c.watchdog.Stop()
	Signal(c.wake)
	c.Close()
	go c.options.OnClose()
}
