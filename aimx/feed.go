package aimx

import (
	"bytes"
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
)

// feed is one subscription on the wire, shared by all who listen to that record.
// Its fields and methods need link.mu.
type feed struct {
	session   *session
	record    Record
	id        string
	opened    chan struct{} // closed once the instance has taken or refused the subscription
	err       error         // why the feed ended
	refusal   *refusal
	listeners map[*Subscription]struct{}

	seq     uint64
	last    json.RawMessage
	heard   time.Time
	renewed bool // the next value may be a single_latest's current one again

	// Once counted, produced is the ring's own count of values at about countedSeq.
	counted              bool
	produced, countedSeq uint64
}

// join adds a listener to the record's feed, and opens the feed if there is none.
func (s *session) join(ctx context.Context, r Record) (*Subscription, error) {
	l := s.link
	l.mu.Lock()
	defer l.mu.Unlock()
	f := s.feeds[r.Key]
	if f == nil {
		l.mu.Unlock()
		err := s.takeSlot(ctx)
		l.mu.Lock()
		if err != nil {
			return nil, err
		}
		if f = s.feeds[r.Key]; f != nil {
			<-s.slots
		}
	}
	sub := &Subscription{ready: make(chan struct{}, 1)}
	if f != nil {
		sub.feed, f.listeners[sub] = f, struct{}{}
		if r.Buffer == SingleLatest && f.last != nil {
			sub.push(Value{time.Now(), f.last})
		}
		return sub, nil
	}
	sub.feed = &feed{session: s, record: r, opened: make(chan struct{}), heard: time.Now(),
		listeners: map[*Subscription]struct{}{sub: {}}}
	s.feeds[r.Key] = sub.feed
	sub.feed.open()
	l.flush()
	return sub, nil
}

func (s *session) takeSlot(ctx context.Context) error {
	// Reads of quiet rings each hold a slot for seconds, so be patient while slots change hands.
	for patience := max(s.link.timeout, 4*time.Second); ; {
		turnover := s.turnover.Load()
		select {
		case s.slots <- struct{}{}:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(patience):
		}
		if s.turnover.Load() == turnover {
			return errorf(Limit, "%d records of this instance are being drained or watched, which is the limit", cap(s.slots)).
				WithHint("watch fewer records at once; a drain closes after 10 idle minutes")
		}
	}
}

func (f *feed) open() {
	s := f.session
	opened := func(r *request) {
		defer close(f.opened)
		if r.err == nil && !s.tagged {
			f.id = gjson.GetBytes(r.result, "subscription_id").Str
			s.subs[f.id] = f
		}
		f.settle(r)
		if len(f.listeners) == 0 {
			f.end(nil)
		}
	}
	if s.tagged {
		s.barrier(opened, f.subscribeAnew())
		return
	}
	// Later wires start with the current value. 1.0 has to be asked for it, and asked again
	// for one written just before the subscription began.
	f.askCurrent(false)
	s.queue("record.subscribe", append(object("name", f.record.Key), '}'), opened)
	f.askCurrent(true)
}

func (f *feed) askCurrent(subscribed bool) {
	if f.record.Buffer != SingleLatest {
		return
	}
	f.session.queue("record.get", f.session.getParams(f.record.Key), func(r *request) {
		if r.err == nil && f.seq == 0 && !bytes.Equal(r.result, f.last) {
			f.deliver(r.result, 0)
			f.renewed = subscribed
		}
	})
}

func (f *feed) subscribeAnew() []byte {
	f.id, f.seq, f.heard = strconv.FormatUint(f.session.link.newID(), 10), 0, time.Now()
	f.session.subs[f.id] = f
	return subFrame(f.id, f.record.Key)
}

// settle ends the feed if the request that subscribed it failed.
func (f *feed) settle(r *request) {
	err := r.err
	if f.refusal != nil {
		err = f.refusal
	}
	switch {
	case err == nil:
	case refused(err, "internal", "internal_error"):
		f.end(remoteAccessOff(f.record.Key))
	case refused(err, "denied", "too_many_subscriptions"):
		f.end(errorf(Limit, "the instance allows no more subscriptions").WithHint("watch fewer records at once"))
	default:
		f.end(unexpected(err))
	}
}

// renew replaces a subscription that the instance may have lost.
func (f *feed) renew() *request {
	s, old := f.session, f.id
	f.doubt()
	f.counted = false
	f.renewed = f.record.Buffer == SingleLatest
	delete(s.subs, old)
	return s.barrier(f.settle, unsubFrame(old), f.subscribeAnew())
}

func (f *feed) receive(m message) {
	var gap uint64
	if m.seq > f.seq {
		gap = m.seq - f.seq - 1
	} else {
		f.doubt()
	}
	f.seq, f.heard = m.seq, time.Now()
	repeated := f.renewed && bytes.Equal(m.data, f.last)
	f.renewed = false
	if !repeated {
		f.deliver(m.data, gap)
	}
}

func (f *feed) deliver(data json.RawMessage, gap uint64) {
	f.last = data
	value := Value{time.Now(), data}
	for sub := range f.listeners {
		sub.lost += gap
		sub.push(value)
	}
}

// doubt records that values may have been lost uncounted.
func (f *feed) doubt() {
	for sub := range f.listeners {
		sub.doubted = true
	}
}

func (s *session) doubtFeeds() {
	for _, f := range s.subs {
		f.doubt()
	}
}

func (f *feed) leave(sub *Subscription) {
	delete(f.listeners, sub)
	select {
	case <-f.opened:
		if len(f.listeners) == 0 {
			f.end(nil)
		}
	default: // open ends it, once it knows what to unsubscribe from
	}
}

// end unsubscribes, and tells any listeners the cause.
func (f *feed) end(cause error) {
	s, l := f.session, f.session.link
	if s.feeds[f.record.Key] != f {
		return
	}
	delete(s.feeds, f.record.Key)
	delete(s.subs, f.id)
	f.err = cause
	for sub := range f.listeners {
		sub.signal()
	}
	switch {
	case f.id == "" || l.closed:
	case l.session != s:
		// The serial session has failed, but the board may be alive and still sending.
		l.loose = l.codec.Append(append(l.loose, serialReset...), unsubFrame(f.id))
	case s.tagged:
		s.barrier(nil, unsubFrame(f.id))
	default:
		s.queue("record.unsubscribe", append(object("subscription_id", f.id), '}'), nil)
	}
	l.kick()
	s.turnover.Add(1)
	<-s.slots
}

func (s *session) endFeeds(cause error) {
	for _, f := range s.feeds {
		f.end(cause)
	}
}
