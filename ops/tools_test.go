package ops_test

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"
	"github.com/tiktoken-go/tokenizer/codec"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
	"aimpipe/pipeline/mcpserve"
)

func TestMain(m *testing.M) {
	rig.Overlap(2)
	m.Run()
}

var o200k = sync.OnceValue(codec.NewO200kBase)

func tokens(t testing.TB, text string) int {
	n, err := o200k().Count(text)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func listing(c *opstest.Client) string {
	return `{"tools":` + mcpserve.New(c.Catalog.Registry, mcpserve.Options{}).ToolsJSON() + `}`
}

// The server sends no instructions, so the listing is all that a model is told.
func TestTheListingFits950Tokens(t *testing.T) {
	n := tokens(t, listing(opstest.Connect(t, ops.Config{AllowWrites: true})))
	t.Logf("%d tokens", n)
	if n > 950 {
		t.Error("over the ceiling of 950")
	}
}

func TestEachModeNamesExactlyWhatItOffers(t *testing.T) {
	everything := opstest.Connect(t, ops.Config{AllowWrites: true}).Catalog.Ops()
	for tools, config := range map[string]ops.Config{
		`["inspect","mutate","design"]`: {AllowWrites: true},
		`["inspect","design"]`:          {},
		`["inspect"]`:                   {Public: true, AllowWrites: true},
	} {
		c := opstest.Connect(t, config)
		listed := gjson.Get(listing(c), "tools")
		if got := listed.Get("#.name").Raw; got != tools {
			t.Errorf("%+v lists %s, want %s", config, got, tools)
		}
		index := c.Steps("inspect", `["describe"]`).OK().Is("steps.0.cut", "").Get("steps.0.result.ops")
		for _, op := range everything {
			description := listed.Get(`#(name=="` + op.Tool + `").description`).Str
			offered := index.Get(`#(op=="` + op.Name + `")`).Exists()
			if named := regexp.MustCompile(`\b` + op.Name + `\b`).MatchString(description); named != offered || len(description) >= 2048 {
				t.Errorf("%+v: %s is named: %v, offered: %v, in %d characters", config, op.Name, named, offered, len(description))
			}
		}
	}
}

func TestWritesNeedTheFlagAndTheTool(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		demo := aimxtest.Sim(t, sim.Config{})
		const params = `{"record_name":"app.settings","value":{"alpha":true},"merge":true}`
		const steps = `[{"op":"set_record","params":` + params + `}]`
		readOnly := opstest.Connect(t, ops.Config{Connect: demo.Endpoint()})
		for _, tool := range []string{"inspect", "mutate", "design"} {
			readOnly.Steps(tool, steps).Is("error.code", `"not_allowed"`).Has("error.hint", "--allow-writes")
		}
		readOnly.Call("set_record", params).Is("code", `"not_allowed"`).Has("hint", "--allow-writes")
		readOnly.Call("drain_record", `{"record_name":"cmd.parked","take":true}`).Has("hint", "--allow-writes")
		readOnly.Call("describe", `{"target":"set_record"}`).Has("hint", "--allow-writes")
		writing := opstest.Connect(t, ops.Config{Connect: demo.Endpoint(), AllowWrites: true})
		writing.Steps("inspect", steps).Has("error.hint", "mutate")
		writing.Steps("design", steps).Has("error.hint", "mutate")
		writing.Steps("mutate", `[{"op":"save_memory","params":{"entry":"x"}}]`).Has("error.hint", "design")
		if demo.Stats().Sets > 0 {
			t.Error("a set was sent")
		}
	})
}

func TestPublic(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		dir := aimxtest.Dir(t)
		pinned, other := aimxtest.Sim(t, sim.Config{Endpoint: "unix://" + dir + "/a.sock"}), aimxtest.Sim(t, sim.Config{Endpoint: "unix://" + dir + "/b.sock"})
		c := opstest.Connect(t, ops.Config{Connect: pinned.Endpoint(), DiscoverDirs: []string{dir}, Public: true, HideEndpoints: true, AllowWrites: true})
		answers := []opstest.Answer{
			c.Call("describe", `{}`).Is("ops.#.op", `["discover_instances","list_records","get_record","recall","describe"]`).Is("runbooks", ""),
			c.Call("discover_instances", `{}`).Is("#.record_count", "[13]"),
			c.Steps("inspect", `[{"op":"list_records","params":{"endpoint":"`+other.Endpoint()+`"},"top":1}]`).OK().Has("steps.0.note", "ignored"),
			c.Call("inspect", `{"endpoint":"`+other.Endpoint()+`","steps":["list_records"]}`).OK().Has("steps.0.note", "ignored"),
			c.Call("inspect", `{"runbook":"health"}`).Is("error.code", `"not_allowed"`),
			c.Steps("design", `["list_records"]`).Is("error.code", `"not_allowed"`),
			c.Steps("inspect", `["diagnose"]`).Is("error.code", `"not_allowed"`).Has("error.hint", "--public"),
			c.Call("get_architecture", `{}`).Is("code", `"not_allowed"`),
			c.Call("set_record", `{"record_name":"app.settings","value":1}`).Is("code", `"not_allowed"`),
		}
		pinned.Close()
		unpinned := opstest.Connect(t, ops.Config{DiscoverDirs: []string{dir}, Public: true, HideEndpoints: true})
		answers = append(answers, c.Steps("inspect", `["discover_instances","list_records"]`).Is("steps.1.error.code", `"unreachable"`))
		if other.Stats().PeakConnections > 0 {
			t.Error("a caller reached an instance of its choice")
		}
		answers = append(answers, unpinned.Steps("inspect", `["discover_instances","list_records"]`).OK())
		if i := slices.IndexFunc(answers, func(a opstest.Answer) bool { return strings.Contains(a.Raw, dir) }); i >= 0 {
			t.Errorf("an answer reveals a path: %s", answers[i].Raw)
		}
		if _, err := c.ListResources(t.Context(), mcp.ListResourcesRequest{}); err == nil {
			t.Error("resources are offered")
		}
		if _, err := c.ListPrompts(t.Context(), mcp.ListPromptsRequest{}); err == nil {
			t.Error("prompts are offered")
		}
	})
}

func TestDescribeRanksTheOpThatFits(t *testing.T) {
	c := opstest.Connect(t, ops.Config{AllowWrites: true})
	for words, op := range map[string]string{
		"why is it slow": "diagnose", "change one field": "set_record", "is anything wrong": "diagnose", "what happened last hour": "events",
		"wait until a value is reached": "watch", "what depends on this record": "lineage", "average": "stats", "which instances are running": "discover_instances",
		"what fields does it have": "query_schema", "compare two values": "diff", "does the instance match the design": "validate_against_instance",
		"rename": "rename_record", "get the rest of a cut result": "recall", "read a value": "get_record",
	} {
		c.Call("describe", `{"target":"`+words+`"}`).Is("ops.0.op", `"`+op+`"`)
	}
}

func TestBuiltInRunbooks(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		c := opstest.Connect(t, ops.Config{Demo: true, AllowWrites: true})
		c.Call("inspect", `{"runbook":"health"}`).OK().Is("steps.1.result.0.result.findings.0.record_key", `"work.jobs"`)
		c.Call("inspect", `{"runbook":"drift"}`).OK().Is("steps.0.result.in_sync", "true")
		c.Call("inspect", `{"runbook":"trend","input":{"record_name":"sys.status","seconds":0.2,"field":"cpu"}}`).OK().Has("steps.1.result.@keys", "trend")
		opstest.Connect(t, ops.Config{Demo: true}).Call("inspect", `{"runbook":"trend","input":{"record_name":"pump.flow","since":"5m","every":"1m"}}`).Is("steps.1.result.#", "5")
		c.Call("inspect", `{"runbook":"trend","input":{"record_name":"sys.status","seconds":0.2}}`).OK().Has("steps.1.result.@keys", "cpu")
		a, b := aimxtest.Sim(t, sim.Config{}), aimxtest.Sim(t, sim.Config{Wire: "1.0"})
		c.Call("set_record", `{"endpoint":"`+b.Endpoint()+`","record_name":"app.settings","value":{"alpha":true},"merge":true}`).OK()
		c.Call("inspect", `{"runbook":"compare","input":{"a":"`+a.Endpoint()+`","b":"`+b.Endpoint()+`","record_key":"app."}}`).OK().
			Is("steps.2.result.#.[from,to]", `[[false,true]]`)
	})
}

func TestAHungInstanceDoesNotUseUpTheCall(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		hung := aimxtest.Steady(t, "info")
		t.Cleanup(hung.Pause())
		c := opstest.Connect(t, ops.Config{Connect: aimxtest.Steady(t, "debug").Endpoint()})
		ofHung := strings.Repeat(`{"op":"get_record","record_name":"settings","endpoint":"`+hung.Endpoint()+`"},`, 10)
		c.Call("inspect", `{"continueOnError":true,"steps":[`+ofHung+`{"op":"get_record","record_name":"settings"}]}`).
			Is("steps.9.error.code", `"timeout"`).Has("steps.10.result", "debug")
		c.Call("get_record", `{"record_name":"settings"}`).OK()
	})
}
