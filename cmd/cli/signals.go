package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"aimpipe/internal/health"
)

// timeToEnd is how long a command has after a signal to report, to save and to close its files.
const timeToEnd = 20 * time.Second

// untilSignal returns a context that ends at the first signal. A second one ends the process.
func untilSignal() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// endingOnSignal runs a command within a context that a signal ends, and returns its exit code.
//
// A context cannot interrupt a write to a pipe that nobody reads, or to a disk that hangs. So a command
// that has not ended in time is left behind, and ends with the process. Its files bear that as they bear a crash.
func (p process) endingOnSignal(s *settings, run func(context.Context) int) int {
	ctx, stop := p.untilSignal()
	defer stop()
	ended := make(chan int, 1)
	go func() { ended <- run(ctx) }()
	select {
	case code := <-ended:
		return code
	case <-ctx.Done():
	}
	// A rollback must not be cut short, and each of its writes has a time limit of its own. So the last wait starts after it.
	for isLast := false; !isLast; {
		isLast = !s.mayBeWriting.Load()
		select {
		case code := <-ended:
			return code
		case <-time.After(timeToEnd):
		}
	}
	p.sayUnlessBlocked(fmt.Sprintf("gave up waiting %s for the command to end; the output may not be read, or a disk may hang", timeToEnd))
	if s.command.name == "check" {
		return health.Unknown.ExitCode()
	}
	return exitFailed
}

// sayUnlessBlocked waits only a moment for stderr, which may be the very thing that hangs.
func (p process) sayUnlessBlocked(message string) {
	said := make(chan struct{})
	go func() {
		defer close(said)
		p.say(message)
	}()
	select {
	case <-said:
	case <-time.After(time.Second):
	}
}
