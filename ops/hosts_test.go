//go:build aimdb

package ops_test

import (
	"cmp"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
	"aimpipe/pipeline"
	"aimpipe/pipeline/mcpserve"
)

// These tests pass the listing through the code by which real hosts hand it to their models.

var demoWithWrites = ops.Config{Demo: true, AllowWrites: true}

// hostCall is a call that a model must be able to make.
type hostCall struct{ name, tool, arguments string }

var callsBeyondOps = []hostCall{
	{"runbook", "inspect", `{"runbook":"drift"}`},
	{"shaping", "inspect", `{"steps":[{"op":"list_records","id":"a","if":"true","where":"writable","sort":"-record_key","top":2,"select":"record_key","show":true}],"continueOnError":true}`},
	{"group", "inspect", `{"steps":[{"op":"discover_instances"},{"each":"$prev","steps":[{"op":"list_records","params":{"endpoint":"$item.endpoint"}},{"op":"eval","params":{"expr":"len($prev)"}}]}]}`},
	{"rollback", "mutate", `{"steps":[{"op":"discover_instances"},{"each":"$prev","steps":[{"op":"set_record","params":{"record_name":"app.settings","value":{"alpha":true},"merge":true,"endpoint":"$item.endpoint"}},{"op":"assert","params":{"expr":"$prev.value.alpha"}}]}],"rollback":true}`},
	{"dry_run", "mutate", `{"steps":[{"op":"set_record","params":{"record_name":"app.settings","value":{"alpha":true},"merge":true}}],"dry_run":true}`},
}

// exampleCalls returns the example that describe gives of each op, and the calls that need no particular op.
func exampleCalls(catalog *ops.Catalog) []hostCall {
	calls := slices.Clone(callsBeyondOps)
	for _, op := range catalog.Ops() {
		calls = append(calls, hostCall{op.Name, op.Tool, `{"steps":` + op.Example + `}`})
	}
	return calls
}

func toolsOf(catalog *ops.Catalog, listing mcpserve.Listing) gjson.Result {
	return gjson.Parse(mcpserve.New(catalog.Registry, mcpserve.Options{Listing: listing}).ToolsJSON())
}

func runHelper(t *testing.T, input, program string, args ...string) string {
	t.Helper()
	var log strings.Builder
	helper := exec.Command(program, args...)
	helper.Stdin, helper.Stderr = strings.NewReader(input), &log
	output, err := helper.Output()
	if err != nil {
		t.Fatalf("%v; .ci/run hosts installs the helpers\n%s", err, &log)
	}
	return string(output)
}

func convert(t *testing.T, tools gjson.Result) gjson.Result {
	return gjson.Parse(runHelper(t, tools.Raw, "../.cache/hosts/bin/python", "../.ci/hosts/convert.py"))
}

// asDescribed writes a call with the params that the tool's description gives the op, in that order.
func asDescribed(op pipeline.OpInfo, description string) hostCall {
	samples := map[string]string{"": `{"a":[1]}`, "string": `"a"`, "number": "1.5", "integer": "1", "boolean": "true", "array": "[]", "object": "{}"}
	var params rawjson.Object
	unquoted := regexp.MustCompile(`"[^"]*"`).ReplaceAllString(description, "")
	if signature := regexp.MustCompile(`\b` + op.Name + `\(([^)]+)\)`).FindStringSubmatch(unquoted); signature != nil {
		for param := range strings.SplitSeq(signature[1], ",") {
			name := regexp.MustCompile(`\w+`).FindString(param)
			params.Add(name, samples[gjson.Get(op.Params, "properties."+name+".type").Str])
		}
	}
	return hostCall{op.Name, op.Tool, `{"steps":[{"op":"` + op.Name + `","params":` + params.String() + `}]}`}
}

func TestHostsLlamaCppAdmitsEveryOp(t *testing.T) {
	t.Parallel()
	catalog := opstest.Connect(t, demoWithWrites).Catalog
	tools := toolsOf(catalog, mcpserve.Composite)
	tool := func(name string) gjson.Result { return tools.Get(`#(name=="` + name + `")`) }
	_, example, _ := strings.Cut(tool("inspect").Get("description").Str, "Example: ")
	example, _, _ = strings.Cut(example, "\n")
	// The first shows that the grammar can refuse.
	calls := []hostCall{{"wrong", "mutate", `{"steps":[{"op":1}]}`}, {"the description's example", "inspect", `{"steps":` + example + `}`}}
	calls = append(calls, exampleCalls(catalog)...)
	for _, op := range catalog.Ops() {
		calls = append(calls, asDescribed(op, tool(op.Tool).Get("description").Str))
	}
	var input strings.Builder
	for _, call := range calls {
		input.WriteString(tool(call.tool).Get("inputSchema").Raw + "\n" + gjson.Get(call.arguments, "@ugly").Raw + "\n")
	}
	verdicts := strings.Fields(runHelper(t, input.String(), "../.cache/bin/llama-grammar"))
	for i, call := range calls {
		if admitted := verdicts[i] == "true"; admitted != (i > 0) {
			t.Errorf("%s: admitted is %t for %s", call.name, admitted, call.arguments)
		}
	}
}

// unusableByGemini returns the objects that have no properties and the lists that have no items.
func unusableByGemini(schema gjson.Result) (found []string) {
	switch schema.Get("type").Str {
	case "OBJECT":
		if len(schema.Get("properties").Map()) == 0 {
			return []string{schema.Raw}
		}
		for _, property := range schema.Get("properties").Map() {
			found = append(found, unusableByGemini(property)...)
		}
	case "ARRAY":
		return unusableByGemini(schema.Get("items"))
	case "":
		return []string{"a schema with no type: " + schema.Raw}
	}
	return found
}

func TestHostsConversions(t *testing.T) {
	t.Parallel()
	catalog := opstest.Connect(t, demoWithWrites).Catalog
	open, strict := convert(t, toolsOf(catalog, mcpserve.Composite)), convert(t, toolsOf(catalog, mcpserve.Strict))
	for _, tool := range catalog.Tools() {
		for _, converted := range []gjson.Result{open, strict} {
			if found := unusableByGemini(converted.Get("google-genai." + tool.Name)); found != nil {
				t.Errorf("google-genai leaves in %s: %s", tool.Name, found)
			}
		}
	}
	for _, library := range []string{"openai-agents", "langchain"} {
		for _, call := range exampleCalls(catalog) {
			t.Run(library+"/"+call.name, func(t *testing.T) {
				t.Parallel()
				sendStrictly(t, strict.Get(library+"."+call.tool), call)
			})
		}
	}
}

// sendStrictly makes the call as a model must under a strict schema, and expects the plain call's outcome.
func sendStrictly(t *testing.T, schema gjson.Result, call hostCall) {
	if schema.Get("additionalProperties").Raw != "false" {
		t.Fatalf("the schema was not made strict: %s", schema.Raw)
	}
	outcome := func(write func(arguments string) string) string {
		c := opstest.Connect(t, demoWithWrites)
		arguments := call.arguments
		if strings.Contains(arguments, "HANDLE") {
			long := `{"budget":700,"input":{"rows":[` + strings.Repeat("1,", 2000) + `1]},"steps":[{"op":"eval","expr":"$input.rows"}]}`
			arguments = strings.ReplaceAll(arguments, "HANDLE", c.Call("inspect", long).Get("steps.0.cut.handle").Str)
		}
		if call.name == "propose_undo" { // it needs a confirm to take back
			proposal := c.Call("remove_binary", `{"binary_name":"demo-app"}`).OK().Get("proposal_id").Raw
			c.Call("resolve_proposal", `{"resolution":"confirm","proposal_id":`+proposal+`}`).OK()
		}
		answer := c.Call(call.tool, write(arguments)).OK()
		shown := answer.Get("steps.#.{op,used,skipped,dry_run}").Raw
		return shown + c.Call("get_record", `{"record_name":"app.settings"}`).Raw
	}
	plain := outcome(func(arguments string) string { return arguments })
	strict := outcome(func(arguments string) string {
		filled := fillEveryField(t, schema, gjson.Parse(arguments))
		mustFit(t, schema, filled)
		return filled
	})
	if strict != plain {
		t.Errorf("the outcome is %s, and of the plain call %s", strict, plain)
	}
}

// fillEveryField writes a value with zeros for the fields that it lacks, and as text where the schema wants text.
func fillEveryField(t *testing.T, schema, value gjson.Result) string {
	switch schema.Get("type").Str {
	case "object":
		for name := range value.Map() {
			if !schema.Get("properties." + name).Exists() {
				t.Fatalf("%s cannot be sent", name)
			}
		}
		var object rawjson.Object
		for name, property := range schema.Get("properties").All() {
			object.Add(name.Str, fillEveryField(t, property, value.Get(name.Str)))
		}
		return object.String()
	case "array":
		var elements []string
		for _, element := range value.Array() {
			elements = append(elements, fillEveryField(t, schema.Get("items"), element))
		}
		return "[" + strings.Join(elements, ",") + "]"
	case "string":
		return rawjson.Quote(value.String())
	case "boolean":
		return cmp.Or(value.Raw, "false")
	}
	return cmp.Or(value.Raw, "0")
}

func mustFit(t *testing.T, schema gjson.Result, arguments string) {
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("urn:tool", schema.Value()); err != nil {
		t.Fatal(err)
	}
	if err := compiler.MustCompile("urn:tool").Validate(gjson.Parse(arguments).Value()); err != nil {
		t.Fatalf("%s: %v", arguments, err)
	}
}
