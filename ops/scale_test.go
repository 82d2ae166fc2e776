package ops_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/ops"
	"aimpipe/pipeline"
)

// BenchmarkTenTimes reports by what factor time and allocated memory grow with ten times the
// records, rows or steps. The instance is the simulator, whose work counts too.
func BenchmarkTenTimes(b *testing.B) {
	repeat := func(n int, format string) string {
		parts := make([]string, n)
		for i := range parts {
			parts[i] = fmt.Sprintf(format, i*7919%n)
		}
		return "[" + strings.Join(parts, ",") + "]"
	}
	for _, work := range []struct {
		name  string
		small int
		call  func(n int) (records int, steps string)
	}{
		{"records", 1000, func(n int) (int, string) {
			return n, `[{"op":"list_records","where":"record_key startsWith 'bench.'"},{"op":"get_record","each":"$prev","params":{"record_name":"$item.record_key"}}]`
		}},
		{"rows", 10_000, func(n int) (int, string) {
			return 0, `{"input":{"rows":` + repeat(n, `{"n":%d,"tag":"x"}`) + `},"steps":[{"op":"eval","params":{"expr":"$input.rows"},"where":"n % 2 == 0","sort":"-n","select":"n"}]}`
		}},
		{"steps", 20, func(n int) (int, string) {
			return 200, repeat(n, `{"op":"get_record","params":{"record_name":"bench.%d"}}`)
		}},
	} {
		b.Run(work.name, func(b *testing.B) {
			var runs [2]func()
			for i, n := range []int{work.small, 10 * work.small} {
				records, steps := work.call(n)
				runs[i] = prepare(b, records, steps)
				runs[i]() // connects
			}
			var took, allocated [2]float64
			var before, after runtime.MemStats
			for b.Loop() {
				for i, run := range runs {
					runtime.GC()
					runtime.ReadMemStats(&before)
					start := time.Now()
					// The small one runs ten times, so that both meet the garbage collector alike.
					for range 10 - 9*i {
						run()
					}
					took[i] += time.Since(start).Seconds()
					runtime.ReadMemStats(&after)
					allocated[i] += float64(after.TotalAlloc - before.TotalAlloc)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(1000*took[1]/float64(b.N), "large-ms")
			b.ReportMetric(10*took[1]/took[0], "x-time")
			b.ReportMetric(10*allocated[1]/allocated[0], "x-memory")
		})
	}
}

func prepare(b *testing.B, records int, steps string) (run func()) {
	server := aimxtest.Peer{Wire: "3.0", Transport: "unix"}.Start(b, aimxtest.Options{Extra: records})
	catalog, err := ops.Open(ops.Config{Connect: server.Endpoint})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(catalog.Close)
	return func() {
		if answer := catalog.Run(b.Context(), pipeline.Request{Arguments: []byte(steps)}); !answer.OK {
			b.Fatalf("%.500s", answer.Text)
		}
	}
}
