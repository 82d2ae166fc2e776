package aimx

import (
	"bytes"
	"cmp"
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
	slotted   bool    // it holds one of session.slots
	repeats   repeats // of a wildcard
	// snaps takes the current values, if the feed is only a glimpse.
	snaps map[string]json.RawMessage
	// pollPause is set if the record is polled in place of a subscription.
	pollPause time.Duration

	seq       uint64
	last      json.RawMessage
	lastStamp stamp
	heard     time.Time
	// How many values there have been, when the last, and the longest time between two.
	values       int
	delivered    time.Time
	longestPause time.Duration
	proven       bool // a value has come, so the instance did have a reader for us
	renewed      bool // the next value may be a single_latest's current one again

	// Once counted, produced is the ring's own count of values at about countedSeq.
	counted              bool
	produced, countedSeq uint64
	// misses is how often in a row the count rose and no value came.
	misses int
}

// join makes sub a listener of its record's feed, and opens the feed if there is none.
func (s *session) join(ctx context.Context, sub *Subscription, heap int) (err error) {
	r := sub.record
	slotted := false
	listen := func() {
		f := s.feeds[r.Key]
		if f == nil && (slotted || r.polls()) {
			if full := s.checkHeap(heap, "a request beside one more subscription", requestCost); full != nil && slotted {
				err = full
				return
			}
			f = &feed{session: s, record: r, slotted: slotted, opened: make(chan struct{}), heard: time.Now(), listeners: map[*Subscription]struct{}{}}
			s.feeds[r.Key], slotted = f, false
			defer f.open()
		}
		if f != nil {
			f.add(sub)
		}
	}
	s.link.update(listen)
	if sub.feed != nil {
		return nil
	}
	if err := s.takeSlot(ctx); err != nil {
		return err
	}
	slotted = true
	s.link.update(listen)
	if slotted { // no feed has taken it over
		<-s.slots
	}
	return err
}

func (f *feed) add(sub *Subscription) {
	sub.feed, f.listeners[sub] = f, struct{}{}
	if f.record.hasCurrent() && f.last != nil {
		sub.push(f.record.Key, f.last, time.Time{})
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
	case f.record.polls():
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
			f.deliver(r.result, time.Time{})
			f.renewed = subscribed
		}
	})
}

func (f *feed) subscribeAnew() []byte {
	f.id, f.seq, f.heard = strconv.FormatUint(f.session.link.newID(), 10), 0, time.Now()
	f.session.subs[f.id] = f
	return subFrame(f.id, cmp.Or(f.record.pattern, f.record.Key))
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
	f.renewed = f.record.hasCurrent()
	f.unsubscribe()
	return f.session.readerChange(func(r *request) {
		f.doubt() // the first may have gone into a batch that was taken meanwhile
		f.settle(r)
	}, f.subscribeAnew())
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
	if f.record.pattern != "" {
		f.receiveMatch(m, gap)
		return
	}
	if f.session.board && f.record.Buffer == SingleLatest {
		f.session.peekable.Store(f.record.Key, true)
	}
	if gap > 0 {
		f.missed(gap, errOverrun)
	}
	repeated := f.renewed && bytes.Equal(m.data, f.last) && m.stamp == f.lastStamp
	f.renewed, f.lastStamp = false, m.stamp
	if !repeated && !past(m, f.record) {
		f.deliver(m.data, m.sent)
	}
}

var errOverrun = errorf(Limit, "they came faster than the connection took them")

// past reports whether m is the last value from before, which a WebSocket also sends for a ring or a mailbox.
func past(m message, r Record) bool { return m.kind == snap && !r.hasCurrent() }

func (f *feed) receiveMatch(m message, gap uint64) {
	repeated := false
	if m.kind == snap && !f.session.topics {
		f.repeats.expect(m)
	} else {
		repeated, gap = f.repeats.sift(m, gap)
	}
	if gap > 0 {
		f.missed(gap, errOverrun)
	}
	for sub := range f.listeners {
		if r, wanted := sub.only[m.topic]; wanted && !repeated && !past(m, r) {
			sub.push(r.Key, m.data, m.sent)
		}
	}
}

func (f *feed) deliver(data json.RawMessage, sent time.Time) {
	if f.values > 0 {
		f.longestPause = max(f.longestPause, time.Since(f.delivered))
	}
	f.last, f.delivered = data, time.Now()
	f.values++
	for sub := range f.listeners {
		sub.push(f.record.Key, data, sent)
	}
}

// missed marks a gap of so many values, or of an unknown number if that is 0.
func (f *feed) missed(lost uint64, cause error) {
	e := Event{Kind: Missed, Lost: lost, Cause: cause}
	if f.record.pattern == "" { // a wildcard has one count for all its records
		e.Key = f.record.Key
	}
	for sub := range f.listeners {
		sub.queue.add(e)
	}
}

// doubt records that values may have been lost uncounted.
func (f *feed) doubt() {
	for sub := range f.listeners {
		sub.queue.doubt()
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
		signal(sub.ready)
		signal(sub.onEnd)
	}
	f.unsubscribe()
	if f.pollPause > 0 {
		s.polls--
	}
	if f.slotted {
		s.turnover.Add(1)
		<-s.slots
	}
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
