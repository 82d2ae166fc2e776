package live_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
	"aimpipe/ops/internal/opstest"
)

func TestListFilterGetMergeAndReadBack(t *testing.T) {
	onEveryPeer(t, aimxtest.Options{}, func(t *testing.T, c *opstest.Client, _ *aimxtest.Server) {
		c.Steps("mutate", `[
			{"op":"list_records","where":"writable && buffer_type == 'single_latest' && origin == 'passive'"},
			{"op":"get_record","each":"$prev","params":{"record_name":"$item.record_key"},"select":"max_connections","show":true},
			{"op":"assert","params":{"expr":"$prev[0].result.max_connections < 500"}},
			{"op":"set_record","params":{"record_name":"$prev.0.item.record_key","value":{"log_level":"debug"},"merge":true}},
			{"op":"get_record","params":{"record_name":"app.settings"},"select":"log_level,max_connections,note"}]`).OK().
			Is("steps.1.result", `[{"item":{"record_key":"app.settings"},"result":{"max_connections":100}}]`).
			Is("steps.3.result.changed", `[{"path":"log_level","from":"info","to":"debug"}]`).
			Is("steps.4.result", `{"log_level":"debug","max_connections":100,"note":"initial"}`)
	})
}

func TestInfoListAndGraph(t *testing.T) {
	onEveryPeer(t, aimxtest.Options{}, func(t *testing.T, c *opstest.Client, server *aimxtest.Server) {
		c.Call("get_instance_info", `{}`).OK().Is("protocol_version", `"`+server.Wire+`"`).Is("record_count", "13").
			Has("endpoint", server.Endpoint).Is("writable_records", `["app.settings","cmd.inbox","cmd.parked","sys.status"]`)
		c.Call("list_records", `{}`).OK().
			Is(`#(record_key=="work.jobs").[origin,producer_count,consumer_count,buffer_capacity]`, `["source",1,1,8]`).
			Is(`#(record_key=="sensor.temp_f").origin`, `{"transform":{"input":"sensor.temp"}}`).
			Is(`#(record_key=="app.settings").[origin,producer_count,consumer_count]`, `["passive",0,0]`).Has("0.type_id", "TypeId")
		c.Steps("inspect", `[{"op":"list_records","where":"type_id != ''"}]`).OK().
			Is("steps.0.result.#", "13").Is("steps.0.result.#.type_id", "[]").Is("steps.0.result.#.stage_profiling", "[]")
		c.Steps("inspect", `[{"op":"graph_nodes","where":"key == 'work.jobs'","select":"key,origin,buffer_type,buffer_capacity,tap_count,has_outbound_link"},
			{"op":"graph_edges","where":"edge_type == 'transform'"},
			{"op":"graph_topo_order","where":"value startsWith 'sensor'"}]`).OK().Is("steps.#.result",
			`[[{"key":"work.jobs","origin":"source","buffer_type":"spmc_ring","buffer_capacity":8,"tap_count":1,"has_outbound_link":false}],`+
				`[{"from":"sensor.temp","to":"sensor.temp_f","edge_type":"transform"}],["sensor.temp","sensor.temp_f"]]`)
	})
}

func TestWhatAimX4AddsIsShown(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, config sim.Config) {
		config.Name = "boiler"
		config.Records = []sim.Record{{Key: "r", Type: "u8", Outbound: []sim.Tap{{URL: "mqtt://cloud/r"}}}}
		_, c := simulate(t, config)
		identity, node := "[]", "[]"
		if config.Wire == "4.0" {
			identity, node = `["boiler","uid-boiler","3.0.0","1.4.0"]`, `["u8",["mqtt://cloud/r"]]`
		}
		c.Call("get_instance_info", `{}`).OK().Is("[instance_name,instance_uid,aimdb_version,build.info.version]", identity)
		c.Call("graph_nodes", `{}`).OK().Is("0.[schema,outbound_links]", node)
	})
}

func TestTooFewSamplesMakeASchemaPartial(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, config sim.Config) {
		config.Records = []sim.Record{ring("slow", 2*time.Second)}
		_, c := simulate(t, config)
		run(c, step("query_schema", `{"record_name":"slow","samples":5}`)).Is("steps.0.partial", "true").Has("steps.0.note", "of 5 samples")
	})
}

func TestGetRecord(t *testing.T) {
	onEveryPeer(t, aimxtest.Options{}, func(t *testing.T, c *opstest.Client, _ *aimxtest.Server) {
		c.Call("get_record", named("data.wide")).OK().Is("[big,neg,whole,parts.0.id]", "[18446744073709551615,-9007199254740993,3.0,9007199254740993]")
		rig.Eventually(t, "a ring has a value", func() bool { return c.Call("get_record", named("sensor.temp")).Get("n").Int() > 0 })
		c.Call("get_record", named("sensor.tmp")).Is("code", `"not_found"`).Has("hint", `did you mean "sensor.temp"?`)
		c.Call("get_record", named("alarm.unset")).Is("code", `"no_value"`)
		c.Call("get_record", named("cmd.parked")).Is("code", `"no_value"`)
		c.Call("get_record", named("internal.hidden")).Is("code", `"denied"`).Has("hint", "with_remote_access")
	})
}

// The reference waits 3 s for the value of a record that does not exist.
func TestAMisspeltKeyIsNotWaitedFor(t *testing.T) {
	demo := aimxtest.Sim(t, sim.Config{})
	pinned(t, demo.Endpoint()).Call("get_record", named("sensor.tmp")).Is("code", `"not_found"`)
	if stats := demo.Stats(); stats.PeakSubscriptions > 0 || stats.Cursors > 0 {
		t.Errorf("the instance was asked for values: %+v", stats)
	}
}

func TestLookingAtARingDropsNothing(t *testing.T) {
	onEveryPeer(t, aimxtest.Options{}, func(t *testing.T, c *opstest.Client, _ *aimxtest.Server) {
		for range 2 {
			// A cursor left on this ring of 100 would overflow it now.
			since := metric(c, "sensor.temp_f", "produced_count")
			rig.Eventually(t, "the ring has moved on", func() bool { return metric(c, "sensor.temp_f", "produced_count") > since+1 })
			c.Call("get_record", named("sensor.temp_f")).OK()
			c.Call("query_schema", named("sensor.temp_f")).OK()
		}
		since := metric(c, "sensor.temp_f", "produced_count")
		rig.Eventually(t, "the ring has moved on", func() bool { return metric(c, "sensor.temp_f", "produced_count") > since+2 })
		c.Call("get_buffer_metrics", `{"record_key":"sensor.temp_f"}`).Is("records.0.[dropped_count,occupancy]", "[0,[0,100]]")
	})
}

func TestMetricsAndProfilingWorkByKeyOrType(t *testing.T) {
	onEveryPeer(t, aimxtest.Options{}, func(t *testing.T, c *opstest.Client, _ *aimxtest.Server) {
		c.Call("get_buffer_metrics", `{"record_key":"work.jobs"}`).OK().Is("[found,record_key,records.#.record_key]", `[true,"work.jobs",["work.jobs"]]`)
		c.Call("get_buffer_metrics", `{"record_key":"Command"}`).Is("records.#.record_key", `["cmd.inbox","cmd.seen","cmd.parked"]`)
		c.Call("get_buffer_metrics", `{}`).Is("records.#", "13")
		c.Call("get_buffer_metrics", `{"record_key":"work.jbos"}`).OK().Is("found", "false").Has("message", `"work.jobs"`)
		rig.Eventually(t, "the slow tap has been timed", func() bool { return metric(c, "work.jobs", "consumed_count") > 3 })
		// The source of sys.status sleeps for a second, far longer than any tap works.
		rig.Eventually(t, "the slow source has been timed", func() bool { return metric(c, "sys.status", "produced_count") > 1 })
		c.Steps("inspect", `[{"op":"get_stage_profiling","sort":"-bottleneck.avg_time_ns","top":1}]`).OK().
			Is("steps.0.result.records.0.[key,bottleneck.stage_type]", `["work.jobs","tap"]`).Has("steps.0.result.records.0.bottleneck.recommendation", "speed it up")
		c.Call("get_stage_profiling", `{"record_key":"fast.ticks"}`).Is("records.0.[profiling_enabled,bottleneck]", "[true,null]")
	})
}

func TestWithoutCountersTheBuildFeatureIsNamed(t *testing.T) {
	for wire, features := range map[string][2]string{"1.0": {"metrics", "profiling"}, "3.0": {"observability", "observability"}} {
		c := pinned(t, aimxtest.Sim(t, sim.Config{Wire: wire, NoCounters: true}).Endpoint())
		c.Call("get_buffer_metrics", `{}`).OK().Has("message", features[0])
		c.Call("get_stage_profiling", `{}`).OK().Has("message", features[1])
		c.Call("reset_buffer_metrics", `{}`).Is("reset", "false").Has("message", features[0])
		c.Call("reset_stage_profiling", `{}`).Is("reset", "false").Has("message", features[1])
	}
}

func TestQuerySchemaWorksByKey(t *testing.T) {
	onEveryPeer(t, aimxtest.Options{}, func(t *testing.T, c *opstest.Client, _ *aimxtest.Server) {
		c.Call("query_schema", named("data.wide")).OK().Is("example.big", "18446744073709551615").
			Is("schema.properties.[big.type,whole.type,holes.items.type,matrix.items.items.type]", `["integer","number",["integer","null"],"integer"]`).
			Is("metadata.[buffer_type,buffer_capacity,writable]", `["single_latest",null,false]`).Has("inferred_at", "T", "Z")
		c.Call("query_schema", `{"record_name":"fast.ticks","samples":5,"include_example":false}`).OK().
			Is("schema", `{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`).Is("example", "").Is("metadata.producer_count", "1")
	})
}

func TestQuerySchemaMergesSamples(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		demo := aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "r", Initial: json.RawMessage(`{"a":1,"b":[]}`)}}})
		answers := make(chan opstest.Answer)
		c := pinned(t, demo.Endpoint())
		go func() { answers <- c.Call("query_schema", `{"record_name":"r","samples":2}`) }()
		rig.Eventually(t, "the first sample is out", func() bool { return demo.Stats().Subscriptions == 1 && metric(c, "r", "consumed_count") > 0 })
		if err := demo.Produce("r", `{"a":1.5,"c":"x"}`); err != nil {
			t.Fatal(err)
		}
		(<-answers).OK().Is("schema.[properties.a.type,properties.b.items,properties.c.type,required]", `["number",{},"string",["a"]]`)
	})
}

func TestQuerySchemaRefusesAValueThatIsTooDeep(t *testing.T) {
	deep := strings.Repeat("[", 129) + strings.Repeat("]", 129)
	c := pinned(t, aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "r", Initial: json.RawMessage(deep)}}}).Endpoint())
	c.Call("query_schema", named("r")).Is("code", `"limit"`)
	c.Call("get_record", named("r")).Is("@this", deep)
}
