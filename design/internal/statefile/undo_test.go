package statefile_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"aimpipe/design"
	"aimpipe/design/internal/statefile"
)

// It lives here for the random spellings. Each step opens the workspace anew, as after a restart.
func TestUndoGivesBackTheBytesOfEverySpelling(t *testing.T) {
	t.Parallel()
	var texts []string
	for seed := range uint64(60) {
		texts = append(texts, statefile.RandomText(seed))
	}
	samples, _ := filepath.Glob("../../../ops/internal/designops/testdata/*/*.toml")
	for _, sample := range samples {
		text, _ := os.ReadFile(sample)
		if filepath.Base(sample) != "Cargo.toml" {
			texts = append(texts, string(text))
		}
	}
	if len(samples) == 0 {
		t.Error("the samples are missing")
	}
	for _, text := range texts {
		dir := t.TempDir()
		path := filepath.Join(dir, "state.toml")
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		step := func(do func(w *design.Workspace) (any, error)) string {
			w, err := design.Open(dir, design.Options{})
			if err == nil {
				_, err = do(w)
				w.Close()
			}
			now, _ := os.ReadFile(path)
			if err != nil {
				t.Fatalf("%v, with\n%s", err, text)
			}
			return string(now)
		}
		record := design.Change{Table: "records", Reason: "why", Set: json.RawMessage(`{"name":"Undone","buffer":"Mailbox"}`)}
		confirm := func(w *design.Workspace) (any, error) { return w.Confirm(t.Context(), "prop-1", design.Paths{}) }
		step(func(w *design.Workspace) (any, error) {
			return w.Propose(t.Context(), "prop-1", "state.toml", []design.Change{record})
		})
		changed := step(confirm)
		step(func(w *design.Workspace) (any, error) { return w.ProposeUndo(t.Context(), "prop-1", "state.toml") })
		if undone := step(confirm); changed == text || undone != text {
			t.Fatalf("%q came back as %q", text, undone)
		}
	}
}
