package aimx

import (
	"maps"
	"slices"
	"sync"
	"time"

	"aimpipe/internal/memory"
)

// What one subscription or follower holds before it drops its oldest values.
const (
	maxHeldValues = 100_000
	maxHeldBytes  = 32 << 20
	// fewBytes may be held even when memory is short.
	fewBytes      = 64 << 10
	eventOverhead = 128
	// maxHeldBreaks is how many outlast the values around them.
	maxHeldBreaks = 1000
)

var errNotTaken = errorf(Limit, "they were not taken before newer ones needed the room")

// queue holds events on our side, so that the instance never waits for us. It may be used within link.update.
type queue struct {
	ready chan struct{}
	made  time.Time

	mu      sync.Mutex
	next    *queue // takes the events, once there is one
	events  []Event
	account memory.Account
	// What was pushed out of events: the values, counted by key, and the breaks between them.
	dropped   map[string]uint64
	droppedAt time.Time
	breaks    []Event
	newest    time.Time
	inexact   bool
	closed    bool
}

func newQueue() *queue {
	return &queue{ready: make(chan struct{}, 1), made: time.Now(), dropped: map[string]uint64{}}
}

func signal(ready chan struct{}) {
	select {
	case ready <- struct{}{}:
	default:
	}
}

// passTo moves all that is held and all that will come to next, after first events that get the time when q was made.
func (q *queue) passTo(next *queue, first ...Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range first {
		e.At = q.made
		next.add(e)
	}
	if q.inexact {
		next.doubt()
	}
	for key, lost := range q.dropped {
		next.add(Event{Kind: Missed, Key: key, Value: Value{At: q.made}, Lost: lost, Cause: errNotTaken})
	}
	q.account.ReleaseAll()
	for _, e := range q.events {
		next.add(e)
	}
	q.events, q.next = nil, next
}

// add gives e the present time unless it has one.
func (q *queue) add(e Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.next != nil {
		q.next.add(e)
	}
	if q.closed || q.next != nil {
		return
	}
	defer signal(q.ready)
	if e.At.IsZero() {
		e.At = time.Now()
	}
	q.newest = e.At
	q.inexact = q.inexact || e.Kind != Arrived && e.Lost == 0
	for !q.reserve(len(e.Data) + eventOverhead) {
		if len(q.events) == 0 {
			q.drop(e)
			return
		}
		q.drop(q.events[0])
		q.remove(1)
	}
	q.events = append(q.events, e)
}

func (q *queue) drop(e Event) {
	q.droppedAt = e.At
	switch {
	case e.Kind == Arrived:
		q.dropped[e.Key]++
	case e.Lost > 0:
		q.dropped[e.Key] += e.Lost
	default:
		q.breaks = append(q.breaks[max(0, len(q.breaks)+1-maxHeldBreaks):], e)
	}
}

// reserve leaves half of the memory to calls, since nobody may ever come for a drain's values.
func (q *queue) reserve(size int) bool {
	after := q.account.Held() + size
	crowded := after > fewBytes && memory.Used()+size > memory.Room()/2
	if len(q.events) > 0 && (len(q.events) >= maxHeldValues || after > maxHeldBytes || crowded) {
		return false
	}
	return q.account.Reserve(size) == nil
}

// remove lets go of the oldest n events.
func (q *queue) remove(n int) {
	size := n * eventOverhead
	for _, e := range q.events[:n] {
		size += len(e.Data)
	}
	if !q.closed {
		q.account.Release(size)
	}
	clear(q.events[:n])
	q.events = q.events[n:]
}

// doubt records that values may have been lost uncounted.
func (q *queue) doubt() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.inexact = true
	if q.next != nil {
		q.next.doubt()
	}
}

func (q *queue) newestAt() time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.newest
}

// take removes the oldest events, up to limit values or all if limit is 0.
func (q *queue) take(limit int) (events []Event, exact, more bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := 0
	for values := 0; n < len(q.events) && (limit == 0 || values < limit); n++ {
		if q.events[n].Kind == Arrived {
			values++
		}
	}
	events = q.breaks
	for _, key := range slices.Sorted(maps.Keys(q.dropped)) {
		events = append(events, Event{Kind: Missed, Key: key, Value: Value{At: q.droppedAt}, Lost: q.dropped[key], Cause: errNotTaken})
	}
	events = append(events, q.events[:n]...)
	exact, more = !q.inexact, n < len(q.events)
	q.remove(n)
	clear(q.dropped)
	// The doubt may concern the values that are left.
	q.breaks, q.inexact = nil, q.inexact && more
	if more {
		signal(q.ready)
	} else {
		q.events = nil
	}
	return events, exact, more
}

// close takes no more events. Those held can still be taken.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.account.ReleaseAll()
}
