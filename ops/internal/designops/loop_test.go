//go:build aimdb

package designops_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"aimpipe/internal/rig"
	"aimpipe/ops"
)

// cargo runs in a folder of the project, against AimDB's published crates. A warning fails the test.
func (p project) cargo(t *testing.T, dir string, args ...string) {
	t.Helper()
	cargo, _ := rig.Cargo(t, filepath.Join(p.dir, dir), args...)
	if out, err := cargo.CombinedOutput(); err != nil || strings.Contains(string(out), "warning") {
		t.Fatalf("%s gave %v:\n%s", cargo, err, out)
	}
}

// program is a generated program that runs.
type program struct {
	command *exec.Cmd
	logPath string
}

func (p project) command(t *testing.T, name string, env ...string) *exec.Cmd {
	_, programs := rig.Cargo(t, p.dir)
	command := exec.CommandContext(t.Context(), filepath.Join(programs, name))
	command.Dir, command.Env = p.dir, env
	return command
}

// start runs a program that cargo has built, until it is killed or the test ends.
func (p project) start(t *testing.T, name, socket string, env ...string) program {
	t.Helper()
	running := program{p.command(t, name, append(env, "AIMDB_SOCKET="+socket)...), filepath.Join(t.TempDir(), "log")}
	log := must(os.Create(running.logPath))
	defer log.Close()
	running.command.Stderr = log
	must(0, running.command.Start())
	t.Cleanup(func() {
		running.kill()
		if t.Failed() {
			t.Logf("%s logged:\n%s", name, running.log())
		}
	})
	p.eventually(t, "get_instance_info", fmt.Sprintf(`{"endpoint":%q}`, socket), "protocol_version", `"3.0"`)
	return running
}

func (p program) kill() {
	_ = p.command.Process.Kill() // it may have been killed before
	_ = p.command.Wait()
}

func (p program) log() string { return string(must(os.ReadFile(p.logPath))) }

func (p program) awaitLog(t *testing.T, text string) {
	t.Helper()
	rig.Eventually(t, "the log has "+text, func() bool { return strings.Contains(p.log(), text) })
}

// eventually repeats a call until its answer has that value.
func (p project) eventually(t *testing.T, op, params, path, want string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		answer := p.Steps("inspect", fmt.Sprintf(`[{"op":%q,"params":%s}]`, op, params))
		if answer.Get("steps.0.result."+path).Raw == want {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s %s never gave %s at %s: %s", op, params, want, path, answer.Raw)
		}
	}
}

// keysAndBuffers lists what a design would show of itself on an instance.
func (p project) keysAndBuffers() (keys []string) {
	for record := range p.Call("get_architecture", `{}`).OK().Get("state.records").Values() {
		for variant := range record.Get("key_variants").Values() {
			keys = append(keys, record.Get("name").Str+" "+record.Get("key_prefix").Str+variant.Str+" "+record.Get("buffer").Str+" "+record.Get("capacity").Raw)
		}
	}
	slices.Sort(keys)
	return keys
}

func TestFromDesignToInstanceAndBack(t *testing.T) {
	socket := filepath.Join(rig.Dir(t), "hub.sock")
	p := open(t, ops.Config{Connect: socket, AllowWrites: true})
	p.confirm(p.Call("design", example()).Is("proposal.findings", "[]")).OK()
	p.Call("generate", `{"mode":"project"}`).OK().Is("stale", "[]")
	p.cargo(t, "garden-hub", "build")
	p.start(t, "garden-hub", socket, "MQTT_BROKER="+rig.Mosquitto(t).Address)
	p.Call("validate_against_instance", `{"wait":0}`).OK().Is("in_sync", "true").Is("conflicts", "[]").Has("unchecked.1", "Moisture, Target, Rain, Watering")

	p.Call("set_record", `{"record_name":"target.south","value":{"percent":32.5}}`).OK()
	empty := open(t, ops.Config{Connect: socket})
	empty.confirm(empty.Steps("design", `[{"op":"propose_import"}]`)).OK()
	if got, want := empty.keysAndBuffers(), p.keysAndBuffers(); !slices.Equal(got, want) || len(got) != 7 {
		t.Errorf("imported %q, designed %q", got, want)
	}
	empty.Call("get_architecture", `{}`).Is(`state.records.#(name=="Target").fields.#.name`, `["percent"]`).
		Is(`state.records.#(name=="Rain").connectors`, `[{"protocol":"mqtt","direction":"inbound","url":"mqtt://weather/{variant}"}]`)

	p.confirm(p.Steps("design", `[{"op":"propose_edit","params":{"table":"records.connectors","name":"Rain","index":0,"set":{"url":"knx://1/0/7"}}},
		{"op":"propose_add_connector","params":{"record_name":"Target","description":"","protocol":"mqtt","direction":"outbound","url":"mqtt://t"}}]`)).OK()
	p.Call("validate_against_instance", `{}`).Is(`conflicts.#(conflict_type=="connector_mismatch")#.record_key`, `["target.north","target.south","weather.rain"]`)
}

func TestACopyOfARealApplicationGrantsTheSameRights(t *testing.T) {
	sockets := rig.Dir(t)
	original, generated := filepath.Join(sockets, "original"), filepath.Join(sockets, "generated")
	application := must(rig.StartProcess(must(rig.Application("aimdb-app-v2")), "--socket", original))
	defer application.Close()
	must(application.ReadLine()) // which it writes once it listens

	p := open(t, ops.Config{Connect: original, DiscoverDirs: []string{sockets}})
	p.confirm(p.propose(`{"op":"propose_import"}`, edit(`{"table":"project","set":{"name":"copy"}}`))).OK()
	p.Call("generate", `{"mode":"project"}`).OK().Is("stale", "[]")
	p.cargo(t, "copy-hub", "build")
	p.start(t, "copy-hub", generated, "MQTT_BROKER="+rig.Mosquitto(t).Address)
	writable := func(socket string) (keys []string) {
		for key := range p.Call("list_records", fmt.Sprintf(`{"endpoint":%q}`, socket)).OK().Get("#(writable==true)#.record_key").Values() {
			keys = append(keys, key.Str)
		}
		return slices.Sorted(slices.Values(keys))
	}
	if want, got := writable(original), writable(generated); len(want) != 4 || !slices.Equal(got, want) {
		t.Errorf("clients may write %q, and in the original %q", got, want)
	}
	for _, socket := range []string{original, generated} {
		p.Steps("inspect", fmt.Sprintf(`[{"op":"get_record","params":{"endpoint":%q,"record_name":"internal.hidden"}}]`, socket)).
			Is("steps.0.error.code", `"denied"`)
	}
}
