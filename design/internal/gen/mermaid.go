package gen

import (
	"fmt"
	"strings"

	"aimpipe/design/internal/model"
)

type diagram struct {
	Records          []recordNode
	Tasks, Protocols nodes
	Flows, Links     []arrow

	drawn map[arrow]bool
}

type recordNode struct {
	ID, Name, Buffer string
	Capacity         *int64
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

// Mermaid draws the records, the tasks that produce and consume them, and their links.
// It takes any design, valid or not.
func Mermaid(s *model.State) string {
	d := &diagram{
		Tasks:     nodes{prefix: "t", ids: map[string]string{}},
		Protocols: nodes{prefix: "p", ids: map[string]string{}},
		drawn:     map[arrow]bool{},
	}
	for i, record := range s.Records {
		d.addRecord(fmt.Sprint("r", i), record)
	}
	flow := model.NewFlow(s)
	for _, task := range s.Tasks {
		id := d.Tasks.id(task.Name)
		for _, port := range task.Inputs {
			if i, ok := flow.Record(port.Record); ok {
				d.addFlow(arrow{d.Records[i].ID, id, "consume"})
			}
		}
		for _, port := range task.Outputs {
			if i, ok := flow.Record(port.Record); ok {
				d.addFlow(arrow{id, d.Records[i].ID, "produce"})
			}
		}
	}
	text, err := execute("diagram.mermaid", d)
	if err != nil {
		panic(err) // the template is embedded, and no design can make it fail
	}
	return text
}

func (d *diagram) addRecord(id string, record model.Record) {
	d.Records = append(d.Records, recordNode{id, record.Name, record.Buffer, record.Capacity})
	for _, name := range record.Producers {
		d.addFlow(arrow{d.Tasks.id(name), id, "produce"})
	}
	for _, name := range record.Consumers {
		d.addFlow(arrow{id, d.Tasks.id(name), "consume"})
	}
	for _, connector := range record.Connectors {
		protocol := d.Protocols.id(strings.ToUpper(connector.Protocol))
		if connector.Direction == model.Inbound {
			d.Links = append(d.Links, arrow{protocol, id, "link_from " + connector.URL})
		} else {
			d.Links = append(d.Links, arrow{id, protocol, "link_to " + connector.URL})
		}
	}
}

// addFlow draws an arrow once, though a record and a task may both declare it.
func (d *diagram) addFlow(a arrow) {
	if !d.drawn[a] {
		d.drawn[a] = true
		d.Flows = append(d.Flows, a)
	}
}
