package aimx

import (
	"context"
	"errors"
)

// Client is the pool's view of one instance. It holds no connection itself and is cheap to copy.
type Client struct {
	pool     *Pool
	endpoint Endpoint
	early    *early
}

// Client returns the client of the instance at an endpoint, without dialling.
func (p *Pool) Client(endpoint Endpoint) Client { return Client{pool: p, endpoint: endpoint} }

// Endpoint returns where the instance listens.
func (c Client) Endpoint() Endpoint { return c.endpoint }

// Connect returns once the instance has greeted us. Reads connect by themselves; this is for a
// caller that would wait less for a greeting than for an answer.
func (c Client) Connect(ctx context.Context) error {
	_, err := c.pool.session(ctx, c.endpoint, forRequests)
	return err
}

// read runs do on the instance, and again if the connection turns out to be dead, as it is
// after a restart.
func read[T any](ctx context.Context, c Client, do func(*session) (T, error)) (T, error) {
	return try(ctx, c, do, func(*Error) bool { return true })
}

// write is like read, but repeats only a request that is known not to have left.
func write[T any](ctx context.Context, c Client, do func(*session) (T, error)) (T, error) {
	return try(ctx, c, do, func(e *Error) bool { return !e.InDoubt })
}

func try[T any](ctx context.Context, c Client, do func(*session) (T, error), repeatable func(*Error) bool) (T, error) {
	// Each of the two connections may turn out dead only when it is used.
	const tries = 3
	for n := 1; ; n++ {
		var value T
		s, err := c.pool.session(ctx, c.endpoint, forRequests)
		if err == nil {
			value, err = do(s)
		}
		if err == nil {
			return value, nil
		}
		e, ok := errors.AsType[*Error](err)
		switch {
		case !ok || !errors.Is(e, errConnectionLost) || !repeatable(e):
			return value, unexpected(err)
		case n < tries:
		case c.endpoint.Scheme == TCP:
			return value, errorf(Limit, "the instance hung up on every try, as AimDB's TCP server does when a reply is over 64 KiB").
				WithHint("ask for fewer values, or raise max_frame on the application's TcpServer")
		default:
			return value, err
		}
	}
}
