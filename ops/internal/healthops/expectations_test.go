package healthops_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

// expecting returns a client whose workspace has these expectations, each an inline table's keys.
func expecting(t *testing.T, endpoint string, entries ...string) *opstest.Client {
	workspace := t.TempDir()
	writeExpectations(t, workspace, "expect = [\n{"+strings.Join(entries, "},\n{")+"}]")
	return opstest.Connect(t, ops.Config{Connect: endpoint, Workspace: workspace, Timeout: 30 * time.Second})
}

func writeExpectations(t *testing.T, workspace, text string) string {
	path := filepath.Join(workspace, ".aimdb", "expect.toml")
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

// giving makes a source give the values in turn.
func giving(r sim.Record, values ...string) sim.Record {
	r.Source.Value = func(n int, _ time.Time) json.RawMessage { return json.RawMessage(values[n%len(values)]) }
	return r
}

func TestExpectations(t *testing.T) {
	type R = []sim.Record
	type S = []string
	flowing := func() sim.Record { return giving(ring("a", 64, 50*ms), `{"v":1}`, `{"v":2}`) }
	dead := func(key string) sim.Record { return inbound(stopping(ring(key, 64, 50*ms), 3)) }
	none := func(int64) bool { return false }
	cases := []struct {
		name           string
		records        R
		expect         S
		params, status string
		faults, says   S
	}{
		{name: "all is well", records: R{flowing(), derived("b", "a")}, expect: S{`record="#", every="5s", holds="v > 0", varies=["v"]`}},
		{name: "dead feed and its transforms", records: R{derived("c", "b"), derived("b", "a"), dead("a")},
			expect: S{`record="#", every="500ms", holds="v > 0", varies=["v"]`}, faults: S{"critical silent_record a"}, says: S{"mqtt://plant/a", "starves b, c"}},
		{name: "only the transform is expected", records: R{dead("a"), derived("b", "a"), derived("c", "a")}, params: `{"record_key":"b","look":"thorough"}`,
			expect: S{`record="b", every="500ms"`, `record="c", every="500ms"`}, faults: S{"critical silent_record a"}, says: S{"for b"}},
		{name: "the cause takes the worst severity", records: R{dead("a"), derived("b", "a")},
			expect: S{`record="a", every="500ms", severity="warning"`, `record="b", every="500ms"`}, faults: S{"critical silent_record a"}},
		{name: "a warning before the critical limit", records: R{dead("a")}, params: `{}`,
			expect: S{`record="a", every="500ms", severity="warning"`, `record="a", every="1h"`}, faults: S{"warning silent_record a"}},
		{name: "transform that should give", records: R{flowing(), passing(derived("b", "a"), none)},
			expect: S{`record="b", every="2s"`}, faults: S{"critical silent_record b"}, says: S{"check its logic"}},
		{name: "quiet wins over a pattern", records: R{flowing(), passing(derived("b", "a"), none)},
			expect: S{`record="*", every="5s", holds="v > 0"`, `record="b", quiet=true`}},
		{name: "quiet source that has ended", records: R{stopping(ring("a", 8, 100*ms), 20)}, expect: S{`record="a", quiet=true`}},
		{name: "two publishers of three", records: R{dead("a"), dead("b"), inbound(ring("c", 64, 50*ms))}, expect: S{`record="*", every="2s"`},
			faults: S{"critical silent_record a", "critical silent_record b"}, says: S{"other mqtt links receive"}},
		{name: "feed slower than expected", records: R{inbound(ring("a", 8, 4*time.Second))}, expect: S{`record="a", every="1s"`}, faults: S{"critical silent_record a"}},
		{name: "gaps shorter than the time between samples", records: R{inbound(ring("a", 8, 450*ms))}, params: `{"seconds":2}`,
			expect: S{`record="a", every="200ms"`}, faults: S{"critical silent_record a"}},
		{name: "broken transform of a slow input", records: R{ring("a", 8, 800*ms), passing(derived("b", "a"), none)},
			expect: S{`record="b", every="4s"`}, faults: S{"critical silent_record b"}},
		{name: "too short a look", records: R{dead("a")}, expect: S{`record="a", every="1h"`}, params: `{}`, status: "unknown or heard"},
		{name: "one bad value among good", records: R{giving(ring("a", 64, 50*ms), `{"v":1}`, `{"v":-9999}`), derived("b", "a")},
			expect: S{`record="*", holds="v > 0"`}, faults: S{"critical bad_value a"}, says: S{"-9999", "expect.toml line 2", "reaches b"}},
		{name: "null", records: R{giving(ring("a", 64, 50*ms), `{"v":null}`)}, expect: S{`record="a", holds="v > 0"`}, faults: S{"critical bad_value a"}},
		{name: "text among numbers", records: R{giving(ring("a", 64, 50*ms), `{"v":"ERR"}`, `{"v":1}`)}, expect: S{`record="a", holds="v > 0"`},
			faults: S{"critical bad_value a"}, says: S{"ERR"}},
		{name: "setting that is wrong", records: R{{Key: "a", Initial: json.RawMessage("7")}}, expect: S{`record="a", holds="value < 5"`}, faults: S{"critical bad_value a"}},
		{name: "frozen", records: R{buffered(sim.Latest, giving(ring("a", 1, 50*ms), `{"in":{"v":1},"n":1}`, `{"in":{"v":1},"n":2}`))},
			expect: S{`record="a", varies=["n", "in.v"]`}, faults: S{"critical frozen_value a"}, says: S{"in.v has stayed the same"}},
		{name: "frozen for less than is allowed", records: R{giving(ring("a", 64, 50*ms), `1`)}, params: `{}`,
			expect: S{`record="a", varies=["value"], frozen_after="1m"`}, status: "unknown", says: S{"frozen: needs seconds:6"}},
		{name: "misspelt field in holds", records: R{giving(ring("a", 64, 50*ms), `{"level":1}`)}, expect: S{`record="a", holds="levl > 0"`},
			status: "unknown", says: S{"expect.toml line 2", `did you mean \"level\"`}},
		{name: "misspelt field that cannot decide", records: R{giving(ring("a", 64, 50*ms), `{"level":1}`)}, expect: S{`record="a", holds="level > 0 || levl > 0"`},
			status: "unknown", says: S{"levl"}},
		{name: "misspelt field in varies", records: R{giving(ring("a", 64, 50*ms), `{"level":1}`)}, expect: S{`record="a", varies=["levl"]`},
			status: "unknown", says: S{`did you mean \"level\"`}},
		{name: "field that may be absent", records: R{flowing()}, expect: S{`record="a", holds="(fault ?? 0) == 0"`}},
		{name: "no condition", records: R{flowing()}, expect: S{`record="a", holds="v + 1"`}, status: "unknown", says: S{"true or false"}},
		{name: "mailbox", records: R{{Key: "a", Buffer: sim.Mailbox, Initial: json.RawMessage("1")}}, expect: S{`record="a", holds="value > 0"`},
			status: "unknown", says: S{"mailbox"}},
		{name: "remote access off", records: R{with(flowing(), func(r *sim.Record) { r.Hidden = true })}, expect: S{`record="a", holds="v > 0"`},
			status: "unknown", says: S{"remote access"}},
		{name: "one stray value and a for", records: R{giving(ring("a", 64, 50*ms), `4`, `4`, `4`, `85`, `4`, `4`, `4`, `4`, `4`)},
			expect: S{`record="a", holds="value < 8", for="300ms"`}},
		{name: "broken for long enough", records: R{giving(ring("a", 64, 50*ms), `9`)},
			expect: S{`record="a", holds="value < 8", for="5s", message="too warm"`}, faults: S{"critical bad_value a"}, says: S{"too warm: 9 breaks"}},
		{name: "several records", records: R{{Key: "state", Initial: json.RawMessage(`{"running":true}`)}, giving(ring("flow", 64, 50*ms), `{"lpm":0}`)},
			expect: S{`record=["state", "flow"], holds="!running || lpm > 1", severity="Warning"`}, faults: S{"warning bad_value state"}, says: S{"with flow = "}},
		{name: "several records that agree", records: R{{Key: "state", Initial: json.RawMessage(`{"running":true}`)}, giving(ring("flow", 64, 50*ms), `{"lpm":5}`)},
			expect: S{`record=["state", "flow"], holds="!running || lpm > 1"`}},
		{name: "misspelt field of several records", records: R{{Key: "state", Initial: json.RawMessage(`{"running":false}`)}, giving(ring("flow", 64, 50*ms), `{"lpm":5}`)},
			expect: S{`record=["state", "flow"], holds="!running || lmp > 1"`}, status: "unknown", says: S{"lmp"}},
		{name: "missing", records: R{{Key: "tank.level"}}, expect: S{`record="tank.levl"`, `record="tank.levl", every="1s"`, `record="pump.*", optional=true`},
			faults: S{"critical missing_record tank.levl"}, says: S{`did you mean \"tank.level\"`}},
	}
	eachWireWithCases(t, func(t *testing.T, wire string) {
		for _, c := range cases {
			for _, counters := range []bool{true, false} {
				t.Run(fmt.Sprintf("%s, counters %t", c.name, counters), func(t *testing.T) {
					onFakeClock(t, func(t *testing.T) {
						instance := aimxtest.Sim(t, sim.Config{Wire: wire, Records: c.records, NoCounters: !counters, Uptime: 10 * time.Second})
						answer := run(expecting(t, instance.Endpoint(), c.expect...), step("diagnose", cmp.Or(c.params, `{"look":"thorough"}`)))
						answer.Has("steps.0.result", c.says...)
						// AimX 1.0 gives the time of the last value.
						if c.status == "" || c.status == "unknown or heard" && wire == "1.0" {
							wantFaults(t, answer, c.faults...)
						} else {
							answer.Is("steps.0.result.status", `"unknown"`)
						}
					})
				})
			}
		}
	})
}

func TestTheExampleFindsOneOfEachKindInTheDemo(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		c := opstest.Connect(t, ops.Config{Demo: true, ExpectFile: "../../../examples/monitoring/expect.toml", Timeout: 30 * time.Second})
		found := faults(run(c, step("diagnose", `{"look":"thorough"}`)))
		slices.Sort(found)
		want := []string{"critical slow_consumer work.jobs", "warning bad_value app.settings", "warning frozen_value sensor.temp",
			"warning missing_record boiler.*", "warning silent_record alarm.unset"}
		if !slices.Equal(found, want) {
			t.Errorf("the faults are %q", found)
		}
	})
}

func TestExpectationsOfTheApplication(t *testing.T) {
	eachPeer(t, aimxtest.Options{Scenario: "stopped"}, func(t *testing.T, server *aimxtest.Server, _ *opstest.Client) {
		c := expecting(t, server.Endpoint, `record="sensor.*", every="1s"`, `record="app.settings", holds="alpha"`, `record="work.jobs", varies=["n"]`)
		settled(t, c, "critical silent_record sensor.temp", "critical bad_value app.settings")
	})
}

func TestABadFileIsRefusedWithItsLine(t *testing.T) {
	t.Parallel()
	const entry = "[[expect]]\nrecord = 'a'\n"
	for text, want := range map[string]string{
		"":                                     "line 1: the file lacks the key expect",
		"expect = []":                          "line 1: the file has no expectation",
		"version = 2\n" + entry:                "line 1: version",
		"[[expects]]\nrecord = 'a'":            `line 1: there is no key "expects"`,
		entry + "evry = '1s'":                  `line 3: there is no key "evry"`,
		entry + "every = 10":                   "line 3: every must be text",
		entry + "every = '10'":                 `line 3: every cannot be "10"`,
		entry + "every = ''":                   `line 3: every cannot be ""`,
		entry + "every = '0s'":                 `line 3: every cannot be "0s"`,
		entry + "every = '1s'\nevery = '2s'":   "line 4: ",
		entry + "every = '1s'\nquiet = true":   "line 4: quiet allows any silence",
		entry + "holds = 'v >'":                "line 3: in ",
		entry + "holds = ''":                   "line 3: in ",
		entry + "holds = 'v > $prev'":          "line 3: a $reference",
		entry + "varies = 'v'":                 "line 3: varies must be a list",
		entry + "varies = []":                  "line 3: varies names no field",
		entry + "varies = ['v', 'v']":          `line 3: varies has "v" twice`,
		entry + "varies = ['v[']":              "line 3: ",
		entry + "frozen_after = '1s'":          "line 3: frozen_after needs varies",
		entry + "for = '1s'":                   "line 3: for needs holds",
		entry + "clears = 'v < 1'":             "line 3: clears needs holds",
		entry + "holds = 'v'\nfor = '5'":       `line 4: for cannot be "5"`,
		entry + "holds = 'v'\nclears = 'v <'":  "line 4: in ",
		entry + "fixed = true\nvaries = ['v']": "line 3: fixed forbids",
		entry + "tag = ''":                     "line 3: tag is empty",
		"[[expect]]\nrecord = []":              "line 2: record is empty",
		entry + "severity = 'warn'":            `line 3: severity cannot be "warn"`,
		entry + "[[expect]]\nevery = '1s'":     "line 3: an entry of expect lacks the key record",
		entry + "[[expect]]\nrecord = ''":      "line 4: record is empty",
	} {
		_, err := ops.Open(ops.Config{ExpectFile: writeExpectations(t, t.TempDir(), text)})
		if err == nil || !strings.Contains(err.Error(), "expect.toml "+want) {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}

func TestAServerReadsTheWorkspacesFileAsItIsNow(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		workspace := t.TempDir()
		instance := aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "a", Initial: json.RawMessage("1")}}})
		c := opstest.Connect(t, ops.Config{Connect: instance.Endpoint(), Workspace: workspace, Timeout: 30 * time.Second})
		diagnose := func() opstest.Answer { return run(c, step("diagnose", `{"seconds":0.1}`)) }
		wantFaults(t, diagnose())
		writeExpectations(t, workspace, "\ufeff[[expect]]\r\nrecord = 'b'\r\n")
		wantFaults(t, diagnose(), "critical missing_record b")
		writeExpectations(t, workspace, "[[expect]]\nrecords = 'a'\n")
		diagnose().Is("steps.0.error.code", `"invalid"`).Has("steps.0.error.hint", `did you mean "record"`)
	})
}

func TestADraftIsPassedByAllThatItWasLearntFrom(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		const odd = "a \"b\"\n# [[c]]"
		plantAt := func(level int, more ...sim.Record) string {
			tank := ring("tank", 64, 50*ms)
			tank.Source.Value = func(n int, _ time.Time) json.RawMessage {
				return fmt.Appendf(nil, `{"n":%d,"mixed":%d,"id":7,"pipe":{"flow rate":%d.5}}`, n, n/(1+n%2), level+n%3)
			}
			records := append(more, tank, stopping(ring(odd, 8, time.Hour), 1), ring("rare", 8, time.Hour), sim.Record{Key: "setting", Initial: json.RawMessage("1")})
			return aimxtest.Sim(t, sim.Config{Wire: wire, Records: records, Uptime: time.Second}).Endpoint()
		}
		endpoints := []string{plantAt(20), plantAt(200, ring("extra", 64, 50*ms))}
		draft, err := learn(t, 3*time.Second, endpoints...)
		if err != nil {
			t.Fatal(err)
		}
		for part, wanted := range map[string]bool{
			"holds = \"pipe.`flow rate` >= -400 && pipe.`flow rate` <= 600\"": true, "varies = [\"pipe.`flow rate`\"]": true, "optional": false, "record = \"extra\"\ntag = \"" + endpoints[1]: true,
			"record = \"rare\"\n# 0 values show no pace": true, "mixed": false, "id >=": false, "setting": false, "\nquiet": false,
		} {
			if strings.Contains(draft, part) != wanted {
				t.Errorf("having %q is not %t of\n%s", part, wanted, draft)
			}
		}
		for _, endpoint := range endpoints {
			c := opstest.Connect(t, ops.Config{Connect: endpoint, ExpectFile: writeExpectations(t, t.TempDir(), draft), Timeout: 30 * time.Second})
			wantFaults(t, run(c, step("diagnose", `{"look":"thorough"}`)))
		}
	})
}

func TestADraftSaysThatItsRunWasNotHealthy(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		instance := aimxtest.Sim(t, lightDemo("3.0"))
		draft, err := learn(t, time.Second, instance.Endpoint())
		if err != nil || !strings.Contains(draft, "was not healthy: slow_consumer work.jobs") {
			t.Errorf("%v with\n%s", err, draft)
		}
		if _, err := learn(t, time.Second, instance.Endpoint(), instance.Endpoint()+".gone"); err == nil {
			t.Error("a draft passed over an instance that is down")
		}
	})
}
