package timeops_test

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

// A file in testdata holds cases. Each starts with "== NAME", and has lines of these kinds:
//
//	rows JSON      a step whose result is that value, and whose id is a; it stays for the next cases
//	with MEMBERS   more members of that step, such as "where":"n > 1"
//	then STEP      another step
//	eval EXPR      an eval step; likewise assert
//	PATH = JSON    what the last step's entry, or the refusal, has at a gjson path; nothing, if it must be absent
//	PATH ~ TEXT    a part of what it has there
//
// A case fails on an error or a note that it does not speak of.
type testCase struct {
	name, rows, with string
	steps, checks    []string
}

func readCases(t *testing.T, path string) (cases []*testCase) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	c := &testCase{}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		switch word, rest, _ := strings.Cut(line, " "); word {
		case "", "#":
		case "==":
			c = &testCase{name: rest, rows: c.rows}
			cases = append(cases, c)
		case "rows":
			c.rows = rest
		case "with":
			c.with += "," + rest
		case "then":
			c.steps = append(c.steps, rest)
		case "eval", "assert":
			c.steps = append(c.steps, `{"op":"`+word+`","params":{"expr":`+quote(rest)+`}}`)
		default:
			c.checks = append(c.checks, line)
		}
	}
	return cases
}

func quote(text string) string { return string(gjson.AppendJSONString(nil, text)) }

// onRows sends a step that gives the rows and has those further members, and then the other steps.
// It returns the last entry, or the refusal.
func onRows(c *opstest.Client, rows, with string, steps ...string) opstest.Answer {
	steps = append([]string{`{"op":"eval","id":"a","params":{"expr":"$input.rows"}` + with + `}`}, steps...)
	answer := c.Call("inspect", `{"budget":20000,"input":{"rows":`+cmp.Or(rows, "[]")+`},"steps":[`+strings.Join(steps, ",")+`]}`)
	if last := answer.Get("steps.@reverse.0"); last.Exists() && !last.Get("skipped").Exists() {
		answer.Result = last
	}
	return answer
}

func TestCases(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob("testdata/*.cases")
	if len(files) == 0 {
		t.Fatal("there are no cases")
	}
	for _, file := range files {
		for _, test := range readCases(t, file) {
			t.Run(filepath.Base(file)+"/"+test.name, func(t *testing.T) {
				steps := strings.Join(test.steps, "")
				needsDemo := strings.Contains(steps, "record_name") || strings.Contains(steps, "snapshot")
				rig.InMemory(t, func(t *testing.T) {
					time.Sleep(time.Until(plantEnd)) // The rows of the cases lie before that.
					test.check(t, onRows(opstest.Connect(t, ops.Config{Demo: needsDemo}), test.rows, test.with, test.steps...))
				})
			})
		}
	}
}

func (c *testCase) check(t *testing.T, answer opstest.Answer) {
	if len(c.checks) == 0 {
		t.Fatal("the case checks nothing")
	}
	unspoken := map[string]bool{"error": true, "note": true}
	for _, line := range c.checks {
		path, rest, _ := strings.Cut(line, " ")
		if part, loose := strings.CutPrefix(rest, "~ "); loose {
			answer.Has(path, part)
		} else {
			answer.Is(path, strings.TrimSpace(strings.TrimPrefix(rest, "=")))
		}
		member, _, _ := strings.Cut(path, ".")
		delete(unspoken, member)
	}
	for member := range unspoken {
		answer.Is(member, "")
	}
}
