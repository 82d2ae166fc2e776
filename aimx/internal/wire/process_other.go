//go:build !linux

package wire

// ProcessID returns 0, since the process that listens on a socket is looked up only on Linux.
func (s *Session) ProcessID() int { return 0 }
