package wiring

import (
	"fmt"
	"slices"

	"aimpipe/design/internal/model"
)

// Values of Function.Kind.
const (
	Source    = "source"
	Transform = "transform"
	Join      = "join"
	Tap       = "tap"
	Unwired   = "unwired"
)

// BuilderHook is the function of tasks.rs, if the user writes it, that may add to the builder.
const BuilderHook = "configure_builder"

// HistoryTask is the name that a program gives the tap which stores a key.
const HistoryTask = "history"

// Function is one function that the user writes in a program's tasks.rs.
type Function struct {
	Name, Kind string
	// Task is its task's name, and TaskIndex the position: -1 if only a record's producers or consumers name it.
	Task        string
	TaskIndex   int
	Description string
	// Inputs are the value types that it reads, and Output the one that it writes.
	Inputs []string
	Output string
	// First is the function for a source's first record, if this one is for a further record.
	First *Function
	// Further are the functions whose First is this one.
	Further  []*Function
	Called   bool
	Location string
}

// Parameters lists the function's parameters, with prefix before each of the design's types.
func (f *Function) Parameters(prefix string) []string {
	const context = "ctx: aimdb_core::RuntimeContext"
	producer := "producer: aimdb_core::Producer<" + prefix + f.Output + ">"
	switch f.Kind {
	case Transform:
		return []string{"input: &" + prefix + f.Inputs[0]}
	case Source:
		return []string{context, producer}
	case Join:
		return []string{"mut events: aimdb_core::transform::JoinEventRx", producer}
	case Tap:
		return []string{context, "consumer: aimdb_core::Consumer<" + prefix + f.Inputs[0] + ">"}
	}
	return nil
}

// taskWirer joins the tasks of one program to its keys.
type taskWirer struct {
	plan    *Plan
	program *Program
	owners  map[string]string // by function name
}

func (plan *Plan) wireTasks(p *Program) {
	w := taskWirer{plan, p, map[string]string{BuilderHook: "the function that configures the builder"}}
	for _, name := range []string{"Some", "None", "Ok", "Err"} {
		w.owners[name] = "Rust's prelude"
	}
	for _, i := range p.Tasks {
		switch task := plan.State.Tasks[i]; {
		case len(task.Outputs) > 0:
			w.wireOutputs(i)
		case len(task.Inputs) > 0:
			w.wireTaps(i)
		default:
			at := fmt.Sprintf("tasks[%d]", i)
			w.program.note(at, "task %q is not wired: it has no inputs and no outputs", task.Name)
			w.declare(&Function{Name: task.Name, Kind: Unwired, Task: task.Name, TaskIndex: i, Description: task.Description, Location: at})
		}
	}
	if p.IsHub {
		w.noteListed()
	}
}

// declare adds f to tasks.rs, or returns why it cannot have that name.
func (w taskWirer) declare(f *Function) (obstacle string) {
	name := model.CanonicalIdent(f.Name)
	if !model.IsIdent(f.Name) {
		return fmt.Sprintf("%q cannot name a Rust function; rename the task", f.Name)
	}
	if owner, taken := w.owners[name]; taken {
		return fmt.Sprintf("the function name %s belongs to %s; rename the task", name, owner)
	}
	w.owners[name] = fmt.Sprintf("task %q", f.Task)
	w.program.Functions = append(w.program.Functions, f)
	return ""
}

// functions declares one function for each record among a task's ports, since a function has
// one value type. The result has an entry for each port, nil where there is none to call.
func (w taskWirer) functions(index int, side string, ports []model.Port, like Function, suffix string) []*Function {
	task := w.plan.State.Tasks[index]
	byRecord := map[string]*Function{}
	byPort := make([]*Function, len(ports))
	for i, port := range ports {
		location := fmt.Sprintf("tasks[%d].%s[%d]", index, side, i)
		if len(w.plan.Flow.Keys(port)) == 0 {
			w.program.note(location, "task %q is not wired to record %q, which has no key for it", task.Name, port.Record)
		}
		if _, seen := byRecord[port.Record]; !seen {
			f := like
			f.Name, f.Location = task.Name+suffix, location
			f.Task, f.TaskIndex = task.Name, index
			f.Description = task.Description
			if len(byRecord) > 0 {
				f.Name = task.Name + "_" + model.Snake(model.CanonicalIdent(port.Record)) + suffix
			}
			if f.Kind == Tap {
				f.Inputs = []string{valueType(port)}
			} else {
				f.Output = valueType(port)
			}
			byRecord[port.Record] = &f
			if obstacle := w.declare(&f); obstacle != "" {
				w.program.note(location, "task %q is not wired to record %q: %s", task.Name, port.Record, obstacle)
				byRecord[port.Record] = nil
			}
		}
		byPort[i] = byRecord[port.Record]
	}
	return byPort
}

func valueType(port model.Port) string { return model.Record{Name: port.Record}.ValueType() }

func (w taskWirer) wireOutputs(index int) {
	task := w.plan.State.Tasks[index]
	like, suffix := Function{Kind: Source}, ""
	if len(task.Inputs) == 1 {
		like.Kind, suffix = Transform, "_transform"
	} else if len(task.Inputs) > 1 {
		like.Kind, suffix = Join, "_handler"
	}
	for _, input := range task.Inputs {
		like.Inputs = append(like.Inputs, valueType(input))
	}
	functions := w.functions(index, "outputs", task.Outputs, like, suffix)
	var fed []*Key
	for _, write := range w.plan.Flow.Writes(index) {
		f, k := functions[write.Output], w.program.byKey[write.Key]
		if f == nil {
			continue // a note has said why the task has no function for this record
		}
		switch {
		case write.Unfed >= 0:
			w.program.note(fmt.Sprintf("tasks[%d].inputs[%d]", index, write.Unfed), "task %q is not wired to key %q: its input %q has no variant %q",
				task.Name, k.Name, task.Inputs[write.Unfed].Record, k.Variant)
		case k.Feeder != nil:
			w.program.Clashes = append(w.program.Clashes, Clash{k, index, write.Output, k.Feeder.Function})
			w.program.note(f.Location, "task %q is not wired to key %q: task %q writes it, and AimDB allows a key one writer", task.Name, k.Name, k.Feeder.Function.Task)
		default:
			f.Called = true
			k.Feeder = &Feeder{Function: f, Inputs: w.keysOf(write.Inputs), output: write.Output}
			fed = append(fed, k)
		}
	}
	if like.Kind == Source && functions[0] != nil {
		shareSource(functions[0], fed)
	}
}

func (w taskWirer) keysOf(keys []model.Key) []*Key {
	held := make([]*Key, len(keys))
	for i, key := range keys {
		held[i] = w.program.byKey[key]
	}
	return held
}

// shareSource lets each instance of a source's first function feed the source's further records
// too: the key of the same variant, or else the only one that the task has of that record.
func shareSource(first *Function, fed []*Key) {
	variants := map[*Function]map[string]*Key{}
	for _, k := range fed {
		f := k.Feeder.Function
		if f != first && variants[f] == nil {
			variants[f] = map[string]*Key{}
			f.First = first
			first.Further = append(first.Further, f)
		}
		if f != first {
			variants[f][k.Variant] = k
		}
	}
	for _, k := range fed {
		for _, f := range k.Feeder.Function.Further {
			other := variants[f][k.Variant]
			if len(variants[f]) == 1 {
				for _, only := range variants[f] {
					other = only
				}
			}
			if other != nil {
				k.Feeder.Others = append(k.Feeder.Others, other)
			}
		}
	}
}

func (w taskWirer) wireTaps(index int) {
	inputs := w.plan.State.Tasks[index].Inputs
	tapped := map[model.Key]bool{}
	for i, f := range w.functions(index, "inputs", inputs, Function{Kind: Tap}, "") {
		for _, key := range w.plan.Flow.Keys(inputs[i]) {
			if f != nil && !tapped[key] {
				f.Called, tapped[key] = true, true
				w.program.byKey[key].Taps = append(w.program.byKey[key].Taps, f)
			}
		}
	}
}

// noteListed reports the producers and consumers of records that are no task, and declares a function for each, so that
// code of that name is known to be idle. The producer of a record with an inbound link is the far end, so it gets none.
func (w taskWirer) noteListed() {
	seen := map[string]bool{}
	for _, task := range w.plan.State.Tasks {
		seen[task.Name] = true
	}
	list := func(record int, role string, names []string, external bool) {
		for _, name := range names {
			if seen[name] {
				continue
			}
			seen[name] = true
			location := fmt.Sprintf("records[%d].%ss", record, role)
			if external {
				w.program.note(location, "%s %q is not wired: it is taken to be the far end of the record's inbound link", role, name)
				continue
			}
			w.program.note(location, "%s %q is not wired: add a task of that name with its inputs and outputs", role, name)
			w.declare(&Function{Name: name, Kind: Unwired, Task: name, TaskIndex: -1, Location: location})
		}
	}
	for i, def := range w.plan.State.Records {
		list(i, "producer", def.Producers, hasInbound(&def))
		list(i, "consumer", def.Consumers, false)
	}
}

func hasInbound(def *model.Record) bool {
	return slices.ContainsFunc(def.Connectors, func(c model.Connector) bool { return c.Direction == model.Inbound })
}
