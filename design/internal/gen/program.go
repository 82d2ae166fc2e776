package gen

import (
	"cmp"
	"fmt"
	"slices"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/wiring"
)

// program is what the templates of a crate, or of a flat file's function, are filled from.
type program struct {
	*code
	*wiring.Program
	// Flat leaves out the tasks and the remote access, which the user's own code adds.
	Flat bool
}

// configured is one key as a program registers it.
type configured struct {
	*wiring.Key
	Type  *record
	Links []wiring.Link // those that are generated
}

// Configured lists the keys to register.
func (p *program) Configured() []configured {
	keys := make([]configured, len(p.Keys))
	for i, k := range p.Keys {
		links := slices.DeleteFunc(slices.Clone(k.Links), func(l wiring.Link) bool { return p.obstacle(l) != "" })
		keys[i] = configured{k, p.Records[k.Record], links}
	}
	return keys
}

// obstacle says why a link is not generated, or "".
func (p *program) obstacle(l wiring.Link) string {
	if p.Flat {
		return l.Obstacle
	}
	return cmp.Or(l.Obstacle, l.Unserved)
}

// HasSeveralBinaries reports whether the design has several binaries.
func (p *program) HasSeveralBinaries() bool { return len(p.state.Binaries) > 1 }

// HasLinks reports whether any link is generated.
func (p *program) HasLinks() bool {
	return slices.ContainsFunc(p.Keys, func(k *wiring.Key) bool {
		return slices.ContainsFunc(k.Links, func(l wiring.Link) bool { return p.obstacle(l) == "" })
	})
}

// Persists reports whether any key is stored.
func (p *program) Persists() bool { return slices.ContainsFunc(p.Keys, (*wiring.Key).Persisted) }

// Writable lists the keys that clients may write.
func (p *program) Writable() []*wiring.Key {
	return slices.DeleteFunc(slices.Clone(p.Keys), func(k *wiring.Key) bool { return !k.Writable() })
}

// Subscriptions is room to drain and watch every key at once, on top of AimDB's default.
func (p *program) Subscriptions() int { return 32 + 2*len(p.Keys) }

// names lists the keys' Rust names and the functions that main.rs holds.
func (p *program) names() []string {
	names := []string{}
	for _, k := range p.Keys {
		names = append(names, k.Definition.KeyType(), model.Pascal(k.Variant))
	}
	for _, f := range p.Functions {
		if f.Called {
			names = append(names, f.Name)
		}
	}
	return names
}

// noteLinks reports each connector that those programs leave out, in whole or in part.
func (c *code) noteLinks(programs []*program) {
	type connector struct{ record, index int }
	reasons, used := map[connector][]string{}, map[connector]bool{}
	for _, p := range programs {
		for _, k := range p.Keys {
			for _, l := range k.Links {
				at := connector{k.Record, l.Connector}
				used[at] = true
				if reason := p.obstacle(l); reason != "" {
					reasons[at] = append(reasons[at], reason)
				}
			}
		}
	}
	for i, def := range c.state.Records {
		for j, link := range def.Connectors {
			why := slices.Compact(reasons[connector{i, j}])
			switch {
			case len(def.KeyVariants) == 0:
				why = []string{"the record has no key variants"}
			case used[connector{i, j}]:
			case link.Direction == model.Inbound:
				why = []string{"no binary only reads the record"}
			default:
				why = []string{"no binary writes the record"}
			}
			for _, reason := range why {
				c.note(connectorAt(i, j), "%s link %q of record %q is not wired: %s", link.Direction, link.URL, def.Name, reason)
			}
		}
	}
}

func connectorAt(record, i int) string { return fmt.Sprintf("records[%d].connectors[%d]", record, i) }
