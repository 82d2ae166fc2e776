package live

import (
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
)

// observed is all that was seen at one place in a record's values, from which a JSON Schema is inferred.
type observed struct {
	types   []string
	seen    int // values
	objects int
	names   []string
	fields  map[string]*observed
	items   *observed
}

func (o *observed) add(value gjson.Result) {
	kind := "null"
	switch {
	case value.IsObject():
		kind = "object"
		o.objects++
		if o.fields == nil {
			o.fields = map[string]*observed{}
		}
		for key, member := range value.All() {
			if o.fields[key.Str] == nil {
				o.names, o.fields[key.Str] = append(o.names, key.Str), &observed{}
			}
			o.fields[key.Str].add(member)
		}
	case value.IsArray():
		kind = "array"
		if o.items == nil {
			o.items = &observed{}
		}
		for element := range value.Values() {
			o.items.add(element)
		}
	case value.IsBool():
		kind = "boolean"
	case value.Type == gjson.String:
		kind = "string"
	case value.Type == gjson.Number && rawjson.IsInteger(value.Raw):
		kind = "integer"
	case value.Type == gjson.Number:
		kind = "number"
	}
	o.seen++
	if !slices.Contains(o.types, kind) {
		o.types = append(o.types, kind)
	}
}

func (o *observed) schema() string {
	var out rawjson.Object
	var types []string
	for _, kind := range o.types {
		if kind != "integer" || !slices.Contains(o.types, "number") {
			types = append(types, rawjson.Quote(kind))
		}
	}
	if len(types) == 1 {
		out.Add("type", types[0])
	} else if len(types) > 1 {
		out.Add("type", rawjson.List(types))
	}
	if o.objects > 0 {
		var properties rawjson.Object
		var required []string
		for _, name := range o.names {
			properties.Add(name, o.fields[name].schema())
			if o.fields[name].seen >= o.objects {
				required = append(required, rawjson.Quote(name))
			}
		}
		out.Add("properties", properties.String()).Add("required", rawjson.List(required))
	}
	if o.items != nil {
		out.Add("items", o.items.schema())
		if o.items.seen == 0 {
			out.Add("description", `"The list was empty, so the type of its elements is unknown."`)
		}
	}
	return out.String()
}
