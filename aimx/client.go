// Package aimx is a client for AimX, the protocol of AimDB's remote access, on unix sockets,
// TCP, WebSocket and serial lines. It finds out the version itself, and behaves alike on all of them.
//
// Its reads ask for the least that answers, leave no cursor behind and never subscribe to what may
// be a mailbox. A read is repeated if its connection is lost; a write never is.
//
// Every failure but a context's own is a [fault.Error]. Once an endpoint has parsed, no message
// repeats it, so a caller that must keep it private can show the rest.
//
// This package decides what to ask, going by a record's kind of buffer and the instance's limits.
// The package internal/wire below it has the frames, the connections and the greeting.
package aimx

import (
	"context"
	"encoding/json"
	"errors"

	"aimpipe/aimx/internal/wire"
	"aimpipe/internal/fault"
)

// Client talks to one instance. It holds no connection itself, and is cheap to copy.
type Client struct {
	endpoint Endpoint
	// A client has either a pool or a stand-in.
	pool    *Pool
	standIn *standIn
	// The rest is optional, and set by Noting, Intercept and the methods that send ahead.
	notes       fault.Noter
	interceptor *Interceptor
	prefetch    *prefetch
}

// Client returns the client of the instance at an endpoint, without dialling.
func (p *Pool) Client(endpoint Endpoint) Client { return Client{pool: p, endpoint: endpoint} }

// Noting returns a client that tells n what a read has cost the instance, or may have missed.
func (c Client) Noting(n fault.Noter) Client {
	c.notes = n
	return c
}

func (c Client) note(format string, args ...any) {
	if c.notes != nil {
		c.notes.AddNote(fault.Caveat(format, args...))
	}
}

// Write is a change that a client is about to ask for.
type Write struct {
	// Method is that of AimX, such as record.set. Key and Value are empty if it has none.
	Method, Key string
	Value       json.RawMessage
}

// An Interceptor stands around a write, which it makes by calling send.
type Interceptor func(w Write, send func() error) error

// Intercept returns a client whose every write goes through the interceptor.
func (c Client) Intercept(interceptor Interceptor) Client {
	c.interceptor = &interceptor // a pointer keeps clients comparable
	return c
}

// Endpoint returns where the instance listens.
func (c Client) Endpoint() Endpoint { return c.endpoint }

// ProcessID returns the id of the process that listens on the instance's unix socket. It is 0 on
// other transports, and on systems other than Linux.
func (c Client) ProcessID(ctx context.Context) (int, error) {
	return read(ctx, c, func(s *session) (int, error) { return s.ProcessID(), nil })
}

// Ping checks that the instance still answers.
func (c Client) Ping(ctx context.Context) error {
	if c.standIn != nil {
		return nil
	}
	_, err := read(ctx, c, func(s *session) (struct{}, error) { return struct{}{}, c.ping(ctx, s) })
	return err
}

// read runs do on the instance, and again if the connection turns out to be dead, as it is after a restart.
func read[T any](ctx context.Context, c Client, do func(*session) (T, error)) (T, error) {
	return retry(ctx, c, true, do)
}

// write is like read, but repeats only a request that is known not to have left.
func (c Client) write(ctx context.Context, w Write, do func(*session) (json.RawMessage, error)) (result json.RawMessage, err error) {
	if c.standIn != nil {
		return nil, errNoWrites()
	}
	send := func() (err error) {
		result, err = retry(ctx, c, false, do)
		return err
	}
	if c.interceptor == nil {
		err = send()
	} else {
		err = (*c.interceptor)(w, send)
	}
	return result, err
}

func retry[T any](ctx context.Context, c Client, mayRepeatSent bool, do func(*session) (T, error)) (T, error) {
	// Each of two connections may turn out dead only when it is used, so there are three tries. On TCP
	// a request may also wait in vain behind others whose replies are too large, which costs it no try.
	const maxTries, maxWaits = 3, 200
	var tries, waits int
	var none T
	for {
		s, err := c.session(ctx, forRequests)
		if err != nil {
			return none, err
		}
		value, err := do(s)
		if err == nil {
			return value, nil
		}
		wasSent := wire.LostInFlight(err)
		if !errors.Is(err, wire.ErrConnectionLost) || wasSent && !mayRepeatSent {
			return value, wire.WordRefusal(err)
		}
		if s.ClosesOnLargeFrame && !wasSent && waits < maxWaits {
			waits++
			continue
		}
		tries++
		if tries < maxTries {
			continue
		}
		if s.ClosesOnLargeFrame {
			return none, fault.New(fault.CodeLimit, "the instance hung up on every try, as AimDB's TCP server does when a reply is over 64 KiB").
				WithHint("raise max_frame on the application's TcpServer, or use another transport; a value that large can still be overwritten")
		}
		return none, err
	}
}

// session returns the connection for a role, and names the cause if the instance has room for only one.
func (c Client) session(ctx context.Context, use role) (*session, error) {
	if c.standIn != nil || c.endpoint.Scheme == File {
		return nil, errNoNextValues()
	}
	s, err := c.pool.session(ctx, c.endpoint, use)
	if use == forRequests || !errors.Is(err, wire.ErrTurnedAway) || c.Ping(ctx) != nil {
		return s, err
	}
	// The instance answers on its first connection. Being turned away once may be chance.
	s, err = c.pool.session(ctx, c.endpoint, use)
	if errors.Is(err, wire.ErrTurnedAway) {
		return nil, fault.New(fault.CodeLimit, "the instance is at its limit of connections, and following a record takes a second one").
			WithHint("close another of its clients, or raise max_connections in its AimxConfig (16 by default)")
	}
	return s, err
}
