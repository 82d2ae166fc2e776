package wire

import (
	"net"
	"syscall"
)

// ProcessID returns the id of the process that listens on the session's unix socket, or 0 if that is not known.
func (s *Session) ProcessID() (pid int) {
	socket, isUnix := s.connection.conn.(*net.UnixConn)
	if !isUnix {
		return 0
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0
	}
	// This fails only if the connection has closed meanwhile.
	_ = raw.Control(func(fd uintptr) {
		if owner, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED); err == nil {
			pid = int(owner.Pid)
		}
	})
	return pid
}
