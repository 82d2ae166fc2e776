package safefile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"aimpipe/internal/fault"
)

func TestUpdatesAtTheSameTimeLoseNothing(t *testing.T) {
	const writers = 8
	path := filepath.Join(t.TempDir(), "state.json")
	var running sync.WaitGroup
	for range writers {
		running.Go(func() {
			if err := Update(t.Context(), path, 1, func(old File) (string, error) { return old.Text + "x", nil }); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	if file, err := ReadFile(path, 1); err != nil || file.Text != strings.Repeat("x", writers) {
		t.Errorf("the file holds %q, with the error %v", file.Text, err)
	}
}

func TestUpdateKeepsASymlinkAndAFileThatIsRefused(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "state.json"), filepath.Join(t.TempDir(), "link.json")
	if err := errors.Join(os.WriteFile(target, []byte("old"), 0o600), os.Symlink(target, link)); err != nil {
		t.Fatal(err)
	}
	refusal := errors.New("not ours")
	if err := Update(t.Context(), link, 1, func(File) (string, error) { return "", refusal }); !errors.Is(err, refusal) {
		t.Errorf("a refused change gave %v", err)
	}
	if err := Update(t.Context(), link, 1, func(old File) (string, error) { return old.Text + " and new", nil }); err != nil {
		t.Fatal(err)
	}
	if file, err := ReadFile(target, 1); err != nil || file.Text != "old and new" {
		t.Errorf("the target holds %q, with the error %v", file.Text, err)
	}
	if _, err := ReadFile(filepath.Join(t.TempDir(), "missing", "state.json"), 1); !fault.Is(err, fault.CodeNotFound) {
		t.Errorf("a missing folder gave %v", err)
	}
}
