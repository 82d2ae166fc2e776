package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"

	"aimpipe/aimx"
)

const (
	// firstPort is above the ports that the system hands out, so that no real server has it.
	firstPort = 61001
	// queuedWrites is about how many small writes a unix socket holds before the writer must wait.
	queuedWrites = 256
)

// networks has the *network of each test that runs in [InMemory], by the test's name.
var networks sync.Map

// InMemory runs test on the fake clock of testing/synctest. That clock stands still while a goroutine
// waits on a real socket, so every simulator, board, plant and opstest client that is started with
// the test's t connects in memory. Endpoints look as they always do.
func InMemory(t *testing.T, test func(*testing.T)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		networks.Store(t.Name(), &network{listeners: map[string]*listener{}})
		t.Cleanup(func() { networks.Delete(t.Name()) })
		test(t)
	})
}

// networkOf returns nil for a test that uses real sockets.
func networkOf(t testing.TB) *network {
	found, _ := networks.Load(t.Name())
	n, _ := found.(*network)
	return n
}

// Listener returns the test's net.Listen, which within [InMemory] opens no socket.
func Listener(t testing.TB) func(network, address string) (net.Listener, error) {
	if n := networkOf(t); n != nil {
		return n.listen
	}
	return net.Listen
}

// Dial is the test's net.Dial. It takes an endpoint such as unix://PATH or tcp://HOST:PORT.
func Dial(t testing.TB, endpoint string) (net.Conn, error) {
	scheme, address, _ := strings.Cut(endpoint, "://")
	if n := networkOf(t); n != nil {
		address, _, _ = strings.Cut(address, "?")
		return n.dial(scheme, address)
	}
	return net.Dial(scheme, address)
}

// Dialer returns the value for aimx.Options.Dial. It is nil outside [InMemory].
func Dialer(t testing.TB) aimx.Dialer {
	n := networkOf(t)
	if n == nil {
		return nil
	}
	return func(_ context.Context, to aimx.Endpoint) (net.Conn, error) { return n.dial(to.Scheme, to.Address) }
}

// network stands in for the operating system's sockets and serial devices.
type network struct {
	mu        sync.Mutex
	listeners map[string]*listener // by address
	ports     int                  // how many have been handed out
}

func (n *network) listen(kind, address string) (net.Listener, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if host, anyPort := strings.CutSuffix(address, ":0"); anyPort {
		address = fmt.Sprintf("%s:%d", host, firstPort+n.ports)
		n.ports++
	}
	if n.listeners[address] != nil {
		return nil, syscall.EADDRINUSE
	}
	// Discovery looks for the socket's file, so there is a real one.
	if kind == "unix" {
		if err := leaveSocketFile(address); err != nil {
			return nil, err
		}
	}
	l := &listener{network: n, address: net.UnixAddr{Net: kind, Name: address}, backlog: make(chan net.Conn, 128)}
	n.listeners[address] = l
	return l, nil
}

// leaveSocketFile makes the file that a killed server leaves behind.
func leaveSocketFile(path string) error {
	socket, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return err
	}
	socket.SetUnlinkOnClose(false)
	return socket.Close()
}

func (n *network) dial(scheme, address string) (net.Conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.listeners[address]
	if l != nil && len(l.backlog) < cap(l.backlog) {
		client, server := bufferedPipe()
		l.backlog <- server
		return client, nil
	}
	cause := syscall.ECONNREFUSED
	if _, err := os.Stat(address); scheme == "unix" && err != nil {
		cause = syscall.ENOENT
	}
	return nil, &net.OpError{Op: "dial", Net: scheme, Err: os.NewSyscallError("connect", cause)}
}

type listener struct {
	network *network
	address net.UnixAddr // it holds any text
	backlog chan net.Conn
}

func (l *listener) Addr() net.Addr { return &l.address }

func (l *listener) Accept() (net.Conn, error) {
	conn, open := <-l.backlog
	if !open {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (l *listener) Close() (err error) {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if l.network.listeners[l.address.Name] != l {
		return net.ErrClosed
	}
	delete(l.network.listeners, l.address.Name)
	close(l.backlog)
	for conn := range l.backlog {
		err = errors.Join(err, conn.Close())
	}
	if l.address.Net == "unix" {
		_ = os.Remove(l.address.Name) // the test may have removed it
	}
	return err
}

// bufferedPipe is like net.Pipe, but as on a socket a write need not wait for the reader.
func bufferedPipe() (client, server net.Conn) {
	client, nearClient := net.Pipe()
	server, nearServer := net.Pipe()
	forward(nearClient, nearServer)
	forward(nearServer, nearClient)
	return client, server
}

// forward copies in the background. When from ends, it delivers what is queued and closes to.
func forward(from io.Reader, to io.WriteCloser) {
	queue := make(chan []byte, queuedWrites)
	go func() {
		defer close(queue)
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			queue <- slices.Clone(buffer[:n])
		}
	}()
	go func() {
		defer to.Close()
		for chunk := range queue {
			_, _ = to.Write(chunk) // what is sent to a closed end is lost
		}
	}()
}
