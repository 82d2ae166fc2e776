package aimxtest

import (
	"io"
	"net"
	"os"
	"sync"
	"testing"

	"aimpipe/aimx/internal/terminal"
)

// cable is the serial line between a client's device and whichever instance is
// plugged in. It outlasts both: the client may reopen, and the instance restart.
type cable struct {
	device string
	line   *os.File
	copies sync.WaitGroup

	mu    sync.Mutex
	board net.Conn // the cable's end of the newest plug
}

func newCable(t testing.TB) *cable {
	t.Helper()
	pty, err := terminal.Open()
	if err != nil {
		t.Fatalf("opening a pseudo-terminal: %v", err)
	}
	c := &cable{device: pty.Device.Name(), line: pty.Line}
	c.copies.Go(func() { _, _ = io.Copy(c, c.line) })
	t.Cleanup(func() {
		pty.Close()
		c.copies.Wait()
	})
	return c
}

// Write passes the client's bytes on. With no instance running they are lost.
func (c *cable) Write(p []byte) (int, error) {
	c.mu.Lock()
	board := c.board
	c.mu.Unlock()
	if board != nil {
		_, _ = board.Write(p)
	}
	return len(p), nil
}

// plug returns an instance's end of the cable. Closing it unplugs the instance.
func (c *cable) plug() io.ReadWriteCloser {
	near, far := net.Pipe()
	c.mu.Lock()
	c.board = near
	c.mu.Unlock()
	c.copies.Go(func() { _, _ = io.Copy(c.line, near) })
	return far
}
