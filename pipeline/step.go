package pipeline

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/schema"
)

// The names that a step's id cannot take.
const (
	prevName  = "prev"
	itemName  = "item"
	inputName = "input"
)

// stepFields is a step as it is written.
type stepFields struct {
	Op       string          `json:"op,omitempty" doc:"What to run."`
	Params   json.RawMessage `json:"params,omitempty" alias:"args,arguments" doc:"The op's params, an object. A string in it may be a reference."`
	Steps    json.RawMessage `json:"steps,omitempty" doc:"In place of op: a group, which runs whole for each $item and gives its last result."`
	ID       string          `json:"id,omitempty" doc:"Names the result, for $ID."`
	If       string          `json:"if,omitempty" doc:"An expression; when it is false the step is skipped."`
	Each     json.RawMessage `json:"each,omitempty" doc:"A list, or a reference to one; the op runs once for each $item."`
	Where    string          `json:"where,omitempty" doc:"An expression over a row's fields; keeps the rows for which it is true."`
	Sort     json.RawMessage `json:"sort,omitempty" doc:"The field to sort the rows by; -field descends."`
	Top      int             `json:"top,omitempty" min:"1" doc:"How many rows to keep."`
	Select   json.RawMessage `json:"select,omitempty" doc:"Comma-separated fields to keep in each row; * is all."`
	Show     *bool           `json:"show,omitempty" doc:"Forces the result in or out of the answer."`
	Priority int             `json:"priority,omitempty" doc:"A higher priority is cut last."`
}

var stepShape = sync.OnceValue(func() *schema.Shape { return schema.Of(reflect.TypeFor[stepFields]()) })

// parsedStep is a step with every field in its proper place.
type parsedStep struct {
	def    *Definition
	params gjson.Result
	group  []gjson.Result
	stepFields
}

// decodeStep reads one step. It accepts the common mistakes whose meaning is clear: an op's name
// alone, params beside op, and a step's fields inside params.
func (r *Registry) decodeStep(source gjson.Result) (parsed parsedStep, err *fault.Error) {
	source, err = unwrap(source)
	if err != nil {
		return parsed, err
	}
	if source.Type == gjson.String {
		source = gjson.Parse(`{"op":` + source.Raw + `}`)
	}
	name := rawjson.Member(source, "op")
	if isBlank(name) || name.Str == groupOp.name && r.ops[name.Str] == nil {
		return decodeGroup(source)
	}
	if name.Type != gjson.String {
		return parsed, namesNoOp(source)
	}
	parsed.def, err = r.lookUp(strings.TrimSpace(name.Str))
	if err != nil {
		return parsed, err
	}
	var step, params rawjson.Object
	for key, value := range source.All() {
		f := stepShape().Fields.Find(key.Str)
		if key.Str == "op" && value.Raw == name.Raw || key.Str == "steps" && isEmpty(value) {
			continue // the op has been read, and a strict schema makes a model write empty steps beside it
		}
		switch {
		case (f == nil || f.Name == "steps") && parsed.def.params().Fields.Find(key.Str) != nil:
			params.Add(key.Str, value.Raw)
		case f == nil || f.Name != "params":
			step.Add(key.Str, value.Raw)
		default:
			value, err = unwrap(value)
			if err != nil {
				return parsed, fault.Within(err, "params")
			}
			if value.IsObject() {
				sortMembers(value, parsed.def, &step, &params)
			} else if !isEmpty(value) {
				parsed.params = value // one reference for them all
			}
		}
	}
	if !parsed.params.Exists() {
		parsed.params = gjson.Result{Type: gjson.JSON, Raw: params.String()}
	} else if !params.IsEmpty() {
		return parsed, fault.Invalid("some params stand outside params").WithHint("put them all in one object")
	}
	if !step.IsEmpty() {
		parsed.stepFields, err = decodeFields(step.Add("op", name.Raw).String())
	}
	if parsed.Steps != nil {
		return parsed, fault.Invalid("the step has both an op and steps").WithHint("a group has only steps; put the op among them")
	}
	return parsed, err
}

func decodeGroup(source gjson.Result) (parsed parsedStep, err *fault.Error) {
	parsed.group, err = decodeSteps(rawjson.Member(source, "steps"))
	if len(parsed.group) == 0 {
		return parsed, cmp.Or(err, namesNoOp(source))
	}
	parsed.def = groupOp
	parsed.stepFields, err = decodeFields(source.Raw)
	if !isEmpty(gjson.ParseBytes(parsed.Params)) {
		return parsed, fault.Invalid("a group has no params").WithHint("give them to its steps")
	}
	return parsed, err
}

func namesNoOp(source gjson.Result) *fault.Error {
	return fault.Invalid("%s names no op", fault.Preview(source.Raw)).WithHint(`write {"op":"NAME","params":{...}}`)
}

// isEmpty reports whether a list or an object was filled in with nothing, perhaps as text.
func isEmpty(value gjson.Result) bool {
	return isBlank(value) || value.String() == "[]" || value.String() == "{}"
}

func decodeFields(object string) (fields stepFields, err *fault.Error) {
	decoder := schema.JSONDecoder{Noun: "field"}
	err = decoder.Decode(stepShape(), gjson.Parse(object), reflect.ValueOf(&fields).Elem())
	return fields, err
}

// sortMembers splits what was written as params into the op's params and misplaced fields of the step.
// A name that is both goes to the op.
func sortMembers(given gjson.Result, d *Definition, step, params *rawjson.Object) {
	for key, value := range given.All() {
		into := params
		if d.params().Fields.Find(key.Str) == nil {
			if f := stepShape().Fields.Find(key.Str); f != nil && f.Name != "params" && f.Name != "op" && f.Name != "steps" {
				into = step
			}
		}
		into.Add(key.Str, value.Raw)
	}
}
