//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
)

// underLimit runs the command through a shell that first sets a limit, such as -f 1.
func underLimit(c *exec.Cmd, limit string) *exec.Cmd {
	c.Args = append([]string{"sh", "-c", "ulimit " + limit + ` && exec "$0" "$@"`}, c.Args...)
	c.Path = "/bin/sh"
	return c
}

func TestAFullDiskSpoilsNoAuditLine(t *testing.T) {
	t.Parallel()
	instance := aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "r", Writable: true}}})
	file := filepath.Join(t.TempDir(), "audit.jsonl")
	set := func(value string) *exec.Cmd {
		return command(t, "call", "--connect", instance.Endpoint(), "--allow-writes", "--audit", file, "set_record", "record_name=r", "value="+value)
	}
	finish(t, set("first"), "")
	full := finish(t, underLimit(set(strings.Repeat("x", 2000)), "-f 1"), "")
	if !strings.Contains(full.stdout, "audit line could not be written") || instance.Stats().Sets != 1 {
		t.Errorf("on a full disk: %+v, after %d sets", full, instance.Stats().Sets)
	}
	finish(t, set("second"), "")
	// A power cut leaves a line that nobody takes back.
	if err := os.WriteFile(file, []byte(readFile(t, file)+`{"time":`), 0o600); err != nil {
		t.Fatal(err)
	}
	finish(t, set("third"), "")
	var got []string
	for line := range strings.Lines(readFile(t, file)) {
		if gjson.Valid(line) {
			line = gjson.Get(line, "change.to").Str + " " + gjson.Get(line, "outcome").Str
		}
		got = append(got, strings.TrimSpace(line))
	}
	if want := `first applied|second applied|{"time":|third applied`; strings.Join(got, "|") != want {
		t.Errorf("the lines are %q, want %s", got, want)
	}
}
