package cli

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
)

func (got outcome) mustBe(t *testing.T, code int, pattern string) {
	t.Helper()
	if got.code != code || !regexp.MustCompile(pattern).MatchString(got.stdout+got.stderr) {
		t.Errorf("exit %d with\n%.2000s%.1000s\nwant exit %d and %s", got.code, got.stdout, got.stderr, code, pattern)
	}
}

// runInMemory runs the program on the test's own network, and so on its clock.
func runInMemory(t *testing.T, stdin string, args ...string) outcome {
	return testProcess{stdin: stdin, dial: rig.Dialer(t)}.run(t, args...)
}

func folderOf(instance *sim.Instance) string {
	return filepath.Dir(strings.TrimPrefix(instance.Endpoint(), "unix://"))
}

// places starts the instances that the cases of TestCheck name.
func places(t *testing.T) *strings.Replacer {
	healthy, hung, gone := aimxtest.Steady(t, "info"), aimxtest.Steady(t, "info"), filepath.Join(aimxtest.Dir(t), "gone.sock")
	t.Cleanup(hung.Pause())
	demo := aimxtest.Sim(t, sim.Config{Records: slices.DeleteFunc(sim.Demo(), func(r sim.Record) bool { return r.Key != "work.jobs" })})
	return strings.NewReplacer("HEALTHY", healthy.Endpoint(), "GONE", gone, "HUNGDIR", folderOf(hung), "FOUNDDIR", folderOf(healthy),
		"LAGGING", demo.Endpoint(), "FLEET", rig.FleetFile(t, healthy.Endpoint(), gone, aimxtest.Steady(t, "debug").Endpoint()))
}

func TestCheck(t *testing.T) {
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
		{"check --discover-dir FOUNDDIR --discover-dir HUNGDIR", "", 3, `^AIMDB UNKNOWN - no answer from .*sock`},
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
		{"check --since 1h --seconds 2", "", 3, `--since judges the past`},
		{"check --since lately --connect HEALTHY", "", 3, `^AIMDB UNKNOWN - .*--since.*lately`},
		{"check --connect ws://user:s3cret@127.0.0.1:1/ws", "", 3, `^AIMDB UNKNOWN - `},
		{"check --connect ws://127.0.0.1:1/ws?token=s3cret", "", 3, `^AIMDB UNKNOWN - `},
		{"check --seconds 2 health", "", 3, `not for a list`},

		{"check --connect HEALTHY health", "", 0, `^AIMDB OK - no fault in 2 steps`},
		{"check --connect LAGGING health", "", 2, `^AIMDB CRITICAL - .*slow_consumer work.jobs`},
		{"check --fleet FLEET health", "", 2, `^AIMDB CRITICAL - .*step 2 \(diagnose\): unreachable: gw2: `},
		{"check --fleet FLEET --set record_name=settings --set tag=odd odd_ones", "", 1, `^AIMDB WARNING - .*gw1 has "info" in level, and no value is the usual one`},
		{"check --demo --fleet demo --set record_name=app.settings --set tag=north odd_ones", "", 1, `gw2 has "debug" in log_level, where 2 have "info"`},
		{"check --demo drift", "", 0, `^AIMDB OK`},
		{"check -", `[{"op":"assert","expr":"false || false"}]`, 2, `^AIMDB CRITICAL - assertion: [^|]*$`},
		{"check -", `{"steps":[{"op":"assert","expr":"true"}],"continue":true}`, 3, `no field "continue"`},
		{"check -", `[{"op":"asert"}]`, 3, `did you mean "assert"`},
		{"check --connect GONE health", "", 2, `step 2 \(diagnose\): critical\n  critical unreachable: unix:[^ ]* cannot connect[^\n]*\n$`},
		{"check --format junit health", "", 2, `name="step 2 \(diagnose\)"[^>]*>\s*<skipped>`},
		{"check --connect LAGGING -", `[{"steps":[{"op":"diagnose"}]}]`, 3, `findings of diagnose are not shown, and no assert follows`},
		{"check --connect LAGGING -", `[{"op":"diagnose"},{"op":"eval","expr":"$prev.status"}]`, 3, `no assert follows`},
		{"check --connect LAGGING -", `[{"op":"diagnose"},{"op":"assert","expr":"$prev.status == 'critical'"}]`, 0, `^AIMDB OK`},
		{"check --connect LAGGING -", `[{"op":"diagnose","where":"kind == 'bad_value'"}]`, 2, `^AIMDB CRITICAL - a fault that the step's where`},
		{"check --connect LAGGING -", `[{"op":"diagnose","select":"kind"}]`, 2, `select has left out the severity`},
		{"check helth", "", 3, `did you mean "health"`},
		{"check gone.json", "", 3, `gone.json`},

		{"run health", "", 1, `no instance was found`},
		{"run health --discover-dir HUNGDIR", "", 1, `no instance was found.*sock`},
		{"run health --connect GONE --discover-dir FOUNDDIR", "", 1, `"errors":.*"unreachable"`},
		{"run health --fleet FLEET", "", 1, `"label":"gw2","code":"unreachable"`},
	} {
		t.Run(c.args, func(t *testing.T) {
			rig.InMemory(t, func(t *testing.T) {
				got := runInMemory(t, c.stdin, strings.Fields(places(t).Replace(c.args))...)
				got.mustBe(t, c.code, c.says)
				if strings.Contains(got.stdout+got.stderr, "s3cret") {
					t.Errorf("the secret is shown in %+v", got)
				}
			})
		})
	}
}

func TestAListDoesNotPassOnAWatchThatWasCutShort(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		instance := counting(t, 100*time.Millisecond)
		time.AfterFunc(2*time.Second, func() { _ = instance.Close() })
		const list = `[{"op":"watch","record_name":"count","seconds":8},{"op":"assert","expr":"$prev.count >= 0"}]`
		runInMemory(t, list, "check", "--connect", instance.Endpoint(), "-").
			mustBe(t, 3, `^AIMDB UNKNOWN - 2 of 2 steps not ok; step 1 \(watch\): not judged: what its result lacks, since it was cut short\n`)
	})
}

// expecting writes expectations, each an inline table's keys.
func expecting(t testing.TB, entries ...string) string {
	return rig.WriteFile(t, "expect.toml", "expect = [\n{"+strings.Join(entries, "},\n{")+"}]")
}

func TestACheckThatCannotSettleAllStillEndsReportsAndRemembers(t *testing.T) {
	for name, signalAfter := range map[string]time.Duration{"SIGTERM after 8 s": 8 * time.Second, "left alone": time.Hour} {
		t.Run(name, func(t *testing.T) {
			rig.InMemory(t, func(t *testing.T) {
				instance := aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "rare"}, {Key: "level", Initial: json.RawMessage("9")}}})
				state := filepath.Join(t.TempDir(), "state.json")
				args := []string{"check", "--connect", instance.Endpoint(), "--state", state,
					"--expect", expecting(t, `record="rare", every="10m"`, `record="level", holds="value < 5", severity="warning"`)}
				check := func() outcome {
					signal, cancel := context.WithTimeout(t.Context(), signalAfter)
					defer cancel()
					return testProcess{dial: rig.Dialer(t), signal: signal}.run(t, args...)
				}
				start := time.Now()
				check().mustBe(t, 1, `^AIMDB WARNING - bad_value level(?s:.*)not judged: whether rare keeps its every`)
				if took := time.Since(start); took > min(signalAfter+time.Second, 30*time.Second) {
					t.Errorf("the check took %s", took)
				}
				time.Sleep(10 * time.Minute)
				check().mustBe(t, 2, `^AIMDB CRITICAL - silent_record rare: .* gave nothing in 10m`)
			})
		})
	}
}

func TestAnInstanceThatTheStateKnowsCannotVanish(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		stays, goes, state := aimxtest.Steady(t, "info"), aimxtest.Steady(t, "info"), filepath.Join(t.TempDir(), "state.json")
		check := func(folders ...*sim.Instance) outcome {
			args := []string{"check", "--state", state}
			for _, instance := range folders {
				args = append(args, "--discover-dir", folderOf(instance))
			}
			return runInMemory(t, "", args...)
		}
		check(stays, goes).mustBe(t, 0, `no fault in 2 instances`)
		_ = goes.Close()
		for range 2 {
			check(stays, goes).mustBe(t, 2, `^AIMDB CRITICAL - 1 of 2 .*`+folderOf(goes)+`.*unreachable(?s:.*)last seen at`)
		}
		check(stays).mustBe(t, 0, `no fault in 1 instance`)
	})
}

func TestADraftOfUnlikeMembersHoldsEachToItsOwnRecords(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		having := func(key string) string {
			record := sim.Record{Key: key, Buffer: sim.Ring, Source: &sim.Source{Period: 200 * time.Millisecond}}
			return aimxtest.Sim(t, sim.Config{Records: []sim.Record{record}}).Endpoint()
		}
		fleet := rig.FleetFile(t, having("tank"), having("boiler"))
		draft := runInMemory(t, "", "check", "--fleet", fleet, "--learn", "5")
		draft.mustBe(t, 0, `record = "tank"\ntag = "gw1"\nevery(?s:.*)record = "boiler"\ntag = "gw2"\nevery`)
		file := rig.WriteFile(t, "expect.toml", draft.stdout)
		runInMemory(t, "", "check", "--fleet", fleet, "--expect", file).mustBe(t, 0, `^AIMDB OK`)
		runInMemory(t, "", "check", "--fleet", rig.FleetFile(t, having("tank"), having("other")), "--expect", file).mustBe(t, 2, `gw2: missing_record boiler`)
		runInMemory(t, "", "check", "--fleet", rig.FleetFile(t, having("tank")), "--expect", file).mustBe(t, 3, `no member of the fleet has the tag or name "gw2"`)
		runInMemory(t, "", "check", "--connect", having("tank"), "--expect", file).mustBe(t, 3, `--fleet FILE`)
	})
}

func TestForAndClearsLastFromCheckToCheck(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		instance := aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "level", Initial: json.RawMessage("4")}}})
		args := []string{"check", "--connect", instance.Endpoint(), "--state", filepath.Join(t.TempDir(), "state.json"),
			"--expect", expecting(t, `record="level", holds="value < 8", for="8m", clears="value < 6"`)}
		for _, step := range []struct {
			value string
			code  int
		}{{"4", 0}, {"9", 3}, {"4", 0}, {"9", 3}, {"9", 3}, {"9", 2}, {"7", 2}, {"5", 0}} {
			if err := instance.Produce("level", step.value); err != nil {
				t.Fatal(err)
			}
			runInMemory(t, "", args...).mustBe(t, step.code, `^AIMDB`)
			time.Sleep(5 * time.Minute)
		}
	})
}

func TestAHungAndAMissingGatewayAreOneFindingEach(t *testing.T) {
	rig.EachInMemory(t, func(t *testing.T, kind rig.Kind) {
		hung, missing := kind.Plant(t, rig.PlantOptions{}), kind.Plant(t, rig.PlantOptions{NoCounters: true, NoPersistence: true})
		fleet := rig.FleetFile(t, hung.TCP, missing.Unix)
		check := func(timeout string) outcome {
			return runInMemory(t, "", "check", "--fleet", fleet, "--timeout", timeout, "--seconds", "0.5")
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
	rig.InMemory(t, func(t *testing.T) {
		instance := aimxtest.Steady(t, "info")
		check := func(expectations string) outcome {
			t.Chdir(t.TempDir())
			if err := os.CopyFS(".", fstest.MapFS{".aimdb/expect.toml": {Data: []byte("[[expect]]\nrecord = 'settings'\n" + expectations)}}); err != nil {
				t.Fatal(err)
			}
			return runProgram(t, "", "check", "--seconds", "0.1", "--discover-dir", folderOf(instance))
		}
		check("evry = '1s'").mustBe(t, 3, `expect.toml line 3: (?s:.*)did you mean "every"`)
		if instance.Stats().PeakConnections > 0 {
			t.Error("the instance was dialled")
		}
		check(`holds = "level == 'info'"`).mustBe(t, 0, `^AIMDB OK - no fault in 1 instance\n`)
		check(`holds = "level == 'debug'"`).mustBe(t, 2, `^AIMDB CRITICAL - bad_value settings`)
		check("holds = \"level == 'debug'\"\nseverity = 'warning'").mustBe(t, 1, `^AIMDB WARNING - bad_value settings`)
	})
}

// TestFromLearningToAnOutage goes the way of docs/monitoring.md.
func TestFromLearningToAnOutage(t *testing.T) {
	rig.EachInMemory(t, func(t *testing.T, kind rig.Kind) {
		plant := kind.Plant(t, rig.PlantOptions{})
		fleet, state := rig.FleetFile(t, plant.TCP), filepath.Join(t.TempDir(), "state.json")
		learnt := runInMemory(t, "", "check", "--fleet", fleet, "--learn", "3")
		learnt.mustBe(t, 0, `record = "tank.level"`)
		expectations := rig.WriteFile(t, "expect.toml", learnt.stdout)
		check := func() outcome {
			return runInMemory(t, "", "check", "--fleet", fleet, "--expect", expectations, "--state", state)
		}
		check().mustBe(t, 0, `^AIMDB OK`)
		if !strings.Contains(readFile(t, state), "tank.level") {
			t.Error("the state was not kept")
		}
		plant.StopPublisher("tank.level")
		rig.Eventually(t, "the silence to be found", func() bool { return strings.HasPrefix(check().stdout, "AIMDB CRITICAL - silent_record tank.level") })
		plant.StartPublisher("tank.level")
		rig.Eventually(t, "a green check", func() bool { return check().code == 0 })
	})
}
