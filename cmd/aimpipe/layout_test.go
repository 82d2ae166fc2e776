package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// layers are the parts of the tree, from the lowest. A package may import its own part and the
// layers before its own. The parts of one layer know nothing of each other.
var layers = [][]string{
	{"internal"}, // the leaves: every internal package that is not named below
	{"aimx", "pipeline", "design"},
	{"pipeline/mcpserve"},
	{"internal/source", "internal/health", "internal/watch"},
	{"internal/fleet", "internal/notify"},
	{"internal/health/check"},
	{"internal/monitor"},
	{"ops"},
	{"cmd"},
	{"examples", "schemas"},
}

// testSupport is imported only by tests, and by itself.
var testSupport = []string{"aimx/aimxtest", "internal/rig", "ops/internal/opstest"}

const mcpGo = "github.com/mark3labs/mcp-go"

// forbidden holds what a part may not import although it lies lower, or outside the module.
var forbidden = map[string][]string{
	"internal": {"aimpipe/pipeline", "aimpipe/design", mcpGo}, // a service can be called without a step list
	"aimx":     {"aimpipe/internal/recording", mcpGo},
	"design":   {"net/http", mcpGo},
	"ops":      {"aimpipe/pipeline/mcpserve", "github.com/expr-lang/expr", mcpGo},
}

func within(path, dir string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

// placeOf returns the part with the longest name that holds a package, and its layer.
func placeOf(path string) (part string, layer int) {
	for i, parts := range layers {
		for _, dir := range parts {
			if within(path, dir) && len(dir) > len(part) {
				part, layer = dir, i
			}
		}
	}
	return part, layer
}

func mayImport(path, imported string) bool {
	for dir, others := range forbidden {
		if within(path, dir) && withinAny(imported, others) {
			return false
		}
	}
	part, layer := placeOf(path)
	if within(imported, mcpGo) {
		return part == "pipeline/mcpserve" || path == "cmd/aimpipe/internal/bundle" // it asks the built server for its tools
	}
	imported, isOurs := strings.CutPrefix(imported, "aimpipe/")
	if !isOurs {
		return true
	}
	importedPart, importedLayer := placeOf(imported)
	return !withinAny(imported, testSupport) && (importedPart == part || importedLayer < layer)
}

func TestImportsPointDown(t *testing.T) {
	listed, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "aimpipe/...").Output()
	if err != nil || len(listed) == 0 {
		t.Fatalf("go list: %v", err)
	}
	for line := range strings.Lines(string(listed)) {
		paths := strings.Fields(line)
		path := strings.TrimPrefix(paths[0], "aimpipe/")
		if part, _ := placeOf(path); part == "" {
			t.Errorf("%s belongs to no layer", path)
		}
		for _, imported := range paths[1:] {
			if !withinAny(path, testSupport) && !mayImport(path, imported) {
				t.Errorf("%s imports %s", path, imported)
			}
		}
	}
}

func TestTheJudgeDoesNoIOAndReadsNoClock(t *testing.T) {
	files, _ := filepath.Glob(root + "/internal/health/*.go")
	if len(files) == 0 {
		t.Fatal("the judge has moved")
	}
	outside := regexp.MustCompile(`time\.(Now|Since|Until|Sleep|After|Tick|NewTimer|NewTicker)\(|aimx\.Client|"(os|net|net/http)"`)
	for _, file := range files {
		if found := outside.FindString(readFile(t, file)); found != "" && !strings.HasSuffix(file, "_test.go") {
			t.Errorf("%s has %s", file, found)
		}
	}
}

// The architecture page leads a newcomer from file to file, so each one that it names must exist.
func TestTheArchitecturePageNamesRealFiles(t *testing.T) {
	paths := regexp.MustCompile("`((?:aimx|cmd|design|internal|ops|pipeline)/[\\w/]+(?:\\.go)?)`")
	for _, match := range paths.FindAllStringSubmatch(readFile(t, root+"/docs/architecture.md"), -1) {
		if _, err := os.Stat(filepath.Join(root, match[1])); err != nil {
			t.Error(err)
		}
	}
}
