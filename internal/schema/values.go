package schema

import (
	"reflect"
	"slices"
	"strings"
)

// Origin is the position, from 1, that a table has in its list in the file; 0 for a new table.
// A struct that has one as its first field is numbered as it is decoded.
type Origin int

// OriginOf returns the [Origin] of a table, or 0 if it has none.
func OriginOf(table reflect.Value) int {
	if !hasOrigin(table) {
		return 0
	}
	return int(table.Field(0).Int())
}

func hasOrigin(v reflect.Value) bool {
	return v.Kind() == reflect.Struct && v.Field(0).Type() == reflect.TypeFor[Origin]()
}

// In returns the field within a value of its struct's type.
func (f *Field) In(object reflect.Value) reflect.Value { return object.FieldByIndex(f.index) }

// choiceLike returns the choice that text names, whatever its letter case: SpmcRing and spmc_ring are one thing.
func (f *Field) choiceLike(text string) (choice string, ok bool) {
	i := slices.IndexFunc(f.enum, func(choice string) bool {
		return strings.EqualFold(strings.ReplaceAll(choice, "_", ""), strings.ReplaceAll(text, "_", ""))
	})
	if i < 0 {
		return "", false
	}
	return f.enum[i], true
}

// reset gives the key the value that it has when left out.
func (f *Field) reset(table reflect.Value) {
	switch value := f.In(table); {
	case f.Kind == List && !f.omitted: // JSON always shows it, and should show [] rather than null
		value.Set(reflect.MakeSlice(f.Type, 0, 0))
	case value.Kind() == reflect.String:
		value.SetString(f.fallback)
	default:
		value.SetZero()
	}
}

// IsDefault reports whether the key may be left out of table.
func (f *Field) IsDefault(table reflect.Value) bool {
	switch value := f.In(table); {
	case f.Required:
		return false
	case value.Kind() == reflect.Slice:
		return value.Len() == 0
	case value.Kind() == reflect.String:
		return value.String() == f.fallback
	default:
		return value.IsZero()
	}
}

// Clone copies a value so that the copy shares nothing with it.
func Clone[T any](original *T) *T {
	clone := *original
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
