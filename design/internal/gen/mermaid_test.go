//go:build aimdb

package gen

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"aimpipe/design/internal/wiring"
)

func moduleRoot() string { return must(filepath.Abs("../../..")) }

// mermaidReads gives the diagram to the mermaid package, which `npm ci` installs in .ci/node.
func mermaidReads(diagram string) (string, error) {
	node := exec.Command("node", "--input-type=module", "--eval", testdata("parse.mjs"))
	node.Dir = filepath.Join(moduleRoot(), ".ci", "node")
	node.Stdin = strings.NewReader(diagram)
	out, err := node.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

// Counting shows that no label swallowed a line or added one, which parsing alone would not.
func TestMermaidReadsEveryNodeAndArrow(t *testing.T) {
	count := func(pattern, diagram string) int { return len(regexp.MustCompile(pattern).FindAllString(diagram, -1)) }
	for _, name := range fixtures {
		diagram := Mermaid(wiring.Of(fixture(name)))
		want := fmt.Sprintf(`{"nodes":%d,"arrows":%d}`, count(`(?m)^  \w+[[({]`, diagram), count(`(?m)^  \w+ -`, diagram))
		if got, err := mermaidReads(diagram); err != nil || got != want {
			t.Errorf("%s: want %s, got %v\n%s", name, want, err, got)
		}
	}
	if out, err := mermaidReads("flowchart LR\n  a[\"x\"y\"]\n"); err == nil {
		t.Errorf("a bare quote should not parse: %s", out)
	}
}
