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
type countingReader struct{ connection *Connection }

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.connection.conn.Read(p)
	r.connection.partialBytes.Add(int64(n))
	if r.connection.IsBoard && n > 0 {
		r.connection.partialQuotes.Add(int64(bytes.Count(p[:n], []byte{'"'})))
	}
	return n, err
}

// replyBegan tells a board's reply that broke off from silence, and from a panic message.
func (c *Connection) replyBegan() bool { return c.partialQuotes.Load() >= quotesOfAReply }

func (c *Connection) readLoop() {
	r := bufio.NewReaderSize(countingReader{c}, 32<<10)
	for open := true; open; {
		payload, err := c.codec.Read(r, maxFrame)
		c.partialBytes.Store(0)
		m, ok := decode(payload)
		if ok && c.IsBoard {
			ahead, _ := r.Peek(r.Buffered())
			c.partialQuotes.Store(int64(bytes.Count(ahead, []byte{'"'})))
		}
		c.update(func() {
			if err != nil {
				c.close(readError(err))
			} else {
				c.receive(m, ok)
			}
			open = !c.closed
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
func (c *Connection) receive(m message, isAimX bool) {
	if isAimX && c.overdue != "" && m.id == c.overdueID {
		c.peer.noteAnswered(c.overdue)
	}
	if c.session == nil {
		return
	}
	switch {
	case isAimX:
		c.session.receive(m)
	case c.lossy:
		// The noise may be a boot message, or what is left of a value.
		for _, shared := range c.session.byID {
			shared.markLossUnknown()
		}
	default:
		c.close(ConnectionLost("the instance sent something that is not AimX"))
	}
}

func (c *Connection) writeLoop() {
	const keptBuffer = 64 << 10
	var buf []byte
	for open := true; open; {
		<-c.wake
		c.update(func() {
			if c.hasFramesDue() {
				buf = c.takeFramesDue(buf)
			}
			open = !c.closed
		})
		c.transmit(buf)
		buf = buf[:0]
		if cap(buf) > keptBuffer {
			buf = nil
		}
	}
}

// checkDeadlines fails the session if the oldest request is overdue, and closes an idle connection. It
// runs within update, at least once in every timeout, so that no request has to set a timer.
func (c *Connection) checkDeadlines() {
	idle := c.options.Idle
	if c.hasCursor {
		idle = cursorLinger
	}
	waited := time.Since(c.since)
	left := c.options.Timeout + c.lineTime(int64(c.sentBytes)+c.partialBytes.Load()) - waited
	next := min(c.options.Timeout, idle)
	switch {
	case len(c.queue) > 0 && left > 0:
		next = min(next, left)
	case len(c.queue) > 0:
		c.fail(c.noReply())
	case waited >= idle && (c.session == nil || len(c.session.byTopic) == 0):
		c.close(ConnectionLost("it was idle"))
	}
	if !c.closed {
		c.watchdog.Reset(next)
	}
}

func (c *Connection) noReply() *fault.Error {
	e := fault.New(fault.CodeTimeout, "no reply within %s", c.options.Timeout).Because(fault.ErrSilent)
	if c.IsBoard {
		return e.WithHint("after a panic or an error on its line a board is silent until it is reset; if it is only busy, allow more with --timeout")
	}
	return e.WithHint("the instance may be hung or busy; check it, or allow more with --timeout")
}
