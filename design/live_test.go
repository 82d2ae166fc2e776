package design

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestCompare(t *testing.T) {
	d := greenhouse(t).load()
	for want, spoil := range map[string]func([]LiveRecord) []LiveRecord{
		"in sync": func(r []LiveRecord) []LiveRecord { return r },
		"warning missing_in_instance valve.south":     func(r []LiveRecord) []LiveRecord { return r[:3] },
		"info missing_in_state soil.east,in sync":     func(r []LiveRecord) []LiveRecord { return append(r, LiveRecord{Key: "soil.east"}) },
		"error buffer_mismatch valve.north":           func(r []LiveRecord) []LiveRecord { r[2].Buffer = "mailbox"; return r },
		"warning capacity_mismatch soil.south":        func(r []LiveRecord) []LiveRecord { r[1].Capacity = 8; return r },
		"warning connector_mismatch soil.north":       func(r []LiveRecord) []LiveRecord { r[0].Links.Outbound = false; return r },
		"info connector_mismatch valve.north,in sync": func(r []LiveRecord) []LiveRecord { r[2].Links.Inbound = true; return r },
		"in sync,unchecked,unchecked":                 func(r []LiveRecord) []LiveRecord { r[0].Links, r[2].Buffer = nil, "none"; return r },
	} {
		c := d.Compare(spoil([]LiveRecord{
			{Key: "soil.north", Buffer: "spmc_ring", Capacity: 64, Links: &LiveLinks{Outbound: true}},
			{Key: "soil.south", Buffer: "spmc_ring", Capacity: 64, Links: &LiveLinks{Outbound: true}},
			{Key: "valve.north", Buffer: "single_latest", Links: &LiveLinks{}},
			{Key: "valve.south", Buffer: "single_latest", Links: &LiveLinks{}},
		}))
		var got []string
		for _, conflict := range c.Conflicts {
			got = append(got, conflict.Severity+" "+conflict.Type+" "+conflict.RecordKey)
		}
		if c.InSync {
			got = append(got, "in sync")
		}
		if text := strings.Join(got, ",") + strings.Repeat(",unchecked", len(c.Unchecked)-1); text != want || c.Errors+c.Warnings+c.Infos != len(c.Conflicts) {
			t.Errorf("want %s, got %+v", want, c)
		}
	}
}

func TestImportGivesAValidDesignThatIsInSync(t *testing.T) {
	p := greenhouse(t)
	live := []LiveRecord{
		{Key: "valve.north", Type: "app::ValveValue", Buffer: "single_latest"},
		{Key: "valve.east", Type: "app::ValveValue", Buffer: "single_latest"},
		{Key: "air.in-1", Type: "app::Air", Buffer: "spmc_ring", Capacity: 8},
		{Key: "air.out", Type: "app::Air", Buffer: "spmc_ring", Capacity: 8,
			Sample: json.RawMessage(`{"c":1.0,"n":18446744073709551615,"d":-1,"type":"a","ok":true,"list":[],"a b":1,"self":1}`)},
		{Key: "air.in_1", Type: "app::Air", Buffer: "spmc_ring", Capacity: 8},
		{Key: "air.mean", Type: "app::Air", Buffer: "mailbox"},
		{Key: "server::count", Type: "u64", Buffer: "mailbox", Sample: json.RawMessage("3")},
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
	wantEqual(t, got, `{'Air':['air.in-1','air.out','c f64','n u64','d i64','r#type String','ok bool'],'AirIn1':['air.in_1'],'AirMean':['air.mean'],`+
		`'Count':['server::count'],'Valve':['valve.north','valve.south','valve.east','open bool'],'Vec':['room.2b']}`)
	skipped := strings.Join(imported.Skipped, "\n")
	for _, part := range []string{`"list", "a b", "self" of Air`, `"floor.1"`, `"bare"`, "fields of Count"} {
		if !strings.Contains(skipped, part) {
			t.Errorf("%s is not reported in\n%s", part, skipped)
		}
	}
	if c := d.Compare(live); c.Errors > 0 || c.Infos != 2 || len(d.Import(live).Changes) > 0 {
		t.Errorf("%+v", c)
	}
}
