package live

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/design/internal/edit"
	"aimpipe/design/internal/model"
	"aimpipe/internal/fault"
)

// Import is the changes that declare an instance's records.
type Import struct {
	Changes []edit.Change
	// Keys are the live keys that they declare.
	Keys []string
	// Skipped says what is left out, and why.
	Skipped []string
}

// family is what the keys of one declared record have in common.
type family struct {
	name, buffer, prefix string
	capacity             uint64
}

type importer struct {
	Import
	declared map[string]bool // live keys
	names    map[string]bool // of records, as they clash in Rust
	records  []*imported
	families map[family]*imported
}

type imported struct {
	model.Record
	variants map[string]bool // in Rust
	existing bool
	unfit    bool // its value has members that are reported as left out
}

// Declare returns the changes that add the live keys which a design lacks.
func Declare(s *model.State, records []Record) Import {
	im := &importer{Import: Import{Keys: []string{}, Skipped: []string{}}, declared: map[string]bool{}, names: map[string]bool{}, families: map[family]*imported{}}
	for _, r := range s.Records {
		im.names[model.Snake(r.Name)] = true
		old := &imported{Record: model.Record{Name: r.Name}, variants: map[string]bool{}, existing: true}
		for _, variant := range r.KeyVariants {
			im.declared[r.KeyPrefix+variant], old.variants[model.Pascal(variant)] = true, true
		}
		f := family{name: r.Name, buffer: r.Buffer, prefix: r.KeyPrefix}
		if r.Capacity != nil && r.Buffer == model.SpmcRing {
			f.capacity = uint64(*r.Capacity)
		}
		im.families[f], im.records = old, append(im.records, old)
	}
	for _, record := range records {
		if !im.declared[record.Key] {
			im.declared[record.Key] = true
			im.add(record)
		}
	}
	for _, r := range im.records {
		change := edit.Change{Type: "import", Table: "records"}
		switch {
		case len(r.KeyVariants) == 0:
			continue
		case r.existing:
			change.Name, change.Append = &r.Name, map[string][]string{"key_variants": r.KeyVariants}
		default:
			change.Set, _ = json.Marshal(r.Record) // plain data
			if len(r.Fields) == 0 && !r.unfit {
				im.skip("the fields of %s: no value showed any; add them with propose_modify_fields", r.Name)
			}
		}
		im.Changes = append(im.Changes, change)
	}
	return im.Import
}

func (im *importer) skip(format string, args ...any) {
	im.Skipped = append(im.Skipped, fmt.Sprintf(format, args...))
}

func (im *importer) add(live Record) {
	prefix, variant := splitKey(live.Key)
	buffer, buffered := buffers[live.Buffer]
	if variant == "" {
		im.skip("the key %s: it does not end in a name that Rust can give an enum variant", fault.Quote(live.Key))
		return
	} else if !buffered {
		im.skip("the key %s: a design has no buffer %s", fault.Quote(live.Key), fault.Quote(live.Buffer))
		return
	}
	f := family{name: recordName(live.Type, variant), buffer: buffer, prefix: prefix}
	if buffer == model.SpmcRing {
		f.capacity = live.Capacity
	}
	r := im.families[f]
	if r == nil || r.variants[model.Pascal(variant)] {
		r = &imported{Record: model.Record{Name: im.freeName(f.name, variant), Buffer: buffer, KeyPrefix: prefix}, variants: map[string]bool{}}
		if f.capacity > 0 {
			r.Capacity = new(int64(f.capacity))
		}
		im.families[f], im.records = r, append(im.records, r)
	}
	r.KeyVariants, r.variants[model.Pascal(variant)] = append(r.KeyVariants, variant), true
	im.Keys = append(im.Keys, live.Key)
	if !r.existing && r.Fields == nil && live.Sample != nil {
		r.Fields, r.unfit = im.fields(r.Name, gjson.ParseBytes(live.Sample))
	}
	if live.Links != nil && (live.Links.Inbound || live.Links.Outbound) {
		im.skip("the connectors of %s: an instance does not list their urls; add them with propose_add_connector", fault.Quote(live.Key))
	}
}

// splitKey takes the longest end of a key that can name a variant, or none.
func splitKey(key string) (prefix, variant string) {
	const longest = 200
	for start, r := range key {
		if len(key)-start <= longest && r != '-' && r != '_' && model.IsIdent(model.Pascal(key[start:])) {
			return key[:start], key[start:]
		}
	}
	return key, ""
}

// recordName undoes ValueType: plant_common::TempValue gives Temp.
func recordName(rustType, variant string) string {
	path, _, _ := strings.Cut(rustType, "<")
	name := path[strings.LastIndexByte(path, ':')+1:]
	if name == model.Pascal(name) && name != "Value" && name != "String" && model.IsIdent(name) {
		return strings.TrimSuffix(name, "Value")
	}
	return model.Pascal(variant)
}

func (im *importer) freeName(name, variant string) string {
	free := name
	if im.names[model.Snake(free)] && name != model.Pascal(variant) {
		name += model.Pascal(variant)
		free = name
	}
	for n := 2; im.names[model.Snake(free)]; n++ {
		free = name + strconv.Itoa(n)
	}
	im.names[model.Snake(free)] = true
	return free
}

// fields takes the widest type that fits each member of a value, and reports whether it left any out.
func (im *importer) fields(record string, value gjson.Result) ([]model.Field, bool) {
	fields := []model.Field{}
	if !value.IsObject() {
		return fields, false
	}
	var unfit []string
	for key, member := range value.All() {
		field := model.Field{Name: key.Str, Type: typeOf(member)}
		if model.IsKeyword(field.Name) {
			field.Name = "r#" + field.Name
		}
		if field.Type != "" && model.IsIdent(field.Name) {
			fields = append(fields, field)
		} else {
			unfit = append(unfit, fault.Quote(key.Str))
		}
	}
	if unfit != nil {
		im.skip("the fields %s of %s: a design holds only numbers, bool and String, under Rust names", strings.Join(unfit, ", "), record)
	}
	return fields, unfit != nil
}

func typeOf(value gjson.Result) string {
	switch {
	case value.IsBool():
		return "bool"
	case value.Type == gjson.String:
		return "String"
	case value.Type != gjson.Number:
		return ""
	case strings.ContainsAny(value.Raw, ".eE"):
		return "f64"
	case value.Raw[0] == '-':
		return "i64"
	}
	return "u64"
}
