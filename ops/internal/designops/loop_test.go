//go:build aimdb

package designops_test

import (
	"cmp"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"aimpipe/ops"
)

// startHub builds the project's hub against AimDB's published crates, and runs it until the test ends.
func (p project) startHub(t *testing.T, name, socket string) {
	target := must(filepath.Abs(cmp.Or(os.Getenv("CARGO_TARGET_DIR"), "../../../.cache/cargo")))
	cargo := exec.CommandContext(t.Context(), "cargo", "build", "--quiet", "--ignore-rust-version", "--target-dir", target)
	cargo.Dir = filepath.Join(p.dir, name)
	cargo.Env = append(os.Environ(), "CARGO_PROFILE_DEV_DEBUG=false", "CARGO_INCREMENTAL=0")
	if out, err := cargo.CombinedOutput(); err != nil {
		t.Fatalf("cargo build: %v\n%s", err, out)
	}
	broker := must(net.Listen("tcp", "127.0.0.1:0")) // it never answers, and the hub runs without it
	hub := exec.CommandContext(t.Context(), filepath.Join(target, "debug", name))
	hub.Env, hub.Stderr = []string{"AIMDB_SOCKET=" + socket, "MQTT_BROKER=" + broker.Addr().String(), "RUST_LOG=warn"}, t.Output()
	must(0, hub.Start())
	t.Cleanup(func() {
		_ = hub.Wait() // the end of the test has killed it
		broker.Close()
	})
	for deadline := time.Now().Add(time.Minute); p.Call("get_instance_info", `{}`).IsError; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the hub does not answer")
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
	dir := must(os.MkdirTemp("", "loop")) // t.TempDir is too long for a socket
	t.Cleanup(func() { os.RemoveAll(dir) })
	socket := filepath.Join(dir, "hub.sock")

	p := open(t, ops.Config{Connect: socket, AllowWrites: true})
	p.confirm(p.Call("design", example()).Is("proposal.findings", "[]")).OK()
	p.Call("generate", `{"mode":"project"}`).OK().Is("written.#", "6")
	p.startHub(t, "garden-hub", socket)
	p.Call("validate_against_instance", `{}`).OK().Is("in_sync", "true").Is("conflicts", "[]").Is("unchecked.#", "1")

	p.Call("set_record", `{"record_name":"target.south","value":{"percent":32.5}}`).OK()
	empty := open(t, ops.Config{Connect: socket})
	empty.confirm(empty.Steps("design", `[{"op":"propose_import"}]`)).OK()
	if got, want := empty.keysAndBuffers(), p.keysAndBuffers(); !slices.Equal(got, want) || len(got) != 7 {
		t.Errorf("imported %q, designed %q", got, want)
	}
	empty.Call("get_architecture", `{}`).Is(`state.records.#(name=="Target").fields.#.name`, `["percent"]`)

	p.confirm(p.Steps("design", `[{"op":"propose_edit","params":{"table":"records.connectors","name":"Rain","index":0,"set":{"url":"knx://1/0/7"}}},
		{"op":"propose_add_connector","params":{"record_name":"Target","description":"","protocol":"mqtt","direction":"outbound","url":"mqtt://t"}}]`)).OK()
	p.Call("validate_against_instance", `{}`).Is(`conflicts.#(conflict_type=="connector_mismatch")#.record_key`, `["target.north","target.south","weather.rain"]`)
}
