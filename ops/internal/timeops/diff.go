package timeops

import (
	"cmp"
	"encoding/json"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/jsondiff"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
	"aimpipe/pipeline"
)

type diffParams struct {
	A  json.RawMessage `json:"a" doc:"Any value; the changes' from."`
	B  json.RawMessage `json:"b" doc:"Any value; the changes' to."`
	By string          `json:"by,omitempty" doc:"Matches the rows of two lists by this field, whose value then stands in path."`
}

func diffOp() *pipeline.Definition {
	return pipeline.Define(pipeline.Op[diffParams, []jsondiff.Change]{
		Name: "diff",
		Summary: "Lists where two values differ. Key order and the spelling of numbers do not count. " +
			"An addition has no from, and a removal no to.",
		Brief:    "diff(a,b,by?)",
		Keywords: "compare two difference changed before after same equal",
		Example: `[{"op":"get_record","id":"before","params":{"record_name":"sensor.temp"}},{"op":"wait","params":{"seconds":0.2}},` +
			`{"op":"get_record","params":{"record_name":"sensor.temp"}},{"op":"diff","params":{"a":"$before","b":"$prev"}}]`,
		Run: func(c *pipeline.Call, p diffParams) ([]jsondiff.Change, error) {
			a, b := gjson.ParseBytes(p.A), gjson.ParseBytes(p.B)
			if p.By == "" {
				return jsondiff.Between(a, b), nil
			}
			a, errA := keyedRows(c, "a", a, p.By)
			b, errB := keyedRows(c, "b", b, p.By)
			return jsondiff.Between(a, b), cmp.Or(errA, errB)
		},
	})
}

// keyedRows turns the rows of the param of that name into an object, in which each goes by its field.
func keyedRows(c *pipeline.Call, param string, value gjson.Result, by string) (keyed gjson.Result, err error) {
	list, ok := listIn(c, value, rows.LayoutOfParam(c, param))
	if !ok {
		return keyed, fault.Invalid("with by, %s must be a list or a result with rows, not %s", param, rawjson.Kind(value)).
			WithHint("leave out by, since the members of objects are matched by name")
	}
	field, seen := newField(by), map[string]bool{}
	var object rawjson.Object
	for i, element := range list.All() {
		key, err := field.valueIn(&row{Record: &seenRecord{}, Value: element})
		switch {
		case err != nil:
			return keyed, err
		case !key.Exists():
			return keyed, fault.Invalid("row %s of %s has no field %s", i, param, fault.Quote(by)).WithHint("%s", fault.Suggest(by, rawjson.Names(element), "fields"))
		case seen[label(key)]:
			return keyed, fault.Invalid("several rows of %s have %s in %s", param, rows.Show(key), fault.Quote(by)).WithHint("match by a field that tells the rows apart")
		}
		seen[label(key)] = true
		object.Add(label(key), element.Raw)
	}
	return gjson.Parse(object.String()), c.Hold(2 * len(list.Raw))
}

// label is a value as the name of a member: a text's characters, a number in one spelling, or else the JSON.
func label(value gjson.Result) string {
	switch {
	case value.Type == gjson.String:
		return value.Str
	case value.Type == gjson.Number && !rawjson.IsInteger(value.Raw):
		plain, _ := rawjson.Marshal(value.Num) // an infinity keeps its own spelling
		return cmp.Or(plain, value.Raw)
	}
	return cmp.Or(value.Raw, "null")
}
