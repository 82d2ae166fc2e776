package aimx

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"net"
	"syscall"
	"time"

	"aimpipe/internal/fault"
)

const (
	// eventWindow keeps requests within one read of the server, which forgets half a request
	// when it sends an event.
	eventWindow = 4096
	// maxWireTime bounds the allowance for a slow line, so that endless noise still times out.
	maxWireTime = 30 * time.Second
)

// transport is an open byte stream.
type transport struct {
	io.ReadWriteCloser
	*traits
	window int // request bytes that may await their replies, unless the instance is a board
	baud   int
	// version is that of AimX which a WebSocket's upgrade has agreed on.
	version string
	// discard drops what was written and has not left yet. It does nothing except on a serial port.
	discard func() error
}

// wireTime is how long n bytes occupy the line.
func (t *transport) wireTime(n int64) time.Duration {
	if t.baud == 0 {
		return 0
	}
	const bitsPerByte = 10 // 8N1
	return min(time.Duration(n*bitsPerByte*int64(time.Second)/int64(t.baud)), maxWireTime)
}

// A Dialer opens the byte stream to an endpoint. Tests use one to reach a simulated instance in
// memory. The client still speaks the framing of the endpoint's scheme on the stream, and for a
// WebSocket it begins with the HTTP upgrade.
type Dialer func(context.Context, Endpoint) (net.Conn, error)

func dialNetwork(ctx context.Context, to Endpoint) (net.Conn, error) {
	network := "tcp"
	if to.Scheme == Unix {
		network = "unix"
	}
	return new(net.Dialer).DialContext(ctx, network, to.Address)
}

func dial(ctx context.Context, dialer Dialer, to Endpoint, use role, token string) (*transport, error) {
	t := &transport{traits: transports[to.Scheme], window: math.MaxInt, baud: to.Baud}
	t.discard = func() error { return nil }
	if use == forEvents {
		t.window = eventWindow
	}
	if dialer == nil && to.Scheme == Serial {
		p, err := openPort(to)
		if err != nil {
			return nil, err
		}
		t.ReadWriteCloser, t.discard = p, p.ResetOutputBuffer
		return t, nil
	}
	if dialer == nil {
		dialer = dialNetwork
	}
	if to.Scheme == WebSocket || to.Scheme == SecureWebSocket {
		socket, err := dialWebSocket(ctx, dialer, to, token)
		if err != nil {
			return nil, err
		}
		t.ReadWriteCloser, t.version = socket, socket.version
		return t, nil
	}
	conn, err := dialer(ctx, to)
	if err != nil {
		return nil, dialError(to, err)
	}
	t.ReadWriteCloser = conn
	return t, nil
}

func dialError(to Endpoint, err error) *Error {
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return errorf(Timeout, "cannot connect: no answer").WithHint("check the address and the network").Because(fault.ErrSilent)
	}
	const maxSocketPath = 103 // macOS; Linux takes 107
	cause := osCause(err)
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		cause = "the host name does not resolve"
	}
	e := errorf(Unreachable, "cannot connect: %s", cause)
	switch {
	case to.Scheme != Unix:
		return e.WithHint("check the host and the port, and that the instance runs a server for %s://", to.Scheme)
	case errors.Is(err, syscall.EINVAL) && len(to.Address) > maxSocketPath:
		return errorf(Unreachable, "cannot connect: the socket path has %d bytes", len(to.Address)).
			WithHint("the system takes 103 bytes on macOS and 107 on Linux; move the socket or link to it from a short path")
	case errors.Is(err, fs.ErrPermission):
		return e.WithHint("AimDB's socket admits only its owner by default; run as that user or widen socket_permissions")
	case errors.Is(err, fs.ErrNotExist):
		return e.WithHint("start the instance, or check the path")
	}
	return e.WithHint("nothing listens there; a stopped instance leaves its socket file behind, so start it again")
}
