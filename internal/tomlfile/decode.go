package tomlfile

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"aimpipe/internal/fault"
)

// key is what a field's tags say.
type key struct {
	name, doc string
	required  bool
	enum      []string
	field     reflect.StructField
}

func keysOf(table reflect.Type) (keys []key) {
	for field := range table.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("toml"), ",")
		if name != "" {
			enum := strings.FieldsFunc(field.Tag.Get("enum"), func(r rune) bool { return r == ',' })
			keys = append(keys, key{name, field.Tag.Get("doc"), options == "", enum, field})
		}
	}
	return keys
}

// kinds are what a field can be: its JSON Schema type, and how a person writes it.
var kinds = map[reflect.Kind]struct{ schema, noun, fix string }{
	reflect.String: {"string", "text", "put it in double quotes"},
	reflect.Bool:   {"boolean", "true or false", "write it without quotes"},
	reflect.Int64:  {"integer", "a whole number", "write digits only, without quotes"},
	reflect.Slice:  {"array", "a list", `write text as ["a", "b"], and start each table with [[double brackets]]`},
	reflect.Struct: {"object", "a table", "write its keys under a header, or in { }"},
}

func (d *Document) decode(value any, into reflect.Value, path []any) error {
	given := reflect.ValueOf(value)
	if table, ok := value.(map[string]any); ok && into.Kind() == reflect.Struct {
		return d.decodeTable(table, into, path)
	}
	if given.Kind() != into.Kind() || into.Kind() == reflect.Struct {
		kind := kinds[into.Kind()]
		return d.At(fault.Invalid("%s must be %s", subject(path), kind.noun).WithHint("%s", kind.fix), path...)
	}
	if into.Kind() != reflect.Slice {
		into.Set(given.Convert(into.Type()))
		return nil
	}
	into.Set(reflect.MakeSlice(into.Type(), given.Len(), given.Len()))
	for i := range given.Len() {
		if err := d.decode(given.Index(i).Interface(), into.Index(i), append(path, i)); err != nil {
			return err
		}
	}
	return nil
}

func (d *Document) decodeTable(table map[string]any, into reflect.Value, path []any) error {
	keys := keysOf(into.Type())
	var names []string
	for _, k := range keys {
		names = append(names, k.name)
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		if !slices.Contains(names, name) {
			return d.At(fault.Invalid("there is no key %s", fault.Quote(name)).WithHint("%s", fault.SuggestAndList(name, names, "keys")), append(path, name)...)
		}
	}
	for _, k := range keys {
		value, given := table[k.name]
		if !given && k.required {
			return d.At(fault.Invalid("%s lacks the key %s", subject(path), k.name).WithHint("%s", k.doc), path...)
		}
		if !given {
			continue
		}
		if text, ok := value.(string); ok && len(k.enum) > 0 && !slices.Contains(k.enum, text) {
			return d.At(fault.Invalid("%s cannot be %s", k.name, fault.Quote(text)).WithHint("%s", fault.SuggestAndList(text, k.enum, "choices")), append(path, k.name)...)
		}
		if err := d.decode(value, into.FieldByIndex(k.field.Index), append(path, k.name)); err != nil {
			return err
		}
	}
	return nil
}

func subject(path []any) string {
	if len(path) == 0 {
		return "the file"
	}
	if name, ok := path[len(path)-1].(string); ok {
		return name
	}
	return "an entry of " + subject(path[:len(path)-1])
}
