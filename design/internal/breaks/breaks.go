// Package breaks lists how two versions of a design differ for the code and the systems around them.
package breaks

import (
	"fmt"
	"slices"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/wiring"
	"aimpipe/internal/fault"
)

// Break is something outside the design, or left in it, that a change rewires or stops from working.
type Break struct {
	Kind    string `json:"kind" enum:"type,live_key,buffer,link,function,dependant,feeder,reader,writable,binary"`
	Name    string `json:"name" doc:"the Rust item, live key, url, task or binary"`
	Message string `json:"message"`
	Binary  string `json:"binary,omitempty" doc:"where it happens, if there are several"`
}

// Difference is all that a change does to the wiring and to the Rust names.
type Difference struct {
	Breaks []Break
	// Adds words the new keys that touch nothing which was there.
	Adds []string
}

type differ struct {
	found         Difference
	before, after *wiring.Plan
	recordNow     func(model.Record) *model.Record
	taskNow       func(model.Task) *model.Task
	binary        string // the label of the program at hand
}

func (d *differ) add(kind, name, format string, args ...any) {
	d.found.Breaks = append(d.found.Breaks, Break{kind, name, fmt.Sprintf(format, args...), d.binary})
}

// toggle reports something that comes or goes.
func (d *differ) toggle(kind, name string, had, has bool, gained, lost string) {
	if has && !had {
		d.add(kind, name, "%s", gained)
	} else if had && !has {
		d.add(kind, name, "%s", lost)
	}
}

// Between compares a design in its file with the design that is to replace it.
// keepsHub says that a crate which runs every task stays beside its several binaries.
func Between(before, after *wiring.Plan, keepsHub bool) Difference {
	d := &differ{found: Difference{Breaks: []Break{}}, before: before, after: after}
	d.recordNow = successors(before.State.Records, after.State.Records, func(r model.Record) (string, model.Origin) { return r.Name, r.Origin })
	d.taskNow = successors(before.State.Tasks, after.State.Tasks, func(t model.Task) (string, model.Origin) { return t.Name, t.Origin })
	d.types()
	d.programs(keepsHub)
	d.dependants()
	return d.found
}

// successors finds what became of a table: the one of its name, or else the one that it was renamed to.
func successors[T any](before, after []T, identify func(T) (string, model.Origin)) func(T) *T {
	had := map[string]bool{}
	for _, table := range before {
		name, _ := identify(table)
		had[name] = true
	}
	named, renamed := map[string]*T{}, map[model.Origin]*T{}
	for i, table := range after {
		name, origin := identify(table)
		named[name] = &after[i]
		if !had[name] && origin > 0 {
			renamed[origin] = &after[i]
		}
	}
	return func(old T) *T {
		name, origin := identify(old)
		if named[name] != nil {
			return named[name]
		}
		return renamed[origin]
	}
}

// dependants lists what still refers to a record or a task that goes.
func (d *differ) dependants() {
	const fix = ": change it too, or remove with cascade:true"
	goneRecords, goneTasks := map[string]bool{}, map[string]bool{}
	for _, record := range d.before.State.Records {
		goneRecords[record.Name] = d.recordNow(record) == nil
	}
	for _, task := range d.before.State.Tasks {
		goneTasks[task.Name] = d.taskNow(task) == nil
	}
	for _, task := range d.after.State.Tasks {
		for _, port := range slices.Concat(task.Inputs, task.Outputs) {
			if goneRecords[port.Record] {
				d.add("dependant", task.Name, "still uses the record %s"+fix, fault.Quote(port.Record))
			}
		}
	}
	for _, binary := range d.after.State.Binaries {
		for _, task := range binary.Tasks {
			if goneTasks[task] {
				d.add("dependant", binary.Name, "still lists the task %s"+fix, fault.Quote(task))
			}
		}
	}
}
