package pipeline

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/pipeline/internal/expression"
	"aimpipe/pipeline/internal/ref"
	"aimpipe/pipeline/internal/shape"
	"aimpipe/pipeline/internal/shaping"
	"aimpipe/pipeline/rawjson"
)

// The names that a step's id cannot take.
const (
	prevName  = "prev"
	itemName  = "item"
	inputName = "input"
)

// stepFields is a step as it is written.
type stepFields struct {
	Op       string          `json:"op" doc:"What to run."`
	Params   json.RawMessage `json:"params,omitempty" alias:"args,arguments" doc:"The op's params, an object. A string in it may be a reference."`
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

var stepShape = sync.OnceValue(func() *shape.Shape { return shape.Of(reflect.TypeFor[stepFields]()) })

// step is a checked step, and once it has run its outcome.
type step struct {
	number   int
	def      *Definition
	effect   Effect
	show     *bool
	priority int

	source      string        // the params as written
	params      *ref.Template // nil if they hold no reference
	expressions map[*shape.Field]any
	// literal has the params that are known before any step runs, and complete is set if that is
	// all but the raw ones.
	literal  invocation
	complete bool
	known    []invocation // of a write: one for each element whose params are known

	condition *expression.Expression
	each      *ref.Template
	shaping   *shaping.Clauses // nil if the result stays as it is
	needs     map[string]*step
	itemRefs  []ref.Ref
	consumers []*step

	begun *element // set early for a step that is sent ahead
	outcome
}

// written is a step whose shape has been straightened.
type written struct {
	def    *Definition
	params gjson.Result
	stepFields
}

// decodeStep accepts the bent shapes that have one meaning: an op's name alone, params beside
// op, and a step's fields inside params.
func (r *Registry) decodeStep(source gjson.Result) (w written, err *Error) {
	if source, err = unwrap(source); err != nil {
		return w, err
	}
	if source.Type == gjson.String {
		source = gjson.Parse(`{"op":` + source.Raw + `}`)
	}
	name := rawjson.Member(source, "op")
	if name.Type != gjson.String {
		return w, fault.Invalid("%s names no op", rawjson.Preview(source.Raw)).WithHint(`write {"op":"NAME","params":{...}}`)
	}
	if w.def, err = r.lookUp(strings.TrimSpace(name.Str)); err != nil {
		return w, err
	}
	var step, params rawjson.Object
	for key, value := range source.All() {
		switch f := stepShape().Field(key.Str); {
		case key.Str == "op" && value.Raw == name.Raw:
		case f == nil && w.def.params().Field(key.Str) != nil:
			params.Add(key.Str, value.Raw)
		case f == nil || f.Name != "params":
			step.Add(key.Str, value.Raw)
		default:
			if value, err = unwrap(value); err != nil {
				return w, fault.Within(err, "params")
			}
			if value.IsObject() {
				sortMembers(value, w.def, &step, &params)
			} else if !isBlank(value) && value.Raw != "[]" {
				w.params = value // one reference for them all
			}
		}
	}
	if !w.params.Exists() {
		w.params = gjson.Result{Type: gjson.JSON, Raw: params.String()}
	} else if !params.IsEmpty() {
		return w, fault.Invalid("some params stand outside params").WithHint("put them all in one object")
	}
	if !step.IsEmpty() {
		w.stepFields, err = decodeFields(step.Add("op", name.Raw).String())
	}
	return w, err
}

func decodeFields(object string) (fields stepFields, err *Error) {
	decoder := shape.Decoder{Noun: "field"}
	err = decoder.Decode(stepShape(), gjson.Parse(object), reflect.ValueOf(&fields).Elem())
	return fields, err
}

func sortMembers(given gjson.Result, d *Definition, step, params *rawjson.Object) {
	for key, value := range given.All() {
		into := params
		if d.params().Field(key.Str) == nil {
			if f := stepShape().Field(key.Str); f != nil && f.Name != "params" && f.Name != "op" {
				into = step
			}
		}
		into.Add(key.Str, value.Raw)
	}
}

// scope gives the values of the step's references, with item as $item.
func (r *run) scope(s *step, item *gjson.Result) ref.Scope {
	return func(name string) gjson.Result {
		switch name {
		case itemName:
			return *item
		case inputName:
			return r.input
		}
		return s.needs[name].value()
	}
}

// bind fills in the references and decodes the params. size is what that has copied, in bytes.
func (s *step) bind(scope ref.Scope) (call invocation, size int, err *Error) {
	if s.params == nil {
		return s.literal, 0, nil
	}
	params, err := s.params.Fill(scope, maxHeld)
	if err != nil {
		return nil, 0, err
	}
	if rawjson.TooDeep(params.Raw) {
		return nil, 0, tooDeep("what the references give")
	}
	for key, value := range shape.Unwrap(params).All() {
		f := s.def.params().Field(key.Str)
		if f != nil && f.Shared && isBlank(value) && rawjson.Member(gjson.Parse(s.source), key.Str).Raw != value.Raw {
			return nil, 0, emptyShared(f.Name, value)
		}
	}
	call, err = s.decode(&shape.Decoder{Bind: s.compiled}, params)
	if err == nil && call.effect() != s.effect {
		err = fault.Invalid("a reference cannot decide whether %s makes a change", s.def.name).WithHint("write that param out")
	}
	return call, len(params.Raw), err
}

func emptyShared(name string, value gjson.Result) *Error {
	return fault.Invalid("the reference gives %s as the %s", rawjson.Preview(value.Raw), name).
		WithHint("refer to a real one, or leave the %s out to use the default", name)
}

// compiled finds the expression that the check compiled. Data is never taken for one.
func (s *step) compiled(f *shape.Field, _ string) (any, *Error) {
	if x, ok := s.expressions[f]; ok {
		return x, nil
	}
	return nil, fault.Invalid("%s cannot come from a reference", f.Name).WithHint("write the expression out; it may hold references")
}

func (s *step) decode(decoder *shape.Decoder, params gjson.Result) (invocation, *Error) {
	decoder.Noun = "param"
	call, err := s.def.bind(decoder, params)
	if err != nil {
		if err.Code == Invalid && !errors.Is(err, errInExpression) {
			err.Hint = strings.TrimSpace(err.Hint + " " + s.def.signature())
		}
		return nil, err
	}
	if !decoder.Incomplete {
		if _, err := guarded(func() (any, error) { return nil, call.check() }); err != nil {
			return nil, asError(err)
		}
	}
	return call, nil
}

// errInExpression is the cause of a fault within an expression, which the op's signature does not help to mend.
var errInExpression = errors.New("in an expression")

func isItem(reference ref.Ref) bool { return reference.Name == itemName }
