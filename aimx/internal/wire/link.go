// Package wire is the lower layer of the AimX client: frames, connections, the greeting, and
// subscriptions as the instance sees them. It knows nothing of records and their buffers.
//
// A [Stream] is an open socket or serial port. A [Link] queues requests on it and watches their
// deadlines. A [Session] is a link whose instance has greeted us; on a serial line one link can carry
// several sessions in turn. All that changes about a link, its session and its subscriptions
// changes within Link.update, which no other package can call.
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
	// onDone runs within Link.update when the request ends, before any later frame is looked at.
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

// LinkOptions configure a [Link].
type LinkOptions struct {
	// Timeout bounds the wait for each reply, and Idle is how long an unused link stays open.
	Timeout, Idle time.Duration
	// ForEvents is set on a link that is to carry subscriptions.
	ForEvents bool
	// OnClose is called once the link has closed, on a goroutine of its own.
	OnClose func()
}

// Link is a stream and the requests that wait on it. The instance answers in order, so they
// wait in one queue and only the oldest needs a deadline.
type Link struct {
	*Stream
	peer    *Peer
	options LinkOptions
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

// NewLink takes over a stream. Call [Link.Greet] next.
func NewLink(stream *Stream, peer *Peer, options LinkOptions) *Link {
	l := &Link{Stream: stream, peer: peer, options: options, wake: make(chan struct{}, 1), since: time.Now()}
	if l.SurvivesReconnect {
		// Replies meant for an earlier program may still arrive, and must not match our ids.
		l.lastID = rand.Uint64N(1<<24) * idStride
	}
	return l
}

// update runs change under the link's lock, and then sends whatever has become due. A lone small
// request is written from this goroutine, which saves a thread switch. Several go through the
// writing goroutine, which joins them into few writes.
func (l *Link) update(change func()) {
	var direct []byte
	l.mu.Lock()
	change()
	if l.hasFramesDue() {
		if l.quickWrites && len(l.queue) == 1 && len(l.queue[0].frames) <= maxDirectWrite {
			direct = l.takeFramesDue(nil)
		} else {
			Signal(l.wake)
		}
	}
	l.mu.Unlock()
	l.transmit(direct)
}

// transmit writes what takeFramesDue gave.
func (l *Link) transmit(frames []byte) {
	if len(frames) == 0 {
		return
	}
	var err error
	for len(frames) > 0 && err == nil {
		var n int
		n, err = l.conn.Write(frames) // a serial port may take only a part
		frames = frames[max(n, 0):]
	}
	l.update(func() {
		l.writing = false
		if err != nil {
			l.close(ConnectionLost(osCause(err)))
		}
	})
}

// Baud returns the rate of a serial line, and 0 for any other link.
func (l *Link) Baud() int { return l.target.Baud }

// CanReuse reports whether the link is still open for another greeting, as a serial port is
// after a timeout. It closes a port that runs at another rate.
func (l *Link) CanReuse(baud int) (open bool) {
	l.update(func() {
		if l.Baud() != baud {
			l.close(ConnectionLost("the baud rate changed"))
		}
		open = !l.closed
	})
	return open
}

// ShutDown closes the link. On a serial line it first ends the subscriptions, which would outlive us.
func (l *Link) ShutDown() {
	var last *request
	var timeout time.Duration
	l.update(func() {
		if s := l.session; s != nil && l.SurvivesReconnect && s.greeted {
			s.endSubscriptions(ErrShutDown)
			last = s.queueBarrier(nil)
			timeout = 500*time.Millisecond + 3*l.lineTime(int64(len(l.queue)*len(last.frames)+l.sentBytes))
		}
	})
	if last != nil {
		select {
		case <-last.done:
		case <-time.After(timeout):
		}
	}
	l.update(func() {
		l.startLoops() // close stops them, whether or not the link was greeted
		l.close(ErrShutDown)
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

// closeWhenIdle removes a cursor that the instance holds for us, by closing the connection at its next pause.
func (l *Link) closeWhenIdle() {
	if !l.SurvivesReconnect && !l.closed {
		l.hasCursor = true
		l.watchdog.Reset(cursorLinger)
	}
}

// startLoops starts the link's goroutines. That waits for the first session, so that a failure has somebody to hear of it.
func (l *Link) startLoops() {
	if l.watchdog == nil {
		l.watchdog = time.AfterFunc(min(l.options.Timeout, l.options.Idle), func() { l.update(l.checkDeadlines) })
		go l.readLoop()
		go l.writeLoop()
	}
}

func (l *Link) newID() uint64 {
	l.lastID += idStride
	return l.lastID
}

func (l *Link) enqueue(r *request) {
	if len(l.queue) == 0 {
		l.since = time.Now()
	}
	l.queue = append(l.queue, r)
}

func (l *Link) hasFramesDue() bool {
	return !l.closed && !l.writing && (len(l.unqueued) > 0 || l.nextMayLeave())
}

// nextMayLeave reports whether the oldest unsent request may go before the replies to those ahead of it have come.
func (l *Link) nextMayLeave() bool {
	if l.sent == len(l.queue) {
		return false
	}
	if l.sent == 0 {
		return true
	}
	window := math.MaxInt
	if l.IsBoard {
		window = l.peer.receiveBuffer() // a board does not read while it sends
	} else if l.options.ForEvents {
		window = eventWindow
	}
	next := l.queue[l.sent]
	return len(next.frames) <= window-l.sentBytes && !next.waitsForIdle && !l.peer.isPipeliningDisabled()
}

// takeFramesDue adds to buf the frames that may leave. The caller must transmit them.
func (l *Link) takeFramesDue(buf []byte) []byte {
	buf = append(buf, l.unqueued...)
	l.unqueued = nil
	for ; l.nextMayLeave(); l.sent++ {
		frames := l.queue[l.sent].frames
		buf = append(buf, frames...)
		l.sentBytes += len(frames)
	}
	l.writing = true
	return buf
}

// completeOldest ends the oldest request. If that had left and fails, it may have taken effect.
func (l *Link) completeOldest(result json.RawMessage, err error) {
	r := l.queue[0]
	l.queue[0] = nil
	l.queue = l.queue[1:]
	now := time.Now()
	if l.sent > 0 {
		l.sent--
		l.sentBytes -= len(r.frames)
		r.took = now.Sub(l.since)
		err = SetInDoubt(err, true)
	}
	l.since = now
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
func (l *Link) answer(m message) bool {
	for i, r := range l.queue[:l.sent] {
		if r.id != m.id {
			continue
		}
		for range i {
			l.completeOldest(nil, ConnectionLost("a request or its reply went missing"))
		}
		if m.refusal != nil {
			l.completeOldest(nil, m.refusal)
		} else {
			l.completeOldest(m.data, nil)
		}
		return true
	}
	return false
}

// endSession fails every request and subscription.
func (l *Link) endSession(cause *fault.Error) {
	s := l.session
	l.session = nil
	if s != nil {
		s.live.Store(false)
		s.endSubscriptions(cause)
	}
	for len(l.queue) > 0 {
		l.completeOldest(nil, cause)
	}
}

// fail ends the session. It keeps a serial port open, since opening that again can reset the board.
func (l *Link) fail(cause *fault.Error) {
	if !l.SurvivesReconnect || l.writing || l.closed {
		l.close(cause)
		return
	}
	if p, ok := l.conn.(*port); ok {
		_ = p.ResetOutputBuffer() // a request that was reported as failed must not trickle out later
	}
	l.endSession(cause)
}

func (l *Link) close(cause *fault.Error) {
	if l.closed {
		return
	}
	l.closed = true
	if l.ClosesOnLargeFrame && l.sent > 0 && errors.Is(cause, ErrConnectionLost) {
		l.queue[0].closedOn = true
		l.peer.disablePipelining()
	}
	l.endSession(cause)
	l.watchdog.Stop()
	Signal(l.wake)
	l.Close()
	go l.options.OnClose()
}
