package design

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
)

const (
	wiringRS = "greenhouse-hub/src/lib.rs"
	tasksRS  = "greenhouse-hub/src/tasks.rs"
	schemaRS = "greenhouse-common/src/schema.rs"
	hubTOML  = "greenhouse-hub/Cargo.toml"

	addAlert = `{'table':'tasks','set':{'name':'alert','inputs':[{'record':'Valve'}]}}`
	addField = `{'table':'records.fields','name':'Valve','set':{'name':'stuck','type':'bool'}}`
)

func (p project) generate() *Generated { return must(p.Generate(p.t.Context(), Target{Mode: Project})) }

func (p project) check() *Generated {
	return must(p.Generate(p.t.Context(), Target{Check: true}))
}

func (p project) replace(name, old, now string) {
	if !strings.Contains(p.get(name), old) {
		p.t.Fatalf("%s lacks %q", name, old)
	}
	p.put(name, strings.Replace(p.get(name), old, now, 1))
}

func TestGenerateReplacesOnlyGeneratedFiles(t *testing.T) {
	p := greenhouse(t)
	if got := must(p.Generate(t.Context(), Target{Mode: Project, Check: true})); len(got.Stale) != 16 || len(got.Written) > 0 || p.get(tasksRS) != "" {
		t.Fatalf("check: %+v", got)
	}
	if got := p.generate(); len(got.Written) != 16 || len(got.Stale) > 0 || p.get("Cargo.toml") != "" {
		t.Fatalf("%+v", got)
	}
	mine := p.get(tasksRS)
	p.put(schemaRS, "// mine\n")
	p.put("src/generated_schema.rs", "// mine too\n")
	p.put(hubTOML, strings.ReplaceAll(p.get(hubTOML), "\n", "\r\n"))
	done := must(p.confirm(must(p.propose(addAlert)).ID))
	got := p.generate()
	wantEqual(t, [][]string{got.Written, got.Kept, got.Stale}, `[['`+wiringRS+`','`+tasksRS+`'],['`+schemaRS+`'],['`+schemaRS+`']]`)
	stub, kept := strings.CutPrefix(p.get(tasksRS), mine)
	if !kept || !strings.HasPrefix(stub, "\npub async fn alert(") || p.get(schemaRS) != "// mine\n" || p.get("src/generated_schema.rs") != "// mine too\n" {
		t.Errorf("a user's file was overwritten, or the stub is %q", stub)
	}
	if notes := strings.Join(append(got.Notes, done.Notes...), "\n"); !strings.Contains(notes, "pub async fn alert(") || strings.Count(notes, "is left alone") != 2 {
		t.Error(notes)
	}
}

func TestCheckSaysWhatItCannotTellOfAFileThatWasTakenOver(t *testing.T) {
	p := greenhouse(t)
	wantEqual(t, p.check().Stale, `['.aimdb/architecture.mermaid','src/generated_schema.rs']`)
	p.generate()
	for _, name := range []string{schemaRS, hubTOML, "greenhouse-common/src/lib.rs"} {
		_, unmarked, _ := strings.Cut(p.get(name), "\n")
		p.put(name, unmarked)
	}
	p.put("greenhouse-common/src/lib.rs", "mod mine;\n")
	state := func() [][]string { return [][]string{p.check().Stale, p.check().Unchecked} }
	wantEqual(t, state(), `[[],[]]`)
	p.put(schemaRS, p.get(schemaRS)+"// mine\n")
	wantEqual(t, state(), `[[],['`+schemaRS+`']]`)
	p.change(addField, `{'table':'binaries','name':'shed','set':{'persist_days':1}}`)
	p.generate()
	wantEqual(t, state(), `[['`+schemaRS+`','`+hubTOML+`'],[]]`)
	if notes := strings.Join(p.check().Notes, "\n"); !strings.Contains(notes, "lacks stuck") || !strings.Contains(notes, "greenhouse-runtime.features") {
		t.Error(notes)
	}
}

func TestTheUsersDependenciesSurvive(t *testing.T) {
	p := greenhouse(t)
	p.generate()
	p.replace(hubTOML, "tracing = ", "rppal = \"0.22\" # the valves\ntracing = ")
	p.replace(hubTOML, `aimdb-core = { version = "2.0"`, `aimdb-core = { path = "../../aimdb"`)
	p.put(hubTOML, p.get(hubTOML)+"\n[profile.release]\nlto = true\n")
	mine := p.get(hubTOML)
	wantEqual(t, p.check().Stale, `[]`)
	p.change(`{'table':'binaries','name':'shed','set':{'persist_days':7,'counters':false}}`, `{'table':'project','set':{'edition':'2021'}}`)
	if notes := fmt.Sprint(p.generate().Notes); !strings.Contains(notes, "package.edition of "+hubTOML) {
		t.Error(notes)
	}
	want := strings.NewReplacer(`["observability"]`, "[]", `"2024"`, `"2021"`, `["mqtt"]`, `["mqtt", "history"]`).Replace(mine)
	if p.get(hubTOML) != want {
		t.Errorf("got\n%s\nwant\n%s", p.get(hubTOML), want)
	}
	p.put(hubTOML, mine+"<<<<<<< HEAD\n")
	if got := p.generate(); !slices.Equal(got.Stale, []string{hubTOML}) || p.get(hubTOML) != mine+"<<<<<<< HEAD\n" {
		t.Errorf("a manifest that does not parse must stay: %+v", got)
	}
}

func TestTheWorkspaceFollowsTheBinaries(t *testing.T) {
	p := greenhouse(t)
	members := func() string {
		p.generate()
		var root struct{ Workspace struct{ Members []string } }
		must(toml.Decode(p.get("Cargo.toml"), &root))
		return strings.Join(slices.Sorted(slices.Values(root.Workspace.Members)), " ")
	}
	want := func(text string) {
		t.Helper()
		if got := members(); got != text {
			t.Errorf("the members are %q, want %q", got, text)
		}
	}
	want("")
	p.change(addAlert, `{'table':'binaries','set':{'name':'siren','tasks':['alert']}}`)
	want("greenhouse-common shed siren")
	if !strings.Contains(p.get("Cargo.toml"), `exclude = ["greenhouse-hub"]`) {
		t.Error("the hub should keep its lock file, profiles and target folder")
	}
	must(0, os.RemoveAll(p.path("greenhouse-hub")))
	p.put("tools/Cargo.toml", "[package]\n")
	p.replace("Cargo.toml", `"shed",`, `"shed", "tools",`)
	want("greenhouse-common shed siren tools")
	p.change(`{'table':'binaries','name':'siren','delete':true}`)
	want("greenhouse-common greenhouse-hub tools")

	p.change(`{'table':'binaries','set':{'name':'siren','tasks':['alert']}}`)
	want("greenhouse-common greenhouse-hub shed siren tools")
	for text, stale := range map[string]string{"[package]\n": "[]", "[workspace]\nmembers = ['*']\n": "[]", "[workspace]\n": "['Cargo.toml']"} {
		p.put("Cargo.toml", text)
		wantEqual(t, p.generate().Stale, stale)
		if p.get("Cargo.toml") != text {
			t.Errorf("the user's %q became %q", text, p.get("Cargo.toml"))
		}
	}
}

func TestACrateOfTheUsersIsNotGeneratedInto(t *testing.T) {
	p := greenhouse(t)
	p.change(addAlert, `{'table':'binaries','set':{'name':'siren','tasks':['alert']}}`)
	for _, name := range []string{"siren/Cargo.toml", "siren/src/main.rs", "siren/src/tasks.rs", "tools/flash/stm32/Cargo.toml"} {
		p.put(name, "")
	}
	got := p.generate()
	if strings.Contains(fmt.Sprint(got.Written, p.check().Stale), "siren") || !strings.Contains(fmt.Sprint(got.Notes), `"siren" is not generated`) {
		t.Errorf("%+v", got)
	}
	if !strings.Contains(p.get("Cargo.toml"), "\"shed\",\n]\nexclude = [\"siren\", \"tools\"]\nresolver") {
		t.Error(p.get("Cargo.toml"))
	}

	p.put("shed/src/main.rs", "mod serving;\nmod tasks;\n")
	tasks := p.get("shed/src/tasks.rs")
	p.change(`{'table':'binaries','name':'shed','append':{'tasks':['alert']}}`)
	wantEqual(t, p.generate().Stale, `['shed/src/main.rs']`)
	if p.get("shed/src/tasks.rs") != tasks {
		t.Error("a stub was added for a main.rs that is the user's")
	}
}

// splitOff moves the task decide to a second binary.
func (p project) splitOff(binary string) {
	p.change(`{'table':'binaries','name':'shed','drop':{'tasks':['decide']}}`, `{'table':'binaries','set':{'name':'`+binary+`','tasks':['decide']}}`)
}

func TestAReleasedHubIsNotCutDownToTheBinaryOfItsName(t *testing.T) {
	p := greenhouse(t)
	p.splitOff("greenhouse-hub")
	p.put("greenhouse-hub/src/main.rs", "// @generated by aimpipe from .aimdb/state.toml. Edits here are overwritten.\n\nmod tasks;\n")
	for range 2 {
		notes := fmt.Sprint(p.generate().Notes)
		if !strings.Contains(p.get(wiringRS), "tasks::sample") || !strings.Contains(p.get(wiringRS), "/tmp/greenhouse.sock") || !strings.Contains(notes, "delete its src/lib.rs") {
			t.Fatalf("%s\n%s", notes, p.get(wiringRS))
		}
	}
	must(0, os.Remove(p.path(wiringRS)))
	p.generate()
	if strings.Contains(p.get(wiringRS), "tasks::sample") || !strings.Contains(p.get("Cargo.toml"), `"greenhouse-hub",`) {
		t.Error(p.get(wiringRS), p.get("Cargo.toml"))
	}
	wantEqual(t, p.check().Stale, `[]`)
}

func TestABinaryThatCanHaveNoCrateStopsNoOther(t *testing.T) {
	p := greenhouse(t)
	p.splitOff("examples")
	p.change(`{'table':'binaries','set':{'name':'a-b'}}`, `{'table':'binaries','set':{'name':'a_b'}}`)
	got := p.generate()
	if strings.Count(fmt.Sprint(got.Written), "main.rs") != 2 || strings.Count(fmt.Sprint(got.Notes), "is not generated") != 2 {
		t.Errorf("%+v", got)
	}
	must(p.Generate(t.Context(), Target{Mode: Flat}))
	if flat := p.get("src/generated_schema.rs"); strings.Count(flat, "fn configure_schema_a_b(") != 1 {
		t.Error(flat)
	}
}

func TestNoStubGoesWhereItCouldRepeatAFunction(t *testing.T) {
	p := greenhouse(t)
	p.generate()
	mine := p.get(tasksRS)
	for _, text := range []string{"fn half() {\n" + mine, "}\n" + mine + "{", "/* /* */\n" + mine, mine + `const A: &str = "`, "\xff\xfef\x00n\x00"} {
		p.put(tasksRS, text)
		if got := p.generate(); p.get(tasksRS) != text || !slices.Equal(got.Unchecked, []string{tasksRS}) {
			t.Errorf("%+v and\n%s", got, p.get(tasksRS))
		}
	}

	const grown = "greenhouse-hub/src/tasks/mod.rs"
	must(0, os.Remove(p.path(tasksRS)))
	p.put(grown, mine)
	p.change(addAlert)
	wantEqual(t, p.generate().Written, `['`+wiringRS+`','`+grown+`']`)
}

func TestAProjectStaysOnItsAimDBVersion(t *testing.T) {
	p := greenhouse(t)
	must(p.Generate(t.Context(), Target{AimDB: 1}))
	p.change(addPump)
	if got := must(p.Generate(t.Context(), Target{})); got.AimDB != 1 || len(got.Unchanged) != 2 || !strings.Contains(p.get("src/generated_schema.rs"), "PumpValue") {
		t.Errorf("%+v", got)
	}
	for _, target := range []Target{{AimDB: 3}, {AimDB: 1, Mode: Project}} {
		_, err := p.Generate(t.Context(), target)
		wantError(t, err, "invalid", "[1 2]")
	}
	_, err := newProject(t, meta).Generate(t.Context(), Target{Mode: Project})
	wantError(t, err, "invalid", "[project]")
}

func TestANamedOutputTakesNoOtherFilesPlace(t *testing.T) {
	p := greenhouse(t)
	must(p.Generate(t.Context(), Target{Mode: Project}))
	const hub = "greenhouse-hub/src/main.rs"
	id, before := must(p.propose(addPump)).ID, p.get(hub)+p.get(StatePath)
	for paths, says := range map[Paths]string{
		{Rust: hub}:                            "another generated file",
		{Mermaid: "greenhouse-hub/Cargo.toml"}: ".mermaid or .mmd",
		{Rust: MemoryPath}:                     "ends in .rs",
	} {
		_, err := p.Confirm(t.Context(), id, paths)
		wantError(t, err, "invalid", says)
	}
	if p.get(hub)+p.get(StatePath)+p.get(MemoryPath) != before {
		t.Error("a refused confirm wrote something")
	}
	own := Paths{Rust: "schema.rs", Mermaid: "design.mmd"}
	must(p.Confirm(t.Context(), id, own))
	must(p.Confirm(t.Context(), must(p.propose(`{'table':'records','name':'Pump','set':{'name':'Fan'}}`)).ID, own))
	if !strings.Contains(p.get(own.Rust), "FanValue") || !strings.Contains(p.get(own.Mermaid), "Fan") {
		t.Error("outputs at named paths were not replaced")
	}
}
