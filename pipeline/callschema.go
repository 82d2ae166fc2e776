package pipeline

import (
	"cmp"
	"slices"

	"aimpipe/internal/rawjson"
	"aimpipe/internal/schema"
)

// A call's schema is as plain and short as hosts allow: it is sent with every turn of a conversation.

// llama.cpp lets a model write declared fields only in their declared order, so this is the order
// of the examples.
var (
	stepFieldOrder = []string{"op", "id", "each", "if", "params", "steps", "where", "sort", "top", "select", "show", "priority"}
	callFieldOrder = []string{"continueOnError", "dry_run", "rollback", "reason", "budget", "format", "runbook", "input"}
)

// anyValue is the schema of an undeclared member, without which llama.cpp admits none. The usual
// spellings fail: true crashes google-genai's conversion, and llama.cpp takes {} for an object.
const anyValue = `{"title":""}`

// openParams declares one param, since Gemini refuses an object with none.
const openParams = `{"type":"object","properties":{"record_name":{"type":"string"}},"additionalProperties":` + anyValue + `}`

// openSchema declares the tool's Fields. A group's steps come as an undeclared member, which
// costs a fraction of a second schema for a step.
func openSchema(t Tool) string {
	hasGroups := slices.Contains(t.Fields, "steps")
	declared := slices.DeleteFunc(slices.Concat(t.Fields, []string{"op", "params"}), func(name string) bool { return name == "steps" })
	step := objectSchema(properties(stepShape(), stepFieldOrder, declared, map[string]string{"params": openParams}))
	if hasGroups {
		step.Add("additionalProperties", anyValue)
	} else {
		step.Add("required", `["op"]`)
	}
	return callSchema(step, declared)
}

// strictSchema declares every field, and has text that holds JSON in place of what is free in form.
func (r *Registry) strictSchema(t Tool) string {
	declared := slices.DeleteFunc(slices.Concat(stepFieldOrder, callFieldOrder), func(name string) bool {
		switch name {
		case "runbook", "input":
			return r.options.Runbooks == nil
		case "dry_run":
			return t.Effect == Read
		case "rollback", "reason":
			return t.Effect != Write
		}
		return false
	})
	asText := map[string]string{
		"params": `{"type":"string","description":"a JSON object"}`,
		"steps":  `{"type":"string","description":"a JSON list"}`,
	}
	return callSchema(objectSchema(properties(stepShape(), stepFieldOrder, declared, asText)), declared)
}

func callSchema(step *rawjson.Object, declared []string) string {
	order := slices.Concat([]string{"steps"}, callFieldOrder)
	steps := `{"type":"array","items":` + step.String() + `}`
	call := objectSchema(properties(listShape(), order, append(declared, "steps"), map[string]string{"steps": steps}))
	if !slices.Contains(declared, "runbook") {
		call.Add("required", `["steps"]`)
	}
	return call.String()
}

func objectSchema(properties string) *rawjson.Object {
	return new(rawjson.Object).Add("type", `"object"`).Add("properties", properties)
}

// properties gives each declared field its bare type, unless special has its schema.
func properties(s *schema.Shape, order, declared []string, special map[string]string) string {
	var out rawjson.Object
	names := slices.Concat(order, declared)
	for i, name := range names {
		if !slices.Contains(declared, name) || slices.Index(names, name) < i {
			continue // the tool does not declare it, or it has been written
		}
		switch {
		case special[name] != "":
			out.Add(name, special[name])
		case s.Fields.Find(name) != nil:
			out.Add(name, `{"type":"`+string(cmp.Or(s.Fields.Find(name).Kind, schema.Text))+`"}`)
		}
	}
	return out.String()
}
