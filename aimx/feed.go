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
// Its fields and methods are for use within link.update.
type feed struct {
	session   *session
	record    Record
	id        string
	opened    chan struct{} // closed once the instance has taken or refused the subscription
	err       error         // why the feed ended
	refusal   *refusal
	listeners map[*Subscription]struct{}
	// snaps takes the current values, if the feed is only a glimpse.
	snaps map[string]json.RawMessage
	// pollPause is set if the record is polled in place of a subscription.
	pollPause time.Duration

	seq     uint64
	last    json.RawMessage
	heard   time.Time
	proven  bool // a value has come, so the instance did have a reader for us
	renewed bool // the next value may be a single_latest's current one again

	// Once counted, produced is the ring's own count of values at about countedSeq.
	counted              bool
	produced, countedSeq uint64
	// misses is how often in a row the count rose and no value came.
	misses int
}

// join makes sub a listener of its record's feed, and opens the feed if there is none.
func (s *session) join(ctx context.Context, sub *Subscription) (f *feed, err error) {
	r := sub.record
	listen := func() {
		f = s.feeds[r.Key]
		if f != nil {
			f.add(sub)
		}
	}
	s.link.update(listen)
	if f != nil {
		return f, nil
	}
	if err := s.takeSlot(ctx); err != nil {
		return nil, err
	}
	s.link.update(func() {
		listen()
		if f == nil {
			err = sub.client.checkHeap(s, "a request beside one more subscription", requestCost)
		}
		if f != nil || err != nil {
			<-s.slots
			return
		}
		f = &feed{session: s, record: r, opened: make(chan struct{}), heard: time.Now(), listeners: map[*Subscription]struct{}{}}
		s.feeds[r.Key] = f
		f.add(sub)
		f.open()
	})
	return f, err
}

func (f *feed) add(sub *Subscription) {
	f.listeners[sub] = struct{}{}
	sub.attach(f)
	if f.record.Buffer != Ring && f.last != nil {
		sub.push(Value{time.Now(), f.last}, 0)
	}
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

// readerChange is a barrier after frames that open or close a reader. A board frees a reader only
// once it has no frame left to read, so there they wait for the line to be idle.
func (s *session) readerChange(then func(*request), frames ...[]byte) *request {
	r := s.barrier(then, frames...)
	r.afterPause = s.board
	return r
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
	switch {
	case f.record.unlisted:
		f.startPolling()
		s.barrier(opened)
	case s.tagged:
		s.readerChange(opened, f.subscribeAnew())
	default:
		// Later wires start with the current value. 1.0 has to be asked for it, and asked again
		// for one written just before the subscription began.
		f.askCurrent(false)
		s.queue("record.subscribe", append(object("name", f.record.Key), '}'), opened)
		f.askCurrent(true)
	}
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
	case refused(err, "denied") && f.session.topics:
		f.end(topicDenied(f.record.Key))
	case refused(err, "denied", "too_many_subscriptions"):
		f.end(errorf(Limit, "the instance allows no more subscriptions").WithHint("watch fewer records at once"))
	default:
		f.end(unexpected(err))
	}
}

// renew replaces a subscription that the instance may have lost.
func (f *feed) renew() *request {
	f.doubt()
	f.counted = false
	f.renewed = f.record.Buffer != Ring
	f.unsubscribe()
	return f.session.readerChange(f.settle, f.subscribeAnew())
}

func (f *feed) receive(m message) {
	if f.snaps != nil {
		f.snaps[m.topic] = m.data
		return
	}
	var gap uint64
	if m.seq > f.seq {
		gap = m.seq - f.seq - 1
	} else {
		f.doubt()
	}
	f.seq, f.heard, f.proven, f.misses = m.seq, time.Now(), true, 0
	if f.session.board && f.record.Buffer == SingleLatest {
		f.session.peekable.Store(f.record.Key, true)
	}
	repeated := f.renewed && bytes.Equal(m.data, f.last)
	past := m.kind == snap && f.record.Buffer != SingleLatest && f.record.Buffer != UnknownBuffer
	f.renewed = false
	if !repeated && !past {
		f.deliver(m.data, gap)
	}
}

func (f *feed) deliver(data json.RawMessage, gap uint64) {
	f.last = data
	value := Value{time.Now(), data}
	for sub := range f.listeners {
		sub.push(value, gap)
	}
}

// doubt records that values may have been lost uncounted.
func (f *feed) doubt() {
	for sub := range f.listeners {
		sub.doubt("")
	}
}

func (s *session) doubtFeeds() {
	for _, f := range s.subs {
		f.doubt()
	}
}

func (f *feed) leave(sub *Subscription) {
	delete(f.listeners, sub)
	// Until it is open, it does not know what to unsubscribe from, and open ends it.
	if isClosed(f.opened) && len(f.listeners) == 0 {
		f.end(nil)
	}
}

func (f *feed) live() bool { return f.session.feeds[f.record.Key] == f }

// end unsubscribes, and tells any listeners the cause.
func (f *feed) end(cause error) {
	s := f.session
	if !f.live() {
		return
	}
	delete(s.feeds, f.record.Key)
	f.err = cause
	for sub := range f.listeners {
		sub.feedEnded(f)
	}
	f.unsubscribe()
	s.turnover.Add(1)
	<-s.slots
}

func (f *feed) unsubscribe() {
	s, l, id := f.session, f.session.link, f.id
	delete(s.subs, id)
	f.id = ""
	switch {
	case id == "" || l.closed:
	case l.session != s:
		// The serial session has failed, but the board may be alive and still sending.
		l.loose = l.codec.Append(append(l.loose, serialReset...), unsubFrame(id))
	case s.tagged:
		s.barrier(nil, unsubFrame(id))
	default:
		s.queue("record.unsubscribe", append(object("subscription_id", id), '}'), nil)
	}
}

func (s *session) endFeeds(cause error) {
	for _, f := range s.feeds {
		f.end(cause)
	}
}
