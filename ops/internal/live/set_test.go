package live_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

func set(key, value string) string { return `{"record_name":"` + key + `","value":` + value + `}` }

func merging(key, value string) string {
	return `{"record_name":"` + key + `","merge":true,"value":` + value + `}`
}

func TestSetSaysWhatTheInstanceDoesNot(t *testing.T) {
	onEveryPeer(t, aimxtest.Options{Extra: 1}, func(t *testing.T, c *opstest.Client, _ *aimxtest.Server) {
		refused := func(params, code string, words ...string) {
			t.Helper()
			c.Call("set_record", params).Is("[code,applied]", `["`+code+`","no"]`).Has("[message,hint]", words...)
		}
		refused(set("app.setings", "1"), "not_found", "app.settings")
		refused(set("sensor.temp", "1"), "denied", "not writable")
		refused(set("app.settings", `{"log_level":1,"max_connections":5.0,"note":"x"}`), "invalid",
			"log_level must be text", "max_connections must be a whole number", "alpha is missing", "merge:true")
		refused(set("app.settings", `"{\"alpha\":true}"`), "invalid", "sent as text")
		refused(merging("app.settings", `{"max_connections":-1}`), "invalid", "max_connections = -1")
		refused(merging("app.settings", `{"note":"a","note":"b"}`), "invalid", "note", "twice")
		refused(merging("app.settings", `{"alpah":true}`), "invalid", "no field", "did you mean")
		refused(merging("app.settings", `7`), "invalid", "must be an object")
		refused(merging("cmd.parked", `{"n":1}`), "invalid", "needs a single_latest")
		c.Call("get_record", named("app.settings")).Is("[log_level,max_connections,alpha,note]", `["info",100,false,"initial"]`)

		const whole = `{"log_level":"info","max_connections":100,"alpha":false`
		c.Call("set_record", set("app.settings", whole+`,"note":"initial","extra":1}`)).Is("[code,applied]", `["conflict","yes"]`).Has("message", "extra was dropped")
		c.Call("set_record", set("app.settings", whole+`,"other":1}`)).Is("code", `"conflict"`).Has("message", "note was left out").Has("hint", "initial")
		c.Call("set_record", set("app.settings", whole+`}`)).OK().Is("[status,changed]", `["success",[]]`)
		c.Call("set_record", set("data.f32", "0.1")).OK().Is("changed.#", "1")
		c.Call("set_record", set("data.f32", "0.1")).OK().Is("changed", "[]")
		c.Call("set_record", set("cmd.parked", `{"n":1,"op":"go"}`)).OK().Is("changed", "")
	})
}

func replacing(key, value string) string {
	return `{"record_name":"` + key + `","merge":false,"value":` + value + `}`
}

func TestASetThatLeavesOutAnOptionalFieldIsRefusedFirst(t *testing.T) {
	onEveryPeer(t, aimxtest.Options{}, func(t *testing.T, c *opstest.Client, _ *aimxtest.Server) {
		const required = `{"log_level":"debug","max_connections":100,"alpha":false`
		for _, value := range []string{required + `}`, required + `,"noet":"x"}`} {
			c.Call("set_record", set("app.settings", value)).Is("[code,applied]", `["invalid","no"]`).
				Has("message", "note is missing").Has("hint", "merge:true", "merge:false")
		}
		c.Call("get_record", named("app.settings")).Is("[log_level,note]", `["info","initial"]`)
		c.Call("set_record", replacing("app.settings", required+`}`)).OK().Is("changed.#.path", `["log_level","note"]`)
	})
}

func TestWhichValuesCountAsLeavingOutFields(t *testing.T) {
	t.Parallel()
	const present = `{"a":1,"inner":{"x":1,"y":2},"mode":{"Auto":{"gain":2}},"none":null}`
	demo, c := simulate(t, sim.Config{Records: []sim.Record{{Key: "r", Writable: true}}})
	for value, wantCode := range map[string]string{
		`{}`: `"invalid"`,
		`{"a":1,"inner":{"x":1},"mode":{"Auto":{"gain":2}}}`:       `"invalid"`,
		`{"a":1,"inner":{"x":1,"y":2},"mode":{"Auto":{"gain":3}}}`: "", // the field that it leaves out holds nothing
		`{"a":1,"inner":{"x":1,"z":2},"mode":{"Manual":{}}}`:       "",
		`7`: "",
	} {
		if err := demo.Produce("r", present); err != nil {
			t.Fatal(err)
		}
		c.Call("set_record", set("r", value)).Is("code", wantCode)
	}
}

func TestAFieldNamedValueOrTsIsNoStamp(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, config sim.Config) {
		const first, second = `{"value":{"ts":1,"value":2},"ts":3}`, `{"value":{"ts":1,"value":2},"ts":4}`
		config.Records = []sim.Record{
			{Key: "latest", Writable: true, Initial: json.RawMessage(first), Persist: "latest"},
			{Key: "mailbox", Writable: true, Buffer: sim.Mailbox},
			{Key: "ring", Buffer: sim.Ring, Source: &sim.Source{Period: time.Second, Value: func(int, time.Time) json.RawMessage { return json.RawMessage(first) }}},
		}
		_, c := simulate(t, config)
		c.Call("get_record", named("latest")).Is("@this", first)
		c.Call("get_record", named("ring")).Is("@this", first)
		c.Call("snapshot", `{}`).Is("@this", `{"latest":`+first+`,"ring":`+first+`}`)
		c.Call("query_schema", named("latest")).Is("schema.required", `["value","ts"]`).Is("example", first)
		c.Call("drain_record", named("ring"))
		c.Call("set_record", merging("latest", `{"ts":4}`)).Is("value", second).Is("changed", `[{"path":"ts","from":3,"to":4}]`)
		c.Call("mutate", withRollback(setStep("latest", first), fail)).Is("rolled_back.#.outcome", `["restored"]`)
		c.Call("set_record", set("mailbox", first)).OK()
		c.Call("drain_record", `{"record_name":"mailbox","take":true}`).Is("values", "["+first+"]")
		time.Sleep(1500 * ms)
		c.Call("drain_record", named("ring")).Is("values.0", first)
		c.Call("get_record", named("latest")).Is("@this", second)
		c.Call("history", `{"record_name":"latest","since":"1m","limit":1}`).Is("values", "["+second+"]")
	})
}

func TestMerge(t *testing.T) {
	demo := aimxtest.Sim(t, sim.Config{Records: []sim.Record{
		{Key: "r", Writable: true, Initial: json.RawMessage(`{"z":18446744073709551615,"in":{"a":1,"b":2.0},"list":[1,2],"opt":5,"none":null}`)},
		{Key: "empty", Writable: true},
	}})
	c := pinned(t, demo.Endpoint())
	c.Call("set_record", merging("r", `{"in":{"a":7},"list":[3],"opt":null,"none":{"new":1}}`)).OK()
	c.Call("get_record", named("r")).Is("@this", `{"z":18446744073709551615,"in":{"a":7,"b":2.0},"list":[3],"opt":null,"none":{"new":1}}`)
	c.Call("set_record", merging("r", `"{\"opt\": 1}"`)).OK().Is("changed", `[{"path":"opt","from":null,"to":1}]`)
	c.Call("set_record", merging("r", `{"in":{"c":1}}`)).Has("message", `r.in has no field "c"`)
	c.Call("set_record", merging("empty", `{"a":1}`)).Is("code", `"no_value"`)
	if sets := demo.Stats().Sets; sets != 2 {
		t.Errorf("%d sets were sent, want 2", sets)
	}
}

func TestConcurrentMergesKeepEachOthersFields(t *testing.T) {
	var fields rawjson.Object
	for i := range 16 {
		fields.Add(fmt.Sprint("f", i), "0")
	}
	c := pinned(t, aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "r", Writable: true, Initial: json.RawMessage(fields.String())}}}).Endpoint())
	var merges sync.WaitGroup
	for i := range 16 {
		merges.Go(func() { c.Call("set_record", merging("r", fmt.Sprintf(`{"f%d":1}`, i))) })
	}
	merges.Wait()
	c.Call("get_record", named("r")).Is("@this", strings.ReplaceAll(fields.String(), ":0", ":1"))
}

func TestAKnowableFaultInALaterWriteStopsTheFirst(t *testing.T) {
	for _, later := range []string{set("app.setings", "1"), set("sensor.temp", "1"), merging("app.settings", `{"alpah":true}`), merging("cmd.inbox", `{"n":1}`), set("app.settings", `{"alpha":true}`)} {
		demo := aimxtest.Sim(t, sim.Config{})
		pinned(t, demo.Endpoint()).Steps("mutate", `[{"op":"set_record","params":`+merging("app.settings", `{"alpha":true}`)+`},{"op":"set_record","params":`+later+`}]`).
			Is("failed", "[2]").Has("steps.0.skipped", "no write was started")
		if demo.Stats().Sets > 0 {
			t.Errorf("a set was sent before %s", later)
		}
	}
}

func anyJSON(depth int) *rapid.Generator[string] {
	text := rapid.Map(rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"$prev", "$$x", "$item.a", `{"a":1}`, "<&>", "\u2028"})), rawjson.Quote)
	scalars := rapid.OneOf(text, rapid.SampledFrom([]string{"null", "true", "1.0", "-0.0", "1e+300", "0.10", `"\u00e9\/"`, "340282366920938463463374607431768211455"}),
		rapid.Map(rapid.Uint64(), func(n uint64) string { return fmt.Sprint(n) }), rapid.Map(rapid.Int64(), func(n int64) string { return fmt.Sprint(n) }),
		rapid.Map(rapid.Float64(), func(n float64) string { return fmt.Sprint(n) }))
	if depth == 0 {
		return scalars
	}
	inner := anyJSON(depth - 1)
	return rapid.OneOf(scalars, rapid.Map(rapid.SliceOfN(inner, 0, 4), rawjson.List), rapid.Custom(func(t *rapid.T) string {
		var object rawjson.Object
		for _, name := range rapid.SliceOfNDistinct(text, 0, 4, rapid.ID).Draw(t, "names") {
			object.Add(gjson.Parse(name).Str, inner.Draw(t, "member"))
		}
		return object.String()
	}))
}

func TestAnyValuePassesThroughGetPrevAndSetUnchanged(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, config sim.Config) {
		config.Records = []sim.Record{{Key: "from"}, {Key: "to", Writable: true}}
		demo := aimxtest.Sim(t, config)
		c, values := pinned(t, demo.Endpoint()), anyJSON(3)
		for seed := range 200 {
			value := values.Example(seed)
			if err := demo.Produce("from", value); err != nil {
				t.Fatal(err)
			}
			c.Call("mutate", `{"budget":20000,"steps":[{"op":"get_record","params":{"record_name":"from"}},
				{"op":"set_record","params":{"record_name":"to","value":"$prev","merge":false},"select":"status"},{"op":"get_record","params":{"record_name":"to"}}]}`).
				OK().Is("steps.2.result", value)
		}
	})
}

func TestResets(t *testing.T) {
	onEveryPeer(t, aimxtest.Options{}, func(t *testing.T, c *opstest.Client, _ *aimxtest.Server) {
		rig.Eventually(t, "there is something to reset", func() bool { return metric(c, "app.settings", "produced_count") == 1 })
		c.Steps("mutate", `[{"op":"reset_buffer_metrics"},{"op":"reset_stage_profiling"}]`).OK().Is("steps.#.result.reset", "[true,true]")
		if n := metric(c, "app.settings", "produced_count"); n != 0 {
			t.Errorf("the count is %d after a reset", n)
		}
	})
}

func TestEveryChangeHasOneAuditLine(t *testing.T) {
	demo, file := aimxtest.Sim(t, sim.Config{Wire: "1.0", Token: "s3cret"}), filepath.Join(t.TempDir(), "audit.jsonl")
	c := opstest.Connect(t, ops.Config{Connect: demo.Endpoint(), Token: "s3cret", AllowWrites: true, AuditFile: file})
	c.Call("get_record", named("app.settings")).OK()
	c.Call("set_record", merging("app.settings", `{"note":"two\nlines"}`)).OK()
	c.Call("set_record", set("app.settings", `1`))
	c.Call("reset_buffer_metrics", `{}`).OK()
	c.Call("drain_record", `{"record_name":"cmd.parked","take":true}`).OK()
	text, err := os.ReadFile(file)
	if err != nil || strings.Contains(string(text), "s3cret") || strings.Count(string(text), "\n") != 4 {
		t.Fatalf("the audit file is %q (%v)", text, err)
	}
	const want = `[["set_record","app.settings","applied"],["set_record","app.settings","refused"],["reset_buffer_metrics","applied"],["drain_record","cmd.parked","applied"]]`
	if got := gjson.GetBytes(text, "..#.[op,record,outcome]").Raw; got != want {
		t.Errorf("the lines are %s, want %s", got, want)
	}
	if first := gjson.GetBytes(text, "..0"); first.Get("[change.from.note,change.to.note]").Raw != `["initial","two\nlines"]` ||
		first.Get("target").Str != demo.Endpoint() || first.Get("time").Time().IsZero() {
		t.Errorf("the first line is %s", first.Raw)
	}
}

func TestNoChangeWithoutItsAuditLine(t *testing.T) {
	demo := aimxtest.Sim(t, sim.Config{})
	c := opstest.Connect(t, ops.Config{Connect: demo.Endpoint(), AllowWrites: true, AuditFile: filepath.Join(t.TempDir(), "gone", "audit.jsonl")})
	c.Call("set_record", merging("app.settings", `{"alpha":true}`)).Is("applied", `"no"`).Has("message", "audit line")
	if demo.Stats().Sets > 0 {
		t.Error("the set was sent")
	}
}

func TestAWriteWhoseReplyIsLostIsInDoubtAndNotSentAgain(t *testing.T) {
	demo, file := aimxtest.Sim(t, sim.Config{}), filepath.Join(t.TempDir(), "audit.jsonl")
	lossy := relay(t, demo.Endpoint(), func(reply string) bool { return !strings.Contains(reply, `"status":"success"`) })
	c := opstest.Connect(t, ops.Config{Connect: lossy, AllowWrites: true, AuditFile: file})
	c.Call("set_record", merging("app.settings", `{"alpha":true}`)).Is("[code,applied]", `["unreachable","unknown"]`)
	c.Call("get_record", named("app.settings")).OK().Is("alpha", "true")
	if line, _ := os.ReadFile(file); demo.Stats().Sets != 1 || gjson.GetBytes(line, "..#.outcome").Raw != `["unknown"]` {
		t.Errorf("%d sets were sent, and the audit file has %s", demo.Stats().Sets, line)
	}
}
