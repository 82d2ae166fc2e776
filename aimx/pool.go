// Package aimx is a client for AimX, the protocol of AimDB's remote access, on unix sockets,
// TCP, WebSocket and serial lines. It finds out the wire version itself and behaves alike on all of them.
//
// Its reads ask for the least that answers, leave no cursor behind and never subscribe to what may
// be a mailbox. A read is repeated if its connection is lost; a write never is.
package aimx

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

// Options configure a [Pool]. The zero value is usable.
type Options struct {
	// Timeout bounds the wait for each reply. The default is 5 s.
	Timeout time.Duration
	// Idle is how long an unused connection or serial port stays open. The default is a minute.
	Idle time.Duration
	// Token is that of AimX 1.0, or a WebSocket's bearer token. It is sent to TokenFor and nowhere else.
	Token    string
	TokenFor Endpoint
	// Dial, if set, opens every connection in place of the operating system.
	Dial Dialer
	// SlowHistory goes on sending queries to an instance after one was slow enough to do harm.
	SlowHistory bool
	// Recordings gives the path of an instance's recording, or "". The past is read from there first. May be nil.
	Recordings interface {
		RecordingOf(context.Context, Endpoint) string
	}
}

// role tells an instance's connections apart. Subscriptions have their own, because an event that
// goes out while a long request comes in makes the server drop that request. So do the polls that
// stand in for them, whose cursors only hanging up removes.
type role int

const (
	forRequests role = iota
	forEvents
	forPolls
)

type peerKey struct{ scheme, address, path string }

type linkKey struct {
	peerKey
	role role
}

// attempt is one try to reach an instance, shared by all who need it meanwhile.
type attempt struct {
	done    chan struct{} // closed once the fields below are set
	link    *link
	session *session
	err     error
}

// Pool keeps one connection for each role to an instance, and one handle on each serial port.
// It dials on first use, and is safe for concurrent use.
type Pool struct {
	options      Options
	ctx          context.Context // ends with Close
	cancel       context.CancelFunc
	lastRecorded atomic.Pointer[session]

	mu       sync.Mutex
	attempts map[linkKey]*attempt
	links    map[*link]struct{}
	peers    map[peerKey]*peer // of the instances that have been reached
}

// NewPool returns a pool that has not dialled anything.
func NewPool(options Options) *Pool {
	options.Timeout = cmp.Or(options.Timeout, 5*time.Second)
	options.Idle = cmp.Or(options.Idle, time.Minute)
	ctx, cancel := context.WithCancel(context.Background())
	return &Pool{options: options, ctx: ctx, cancel: cancel,
		attempts: map[linkKey]*attempt{}, links: map[*link]struct{}{}, peers: map[peerKey]*peer{}}
}

// Close ends every subscription and connection, and releases every serial port.
func (p *Pool) Close() {
	p.mu.Lock()
	p.cancel()
	links := p.links
	p.links = map[*link]struct{}{}
	p.mu.Unlock()
	var wg sync.WaitGroup
	for l := range links {
		wg.Go(l.shutDown)
	}
	wg.Wait()
}

var (
	errShutDown   = errors.New("shut down")
	errPoolClosed = errorf(Unreachable, "aimpipe is shutting down").Because(errShutDown)
)

func keyOf(to Endpoint, use role) linkKey {
	key := linkKey{peerKey{to.Scheme, to.Address, to.Path}, use}
	if t := transports[to.Scheme]; t != nil && t.oneConnection {
		key.role = forRequests
	}
	if to.Scheme == Serial {
		if device, err := filepath.EvalSymlinks(to.Address); err == nil {
			key.address = device // a port has one owner under all its names
		}
	}
	return key
}

// ready returns the session for requests if it is there without dialling or waiting, or else nil.
func (p *Pool) ready(to Endpoint) *session {
	if p == nil {
		return nil
	}
	key := keyOf(to, forRequests)
	p.mu.Lock()
	a := p.attempts[key]
	p.mu.Unlock()
	if a == nil || !isClosed(a.done) || a.spent() || a.link.baud != to.Baud {
		return nil
	}
	a.link.peer.configure(to)
	return a.session
}

func (p *Pool) session(ctx context.Context, to Endpoint, use role) (*session, error) {
	key := keyOf(to, use)
	p.mu.Lock()
	a := p.attempts[key]
	if a != nil && isClosed(a.done) && a.err == nil && a.session.helloSkipped != nil && to.Heap != 0 && to.Heap != a.session.helloHeap {
		// The greeting was left out for want of heap, and this endpoint states another figure.
		a.link.update(func() { a.link.fail(connectionLost("the endpoint's heap changed")) })
	}
	if a == nil || a.spent() {
		last := a
		a = &attempt{done: make(chan struct{})}
		p.attempts[key] = a
		go p.connect(a, last, key, to)
	}
	p.mu.Unlock()
	if err := await(ctx, a.done); err != nil {
		return nil, err
	}
	if a.err != nil {
		return nil, a.err
	}
	if a.link.baud != to.Baud {
		return nil, errorf(Conflict, "the serial port is in use at %d baud", a.link.baud).WithHint("use that rate")
	}
	a.link.peer.configure(to)
	return a.session, nil
}

func (a *attempt) spent() bool {
	return isClosed(a.done) && (a.err != nil || !a.session.live.Load())
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// await waits until done is closed. Mostly it is already, which is cheaper to see than to select on.
func await(ctx context.Context, done <-chan struct{}) error {
	if isClosed(done) {
		return nil
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *Pool) connect(a, last *attempt, key linkKey, to Endpoint) {
	token := ""
	if to.Place() == p.options.TokenFor.Place() {
		token = p.options.Token
	}
	if last != nil && last.link != nil && last.link.reusable(to.Baud) {
		a.link = last.link
	} else {
		a.link, a.err = p.open(key, to, token)
	}
	if a.err == nil {
		a.link.peer.configure(to)
		a.session, a.err = a.link.greet(token)
	}
	close(a.done)
	p.forget(key)
}

func (p *Pool) open(key linkKey, to Endpoint, token string) (*link, error) {
	if p.ctx.Err() != nil {
		return nil, errPoolClosed
	}
	ctx, cancel := context.WithTimeout(p.ctx, p.options.Timeout)
	defer cancel()
	t, err := dial(ctx, p.options.Dial, to, key.role, token)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		_ = t.Close()
		return nil, errPoolClosed
	}
	if p.peers[key.peerKey] == nil {
		p.peers[key.peerKey] = newPeer(t.board)
	}
	var l *link
	l = newLink(t, p.peers[key.peerKey], p.options, func() {
		p.mu.Lock()
		delete(p.links, l)
		p.mu.Unlock()
		p.forget(key)
	})
	p.links[l] = struct{}{}
	return l, nil
}

// forget drops an attempt that holds nothing open, so that wrong endpoints do not pile up.
func (p *Pool) forget(key linkKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a := p.attempts[key]; a != nil && a.spent() {
		if _, open := p.links[a.link]; !open {
			delete(p.attempts, key)
		}
	}
}
