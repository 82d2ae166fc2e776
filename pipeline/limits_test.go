package pipeline_test

import (
	"fmt"
	"runtime"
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

func TestCopiesCountAsDataHeld(t *testing.T) {
	input := `{"input":{"big":"` + strings.Repeat("x", 3<<20) + `"},"steps":`
	play(t, []scenario{
		{"the elements of an each", input + times(2, `{"op":"eval","expr":"1","show":false,"each":`+times(43, `"$input.big"`)+`}`) + `}`, want("steps.1.error.code", `"limit"`)},
		{"what a select adds", `[{"op":"echo","value":` + times(150_000, "{}") + `,"select":"a?.` + strings.Repeat("b", 1900) + `"}]`, want("steps.0.error.code", `"limit"`)},
		{"the params of writes", input + `[{"op":"put","key":"w","value":"$input.big","each":` + times(20_000, "1") + `}]}`, want("error.code", `"limit"`)},
	})
}

func TestEachLetsGoOfLargeParams(t *testing.T) {
	f := newFixture(t)
	f.Add(pipeline.Define(pipeline.Op[valueParams, uint64]{Name: "heap", Summary: "Gives the live MiB.",
		Run: func(*pipeline.Call, valueParams) (uint64, error) {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return stats.HeapAlloc >> 20, nil
		}}))
	sizes := f.run(`{"input":{"big":"` + strings.Repeat("x", 1<<20) + `"},"steps":[{"op":"heap","value":"$input.big","each":` + times(20, "1") + `}]}`).Get("steps.0.result.#.result")
	if len(sizes.Array()) != 20 || sizes.Get("19").Int() > sizes.Get("0").Int()+10 {
		t.Errorf("the heap grows with every element: %s", sizes.Raw)
	}
}

func TestStepsCannotNestPastTheLimit(t *testing.T) {
	wrapped := func(inner string) string { return strings.Repeat("[", 100) + inner + strings.Repeat("]", 100) }
	first := `[{"op":"echo","value":` + wrapped("1") + `},`
	play(t, []scenario{
		{"in params", first + `{"op":"put","key":"w","value":` + wrapped(`"$prev"`) + `}]`, want("steps.1.error.[code,applied]", `["limit","no"]`)},
		{"in an expression", first + `{"op":"eval","expr":"` + wrapped("$prev") + `"}]`, want("steps.1.error.code", `"limit"`)},
	})
}
