package pipeline_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"
)

// anySteps draws a list of steps, with groups down to that depth. Every list has a $prev, and every group an $item.
func anySteps(t *rapid.T, depth int, inGroup bool) string {
	ops := []string{`"op":"put","key":"a","value":"$prev"`, `"op":"put","key":"c","value":0`, `"op":"put","key":"b","value":"$first"`, `"op":"get","key":"a"`,
		`"op":"series","key":"people"`, `"op":"staff"`, `"op":"eval","expr":"[$prev]"`, `"op":"assert","expr":"$prev != 0"`, `"op":"put","key":"locked"`}
	if inGroup {
		ops = append(ops, `"op":"get","key":"$item"`, `"op":"assert","expr":"$item != 'c'"`)
	}
	fields := []string{``, ``, ``, `,"each":["a","c"]`, `,"each":["a","x"]`, `,"each":[]`, `,"each":"$prev"`, `,"if":"false"`, `,"select":"n"`, `,"select":"item"`}
	var steps []string
	for range rapid.IntRange(1, 3).Draw(t, "length") {
		step := rapid.SampledFrom(ops).Draw(t, "op")
		field := rapid.SampledFrom(fields).Draw(t, "field")
		if depth > 0 && rapid.Bool().Draw(t, "group") {
			step = `"steps":[` + anySteps(t, depth-1, inGroup || strings.Contains(field, "each")) + `]`
		}
		steps = append(steps, "{"+step+field+"}")
	}
	return strings.Join(steps, ",")
}

func TestAnyListUnderRollbackChangesAllOrNothingAndShowsItsWrites(t *testing.T) {
	lists := rapid.Custom(func(t *rapid.T) string { return anySteps(t, 3, false) })
	f := newFixture(t)
	before, undone := maps.Clone(f.values), 0
	for seed := range 1500 {
		f.values, f.log = maps.Clone(before), nil
		goOn := map[bool]string{true: `"continueOnError":true,`}[seed%2 == 0]
		call := `{"rollback":true,` + goOn + `"steps":[{"op":"echo","id":"first","value":[1]},` + lists.Example(seed) + `]}`
		answer := f.answer(call, seed%3 > 0)
		if !gjson.Get(answer, "steps").Exists() || !gjson.Valid(answer) {
			t.Fatalf("%s gives %s", call, answer)
		}
		putBack := strings.Count(f.writes(), "-")
		if ok := gjson.Get(answer, "ok").Bool(); ok && putBack > 0 || !ok && !maps.Equal(f.values, before) {
			t.Fatalf("%s wrote %s, and gives %s", call, f.writes(), answer)
		}
		made := strings.Count(strings.Join(f.log, ","), "put ") - putBack
		mayHide := seed%3 == 0 || strings.Contains(call, `],"select":"item"`) // by the budget, or as asked
		if !mayHide && strings.Count(answer, `"stored"`) < made {
			t.Fatalf("%s made %d writes, and shows fewer: %s", call, made, answer)
		}
		undone += min(putBack, 1)
	}
	if undone < 100 {
		t.Errorf("only %d lists had a write put back", undone)
	}
}
