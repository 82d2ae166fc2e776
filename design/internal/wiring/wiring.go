// Package wiring works out what a design runs: which task feeds which key, in which program, over
// which link, and which keys are writable. Validation, breaks, the diagram, the generators and the
// comparison with an instance all read it. It takes any design, valid or not.
package wiring

import (
	"fmt"
	"maps"
	"slices"

	"aimpipe/design/internal/model"
)

// Plan is the wiring of a whole design.
type Plan struct {
	State *model.State
	Flow  model.Flow
	// Programs has one for each binary if there are several, and else the hub alone.
	Programs []*Program
}

// Program is one process, with an AimDB of its own.
type Program struct {
	// Binary is what the design says of it. It is empty for a hub that no binary describes.
	Binary model.Binary
	// Index is the binary's position in the design, or -1.
	Index int
	// IsHub is set for the hub, which has every key and runs every task.
	IsHub bool
	// Crate is the name and folder of its crate, or "" if the design has no project.
	Crate string
	// Variants are the devices that a binary with variant_env can run for. It is nil for any other.
	Variants  []string
	Tasks     []int // indexes into State.Tasks
	Keys      []*Key
	Functions []*Function
	// Clashes are the writers that were left out because their key has one.
	Clashes []Clash
	// Notes say what else is declared for it and left out.
	Notes []Note

	byKey map[model.Key]*Key
}

// Key is one live key of one program.
type Key struct {
	model.Key
	Definition *model.Record
	Name       string
	Program    *Program
	Feeder     *Feeder // nil if no task writes it here
	Taps       []*Function
	Links      []Link
	// PerDevice is set if the program has the key only when it runs for the key's variant.
	PerDevice bool
}

// Feeder is the instance of a task that writes a key.
type Feeder struct {
	Function *Function
	// Inputs are the keys that it reads, in the order that a join numbers them.
	Inputs []*Key
	// Others are the keys of a source's further records that this instance may feed too.
	Others []*Key

	output int // index into the task's Outputs
}

// Clash is a task's output for a key that has another writer in the same program.
type Clash struct {
	Key          *Key
	Task, Output int
	// Rival is the task that writes the key. It is nil if the rival is an inbound connector.
	Rival *Function
}

// Note is a remark on one place in the design, such as records[0].connectors[1].
type Note struct{ Location, Message string }

// Of wires a design, which must not change while the plan is in use.
func Of(s *model.State) *Plan {
	plan := &Plan{State: s, Flow: model.NewFlow(s)}
	if !plan.HasSeveralBinaries() {
		plan.Programs = []*Program{plan.newHub()}
		return plan
	}
	tasks := map[string]int{}
	for i, task := range slices.Backward(s.Tasks) {
		tasks[task.Name] = i
	}
	for i, binary := range s.Binaries {
		p := &Program{Binary: binary, Index: i}
		if s.Project != nil {
			p.Crate = binary.Name
		}
		for _, name := range binary.Tasks {
			if task, known := tasks[name]; known {
				p.Tasks = append(p.Tasks, task)
			}
		}
		slices.Sort(p.Tasks)
		p.Tasks = slices.Compact(p.Tasks)
		plan.addKeys(p, plan.keysOf(p))
		plan.wireTasks(p)
		p.splitByDevice()
		plan.Programs = append(plan.Programs, p)
	}
	wireLinks(plan.Programs...)
	return plan
}

// HasSeveralBinaries reports whether each binary is a program of its own.
func (plan *Plan) HasSeveralBinaries() bool { return len(plan.State.Binaries) > 1 }

// Holds reports whether some program has the key.
func (plan *Plan) Holds(key model.Key) bool {
	return slices.ContainsFunc(plan.Programs, func(p *Program) bool { return p.byKey[key] != nil })
}

// IdleTasks lists the positions of the tasks that no program runs.
func (plan *Plan) IdleTasks() (tasks []int) {
	for i := range plan.State.Tasks {
		if !slices.ContainsFunc(plan.Programs, func(p *Program) bool { return slices.Contains(p.Tasks, i) }) {
			tasks = append(tasks, i)
		}
	}
	return tasks
}

// Hub is the design as one program, however many binaries it has.
func (plan *Plan) Hub() *Program {
	if plan.HasSeveralBinaries() {
		return plan.newHub()
	}
	return plan.Programs[0]
}

func (plan *Plan) newHub() *Program {
	s := plan.State
	p := &Program{Index: -1, IsHub: true}
	if len(s.Binaries) == 1 {
		p.Binary, p.Index = s.Binaries[0], 0
	}
	if s.Project != nil {
		p.Crate = HubCrate(s.Project)
	}
	for i := range s.Tasks {
		p.Tasks = append(p.Tasks, i)
	}
	all := map[model.Key]bool{}
	for i, record := range s.Records {
		for _, variant := range record.KeyVariants {
			all[model.Key{Record: i, Variant: variant}] = true
		}
	}
	plan.addKeys(p, all)
	plan.wireTasks(p)
	p.splitByDevice()
	wireLinks(p)
	return p
}

// keysOf is the keys that a binary's tasks read or write. If a connector names the binary and no
// task of it uses that record, it has all the record's keys for the sake of the link.
func (plan *Plan) keysOf(p *Program) map[model.Key]bool {
	keys, used := map[model.Key]bool{}, map[int]bool{}
	for _, i := range p.Tasks {
		task := plan.State.Tasks[i]
		for _, port := range slices.Concat(task.Inputs, task.Outputs) {
			for _, key := range plan.Flow.Keys(port) {
				keys[key], used[key.Record] = true, true
			}
		}
	}
	for i, record := range plan.State.Records {
		if !used[i] && slices.ContainsFunc(record.Connectors, p.isNamedBy) {
			for _, variant := range record.KeyVariants {
				keys[model.Key{Record: i, Variant: variant}] = true
			}
		}
	}
	return keys
}

// addKeys gives a program its keys, in the order of the design.
func (plan *Plan) addKeys(p *Program, keys map[model.Key]bool) {
	p.byKey = make(map[model.Key]*Key, len(keys))
	for _, key := range slices.SortedFunc(maps.Keys(keys), plan.Flow.Compare) {
		k := &Key{Key: key, Definition: &plan.State.Records[key.Record], Name: plan.State.KeyName(key), Program: p}
		p.byKey[key] = k
		p.Keys = append(p.Keys, k)
	}
}

func (p *Program) note(location, format string, args ...any) {
	p.Notes = append(p.Notes, Note{location, fmt.Sprintf(format, args...)})
}

// Label is the binary's name where that tells the program from others, and "" for the hub.
func (p *Program) Label() string {
	if p.IsHub {
		return ""
	}
	return p.Binary.Name
}

// Served reports whether clients may read the key.
func (k *Key) Served() bool { return !slices.Contains(k.Definition.Hidden, k.Variant) }

// Writable reports whether clients may write the key. They may if nothing else does, unless the design forbids it.
func (k *Key) Writable() bool {
	return k.Feeder == nil && !k.WritableOver(Schemes...) && k.Served() && !slices.Contains(k.Definition.ReadOnly, k.Variant)
}

// WritableOver reports whether the key has an inbound link of one of the schemes.
func (k *Key) WritableOver(schemes ...string) bool {
	return slices.ContainsFunc(k.Links, func(l Link) bool { return l.Inbound && l.Wired() && slices.Contains(schemes, l.Scheme) })
}

// SetByClients reports whether the clients of the socket or of the WebSocket may write the key.
func (k *Key) SetByClients() bool { return k.Writable() || k.WritableOver(WS) }

// Persisted reports whether the key's values are stored. Storing a mailbox's would take them from
// its reader, and AimDB serves the history of every stored key, even of a hidden one.
func (k *Key) Persisted() bool {
	return k.Program.Binary.PersistDays != nil && k.Definition.Buffer != model.Mailbox && k.Served()
}

// Restored reports whether the key starts from its last stored value. A ring may carry commands, which
// must not be obeyed twice, so it counts as a setting only if the design gives it an initial value.
func (k *Key) Restored() bool {
	isSetting := k.Definition.Buffer == model.SingleLatest || k.Definition.Initial != nil
	return k.Persisted() && isSetting && k.SetByClients()
}

// KeyNames lists the names of keys.
func KeyNames(keys []*Key) []string {
	names := make([]string, len(keys))
	for i, k := range keys {
		names[i] = k.Name
	}
	return names
}
