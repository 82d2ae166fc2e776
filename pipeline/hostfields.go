package pipeline

import (
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/internal/expr/ref"
	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
)

// hostFields are the names that MCP hosts are known to add to every call. These are n8n's.
var hostFields = []string{"toolCallId", "sessionId", "action", "chatInput", "tool"}

// reasonField is the one field of a call that a classic call can have among its params.
const reasonField = "reason"

// withoutHostFields returns a lone step or a classic call's params without what a host has added,
// and without the call's reason. Names that the op takes itself stay.
func withoutHostFields(object gjson.Result, op *Definition) gjson.Result {
	added := slices.DeleteFunc(slices.Concat(hostFields, []string{reasonField}), func(name string) bool {
		return !rawjson.Member(object, name).Exists() || op != nil && op.params().Fields.Find(name) != nil
	})
	if len(added) == 0 {
		return object
	}
	return gjson.Parse(rawjson.Without(object, added...))
}

// unknownFields are the members of a call that mean nothing to us.
type unknownFields []string

// check returns the answer's note, or if strict refuses any field that no host is known to add.
// A list that changes something is strict: the field may be a misspelt dry_run.
func (u unknownFields) check(strict bool) (notes []string, err *fault.Error) {
	if len(u) == 0 {
		return nil, nil
	}
	note := "ignored the unknown fields " + fault.Join(u, 8)
	if i := slices.IndexFunc(u, func(name string) bool { return !slices.Contains(hostFields, name) }); i >= 0 {
		known := listShape().Fields.Names()
		if strict {
			return nil, fault.Invalid("there is no field %s", fault.Quote(u[i])).WithHint("%s", fault.SuggestAndList(u[i], known, "fields"))
		}
		if near := fault.DidYouMean(u[i], known); near != "" {
			note += " (" + near + ")"
		}
	}
	return []string{note}, nil
}

// refuseMisplaced fails if a field was probably meant to choose what is read: a misspelt endpoint or
// input, or an input that stands outside "input". Ignoring it would give a sound answer about the wrong thing.
func (u unknownFields) refuseMisplaced(inputs []ref.Ref) *fault.Error {
	for _, name := range u {
		isThatInput := func(input ref.Ref) bool {
			first, _ := input.Path.First()
			return first == name
		}
		if slices.Contains(hostFields, name) {
			continue
		}
		if slices.ContainsFunc(inputs, isThatInput) {
			return fault.Invalid("there is no field %s", fault.Quote(name)).WithHint(`it is an input, so write "input":{%s:...}`, fault.Quote(name))
		}
		if near := fault.DidYouMean(name, []string{"endpoint", "socket_path", "input"}); near != "" {
			return fault.Invalid("there is no field %s", fault.Quote(name)).WithHint("%s", near)
		}
	}
	return nil
}
