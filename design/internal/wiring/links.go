package wiring

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"aimpipe/design/internal/model"
)

// The schemes for which a generated program has a connector.
const (
	MQTT = "mqtt"
	KNX  = "knx"
	WS   = "ws"
)

// Schemes lists them.
var Schemes = []string{MQTT, KNX, WS}

// Link is one connector of a record, for one key of one program.
type Link struct {
	Connector int // index into the record's Connectors
	Inbound   bool
	Address   string
	// Scheme is the address's. AimDB picks the connector by it, whatever the protocol is called.
	Scheme string
	// Retain and QoS are set only for MQTT, and Retain only for an outbound link.
	Retain bool
	QoS    *int64
	// Obstacle says why no generated code can have the link.
	Obstacle string
	// Unserved says why a generated program cannot, though the user of a flat file may.
	Unserved string
	// From are the keys of the design whose outbound links reach this inbound one, given one broker or bus.
	From []*Key
}

// LeftOutBecause says why a generated program, or else the flat file, does not have the link. It is "" if it does.
func (l Link) LeftOutBecause(flat bool) string {
	if flat {
		return l.Obstacle
	}
	return cmp.Or(l.Obstacle, l.Unserved)
}

// Wired reports whether a generated program has the link.
func (l Link) Wired() bool { return l.LeftOutBecause(false) == "" }

// LinkNotes reports each connector that the programs, or else the flat file, leave out in whole or in part.
func (plan *Plan) LinkNotes(flat bool) (notes []Note) {
	type connector struct{ record, index int }
	reasons, used := map[connector][]string{}, map[connector]bool{}
	for _, p := range plan.Programs {
		for _, k := range p.Keys {
			for _, l := range k.Links {
				at := connector{k.Record, l.Connector}
				used[at] = true
				if reason := l.LeftOutBecause(flat); reason != "" {
					reasons[at] = append(reasons[at], reason)
				}
			}
		}
	}
	for i, def := range plan.State.Records {
		for j, link := range def.Connectors {
			why := slices.Compact(reasons[connector{i, j}])
			switch unused := !used[connector{i, j}]; {
			case len(def.KeyVariants) == 0:
				why = []string{"the record has no key variants"}
			case unused && link.Direction == model.Inbound:
				why = []string{"no binary only reads the record"}
			case unused:
				why = []string{"no binary writes the record"}
			}
			for _, reason := range why {
				message := fmt.Sprintf("%s link %q of record %q is not wired: %s", link.Direction, link.URL, def.Name, reason)
				notes = append(notes, Note{fmt.Sprintf("records[%d].connectors[%d]", i, j), message})
			}
		}
	}
	return notes
}

// wireLinks gives the keys of programs that run together their links.
func wireLinks(programs ...*Program) {
	written := map[model.Key]bool{}
	for _, p := range programs {
		for _, k := range p.Keys {
			written[k.Key] = written[k.Key] || k.Feeder != nil
		}
	}
	published := &topics{}
	for _, p := range programs {
		for _, k := range p.Keys {
			for _, i := range k.connectors(written[k.Key]) {
				k.addLink(i, published)
			}
			if k.Feeder != nil && slices.ContainsFunc(k.Links, func(l Link) bool { return l.Inbound }) {
				p.Clashes = append(p.Clashes, Clash{Key: k, Task: k.Feeder.Function.TaskIndex, Output: k.Feeder.output})
			}
		}
	}
	for _, p := range programs {
		for _, k := range p.Keys {
			for i, l := range k.Links {
				if l.Inbound {
					k.Links[i].From = published.match(levels(l.Address))
				}
			}
		}
	}
}

// isNamedBy reports whether a connector is for this binary alone.
func (p *Program) isNamedBy(c model.Connector) bool {
	return c.Binary != "" && c.Binary == p.Binary.Name
}

// connectors picks those of its record's connectors that a key has in its program.
//
// The hub has them all. Of several binaries, one that writes the key has the outbound ones, and one that
// only reads it the inbound ones. A connector that names a binary is that binary's, whatever its direction.
func (k *Key) connectors(writtenByATask bool) (indexes []int) {
	all, p := k.Definition.Connectors, k.Program
	// A binary that is told to publish on a topic does not also listen to it, unless it is told that too.
	listens := func(in model.Connector) bool {
		publishes := func(out model.Connector) bool {
			return out.Direction == model.Outbound && p.isNamedBy(out) && out.URL == in.URL
		}
		return in.Direction == model.Inbound && (p.isNamedBy(in) || in.Binary == "" && !slices.ContainsFunc(all, publishes))
	}
	// If no task writes the key and no link brings it here, this binary's clients are its writers.
	writes := k.Feeder != nil || !writtenByATask && !slices.ContainsFunc(all, listens)
	for i, c := range all {
		byDirection := c.Direction == model.Outbound && writes || listens(c) && !writes
		if p.IsHub || p.isNamedBy(c) || c.Binary == "" && byDirection {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func (k *Key) addLink(index int, published *topics) {
	connector := k.Definition.Connectors[index]
	inbound := connector.Direction == model.Inbound
	l := Link{Connector: index, Inbound: inbound, Address: connector.Address(k.Variant)}
	scheme, resource, wellFormed := model.SplitAddress(l.Address)
	l.Scheme = scheme
	if scheme == MQTT {
		l.Retain, l.QoS = connector.Retain && !inbound, connector.QoS
	}
	switch {
	case k.Definition.Codec() == model.Custom:
		l.Obstacle = "its serialization is custom, so there is no codec to link it with"
	case !wellFormed:
		l.Obstacle = fmt.Sprintf("AimDB needs scheme://resource, not %q", l.Address)
	case inbound && k.Feeder != nil:
		l.Obstacle = fmt.Sprintf("task %q writes variant %q, and AimDB allows a key one writer", k.Feeder.Function.Task, k.Variant)
	case !slices.Contains(Schemes, scheme):
		l.Unserved = fmt.Sprintf("a generated program has connectors for mqtt, knx and ws, not for %q", scheme)
	case scheme == MQTT && !isTopic(resource, inbound):
		l.Unserved = fmt.Sprintf("MQTT refuses the topic %q: + and # stand only for whole levels of an inbound topic, # comes last, and control characters are not allowed", resource)
	case scheme == WS && !k.Served():
		l.Unserved = fmt.Sprintf("variant %q is hidden from clients, and so from those of the WebSocket", k.Variant)
	case scheme == WS && inbound && slices.Contains(k.Definition.ReadOnly, k.Variant):
		l.Unserved = fmt.Sprintf("variant %q is read_only for clients, and so for those of the WebSocket", k.Variant)
	}
	k.Links = append(k.Links, l)
	if !inbound && wellFormed && scheme != WS { // every program serves ws, and none is its client
		published.add(levels(l.Address), k)
	}
}

func isTopic(topic string, wildcards bool) bool {
	levels := strings.Split(topic, "/")
	for i, level := range levels {
		wildcard := level == "+" || level == "#" && i == len(levels)-1
		if strings.ContainsAny(level, "+#") && (!wildcards || !wildcard) {
			return false
		}
	}
	return !strings.ContainsFunc(topic, unicode.IsControl)
}

// levels is an address's scheme, and then the parts of its topic.
func levels(address string) []string {
	scheme, resource, _ := model.SplitAddress(address)
	return strings.Split(scheme+"/"+resource, "/")
}

// topics is a tree of the addresses that keys publish to.
type topics struct {
	keys     []*Key
	children map[string]*topics
	order    []*topics
}

func (t *topics) add(levels []string, k *Key) {
	for _, level := range levels {
		if t.children == nil {
			t.children = map[string]*topics{}
		}
		if t.children[level] == nil {
			t.children[level] = &topics{}
			t.order = append(t.order, t.children[level])
		}
		t = t.children[level]
	}
	t.keys = append(t.keys, k)
}

// match returns the keys that a subscriber of filter hears, with MQTT's wildcards.
func (t *topics) match(filter []string) []*Key {
	switch {
	case t == nil:
		return nil
	case len(filter) == 0:
		return t.keys
	case filter[0] != "+" && filter[0] != "#":
		return t.children[filter[0]].match(filter[1:])
	}
	var keys []*Key
	rest := filter[1:]
	if filter[0] == "#" {
		keys, rest = slices.Clone(t.keys), filter
	}
	for _, child := range t.order {
		keys = append(keys, child.match(rest)...)
	}
	return keys
}
