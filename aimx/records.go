package aimx

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/internal/wire"
	"aimpipe/internal/fault"
)

// The kinds of buffer that a record can have.
const (
	Ring         = "spmc_ring"
	SingleLatest = "single_latest"
	Mailbox      = "mailbox"
	// UnknownBuffer is a kind that the instance does not tell, or has no room to. It may be a mailbox.
	UnknownBuffer = "unknown"
)

// Record is one entry of an instance's list of records.
type Record struct {
	Key      string
	Type     string // the Rust type's name
	Buffer   string
	Capacity uint64 // rings only
	Writable bool
	// Counters is nil if the instance was built without them.
	Counters *Counters
	// Created is when the instance started, and LastUpdate when the record last got a value.
	// Only AimX 1.0 tells them, by the instance's clock.
	Created, LastUpdate time.Time
	OutboundLinks       int
	// Origin is right only for a record that an inbound link feeds. Otherwise ask the [Graph].
	Origin Variant
	// Metadata is the whole entry as JSON, for passing on. A running instance reports its origin and its
	// producer and consumer counts wrongly; the [Graph] has the truth.
	Metadata string

	// unlisted is set if Buffer is unknown only because the instance has no room to list it.
	unlisted bool
}

// isState reports whether the last value is a state that still holds, and not a past event.
func (r Record) isState() bool { return r.Buffer != Ring && r.Buffer != Mailbox }

// Counters count since the instance started or was reset. Consumed and Dropped sum over all readers.
type Counters struct {
	Produced, Consumed, Dropped uint64
	// Used is the backlog of a ring's slowest reader, or 1 while a message waits in a mailbox.
	Used uint64
}

// Stage is the timing of a source, tap, link or transform. A source's time is its period, not a cost.
type Stage struct {
	Type    string `json:"stage_type"`
	Index   int    `json:"index"`
	Name    string `json:"name,omitempty"`
	Calls   uint64 `json:"call_count"`
	TotalNs uint64 `json:"total_time_ns"`
	AvgNs   uint64 `json:"avg_time_ns"`
	MinNs   uint64 `json:"min_time_ns"`
	MaxNs   uint64 `json:"max_time_ns"`
}

// Stages returns the record's timings: none if it has no stage or the instance does not profile.
func (r Record) Stages() []Stage {
	var stages []Stage
	if list := gjson.Get(r.Metadata, "stage_profiling"); list.IsArray() && json.Unmarshal([]byte(list.Raw), &stages) == nil {
		return stages
	}
	return nil
}

// Gauge sums up one number that the application computes from each value of a record.
type Gauge struct {
	Signal string  `json:"signal"`
	Unit   string  `json:"unit,omitempty"`
	Count  uint64  `json:"count"`
	Last   float64 `json:"last"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
	Mean   float64 `json:"mean"`
}

// Gauges returns the gauges that the application has declared on the record. One whose Count is 0 has no numbers yet.
func (r Record) Gauges() []Gauge {
	var gauges []Gauge
	if json.Unmarshal([]byte(gjson.Get(r.Metadata, "signal_stats").Raw), &gauges) != nil {
		return nil
	}
	return gauges
}

// ParseRecords reads an answer to record.list.
func ParseRecords(list json.RawMessage) ([]Record, error) {
	parsed, err := parseRecordTable(list)
	if err != nil {
		return nil, err
	}
	return parsed.records, nil
}

// parseTime reads a time as AimX 1.0 writes it, in Unix seconds with nine decimals. It returns zero for other text.
func parseTime(text string) time.Time {
	sinceEpoch, err := time.ParseDuration(text + "s")
	if err != nil || sinceEpoch <= 0 {
		return time.Time{}
	}
	return time.Unix(0, sinceEpoch.Nanoseconds())
}

func parseRecord(entry gjson.Result) Record {
	r := Record{Metadata: entry.Raw}
	var counters Counters
	for name, value := range entry.All() {
		switch name.Str {
		case "record_key":
			r.Key = value.Str
		case "name":
			r.Type = value.Str
		case "buffer_type":
			r.Buffer = value.Str
		case "buffer_capacity":
			r.Capacity = value.Uint()
		case "writable":
			r.Writable = value.Bool()
		case "created_at":
			r.Created = parseTime(value.String())
		case "last_update":
			r.LastUpdate = parseTime(value.String())
		case "outbound_connector_count":
			r.OutboundLinks = int(value.Int())
		case "origin":
			r.Origin = Variant{json.RawMessage(value.Raw)}
		case "produced_count":
			if value.Type == gjson.Number {
				counters.Produced = value.Uint()
				r.Counters = &counters
			}
		case "consumed_count":
			counters.Consumed = value.Uint()
		case "dropped_count":
			counters.Dropped = value.Uint()
		case "occupancy":
			counters.Used = value.Get("0").Uint()
		}
	}
	return r
}

func parseRecordTable(raw json.RawMessage) (*recordTable, error) {
	list := gjson.ParseBytes(raw)
	if !list.IsArray() {
		return nil, wire.Malformed("record.list")
	}
	c := newRecordTable(bytes.Count(raw, []byte(`"record_key"`)))
	for entry := range list.Values() {
		r := parseRecord(entry)
		if r.Key == "" || r.Buffer == "" {
			return nil, wire.Malformed("record.list")
		}
		c.add(r)
	}
	return c, nil
}

// Records lists the records with their present counters. The caller must not change the slice.
// It is the largest reply that an instance has, and fails with the code limit where that would not fit.
func (c Client) Records(ctx context.Context) ([]Record, error) {
	return readListings(ctx, c, func(l *listings, ctx context.Context) ([]Record, error) {
		list, err := c.freshRecords(ctx, l)
		if err != nil {
			return nil, err
		}
		return list.records, nil
	})
}

// Record looks a key up in the last answer to [Client.Records], so its counters may be old.
func (c Client) Record(ctx context.Context, key string) (Record, error) {
	return readListings(ctx, c, func(l *listings, ctx context.Context) (Record, error) {
		list, err := l.records(ctx, l.cacheTTL())
		if err != nil {
			return Record{}, err
		}
		return list.record(key)
	})
}

// presentCounters returns a record's counters. They are nil if the instance has none, or no room to list them.
func (c Client) presentCounters(ctx context.Context, s *session, key string) (*Counters, error) {
	if s.listings.lacksCounters(key) {
		return nil, nil
	}
	list, err := c.freshRecords(ctx, s.listings)
	if fault.Is(err, fault.CodeLimit) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	r, _ := list.record(key)
	return r.Counters, nil
}
