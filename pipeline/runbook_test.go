package pipeline_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"

	"aimpipe/pipeline"
)

func (f *fixture) saveRunbook(name, text string) string {
	path := filepath.Join(f.workspace, "books", name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		f.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		f.t.Fatal(err)
	}
	return path
}

func TestRunbooks(t *testing.T) {
	f := newFixture(t)
	check(t, f.run(`{"runbook":"greet"}`), last(`"hello world"`)...)
	check(t, f.run(`{"runbook":"greet","input":"{\"who\":\"you\"}"}`), last(`"hello you"`)...)
	check(t, f.run(`{"runbook":"greet","input":{"woh":"you"}}`), "error.hint", `~"who"`)
	check(t, f.run(`{"runbook":"gret"}`), "error.code", `"not_found"`, "error.hint", `~"greet"`)
	check(t, f.run(`{"runbook":"greet","steps":["staff"]}`), "error.code", `"invalid"`)

	f.saveRunbook("store.toml", "description = 'Stores.'\n[[steps]]\nop = 'put'\nparams = { key = '$input.key', value = 1 }\n")
	f.saveRunbook("broken.json", "{\n\n  steps: []}")
	f.saveRunbook("loop.json", `{"runbook":"loop"}`)
	check(t, f.run(`{"runbook":"store"}`), "error.hint", `~"input":{"key"`)
	check(t, gjson.Parse(f.runIn(t.Context(), "read", `{"runbook":"store","input":{"key":"w"}}`).Text), "error.code", `"not_allowed"`)
	check(t, gjson.Parse(f.runIn(t.Context(), "write", `{"runbook":"store","input":{"key":"w"}}`).Text), "ok", "true")
	check(t, f.run(`{"runbook":"broken"}`), "error.message", "~broken.json", "error.message", "~line 3")
	check(t, f.run(`{"runbook":"loop"}`), "error.message", "~cannot name another")
	check(t, f.run(`["describe"]`).Get("steps.0.result.runbooks"),
		"#.runbook", `["broken","greet","loop","store"]`, "0.error", "~line 3", "1.input", `{"who":"world"}`, "3.description", `"Stores."`)

	f.saveRunbook("greet.toml", "steps = [{ op = 'echo', value = 'mine' }]")
	check(t, f.run(`{"runbook":"greet"}`), last(`"mine"`)...)
	f.saveRunbook("greet.json", `["staff"]`)
	check(t, f.run(`{"runbook":"greet"}`), "error.code", `"conflict"`)
}

func TestNoRunbookComesFromOutsideTheWorkspace(t *testing.T) {
	f, elsewhere := newFixture(t), newFixture(t)
	outside := elsewhere.saveRunbook("secret.json", `["staff"]`)
	inside := f.saveRunbook("../beside.json", `["staff"]`)
	f.saveRunbook("own.json", `["staff"]`)
	if err := os.Symlink(outside, filepath.Join(filepath.Dir(inside), "books", "link.json")); err != nil {
		t.Fatal(err)
	}
	check(t, f.run(`{"runbook":"../beside"}`), "error.code", `"not_found"`)
	check(t, f.run(`{"runbook":"link"}`), "error.message", "~cannot be read")
}

func TestAListReadsTheSameHoweverItIsSaved(t *testing.T) {
	const value = `{"z":3.0,"a":[{"y":1,"b":"é\n"}],"big":9007199254740993}`
	for name, text := range map[string]string{
		"list.json": "{\n  \"steps\": [{\"op\": \"echo\", \"params\": {\"value\": " + value + "}}]\n}\n",
		"list.toml": "# A comment, with [ and \".\n[[steps]]\nop = \"echo\"\n[steps.params.value]\nz = 3.0\na = [{y = 1, b = \"é\\n\"}]\nbig = 9007199254740993\n",
	} {
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		for _, saved := range []string{text, "\uFEFF" + text, strings.ReplaceAll(text, "\n", "\r\n"), strings.TrimSpace(text), utf16} {
			for _, name := range []string{name, "stdin"} {
				list, err := pipeline.ReadList(name, strings.NewReader(saved))
				if err != nil {
					t.Fatalf("%q: %v", saved, err)
				}
				check(t, newFixture(t).run(string(list)), last(value)...)
			}
		}
	}
}

func TestABareTimeInTOMLGetsNoOffsetThatItLacks(t *testing.T) {
	const times = "[2026-10-25 06:00:00, 2026-10-25, 06:00:00.5, 2026-10-25T06:00:00+05:30]"
	list, err := pipeline.ReadList("list.toml", strings.NewReader("[[steps]]\nop = 'echo'\nvalue = "+times))
	if err != nil {
		t.Fatal(err)
	}
	check(t, newFixture(t).run(string(list)), last(`["2026-10-25T06:00:00","2026-10-25","06:00:00.5","2026-10-25T06:00:00+05:30"]`)...)
}

func TestAListThatCannotBeReadSaysWhy(t *testing.T) {
	for text, cause := range map[string]string{
		"[[steps]]\nop = get\n":                    "line 2 is not TOML",
		"[{\"op\":\"get\",}]":                      "line 1 is not JSON",
		"[[steps]]\nvalue = inf\n":                 "line 2 has +Inf",
		"a = " + strings.Repeat("[", 1<<20):        "levels deep",
		strings.Repeat("a.", 1<<19) + "a = 1":      "levels deep",
		strings.Repeat(" ", pipeline.MaxRequest+1): "limit of 4 MiB",
	} {
		if _, err := pipeline.ReadList("stdin", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.40q gives %.200v, want %q", text, err, cause)
		}
	}
}
