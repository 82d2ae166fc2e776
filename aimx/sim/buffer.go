package sim

import (
	"cmp"
	"encoding/json"
	"math/bits"
	"slices"
	"time"
)

// stamped is a value with the time of its write, counted from the start of the instance.
// The zero value stands for no value. Its JSON is that of AimX 4.0.
type stamped struct {
	Value json.RawMessage `json:"value"`
	Stamp time.Duration   `json:"ts"`
}

// runningRecord is a declared record with its buffer. Instance.mu guards it.
type runningRecord struct {
	Record

	written uint64    // values ever pushed
	last    stamped   // the newest of them
	ring    []stamped // a ring's values, by number modulo the length
	waiting bool      // a mailbox holds last
	readers []*reader

	produced, consumed, dropped uint64
	stages                      []*stage
	gauges                      []*gauge
	tally                       Tally
}

func newRecord(spec Record, onBoard bool) *runningRecord {
	r := &runningRecord{Record: spec}
	r.Type = cmp.Or(r.Type, "serde_json::value::Value")
	r.Buffer = cmp.Or(r.Buffer, Latest)
	if r.Buffer != Ring {
		r.Capacity = 1
		return r
	}
	r.Capacity = cmp.Or(r.Capacity, 16)
	size := r.Capacity
	if !onBoard {
		// Tokio's broadcast channel rounds its capacity up to a power of two.
		size = 1 << bits.Len(uint(size-1))
	}
	r.ring = make([]stamped, size)
	return r
}

func (r *runningRecord) push(value json.RawMessage, stamp time.Duration) {
	r.last, r.waiting = stamped{value, stamp}, true
	if r.Buffer == Ring {
		r.ring[r.written%uint64(len(r.ring))] = r.last
	}
	r.written++
	r.produced++
	for _, reader := range r.readers {
		reader.wake()
	}
}

// occupancy is a ring's longest backlog, whether a mailbox holds a value, and
// for a single_latest only whether it has a reader or, on a board, a value.
func (r *runningRecord) occupancy(onBoard bool) int {
	switch {
	case r.Buffer == Ring:
		var backlog uint64
		for _, reader := range r.readers {
			backlog = max(backlog, r.written-reader.position)
		}
		return int(min(backlog, uint64(len(r.ring))))
	case r.Buffer == Latest && onBoard:
		return int(min(r.written, 1))
	case r.Buffer == Mailbox && r.waiting, r.Buffer == Latest && len(r.readers) > 0:
		return 1
	}
	return 0
}

// reader is one consumer's place in a buffer: a tap, a cursor or a subscription.
type reader struct {
	record   *runningRecord
	position uint64 // values read or passed over
	wake     func() // called on every push
	dead     bool   // it found no free slot, and never gets a value
}

// newReader starts at the next value, except that after AimX 1.0 a single_latest
// hands a new reader the value that it holds.
func (in *Instance) newReader(r *runningRecord, wake func()) *reader {
	reader := &reader{record: r, position: r.written, wake: wake}
	if r.Buffer == Latest && !in.isLegacy() {
		reader.position = 0
	}
	reader.dead = r.Slots > 0 && r.Buffer != Mailbox && len(r.readers) >= r.Slots
	if !reader.dead {
		r.readers = append(r.readers, reader)
	}
	return reader
}

func (rd *reader) close() {
	rd.record.readers = slices.DeleteFunc(rd.record.readers, func(other *reader) bool { return other == rd })
}

// next takes a value, if there is one, and says how many a ring lost before it.
func (rd *reader) next() (value stamped, lost uint64) {
	r := rd.record
	switch {
	case rd.dead, r.Buffer == Mailbox && !r.waiting, r.Buffer != Mailbox && rd.position == r.written:
		return stamped{}, 0
	case r.Buffer == Mailbox:
		value, r.waiting = r.last, false
	case r.Buffer == Latest:
		value, rd.position = r.last, r.written
	default:
		size := uint64(len(r.ring))
		lost = max(r.written-rd.position, size) - size
		rd.position += lost
		value = r.ring[rd.position%size]
		rd.position++
	}
	r.consumed++
	r.dropped += lost
	return value, lost
}

// backlog takes values for as long as there are any. It yields each with the number lost before it.
func (rd *reader) backlog(yield func(stamped, uint64) bool) {
	for {
		value, lost := rd.next()
		if value.Value == nil || !yield(value, lost) {
			return
		}
	}
}
