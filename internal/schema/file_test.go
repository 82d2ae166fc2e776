package schema

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"aimpipe/internal/fault"
)

type rules struct {
	Rules []struct {
		Record   []string `toml:"record" single:"true" doc:"Name a record."`
		Severity string   `toml:"severity,omitempty" enum:"warning,critical"`
		Tags     []string `toml:"tags,omitempty"`
	} `toml:"rule"`
	Origin string // not a key of the file
}

func TestReadFile(t *testing.T) {
	for entry, want := range map[string]string{
		`record = "a"`:                        `{[a]  []} true`,
		`record = ["a", "b"]`:                 `{[a b]  []} true`,
		"record = 'a'\nseverity = 'WARNING'":  `{[a] warning []} true`,
		"record = 'a'\nseverity = 'bad'":      `line 3: severity cannot be "bad"; write one of warning, critical`,
		"record = 'a'\ntags = 'x'":            `line 3: tags must be a list, not the text "x"`,
		"record = 'a'\n\nseverty = 'warning'": `line 4: there is no key "severty"; did you mean "severity"?`,
		"record = [\n1]":                      `line 3: an entry of record must be text`,
		"severity = 'warning'":                `line 1: an entry of rule lacks the key record; Name a record.`,
		"record = 'a":                         `line 2: `,
	} {
		path := filepath.Join(t.TempDir(), "rules.toml")
		if err := os.WriteFile(path, []byte("[[rule]]\n"+entry), 0o600); err != nil {
			t.Fatal(err)
		}
		var read rules
		var got string
		if _, err := ReadFile(path, &read); err != nil {
			got = fault.Full(err)
		} else {
			got = fmt.Sprint(read.Rules[0], read.Rules[0].Tags == nil)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", entry, got, want)
		}
	}
}
