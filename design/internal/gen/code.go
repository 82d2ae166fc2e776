package gen

import (
	"fmt"
	"slices"
	"strings"

	"aimpipe/design/internal/model"
)

// code is what the Rust and Cargo templates are filled from.
type code struct {
	Major   int
	Records []*record
	Uses    struct{ JSON, Postcard, Observable, Settable bool }
	Hub     *hub // nil for a flat file

	state   *model.State
	keys    map[model.Key]*key
	notes   []Finding
	badName error
}

type record struct {
	Major            int
	Name, SchemaName string
	Value, KeyType   string
	Version          int64
	Prefix           string
	Codec            string
	Buffer           string
	Fields           []field
	Keys             []*key
	AddressFunctions []addressFunction
	Signal           *signal
	SetType          string // Settable::Value; empty if no field is settable
	SetsTime         bool
}

type field struct {
	Name, Type, Doc string
	SetFrom         string // its expression in Settable::set
}

type signal struct{ Field, Type, Icon, Unit string }

type addressFunction struct {
	Name      string
	Connector int
}

// key is one live key and all that is wired to it.
type key struct {
	Record        *record
	Variant, Name string
	Addresses     []string // one for each connector
	Links         []link
	Remote        bool
	Writer        *writer
	Taps          []*function
}

// Path is the key as a Rust expression.
func (k *key) Path() string { return k.Record.KeyType + "::" + k.Name }

type link struct {
	Inbound bool
	Address string
}

func newCode(s *model.State, major int) *code {
	c := &code{Major: major, state: s, keys: map[model.Key]*key{}}
	for i := range s.Records {
		c.Records = append(c.Records, c.newRecord(i))
	}
	return c
}

func (c *code) note(location, format string, args ...any) {
	c.notes = append(c.notes, Finding{location, fmt.Sprintf(format, args...)})
}

// ident lets a name into Rust unquoted. Validation refuses bad names first; should one
// get this far, generation fails rather than write it as code.
func (c *code) ident(name string) string {
	if !model.IsIdent(name) && c.badName == nil {
		c.badName = fmt.Errorf("%q is not a Rust identifier: rename it in the design", name)
	}
	if name == "gen" {
		return "r#gen"
	}
	return name
}

func (c *code) newRecord(index int) *record {
	def := c.state.Records[index]
	r := &record{
		Major: c.Major, Name: oneLine(def.Name), SchemaName: model.Snake(def.Name),
		Value: c.ident(def.ValueType()), KeyType: c.ident(def.KeyType()),
		Version: 1, Prefix: def.KeyPrefix, Codec: def.Codec(), Buffer: c.ident(def.Buffer),
	}
	if def.SchemaVersion != nil {
		r.Version = *def.SchemaVersion
	}
	if def.Buffer == model.SpmcRing && def.Capacity != nil {
		r.Buffer += fmt.Sprintf(" { capacity: %d }", *def.Capacity)
	}
	c.addFields(r, def)
	c.addSignal(r, index)
	for _, variant := range def.KeyVariants {
		k := &key{Record: r, Variant: variant, Name: c.ident(model.Pascal(variant))}
		for _, connector := range def.Connectors {
			k.Addresses = append(k.Addresses, connector.Address(variant))
		}
		r.Keys = append(r.Keys, k)
		c.keys[model.Key{Record: index, Variant: variant}] = k
	}
	if len(r.Keys) == 0 {
		c.note(recordAt(index)+".key_variants", "record %q is not registered: it has no key variants", def.Name)
	}
	for i, name := range addressFunctions(def) {
		if name != "" {
			r.AddressFunctions = append(r.AddressFunctions, addressFunction{c.ident(name), i})
		}
	}
	c.Uses.JSON = c.Uses.JSON || r.Codec == model.JSON
	c.Uses.Postcard = c.Uses.Postcard || r.Codec == model.Postcard
	return r
}

func (c *code) addFields(r *record, def model.Record) {
	var settable []string
	timeField, lastSettable := def.TimeField(), 0
	for i, f := range def.Fields {
		from := "Default::default()"
		if f.Settable {
			from, lastSettable = fmt.Sprintf("value.%d", len(settable)), i
			settable = append(settable, f.Type)
		} else if i == timeField {
			from, r.SetsTime = "timestamp", true
		}
		r.Fields = append(r.Fields, field{Name: c.ident(f.Name), Type: c.ident(f.Type), Doc: oneLine(f.Description), SetFrom: from})
	}
	switch len(settable) {
	case 0:
		return
	case 1:
		r.SetType, r.Fields[lastSettable].SetFrom = settable[0], "value"
	default:
		r.SetType = "(" + strings.Join(settable, ", ") + ")"
	}
	c.Uses.Settable = true
}

func (c *code) addSignal(r *record, index int) {
	def := c.state.Records[index]
	if def.Observable == nil {
		return
	}
	i := slices.IndexFunc(def.Fields, func(f model.Field) bool { return f.Name == def.Observable.SignalField })
	if i < 0 || def.Fields[i].Type == "String" {
		c.note(recordAt(index)+".observable.signal_field", "record %q does not implement Observable: the signal must be a number or bool field", def.Name)
		return
	}
	r.Signal = &signal{Field: r.Fields[i].Name, Type: r.Fields[i].Type, Icon: def.Observable.Icon, Unit: def.Observable.Unit}
	c.Uses.Observable = true
}

// wireLinks gives each key its links, and notes those left out. Of a well-formed
// address, obstacle says why it cannot be served, or "".
func (c *code) wireLinks(obstacle func(connector model.Connector, address string) string) {
	for i, def := range c.state.Records {
		for j, connector := range def.Connectors {
			var reasons []string
			if len(def.KeyVariants) == 0 {
				reasons = append(reasons, "the record has no key variants")
			}
			for _, k := range c.Records[i].Keys {
				wanted := link{Inbound: connector.Direction == model.Inbound, Address: k.Addresses[j]}
				reason := k.refuses(wanted)
				if reason == "" {
					reason = obstacle(connector, wanted.Address)
				}
				if reason == "" {
					k.Links = append(k.Links, wanted)
				} else {
					reasons = append(reasons, reason)
				}
			}
			for _, reason := range slices.Compact(reasons) {
				c.note(connectorAt(i, j), "%s link %q of record %q is not wired: %s", connector.Direction, connector.URL, def.Name, reason)
			}
		}
	}
}

// refuses says why the key cannot have that link, or "".
func (k *key) refuses(l link) string {
	_, _, wellFormed := model.SplitAddress(l.Address)
	switch {
	case k.Record.Codec == model.Custom:
		return "its serialization is custom, so there is no codec to link it with"
	case !wellFormed:
		return fmt.Sprintf("AimDB needs scheme://resource, not %q", l.Address)
	case l.Inbound && k.Writer != nil:
		return fmt.Sprintf("task %q writes variant %q, and AimDB allows a key one writer", k.Writer.Function.Task, k.Variant)
	}
	return ""
}

// HasKeys reports whether there is anything to register.
func (c *code) HasKeys() bool { return len(c.keys) > 0 }

// HasLinks reports whether any link is wired.
func (c *code) HasLinks() bool {
	for _, k := range c.keys {
		if len(k.Links) > 0 {
			return true
		}
	}
	return false
}

// ContractFeatures lists the features that the code needs of aimdb-data-contracts.
func (c *code) ContractFeatures() []string {
	var features []string
	if c.Uses.JSON || c.Uses.Postcard {
		features = append(features, "linkable")
	}
	if c.Uses.Observable {
		features = append(features, "observable")
	}
	if c.Uses.Settable && c.Major >= 2 {
		features = append(features, "settable")
	}
	return features
}
