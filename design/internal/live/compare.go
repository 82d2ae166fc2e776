// Package live holds a design against the records of a running instance, given as plain data.
package live

import (
	"encoding/json"
	"fmt"
	"slices"

	"aimpipe/design/internal/model"
	"aimpipe/internal/fault"
)

// Record is one key of a running instance.
type Record struct {
	Key      string
	Type     string // the Rust type's path
	Buffer   string // spmc_ring, single_latest, mailbox or none
	Capacity uint64 // 0 if not known
	Links    *Links // nil if the instance does not show them
	// Sample is a value of the record, if one could be read.
	Sample json.RawMessage
}

// Links is what an instance's graph shows of a record's connectors.
type Links struct {
	Inbound, Outbound bool
	Protocol          string // of the inbound link
}

var buffers = map[string]string{"spmc_ring": model.SpmcRing, "single_latest": model.SingleLatest, "mailbox": model.Mailbox}

// Conflict is one difference between a design and an instance.
type Conflict struct {
	RecordName string `json:"record_name" doc:"the declared name for missing_in_instance, else the live key"`
	RecordKey  string `json:"record_key"`
	Type       string `json:"conflict_type" enum:"missing_in_instance,buffer_mismatch,capacity_mismatch,connector_mismatch,missing_in_state"`
	Message    string `json:"message"`
	Severity   string `json:"severity" enum:"error,warning,info"`
}

// Comparison is how a design and an instance differ.
type Comparison struct {
	InSync    bool       `json:"in_sync" doc:"no error and no warning"`
	Errors    int        `json:"error_count"`
	Warnings  int        `json:"warning_count"`
	Infos     int        `json:"info_count"`
	Conflicts []Conflict `json:"conflicts"`
	Unchecked []string   `json:"unchecked" doc:"what could not be compared"`
}

func (c *Comparison) add(severity, kind, name, key, format string, args ...any) {
	c.Conflicts = append(c.Conflicts, Conflict{name, key, kind, fmt.Sprintf(format, args...), severity})
	switch severity {
	case "error":
		c.Errors++
	case "warning":
		c.Warnings++
	default:
		c.Infos++
	}
}

// Compare matches each declared key against the live ones.
func Compare(s *model.State, records []Record) Comparison {
	c := Comparison{Conflicts: []Conflict{}, Unchecked: []string{"fields, tasks and connector urls, which an instance does not list"}}
	live, declared := map[string]Record{}, map[string]bool{}
	for _, record := range records {
		live[record.Key] = record
	}
	linksHidden := false
	for _, record := range s.Records {
		if len(record.KeyVariants) == 0 {
			c.Unchecked = append(c.Unchecked, fmt.Sprintf("record %s, which has no key variants", fault.Quote(record.Name)))
		}
		for _, key := range record.Keys() {
			declared[key] = true
			found, ok := live[key]
			if !ok {
				c.add("warning", "missing_in_instance", record.Name, key, "the instance has no key %s", fault.Quote(key))
				continue
			}
			c.buffer(record, found)
			if linksHidden = linksHidden || found.Links == nil; found.Links != nil {
				c.links(record, key, *found.Links)
			}
		}
	}
	if linksHidden {
		c.Unchecked = append(c.Unchecked, "connectors, since the instance's graph could not be read")
	}
	for _, record := range records {
		if !declared[record.Key] {
			c.add("info", "missing_in_state", record.Key, record.Key, "the design does not declare this key; propose_import adds it")
		}
	}
	c.InSync = c.Errors+c.Warnings == 0
	return c
}

func (c *Comparison) buffer(declared model.Record, live Record) {
	switch buffer, known := buffers[live.Buffer]; {
	case !known:
		c.Unchecked = append(c.Unchecked, fmt.Sprintf("the buffer of %s, which the instance gives as %s", fault.Quote(live.Key), fault.Quote(live.Buffer)))
	case buffer != declared.Buffer:
		c.add("error", "buffer_mismatch", live.Key, live.Key, "record %s declares a %s, and the instance has a %s", fault.Quote(declared.Name), declared.Buffer, buffer)
	case buffer != model.SpmcRing:
	case declared.Capacity == nil || live.Capacity == 0:
		c.Unchecked = append(c.Unchecked, fmt.Sprintf("the capacity of %s, which one side does not give", fault.Quote(live.Key)))
	case uint64(*declared.Capacity) != live.Capacity:
		c.add("warning", "capacity_mismatch", live.Key, live.Key, "record %s declares a capacity of %d, and the instance has %d", fault.Quote(declared.Name), *declared.Capacity, live.Capacity)
	}
}

func (c *Comparison) links(declared model.Record, key string, live Links) {
	schemes := map[string][]string{}
	for _, connector := range declared.Connectors {
		scheme, _, _ := model.SplitAddress(connector.URL)
		schemes[connector.Direction] = append(schemes[connector.Direction], scheme)
	}
	mismatch := func(severity, format string, args ...any) {
		c.add(severity, "connector_mismatch", key, key, "record %s %s", fault.Quote(declared.Name), fmt.Sprintf(format, args...))
	}
	compare := func(direction string, isLive bool) {
		if isDeclared := schemes[direction] != nil; isDeclared && !isLive {
			mismatch("warning", "declares an %s connector, and the instance has no such link", direction)
		} else if isLive && !isDeclared {
			mismatch("info", "declares no %s connector, and the instance has such a link", direction)
		}
	}
	compare(model.Inbound, live.Inbound)
	compare(model.Outbound, live.Outbound)
	if inbound := schemes[model.Inbound]; inbound != nil && live.Protocol != "" && !slices.Contains(inbound, live.Protocol) {
		mismatch("warning", "declares an inbound connector over %s, and the instance's is over %s", fault.Quote(inbound[0]), fault.Quote(live.Protocol))
	}
}
