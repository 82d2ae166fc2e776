package mcpserve

import (
	"slices"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
	"aimpipe/pipeline"
)

// lintSchema fails on what some host refuses.
func lintSchema(t *testing.T, path string, schema gjson.Result) {
	t.Helper()
	for keyword := range schema.Map() {
		if slices.Contains([]string{"oneOf", "anyOf", "allOf", "$ref", "$schema"}, keyword) {
			t.Errorf("%s has %s", path, keyword)
		}
	}
	switch kind := schema.Get("type"); {
	case kind.IsArray():
		t.Errorf("%s has a list of types", path)
	case kind.Str == "array":
		equal(t, path+" having items", schema.Get("items").IsObject(), true)
		lintSchema(t, path+"[]", schema.Get("items"))
	case kind.Str == "object":
		equal(t, path+" having properties", schema.Get("properties").IsObject(), true)
		for name, property := range schema.Get("properties").Map() {
			lintSchema(t, path+"."+name, property)
		}
	}
}

func TestListings(t *testing.T) {
	t.Parallel()
	const stepParams = "0.inputSchema.properties.steps.items.properties.params.type"
	for listing, want := range map[Listing]struct{ names, params string }{
		"":        {`["look","change"]`, "object"},
		Composite: {`["look","change"]`, "object"},
		Strict:    {`["look","change"]`, "string"},
		Classic:   {`["echo","noted","draw","big","fail","roots","client","who","hold","bump","describe"]`, ""},
	} {
		y := newToy(listing)
		p := pipe(t, y.Server)
		tools := p.ask(rpc(1, "tools/list", "{}")).Get("result.tools")
		equal(t, "stdio's list", tools.Raw, y.ToolsJSON())
		overHTTP := listen(t, y.Server, HTTPOptions{}).post(rpc(1, "tools/list", "{}")).Get("result.tools")
		equal(t, "HTTP's list being the same", rawjson.Equal(overHTTP, tools), true)
		equal(t, "the names", tools.Get("#.name").Raw, want.names)
		equal(t, "the type of params", tools.Get(stepParams).Str, want.params)
		for _, tool := range tools.Array() {
			equal(t, "the root", tool.Get("inputSchema.type").Str, "object")
			lintSchema(t, tool.Get("name").Str, tool.Get("inputSchema"))
		}
		equal(t, "an op as a tool", textOf(p.ask(call(2, "echo", `{"value":3}`))), "3")
		contains(t, textOf(p.ask(call(3, "look", `{"steps":[{"op":"echo","params":"{\"value\":3}"}]}`))), `"result":3`)
	}
}

func TestOnlyWhatCannotWriteIsMarkedReadOnly(t *testing.T) {
	t.Parallel()
	tools := gjson.Parse(newToy("").ToolsJSON())
	equal(t, "look's hints", tools.Get("0.annotations").Raw, `{"readOnlyHint":true}`)
	equal(t, "change's hints", tools.Get("1.annotations").Raw, `{"destructiveHint":true}`)
	contains(t, tools.Raw, "Reads <fast> && well.")

	type takeParams struct {
		Take bool `json:"take,omitempty"`
	}
	for off, want := range map[string]string{"": "", "start with --write": "true"} {
		registry := pipeline.NewRegistry(pipeline.Options{Tools: []pipeline.Tool{{Name: "look"},
			{Name: "change", Effect: pipeline.Write, Off: off}, {Name: "edit", Effect: pipeline.Edit}}})
		registry.Add(op("save", pipeline.Edit, func(*pipeline.Call, none) (bool, error) { return true, nil }),
			pipeline.Define(pipeline.Op[takeParams, bool]{Name: "peek", Summary: "Peeks or takes.",
				EffectOf: func(p takeParams) pipeline.Effect { return map[bool]pipeline.Effect{true: pipeline.Write}[p.Take] },
				Run:      func(*pipeline.Call, takeParams) (bool, error) { return true, nil }}))
		tools := gjson.Parse(New(registry, Options{Listing: Classic}).ToolsJSON())
		equal(t, "describe being read-only", tools.Get(`#(name=="describe").annotations.readOnlyHint`).Raw, "true")
		equal(t, "save's hints", tools.Get(`#(name=="save").annotations`).Raw, `{"destructiveHint":true}`)
		equal(t, "peek being read-only", tools.Get(`#(name=="peek").annotations.readOnlyHint`).Raw, want)
	}
}

func TestNoResourcesOrPromptsAreDeclaredWithoutAny(t *testing.T) {
	t.Parallel()
	p := pipe(t, New(pipeline.NewRegistry(pipeline.Options{Tools: toyTools}), Options{}))
	equal(t, "the capabilities", p.ask(initialize("{}")).Get("result.capabilities").Raw, `{"tools":{}}`)
	for _, method := range []string{"resources/list", "resources/templates/list", "resources/read", "prompts/list", "prompts/get"} {
		equal(t, method, p.ask(rpc(1, method, "{}")).Get("error.code").Int(), mcp.METHOD_NOT_FOUND)
	}
}

func TestAPictureFollowsTheText(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, _ *toy, ask func(string) gjson.Result) {
		for name, arguments := range map[string]string{"draw": "{}", "look": `{"steps":["draw"]}`} {
			content := ask(call(1, name, arguments)).Get("result.content.#.[type,mimeType,data]")
			equal(t, name, content.Raw, `[["text"],["image","image/png","UE5H"]]`)
		}
	})
}
