package reconcile

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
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
	inbound              string // the url; "" for a record that is there, which takes any
}

type importer struct {
	Import
	declared map[string]bool // live keys
	names    map[string]bool // of records, as they clash in Rust
	records  []*imported
	families map[family]*imported
	values   map[string][]gjson.Result // objects, by Rust type
}

type imported struct {
	model.Record
	variants map[string]bool // in Rust
	existing bool
	inbound  []string // the urls of one that is there
	values   []gjson.Result
}

// Declare returns the changes that add the live keys which a design lacks.
func Declare(s *model.State, records []Observed) Import {
	im := &importer{Import: Import{Keys: []string{}, Skipped: []string{}}, declared: s.LiveKeys(), names: map[string]bool{}, families: map[family]*imported{}}
	im.values = map[string][]gjson.Result{}
	for _, record := range records {
		if value := gjson.ParseBytes(record.Value); value.IsObject() {
			im.values[record.Kind()] = append(im.values[record.Kind()], value)
		}
	}
	for _, r := range s.Records {
		im.names[model.Snake(r.Name)] = true
		old := &imported{Record: model.Record{Name: r.Name}, variants: map[string]bool{}, existing: true}
		for _, variant := range r.KeyVariants {
			old.variants[model.Pascal(variant)] = true
		}
		for _, connector := range r.Connectors {
			if connector.Direction == model.Inbound {
				old.inbound = append(old.inbound, connector.URL)
			}
		}
		f := family{name: r.Name, buffer: r.Buffer, prefix: r.KeyPrefix, capacity: uint64(r.RingCapacity())}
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
			change.Name = &r.Name
			change.Append = map[string][]string{"key_variants": r.KeyVariants, "read_only": r.ReadOnly, "hidden": r.Hidden}
		default:
			im.fields(r)
			change.Set, _ = json.Marshal(r.Record) // plain data
		}
		im.Changes = append(im.Changes, change)
	}
	return im.Import
}

func (im *importer) skip(format string, args ...any) {
	im.Skipped = append(im.Skipped, fmt.Sprintf(format, args...))
}

func (im *importer) add(observed Observed) {
	prefix, variant := splitKey(observed.Key)
	buffer, buffered := buffers[observed.Buffer]
	if variant == "" {
		im.skip("the key %s: it does not end in a name that Rust can give an enum variant", fault.Quote(observed.Key))
		return
	} else if !buffered {
		im.skip("the key %s: a design has no buffer %s", fault.Quote(observed.Key), fault.Quote(observed.Buffer))
		return
	}
	f := family{name: recordName(observed.Type, variant), buffer: buffer, prefix: prefix}
	if buffer == model.SpmcRing {
		f.capacity = observed.Capacity
	}
	url := urlOf(observed.Node, variant)
	if first := im.families[f]; first == nil || !first.existing {
		f.inbound = url
	}
	r := im.families[f]
	if r == nil || r.variants[model.Pascal(variant)] {
		r = &imported{Record: model.Record{Name: im.freeName(f.name, variant), Buffer: buffer, KeyPrefix: prefix}, variants: map[string]bool{}}
		if f.capacity > 0 {
			r.Capacity = new(int64(f.capacity))
		}
		im.families[f], im.records = r, append(im.records, r)
	}
	r.KeyVariants = append(r.KeyVariants, variant)
	r.variants[model.Pascal(variant)] = true
	// A generated program serves every key, and lets clients write those that nothing else writes.
	if observed.Hidden {
		r.Hidden = append(r.Hidden, variant)
	} else if !observed.Writable {
		r.ReadOnly = append(r.ReadOnly, variant)
	}
	im.Keys = append(im.Keys, observed.Key)
	if r.values == nil {
		r.values = im.values[observed.Kind()]
	}
	im.links(r, observed, url)
}

// Kind is the same for keys whose values are known to have one type.
func (r Observed) Kind() string {
	if r.Type == "" || r.Type == "serde_json::value::Value" {
		return "key " + r.Key
	}
	return r.Type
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

// fields gives a record the widest type that fits each member of its values.
func (im *importer) fields(r *imported) {
	var names, unfit, unknown []string
	members := map[string][]gjson.Result{}
	for _, value := range r.values {
		for key, member := range value.All() {
			if members[key.Str] == nil {
				names = append(names, key.Str)
			}
			members[key.Str] = append(members[key.Str], member)
		}
	}
	for _, name := range names {
		values, field := members[name], model.Field{Name: name}
		if len(values) < len(r.values) { // serde may leave out a None
			values = append(values, gjson.Result{})
		}
		if model.IsKeyword(name) {
			field.Name = "r#" + name
		}
		typ, ok := infer(values, 0)
		switch {
		case ok && model.IsIdent(field.Name):
			field.Type = typ.String()
			r.Fields = append(r.Fields, field)
		case !slices.ContainsFunc(values, func(v gjson.Result) bool { return len(v.Array()) > 0 }):
			unknown = append(unknown, fault.Quote(name))
		default:
			unfit = append(unfit, fault.Quote(name))
		}
	}
	if unfit != nil {
		im.skip("the fields %s of %s: a design holds only numbers, bool, String, and options and lists of them, under Rust names", strings.Join(unfit, ", "), r.Name)
	}
	if unknown != nil {
		im.skip("the fields %s of %s: every value read was null or empty; add them as Option<T> or Vec<T> with propose_edit", strings.Join(unknown, ", "), r.Name)
	}
	if names == nil {
		im.skip("the fields of %s: no value showed any; add them with propose_modify_fields", r.Name)
	}
}

// urlOf is an inbound link's address, with {variant} wherever the variant stands as a word.
func urlOf(node *Node, variant string) string {
	if node == nil || !node.isInbound() {
		return ""
	}
	scheme, resource, ok := model.SplitAddress(node.Address)
	if !ok {
		return ""
	}
	word := regexp.MustCompile(`(^|[^\pL\pN])` + regexp.QuoteMeta(variant) + `($|[^\pL\pN])`)
	return scheme + "://" + word.ReplaceAllString(resource, "${1}{variant}${2}")
}

// links gives a new record the inbound link of its first key, and reports the links that it leaves out.
func (im *importer) links(r *imported, observed Observed, url string) {
	if observed.Node == nil {
		return
	}
	if observed.Node.Outbound {
		im.skip("the outbound connectors of %s: an instance does not list their urls; add them with propose_add_connector", fault.Quote(observed.Key))
	}
	if !observed.Node.isInbound() {
		return
	}
	switch {
	case url == "":
		im.skip("the inbound connector of %s: the instance does not give its url; add it with propose_add_connector", fault.Quote(observed.Key))
	case r.existing && !slices.Contains(r.inbound, url):
		im.skip("the inbound url %s of %s: record %s is there and lacks it", fault.Quote(observed.Node.Address), fault.Quote(observed.Key), r.Name)
	case !r.existing && r.Connectors == nil:
		r.Connectors = []model.Connector{{Protocol: observed.Node.Protocol, Direction: model.Inbound, URL: url}}
	}
}
