package edit

import (
	"maps"
	"slices"

	"aimpipe/design/internal/model"
)

// renameReferences passes every mention of a record, a task or a binary through rename.
func (e *editor) renameReferences(rename func(l *list, name string) string) {
	records, tasks := e.lists["records"], e.lists["tasks"]
	renameTasks := func(names []string) {
		for i := range names {
			names[i] = rename(tasks, names[i])
		}
	}
	for _, record := range e.state.Records {
		renameTasks(record.Producers)
		renameTasks(record.Consumers)
		for i, connector := range record.Connectors {
			if connector.Binary != "" {
				record.Connectors[i].Binary = rename(e.lists["binaries"], connector.Binary)
			}
		}
	}
	for _, task := range e.state.Tasks {
		for _, ports := range [][]model.Port{task.Inputs, task.Outputs} {
			for i := range ports {
				ports[i].Record = rename(records, ports[i].Record)
			}
		}
	}
	for _, binary := range e.state.Binaries {
		renameTasks(binary.Tasks)
	}
	for i, decision := range e.state.Decisions {
		// A decision on a task has the task's name in its key record.
		aboutRecord := records.renamed[decision.Record] != nil || len(records.named[decision.Record]) > 0
		if aboutRecord {
			e.state.Decisions[i].Record = rename(records, decision.Record)
		} else {
			e.state.Decisions[i].Record = rename(tasks, decision.Record)
		}
	}
}

// wire is a task reading or writing a record.
type wire struct {
	record, task string
	writes       bool
}

// wireSet holds each wire that the tasks declare, and whether the record lists it too.
type wireSet map[wire]bool

func wiresOf(task model.Task) []wire {
	var wires []wire
	for _, port := range task.Inputs {
		wires = append(wires, wire{port.Record, task.Name, false})
	}
	for _, port := range task.Outputs {
		wires = append(wires, wire{port.Record, task.Name, true})
	}
	return wires
}

func listOf(record *model.Record, writes bool) *[]string {
	if writes {
		return &record.Producers
	}
	return &record.Consumers
}

func wireSetOf(s *model.State) wireSet {
	all, flow := wireSet{}, model.NewFlow(s)
	for _, task := range s.Tasks {
		for _, w := range wiresOf(task) {
			if _, known := flow.Record(w.record); known {
				all[w] = false
			}
		}
	}
	for i, record := range s.Records {
		for _, writes := range []bool{false, true} {
			for _, task := range *listOf(&s.Records[i], writes) {
				w := wire{record.Name, task, writes}
				if _, declared := all[w]; declared {
					all[w] = true
				}
			}
		}
	}
	return all
}

// follow brings references in step with the changes. What they did not touch stays as it is.
func (e *editor) follow() {
	e.renameReferences((*list).current)
	cascades := func(list, name string) bool {
		_, cascade := e.lists[list].gone(name)
		return cascade
	}
	for i := range e.state.Tasks {
		for _, ports := range []*[]model.Port{&e.state.Tasks[i].Inputs, &e.state.Tasks[i].Outputs} {
			*ports = slices.DeleteFunc(*ports, func(p model.Port) bool { return cascades("records", p.Record) })
		}
	}
	for i, binary := range e.state.Binaries {
		e.state.Binaries[i].Tasks = slices.DeleteFunc(binary.Tasks, func(task string) bool { return cascades("tasks", task) })
	}
	for i, record := range e.state.Records {
		e.state.Records[i].Connectors = slices.DeleteFunc(record.Connectors, func(c model.Connector) bool { return c.Binary != "" && cascades("binaries", c.Binary) })
	}
	e.followTasks()
}

// followTasks keeps producers and consumers in step with the inputs and outputs of tasks.
func (e *editor) followTasks() {
	now, flow := wireSetOf(e.state), model.NewFlow(e.state)
	for i, record := range e.state.Records {
		for _, writes := range []bool{false, true} {
			names := listOf(&e.state.Records[i], writes)
			*names = slices.DeleteFunc(*names, func(task string) bool {
				w := wire{record.Name, task, writes}
				_, was := e.wiresBefore[w]
				_, is := now[w]
				gone, _ := e.lists["tasks"].gone(task)
				return gone || was && !is
			})
		}
	}
	for _, task := range e.state.Tasks {
		for _, w := range wiresOf(task) {
			// A wire that the record did not list before was left out on purpose, and stays so.
			wasListed, was := e.wiresBefore[w]
			if i, known := flow.Record(w.record); known && !now[w] && (wasListed || !was) {
				names := listOf(&e.state.Records[i], w.writes)
				*names = append(*names, task.Name)
				now[w] = true
			}
		}
	}
}

// editedField is a field that a request may rename, and what referred to it before.
type editedField struct {
	record   *model.Record
	index    int
	before   model.Field
	isSignal bool
	initial  any
}

func newEditedField(record *model.Record, index int) editedField {
	field := record.Fields[index]
	isSignal := record.Observable != nil && record.Observable.SignalField == field.Name
	return editedField{record: record, index: index, before: field, isSignal: isSignal, initial: record.Initial[field.JSONName()]}
}

// followFields gives the signals and the initial values the names that their fields have now.
func followFields(edited []editedField) {
	// All the old names go first, since two fields may have swapped theirs.
	for _, e := range edited {
		e.record.Initial = maps.Clone(e.record.Initial) // the design before the changes shares the map
		delete(e.record.Initial, e.before.JSONName())
	}
	for _, e := range edited {
		now := e.record.Fields[e.index]
		if e.isSignal && e.record.Observable.SignalField == e.before.Name {
			e.record.Observable.SignalField = now.Name
		}
		if e.initial != nil {
			e.record.Initial[now.JSONName()] = e.initial
		}
	}
}

// cascadeFields removes what names a field that was deleted with cascade: the observable, and its initial value.
func (e *editor) cascadeFields() error {
	return e.each(func(r *request) bool { return r.Delete && r.Cascade && r.Table == "records.fields" }, func(r *request) error {
		record := r.record()
		if slices.ContainsFunc(record.Fields, func(f model.Field) bool { return f.Name == r.previous }) {
			return nil // another field has taken its place
		}
		if record.Observable != nil && record.Observable.SignalField == r.previous {
			record.Observable = nil
		}
		record.Initial = maps.Clone(record.Initial)
		delete(record.Initial, model.Field{Name: r.previous}.JSONName())
		return nil
	})
}
