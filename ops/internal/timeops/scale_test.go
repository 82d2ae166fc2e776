//go:build linux

package timeops_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
)

// BenchmarkSeries has the built program read 100,000 and 1,000,000 values of two fields from a simulator's
// persistence. It reports by what factor its time grows, and its peak memory.
func BenchmarkSeries(b *testing.B) {
	const period = 100 * time.Millisecond
	program, end := build(b), time.Now()
	endpoint := aimxtest.Sim(b, sim.Config{Records: []sim.Record{{Key: "a", Persist: "a", Past: func(yield func(time.Time, json.RawMessage) bool) {
		random := rand.New(rand.NewPCG(1, 1))
		for i := -1_000_000; i < 0; i++ {
			x := 20 + math.Sin(float64(i)/300) + random.NormFloat64()/10
			yield(end.Add(time.Duration(i)*period), fmt.Appendf(nil, `{"x":%.2f,"y":%.2f}`, x, x+random.NormFloat64()))
		}
	}}}}).Endpoint()
	for _, call := range []string{"stats", "stats every=10m", "episodes when=x>20.5 gap=10s", "correlate", "anomalies", "plot"} {
		b.Run(call, func(b *testing.B) {
			var took, used [2]float64
			peak := 0.0
			for b.Loop() {
				for i, n := range []time.Duration{100_000, 1_000_000} {
					from := end.Add(-n * period)
					args := append([]string{"call", "--discover-dir", b.TempDir(), "--connect", endpoint}, strings.Fields(call)...)
					if call == "anomalies" {
						args = append(args, "baseline="+from.Format(time.RFC3339))
						from = end.Add(-n * period / 2)
					}
					c := exec.Command(program, append(args, "record_name=a", "since="+from.Format(time.RFC3339), "to="+end.Format(time.RFC3339))...)
					start := time.Now()
					peak = max(peak, peakMB(b, c))
					took[i] += time.Since(start).Seconds()
					used[i] += (c.ProcessState.UserTime() + c.ProcessState.SystemTime()).Seconds()
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(used[1]/float64(b.N), "large-cpu-s")
			b.ReportMetric(took[1]/took[0], "x-time")
			b.ReportMetric(used[1]/used[0], "x-cpu")
			b.ReportMetric(peak, "peak-MB")
		})
	}
}

// peakMB runs a command. It asks /proc, since a child's rusage starts from its parent's size.
func peakMB(b *testing.B, c *exec.Cmd) float64 {
	var out strings.Builder
	c.Stdout, c.Stderr = &out, &out
	if err := c.Start(); err != nil {
		b.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- c.Wait() }()
	for kibibytes := 0.0; ; {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.Process.Pid)) // it may have just ended
		if _, rest, ok := strings.Cut(string(status), "VmHWM:"); ok {
			_, _ = fmt.Sscan(rest, &kibibytes)
		}
		select {
		case err := <-ended:
			if err != nil || kibibytes == 0 || strings.Contains(out.String(), `"partial"`) {
				b.Fatalf("%s: %v: %.500s", c, err, &out)
			}
			return kibibytes * 1024 / 1e6
		case <-time.After(5 * time.Millisecond):
		}
	}
}
