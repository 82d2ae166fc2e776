//go:build unix

package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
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
