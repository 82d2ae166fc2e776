package rig

import (
	"io"
	"net"
	"os"
	"sync"
	"testing"

	"aimpipe/internal/terminal"
)

// Cable is the serial line between a client's device and whichever instance is
// plugged in. It outlasts both: the client may reopen, and the instance restart.
type Cable struct {
	// Endpoint names the client's device.
	Endpoint string

	line   *os.File
	copies sync.WaitGroup

	mu    sync.Mutex
	board net.Conn // the cable's end of the newest plug
}

// NewCable makes a cable that lasts until the test ends.
func NewCable(t testing.TB) *Cable {
	t.Helper()
	pty, err := terminal.Open()
	if err != nil {
		t.Fatalf("opening a pseudo-terminal: %v", err)
	}
	c := &Cable{Endpoint: "serial://" + pty.Device.Name() + "?baud=115200", line: pty.Line}
	c.copies.Go(func() { _, _ = io.Copy(c, c.line) })
	t.Cleanup(func() {
		pty.Close()
		c.copies.Wait()
	})
	return c
}

// Write passes the client's bytes on. With no instance running they are lost.
func (c *Cable) Write(p []byte) (int, error) {
	c.mu.Lock()
	board := c.board
	c.mu.Unlock()
	if board != nil {
		_, _ = board.Write(p)
	}
	return len(p), nil
}

// Plug returns an instance's end of the cable. Closing it unplugs the instance.
func (c *Cable) Plug() io.ReadWriteCloser {
	near, far := net.Pipe()
	c.mu.Lock()
	c.board = near
	c.mu.Unlock()
	c.copies.Go(func() { _, _ = io.Copy(c.line, near) })
	return far
}

// PlugDevice plugs in a second terminal, for an instance that opens a device by name.
func (c *Cable) PlugDevice() (device string, unplug func(), err error) {
	pty, err := terminal.Open()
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
