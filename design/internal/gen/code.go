package gen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/wiring"
)

// code is what the templates of the types are filled from, and collects the output.
type code struct {
	Major             int
	Records           []*recordData
	Uses              struct{ JSON, Postcard, Observable, Settable bool }
	Programs          []*program
	Common, Runtime   string // the shared crates of a project
	Edition           string
	Members, Excluded []string // the workspace's folders, but for the common crate

	output Output
	// byValue and byKeys find a record by the name of its struct and of its enum.
	byValue, byKeys map[string]*recordData
	state           *model.State
	err             error // the first
}

type recordData struct {
	Major            int
	Name, SchemaName string
	Value, KeyType   string
	Version          int64
	Prefix           string
	Codec            string
	Buffer           string
	Fields           []fieldData
	Keys             []*keyData
	AddressFunctions []addressFunction
	Signal           *signal
	SetType          string // Settable::Value; empty if no field is settable
	SetsTime         bool
	Initial          string // as JSON; empty if it has none
}

type fieldData struct {
	Name, Type, Doc string
	SetFrom         string // its expression in Settable::set
}

type signal struct{ Field, Type, Icon, Unit string }

type addressFunction struct {
	Name      string
	Connector int
}

// keyData is one variant of a record's enum.
type keyData struct {
	Variant, Name string
	Addresses     []string // one for each connector
}

func newCode(s *model.State, major int) *code {
	c := &code{Major: major, state: s, byValue: map[string]*recordData{}, byKeys: map[string]*recordData{}}
	c.output.code = c
	for i := range s.Records {
		r := c.newRecord(i)
		c.Records = append(c.Records, r)
		c.byValue[model.CanonicalIdent(r.Value)] = r
		c.byKeys[model.CanonicalIdent(r.KeyType)] = r
	}
	return c
}

func (c *code) note(location, format string, args ...any) {
	c.output.Notes = append(c.output.Notes, wiring.Note{Location: location, Message: fmt.Sprintf(format, args...)})
}

// ident lets a name into Rust unquoted. Validation refuses bad names first; should one
// get this far, generation fails rather than write it as code.
func ident(name string) (string, error) {
	if !model.IsIdent(name) {
		return "", fmt.Errorf("%q is not a Rust identifier: rename it in the design", name)
	}
	if name == "gen" {
		return "r#gen", nil
	}
	return name, nil
}

func (c *code) ident(name string) string {
	name, err := ident(name)
	c.err = cmp.Or(c.err, err)
	return name
}

// fieldType is to a type what ident is to a name.
func (c *code) fieldType(text string) string {
	t, err := model.ParseType(text)
	if err != nil {
		c.err = cmp.Or(c.err, fmt.Errorf("%q is not a type of field: %w", text, err))
	}
	return t.String()
}

// typeNames lists the names of the records' types, fields and keys.
func (c *code) typeNames() []string {
	names := []string{}
	for _, r := range c.Records {
		names = append(names, r.Value, r.KeyType)
		for _, f := range r.Fields {
			names = append(names, f.Name)
		}
		for _, k := range r.Keys {
			names = append(names, k.Name)
		}
	}
	return names
}

func (c *code) newRecord(index int) *recordData {
	def := c.state.Records[index]
	r := &recordData{
		Major: c.Major, Name: oneLine(def.Name), SchemaName: model.Snake(def.Name),
		Value: c.ident(def.ValueType()), KeyType: c.ident(def.KeyType()),
		Version: def.Version(), Prefix: def.KeyPrefix, Codec: def.Codec(), Buffer: c.ident(def.Buffer),
		Initial: def.InitialJSON(),
	}
	if def.Buffer == model.SpmcRing && def.Capacity != nil {
		r.Buffer += fmt.Sprintf(" { capacity: %d }", *def.Capacity)
	}
	c.addFields(r, def)
	c.addSignal(r, index)
	for _, variant := range def.KeyVariants {
		k := &keyData{Variant: variant, Name: c.ident(model.Pascal(variant))}
		for _, connector := range def.Connectors {
			k.Addresses = append(k.Addresses, connector.Address(variant))
		}
		r.Keys = append(r.Keys, k)
	}
	if len(r.Keys) == 0 {
		c.note(fmt.Sprintf("records[%d].key_variants", index), "record %q is not registered: it has no key variants", def.Name)
	}
	for i, name := range def.AddressFunctions() {
		if name != "" {
			r.AddressFunctions = append(r.AddressFunctions, addressFunction{c.ident(name), i})
		}
	}
	c.Uses.JSON = c.Uses.JSON || r.Codec == model.JSON
	c.Uses.Postcard = c.Uses.Postcard || r.Codec == model.Postcard
	return r
}

func (c *code) addFields(r *recordData, def model.Record) {
	var settable []string
	timeField, lastSettable := def.TimeField(), 0
	for i, f := range def.Fields {
		from, typ := "Default::default()", c.fieldType(f.Type)
		if f.Settable {
			from, lastSettable = fmt.Sprintf("value.%d", len(settable)), i
			settable = append(settable, typ)
		} else if i == timeField {
			from, r.SetsTime = "timestamp", true
		}
		r.Fields = append(r.Fields, fieldData{Name: c.ident(f.Name), Type: typ, Doc: oneLine(f.Description), SetFrom: from})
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

func (c *code) addSignal(r *recordData, index int) {
	def := c.state.Records[index]
	if def.Observable == nil {
		return
	}
	i := slices.IndexFunc(def.Fields, func(f model.Field) bool { return f.Name == def.Observable.SignalField })
	if i < 0 || !model.IsNumber(def.Fields[i].Type) && def.Fields[i].Type != "bool" {
		c.note(fmt.Sprintf("records[%d].observable.signal_field", index), "record %q does not implement Observable: the signal must be a number or bool field", def.Name)
		return
	}
	r.Signal = &signal{Field: r.Fields[i].Name, Type: r.Fields[i].Type, Icon: def.Observable.Icon, Unit: def.Observable.Unit}
	c.Uses.Observable = true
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

// Features lists the optional modules of the runtime crate that some program needs.
func (c *code) Features() (features []string) {
	for _, p := range c.Programs {
		features = append(features, p.Features()...)
	}
	slices.Sort(features)
	return slices.Compact(features)
}

// Has reports whether some program needs that feature of the runtime crate.
func (c *code) Has(feature string) bool { return slices.Contains(c.Features(), feature) }
