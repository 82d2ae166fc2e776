package wire

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// defaultReceiveBuffer is that of AimDB's serial demo.
	defaultReceiveBuffer = 256
	// noPipeliningFor is how long requests go one at a time after the instance closed the connection on several of them.
	noPipeliningFor = 2 * time.Second
	// tooLargeFor is how long a listing is known to be too large. The application may come back with a higher limit.
	tooLargeFor = time.Minute
)

// Peer is the instance at the other end: what is remembered of it from one connection to the next.
type Peer struct {
	// heap and rx are as an endpoint last stated them, so that one which leaves them out is no danger.
	heap, rx atomic.Int64
	// assumedHeap applies while no endpoint has stated a heap.
	assumedHeap atomic.Int64
	// noPipeliningUntil is in Unix nanoseconds.
	noPipeliningUntil atomic.Int64
	// queryTurn is held during a query, and for the rest that follows it.
	queryTurn chan struct{}
	// slowQuery is the time of the last query that was slow enough to do harm, or 0 if none was.
	slowQuery atomic.Int64
	// latestQuery is how long the instance worked on the latest query.
	latestQuery atomic.Int64

	mu     sync.Mutex
	closes map[Listing]closes
	// fatal has the listings after which a board fell silent, each with the free heap that was stated then.
	fatal map[Listing]int
}

// closes counts how often in a row the instance closed the connection on one listing.
type closes struct {
	count int
	last  time.Time
}

// NewPeer returns the memory of an instance that has just been reached.
func NewPeer(transport Transport) *Peer {
	p := &Peer{queryTurn: make(chan struct{}, 1), closes: map[Listing]closes{}, fatal: map[Listing]int{}}
	p.rx.Store(defaultReceiveBuffer)
	p.assumedHeap.Store(Unbounded)
	if transport.IsBoard {
		p.assumedHeap.Store(int64(defaultHeap(0)))
	}
	return p
}

// Configure states a board's free heap and the size of its receive buffer. A zero leaves that one as it was.
func (p *Peer) Configure(heap, receiveBuffer int) {
	if heap > 0 {
		p.heap.Store(int64(heap))
	}
	if receiveBuffer > 0 {
		p.rx.Store(int64(receiveBuffer))
	}
}

// freeHeap returns the bytes that the instance has free when idle, or [Unbounded].
func (p *Peer) freeHeap() int { return int(cmp.Or(p.heap.Load(), p.assumedHeap.Load())) }

func (p *Peer) receiveBuffer() int { return int(p.rx.Load()) }

// disablePipelining has requests sent one at a time for a while, so that the one whose reply is too large fails alone.
func (p *Peer) disablePipelining() {
	p.noPipeliningUntil.Store(time.Now().Add(noPipeliningFor).UnixNano())
}

func (p *Peer) isPipeliningDisabled() bool {
	until := p.noPipeliningUntil.Load()
	return until != 0 && time.Now().UnixNano() < until
}

func (p *Peer) noteClosedOn(what Listing) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closes[what] = closes{count: p.closes[what].count + 1, last: time.Now()}
}

func (p *Peer) noteSilentAfter(what Listing) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fatal[what] = p.freeHeap()
}

func (p *Peer) noteAnswered(what Listing) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.closes, what)
	delete(p.fatal, what)
}

// isTooLarge reports whether a listing is over the limit of AimDB's TCP server, which then closes
// the connection. A restart looks the same, so it takes two closes in a row on this listing.
func (p *Peer) isTooLarge(what Listing) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	seen := p.closes[what]
	return seen.count >= 2 && time.Since(seen.last) < tooLargeFor
}

// fatalUpTo returns a listing no larger than what after which the board fell silent, or "". Once
// the user has stated another heap, that figure decides instead.
func (p *Peer) fatalUpTo(what Listing) Listing {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, earlier := range listingsBySize {
		if p.fatal[earlier] == p.freeHeap() {
			return earlier
		}
		if earlier == what {
			break
		}
	}
	return ""
}
