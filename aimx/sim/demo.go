package sim

import (
	"encoding/json"
	"fmt"
	"time"
)

// Demo returns the 13 records of the example application in examples/aimdb-app.
// Its one fault is the tap of work.jobs, which is three times slower than its source.
// The records are the caller's to change.
func Demo() []Record {
	counter := []Field{{Name: "n", Type: "u64"}}
	command := []Field{{Name: "n", Type: "u64"}, {Name: "op", Type: "String"}}
	alarm := []Field{{Name: "text", Type: "String"}}
	return []Record{{
		Key: "sensor.temp", Type: "demo::Temperature", Buffer: Ring, Capacity: 100, Persist: "sensor.temp",
		Fields: []Field{
			{Name: "n", Type: "u64"}, {Name: "sensor_id", Type: "String"},
			{Name: "celsius", Type: "f64"}, {Name: "timestamp", Type: "f64"},
		},
		Source: &Source{Name: "temp_source", Period: 100 * time.Millisecond, Value: temperature},
		Taps:   []Tap{{Name: "temp_logger", gauge: &gaugeSpec{Signal: "celsius", Unit: "°C"}}},
	}, {
		Key: "sensor.temp_f", Type: "demo::Fahrenheit", Buffer: Ring, Capacity: 100,
		Fields:    []Field{{Name: "n", Type: "u64"}, {Name: "fahrenheit", Type: "f64"}},
		Transform: &Transform{Name: "c_to_f", Inputs: []string{"sensor.temp"}, Value: toFahrenheit},
	}, {
		Key: "fast.ticks", Type: "demo::Tick", Fields: counter, Buffer: Ring, Capacity: 4,
		Source: &Source{Name: "tick_source", Period: 3 * time.Millisecond},
	}, {
		Key: "work.jobs", Type: "demo::Job", Fields: counter, Buffer: Ring, Capacity: 8,
		Source: &Source{Name: "job_source", Period: 20 * time.Millisecond},
		Taps:   []Tap{{Name: "slow_worker", Cost: 60 * time.Millisecond}},
	}, {
		Key: "sys.status", Type: "demo::Status", Writable: true, Persist: "history.status",
		Fields: []Field{{Name: "uptime_s", Type: "u64"}, {Name: "cpu", Type: "f64"}, {Name: "state", Type: "String"}},
		Source: &Source{Name: "status_source", Period: time.Second, Value: status},
	}, {
		Key: "cmd.inbox", Type: "demo::Command", Fields: command, Buffer: Mailbox, Writable: true,
		Taps: []Tap{{Name: "command_handler", Cost: 300 * time.Millisecond, effect: noteCommand}},
	}, {
		Key: "cmd.seen", Type: "demo::CommandSeen", Fields: []Field{{Name: "received", Type: "Vec<u64>"}},
		Initial: json.RawMessage(`{"received":[]}`),
	}, {
		Key: "cmd.parked", Type: "demo::Command", Fields: command, Buffer: Mailbox, Writable: true,
	}, {
		Key: "app.settings", Type: "demo::Settings", Writable: true,
		Fields: []Field{
			{Name: "log_level", Type: "String"}, {Name: "max_connections", Type: "u32"},
			{Name: "alpha", Type: "bool"}, {Name: "note", Type: "Option<String>"},
		},
		Initial: json.RawMessage(`{"log_level":"info","max_connections":100,"alpha":false,"note":"initial"}`),
	}, {
		Key: "alarm.never", Type: "demo::Alarm", Fields: alarm, Buffer: Ring, Capacity: 16,
	}, {
		Key: "alarm.unset", Type: "demo::Alarm", Fields: alarm,
	}, {
		Key: "internal.hidden", Type: "demo::Hidden", Fields: counter, Hidden: true, Source: &Source{StopAfter: 1},
	}, wideRecord()}
}

// wideRecord holds the values that careless JSON handling changes.
func wideRecord() Record {
	part := []Field{{Name: "id", Type: "u64"}, {Name: "tags", Type: "Vec<String>"}, {Name: "parent", Type: "Option<u64>"}}
	return Record{
		Key: "data.wide", Type: "demo::Wide",
		Fields: []Field{
			{Name: "big", Type: "u64"}, {Name: "neg", Type: "i64"}, {Name: "ratio", Type: "f64"},
			{Name: "whole", Type: "f64"}, {Name: "nan", Type: "Option<f64>"}, {Name: "text", Type: "String"},
			{Name: "matrix", Type: "Vec<Vec<u8>>"}, {Name: "holes", Type: "Vec<Option<u8>>"},
			{Name: "parts", Type: "Vec<Part>", Fields: part}, {Name: "nothing", Type: "Option<u8>"},
		},
		Initial: json.RawMessage(`{"big":18446744073709551615,"neg":-9007199254740993,"ratio":0.1,"whole":3.0,` +
			`"text":"a\"b\\c\n<é>&","matrix":[[1,2],[],[3]],"holes":[1,null,3],` +
			`"parts":[{"id":9007199254740993,"tags":["x"]},{"id":2,"tags":[],"parent":1}]}`),
	}
}

// temperature climbs 0.1 degrees a second with a ripple, and starts over every 100 s.
func temperature(n int, at time.Time) json.RawMessage {
	hundredths := 2000 + n%1000 + n%5*10
	return fmt.Appendf(nil, `{"n":%d,"sensor_id":"t-01","celsius":%g,"timestamp":%s}`, n, float64(hundredths)/100, secondsText(at))
}

func toFahrenheit(input json.RawMessage) json.RawMessage {
	var reading struct {
		N       uint64  `json:"n"`
		Celsius float64 `json:"celsius"`
	}
	if json.Unmarshal(input, &reading) != nil {
		return nil
	}
	return fmt.Appendf(nil, `{"n":%d,"fahrenheit":%g}`, reading.N, reading.Celsius*9/5+32)
}

func status(n int, _ time.Time) json.RawMessage {
	uptime := n - 1
	return fmt.Appendf(nil, `{"uptime_s":%d,"cpu":%d,"state":"ok"}`, uptime, 10+uptime%7)
}

// noteCommand adds a command's number to cmd.seen, which shows what the application got.
func noteCommand(in *Instance, command json.RawMessage) {
	var seen struct {
		Received []uint64 `json:"received"`
	}
	r := in.byKey["cmd.seen"]
	if r == nil || json.Unmarshal(r.last.Value, &seen) != nil {
		return
	}
	n, _ := parseObject(command).number("n", 0)
	seen.Received = append(seen.Received, n)
	r.push(encode(seen), in.clock.now)
}
