package schemas

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"aimpipe/design"
	"aimpipe/internal/fleet"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rig"
	"aimpipe/internal/schema"
	"aimpipe/ops"
	"aimpipe/pipeline"
	"aimpipe/pipeline/mcpserve"
)

func TestMain(m *testing.M) {
	rig.Overlap(2)
	m.Run()
}

var update = flag.Bool("update", false, "rewrite the generated files")

func open(t *testing.T, config ops.Config) *ops.Catalog {
	config.Dial, config.Listen = rig.Dialer(t), rig.Listener(t)
	catalog, err := ops.Open(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(catalog.Close)
	return catalog
}

func generate(t *testing.T) map[string]string {
	everything := open(t, ops.Config{AllowWrites: true})
	listing := func(catalog *ops.Catalog, listing mcpserve.Listing) string {
		return mcpserve.New(catalog.Registry, mcpserve.Options{Listing: listing}).ToolsJSON()
	}
	files := map[string]string{
		"runbook.json":            pipeline.ListSchema(),
		"expect.json":             expect.Schema(),
		"fleet.json":              schema.FileSchema[fleet.FileFormat]("A fleet of AimDB instances (--fleet)"),
		"state.json":              string(design.StateSchema()),
		"tools/default.json":      listing(open(t, ops.Config{}), mcpserve.Composite),
		"tools/public.json":       listing(open(t, ops.Config{Public: true}), mcpserve.Composite),
		"tools/allow-writes.json": listing(everything, mcpserve.Composite),
		"tools/strict.json":       listing(everything, mcpserve.Strict),
		"tools/classic.json":      listing(everything, mcpserve.Classic),
	}
	for _, op := range everything.Ops() {
		files["ops/"+op.Name+".json"] = new(rawjson.Object).Add("op", rawjson.Quote(op.Name)).Add("tool", rawjson.Quote(op.Tool)).
			Add("summary", rawjson.Quote(op.Summary)).Add("params", op.Params).Add("result", op.Result).Add("example", op.Example).String()
	}
	for name, text := range files {
		var indented bytes.Buffer
		if err := json.Indent(&indented, []byte(strings.TrimSpace(text)), "", "  "); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		files[name] = indented.String() + "\n"
	}
	files["../docs/ops.md"] = reference(everything.Ops())
	return files
}

func TestGeneratedFilesAreCurrent(t *testing.T) {
	files := generate(t)
	present, _ := filepath.Glob("*/*.json")
	for _, name := range present {
		if _, wanted := files[filepath.ToSlash(name)]; !wanted && (!*update || os.Remove(name) != nil) {
			t.Errorf("%s is left over; run go generate ./schemas", name)
		}
	}
	for name, want := range files {
		if *update {
			_ = os.MkdirAll(filepath.Dir(name), 0o755) // writing reports it
			if err := os.WriteFile(name, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, _ := os.ReadFile(name); strings.ReplaceAll(string(got), "\r\n", "\n") != want {
			t.Errorf("%s is stale; run go generate ./schemas", name)
		}
	}
}

func validate(t *testing.T, what, schema, value string) {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	document, _ := jsonschema.UnmarshalJSON(strings.NewReader(schema))
	instance, _ := jsonschema.UnmarshalJSON(strings.NewReader(value))
	if err := compiler.AddResource("urn:schema", document); err != nil {
		t.Fatal(err)
	}
	compiled, err := compiler.Compile("urn:schema")
	if err == nil {
		err = compiled.Validate(instance)
	}
	if err != nil {
		t.Errorf("%s: %v\nin %.500s", what, err, value)
	}
}
