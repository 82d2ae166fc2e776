package ops_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/pipeline"
)

type customRun = func(*pipeline.Call, aimx.Client, ops.Target) (bool, error)

func TestACustomOpsWriteObeysTheRulesOfSetRecord(t *testing.T) {
	t.Parallel()
	set := func(c *pipeline.Call, db aimx.Client, key string) error {
		_, err := db.Set(c, key, json.RawMessage("7"))
		return err
	}
	for name, c := range map[string]struct {
		effect     pipeline.Effect
		discovered bool
		do         func(*pipeline.Call, aimx.Client, *sim.Instance) error
		// want is the error's code, its applied, and the audit's outcomes.
		want string
	}{
		"applied":    {effect: pipeline.Write, want: `[["applied"]]`},
		"undeclared": {effect: pipeline.Read, want: `["not_allowed"]`},
		"discovered": {effect: pipeline.Write, discovered: true, want: `["invalid","no"]`},
		"refused": {effect: pipeline.Write, want: `["denied","no",["refused"]]`,
			do: func(c *pipeline.Call, db aimx.Client, _ *sim.Instance) error { return set(c, db, "locked") }},
		"a failure after a write": {effect: pipeline.Write, want: `["denied","yes",["applied","refused"]]`,
			do: func(c *pipeline.Call, db aimx.Client, _ *sim.Instance) error {
				_ = set(c, db, "open")
				return set(c, db, "locked")
			}},
		"a lost reply, in words of the op's own": {effect: pipeline.Write, want: `["internal","unknown",["applied","unknown"]]`,
			do: func(c *pipeline.Call, db aimx.Client, instance *sim.Instance) error {
				_ = set(c, db, "open")
				defer instance.Pause()()
				return fmt.Errorf("it failed: %s", set(c, db, "open").Error())
			}},
	} {
		for maker, makeRun := range map[string]func(*ops.Catalog, customRun) func(*pipeline.Call, ops.Target) (bool, error){"Reading": ops.Reading[ops.Target, bool], "Writing": ops.Writing[ops.Target, bool]} {
			t.Run(name+" with "+maker, func(t *testing.T) {
				t.Parallel()
				rig.InMemory(t, func(t *testing.T) {
					dir := aimxtest.Dir(t)
					instance := aimxtest.Sim(t, sim.Config{Endpoint: "unix://" + dir + "/a.sock", Records: []sim.Record{{Key: "open", Writable: true}, {Key: "locked"}}})
					config := ops.Config{AllowWrites: true, DiscoverDirs: []string{dir}, AuditFile: filepath.Join(dir, "audit"), Dial: rig.Dialer(t)}
					if !c.discovered {
						config.Connect = instance.Endpoint()
					}
					catalog, err := ops.Open(config)
					if err != nil {
						t.Fatal(err)
					}
					defer catalog.Close()
					catalog.Add(pipeline.Define(pipeline.Op[ops.Target, bool]{Name: "mine", Summary: "Writes.", Effect: c.effect,
						Run: makeRun(catalog, func(call *pipeline.Call, db aimx.Client, _ ops.Target) (bool, error) {
							if c.do == nil {
								return true, set(call, db, "open")
							}
							return true, c.do(call, db, instance)
						})}))
					answer := catalog.Run(t.Context(), pipeline.Request{Arguments: []byte(`["mine"]`)}).Text
					audit, _ := os.ReadFile(config.AuditFile) // there is none without a write
					both := `{"answer":` + answer + `,"audit":` + cmp.Or(gjson.GetBytes(audit, `..#(op=="mine")#`).Raw, "null") + `}`
					if got := gjson.Get(both, "[answer.steps.0.error.code,answer.steps.0.error.applied,audit.#.outcome]").Raw; got != c.want {
						t.Errorf("got %s, want %s, in %s", got, c.want, both)
					}
				})
			})
		}
	}
}
