package mcpserve

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// childVariable makes the test binary a server on its own stdio.
const childVariable = "MCPSERVE_TEST_CHILD"

func serveAsChild() int {
	if newToy("").ServeStdio(context.Background(), os.Stdin, os.Stdout) != nil {
		return 1
	}
	return 0
}

var trivialCall = call(1, "look", `{"steps":[{"op":"echo","params":{"value":{"celsius":21.5,"timestamp":1766670000}}}]}`) + "\n"

// BenchmarkStdioRoundTrip times a call of an op that does nothing, to another process and back.
func BenchmarkStdioRoundTrip(b *testing.B) {
	child := exec.Command(must(os.Executable()))
	child.Env = append(os.Environ(), childVariable+"=1")
	in, out := must(child.StdinPipe()), bufio.NewReader(must(child.StdoutPipe()))
	if err := child.Start(); err != nil {
		b.Fatal(err)
	}
	var times []time.Duration
	for b.Loop() {
		start := time.Now()
		must(io.WriteString(in, trivialCall))
		if line := must(out.ReadString('\n')); !strings.Contains(line, "21.5") {
			b.Fatal(line)
		}
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2]), "p50-ns")
	in.Close()
	if err := child.Wait(); err != nil {
		b.Fatal(err)
	}
}

// BenchmarkStdioWork measures the same call without the pipes, for a profile.
func BenchmarkStdioWork(b *testing.B) {
	s, input := newToy("").Server, strings.NewReader(strings.Repeat(trivialCall, b.N))
	b.ReportAllocs()
	b.ResetTimer()
	if err := s.ServeStdio(b.Context(), input, io.Discard); err != nil {
		b.Fatal(err)
	}
}
