package sim

import (
	"bytes"
	"io"
	"slices"
	"time"
)

const (
	byteTime  = time.Second / 11520 // at 115200 baud
	sendChunk = 64
	// idleAfter is how long the line must be quiet for a board to get round to other work.
	idleAfter = 5 * time.Millisecond
)

// uart is a board's end of its line. The board reads nothing while it sends, and for each byte
// that goes out one can come in, so what is lost depends on counts and not on the machine's load.
type uart struct {
	io.ReadWriteCloser
	s       *session
	changed chan struct{}

	// Instance.mu guards these.
	inTransit []byte // sent by the host, and not yet carried
	received  []byte
	sending   bool
	err       error
}

func newUART(s *session, port io.ReadWriteCloser) *uart {
	u := &uart{ReadWriteCloser: port, s: s, changed: make(chan struct{}, 1)}
	s.in.running.Go(u.listen)
	return u
}

func (u *uart) update(change func()) {
	u.s.in.lock()
	change()
	u.s.in.mu.Unlock()
	signal(u.changed)
}

func (u *uart) listen() {
	buffer := make([]byte, 4096)
	for {
		n, err := u.ReadWriteCloser.Read(buffer)
		u.update(func() { u.inTransit, u.err = append(u.inTransit, buffer[:n]...), err })
		if err != nil {
			return
		}
	}
}

// Read returns at most one frame, as the board answers each before the next has come.
func (u *uart) Read(p []byte) (int, error) {
	quiet := time.After(idleAfter)
	for {
		if n, err := u.take(p); n > 0 || err != nil {
			return n, err
		}
		select {
		case <-u.changed:
		case <-quiet:
			u.update(u.idle)
		}
	}
}

func (u *uart) take(p []byte) (int, error) {
	u.s.in.mu.Lock()
	defer u.s.in.mu.Unlock()
	if u.s.in.view.Panicked {
		u.received, u.inTransit = nil, nil
	}
	if u.sending {
		return 0, nil
	}
	from := &u.received
	if len(*from) == 0 {
		from = &u.inTransit
	}
	if len(*from) == 0 {
		return 0, u.err
	}
	n := copy(p, bytes.SplitAfterN(*from, []byte{0}, 2)[0])
	*from = (*from)[n:]
	return n, nil
}

// idle frees the slots of ended subscriptions, which AimDB does only when no frame waits.
func (u *uart) idle() {
	if !u.sending && len(u.received)+len(u.inTransit) == 0 {
		u.s.dropLeaving()
	}
}

func (u *uart) Write(p []byte) (int, error) {
	u.update(func() { u.sending = true })
	start, sent := time.Now(), 0
	for chunk := range slices.Chunk(p, sendChunk) {
		sent += len(chunk)
		u.s.in.sleepUntil(start.Add(time.Duration(sent) * byteTime))
		// The board is done before the host can answer its last byte.
		u.update(func() {
			u.carry(len(chunk))
			u.sending = sent < len(p)
			u.idle()
		})
		if _, err := u.ReadWriteCloser.Write(chunk); err != nil {
			u.update(func() { u.sending = false })
			return sent - len(chunk), err
		}
	}
	return sent, nil
}

// carry moves up to n bytes to the receive buffer, and loses those that find it full.
func (u *uart) carry(n int) {
	n = min(n, len(u.inTransit))
	kept := min(n, u.s.in.config.Board.ReceiveBuffer-len(u.received))
	u.received = append(u.received, u.inTransit[:kept]...)
	u.inTransit = u.inTransit[n:]
	u.s.in.view.BytesLost += n - kept
}
