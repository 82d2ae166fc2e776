package gen

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/wiring"
	"aimpipe/internal/fault"
)

type diagram struct {
	Groups    []*group
	Protocols nodes
	Links     []arrow

	plan  *wiring.Plan
	drawn map[arrow]bool
}

// group is the box of a binary. What is drawn outside any box has no ID.
type group struct {
	ID, Label string
	Records   []recordNode
	Tasks     nodes
	Flows     []arrow
}

type recordNode struct {
	ID, Name, Buffer string
	Capacity         *int64
	Remarks          []string
}

type node struct{ ID, Label string }

// nodes numbers labels in the order they come, so that no name becomes an id.
type nodes struct {
	List   []node
	prefix string
	ids    map[string]string
}

func (n *nodes) id(label string) string {
	if n.ids[label] == "" {
		n.ids[label] = fmt.Sprint(n.prefix, len(n.List))
		n.List = append(n.List, node{n.ids[label], label})
	}
	return n.ids[label]
}

type arrow struct{ From, To, Label string }

// Mermaid draws the records, the tasks that produce and consume them, and their links, in a box for each of several binaries.
func Mermaid(plan *wiring.Plan) string {
	d := &diagram{Protocols: nodes{prefix: "p", ids: map[string]string{}}, plan: plan, drawn: map[arrow]bool{}}
	// keyless are the records that have no key in any program so far.
	keyless := map[int][]*wiring.Key{}
	for record := range plan.State.Records {
		keyless[record] = nil
	}
	if !plan.HasSeveralBinaries() {
		d.addGroup(&group{}, plan.Programs[0], keyless)
	} else {
		for _, p := range plan.Programs {
			d.addGroup(&group{ID: fmt.Sprint("b", p.Index), Label: p.Binary.Name}, p, map[int][]*wiring.Key{})
			for _, k := range p.Keys {
				delete(keyless, k.Record)
			}
		}
		d.addGroup(&group{}, &wiring.Program{Tasks: plan.IdleTasks()}, keyless)
	}
	text, err := execute("diagram.mermaid", d)
	if err != nil {
		panic(err) // the template is embedded, and no design can make it fail
	}
	return text
}

// addGroup draws a program's tasks and records, and the further records that keys has.
func (d *diagram) addGroup(g *group, p *wiring.Program, keys map[int][]*wiring.Key) {
	g.Tasks = nodes{prefix: g.ID + "t", ids: map[string]string{}}
	d.Groups = append(d.Groups, g)
	for _, k := range p.Keys {
		keys[k.Record] = append(keys[k.Record], k)
	}
	for _, record := range slices.Sorted(maps.Keys(keys)) {
		d.addRecord(g, record, keys[record])
	}
	for _, index := range p.Tasks {
		task := d.plan.State.Tasks[index]
		id := g.Tasks.id(task.Name)
		drawn := func(port model.Port) (string, bool) {
			record, known := d.plan.Flow.Record(port.Record)
			_, here := keys[record]
			return fmt.Sprint(g.ID, "r", record), known && here
		}
		for _, port := range task.Inputs {
			if record, ok := drawn(port); ok {
				d.draw(&g.Flows, arrow{record, id, "consume"})
			}
		}
		for _, port := range task.Outputs {
			if record, ok := drawn(port); ok {
				d.draw(&g.Flows, arrow{id, record, "produce"})
			}
		}
	}
}

func (d *diagram) addRecord(g *group, index int, keys []*wiring.Key) {
	def, id := d.plan.State.Records[index], fmt.Sprint(g.ID, "r", index)
	g.Records = append(g.Records, recordNode{id, def.Name, def.Buffer, def.Capacity, remarks(def, keys)})
	if g.ID == "" { // these lists do not say in which binary
		for _, name := range def.Producers {
			d.draw(&g.Flows, arrow{g.Tasks.id(name), id, "produce"})
		}
		for _, name := range def.Consumers {
			d.draw(&g.Flows, arrow{id, g.Tasks.id(name), "consume"})
		}
	}
	linked := map[int]bool{}
	for _, k := range keys {
		for _, l := range k.Links {
			linked[l.Connector] = true
		}
	}
	for i, connector := range def.Connectors {
		if keys != nil && !linked[i] {
			continue
		}
		protocol := d.Protocols.id(strings.ToUpper(connector.Protocol))
		if connector.Direction == model.Inbound {
			d.draw(&d.Links, arrow{protocol, id, "link_from " + connector.URL})
		} else {
			d.draw(&d.Links, arrow{id, protocol, "link_to " + connector.URL})
		}
	}
}

// remarks says which of a record's keys a program has, unless all, and which are writable.
func remarks(def model.Record, keys []*wiring.Key) (lines []string) {
	var held, writable []string
	for _, k := range keys {
		held = append(held, k.Variant)
		if k.Writable() {
			writable = append(writable, k.Variant)
		}
	}
	if len(held) > 0 && len(held) < len(def.KeyVariants) {
		lines = append(lines, "only "+fault.Join(held, 4))
	}
	if len(writable) > 0 && len(writable) == len(held) {
		lines = append(lines, "writable")
	} else if len(writable) > 0 {
		lines = append(lines, "writable: "+fault.Join(writable, 4))
	}
	return lines
}

// draw adds an arrow once, though a record and a task may both declare it.
func (d *diagram) draw(arrows *[]arrow, a arrow) {
	if !d.drawn[a] {
		d.drawn[a] = true
		*arrows = append(*arrows, a)
	}
}
