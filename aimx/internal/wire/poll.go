package wire

import (
	"time"

	"aimpipe/internal/fault"
)

// A record is polled if it may be a mailbox, whose messages a subscription would take and a get
// leaves, or if there is no subscription or reader slot left for it. The pause shrinks while values come.
const (
	shortestPoll, longestPoll = 10 * time.Millisecond, 250 * time.Millisecond
	// The spacing bounds the polls of all records together.
	pollSpacing, boardPollSpacing = 2 * time.Millisecond, 50 * time.Millisecond
)

// PollInstead gives up on a subscription that has brought no value, and polls its record.
func (sub *Subscription) PollInstead() {
	shared := sub.shared
	shared.session.connection.update(func() {
		if shared.isLive() && !shared.proven && !shared.isPolled() {
			shared.startPolling()
		}
	})
}

func (shared *sharedSubscription) isPolled() bool { return shared.pollPause > 0 }

func (shared *sharedSubscription) startPolling() {
	shared.unsubscribe()
	shared.pollPause = shortestPoll
	shared.session.polled++
	shared.poll()
}

func (shared *sharedSubscription) poll() {
	if !shared.isLive() {
		return
	}
	s := shared.session
	s.queue("record.get", s.getParams(shared.topic.Name), func(r *request) {
		shared.lastHeard = time.Now()
		pause := shared.pollPause + shared.pollPause/8
		if shared.takePollReply(r) {
			pause /= 4
		}
		spacing := pollSpacing
		if s.IsBoard {
			spacing = boardPollSpacing
		}
		shared.pollPause = max(min(pause, longestPoll), shortestPoll, time.Duration(s.polled)*spacing)
		time.AfterFunc(shared.pollPause, func() { s.connection.update(shared.poll) })
	})
}

// takePollReply reports whether the reply had a new value.
func (shared *sharedSubscription) takePollReply(r *request) bool {
	s, key := shared.session, shared.topic.Name
	update := Update{Key: key, FromBefore: shared.topic.IsState && shared.delivered == 0}
	if r.err == nil {
		update.Data, update.Stamp, r.err = s.Unwrap(r.result)
	}
	switch {
	case Refused(r.err, "not_found") && s.IsBoard:
		// The get has opened a cursor, and asking again would read from that.
		s.filled.Delete(key)
		shared.end(fault.New(fault.CodeUnreachable, "%q has lost its value, so the board has restarted", key).WithHint("try again"))
	case Refused(r.err, "not_found"):
		shared.last = Update{} // the next value is new, even if it equals the last
		s.connection.closeWhenIdle()
	case r.err != nil:
		shared.endIfFailed(r.err)
	case !shared.isLast(update):
		shared.proven = true
		shared.deliver(update)
		return true
	}
	return false
}
