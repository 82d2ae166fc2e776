package wiring

import (
	"fmt"
	"slices"
	"strings"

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
	// Obstacle says why no generated code can have the link.
	Obstacle string
	// Unserved says why a generated program cannot, though the user of a flat file may.
	Unserved string
	// From are the keys of the design whose outbound links reach this inbound one, given one broker or bus.
	From []*Key
}

// Wired reports whether a generated program has the link.
func (l Link) Wired() bool { return l.Obstacle == "" && l.Unserved == "" }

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
			// The clients that write a key stand in for a task.
			writes := k.Feeder != nil || !written[k.Key] && !hasInbound(k.Definition)
			for i, connector := range k.Definition.Connectors {
				if inbound := connector.Direction == model.Inbound; p.IsHub || inbound != writes {
					k.addLink(i, inbound, published)
				}
			}
			if p.IsHub && k.Feeder != nil && hasInbound(k.Definition) {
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

func (k *Key) addLink(connector int, inbound bool, published *topics) {
	l := Link{Connector: connector, Inbound: inbound, Address: k.Definition.Connectors[connector].Address(k.Variant)}
	scheme, resource, wellFormed := model.SplitAddress(l.Address)
	l.Scheme = scheme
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
		l.Unserved = fmt.Sprintf("MQTT refuses the topic %q: + and # stand only for whole levels of an inbound topic, and # comes last", resource)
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
	return true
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
