//go:build unix

package cli

import (
	"context"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// awaitClosedPipe reports true once the reader of a pipe has gone, which no write shows while the records are quiet.
func awaitClosedPipe(ctx context.Context, out io.Writer) bool {
	file, ok := out.(*os.File)
	if !ok {
		return false
	}
	pipe := []unix.PollFd{{Fd: int32(file.Fd())}}
	for tick := time.Tick(250 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return false
		case <-tick:
		}
		if _, err := unix.Poll(pipe, 0); err == nil && pipe[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
			return true
		}
	}
}
