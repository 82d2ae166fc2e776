package aimx

import (
	"context"
	"encoding/json"
	"errors"
	"time"
)

// Client is the pool's view of one instance. It holds no connection itself and is cheap to copy.
type Client struct {
	pool     *Pool
	endpoint Endpoint
	early    *early
	notes    Noter
	asOf     time.Time // of a recording
	// origin is the running instance whose recording [Client.At] has turned to.
	origin  string
	standIn *session
	around  *func(Write, func() error) error
}

// Noter hears what a read has cost the instance, or has risked.
type Noter interface {
	Note(format string, args ...any)
}

// Client returns the client of the instance at an endpoint, without dialling.
func (p *Pool) Client(endpoint Endpoint) Client { return Client{pool: p, endpoint: endpoint} }

// Noting returns a client that gives its notes to n, from any goroutine.
func (c Client) Noting(n Noter) Client {
	c.notes = n
	return c
}

func (c Client) note(format string, args ...any) {
	if c.notes != nil {
		c.notes.Note(format, args...)
	}
}

// Sparing returns c, since every board now has a default heap.
func (c Client) Sparing() Client { return c }

// Endpoint returns where the instance listens.
func (c Client) Endpoint() Endpoint { return c.endpoint }

// Connect returns once the instance has greeted us. Reads connect by themselves; this is for a
// caller that would wait less for a greeting than for an answer.
func (c Client) Connect(ctx context.Context) error {
	_, err := c.session(ctx, forRequests)
	return err
}

// Ping checks that the instance still answers.
func (c Client) Ping(ctx context.Context) error {
	_, err := read(ctx, c, func(s *session) ([]byte, error) { return c.early.on(s).reply(ctx, s.startPing) })
	return err
}

// read runs do on the instance, and again if the connection turns out to be dead, as it is
// after a restart.
func read[T any](ctx context.Context, c Client, do func(*session) (T, error)) (T, error) {
	return try(ctx, c, forRequests, true, do)
}

// write is like read, but repeats only a request that is known not to have left.
func write(ctx context.Context, c Client, w Write, do func(*session) (json.RawMessage, error)) (json.RawMessage, error) {
	if c.isRecording() {
		return nil, errNoWrites()
	}
	return c.intercepted(w, func() (json.RawMessage, error) { return try(ctx, c, forRequests, false, do) })
}

func try[T any](ctx context.Context, c Client, use role, repeatSent bool, do func(*session) (T, error)) (T, error) {
	// Each of two connections may turn out dead only when it is used. A request may also wait in
	// vain behind others on which the instance hangs up, which is not held against it.
	const tries, waits = 3, 200
	for failed, waited := 0, 0; ; {
		var value T
		s, err := c.session(ctx, use)
		if err != nil {
			return value, err
		}
		value, err = do(s)
		if err == nil {
			return value, nil
		}
		sent := lostInFlight(err)
		switch {
		case !errors.Is(err, errConnectionLost), sent && !repeatSent:
			return value, unexpected(err)
		case s.hangsUp && !sent && waited < waits:
			waited++
		case failed+1 < tries:
			failed++
		case s.hangsUp:
			return value, errorf(Limit, "the instance hung up on every try, as AimDB's TCP server does when a reply is over 64 KiB").
				WithHint("raise max_frame on the application's TcpServer, or use another transport; a value that large can still be overwritten")
		default:
			return value, err
		}
	}
}

// session returns the connection for a use, and names the cause if the instance has room for only one.
func (c Client) session(ctx context.Context, use role) (*session, error) {
	if c.standIn != nil {
		return c.standIn, nil
	}
	if c.isRecording() {
		return c.recordedSession(ctx)
	}
	s, err := c.pool.session(ctx, c.endpoint, use)
	if use == forRequests || !errors.Is(err, errTurnedAway) {
		return s, err
	}
	if first := c.pool.ready(c.endpoint); first == nil || first.ping(ctx) != nil {
		return nil, err
	}
	s, err = c.pool.session(ctx, c.endpoint, use) // once may be chance
	if errors.Is(err, errTurnedAway) {
		return nil, errorf(Limit, "the instance is at its limit of connections, and following a record takes a second one").
			WithHint("close another of its clients, or raise max_connections in its AimxConfig (16 by default)")
	}
	return s, err
}
