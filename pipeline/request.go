package pipeline

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/schema"
)

// Request asks for a list of steps to be run.
type Request struct {
	// Tool is the tool whose rights apply. Empty gives the rights of all on offer.
	Tool string
	// Arguments is the list as JSON: {"steps":[...]} or {"runbook":NAME}, with their options.
	Arguments []byte
	// Input is a JSON object whose members replace those of the list's input. May be nil.
	Input []byte
	// Literal takes every string in params as text, never as a reference.
	Literal bool
	// DryRun and Rollback turn on the call's dry_run and rollback, whatever the list says.
	DryRun, Rollback bool
	// Reason, if set, replaces the list's.
	Reason string
	// Strict refuses an unknown field of the call, which a list that only reads would note.
	Strict bool
	Caller Caller
}

// listOptions are the fields of a call besides its steps.
type listOptions struct {
	Description     string          `json:"description,omitempty" doc:"What the list is for."`
	Input           json.RawMessage `json:"input,omitempty" doc:"The object that $input names. In a runbook, its defaults."`
	Endpoint        string          `json:"endpoint,omitempty" alias:"socket_path" doc:"The instance of every step that names none."`
	ContinueOnError *bool           `json:"continueOnError,omitempty" alias:"continue_on_error" doc:"Go on after a failed step."`
	Budget          int             `json:"budget,omitempty" min:"1" doc:"The most tokens that the answer may take."`
	Format          string          `json:"format,omitempty" enum:"json,table" doc:"table shows lists of objects as columns and rows."`
	DryRun          bool            `json:"dry_run,omitempty" alias:"dryRun" doc:"Check each write and show what it would change, but send none."`
	Rollback        bool            `json:"rollback,omitempty" doc:"If the list fails, put back the records that it set."`
	Reason          string          `json:"reason,omitempty" doc:"Why the changes are made, for the audit file."`
	Schema          string          `json:"$schema,omitempty" doc:"For editors."`
}

type listFields struct {
	Steps   json.RawMessage `json:"steps,omitempty"`
	Runbook string          `json:"runbook,omitempty"`
	listOptions

	steps    gjson.Result // in place of Steps, which would be a copy
	unknown  unknownFields
	loneStep bool
}

var listShape = sync.OnceValue(func() *schema.Shape { return schema.Of(reflect.TypeFor[listFields]()) })

const listForm = `write {"steps":[{"op":"NAME","params":{...}}]}`

// parseJSON applies the limits on a request before anything else reads it.
func parseJSON(text []byte) (gjson.Result, *fault.Error) {
	if len(text) > MaxRequest {
		return gjson.Result{}, errTooLarge
	}
	if rawjson.TooDeep(text) {
		return gjson.Result{}, errTooDeep
	}
	if !utf8.Valid(text) {
		return gjson.Result{}, fault.Invalid("the text is not UTF-8").WithHint("save it as UTF-8")
	}
	if !gjson.ValidBytes(text) {
		return gjson.Result{}, syntaxError(text)
	}
	return gjson.ParseBytes(pretty.Ugly(text)), nil
}

var (
	errTooLarge = fault.New(fault.CodeLimit, "the request is over the limit of %d MiB", MaxRequest>>20).WithHint("split it")
	errTooDeep  = tooDeep("the request")
)

func tooDeep(what string) *fault.Error {
	return fault.New(fault.CodeLimit, "%s is nested deeper than the limit of %d", what, rawjson.MaxNesting).WithHint("flatten it")
}

func syntaxError(text []byte) *fault.Error {
	err, line := json.Unmarshal(text, new(json.RawMessage)), 1
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line += bytes.Count(text[:max(0, syntax.Offset-1)], []byte("\n"))
	}
	return fault.Invalid("line %d is not JSON: %v", line, err).
		WithHint("JSON has no comments and no trailing commas, and its text stands in double quotes")
}

// unwrap reads a string that holds a list or an object, as hosts often send them.
func unwrap(value gjson.Result) (gjson.Result, *fault.Error) {
	if text := strings.TrimSpace(value.Str); text != "" && (text[0] == '[' || text[0] == '{') {
		return parseJSON([]byte(text))
	}
	return value, nil
}

// isBlank reports whether an optional field was left out, or filled in with nothing.
func isBlank(value gjson.Result) bool { return value.Type == gjson.Null || value.Raw == `""` }

// decodeList also takes a bare list of steps, or one step alone: an op, or a group with its each.
func decodeList(text []byte) (list listFields, err *fault.Error) {
	value, err := parseJSON(text)
	if err == nil {
		value, err = unwrap(value)
	}
	switch {
	case err != nil:
		return list, err
	case value.IsArray():
		return listFields{steps: value}, nil
	case !value.IsObject():
		return list, fault.Invalid("the call is %s, not an object", rawjson.Kind(value)).WithHint(listForm)
	}
	// Unknown fields are set aside, since only the steps tell whether they can be ignored.
	var call rawjson.Object
	var callNames []string
	for key, member := range value.All() {
		switch f := listShape().Fields.Find(key.Str); {
		case f == nil:
			list.unknown = append(list.unknown, key.Str)
			list.loneStep = list.loneStep || key.Str == "op" || key.Str == "each" && !isBlank(member)
		case f.Name == "steps" && list.steps.Exists():
			return list, fault.Invalid("the field steps is given twice")
		case f.Name == "steps":
			list.steps = member
		case f.Name == "description":
			list.Description = member.Str // beside an op it is a param
		case f.Name == reasonField:
			call.Add(key.Str, member.Raw) // beside an op it may also be a param, so it stays there too
		default:
			call.Add(key.Str, member.Raw)
			callNames = append(callNames, key.Str)
		}
	}
	if list.loneStep {
		list.steps, list.unknown = gjson.Parse(rawjson.Without(value, callNames...)), nil
	}
	decoder := schema.JSONDecoder{Noun: "field"}
	if err := decoder.Decode(listShape(), gjson.Parse(call.String()), reflect.ValueOf(&list).Elem()); err != nil {
		return list, err
	}
	if list.Budget > MaxBudget {
		return list, fault.New(fault.CodeLimit, "the budget is over the limit of %d tokens", MaxBudget).WithHint("lower it, and page with recall")
	}
	return list, nil
}

var errTooManySteps = fault.New(fault.CodeLimit, "the list has more steps than the limit of %d", maxSteps).
	WithHint("repeat an op with each, or split the list")

// decodeSteps returns the steps of a list or a group, each still as it was written.
func decodeSteps(value gjson.Result) ([]gjson.Result, *fault.Error) {
	value, err := unwrap(value)
	if err != nil {
		return nil, fault.Within(err, "steps")
	}
	if isBlank(value) {
		return nil, nil
	}
	if !value.IsArray() {
		return []gjson.Result{value}, nil
	}
	steps, ok := rawjson.UpTo(value, maxSteps)
	if !ok {
		return nil, errTooManySteps
	}
	return steps, nil
}
