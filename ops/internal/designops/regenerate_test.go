package designops_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

const gatewayTasks = "gateway/src/tasks.rs"

// designedColdChain is a project that has confirmed the cold chain.
func designedColdChain(t *testing.T) project {
	p := open(t, ops.Config{})
	p.confirm(p.Call("design", testdata("faults/cold-chain.json"))).OK()
	return p
}

// generatedColdChain also has its crates, and the user's logic in the gateway.
func generatedColdChain(t *testing.T) project {
	p := designedColdChain(t)
	p.Call("generate", `{"mode":"project"}`).OK()
	p.put(gatewayTasks, testdata("coldchain/gateway.rs"))
	p.Call("generate", `{}`).OK().Is("stale", "[]")
	return p
}

// edit is a step of propose_edit.
func edit(params string) string { return `{"op":"propose_edit","params":` + params + `}` }

func (p project) propose(steps ...string) opstest.Answer {
	return p.Steps("design", "["+strings.Join(steps, ",")+"]")
}

func (p project) check() opstest.Answer { return p.Call("generate", `{"check":true}`).OK() }

func (p project) replace(t *testing.T, name, old, now string) {
	t.Helper()
	if !strings.Contains(p.get(name), old) {
		t.Fatalf("%s lacks %q", name, old)
	}
	p.put(name, strings.ReplaceAll(p.get(name), old, now))
}

func TestOneGenerateClearsTheCheck(t *testing.T) {
	t.Parallel()
	p := generatedColdChain(t)
	p.confirm(p.propose(edit(`{"table":"records","name":"Temperature","set":{"capacity":128}}`)).Is("proposal.files.#", "2")).OK()
	p.check().Is("stale", `["node-fridge/src/lib.rs","node-freezer/src/lib.rs","gateway/src/lib.rs","cloud/src/lib.rs"]`)
	p.Call("generate", `{}`).OK().Is("notes", "[]")
	p.check().Is("stale", "[]").Is("unchecked", "[]")
}

func TestNothingIsGeneratedThatNoCrateUses(t *testing.T) {
	t.Parallel()
	const flat = "src/generated_schema.rs"
	p := designedColdChain(t)
	p.put(".gitignore", "/target\r\n.env")
	p.Call("generate", `{"mode":"project"}`).Is("removed", `["`+flat+`"]`).Is(`written.#(%"*-runtime/src/*")#|#`, "5")
	p.confirm(p.propose(edit(`{"table":"binaries","name":"gateway","remove":["persist_days"]}`))).Is("steps.0.result.generated.rust_path", `""`)
	p.Call("generate", `{}`).Is("removed", `["coldchain-runtime/src/history.rs"]`)
	if p.get(".gitignore") != "/target\r\n.env\r\ngateway.db*\r\n" || strings.Contains(p.get("gateway/Cargo.toml"), "history") {
		t.Error(p.get(".gitignore"), p.get("gateway/Cargo.toml"))
	}
	p.Call("generate", `{"mode":"flat"}`).Is("written", `["`+flat+`"]`)
	p.Call("generate", `{"mode":"project"}`).Is("removed", "")

	p = designedColdChain(t)
	p.put("firmware/Cargo.toml", "[package]\n")
	p.put("firmware/src/main.rs", `include!("../../src/generated_schema.rs");`)
	p.Call("generate", `{"mode":"project"}`).Is("removed", "")
}

func TestARenamedTaskGetsNoStubInPlaceOfItsLogic(t *testing.T) {
	t.Parallel()
	p := generatedColdChain(t)
	p.replace(t, statePath, `"detect"`, `"judge"`)
	p.replace(t, statePath, `"audit"`, `"log"`)
	p.Call("generate", `{}`).Is("stale", `["`+gatewayTasks+`"]`)
	p.check().Is("stale", `["`+gatewayTasks+`"]`).Has("notes.0", gatewayTasks+" lacks `judge_handler`, and nothing calls `detect_handler`")
	if cloud := p.get("cloud/src/tasks.rs"); strings.Contains(p.get(gatewayTasks), "judge") || strings.Contains(cloud, "fn audit") || !strings.Contains(cloud, "fn log") {
		t.Error(p.get(gatewayTasks), cloud)
	}
	p.replace(t, gatewayTasks, "detect_handler", "judge_handler")
	p.check().Is("stale", "[]")

	p.confirm(p.propose(edit(`{"table":"binaries","name":"gateway","drop":{"tasks":["judge"]}}`), edit(`{"table":"binaries","name":"cloud","append":{"tasks":["judge"]}}`))).OK()
	p.Call("generate", `{}`).Is("stale", `["`+gatewayTasks+`"]`).Has("notes", "move it to that task's binary")
}

func TestTheUsersFunctionIsFoundHoweverItIsWritten(t *testing.T) {
	t.Parallel()
	const (
		cloudTasks = "cloud/src/tasks.rs"
		notify     = "pub async fn notify(_: RuntimeContext, _: Consumer<ExcursionValue>) {}\n"
		audit      = "pub async fn audit(ctx: RuntimeContext, all: Consumer<TemperatureValue>) { work(all).await }\n"
	)
	p := generatedColdChain(t)
	design := p.get(statePath)
	for _, test := range []struct {
		code string
		// isCalled is set if the function still has a use when its task is gone.
		isCalled bool
	}{
		{code: audit + "impl Log { fn audit(&self) {} fn all(&self) { Self::audit(self) } }"},
		{code: audit + "fn note() { tracing::info!(audit = true); audit!(); }"},
		{code: "use aimdb_core::Consumer as In;\ntype Temps = In<TemperatureValue>;\npub async fn audit(_: Context, all: Temps) {}"},
		{code: "pub use logic::audit;\nmod logic {" + audit + "}"},
		{code: "pub use logic::inner::*;\nmod logic { pub mod inner {" + audit + "} }"},
		{code: "pub use logic::keep as audit;\nmod logic {" + strings.Replace(audit, "audit", "keep", 1) + "}"},
		{code: audit + "pub fn configure_builder(b: B) -> R { b.tap(audit) }", isCalled: true},
	} {
		p.put(statePath, design)
		p.put(cloudTasks, notify+test.code)
		p.Call("generate", `{}`).Is("stale", "[]").Is("unchecked", "[]")

		p.replace(t, statePath, `"audit"`, `"trail"`)
		p.Call("generate", `{}`).Is("stale", `["`+cloudTasks+`"]`).Has("notes", "lacks `trail`")
		if p.get(cloudTasks) != notify+test.code {
			t.Errorf("got a stub:\n%s", p.get(cloudTasks))
		}

		p.confirm(p.propose(`{"op":"remove_task","params":{"task_name":"trail","cascade":true}}`)).OK()
		if stale := p.Call("generate", `{}`).Get("stale").Array(); (len(stale) == 0) != test.isCalled {
			t.Errorf("without its task, %v is stale for\n%s", stale, test.code)
		}
	}
}

func TestWhatLibCannotCallIsStaleAndSoundCodeIsNot(t *testing.T) {
	t.Parallel()
	const (
		cloudTasks = "cloud/src/tasks.rs"
		notify     = "pub async fn notify(_: RuntimeContext, _: Consumer<ExcursionValue>) {}\n"
		audit      = "pub async fn audit(_: RuntimeContext, _: Consumer<TemperatureValue>) {}\n"
		hook       = "mod setup { pub fn configure_builder(b: B) -> R { Ok(b) } }\n"
	)
	p := generatedColdChain(t)
	for code, says := range map[string]string{
		strings.Replace(audit, "async ", "", 1):            "must declare `pub async fn audit(",
		audit + hook:                                       "must bring `configure_builder` in",
		audit + hook + "pub use setup::configure_builder;": "",
		audit + hook + "pub fn configure_builder(b: B) -> R { setup::configure_builder(b) }":                                          "",
		audit + "#[cfg(all(test, unix))] mod tests { fn feed(_: Producer<DoorValue>) {} }":                                            "",
		audit + "pub struct Log<SinkKey>(Vec<SinkKey>); impl<A: B<C>, OldValue> D for E<OldValue> {}":                                 "",
		audit + "fn get_ip_address() {} fn f() { get_ip_address(); a.get_mac_address(); Link::offline(); }":                           "",
		audit + "use tauri::async_runtime; fn f() { async_runtime::spawn(a); }":                                                       "",
		audit + "fn f(k: DoorKey) { match k { DoorKey::Fridge => 1, _ => 2 }; match k { DoorKey::Fridge | DoorKey::Freezer => {} } }": "",
		"pub fn audit(_: RuntimeContext, _: Consumer<TemperatureValue>) -> impl Future<Output = ()> { async {} }":                     "",
		audit + "#[cfg(all(test, not(miri)))] mod tests { fn feed(_: Producer<DoorValue>) {} }":                                       "",
		audit + "register!(read_i2c_address); fn f() { read_i2c_address(); }":                                                         "",
		audit + "use pager_sdk::*; fn f() { sdk_runtime::start(); }":                                                                  "",
		audit + "fn f() { new_runtime::<A>(); }":                                                                                      "",
		audit + "fn pump(_: Producer<DoorValue>) {} #[cfg_attr(test, inline)] fn f() { pump(a) }":                                     "",
		"mod driver { pub fn audit() {} }":                                                                                            "",
	} {
		p.put(cloudTasks, notify+code)
		generated := p.Call("generate", `{}`)
		if says == "" {
			generated.Is("stale", "[]")
		} else {
			generated.Is("stale", `["`+cloudTasks+`"]`).Has("notes", says)
		}
	}
	p.put("cloud/src/tasks/setup.rs", "pub fn configure_builder(b: B) -> R { Ok(b) }\n")
	p.put(cloudTasks, "mod setup;\n"+notify+audit)
	p.check().Is("stale", `["`+cloudTasks+`"]`).Has("notes", "must bring `configure_builder` in")
}

func TestATestOfTheUsersThatAChangeBreaksIsStale(t *testing.T) {
	t.Parallel()
	const mine = `use coldchain_runtime::testing::Running;
fn start() { Running::start(gateway::offline()); door_mqtt_address(&DoorKey::Fridge); }
fn number(key: SmoothKey) -> u8 { match key { SmoothKey::Fridge => { 1 } SmoothKey::Freezer => 2 } }`
	for _, test := range []struct{ change, crate, says string }{
		{`{"table":"project","set":{"name":"chill"}}`, "gateway", "names the crate `coldchain_runtime`: write `chill_runtime`"},
		{`{"table":"binaries","name":"gateway","set":{"name":"edge-gateway"}}`, "edge-gateway", "names the crate `gateway`"},
		{`{"table":"records.connectors","name":"Door","index":1,"delete":true}`, "gateway", "names `door_mqtt_address`"},
		{`{"table":"binaries","name":"gateway","set":{"variant_env":"PLACE"}}`, "gateway", "must give `offline` a variant"},
		{`{"table":"records","name":"Smooth","append":{"key_variants":["truck"]}}`, "gateway", "without an arm for `SmoothKey::Truck`"},
	} {
		p := generatedColdChain(t)
		p.put("gateway/tests/mine.rs", mine)
		p.check().Is("stale", "[]")
		p.confirm(p.propose(edit(test.change))).OK()
		p.Call("generate", `{}`).OK()
		file := test.crate + "/tests/mine.rs"
		p.put(file, mine)
		p.check().Has("stale", file).Has("notes", test.says)
	}
}

func TestAFeatureThatTheUserAddsStays(t *testing.T) {
	t.Parallel()
	const manifest = "cloud/Cargo.toml"
	p := generatedColdChain(t)
	generated := p.get(manifest)
	// The feature that the design has brought goes with it, though the gateway keeps the module.
	for _, change := range []string{`"set":{"persist_days":1}`, `"remove":["persist_days"]`} {
		p.confirm(p.propose(edit(`{"table":"binaries","name":"cloud",` + change + `}`))).OK()
		p.Call("generate", `{}`).Has("written", manifest)
	}
	if p.get(manifest) != generated {
		t.Error(p.get(manifest))
	}
	p.replace(t, manifest, `["mqtt"]`, `["mqtt", "history"]`)
	p.check().Is("stale", "[]")
	p.confirm(p.propose(edit(`{"table":"binaries","name":"gateway","remove":["persist_days"]}`))).OK()
	p.Call("generate", `{}`).Is("notes.#", "1").Has("notes", manifest+" loses the feature history")
}

func TestNamesThatAreNotInSnakeCaseAreAllowed(t *testing.T) {
	t.Parallel()
	p := generatedColdChain(t)
	p.confirm(p.propose(edit(`{"table":"records.fields","name":"Smooth","set":{"name":"rH","type":"f32"}}`),
		edit(`{"table":"tasks","name":"audit","set":{"name":"keepAll"}}`))).OK()
	p.Call("generate", `{}`).Is("stale", "[]")
	for file, want := range map[string]int{"coldchain-common/src/schema.rs": 1, "cloud/src/lib.rs": 1, "gateway/src/lib.rs": 0} {
		if strings.Count(p.get(file), "#[allow(non_snake_case)]") != want {
			t.Error(p.get(file))
		}
	}
}

func TestRenamesCompileOrTheCheckSaysWhatToChange(t *testing.T) {
	t.Parallel()
	p := generatedColdChain(t)
	stubs := p.get("node-fridge/src/tasks.rs")
	p.confirm(p.propose(`{"op":"rename_record","params":{"old_name":"Door","new_name":"Lid"}}`)).OK()
	p.Call("generate", `{}`).Is("stale", `["`+gatewayTasks+`"]`).Has("notes", "names `DoorValue`, which the design does not have")
	p.confirm(p.propose(`{"op":"propose_undo"}`)).OK()
	p.Call("generate", `{}`).Is("stale", "[]")
	if p.get("node-fridge/src/tasks.rs") != stubs {
		t.Errorf("the stubs did not come back as they were:\n%s", p.get("node-fridge/src/tasks.rs"))
	}

	p.put("cloud/src/tasks.rs", p.get("cloud/src/tasks.rs")+"fn mine(_: coldchain_common::DoorValue) {}\n")
	p.confirm(p.propose(edit(`{"table":"project","set":{"name":"frost"}}`))).OK()
	p.Call("generate", `{}`).Is("stale", `["cloud/src/tasks.rs"]`).Has("notes", "names the crate `coldchain_common`: write `frost_common`", "coldchain-runtime is no longer generated")
	for _, file := range []string{"Cargo.toml", "gateway/Cargo.toml", gatewayTasks} {
		if strings.Contains(p.get(file), "coldchain") {
			t.Errorf("%s still names the old project:\n%s", file, p.get(file))
		}
	}

	p.confirm(p.propose(edit(`{"table":"binaries","name":"gateway","set":{"name":"edge"}}`))).OK()
	p.Call("generate", `{}`).Has("stale", gatewayTasks).Has("notes", "has detect_handler, configure_builder, but its crate is no longer generated")
}

func TestARenamedBinaryIsNotTakenForAHub(t *testing.T) {
	t.Parallel()
	const tasks = "coldchain-hub/src/tasks.rs"
	p := designedColdChain(t)
	p.confirm(p.propose(edit(`{"table":"binaries","name":"gateway","set":{"name":"coldchain-hub"}}`))).OK()
	p.Call("generate", `{"mode":"project"}`).OK()
	p.put(tasks, testdata("coldchain/gateway.rs"))
	p.confirm(p.propose(edit(`{"table":"binaries","name":"coldchain-hub","set":{"name":"edge"}}`))).OK()
	p.Call("generate", `{}`).Is("stale", `["`+tasks+`"]`).Has("notes", "has detect_handler, configure_builder, but its crate is no longer generated")
}

func TestARenamedFieldThatTheUsersCodeReadsIsStale(t *testing.T) {
	t.Parallel()
	const example = "gateway/examples/show.rs"
	p := generatedColdChain(t)
	p.put(example, "fn show(limits: &coldchain_common::LimitsValue) -> f32 { limits.max_c }\n")
	// Cargo does not build a copy of the workspace, so that may keep the old name.
	for _, file := range []string{"coldchain-common/Cargo.toml", "gateway/Cargo.toml", example} {
		p.put(".worktrees/old/"+file, p.get(file))
	}
	p.check().Is("stale", "[]")
	p.confirm(p.propose(edit(`{"table":"records.fields","name":"Limits","item":"max_c","set":{"name":"most"}}`))).OK()
	p.Call("generate", `{}`).Is("stale", `["`+example+`","`+gatewayTasks+`"]`).Has("notes", "uses the field `max_c` of `LimitsValue`")
	p.replace(t, gatewayTasks, "max_c", "most")
	p.replace(t, example, "max_c", "most")
	p.check().Is("stale", "[]")
}

func TestAFieldOfAnotherTypeIsStaleWhereItNoLongerFits(t *testing.T) {
	t.Parallel()
	p := generatedColdChain(t)
	p.put("tools/report/Cargo.toml", "[dependencies]\ncoldchain-common = { path = '../../coldchain-common' }\n")
	p.put("tools/report/src/main.rs", "fn last(all: &[coldchain_common::TemperatureValue]) -> f32 { all.last().unwrap().celsius }\n")
	p.confirm(p.propose(edit(`{"table":"records.fields","name":"Temperature","item":"ts_ms","set":{"type":"u32"}}`))).OK()
	p.Call("generate", `{}`).Is("stale", "[]")
	p.confirm(p.propose(edit(`{"table":"records.fields","name":"Temperature","item":"celsius","set":{"type":"f64"}}`))).OK()
	p.Call("generate", `{}`).Is("stale", `["`+gatewayTasks+`","tools/report"]`).
		Has("notes", "has f64 (`TemperatureValue.celsius`) where it needs f32 (`ExcursionValue.peak_c`)")
	p.replace(t, gatewayTasks, "reading.celsius", "(reading.celsius as f32)")
	p.replace(t, "tools/report/src/main.rs", "f32", "f64")
	p.check().Is("stale", "[]")
}

func TestTypesThatTheUserAddsToTheCommonCrateDoNotEndTheCheck(t *testing.T) {
	t.Parallel()
	p := generatedColdChain(t)
	p.put("coldchain-common/src/lib.rs", "mod schema;\npub use schema::*;\npub struct ApiKey;\n")
	p.put(gatewayTasks, p.get(gatewayTasks)+"fn log_in(_: coldchain_common::ApiKey) {}\n")
	p.check().Is("stale", "[]")
	p.replace(t, gatewayTasks, "door.open", "door.ajar")
	p.check().Is("stale", `["`+gatewayTasks+`"]`)
}

func TestCodeForARecordThatItsTaskHasLostIsStale(t *testing.T) {
	t.Parallel()
	const nodeTasks = "node-fridge/src/tasks.rs"
	p := generatedColdChain(t)
	p.put(nodeTasks, strings.ReplaceAll(testdata("coldchain/node.rs"), "TASK", "sense_fridge"))
	p.Call("generate", `{}`).Is("stale", "[]")
	proposed := p.propose(edit(`{"table":"tasks.inputs","name":"detect","item":"Door","delete":true}`), edit(`{"table":"tasks.outputs","name":"sense_fridge","item":"Door","delete":true}`))
	p.confirm(proposed.Is(`proposal.breaks.#(name=="sense_fridge").message`, `"sense_fridge_door is no longer called"`)).OK()
	p.Call("generate", `{}`).Is("stale", `["`+gatewayTasks+`","`+nodeTasks+`"]`).Has("notes", "calls `as_input::<DoorValue>` in `detect_handler`", "calls `producer::<DoorValue>`")
}

func TestNoFolderWithTheUsersCodeIsSaidToBeNeedless(t *testing.T) {
	t.Parallel()
	p := generatedColdChain(t)
	p.put("cloud/src/tasks.rs", p.get("cloud/src/tasks.rs")+"pub fn configure_builder(b: B) -> R { Ok(b) }\n")
	p.put("cloud/tests/mine.rs", "#[test]\nfn half_written() {\n")
	p.confirm(p.propose(edit(`{"table":"binaries","name":"cloud","set":{"name":"office"}}`))).OK()
	p.Call("generate", `{}`).Is("stale", `["cloud/src/tasks.rs","cloud/tests/mine.rs"]`)

	const nodeTasks = "node-fridge/src/tasks.rs"
	p.put(nodeTasks, p.get(nodeTasks)+"pub struct Probe(f32);\nimpl Probe {}\npub const GAIN: f32 = 0.98;\n")
	p.confirm(p.propose(edit(`{"table":"binaries","name":"node-fridge","set":{"name":"node-a"}}`))).OK()
	p.Call("generate", `{}`).Has("notes", nodeTasks+" has Probe, GAIN, but its crate is no longer generated")
}

func TestTheTasksOfTwoBranchesAreJoined(t *testing.T) {
	t.Parallel()
	const cloudTasks = "cloud/src/tasks.rs"
	p := generatedColdChain(t)
	tap := func(name, record string) string {
		return "pub async fn " + name + "(_: RuntimeContext, consumer: Consumer<" + record + "Value>) {\n"
	}
	conflicted := func(ours, theirs string) string {
		return "use coldchain_common::*;\n\n<<<<<<< HEAD\n" + ours + "=======\n" + theirs + ">>>>>>> other\n    work(consumer).await\n}\n"
	}
	p.put(cloudTasks, conflicted(tap("notify", "Excursion"), "// Theirs.\n"+tap("audit", "Temperature")))
	p.check().Is("stale", `["`+cloudTasks+`"]`)
	p.Call("generate", `{}`).Is("stale", "[]").Is("unchecked", "[]")
	const body = "    work(consumer).await\n}\n"
	if want := "use coldchain_common::*;\n\n" + tap("notify", "Excursion") + body + "\n// Theirs.\n" + tap("audit", "Temperature") + body; p.get(cloudTasks) != want {
		t.Errorf("got\n%s", p.get(cloudTasks))
	}

	bothChangedIt := conflicted(tap("audit", "Temperature")+"    ours();\n", tap("audit", "Temperature")+"    theirs();\n")
	p.put(cloudTasks, bothChangedIt)
	p.Call("generate", `{}`).Is("unchecked", `["`+cloudTasks+`"]`).Has("notes", "git has left conflicts")
	if p.get(cloudTasks) != bothChangedIt {
		t.Errorf("got\n%s", p.get(cloudTasks))
	}
}

func TestTheUsersMembersStay(t *testing.T) {
	t.Parallel()
	p := generatedColdChain(t)
	must(0, os.Mkdir(filepath.Join(p.dir, "firmware"), 0o755))
	must(0, os.CopyFS(filepath.Join(p.dir, "node-truck"), os.DirFS(filepath.Join(p.dir, "node-fridge"))))
	p.replace(t, "node-truck/Cargo.toml", "node-fridge", "node-truck")
	p.replace(t, "Cargo.toml", `"cloud",`, `"cloud", "firmware", "node-truck",`)
	mine := p.get("Cargo.toml")
	p.Call("generate", `{}`).Is("stale", `["Cargo.toml"]`).Has("notes", "cargo finds no Cargo.toml")
	p.put("firmware/Cargo.toml", "[package]\n")
	p.check().Is("stale", "[]")
	p.confirm(p.propose(`{"op":"rename_record","params":{"old_name":"Door","new_name":"Lid"}}`)).OK()
	p.Call("generate", `{}`).Has("stale", "node-truck")
	if p.get("Cargo.toml") != mine {
		t.Error(p.get("Cargo.toml"))
	}
}

// copies returns the texts that generating has put aside.
func (p project) copies(file string) (texts []string) {
	for _, path := range must(filepath.Glob(filepath.Join(p.dir, ".aimdb/local/replaced", file+".*"))) {
		texts = append(texts, string(must(os.ReadFile(path))))
	}
	return texts
}

func TestNoEditOfAGeneratedFileIsLost(t *testing.T) {
	t.Parallel()
	p := generatedColdChain(t)
	for _, file := range []string{"gateway/src/main.rs", "gateway/src/lib.rs", "gateway/tests/wiring.rs", "coldchain-runtime/src/mqtt.rs", "coldchain-common/src/schema.rs"} {
		generated := p.get(file)
		for _, edited := range []string{generated + "// mine\n", strings.Replace(generated, "\n", " and mine\n", 1)} {
			p.put(file, edited)
			p.check().Is("stale", `["`+file+`"]`)
			p.Call("generate", `{}`).Has("notes", ".aimdb/local/replaced")
			if p.get(file) != generated || !slices.Contains(p.copies(file), edited) {
				t.Errorf("%s is\n%s\nand its copies are %q", file, p.get(file), p.copies(file))
			}
		}
	}

	// A confirm replaces the diagram too. Other line ends are no edit.
	const diagram = ".aimdb/architecture.mermaid"
	p.put(diagram, p.get(diagram)+"  r0 --> mine\n")
	p.replace(t, "cloud/src/lib.rs", "\n", "\r\n")
	p.confirm(p.propose(edit(`{"table":"records","name":"Temperature","set":{"capacity":8}}`))).Has("steps.0.result.notes", diagram+" was edited")
	p.Call("generate", `{}`).Is("notes", "[]")
	if !strings.Contains(fmt.Sprint(p.copies(diagram)), "r0 --> mine") || p.copies("cloud/src/lib.rs") != nil {
		t.Error(p.copies(diagram), p.copies("cloud/src/lib.rs"))
	}
}

func TestAReleasedMainThatIsTheUsersKeepsItsCrateAsItIs(t *testing.T) {
	t.Parallel()
	const main = "tank-probe/src/main.rs"
	p := open(t, ops.Config{})
	must(0, os.CopyFS(p.dir, os.DirFS("testdata/released-workspace")))
	p.put(statePath, p.get("state.toml"))
	p.replace(t, main, "@generated", "Mine, once")
	p.replace(t, "tank-panel/src/main.rs", `"info"`, `"warn"`)
	edited := p.get("tank-panel/src/main.rs")
	p.Call("generate", `{}`).Is(`written.#(%"tank-probe*")#`, "[]").Is(`removed.#(%"tank-probe*")#`, "[]").Is("unchecked", `["`+main+`"]`).Has("notes", "configure_builder")
	if !slices.Contains(p.copies("tank-panel/src/main.rs"), edited) {
		t.Error("an edit of a released main.rs is lost")
	}
}

func TestTheWebSocketGrantsNoMoreThanTheDesign(t *testing.T) {
	t.Parallel()
	p := generatedColdChain(t)
	p.confirm(p.propose(edit(`{"table":"records","name":"Limits","set":{"read_only":["fridge"],"hidden":["freezer"],"connectors":[
		{"protocol":"ws","direction":"inbound","url":"ws://set/{variant}","binary":"gateway"},
		{"protocol":"ws","direction":"outbound","url":"ws://show/{variant}","binary":"gateway"}]}}`))).OK()
	p.Call("generate", `{}`).Has("notes", "is hidden from clients", "is read_only for clients")
	if wiring := p.get("gateway/src/lib.rs"); strings.Count(wiring, `"ws://`) != 1 || !strings.Contains(wiring, `"ws://show/fridge"`) {
		t.Error(wiring)
	}
}

func TestAnImportKeepsTheInstancesRights(t *testing.T) {
	t.Parallel()
	p := open(t, ops.Config{Demo: true})
	p.confirm(p.propose(`{"op":"propose_import"}`, edit(`{"table":"project","set":{"name":"copy"}}`), `{"op":"propose_add_binary","params":{"name":"all","description":"","persist_days":1}}`)).OK()
	p.Call("generate", `{"mode":"project"}`).OK()
	wiring := p.get("copy-hub/src/lib.rs")
	writable := p.Call("get_instance_info", `{}`).Get("writable_records").Array()
	for _, key := range writable {
		if !strings.Contains(wiring, "allow_writes("+key.Raw+")") {
			t.Errorf("%s is no longer writable", key)
		}
	}
	_, hidden, _ := strings.Cut(wiring, "configure::<HiddenValue>")
	hidden, _, _ = strings.Cut(hidden, "});")
	if strings.Count(wiring, "allow_writes(") != len(writable) || len(writable) != 4 || hidden == "" || strings.Contains(hidden, "remote_access") || strings.Contains(hidden, "persist") {
		t.Errorf("the instance lets clients write %v and hides internal.hidden, and the program is\n%s", writable, wiring)
	}
	p.Call("get_architecture", `{}`).Is("state.records.#(hidden)#.name", `["Hidden"]`)
	p.propose(edit(`{"table":"records","name":"Hidden","remove":["hidden"]}`)).Has("proposal.breaks", "is now served to clients", "becomes writable")
}
