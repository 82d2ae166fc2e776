// Package data has the ops that work on results and need no instance.
package data

import (
	"encoding/json"

	"github.com/tidwall/gjson"

	"aimpipe/ops/internal/jsondiff"
	"aimpipe/pipeline"
)

// Add registers the ops.
func Add(r *pipeline.Registry) { r.Add(statsOp(), diffOp(), oddOnesOp()) }

type diffParams struct {
	A json.RawMessage `json:"a" doc:"Any value; the changes' from."`
	B json.RawMessage `json:"b" doc:"Any value; the changes' to."`
}

func diffOp() *pipeline.Definition {
	return pipeline.Define(pipeline.Op[diffParams, []jsondiff.Change]{
		Name: "diff",
		Summary: "Lists where two values differ. Key order and the spelling of numbers do not count. " +
			"An addition has no from, and a removal no to.",
		Brief:    "diff(a,b)",
		Keywords: "compare two difference changed before after same equal",
		Example: `[{"op":"get_record","id":"before","params":{"record_name":"sensor.temp"}},{"op":"wait","params":{"seconds":0.2}},` +
			`{"op":"get_record","params":{"record_name":"sensor.temp"}},{"op":"diff","params":{"a":"$before","b":"$prev"}}]`,
		Run: func(_ *pipeline.Call, p diffParams) ([]jsondiff.Change, error) {
			return jsondiff.Between(gjson.ParseBytes(p.A), gjson.ParseBytes(p.B)), nil
		},
	})
}
