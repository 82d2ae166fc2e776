package aimx

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"time"

	"aimpipe/aimx/internal/frame"
	"aimpipe/internal/fault"
)

// Read counts the bytes of the frame under way, which on a slow line extend its deadline.
func (l *link) Read(p []byte) (int, error) {
	n, err := l.transport.Read(p)
	l.partial.Add(int64(n))
	if l.board && n > 0 {
		l.quotes.Add(int64(bytes.Count(p[:n], []byte{'"'})))
	}
	return n, err
}

// replyBegan tells a reply that broke off from silence, and from what a board prints as it panics.
func (l *link) replyBegan() bool { return l.quotes.Load() >= 12 }

func (l *link) readLoop() {
	r := bufio.NewReaderSize(l, 32<<10)
	for open := true; open; {
		payload, err := l.codec.Read(r, maxFrame)
		l.partial.Store(0)
		m, ok := decode(payload)
		if ok && l.board {
			ahead, _ := r.Peek(r.Buffered())
			l.quotes.Store(int64(bytes.Count(ahead, []byte{'"'})))
		}
		l.update(func() {
			if ok && l.overdue != "" && m.id == l.overdueID {
				l.peer.answered(l.overdue)
			}
			switch {
			case errors.Is(err, frame.ErrTooLarge):
				l.close(errorf(Limit, "the instance sent a frame over the limit of 64 MiB").
					WithHint("ask for less at a time, and check that this is an AimX server"))
			case errors.Is(err, io.EOF):
				l.close(connectionLost("the instance closed it"))
			case err != nil:
				l.close(connectionLost(osCause(err)))
			case l.session == nil:
			case ok:
				l.session.receive(m)
			case l.lossy:
				l.session.doubtFeeds() // noise: a boot message, or what is left of a value
			default:
				l.close(connectionLost("the instance sent something that is not AimX"))
			}
			open = !l.closed
		})
	}
}

func (l *link) writeLoop() {
	var buf []byte
	for open := true; open; {
		<-l.wake
		l.update(func() {
			if l.due() {
				buf = l.takeDue(buf)
			}
			open = !l.closed
		})
		l.transmit(buf)
		buf = buf[:0]
		if cap(buf) > 64<<10 {
			buf = nil
		}
	}
}

// check is the watchdog. It never sleeps longer than the timeout, so no request has to set a timer.
func (l *link) check() {
	idle := l.idle
	if l.cursor {
		idle = cursorLinger
	}
	waited, next := time.Since(l.since), min(l.timeout, idle)
	left := l.timeout + l.wireTime(int64(l.inFlight)+l.partial.Load()) - waited
	switch {
	case l.closed:
	case len(l.queue) > 0 && left > 0:
		next = min(next, left)
	case len(l.queue) > 0:
		l.fail(l.noReply())
	case waited >= idle && (l.session == nil || len(l.session.feeds) == 0):
		l.close(connectionLost("it was idle"))
	}
	if !l.closed {
		l.watchdog.Reset(next)
	}
}

func (l *link) noReply() *Error {
	e := errorf(Timeout, "no reply within %s", l.timeout).Because(fault.ErrSilent)
	if l.lasting {
		return e.WithHint("after a panic or an error on its line a board is silent until it is reset; if it is only busy, allow more with --timeout")
	}
	return e.WithHint("the instance may be hung or busy; check it, or allow more with --timeout")
}
