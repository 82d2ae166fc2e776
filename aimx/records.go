package aimx

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"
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
	// Metadata is the whole entry as JSON. A running instance reports its origin and its
	// producer and consumer counts wrongly; the [Graph] has the truth.
	Metadata string
}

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
		case "produced_count":
			if value.Type == gjson.Number {
				r.Counters, counters.Produced = &counters, value.Uint()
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

// catalog is one answer to record.list.
type catalog struct {
	records []Record
	keys    []string
	index   map[string]int

	sortedKeys func() []string
}

// fixed is how long records and graph may be taken as unchanged. A socket dies with its
// instance, but a serial session outlives a board that is flashed anew.
func (s *session) fixed() time.Duration {
	if s.link.port != nil {
		return 30 * time.Second
	}
	return math.MaxInt64
}

func (s *session) catalog(ctx context.Context, maxAge time.Duration) (*catalog, error) {
	return s.lists.within(ctx, maxAge, func() (*catalog, error) {
		raw, err := s.call(ctx, "record.list", nil)
		if err != nil {
			return nil, err
		}
		return parseCatalog(raw)
	})
}

func parseCatalog(raw json.RawMessage) (*catalog, error) {
	list := gjson.ParseBytes(raw)
	if !list.IsArray() {
		return nil, malformed("record.list")
	}
	n := bytes.Count(raw, []byte(`"record_key"`))
	c := &catalog{records: make([]Record, 0, n), keys: make([]string, 0, n), index: make(map[string]int, n)}
	c.sortedKeys = sync.OnceValue(func() []string { return slices.Sorted(slices.Values(c.keys)) })
	for entry := range list.Values() {
		r := parseRecord(entry)
		if r.Key == "" || r.Buffer == "" {
			return nil, malformed("record.list")
		}
		c.index[r.Key] = len(c.records)
		c.records, c.keys = append(c.records, r), append(c.keys, r.Key)
	}
	return c, nil
}

func (c *catalog) record(key string) (Record, error) {
	i, ok := c.index[key]
	if !ok {
		e := errorf(NotFound, "no record %.200q", key)
		e.Key, e.Known = key, c.keys
		return Record{}, e
	}
	return c.records[i], nil
}

func (s *session) record(ctx context.Context, key string, maxAge time.Duration) (Record, error) {
	c, err := s.catalog(ctx, maxAge)
	if err != nil {
		return Record{}, err
	}
	return c.record(key)
}

// Records lists the records with their present counters. The caller must not change the slice.
func (c Client) Records(ctx context.Context) ([]Record, error) {
	return read(ctx, c, func(s *session) ([]Record, error) {
		list, err := c.freshCatalog(ctx, s)
		if err != nil {
			return nil, err
		}
		return list.records, nil
	})
}

// Record looks a key up, mostly without asking the instance, so its counters may be old.
func (c Client) Record(ctx context.Context, key string) (Record, error) {
	return read(ctx, c, func(s *session) (Record, error) { return s.record(ctx, key, s.fixed()) })
}

// Info returns the instance's greeting and how many records it has, after checking that it still answers.
func (c Client) Info(ctx context.Context) (info Info, records int, err error) {
	info, err = read(ctx, c, func(s *session) (Info, error) {
		if _, err := c.early.on(s).reply(ctx, s.startPing); err != nil {
			return Info{}, err
		}
		list, err := s.catalog(ctx, s.fixed())
		if err != nil {
			return Info{}, err
		}
		info := s.info
		records, info.WritableRecords = len(list.records), []string{}
		if s.tagged {
			info.WritableRecords = append(info.WritableRecords, s.info.WritableRecords...)
		} else {
			for _, r := range list.records {
				if r.Writable {
					info.WritableRecords = append(info.WritableRecords, r.Key)
				}
			}
		}
		slices.Sort(info.WritableRecords)
		return info, nil
	})
	return info, records, err
}
