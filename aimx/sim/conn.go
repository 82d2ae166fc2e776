package sim

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"sync/atomic"
	"unicode/utf8"

	"github.com/coder/websocket"

	"aimpipe/aimx/internal/frame"
)

// transport is a kind of line: its framing, and the longest frame that the server takes.
type transport struct {
	codec frame.Codec
	limit int
}

var (
	unixLine   = transport{frame.Line{}, math.MaxInt32}
	tcpLine    = transport{frame.Length{}, 65536}
	serialLine = transport{frame.COBS{}, 8192}
)

// conn carries frames, with the faults of AimDB's own transports.
type conn struct {
	transport
	io.Closer
	input   *meter
	reader  *bufio.Reader
	output  io.Writer
	writing mutex
	// webSocket, if set, does the framing in place of the fields above.
	webSocket *websocket.Conn
	// forgotten is the offset in the input before which a half-read request counts as lost; see forgetPartialLine.
	forgotten atomic.Int64
}

func newConn(stream io.ReadWriteCloser, line transport) *conn {
	input := &meter{source: stream}
	return &conn{transport: line, Closer: stream, input: input, reader: bufio.NewReaderSize(input, 64<<10), output: stream, writing: newMutex()}
}

func (c *conn) receive() ([]byte, error) {
	if c.webSocket != nil {
		_, payload, err := c.webSocket.Read(context.Background())
		return payload, err
	}
	start := c.input.total - int64(c.reader.Buffered())
	payload, err := c.codec.Read(c.reader, c.limit)
	switch c.transport {
	case serialLine:
		// The rest of an overlong frame is read as one more that makes no sense.
		if errors.Is(err, frame.ErrTooLarge) {
			return nil, nil
		}
	case unixLine:
		if !utf8.Valid(payload) {
			return nil, errors.New("the line is not UTF-8")
		}
		lost := max(c.forgotten.Load()-start, 0)
		payload = payload[min(lost, int64(len(payload))):]
	}
	if !utf8.Valid(payload) {
		return nil, err // Go's JSON parser would take it, and Rust's does not
	}
	return payload, err
}

// forgetPartialLine loses the part of a request that has arrived, as AimDB
// does when it abandons a read to send an event.
func (c *conn) forgetPartialLine() {
	if offset := c.input.waitingAt.Load(); offset > 0 {
		c.forgotten.Store(offset)
	}
}

// send needs c.writing held. It blocks while the client does not read.
func (c *conn) send(messages ...any) error {
	if len(messages) == 0 {
		return nil
	}
	if c.webSocket != nil {
		for _, message := range messages {
			if err := c.webSocket.Write(context.Background(), websocket.MessageText, encode(message)); err != nil {
				return err
			}
		}
		return nil
	}
	var out []byte
	var tooLarge error
	for _, message := range messages {
		payload := encode(message)
		if c.transport == tcpLine && len(payload) > c.limit {
			tooLarge = frame.ErrTooLarge // AimDB hangs up rather than send it
			break
		}
		out = c.codec.Append(out, payload)
	}
	_, err := c.output.Write(out)
	return errors.Join(err, tooLarge)
}

// meter counts the bytes read, and shows the count while it waits for more.
type meter struct {
	source    io.Reader
	total     int64
	waitingAt atomic.Int64
}

func (m *meter) Read(p []byte) (int, error) {
	m.waitingAt.Store(m.total)
	n, err := m.source.Read(p)
	m.waitingAt.Store(0)
	m.total += int64(n)
	return n, err
}
