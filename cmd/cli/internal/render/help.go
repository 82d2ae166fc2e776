package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
	"aimpipe/pipeline"
)

// FirstParam names the param that a bare value stands for: a leading record_name, the first that is required, or else the first of all.
func FirstParam(op pipeline.OpInfo) string {
	first := gjson.Get(op.Params, "properties|@keys|0").Str
	if first == "record_name" {
		return first
	}
	return cmp.Or(gjson.Get(op.Params, "required.0").Str, first)
}

// OpHelp tells how to call an op from a shell.
func OpHelp(op pipeline.OpInfo) string {
	p := &page{}
	var required []string
	for name := range gjson.Get(op.Params, "required").Values() {
		required = append(required, name.Str)
	}
	synopsis := "aimpipe call [flags] " + op.Name
	var lines [][]string
	for name, param := range gjson.Get(op.Params, "properties").All() {
		kind := cmp.Or(param.Get("type").Str, "any JSON")
		if slices.Contains(required, name.Str) {
			kind += ", required"
		}
		lines = append(lines, []string{name.Str, kind, paramHelp(param)})
		switch {
		case name.Str == FirstParam(op) && required == nil:
			synopsis += " [" + strings.ToUpper(name.Str) + "]"
		case name.Str == FirstParam(op):
			synopsis += " " + strings.ToUpper(name.Str)
		case slices.Contains(required, name.Str):
			synopsis += " " + name.Str + "=..."
		}
	}
	p.line("", synopsis+" [k=v ...]\n")
	p.line("", op.Summary)
	if op.Effect == pipeline.Write {
		p.line("", "It needs --allow-writes.")
	}
	if lines != nil {
		p.line("", "\nParams:")
		p.columns(indentStep, lines, false)
	}
	p.line("", "\nwhere=EXPRESSION, sort=FIELD, top=N and select=A,B narrow the result.")
	if example := shellExample(gjson.Parse(op.Example)); example != "" {
		p.line("", "\nExample:\n"+indentStep+example)
	}
	return p.String()
}

func paramHelp(param gjson.Result) string {
	text := param.Get("description").Str
	if choices := param.Get("enum"); choices.Exists() {
		text += " One of " + choices.Raw + "."
	}
	if fallback := param.Get("default"); fallback.Exists() {
		text += " Default: " + fallback.Raw + "."
	}
	return strings.TrimSpace(text)
}

// shellExample spells a list of one step as a command. A longer one cannot be.
func shellExample(steps gjson.Result) string {
	if rawjson.Len(steps) != 1 {
		return ""
	}
	words := []string{"aimpipe call", steps.Get("0.op").Str}
	fields := rawjson.Merge(steps.Get("0.params"), gjson.Parse(rawjson.Without(steps.Get("0"), "op", "params")))
	for name, value := range gjson.Parse(fields).All() {
		word := fmt.Sprintf("%s:=%s", name.Str, value.Raw)
		if value.Type == gjson.String {
			word = name.Str + "=" + value.Str
		}
		if strings.ContainsAny(word, " \"'{}[]()<>|&$*#;\n") {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}
