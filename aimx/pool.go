// Package aimx is a client for AimX, the protocol of AimDB's remote access, on unix sockets,
// TCP and serial lines. It finds out the wire version itself and behaves alike on all of them.
//
// Its reads leave an instance as they found it: they open no cursor and take nothing from a
// mailbox. A read is repeated if its connection is lost; a write never is.
package aimx

import (
	"cmp"
	"context"
	"path/filepath"
	"sync"
	"time"
)

// Options configure a [Pool]. The zero value is usable.
type Options struct {
	// Timeout bounds the wait for each reply. The default is 5 s.
	Timeout time.Duration
	// Idle is how long an unused connection or serial port stays open. The default is a minute.
	Idle time.Duration
	// Token is the AimX 1.0 token, sent to TokenFor and nowhere else.
	Token    string
	TokenFor Endpoint
}

// role tells an instance's two connections apart. Subscriptions have their own, because an
// event that goes out while a long request comes in makes the server drop that request.
type role int

const (
	forRequests role = iota
	forEvents
)

type linkKey struct {
	scheme, address string
	role            role
}

// attempt is one try to reach an instance, shared by all who need it meanwhile.
type attempt struct {
	done    chan struct{} // closed once the fields below are set
	link    *link
	session *session
	err     error
}

// Pool keeps at most two connections to each instance, and one handle on each serial port.
// It dials on first use, and is safe for concurrent use.
type Pool struct {
	options Options
	ctx     context.Context // ends with Close
	cancel  context.CancelFunc

	mu       sync.Mutex
	attempts map[linkKey]*attempt
	links    map[*link]struct{}
}

// NewPool returns a pool that has not dialled anything.
func NewPool(options Options) *Pool {
	options.Timeout = cmp.Or(options.Timeout, 5*time.Second)
	options.Idle = cmp.Or(options.Idle, time.Minute)
	ctx, cancel := context.WithCancel(context.Background())
	return &Pool{options: options, ctx: ctx, cancel: cancel,
		attempts: map[linkKey]*attempt{}, links: map[*link]struct{}{}}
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

var errPoolClosed = errorf(Unreachable, "aimpipe is shutting down")

// shutDown first unsubscribes on a serial line, where subscriptions would outlive us.
func (l *link) shutDown() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.session; s != nil && s.tagged && l.port != nil {
		s.endFeeds(errPoolClosed)
		r := s.barrier(nil)
		l.kick()
		patience := 500*time.Millisecond + l.wireTime(int64(l.inFlight+len(l.loose)))
		l.mu.Unlock()
		select {
		case <-r.done:
		case <-time.After(patience):
		}
		l.mu.Lock()
	}
	if l.watchdog == nil {
		l.start() // not greeted yet, and close needs a whole link
	}
	l.close(errPoolClosed)
}

func keyOf(to Endpoint, use role) linkKey {
	key := linkKey{to.Scheme, to.Address, use}
	if to.Scheme == Serial {
		key.role = forRequests
		if device, err := filepath.EvalSymlinks(to.Address); err == nil {
			key.address = device // a port has one owner under all its names
		}
	}
	return key
}

// ready returns the session for requests if it is there without dialling or waiting, or else nil.
func (p *Pool) ready(to Endpoint) *session {
	key := keyOf(to, forRequests)
	p.mu.Lock()
	a := p.attempts[key]
	p.mu.Unlock()
	if a == nil || !isClosed(a.done) || a.spent() || a.link.baud != to.Baud {
		return nil
	}
	return a.session
}

func (p *Pool) session(ctx context.Context, to Endpoint, use role) (*session, error) {
	key := keyOf(to, use)
	p.mu.Lock()
	a := p.attempts[key]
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
	if a.err == nil && a.link.baud != to.Baud {
		return nil, errorf(Conflict, "the serial port is in use at %d baud", a.link.baud).WithHint("use that rate")
	}
	return a.session, a.err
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
	if last != nil && last.link != nil && last.link.reusable(to) {
		a.link = last.link
	} else {
		a.link, a.err = p.open(key, to)
	}
	if a.err == nil {
		token := ""
		if to == p.options.TokenFor && to.Scheme == Unix { // AimX 1.0 has no other transport
			token = p.options.Token
		}
		a.session, a.err = a.link.greet(token)
	}
	close(a.done)
	p.forget(key)
}

// reusable reports whether l is an open serial port at the right rate; at a wrong one it closes it.
func (l *link) reusable(to Endpoint) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.baud != to.Baud {
		l.close(connectionLost("the baud rate changed"))
	}
	return !l.closed
}

func (p *Pool) open(key linkKey, to Endpoint) (*link, error) {
	if p.ctx.Err() != nil {
		return nil, errPoolClosed
	}
	ctx, cancel := context.WithTimeout(p.ctx, p.options.Timeout)
	defer cancel()
	t, err := dial(ctx, to, key.role)
	if err != nil {
		return nil, err
	}
	var l *link
	l = newLink(t, p.options.Timeout, p.options.Idle, func() {
		p.mu.Lock()
		delete(p.links, l)
		p.mu.Unlock()
		p.forget(key)
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		_ = t.Close()
		return nil, errPoolClosed
	}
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
