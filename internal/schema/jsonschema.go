package schema

import (
	"strings"

	"aimpipe/internal/rawjson"
)

// Schema returns the JSON Schema of params. It is plain, as hosts refuse combinators and type lists.
func (s *Shape) Schema() string { return s.schema(false, nil) }

// ResultSchema returns the JSON Schema of a result, in which a pointer may be null.
func (s *Shape) ResultSchema() string { return s.schema(true, nil) }

func (s *Shape) schema(result bool, f *Field) string {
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
	nullable := result && s.nullable && kind != Any && (f == nil || f.Required)
	if nullable {
		add("type", []Kind{kind, "null"})
	} else if kind != Any {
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
		out.Add("items", s.Element.schema(result, nil))
	case Map:
		out.Add("properties", "{}").Add("additionalProperties", s.Element.schema(result, nil))
	case Object:
		var properties rawjson.Object
		var required []string
		for _, field := range s.Fields {
			properties.Add(field.Name, field.schema(result, field))
			if field.Required {
				required = append(required, field.Name)
			}
		}
		out.Add("properties", properties.String())
		if required != nil {
			add("required", required)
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
