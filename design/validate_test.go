package design

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// clashingFunctions are two records that would each have the function a_b_c_address.
const clashingFunctions = `[[records]]
name = "AB"
buffer = "SingleLatest"
key_variants = ["x"]
fields = [{ name = "n", type = "u8" }]
connectors = [{ protocol = "p", direction = "outbound", url = "ws://a" }, { protocol = "c", direction = "outbound", url = "ws://b" }]
[[records]]
name = "A"
buffer = "SingleLatest"
key_variants = ["y"]
fields = [{ name = "n", type = "u8" }]
connectors = [{ protocol = "p", direction = "outbound", url = "ws://c" }, { protocol = "b_c", direction = "outbound", url = "ws://d" }]
`

func TestFindings(t *testing.T) {
	t.Parallel()
	// Each case replaces text of a design that has no findings.
	for _, test := range []struct{ old, now, want string }{
		{"", "", ""},
		{`aimdb_version = "0.5.0"`, `aimdb_version = ""`, "error meta.aimdb_version"},
		{`"greenhouse"`, `"../up"`, "error project.name"},
		{`"greenhouse"`, `"2nd"`, "error project.name"},
		{`"greenhouse"`, `"küche"`, "error project.name"},
		{`"greenhouse"`, `"` + strings.Repeat("a", 91) + `"`, "error project.name"},
		{`"greenhouse"`, "'_a-b_2'\nedition = '2015'", "error project.edition"},
		{"[[binaries]]", clashingFunctions + "[[binaries]]", "error records[3].connectors[1].protocol"},
		{`"Valve"`, `""`, "error records[1]"},
		{`"Valve"`, `"valve"`, "warning records[1].name"},
		{`"Valve"`, `"Val ve"`, "error records[1].name"},
		{`"Valve"`, `"moisture"`, "warning records[1].name, error records[1].name"},
		{"[[binaries]]", "[[records]]\nname = 'Valve'\nbuffer = 'Mailbox'\n[[binaries]]", "error records[2].name, warning records[2].key_variants, warning records[2].fields"},
		{"capacity = 64", "", "error records[0].capacity"},
		{"capacity = 64", "capacity = 0", "error records[0].capacity"},
		{"capacity = 64", "capacity = 9000000000", "error records[0].capacity"},
		{`buffer = "SpmcRing"`, `buffer = "Mailbox"`, "warning records[0].capacity, warning records[0].buffer"},
		{`"south"]`, `"north", "north"]`, "error records[0].key_variants, error records[0].key_variants, error records[1].key_variants, error records[1].key_variants"},
		{`"south"]`, `"floor.1"]`, "error records[0].key_variants, error records[1].key_variants"},
		{`"south"]`, `"1"]`, "error records[0].key_variants, error records[1].key_variants"},
		{`"south"]`, `"self"]`, "error records[0].key_variants, error records[1].key_variants"},
		{`"south"]`, `"North"]`, "error records[0].key_variants, error records[1].key_variants"},
		{`"valve."`, `"soil."`, "error records[1].key_variants, error records[1].key_variants"},
		{`owner = "facilities"`, "schema_version = 0", "warning records[0].schema_version"},
		{`name = "timestamp"`, `name = "at"`, "warning records[0].fields"},
		{`"open"`, `""`, "error records[1].fields[0]"},
		{`"open"`, `"type"`, "error records[1].fields[0].name"},
		{`"open"`, `"r#type"`, ""},
		{`"bool" }`, `"bool" }, { name = "open", type = "u8" }`, "error records[1].fields[1].name"},
		{`"bool"`, `"Vec<u8>"`, "warning records[1].fields[0].type"},
		{`"bool"`, `"Option< Vec<[f32;32]> >"`, "warning records[1].fields[0].type"},
		{`"bool"`, `"Vec<Vec<Vec<Vec<u8>>>>"`, "error records[1].fields[0].type"},
		{`"bool"`, `"Option<Option<u8>>"`, "error records[1].fields[0].type"},
		{`"bool"`, `"[u8; 33]"`, "error records[1].fields[0].type"},
		{`"bool"`, `"[u8; 0]"`, "error records[1].fields[0].type"},
		{`"bool"`, `"Vec<u8>, evil: Vec<u8>"`, "error records[1].fields[0].type"},
		{`"bool"`, `"Vec<usize>"`, "error records[1].fields[0].type"},
		{`"f32"`, `"Option<f32>"`, "warning records[0].fields[0].type, warning records[0].observable.signal_field"},
		{`"mqtt://soil/{variant}"`, `""`, "error records[0].connectors[0].url"},
		{`"mqtt://soil/{variant}"`, `"soil/{variant}"`, "error records[0].connectors[0].url"},
		{`"mqtt"`, `""`, "error records[0].connectors[0].protocol"},
		{`signal_field = "percent"`, `signal_field = "per"`, "error records[0].observable.signal_field"},
		{`"f32"`, `"String"`, "warning records[0].observable.signal_field"},
		{`consumers = ["decide"]`, `consumers = ["a", "b"]`, "warning records[0].consumers, warning records[0].consumers"},
		{`inputs = [{ record = "Moisture" }]`, `inputs = [{ record = "Wet" }]`, "error tasks[1].inputs[0].record"},
		{`inputs = [{ record = "Moisture" }]`, `inputs = [{ record = "Moisture", variants = ["east"] }]`, "error tasks[1].inputs[0].variants"},
		{`{ record = "Valve" }`, `{ record = "Tap" }`, "error tasks[1].outputs[0].record"},
		{`{ record = "Valve" }`, `{ record = "Valve", variants = ["a", "b"] }`, "error tasks[1].outputs[0].variants, error tasks[1].outputs[0].variants"},
		{`"sample"`, `"loop"`, "error tasks[0].name"},
		{"[[binaries]]", "[[tasks]]\nname = 'decide'\n[[binaries]]", "error tasks[2].name"},
		{`tasks = ["sample"`, `tasks = ["other"`, "error binaries[0].tasks"},
		{`"shed"`, `"../shed"`, "error binaries[0].name"},
		{"[[decisions]]", "[[binaries]]\nname = 'shed'\n[[decisions]]", "error binaries[1].name"},
		{"[[binaries]]", "[[tasks]]\nname = 'force'\noutputs = [{ record = 'Valve', variants = ['north'] }]\n[[binaries]]", "error tasks[2].outputs[0]"},
		{"\"south\"]\nproducers = [\"decide", "\"south\", \"east\"]\nproducers = [\"decide", "warning tasks[1].inputs[0]"},
		{"[[decisions]]", "[[binaries]]\nname = 'Shed'\n[[decisions]]", "warning binaries[1].name"},
		{"[[decisions]]", "[[binaries]]\nname = 'greenhouse-common'\n[[decisions]]", "warning binaries[1].name"},
		{"[[decisions]]", "[[binaries]]\nname = 'target'\n[[decisions]]", "warning binaries[1].name"},
		{`, "decide"]`, "]\n[[binaries]]\nname = 'idle'", "warning tasks[1], warning records[1].key_variants"},
		{`, "decide"]`, "]\n[[binaries]]\nname = 'far'\ntasks = ['decide']", "warning records[0].connectors"},
		{"[[decisions]]", "[[binaries]]\nname = 'twin'\ntasks = ['sample']\n[[decisions]]", "warning records[0].connectors[0]"},
		{`"outbound"`, `"inbound"`, "error tasks[0].outputs[0], error tasks[0].outputs[0]"},
		{`task_type = "source"`, `inputs = [{ record = "Valve", variants = ["south"] }]`, "error tasks[1].inputs"},
	} {
		p := greenhouse(t)
		p.put(StatePath, strings.ReplaceAll(p.get(StatePath), test.old, test.now))
		var got []string
		for _, f := range p.load().Findings {
			got = append(got, f.Severity+" "+f.Location)
		}
		if strings.Join(got, ", ") != test.want {
			t.Errorf("%s: want %s, got %+v", test.now, test.want, p.load().Findings)
		}
	}
}

func TestACircleThroughTwoBinariesIsFound(t *testing.T) {
	p := greenhouse(t)
	link := func(record, direction, topic string) string {
		return `{'table':'records.connectors','name':'` + record + `','set':{'protocol':'mqtt','direction':'` + direction + `','url':'mqtt://` + topic + `/{variant}'}}`
	}
	p.splitOff("far")
	p.change(link("Moisture", "inbound", "soil"), link("Valve", "outbound", "valve"))
	wantEqual(t, p.load().Findings, `[]`)
	findings := must(p.propose(link("Valve", "inbound", "valve"), `{'table':'tasks.inputs','name':'sample','set':{'record':'Valve'}}`)).Findings
	if len(findings) != 1 || findings[0].Severity != "warning" || !strings.Contains(findings[0].Message, `"valve.north" in binary "far" comes from`) {
		t.Errorf("%+v", findings)
	}
}

func TestStateSchemaAgreesWithLoad(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	must(0, compiler.AddResource("state.json", must(jsonschema.UnmarshalJSON(strings.NewReader(string(StateSchema()))))))
	schema := must(compiler.Compile("state.json"))
	for _, test := range []struct {
		old, now string
		valid    bool
	}{{"", "", true}, {"64", "-1", false}, {`"source"`, `"sink"`, false}, {`icon = "💧", `, "", false}, {"true", "1", false}} {
		p := greenhouse(t)
		p.put(StatePath, strings.Replace(p.get(StatePath), test.old, test.now, 1))
		var tables map[string]any
		must(toml.Decode(p.get(StatePath), &tables))
		bySchema := schema.Validate(must(jsonschema.UnmarshalJSON(strings.NewReader(string(must(json.Marshal(tables)))))))
		if _, byLoad := p.Load(t.Context(), ""); (bySchema == nil) != test.valid || (byLoad == nil) != test.valid {
			t.Errorf("%q: the schema says %v, and Load %v", test.now, bySchema, byLoad)
		}
	}
}
