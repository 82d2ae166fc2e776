package designops_test

import (
	"os"
	"strings"
	"testing"

	"aimpipe/internal/rawjson"
	"aimpipe/ops"
)

func TestADryRunShowsAProposalAndTouchesNoFile(t *testing.T) {
	t.Parallel()
	p := open(t, ops.Config{Demo: true})
	p.Call("design", `{"dry_run":true,"steps":[{"op":"propose_import","record_key":"app.settings"},{"op":"propose_edit","table":"project","set":{"name":"plant"}}]}`).
		OK().Is("steps.#.dry_run", "[true,true]").Has("proposal.diff", `+name = "plant"`, "Settings").Has("proposal.message", "not kept")
	for _, step := range []string{`"generate"`, `"reset_session"`, `{"op":"save_memory","entry":"x"}`, `{"op":"resolve_proposal","proposal_id":"x","resolution":"reject"}`} {
		p.Call("design", `{"dry_run":true,"steps":[`+step+`]}`).Is("error.code", `"not_allowed"`)
	}
	if files := must(os.ReadDir(p.dir)); len(files) > 0 {
		t.Errorf("the workspace has %v", files)
	}
}

func TestSixDescriptionsKeepTheirParams(t *testing.T) {
	t.Parallel()
	p := demo(t)
	names := []string{"propose_add_record", "propose_add_task", "propose_add_binary", "propose_add_connector", "propose_edit", "resolve_proposal"}
	var steps []string
	for _, name := range names {
		steps = append(steps, `{"op":"describe","target":"`+name+`"}`)
	}
	answer := p.Steps("design", "["+strings.Join(steps, ",")+"]").OK().Is("steps.#.cut", "[]").Is("steps.#.result.result", "[]")
	for i, described := range answer.Get("steps.#.result.params").Array() {
		whole := p.Call("describe", `{"target":"`+names[i]+`"}`).Get("params")
		got, want := rawjson.Names(described.Get("properties")), rawjson.Names(whole.Get("properties"))
		if strings.Join(got, " ") != strings.Join(want, " ") || described.Get("required").Raw != whole.Get("required").Raw {
			t.Errorf("the params of %s are %s", names[i], described.Raw)
		}
	}
}
