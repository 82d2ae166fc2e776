//go:build unix

package pseudoterminal

import (
	"os"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// Supported reports whether this system has pseudo-terminals.
const Supported = true

// Open makes a terminal.
func Open() (Terminal, error) {
	blocking, device, err := pty.Open()
	if err != nil {
		return Terminal{}, err
	}
	defer blocking.Close()
	// Close interrupts a Read only on a file that was non-blocking when it was made.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		device.Close()
		return Terminal{}, err
	}
	err = unix.SetNonblock(fd, true)
	if err == nil {
		_, err = term.MakeRaw(int(device.Fd()))
	}
	opened := Terminal{Line: os.NewFile(uintptr(fd), blocking.Name()), Device: device}
	if err != nil {
		opened.Close()
	}
	return opened, err
}
