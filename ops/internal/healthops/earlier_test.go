package healthops_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

// awaitFaults diagnoses with those params until the faults are the wanted ones.
func awaitFaults(t *testing.T, c *opstest.Client, params string, want ...string) {
	t.Helper()
	rig.Eventually(t, fmt.Sprintf("the faults are %q", want), func() bool {
		time.Sleep(100 * ms)
		answer := run(c, step("diagnose", params)).OK()
		return slices.Equal(faults(answer), want) && answer.Get("steps.0.result.status").Str != "unknown"
	})
}

func TestAFullRingIsNeverOkAfterAnEarlierOutage(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		link := func(key string) sim.Record {
			return with(ring(key, 4, 600*ms), func(r *sim.Record) { r.Outbound = []sim.Tap{{URL: "mqtt://cloud/" + key}} })
		}
		instance, c := simulate(t, sim.Config{Wire: wire, Records: []sim.Record{link("a"), link("b")}, Uptime: 10 * time.Second})
		for range 2 {
			instance.BlockLinks("mqtt", true)
			rig.Eventually(t, "the rings are full", func() bool { return c.Call("list_records", `{}`).Get("#.occupancy.0").Raw == "[4,4]" })
			answer := run(c, step("diagnose", `{}`)).Has("steps.0.result.findings.0.message", "full ring", "links of b", "broker")
			wantFaults(t, answer, "critical stalled_consumer a")
			if profile := c.Call("get_stage_profiling", `{}`).OK().Raw; strings.Contains(profile, "keeps up") {
				t.Errorf("the profile vouches for a blocked link: %s", profile)
			}
			instance.BlockLinks("mqtt", false)
			awaitFaults(t, c, `{"seconds":0.3}`)
		}
	})
}

func TestALinkThatWentSilentLongAgoIsNotOk(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		records := []sim.Record{inbound(stopping(ring("a", 8, 100*ms), 300)), inbound(stopping(ring("command", 8, time.Minute), 2)), ring("clock", 8, time.Second)}
		_, c := simulate(t, sim.Config{Records: records, Uptime: time.Hour})
		c.Call("diagnose", `{"record_key":"a","seconds":0.1}`).Is("status", `"unknown"`).Has("unchecked", "a (mqtt://plant/a)")
		c.Call("diagnose", `{"record_key":"command","seconds":0.1}`).Is("status", `"ok"`).Has("unchecked", "command (mqtt://plant/command)")
	})
}

func TestLinksWithoutCounters(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		start := func(link sim.Record) string {
			return aimxtest.Sim(t, sim.Config{Records: []sim.Record{inbound(link), ring("clock", 8, 700*ms)}, NoCounters: true, Uptime: time.Second}).Endpoint()
		}
		// An expectation of another record does not vouch for a dead one.
		dead := expecting(t, start(stopping(ring("a", 8, 50*ms), 3)), `record="clock", every="1h"`)
		dead.Call("diagnose", `{}`).Is("status", `"unknown"`).Has("unchecked", "a (mqtt://plant/a)")
		// A thorough look waits for a slow one.
		connect(t, start(ring("a", 8, 4*time.Second))).Call("diagnose", `{"look":"thorough"}`).Is("status", `"ok"`)
	})
}

func TestAThoroughLookWaitsOutAKnownPace(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		// By the sample's pace, five minutes of silence are too long. It has been silent for nearly that.
		endpoint := aimxtest.Sim(t, sim.Config{Records: []sim.Record{inbound(stopping(ring("meter", 8, ms), 100))}, Uptime: time.Second}).Endpoint()
		c := opstest.Connect(t, ops.Config{Connect: endpoint, StateFile: withSample(t, endpoint, 297*time.Second), Timeout: 30 * time.Second})
		wantFaults(t, run(c, step("diagnose", `{"look":"thorough","seconds":0.1}`)), "warning silent_record meter")
	})
}

func TestAMisspeltWorkspaceIsNoted(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		endpoint := aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "a"}}}).Endpoint()
		c := opstest.Connect(t, ops.Config{Connect: endpoint, Workspace: filepath.Join(t.TempDir(), "gone"), Timeout: 30 * time.Second})
		run(c, step("diagnose", `{"seconds":0.1}`)).Has("steps.0.note", "no expectation was applied")
	})
}

func TestAQuickLookComparesWithTheLast(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		// The link stops 2 s from now.
		records := []sim.Record{ring("a", 8, 20*ms, tap(60*ms)), inbound(stopping(ring("b", 8, 50*ms), 60))}
		instance, c := simulate(t, sim.Config{Wire: wire, Records: records, Uptime: time.Second})
		run(c, step("diagnose", `{"look":"quick","counters":true,"seconds":3600}`)).OK().Is("steps.0.result.status", `"unknown"`).
			Is("steps.0.result.records.#.record_key", `["a","b"]`).Has("steps.0.result.unchecked", "earlier one")
		awaitFaults(t, c, `{"look":"quick"}`, "critical slow_consumer a", "warning silent_record b")
		if stats := instance.Stats(); stats.PeakSubscriptions > 0 {
			t.Errorf("a quick look took %+v", stats)
		}
	})
}

func TestAGaugeStandsInForItsField(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		gauged := sim.Demo()[0]
		gauged.Source, gauged.Hidden = nil, true
		instance := aimxtest.Sim(t, sim.Config{Records: []sim.Record{gauged}})
		c, plain := expecting(t, instance.Endpoint(), `record="sensor.temp", holds="celsius > 0", varies=["celsius"], frozen_after="100ms"`), connect(t, instance.Endpoint())
		after := func(readings ...int) opstest.Answer {
			for _, celsius := range readings {
				if err := instance.Produce("sensor.temp", fmt.Sprintf(`{"n":1,"sensor_id":"a","celsius":%d,"timestamp":0}`, celsius)); err != nil {
					t.Fatal(err)
				}
			}
			time.Sleep(150 * ms) // so that frozen_after has passed
			return run(c, step("diagnose", `{"look":"quick"}`))
		}
		after(20)
		wantFaults(t, after(21, 22))
		wantFaults(t, after(21, -9999, 22).Has("steps.0.result", "-9999"), "critical bad_value sensor.temp")
		wantFaults(t, after(slices.Repeat([]int{25, 22}, 10)...))
		run(plain, step("diagnose", `{"look":"quick"}`)).OK()
		wantFaults(t, after(slices.Repeat([]int{22}, 10)...), "critical frozen_value sensor.temp")
		run(plain, step("diagnose", `{"look":"quick"}`)).Has("steps.0.result.findings", "steady_signal", "celsius = 22")
	})
}

// withSample returns the committed state file, as if its run had looked at that endpoint some time ago.
func withSample(t *testing.T, endpoint string, ago time.Duration) string {
	sample, err := os.ReadFile("testdata/state-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "state.json")
	text := strings.NewReplacer("unix:///run/plant.sock", endpoint, "2026-01-31T08:00:00Z", time.Now().Add(-ago).Format(time.RFC3339)).Replace(string(sample))
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// In the sample, meter has given 100 values, one a minute.
func TestTheStateFileJudgesASlowFeedWithoutAWait(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		ago            time.Duration
		values         int
		expect, status string
	}{
		"flowing":                      {10 * time.Minute, 110, "every = '3m'", "ok"},
		"flowing, checked often":       {time.Minute, 100, "every = '3m'", "ok"},
		"stopped":                      {10 * time.Minute, 100, "every = '3m'", "critical"},
		"stopped soon after last time": {10 * time.Minute, 102, "every = '3m'", "unknown"},
		"stopped, by its pace alone":   {10 * time.Minute, 100, "", "warning"},
		"restarted":                    {10 * time.Minute, 3, "every = '3m'", "unknown"},
		"the clock was set back":       {-time.Hour, 100, "every = '3m'", "unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				meter := inbound(stopping(ring("meter", 8, ms), c.values))
				endpoint := aimxtest.Sim(t, sim.Config{Records: []sim.Record{meter}, Uptime: time.Second}).Endpoint()
				client := opstest.Connect(t, ops.Config{Connect: endpoint, StateFile: withSample(t, endpoint, c.ago), Timeout: 30 * time.Second,
					ExpectFile: writeExpectations(t, t.TempDir(), "[[expect]]\nrecord = 'meter'\n"+c.expect)})
				client.Call("diagnose", `{"seconds":0.1}`).Is("status", `"`+c.status+`"`)
			})
		})
	}
}

func TestRunsThatShareAStateFileKeepEachOthers(t *testing.T) {
	t.Parallel()
	path := withSample(t, "unix:///run/other.sock", time.Hour)
	var runs []*opstest.Client
	for range 8 {
		endpoint := aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "a"}}}).Endpoint()
		runs = append(runs, opstest.Connect(t, ops.Config{Connect: endpoint, StateFile: path, Timeout: 30 * time.Second}))
	}
	for _, c := range runs {
		c.Call("diagnose", `{"seconds":0.1}`).OK()
	}
	var together sync.WaitGroup
	for _, c := range runs {
		together.Go(func() {
			if err := c.Catalog.Checker().Store.Save(); err != nil {
				t.Error(err)
			}
		})
	}
	together.Wait()
	var saved struct{ Instances map[string]json.RawMessage }
	text, _ := os.ReadFile(path)
	if err := json.Unmarshal(text, &saved); err != nil || len(saved.Instances) != len(runs)+1 {
		t.Errorf("%v in %s", err, text)
	}
	for _, kept := range []string{`"digest":"18446744073709551615"`, `"last_update":"`, `"mean":20.5`, `"pause_ns":1000000000`, `"same":4`} {
		if !strings.Contains(string(text), kept) {
			t.Errorf("the sample has lost %s", kept)
		}
	}
}

func TestAFileThatIsNoStateIsLeftAlone(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"":                 "",
		"[[expect]]":       "is no state file",
		`{"instances":{}}`: "is no state file",
		`{"format":"aimpipe check state","version":1,"inst`: "is damaged",
		`{"format":"aimpipe check state","version":2}`:      "has version 2",
	} {
		path := filepath.Join(t.TempDir(), "state.json")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		catalog, err := ops.Open(ops.Config{StateFile: path})
		if err == nil {
			catalog.Close()
		}
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
	for path, want := range map[string]string{t.TempDir(): "not a plain file", filepath.Join(t.TempDir(), "gone", "state.json"): "cannot be kept"} {
		if _, err := ops.Open(ops.Config{StateFile: path}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v, want %s", path, err, want)
		}
	}
}
