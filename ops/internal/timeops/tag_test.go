package timeops_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/fleet"
	"aimpipe/internal/recording"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

// connectToSites makes a fleet whose members are site1, site2 and so on. The first two have the tag pair.
func connectToSites(t *testing.T, endpoints ...string) *opstest.Client {
	var file fleet.File
	for i, text := range endpoints {
		endpoint, err := aimx.ParseEndpoint(text)
		if err != nil {
			t.Fatal(err)
		}
		member := fleet.Member{Name: fmt.Sprint("site", i+1), Endpoint: endpoint}
		if i < 2 {
			member.Tags = []string{"pair"}
		}
		file.Instances = append(file.Instances, member)
	}
	return opstest.Connect(t, ops.Config{Fleet: file, Timezone: "UTC", Timeout: 5 * time.Second})
}

func storingSite(t *testing.T, values string) *sim.Instance {
	return aimxtest.Sim(t, sim.Config{Records: []sim.Record{stored("w", changes(values))}})
}

func recordedSite(t *testing.T, values string) string {
	all := changes(values)
	return record(t, []string{"w"}, all[0].At, func(w *recording.Writer) {
		for _, v := range all {
			w.Add("w", v.At, v.Data)
		}
	})
}

func TestATagReadsEachMemberApart(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		time.Sleep(time.Until(plantEnd))
		c := connectToSites(t, storingSite(t, "-5h=10 12h=20").Endpoint(), recordedSite(t, "0s=40 6h=0 30h=1"), storingSite(t, "-1h=7").Endpoint())
		ask := func(op, params string) opstest.Answer {
			return runSteps(c, stepOf(op, `{"record_name":"w","during":"2026-03-02",`+params+`}`))
		}
		ask("stats", `"tag":"*","per":"1h"`).OK().Is("steps.0.partial", "").
			Is("steps.0.result.#.[instance,total]", `[["site1",360],["site2",240],["site3",168]]`)
		ask("stats", `"tag":"site3","per":"1h"`).Is("steps.0.result.#.[instance,total]", `[["site3",168]]`)
		ask("episodes", `"tag":"pair","when":"value>15"`).Is("steps.0.result.totals.#.[instance,seconds]", `[["site1",43200],["site2",21600]]`)
		ask("plot", `"tag":"pair"`).Is("steps.0.result.series.#.[instance,max]", `[["site1",20],["site2",40]]`)
		ask("history", `"tag":"pair"`).Is("steps.0.result.values.#.[instance,value]", `[["site2",40],["site2",0],["site1",20]]`)
		ask("history", `"tag":"pair","limit":1`).Is("steps.0.result.values", `[{"at":"2026-03-02T12:00:00.000Z","instance":"site1","value":20}]`)

		ask("stats", `"tag":"piar"`).Has("error.hint", `"pair"`)
		ask("stats", `"tag":"pair","endpoint":"site1"`).Has("error.message", "tag cannot go with endpoint")
		runSteps(c, stepOf("stats", `{"record_name":"w","seconds":1,"tag":"*"}`)).Has("error.hint", "each")
	})
}

func TestMembersThatFailCostOneTimeoutAndMakeTheResultPartial(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		time.Sleep(time.Until(plantEnd))
		endpoints := []string{"file://" + t.TempDir() + "/gone"}
		for range 3 {
			hung := storingSite(t, "1h=1")
			t.Cleanup(hung.Pause())
			endpoints = append(endpoints, hung.Endpoint())
		}
		c := connectToSites(t, append(endpoints, storingSite(t, "-1h=7 6h=3").Endpoint())...)
		const day = `{"record_name":"w","during":"2026-03-02","tag":"*"`
		began := time.Now()
		runSteps(c, stepOf("stats", day+`,"per":"1h"}`)).Is("steps.0.partial", "true").
			Is("steps.0.result.#.[instance,total]", `[["site5",96]]`).Has("steps.0.note", "site1 could not", "site2 could not", "site4 could not")
		if took := time.Since(began); took > 9*time.Second {
			t.Errorf("it took %s", took)
		}
		runSteps(c, stepOf("history", day+"}")).Is("steps.0.partial", "true").Is("steps.0.result.values.#.value", "[3]")
		runSteps(c, stepOf("stats", `{"record_name":"w","since":"1h","tag":"pair"}`)).Is("ok", "false").Has("steps.0.error.message", "site1: ")
	})
}

func TestAMembersValueDoesNotHoldPastTheEndOfItsRecording(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		time.Sleep(time.Until(plantEnd))
		c := connectToSites(t, recordedSite(t, "0s=1 2h=1"), recordedSite(t, "0s=1 8h=1"))
		runSteps(c, stepOf("stats", `{"record_name":"w","since":"8h","tag":"*","per":"1h"}`)).
			Is("steps.0.result.#.[instance,total,known]", `[["site1",2,0.25],["site2",8]]`)
	})
}

// BenchmarkTenTimesTheSites has the built program read 3 and 30 recorded members, and 3 over ten times the span.
// It reports by what factors its processor time grows, and its peak memory.
func BenchmarkTenTimesTheSites(b *testing.B) {
	const seconds = 20_000
	program := build(b)
	fleetOf := func(members, seconds int) (path string) {
		var text []byte
		for i := range members {
			text = fmt.Appendf(text, "[[instances]]\nname = 'site%d'\nendpoint = '%s'\n", i, recordFlows(b, 1, seconds, func(time.Time, []byte) {}))
		}
		path = filepath.Join(b.TempDir(), "fleet.toml")
		if err := os.WriteFile(path, text, 0o600); err != nil {
			b.Fatal(err)
		}
		return path
	}
	fleets := []string{fleetOf(3, seconds), fleetOf(30, seconds), fleetOf(3, 10*seconds)}
	for _, call := range []string{"stats field=lpm every=day per=1m", "episodes when=lpm>25 gap=10s", "plot field=lpm", "history --format csv"} {
		b.Run(call, func(b *testing.B) {
			var used, peak [3]float64
			for b.Loop() {
				for i, file := range fleets {
					read := []string{"record_name=flow.*", "tag=*", "since=" + plantDay.Format(time.RFC3339)}
					c := exec.Command(program, slices.Concat([]string{"call", "--fleet", file}, strings.Fields(call), read)...)
					peak[i] = max(peak[i], peakMB(b, c))
					used[i] += (c.ProcessState.UserTime() + c.ProcessState.SystemTime()).Seconds()
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(used[1]/used[0], "x-cpu-sites")
			b.ReportMetric(used[2]/used[0], "x-cpu-span")
			b.ReportMetric(peak[0], "MB")
			b.ReportMetric(peak[1], "MB-sites")
			b.ReportMetric(peak[2], "MB-span")
		})
	}
}
