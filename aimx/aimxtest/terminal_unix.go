//go:build unix

package aimxtest

import (
	"os"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

const withSerial = true

func openTerminal() (terminal, error) {
	blocking, device, err := pty.Open()
	if err != nil {
		return terminal{}, err
	}
	defer blocking.Close()
	// Close interrupts a Read only on a file that was non-blocking when it was made.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		device.Close()
		return terminal{}, err
	}
	if err = unix.SetNonblock(fd, true); err == nil {
		_, err = term.MakeRaw(int(device.Fd()))
	}
	opened := terminal{line: os.NewFile(uintptr(fd), blocking.Name()), device: device}
	if err != nil {
		opened.close()
	}
	return opened, err
}
