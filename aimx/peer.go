package aimx

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// defaultRX is the receive buffer of AimDB's serial demo.
	defaultRX = 256
	// carefulFor is how long requests go one at a time after the instance hung up on a crowd of them.
	carefulFor = 2 * time.Second
	// tooLargeFor is how long a listing is known to be too large. The application may come back with a higher limit.
	tooLargeFor = time.Minute
)

// peer is what is remembered of an instance from one connection to the next.
type peer struct {
	// heap and rx are as an endpoint last gave them, so that one which leaves them out is no danger.
	heap, rx atomic.Int64
	// carefulUntil is in Unix nanoseconds.
	carefulUntil atomic.Int64
	queries      pace
	// slowQuery is how long the query took that was slow enough to do harm, or 0 if none was.
	slowQuery atomic.Int64

	mu      sync.Mutex
	hangUps map[listing]hangUps
	// fatal holds the listings after which a board fell silent, and its heap setting then.
	fatal map[listing]int
}

// hangUps counts how often in a row the instance hung up on a listing.
type hangUps struct {
	count int
	last  time.Time
}

func newPeer(board bool) *peer {
	p := &peer{queries: make(pace, 1), hangUps: map[listing]hangUps{}, fatal: map[listing]int{}}
	if board {
		p.heap.Store(defaultHeap)
	}
	return p
}

func (p *peer) configure(to Endpoint) {
	if to.Heap != 0 {
		p.heap.Store(int64(to.Heap))
	}
	if to.RX > 0 {
		p.rx.Store(int64(to.RX))
	}
}

// freeHeap returns the bytes that a reply may take of the instance's heap, or 0 if there is no bound.
func (p *peer) freeHeap() int { return max(int(p.heap.Load()), 0) }

func (p *peer) receiveBuffer() int { return cmp.Or(int(p.rx.Load()), defaultRX) }

// beCareful has requests sent one at a time for a while, so that the one with too large a reply fails alone.
func (p *peer) beCareful() { p.carefulUntil.Store(time.Now().Add(carefulFor).UnixNano()) }

func (p *peer) careful() bool {
	until := p.carefulUntil.Load()
	return until != 0 && time.Now().UnixNano() < until
}

func (p *peer) hungUpOn(what listing) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hangUps[what] = hangUps{p.hangUps[what].count + 1, time.Now()}
}

func (p *peer) answered(what listing) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.hangUps, what)
	delete(p.fatal, what)
}

// tooLarge takes two hang-ups, since one may be a restart or another request's doing.
func (p *peer) tooLarge(what listing) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	h := p.hangUps[what]
	return h.count >= 2 && time.Since(h.last) < tooLargeFor
}

func (p *peer) fellSilentAfter(what listing) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fatal[what] = p.freeHeap()
}

// silencedBy returns a listing no larger than what after which the board fell silent. A new heap
// setting is the user's word on the matter, and is gone by instead.
func (p *peer) silencedBy(what listing) (listing, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, earlier := range listingsBySize {
		if heap, ok := p.fatal[earlier]; ok && heap == p.freeHeap() {
			return earlier, true
		}
		if earlier == what {
			break
		}
	}
	return "", false
}
