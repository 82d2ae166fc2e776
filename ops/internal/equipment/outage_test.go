package equipment_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

// operator checks one plant as a cron job would: each time in a new program, with a state file.
type operator struct {
	testing.TB
	config ops.Config
}

func newOperator(t testing.TB, endpoint string) *operator {
	return &operator{t, ops.Config{Connect: endpoint, Timeout: hangTimeout, StateFile: filepath.Join(t.TempDir(), "state.json")}}
}

func (o *operator) expect(text string) {
	o.config.ExpectFile = filepath.Join(o.TempDir(), "expect.toml")
	if err := os.WriteFile(o.config.ExpectFile, []byte(text), 0o600); err != nil {
		o.Fatal(err)
	}
}

// check returns the status and the faults on a line each, and the whole result.
func (o *operator) check() (verdict string, result opstest.Answer) {
	c := opstest.Connect(o, o.config)
	defer c.Catalog.Close() // the plant has few connections
	result = c.Call("diagnose", `{"look":"thorough"}`).OK()
	if err := c.Catalog.Checker().Store.Save(); err != nil {
		o.Fatal(err)
	}
	verdict = result.Get("status").Str
	for _, f := range result.Get(`findings.#(severity!="info")#`).Array() {
		verdict += "\n" + f.Get("kind").Str + " " + f.Get("record_key").Str + ": " + f.Get("message").Str
	}
	return verdict, result
}

// await checks until the verdict matches. A fault takes time to show, and the check in which it begins may see half of it.
func (o *operator) await(pattern string) opstest.Answer {
	o.Helper()
	for deadline := time.Now().Add(2 * hangTimeout); ; time.Sleep(100 * time.Millisecond) {
		verdict, result := o.check()
		if regexp.MustCompile("^" + pattern + "$").MatchString(verdict) {
			return result
		}
		if time.Now().After(deadline) {
			o.Fatalf("the verdict is\n%s\nwant %s\nin %s", verdict, pattern, result.Raw)
		}
	}
}

func learn(t testing.TB, endpoint string, length time.Duration) (string, error) {
	catalog := connect(t, endpoint).Catalog
	pinned, _ := catalog.Fleet().Tagged("")
	return catalog.Checker().Learn(t.Context(), pinned, "", length)
}

func eachBuild(t *testing.T, test func(t *testing.T, plant *rig.Plant, counters bool)) {
	t.Parallel()
	for name, counters := range map[string]bool{"with counters": true, "with the defaults": false} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, kind rig.Kind) {
				test(t, kind.Plant(t, rig.PlantOptions{NoCounters: !counters, NoPersistence: !counters}), counters)
			})
		})
	}
}

func TestLearntExpectationsGiveOneFindingForEachFault(t *testing.T) {
	eachBuild(t, func(t *testing.T, plant *rig.Plant, _ bool) {
		before := plant.Settled()
		draft, err := learn(t, plant.Unix, 4*time.Second)
		if err != nil || !strings.Contains(draft, "record = \"boiler.alarm\"\nquiet = true") || strings.Contains(draft, "n >=") {
			t.Fatalf("%v in the draft\n%s", err, draft)
		}
		o := newOperator(t, plant.Unix)
		o.expect(draft)
		o.await("ok")
		for _, fault := range []struct {
			begin   func()
			verdict string
		}{
			{func() { plant.StopPublisher("boiler.temp") }, "silent_record boiler.temp: .*mqtt://plant/boiler/temp.*starves boiler.temp_f.*check its publisher"},
			{func() { plant.FreezeSensor("boiler.temp", 65) }, "frozen_value boiler.temp: value has stayed the same.*reaches boiler.temp_f.*"},
			{func() { plant.FreezeSensor("boiler.temp", -9999) }, `bad_value boiler.temp: .*-9999.*expect.toml line \d+.*`},
		} {
			fault.begin()
			o.await("critical\n" + fault.verdict)
			plant.StartPublisher("boiler.temp")
			o.await("ok")
		}
		wantUnharmed(t, before, plant.Settled())
	})
}

func TestEachOutageOfTheBrokerIsOneFinding(t *testing.T) {
	eachBuild(t, func(t *testing.T, plant *rig.Plant, counters bool) {
		const deaf = "critical\nsilent_record boiler.temp: .*mqtt://plant/boiler/temp.*mqtt://plant/tank/level.*check the broker.*restart the application.*"
		down := deaf
		if counters {
			down = "critical\nstalled_consumer gateway.heartbeat: outbound link.*mqtt://plant/boiler/temp.*mqtt://plant/tank/level.*check the broker.*"
		}
		o := newOperator(t, plant.TCP)
		o.expect(`expect = [{record = "boiler.*", every = "3s"}, {record = "tank.level", every = "3s"}, {record = "boiler.alarm", quiet = true},
			{record = "in.setpoint", quiet = true}, {record = "panel.mode", quiet = true}, {record = "bridge.both", quiet = true}]`)
		o.await("ok")
		plant.StopBroker()
		o.await(down)
		plant.StartBroker()
		o.await(deaf)
		plant.StopBroker()
		o.await(down)
		plant.StartBroker()
		plant.Restart()
		o.await("ok")
	})
}

func TestAFeedThatUsedToFlowIsMissedWithoutExpectations(t *testing.T) {
	eachBuild(t, func(t *testing.T, plant *rig.Plant, counters bool) {
		outages := 2
		if !counters && rig.Dialer(t) == nil { // on the real clock, each check waits 10 s for the silent links
			outages = 1
		}
		// Without counters, the links that nobody sends to keep the plant from being ok.
		healthy := map[bool]string{true: "ok", false: "unknown"}[counters]
		o := newOperator(t, plant.Unix)
		for range outages {
			o.await(healthy).Has("unchecked", "in.setpoint (ws://in.setpoint)")
			plant.StopPublisher("tank.level")
			o.await("warning\nsilent_record tank.level: .*mqtt://plant/tank/level.*earlier pace.*check its publisher")
			plant.StartPublisher("tank.level")
		}
	})
}

func TestSilentLinksAreNotOkAtFirstSight(t *testing.T) {
	each(t, func(t *testing.T, kind rig.Kind) {
		plant := kind.Plant(t, rig.PlantOptions{})
		plant.Await("the boiler has a past", func(v rig.View) bool { return v.Records["boiler.temp"].Received > 30 })
		plant.StartBroker()
		o := newOperator(t, plant.Unix)
		o.config.StateFile = ""
		o.await("unknown").Has("unchecked", "boiler.temp (mqtt://plant/boiler/temp)", "tank.level")
	})
}

func TestExpectationsWhereNoListingFits(t *testing.T) {
	const expectations = "[[expect]]\nrecord = 'tank.level'\nevery = '3s'\nholds = 'value > 0'\n[[expect]]\nrecord = 'jobs.mailbox'\n"
	each(t, func(t *testing.T, kind rig.Kind) {
		plant := kind.Plant(t, rig.PlantOptions{Extra: 2000})
		before := plant.Settled()
		polled, stated := newOperator(t, plant.TCP), newOperator(t, plant.TCP+"?latest=tank.level")
		polled.expect(expectations)
		stated.expect(expectations)
		polled.await("ok").Has("unchecked.0", "64 KiB")
		plant.StopPublisher("tank.level")
		polled.await("unknown").Has("unchecked", "polled")
		stated.await("critical\nsilent_record tank.level: .*")
		plant.FreezeSensor("tank.level", -9999)
		polled.await("critical\nbad_value tank.level: .*")
		wantUnharmed(t, before, plant.Settled())
	})
}

func TestExpectationsOfASmallBoard(t *testing.T) {
	each(t, func(t *testing.T, kind rig.Kind) {
		board := kind.Board(t, rig.BoardOptions{})
		before := board.View()
		o := newOperator(t, board.Endpoint)
		o.await("unknown").Has("unchecked", "heap", "only if an expectation names it")
		o.expect("[[expect]]\nrecord = 'counter'\nevery = '5s'\nvaries = ['n']\n[[expect]]\nrecord = 'setting'\nholds = 'n < 0'\n[[expect]]\nrecord = 'jobs'\nholds = 'n > 0'\n")
		o.await("critical\nbad_value setting: .*").Has("unchecked", "mailbox")
		wantUnharmed(t, before, board.Settled())
	})
}

func TestDiagnoseOverAWebSocket(t *testing.T) {
	each(t, func(t *testing.T, kind rig.Kind) {
		o := newOperator(t, kind.Plant(t, rig.PlantOptions{}).WebSocket)
		o.expect("[[expect]]\nrecord = 'sensor.ring'\nevery = '3s'\nholds = 'n < 0'\n")
		o.await("critical\nbad_value sensor.ring: .*").Has("unchecked", "no graph")
	})
}

// BenchmarkFalseAlarms counts the checks of a healthy plant that its own learnt expectations fail.
func BenchmarkFalseAlarms(b *testing.B) {
	for _, counters := range []bool{true, false} {
		b.Run(fmt.Sprint("counters=", counters), func(b *testing.B) {
			plant := closestToReal.Plant(b, rig.PlantOptions{NoCounters: !counters, NoPersistence: !counters})
			draft, err := learn(b, plant.Unix, 20*time.Second)
			if err != nil {
				b.Fatal(err)
			}
			o := newOperator(b, plant.Unix)
			o.expect(draft)
			alarms := 0
			for b.Loop() {
				if verdict, _ := o.check(); verdict != "ok" {
					b.Log(verdict)
					alarms++
				}
			}
			b.ReportMetric(float64(alarms), "alarms")
		})
	}
}
