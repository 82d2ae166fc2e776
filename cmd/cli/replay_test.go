package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
)

// Each instance is well for the first 20 s of a recording of 30 s, unless its fault is there from the start.
func TestADiagnosisOfARecordingFindsTheCauseWithoutExpectations(t *testing.T) {
	const period, valuesWhileWell = 100 * time.Millisecond, 300
	flowing := func(taps ...sim.Tap) sim.Record {
		return sim.Record{Key: "a", Buffer: sim.Ring, Capacity: 8, Source: &sim.Source{Period: period}, Taps: taps}
	}
	stopping := func(inbound string, hidden bool) sim.Record {
		return sim.Record{Key: "a", Buffer: sim.Ring, Inbound: inbound, Hidden: hidden, Source: &sim.Source{Period: period, StopAfter: valuesWhileWell}}
	}
	ceasing := sim.Record{Key: "b", Buffer: sim.Ring, Transform: &sim.Transform{Inputs: []string{"a"}, Value: func(input json.RawMessage) json.RawMessage {
		if gjson.GetBytes(input, "n").Int() > valuesWhileWell {
			return nil
		}
		return input
	}}}
	type records = []sim.Record
	for name, c := range map[string]struct {
		records    records
		noCounters bool
		want       []string
	}{
		"all is well":                  {records{flowing(sim.Tap{Cost: time.Millisecond})}, false, []string{"ok"}},
		"all is well without counters": {records{flowing()}, true, []string{"ok"}},
		"a slow tap":                   {records{flowing(sim.Tap{Cost: 3 * period})}, false, []string{"critical", "slow_consumer a"}},
		"a tap that hangs":             {records{flowing(sim.Tap{StopAfter: valuesWhileWell})}, false, []string{"critical", "stalled_consumer a"}},
		"a source that stops":          {records{stopping("", false)}, false, []string{"critical", "stopped_source a"}},
		"a link that stops":            {records{stopping("mqtt://a", false)}, false, []string{"warning", "silent_record a"}},
		"one that is not recorded":     {records{stopping("mqtt://a", true), {Key: "other"}}, false, []string{"warning", "silent_record a"}},
		"one without counters":         {records{stopping("mqtt://a", false)}, true, []string{"warning", "silent_record a"}},
		"a transform that ceases":      {records{flowing(), ceasing}, false, []string{"warning", "silent_transform b"}},
	} {
		for _, wire := range []string{"1.0", "3.0"} {
			t.Run(name+" on "+wire, func(t *testing.T) {
				rig.InMemory(t, func(t *testing.T) {
					instance := aimxtest.Sim(t, sim.Config{Wire: wire, Records: c.records, NoCounters: c.noCounters, NoPersistence: true, Uptime: 10 * time.Second})
					dir := t.TempDir()
					runInMemory(t, "", "record", "--connect", instance.Endpoint(), "--to", dir, "--seconds", "30").mustBe(t, 0, "")
					result := gjson.Get(runInMemory(t, "", "call", "--connect", "file://"+dir, "diagnose", "seconds=5").stdout, "steps.0.result")
					got := []string{result.Get("status").Str}
					for _, finding := range result.Get(`findings.#(severity!="info")#`).Array() {
						got = append(got, fmt.Sprint(finding.Get("kind"), " ", finding.Get("record_key")))
					}
					if !slices.Equal(got, c.want) {
						t.Errorf("the diagnosis is %s, want %q", result, c.want)
					}
				})
			})
		}
	}
}
