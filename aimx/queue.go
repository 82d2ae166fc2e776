package aimx

import (
	"maps"
	"slices"
	"sync"
	"time"

	"aimpipe/aimx/internal/wire"
	"aimpipe/internal/memory"
	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
)

// These bound what a queue holds before it drops its oldest values.
const (
	maxHeldValues = 100_000
	maxHeldBytes  = 32 << 20
	// fewBytes may be held even when memory is short.
	fewBytes      = 64 << 10
	eventOverhead = 128
	// maxHeldGaps is how many gaps are kept after the values around them were dropped.
	maxHeldGaps = 1000
)

// queue holds events on our side, oldest first, so that the instance never waits for us. It never
// blocks, so a subscription may add to it under its connection's lock.
type queue struct {
	// ready is signalled when there are events to take.
	ready chan struct{}

	mu      sync.Mutex
	events  []sample.Event
	account memory.Account
	// front holds the gaps that were pushed out of events. They are taken first.
	front []sample.Event
	// dropped counts the values that were pushed out, by key, and droppedAt is the time of the last.
	dropped   map[string]uint64
	droppedAt time.Time
	// While onTrial is set, the last trialEvents events cannot be taken yet.
	onTrial     bool
	trialEvents int

	clock instanceClock
	// No new event is dated before floor, nor before its own key's time in lastAt.
	floor  time.Time
	lastAt map[string]time.Time
	// lastArrival is when the instance last sent something.
	lastArrival time.Time
	lossUnknown bool
	closed      bool
}

func newQueue() *queue {
	return &queue{ready: make(chan struct{}, 1), dropped: map[string]uint64{}, lastAt: map[string]time.Time{}, floor: time.Now(), clock: newInstanceClock()}
}

// missed returns the event for values that were skipped at one moment. A count of 0 is an unknown number.
func missed(key string, at time.Time, count uint64, reason string) sample.Event {
	return sample.Gap{From: at, To: at, Lost: count, Cause: sample.Missed, Reason: reason}.Event(key)
}

// addUpdate adds an update's value, if it has one, after the loss before it, which it puts down to lossKey.
func (q *queue) addUpdate(update wire.Update, lossKey string, restartsUnseen bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lastArrival = time.Now()
	at, restarted := q.lastArrival, false
	if update.Data != nil {
		at, restarted = q.clock.date(update, q.lastArrival, restartsUnseen)
		at = timespec.Later(at, timespec.Later(q.floor, q.lastAt[update.Key]))
		q.lastAt[update.Key] = at
	}
	if restarted {
		q.lossUnknown = true
		q.insert(sample.Gap{From: at, To: at, Cause: sample.Restarted, Reason: "the instance has restarted, as its stamps show"}.Event(""))
	}
	if update.LostBefore > 0 {
		q.insert(missed(lossKey, at, update.LostBefore, "they came faster than the connection took them"))
	}
	if update.Data != nil {
		q.insert(sample.Event{At: at, Key: update.Key, Data: update.Data})
	}
}

// addGap adds a gap whose number of lost values is unknown. No later value is dated before it.
func (q *queue) addGap(e sample.Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lossUnknown = true
	q.floor = timespec.Later(q.floor, e.At)
	q.insert(e)
}

// insert makes room for an event, and puts it in its place by time. That is the end, unless
// the stamps show that a value of another record has overtaken it.
func (q *queue) insert(e sample.Event) {
	if q.closed {
		return
	}
	if !q.onTrial {
		defer wire.Signal(q.ready)
	}
	for !q.reserve(sizeOf(e)) {
		if len(q.events) == 0 {
			q.drop(e)
			return
		}
		q.drop(q.events[0])
		q.removeOldest(1)
	}
	i := len(q.events)
	for i > 0 && q.events[i-1].At.After(e.At) {
		i--
	}
	q.events = slices.Insert(q.events, i, e)
	if q.onTrial {
		q.trialEvents++
	}
}

func sizeOf(e sample.Event) int { return len(e.Data) + eventOverhead }

// drop keeps account of an event for which there is no room.
func (q *queue) drop(e sample.Event) {
	q.droppedAt = e.At
	switch {
	case e.Gap == nil:
		q.dropped[e.Key]++
	case e.Gap.Lost > 0:
		q.dropped[e.Key] += e.Gap.Lost
	default:
		q.front = append(q.front[max(0, len(q.front)+1-maxHeldGaps):], e)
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

func (q *queue) removeOldest(n int) {
	q.release(q.events[:n])
	q.events = q.events[n:]
	q.trialEvents = min(q.trialEvents, len(q.events))
}

// release gives back the memory of events that are being removed.
func (q *queue) release(events []sample.Event) {
	size := 0
	for _, e := range events {
		size += sizeOf(e)
	}
	if !q.closed {
		q.account.Release(size)
	}
	clear(events)
}

// beginTrial holds back the events that come from now on, and returns that time. A follower's first
// values come while it is still subscribing, and count only if the whole attempt works.
func (q *queue) beginTrial() time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.onTrial = true
	q.floor = time.Now()
	q.clock.reset()
	return q.floor
}

// keepTrial lets the held events be taken, after some that are dated at the trial's beginning.
func (q *queue) keepTrial(first []sample.Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	// They are few, so they get room even where a value would not.
	for _, e := range first {
		q.lossUnknown = true
		if q.account.Reserve(sizeOf(e)) == nil {
			q.events = slices.Insert(q.events, len(q.events)-q.trialEvents, e)
		} else {
			q.front = append(q.front, e)
		}
	}
	q.onTrial, q.trialEvents = false, 0
	if len(q.events)+len(q.front)+len(q.dropped) > 0 {
		wire.Signal(q.ready)
	}
}

// discardTrial removes the held events.
func (q *queue) discardTrial() {
	q.mu.Lock()
	defer q.mu.Unlock()
	kept := len(q.events) - q.trialEvents
	q.release(q.events[kept:])
	q.events = q.events[:kept]
	q.onTrial, q.trialEvents = false, 0
}

// markLossUnknown records that values may have been lost without being counted.
func (q *queue) markLossUnknown() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lossUnknown = true
}

func (q *queue) resetClock() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.clock.reset()
}

func (q *queue) lastStamps() Stamps {
	q.mu.Lock()
	defer q.mu.Unlock()
	stamps := maps.Clone(q.clock.earlierStamps)
	maps.Copy(stamps, q.clock.stamps)
	return stamps
}

func (q *queue) lastHeard() time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.lastArrival
}

// take removes the oldest events, up to limit values or all if limit is 0. It also reports whether their gaps count every lost value.
func (q *queue) take(limit int) (events []sample.Event, exact bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	available := len(q.events) - q.trialEvents
	n := 0
	for values := 0; n < available && (limit == 0 || values < limit); n++ {
		if q.events[n].Gap == nil {
			values++
		}
	}
	events = q.front
	for _, key := range slices.Sorted(maps.Keys(q.dropped)) {
		events = append(events, missed(key, q.droppedAt, q.dropped[key], "they were not taken before newer ones needed the room"))
	}
	events = append(events, q.events[:n]...)
	q.front = nil
	clear(q.dropped)
	q.removeOldest(n)
	if len(events) > 0 {
		q.floor = timespec.Later(q.floor, events[len(events)-1].At)
	}

	exact = !q.lossUnknown
	if n < available {
		wire.Signal(q.ready) // the doubt stays too, since it may concern the values that are left
	} else {
		q.lossUnknown = false
	}
	if len(q.events) == 0 {
		q.events = nil
	}
	return events, exact
}

// close takes no more events. Those held can still be taken.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.account.ReleaseAll()
}
