package pipeline_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"aimpipe/pipeline"
)

func TestARecalledResultIsAsIncompleteAsItWas(t *testing.T) {
	for name, c := range map[string]struct{ steps, written string }{
		"a whole one":                 {`{"op":"get","key":"k"}`, "w"},
		"a partial one":               {`{"op":"half","key":"k"}`, ""},
		"one made from a partial one": {`{"op":"half","key":"k"},{"op":"echo","value":"$prev"}`, ""},
		"an each that partly failed":  {`{"op":"get","each":["k","missing"],"key":"$item"}`, ""},
		"one that select did not fit": {`{"op":"half","key":"b"},{"op":"series","key":"k","if":"$prev.n > 0","select":"nope"}`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.values["k"] = listOf(5000, strconv.Itoa)
			handle := regexp.MustCompile(`handle(?:":| \\)"(\w+)`).FindStringSubmatch(f.run(`[` + c.steps + `]`).Raw)[1]
			answer := f.run(`[{"op":"recall","handle":"` + handle + `"},{"op":"put","key":"w","value":"$prev"}]`)
			if f.writes() != c.written || answer.Get("steps.0.partial").Bool() != (c.written == "") {
				t.Errorf("wrote %q; the answer is %.300s", f.writes(), answer.Raw)
			}
		})
	}
}

func TestTheNotesOfManyElementsArePagedForAModel(t *testing.T) {
	f := newFixture(t)
	call := `[{"op":"remark","key":"$item","each":` + listOf(400, func(i int) string { return fmt.Sprintf(`"key%d."`, i) }) + `}]`
	answer := f.run(call)
	check(t, answer, "steps.0.note", "~ran out; key0.: key0.0; ", "steps.0.note", "~ of 2002 notes shown")
	if used := tokens(t, answer.Raw); used > 2500 {
		t.Errorf("the answer takes %d tokens", used)
	}
	handle := regexp.MustCompile(`recall handle ("\w+")`).FindStringSubmatch(answer.Get("steps.0.note").Str)[1]
	check(t, f.run(`[{"op":"recall","offset":2000,"handle":`+handle+`}]`), "steps.0.result", `["key399.: key399.4","read a recording"]`)
}

func TestTheCommandLineCutsNoNote(t *testing.T) {
	long := strings.Repeat("x", 5000)
	call := `[{"op":"remark","key":"$item.key","each":` + listOf(6, func(i int) string {
		return fmt.Sprintf(`{"name":"n%d","key":"%s%d"}`, i, long, i/5)
	}) + `}]`
	notes := newFixture(t).Execute(t.Context(), pipeline.Request{Arguments: []byte(call)}).Steps[0].Notes
	if len(notes) != 12 || notes[1] != "n0, n1, n2, n3, n4: "+long+"00" {
		t.Errorf("there are %d notes: %.100q", len(notes), notes)
	}
}
