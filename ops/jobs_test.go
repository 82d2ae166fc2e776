package ops_test

import (
	"fmt"
	"testing"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

// job is a question that one call answers, and how the answer states its conclusion.
type job struct {
	name, tool, steps string
	conclusion        func(opstest.Answer)
}

var jobs = []job{
	{"health-of-three", "inspect", `[{"op":"discover_instances"},{"op":"diagnose","each":"$prev","params":{"endpoint":"$item.endpoint"}}]`,
		func(a opstest.Answer) {
			a.Is("steps.1.result.#.result.findings.0.record_key", `["work.jobs","work.jobs","work.jobs"]`)
		}},
	{"why-it-lags", "inspect", `[{"op":"diagnose","params":{"record_key":"work.jobs"}}]`,
		func(a opstest.Answer) { a.Has("steps.0.result.findings.0.message", "slow_worker", "drops") }},
	{"trend", "inspect", `[{"op":"watch","params":{"record_name":"sensor.temp","seconds":5}},{"op":"stats","params":{"of":"$prev","field":"celsius"}}]`,
		func(a opstest.Answer) { a.Is("[steps.1.result].#(trend>0)#|#", "1") }},
	{"change-one-field", "mutate", `[{"op":"set_record","params":{"record_name":"app.settings","value":{"log_level":"debug"},"merge":true}}]`,
		func(a opstest.Answer) {
			a.Is("steps.0.result.changed", `[{"path":"log_level","from":"info","to":"debug"}]`)
		}},
	{"bottleneck", "inspect", `[{"op":"diagnose"}]`,
		func(a opstest.Answer) {
			a.Is(`steps.0.result.findings.#(severity!="info")#.[kind,record_key]`, `[["slow_consumer","work.jobs"]]`)
		}},
}

func threeDemos(t testing.TB) *opstest.Client {
	dir := aimxtest.Dir(t)
	var last *sim.Instance
	for i := range 3 {
		last = aimxtest.Sim(t, sim.Config{Endpoint: fmt.Sprintf("unix://%s/line%d.sock", dir, i)})
	}
	return opstest.Connect(t, ops.Config{Connect: last.Endpoint(), DiscoverDirs: []string{dir}, AllowWrites: true})
}

func (j job) run(c *opstest.Client) (request, result string) {
	answer := c.Steps(j.tool, j.steps).OK()
	j.conclusion(answer)
	return `{"name":"` + j.tool + `","arguments":{"steps":` + j.steps + `}}`, answer.Raw
}

func TestFiveJobsTakeFiveCallsAnd3300Bytes(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		c, bytes := threeDemos(t), 0
		for _, j := range jobs {
			_, result := j.run(c)
			bytes += len(result)
		}
		if bytes > 3300 {
			t.Errorf("the results take %d bytes", bytes)
		}
	})
}

// BenchmarkFiveJobs reports what each job costs a model: calls, bytes and o200k tokens.
func BenchmarkFiveJobs(b *testing.B) {
	measure := func(name string, some ...job) {
		b.Run(name, func(b *testing.B) {
			var requests, results string
			for b.Loop() {
				c := threeDemos(b)
				requests, results = "", ""
				for _, j := range some {
					request, result := j.run(c)
					requests, results = requests+request, results+result
				}
			}
			for unit, n := range map[string]int{"ns/op": 0, "calls": len(some), "request-bytes": len(requests), "result-bytes": len(results),
				"request-tokens": tokens(b, requests), "result-tokens": tokens(b, results)} {
				b.ReportMetric(float64(n), unit)
			}
		})
	}
	for _, j := range jobs {
		measure(j.name, j)
	}
	measure("total", jobs...)
}
