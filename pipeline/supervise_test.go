package pipeline_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/pipeline"
)

// addStuck adds ops that ignore their context until the test ends, and then go on using their Call.
func addStuck(t *testing.T, f *fixture) {
	hang := func(c *pipeline.Call) {
		<-t.Context().Done()
		c.Note("too late")
		c.Attach("text/plain", nil)
		_ = c.Hold(1 << 20)
	}
	run := func(c *pipeline.Call, p keyParams) (bool, error) {
		if p.Key == "stuck" {
			hang(c)
		}
		return true, nil
	}
	f.Add(
		pipeline.Define(pipeline.Op[keyParams, bool]{Name: "stuck_read", Summary: "Hangs.", Run: run}),
		pipeline.Define(pipeline.Op[keyParams, bool]{Name: "stuck_write", Summary: "Hangs.", Effect: pipeline.Write, Run: run}),
		pipeline.Define(pipeline.Op[keyParams, bool]{Name: "stuck_check", Summary: "Hangs in Verify.", Effect: pipeline.Write, Run: run,
			Verify: func(c *pipeline.Call, _ keyParams) error { hang(c); return nil }}),
		pipeline.Define(pipeline.Op[struct{}, bool]{Name: "stuck_undo", Summary: "Hangs in its undo.", Effect: pipeline.Write, Undoable: true,
			Run: func(c *pipeline.Call, _ struct{}) (bool, error) {
				return true, c.OnRollback(0, func(c *pipeline.Call) (any, bool) { hang(c); return "late", true })
			}}),
	)
	f.AddResources(pipeline.Resource{URI: "test://stuck", Read: func(c *pipeline.Call, _ string) ([]pipeline.Content, error) {
		hang(c)
		return nil, nil
	}})
}

func TestAnOpThatIgnoresItsContextDoesNotHoldTheCall(t *testing.T) {
	for _, c := range []struct {
		name, call, written string
		took                time.Duration
		want                []string
	}{
		{"a read", `[{"op":"get","key":"a"},{"op":"stuck_read","key":"stuck"},{"op":"put","key":"w"}]`, "", 13 * time.Second,
			want("steps.0.result.n", "1", "steps.1.error.code", `"timeout"`, "steps.1.error.message", "~did not stop")},
		{"some elements", `[{"each":["stuck","a","stuck"],"steps":[{"op":"stuck_read","key":"$item"}]}]`, "", 13 * time.Second,
			want("steps.0.result.#.item", `["a"]`, "steps.0.errors.#", "2")},
		{"a write", `[{"op":"stuck_write","key":"stuck"}]`, "", 14 * time.Second, want("steps.0.error.applied", `"unknown"`)},
		{"the check of a write", `[{"op":"put","key":"w"},{"op":"stuck_check","key":"a"}]`, "", 14 * time.Second, want("steps.1.error.applied", `"no"`)},
		{"an undo", `{"rollback":true,"steps":[{"op":"put","key":"w"},"stuck_undo","boom"]}`, "w,-w", 33 * time.Second,
			want("rolled_back.0.outcome", `"failed"`, "note", "~1 of 2 writes were not put back")},
	} {
		t.Run(c.name, func(t *testing.T) {
			before := memory.Used()
			synctest.Test(t, func(t *testing.T) {
				f, start := newFixture(t), time.Now()
				addStuck(t, f)
				ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
				defer cancel()
				check(t, gjson.Parse(f.runIn(ctx, "", c.call).Text), c.want...)
				if took := time.Since(start); took != c.took || f.writes() != c.written {
					t.Errorf("the call took %s and wrote %q", took, f.writes())
				}
			})
			if after := memory.Used(); after > before {
				t.Errorf("%d bytes are still counted after the op has returned", after-before)
			}
		})
	}
}

func TestAResourceThatIgnoresItsContextDoesNotHoldTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		addStuck(t, f)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := f.ReadResource(ctx, pipeline.Caller{}, "test://stuck"); err == nil || err.Code != fault.CodeTimeout {
			t.Errorf("the error is %v", err)
		}
	})
}
