package joint_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"aimpipe/internal/expr"
	"aimpipe/internal/fault"
	"aimpipe/internal/joint"
)

// verdicts sets the values, which are written KEY=JSON, or KEY= for an unknown one, and words each subject's verdict.
func verdicts(t *testing.T, source, values string) string {
	t.Helper()
	parsed, err := expr.ParseCondition(source)
	if err != nil {
		t.Fatal(err)
	}
	condition := joint.New(parsed)
	for pair := range strings.FieldsSeq(values) {
		if key, value, _ := strings.Cut(pair, "="); value == "" {
			condition.Set(key)
		} else {
			condition.Set(key, gjson.Parse(value))
		}
		if _, err := condition.Evaluate(t.Context()); err != nil {
			return fault.Full(err)
		}
	}
	if err := condition.Misspelt(); err != nil {
		return fault.Full(err)
	}
	var words []string
	for _, subject := range condition.Subjects() {
		who, verdict := subject.Key, fmt.Sprint(subject.Holds)
		if subject.Together {
			who = "together"
		}
		if subject.Interrupted {
			verdict = "interrupted"
		} else if !subject.Known {
			verdict = "unknown"
		}
		words = append(words, who+":"+verdict)
	}
	return "[" + strings.Join(words, " ") + "]"
}

func TestSubjectsAndVerdicts(t *testing.T) {
	const pump = `pump.state={"running":true,"n":1} pump.flow={"lpm":0,"n":9} `
	const rooms = `door={"open":true} a={"celsius":9} b={"celsius":4} `
	for _, test := range []struct{ source, values, want string }{
		{"running && lpm < 1", pump, "[together:true]"},
		{"running && lpm < 1", pump + `pump.flow={"lpm":30}`, "[together:false]"},
		{"running && lpm < 1", pump + `pump.flow={"lpm":null}`, "[together:unknown]"},
		{"running && lpm < 1", pump + `pump.flow=`, "[together:interrupted]"},
		{"running && lpm > 1", pump + `pump.state=`, "[together:false]"},
		{"running && (lpm ?? 0) < 1", pump + `pump.flow={"lpm":30}`, "[together:false]"},
		{"running && (lpm ?? 0) < 1", pump + `pump.flow=`, "[together:interrupted]"},
		{"running", pump, "[pump.state:true]"},
		{"n > 5", pump, "[pump.state:false pump.flow:true]"},
		{"n > 5 && running", pump, "[pump.state:false]"},
		{"pump.flow.n > 5 && running", pump, "[pump.state:true]"},
		{"`pump.flow`.n > pump.state.n", pump, "[together:true]"},
		{"celsius > 8 && open", rooms, "[a:true b:false]"},
		{"celsius > 8 && open", rooms + `door={"open":false}`, "[a:false b:false]"},
		{"tank.1 > 3 && valve.value", `tank.1=4 valve=true`, "[together:true]"},
		{"x > 1 || y > 1", `a={"x":0,"y":0} b={"x":2} c={"y":0}`, "[a:false b:true]"},
		{"runnin && lpm < 1", pump, `did you mean "running"`},
		{"running && lpm < 1", pump + `p2.state={"running":true} p2.flow={"lpm":3}`, "name one by its key, as in pump.state.running"},
	} {
		if got := verdicts(t, test.source, test.values); !strings.Contains(got, test.want) {
			t.Errorf("%s of %s gives %s, want %s", test.source, test.values, got, test.want)
		}
	}
}
