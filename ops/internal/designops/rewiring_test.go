package designops_test

import (
	"os"
	"strings"
	"testing"

	"aimpipe/ops"
)

func testdata(name string) string { return string(must(os.ReadFile("testdata/" + name))) }

// designed is a project that has a design.
func designed(t *testing.T, state string) project {
	p := open(t, ops.Config{})
	p.put(statePath, state)
	return p
}

func TestRewiringsAreShown(t *testing.T) {
	t.Parallel()
	const valves = `["valve.bed-1","valve.bed-2","valve.bed-3"]`
	step := func(op, params string) string { return `{"steps":[{"op":"` + op + `","params":` + params + `}]}` }
	for _, test := range []struct {
		name, call string
		want       map[string]string // by path in the proposal
	}{
		{"a new variant cuts a key from its controller", testdata("faults/unwire.json"), map[string]string{
			`breaks.#(kind=="feeder")#.name`: `["vent.north","vent.south"]`, `breaks.#(kind=="writable")#.name`: `["vent.south"]`,
			"findings.#(location%\"tasks*\")#.location": `["tasks[3].inputs[1]"]`}},
		{"a removed task leaves its keys writable", testdata("faults/remove-task.json"), map[string]string{
			`breaks.#(kind=="writable")#.name`: valves, `breaks.#(kind=="feeder")#.name`: valves}},
		{"a topic echoes", testdata("faults/echo-loop.json"), map[string]string{
			`findings.#(message%"*without end*")#.location`: `["records[0].connectors[0]"]`}},
		{"a topic echoes through a task and a wildcard", step("propose_edit", `{"table":"records.connectors","name":"AirTemp","index":0,"set":{"url":"mqtt://gh/+/vpd"}}`),
			map[string]string{`findings.#(message%"*without end*")#.location`: `["records[0].connectors[0]"]`}},
		{"keys fan out for want of a common variant", step("propose_modify_key_variants", `{"record_name":"Humidity","description":"","key_variants":["in","out"]}`),
			map[string]string{`breaks.#(name=="air.vpd.north").message`: `"is no longer computed from air.rh.north, and is now computed from air.rh.in, air.rh.out"`}},
		{"a record is renamed", step("rename_record", `{"old_name":"Vpd","new_name":"Deficit"}`), map[string]string{
			`breaks.#(kind=="type")#.name`: `["VpdValue","VpdValue::NAME"]`, `breaks.#(kind=="function")#.name`: `["compute_vpd","vent_control"]`, "breaks.#": "4"}},
		{"a comment changes", step("propose_edit", `{"table":"tasks","name":"irrigate","set":{"description":"Waters"}}`), map[string]string{"breaks": "[]", "adds": ""}},
		{"a record touches nothing", step("propose_add_record", `{"name":"Mode","description":"","buffer":"Mailbox","key_variants":["mode"]}`),
			map[string]string{"breaks": "[]", "adds": `["mode: writable"]`}},
	} {
		t.Run(test.name, func(t *testing.T) {
			answer := designed(t, testdata("faults/greenhouse.toml")).Call("design", test.call).OK().Is("proposal.blocked", "")
			for path, want := range test.want {
				answer.Is("proposal."+path, want)
			}
		})
	}
}

func TestWritersAreCountedForEachBinary(t *testing.T) {
	p := designed(t, testdata("faults/two-node.toml"))
	p.Call("get_architecture", `{}`).Is("findings", "[]")
	p.Call("generate", `{}`).OK()
	_, station, _ := strings.Cut(p.get("src/generated_schema.rs"), "pub fn configure_schema_station(")
	station, hub, _ := strings.Cut(station, "pub fn configure_schema_hub(")
	if !strings.Contains(station, "link_to") || strings.Contains(station, "link_from") || !strings.Contains(hub, "link_from") || strings.Contains(hub, "link_to") {
		t.Error(p.get("src/generated_schema.rs"))
	}
	p.Steps("design", `[{"op":"remove_binary","params":{"binary_name":"hub"}}]`).Has("proposal.blocked", "one writer", "give each a binary")

	// Two fields of this mesh have types that AimDB's tools and aimpipe both refuse.
	p, mesh := open(t, ops.Config{}), testdata("faults/mesh.json")
	p.Call("design", mesh).Is(`proposal.findings.#(severity=="error")#.location`, `["records[3].fields[4].type","records[3].fields[5].type"]`)
	p.confirm(p.Call("design", strings.NewReplacer(`"TemperatureValue"`, `"f32"`, `"usize"`, `"u32"`).Replace(mesh))).OK()
	p.Call("generate", `{"mode":"project"}`).Is(`written.#(%"*/main.rs")#|#`, "4").Is("written.0", `"Cargo.toml"`)
}

//nolint:misspell // the slips are the input
func TestSlipsGetAWarningAndStay(t *testing.T) {
	t.Parallel()
	plant := testdata("faults/plant.toml") + "\n[[binaries]]\nname = \"edge\"\n\n[[binaries.external_connectors]]\nprotocol = \"mqtt\"\nenv_var = \"URL\"\n"
	for _, test := range []struct{ old, now, location, says string }{
		{"[[records.connectors]]", "[[records.connector]]", "records[0].connector", `"connectors"`},
		{"[[records.connectors]]", "[[connectors]]", "connectors", "records.connectors"},
		{"capacity = 2048", "capacity = 2048\nserialisation = \"postcard\"", "records[0].serialisation", `"serialization"`},
		{"{variant}", "{varient}", "records[0].connectors[0].url", "{variant}"},
		{"{variant}", "{{variant}}", "records[0].connectors[0].url", "{variant}"},
		{"{variant}", "${variant}", "records[0].connectors[0].url", "{variant}"},
		{"{variant}", "{variant", "records[0].connectors[0].url", "{variant}"},
		{"mqtt://", "mqqt://", "records[0].connectors[0].url", `"mqtt"`},
		{`"temp."`, `"{variant}.temp."`, "records[0].key_prefix", "only a connector's url"},
		{"[[tasks]]", "[[task]]\n[[tasks]]", "task", `"tasks"`},
		{"[project]", "last_modifed = ''\n[project]", "meta.last_modifed", `"last_modified"`},
		{"edition", "editon", "project.editon", `"edition"`},
		{`type = "f64"`, "type = \"f64\"\nsetable = true", "records[0].fields[0].setable", `"settable"`},
		{`type = "f64"`, "type = \"f64\"\nschema_version = 2", "records[0].fields[0].schema_version", "table above"},
		{"capacity = 2048", "capacity = 2048\nobservable = { signal_field = 'celsius', icon = '', unit = '', units = 'C' }", "records[0].observable.units", `"unit"`},
		{"direction =", "URL = ''\ndirection =", "records[0].connectors[0].URL", `"url"`},
		{"task_type", "task-type", "tasks[0].task-type", `"task_type"`},
		{`record = "Temp"`, "record = \"Temp\"\nvariant = [\"indoor\"]", "tasks[0].outputs[0].variant", `"variants"`},
		{`"edge"`, "\"edge\"\npersist_day = 3", "binaries[0].persist_day", `"persist_days"`},
		{`"URL"`, "\"URL\"\ndefualt = ''", "binaries[0].external_connectors[0].defualt", `"default"`},
		{"\"mqtt\"\nenv_var", "\"mqt\"\nenv_var", "binaries[0].external_connectors[0].protocol", `"mqtt"`},
		{"[[binaries]]", "[[decisions]]\nrecord=''\nfield=''\nchosen=''\nalternative=''\nreason=''\nreasons=''\ntimestamp=''\n[[binaries]]", "decisions[0].reasons", `"reason"`},
		{"capacity = 2048", "capacity = 2048\nnote = 'mine'\nowner = 'me'\ndescription = 'why'", "", ""},
	} {
		p := designed(t, strings.Replace(plant, test.old, test.now, 1))
		proposed := p.Steps("design", `[{"op":"propose_edit","params":{"table":"project","set":{"name":"works"}}}]`).OK()
		if test.location == "" {
			proposed.Is("proposal.findings", "[]")
		} else {
			proposed.Is("proposal.findings.#.location", `["`+test.location+`"]`).Is("proposal.findings.0.severity", `"warning"`).Has("proposal.findings.0.message", test.says)
		}
		p.confirm(proposed).OK()
		if !strings.Contains(p.get(statePath), test.now) {
			t.Errorf("%s is lost from\n%s", test.now, p.get(statePath))
		}
	}
	designed(t, strings.Replace(plant, "buffer =", "bufer =", 1)).Call("get_architecture", `{}`).Has("hint", `write buffer for "bufer"`)
}

func TestAStepFailsIfItsProposalCannotBeMade(t *testing.T) {
	const remove = `[{"op":"remove_task","params":{"task_name":"missing"}}]`
	plant := testdata("faults/plant.toml")
	for _, test := range []struct{ old, now, says string }{
		{"aimdb_version =", "aimdb_version =\u00a0", "U+00A0"},
		{"aimdb_version =", "aimdb_version\u00a0=", "U+00A0"},
		{"[project]", "\u200b[project]", "U+200B"},
		{`"plant"`, "“plant”", "U+201C"},
		{"", "", `no task "missing"`},
	} {
		designed(t, strings.Replace(plant, test.old, test.now, 1)).Steps("design", remove).Is("steps.0.result", "").Is("failed", "[1]").Has("steps.0.error.message", test.says)
	}
}

func TestAimDBsCommonCrateIsNamedAsStale(t *testing.T) {
	p := designed(t, testdata("faults/plant.toml"))
	const schema, mark = "plant-common/src/schema.rs", " Regenerate with `aimdb generate --common-crate`\n"
	theirs := map[string]string{
		"plant-common/Cargo.toml": "#" + mark + "[package]\n", "plant-common/src/lib.rs": "//" + mark + "mod schema;\n",
		schema: "pub struct TempValue { pub celsius: f64 }\npub enum TempKey { Indoor, Outdoor }\n",
	}
	for name, text := range theirs {
		p.put(name, text)
	}
	p.confirm(p.Steps("design", `[{"op":"propose_edit","params":{"table":"records.fields","name":"Temp","set":{"name":"probe","type":"u8"}}}]`)).OK()
	p.Call("generate", `{"mode":"project"}`).OK()
	p.Call("generate", `{"mode":"project","check":true}`).Is("stale", `["plant-common/Cargo.toml","plant-common/src/lib.rs","`+schema+`"]`).Has("notes", "lacks probe", "take it over, move it away")
	if p.get(schema) != theirs[schema] {
		t.Error("the user's file was replaced")
	}
	must(0, os.RemoveAll(p.dir+"/plant-common"))
	p.Call("generate", `{"mode":"project"}`).Is("stale", "[]").Is("written.#", "3")
}

func TestUndoAndShowingAgain(t *testing.T) {
	before := testdata("faults/greenhouse.toml")
	p := designed(t, before)
	p.Steps("design", `[{"op":"propose_undo"}]`).Is("steps.0.error.code", `"not_found"`)
	proposed := p.Call("design", testdata("faults/unwire.json")).OK()
	show := `[{"op":"get_architecture","params":{"proposal_id":` + proposed.Get("proposal.proposal_id").Raw + `}}]`
	p = open(t, ops.Config{Workspace: p.dir})
	p.Steps("inspect", show).Is("steps.0.result.proposal", proposed.Get("proposal").Raw)
	p.put(statePath, before+"\n")
	p.Steps("inspect", show).Has("steps.0.result.proposal.message", "has changed").Is("steps.0.result.proposal.breaks", proposed.Get("proposal.breaks").Raw)
	p.put(statePath, before)
	p.confirm(proposed).OK()
	p.Steps("inspect", show).Is("steps.0.error.code", `"not_found"`)

	const undo, remove = `{"op":"propose_undo"}`, `{"op":"remove_binary","params":{"binary_name":"greenhouse-hub"}}`
	for _, steps := range []string{undo + "," + remove, remove + "," + undo, undo + "," + undo} {
		p.Steps("design", "["+steps+"]").Has("steps.1.error.message", "by itself").Is("proposal", "")
	}
	p.Call("design", `{"dry_run":true,"steps":[`+undo+`]}`).Has("proposal.message", "dry run")
	p.Call("get_architecture", `{}`).Is("session.pending_ids", "[]")
	p.confirm(p.Steps("design", "["+undo+"]").Has("proposal.breaks", "vent.south")).Is("steps.0.result.change_type", `"undo"`)
	if p.get(statePath) != before {
		t.Error(p.get(statePath))
	}
}

func TestAProposalOfTheFirstReleaseIsShownAgain(t *testing.T) {
	p := open(t, ops.Config{})
	must(0, os.CopyFS(p.dir, os.DirFS("../../../cmd/aimpipe/testdata/released/stored")))
	p.Call("get_architecture", `{"proposal_id":"prop-20260302191806-8714l3wl"}`).Has("proposal.diff", "+capacity = 128").Is("proposal.breaks.#.name", `["Moisture"]`)
}
