//go:build aimdb

package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// These drive the built binary over stdio against a real AimDB; see docs/performance.md.

const succeeded = `{\"ok\":true`

func inspect(steps ...string) []byte {
	return toolCall("inspect", `{"budget":20000,"steps":[`+strings.Join(steps, ",")+`]}`)
}

func getStep(key string) string { return `{"op":"get_record","params":{"record_name":"` + key + `"}}` }

// numbered returns what format makes of the keys bench.0, bench.1 and so on.
func numbered(n int, format func(key string) string) (texts []string) {
	for i := range n {
		texts = append(texts, format(fmt.Sprint("bench.", i)))
	}
	return texts
}

func bareGet(key string) string {
	return `{"t":"req","id":1,"method":"record.get","params":{"name":"` + key + "\"}}\n"
}

func benchmarkGets(b *testing.B, n int, call []byte) {
	c := connectAll(b, startAimDB(b, n))
	bare := []byte(strings.Join(numbered(n, bareGet), ""))
	entrants := map[string]func(){
		"aimpipe": func() { c.aimpipe.exchange(call, 1, succeeded) },
		"socket":  func() { c.socket.exchange(bare, n, `"ok":{"n"`) },
	}
	if c.reference != nil && n <= 20 {
		calls := numbered(n, func(key string) string { return string(toolCall("get_record", `{"record_name":"`+key+`"}`)) })
		entrants["reference"] = func() {
			for _, call := range calls {
				c.reference.exchange([]byte(call), 1, `\"n\"`)
			}
		}
	}
	race(b, entrants)
}

func BenchmarkOneGet(b *testing.B) { benchmarkGets(b, 1, inspect(getStep("bench.0"))) }

func BenchmarkTwentyGets(b *testing.B) { benchmarkGets(b, 20, inspect(numbered(20, getStep)...)) }

func BenchmarkThousandGetsUnderEach(b *testing.B) {
	keys := strings.Join(numbered(1000, func(key string) string { return `"` + key + `"` }), ",")
	benchmarkGets(b, 1000, inspect(`{"op":"get_record","each":[`+keys+`],"params":{"record_name":"$item"}}`))
}

func BenchmarkListRecords(b *testing.B) {
	c := connectAll(b, startAimDB(b, 0))
	step, classic := inspect(`{"op":"list_records"}`), toolCall("list_records", `{}`)
	entrants := map[string]func(){
		"aimpipe": func() { c.aimpipe.exchange(step, 1, succeeded) },
		"socket":  func() { c.socket.exchange([]byte(`{"t":"req","id":1,"method":"record.list"}`+"\n"), 1, "data.wide") },
	}
	if c.reference != nil {
		entrants["reference"] = func() { c.reference.exchange(classic, 1, "data.wide") }
	}
	race(b, entrants)
}

func BenchmarkRoundTrips(b *testing.B) {
	const roundTrip = 100 * time.Millisecond
	c := connectAll(b, slowLink(b, startAimDB(b, 200), roundTrip))
	mixed := append(numbered(14, getStep), `{"op":"get_instance_info"}`, `{"op":"list_records","top":1}`, `{"op":"graph_nodes","top":1}`,
		`{"op":"get_buffer_metrics","top":1}`, `{"op":"get_stage_profiling","top":1}`, `{"op":"query_schema","params":{"record_name":"app.settings"}}`)
	for _, work := range []struct {
		name string
		call []byte
	}{
		{"get", inspect(getStep("bench.0"))},
		{"20-gets", inspect(numbered(20, getStep)...)},
		{"20-mixed-reads", inspect(mixed...)},
		{"list-then-200-gets", inspect(`{"op":"list_records","where":"record_key startsWith 'bench.'"}`,
			`{"op":"get_record","each":"$prev","params":{"record_name":"$item.record_key"}}`)},
	} {
		b.Run(work.name, func(b *testing.B) {
			c.aimpipe.exchange(inspect(getStep("app.settings")), 1, succeeded) // connects
			for b.Loop() {
				c.aimpipe.exchange(work.call, 1, succeeded)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.Elapsed()/time.Duration(b.N)/roundTrip), "round-trips")
		})
	}
}

func BenchmarkStart(b *testing.B) {
	var stops []func()
	starter := func(program string, args ...string) func() {
		return func() {
			_, stop := spawn(b, program, args...)
			stops = append(stops, stop)
		}
	}
	entrants := map[string]func(){
		"aimpipe": starter(binary(b), "--allow-writes", "--discover-dir", b.TempDir()),
		"empty":   starter(build(b, "cmd/aimpipe/testdata/emptyserver")),
	}
	if path := os.Getenv("AIMDB_MCP"); path != "" {
		entrants["reference"] = starter(path)
	}
	race(b, entrants, func() {
		for _, stop := range stops {
			stop()
		}
		stops = nil
	})
}

func BenchmarkMemoryAfter2000Calls(b *testing.B) {
	socket := startAimDB(b, 20)
	calls := [][]byte{inspect(getStep("app.settings")), inspect(`{"op":"list_records"}`), inspect(numbered(20, getStep)...),
		toolCall("inspect", strings.Join(strings.Fields(readFile(b, root+"/examples/writable-values.json")), " "))}
	var most float64
	for b.Loop() {
		server, stop := spawn(b, binary(b), "--connect", socket, "--discover-dir", b.TempDir())
		for i := range 2000 {
			server.exchange(calls[i%len(calls)], 1, succeeded)
		}
		most = max(most, residentMB(b, server.pid))
		stop()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(most, "resident-MB")
}
