package pipeline_test

import (
	"fmt"
	"strings"
	"testing"

	"aimpipe/pipeline"
)

func times(n int, element string) string { return listOf(n, func(int) string { return element }) }

func TestNoAnswerIsLongerThanHostsTake(t *testing.T) {
	long := strings.Repeat("7", 100_000)
	for _, s := range []scenario{
		{"a message", `[{"op":"assert","expr":"false","message":"` + long + `"}]`, want("steps.0.error.message", "~77…")},
		{"an op's error", `[{"op":"get","key":"` + long + `"}]`, want("steps.0.error.code", `"not_found"`)},
		{"a number", `[{"op":"echo","value":` + long + `}]`, want("steps.0.cut.total", "100000")},
		{"many errors", `{"continueOnError":true,"steps":` + times(200, `{"op":"get","key":"$item","each":`+times(4, `"`+long[:250]+`"`)+`}`) + `}`,
			want("failed.#", "200", "steps.0.errors.#", "3", "steps.199.error.code", `"not_found"`, "steps.199.note", `"4 elements failed"`, "cut.total", "200")},
		{"many writes", `{"continueOnError":true,"steps":` + times(200, `{"op":"put","key":"$item","each":["`+long[:100]+`","`+long[:100]+`","cut"]}`) + `}`,
			want("steps.199.note", "~2 writes were made")},
	} {
		t.Run(s.name, func(t *testing.T) {
			answer := newFixture(t).run(s.call)
			if check(t, answer, s.want...); len(answer.Raw) > 48_000 {
				t.Errorf("the answer has %d characters", len(answer.Raw))
			}
		})
	}
	if text := newFixture(t).RunOp(t.Context(), pipeline.Caller{}, "get", []byte(`{"key":"`+long+`"}`)).Text; len(text) > 4000 {
		t.Errorf("a classic call's error has %d characters", len(text))
	}
}

func TestRecallGivesTheEntriesThatWereLeftOut(t *testing.T) {
	f := newFixture(t)
	padding := strings.Repeat(" ", 400)
	steps := listOf(200, func(i int) string { return fmt.Sprintf(`{"op":"get","key":"%d%s"}`, i, padding) })
	cut := f.run(`{"continueOnError":true,"steps":` + steps + `}`).Get("cut")
	check(t, f.run(fmt.Sprintf(`[{"op":"recall","handle":%s,"offset":%s}]`, cut.Get("handle").Raw, cut.Get("shown").Raw)),
		"steps.0.result.0.error.message", "~no key "+cut.Get("shown").Raw+" ")
}
