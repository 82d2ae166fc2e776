package sim

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
)

var errLegacyTransport = errors.New("simulator: AimX 1.0 exists only on unix sockets")

// listener is one way in, with a policy and a connection limit of its own.
type listener struct {
	readOnly    bool
	connections int // guarded by Instance.mu
}

// Listen adds a listener, written as Config.Endpoint is, and returns its endpoint with the port
// that it got. As in AimDB, a read-only one still lists records as writable.
func (in *Instance) Listen(endpoint string, readOnly bool) (string, error) {
	scheme, address, _ := strings.Cut(endpoint, "://")
	line, known := map[string]transport{"unix": unixLine, "tcp": tcpLine, "ws": {}}[scheme]
	if !known {
		return "", fmt.Errorf("simulator: the endpoint %q must be unix://PATH, tcp://HOST:PORT or ws://HOST:PORT/PATH", endpoint)
	}
	if in.isLegacy() && scheme != "unix" {
		return "", errLegacyTransport
	}
	network, path := scheme, ""
	if scheme == "ws" {
		address, path, _ = strings.Cut(address, "/")
		network, path = "tcp", "/"+path
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		return "", fmt.Errorf("simulator: %w", net.ErrClosed)
	}
	socket, err := in.config.Listen(network, address)
	if err != nil {
		return "", fmt.Errorf("simulator: %w", err)
	}
	in.listeners = append(in.listeners, socket)
	l := &listener{readOnly: readOnly || in.config.ReadOnly}
	if scheme == "ws" {
		in.running.Go(func() { in.serveWebSocket(socket, path, l) })
	} else {
		in.running.Go(func() { in.accept(socket, line, l) })
	}
	return scheme + "://" + socket.Addr().String() + path, nil
}

func (in *Instance) accept(socket net.Listener, line transport, l *listener) {
	for {
		stream, err := socket.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err == nil {
			in.serve(in.newSession(l), newConn(stream, line))
		}
	}
}

// full needs mu held.
func (in *Instance) full(l *listener) bool {
	return !in.isLegacy() && l.connections >= cmp.Or(in.config.MaxConnections, 16)
}

// ServeSerial serves one lasting session on port, in the background. The session ends
// when port fails or the instance closes, and closes port, which must unblock its calls.
func (in *Instance) ServeSerial(port io.ReadWriteCloser) error {
	if in.isLegacy() {
		return errLegacyTransport
	}
	s := in.newSession(&listener{readOnly: in.config.ReadOnly})
	if in.onBoard() {
		port = newUART(s, port)
	}
	in.serve(s, newConn(port, serialLine))
	return nil
}
