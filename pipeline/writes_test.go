package pipeline_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"
)

func TestRulesForWrites(t *testing.T) {
	const put, goOn = `{"op":"put","key":"w"}`, `{"continueOnError":true,"steps":[`
	const partly = `{"op":"get","each":["a","x"],"key":"$item"}`
	for _, c := range []struct {
		name, call, written string
		want                []string
	}{
		{"after a failed assert", goOn + `{"op":"assert","expr":"false"},` + put + `,{"op":"get","key":"a"}]}`, "",
			want("steps.1.skipped", "~assert of step 1", "steps.2.result.n", "1")},
		{"after an assert that could not be evaluated", goOn + `{"op":"assert","expr":"1"},` + put + `]}`, "", want("failed", "[1]")},
		{"after an assert whose input failed", goOn + `{"op":"get","key":"x"},{"op":"assert","expr":"$prev.n > 0"},` + put + `]}`, "", want("steps.2.skipped", "~assert")},
		{"after an assert that failed for one element", `[{"op":"assert","each":[1,2],"expr":"$item < 2"},` + put + `]`, "", want("ok", "false")},
		{"after an assert on a partly failed each", `[` + partly + `,{"op":"assert","expr":"len($prev) > 0"},` + put + `]`, "", want("steps.2.skipped", "~some elements")},
		{"after an assert that its own if skipped", `[{"op":"assert","if":"false","expr":"false"},` + put + `]`, "w", want("ok", "true")},
		{"after an assert whose if read a partly failed each", `[` + partly + `,{"op":"assert","if":"len($prev) > 1","expr":"false"},` + put + `]`, "",
			want("steps.2.skipped", "~assert of step 2")},
		{"on a partly failed each", goOn + partly + `,{"op":"put","each":"$prev","key":"$item.item"}]}`, "", want("steps.1.skipped", "~step 1 failed for some", "steps.0.result.#", "1")},
		{"on what stems from one", `[` + partly + `,{"op":"eval","expr":"len($prev)"},{"op":"put","key":"w","value":"$prev"}]`, "", want("steps.2.skipped", "~step 1")},
		{"beside one", `[` + partly + `,` + put + `]`, "w", want("ok", "false")},
		{"when a later write is sure to fail", `[{"op":"get","key":"a"},` + put + `,{"op":"put","key":"typo","value":"$prev"}]`, "",
			want("failed", "[3]", "steps.0.result.n", "1", "steps.1.skipped", "~step 3 would fail", "steps.2.error.applied", `"no"`)},
		{"when a later element is sure to fail", `[{"op":"put","each":["a","typo"],"key":"$item"}]`, "", want("failed", "[1]")},
		{"when the failing write is guarded", `[` + put + `,{"op":"put","key":"typo","if":"false"}]`, "w", want("ok", "true")},
		{"each stops at the first failure", `[{"op":"put","each":["a","locked","c"],"key":"$item"},` + put + `]`, "a",
			want("failed", "[1]", "steps.0.result", `[{"item":"a","result":"stored"}]`, "steps.0.errors.0.applied", `"no"`, "steps.0.note", "~1 done, 1 not tried")},
		{"each is in order", `[{"op":"put","each":["c","a","b"],"key":"$item"}]`, "c,a,b", want("ok", "true")},
		{"a write is always shown", `[{"op":"put","key":"w","show":false},{"op":"echo","value":"$prev"}]`, "w", want("steps.0.result", `"stored"`)},
		{"a select that does not fit leaves it made", `[{"op":"put","key":"w","select":"x"}]`, "w", want("ok", "true", "steps.0.result", `"stored"`, "steps.0.note", "~select was not applied")},
		{"an unworded error is in doubt", `[{"op":"put","key":"cut"}]`, "", want("steps.0.error.applied", `"unknown"`)},
		{"a panic is in doubt", `[{"op":"put","key":"boom"}]`, "", want("steps.0.error.applied", `"unknown"`)},
		{"a wrong path is not", `[{"op":"get","key":"a"},{"op":"put","key":"$prev.x"}]`, "", want("steps.1.error.applied", `"no"`)},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t)
			check(t, f.run(c.call), c.want...)
			if f.writes() != c.written {
				t.Errorf("wrote %q, want %q", f.writes(), c.written)
			}
		})
	}
}

func TestNoWriteStartsNearTheEndOrAfterCancellation(t *testing.T) {
	const call = `{"continueOnError":true,"steps":[{"op":"put","key":"early"},{"op":"wait","seconds":9.5,"if":"true"},{"op":"put","key":"late"}]}`
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		check(t, gjson.Parse(f.runIn(ctx, "write", strings.Replace(call, `,"if":"true"`, "", 1)).Text), "error.[code,step]", `["limit",3]`)
		check(t, gjson.Parse(f.runIn(ctx, "write", call).Text), "failed", "[3]", "steps.2.error.code", `"timeout"`, "steps.2.error.applied", `"no"`)

		ctx, cancel = context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		check(t, gjson.Parse(f.runIn(ctx, "write", call).Text), "steps.0.result", `"stored"`, "steps.1.error.message", "~cancelled", "steps.2.skipped", `"step 2 failed"`)
		if f.writes() != "early,early" {
			t.Errorf("wrote %s", f.writes())
		}
	})
}

func TestStepsBuildOnePartOfTheAnswer(t *testing.T) {
	play(t, []scenario{
		{"together", `[{"op":"draft","key":"a"},{"op":"draft","each":["b","c"],"key":"$item"}]`, want("plan", `{"keys":["a","b","c"]}`)},
		{"one of them failed", `{"continueOnError":true,"steps":[{"op":"draft","key":"a"},{"op":"draft","key":"bad"}]}`, want("plan", "", "steps.0.note", "~no plan was kept")},
		{"one of them never ran", `[{"op":"draft","key":"a"},{"op":"get","key":"x"},{"op":"draft","key":"b"}]`, want("plan", "")},
		{"one of them was not wanted", `[{"op":"draft","key":"a"},{"op":"draft","key":"b","if":"false"}]`, want("plan.keys", `["a"]`)},
		{"another step failed afterwards", `[{"op":"draft","key":"a"},{"op":"get","key":"x"}]`, want("plan.keys", `["a"]`)},
	})
}
