package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
)

// steady is an instance in which diagnose finds nothing, however loaded the machine is.
func steady(t testing.TB, level string) *sim.Instance {
	return aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "settings", Writable: true, Initial: json.RawMessage(`{"level":"` + level + `"}`)}}})
}

func writeFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// fleetOf writes a fleet whose members are gw1, gw2, ..., tagged odd and even.
func fleetOf(t testing.TB, endpoints ...string) string {
	var text strings.Builder
	for i, endpoint := range endpoints {
		fmt.Fprintf(&text, "[[instances]]\nname = 'gw%d'\nendpoint = '%s'\ntags = ['%s']\n", i+1, endpoint, []string{"odd", "even"}[i%2])
	}
	return writeFile(t, "fleet.toml", text.String())
}

func (got outcome) mustBe(t *testing.T, code int, pattern string) {
	t.Helper()
	if got.code != code || !regexp.MustCompile(pattern).MatchString(got.stdout+got.stderr) {
		t.Errorf("exit %d with\n%.2000s%.1000s\nwant exit %d and %s", got.code, got.stdout, got.stderr, code, pattern)
	}
}

func TestCheck(t *testing.T) {
	t.Parallel()
	healthy, gone := steady(t, "info").Endpoint(), filepath.Join(aimxtest.Dir(t), "gone.sock")
	places := strings.NewReplacer("HEALTHY", healthy, "GONE", gone, "HUNGDIR", filepath.Dir(strings.TrimPrefix(hungInstance(t), "unix://")),
		"FOUNDDIR", filepath.Dir(strings.TrimPrefix(healthy, "unix://")), "FLEET", fleetOf(t, healthy, gone, steady(t, "debug").Endpoint()))
	for _, c := range []struct {
		args, stdin string
		code        int
		says        string
	}{
		{"check --connect HEALTHY", "", 0, `^AIMDB OK - no fault in 1 instance; no expectations were given\n`},
		{"check --discover-dir FOUNDDIR", "", 0, `^AIMDB OK - no fault in 1 instance`},
		{"check --demo", "", 2, `^AIMDB CRITICAL - slow_consumer work.jobs: `},
		{"check --connect GONE", "", 2, `^AIMDB CRITICAL - unreachable: .*gone.sock`},
		{"check", "", 3, `^AIMDB UNKNOWN - no instance was found in `},
		{"check --discover-dir FOUNDDIR --discover-dir HUNGDIR", "", 3, `^AIMDB UNKNOWN - no answer from .*hung.sock`},
		{"check --fleet FLEET", "", 2, `^AIMDB CRITICAL - 1 of 3 instances not ok; gw2: unreachable: .*\ngw1: ok\n(?s:.*)gw3: ok\n`},
		{"check --fleet FLEET --tag odd", "", 0, `^AIMDB OK - no fault in 2 instances`},
		{"check --fleet FLEET --connect gw3", "", 0, `^AIMDB OK - no fault in 1 instance.*\ngw3: ok`},
		{"check --fleet FLEET --connect HEALTHY", "", 2, `1 of 3 instances`},
		{"check --fleet FLEET --format json", "", 2, `^\{"status":"critical",.*"name":"gw2",.*"kind":"unreachable"`},
		{"check --fleet FLEET --format prometheus", "", 2, `aimdb_up\{instance_name="gw1"\} 1\naimdb_up\{instance_name="gw2"\} 0\n`},
		{"check --fleet FLEET --tag od", "", 3, `^AIMDB UNKNOWN - no member of .*fleet.toml has the tag "od"\n.*did you mean "odd"`},
		{"check --fleet FLEET --connect gw33", "", 3, `has no member "gw33"\n.*did you mean "gw3"`},
		{"check --fleet FLEET --set tag=od health", "", 3, `did you mean "odd"`},
		{"check --fleet FLEET --public", "", 3, `no fleet`},
		{"check --tag odd", "", 3, `--fleet FILE`},
		{"check --fleet=", "", 3, `--fleet is empty`},
		{"--fleat x check", "", 3, `^AIMDB UNKNOWN - (?s:.*)did you mean "--fleet"`},
		{"check --timeout 5", "", 3, `^AIMDB UNKNOWN - `},
		{"check --seconds 0", "", 3, `from 0.1 to 3600`},
		{"check --format csv", "", 3, `text, json, junit, prometheus`},
		{"check --format prometheus --tag odd", "", 3, `aimdb_check_status 3\n(?s:.*)no fleet`},
		{"check --workspace GONE --connect HEALTHY", "", 3, `the workspace cannot be read`},
		{"check --expect GONE --connect HEALTHY", "", 3, `gone.sock: no such file`},
		{"check --connect= --discover-dir FOUNDDIR", "", 3, `--connect is empty`},
		{"check --connect ${GW} --discover-dir FOUNDDIR", "", 3, `--connect is empty, or holds a`},
		{"check --expect= --connect HEALTHY", "", 3, `--expect is empty`},
		{"check --state GONE/state --connect HEALTHY", "", 3, `^AIMDB UNKNOWN - .*gone.sock`},
		{"check --learn 1 --connect GONE", "", 3, `^aimpipe: .*cannot connect`},
		{"check --learn 1 health", "", 3, `^aimpipe: --learn judges nothing`},
		{"check --seconds 2 health", "", 3, `not for a list`},

		{"check --connect HEALTHY health", "", 0, `^AIMDB OK - no fault in 2 steps`},
		{"check --demo health", "", 2, `^AIMDB CRITICAL - .*slow_consumer work.jobs`},
		{"check --fleet FLEET health", "", 2, `^AIMDB CRITICAL - .*step 2 \(diagnose\): unreachable: gw2: `},
		{"check --fleet FLEET --set record_name=settings --set tag=odd odd_ones", "", 1, `^AIMDB WARNING - .*gw1 has "info" in level, and no value is the usual one`},
		{"check --demo --fleet demo --set record_name=app.settings --set tag=north odd_ones", "", 1, `gw2 has "debug" in log_level, where 2 have "info"`},
		{"check --demo drift", "", 0, `^AIMDB OK`},
		{"check -", `[{"op":"assert","expr":"false || false"}]`, 2, `^AIMDB CRITICAL - assertion: [^|]*$`},
		{"check -", `{"steps":[{"op":"assert","expr":"true"}],"continue":true}`, 3, `no field "continue"`},
		{"check -", `[{"op":"asert"}]`, 3, `did you mean "assert"`},
		{"check --connect GONE health", "", 2, `step 2 \(diagnose\): critical\n  critical unreachable: unix:[^ ]* cannot connect[^\n]*\n$`},
		{"check --format junit health", "", 2, `name="step 2 \(diagnose\)"[^>]*>\s*<skipped>`},
		{"check --demo -", `[{"steps":[{"op":"diagnose"}]}]`, 3, `findings of diagnose are not shown, and no assert follows`},
		{"check --demo -", `[{"op":"diagnose"},{"op":"eval","expr":"$prev.status"}]`, 3, `no assert follows`},
		{"check --demo -", `[{"op":"diagnose"},{"op":"assert","expr":"$prev.status == 'critical'"}]`, 0, `^AIMDB OK`},
		{"check --demo -", `[{"op":"diagnose","where":"kind == 'bad_value'"}]`, 2, `^AIMDB CRITICAL - a fault that the step's where`},
		{"check --demo -", `[{"op":"diagnose","select":"kind"}]`, 2, `select has left out the severity`},
		{"check helth", "", 3, `did you mean "health"`},
		{"check gone.json", "", 3, `gone.json`},

		{"run health", "", 1, `no instance was found`},
		{"run health --discover-dir HUNGDIR", "", 1, `no instance was found.*hung.sock`},
		{"run health --connect GONE --discover-dir FOUNDDIR", "", 1, `"errors":.*"unreachable"`},
		{"run health --fleet FLEET", "", 1, `"label":"gw2","code":"unreachable"`},
	} {
		t.Run(c.args, func(t *testing.T) {
			t.Parallel()
			finish(t, command(t, strings.Fields(places.Replace(c.args))...), c.stdin).mustBe(t, c.code, c.says)
		})
	}
}

func TestAListDoesNotPassOnAWatchThatWasCutShort(t *testing.T) {
	t.Parallel()
	instance := aimxtest.Sim(t, sim.Config{})
	go func() {
		for instance.Stats().PeakSubscriptions == 0 && t.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		time.Sleep(time.Second) // a watch with no value fails outright, which the test allows too
		instance.Close()
	}()
	const list = `[{"op":"watch","record_name":"sensor.temp","seconds":8},{"op":"assert","expr":"$prev.count >= 0"}]`
	if got := finish(t, command(t, "check", "--connect", instance.Endpoint(), "--timeout", "2s", "-"), list); got.code < 2 {
		t.Errorf("got %+v", got)
	}
}

func TestAHungAndAMissingGatewayAreOneFindingEach(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, kind rig.Kind) {
		hung, missing := kind.Plant(t, rig.PlantOptions{}), kind.Plant(t, rig.PlantOptions{NoCounters: true, NoPersistence: true})
		fleet := fleetOf(t, hung.TCP, missing.Unix)
		check := func(timeout string) outcome {
			return finish(t, command(t, "check", "--fleet", fleet, "--timeout", timeout, "--seconds", "0.5"), "")
		}
		hung.Pause()
		missing.Stop()
		check("1s").mustBe(t, 2, `^AIMDB CRITICAL - 2 of 2 .*\ngw1: critical\n  critical unreachable: .*no reply.*\ngw2: critical\n  critical unreachable: .*refused.*\n$`)
		hung.Resume()
		missing.Restart()
		if got := check("30s"); strings.Contains(got.stdout, "unreachable") || !strings.Contains(got.stdout, "\ngw2: ") {
			t.Errorf("after recovery: %s", got.stdout)
		}
	})
}

func TestTheWorkspacesExpectationsAreReadBeforeAnythingIsDialled(t *testing.T) {
	t.Parallel()
	instance := steady(t, "info")
	check := func(expectations string) outcome {
		c := command(t, "check", "--discover-dir", filepath.Dir(strings.TrimPrefix(instance.Endpoint(), "unix://")))
		if err := os.CopyFS(c.Dir, fstest.MapFS{".aimdb/expect.toml": {Data: []byte("[[expect]]\nrecord = 'settings'\n" + expectations)}}); err != nil {
			t.Fatal(err)
		}
		return finish(t, c, "")
	}
	check("evry = '1s'").mustBe(t, 3, `expect.toml line 3: (?s:.*)did you mean "every"`)
	if instance.Stats().PeakConnections > 0 {
		t.Error("the instance was dialled")
	}
	check(`holds = "level == 'info'"`).mustBe(t, 0, `^AIMDB OK - no fault in 1 instance\n`)
	check(`holds = "level == 'debug'"`).mustBe(t, 2, `^AIMDB CRITICAL - bad_value settings`)
	check("holds = \"level == 'debug'\"\nseverity = 'warning'").mustBe(t, 1, `^AIMDB WARNING - bad_value settings`)
}

// TestFromLearningToAnOutage goes the way of docs/monitoring.md.
func TestFromLearningToAnOutage(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, kind rig.Kind) {
		plant := kind.Plant(t, rig.PlantOptions{})
		fleet, state := fleetOf(t, plant.TCP), filepath.Join(t.TempDir(), "state.json")
		learnt := finish(t, command(t, "check", "--fleet", fleet, "--learn", "3"), "")
		learnt.mustBe(t, 0, `record = "tank.level"`)
		expectations := writeFile(t, "expect.toml", learnt.stdout)
		check := func() outcome {
			return finish(t, command(t, "check", "--fleet", fleet, "--expect", expectations, "--state", state), "")
		}
		check().mustBe(t, 0, `^AIMDB OK`)
		if !strings.Contains(readFile(t, state), "tank.level") {
			t.Error("the state was not kept")
		}
		plant.StopPublisher("tank.level")
		eventually(t, "the silence to be found", func() bool { return strings.HasPrefix(check().stdout, "AIMDB CRITICAL - silent_record tank.level") })
		plant.StartPublisher("tank.level")
		eventually(t, "a green check", func() bool { return check().code == 0 })
	})
}

func TestACheckTakesABoardForASmallOne(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, kind rig.Kind) {
		board := kind.Board(t, rig.BoardOptions{})
		for _, args := range [][]string{{"--connect", board.Endpoint}, {"--connect", board.Endpoint, "health"}, {"--fleet", fleetOf(t, board.Endpoint)}} {
			got := finish(t, command(t, append([]string{"check", "--timeout", "30s"}, args...)...), "")
			if board.View().Panicked || strings.Contains(got.stdout, "unreachable") || !strings.HasPrefix(got.stdout, "AIMDB ") {
				t.Fatalf("%v gives %+v, and the board has %+v", args, got, board.View())
			}
		}
	})
}
