package tomlfile

import (
	"encoding/json"
	"reflect"
)

type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        string             `json:"type"`
	Const       int                `json:"const,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Additional  *bool              `json:"additionalProperties,omitempty"`
}

// Schema returns the JSON Schema of a file that [Read] takes into a T.
func Schema[T any](title string) string {
	root := schemaOf(reflect.TypeFor[T]())
	root.Dialect, root.Title = "https://json-schema.org/draft/2020-12/schema", title
	root.Properties["version"] = &schema{Type: "integer", Const: version, Description: "Of the format. It may be left out."}
	text, _ := json.Marshal(root) // plain data
	return string(text)
}

func schemaOf(t reflect.Type) *schema {
	s := &schema{Type: kinds[t.Kind()].schema}
	if t.Kind() == reflect.Slice {
		s.Items = schemaOf(t.Elem())
	}
	if t.Kind() != reflect.Struct {
		return s
	}
	s.Properties, s.Additional = map[string]*schema{}, new(false)
	for _, k := range keysOf(t) {
		property := schemaOf(k.field.Type)
		property.Description, property.Enum = k.doc, k.enum
		s.Properties[k.name] = property
		if k.required {
			s.Required = append(s.Required, k.name)
		}
	}
	return s
}
