package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"time"

	"aimpipe/aimx/internal/frame"
	"aimpipe/internal/fault"
)

// quotesOfAReply is how many quote marks show that a board began a reply. The start of every
// reply has that many, and the message that a board prints as it panics has only a few.
const quotesOfAReply = 12

// countingReader counts the bytes of the frame under way, which on a slow line extend its deadline.
type countingReader struct{ link *Link }

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.link.conn.Read(p)
	r.link.partialBytes.Add(int64(n))
	if r.link.IsBoard && n > 0 {
		r.link.partialQuotes.Add(int64(bytes.Count(p[:n], []byte{'"'})))
	}
	return n, err
}

// replyBegan tells a board's reply that broke off from silence, and from a panic message.
func (l *Link) replyBegan() bool { return l.partialQuotes.Load() >= quotesOfAReply }

func (l *Link) readLoop() {
	r := bufio.NewReaderSize(countingReader{l}, 32<<10)
	for open := true; open; {
		payload, err := l.codec.Read(r, maxFrame)
		l.partialBytes.Store(0)
		m, ok := decode(payload)
		if ok && l.IsBoard {
			ahead, _ := r.Peek(r.Buffered())
			l.partialQuotes.Store(int64(bytes.Count(ahead, []byte{'"'})))
		}
		l.update(func() {
			if err != nil {
				l.close(readError(err))
			} else {
				l.receive(m, ok)
			}
			open = !l.closed
		})
	}
}

func readError(err error) *fault.Error {
	switch {
	case errors.Is(err, frame.ErrTooLarge):
		return fault.New(fault.CodeLimit, "the instance sent a frame over the limit of 64 MiB").
			WithHint("ask for less at a time, and check that this is an AimX server")
	case errors.Is(err, io.EOF):
		return ConnectionLost("the instance closed it")
	}
	return ConnectionLost(osCause(err))
}

// receive takes one frame from the instance, within update.
func (l *Link) receive(m message, isAimX bool) {
	if isAimX && l.overdue != "" && m.id == l.overdueID {
		l.peer.noteAnswered(l.overdue)
	}
	if l.session == nil {
		return
	}
	switch {
	case isAimX:
		l.session.receive(m)
	case l.Lossy:
		// The noise may be a boot message, or what is left of a value.
		for _, shared := range l.session.byID {
			shared.markLossUnknown()
		}
	default:
		l.close(ConnectionLost("the instance sent something that is not AimX"))
	}
}

func (l *Link) writeLoop() {
	const keptBuffer = 64 << 10
	var buf []byte
	for open := true; open; {
		<-l.wake
		l.update(func() {
			if l.hasFramesDue() {
				buf = l.takeFramesDue(buf)
			}
			open = !l.closed
		})
		l.transmit(buf)
		buf = buf[:0]
		if cap(buf) > keptBuffer {
			buf = nil
		}
	}
}

// checkDeadlines fails the session if the oldest request is overdue, and closes an idle link. It
// runs within update, at least once in every timeout, so that no request has to set a timer.
func (l *Link) checkDeadlines() {
	idle := l.options.Idle
	if l.hasCursor {
		idle = cursorLinger
	}
	waited := time.Since(l.since)
	left := l.options.Timeout + l.lineTime(int64(l.sentBytes)+l.partialBytes.Load()) - waited
	next := min(l.options.Timeout, idle)
	switch {
	case len(l.queue) > 0 && left > 0:
		next = min(next, left)
	case len(l.queue) > 0:
		l.fail(l.noReply())
	case waited >= idle && (l.session == nil || len(l.session.byTopic) == 0):
		l.close(ConnectionLost("it was idle"))
	}
	if !l.closed {
		l.watchdog.Reset(next)
	}
}

func (l *Link) noReply() *fault.Error {
	e := fault.New(fault.CodeTimeout, "no reply within %s", l.options.Timeout).Because(fault.ErrSilent)
	if l.IsBoard {
		return e.WithHint("after a panic or an error on its line a board is silent until it is reset; if it is only busy, allow more with --timeout")
	}
	return e.WithHint("the instance may be hung or busy; check it, or allow more with --timeout")
}
