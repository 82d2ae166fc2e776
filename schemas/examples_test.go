package schemas

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/pipeline"
)

// TestEveryExampleRunsAndFitsItsSchemas runs each op's example on the demo, in the op's own tool.
func TestEveryExampleRunsAndFitsItsSchemas(t *testing.T) {
	for _, op := range open(t, ops.Config{AllowWrites: true}).Ops() {
		t.Run(op.Name, func(t *testing.T) {
			t.Parallel()
			rig.InMemory(t, func(t *testing.T) { checkExample(t, op) })
		})
	}
}

func checkExample(t *testing.T, op pipeline.OpInfo) {
	demo := open(t, ops.Config{Demo: true, AllowWrites: true})
	run := func(call string) gjson.Result {
		answer := demo.Run(t.Context(), pipeline.Request{Tool: op.Tool, Arguments: []byte(call)})
		if !answer.OK {
			t.Fatalf("%s gives %s", call, answer.Text)
		}
		return gjson.Parse(answer.Text)
	}
	prepare := func() {
		if op.Name == "propose_undo" { // it needs a confirm to take back
			run(`[{"op":"remove_binary","params":{"binary_name":"demo-app"}},{"op":"resolve_proposal","params":{"proposal_id":"$prev.proposal_id","resolution":"confirm"}}]`)
		}
	}
	prepare()
	example := op.Example
	if strings.Contains(example, "HANDLE") {
		long := `{"budget":700,"input":{"rows":[` + strings.Repeat("1,", 2000) + `1]},"steps":[{"op":"eval","params":{"expr":"$input.rows"}}]}`
		example = strings.ReplaceAll(example, "HANDLE", run(long).Get("steps.0.cut.handle").Str)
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
	whole := demo.Execute(t.Context(), pipeline.Request{Tool: op.Tool, Arguments: []byte(unshaped)})
	if !whole.OK() {
		t.Fatalf("%s gives %+v", unshaped, whole)
	}
	for _, step := range whole.Steps {
		if step.Op == op.Name && step.Entries == nil {
			validate(t, "the result", op.Result, step.Value)
		}
	}
	if op.Effect != pipeline.Read {
		demo = open(t, ops.Config{Demo: true, AllowWrites: true})
		prepare()
	}
	run(example)
}
