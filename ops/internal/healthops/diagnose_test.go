package healthops_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

// settled diagnoses until the faults are the wanted ones: a fresh application needs a moment to
// show them, and a real one that is starved of CPU drops values in earnest.
func settled(t *testing.T, c *opstest.Client, want ...string) (answer opstest.Answer) {
	t.Helper()
	for range 8 {
		if answer = run(c, step("diagnose", `{}`)); slices.Equal(faults(answer), want) {
			break
		}
	}
	wantFaults(t, answer, want...)
	return answer
}

func TestDiagnoseTheSlowTapOfTheApplication(t *testing.T) {
	eachPeer(t, aimxtest.Options{}, func(t *testing.T, _ *aimxtest.Server, c *opstest.Client) {
		answer := settled(t, c, "critical slow_consumer work.jobs").Has("steps.0.result.findings.0.message", "slow_worker", "drops")
		run(c, `{"op":"diagnose","params":{"record_key":"work.jobs"},"select":"kind"}`).
			Is("steps.0.result.findings", `[{"kind":"slow_consumer"}]`)
		answer.Has("steps.0.result.findings.#(kind==never_written).message", "alarm.never")
	})
}

func TestDiagnoseTheStoppedSourceOfTheApplication(t *testing.T) {
	eachPeer(t, aimxtest.Options{Scenario: "stopped"}, func(t *testing.T, _ *aimxtest.Server, c *opstest.Client) {
		settled(t, c, "critical stopped_source sensor.temp").Has("steps.0.result.findings.0.message", "temp_source", "starves sensor.temp_f")
	})
}

func TestDiagnoseTheHealthyApplicationWhileWeReadIt(t *testing.T) {
	eachPeer(t, aimxtest.Options{Scenario: "healthy"}, func(t *testing.T, _ *aimxtest.Server, c *opstest.Client) {
		settled(t, c)
		run(c, step("drain_record", `{"record_name":"work.jobs"}`)).OK()
		wait := background(c, step("watch", `{"record_name":"sensor.temp","seconds":1.5}`))
		settled(t, c)
		wait().OK()
	})
}

func TestADiagnosisOfTheDemoIsSmall(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		answer := run(opstest.Connect(t, ops.Config{Demo: true, Timeout: 30 * time.Second}), step("diagnose", `{}`)).OK()
		if size := len(answer.Get("steps.0.result").Raw); size > 480 {
			t.Errorf("the result has %d bytes: %s", size, answer.Raw)
		}
	})
}

func TestDiagnoseLeavesNoTrace(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		instance, c := simulate(t, sim.Config{Wire: wire, Records: []sim.Record{
			{Key: "box", Buffer: sim.Mailbox, Initial: json.RawMessage("7")}, {Key: "latest", Initial: json.RawMessage("1")}}})
		before := c.Call("list_records", `{}`).OK().Raw
		run(c, step("diagnose", `{"seconds":0.1}`)).OK()
		c.Call("list_records", `{}`).Is("@this", before)
		if stats := instance.Stats(); stats.PeakSubscriptions+stats.Cursors+stats.Sets != 0 {
			t.Errorf("diagnose left %+v", stats)
		}
	})
}

func TestDiagnoseWithoutCountersNamesTheFeature(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		_, c := simulate(t, sim.Config{Wire: wire, NoCounters: true, Uptime: ms})
		feature := map[string]string{"1.0": `"metrics"`, "3.0": `"observability"`, "4.0": `"observability"`}[wire]
		run(c, step("diagnose", `{"seconds":0.1}`)).OK().Is("steps.0.result.status", `"unknown"`).
			Is("steps.0.result.findings", "[]").Has("steps.0.result.unchecked.0", feature)
	})
}

// disturbed runs diagnose, and disturbs the instance once the wait between the samples has begun.
func disturbed(t *testing.T, c *opstest.Client, times int, disturb func()) opstest.Answer {
	t.Helper()
	last := time.Hour
	return direct(t.Context(), c, func(done time.Duration) {
		if done < last && times > 0 { // a new wait
			times--
			disturb()
		}
		last = done
	}, step("diagnose", `{"seconds":1.9}`))
}

func TestDiagnoseSamplesAgainAfterAReset(t *testing.T) {
	eachWireWithCases(t, func(t *testing.T, wire string) {
		for _, reset := range []string{"reset_buffer_metrics", "reset_stage_profiling"} {
			t.Run(reset, func(t *testing.T) {
				onFakeClock(t, func(t *testing.T) {
					config := lightDemo(wire)
					config.Uptime = 20 * time.Second // so that the counts cannot regain their height
					instance, c := simulate(t, config)
					other := connect(t, instance.Endpoint())
					answer := disturbed(t, c, 1, func() { other.Call(reset, `{}`).OK() })
					wantFaults(t, answer, "critical slow_consumer work.jobs")
					answer.Has("steps.0.note", "taken again")
				})
			})
		}
	})
}

func TestDiagnoseSamplesAgainAfterARestart(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		instance, c := simulate(t, lightDemo(wire))
		answer := disturbed(t, c, 1, func() {
			instance.Close()
			aimxtest.Sim(t, sim.Config{Wire: wire, Endpoint: instance.Endpoint(), Records: []sim.Record{ring("a", 8, 20*ms, tap(60*ms))}})
		})
		wantFaults(t, answer, "critical slow_consumer a")
		answer.Has("steps.0.note", "taken again")
	})
}

func TestDiagnoseGivesUpOnAnInstanceThatKeepsRestarting(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		records := []sim.Record{ring("a", 8, 500*ms)}
		instance, c := simulate(t, sim.Config{Records: records, Uptime: 3 * time.Minute})
		uptime := time.Minute
		disturbed(t, c, 2, func() {
			instance.Close()
			instance, uptime = aimxtest.Sim(t, sim.Config{Endpoint: instance.Endpoint(), Records: records, Uptime: uptime}), time.Second
		}).Is("steps.0.result.status", `"unknown"`).Has("steps.0.result.unchecked.0", "restarted")
	})
}

func TestAMisspeltRecordKeyIsRefused(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		_, c := simulate(t, lightDemo("3.0"))
		for _, s := range []string{
			step("diagnose", `{"record_key":"work.job5","seconds":40}`), step("snapshot", `{"record_key":"work.job5"}`),
			step("lineage", `{"record_name":"work.job5"}`), step("watch", `{"record_name":"work.job5","seconds":40}`),
		} {
			run(c, s).Is("steps.0.error.code", `"not_found"`).Has("steps.0.error.hint", "work.jobs")
		}
	})
}

func TestPlainQuestionsFindTheirOp(t *testing.T) {
	t.Parallel()
	c := opstest.Connect(t, ops.Config{AllowWrites: true})
	for question, op := range map[string]string{
		"why is it slow": "diagnose", "is everything healthy": "diagnose", "find the bottleneck": "diagnose",
		"what is wrong": "diagnose", "why are values being dropped": "diagnose", "wait until the temperature exceeds 30": "watch",
		"monitor a sensor for ten seconds": "watch", "what happened last night": "events", "values from an hour ago": "history",
		"dump all current values": "snapshot", "where does this value come from": "lineage", "what depends on this record": "lineage",
		"average temperature": "stats", "is it rising or falling": "stats", "compare two instances": "diff",
	} {
		run(c, step("describe", `{"target":"`+question+`"}`)).Is("steps.0.result.ops.0.op", `"`+op+`"`)
	}
}

func TestExamplesRunOnTheDemo(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		c := opstest.Connect(t, ops.Config{Demo: true, Timeout: 30 * time.Second})
		for op := range strings.FieldsSeq("diagnose events watch history snapshot lineage stats diff") {
			c.Steps("inspect", run(c, step("describe", `{"target":"`+op+`"}`)).Get("steps.0.result.example").Raw).OK()
		}
	})
}
