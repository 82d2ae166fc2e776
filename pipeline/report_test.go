package pipeline_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/pipeline"
)

func ExampleRegistry_Execute() {
	report := pipeline.NewRegistry(pipeline.Options{}).Execute(context.Background(), pipeline.Request{
		Arguments: []byte(`[{"op":"eval","each":[{"name":"north","n":2},{"name":"south"}],"expr":"$item.n * 10"}]`),
	})
	step := report.Steps[0]
	fmt.Println(step.Entries[0].Label, step.Entries[0].Value)
	fmt.Println(step.Errors[0].Label, step.Errors[0].Err.Code)
	// Output:
	// north 20
	// south invalid
}

func TestAScriptGetsTheAnswerOfAModelWhoseBudgetIsEnough(t *testing.T) {
	for _, steps := range []string{`["bulk",{"op":"get","key":"a"},{"steps":[{"op":"put","key":"w"},"boom"]},"staff"]`, `["nothing"]`} {
		call := `{"budget":20000,"steps":` + steps + `}`
		if script, model := newFixture(t).answer(call, true), newFixture(t).answer(call, false); script != model {
			t.Errorf("a script gets %s, and a model %s", script, model)
		}
	}
}

func TestAttachmentsReachTheAnswer(t *testing.T) {
	f := newFixture(t)
	f.Add(pipeline.Define(pipeline.Op[keyParams, bool]{Name: "draw", Summary: "Draws.", Run: func(c *pipeline.Call, p keyParams) (bool, error) {
		c.Attach("image/png", []byte(p.Key))
		return true, nil
	}}))
	listed := f.runIn(t.Context(), "", `[{"op":"draw","key":"a"},{"each":["b"],"steps":[{"op":"draw","key":"$item"},"staff"]}]`)
	classic := f.RunOp(t.Context(), pipeline.Caller{}, "draw", []byte(`{"key":"c"}`))
	if got := fmt.Sprintf("%s %s", listed.Attachments, classic.Attachments); got != "[{image/png  a} {image/png b b}] [{image/png  c}]" {
		t.Errorf("the attachments are %s", got)
	}
}

// addTicker adds an op that makes a number every second until it is cancelled, and then gives those that it has kept.
func addTicker(f *fixture) {
	f.Add(pipeline.Define(pipeline.Op[struct{}, []int]{Name: "tick", Summary: "Counts.", Run: func(c *pipeline.Call, _ struct{}) ([]int, error) {
		kept := []int{}
		for n := 1; c.Sleep(time.Second) == nil; n++ {
			kept = append(kept, n)
		}
		return kept, nil
	}}))
}

func TestWhatACancelledCallHasGathered(t *testing.T) {
	for _, c := range []struct {
		name, call, written string
		want                []string
	}{
		{"is kept and shaped", `[{"op":"tick","where":"value > 1","sort":"-value"}]`, "", want("steps.0.result", "[3,2]", "steps.0.partial", "true", "steps.0.note", "~may be incomplete")},
		{"is shown in place of what was to come of it", `["tick",{"op":"eval","expr":"len($prev)"}]`, "",
			want("steps.0.result", "[1,2,3]", "steps.1.error.code", `"cancelled"`)},
		{"does not keep its writes from being put back", `{"rollback":true,"steps":[{"op":"put","key":"w"},{"op":"tick","top":9}]}`, "w,-w",
			want("error.code", `"cancelled"`, "rolled_back", `["w"]`, "note", "")},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				addTicker(f)
				ctx, cancel := context.WithCancel(t.Context())
				time.AfterFunc(3500*time.Millisecond, cancel)
				check(t, gjson.Parse(f.runIn(ctx, "", c.call).Text), c.want...)
				if f.writes() != c.written {
					t.Errorf("the writes were %q", f.writes())
				}
			})
		})
	}
}

func TestTimeIsKeptFreeForARollback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, start := newFixture(t), time.Now()
		addTicker(f)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		const rollout = `{"rollback":true,"steps":[{"each":[1,2,3],"steps":[{"op":"put","key":"w"},{"op":"wait","seconds":3}]}]}`
		check(t, gjson.Parse(f.runIn(ctx, "write", rollout).Text), "error.message", "~waiting takes 9s, over the limit of 8s")
		check(t, gjson.Parse(f.runIn(ctx, "write", `{"rollback":true,"steps":[{"op":"put","key":"w"},"tick",{"op":"wait","seconds":1}]}`).Text), "rolled_back", `["w"]`)
		if took := time.Since(start); took > 8*time.Second {
			t.Errorf("the steps ran for %s", took)
		}
	})
}

func TestReadingGroupsRunSideBySide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		check(t, newFixture(t).run(`[{"each":`+times(100, "1")+`,"steps":[{"op":"wait","seconds":1},{"op":"wait","seconds":1}]}]`), "steps.0.result.#", "100")
		if took := time.Since(start); took != 2*time.Second {
			t.Errorf("they took %s", took)
		}
	})
}

func TestAGroupHasOnlyItsToolsRights(t *testing.T) {
	check(t, gjson.Parse(newFixture(t).runIn(t.Context(), "read", `[{"steps":[{"op":"put","key":"w"}]}]`).Text), "error.code", `"not_allowed"`)
}
