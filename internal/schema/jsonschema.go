package schema

import (
	"reflect"
	"slices"
	"strings"

	"aimpipe/internal/rawjson"
)

// purpose is what a JSON Schema describes.
type purpose int

const (
	forParams     purpose = iota
	forResult             // a pointer may be null
	forStrictFile         // a table may have no other keys
	forOpenFile
)

// Schema returns the JSON Schema of params. It is plain, as hosts refuse combinators and type lists.
func (s *Shape) Schema() string { return s.schema(forParams, nil) }

// ResultSchema returns the JSON Schema of a result, in which a pointer may be null.
func (s *Shape) ResultSchema() string { return s.schema(forResult, nil) }

// FileSchema returns the JSON Schema of a file that [ReadFile] takes into a T.
func FileSchema[T any](title string) string {
	type versioned struct {
		Version int `toml:"version,omitempty" min:"1" max:"1" doc:"Of the format. It may be left out."`
	}
	root := Of(reflect.TypeFor[T]())
	root.Fields = slices.Concat(root.Fields, FieldsOf(reflect.TypeFor[versioned]()))
	return titled(title, root.schema(forStrictFile, nil))
}

// OpenFileSchema returns the JSON Schema of a file that holds a T, and may have keys of the user's own.
func OpenFileSchema[T any](title string) string {
	return titled(title, Of(reflect.TypeFor[T]()).schema(forOpenFile, nil))
}

func titled(title, schema string) string {
	return `{"$schema":"https://json-schema.org/draft/2020-12/schema","title":` + rawjson.Quote(title) + "," + schema[1:]
}

// schema describes s. f is the field that has that shape, or nil.
func (s *Shape) schema(use purpose, f *Field) string {
	var out rawjson.Object
	add := func(name string, value any) {
		text, _ := rawjson.Marshal(value) // strings and finite numbers
		out.Add(name, text)
	}
	kind := s.Kind
	switch kind {
	case Map:
		kind = Object
	case Expression:
		kind = Text
	}
	nullable := use == forResult && s.nullable && kind != Any && (f == nil || f.Required || !f.omitted)
	switch {
	case nullable:
		add("type", []Kind{kind, "null"})
	case f != nil && f.single:
		add("type", []Kind{kind, s.element.Kind})
	case kind != Any:
		add("type", kind)
	}
	if f != nil {
		if f.doc != "" {
			add("description", f.doc)
		}
		if f.enum != nil && s.Kind == Text {
			choices, _ := rawjson.Marshal(f.enum)
			if nullable {
				choices = strings.TrimSuffix(choices, "]") + ",null]"
			}
			out.Add("enum", choices)
		}
		if f.min != nil {
			add("minimum", f.min)
		}
		if f.max != nil {
			add("maximum", f.max)
		}
		if f.fallback != "" {
			out.Add("default", f.defaultJSON())
		}
	}
	switch s.Kind {
	case List:
		out.Add("items", s.element.schema(use, nil))
	case Map:
		out.Add("properties", "{}").Add("additionalProperties", s.element.schema(use, nil))
	case Object:
		var properties rawjson.Object
		var required []string
		for _, field := range s.Fields {
			properties.Add(field.Name, field.schema(use, field))
			if field.Required {
				required = append(required, field.Name)
			}
		}
		out.Add("properties", properties.String())
		if required != nil {
			add("required", required)
		}
		if use == forStrictFile {
			add("additionalProperties", false)
		}
	}
	return out.String()
}

func (f *Field) defaultJSON() string {
	if f.Kind == Text {
		return rawjson.Quote(f.fallback)
	}
	return f.fallback
}
