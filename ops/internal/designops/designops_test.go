package designops_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/designops"
	"aimpipe/ops/internal/opstest"
	"aimpipe/pipeline"
)

func TestMain(m *testing.M) {
	rig.Overlap(2)
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const statePath = ".aimdb/state.toml"

// project is a client and the folder that its server works in.
type project struct {
	*opstest.Client
	dir string
}

func open(t *testing.T, config ops.Config) project {
	if config.Workspace == "" {
		config.Workspace = t.TempDir()
	}
	return project{opstest.Connect(t, config), config.Workspace}
}

// demo has the demo instance and its design.
func demo(t *testing.T) project {
	p := open(t, ops.Config{Demo: true})
	must(0, designops.WriteDemo(p.dir))
	return p
}

func (p project) get(name string) string {
	text, _ := os.ReadFile(filepath.Join(p.dir, name))
	return string(text)
}

func (p project) put(name, text string) {
	must(0, os.MkdirAll(filepath.Dir(filepath.Join(p.dir, name)), 0o755))
	must(0, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o644))
}

func resolving(id, resolution string) string {
	return fmt.Sprintf(`{"op":"resolve_proposal","params":{"proposal_id":%q,"resolution":%q}}`, id, resolution)
}

// confirm confirms the proposal of an answer.
func (p project) confirm(proposed opstest.Answer) opstest.Answer {
	return p.Steps("design", "["+resolving(proposed.OK().Get("proposal.proposal_id").Str, "confirm")+"]")
}

func example() string { return string(must(os.ReadFile("../../../examples/design-a-system.json"))) }

func TestFifteenRecordsTakeTwoCalls(t *testing.T) {
	p := open(t, ops.Config{})
	var records, tasks, names []string
	for i := range 15 {
		records = append(records, fmt.Sprintf(`{"name":"R%d","key":"r%[1]d"}`, i))
	}
	for i := range 8 {
		tasks, names = append(tasks, fmt.Sprintf(`{"name":"t%d","in":"R%[1]d","out":"R%d"}`, i, i+7)), append(names, fmt.Sprintf(`"t%d"`, i))
	}
	proposed := p.Steps("design", `[
		{"op":"propose_add_binary","params":{"name":"hub","description":"one box","tasks":[`+strings.Join(names, ",")+`]}},
		{"op":"propose_add_task","each":[`+strings.Join(tasks, ",")+`],"params":{"name":"$item.name","description":"maps","inputs":[{"record":"$item.in"}],"outputs":[{"record":"$item.out"}]}},
		{"op":"propose_add_record","each":[`+strings.Join(records, ",")+`],"params":{"name":"$item.name","description":"state","buffer":"SingleLatest",
			"key_variants":["$item.key"],"fields":[{"name":"x","type":"f64"}]}}]`).OK()
	proposed.Is("proposal.findings", "[]").Is("proposal.breaks", "[]").Is("proposal.cut", "").Is("steps.0.result.proposal_id", proposed.Get("proposal.proposal_id").Raw)
	if p.get(statePath) != "" {
		t.Fatal("proposing wrote the design")
	}
	p.confirm(proposed).OK().Is("steps.0.result.record_count", "15").Is("steps.0.result.change_type", `"multiple"`)
	for line := range strings.Lines(p.get(statePath)) {
		if !strings.HasPrefix(line, "last_modified") {
			proposed.Has("proposal.diff", "+"+line)
		}
	}
}

func TestConfirmingInTheCallThatProposes(t *testing.T) {
	p := demo(t)
	steps := `{"steps":[{"op":"remove_binary","params":{"binary_name":"demo-app"}},` + resolving("$prev.proposal_id", "confirm") + `]}`
	refused := p.Call("design", steps).Is("steps.1.error.code", `"not_allowed"`).Has("proposal.diff", "-[[binaries]]")
	if !strings.Contains(p.get(statePath), "demo-app") {
		t.Fatal("a model confirmed unseen")
	}
	atShell := p.Catalog.Run(t.Context(), pipeline.Request{Arguments: []byte(steps)})
	if !atShell.OK || strings.Contains(p.get(statePath), "demo-app") || !strings.Contains(gjson.Get(atShell.Text, "proposal.message").Str, "written") {
		t.Fatal(atShell.Text)
	}
	// The refused call's proposal was kept, and what it asks for is so by now.
	p.Steps("design", "["+resolving(refused.Get("proposal.proposal_id").Str, "reject")+"]").OK()
}

func TestNoProposalIsKeptIfAProposingStepFails(t *testing.T) {
	p := demo(t)
	const good = `{"op":"rename_record","params":{"old_name":"Job","new_name":"Work"}}`
	p.Call("design", `{"continueOnError":true,"steps":[`+good+`,{"op":"propose_edit","params":{"table":"records","name":"Tick","set":{"capcity":2}}}]}`).
		Has("steps.1.error.hint", `did you mean "capacity"`).Is("proposal", "")
	p.Steps("design", `[`+good+`,{"op":"assert","params":{"expr":"false"}},{"op":"remove_task","params":{"task_name":"c_to_f"}}]`).Is("proposal", "")
	missing := p.Steps("design", `[`+good+`,{"op":"remove_record","params":{"record_name":"Temprature"}}]`).
		Is("steps.#.error.code", `["not_found"]`).Has("steps.#.error.hint|0", `did you mean "Temperature"`).Is("proposal", "")
	p.Call("get_architecture", `{}`).Is("session.pending_ids", "[]")
	if !missing.IsError {
		t.Error("the call should fail")
	}
}

func TestClassicCalls(t *testing.T) {
	p := open(t, ops.Config{})
	p.Call("get_architecture", `{}`).Is("exists", "false").Is("session.phase", `"gathering"`).Is("session.pending_proposal", "null").Has("message", "no design")
	for _, call := range []struct{ op, params, changeType, extra, inFile string }{
		{"propose_add_record", `{"name":"Temp","description":"d","buffer":"SpmcRing","capacity":8,"key_prefix":"t.","key_variants":["a"],"serialization":"postcard",
			"fields":[{"name":"c","type":"f32","settable":true}],"observable":{"signal_field":"c","icon":"","unit":"C"}}`, "add_record", "message", `serialization = "postcard"`},
		{"propose_modify_buffer", `{"record_name":"Temp","description":"d","buffer":"Mailbox"}`, "modify_buffer", "diff", "\"Mailbox\"\nkey_prefix"},
		{"propose_add_connector", `{"record_name":"Temp","description":"d","protocol":"mqtt","direction":"outbound","url":"mqtt://t"}`, "add_connector", "breaks", `url = "mqtt://t"`},
		{"propose_modify_fields", `{"record_name":"Temp","description":"d","fields":[{"name":"c","type":"f64"}]}`, "modify_fields", "findings", "\"f64\"\nsettable = true"},
		{"propose_modify_key_variants", `{"record_name":"Temp","description":"d","key_variants":["a","b"]}`, "modify_key_variants", "files", "\"t.\"\nkey_variants = [\"a\", \"b\"]"},
		{"propose_add_task", `{"name":"log","description":"Logs","task_type":"tap","inputs":[{"record":"Temp","variants":["a"]}]}`, "add_task", "message", `consumers = ["log"]`},
		{"propose_add_binary", `{"name":"hub","description":"d","tasks":["log"],"external_connectors":[{"protocol":"mqtt","env_var":"URL"}]}`, "add_binary", "message", `env_var = "URL"`},
		{"rename_record", `{"old_name":"Temp","new_name":"Heat"}`, "rename_record", "new_name", "[[tasks.inputs]]\nrecord = \"Heat\""},
		{"remove_binary", `{"binary_name":"hub"}`, "remove_binary", "binary_name", "variants = [\"a\"]\n\n[[decisions]]"},
		{"remove_task", `{"task_name":"log"}`, "remove_task", "task_name", "consumers = []"},
		{"remove_record", `{"record_name":"Heat"}`, "remove_record", "warning", "+00:00\"\n\n[[decisions]]"},
	} {
		proposed := p.Call(call.op, call.params).OK()
		id := proposed.Get("proposal_id").Raw
		p.Call("get_architecture", `{}`).Is("session.pending_proposal.id", id).Has("session.pending_proposal.change.kind", call.changeType).Is("session.phase", `"proposing"`)
		p.Call("resolve_proposal", `{"resolution":"confirm","proposal_id":`+id+`}`).OK().Is("resolution", `"confirmed"`).Has("change_type", call.changeType).
			Has("state_toml", p.dir).Is("generated.rust_lines", fmt.Sprint(strings.Count(p.get("src/generated_schema.rs"), "\n")))
		if !proposed.Get(call.extra).Exists() || !strings.Contains(p.get(statePath), call.inFile) {
			t.Errorf("%s gave %s and left\n%s", call.op, proposed.Raw, p.get(statePath))
		}
	}
	p.Call("get_architecture", `{}`).Is("record_count", "0").Is("decision_count", "7").Is("session.resolved_count", "11").Is("state.project", "null")

	propose := func() string {
		return p.Call("propose_edit", `{"table":"project","set":{"name":"x"}}`).OK().Get("proposal_id").Raw
	}
	p.Call("resolve_proposal", `{"resolution":"revise","redirect":"shorter","proposal_id":`+propose()+`}`).Is("resolution", `"revise"`).Is("redirect", `"shorter"`)
	id := propose()
	p.Call("resolve_proposal", `{"resolution":"confirm","proposal_id":"prop-0"}`).Is("code", `"not_found"`).Has("hint", id[1:len(id)-1])
	p.Call("reset_session", `{}`).Has("message", "1")
	p.Call("resolve_proposal", `{"resolution":"confirm","proposal_id":`+id+`}`).Is("code", `"not_found"`)
	p.Call("save_memory", `{"entry":"abc","mode":"overwrite"}`).Is("bytes", "3").Is("mode", `"overwrite"`).Has("written", "memory.md")
}

func TestOtherPaths(t *testing.T) {
	p := open(t, ops.Config{})
	id := p.Call("propose_edit", `{"table":"project","set":{"name":"x"},"state_path":"plans/b.toml"}`).OK().Get("proposal_id").Raw
	p.Call("resolve_proposal", `{"resolution":"confirm","proposal_id":`+id+`,"rust_path":"../out.rs"}`).Is("code", `"not_allowed"`)
	p.Call("resolve_proposal", `{"resolution":"confirm","proposal_id":`+id+`,"rust_path":"b.rs","mermaid_path":"b.mmd"}`).OK()
	p.Call("get_architecture", `{"state_path":"plans/b.toml"}`).Is("state.project.name", `"x"`)
	if p.get("b.rs") == "" || p.get("b.mmd") == "" || p.get(statePath) != "" {
		t.Error("the files are not where they were asked for")
	}
}

func TestTheViewIsShortAndLaterStepsSeeAll(t *testing.T) {
	p := demo(t)
	answer := p.Steps("inspect", `[{"op":"get_architecture","id":"design","show":true},{"op":"get_architecture","params":{"name":"c_to_f"}},
		{"op":"get_record","params":{"record_name":"$design.state.records.#(name==\"Settings\").key_prefix"}}]`).
		Is("steps.0.result.state.records.3", `"Job: SpmcRing(8); keys work.jobs; fields n"`).Is("steps.0.result.findings", "[]").
		Is("steps.1.result.state.tasks.0.inputs.0.record", `"Temperature"`).Is("steps.1.result.state.records", "").
		Has("steps.2.error.message", `"app."`)
	if short, whole := answer.Get("steps.0.result").Raw, p.Call("get_architecture", `{}`).Raw; len(short)*3 > len(whole) {
		t.Errorf("the view has %d bytes of %d", len(short), len(whole))
	}
	p.Call("get_architecture", `{"name":"Jop"}`).Has("hint", `"Job"`)
	p.confirm(p.Steps("design", `[{"op":"get_architecture"},
		{"op":"propose_edit","each":"$prev.state.records.#(buffer==\"SpmcRing\")#","params":{"table":"records","name":"$item.name","set":{"schema_version":"$item.capacity"}}}]`)).OK()
	p.Call("get_architecture", `{}`).Is(`state.records.#(schema_version>0)#.[capacity,schema_version]`, "[[100,100],[100,100],[4,4],[8,8],[16,16]]")
}

func TestComparingAndImporting(t *testing.T) {
	t.Parallel()
	p := demo(t)
	p.Call("validate_against_instance", `{}`).Is("in_sync", "true").Is("conflicts.#.record_key", `["cmd.seen","data.wide"]`)
	p.confirm(p.Steps("design", `[{"op":"propose_modify_buffer","params":{"record_name":"Job","description":"","buffer":"SpmcRing","capacity":9}},
		{"op":"propose_add_connector","params":{"record_name":"Tick","description":"","protocol":"mqtt","direction":"outbound","url":"mqtt://t"}}]`)).OK()
	p.Call("validate_against_instance", `{"wait":0}`).Is("in_sync", "false").Is(`conflicts.#(severity=="warning")#.conflict_type`, `["connector_mismatch","capacity_mismatch"]`)

	empty := open(t, ops.Config{Demo: true})
	empty.Call("validate_against_instance", `{}`).Is("code", `"not_found"`)
	empty.confirm(empty.Steps("design", `[{"op":"propose_import","each":["cmd.inbox","cmd.","."],"params":{"record_key":"$item"}}]`).
		Has("steps.0.result.2.result.skipped", "of Wide: every value read was null", "of Wide: a design holds only", "fields of Hidden").
		Is(`steps.0.result.1.result.skipped.#(%"*CommandSeen*")#|#`, "1")).OK()
	empty.Call("validate_against_instance", `{"wait":0}`).Is("in_sync", "true").Is("conflicts.#.record_key", `["data.wide"]`).Has("conflicts.0.message", "nan, nothing, parts")
	empty.Call("get_architecture", `{}`).Is(`state.records.#(name=="Command").key_variants`, `["inbox","parked"]`).
		Is(`state.records.#(name=="Temperature").fields.#.type`, `["u64","String","f64","f64"]`).Is("validation_errors", "0").
		Is(`state.records.#(name=="Wide").fields.#(name=="matrix").type`, `"Vec<Vec<u64>>"`)
	empty.Call("propose_import", `{}`).Is("code", `"conflict"`)
}

func TestSearchMemory(t *testing.T) {
	p := demo(t)
	p.Call("save_memory", `{"entry":"## CO2Level\nThe sensors drifted, so they are recalibrated monthly."}`).OK()
	for query, title := range map[string]string{"co2 level": "CO2Level", "DRIFTING sensor": "CO2Level", "why are jobs dropping": "Job", "commands replaced": "Command buffer"} {
		p.Call("search_memory", `{"query":"`+query+`"}`).Is("results.0.title", `"`+title+`"`)
	}
	p.Steps("inspect", `[{"op":"search_memory","params":{"query":"zebra"}}]`).Is("steps.0.result.count", "0").Has("steps.0.note", "none of the")
}

func TestEveryChangeToAFileIsAudited(t *testing.T) {
	logs := t.TempDir()
	p := open(t, ops.Config{AuditFile: filepath.Join(logs, "later", "audit.jsonl")})
	proposed := p.Call("design", example())
	p.confirm(proposed).Is("steps.0.error.code", `"denied"`).Is("steps.0.error.applied", `"no"`)
	if p.Call("save_memory", `{"entry":"x"}`); p.get(statePath)+p.get(".aimdb/memory.md") != "" {
		t.Fatal("a file was changed without its line")
	}
	must(0, os.Mkdir(filepath.Join(logs, "later"), 0o755))
	p.confirm(proposed).OK()
	p.Steps("design", `[{"op":"generate","params":{"mode":"project"}},{"op":"generate"},{"op":"save_memory","params":{"entry":"Dry in May."}}]`).OK()
	text := string(must(os.ReadFile(filepath.Join(logs, "later", "audit.jsonl"))))
	lines := gjson.Parse("[" + strings.ReplaceAll(strings.TrimSpace(text), "\n", ",") + "]")
	if got := lines.Get("#.op").Raw + lines.Get("#.outcome").Raw; got != `["resolve_proposal","generate","save_memory"]["applied","applied","applied"]` ||
		lines.Get("0.change.text").Str != proposed.Get("proposal.diff").Str || lines.Get("0.target").Str != filepath.Join(p.dir, statePath) {
		t.Error(lines.Raw)
	}
}

func TestWhereTheWorkspaceIs(t *testing.T) {
	home, plain, designed, current := t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	must(0, designops.WriteDemo(designed))
	catalog := must(ops.Open(ops.Config{}))
	defer catalog.Close()
	for _, test := range []struct {
		workingDir string
		roots      []string
		want       string
	}{
		{current, nil, current},
		{current, []string{plain, designed}, designed},
		{"/", []string{home, filepath.Join(plain, "gone"), plain}, plain},
		{"/", nil, ""},
		{home, []string{"/"}, ""},
	} {
		t.Chdir(test.workingDir)
		answer := catalog.RunOp(t.Context(), pipeline.Caller{Roots: func(context.Context) []string { return test.roots }}, "get_architecture", nil)
		if gjson.Get(answer.Text, "workspace").Str != test.want || test.want == "" && !strings.Contains(answer.Text, "--workspace") {
			t.Errorf("%+v: %s", test, answer.Text)
		}
	}
}

func TestWholeKeysNeedNoPrefix(t *testing.T) {
	t.Parallel()
	opstest.Connect(t, ops.Config{}).Steps("design", `[{"op":"propose_add_record","params":{"name":"Command","description":"x","buffer":"Mailbox",
		"key_variants":["pump.a.start","pump.a.stop"],"fields":[{"name":"on","type":"bool"}]}}]`).OK().
		Is("proposal.blocked", "").Has("proposal.diff", `key_prefix = "pump.a."`, `["start", "stop"]`)
}
