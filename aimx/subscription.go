package aimx

import (
	"cmp"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"aimpipe/internal/memory"
)

// What one subscription holds before it drops its oldest values.
const (
	maxHeldValues = 100_000
	maxHeldBytes  = 32 << 20
	// fewBytes may be held even when memory is short.
	fewBytes      = 64 << 10
	valueOverhead = 48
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
	// Doubt, if set, says why the batch is no proof that the record produced nothing else.
	Doubt string
	// Ended is why no more will come. It is set once the last value has been taken.
	Ended error
}

// Subscription collects a record's values on our side, so that the instance never waits for us.
// One of a single_latest record starts with the current value.
type Subscription struct {
	client     Client
	record     Record
	ready      chan struct{}
	knownEmpty atomic.Bool // a probe found no value, so silence is to be expected

	mu      sync.Mutex // may be taken within link.update
	feed    *feed
	held    []Value
	account memory.Account
	lost    uint64
	inexact bool
	doubts  string
	ended   error
	closed  bool
	// resumes is whether it may be opened again after a hang-up, and resuming is set meanwhile.
	resumes  bool
	resuming chan struct{}
}

// Ready delivers a signal after values have arrived or the subscription has ended.
func (s *Subscription) Ready() <-chan struct{} { return s.ready }

func (s *Subscription) signal() {
	select {
	case s.ready <- struct{}{}:
	default:
	}
}

func (s *Subscription) source() *feed {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.feed
}

func (s *Subscription) attach(f *feed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.feed = f
}

func (s *Subscription) doubt(why string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inexact, s.doubts = true, cmp.Or(why, s.doubts)
}

// push adds a value that came after gap lost ones.
func (s *Subscription) push(v Value, gap uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	defer s.signal()
	s.lost += gap
	for !s.reserve(len(v.Data) + valueOverhead) {
		s.lost++
		if len(s.held) == 0 {
			return
		}
		s.remove(1)
	}
	s.held = append(s.held, v)
}

// reserve leaves half of the memory to calls, since nobody may ever come for a drain's values.
func (s *Subscription) reserve(size int) bool {
	after := s.account.Held() + size
	crowded := after > fewBytes && memory.Used()+size > memory.Room()/2
	if len(s.held) > 0 && (len(s.held) >= maxHeldValues || after > maxHeldBytes || crowded) {
		return false
	}
	return s.account.Reserve(size) == nil
}

// remove drops the oldest n values.
func (s *Subscription) remove(n int) {
	for _, v := range s.held[:n] {
		if !s.closed {
			s.account.Release(len(v.Data) + valueOverhead)
		}
	}
	clear(s.held[:n])
	s.held = s.held[n:]
}

// Take removes and returns the oldest values held: at most limit, or all if limit is 0.
func (s *Subscription) Take(limit int) (b Batch) {
	f := s.source()
	on := f.session
	var proven, polled bool
	on.link.update(func() { proven, polled = f.proven, f.pollPause > 0 })

	s.mu.Lock()
	defer s.mu.Unlock()
	n := len(s.held)
	if limit > 0 {
		n = min(n, limit)
	}
	b = Batch{Values: append([]Value(nil), s.held[:n]...), Lost: s.lost, Doubt: s.doubts}
	s.remove(n)
	if len(s.held) == 0 {
		s.held, b.Ended = nil, s.ended
	} else {
		s.signal()
	}
	switch {
	case on.board && polled:
		b.Doubt = "the board has no free reader slot for it, so it is polled, and values in between are missed"
	case proven || b.Ended != nil:
	case on.board && !s.knownEmpty.Load():
		b.Doubt = "could not tell whether it is quiet or the board has no free reader slot for it"
	case on.topics:
		b.Doubt = "could not tell whether it is quiet or goes out under another topic"
	}
	// A WebSocket's count begins after the connector's own reader.
	b.Exact = on.tagged && !on.topics && s.record.Buffer == Ring && !s.inexact && s.resuming == nil && b.Doubt == "" && b.Ended == nil
	s.lost, s.inexact, s.doubts = 0, false, ""
	return b
}

// Close stops collecting. Values already held can still be taken.
func (s *Subscription) Close() {
	s.mu.Lock()
	s.closed, s.resumes = true, false
	s.account.ReleaseAll()
	s.mu.Unlock()
	s.leave()
}

func (s *Subscription) leave() {
	if f := s.source(); f != nil {
		f.session.link.update(func() { f.leave(s) })
	}
}
