package wire

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"syscall"
	"time"

	"aimpipe/internal/fault"
)

// maxLineTime bounds the allowance for a slow line, so that endless noise still times out.
const maxLineTime = 30 * time.Second

// Target is where to connect, and how.
type Target struct {
	// Address is a path, HOST:PORT or a device. Path is that of a WebSocket, and Baud the rate of a serial line.
	Scheme, Address, Path string
	Baud                  int
	Token                 string
	// Dial, if set, opens the connection in place of the operating system.
	Dial func(context.Context) (net.Conn, error)
}

// Stream is an open socket or serial port, on which no frame has been sent yet.
type Stream struct {
	Transport
	conn   io.ReadWriteCloser
	target Target
	// version is that of AimX which a WebSocket's upgrade has agreed on.
	version string
}

// OpenStream connects to a target.
func OpenStream(ctx context.Context, to Target) (s *Stream, err error) {
	s = &Stream{Transport: Transports[to.Scheme], target: to}
	switch {
	case s.IsWebSocket:
		s.conn, s.version, err = dialWebSocket(ctx, to)
	case s.IsBoard && to.Dial == nil:
		s.conn, err = openPort(to)
	default:
		s.conn, err = to.dial(ctx)
		if err != nil {
			err = dialError(to, err)
		}
	}
	return s, err
}

// Close closes a stream that no connection has taken over.
func (s *Stream) Close() { _ = s.conn.Close() }

// lineTime returns how long n bytes occupy a serial line. It is zero on other transports.
func (s *Stream) lineTime(n int64) time.Duration {
	if s.target.Baud == 0 {
		return 0
	}
	const bitsPerByte = 10 // with a start bit and a stop bit
	return min(time.Duration(n*bitsPerByte*int64(time.Second)/int64(s.target.Baud)), maxLineTime)
}

func (to Target) dial(ctx context.Context) (net.Conn, error) {
	if to.Dial != nil {
		return to.Dial(ctx)
	}
	network := "tcp"
	if to.Scheme == "unix" {
		network = "unix"
	}
	return new(net.Dialer).DialContext(ctx, network, to.Address)
}

func dialError(to Target, err error) *fault.Error {
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return fault.New(fault.CodeTimeout, "cannot connect: no answer").WithHint("check the address and the network").Because(fault.ErrSilent)
	}
	const maxSocketPath = 103 // on macOS; Linux takes 107
	cause := osCause(err)
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		cause = "the host name does not resolve"
	}
	e := fault.New(fault.CodeUnreachable, "cannot connect: %s", cause)
	switch {
	case to.Scheme != "unix":
		return e.WithHint("check the host and the port, and that the instance runs a server for %s://", to.Scheme)
	case errors.Is(err, syscall.EINVAL) && len(to.Address) > maxSocketPath:
		return fault.New(fault.CodeUnreachable, "cannot connect: the socket path has %d bytes", len(to.Address)).
			WithHint("the system takes 103 bytes on macOS and 107 on Linux; move the socket or link to it from a short path")
	case errors.Is(err, fs.ErrPermission):
		return e.WithHint("AimDB's socket admits only its owner by default; run as that user or widen socket_permissions")
	case errors.Is(err, fs.ErrNotExist):
		return e.WithHint("start the instance, or check the path")
	}
	return e.WithHint("nothing listens there; a stopped instance leaves its socket file behind, so start it again")
}
