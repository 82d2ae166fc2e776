package equipment_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rig"
	"aimpipe/ops/internal/opstest"
)

// usualParams has a value for each param that some op on an instance needs.
var usualParams = map[string]string{"seconds": "0.15", "since": `"10s"`, "samples": "2", "when": `"n > 0"`, "wait": "0.15"}

// readEverything runs every op that reads an instance, and each that takes a record on every key.
// It returns the errors by step.
func readEverything(t *testing.T, c *opstest.Client, keys []string) map[string]gjson.Result {
	failures := map[string]gjson.Result{}
	ran := 0
	for _, op := range c.Catalog.Ops() {
		params := gjson.Get(op.Params, "properties")
		if !params.Get("endpoint").Exists() || op.Tool == "mutate" {
			continue
		}
		var fixed []string
		for name, value := range usualParams {
			if params.Get(name).Exists() && (name != "since" || !params.Get("seconds").Exists()) {
				fixed = append(fixed, fmt.Sprintf("%q:%s", name, value))
			}
		}
		step := fmt.Sprintf(`{"op":%q,"params":{%s}}`, op.Name, strings.Join(fixed, ","))
		if params.Get("record_name").Exists() {
			step = fmt.Sprintf(`{"op":%q,"each":["%s"],"params":{%s}}`, op.Name, strings.Join(keys, `","`), strings.Join(append(fixed, `"record_name":"$item"`), ","))
		}
		answer := c.Call(op.Tool, `{"continueOnError":true,"steps":[`+step+`]}`)
		if !answer.Get("steps.0").Exists() {
			t.Fatalf("%s did not run: %.400s", step, answer.Raw)
		}
		for i, failure := range answer.Get(`steps.0.@dig:error`).Array() {
			failures[fmt.Sprint(op.Name, " ", i)] = failure
		}
		ran++
	}
	if ran < 15 {
		t.Errorf("only %d ops ran", ran)
	}
	return failures
}

// wantCauses checks that whatever failed was refused, and did not break off.
func wantCauses(t *testing.T, failures map[string]gjson.Result) {
	t.Helper()
	for step, failure := range failures {
		if slices.Contains([]string{"timeout", "unreachable", "internal"}, failure.Get("code").Str) {
			t.Errorf("%s: %s", step, failure.Raw)
		}
	}
}

func TestNoOpHarmsABoardWhoseHeapIsGiven(t *testing.T) {
	t.Parallel()
	const statedKinds = "&latest=*counter,*setting,*unset,*latest.full,*note,*sensor.*&rings=*ring.*"
	for name, c := range map[string]struct {
		rig.BoardOptions
		settings string
	}{
		"8 records":                 {rig.BoardOptions{}, ""},
		"8 with counters":           {rig.BoardOptions{Counters: true}, ""},
		"12 records":                {rig.BoardOptions{Records: 12}, ""},
		"16 records":                {rig.BoardOptions{Records: 16}, ""},
		"16 of stated kinds":        {rig.BoardOptions{Records: 16}, statedKinds},
		"12 that just fit":          {rig.BoardOptions{Records: 12, Counters: true, LongKeys: true, Heap: 46 << 10}, ""},
		"12 with room for the list": {rig.BoardOptions{Records: 12, Counters: true, Heap: 110 << 10}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, kind rig.Kind) {
				board := kind.Board(t, c.BoardOptions)
				client := connect(t, fmt.Sprintf("%s&heap=%d%s", board.Endpoint, board.FreeHeap, c.settings))
				before := board.View()
				var keys []string
				for _, key := range client.Call("graph_topo_order", `{}`).Array() {
					// The drain of ring.late would hold the slot that its tap is to find free.
					// Each read of ring.slow takes seconds of a real board's time, and it has a test of its own.
					isSlow := kind == rig.Real && strings.HasSuffix(key.Str, "ring.slow")
					if !strings.HasSuffix(key.Str, "ring.late") && !strings.Contains(key.Str, "sensor.") && !isSlow {
						keys = append(keys, key.Str)
					}
				}
				prefix := map[bool]string{true: rig.LongPrefix}[c.LongKeys]
				wantCauses(t, readEverything(t, client, keys))
				for _, write := range [][2]string{
					{"set_record", `"record_name":"` + prefix + `setting","value":{"n":7}`},
					{"set_record", `"record_name":"` + prefix + `note","value":"` + strings.Repeat("x", 200) + `"`},
					{"set_record", `"record_name":"` + prefix + `note","value":"` + strings.Repeat("x", 8000) + `"`},
					{"drain_record", `"record_name":"` + prefix + `command","take":true`},
					{"reset_buffer_metrics", ""}, {"reset_stage_profiling", ""},
				} {
					wantCauses(t, map[string]gjson.Result{write[0]: do(client, write[0], "%s", write[1]).Get("error")})
				}
				if c.Records >= 10 {
					board.StartLateTap()
				}
				after := board.Settled()
				t.Logf("needed %d of %d bytes", after.HeapNeeded, before.HeapUsed+before.HeapFree)
				wantUnharmed(t, before, after, "ring.ten")
			})
		})
	}
}

func TestNoReadHarmsAPlant(t *testing.T) {
	t.Parallel()
	keys := strings.Fields("steady.ring sensor.ring sensor.renamed derived.join boiler.temp tank.level cmd.inbox jobs.mailbox raw.mailbox data.large")
	for name, c := range map[string]struct {
		rig.PlantOptions
		endpoint func(*rig.Plant) string
	}{
		"unix":              {rig.PlantOptions{Rows: 20_000}, func(p *rig.Plant) string { return p.Unix }},
		"tcp":               {rig.PlantOptions{Large: 70_000}, func(p *rig.Plant) string { return p.TCP }},
		"tcp, a history":    {rig.PlantOptions{Rows: 20_000}, func(p *rig.Plant) string { return p.TCP }},
		"tcp, 2000 records": {rig.PlantOptions{Extra: 2000}, func(p *rig.Plant) string { return p.ReadOnlyTCP }},
		"websocket":         {rig.PlantOptions{}, func(p *rig.Plant) string { return p.WebSocket }},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, kind rig.Kind) {
				plant := kind.Plant(t, c.PlantOptions)
				before := plant.Settled()
				wantCauses(t, readEverything(t, connect(t, c.endpoint(plant)), keys))
				wantUnharmed(t, before, plant.Settled())
			})
		})
	}
}
