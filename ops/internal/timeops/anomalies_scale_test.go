//go:build linux

package timeops_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"testing"
	"time"

	"aimpipe/internal/recording"
)

// BenchmarkAnomaliesOfAMonth has the built program judge 3 and 30 days of a recording, each after a baseline
// as long again. It has a value each minute of 50 fields in ten records.
func BenchmarkAnomaliesOfAMonth(b *testing.B) {
	const days = 60
	program, start := build(b), plantDay.AddDate(0, 0, -days)
	keys := []string{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j"}
	endpoint := record(b, keys, start, func(w *recording.Writer) {
		random := rand.New(rand.NewPCG(1, 1))
		for minute := range days*1440 + 1 {
			wave, shift := math.Sin(2*math.Pi*float64(minute)/1440), float64(minute%1440/720)
			for _, key := range keys {
				w.Add(key, start.Add(time.Duration(minute)*time.Minute), fmt.Appendf(nil, `{"level":%.2f,"wave":%.2f,"load":%.1f,"count":%d,"on":%t}`,
					20+random.NormFloat64(), 5*wave+random.NormFloat64()/5, 50*shift+random.NormFloat64(), 10*minute+random.IntN(5), shift > 0))
			}
		}
	})
	var used [2]float64
	peak := 0.0
	for b.Loop() {
		for i, span := range []int{3, 30} {
			c := exec.Command(program, "call", "--discover-dir", b.TempDir(), "--connect", endpoint, "anomalies", "record_name=#",
				fmt.Sprintf("since=%dd", span), fmt.Sprintf("baseline=%dd", 2*span))
			peak = max(peak, peakMB(b, c))
			used[i] += (c.ProcessState.UserTime() + c.ProcessState.SystemTime()).Seconds()
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(used[1]/float64(b.N), "month-cpu-s")
	b.ReportMetric(used[1]/used[0], "x-cpu")
	b.ReportMetric(peak, "peak-MB")
}
