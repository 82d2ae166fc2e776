package live_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	members "aimpipe/internal/fleet"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
	"aimpipe/pipeline"
)

const limits = `
[[expect]]
record = "limits"
holds = "high <= 200"

[[expect]]
record = "limits"
holds = "low < high"

[[expect]]
record = "limits"
holds = "high <= 150"
tag = "gw3"

[[expect]]
record = "limits"
holds = "low > 0"
severity = "warning"
`

// guarded is a fleet of three, gw1 to gw3, whose record limits has those expectations.
type guarded struct {
	*opstest.Client
	expectFile, audit string
}

func onGuardedFleet(t *testing.T, initial string, test func(*testing.T, guarded)) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		dir := t.TempDir()
		g := guarded{expectFile: filepath.Join(dir, ".aimdb", "expect.toml"), audit: filepath.Join(dir, "audit")}
		if err := os.Mkdir(filepath.Dir(g.expectFile), 0o700); err != nil {
			t.Fatal(err)
		}
		g.expect(t, limits)
		config := ops.Config{Connect: "gw1", Workspace: dir, AllowWrites: true, AuditFile: g.audit, Timeout: 5 * time.Second}
		for n := 1; n <= 3; n++ {
			instance := aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "limits", Writable: true, Initial: json.RawMessage(initial)}}})
			endpoint, _ := aimx.ParseEndpoint(instance.Endpoint())
			config.Fleet.Instances = append(config.Fleet.Instances, members.Member{Name: fmt.Sprint("gw", n), Endpoint: endpoint})
		}
		g.Client = opstest.Connect(t, config)
		test(t, g)
	})
}

func (g guarded) expect(t *testing.T, text string) {
	if err := os.WriteFile(g.expectFile, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// written gives a path into the list of the audit file's lines.
func (g guarded) written(path string) string {
	text, _ := os.ReadFile(g.audit) // There is none without a write.
	return gjson.GetBytes(text, ".."+path).Raw
}

func (g guarded) wantNoWrite(t *testing.T) {
	t.Helper()
	if lines := g.written("@this"); strings.Contains(lines, "op") {
		t.Errorf("there were writes: %s", lines)
	}
}

func mergeStep(patch string) string {
	return `{"op":"set_record","params":` + merging("limits", patch) + `}`
}

func replaceStep(value string) string { return step("set_record", replacing("limits", value)) }

const healthy = `{"low":1,"high":100}`

func TestAValueThatBreaksACriticalHoldsIsRefusedBeforeAnyWrite(t *testing.T) {
	onGuardedFleet(t, healthy, func(t *testing.T, g guarded) {
		const onFirstOther = `{"op":"set_record","params":{"endpoint":"gw2","record_name":"limits","value":{"low":2},"merge":true}},`
		for call, rule := range map[string]string{
			`{"steps":[` + mergeStep(`{"high":5000}`) + `]}`:                                              "high <= 200",
			`{"steps":[` + mergeStep(`{"high":null}`) + `]}`:                                              "high <= 200",
			`{"steps":[` + onFirstOther + replaceStep(`{"low":1}`) + `]}`:                                 "high <= 200",
			`{"steps":[` + replaceStep(`[1,5000]`) + `]}`:                                                 "high <= 200",
			`{"dry_run":true,"steps":[` + mergeStep(`{"low":100}`) + `]}`:                                 "low < high",
			`{"steps":[` + onFirstOther + setStep("limits", `{"low":1,"high":201}`) + `]}`:                "high <= 200",
			`{"steps":[` + onFirstOther + mergeStep(`{"low":100}`) + `]}`:                                 "low < high",
			`{"steps":[` + mergeStep(`{"low":2}`) + `,` + mergeStep(`{"high":201}`) + `]}`:                "high <= 200",
			`{"endpoint":"gw3","steps":[` + mergeStep(`{"high":151}`) + `]}`:                              "high <= 150",
			`{"runbook":"rollout","dry_run":true,"input":{"record_name":"limits","value":{"high":5000}}}`: "high <= 200",
			`{"runbook":"rollout","input":{"record_name":"limits","value":{"high":151}}}`:                 "gw3 would fail",
		} {
			g.Call("mutate", call).Is("ok", "false").Has("steps.#.error.message", rule).Has("steps.#.error.code", "not_allowed")
		}
		g.Call("set_record", set("limits", `{"low":1,"high":100,"high":5000}`)).Has("message", "twice")
		g.expect(t, "[[expect]]\nrecord = 'limits'\nholds = 'high <='\n")
		g.Call("set_record", merging("limits", `{"high":101}`)).Has("@this", "cannot be checked", "expect.toml")
		g.wantNoWrite(t)
	})
}

func TestWhatBreaksNoCriticalHoldsOfItsMemberIsWritten(t *testing.T) {
	onGuardedFleet(t, healthy, func(t *testing.T, g guarded) {
		// The second would break "low < high" if it were judged without the first.
		g.Steps("mutate", `[`+mergeStep(`{"high":200}`)+`,`+mergeStep(`{"low":180}`)+`,`+mergeStep(`{"low":-1}`)+`]`).OK()
		g.Call("get_record", named("limits")).Is("@this", `{"low":-1,"high":200}`)
		g.Steps("mutate", `[`+replaceStep(`{"Off":{}}`)+`]`).OK() // another variant of an enum has no such fields
	})
}

func TestAHoldsOnSeveralRecordsIsJudgedWithTheOtherSettings(t *testing.T) {
	t.Parallel()
	rig.InMemory(t, func(t *testing.T) {
		g := guarded{expectFile: filepath.Join(t.TempDir(), "expect.toml")}
		g.expect(t, `expect = [{record = ["floor", "ceiling"], holds = "low < high"}, {record = ["floor", "flow"], holds = "low < lpm"}]`)
		instance := aimxtest.Sim(t, sim.Config{Records: []sim.Record{
			{Key: "floor", Writable: true, Initial: json.RawMessage(`{"low":1}`)},
			{Key: "ceiling", Writable: true, Initial: json.RawMessage(`{"high":10}`)},
			{Key: "flow", Initial: json.RawMessage(`{"lpm":2}`)},
		}})
		c := opstest.Connect(t, ops.Config{Connect: instance.Endpoint(), ExpectFile: g.expectFile, AllowWrites: true})
		raiseFloor, raiseCeiling := setStep("floor", `{"low":20}`), setStep("ceiling", `{"high":30}`)
		for _, options := range []string{`"dry_run":true`, `"dry_run":false`} {
			c.Call("mutate", `{`+options+`,"steps":[`+raiseFloor+`]}`).Has("steps.#.error.message", "low < high")
			c.Call("get_record", named("floor")).Is("low", "1")
			c.Call("mutate", `{`+options+`,"steps":[`+raiseCeiling+`,`+raiseFloor+`]}`).OK()
		}
		// The application has broken it itself, and a first correction does not mend it yet.
		if err := instance.Produce("ceiling", `{"high":5}`); err != nil {
			t.Fatal(err)
		}
		c.Steps("mutate", `[`+setStep("floor", `{"low":10}`)+`]`).OK()
	})
}

func TestARollbackMayRestoreAValueThatBreaksAHolds(t *testing.T) {
	const broken = `{"low":1,"high":5000}`
	onGuardedFleet(t, broken, func(t *testing.T, g guarded) {
		g.Call("mutate", `{"rollback":true,"reason":"back within\nlimits","steps":[`+mergeStep(`{"high":100}`)+`,{"op":"assert","expr":"false"}]}`).
			Is("rolled_back.#.outcome", `["restored"]`)
		g.Call("get_record", named("limits")).Is("@this", broken)
		if got := g.written("#.reason"); got != `["back within\nlimits","back within\nlimits"]` {
			t.Errorf("the reasons are %s", got)
		}
	})
}

func TestACustomOpObeysTheExpectations(t *testing.T) {
	onGuardedFleet(t, healthy, func(t *testing.T, g guarded) {
		g.Catalog.Add(pipeline.Define(pipeline.Op[ops.Target, json.RawMessage]{Name: "mine", Summary: "Writes.", Effect: pipeline.Write,
			Run: ops.Writing(g.Catalog, func(c *pipeline.Call, db aimx.Client, _ ops.Target) (json.RawMessage, error) {
				return db.Set(c, "limits", json.RawMessage(`{"low":1,"high":5000}`))
			})}))
		g.Steps("mutate", `["mine"]`).Has("steps.0.error.message", "high <= 200").Is("steps.0.error.applied", `"no"`)
		g.wantNoWrite(t)
	})
}

func TestARolloutThatCannotEndInTimeIsRefusedBeforeItsFirstWrite(t *testing.T) {
	onGuardedFleet(t, healthy, func(t *testing.T, g guarded) {
		rollout := func(input string) opstest.Answer {
			return g.Call("mutate", `{"runbook":"rollout","input":{"record_name":"limits","value":{"high":120},`+input+`}}`)
		}
		for _, input := range []string{`"settle":20`, `"seconds":20`} {
			rollout(input).Has("steps.#.error.message", "waiting takes 1m3s")
		}
		g.wantNoWrite(t)
		rollout(`"settle":8`).OK()
	})
}

func TestAWriteIsToldWithWhoAndWhy(t *testing.T) {
	onGuardedFleet(t, healthy, func(t *testing.T, g guarded) {
		const params = `"record_name":"limits","value":{"low":2},"merge":true`
		g.Call("mutate", `{"reason":"a list","steps":[{"op":"set_record",`+params+`}]}`).OK()
		g.Call("mutate", `{"reason":"a lone step","op":"set_record",`+params+`}`).OK()
		g.Call("set_record", `{"reason":"a classic call",`+params+`}`).OK()
		g.Call("mutate", `{"reason":"`+strings.Repeat("x", 5000)+`","op":"set_record",`+params+`}`).Is("error.code", `"limit"`)
		if got := g.written("#.reason"); got != `["a list","a lone step","a classic call"]` || len(g.written("0.user")) < 3 {
			t.Errorf("the lines are %s", g.written("@this"))
		}
	})
}

func TestAFailedRollbackGivesTheCallThatFinishesIt(t *testing.T) {
	t.Parallel()
	const old = `{"price":"$prev","template":"{{input}}"}`
	endpoint := aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: "r", Writable: true, Initial: json.RawMessage(old)}}}).Endpoint()
	var isMended atomic.Bool
	c := pinned(t, relay(t, endpoint, func(reply string) bool { return isMended.Load() || !strings.Contains(reply, ":2468") }))
	answer := c.Call("mutate", withRollback(setStep("r", `{"price":2468,"template":"","more":1}`))).Is("rolled_back.0.outcome", `"failed"`)
	isMended.Store(true)
	opstest.Connect(t, ops.Config{AllowWrites: true}).Call("mutate", answer.Get("rolled_back.0.finish").Raw).OK()
	c.Call("get_record", named("r")).Is("@this", old)
}
