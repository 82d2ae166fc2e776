package cli

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
)

var healthyFor = flag.Duration("healthy-for", time.Hour, "the simulated time for which a healthy plant is monitored")

// heapReport is the line by which the test gives its figures to the benchmark.
const heapReport = "the heap has %d bytes after the first thirtieth, and %d at the end"

// startHealthyPlant starts a fridge that always reports, machines that report only while they run, and a
// setting that changes every few days. The machines are running at the start, and stop within the hour.
func startHealthyPlant(t *testing.T) *sim.Instance {
	const day = 24 * time.Hour
	start := time.Now()
	reportsWhile := func(runs func(since time.Duration) bool) *sim.Source {
		return &sim.Source{Period: 10 * time.Second, Since: start, Value: func(n int, at time.Time) json.RawMessage {
			if !runs(at.Sub(start)) {
				return nil
			}
			return fmt.Appendf(nil, `{"value":4.%02d}`, n*31%97)
		}}
	}
	always := func(time.Duration) bool { return true }
	twiceADay := func(since time.Duration) bool { return since%(day/2) < 20*time.Minute }
	onWorkdays := func(since time.Duration) bool {
		since += 7*time.Hour + 30*time.Minute
		return since%day < 8*time.Hour && since%(7*day) < 5*day
	}
	setting := &sim.Source{Period: time.Hour, Since: start, OnChange: true, Unlisted: true, Value: func(n int, _ time.Time) json.RawMessage {
		return fmt.Appendf(nil, `{"high":%d}`, 8+n/100%2)
	}}
	return aimxtest.Sim(t, sim.Config{NoPersistence: true, Records: []sim.Record{
		{Key: "fridge", Buffer: sim.Ring, Source: reportsWhile(always)},
		{Key: "hall.temp", Buffer: sim.Ring, Inbound: "mqtt://hall/temp", Source: reportsWhile(always)},
		{Key: "pump.flow", Buffer: sim.Ring, Inbound: "mqtt://pump/flow", Source: reportsWhile(twiceADay)},
		{Key: "pump.pressure", Inbound: "mqtt://pump/pressure", Source: reportsWhile(twiceADay)},
		{Key: "press.load", Buffer: sim.Ring, Inbound: "mqtt://press/load", Source: reportsWhile(onWorkdays)},
		{Key: "limits", Writable: true, Source: setting},
	}})
}

func heapInUse() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func TestAHealthyPlantGivesNoNotification(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		plant, hook := startHealthyPlant(t), startWebhook(t)
		monitor := startProgram(t, "monitor", "--connect", plant.Endpoint(), "--notify", hook.url,
			"--expect", expecting(t, `record="fridge", every="1m", holds="value < 8", varies=["value"]`))
		hook.want(t, *healthyFor/30)
		early := heapInUse()
		hook.want(t, *healthyFor-*healthyFor/30)
		late := heapInUse()
		t.Logf(heapReport, early, late)
		got := monitor.stop()
		onlySettings := strings.Count(got.stdout, "\n") == strings.Count(got.stdout, `"kind":"changed","record_key":"limits"`)
		if got.code != 0 || got.stderr != "" || !onlySettings || late > early+512<<10 {
			t.Errorf("the monitor ended with %v", got)
		}
	})
}

// BenchmarkAHealthyMonth runs the whole program for 30 simulated days, which takes some minutes. It starts
// the test above in a process of its own, since testing/synctest takes no benchmark.
func BenchmarkAHealthyMonth(b *testing.B) {
	for b.Loop() {
		test := exec.CommandContext(b.Context(), os.Args[0], "-test.run=^TestAHealthyPlantGivesNoNotification$", "-test.v", "-healthy-for=720h")
		output, err := test.CombinedOutput()
		if err != nil {
			b.Fatalf("%v: %s", err, output)
		}
		var firstDay, lastDay float64
		_, figures, _ := strings.Cut(string(output), ".go:")
		_, figures, _ = strings.Cut(figures, " ")
		if _, err := fmt.Sscanf(figures, strings.ReplaceAll(heapReport, "%d", "%f"), &firstDay, &lastDay); err != nil {
			b.Fatalf("%v in %s", err, output)
		}
		b.ReportMetric(firstDay/1e6, "MB-on-day-1")
		b.ReportMetric(lastDay/1e6, "MB-on-day-30")
	}
}

func TestATimedSourceIsMissedUnlessItRests(t *testing.T) {
	reading := func(minute int) json.RawMessage { return fmt.Appendf(nil, `{"lpm":%d}`, 20+minute*31%17) }
	// The monitor starts an hour after the instance. Each source gives its last reading five minutes later.
	const lastMinute = 65
	for name, c := range map[string]struct {
		value func(minute int) json.RawMessage
		want  []string
	}{
		"it dies": {want: []string{"fault stopped_source"}, value: reading},
		"it ends with zero": {value: func(minute int) json.RawMessage {
			if minute == lastMinute {
				return json.RawMessage(`{"lpm":0}`)
			}
			return reading(minute)
		}},
		"it has made a shorter rest": {value: func(minute int) json.RawMessage {
			if minute > 20 && minute < 32 {
				return nil
			}
			return reading(minute)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			rig.InMemory(t, func(t *testing.T) {
				source := &sim.Source{Period: time.Minute, Since: time.Now().Add(-time.Hour), Value: func(minute int, _ time.Time) json.RawMessage {
					if minute > lastMinute {
						return nil
					}
					return c.value(minute)
				}}
				pump := aimxtest.Sim(t, sim.Config{NoPersistence: true, Uptime: time.Hour, Records: []sim.Record{{Key: "flow", Buffer: sim.Ring, Source: source}}})
				hook := startWebhook(t)
				startProgram(t, "monitor", "--connect", pump.Endpoint(), "--notify", hook.url)
				hook.want(t, 30*time.Minute, c.want...)
			})
		})
	}
}

// The instance has run for ten days when the monitor starts. The link gives its last value half an hour later.
func TestTheCountersShowAtOnceWhetherALinkRests(t *testing.T) {
	const uptime, lastMinute = 10 * 24 * time.Hour, 10*24*60 + 30
	for name, c := range map[string]struct {
		minutesADay int
		expectation string
		want        []string
	}{
		"it has always flowed":   {24 * 60, `record="level"`, []string{"fault silent_record"}},
		"it flows for one shift": {8 * 60, `record="level", holds="value > 0"`, nil},
	} {
		t.Run(name, func(t *testing.T) {
			rig.InMemory(t, func(t *testing.T) {
				level := &sim.Source{Period: time.Minute, Since: time.Now().Add(-uptime), Value: func(minute int, _ time.Time) json.RawMessage {
					if minute > lastMinute || minute%(24*60) >= c.minutesADay {
						return nil
					}
					return fmt.Append(nil, 20+minute*31%17)
				}}
				plant := aimxtest.Sim(t, sim.Config{NoPersistence: true, Uptime: uptime, Records: []sim.Record{
					{Key: "level", Buffer: sim.Ring, Inbound: "mqtt://level", Source: level}, {Key: "clock", Source: &sim.Source{Period: time.Minute}}}})
				hook := startWebhook(t)
				startProgram(t, "monitor", "--connect", plant.Endpoint(), "--notify", hook.url, "--expect", expecting(t, c.expectation))
				hook.want(t, 40*time.Minute, c.want...)
			})
		})
	}
}
