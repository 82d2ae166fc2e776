package gen

import (
	"fmt"
	"regexp"
	"strings"

	"aimpipe/design/internal/model"
)

// The kinds of function in tasks.rs.
const (
	source    = "source"
	transform = "transform"
	join      = "join"
	tap       = "tap"
	unwired   = "unwired"
)

// function is one function that the user writes in tasks.rs.
type function struct {
	Name, Kind string
	Task, Doc  string
	In, Out    string   // value types
	Inputs     []string // a join's value types, in order
	Called     bool
	location   string
}

// writer is the function that produces a key, and the keys that it reads for it.
type writer struct {
	Function *function
	Inputs   []*key
}

type taskWiring struct {
	*code
	flow   model.Flow
	owners map[string]string // by function name
}

func (c *code) wireTasks() {
	w := taskWiring{code: c, flow: model.NewFlow(c.state), owners: map[string]string{}}
	for _, name := range []string{"Some", "None", "Ok", "Err"} {
		w.owners[name] = "Rust's prelude"
	}
	declared := map[string]bool{}
	for i, task := range c.state.Tasks {
		declared[task.Name] = true
		switch {
		case len(task.Outputs) > 0:
			w.wireOutputs(i)
		case len(task.Inputs) > 0:
			w.wireTaps(i)
		default:
			c.note(taskAt(i), "task %q is not wired: it has no inputs and no outputs", task.Name)
			w.declare(&function{Name: task.Name, Kind: unwired, Task: task.Name, Doc: oneLine(task.Description), location: taskAt(i)})
		}
	}
	for i := range c.state.Records {
		w.noteListed(i, declared)
	}
}

// declare adds f to tasks.rs, or returns why it cannot have that name.
func (w taskWiring) declare(f *function) (obstacle string) {
	name := model.CanonicalIdent(f.Name)
	if !model.IsIdent(f.Name) {
		return fmt.Sprintf("%q cannot name a Rust function; rename the task", f.Name)
	}
	if owner, taken := w.owners[name]; taken {
		return fmt.Sprintf("the function name %s belongs to %s; rename the task", name, owner)
	}
	w.owners[name] = fmt.Sprintf("task %q", f.Task)
	f.Name = w.ident(f.Name)
	w.Hub.Functions = append(w.Hub.Functions, f)
	return ""
}

// functions declares one function for each record among a task's ports, since a function has
// one value type. The result has an entry for each port, nil where there is none to call.
func (w taskWiring) functions(index int, side string, ports []model.Port, like function, suffix string) []*function {
	task := w.state.Tasks[index]
	byRecord := map[string]*function{}
	byPort := make([]*function, len(ports))
	for i, port := range ports {
		location := fmt.Sprintf("%s.%s[%d]", taskAt(index), side, i)
		if len(w.flow.Keys(port)) == 0 {
			w.note(location, "task %q is not wired to record %q, which has no key for it", task.Name, port.Record)
		}
		if _, seen := byRecord[port.Record]; !seen {
			f := like
			f.Name, f.Task, f.Doc, f.location = task.Name+suffix, task.Name, oneLine(task.Description), location
			if len(byRecord) > 0 {
				f.Name = task.Name + "_" + model.Snake(model.CanonicalIdent(port.Record)) + suffix
			}
			if f.Kind == tap {
				f.In = w.valueType(port)
			} else {
				f.Out = w.valueType(port)
			}
			byRecord[port.Record] = &f
			if obstacle := w.declare(&f); obstacle != "" {
				w.note(location, "task %q is not wired to record %q: %s", task.Name, port.Record, obstacle)
				byRecord[port.Record] = nil
			}
		}
		byPort[i] = byRecord[port.Record]
	}
	return byPort
}

func (w taskWiring) valueType(port model.Port) string {
	return w.ident(model.Record{Name: port.Record}.ValueType())
}

func (w taskWiring) wireOutputs(index int) {
	task := w.state.Tasks[index]
	like, suffix := function{Kind: source}, ""
	if len(task.Inputs) == 1 {
		like, suffix = function{Kind: transform, In: w.valueType(task.Inputs[0])}, "_transform"
	} else if len(task.Inputs) > 1 {
		like, suffix = function{Kind: join}, "_handler"
		for _, input := range task.Inputs {
			like.Inputs = append(like.Inputs, w.valueType(input))
		}
	}
	functions := w.functions(index, "outputs", task.Outputs, like, suffix)
	for _, write := range w.flow.Writes(index) {
		f, k := functions[write.Output], w.keys[write.Key]
		switch {
		case f == nil:
		case write.Unfed >= 0:
			w.note(fmt.Sprintf("%s.inputs[%d]", taskAt(index), write.Unfed), "task %q is not wired to key %q: its input %q has no variant %q",
				task.Name, w.state.Live(write.Key), task.Inputs[write.Unfed].Record, write.Key.Variant)
		case k.Writer != nil:
			w.note(f.location, "task %q is not wired to key %q: task %q writes it, and AimDB allows a key one writer",
				task.Name, w.state.Live(write.Key), k.Writer.Function.Task)
		default:
			f.Called, k.Writer = true, &writer{Function: f}
			for _, input := range write.Inputs {
				k.Writer.Inputs = append(k.Writer.Inputs, w.keys[input])
			}
			w.Hub.MergesInputs = w.Hub.MergesInputs || f.Kind == transform && len(write.Inputs) > 1
		}
	}
}

func (w taskWiring) wireTaps(index int) {
	inputs := w.state.Tasks[index].Inputs
	tapped := map[model.Key]bool{}
	for i, f := range w.functions(index, "inputs", inputs, function{Kind: tap}, "") {
		for _, key := range w.flow.Keys(inputs[i]) {
			if f != nil && !tapped[key] {
				f.Called, tapped[key] = true, true
				w.keys[key].Taps = append(w.keys[key].Taps, f)
			}
		}
	}
}

// noteListed reports the producers and consumers of a record that are no task, and gives each
// an empty function. The producer of a record with an inbound link is the far end, so it gets none.
func (w taskWiring) noteListed(index int, seen map[string]bool) {
	def := w.state.Records[index]
	inbound := false
	for _, connector := range def.Connectors {
		inbound = inbound || connector.Direction == model.Inbound
	}
	list := func(role string, names []string, external bool) {
		for _, name := range names {
			if seen[name] {
				continue
			}
			seen[name] = true
			location := recordAt(index) + "." + role + "s"
			if external {
				w.note(location, "%s %q is not wired: it is taken to be the far end of the record's inbound link", role, name)
				continue
			}
			w.note(location, "%s %q is not wired: add a task of that name with its inputs and outputs", role, name)
			w.declare(&function{Name: name, Kind: unwired, Task: name, location: location})
		}
	}
	list("producer", def.Producers, inbound)
	list("consumer", def.Consumers, false)
}

// MissingTasks lists the functions that the hub calls and that the user's tasks.rs does not
// name, each with its signature. That file is never rewritten, so it falls behind the design.
func MissingTasks(s *model.State, tasksRS string) []Finding {
	if s.Project == nil {
		return nil
	}
	// Any mention outside a line comment counts, since a function may come from a `pub use`.
	named := map[string]bool{}
	for _, word := range regexp.MustCompile(`//.*|[\pL\pN\pM_]+`).FindAllString(tasksRS, -1) {
		named[model.CanonicalIdent(word)] = true
	}
	var findings []Finding
	for _, f := range newHub(s).Hub.Functions {
		if f.Called && !named[model.CanonicalIdent(f.Name)] {
			findings = append(findings, Finding{f.location, fmt.Sprintf(
				"the hub will not compile until %s-hub/src/tasks.rs has `%s`", s.Project.Name, f.Signature())})
		}
	}
	return findings
}

// Signature declares the function as main.rs calls it.
func (f *function) Signature() string {
	producer := "producer: aimdb_core::Producer<" + f.Out + ">"
	var params []string
	switch f.Kind {
	case transform:
		return fmt.Sprintf("pub fn %s(input: &%s) -> Option<%s>", f.Name, f.In, f.Out)
	case source:
		params = []string{"ctx: aimdb_core::RuntimeContext", producer}
	case join:
		params = []string{"mut events: aimdb_core::transform::JoinEventRx", producer}
	case tap:
		params = []string{"ctx: aimdb_core::RuntimeContext", "consumer: aimdb_core::Consumer<" + f.In + ">"}
	}
	return fmt.Sprintf("pub async fn %s(%s)", f.Name, strings.Join(params, ", "))
}
