package model

import (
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

// Key is one variant of the record at index Record of State.Records.
type Key struct {
	Record  int
	Variant string
}

// Live is the name of key on a running instance.
func (s *State) Live(key Key) string { return s.Records[key.Record].KeyPrefix + key.Variant }

// Write is one key that a task produces.
type Write struct {
	Task, Output int // indexes into State.Tasks and its Outputs
	Key          Key
	Inputs       []Key // what it is computed from; none for a source
	Unfed        int   // index of an input that has no key for this one, or -1
}

// Flow resolves the ports of tasks to keys. Unknown records and variants resolve to nothing.
type Flow struct {
	state   *State
	records map[string]int
	keys    map[Key]bool
}

// NewFlow indexes the records of s, which must not change while the Flow is in use.
func NewFlow(s *State) Flow {
	flow := Flow{state: s, records: make(map[string]int, len(s.Records)), keys: map[Key]bool{}}
	for i, record := range slices.Backward(s.Records) {
		flow.records[record.Name] = i
		for _, variant := range record.KeyVariants {
			flow.keys[Key{i, variant}] = true
		}
	}
	return flow
}

// Record finds the index of the first record called name.
func (f Flow) Record(name string) (index int, ok bool) {
	index, ok = f.records[name]
	return index, ok
}

// Has reports whether key is declared.
func (f Flow) Has(key Key) bool { return f.keys[key] }

// Keys lists the keys that port selects, each once.
func (f Flow) Keys(port Port) []Key {
	record, ok := f.records[port.Record]
	if !ok {
		return nil
	}
	variants := port.Variants
	if len(variants) == 0 {
		variants = f.state.Records[record].KeyVariants
	}
	var keys []Key
	seen := map[string]bool{}
	for _, variant := range variants {
		if key := (Key{record, variant}); f.keys[key] && !seen[variant] {
			seen[variant] = true
			keys = append(keys, key)
		}
	}
	return keys
}

// Writes lists the keys that the task at that index produces, each once.
//
// An input feeds an output key from its variant of the same name. An input that selects
// a single key, or shares no variant name with the output, feeds it from all that it selects.
func (f Flow) Writes(task int) []Write {
	var writes []Write
	seen := map[Key]bool{}
	for output, port := range f.state.Tasks[task].Outputs {
		first := len(writes)
		for _, key := range f.Keys(port) {
			if !seen[key] {
				seen[key] = true
				writes = append(writes, Write{Task: task, Output: output, Key: key, Unfed: -1})
			}
		}
		for i, input := range f.state.Tasks[task].Inputs {
			feed(writes[first:], i, f.Keys(input))
		}
	}
	return writes
}

func feed(writes []Write, input int, keys []Key) {
	byVariant := make(map[string][]Key, len(keys))
	for i, key := range keys {
		byVariant[key.Variant] = keys[i : i+1]
	}
	paired := len(keys) > 1 && slices.ContainsFunc(writes, func(w Write) bool { return byVariant[w.Key.Variant] != nil })
	for i := range writes {
		from := keys
		if paired {
			from = byVariant[writes[i].Key.Variant]
		}
		if len(from) == 0 {
			writes[i].Unfed = input
		}
		if writes[i].Inputs == nil && len(from) > 0 {
			writes[i].Inputs = slices.Clip(from) // shared, or many keys feeding many would cost their product
		} else {
			writes[i].Inputs = append(writes[i].Inputs, from...)
		}
	}
}
