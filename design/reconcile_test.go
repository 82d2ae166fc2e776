package design

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func compare(d *Design, observed []ObservedKey) Comparison { return must(d.Compare("", observed, nil)) }

func TestCompare(t *testing.T) {
	d := greenhouse(t).load()
	for _, test := range []struct {
		want  string
		spoil func(r []ObservedKey)
	}{
		{"in sync", func([]ObservedKey) {}},
		{"warning missing_in_instance valve.south,info missing_in_state x,unchecked", func(r []ObservedKey) { r[3].Key = "x" }},
		{"error buffer_mismatch valve.north", func(r []ObservedKey) { r[2].Buffer = "mailbox" }},
		{"warning capacity_mismatch soil.south", func(r []ObservedKey) { r[1].Capacity = 8 }},
		{"warning connector_mismatch soil.north", func(r []ObservedKey) { r[0].Node.Outbound = false }},
		{"info connector_mismatch valve.north,in sync", func(r []ObservedKey) { r[2].Node.Outbound = true }},
		{"in sync,unchecked,unchecked", func(r []ObservedKey) { r[0].Node, r[2].Buffer = nil, "none" }},
		{"warning task_mismatch valve.north", func(r []ObservedKey) { r[2].Node.Inputs = []string{"soil.south"} }},
		{"warning task_mismatch valve.north", func(r []ObservedKey) { r[2].Node = &ObservedNode{Origin: "source"} }},
		{"warning task_mismatch valve.north", func(r []ObservedKey) { r[2].Node, r[2].Writable = &ObservedNode{Origin: "passive"}, true }},
		{"info task_mismatch valve.north,in sync", func(r []ObservedKey) { r[2].Node = &ObservedNode{Origin: "passive"} }},
		{"in sync,unchecked", func(r []ObservedKey) { r[3].Value = nil }},
		{"warning field_mismatch valve.south,info field_mismatch valve.south", func(r []ObservedKey) { r[3].Value = json.RawMessage(`{"shut":true}`) }},
		{"error field_mismatch valve.south", func(r []ObservedKey) { r[3].Value = json.RawMessage(`{"open":1}`) }},
		{"error field_mismatch valve.south", func(r []ObservedKey) { r[3].Value = json.RawMessage(`true`) }},
		{"error field_mismatch soil.north", func(r []ObservedKey) { r[0].Value = json.RawMessage(`{"percent":1,"timestamp":-1}`) }},
	} {
		records := []ObservedKey{
			{Key: "soil.north", Buffer: "spmc_ring", Capacity: 64, Node: &ObservedNode{Origin: "source", Outbound: true},
				Value: json.RawMessage(`{"percent":null,"timestamp":18446744073709551615}`)},
			{Key: "soil.south", Buffer: "spmc_ring", Capacity: 64, Node: &ObservedNode{Origin: "source", Outbound: true}},
			{Key: "valve.north", Buffer: "single_latest", Node: &ObservedNode{Origin: "transform", Inputs: []string{"soil.north"}}},
			{Key: "valve.south", Buffer: "single_latest", Node: &ObservedNode{Origin: "transform", Inputs: []string{"soil.south"}}, Value: json.RawMessage(`{"open":true}`)},
		}
		test.spoil(records)
		c := compare(d, records)
		var got []string
		for _, conflict := range c.Conflicts {
			got = append(got, conflict.Severity+" "+conflict.Type+" "+conflict.RecordKey)
		}
		if c.InSync {
			got = append(got, "in sync")
		}
		if text := strings.Join(got, ",") + strings.Repeat(",unchecked", len(c.Unchecked)-1); text != test.want || c.Errors+c.Warnings+c.Infos != len(c.Conflicts) {
			t.Errorf("want %s, got %+v", test.want, c)
		}
	}
}

func TestOnlyAGeneratedProgramMustReadByTaps(t *testing.T) {
	p := greenhouse(t)
	p.change(addAlert)
	severity := func() string {
		conflicts := compare(p.load(), []ObservedKey{{Key: "valve.north", Buffer: "single_latest", Node: &ObservedNode{Origin: "transform", Inputs: []string{"soil.north"}}}}).Conflicts
		return conflicts[slices.IndexFunc(conflicts, func(c Conflict) bool { return c.Type == "task_mismatch" })].Severity
	}
	wantEqual(t, severity(), `'info'`)
	p.generate()
	wantEqual(t, severity(), `'warning'`)
}

func TestTheBinaryIsWorkedOut(t *testing.T) {
	p := greenhouse(t)
	p.change(`{'table':'binaries','name':'shed','drop':{'tasks':['decide']}}`, `{'table':'binaries','set':{'name':'far','tasks':['log']}}`,
		`{'table':'binaries','set':{'name':'pump','tasks':['decide']}}`, `{'table':'tasks','set':{'name':'log','inputs':[{'record':'Moisture'}]}}`,
		`{'table':'records.connectors','name':'Moisture','set':{'protocol':'mqtt','direction':'inbound','url':'mqtt://soil/{variant}?qos=1'}}`)
	soil := func(node ObservedNode, topic string) (records []ObservedKey) {
		for _, bed := range []string{"north", "south"} {
			node.Address = "mqtt://" + topic + bed
			records = append(records, ObservedKey{Key: "soil." + bed, Buffer: "spmc_ring", Capacity: 64, Node: new(node)})
		}
		return records
	}
	valves := []ObservedKey{{Key: "valve.north", Buffer: "single_latest"}, {Key: "valve.south", Buffer: "single_latest"}}
	sends, gets := soil(ObservedNode{Origin: "source", Outbound: true}, ""), soil(ObservedNode{Origin: "link"}, "soil/")
	for _, test := range []struct {
		given, binary string
		records       []ObservedKey
		inSync        bool
	}{
		{"", "shed", sends, true},
		{"", "far", gets, true},
		{"", "far", soil(ObservedNode{Origin: "link"}, "old/"), false},
		{"", "pump", slices.Concat(gets, valves), true},
		{"", "", slices.Concat(sends, valves), true}, // the hub, which runs every task
		{"", "", []ObservedKey{{Key: "other"}}, false},
		{"far", "far", sends, false},
		{"far", "far", slices.Concat(gets, valves), false},
	} {
		if c := must(p.load().Compare(test.given, test.records, nil)); c.Binary != test.binary || c.InSync != test.inSync {
			t.Errorf("%+v gave %+v", test, c)
		}
	}
	_, err := p.load().Compare("pupm", nil, nil)
	wantError(t, err, "not_found", `did you mean "pump"`)
}

func TestImportInfersOptionsListsAndInboundLinks(t *testing.T) {
	p := newProject(t, meta)
	fix := func(key, url, value string) ObservedKey {
		return ObservedKey{Key: key, Type: "app::Fix", Buffer: "single_latest", Value: json.RawMessage(value), Node: &ObservedNode{Origin: "link", Protocol: "mqtt", Address: url}}
	}
	live := []ObservedKey{
		fix("gps.a", "mqtt://plant/a/data", `{"alt":null,"mac":[1,2],"same":[1,2],"path":[],"d":1,"gaps":[null,0.5],"mixed":1,"rare":true}`),
		fix("gps.b", "mqtt://plant/b/data", `{"alt":2.5,"mac":[3,4],"same":[1,2],"path":["x"],"d":-1,"gaps":[],"mixed":"x"}`),
		fix("gps.c", "mqtt://elsewhere", ""),
	}
	imported := p.load().Import(live)
	must(p.confirm(must(p.Propose(t.Context(), NewProposalID(), "", imported.Changes)).ID))
	records := p.load().State.Records
	var fields []string
	for _, field := range records[0].Fields {
		fields = append(fields, field.Name+": "+field.Type)
	}
	if got := strings.Join(fields, ", "); got != "alt: Option<f64>, mac: [u64; 2], same: Vec<u64>, path: Vec<String>, d: i64, gaps: Vec<Option<f64>>, rare: Option<bool>" {
		t.Error(got)
	}
	wantEqual(t, []any{records[0].KeyVariants, records[0].Connectors, records[1].Connectors[0].URL},
		`[['a','b'],[{'protocol':'mqtt','direction':'inbound','url':'mqtt://plant/{variant}/data'}],'mqtt://elsewhere']`)
	if !strings.Contains(imported.Skipped[0], `"mixed" of Fix`) || !compare(p.load(), live).InSync {
		t.Errorf("%v, %+v", imported.Skipped, compare(p.load(), live))
	}
}

func TestImportGivesAValidDesignThatIsInSync(t *testing.T) {
	p := greenhouse(t)
	live := []ObservedKey{
		{Key: "valve.north", Type: "app::ValveValue", Buffer: "single_latest"},
		{Key: "valve.east", Type: "app::ValveValue", Buffer: "single_latest"},
		{Key: "air.in-1", Type: "app::Air", Buffer: "spmc_ring", Capacity: 8},
		{Key: "air.out", Type: "app::Air", Buffer: "spmc_ring", Capacity: 8,
			Value: json.RawMessage(`{"c":1.0,"n":18446744073709551615,"d":-1,"type":"a","ok":true,"list":[],"a b":1,"self":1}`)},
		{Key: "air.in_1", Type: "app::Air", Buffer: "spmc_ring", Capacity: 8},
		{Key: "air.mean", Type: "app::Air", Buffer: "mailbox"},
		{Key: "server::count", Type: "u64", Buffer: "mailbox", Value: json.RawMessage("3")},
		{Key: "room.2b", Type: "alloc::vec::Vec<app::Air>", Buffer: "mailbox"},
		{Key: "floor.1", Type: "app::Floor", Buffer: "mailbox"},
		{Key: "bare", Type: "app::Bare", Buffer: "none"},
	}
	imported := p.load().Import(live)
	must(p.confirm(must(p.Propose(t.Context(), NewProposalID(), "", imported.Changes)).ID))
	d, got := p.load(), map[string][]string{}
	for _, record := range d.State.Records[1:] {
		got[record.Name] = record.Keys()
		for _, field := range record.Fields {
			got[record.Name] = append(got[record.Name], field.Name+" "+field.Type)
		}
	}
	const air = `,'c f64','n u64','d i64','r#type String','ok bool']`
	wantEqual(t, got, `{'Air':['air.in-1','air.out'`+air+`,'AirIn1':['air.in_1'`+air+`,'AirMean':['air.mean'`+air+`,`+
		`'Count':['server::count'],'Valve':['valve.north','valve.south','valve.east','open bool'],'Vec':['room.2b']}`)
	skipped := strings.Join(imported.Skipped, "\n")
	for _, part := range []string{`"list" of Air`, `"a b", "self" of Air`, `"floor.1"`, `"bare"`, "fields of Count"} {
		if !strings.Contains(skipped, part) {
			t.Errorf("%s is not reported in\n%s", part, skipped)
		}
	}
	if c := compare(d, live); c.Errors > 0 || c.Infos != 3 || len(d.Import(live).Changes) > 0 {
		t.Errorf("%+v", c)
	}
}
