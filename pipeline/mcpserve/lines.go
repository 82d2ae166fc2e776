package mcpserve

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"aimpipe/pipeline"
)

// tailSize is how much of the end of an overlong line is kept, to look for an id there.
const tailSize = 256

// lineReader reads lines of at most pipeline.MaxRequest bytes.
type lineReader struct {
	*bufio.Reader
}

// next returns a line that is valid until the next read. Of one that is too long it returns the
// start, as soon as it is over the limit, and cut is true if the rest is still to be skipped.
func (r lineReader) next() (line []byte, cut bool, err error) {
	for {
		part, err := r.ReadSlice('\n')
		if !errors.Is(err, bufio.ErrBufferFull) {
			if line == nil {
				return part, false, err
			}
			return append(line, part...), false, err
		}
		line = append(line, part...)
		if len(line) > pipeline.MaxRequest+tailSize {
			return line, true, nil
		}
	}
}

// skip drops the rest of a line that began with start, and returns its last bytes.
func (r lineReader) skip(start []byte) (tail []byte, err error) {
	tail = append(tail, lastBytes(start)...)
	for {
		part, err := r.ReadSlice('\n')
		tail = lastBytes(append(tail, lastBytes(part)...))
		if !errors.Is(err, bufio.ErrBufferFull) {
			return tail, err
		}
	}
}

func lastBytes(data []byte) []byte { return data[max(0, len(data)-tailSize):] }

// lineWriter writes whole lines, one at a time, and gives up on a client that takes none.
type lineWriter struct {
	out  io.Writer
	fail func(error)

	writing chan struct{} // is full while a line is written
	stalled *time.Timer
	closed  atomic.Bool
}

func newLineWriter(out io.Writer, fail func(error)) *lineWriter {
	w := &lineWriter{out: out, fail: fail, writing: make(chan struct{}, 1)}
	w.stalled = time.AfterFunc(stallTime, func() { fail(fmt.Errorf("the client has read nothing for %s", stallTime)) })
	w.stalled.Stop()
	return w
}

func (w *lineWriter) send(line string) {
	w.writing <- struct{}{}
	defer func() { <-w.writing }()
	if w.closed.Load() {
		return
	}
	w.stalled.Reset(stallTime)
	defer w.stalled.Stop()
	if _, err := io.WriteString(w.out, line); err != nil {
		w.closed.Store(true)
		w.fail(fmt.Errorf("writing to the client: %w", err))
	}
}

// close lets no further write start, and breaks off one that is stuck.
func (w *lineWriter) close() {
	w.closed.Store(true)
	if len(w.writing) > 0 {
		interrupt(w.out)
	}
}

// interrupt frees whoever is blocked on a stream, if it can be closed. Closing may block too, as
// it does on a Windows console.
func interrupt(stream any) {
	if closer, ok := stream.(io.Closer); ok {
		go closer.Close()
	}
}
