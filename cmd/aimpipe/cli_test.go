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

func TestCommandLine(t *testing.T) {
	t.Parallel()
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
		{"call get_record oops", "", 2, "not an assignment"},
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
		{"call --connect /a.sock --connect /b.sock list_records", "", 1, `overrides" setting=--connect value=/a.sock`},
		{"call --workspace ${workspaceFolder} save_memory entry=x", "", 1, `the workspace is set to \"${workspaceFolder}\"`},
		{"call --workspace ${workspaceFolder} get_architecture", "", 0, `"exists":false`},
		{"config cursor --connect serial:///dev/none", "", 0, `"serial:///dev/none?baud=115200&heap=10KiB"`},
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
		got := finish(t, command(t, strings.Fields(c.args)...), c.stdin)
		if got.code != c.code || !strings.Contains(got.stdout+got.stderr, c.says) {
			t.Errorf("aimpipe %s gives %.600v, want exit %d and %s", c.args, got, c.code, c.says)
		}
	}
}

// The settings that config prints must start a server from another folder and another environment.
func TestConfigStartsAServer(t *testing.T) {
	t.Parallel()
	dir := aimxtest.Dir(t)
	aimxtest.Sim(t, sim.Config{Endpoint: "unix://" + filepath.Join(dir, "a.sock")})
	for name, member := range map[string]string{"claude-desktop": "mcpServers", "claude-code": "mcpServers", "vscode": "servers", "cursor": "mcpServers"} {
		config := command(t, "config", name, "--allow-writes", "--timeout", "9s")
		config.Dir, config.Env = dir, append(os.Environ(), "AIMDB_CONNECT=a.sock", "AIMDB_TOKEN=s3cret")
		printed := finish(t, config, "")
		if printed.code != 0 || strings.Contains(printed.stdout+printed.stderr, "s3cret") {
			t.Fatalf("%s: %+v", name, printed)
		}
		entry := gjson.Get(printed.stdout, member+".aimpipe")
		var args []string
		for arg := range entry.Get("args").Values() {
			args = append(args, arg.Str)
		}
		if answer := connect(t, entry.Get("command").Str, nil, args...).call("mutate", `{"steps":[{"op":"reset_buffer_metrics"}]}`); !answer.Get("ok").Bool() {
			t.Errorf("%s: %s", name, answer.Raw)
		}
	}
}

func TestExampleLists(t *testing.T) {
	t.Parallel()
	wanted := map[string][2]string{
		"writable-values.json": {"steps.1.result.#.item.record_key", `["sys.status","app.settings"]`},
		"guarded-write.json":   {"steps.4.result", `{"max_connections":200}`},
		"most-dropped.json":    {"steps.0.result.0.record_key", `"work.jobs"`},
		"why-it-lags.json":     {"steps.1.result.#.item.record_key", `["work.jobs"]`},
		"what-changed.json":    {`steps.3.result.#(path=="uptime_s").path`, `"uptime_s"`},
		"trend.toml":           {"[steps.1.result].#(max>20)#|#", "1"},
		"design-a-system.json": {"[proposal.proposal_id].#", "1"},
	}
	files, _ := filepath.Glob(root + "/examples/*.*[ln]")
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			path, _ := filepath.Abs(file)
			got, want := finish(t, command(t, "run", "--demo", "--allow-writes", "--workspace", t.TempDir(), path), ""), wanted[filepath.Base(file)]
			if got.code != 0 || want[0] == "" || gjson.Get(got.stdout, want[0]).Raw != want[1] {
				t.Errorf("%+v, want %s at %s", got, want[1], want[0])
			}
		})
	}
	if len(files) != len(wanted) {
		t.Errorf("the examples are %v", files)
	}
}

func TestYourOwnOp(t *testing.T) {
	t.Parallel()
	if lines := strings.Count(readFile(t, root+"/examples/custom-op/main.go"), "\n"); lines >= 40 {
		t.Errorf("the example has %d lines", lines)
	}
	program, env := build(t, "examples/custom-op"), []string{"AIMDB_CONNECT=" + aimxtest.Sim(t, sim.Config{}).Endpoint()}
	c := connect(t, program, env)
	answer := c.call("inspect", `{"steps":[{"op":"describe","params":{"target":"record_size"}},{"op":"list_records","where":"record_key == 'cmd.seen'"},
		{"op":"record_size","each":"$prev","params":{"record_name":"$item.record_key"}}]}`)
	if got := answer.Get("[steps.0.result.params.required,steps.0.result.result.type,steps.2.result.0.result]").Raw; got != `[["record_name"],"integer",15]` {
		t.Errorf("got %s in %s", got, answer.Raw)
	}
	piped := exec.Command(program)
	piped.Env = env
	got := finish(t, piped, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`+"\n"+
		`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"record_size","arguments":{}}}`+"\n")
	if !strings.Contains(got.stdout, "record_size(record_name)") || !strings.Contains(got.stdout, "record_name is missing") {
		t.Errorf("the op is not listed or not checked: %+v", got)
	}
}
