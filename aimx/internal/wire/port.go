package wire

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"go.bug.st/serial"

	"aimpipe/internal/fault"
)

const (
	// serialReset ends any half frame that the board holds. A lone zero could complete an old
	// write that had lost only its end; the byte before it spoils that frame.
	serialReset = "\xff\x00"
	// portPoll is how long one read of a port waits, and so how long closing it can take.
	portPoll = 50 * time.Millisecond
)

// port is a serial port that may be closed while in use. The library would go on to use the
// closed descriptor, which by then can be another file's.
type port struct {
	serial.Port
	closed  atomic.Bool
	writing atomic.Bool
	inUse   sync.RWMutex
}

func openPort(to Target) (*port, error) {
	opened, err := serial.Open(to.Address, &serial.Mode{BaudRate: to.Baud})
	if err != nil {
		e := fault.New(fault.CodeUnreachable, "cannot open the serial port: %s", osCause(err))
		return nil, e.WithHint("check the cable, the device name and your right to use it, and close any other program that holds it")
	}
	_ = opened.SetReadTimeout(portPoll) // fails only for a negative time
	// What an earlier program left unread is of no use; the greeting copes if this fails.
	_ = opened.ResetInputBuffer()
	return &port{Port: opened}, nil
}

func (p *port) use(call func([]byte) (int, error), b []byte) (int, error) {
	p.inUse.RLock()
	defer p.inUse.RUnlock()
	if p.closed.Load() {
		return 0, os.ErrClosed
	}
	return call(b)
}

func (p *port) Read(b []byte) (n int, err error) {
	defer func() {
		if recover() != nil { // the library's select(2) panics on a descriptor above 1023
			err = errors.New("too many files are open to read a serial port")
		}
	}()
	for n == 0 && err == nil {
		n, err = p.use(p.Port.Read, b)
	}
	return n, err
}

func (p *port) Write(b []byte) (int, error) {
	p.writing.Store(true)
	defer p.writing.Store(false)
	return p.use(p.Port.Write, b)
}

// Close does not wait for ever: a write to a device that has stopped reading cannot be woken.
func (p *port) Close() error {
	p.closed.Store(true)
	for deadline := time.Now().Add(10 * portPoll); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if p.inUse.TryLock() {
			defer p.inUse.Unlock()
			break
		}
		if p.writing.Load() {
			_ = p.ResetOutputBuffer()
		}
	}
	return p.Port.Close()
}
