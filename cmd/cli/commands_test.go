package cli

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rig"
)

func TestCommandLine(t *testing.T) {
	t.Chdir(t.TempDir())
	const echoInput = `[{"op":"eval","params":{"expr":"$input"}}]`
	for _, c := range []struct {
		args, stdin string
		code        int
		says        string
	}{
		{"--version", "", 0, "aimpipe "},
		{"--help", "", 0, "Examples:"},
		{"call --demo get_record record_name=data.wide", "", 0, `"big":18446744073709551615`},
		{"call get_record record_name=app.settings select=alpha --demo", "", 0, `"result":{"alpha":false}`},
		{"call --demo wait seconds=0", "", 0, `"result":true`},
		{"call diff a=5 b:=5", "", 0, `"from":"5","to":5`},
		{"call diff a=$prev b=x=y", "", 0, `"from":"$prev","to":"x=y"`},
		{"call --demo get_record record_name=sensor.tmp", "", 1, `"code":"not_found"`},
		{"call list_records", "", 1, `"code":"unreachable"`},
		{"call --demo reset_buffer_metrics", "", 2, "--allow-writes"},
		{"call --demo --allow-writes --public reset_buffer_metrics", "", 2, "--public"},
		{"call get_rekord", "", 2, "get_record"},
		{"call get_record one two", "", 2, "not an assignment"},
		{"call --demo get_record app.settings select=alpha", "", 0, `"result":{"alpha":false}`},
		{"call --demo diagnose seconds=0.1 no.such", "", 1, `"code":"not_found"`},
		{"call eval 1==1", "", 0, `"result":true`},
		{"call get_rekord app.settings", "", 2, "get_record"},
		{"call set_record --help", "", 0, "aimpipe call [flags] set_record RECORD_NAME value=..."},
		{"call set_record --help", "", 0, `set_record record_name=app.settings 'value:={"log_level":"debug"}' merge:=true`},
		{"call wach --help", "", 2, `did you mean "watch"`},
		{"call diff a=@- b=x", "\ufeffline\n", 0, `"from":"line\n"`},
		{"call diff a:=@- b:=1", "\xff\xfe2\x00\r\x00\n\x00", 0, `"from":2,"to":1`},
		{"call diff a=@gone.txt b=1", "", 2, `'a:="@..."'`},
		{"call diff a=@- b=1", "\xff", 2, "not UTF-8"},
		{"call diff a=caf\xe9 b=1", "", 2, "not UTF-8"},
		{"run --demo drift", "", 0, `"in_sync":true`},
		{"run --demo helth", "", 2, `did you mean \"health\"`},
		{"call --demo drain_record sensor.temp", "", 0, "starts afresh"},
		{"call --demo --allow-writes --dry-run set_record app.settings merge=true value:={\"alpha\":true}", "", 0, `"dry_run":true`},
		{"run --demo --allow-writes --rollback -", `[{"op":"set_record","record_name":"app.settings","merge":true,"value":{"alpha":true}},{"op":"assert","expr":"false"}]`, 1, `"outcome":"restored"`},
		{"call describe --format junit", "", 2, "json, csv"},
		{"call describe --format csv --json", "", 2, "contradict"},
		{"call diff a:={ b=1", "", 2, "not JSON"},
		{"call diff a=1 a=2", "", 2, "given twice"},
		{"call", "", 2, "needs an op"},
		{"run - --set a=1 --set b:=[1.0] --set c=${x}", echoInput, 0, `"result":{"a":"1","b":[1.0],"c":"${x}"}`},
		{"run -", `[{"op":"eval","params":{"expr":"$input.a"}}]`, 2, "--set"},
		{"run -", "[[steps]]\nop = 'assert'\nexpr = 'false'", 1, `"code":"assertion"`},
		{"run -", "{", 2, "stdin: line 1"},
		{"run --demo -", `[{"op":"get_record","each":["app.settings","x"],"record_name":"$item"}]`, 1, `"errors"`},
		{"run --demo --budget 10 -", `{"budget":10,"steps":["describe"]}`, 0, `"runbook":"trend"`},
		{"run gone.json", "", 2, "gone.json"},
		{"run", "", 2, "one file"},
		{"rnu", "", 2, `did you mean "run"`},
		{"--allow-write", "", 2, `did you mean "--allow-writes"`},
		{"--timeout 5", "", 2, "such as 5s"},
		{"--timeout 0s", "", 2, "above zero"},
		{"--budget 20001", "", 2, "limit of 20000"},
		{"--tools all", "", 2, "composite, strict or classic"},
		{"--log-level loud", "", 2, "debug, info"},
		{"--connect mqtt://x", "", 2, "unknown scheme"},
		{"--max-memory 128", "", 2, "32MiB or more"},
		{"--max-memory lots", "", 2, "such as 256MiB"},
		{"--dry-run", "", 2, "only for aimpipe run and aimpipe call"},
		{"call --dry-run=${careful} describe", "", 2, "did not fill in"},
		{"call --demo --allow-writes --dry-run= reset_buffer_metrics", "", 2, "--dry-run is empty"},
		{"call --demo --allow-writes --audit= reset_buffer_metrics", "", 2, "--audit is empty"},
		{"call --connect /a.sock --connect /b.sock list_records", "", 1, `overrides" setting=--connect value=/a.sock`},
		{"call --workspace ${workspaceFolder} save_memory entry=x", "", 1, `the workspace is set to \"${workspaceFolder}\"`},
		{"call --workspace ${workspaceFolder} get_architecture", "", 0, `"exists":false`},
		{"config cursor --connect serial:///dev/none", "", 0, `"serial:///dev/none"`},
		{"config cursor --connect serial:///dev/none?heap=4KiB", "", 0, `"serial:///dev/none?heap=4KiB"`},
		{"--demo --connect x.sock", "", 2, "give one"},
		{"--allow-endpoint plant:1", "", 2, "tcp://HOST:PORT"},
		{"--audit ${log}", "", 2, "did not fill in"},
		{"--public=${shared}", "", 2, "did not fill in"},
		{"--set a=1", "", 2, "only for aimpipe run"},
		{"--http nowhere", "", 2, "HOST:PORT"},
		{"--http :0", "", 2, "AIMPIPE_HTTP_TOKEN"},
		{"config claude", "", 2, "claude-desktop"},
	} {
		rig.InMemory(t, func(t *testing.T) {
			got := runProgram(t, c.stdin, strings.Fields(c.args)...)
			if got.code != c.code || !strings.Contains(got.stdout+got.stderr, c.says) {
				t.Errorf("aimpipe %s gives %.600s, want exit %d and %s", c.args, fmt.Sprint(got), c.code, c.says)
			}
		})
	}
}

func TestExampleLists(t *testing.T) {
	wanted := map[string][2]string{
		"writable-values.json": {"steps.1.result.#.item.record_key", `["sys.status","app.settings"]`},
		"guarded-write.json":   {"steps.4.result", `{"max_connections":200}`},
		"most-dropped.json":    {"steps.0.result.0.record_key", `"work.jobs"`},
		"why-it-lags.json":     {"steps.1.result.#.item.record_key", `["work.jobs"]`},
		"what-changed.json":    {`steps.3.result.#(path=="uptime_s").path`, `"uptime_s"`},
		"trend.toml":           {"[steps.1.result].#(max>20)#|#", "1"},
		"design-a-mesh.json":   {"proposal.findings", "[]"},
		"design-a-system.json": {"[proposal.proposal_id].#", "1"},
	}
	files, _ := filepath.Glob("../../examples/*.*[ln]")
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			rig.InMemory(t, func(t *testing.T) {
				path, _ := filepath.Abs(file)
				got, want := runProgram(t, "", "run", "--demo", "--allow-writes", "--workspace", t.TempDir(), path), wanted[filepath.Base(file)]
				if got.code != 0 || want[0] == "" || gjson.Get(got.stdout, want[0]).Raw != want[1] {
					t.Errorf("%+v, want %s at %s", got, want[1], want[0])
				}
			})
		})
	}
	if len(files) != len(wanted) {
		t.Errorf("the examples are %v", files)
	}
}
