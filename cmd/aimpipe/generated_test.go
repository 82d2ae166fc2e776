//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheckGenerated(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	run := func(args, stdin string) outcome {
		return finish(t, command(t, append(strings.Fields(args), "--workspace", dir)...), stdin)
	}
	edit := func(name, old, now string) {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(strings.Replace(readFile(t, path), old, now, 1)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	run("check generated", "").mustBe(t, 2, `no design`)
	run("run -", `[{"op":"propose_edit","params":{"table":"project","set":{"name":"farm"}}},
		{"op":"propose_add_record","params":{"name":"Level","description":"","buffer":"Mailbox","key_variants":["tank"]}},
		{"op":"resolve_proposal","params":{"proposal_id":"$prev.proposal_id","resolution":"confirm"}},{"op":"generate","params":{"mode":"project"}}]`).mustBe(t, 0, ``)
	run("check generated", "").mustBe(t, 0, `^AIMDB OK`)
	edit(".aimdb/state.toml", `"tank"`, `"well"`)
	run("check generated", "").mustBe(t, 2, `(?s)^AIMDB CRITICAL.*farm-common/src/schema.rs.*farm-hub/src/lib.rs`)
	run("call generate", "").mustBe(t, 0, ``)
	run("check generated", "").mustBe(t, 0, `^AIMDB OK`)
	edit("farm-hub/src/lib.rs", "@generated", "mine, once")
	run("check generated", "").mustBe(t, 3, `(?s)^AIMDB UNKNOWN.*farm-hub/src/lib.rs`)
}
