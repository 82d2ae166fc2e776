package schemas

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
	"aimpipe/pipeline"
)

const referenceHead = `# Ops

<!-- Generated from the definitions by go generate ./schemas. -->

Each op is listed under the tool with the least rights that takes it. A ` + "`?`" + ` marks an optional param or field.
The full JSON Schemas are in [schemas/ops](../schemas/ops), and ` + "`describe`" + ` gives them too.

An op's ` + "`endpoint`" + ` is its instance: by default the call's ` + "`endpoint`" + `, else the pinned one, else for a read the only one found.
`

// reference renders docs/ops.md.
func reference(all []pipeline.OpInfo) string {
	var page strings.Builder
	page.WriteString(referenceHead)
	for _, tool := range []string{"inspect", "mutate", "design"} {
		fmt.Fprintf(&page, "\n## %s\n", tool)
		for _, op := range all {
			if op.Tool != tool {
				continue
			}
			fmt.Fprintf(&page, "\n### %s\n\n`%s` → %s\n\n%s\n", op.Name, op.Signature, "`"+outline(gjson.Parse(op.Result), 2)+"`", op.Summary)
			if lines := paramLines(gjson.Parse(op.Params)); lines != "" {
				page.WriteString("\n" + lines)
			}
			fmt.Fprintf(&page, "\n```json\n%s\n```\n", "["+strings.Join(rawjson.Elements(gjson.Get(op.Example, "@ugly")), ",\n ")+"]")
		}
	}
	return page.String()
}

func paramLines(schema gjson.Result) (lines string) {
	for name, param := range schema.Get("properties").All() {
		words := []string{param.Get("description").Str}
		if choices := param.Get("enum"); choices.Exists() {
			words = append(words, "One of `"+choices.Raw+"`.")
		}
		if fallback := param.Get("default"); fallback.Exists() {
			words = append(words, "Default `"+fallback.Raw+"`.")
		}
		if name.Str != "endpoint" {
			lines += strings.TrimSuffix(fmt.Sprintf("- `%s` (`%s`): %s", name.Str, outline(param, 1), strings.TrimSpace(strings.Join(words, " "))), ": ") + "\n"
		}
	}
	return lines
}

// outline shows a schema as the names of its fields, down to some depth.
func outline(schema gjson.Result, depth int) string {
	if items := schema.Get("items"); items.Exists() {
		return "[" + outline(items, depth) + "]"
	}
	var fields []string
	for name, field := range schema.Get("properties").All() {
		text := name.Str
		if !strings.Contains(schema.Get("required").Raw, name.Raw) {
			text += "?"
		}
		if depth > 1 && field.Get("items.properties").Exists() {
			text += ": " + outline(field, depth-1)
		}
		fields = append(fields, text)
	}
	if fields == nil {
		return cmp.Or(schema.Get("type").Str, "any")
	}
	return "{" + strings.Join(fields, ", ") + "}"
}
