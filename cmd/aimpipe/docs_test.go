//go:build unix

package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// pages returns the README, the changelog and the pages under docs, by their paths.
func pages(t *testing.T) map[string]string {
	paths, _ := filepath.Glob(root + "/docs/*.md")
	texts := map[string]string{}
	for _, path := range append(paths, root+"/README.md", root+"/CHANGELOG.md") {
		texts[path] = readFile(t, path)
	}
	return texts
}

// TestTheJSONInTheDocsRuns sends each call to the demo. Where an answer follows, it must be the real one.
func TestTheJSONInTheDocsRuns(t *testing.T) {
	t.Parallel()
	for _, page := range []string{"README.md", "docs/steps.md", "docs/expressions.md", "docs/time.md"} { // the other pages' own packages run theirs
		blocks := regexp.MustCompile("(?s)```json\n(.*?)```").FindAllStringSubmatch(readFile(t, root+"/"+page)+"```json\n{}```", -1)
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
			got := gjson.Get(finish(t, command(t, "--demo", "--allow-writes"), request).stdout, "result.content.0.text").Str
			shown := gjson.Get(blocks[i+1][1], "@ugly")
			if shown.Get("ok").Exists() && got != shown.Raw || !shown.Get("ok").Exists() && !gjson.Get(got, "ok").Bool() {
				t.Errorf("%s: %s gives %s", page, block[1], got)
			}
		}
		if calls == 0 {
			t.Errorf("%s has no calls", page)
		}
	}
}

// TestTheCommandsInTheDocsRun runs those, and the ones in the help, that use the demo or only print settings.
func TestTheCommandsInTheDocsRun(t *testing.T) {
	t.Parallel()
	texts := pages(t)
	texts["--help"] = finish(t, command(t, "--help"), "").stdout
	commands := regexp.MustCompile(`(?m)^ *((?:echo .*\| )?(?:aimpipe|go run \./cmd/aimpipe) (?:config [a-z]|.*--demo).*)$`)
	for page, text := range texts {
		for _, match := range commands.FindAllStringSubmatch(text, -1) {
			t.Run(filepath.Base(page), func(t *testing.T) {
				t.Parallel()
				shell := exec.Command("sh", "-c", strings.ReplaceAll(match[1], "go run ./cmd/aimpipe", "aimpipe"))
				shell.Dir, shell.Env = root, append(os.Environ(), "PATH="+filepath.Dir(binary(t))+":"+os.Getenv("PATH"))
				got := finish(t, shell, "")
				judged := strings.HasPrefix(got.stdout, "AIMDB ") && got.code < 3 // a check may well find the demo's faults
				// A monitor prints a line of JSON for each event.
				asList := "[" + strings.ReplaceAll(strings.TrimSpace(got.stdout), "}\n{", "},{") + "]"
				isJSON := gjson.Valid(got.stdout) || strings.Contains(match[1], " monitor ") && gjson.Valid(asList)
				if !judged && (got.code != 0 || !isJSON) {
					t.Errorf("%s exits with %d: %.600s%s", match[1], got.code, got.stdout, got.stderr)
				}
			})
		}
	}
}

func TestTheLinksInTheDocsLeadSomewhere(t *testing.T) {
	for page, text := range pages(t) {
		for _, link := range regexp.MustCompile(`\]\(([^:)#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(text, -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if heading := `(?im)^#+ ` + strings.ReplaceAll(link[2], "-", `\W+`) + `\W*$`; link[2] != "" && !regexp.MustCompile(heading).MatchString(readFile(t, target)) {
				t.Errorf("%s: %s has no heading %s", page, target, link[2])
			}
		}
	}
}

func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	var source strings.Builder
	for _, dir := range []string{"aimx", "internal", "ops", "pipeline"} {
		_ = filepath.WalkDir(root+"/"+dir, func(path string, _ fs.DirEntry, _ error) error {
			if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				source.WriteString(readFile(t, path))
			}
			return nil
		})
	}
	rows := regexp.MustCompile("(?m)^\\| (?:`\\w+` )?\\| `([^`\"]+)`").FindAllStringSubmatch(readFile(t, root+"/docs/troubleshooting.md"), -1)
	for _, row := range rows {
		if !strings.Contains(source.String(), row[1]) {
			t.Errorf("no message says %q", row[1])
		}
	}
	if len(rows) < 20 {
		t.Errorf("only %d rows were read", len(rows))
	}
}
