//go:build linux

package timeops_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"aimpipe/internal/recording"
)

// recordFlows records a flow each second for each of some records, from plantDay on, and calls each with every value.
func recordFlows(b *testing.B, records, seconds int, each func(at time.Time, data []byte)) (endpoint string) {
	keys := make([]string, records)
	for i := range keys {
		keys[i] = fmt.Sprint("flow.", i)
	}
	random := rand.New(rand.NewPCG(1, 1))
	return record(b, keys, plantDay, func(w *recording.Writer) {
		for i := range seconds {
			at := plantDay.Add(time.Duration(i) * time.Second)
			for _, key := range keys {
				lpm := 20 + 5*math.Sin(float64(i)/3000) + random.NormFloat64()
				data := fmt.Appendf(nil, `{"n":%d,"lpm":%.2f,"bar":%.2f,"status":"ok"}`, i, lpm, lpm/10+random.NormFloat64()/10)
				w.Add(key, at, data)
				each(at, data)
			}
		}
	})
}

// callProgram prepares one call of the built program on a recording's flows.
func callProgram(b *testing.B, program, endpoint, call string) *exec.Cmd {
	args := []string{"call", "--discover-dir", b.TempDir(), "--connect", endpoint}
	return exec.Command(program, slices.Concat(args, strings.Fields(call), []string{"record_name=flow.*", "tz=Europe/Berlin"})...)
}

// BenchmarkTenTimesTheWork has the built program read a recording of 100,000 values, one of ten times the span, and one of
// ten times the records. It reports by what factors its processor time and its peak memory grow.
func BenchmarkTenTimesTheWork(b *testing.B) {
	const seconds = 100_000
	program, ignore := build(b), func(time.Time, []byte) {}
	endpoints := []string{recordFlows(b, 1, seconds, ignore), recordFlows(b, 1, 10*seconds, ignore), recordFlows(b, 10, seconds, ignore)}
	for _, call := range []string{"stats", "stats field=lpm every=day per=1m", "stats field=lpm when=bar>2", "episodes when=lpm>25 gap=10s", "correlate", "plot"} {
		b.Run(call, func(b *testing.B) {
			var used, peak [3]float64
			for b.Loop() {
				for i, endpoint := range endpoints {
					c := callProgram(b, program, endpoint, call+" since="+plantDay.Format(time.RFC3339))
					peak[i] = max(peak[i], peakMB(b, c))
					used[i] += (c.ProcessState.UserTime() + c.ProcessState.SystemTime()).Seconds()
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(used[1]/float64(b.N), "cpu-s-a-million")
			b.ReportMetric(used[1]/used[0], "x-cpu-span")
			b.ReportMetric(used[2]/used[0], "x-cpu-records")
			b.ReportMetric(peak[0], "MB")
			b.ReportMetric(peak[1], "MB-span")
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

// BenchmarkTenTimesTheSites has the built program read 3 and 30 recorded members, and 3 over ten times the span.
// It reports by what factors its processor time grows, and its peak memory.
func BenchmarkTenTimesTheSites(b *testing.B) {
	const seconds = 20_000
	program := build(b)
	fleetOf := func(members, seconds int) (path string) {
		var text []byte
		for i := range members {
			text = fmt.Appendf(text, "[[instances]]\nname = 'site%d'\nendpoint = '%s'\n", i, recordFlows(b, 1, seconds, func(time.Time, []byte) {}))
		}
		path = filepath.Join(b.TempDir(), "fleet.toml")
		if err := os.WriteFile(path, text, 0o600); err != nil {
			b.Fatal(err)
		}
		return path
	}
	fleets := []string{fleetOf(3, seconds), fleetOf(30, seconds), fleetOf(3, 10*seconds)}
	for _, call := range []string{"stats field=lpm every=day per=1m", "episodes when=lpm>25 gap=10s", "plot field=lpm", "history --format csv"} {
		b.Run(call, func(b *testing.B) {
			var used, peak [3]float64
			for b.Loop() {
				for i, file := range fleets {
					read := []string{"record_name=flow.*", "tag=*", "since=" + plantDay.Format(time.RFC3339)}
					c := exec.Command(program, slices.Concat([]string{"call", "--fleet", file}, strings.Fields(call), read)...)
					peak[i] = max(peak[i], peakMB(b, c))
					used[i] += (c.ProcessState.UserTime() + c.ProcessState.SystemTime()).Seconds()
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(used[1]/used[0], "x-cpu-sites")
			b.ReportMetric(used[2]/used[0], "x-cpu-span")
			b.ReportMetric(peak[0], "MB")
			b.ReportMetric(peak[1], "MB-sites")
			b.ReportMetric(peak[2], "MB-span")
		})
	}
}
