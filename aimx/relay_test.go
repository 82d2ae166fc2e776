package aimx_test

import (
	"bufio"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/internal/frame"
	"aimpipe/aimx/sim"
	"aimpipe/internal/pseudoterminal"
	"aimpipe/internal/rig"
)

var codecs = map[string]frame.Codec{aimx.Unix: frame.Line{}, aimx.TCP: frame.Length{}, aimx.Serial: frame.COBS{}}

// passage is one frame on its way through a relay.
type passage struct {
	toServer bool
	payload  string
	wire     []byte // the payload with its framing
	conn     int    // counts connections from 0
	out      io.Writer
	back     io.Writer
	cut      func() // closes the connection, or pulls the cable and plugs it in again
}

func (p passage) send(wire []byte) { _, _ = p.out.Write(wire) }
func (p passage) pass()            { p.send(p.wire) }

// relay stands between a client and an instance, in memory or on a real socket or pseudo-terminal.
// A hook decides what becomes of each frame; while it runs, that direction waits.
type relay struct {
	t        testing.TB
	endpoint string
	codec    frame.Codec
	hook     func(passage)
	pumps    sync.WaitGroup

	mu      sync.Mutex
	closers []io.Closer
	closed  bool
	pty     pseudoterminal.Terminal
	// line is the relay's end of the serial line to the client.
	line io.WriteCloser
}

// relayTo puts a relay before a peer.
func relayTo(t testing.TB, s *aimxtest.Server, hook func(passage)) *relay {
	to := must(aimx.ParseEndpoint(s.Endpoint))(t)
	r := newRelay(t, to.Scheme, hook, func() (io.ReadWriteCloser, error) {
		if to.Scheme == aimx.Serial && !isInMemory(t) {
			return os.OpenFile(to.Address, os.O_RDWR|syscall.O_NOCTTY, 0)
		}
		return rig.Dial(t, to.Scheme+"://"+to.Address)
	})
	if to.Heap == aimx.UnlimitedHeap {
		r.endpoint += "?heap=unlimited"
	}
	return r
}

// relayedSim starts a simulator with a relay before it.
func relayedSim(t testing.TB, scheme string, config sim.Config, hook func(passage)) (*sim.Instance, *relay) {
	// A unix socket needs a folder, and making thousands of those would take a third of the suite's time.
	if scheme != aimx.Unix {
		config.Endpoint = "tcp://127.0.0.1:0"
	}
	instance := aimxtest.Sim(t, config)
	r := newRelay(t, scheme, hook, func() (io.ReadWriteCloser, error) {
		if scheme == aimx.Serial {
			near, far := net.Pipe()
			return near, instance.ServeSerial(far)
		}
		return rig.Dial(t, instance.Endpoint())
	})
	if scheme == aimx.Serial && config.Board == nil {
		r.endpoint += "?heap=unlimited"
	}
	return instance, r
}

func isInMemory(t testing.TB) bool { return rig.Dialer(t) != nil }

func newRelay(t testing.TB, scheme string, hook func(passage), dial func() (io.ReadWriteCloser, error)) *relay {
	r := &relay{t: t, codec: codecs[scheme], hook: hook}
	address := "127.0.0.1:0"
	if scheme != aimx.TCP {
		address = filepath.Join(aimxtest.Dir(t), "relay")
	}
	t.Cleanup(r.close)
	if scheme == aimx.Serial {
		r.endpoint = "serial://" + address
		board := must(dial())(t)
		r.own(board)
		cut := func() { r.plug(address, board) }
		if isInMemory(t) {
			cut = r.cutLine
			r.acceptLines(address, board)
		} else {
			r.plug(address, board)
		}
		r.pump(board, passage{out: r, back: board, cut: cut}, func() {})
		return r
	}
	listener := must(rig.Listener(t)(scheme, address))(t)
	r.own(listener)
	r.endpoint = scheme + "://" + listener.Addr().String()
	r.pumps.Go(func() {
		for n := 0; ; n++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := dial()
			if err != nil {
				client.Close()
				continue
			}
			r.own(client, server)
			cut := func() { client.Close(); server.Close() }
			r.pump(client, passage{toServer: true, conn: n, out: server, back: client, cut: cut}, cut)
			r.pump(server, passage{conn: n, out: client, back: server, cut: cut}, cut)
		}
	})
	return r
}

// plug puts a new terminal behind the device's name, and only then removes the old one.
func (r *relay) plug(device string, board io.Writer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	pty, err := pseudoterminal.Open()
	if err != nil {
		r.t.Error(err)
		return
	}
	r.closers = append(r.closers, pty.Line, pty.Device)
	if os.Symlink(pty.Device.Name(), device+".new") != nil || os.Rename(device+".new", device) != nil {
		r.t.Error("cannot link the device")
	}
	r.pty.Close()
	r.pty, r.line = pty, pty.Line
	r.pump(pty.Line, passage{toServer: true, out: board, back: r, cut: func() { r.plug(device, board) }}, func() {})
}

// Write sends bytes to the client of a serial relay.
func (r *relay) Write(p []byte) (int, error) {
	r.mu.Lock()
	line := r.line
	r.mu.Unlock()
	if line == nil {
		return len(p), nil
	}
	return line.Write(p)
}

// acceptLines stands in for a device in memory: each time that the client opens it, that is the line.
func (r *relay) acceptLines(device string, board io.Writer) {
	port := must(rig.Listener(r.t)(aimx.Serial, device))(r.t)
	r.own(port)
	r.pumps.Go(func() {
		for {
			line, err := port.Accept()
			if err != nil {
				return
			}
			r.own(line)
			r.mu.Lock()
			r.line = line
			r.mu.Unlock()
			r.pump(line, passage{toServer: true, out: board, back: r, cut: r.cutLine}, func() {})
		}
	})
}

func (r *relay) cutLine() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.line.Close()
}

func (r *relay) pump(from io.Reader, p passage, ended func()) {
	r.pumps.Go(func() {
		defer ended()
		for in := bufio.NewReader(from); ; {
			payload, err := r.codec.Read(in, 1<<30)
			if err != nil {
				return
			}
			p.payload, p.wire = string(payload), r.codec.Append(nil, payload)
			r.hook(p)
		}
	})
}

func (r *relay) own(closers ...io.Closer) {
	r.mu.Lock()
	r.closers = append(r.closers, closers...)
	closed := r.closed
	r.mu.Unlock()
	if closed {
		for _, c := range closers {
			c.Close()
		}
	}
}

func (r *relay) close() {
	r.mu.Lock()
	r.closed = true
	closers := r.closers
	r.mu.Unlock()
	r.own(closers...)
	r.pumps.Wait()
}
