package timeops_test

import (
	"fmt"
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
		runSteps(c, stepOf("stats", `{"record_name":"w","during":"2026-03-01","tag":"pair"}`)).
			Is("steps.0.result.#.[instance,count]", `[["site1",1],["site2",0]]`)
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
		// The members' own notes come last, and are in the zone too.
		for _, op := range []string{"stats", "history"} {
			runSteps(c, stepOf(op, `{"record_name":"w","since":"8h","tag":"*","tz":"Asia/Kolkata"}`)).Has("steps.0.note", "of 2026-03-02T05:30:00.000+05:30 to")
		}
	})
}
