// Package schema reads the format of state.toml from the tags of package model. Files, edits
// and the JSON Schema all follow from it.
package schema

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"aimpipe/design/internal/model"
)

// Key is one key of a table.
type Key struct {
	Name     string
	Type     reflect.Type
	Required bool
	Default  string // of text
	names    bool
	kept     bool
	index    int
	enum     []string
	min, max *int64
	doc      string
}

// Table is the keys of one kind of table.
type Table []Key

var tables = sync.OnceValue(func() map[reflect.Type]Table {
	all := map[reflect.Type]Table{}
	describe(reflect.TypeFor[model.State](), all)
	return all
})

// Of describes the table that t is, lists or points to. It is nil for any other type.
func Of(t reflect.Type) Table { return tables()[element(t)] }

func element(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		return t.Elem()
	}
	return t
}

func describe(t reflect.Type, all map[reflect.Type]Table) {
	if t.Kind() != reflect.Struct || all[t] != nil {
		return
	}
	for i := range t.NumField() {
		f := t.Field(i)
		if f.Tag.Get("json") == "-" {
			continue
		}
		traits := strings.Split(f.Tag.Get("key"), ",")
		all[t] = append(all[t], Key{
			Name: strings.TrimSuffix(f.Tag.Get("json"), ",omitempty"), Type: f.Type, Default: f.Tag.Get("default"), index: i, doc: f.Tag.Get("doc"),
			Required: slices.Contains(traits, "required"), names: slices.Contains(traits, "names"), kept: slices.Contains(traits, "kept"),
			enum: strings.FieldsFunc(f.Tag.Get("enum"), func(r rune) bool { return r == ',' }),
			min:  bound(f.Tag.Get("min")), max: bound(f.Tag.Get("max")),
		})
		describe(element(f.Type), all)
	}
}

func bound(tag string) *int64 {
	if n, err := strconv.ParseInt(tag, 10, 64); err == nil {
		return &n
	}
	return nil
}

// Key finds a key by its name.
func (t Table) Key(name string) (Key, bool) {
	return t.find(func(k Key) bool { return k.Name == name })
}

// NameKey is the key that tells a table from the others in its list.
func (t Table) NameKey() (Key, bool) { return t.find(func(k Key) bool { return k.names }) }

func (t Table) find(match func(Key) bool) (Key, bool) {
	if i := slices.IndexFunc(t, match); i >= 0 {
		return t[i], true
	}
	return Key{}, false
}

// Names lists the keys.
func (t Table) Names() []string {
	names := make([]string, len(t))
	for i, key := range t {
		names[i] = key.Name
	}
	return names
}

// In is the key's value in a table.
func (k Key) In(table reflect.Value) reflect.Value { return table.Field(k.index) }

// Origin is the [model.Origin] of a table, or 0 if it is in no list.
func Origin(table reflect.Value) int {
	if first := table.Field(0); first.Type() == reflect.TypeFor[model.Origin]() {
		return int(first.Int())
	}
	return 0
}

// Reset gives the key the value that it has when left out.
func (k Key) Reset(table reflect.Value) {
	switch value := k.In(table); value.Kind() {
	case reflect.Slice:
		value.Set(reflect.MakeSlice(k.Type, 0, 0))
	case reflect.String:
		value.SetString(k.Default)
	default:
		value.SetZero()
	}
}

// IsDefault reports whether the key may be left out of table.
func (k Key) IsDefault(table reflect.Value) bool {
	switch value := k.In(table); {
	case k.Required:
		return false
	case value.Kind() == reflect.Slice:
		return value.Len() == 0
	case value.Kind() == reflect.String:
		return value.String() == k.Default
	default:
		return value.IsZero()
	}
}

// Clone copies a design so that the copy shares nothing with it.
func Clone(s *model.State) *model.State {
	clone := *s
	unshare(reflect.ValueOf(&clone).Elem())
	return &clone
}

func unshare(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			own := reflect.New(v.Type().Elem())
			own.Elem().Set(v.Elem())
			unshare(own.Elem())
			v.Set(own)
		}
	case reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			unshare(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			unshare(v.Field(i))
		}
	}
}
