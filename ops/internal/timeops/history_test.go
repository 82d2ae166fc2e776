package timeops_test

import (
	"fmt"
	"testing"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

func TestHistory(t *testing.T) {
	onEachPeer(t, aimxtest.Options{Scenario: "stopped"}, func(t *testing.T, server *aimxtest.Server, c *opstest.Client) {
		history := func(params string) opstest.Answer { return runSteps(c, stepOf("history", params)).OK() }
		rig.Eventually(t, "the last value is stored", func() bool {
			return history(`{"record_name":"sensor.temp","since":"1d"}`).Get("steps.0.result.values.#(n==10)").Exists()
		})
		all := history(`{"record_name":"sensor.temp","since":"1h","timed":true}`).Is("steps.0.result.truncated", "").Is("steps.0.note", "")
		rows := all.Get("steps.0.result.values").Array()
		if countMissing(all.Get("steps.0.result.values.#.value.n").Array()) != 0 || len(rows) < 4 {
			t.Fatalf("the values are not whole and oldest first: %s", all.Raw)
		}
		history(`{"record_name":"sensor.temp","since":"1h","limit":3}`).Is("steps.0.result.values.#.n", "[8,9,10]").
			Is("steps.0.result.truncated", "true").Has("steps.0.note", "newest 3")
		history(fmt.Sprintf(`{"record_name":"sensor.temp","since":"1h","limit":%d}`, len(rows))).Is("steps.0.result.truncated", "")

		at := rows[2].Get("at").Str
		span := history(fmt.Sprintf(`{"record_name":"sensor.temp","since":%q,"to":%q,"timed":true}`, at, at))
		span.Is("steps.0.result.values", all.Get(`steps.0.result.values.#(at=="`+at+`")#`).Raw)

		history(`{"record_name":"sys.status","since":"1h"}`).Has("steps.0.note", "sys.status is persisted as history.status").Is("steps.0.result.values.0.state", `"ok"`)
		history(`{"record_name":"app.settings","since":"1h"}`).Is("steps.0.result", `{"values":[],"count":0}`).Has("steps.0.note", "nothing is persisted as", "sensor.temp")
		history(`{"record_name":"sensor.temp","since":"2h","to":"1h"}`).Has("steps.0.note", "no values in that span")
	})
}

func TestHistoryOverTCPIsWholeBeyondOneFrame(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		for _, burst := range []int{1, 7} { // several values in one millisecond straddle the pages
			record := sim.Record{Key: "a", Buffer: sim.Ring, Capacity: 16, Source: &sim.Source{Period: 10 * time.Millisecond, Burst: burst, StopAfter: 3500}}
			record.Persist = "a"
			_, c := startSimulator(t, sim.Config{Endpoint: "tcp://127.0.0.1:0", Records: []sim.Record{record}, Uptime: time.Minute})
			for limit, first := range map[int]int64{5000: 1, 3500: 1, 3499: 2, 1000: 2501, 1: 3500} {
				answer := c.Call("history", fmt.Sprintf(`{"record_name":"a","since":"1h","limit":%d}`, limit)).OK()
				for i, n := range answer.Get("values.#.n").Array() {
					if n.Int() != first+int64(i) {
						t.Fatalf("with limit %d, value %d is %s", limit, i, n.Raw)
					}
				}
				if answer.Is("count", fmt.Sprint(3501-first)).Get("truncated").Bool() != (first > 1) {
					t.Errorf("with limit %d, truncated is wrong", limit)
				}
			}
		}
	})
}

func TestOnlyALimitThatTheCallerDidNotGiveIsPartial(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		_, c := startSimulator(t, sim.Config{Records: []sim.Record{{Key: "x"}}, Archive: sim.Archive{Names: []string{"a"}, Rows: 7021, Span: time.Hour}})
		fewerThan2000 := stepOf("assert", `{"expr":"$prev.count < 2000"}`)
		whole := stepOf("history", `{"record_name":"a","since":"2h"}`)
		runSteps(c, whole, fewerThan2000).Is("steps.0.partial", "true").Is("steps.1.error.code", `"assertion"`)
		runSteps(c, stepOf("history", `{"record_name":"a","since":"2h","limit":1000}`), fewerThan2000).OK().Is("steps.0.partial", "")
		// The command line has no default limit.
		runDirectly(t.Context(), c, func(time.Duration) {}, whole, stepOf("eval", `{"expr":"$prev.count"}`)).
			OK().Is("steps.0.partial", "").Is("steps.1.result", "7021")
	})
}

func TestHistoryWithoutPersistence(t *testing.T) {
	onEachPeer(t, aimxtest.Options{NoPersistence: true}, func(_ *testing.T, _ *aimxtest.Server, c *opstest.Client) {
		runSteps(c, stepOf("history", `{"record_name":"sensor.temp","since":"1h"}`)).Is("steps.0.error.code", `"unsupported"`)
	})
}

func TestABadSpanIsRefusedBeforeAnyStepRuns(t *testing.T) {
	t.Parallel()
	c := opstest.Connect(t, ops.Config{})
	for _, span := range []string{
		`"since":"yesteryear"`, `"since":""`, `"since":5`, `"since":"2026-02-31"`, `"since":"99999999d"`, `"since":"200000d"`,
		`"since":"--1h"`, `"since":"1h","to":"soon"`, `"since":"1h","to":"2h"`,
	} {
		runSteps(c, stepOf("wait", `{"seconds":0}`), stepOf("history", `{"record_name":"a",`+span+`}`)).
			Is("steps", "").Is("error.code", `"invalid"`).Has("error.hint", "1h")
	}
}
