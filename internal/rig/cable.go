package rig

import (
	"io"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"aimpipe/internal/pseudoterminal"
)

// Cable is the serial line between a client's device and whichever instance is
// plugged in. It outlasts both: the client may reopen, and the instance restart.
type Cable struct {
	// Endpoint names the client's device.
	Endpoint string

	client, board cableEnd
	copies        sync.WaitGroup
}

// cableEnd passes bytes to whatever was last plugged in. With nothing there they are lost.
type cableEnd struct{ plugged atomic.Pointer[io.Writer] }

func (e *cableEnd) Write(p []byte) (int, error) {
	if plugged := e.plugged.Load(); plugged != nil {
		_, _ = (*plugged).Write(p)
	}
	return len(p), nil
}

// NewCable makes a cable that lasts until the test ends.
func NewCable(t testing.TB) *Cable {
	t.Helper()
	c := &Cable{}
	t.Cleanup(c.copies.Wait)
	open := c.openTerminal
	if networkOf(t) != nil {
		open = c.openInMemory
	}
	device, err := open(t)
	if err != nil {
		t.Fatalf("making a serial device: %v", err)
	}
	c.Endpoint = "serial://" + device + "?baud=115200"
	return c
}

func (c *Cable) openTerminal(t testing.TB) (device string, err error) {
	pty, err := pseudoterminal.Open()
	if err != nil {
		return "", err
	}
	t.Cleanup(func() { pty.Close() })
	c.attach(pty.Line, &c.client, &c.board)
	return pty.Device.Name(), nil
}

func (c *Cable) openInMemory(t testing.TB) (device string, err error) {
	device = filepath.Join(Dir(t), "tty")
	port, err := Listener(t)("serial", device)
	if err != nil {
		return "", err
	}
	t.Cleanup(func() { port.Close() })
	c.copies.Go(func() {
		for {
			line, err := port.Accept()
			if err != nil {
				return
			}
			defer line.Close()
			c.attach(line, &c.client, &c.board)
		}
	})
	return device, nil
}

// attach plugs a stream into one end, and passes what it sends to the other.
func (c *Cable) attach(stream io.ReadWriter, end, other *cableEnd) {
	end.plugged.Store(new(io.Writer(stream)))
	c.copies.Go(func() { _, _ = io.Copy(other, stream) })
}

// Plug returns an instance's end of the cable. Closing it unplugs the instance.
func (c *Cable) Plug() io.ReadWriteCloser {
	near, far := net.Pipe()
	c.attach(near, &c.board, &c.client)
	return far
}

// PlugDevice plugs in a second terminal, for an instance that opens a device by name.
func (c *Cable) PlugDevice() (device string, unplug func(), err error) {
	pty, err := pseudoterminal.Open()
	if err != nil {
		return "", nil, err
	}
	plug := c.Plug()
	c.copies.Go(func() { _, _ = io.Copy(plug, pty.Line) })
	c.copies.Go(func() { _, _ = io.Copy(pty.Line, plug) })
	return pty.Device.Name(), func() {
		plug.Close()
		pty.Close()
	}, nil
}
