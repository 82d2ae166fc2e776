package pipeline

import (
	"reflect"
	"strings"

	"aimpipe/internal/schema"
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
			tools = append(tools, ToolInfo{t.Name, r.description(t), t.Effect, openSchema(t), r.strictSchema(t)})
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
		Rows:     d.layout.Rows, Params: d.params().Schema(), Result: d.result().ResultSchema(), Example: d.example}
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

// ListSchema returns the JSON Schema of a list of steps, as a runbook holds it.
func ListSchema() string {
	type list struct {
		Steps []stepFields `json:"steps" doc:"The steps, in order."`
		listOptions
	}
	return schema.Of(reflect.TypeFor[list]()).Schema()
}
