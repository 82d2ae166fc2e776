//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
)

// BenchmarkPeakMemory reports how far one call raises the server's peak resident memory, in
// multiples of the data that its steps read.
func BenchmarkPeakMemory(b *testing.B) {
	rows := make([]string, 50_000)
	for i := range rows {
		rows[i] = fmt.Sprintf(`{"n":%d,"celsius":%d.5}`, i, i*7919%100)
	}
	values := map[string]string{"text": `"` + strings.Repeat("x", 1<<20) + `"`, "rows": "[" + strings.Join(rows, ",") + "]", "small": "1"}
	var config sim.Config
	for key, value := range values {
		config.Records = append(config.Records, sim.Record{Key: key, Initial: json.RawMessage(value)})
	}
	endpoint := aimxtest.Sim(b, config).Endpoint()
	times := func(n int, element string) string { return strings.Join(slices.Repeat([]string{element}, n), ",") }
	each := func(n int, key string) string {
		return `{"op":"get_record","record_name":"` + key + `","each":[` + times(n, "0") + `]`
	}
	for _, c := range []struct {
		name, steps string
		data        int
	}{
		{"texts", times(100, `{"op":"get_record","record_name":"text"}`), 100 * len(values["text"])},
		{"texts-under-each", each(100, "text") + `}`, 100 * len(values["text"])},
		{"texts-referred-to", each(100, "text") + `},{"op":"eval","expr":"len($prev)"}`, 100 * len(values["text"])},
		{"million-rows", each(20, "rows") + `}`, 20 * len(values["rows"])},
		{"million-rows-shaped", each(20, "rows") + `,"where":"n > 10","sort":"-celsius","top":10}`, 20 * len(values["rows"])},
	} {
		b.Run(c.name, func(b *testing.B) {
			most := 0
			for b.Loop() {
				most = max(most, growthOfPeak(b, endpoint, c.steps))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(c.data)/1e6, "data-MB")
			b.ReportMetric(float64(most)/float64(c.data), "x-data")
		})
	}
}

// growthOfPeak sends the steps to a fresh server, and returns how many bytes they added to its peak.
func growthOfPeak(b *testing.B, endpoint, steps string) int {
	server := exec.Command(binary(b), "--connect", endpoint, "--discover-dir", b.TempDir(), "--max-memory", "1GiB", "--timeout", "40s")
	in, _ := server.StdinPipe() // these fail only after Start
	out, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		b.Fatal(err)
	}
	defer server.Wait() //nolint:errcheck // the answers tell
	defer in.Close()
	replies := bufio.NewReader(out)
	peakAfter := func(steps string) (kibibytes int) {
		_, _ = io.WriteString(in, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"inspect","arguments":{"steps":[`+steps+"]}}}\n")
		if reply, _ := replies.ReadString('\n'); !strings.Contains(reply, `{\"ok\":true`) {
			b.Fatalf("the answer is %.500s", reply)
		}
		_, peak, _ := strings.Cut(readFile(b, fmt.Sprintf("/proc/%d/status", server.Process.Pid)), "VmHWM:")
		if _, err := fmt.Sscan(peak, &kibibytes); err != nil {
			b.Fatal(err)
		}
		return kibibytes
	}
	idle := peakAfter(`{"op":"get_record","record_name":"small"}`)
	return (peakAfter(steps) - idle) << 10
}
