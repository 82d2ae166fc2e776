package aimx

import (
	"bytes"
	"time"
)

// A record is polled if it may be a mailbox, whose messages a subscription would take and a get
// leaves, or if there is no subscription or reader slot left for it. The pause shrinks while values come.
const (
	shortestPoll, longestPoll = 10 * time.Millisecond, 250 * time.Millisecond
	// The spacing bounds the polls of all records together.
	pollSpacing, boardPollSpacing = 2 * time.Millisecond, 50 * time.Millisecond
)

func (f *feed) startPolling() {
	f.unsubscribe()
	f.pollPause = shortestPoll
	f.session.polls++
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
	default:
		value, written, err := s.unwrap(r.result)
		if err != nil {
			f.end(err)
		} else if !bytes.Equal(value, f.last) || written != f.lastStamp {
			f.proven = true
			f.pollPause /= 4
			f.lastStamp = written
			f.deliver(value, time.Time{})
		}
	}
	spacing := pollSpacing
	if s.board {
		spacing = boardPollSpacing
	}
	f.pollPause = max(min(f.pollPause, longestPoll), shortestPoll, time.Duration(s.polls)*spacing)
}
