package sim

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"
)

// metadata is one row of record.list. Its fields are in the sorted order of the wire.
type metadata struct {
	Capacity  *int    `json:"buffer_capacity,omitempty"`
	Buffer    Buffer  `json:"buffer_type"`
	Consumed  *uint64 `json:"consumed_count,omitempty"`
	Consumers int     `json:"consumer_count"`
	CreatedAt string  `json:"created_at,omitempty"`
	Dropped   *uint64 `json:"dropped_count,omitempty"`
	Entity    string  `json:"entity,omitempty"`
	Updated   string  `json:"last_update,omitempty"`
	Type      string  `json:"name"`
	Occupancy []int   `json:"occupancy,omitempty"`
	Origin    any     `json:"origin"`
	Outbound  int     `json:"outbound_connector_count"`
	Produced  *uint64 `json:"produced_count,omitempty"`
	Producers int     `json:"producer_count"`
	ID        int     `json:"record_id"`
	Key       string  `json:"record_key"`
	Signals   []gauge `json:"signal_stats,omitempty"`
	Stages    []stage `json:"stage_profiling,omitempty"`
	TypeID    string  `json:"type_id"`
	Writable  bool    `json:"writable"`
}

func (in *Instance) list() []metadata {
	rows := make([]metadata, len(in.records))
	for id, r := range in.records {
		rows[id] = in.describe(id, r)
	}
	return rows
}

// describe copies all that it shows, as the row is encoded outside the lock.
func (in *Instance) describe(id int, r *runningRecord) metadata {
	typeHash := sha256.Sum256([]byte(r.Type))
	row := metadata{
		ID: id, Key: r.Key, Type: r.Type, TypeID: fmt.Sprintf("TypeId(0x%x)", typeHash[:16]),
		Buffer: r.Buffer, Capacity: r.ringCapacity(), Outbound: len(r.Outbound), Writable: in.writable[r.Key],
		// A running AimDB has given its producers and consumers away, and reports none.
		Origin: "passive",
	}
	if r.Inbound != "" {
		row.Origin, _ = r.origin()
	}
	if r.Raw {
		row.Buffer = "none"
	}
	if in.isLegacy() {
		row.CreatedAt = secondsText(in.clock.start)
		if r.written > 0 {
			row.Updated = secondsText(in.clock.start.Add(r.last.Stamp))
		}
	} else {
		row.Entity = r.Key[strings.LastIndexAny(r.Key, "./")+1:]
	}
	if in.config.NoCounters {
		return row
	}
	row.Produced = new(r.produced)
	row.Consumed = new(r.consumed)
	row.Dropped = new(r.dropped)
	row.Occupancy = []int{r.occupancy(in.onBoard()), r.Capacity}
	for _, s := range r.stages {
		row.Stages = append(row.Stages, *s)
	}
	if !in.isLegacy() {
		for _, g := range r.gauges {
			row.Signals = append(row.Signals, *g)
		}
	}
	return row
}

func (r *runningRecord) ringCapacity() *int {
	if r.Buffer != Ring || r.Raw {
		return nil
	}
	return &r.Capacity
}

// secondsText is a time as AimX 1.0 writes it.
func secondsText(t time.Time) string { return fmt.Sprintf("%d.%09d", t.Unix(), t.Nanosecond()) }
