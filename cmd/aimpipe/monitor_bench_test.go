//go:build aimdb && unix

package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
)

// docs/performance.md gives these figures.

func BenchmarkMonitoring100Members(b *testing.B) {
	const members, records, length = 100, 10, 20 * time.Second
	var fleet strings.Builder
	for member := range members {
		var config sim.Config
		for record := range records {
			key := fmt.Sprintf("m%d.sensor%d", member, record)
			config.Records = append(config.Records, sim.Record{Key: key, Buffer: sim.Ring, Capacity: 64, Source: &sim.Source{Period: 100 * time.Millisecond}})
		}
		fmt.Fprintf(&fleet, "[[instances]]\nname = 'gw%d'\nendpoint = %q\n", member, aimxtest.Sim(b, config).Endpoint())
	}
	files := writeFiles(b, map[string]string{"fleet.toml": fleet.String(), "expect.toml": "[[expect]]\nrecord = '#'\nevery = '5s'\nholds = 'n > 0'\n"})
	for b.Loop() {
		dir := b.TempDir()
		monitor := background(b, command(b, "monitor", "--fleet", files+"/fleet.toml", "--expect", files+"/expect.toml", "--to", dir, "--state", dir+"/state.json"))
		time.Sleep(length)
		resident := residentMB(b, monitor.Process.Pid)
		got := monitor.stop(syscall.SIGTERM)
		var values, missing float64
		for member := range members {
			recorded, lost, _ := countRecorded(b, fmt.Sprint(dir, "/gw", member))
			values += recorded
			missing += lost
		}
		if got.code != 0 || missing > 0 {
			b.Errorf("%v values are missing, and the monitor ended with %.1000v", missing, got)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(values/length.Seconds(), "values/s")
		b.ReportMetric(missing, "missing")
		b.ReportMetric(float64(strings.Count(got.stdout, "\n")), "events")
		b.ReportMetric(resident, "MB")
		b.ReportMetric(100*(monitor.ProcessState.UserTime()+monitor.ProcessState.SystemTime()).Seconds()/length.Seconds(), "%cpu")
	}
}

func BenchmarkFromABadValueToTheWebhook(b *testing.B) {
	const rounds = 8 // More would count as a storm.
	var config sim.Config
	for i := range rounds {
		config.Records = append(config.Records, sim.Record{Key: fmt.Sprint("tank", i), Initial: []byte(`{"level":1}`)})
	}
	files := writeFiles(b, map[string]string{"expect.toml": "[[expect]]\nrecord = '#'\nholds = 'level < 5'\n"})
	for b.Loop() {
		instance, hook, dir := aimxtest.Sim(b, config), startChat(b), b.TempDir()
		monitor := background(b, command(b, "monitor", "--connect", instance.Endpoint(), "--expect", files+"/expect.toml", "--notify", hook.URL, "--to", dir, "--state", dir+"/state.json"))
		var slowest time.Duration
		for i, record := range config.Records {
			time.Sleep(1100 * time.Millisecond)
			start := time.Now()
			if err := instance.Produce(record.Key, `{"level":9}`); err != nil {
				b.Fatal(err)
			}
			rig.Eventually(b, "the webhook is told", func() bool { return hook.count("fault") > i })
			slowest = max(slowest, time.Since(start))
		}
		monitor.stop(syscall.SIGTERM)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(1000*slowest.Seconds(), "slowest-ms")
	}
}

// The application counts what its own readers lose, and how often the reader of a mailbox finds
// it empty. If its messages were taken, that would be about 300 times.
func BenchmarkARealApplicationsViewWhileItIsMonitored(b *testing.B) {
	for b.Loop() {
		plant := rig.Real.Plant(b, rig.PlantOptions{})
		before := plant.Settled()
		got := finish(b, command(b, "monitor", "--connect", plant.Unix, "--to", b.TempDir(), "--seconds", "15"), "")
		var lost, received, emptyPolls int
		for key, after := range plant.Settled().Records {
			missed := after.Missed - before.Records[key].Missed
			if strings.HasSuffix(key, ".mailbox") {
				emptyPolls += missed
			} else {
				lost += missed
			}
			received += after.Received - before.Records[key].Received
		}
		if got.code != 0 || lost > 0 || received == 0 {
			b.Errorf("the application lost %d values of %d, and the monitor ended with %v", lost, received, got)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(received), "received")
		b.ReportMetric(float64(lost), "lost")
		b.ReportMetric(float64(emptyPolls), "empty-mailbox-polls")
	}
}
