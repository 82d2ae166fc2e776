package gen

import (
	"fmt"
	"slices"
	"strings"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/wiring"
)

// code is what the templates of the types are filled from, and collects the output.
type code struct {
	Major             int
	Records           []record
	Uses              struct{ JSON, Postcard, Observable, Settable bool }
	Programs          []*program
	Common, Runtime   string // the shared crates of a project
	Edition           string
	Members, Excluded []string // the workspace's folders, but for the common crate

	output Output
	// values holds the names of the records' structs.
	values map[string]bool
	state  *model.State
	err    error // the first
}

func newCode(s *model.State, major int) *code {
	c := &code{Major: major, state: s, values: map[string]bool{}}
	c.output.code = c
	for i, def := range s.Records {
		r := record{def, major}
		c.Records = append(c.Records, r)
		c.values[model.CanonicalIdent(r.ValueType())] = true
		c.Uses.JSON = c.Uses.JSON || r.Codec() == model.JSON
		c.Uses.Postcard = c.Uses.Postcard || r.Codec() == model.Postcard
		c.Uses.Observable = c.Uses.Observable || r.Signal() != nil
		c.Uses.Settable = c.Uses.Settable || r.SetType() != ""
		if r.Observable != nil && r.Signal() == nil {
			c.note(fmt.Sprintf("records[%d].observable.signal_field", i), "record %q does not implement Observable: the signal must be a number or bool field", r.Name)
		}
		if len(r.KeyVariants) == 0 {
			c.note(fmt.Sprintf("records[%d].key_variants", i), "record %q is not registered: it has no key variants", r.Name)
		}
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

// notSnake reports whether rustc would warn that the name of a field or a function is not in snake case.
func notSnake(name string) bool {
	return name != strings.ToLower(name) || strings.Contains(strings.Trim(name, "_"), "__")
}

// fieldType is to a type what ident is to a name.
func fieldType(text string) (string, error) {
	t, err := model.ParseType(text)
	if err != nil {
		return "", fmt.Errorf("%q is not a type of field: %w", text, err)
	}
	return t.String(), nil
}

// typeNames lists the names of the records' types, fields and keys.
func (c *code) typeNames() []string {
	names := []string{}
	for _, r := range c.Records {
		names = append(names, r.ValueType(), r.KeyType())
		for _, f := range r.Fields {
			names = append(names, f.Name)
		}
		for _, variant := range r.KeyVariants {
			names = append(names, model.Pascal(variant))
		}
	}
	return names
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
