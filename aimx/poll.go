package aimx

import (
	"bytes"
	"time"
)

// A record is polled if it may be a mailbox, whose messages a subscription would take and a get
// leaves, or if a board has no reader slot for it. The pause shrinks while values come.
const (
	shortestPoll      = 10 * time.Millisecond
	shortestBoardPoll = 50 * time.Millisecond
	longestPoll       = 250 * time.Millisecond
)

func (f *feed) startPolling() {
	f.unsubscribe()
	f.pollPause = shortestPoll
	f.poll()
}

func (f *feed) poll() {
	s := f.session
	if !f.live() {
		return
	}
	s.queue("record.get", s.getParams(f.record.Key), func(r *request) {
		f.polled(r)
		time.AfterFunc(f.pollPause, func() { s.link.update(f.poll) })
	})
}

func (f *feed) polled(r *request) {
	s := f.session
	f.heard = time.Now()
	f.pollPause += f.pollPause / 8
	switch {
	case refused(r.err, "not_found") && s.board:
		// Asking again would be asking a cursor.
		s.peekable.Delete(f.record.Key)
		f.end(errorf(Unreachable, "%q has lost its value, so the board has restarted", f.record.Key).WithHint("try again"))
	case refused(r.err, "not_found"):
		f.last = nil // the next value is new, even if it is equal
		s.link.noteCursor()
	case r.err != nil:
		f.settle(r)
	case !bytes.Equal(r.result, f.last):
		f.proven = true
		f.pollPause /= 4
		f.deliver(r.result, 0)
	}
	f.pollPause = min(max(f.pollPause, shortestPoll), longestPoll)
	if s.board {
		f.pollPause = max(f.pollPause, shortestBoardPoll)
	}
}
