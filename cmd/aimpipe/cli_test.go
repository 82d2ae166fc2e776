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

func TestYourOwnOp(t *testing.T) {
	t.Parallel()
	if lines := strings.Count(readFile(t, root+"/examples/custom-op/main.go"), "\n"); lines >= 40 {
		t.Errorf("the example has %d lines", lines)
	}
	program, env := build(t, "examples/custom-op"), []string{"AIMDB_CONNECT=" + aimxtest.Sim(t, sim.Config{}).Endpoint()}
	c := connect(t, program, env, "--discover-dir", t.TempDir())
	answer := c.call("inspect", `{"steps":[{"op":"describe","params":{"target":"record_size"}},{"op":"list_records","where":"record_key == 'cmd.seen'"},
		{"op":"record_size","each":"$prev","params":{"record_name":"$item.record_key"}}]}`)
	if got := answer.Get("[steps.0.result.params.required,steps.0.result.result,steps.2.result.0.result]").Raw; got != `[["record_name"],"integer",15]` {
		t.Errorf("got %s in %s", got, answer.Raw)
	}
	halt := exec.Command(program, "call", "--allow-writes", "--audit", "/dev/stdout", "halt", "cmd.parked")
	halt.Env = env
	if got := finish(t, halt, ""); got.code != 0 || !strings.Contains(got.stdout, `"op":"halt","target":"unix://`) {
		t.Errorf("the write gives %+v", got)
	}
	piped := exec.Command(program)
	piped.Env = env
	got := finish(t, piped, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`+"\n"+
		`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"record_size","arguments":{}}}`+"\n")
	if !strings.Contains(got.stdout, "record_size(record_name)") || !strings.Contains(got.stdout, "record_name is missing") {
		t.Errorf("the op is not listed or not checked: %+v", got)
	}
}
