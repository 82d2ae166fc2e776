package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// readTags fails on a tag that would spoil the schema, or every call that relies on it.
func (f *Field) readTags(tag reflect.StructTag) error {
	f.doc = tag.Get("doc")
	f.Shared = tag.Get("shared") == "true"
	f.single = tag.Get("single") == "true"
	traits := split(tag.Get("key"))
	f.Required = f.Required || slices.Contains(traits, "required")
	f.isName = slices.Contains(traits, "names")
	f.kept = slices.Contains(traits, "kept")
	f.aliases = split(tag.Get("alias"))
	f.enum = split(tag.Get("enum"))
	f.fallback = tag.Get("default")
	var minErr, maxErr error
	f.min, minErr = bound(tag, "min")
	f.max, maxErr = bound(tag, "max")
	if f.min != nil && f.max != nil && *f.min > *f.max {
		return fmt.Errorf("min:%q is above max:%q", tag.Get("min"), tag.Get("max"))
	}
	return cmp.Or(minErr, maxErr, f.checkDefault())
}

func split(list string) []string {
	if list == "" {
		return nil
	}
	return strings.Split(list, ",")
}

func bound(tag reflect.StructTag, name string) (*float64, error) {
	text := tag.Get(name)
	if text == "" {
		return nil, nil
	}
	n, ok := finiteNumber(text)
	if !ok {
		return nil, fmt.Errorf("%s:%q is not a number", name, text)
	}
	return &n, nil
}

func (f *Field) checkDefault() error {
	if f.fallback == "" {
		return nil
	}
	if !json.Valid([]byte(f.defaultJSON())) {
		return fmt.Errorf("default:%q is not JSON", f.fallback)
	}
	if f.Kind == Expression {
		return nil // only a call can compile it
	}
	if err := new(JSONDecoder).decode(f.Shape, f, gjson.Parse(f.defaultJSON()), reflect.New(f.Type).Elem(), f.Name); err != nil {
		return fmt.Errorf("default:%q does not fit: %w", f.fallback, err)
	}
	return nil
}
