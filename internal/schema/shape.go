// Package schema reads a format from the tags of a Go struct. From that one description come its JSON
// Schema, a lenient decoder for an op's params (json.go), and a decoder for TOML files (table.go, file.go).
//
// A field's name is in its json or toml tag, and it is required unless that has omitempty or omitzero.
// These tags add to it:
//
//	doc      what the field means
//	default  its value if it is left out
//	min, max the range of a number
//	enum     the choices of a text, with commas
//	alias    other names of a param, with commas
//	shared   "true" for a param that the call may give for all its steps
//	single   "true" for a list in a TOML file that may be written as its one element
//	key      traits of a key of state.toml, with commas: required, names and kept; see [Field]
//
// The JSON form of state.toml shows every key, so omitempty cannot mark the optional ones.
// In a struct that uses the key tag, a field is therefore required only if that tag says so.
package schema

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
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
	element  *Shape // of a List or Map
	Fields   Fields
	nullable bool
}

// Field is a member of an object, with what its struct tags say.
type Field struct {
	*Shape
	Name     string
	aliases  []string
	Required bool
	// Shared marks a param that the call may give for all its steps.
	Shared bool
	// Type is the Go type, by which the owner of a Expression tells its sorts apart.
	Type reflect.Type

	// isName marks the key that tells a table from the others in its list.
	isName bool
	// kept marks a key that keeps its value when an edit replaces its table without giving it.
	kept     bool
	single   bool
	omitted  bool // it has omitempty or omitzero
	doc      string
	enum     []string
	fallback string // JSON
	min, max *float64
	index    []int
}

// Fields are the members of an object, in the order of the struct.
type Fields []*Field

// compiled is implemented by the types of params that hold an expression's source.
type compiled interface{ IsExpression() }

// listTaker is implemented by a type of text whose UnmarshalJSON also takes a list.
type listTaker interface{ TakesList() }

// described is implemented by a type that carries JSON of another type's shape.
type described interface{ Describes() reflect.Type }

// Of describes t. It panics on a bad tag or a type that JSON cannot carry, which is a bug in an op's definition.
func Of(t reflect.Type) *Shape { return of(t, nil) }

// knownFields remembers what [FieldsOf] has found, by type.
var knownFields sync.Map

// FieldsOf describes the struct that t is, lists or points to. It is nil for any other type.
func FieldsOf(t reflect.Type) Fields {
	if t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	fields, ok := knownFields.Load(t)
	if !ok {
		fields, _ = knownFields.LoadOrStore(t, Of(t).Fields)
	}
	return fields.(Fields)
}

// of describes t, which is a part of each of the outer types.
func of(t reflect.Type, outer []reflect.Type) *Shape {
	if t.Kind() == reflect.Pointer {
		s := of(t.Elem(), outer)
		s.nullable = true
		return s
	}
	switch zero := reflect.Zero(t).Interface().(type) {
	case compiled:
		return &Shape{Kind: Expression}
	case described:
		return of(zero.Describes(), outer)
	case encoding.TextMarshaler:
		return &Shape{Kind: Text}
	case json.Marshaler, json.Number, nil:
		return &Shape{Kind: Any}
	}
	if slices.Contains(outer, t) {
		return &Shape{Kind: Any} // the type holds itself, so its description would never end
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
		return &Shape{Kind: List, element: of(t.Elem(), outer)}
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		return &Shape{Kind: Map, element: of(t.Elem(), outer)}
	case t.Kind() == reflect.Struct:
		return &Shape{Kind: Object, Fields: walkFields(t, outer)}
	}
	panic("schema: JSON cannot carry the type " + t.String())
}

func walkFields(t reflect.Type, outer []reflect.Type) Fields {
	usesKeyTag, usesTOMLTag := usesTag(t, "key"), usesTag(t, "toml")
	var fields Fields
	for i := range t.NumField() {
		f := t.Field(i)
		name, options, _ := strings.Cut(cmp.Or(f.Tag.Get("toml"), f.Tag.Get("json")), ",")
		if f.Anonymous && name == "" {
			for _, inner := range of(f.Type, outer).Fields {
				inner.index = append([]int{i}, inner.index...)
				inner.Required = inner.Required && f.Type.Kind() != reflect.Pointer
				fields = append(fields, inner)
			}
			continue
		}
		if !f.IsExported() || name == "-" || usesTOMLTag && name == "" {
			continue
		}
		field := &Field{Shape: of(f.Type, outer), Name: cmp.Or(name, f.Name), Type: f.Type, index: f.Index}
		field.omitted = strings.Contains(options, "omit")
		field.Required = !usesKeyTag && !field.omitted
		if err := field.readTags(f.Tag); err != nil {
			panic(fmt.Sprintf("schema: the field %s of %s has a bad tag: %v", f.Name, t, err))
		}
		fields = append(fields, field)
	}
	return fields
}

func usesTag(t reflect.Type, name string) bool {
	return slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.Tag.Get(name) != "" })
}

// Find returns the field that has that name or alias, or nil.
func (fields Fields) Find(name string) *Field {
	if f := fields.first(func(f *Field) bool { return f.Name == name }); f != nil {
		return f
	}
	return fields.first(func(f *Field) bool { return slices.Contains(f.aliases, name) })
}

// NameField returns the field that tells a table from the others in its list, or nil.
func (fields Fields) NameField() *Field { return fields.first(func(f *Field) bool { return f.isName }) }

func (fields Fields) first(match func(*Field) bool) *Field {
	if i := slices.IndexFunc(fields, match); i >= 0 {
		return fields[i]
	}
	return nil
}

// Names returns the names of the fields.
func (fields Fields) Names() []string {
	names := make([]string, len(fields))
	for i, f := range fields {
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

// BlankElement returns the JSON of an element of the object's list of that name, with null in each of its fields.
func (s *Shape) BlankElement(list string) string {
	at := slices.IndexFunc(s.Fields, func(f *Field) bool { return f.Name == list })
	var members []string
	for _, field := range s.Fields[at].element.Fields {
		members = append(members, strconv.Quote(field.Name)+":null")
	}
	return "{" + strings.Join(members, ",") + "}"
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
