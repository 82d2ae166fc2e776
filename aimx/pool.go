package aimx

import (
	"cmp"
	"context"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"aimpipe/aimx/internal/wire"
	"aimpipe/internal/fault"
)

// Options configure a [Pool]. The zero value is usable.
type Options struct {
	// Timeout bounds the wait for each reply. The default is 5 s.
	Timeout time.Duration
	// Idle is how long an unused connection or serial port stays open. The default is a minute.
	Idle time.Duration
	// Tokens has an instance's token of AimX 1.0, or its WebSocket's bearer token, by the
	// [Endpoint.Place] of the instance. It is sent there and nowhere else.
	Tokens map[Endpoint]string
	// Dial, if set, opens every connection in place of the operating system.
	Dial Dialer
	// SlowHistory goes on sending queries to an instance after one was slow enough to do harm.
	SlowHistory bool
	// Simulated are instances that no query can harm, and that are treated as if SlowHistory were set.
	// A slow reply of theirs shows only that this machine is busy.
	Simulated []Endpoint
}

// A Dialer opens the byte stream to an endpoint. Tests use one to reach a simulated instance in
// memory. The client still speaks the framing of the endpoint's scheme on the stream, and for a
// WebSocket it begins with the HTTP upgrade.
type Dialer func(context.Context, Endpoint) (net.Conn, error)

// role tells an instance's connections apart.
type role int

const (
	forRequests role = iota
	// Subscriptions have their own, because an event that goes out while a long request comes in makes the server drop that request.
	forEvents
	// Polls have their own, because they leave cursors, which only closing the connection removes.
	forPolls
)

// place identifies an instance, and connectionKey one of the connections to it.
type (
	place         struct{ scheme, address, path string }
	connectionKey struct {
		place place
		role  role
	}
)

// session is a greeted connection, and what has been learnt on it about the instance's records.
type session struct {
	*wire.Session
	listings *listings
	// roundTrip is the part of a query's time that is not the instance's.
	roundTrip cached[time.Duration]
	// lastListPrefetch is the last record.list that was sent ahead.
	lastListPrefetch atomic.Pointer[prefetch]
}

// attempt is one try to reach an instance, shared by all who need it meanwhile.
type attempt struct {
	done       chan struct{} // closed once the fields below are set
	connection *wire.Connection
	peer       *wire.Peer
	session    *session
	err        error
}

// Pool keeps one connection for each role to an instance, and one handle on each serial port.
// It dials on first use, and is safe for concurrent use.
type Pool struct {
	options Options
	ctx     context.Context // ends with Close
	cancel  context.CancelFunc

	mu          sync.Mutex
	attempts    map[connectionKey]*attempt
	connections map[*wire.Connection]bool
	peers       map[place]*wire.Peer // of the instances that have been reached
}

// NewPool returns a pool that has not dialled anything.
func NewPool(options Options) *Pool {
	options.Timeout = cmp.Or(options.Timeout, 5*time.Second)
	options.Idle = cmp.Or(options.Idle, time.Minute)
	ctx, cancel := context.WithCancel(context.Background())
	return &Pool{options: options, ctx: ctx, cancel: cancel,
		attempts: map[connectionKey]*attempt{}, connections: map[*wire.Connection]bool{}, peers: map[place]*wire.Peer{}}
}

// Close ends every subscription and connection, and releases every serial port.
func (p *Pool) Close() {
	p.mu.Lock()
	p.cancel()
	connections := p.connections
	p.connections = map[*wire.Connection]bool{}
	p.mu.Unlock()
	var closing sync.WaitGroup
	for connection := range connections {
		closing.Go(connection.ShutDown)
	}
	closing.Wait()
}

func keyOf(to Endpoint, use role) connectionKey {
	key := connectionKey{place{to.Scheme, to.Address, to.Path}, use}
	if use != forRequests && wire.Transports[to.Scheme].OneConnection {
		key.role = forRequests
	}
	if to.Scheme == Serial {
		if device, err := filepath.EvalSymlinks(to.Address); err == nil {
			key.place.address = device // a port has one owner under all its names
		}
	}
	return key
}

// session returns the connection for a role, and opens it if there is none.
func (p *Pool) session(ctx context.Context, to Endpoint, use role) (*session, error) {
	key := keyOf(to, use)
	p.mu.Lock()
	a := p.attempts[key]
	if a == nil || a.isOver() {
		previous := a
		a = &attempt{done: make(chan struct{})}
		p.attempts[key] = a
		go p.connect(a, previous, key, to)
	}
	p.mu.Unlock()
	if err := wire.Await(ctx, a.done); err != nil {
		return nil, err
	}
	if a.err != nil {
		return nil, a.err
	}
	if a.connection.Baud() != to.Baud {
		return nil, fault.New(fault.CodeConflict, "the serial port is in use at %d baud", a.connection.Baud()).WithHint("use that rate")
	}
	a.peer.Configure(to.Heap, to.RX)
	if a.session.HasRoomForHelloNow() {
		a.session.End("the board is greeted again, since its endpoint now states more heap")
		return p.session(ctx, to, use)
	}
	return a.session, nil
}

// isOver reports whether the attempt has failed, or its session has ended.
func (a *attempt) isOver() bool {
	return wire.IsClosed(a.done) && (a.err != nil || !a.session.IsLive())
}

func (p *Pool) connect(a, previous *attempt, key connectionKey, to Endpoint) {
	defer p.forget(key)
	defer close(a.done)
	if previous != nil && previous.connection != nil && previous.connection.CanReuse(to.Baud) {
		a.connection, a.peer = previous.connection, previous.peer
	} else {
		a.err = p.openConnection(a, key, to)
	}
	if a.err != nil {
		return
	}
	a.peer.Configure(to.Heap, to.RX)
	var greeted *wire.Session
	greeted, a.err = a.connection.Greet()
	if a.err == nil {
		a.session = &session{Session: greeted, listings: listingsOf(greeted)}
	}
}

// openConnection dials, and sets the attempt's connection and peer.
func (p *Pool) openConnection(a *attempt, key connectionKey, to Endpoint) error {
	if p.ctx.Err() != nil {
		return wire.ErrShutDown
	}
	target := wire.Target{Scheme: to.Scheme, Address: to.Address, Path: to.Path, Baud: to.Baud, Token: p.options.Tokens[to.Place()]}
	if p.options.Dial != nil {
		target.Dial = func(ctx context.Context) (net.Conn, error) { return p.options.Dial(ctx, to) }
	}
	ctx, cancel := context.WithTimeout(p.ctx, p.options.Timeout)
	defer cancel()
	stream, err := wire.OpenStream(ctx, target)
	if err != nil {
		return err
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		stream.Close()
		return wire.ErrShutDown
	}
	if p.peers[key.place] == nil {
		p.peers[key.place] = wire.NewPeer(stream.Transport)
	}
	a.peer = p.peers[key.place]
	onClose := func() {
		p.mu.Lock()
		delete(p.connections, a.connection)
		p.mu.Unlock()
		p.forget(key)
	}
	a.connection = wire.NewConnection(stream, a.peer, wire.ConnectionOptions{Timeout: p.options.Timeout, Idle: p.options.Idle, ForEvents: key.role == forEvents, OnClose: onClose})
	p.connections[a.connection] = true
	return nil
}

// forget drops an attempt that holds nothing open, so that wrong endpoints do not pile up.
func (p *Pool) forget(key connectionKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a := p.attempts[key]; a != nil && a.isOver() && !p.connections[a.connection] {
		delete(p.attempts, key)
	}
}
