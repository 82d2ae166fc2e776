package schema

import (
	"encoding/json"
	"reflect"

	"aimpipe/design/internal/model"
)

type jsonSchema struct {
	Dialect     string                 `json:"$schema,omitempty"`
	Title       string                 `json:"title,omitempty"`
	Type        string                 `json:"type"`
	Description string                 `json:"description,omitempty"`
	Enum        []string               `json:"enum,omitempty"`
	Default     string                 `json:"default,omitempty"`
	Minimum     *int64                 `json:"minimum,omitempty"`
	Maximum     *int64                 `json:"maximum,omitempty"`
	Items       *jsonSchema            `json:"items,omitempty"`
	Properties  map[string]*jsonSchema `json:"properties,omitempty"`
	Required    []string               `json:"required,omitempty"`
}

// JSON is the JSON Schema of a file that parses. Validation asks more of it.
func JSON() []byte {
	root := schemaOf(reflect.TypeFor[model.State]())
	root.Dialect, root.Title = "https://json-schema.org/draft/2020-12/schema", "AimDB design state (.aimdb/state.toml)"
	text, _ := json.MarshalIndent(root, "", "  ") // plain data
	return append(text, '\n')
}

func schemaOf(t reflect.Type) *jsonSchema {
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem())
	case reflect.Slice:
		return &jsonSchema{Type: "array", Items: schemaOf(t.Elem())}
	case reflect.Int64:
		return &jsonSchema{Type: "integer"}
	case reflect.Bool:
		return &jsonSchema{Type: "boolean"}
	case reflect.String:
		return &jsonSchema{Type: "string"}
	}
	table := &jsonSchema{Type: "object", Properties: map[string]*jsonSchema{}}
	for _, key := range Of(t) {
		s := schemaOf(key.Type)
		s.Description, s.Enum, s.Default, s.Minimum, s.Maximum = key.doc, key.enum, key.Default, key.min, key.max
		table.Properties[key.Name] = s
		if key.Required {
			table.Required = append(table.Required, key.Name)
		}
	}
	return table
}
