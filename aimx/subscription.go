package aimx

import (
	"encoding/json"
	"sync/atomic"
	"time"
)

// Value is a record's value, and when it reached us or was stored.
type Value struct {
	At   time.Time
	Data json.RawMessage
}

// Batch is what a [Subscription] has received since the last one.
type Batch struct {
	Values []Value // oldest first
	// Lost counts the values known to be missing. It is the whole loss only if Exact, which needs
	// a ring on AimX 3.0 or later and an unbroken connection. Values lost after the newest one
	// received show in a later batch, or after [Subscription.Check].
	Lost  uint64
	Exact bool
	// Ended is why no more will come. It is set once the last value has been taken.
	Ended error
}

// Subscription collects one record's values until its connection ends. One of a single_latest
// record starts with the current value. A [Follower] takes many records, and outlasts connections.
type Subscription struct {
	client Client
	record Record
	feed   *feed
	queue  *queue // its own, or its follower's
	// ready is signalled at a value and at the end, and onEnd, if there is one, at the end.
	ready, onEnd chan struct{}
	// only holds the keys that a wildcard is for.
	only map[string]Record

	got        atomic.Bool // a value has come since the last Take
	knownEmpty atomic.Bool // a probe found no value, so silence is to be expected
}

func newSubscription(r Record) *Subscription {
	q := newQueue()
	return &Subscription{record: r, queue: q, ready: q.ready}
}

// Ready delivers a signal after values have arrived or the subscription has ended.
func (s *Subscription) Ready() <-chan struct{} { return s.ready }

func (s *Subscription) push(key string, data json.RawMessage, sent time.Time) {
	s.queue.add(Event{Kind: Arrived, Key: key, Value: Value{Data: data}, Sent: sent})
	s.got.Store(true)
	signal(s.ready)
}

// standing is how a subscription is doing.
type standing struct {
	ended  error
	polled bool
	// counted is set if every lost value is counted, as long as nothing goes wrong.
	counted bool
	// doubt, if set, says why its values are no proof that the record produced nothing else.
	doubt string
	// silent is how long nothing has come, and usualSilence how long that may be by its habit.
	silent, usualSilence time.Duration
}

func (s *Subscription) standing() (now standing) {
	f, on := s.feed, s.feed.session
	var proven, heard bool
	on.link.update(func() {
		now, proven = standing{ended: f.err, polled: f.pollPause > 0, silent: time.Since(f.heard), usualSilence: f.usualSilence()}, f.proven
		heard = f.seq > 0
	})
	switch {
	case on.board && now.polled:
		now.doubt = "the board has no free reader slot for it, so it is polled, and values in between are missed"
	case proven || now.ended != nil || s.only != nil:
	case on.board && !s.knownEmpty.Load():
		now.doubt = "could not tell whether it is quiet or the board has no free reader slot for it"
	case on.topics:
		now.doubt = "could not tell whether it is quiet or goes out under another topic"
	}
	// A WebSocket's count begins after the connector's own reader.
	now.counted = on.tagged && !on.topics && s.record.Buffer == Ring && !now.polled && now.doubt == "" && now.ended == nil
	if on.board && !heard {
		now.counted = false // a renewal may have found no free slot
	}
	return now
}

// Take removes and returns the oldest values held: at most limit, or all if limit is 0.
func (s *Subscription) Take(limit int) (b Batch) {
	now := s.standing() // first, so that no value comes after the end
	s.got.Store(false)
	events, exact, more := s.queue.take(limit)
	for _, e := range events {
		b.Lost += e.Lost
		if e.Kind == Arrived {
			b.Values = append(b.Values, e.Value)
		}
	}
	b.Exact = exact && now.counted
	if !more {
		b.Ended = now.ended
	}
	return b
}

// Close stops collecting. Values already held can still be taken.
func (s *Subscription) Close() {
	s.leave()
	s.queue.close()
}

func (s *Subscription) leave() {
	if f := s.feed; f != nil {
		f.session.link.update(func() { f.leave(s) })
	}
}
