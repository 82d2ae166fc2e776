package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// TestImportsPointDown holds each part of the tree to what it may know of.
func TestImportsPointDown(t *testing.T) {
	const mcpGo, expr = "github.com/mark3labs/mcp-go", "github.com/expr-lang/expr"
	type part struct {
		dir       string
		forbidden []string
	}
	parts := []part{ // the first that holds a package counts
		{"aimpipe/ops/internal/opstest", []string{"aimpipe/cmd"}}, // only tests import it
		{"aimpipe/ops", []string{"aimpipe/cmd", "aimpipe/pipeline/mcpserve", "aimpipe/ops/internal/opstest", mcpGo, expr}},
		{"aimpipe/pipeline/mcpserve", []string{"aimpipe/cmd", "aimpipe/ops", "aimpipe/design", "aimpipe/aimx"}},
		{"aimpipe/pipeline", []string{"aimpipe/cmd", "aimpipe/ops", "aimpipe/pipeline/mcpserve", "aimpipe/design", "aimpipe/aimx", mcpGo}},
		{"aimpipe/design", []string{"aimpipe/cmd", "aimpipe/ops", "aimpipe/pipeline", "aimpipe/aimx", mcpGo, "net/http"}},
		{"aimpipe/aimx", []string{"aimpipe/cmd", "aimpipe/ops", "aimpipe/pipeline", "aimpipe/design", mcpGo}},
		{"aimpipe/internal/source", []string{"aimpipe/cmd", "aimpipe/ops", "aimpipe/pipeline", "aimpipe/design", "aimpipe/internal/fleet", mcpGo}},
		{"aimpipe/internal/fleet", []string{"aimpipe/cmd", "aimpipe/ops", "aimpipe/pipeline", "aimpipe/design", mcpGo}},
		{"aimpipe/internal/health/check", []string{"aimpipe/cmd", "aimpipe/ops", "aimpipe/pipeline", "aimpipe/design", mcpGo}},
		{"aimpipe/internal/health/expect", []string{"aimpipe/cmd", "aimpipe/ops", "aimpipe/pipeline", "aimpipe/design", "aimpipe/internal/fleet", mcpGo}},
		{"aimpipe/internal/health", []string{"aimpipe/cmd", "aimpipe/ops", "aimpipe/pipeline", "aimpipe/design", mcpGo,
			"aimpipe/internal/fleet", "aimpipe/internal/source", "aimpipe/internal/recording", "os", "net"}}, // the judge does no I/O
		{"aimpipe/internal/monitor", []string{"aimpipe/cmd", "aimpipe/ops", "aimpipe/pipeline", "aimpipe/design", mcpGo}},
		{"aimpipe/internal/watch", []string{"aimpipe/cmd", "aimpipe/ops", "aimpipe/pipeline", "aimpipe/design", "aimpipe/internal/health", "aimpipe/internal/monitor", mcpGo}},
		{"aimpipe/internal/rig", []string{"aimpipe/cmd", "aimpipe/ops", "aimpipe/pipeline", "aimpipe/design"}}, // only tests import it
		{"aimpipe/internal", []string{"aimpipe/cmd", "aimpipe/ops", "aimpipe/pipeline", "aimpipe/design", "aimpipe/aimx", mcpGo}},
		{"aimpipe/cmd", nil}, {"aimpipe/schemas", nil}, {"aimpipe/examples", nil},
	}
	within := func(path, dir string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }
	listed, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "aimpipe/...").Output()
	if err != nil || len(listed) == 0 {
		t.Fatalf("go list: %v", err)
	}
	for line := range strings.Lines(string(listed)) {
		paths := strings.Fields(line)
		i := slices.IndexFunc(parts, func(p part) bool { return within(paths[0], p.dir) })
		if i < 0 {
			t.Errorf("%s belongs to no part of the layout", paths[0])
			continue
		}
		for _, imported := range paths[1:] {
			if slices.ContainsFunc(parts[i].forbidden, func(dir string) bool { return within(imported, dir) }) {
				t.Errorf("%s imports %s", paths[0], imported)
			}
		}
	}
}
