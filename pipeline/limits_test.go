package pipeline_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"aimpipe/internal/memory"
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

// limitMemory leaves about 44 MiB for data until the test ends.
func limitMemory(t testing.TB) {
	memory.SetLimit(128 << 20)
	t.Cleanup(func() { memory.SetLimit(1 << 30) })
}

func TestWhatGrowsCountsAsDataHeld(t *testing.T) {
	limitMemory(t)
	input := `{"input":{"big":"` + strings.Repeat("x", 1<<20) + `"},"steps":`
	const big, full = `{"op":"eval","expr":"$input.big"`, `"limit"`
	play(t, []scenario{
		{"results", input + times(100, big+`}`) + `}`, want("steps.0.cut.total", "1048576", "steps.#.error.code", `["limit"]`)},
		{"results under each", input + `[` + big + `,"each":` + times(100, "1") + `}]}`, want("steps.0.error.code", full, "steps.0.errors", "")},
		{"results of groups", input + `[{"steps":[` + big + `}],"each":` + times(100, "1") + `}]}`, want("steps.0.error.code", full)},
		{"but not what a group has done with", input + `[{"steps":[` + big + `},{"op":"put","key":"w"}],"each":` + times(100, "1") + `}]}`, want("ok", "true")},
		{"not what where has dropped", input + times(100, big+`,"where":"false"}`) + `}`, want("ok", "true")},
		{"many small results", times(45, `{"op":"echo","value":1,"each":`+times(20_000, "1")+`}`), want("steps.#.error.code", `["limit"]`)},
		{"the elements of an each", input + times(2, `{"op":"eval","expr":"1","each":`+times(25, `"$input.big"`)+`}`) + `}`, want("steps.1.error.code", full)},
		{"what a select adds", `[{"op":"echo","value":` + times(30_000, "{}") + `,"select":"a?.` + strings.Repeat("b", 1900) + `"}]`, want("steps.0.error.code", full)},
		{"the params of writes", input + `[{"op":"put","key":"$item","value":"$input.big","each":` + times(20_000, "1") + `}]}`, want("error.code", full)},
	})
}

func TestAWriteStandsThoughItsResultDoesNotFit(t *testing.T) {
	limitMemory(t)
	f, megabyte := newFixture(t), strings.Repeat("x", 1<<20)
	f.Add(pipeline.Define(pipeline.Op[struct{}, raw]{Name: "shout", Summary: "Says much.", Effect: pipeline.Write,
		Run: func(*pipeline.Call, struct{}) (raw, error) { return raw(`"` + megabyte + `"`), nil }}))
	check(t, f.run(`[{"op":"shout","each":`+times(60, "1")+`}]`), "ok", "true", "steps.0.note", "~the results are left out", "steps.0.note", "~60 writes were made")
}

func TestACallGivesBackAllThatItHeld(t *testing.T) {
	before := memory.Used()
	newFixture(t).run(`{"rollback":true,"continueOnError":true,"steps":["staff",{"op":"get","each":["a","x"],"key":"$item"},
		{"each":[1,2],"steps":[{"op":"staff","top":1},{"op":"put","key":"w","value":"$prev"}]}]}`)
	if after := memory.Used(); after > before {
		t.Errorf("%d bytes are still counted", after-before)
	}
}

func TestParamsCountWhileTheyAreDecoded(t *testing.T) {
	const megabyte, copies = 1 << 20, 4
	f, before, during := newFixture(t), memory.Used(), 0
	f.Add(pipeline.Define(pipeline.Op[valueParams, bool]{Name: "counted", Summary: "Looks at the account as its params are checked.",
		Check: func(valueParams) error { during = memory.Used(); return nil },
		Run:   func(*pipeline.Call, valueParams) (bool, error) { return true, nil }}))
	check(t, f.run(`{"input":{"big":"`+strings.Repeat("x", megabyte)+`"},"steps":[{"op":"eval","expr":"$input.big"},
		{"op":"counted","value":`+times(copies, `"$prev"`)+`}]}`), "ok", "true")
	if during-before < copies*megabyte {
		t.Errorf("only %d bytes were counted", during-before)
	}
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
