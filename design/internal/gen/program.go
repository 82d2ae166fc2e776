package gen

import (
	"fmt"
	"slices"
	"strings"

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

// registration is one key as a program registers it.
type registration struct {
	*wiring.Key
	Flat  bool
	Type  record
	Links []wiring.Link // those that are generated
}

func (p *program) registrations(keys []*wiring.Key, wanted func(*wiring.Key) bool) (all []registration) {
	for _, k := range keys {
		if wanted(k) {
			links := slices.DeleteFunc(slices.Clone(k.Links), func(l wiring.Link) bool { return l.LeftOutBecause(p.Flat) != "" })
			all = append(all, registration{Key: k, Flat: p.Flat, Type: p.Records[k.Record], Links: links})
		}
	}
	return all
}

// KeysToRegister lists all the program's keys.
func (p *program) KeysToRegister() []registration {
	return p.registrations(p.Keys, func(*wiring.Key) bool { return true })
}

// KeysOfEveryDevice lists the keys that the program has whatever variant it runs for.
func (p *program) KeysOfEveryDevice() []registration {
	return p.registrations(p.Keys, func(k *wiring.Key) bool { return !k.PerDevice })
}

// KeysOfDevice lists the keys that the program has only when it runs for that variant.
func (p *program) KeysOfDevice(variant string) []registration {
	return p.registrations(p.Keys, func(k *wiring.Key) bool { return k.PerDevice && k.Variant == variant })
}

// TestInputs lists the keys that the generated test feeds.
func (p *program) TestInputs() []registration {
	return p.registrations(p.testedKeys(), func(k *wiring.Key) bool { return k.Feeder == nil })
}

// TestOutputs lists the keys that the generated test reads.
func (p *program) TestOutputs() []registration {
	return p.registrations(p.testedKeys(), func(k *wiring.Key) bool { return k.Feeder != nil })
}

func (p *program) testedKeys() []*wiring.Key {
	if p.Variants == nil {
		return p.Keys
	}
	return p.OnDevice(p.Variants[0]).Keys
}

// HasSeveralBinaries reports whether the design has several binaries.
func (p *program) HasSeveralBinaries() bool { return len(p.state.Binaries) > 1 }

// HasLinks reports whether any link is generated.
func (p *program) HasLinks() bool {
	return slices.ContainsFunc(p.Keys, func(k *wiring.Key) bool {
		return slices.ContainsFunc(k.Links, func(l wiring.Link) bool { return l.LeftOutBecause(p.Flat) == "" })
	})
}

// Persists reports whether any key is stored.
func (p *program) Persists() bool { return slices.ContainsFunc(p.Keys, (*wiring.Key).Persisted) }

// RestoredKeys names the keys that start from their last stored value.
func (p *program) RestoredKeys() []string {
	return wiring.KeyNames(slices.DeleteFunc(slices.Clone(p.Keys), func(k *wiring.Key) bool { return !k.Restored() }))
}

// WebSocketKeys names the keys that the WebSocket lists, and gives the history of.
func (p *program) WebSocketKeys() (names []string) {
	for _, k := range p.Keys {
		if slices.ContainsFunc(k.Links, func(l wiring.Link) bool { return l.Wired() && l.Scheme == wiring.WS }) {
			names = append(names, k.Name)
		}
	}
	return names
}

// InboundQoS is the Rust for the topics that are subscribed to with a qos of their own.
func (p *program) InboundQoS() string {
	var pairs []string
	for _, k := range p.Keys {
		for _, l := range k.Links {
			if l.Inbound && l.Wired() && l.QoS != nil {
				_, topic, _ := model.SplitAddress(l.Address)
				pairs = append(pairs, fmt.Sprintf("(%s, %d)", rustString(topic), *l.QoS))
			}
		}
	}
	return strings.Join(pairs, ", ")
}

// Features lists the optional modules of the runtime crate that the program needs.
func (p *program) Features() (features []string) {
	if p.History() != nil {
		features = append(features, "history")
	}
	for _, scheme := range wiring.Schemes {
		if p.Connector(scheme) != nil {
			features = append(features, scheme)
		}
	}
	return features
}

// Library names the crate's library. That is the crate's own name, unless Rust would refuse it,
// warn of it, or take it for one of its own crates.
func (p *program) Library() string {
	name := wiring.InRust(p.Crate)
	reserved := []string{"alloc", "core", "gen", "proc_macro", "std", "test"}
	if model.IsKeyword(name) || slices.Contains(reserved, name) || name != strings.ToLower(name) {
		return strings.ToLower(name) + "_program"
	}
	return name
}

// Subscriptions is room to drain and watch every key at once, on top of AimDB's default.
func (p *program) Subscriptions() int { return 32 + 2*len(p.Keys) }

// names lists the keys' Rust names and the functions that the wiring holds.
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
