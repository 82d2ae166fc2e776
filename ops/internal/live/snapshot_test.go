package live_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
	"aimpipe/ops/internal/opstest"
)

func TestSnapshot(t *testing.T) {
	onEveryPeer(t, aimxtest.Options{}, func(t *testing.T, c *opstest.Client, server *aimxtest.Server) {
		c.Call("set_record", `{"record_name":"cmd.parked","value":{"n":1,"op":"keep"}}`).OK()
		run(c, step("watch", `{"record_name":"sensor.temp_f","seconds":30,"count":2}`)).OK()
		answer := run(c, step("snapshot", `{}`)).OK().Is(`steps.0.result.data\.wide.big`, "18446744073709551615").
			Has("steps.0.note", "cmd.inbox, cmd.parked (mailbox)", "alarm.never", "alarm.unset", "internal.hidden (remote access off)")
		want := strings.Fields("sensor.temp sensor.temp_f fast.ticks work.jobs sys.status cmd.seen app.settings data.wide")
		if got := keysOf(answer, "steps.0.result"); !slices.Equal(got, want) {
			t.Errorf("the keys are %q, want %q", got, want)
		}
		c.Call("get_record", `{"record_name":"cmd.parked"}`).Is("op", `"keep"`)
		run(c, step("snapshot", `{"record_key":"Settings"}`)).Is(`steps.0.result.app\.settings.log_level`, `"info"`).Is("steps.0.result.@keys.#", "1")
		run(c, step("snapshot", `{"record_key":"sensor.*"}`)).Is("steps.0.result.@keys", `["sensor.temp","sensor.temp_f"]`)
		run(c, step("get_record", `{"record_name":"sensor.*"}`)).Has("steps.0.error.hint", "snapshot")
		if server.Sim != nil {
			rig.Eventually(t, "nothing is left open", func() bool { s := server.Sim.Stats(); return s.Subscriptions+s.Cursors == 0 })
		}
	})
}

func TestSnapshotKeepsNullAndFailsWithoutTheInstance(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version sim.Config) {
		instance, c := simulate(t, sim.Config{Wire: version.Wire, Released: version.Released, Records: []sim.Record{{Key: `a"b`, Initial: json.RawMessage("null")}}})
		run(c, step("snapshot", `{}`)).Is("steps.0.result", `{"a\"b":null}`)
		instance.Close()
		run(c, step("snapshot", `{}`)).Is("steps.0.error.code", `"unreachable"`)
	})
}

// crowd has many rings whose sources have stopped, and after them some live ones.
func crowd(silent, live int) (records []sim.Record) {
	for i := range silent {
		records = append(records, stopping(ring(fmt.Sprint("silent.", i), 100*ms), 5))
	}
	for i := range live {
		records = append(records, ring(fmt.Sprint("live.", i), 50*ms))
	}
	return records
}

func TestSnapshotFindsTheLiveRingsAmongManySilentOnes(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		// Waiting for the silent ones in turn would take longer than the call has.
		instance, c := simulate(t, sim.Config{Records: crowd(500, 30), Uptime: time.Second})
		answer := run(c, step("snapshot", `{}`)).OK().Is("steps.0.partial", "").Has("steps.0.note", "and 494 more (quiet ring)")
		if keys := keysOf(answer, "steps.0.result"); len(keys) != 30 {
			t.Errorf("the keys are %q", keys)
		}
		if lists := instance.Stats().Lists; lists < 2 || lists > 4 {
			t.Errorf("the instance listed its records %d times", lists)
		}
	})
}

func TestSnapshotWithoutCountersNamesTheRingsThatItHadNoTimeFor(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		records := append(crowd(500, 0), sim.Record{Key: "plain", Initial: json.RawMessage("1")})
		_, c := simulate(t, sim.Config{Records: records, Uptime: time.Second, NoCounters: true})
		run(c, step("snapshot", `{}`)).OK().Is("steps.0.[partial,result]", `[true,{"plain":1}]`).Has("steps.0.note", "(quiet ring)", "narrow with record_key")
	})
}

func TestEachSnapshotSaysWhenItWasTaken(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		// The ring's next value is 2.5 s away.
		records := []sim.Record{{Key: "plain", Initial: json.RawMessage("1")}, ring("slow", 4*time.Second)}
		_, c := simulate(t, sim.Config{Records: records, Uptime: 1500 * ms})
		run(c, step("snapshot", `{"tz":"Asia/Kolkata"}`), step("wait", `{"seconds":2}`), step("snapshot", `{"record_key":"plain"}`)).OK().
			Has("steps.0.note", "taken from 2000-01-01T05:30:00.000+05:30 to 2000-01-01T05:30:02.5").
			Has("steps.2.note", "taken at 2000-01-01T00:00:04.5")
	})
}
