package design

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"aimpipe/internal/fault"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const meta = "[meta]\naimdb_version = \"0.5.0\"\ncreated_at = \"then\"\nlast_modified = \"then\"\n"

// project is a workspace in a folder of its own.
type project struct {
	*Workspace
	t   testing.TB
	dir string
}

func newProject(t testing.TB, state string) project {
	p := project{t: t, dir: t.TempDir()}
	if state != "" {
		p.put(StatePath, state)
	}
	return p.reopen(Options{})
}

func greenhouse(t testing.TB) project {
	return newProject(t, string(must(os.ReadFile("testdata/greenhouse.toml"))))
}

func (p project) reopen(options Options) project {
	p.Workspace = must(Open(p.dir, options))
	p.t.Cleanup(func() { p.Close() })
	return p
}

func (p project) path(name string) string { return filepath.Join(p.dir, name) }

func (p project) put(name, text string) {
	must(0, os.MkdirAll(filepath.Dir(p.path(name)), 0o755))
	must(0, os.WriteFile(p.path(name), []byte(text), 0o644))
}

// get returns a file's text, or "" if it is missing.
func (p project) get(name string) string {
	text, _ := os.ReadFile(p.path(name))
	return string(text)
}

// changes reads changes written as JSON with single quotes.
func changes(texts ...string) []Change {
	list := make([]Change, len(texts))
	for i, text := range texts {
		decoder := json.NewDecoder(strings.NewReader(strings.ReplaceAll(text, "'", `"`)))
		decoder.DisallowUnknownFields()
		must(0, decoder.Decode(&list[i]))
	}
	return list
}

func (p project) propose(texts ...string) (*Proposal, error) {
	return p.Propose(p.t.Context(), NewProposalID(), "", changes(texts...))
}

func (p project) confirm(id string) (*Confirmed, error) { return p.Confirm(p.t.Context(), id, Paths{}) }

// change proposes and confirms.
func (p project) change(texts ...string) *State {
	p.t.Helper()
	proposal, err := p.propose(texts...)
	if err == nil {
		_, err = p.confirm(proposal.ID)
	}
	if err != nil {
		p.t.Fatalf("%v: %v", texts, err)
	}
	return p.load().State
}

func (p project) load() *Design { return must(p.Load(p.t.Context(), "")) }

// wantError checks an error's code, and that its message and hint hold each part.
func wantError(t testing.TB, err error, code string, parts ...string) {
	t.Helper()
	got, ok := errors.AsType[*fault.Error](err)
	if !ok || string(got.Code) != code || got.Hint == "" {
		t.Errorf("want a %s error with a hint and %q, got %#v", code, parts, err)
		return
	}
	for _, part := range parts {
		if !strings.Contains(got.Message+" | "+got.Hint, part) {
			t.Errorf("want %q in: %s | %s", part, got.Message, got.Hint)
		}
	}
}

func wantEqual(t testing.TB, got any, want string) {
	t.Helper()
	if text := strings.ReplaceAll(string(must(json.Marshal(got))), `"`, "'"); text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func TestAFilePastTheLimitIsRefusedUnread(t *testing.T) {
	p := newProject(t, meta)
	must(0, os.Truncate(p.path(StatePath), 1<<40)) // sparse; reading it would never end
	_, err := p.Load(t.Context(), "")
	wantError(t, err, "limit", "16 MiB")
}

func TestAFileThatDoesNotParseIsNeverOverwritten(t *testing.T) {
	t.Parallel()
	for _, broken := range []string{meta + "[[records]\n", "\n", meta[:40]} {
		p := newProject(t, "")
		proposal := must(p.propose(addPump))
		p.put(StatePath, broken)
		_, err := p.propose(addPump)
		wantError(t, err, "invalid", "state.toml")
		_, err = p.confirm(proposal.ID)
		wantError(t, err, "conflict")
		if d, _ := p.Load(t.Context(), ""); p.get(StatePath) != broken || d.Text != broken {
			t.Errorf("%q became %q, and loads as %q", broken, p.get(StatePath), d.Text)
		}
	}
}

func TestReadingWritesNothing(t *testing.T) {
	p := newProject(t, "")
	d := p.load()
	wantError(t, d.Require(), "not_found", "propose_add_record")
	_, exists, err := p.Markdown(t.Context(), "")
	if left := must(os.ReadDir(p.dir)); d.Exists || exists || err != nil || len(must(p.PendingIDs())) > 0 || len(left) > 0 {
		t.Errorf("exists %t %t, %v, and the folder holds %v", d.Exists, exists, err, left)
	}
}
