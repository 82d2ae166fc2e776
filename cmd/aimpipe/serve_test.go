package main

import (
	"os"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
)

func TestAListRunsOverStdioOnEveryPeer(t *testing.T) {
	t.Parallel()
	aimxtest.Each(t, aimxtest.Options{}, func(t *testing.T, server *aimxtest.Server) {
		c := connect(t, binary(t), nil, "--connect", server.Endpoint, "--allow-writes", "--discover-dir", t.TempDir())
		if got := c.call("inspect", readFile(t, root+"/examples/writable-values.json")).Get("steps.1.result.#.item.record_key").Raw; got != `["sys.status","app.settings"]` {
			t.Errorf("read %s", got)
		}
		if got := c.call("mutate", readFile(t, root+"/examples/guarded-write.json")).Get("steps.4.result.max_connections").Int(); got != 200 {
			t.Errorf("read back %d", got)
		}
	})
}

func TestPipedCallsAreAnsweredAndNothingIsLeftBehind(t *testing.T) {
	t.Parallel()
	temp := aimxtest.Dir(t)
	c := command(t, "--demo", "--log-level", "debug")
	c.Env = append(os.Environ(), "TMPDIR="+temp)
	got := finish(t, c, `{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"wait","arguments":{"seconds":0.2}}}`+"\n")
	if got.code != 0 || strings.Count(got.stdout, "\n") != 1 || !strings.Contains(got.stdout, `"text":"true"`) {
		t.Errorf("%+v", got)
	}
	for _, dir := range []string{temp, c.Dir} {
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("%s is left", left[0].Name())
		}
	}
}

// TestAllThirtyClassicTools starts aimpipe as aimdb-mcp is started, and checks that each of that
// program's tools gives the fields that it does.
func TestAllThirtyClassicTools(t *testing.T) {
	t.Parallel()
	demo := aimxtest.Sim(t, sim.Config{})
	socket := strings.TrimPrefix(demo.Endpoint(), "unix://")
	c := connect(t, binary(t), []string{"AIMDB_CONNECT=" + socket, "AIMDB_WORKSPACE=" + t.TempDir(), "RUST_LOG=aimdb_mcp=info"},
		"--allow-writes", "--tools", "classic", "--discover-dir", t.TempDir())
	const info = "server_version protocol_version permissions writable_records max_subscriptions authenticated"
	const proposed, record = "proposal_id message", `"record_name":"Temp","description":"why",`
	called := map[string]bool{}
	for _, step := range [][3]string{
		{"discover_instances", `{}`, "0.socket_path 0." + strings.ReplaceAll(info, " ", " 0.")},
		{"get_instance_info", `{"socket_path":"` + socket + `"}`, "endpoint " + info},
		{"list_records", `{"endpoint":"` + socket + `"}`, "0.record_key 0.name 0.type_id 0.buffer_type 0.buffer_capacity 0.producer_count 0.consumer_count 0.writable 0.outbound_connector_count"},
		{"get_record", `{"record_name":"app.settings"}`, "log_level"},
		{"set_record", `{"record_name":"sys.status","value":{"uptime_s":1,"cpu":1.5,"state":"ok"}}`, "status value"},
		{"drain_record", `{"record_name":"sensor.temp","limit":5}`, "record_name values count"},
		{"query_schema", `{"record_name":"app.settings","include_example":true}`, "record_name schema.properties schema.required inferred_at example " +
			"metadata.type_id metadata.buffer_type metadata.buffer_capacity metadata.writable metadata.producer_count metadata.consumer_count metadata.outbound_connector_count"},
		{"graph_nodes", `{}`, "0.key 0.origin 0.buffer_type 0.buffer_capacity 0.tap_count 0.has_outbound_link"},
		{"graph_edges", `{}`, "0.from 0.to 0.edge_type"},
		{"graph_topo_order", `{}`, "12"},
		{"get_buffer_metrics", `{"record_key":"Job"}`, "found record_key records.0.type_id records.0.dropped_count records.0.occupancy"},
		{"get_stage_profiling", `{"record_key":"Job"}`, "found record_key records.0.record records.0.key records.0.profiling_enabled records.0.stages.0.total_time_ns " +
			"records.0.bottleneck.stage_type records.0.bottleneck.index records.0.bottleneck.name records.0.bottleneck.avg_time_ns records.0.bottleneck.call_count records.0.bottleneck.recommendation"},
		{"reset_buffer_metrics", `{}`, "reset message"},
		{"reset_stage_profiling", `{}`, "reset message"},
		{"get_architecture", `{}`, "exists message session"},
		{"propose_add_record", `{"name":"Temp","description":"why","buffer":"SpmcRing","capacity":8,"key_prefix":"sensor.","key_variants":["a"],"fields":[{"name":"c","type":"f64","description":""}]}`, proposed},
		{"propose_modify_buffer", `{` + record + `"buffer":"SpmcRing","capacity":100}`, proposed},
		{"propose_add_connector", `{` + record + `"protocol":"mqtt","direction":"outbound","url":"mqtt://t/{variant}"}`, proposed},
		{"propose_modify_fields", `{` + record + `"fields":[{"name":"celsius","type":"f64","description":"warmth"}]}`, proposed},
		{"propose_modify_key_variants", `{` + record + `"key_variants":["temp"]}`, proposed},
		{"propose_add_task", `{"name":"logger","description":"why","task_type":"tap","inputs":[{"record":"Temp"}]}`, proposed},
		{"propose_add_binary", `{"name":"hub","description":"why","tasks":["logger"]}`, proposed},
		{"get_architecture", `{}`, "exists state.records.0.fields.0.settable record_count decision_count validation_errors validation_warnings session.phase"},
		{"validate_against_instance", `{}`, "conflicts.0.record_name conflicts.0.conflict_type conflicts.0.message conflicts.0.severity error_count warning_count info_count in_sync"},
		{"rename_record", `{"old_name":"Temp","new_name":"Warmth"}`, proposed + " old_name new_name warning"},
		{"remove_binary", `{"binary_name":"hub"}`, proposed + " binary_name warning"},
		{"remove_task", `{"task_name":"logger"}`, proposed + " task_name warning"},
		{"remove_record", `{"record_name":"Warmth"}`, proposed + " record_name warning"},
		{"save_memory", `{"entry":"## Temp\nA ring."}`, "written mode bytes message"},
		{"reset_session", `{}`, "message"},
	} {
		for step[0] != "" {
			result := c.call(step[0], step[1])
			for field := range strings.FieldsSeq(step[2]) {
				if !result.Get(field).Exists() {
					t.Errorf("%s lacks %s: %.400s", step[0], field, result.Raw)
				}
			}
			called[step[0]] = true
			if strings.HasPrefix(step[2], proposed) {
				step = [3]string{"resolve_proposal", `{"proposal_id":` + result.Get("proposal_id").Raw + `,"resolution":"confirm"}`,
					"resolution proposal_id message change_type state_toml record_count generated.mermaid_path generated.rust_path generated.mermaid_lines generated.rust_lines"}
			} else {
				step[0] = ""
			}
		}
	}
	listed, err := c.ListTools(t.Context(), mcp.ListToolsRequest{})
	if err != nil || len(called) != 30 {
		t.Fatalf("called %d tools (%v)", len(called), err)
	}
	for _, tool := range listed.Tools {
		delete(called, tool.Name)
	}
	if len(called) > 0 {
		t.Errorf("not listed: %v", called)
	}
}
