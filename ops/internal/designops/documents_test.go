package designops_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"aimpipe/ops"
)

func (p project) resource(t *testing.T, name string) (texts []string) {
	result := must(p.ReadResource(t.Context(), mcp.ReadResourceRequest{Params: mcp.ReadResourceParams{URI: "aimdb://architecture" + name}}))
	for _, content := range result.Contents {
		texts = append(texts, content.(mcp.TextResourceContents).Text)
	}
	return texts
}

func (p project) prompts(t *testing.T) map[string]string {
	texts := map[string]string{}
	for _, prompt := range must(p.ListPrompts(t.Context(), mcp.ListPromptsRequest{})).Prompts {
		result := must(p.GetPrompt(t.Context(), mcp.GetPromptRequest{Params: mcp.GetPromptParams{Name: prompt.Name}}))
		texts[prompt.Name] = mcp.GetTextFromContent(result.Messages[0].Content)
	}
	return texts
}

func TestResources(t *testing.T) {
	p, empty := demo(t), open(t, ops.Config{})
	for name, want := range map[string][2]string{
		"":             {"Temperature", "no .aimdb/state.toml"},
		"/state":       {"# ten seconds", "no .aimdb/state.toml"},
		"/conflicts":   {`"errors":[],"warnings":[],"in_sync":true`, `"note":"There is no`},
		"/conventions": {"stadium", "stadium"},
		"/memory":      {"## Job", "no .aimdb/memory.md"},
	} {
		if full, absent := p.resource(t, name)[0], empty.resource(t, name)[0]; !strings.Contains(full, want[0]) || !strings.Contains(absent, want[1]) {
			t.Errorf("%s: want %q in\n%s\nand\n%s", name, want, full, absent)
		}
	}
	if state := p.resource(t, "/state"); state[0] != p.get(statePath) || gjson.Get(state[1], "records.0.capacity").Int() != 100 {
		t.Error(state)
	}
	unreachable := open(t, ops.Config{Connect: filepath.Join(t.TempDir(), "gone.sock")})
	unreachable.put(statePath, strings.Replace(p.get(statePath), "capacity = 4", "", 1))
	if report := unreachable.resource(t, "/conflicts")[0]; gjson.Get(report, "errors.0.location").Str != "records[2].capacity" || !strings.Contains(report, "not compared") {
		t.Error(report)
	}
	p.put(statePath, "[meta")
	if state := p.resource(t, "/state"); state[0] != "[meta" || !strings.Contains(gjson.Get(state[1], "error.message").Str, "line 1") {
		t.Error(state)
	}
}

func TestPromptFiles(t *testing.T) {
	shared := project{dir: t.TempDir()}
	shared.put("PROMPT-night-shift.md", "\ufeff# Hand over\r\nCheck the pumps.\r\n")
	shared.put("PROMPT-onboarding.md", "shared")
	shared.put("notes.md", "no prompt")
	p := open(t, ops.Config{PromptsDir: shared.dir})
	p.put(".aimdb/prompts/PROMPT-onboarding.md", "the project's")
	must(0, os.Symlink(filepath.Join(shared.dir, "notes.md"), filepath.Join(p.dir, ".aimdb/prompts/PROMPT-outside.md")))
	if got := p.prompts(t); len(got) != 5 || got["night_shift"] != "# Hand over\nCheck the pumps.\n" || got["onboarding"] != "the project's" {
		t.Errorf("%.40q", got)
	}
}

var jsonBlock = regexp.MustCompile("(?s)```json\n(.*?)```")

// Each call runs on the demo, and may resolve the proposal of the call before it.
func TestTheCallsInPromptsAndDocsRun(t *testing.T) {
	t.Parallel()
	texts := demo(t).prompts(t)
	for _, page := range []string{"design.md", "generated-code.md"} {
		texts[page] = string(must(os.ReadFile("../../../docs/" + page)))
	}
	for _, name := range []string{"architecture_agent", "onboarding", "breaking_change_review", "troubleshooting", "design.md", "generated-code.md"} {
		t.Run(name, func(t *testing.T) {
			p, id, calls := demo(t), "", jsonBlock.FindAllStringSubmatch(texts[name], -1)
			for _, call := range calls {
				id = p.Call("design", strings.ReplaceAll(call[1], "prop-…", id)).OK().Is("proposal.blocked", "").Get("proposal.proposal_id").Str
			}
			if len(calls) == 0 {
				t.Error("it shows no call")
			}
		})
	}
}

func TestExamplesRunOnTheDemo(t *testing.T) {
	t.Parallel()
	p, edits := demo(t), 0
	p.confirm(p.Steps("design", `[{"op":"propose_edit","params":{"table":"project","set":{"edition":"2021"}}}]`)).OK() // to undo
	for _, op := range p.Catalog.Ops() {
		if op.Tool == "design" || strings.Contains("get_architecture validate_against_instance search_memory", op.Name) {
			p.Steps(op.Tool, op.Example).OK().Is("proposal.blocked", "").Has("steps.#.op", op.Name)
			edits++
		}
	}
	if edits != 21 {
		t.Errorf("there are %d design ops, want 21", edits)
	}
}

func TestTheOutlineSaysWhatIsMissing(t *testing.T) {
	p := open(t, ops.Config{})
	p.confirm(p.Steps("design", `[{"op":"propose_add_record","params":{"name":"Bare","description":"","buffer":"Mailbox"}}]`)).OK()
	p.Steps("inspect", `[{"op":"get_architecture"},{"op":"get_architecture","params":{"state_path":"stat.toml"}}]`).
		Is("steps.0.result.state.records", `["Bare: Mailbox; keys (none); fields (none)"]`).Has("steps.1.result.message", "no design in stat.toml")
}
