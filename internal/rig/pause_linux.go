package rig

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// pause returns once every thread has stopped.
func (p *Process) pause() (resume func()) {
	process := p.command.Process
	_ = process.Signal(syscall.SIGSTOP)
	_ = unix.Waitid(unix.P_PID, process.Pid, &unix.Siginfo{}, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
	return func() { _ = process.Signal(syscall.SIGCONT) }
}
