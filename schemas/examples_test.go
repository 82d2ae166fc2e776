package schemas

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
	"aimpipe/ops"
	"aimpipe/pipeline"
)

// TestEveryExampleRunsAndFitsItsSchemas runs each op's example on the demo, in the op's own tool.
func TestEveryExampleRunsAndFitsItsSchemas(t *testing.T) {
	for _, op := range open(t, ops.Config{AllowWrites: true}).Ops() {
		t.Run(op.Name, func(t *testing.T) {
			t.Parallel()
			demo := open(t, ops.Config{Demo: true, AllowWrites: true})
			run := func(call string, whole bool) gjson.Result {
				answer := demo.Run(t.Context(), pipeline.Request{Tool: op.Tool, Arguments: []byte(call), Whole: whole})
				if !answer.OK {
					t.Fatalf("%s gives %s", call, answer.Text)
				}
				return gjson.Parse(answer.Text)
			}
			prepare := func() {
				if op.Name == "propose_undo" { // it needs a confirm to take back
					run(`[{"op":"remove_binary","params":{"binary_name":"demo-app"}},{"op":"resolve_proposal","params":{"proposal_id":"$prev.proposal_id","resolution":"confirm"}}]`, false)
				}
			}
			prepare()
			example := op.Example
			if strings.Contains(example, "HANDLE") {
				long := `{"budget":700,"input":{"rows":[` + strings.Repeat("1,", 2000) + `1]},"steps":[{"op":"eval","params":{"expr":"$input.rows"}}]}`
				example = strings.ReplaceAll(example, "HANDLE", run(long, false).Get("steps.0.cut.handle").Str)
			}
			validate(t, "the example", pipeline.ListSchema(), `{"steps":`+example+`}`)
			if !gjson.Get(example, `#(op=="`+op.Name+`")`).Exists() {
				t.Fatalf("the example does not use the op: %s", example)
			}
			// The schema is that of the whole result, so show the op's steps unshaped.
			unshaped := rawjson.Map(gjson.Parse(example), func(step gjson.Result) string {
				if step.Get("op").Str != op.Name {
					return step.Raw
				}
				return rawjson.Merge(step, gjson.Parse(`{"select":"*","show":true}`))
			})
			for i, entry := range run(unshaped, true).Get("steps").Array() {
				if entry.Get("op").Str == op.Name && !gjson.Parse(example).Array()[i].Get("each").Exists() {
					validate(t, "the result", op.Result, entry.Get("result").Raw)
				}
			}
			if op.Effect != pipeline.Read {
				demo = open(t, ops.Config{Demo: true, AllowWrites: true})
				prepare()
			}
			run(example, false)
		})
	}
}
