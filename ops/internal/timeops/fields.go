package timeops

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
	"aimpipe/internal/series"
)

// field is a path into each value, which may be written KEY:PATH to hold for one record.
type field struct {
	Name string

	path, keyed rows.Path
	key         string
	member      string       // Name as the path of one member
	notAPath    *fault.Error // it may still be a member's name
	found       bool
}

// newField reads a field's name.
func newField(name string) *field {
	f := &field{Name: name, member: gjson.Escape(name)}
	f.path, f.notAPath = rows.ParseField(name)
	if colon := strings.LastIndexByte(name, ':'); colon > 0 {
		f.key = name[:colon]
		f.keyed, _ = rows.ParseField(name[colon+1:])
	}
	return f
}

// valueIn returns the field's value in a row, which does not exist if the row lacks it.
func (f *field) valueIn(row *row) (found gjson.Result, err error) {
	// This runs for every value, and the methods of a gjson.Result each copy it, so it goes by the texts.
	if strings.HasPrefix(row.Value.Raw, "{") {
		found = gjson.Get(row.Value.Raw, f.member)
	}
	if found.Raw == "" {
		found, err = f.search(row)
	}
	f.found = f.found || found.Raw != "" || found.Exists()
	return found, err
}

// search tries the other things that the field's name can mean, if it is not the name of a member.
func (f *field) search(row *row) (gjson.Result, error) {
	afterKey := f.keyed
	if f.key != row.Record.Key {
		afterKey = nil
	}
	if rest, ok := strings.CutPrefix(f.Name, row.Record.Key+"."); ok { // This is how a condition names one record's field.
		afterKey, _ = rows.ParseField(rest)
	}
	for _, try := range []struct {
		path rows.Path
		in   gjson.Result
	}{{afterKey, row.Value}, {f.path, row.Value}, {f.path, gjson.Parse(row.Wrapper)}} {
		if try.path == nil || !try.in.Exists() {
			continue
		}
		found, err := try.path.InRow(try.in)
		if err != nil {
			return found, err
		}
		if found.Exists() {
			return found, nil
		}
	}
	return gjson.Result{}, nil
}

// A fieldSet is the fields that an op's param names, or else every field of each value.
type fieldSet struct {
	Named []*field
	// Single is set if the param names just one, and is no list.
	Single bool

	examples []gjson.Result // the first values of each record, for hints
}

// newFieldSet reads the param.
func newFieldSet(names nameList) *fieldSet {
	f := &fieldSet{Single: len(names.All) == 1 && !names.Listed}
	for _, name := range names.All {
		f.Named = append(f.Named, newField(name))
	}
	return f
}

// only returns the one field that the param names, or nil.
func (f *fieldSet) only() *field {
	if len(f.Named) != 1 {
		return nil
	}
	return f.Named[0]
}

// Each visits a row's fields. Without names it does not enter lists, each of whose elements would be a series.
func (f *fieldSet) Each(row *row, visit func(name string, value gjson.Result) error) error {
	const perRecord, most, longest = 20, 400, 4096
	if row.Record.Count <= perRecord && len(f.examples) < most && (len(row.Value.Raw) < longest || f.examples == nil) {
		f.examples = append(f.examples, row.Value)
	}
	if f.Named == nil {
		return leaves("", row.Value, visit)
	}
	for _, field := range f.Named {
		value, err := field.valueIn(row)
		if err != nil {
			return err
		}
		if !value.Exists() {
			continue
		}
		name := field.Name
		if field.key != "" && field.key == row.Record.Key {
			name = name[len(field.key)+1:]
		}
		if err := visit(name, value); err != nil {
			return err
		}
	}
	return nil
}

func leaves(path string, value gjson.Result, visit func(string, gjson.Result) error) error {
	if value.IsArray() {
		return nil
	}
	if !value.IsObject() {
		return visit(cmp.Or(path, rows.Scalar), value)
	}
	if path != "" {
		path += "."
	}
	for key, member := range value.All() {
		if err := leaves(path+key.Str, member, visit); err != nil {
			return err
		}
	}
	return nil
}

// Place orders fields as the param names them.
func (f *fieldSet) Place(record *seenRecord, name string) int {
	return slices.IndexFunc(f.Named, func(field *field) bool { return field.Name == name || field.Name == record.Key+":"+name })
}

// names returns those of the examples' fields that pass the test.
func (f *fieldSet) names(test func(gjson.Result) bool) (names []string) {
	const most = 1000
	for _, example := range f.examples {
		_ = leaves("", example, func(name string, value gjson.Result) error { // it does not fail
			if test(value) && len(names) < most && !slices.Contains(names, name) {
				names = append(names, name)
			}
			return nil
		})
	}
	return names
}

// Unseen fails if there were values, and none had one of the named fields.
func (f *fieldSet) Unseen() error {
	for _, field := range f.Named {
		if err := f.requireSeen(field); err != nil {
			return err
		}
	}
	return nil
}

// requireSeen is Unseen for one field, which may be nil.
func (f *fieldSet) requireSeen(field *field) *fault.Error {
	if field == nil || field.found || f.examples == nil {
		return nil
	}
	all := f.names(func(gjson.Result) bool { return true })
	return cmp.Or(field.notAPath, fault.Invalid("no row has the field %s", fault.Quote(field.Name)).WithHint("%s", fault.Suggest(field.Name, all, "fields")))
}

// NoNumbers is the error for values in which the op found no number. found is what a named field held instead.
func (f *fieldSet) NoNumbers(name string, found gjson.Result) error {
	numeric := f.names(func(v gjson.Result) bool { return v.Type == gjson.Number && !math.IsInf(v.Num, 0) })
	if f.Named != nil && numeric != nil {
		return fault.Invalid("the field %s is %s, not a number", fault.Quote(name), rawjson.Kind(found)).WithHint("the numeric fields are %s", fault.Join(numeric, 12))
	}
	return fault.Invalid("the rows hold no numbers; the first is %s", fault.Preview(f.examples[0].Raw)).
		WithHint("eval len($prev) counts rows; a number inside a list needs a field with its index, such as samples[0]")
}

// numberIn returns the value if it is a finite number.
func numberIn(value *gjson.Result) (series.Number, bool) {
	if value.Type != gjson.Number || math.IsInf(value.Num, 0) {
		return series.Number{}, false
	}
	return series.NumberOf(value.Raw, value.Num), true
}
