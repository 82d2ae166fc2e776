package model

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Pascal names a key variant in Rust: "gateway-01" gives "Gateway01".
func Pascal(variant string) string {
	var name strings.Builder
	startsPart := true
	for _, r := range variant {
		separator := r == '-' || r == '_'
		if startsPart {
			r = unicode.ToUpper(r)
		}
		if !separator {
			name.WriteRune(r)
		}
		startsPart = separator
	}
	return name.String()
}

// Snake is a record's schema name, spelt as AimDB spells it: "CO2Level" gives "c_o2_level".
func Snake(record string) string {
	var name strings.Builder
	for i, r := range record {
		if i > 0 && unicode.IsUpper(r) {
			name.WriteByte('_')
		}
		name.WriteRune(unicode.ToLower(r))
	}
	return name.String()
}

// IsKeyword reports whether Rust reserves name. It leaves out "gen", which only
// edition 2024 reserves and the generator writes as r#gen.
func IsKeyword(name string) bool {
	switch name {
	case "_", "Self", "abstract", "as", "async", "await", "become", "box", "break", "const", "continue",
		"crate", "do", "dyn", "else", "enum", "extern", "false", "final", "fn", "for", "if", "impl", "in",
		"let", "loop", "macro", "match", "mod", "move", "mut", "override", "priv", "pub", "ref", "return",
		"self", "static", "struct", "super", "trait", "true", "try", "type", "typeof", "unsafe", "unsized",
		"use", "virtual", "where", "while", "yield":
		return true
	}
	return false
}

// IsIdent reports whether name can name a Rust item or field: no keyword, unless raw as in "r#type".
// Test a record by its ValueType and a key variant by its Pascal form.
func IsIdent(name string) bool {
	bare, raw := strings.CutPrefix(name, "r#")
	if IsKeyword(bare) {
		return raw && !slices.Contains([]string{"_", "Self", "self", "super", "crate"}, bare)
	}
	// Rust takes Unicode's XID classes: the ID classes, closed under NFKC.
	return isWord(bare) && isWord(norm.NFKC.String(bare))
}

func isWord(name string) bool {
	for i, r := range name {
		starts := r == '_' || unicode.In(r, unicode.L, unicode.Nl, unicode.Other_ID_Start)
		continues := i > 0 && unicode.In(r, unicode.Nd, unicode.Mn, unicode.Mc, unicode.Pc, unicode.Other_ID_Continue)
		if !starts && !continues || unicode.Is(unicode.Pattern_Syntax, r) {
			return false
		}
	}
	return name != ""
}

// CanonicalIdent is the form in which rustc compares identifiers, so equal results clash.
func CanonicalIdent(name string) string {
	return norm.NFC.String(strings.TrimPrefix(name, "r#"))
}

// RustEdition is the project's edition, with the default filled in.
func (p Project) RustEdition() string {
	if p.Edition == nil {
		return "2024"
	}
	return *p.Edition
}

// JSONName is the field's name in a value: serde leaves out the r# of a raw identifier.
func (f Field) JSONName() string { return strings.TrimPrefix(f.Name, "r#") }

// ValueType names the record's struct.
func (r Record) ValueType() string { return r.Name + "Value" }

// KeyType names the record's enum of keys.
func (r Record) KeyType() string { return r.Name + "Key" }

// Keys lists the record's live keys: the prefix and each variant, with nothing between.
func (r Record) Keys() []string {
	keys := make([]string, len(r.KeyVariants))
	for i, variant := range r.KeyVariants {
		keys[i] = r.KeyPrefix + variant
	}
	return keys
}

// Values of Record.Serialization.
const (
	JSON     = "json"
	Postcard = "postcard"
	Custom   = "custom"
)

// Codec is the record's serialization, with the default filled in.
func (r Record) Codec() string {
	if r.Serialization == nil {
		return JSON
	}
	return *r.Serialization
}

// TimeField is the index of the field that takes a settable record's timestamp, or -1.
func (r Record) TimeField() int {
	return slices.IndexFunc(r.Fields, func(f Field) bool {
		return f.Type == "u64" && (f.Name == "timestamp" || f.Name == "computed_at" || f.Name == "fetched_at")
	})
}

// Address is the connector's URL for one key variant.
func (c Connector) Address(variant string) string {
	return strings.ReplaceAll(c.URL, "{variant}", variant)
}

// SplitAddress reads scheme://resource as AimDB does at start-up; ok is false if AimDB would refuse it.
func SplitAddress(address string) (scheme, resource string, ok bool) {
	scheme, rest, _ := strings.Cut(address, "://")
	resource, _, _ = strings.Cut(rest, "?")
	resource = strings.TrimLeft(resource, "/")
	return scheme, resource, scheme != "" && resource != ""
}

// Version is the record's schema_version, with the default filled in.
func (r Record) Version() int64 {
	if r.SchemaVersion == nil {
		return 1
	}
	return *r.SchemaVersion
}

// RingCapacity is how many values the record's ring holds, or 0 if it has no ring or does not say.
func (r Record) RingCapacity() int64 {
	if r.Buffer != SpmcRing || r.Capacity == nil {
		return 0
	}
	return *r.Capacity
}

// AddressFunctions names the function that gives each connector's address. The first
// connector has none, since link_address gives it.
func (r Record) AddressFunctions() []string {
	if len(r.Connectors) < 2 || len(r.KeyVariants) == 0 {
		return nil
	}
	names := make([]string, len(r.Connectors))
	uses := map[string]int{}
	for i := 1; i < len(names); i++ {
		protocol := strings.Map(func(r rune) rune {
			if IsIdent("_" + string(r)) {
				return r
			}
			return '_'
		}, r.Connectors[i].Protocol)
		name := CanonicalIdent(Snake(r.Name) + "_" + protocol + "_address")
		uses[name]++
		if uses[name] > 1 {
			name = fmt.Sprintf("%s_%d", name, uses[name])
		}
		names[i] = name
	}
	return names
}
