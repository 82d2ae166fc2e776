// Package shape derives from a Go type what callers need: its JSON Schema, its signature, and a
// lenient decoder whose errors speak of JSON.
package schema

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Kind is a JSON type, or one of the two that params add.
type Kind string

// The kinds of a [Shape].
const (
	Any        Kind = "" // carried as it is
	Text       Kind = "string"
	Boolean    Kind = "boolean"
	Integer    Kind = "integer"
	Number     Kind = "number"
	List       Kind = "array"
	Object     Kind = "object"
	Map        Kind = "map"
	Expression Kind = "expression"
)

// Shape describes a type.
type Shape struct {
	Kind     Kind
	Element  *Shape // of a List or Map
	Fields   []*Field
	nullable bool
}

// Field is a member of an object, with what its struct tags say.
type Field struct {
	*Shape
	Name     string
	Aliases  []string
	Required bool
	// Shared marks a param that the call may give for all its steps.
	Shared bool
	// Type is the Go type, by which the owner of a Expression tells its sorts apart.
	Type reflect.Type

	doc      string
	enum     []string
	fallback string // JSON
	min, max *float64
	index    []int
}

// Compiled is implemented by the types of params that hold an expression's source.
type Compiled interface{ IsExpression() }

// ListTaker is implemented by a type of text whose UnmarshalJSON also takes a list.
type ListTaker interface{ TakesList() }

// Described is implemented by a type that carries JSON of another type's shape.
type Described interface{ Describes() reflect.Type }

// Of describes t. It panics on a bad tag or a type that JSON cannot carry, which is a bug in an op's definition.
func Of(t reflect.Type) *Shape { return of(t, nil) }

func of(t reflect.Type, outer []reflect.Type) *Shape {
	if t.Kind() == reflect.Pointer {
		s := of(t.Elem(), outer)
		s.nullable = true
		return s
	}
	switch zero := reflect.Zero(t).Interface().(type) {
	case Compiled:
		return &Shape{Kind: Expression}
	case Described:
		return of(zero.Describes(), outer)
	case encoding.TextMarshaler:
		return &Shape{Kind: Text}
	case json.Marshaler, json.Number, nil:
		return &Shape{Kind: Any}
	}
	if slices.Contains(outer, t) {
		return &Shape{Kind: Any}
	}
	outer = append(outer, t)
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return &Shape{Kind: Text}
	case t.Kind() == reflect.Bool:
		return &Shape{Kind: Boolean}
	case zero.CanInt() || zero.CanUint():
		return &Shape{Kind: Integer}
	case zero.CanFloat():
		return &Shape{Kind: Number}
	case t.Kind() == reflect.Slice:
		return &Shape{Kind: List, Element: of(t.Elem(), outer)}
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		return &Shape{Kind: Map, Element: of(t.Elem(), outer)}
	case t.Kind() == reflect.Struct:
		return &Shape{Kind: Object, Fields: fieldsOf(t, outer)}
	}
	panic("pipeline: JSON cannot carry the type " + t.String())
}

func fieldsOf(t reflect.Type, outer []reflect.Type) []*Field {
	var fields []*Field
	for i := range t.NumField() {
		f := t.Field(i)
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if f.Anonymous && name == "" {
			for _, inner := range of(f.Type, outer).Fields {
				inner.index = append([]int{i}, inner.index...)
				inner.Required = inner.Required && f.Type.Kind() != reflect.Pointer
				fields = append(fields, inner)
			}
			continue
		}
		if !f.IsExported() || name == "-" {
			continue
		}
		field := &Field{Shape: of(f.Type, outer), Name: cmp.Or(name, f.Name), Type: f.Type, index: f.Index}
		field.Required = !strings.Contains(options, "omit")
		if err := field.readTags(f.Tag); err != nil {
			panic(fmt.Sprintf("pipeline: the field %s of %s has a bad tag: %v", f.Name, t, err))
		}
		fields = append(fields, field)
	}
	return fields
}

// Field finds a field by its name or an alias.
func (s *Shape) Field(name string) *Field {
	for _, f := range s.Fields {
		if f.Name == name {
			return f
		}
	}
	for _, f := range s.Fields {
		if slices.Contains(f.Aliases, name) {
			return f
		}
	}
	return nil
}

// Names returns the names of the fields.
func (s *Shape) Names() []string {
	names := make([]string, len(s.Fields))
	for i, f := range s.Fields {
		names[i] = f.Name
	}
	return names
}

// Signature lists the fields, the required ones first and the others with a question mark.
func (s *Shape) Signature() string {
	var required, optional, shared []string
	for _, f := range s.Fields {
		switch {
		case f.Required:
			required = append(required, f.Name)
		case f.Shared:
			shared = append(shared, f.Name+"?")
		default:
			optional = append(optional, f.Name+"?")
		}
	}
	return strings.Join(slices.Concat(required, optional, shared), ", ")
}

// Docs returns what the doc tags say, by field.
func (s *Shape) Docs() map[string]string {
	docs := map[string]string{}
	for _, f := range s.Fields {
		if f.doc != "" {
			docs[f.Name] = f.doc
		}
	}
	return docs
}
