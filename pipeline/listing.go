package pipeline

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"aimpipe/pipeline/internal/shape"
	"aimpipe/pipeline/rawjson"
)

// ToolInfo is a tool as a client is told of it.
type ToolInfo struct {
	Name, Description string
	Effect            Effect
	// Schema is the JSON Schema of a call. StrictSchema is for hosts that pass on nothing undeclared:
	// it has every field, and params is a string that holds JSON.
	Schema, StrictSchema string
}

// OpInfo describes an op. Params and Result are JSON Schemas, and Example is a list of steps.
type OpInfo struct {
	Name, Summary, Signature string
	Effect                   Effect
	// ReadOnly is false also for a read that its params can turn into a write which the server allows.
	ReadOnly bool
	// Tool is the tool with the least rights that takes the op.
	Tool, Rows              string
	Params, Result, Example string
}

// Tools lists the tools on offer. Each description names the ops that its tool adds.
func (r *Registry) Tools() []ToolInfo {
	var tools []ToolInfo
	for _, t := range r.options.Tools {
		if t.Off == "" {
			tools = append(tools, ToolInfo{t.Name, r.description(t), t.Effect, callSchema(t.Fields, `{"type":"object","properties":{}}`),
				callSchema(r.allFields(), `{"type":"string","description":"a JSON object"}`)})
		}
	}
	return tools
}

// Has reports whether name is that of a tool or of an op, on offer or not. Calling a withheld
// one gives an error that says how to get it.
func (r *Registry) Has(name string) (tool, op bool) {
	_, tool = r.tool(name)
	return tool, r.ops[name] != nil
}

// Ops lists the ops on offer.
func (r *Registry) Ops() []OpInfo {
	var ops []OpInfo
	for _, d := range r.offered() {
		ops = append(ops, r.info(d))
	}
	return ops
}

func (r *Registry) info(d *Definition) OpInfo {
	return OpInfo{Name: d.name, Summary: d.summary, Signature: d.signature(), Effect: d.effect, Tool: r.toolFor(d.effect).Name,
		ReadOnly: d.effect == Read && (!d.effectVaries || r.toolFor(Write).Off != ""),
		Rows:     d.kind.Rows, Params: d.params().Schema(), Result: d.result().ResultSchema(), Example: d.example}
}

func (r *Registry) description(t Tool) string {
	var lines []string
	for _, line := range r.lines {
		var briefs []string
		for _, d := range line {
			if d.effect == t.Effect && r.permit(t, d, d.effect) == nil {
				briefs = append(briefs, d.entry())
			}
		}
		if briefs != nil {
			lines = append(lines, strings.Join(briefs, ", "))
		}
	}
	return t.Intro + strings.Join(lines, "\n") + t.Outro
}

func (d *Definition) entry() string {
	if d.brief != "" {
		return d.brief
	}
	var required []string
	for _, f := range d.params().Fields {
		if f.Required {
			required = append(required, f.Name)
		}
	}
	if required == nil {
		return d.name
	}
	return d.name + "(" + strings.Join(required, ",") + ")"
}

func (r *Registry) allFields() []string {
	fields := []string{"id", "each", "if", "where", "select", "sort", "top", "show", "priority", "continueOnError", "budget", "format"}
	if r.options.Runbooks != nil {
		return append(fields, "runbook", "input")
	}
	return fields
}

// callSchema is as plain and short as hosts allow: it is sent with every turn of a conversation.
func callSchema(fields []string, params string) string {
	var step, call rawjson.Object
	declare := func(into *rawjson.Object, s *shape.Shape) {
		for _, name := range fields {
			if f := s.Field(name); f != nil {
				into.Add(name, `{"type":"`+string(cmp.Or(f.Kind, shape.Text))+`"}`)
			}
		}
	}
	declare(step.Add("op", `{"type":"string"}`).Add("params", params), stepShape())
	call.Add("steps", `{"type":"array","items":{"type":"object","properties":`+step.String()+`,"required":["op"]}}`)
	declare(&call, listShape())
	if slices.Contains(fields, "runbook") {
		return `{"type":"object","properties":` + call.String() + `}`
	}
	return `{"type":"object","properties":` + call.String() + `,"required":["steps"]}`
}

// ListSchema returns the JSON Schema of a list of steps, as a runbook holds it.
func ListSchema() string {
	type list struct {
		Steps []stepFields `json:"steps" doc:"The steps, in order."`
		listOptions
	}
	return shape.Of(reflect.TypeFor[list]()).Schema()
}
