//go:build aimdb && linux

package timeops_test

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// BenchmarkDailyTotalsBesideDuckDB has the built program and DuckDB total a million values by the local day, and checks
// that they agree. The program's time is from its start to its exit, and DuckDB's is that of the query alone.
func BenchmarkDailyTotalsBesideDuckDB(b *testing.B) {
	var lines bytes.Buffer
	program := build(b)
	endpoint := recordFlows(b, 1, 1_000_000, func(at time.Time, data []byte) {
		fmt.Fprintf(&lines, `{"at":"%s","value":%s}`+"\n", at.Format(time.RFC3339), data)
	})
	file := filepath.Join(b.TempDir(), "values.jsonl")
	if err := os.WriteFile(file, lines.Bytes(), 0o600); err != nil {
		b.Fatal(err)
	}
	var wall, cpu, duckWall, duckCPU float64
	for b.Loop() {
		ours := callProgram(b, program, endpoint, "stats field=lpm every=day per=1m since="+plantDay.Format(time.RFC3339))
		start := time.Now()
		totals := printedBy(b, ours).Get("steps.0.result.#.total").Array()
		wall += time.Since(start).Seconds()
		cpu += (ours.ProcessState.UserTime() + ours.ProcessState.SystemTime()).Seconds()

		duck := printedBy(b, exec.Command("../../../.cache/recording/bin/python", "testdata/daily_totals.py", file))
		duckWall += duck.Get("seconds").Num
		duckCPU += duck.Get("cpu_seconds").Num
		for i, want := range duck.Get("totals").Array() {
			if i >= len(totals) || math.Abs(totals[i].Num/want.Num-1) > 1e-5 {
				b.Fatalf("the totals are %s, and DuckDB's %s", totals, duck.Get("totals"))
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(wall/float64(b.N), "s")
	b.ReportMetric(cpu/float64(b.N), "cpu-s")
	b.ReportMetric(wall/duckWall, "x-DuckDB")
	b.ReportMetric(cpu/duckCPU, "x-DuckDB-cpu")
}

func printedBy(b *testing.B, c *exec.Cmd) gjson.Result {
	c.Stderr = os.Stderr
	out, err := c.Output()
	if err != nil {
		b.Fatalf("%s: %v: %.500s", c, err, out)
	}
	return gjson.ParseBytes(out)
}
