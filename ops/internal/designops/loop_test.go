//go:build aimdb

package designops_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"aimpipe/internal/rig"
	"aimpipe/ops"
)

// cargo runs in a folder of the project, against AimDB's published crates.
func (p project) cargo(t *testing.T, dir string, args ...string) ([]byte, error) {
	cargo := exec.CommandContext(t.Context(), "cargo", append(args, "--quiet", "--ignore-rust-version", "--target-dir", targetDir())...)
	cargo.Dir, cargo.Stderr = filepath.Join(p.dir, dir), t.Output()
	cargo.Env = append(os.Environ(), "CARGO_PROFILE_DEV_DEBUG=false", "CARGO_INCREMENTAL=0")
	return cargo.Output()
}

func targetDir() string {
	return must(filepath.Abs(cmp.Or(os.Getenv("CARGO_TARGET_DIR"), "../../../.cache/cargo")))
}

// start runs a program that cargo has built, until the test ends.
func (p project) start(t *testing.T, name, socket string, env ...string) {
	program := exec.CommandContext(t.Context(), filepath.Join(targetDir(), "debug", name))
	program.Dir, program.Env, program.Stderr = p.dir, append(env, "AIMDB_SOCKET="+socket, "RUST_LOG=warn"), t.Output()
	must(0, program.Start())
	t.Cleanup(func() { _ = program.Wait() }) // the end of the test has killed it
	p.eventually(t, "get_instance_info", fmt.Sprintf(`{"endpoint":%q}`, socket), "protocol_version", `"3.0"`)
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
	p.Call("generate", `{"mode":"project"}`).OK().Is("written.#", "7")
	must(p.cargo(t, "garden-hub", "build"))
	p.start(t, "garden-hub", socket, "MQTT_BROKER="+rig.Mosquitto(t))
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
