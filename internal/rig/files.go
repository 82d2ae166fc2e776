package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// WriteFile writes a file into a new temporary folder, and returns its path.
func WriteFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// FleetFile writes a fleet whose members are gw1, gw2, ..., tagged odd and even.
func FleetFile(t testing.TB, endpoints ...string) string {
	var text strings.Builder
	for i, endpoint := range endpoints {
		fmt.Fprintf(&text, "[[instances]]\nname = 'gw%d'\nendpoint = '%s'\ntags = ['%s']\n", i+1, endpoint, []string{"odd", "even"}[i%2])
	}
	return WriteFile(t, "fleet.toml", text.String())
}
