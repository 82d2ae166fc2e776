//go:build unix

package cli

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rig"
)

// onDate runs a test on a fake clock that starts at that time.
func onDate(t *testing.T, date string, test func(*testing.T)) {
	rig.InMemory(t, func(t *testing.T) {
		start, err := time.Parse(time.RFC3339, date)
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Until(start))
		test(t)
	})
}

// TestTheJSONInTheDocsRuns sends each call to the demo. Where an answer follows, it must be the real one on any date.
func TestTheJSONInTheDocsRuns(t *testing.T) {
	// A new year, the days after each change of the clocks, and a summer years later.
	dates := []string{"2026-12-31T23:00:05Z", "2027-03-29T04:50:10Z", "2027-11-01T11:00:00Z", "2032-07-14T16:20:00Z"}
	for _, page := range []string{"README.md", "docs/steps.md", "docs/expressions.md", "docs/time.md"} { // the other pages' own packages run theirs
		blocks := regexp.MustCompile("(?s)```json\n(.*?)```").FindAllStringSubmatch(readFile(t, "../../"+page)+"```json\n{}```", -1)
		calls := 0
		for i, block := range blocks {
			if !gjson.Valid(block[1]) {
				t.Errorf("%s: not JSON: %s", page, block[1])
			}
			if call := gjson.Parse(block[1]); call.Get("ok").Exists() || !call.Get("steps").Exists() && !call.Get("runbook").Exists() {
				continue
			}
			calls++
			request := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"mutate","arguments":` + gjson.Get(block[1], "@ugly").Raw + "}}\n"
			shown := gjson.Get(blocks[i+1][1], "@ugly")
			for _, date := range dates {
				onDate(t, date, func(t *testing.T) {
					got := gjson.Get(runProgram(t, request, "--demo", "--allow-writes").stdout, "result.content.0.text").Str
					if shown.Get("ok").Exists() && got != shown.Raw || !shown.Get("ok").Exists() && !gjson.Get(got, "ok").Bool() {
						t.Errorf("%s: at %s, %s gives %s", page, date, block[1], got)
					}
				})
			}
		}
		if calls == 0 {
			t.Errorf("%s has no calls", page)
		}
	}
}

// readCommand has a shell read a line that starts aimpipe, and returns what the program would be given.
func readCommand(t *testing.T, line string) (args []string, stdin string) {
	const stub = `aimpipe() { printf '%s\0' "$@"; cat; }; `
	printed, err := exec.Command("sh", "-c", stub+strings.ReplaceAll(line, "go run ./cmd/aimpipe", "aimpipe")).Output()
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	words := strings.Split(string(printed), "\x00")
	return words[:len(words)-1], words[len(words)-1]
}

// TestTheCommandsInTheDocsRun runs those, and the ones in the help, that use the demo or only print settings.
func TestTheCommandsInTheDocsRun(t *testing.T) {
	t.Chdir("../..")
	pages, _ := filepath.Glob("docs/*.md")
	texts := usage()
	for _, page := range append(pages, "README.md", "CHANGELOG.md") {
		texts += readFile(t, page)
	}
	commands := regexp.MustCompile(`(?m)^ *((?:echo .*\| )?(?:aimpipe|go run \./cmd/aimpipe) (?:config [a-z]|.*--demo).*)$`)
	hasRun := map[string]bool{}
	for _, match := range commands.FindAllStringSubmatch(texts, -1) {
		line := match[1]
		if hasRun[line] {
			continue
		}
		hasRun[line] = true
		args, stdin := readCommand(t, line)
		onDate(t, "2027-01-01T09:30:00Z", func(t *testing.T) {
			got := runProgram(t, stdin, args...)
			judged := strings.HasPrefix(got.stdout, "AIMDB ") && got.code < 3 // a check may well find the demo's faults
			// A monitor prints a line of JSON for each event.
			asList := "[" + strings.ReplaceAll(strings.TrimSpace(got.stdout), "}\n{", "},{") + "]"
			isJSON := gjson.Valid(got.stdout) || args[0] == "monitor" && gjson.Valid(asList)
			if !judged && (got.code != 0 || !isJSON) {
				t.Errorf("%s exits with %d: %.600s%s", line, got.code, got.stdout, got.stderr)
			}
		})
	}
	if len(hasRun) < 20 {
		t.Errorf("only %d commands were found", len(hasRun))
	}
}
