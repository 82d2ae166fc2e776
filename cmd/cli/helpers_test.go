package cli

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"

	"aimpipe/aimx"
	"aimpipe/internal/rig"
	"aimpipe/ops"
)

// testProcess runs the whole program inside the test. The program sets the default logger and the
// memory limit, so tests that use it do not run in parallel.
type testProcess struct {
	stdin string
	env   map[string]string
	// dial stands in for the network. By default it is that of rig.InMemory, if the test runs there.
	dial aimx.Dialer
	// signal ends when the program is to get SIGTERM. By default that is when the test ends.
	signal context.Context
	addOps func(*ops.Catalog)
	// terminal, if set, takes the output in place of the outcome.
	terminal *os.File
}

// outcome is how a run of the program ended.
type outcome struct {
	code           int
	stdout, stderr string
}

// run lets the program search only an empty folder for instances.
func (tp testProcess) run(t testing.TB, args ...string) outcome {
	t.Helper()
	defer slog.SetDefault(slog.Default())
	if tp.signal == nil {
		tp.signal = t.Context()
	}
	if tp.dial == nil {
		tp.dial = rig.Dialer(t)
	}
	var stdout, stderr stream
	p := process{
		Program:     Program{AddOps: tp.addOps},
		stdin:       strings.NewReader(tp.stdin),
		stdout:      &stdout,
		stderr:      &stderr,
		getenv:      func(name string) string { return tp.env[name] },
		untilSignal: func() (context.Context, context.CancelFunc) { return context.WithCancel(tp.signal) },
		dial:        tp.dial,
		listen:      rig.Listener(t),
	}
	if tp.terminal != nil {
		p.stdout, p.stderr = tp.terminal, tp.terminal
	}
	code := p.main(append([]string{"--discover-dir", t.TempDir()}, args...))
	return outcome{code, stdout.String(), stderr.String()}
}

func runProgram(t testing.TB, stdin string, args ...string) outcome {
	t.Helper()
	return testProcess{stdin: stdin}.run(t, args...)
}

// stream collects output that several goroutines write.
type stream struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *stream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(data)
}

func (s *stream) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
