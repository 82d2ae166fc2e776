package aimx

import (
	"bufio"
	"errors"
	"io"
	"time"

	"aimpipe/aimx/internal/frame"
)

// Read counts the bytes of the frame under way, which on a slow line extend its deadline.
func (l *link) Read(p []byte) (int, error) {
	n, err := l.transport.Read(p)
	l.partial.Add(int64(n))
	return n, err
}

func (l *link) readLoop() {
	r := bufio.NewReaderSize(l, 32<<10)
	for open := true; open; {
		payload, err := l.codec.Read(r, maxFrame)
		l.partial.Store(0)
		m, ok := decode(payload)
		l.mu.Lock()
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
		case l.port != nil:
			l.session.doubtFeeds() // noise: a boot message, or what is left of a value
		default:
			l.close(connectionLost("the instance sent something that is not AimX"))
		}
		open = !l.closed
		l.mu.Unlock()
	}
}

func (l *link) writeLoop() {
	var buf []byte
	for range l.wake {
		l.mu.Lock()
		if !l.closed && !l.writing {
			buf = l.write(buf)
		}
		closed := l.closed
		l.mu.Unlock()
		if closed {
			return
		}
		if cap(buf) > 64<<10 {
			buf = nil
		}
	}
}

// check is the watchdog. It never sleeps longer than the timeout, so no request has to set a timer.
func (l *link) check() {
	l.mu.Lock()
	defer l.mu.Unlock()
	idle := l.idle
	if l.cursor {
		idle = cursorLinger
	}
	waited, next := time.Since(l.since), min(l.timeout, idle)
	switch {
	case l.closed:
	case len(l.queue) > 0:
		if left := l.timeout + l.wireTime(int64(l.inFlight)+l.partial.Load()) - waited; left > 0 {
			next = min(next, left)
			break
		}
		l.fail(errorf(Timeout, "no reply within %s", l.timeout).
			WithHint("the instance may be hung or busy; check it, or allow more with --timeout"))
	case waited >= idle && (l.session == nil || len(l.session.feeds) == 0):
		l.close(connectionLost("it was idle"))
	}
	if !l.closed {
		l.watchdog.Reset(next)
	}
}
