package rig

import (
	"encoding/json"
	"fmt"
	"time"

	"aimpipe/aimx/sim"
)

const ms = time.Millisecond

func every(period time.Duration) *sim.Source { return &sim.Source{Period: period} }

func (b *Board) bootSim() error {
	instance, err := sim.Start(sim.Config{
		Wire: b.kind.Wire(), Released: b.kind == Sim4Released,
		Records: b.options.records(), NoCounters: !b.options.Counters, NoPersistence: true, Uptime: 10 * ms,
		Board: &sim.Board{Heap: b.options.Heap, ReceiveBuffer: b.options.ReceiveBuffer},
	})
	if err != nil {
		return err
	}
	b.stop = func() { instance.Close() }
	b.fetchView = func() (View, error) { return instance.View(), nil }
	b.startLateTap = instance.StartLateTaps
	return instance.ServeSerial(b.cable.Plug())
}

// records mirrors examples/board/src/records.rs.
func (o BoardOptions) records() []sim.Record {
	tap := []sim.Tap{{}}
	records := []sim.Record{
		{Key: "counter", Slots: 2, Source: every(200 * ms)},
		{Key: "setting", Slots: 2, Writable: true, Initial: json.RawMessage(`{"n":0}`)},
		{Key: "unset", Slots: 2},
		{Key: "ring.quick", Buffer: sim.Ring, Capacity: 8, Slots: 3, Source: every(100 * ms), Taps: tap},
		busyMailbox("jobs", false),
		{Key: "ring.slow", Buffer: sim.Ring, Capacity: 8, Slots: 2, Source: every(2500 * ms), Taps: tap},
		{Key: "ring.full", Buffer: sim.Ring, Capacity: 8, Slots: 1, Source: every(200 * ms), Taps: tap},
		{Key: "latest.full", Slots: 1, Source: every(200 * ms), Taps: tap},
		{Key: "ring.ten", Buffer: sim.Ring, Capacity: 10, Slots: 2, Source: every(50 * ms), Taps: []sim.Tap{{Cost: 500 * ms}}},
		{Key: "ring.late", Buffer: sim.Ring, Capacity: 8, Slots: 1, Source: every(200 * ms), Taps: []sim.Tap{{Late: true}}},
		{Key: "command", Buffer: sim.Mailbox, Writable: true, Taps: tap},
		{Key: "note", Type: "alloc::string::String", Slots: 2, Writable: true, Initial: json.RawMessage(`""`)},
	}
	for len(records) < o.Records {
		records = append(records, sim.Record{Key: fmt.Sprint("sensor.", len(records)+1), Slots: 2, Source: every(200 * ms)})
	}
	for i := range records {
		r := &records[i]
		r.Key = o.key(r.Key)
		if r.Type == "" {
			r.Type, r.Fields = "board::stages::Tick", []sim.Field{{Name: "n", Type: "u32"}}
		}
	}
	return records[:o.Records]
}

// busyMailbox gets its next message just after its tap has looked, so one always waits.
func busyMailbox(key string, raw bool) sim.Record {
	return sim.Record{Key: key, Buffer: sim.Mailbox, Raw: raw, Source: every(100 * ms), Taps: []sim.Tap{{Poll: 100 * ms}}}
}
