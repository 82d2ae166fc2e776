package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"aimpipe/internal/fault"
)

// Error is a value that does not fit the format.
type Error struct {
	Path       []any // keys and indexes
	Cause, Fix string
	// Missing is the required key that the table lacks, if that is the cause.
	Missing *Field

	unknownKey string // the key that the table should not have, if that is the cause
}

// Location spells the path, as in records[0].buffer.
func (e *Error) Location() string {
	var text strings.Builder
	for _, step := range e.Path {
		if index, ok := step.(int); ok {
			fmt.Fprintf(&text, "[%d]", index)
		} else {
			fmt.Fprintf(&text, ".%s", step)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

func (e *Error) under(step any) *Error {
	e.Path = slices.Insert(e.Path, 0, step)
	return e
}

// TableDecoder fills a struct from a decoded TOML file, or from the decoded JSON of an edit to one.
// Null is a key that is left out. A table in a list is decoded over the one of its name that the
// list already has, so that its kept keys and its origin stay.
type TableDecoder struct {
	// FromState is for state.toml as it stands on disk. The tables of its lists are numbered, and
	// unknown keys pass, since users and other tools may keep their own there.
	FromState bool
	// anyCase takes the choices of an enum in any letter case. AimDB's own tools do not, in state.toml.
	anyCase bool
}

// Table sets every key of a table.
func (d TableDecoder) Table(table reflect.Value, raw any) *Error {
	given, ok := raw.(map[string]any)
	if !ok {
		return mismatch(raw, "a table", "write its keys under a [header] or in { }")
	}
	keys := FieldsOf(table.Type())
	if !d.FromState {
		for _, name := range slices.Sorted(maps.Keys(given)) {
			if _, err := d.Lookup(keys, name); err != nil {
				return err
			}
		}
	}
	for _, key := range keys {
		if given[key.Name] == nil && key.kept {
			continue
		}
		if err := d.Set(table, key, given[key.Name]); err != nil {
			if given[key.Name] == nil {
				err.Fix = misspelt(key, given, keys) + err.Fix
			}
			return err
		}
	}
	return nil
}

// Lookup finds a key that an edit names.
func (d TableDecoder) Lookup(keys Fields, name string) (*Field, *Error) {
	key := keys.Find(name)
	if key == nil {
		return nil, &Error{unknownKey: name, Cause: "has no key " + fault.Quote(name), Fix: fault.Suggest(name, keys.Names(), "keys")}
	}
	return key, nil
}

// Set gives one key a value, or removes it if raw is nil.
func (d TableDecoder) Set(table reflect.Value, key *Field, raw any) *Error {
	switch {
	case raw != nil:
		if err := d.value(key.In(table), key, raw); err != nil {
			return err.under(key.Name)
		}
	case key.Required:
		var required []string
		for _, other := range FieldsOf(table.Type()) {
			if other.Required {
				required = append(required, other.Name)
			}
		}
		return &Error{Missing: key, Cause: "lacks the key " + key.Name, Fix: "it needs " + strings.Join(required, ", ")}
	default:
		key.reset(table)
	}
	return nil
}

func (d TableDecoder) value(into reflect.Value, key *Field, raw any) *Error {
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return d.value(into.Elem(), key, raw)
	case reflect.Struct:
		return d.Table(into, raw)
	case reflect.Slice:
		return d.list(into, key, raw)
	case reflect.Int, reflect.Int64:
		return setInteger(into, key, raw)
	case reflect.Map: // a table of free shape, which nothing changes in place
		if _, ok := raw.(map[string]any); !ok {
			return mismatch(raw, "a table", "write its keys in { }")
		}
		into.Set(reflect.ValueOf(raw))
		return nil
	case reflect.Bool:
		truth, ok := raw.(bool)
		if !ok {
			return mismatch(raw, "true or false", "write it without quotes")
		}
		into.SetBool(truth)
		return nil
	}
	text, ok := raw.(string)
	if !ok {
		return mismatch(raw, "text", "put it in double quotes")
	}
	if choice, ok := key.choiceLike(text); ok && d.anyCase {
		text = choice
	}
	if len(key.enum) > 0 && !slices.Contains(key.enum, text) {
		return &Error{Cause: "cannot be " + fault.Quote(text), Fix: "write one of " + strings.Join(key.enum, ", ")}
	}
	into.SetString(text)
	return nil
}

func setInteger(into reflect.Value, key *Field, raw any) *Error {
	n, ok := raw.(int64)
	if number, isJSON := raw.(json.Number); isJSON {
		var err error
		n, err = number.Int64()
		ok = err == nil
	}
	switch {
	case !ok:
		return mismatch(raw, "a whole number", "write digits only, without quotes")
	case key.min != nil && float64(n) < *key.min:
		return &Error{Cause: fmt.Sprint("cannot be ", n), Fix: "the least is " + plain(*key.min)}
	case key.max != nil && float64(n) > *key.max:
		return &Error{Cause: fmt.Sprint("cannot be ", n), Fix: "the most is " + plain(*key.max)}
	}
	into.SetInt(n)
	return nil
}

func (d TableDecoder) list(into reflect.Value, key *Field, raw any) *Error {
	if text, ok := raw.(string); ok && key.single {
		raw = []any{text}
	}
	items, keys := reflect.ValueOf(raw), FieldsOf(into.Type())
	if items.Kind() != reflect.Slice && keys != nil {
		return mismatch(raw, "a list of tables", "write [[double brackets]] around its header, or [{ ... }]")
	} else if items.Kind() != reflect.Slice {
		return mismatch(raw, "a list", `write it as ["a", "b"]`)
	}
	nameKey := keys.NameField()
	former := map[string][]reflect.Value{} // the tables that the list has now, by name
	for i := 0; nameKey != nil && i < into.Len(); i++ {
		name := nameKey.In(into.Index(i)).String()
		former[name] = append(former[name], into.Index(i))
	}
	list := reflect.MakeSlice(into.Type(), items.Len(), items.Len())
	for i := range items.Len() {
		item, given := list.Index(i), items.Index(i).Interface()
		name := ""
		if table, ok := given.(map[string]any); ok && nameKey != nil {
			name, _ = table[nameKey.Name].(string)
		}
		if len(former[name]) > 0 {
			item.Set(former[name][0])
			former[name] = former[name][1:]
		} else if d.FromState && hasOrigin(item) {
			item.Field(0).SetInt(int64(i + 1))
		}
		if err := d.value(item, key, given); err != nil {
			return err.under(i)
		}
	}
	into.Set(list)
	return nil
}

func mismatch(raw any, wanted, fix string) *Error {
	found := fmt.Sprint(raw)
	switch raw := raw.(type) {
	case nil:
		found = "null"
	case string:
		found = "the text " + fault.Quote(raw)
	case float64:
		found = fmt.Sprintf("the decimal number %v", raw)
	case time.Time:
		found = "a bare date or time"
	case map[string]any:
		found = "a table"
	case []any, []map[string]any:
		found = "a list"
	}
	return &Error{Cause: fmt.Sprintf("must be %s, not %s", wanted, found), Fix: fix}
}
