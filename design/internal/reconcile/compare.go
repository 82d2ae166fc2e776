// Package reconcile holds a design against the records of a running instance, given as plain data.
package reconcile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/wiring"
	"aimpipe/internal/fault"
)

// Observed is one key of a running instance.
type Observed struct {
	Key      string
	Type     string // the Rust type's path
	Buffer   string // spmc_ring, single_latest, mailbox or none
	Capacity uint64 // 0 if not known
	Node     *Node  // nil if the instance does not show its graph
	// Tasks are the names that the instance gives the tasks at the key. It is nil if it does not show them.
	Tasks []string
	// Writable is set if clients may write the key, and Hidden if they may not read it. Only an import finds out the latter.
	Writable, Hidden bool
	// Value is a value of the record, if one could be read.
	Value json.RawMessage
}

// Node is what an instance's graph shows of the tasks and links at a key.
type Node struct {
	Origin string   // source, transform, transform_join, link or passive
	Inputs []string // the keys that it is computed from
	Taps   int
	// Protocol and Address are those of the first inbound link. Address has its scheme, and is "" if not known.
	Protocol, Address string
	Outbound          bool
}

func (n Node) isInbound() bool { return n.Origin == "link" }

var buffers = map[string]string{"spmc_ring": model.SpmcRing, "single_latest": model.SingleLatest, "mailbox": model.Mailbox}

// Conflict is one difference between a design and an instance.
type Conflict struct {
	RecordName string `json:"record_name" doc:"the declared name for missing_in_instance, the binary for unreachable and missing_in_fleet, else the live key"`
	RecordKey  string `json:"record_key"`
	Type       string `json:"conflict_type" enum:"missing_in_instance,buffer_mismatch,capacity_mismatch,connector_mismatch,missing_in_state,field_mismatch,task_mismatch,unreachable,missing_in_fleet"`
	Message    string `json:"message"`
	Severity   string `json:"severity" enum:"error,warning,info"`
	Member     string `json:"member,omitempty" doc:"in the comparison of a fleet"`
}

// Comparison is how a design and an instance differ.
type Comparison struct {
	Binary    string     `json:"binary,omitempty" doc:"the one of several that the instance was held against"`
	InSync    bool       `json:"in_sync" doc:"no error and no warning"`
	Errors    int        `json:"error_count"`
	Warnings  int        `json:"warning_count"`
	Infos     int        `json:"info_count"`
	Conflicts []Conflict `json:"conflicts"`
	Unchecked []string   `json:"unchecked" doc:"what could not be compared"`
}

func (c *Comparison) add(severity, kind, name, key, format string, args ...any) {
	c.count(Conflict{RecordName: name, RecordKey: key, Type: kind, Message: fmt.Sprintf(format, args...), Severity: severity})
}

// Include adds the comparison of one member to that of a fleet.
func (c *Comparison) Include(member string, other Comparison) {
	for _, conflict := range other.Conflicts {
		conflict.Member = member
		c.count(conflict)
	}
	for _, what := range other.Unchecked {
		if what != neverListed {
			c.Unchecked = append(c.Unchecked, member+": "+what)
		} else if !slices.Contains(c.Unchecked, what) {
			c.Unchecked = append(c.Unchecked, what)
		}
	}
}

const neverListed = "outbound urls and the code of tasks, which an instance does not list"

func (c *Comparison) count(conflict Conflict) {
	c.Conflicts = append(c.Conflicts, conflict)
	switch conflict.Severity {
	case "error":
		c.Errors++
	case "warning":
		c.Warnings++
	default:
		c.Infos++
	}
	c.InSync = c.Errors+c.Warnings == 0
}

func byKey(records []Observed) map[string]*Observed {
	observed := make(map[string]*Observed, len(records))
	for i, record := range records {
		observed[record.Key] = &records[i]
	}
	return observed
}

// Compare matches each key of a program against the live ones. generated says that its crate is ours.
func Compare(plan *wiring.Plan, p *wiring.Program, records []Observed, generated bool) Comparison {
	c := Comparison{Binary: p.Label(), InSync: true, Conflicts: []Conflict{}, Unchecked: []string{neverListed}}
	declared := plan.State.LiveKeys()
	for _, record := range plan.State.Records {
		if len(record.KeyVariants) == 0 && p.IsHub {
			c.Unchecked = append(c.Unchecked, fmt.Sprintf("record %s, which has no key variants", fault.Quote(record.Name)))
		}
	}
	c.keys(p, byKey(records), generated)
	if generated && len(p.Tasks) > 0 && !slices.ContainsFunc(records, func(r Observed) bool { return r.Tasks != nil }) {
		c.Unchecked = append(c.Unchecked, "the names of the tasks, which an instance lists only with its counters")
	}
	c.values(plan.State, ByRecord(p, records))
	held := map[string]bool{}
	for _, k := range p.Keys {
		held[k.Name] = true
	}
	for _, record := range records {
		if !declared[record.Key] {
			c.add("info", "missing_in_state", record.Key, record.Key, "the design does not declare this key; propose_import adds it")
		} else if !held[record.Key] {
			c.add("warning", "missing_in_state", record.Key, record.Key, "the design has this key, but no task of binary %s uses it", fault.Quote(p.Binary.Name))
		}
	}
	return c
}

func (c *Comparison) keys(p *wiring.Program, observed map[string]*Observed, generated bool) {
	graphHidden := false
	for _, k := range p.Keys {
		found := observed[k.Name]
		if found == nil {
			c.add("warning", "missing_in_instance", k.Definition.Name, k.Name, "the instance has no key %s", fault.Quote(k.Name))
			continue
		}
		c.buffer(*k.Definition, *found)
		if found.Node == nil {
			graphHidden = true
		} else {
			c.links(k, *found.Node)
		}
		if found.Node != nil && len(p.Tasks) > 0 {
			c.feeder(k, *found.Node, found.Writable)
			c.taps(k, *found.Node, generated)
		}
		// The workspace may have the design alone. The key's type then still shows that it was generated.
		if generated || strings.HasSuffix(found.Type, "_common::schema::"+k.Definition.ValueType()) {
			c.taskNames(k, found.Tasks)
		}
	}
	if graphHidden {
		c.Unchecked = append(c.Unchecked, "connectors and tasks, since the instance's graph could not be read")
	}
}

func (c *Comparison) buffer(declared model.Record, observed Observed) {
	switch buffer, known := buffers[observed.Buffer]; {
	case !known:
		c.Unchecked = append(c.Unchecked, fmt.Sprintf("the buffer of %s, which the instance gives as %s", fault.Quote(observed.Key), fault.Quote(observed.Buffer)))
	case buffer != declared.Buffer:
		c.add("error", "buffer_mismatch", observed.Key, observed.Key, "record %s declares a %s, and the instance has a %s", fault.Quote(declared.Name), declared.Buffer, buffer)
	case buffer == model.SpmcRing && (declared.Capacity == nil || observed.Capacity == 0):
		c.Unchecked = append(c.Unchecked, fmt.Sprintf("the capacity of %s, which one side does not give", fault.Quote(observed.Key)))
	case buffer == model.SpmcRing && uint64(*declared.Capacity) != observed.Capacity:
		c.add("warning", "capacity_mismatch", observed.Key, observed.Key, "record %s declares a capacity of %d, and the instance has %d", fault.Quote(declared.Name), *declared.Capacity, observed.Capacity)
	}
}

func (c *Comparison) links(k *wiring.Key, observed Node) {
	var inbound []wiring.Link
	for _, l := range k.Links {
		if l.Inbound && k.Feeder == nil {
			inbound = append(inbound, l)
		}
	}
	mismatch := func(severity, format string, args ...any) {
		c.add(severity, "connector_mismatch", k.Name, k.Name, "record %s %s", fault.Quote(k.Definition.Name), fmt.Sprintf(format, args...))
	}
	compare := func(direction string, isDeclared, isLive bool) {
		if isDeclared && !isLive {
			mismatch("warning", "declares an %s connector, and the instance has no such link", direction)
		} else if isLive && !isDeclared {
			mismatch("info", "declares no %s connector here, and the instance has such a link", direction)
		}
	}
	compare(model.Inbound, inbound != nil, observed.isInbound())
	compare(model.Outbound, slices.ContainsFunc(k.Links, func(l wiring.Link) bool { return !l.Inbound }), observed.Outbound)
	if inbound == nil {
		return
	}
	switch {
	case observed.Protocol != "" && !slices.ContainsFunc(inbound, func(l wiring.Link) bool { return l.Scheme == observed.Protocol }):
		mismatch("warning", "declares an inbound connector over %s, and the instance's is over %s", fault.Quote(inbound[0].Scheme), fault.Quote(observed.Protocol))
	case observed.Address != "" && !slices.ContainsFunc(inbound, func(l wiring.Link) bool { return sameAddress(l.Address, observed.Address) }):
		mismatch("warning", "declares the inbound url %s, and the instance's is %s", fault.Quote(inbound[0].Address), fault.Quote(observed.Address))
	}
}

// sameAddress overlooks what AimDB drops from an address.
func sameAddress(a, b string) bool {
	schemeA, resourceA, _ := model.SplitAddress(a)
	schemeB, resourceB, _ := model.SplitAddress(b)
	return schemeA == schemeB && resourceA == resourceB
}

func (c *Comparison) feeder(k *wiring.Key, observed Node, writable bool) {
	mismatch := func(severity, format string, args ...any) {
		c.add(severity, "task_mismatch", k.Name, k.Name, format, args...)
	}
	has := "a source feeds it"
	if len(observed.Inputs) > 0 {
		has = "it is computed from " + fault.Join(observed.Inputs, 4)
	}
	if k.Feeder == nil {
		if observed.Origin != "passive" && !observed.isInbound() {
			mismatch("info", "no task of the design feeds this key, and on the instance %s", has)
		}
		return
	}
	task := fault.Quote(k.Feeder.Function.Task)
	switch inputs := wiring.KeyNames(k.Feeder.Inputs); {
	case observed.isInbound():
		mismatch("warning", "task %s should feed this key, and on the instance a link does", task)
	case observed.Origin == "passive" && writable:
		mismatch("warning", "task %s should feed this key, and on the instance it is left for clients to write", task)
	case observed.Origin == "passive": // code can produce from outside the graph
		mismatch("info", "task %s should feed this key, and the instance's graph shows no task that does", task)
	case !slices.Equal(slices.Sorted(slices.Values(inputs)), slices.Sorted(slices.Values(observed.Inputs))):
		mismatch("warning", "task %s should feed this key from %s, and on the instance %s", task, cmp.Or(fault.Join(inputs, 4), "no other"), has)
	}
}

// taps is strict only with generated crates, since other code can read a key without a tap.
func (c *Comparison) taps(k *wiring.Key, observed Node, generated bool) {
	var readers []string
	for _, f := range k.Taps {
		readers = append(readers, f.Task)
	}
	if k.Persisted() {
		readers = append(readers, "persistence")
	}
	severity := "info"
	if generated {
		severity = "warning"
	}
	if observed.Taps < len(readers) {
		c.add(severity, "task_mismatch", k.Name, k.Name, "%s should read this key, and the instance has %d taps on it", fault.Join(readers, 4), observed.Taps)
	}
}

// taskNames compares by name, which only a generated program is sure to give its tasks as the design does.
func (c *Comparison) taskNames(k *wiring.Key, listed []string) {
	if listed == nil {
		return
	}
	var declared []string
	if k.Feeder != nil {
		declared = append(declared, k.Feeder.Function.Task)
	}
	for _, f := range k.Taps {
		declared = append(declared, f.Task)
	}
	others := slices.DeleteFunc(slices.Clone(listed), func(name string) bool { return slices.Contains(declared, name) || name == wiring.HistoryTask })
	missing := slices.DeleteFunc(declared, func(name string) bool { return slices.Contains(listed, name) })
	if len(missing) > 0 {
		c.add("warning", "task_mismatch", k.Name, k.Name, "the design has the task %s at this key, and the instance has %s",
			fault.Join(missing, 4), cmp.Or(fault.Join(others, 4), "none in its place"))
	} else if len(others) > 0 { // the user's configure_builder may have added them
		c.add("info", "task_mismatch", k.Name, k.Name, "the instance has the task %s at this key, and the design does not", fault.Join(others, 4))
	}
}
