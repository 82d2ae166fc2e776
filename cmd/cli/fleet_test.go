package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/fleet"
	"aimpipe/internal/rig"
)

func TestABadFleetIsRefusedBeforeAnythingIsDialled(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		instance := aimxtest.Steady(t, "info")
		first := "[[instances]]\nname = 'gw1'\nendpoint = '" + instance.Endpoint() + "'\n\n"
		for text, says := range map[string]string{
			first + "[[instances]]\nname = 'gw2'\nendpont = '/b'":                    `line 7: there is no key "endpont"\n.*did you mean "endpoint"`,
			first + "[[instance]]\nname = 'gw2'":                                     `line 5: there is no key "instance"\n.*did you mean "instances"`,
			first + "[[instances]]\nName = 'gw2'":                                    `line 6: there is no key "Name"\n.*did you mean "name"`,
			first + "[[instances]]\nname = 'gw2'":                                    `line 5: an entry of instances lacks the key endpoint`,
			first + "[[instances]]\nname = 'gw1'\nendpoint = '/b'":                   `line 6: the name "gw1" is on line 2 too`,
			first + strings.Replace(first, "gw1", "gw2", 1):                          `line 7: gw2 has the endpoint of gw1`,
			first + "[[instances]]\nname = 2\nendpoint = '/b'":                       `line 6: name must be text`,
			first + "[[instances]]\nname = 'a/b'\nendpoint = '/b'":                   `line 6: "a/b" cannot be a name`,
			first + "[[instances]]\nname = 'b'\nendpoint = '/b'\ntags = 'x'":         `line 8: tags must be a list`,
			first + "[[instances]]\nname = 'b'\nendpoint = '/b'\ntags = ['x, y']":    `line 8: "x, y" cannot be a name or a tag`,
			first + "[[instances]]\nname = 'b'\nendpoint = '/b'\ntags = ['x\u00a0']": `line 8: "x\\u00a0" cannot be`,
			first + "[[instances]]\nname = 'b'\nendpoint = 'tcp://hub'":              `line 7: .*needs a host and a port`,
			first + "[[instances]]\nname = 'b'\nendpoint = '192.0.2.7:7000'":         `line 7: .*has no scheme`,
			first + "[[instances]]\nname = “b”":                                      `line 6: (?s:.*)straight quotes`,
			"version = 2\n" + first:                                                  `line 1: version cannot be 2\n.*reads version = 1`,
			"[instances]\nname = 'a'":                                                `line 1: instances must be a list`,
			"instances = []":                                                         `line 1: the fleet has no members`,
			"":                                                                       `line 1: the file lacks the key instances`,
			strings.Repeat("#", 1<<20+1):                                             `is over the limit of 1 MiB`,
		} {
			runInMemory(t, "", "check", "--fleet", rig.WriteFile(t, "fleet.toml", text)).mustBe(t, 3, `^AIMDB UNKNOWN - .*fleet.toml `+says)
		}
		runInMemory(t, "", "call", "--fleet", "gone.toml", "describe").mustBe(t, 2, `gone.toml: no such file`)
		if instance.Stats().PeakConnections > 0 {
			t.Error("a member was dialled")
		}
	})
}

func TestAFleetAsWindowsSavesIt(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		plain := "# Kühlhaus\n[[instances]]\nname = \"kühl 1\"\nendpoint = \"" + aimxtest.Steady(t, "info").Endpoint() + "\""
		crlf := strings.ReplaceAll(plain, "\n", "\r\n")
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
		for _, text := range []string{plain, "\ufeff" + crlf + "\r\n", utf16} {
			runInMemory(t, "", "call", "--fleet", rig.WriteFile(t, "fleet.toml", text), "get_record", "settings", "endpoint=kühl 1").mustBe(t, 0, `"level":"info"`)
		}
	})
}

// The example is of version 1, which every later release must read.
func TestTheExampleFleetOpens(t *testing.T) {
	file, err := fleet.ReadFile("../../examples/monitoring/fleet.toml", os.Getenv)
	const want = "[{gw1 tcp://192.0.2.7:7000 [north] } {gw2 unix:///run/aimdb/gw2.sock [north new] } {pump board serial:///dev/ttyACM0?baud=115200 [] }]"
	if got := fmt.Sprint(file.Instances); got != want {
		t.Errorf("got %s (%v)", got, err)
	}
}

func TestARelativeSocketIsBesideTheFleet(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		dir := aimxtest.Dir(t)
		aimxtest.Sim(t, sim.Config{Endpoint: "unix://" + filepath.Join(dir, "a.sock")})
		fleet := filepath.Join(dir, "fleet.toml")
		if err := os.WriteFile(fleet, []byte("instances = [{name = 'a', endpoint = 'a.sock'}]"), 0o600); err != nil {
			t.Fatal(err)
		}
		runInMemory(t, "", "call", "--fleet", fleet, "get_instance_info", "a").mustBe(t, 0, `"record_count":13`)
	})
}

func TestMembersGoByTheirNames(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		hung := aimxtest.Steady(t, "info")
		t.Cleanup(hung.Pause())
		onPort := aimxtest.Sim(t, sim.Config{Endpoint: "tcp://127.0.0.1:0"})
		fleet := rig.FleetFile(t, aimxtest.Steady(t, "info").Endpoint(), hung.Endpoint(), onPort.Endpoint(), "serial:///dev/none")
		inspect := func(steps string) gjson.Result {
			request := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"inspect","arguments":{"steps":[` + steps + "]}}}\n"
			return gjson.Parse(gjson.Get(runInMemory(t, request, "--fleet", fleet).stdout, "result.content.0.text").Str)
		}
		for steps, want := range map[string]string{
			`{"op":"discover_instances","select":"name,tags,reachable"}`: `[{"name":"gw1","tags":["odd"],"reachable":true},{"name":"gw2","tags":["even"],"reachable":false},` +
				`{"name":"gw3","tags":["odd"],"reachable":true},{"name":"gw4","tags":["even"],"reachable":null}]`,
			`{"op":"get_record","record_name":"app.settings","endpoint":"gw3","select":"alpha"}`:                                                                 `{"alpha":false}`,
			`{"op":"get_record","record_name":"app.settings","endpoint":"` + onPort.Endpoint() + `","select":"alpha"}`:                                           `{"alpha":false}`,
			`{"op":"discover_instances","tag":"odd"},{"op":"get_instance_info","each":"$prev","endpoint":"$item.endpoint"},{"op":"eval","expr":"$prev.#.label"}`: `["gw1","gw3"]`,
		} {
			if answer := inspect(steps); answer.Get("steps|@reverse|0.result").Raw != want {
				t.Errorf("%s gives %s", steps, answer.Raw)
			}
		}
	})
}

func TestARolloutSaysWhatItCouldNotJudge(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		expectations := rig.WriteFile(t, "expect.toml", "[[expect]]\nrecord = 'settings'\nholds = 'levl != 1'\n")
		runInMemory(t, "", "run", "rollout", "--fleet", rig.FleetFile(t, aimxtest.Steady(t, "info").Endpoint()), "--expect", expectations, "--allow-writes",
			"--set", "settle=0", "--set", "record_name=settings", "--set", `value:={"level":"debug"}`).mustBe(t, 1, `restored.*not judged: .*whether settings meets`)
	})
}

func TestOddOnesAndARollout(t *testing.T) {
	aimxtest.EachInMemory(t, aimxtest.Options{Scenario: "healthy"}, func(t *testing.T, first *aimxtest.Server) {
		if first.Transport != "unix" {
			return
		}
		second, lagging := first.Start(t, aimxtest.Options{Scenario: "healthy"}), first.Start(t, aimxtest.Options{})
		fleet := rig.FleetFile(t, first.Endpoint, second.Endpoint, lagging.Endpoint)
		run := func(args string) outcome {
			return runInMemory(t, "", append(strings.Fields("run --allow-writes --set record_name=app.settings "+args), "--fleet", fleet)...)
		}
		oddOnes := func(want string) {
			t.Helper()
			if got := run("odd_ones"); gjson.Get(got.stdout, "steps.2.result").Raw != want {
				t.Errorf("the odd ones are %+v, want %s", got, want)
			}
		}
		const rollout = `rollout --set settle=0 --set value:={"log_level":"debug"} `
		run(rollout+"--dry-run --set tag=even").mustBe(t, 0, `"dry_run":true`)
		oddOnes(`[]`)
		run(rollout).mustBe(t, 1, `"rolled_back":\[(\{[^}]*"restored"\},?){3}\].*"label":"gw3"`)
		oddOnes(`[]`)
		run(rollout+"--set tag=even").mustBe(t, 0, `"ok":true`)
		oddOnes(`[{"label":"gw2","path":"log_level","value":"debug","usual":"info","agree":2}]`)
		lagging.Stop()
		run(rollout).mustBe(t, 1, `nothing was changed`)
		oddOnes(`[{"label":"gw1","path":"log_level","value":"info","agree":0},{"label":"gw2","path":"log_level","value":"debug","agree":0}]`)
	})
}
