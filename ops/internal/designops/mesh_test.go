//go:build aimdb

package designops_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fleet"
	"aimpipe/internal/rig"
	"aimpipe/ops"
)

var stations = []string{"alpha", "beta", "gamma"}

func TestAMeshIsDesignedBuiltAndChanged(t *testing.T) {
	sockets, broker := rig.Dir(t), rig.Mosquitto(t).Address
	socket := func(binary string) string { return filepath.Join(sockets, binary+".sock") }
	p := open(t, ops.Config{Connect: socket("weather-hub"), DiscoverDirs: []string{sockets}})
	p.confirm(p.Call("design", string(must(os.ReadFile("../../../examples/design-a-mesh.json")))).Is("proposal.findings", "[]").Is("proposal.cut", "")).OK()
	p.Call("generate", `{"mode":"project"}`).OK().Is("notes", "[]")

	const hubTasks = "weather-hub/src/tasks.rs"
	p.put(hubTasks, strings.Replace(p.get(hubTasks), "let _ = input;\n    None", `(input.celsius < 0.0).then(|| FrostValue { key: crate::serving::inputs()[0].into() })`, 1))
	for _, station := range stations {
		p.put("station-"+station+"/src/tasks.rs", strings.ReplaceAll(testdata("station.rs"), "STATION", station))
	}
	p.cargo(t, ".", "build")
	p.start(t, "weather-hub", socket("weather-hub"), "WEATHER_BROKER="+broker)
	for _, station := range stations {
		p.start(t, "station-"+station, socket("station-"+station), "MQTT_BROKER="+broker)
	}

	t.Run("readings arrive at the hub", func(t *testing.T) {
		for _, want := range [][3]string{
			{"temp.alpha", "celsius", "21.5"}, {"temp.gamma", "celsius", "30.0"}, {"humidity.beta", "percent", "80.0"},
			{"dew.beta", "celsius", "-2.0"}, {"frost", "key", `"dew.beta"`},
		} {
			p.eventually(t, "get_record", fmt.Sprintf(`{"record_name":%q}`, want[0]), want[1], want[2])
		}
	})
	t.Run("every binary is in sync", func(t *testing.T) {
		var members fleet.File
		for _, binary := range []string{"weather-hub", "station-alpha", "station-beta", "station-gamma"} {
			p.Call("validate_against_instance", fmt.Sprintf(`{"endpoint":%q,"wait":30}`, socket(binary))).
				Is("binary", `"`+binary+`"`).Is("in_sync", "true").Is("conflicts", "[]").Is("unchecked.#", "1")
			members.Instances = append(members.Instances, fleet.Member{Name: binary, Endpoint: endpointAt(t, socket(binary))})
		}
		p.Call("validate_against_instance", `{"binary":"station-alpha"}`).Is("in_sync", "false")
		open(t, ops.Config{Workspace: p.dir, Fleet: members, DiscoverDirs: []string{sockets}}).Call("validate_against_instance", `{}`).
			Is("in_sync", "true").Is("members.#.in_sync", "[true,true,true,true]")
	})
	t.Run("history and diagnose work on the hub", func(t *testing.T) {
		p.eventually(t, "history", `{"record_name":"temp.alpha","since":"1h","limit":2}`, "count", "2")
		p.Steps("inspect", `[{"op":"get_buffer_metrics","params":{"record_key":"temp.alpha"}},{"op":"diagnose"}]`).OK().Is("steps.1.note", "")
	})
	t.Run("the compiler reports no more than breaks named", p.testChangedMesh)
	t.Run("the old hub is out of sync", func(t *testing.T) {
		p.confirm(p.Steps("design", `[{"op":"propose_edit","params":{"table":"records.fields","name":"Humidity","item":"percent","set":{"name":"share"}}}]`)).OK()
		p.Call("validate_against_instance", `{"wait":30}`).Is("in_sync", "false").
			Is(`conflicts.#(severity=="warning")#.conflict_type`, `["task_mismatch","field_mismatch","field_mismatch"]`).Has("conflicts", "share", "probe")
	})
}

var quotedInRust = regexp.MustCompile("`(?:\\w+::)*(\\w+)`")

func (p project) testChangedMesh(t *testing.T) {
	proposed := p.Steps("design", `[{"op":"propose_edit","params":{"table":"records.fields","name":"Temperature","set":{"name":"probe","type":"Option<[u8; 6]>"}}},
		{"op":"propose_edit","params":{"table":"tasks","name":"watch_frost","set":{"name":"warn_of_frost"}}}]`)
	p.confirm(proposed).OK()
	p.Call("generate", `{"mode":"project"}`).Has("notes", "watch_frost_transform", "probe").
		Is("stale", `["station-alpha/src/tasks.rs","station-beta/src/tasks.rs","station-gamma/src/tasks.rs","weather-hub/src/tasks.rs"]`)
	named := strings.FieldsFunc(proposed.Get(`proposal.breaks.#(kind=="type")#.name`).Raw+proposed.Get(`proposal.breaks.#(kind=="function")#.message`).Raw,
		func(r rune) bool { return strings.ContainsRune(`[]",. `, r) })
	cargo, _ := rig.Cargo(t, p.dir, "build", "--keep-going", "--message-format=json")
	out, err := cargo.Output()
	var reported []string
	for line := range strings.Lines(string(out)) {
		message := gjson.Get(line, "message")
		if !message.Get("spans.0").Exists() {
			continue
		}
		names := quotedInRust.FindAllStringSubmatch(message.Get("message").Str, -1)
		if len(names) == 0 || slices.ContainsFunc(names, func(name []string) bool { return !slices.Contains(named, name[1]) && name[1] != "tasks" }) {
			t.Errorf("breaks names %v, and not: %s", named, message.Get("rendered").Str)
		}
		reported = append(reported, message.Get("code.code").Str)
	}
	// Each station lacks the field, and the hub lacks the renamed function.
	if slices.Sort(reported); err == nil || strings.Join(reported, " ") != "E0063 E0063 E0063 E0425" {
		t.Errorf("cargo gave %v and %v", err, reported)
	}
}

// testdata/released has two binaries, the one hub that the first release made of them, and a dependency of the user's.
func TestAReleasedProjectRegeneratesAndBuilds(t *testing.T) {
	const tasks, manifest = "greenhouse-hub/src/tasks.rs", "greenhouse-hub/Cargo.toml"
	socket := filepath.Join(rig.Dir(t), "hub.sock")
	p := open(t, ops.Config{Connect: socket})
	must(0, os.CopyFS(p.dir, os.DirFS("testdata/released")))
	p.put(statePath, p.get("state.toml"))
	p.Call("generate", `{"mode":"project"}`).OK().Is("stale", "[]").Has("kept", tasks).Has("notes", "still runs every task")
	if p.get(tasks) != testdata("released/"+tasks) || !strings.Contains(p.get(manifest), `itoa = "1"`) {
		t.Error("the user's files changed")
	}
	p.cargo(t, "greenhouse-hub", "build")
	if p.get("greenhouse-hub/Cargo.lock") == "" {
		t.Error("the hub no longer builds by itself")
	}
	p.start(t, "greenhouse-hub", socket, "MQTT_BROKER="+rig.Mosquitto(t).Address)
	p.eventually(t, "get_record", `{"record_name":"valve.south"}`, "open", "true")
	p.Call("validate_against_instance", `{}`).Is("in_sync", "true").Is("binary", "")
}

// testdata/released-workspace is as 69a2f0a generated it, with a task of the user's that asks crate::serving.
func TestAReleasedWorkspaceRegeneratesAndBuilds(t *testing.T) {
	const tasks = "tank-probe/src/tasks.rs"
	sockets, broker := rig.Dir(t), "MQTT_BROKER="+rig.Mosquitto(t).Address
	p := open(t, ops.Config{Connect: filepath.Join(sockets, "panel")})
	must(0, os.CopyFS(p.dir, os.DirFS("testdata/released-workspace")))
	p.put(statePath, p.get("state.toml"))
	p.put("tank-panel.db", "")
	p.Call("generate", `{}`).OK().Is("stale", "[]").Is("unchecked", "[]").Is("kept", `["`+tasks+`","tank-panel/src/tasks.rs"]`)
	p.Call("generate", `{"check":true}`).Is("stale", "[]").Is("unchecked", "[]")
	p.cargo(t, ".", "build")
	p.start(t, "tank-probe", filepath.Join(sockets, "probe"), broker)
	p.start(t, "tank-panel", filepath.Join(sockets, "panel"), broker)
	p.eventually(t, "get_record", `{"record_name":"level.north"}`, "name", `"\"level.north\""`)
	p.wantPrivate(t, "tank-panel.db")
}
