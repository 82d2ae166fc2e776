package rig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/sim"
)

const (
	readingType = "plant::records::Reading"
	tickType    = "plant::stages::Tick"
	anyType     = "serde_json::value::Value"
)

var plantFields = map[string][]sim.Field{
	readingType: {{Name: "n", Type: "u64"}, {Name: "value", Type: "f64"}},
	tickType:    {{Name: "n", Type: "u64"}},
}

func tick(n int) json.RawMessage { return fmt.Appendf(nil, `{"n":%d}`, n) }

// records mirrors examples/aimdb-app/plant/records.rs.
func (o PlantOptions) records() []sim.Record {
	tap := []sim.Tap{{}}
	to := func(url string) []sim.Tap { return []sim.Tap{{URL: url}} }
	fromBoiler := func(value func(json.RawMessage) json.RawMessage) *sim.Transform {
		return &sim.Transform{Inputs: []string{"boiler.temp"}, Value: value}
	}
	steady := &sim.Source{Period: 50 * ms, Value: func(n int, _ time.Time) json.RawMessage { return tick(o.Rows/o.Names + n) }}
	records := []sim.Record{
		{Key: "steady.ring", Buffer: sim.Ring, Source: steady, Persist: "steady.ring"},
		{Key: "sensor.ring", Buffer: sim.Ring, Source: every(100 * ms), Taps: tap, Outbound: to("ws://sensor.ring")},
		{Key: "sensor.renamed", Source: every(500 * ms), Persist: "history.renamed", Outbound: to("ws://other/topic")},
		{Key: "sensor.unlinked", Source: every(500 * ms)},
		{Key: "derived.join", Transform: &sim.Transform{Inputs: []string{"sensor.ring", "sensor.unlinked"}}},
		{Key: "boiler.temp", Type: readingType, Buffer: sim.Ring, Capacity: 64, Taps: tap, Inbound: "mqtt://plant/boiler/temp"},
		{Key: "tank.level", Type: readingType, Taps: tap, Inbound: "mqtt://plant/tank/level"},
		{
			Key: "boiler.temp_f", Type: readingType, Buffer: sim.Ring, Capacity: 64,
			Transform: fromBoiler(toFahrenheit), Outbound: to("mqtt://cloud/boiler/temp_f"),
		},
		{
			Key: "boiler.alarm", Type: readingType, Buffer: sim.Ring, Capacity: 64,
			Transform: fromBoiler(overheated), Outbound: to("mqtt://cloud/boiler/alarm"),
		},
		{Key: "gateway.heartbeat", Buffer: sim.Ring, Capacity: 64, Source: every(500 * ms), Outbound: to("mqtt://cloud/gateway/heartbeat")},
		{Key: "in.setpoint", Inbound: "ws://in.setpoint"},
		{Key: "panel.mode", Inbound: "ws://panel.mode", Outbound: to("ws://panel.mode")},
		{Key: "bridge.both", Buffer: sim.Ring, Capacity: 8, Inbound: "ws://bridge.in", Outbound: to("ws://bridge.out")},
		{Key: "cmd.inbox", Buffer: sim.Mailbox, Writable: true, Taps: tap},
		busyMailbox("jobs.mailbox", false),
		busyMailbox("raw.mailbox", true),
		{Key: "plain.value", Writable: true, Initial: tick(0)},
		{Key: "data.any", Type: anyType, Writable: true, Initial: json.RawMessage("null")},
		{Key: "data.large", Type: anyType, Writable: true, Initial: json.RawMessage(`"` + strings.Repeat("x", o.Large) + `"`)},
	}
	for i := range o.Extra {
		records = append(records, sim.Record{Key: fmt.Sprint("extra.", i), Initial: tick(i)})
	}
	for i := range records {
		r := &records[i]
		r.Type = cmp.Or(r.Type, tickType)
		r.Fields = plantFields[r.Type]
	}
	return records
}

func (o PlantOptions) archive() sim.Archive {
	names := []string{"steady.ring"}
	for i := 1; i < o.Names; i++ {
		names = append(names, fmt.Sprint("archive.", i))
	}
	return sim.Archive{Names: names, Rows: o.Rows / o.Names, Span: o.Span}
}

func toFahrenheit(reading json.RawMessage) json.RawMessage {
	celsius := gjson.GetBytes(reading, "value").Float()
	return fmt.Appendf(nil, `{"n":%s,"value":%v}`, gjson.GetBytes(reading, "n").Raw, celsius*1.8+32)
}

func overheated(reading json.RawMessage) json.RawMessage {
	if gjson.GetBytes(reading, "value").Float() > 110 {
		return reading
	}
	return nil
}
