package design

import (
	"strings"
	"testing"
)

func TestGenerateReplacesOnlyGeneratedFiles(t *testing.T) {
	p := greenhouse(t)
	const tasks, schema = "greenhouse-hub/src/tasks.rs", "greenhouse-common/src/schema.rs"
	if got := must(p.Generate(t.Context(), Target{Project: true, Check: true})); len(got.Stale) != 7 || len(got.Written) > 0 || p.get(tasks) != "" {
		t.Fatalf("check: %+v", got)
	}
	if got := must(p.Generate(t.Context(), Target{Project: true})); len(got.Written) != 7 || len(got.Stale) > 0 {
		t.Fatalf("%+v", got)
	}
	mine := p.get(tasks)
	p.put(schema, "// mine\n")
	p.put("src/generated_schema.rs", "// mine too\n")
	p.put("greenhouse-hub/Cargo.toml", strings.ReplaceAll(p.get("greenhouse-hub/Cargo.toml"), "\n", "\r\n"))
	done := must(p.confirm(must(p.propose(`{'table':'tasks','set':{'name':'alert','inputs':[{'record':'Valve'}]}}`)).ID))
	got := must(p.Generate(t.Context(), Target{Project: true}))
	wantEqual(t, [][]string{got.Written, got.Kept}, `[['greenhouse-hub/src/main.rs'],['`+schema+`','`+tasks+`']]`)
	if p.get(tasks) != mine || p.get(schema) != "// mine\n" || p.get("src/generated_schema.rs") != "// mine too\n" {
		t.Error("a user's file was overwritten")
	}
	if notes := strings.Join(append(got.Notes, done.Notes...), "\n"); !strings.Contains(notes, "pub async fn alert(") || strings.Count(notes, "is left alone") != 2 {
		t.Error(notes)
	}
}

func TestAProjectStaysOnItsAimDBVersion(t *testing.T) {
	p := greenhouse(t)
	must(p.Generate(t.Context(), Target{AimDB: 1}))
	p.change(addPump)
	if got := must(p.Generate(t.Context(), Target{})); got.AimDB != 1 || len(got.Unchanged) != 2 || !strings.Contains(p.get("src/generated_schema.rs"), "PumpValue") {
		t.Errorf("%+v", got)
	}
	for _, target := range []Target{{AimDB: 3}, {AimDB: 1, Project: true}} {
		_, err := p.Generate(t.Context(), target)
		wantError(t, err, "invalid", "[1 2]")
	}
	_, err := newProject(t, meta).Generate(t.Context(), Target{Project: true})
	wantError(t, err, "invalid", "[project]")
}

func TestANamedOutputTakesNoOtherFilesPlace(t *testing.T) {
	p := greenhouse(t)
	must(p.Generate(t.Context(), Target{Project: true}))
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
