// Package rawjson works on JSON as text, so that no digit and no key order changes.
// Its functions expect valid JSON.
package rawjson

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Marshal encodes v compactly, and leaves <, > and & as they are.
func Marshal(v any) (string, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return "", err
	}
	return string(out.Bytes()[:out.Len()-1]), nil
}

// Quote returns s as a JSON string.
func Quote(s string) string {
	if isPlain(s) {
		return `"` + s + `"`
	}
	quoted, _ := Marshal(s) // a string always encodes
	return quoted
}

func isPlain(s string) bool {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			return false
		}
	}
	return true
}

// List joins JSON values into a list.
func List(elements []string) string { return "[" + strings.Join(elements, ",") + "]" }

// Elements returns the elements of a list.
func Elements(list gjson.Result) []string {
	var elements []string
	for element := range list.Values() {
		elements = append(elements, element.Raw)
	}
	return elements
}

// Next returns the first value in text, which may start with a comma, and what follows it. At the
// end of a list the value does not exist.
func Next(text string) (value gjson.Result, rest string) {
	value = gjson.Get(text, "..0")
	return value, text[value.Index+len(value.Raw):]
}

// Len returns the length of a list.
func Len(list gjson.Result) int { return int(list.Get("#").Int()) }

// UpTo returns the elements of a list, unless there are more than most.
func UpTo(list gjson.Result, most int) (elements []gjson.Result, ok bool) {
	n := Len(list)
	if n > most {
		return nil, false
	}
	elements = make([]gjson.Result, 0, n)
	for element := range list.Values() {
		elements = append(elements, element)
	}
	return elements, true
}

// Object builds an object member by member. The zero value is empty.
type Object struct{ text []byte }

// Add appends a member whose value is JSON.
func (o *Object) Add(name, value string) *Object {
	if len(o.text) == 0 {
		o.text = append(slices.Grow(o.text, 64), '{')
	} else {
		o.text = append(o.text, ',')
	}
	if isPlain(name) {
		o.text = append(append(append(o.text, '"'), name...), '"')
	} else {
		o.text = append(o.text, Quote(name)...)
	}
	o.text = append(append(o.text, ':'), value...)
	return o
}

// Grow makes room for that many more bytes.
func (o *Object) Grow(n int) *Object {
	o.text = slices.Grow(o.text, n)
	return o
}

// IsEmpty reports whether no member has been added.
func (o *Object) IsEmpty() bool { return len(o.text) == 0 }

func (o *Object) String() string {
	if o.IsEmpty() {
		return "{}"
	}
	return string(o.text) + "}"
}

// Member returns an object's member, whatever characters its name holds.
func Member(object gjson.Result, name string) gjson.Result {
	if !object.IsObject() {
		return gjson.Result{}
	}
	for key, value := range object.All() {
		if key.Str == name {
			return value
		}
	}
	return gjson.Result{}
}

// With returns the object with one member replaced in place, or added at the end.
func With(object gjson.Result, name, value string) string {
	var out Object
	found := false
	for key, old := range object.All() {
		if key.Str == name && !found {
			old.Raw, found = value, true
		}
		out.Add(key.Str, old.Raw)
	}
	if !found {
		out.Add(name, value)
	}
	return out.String()
}

// Names returns the names of the objects' members, each once, in order of appearance.
func Names(objects ...gjson.Result) []string {
	var names []string
	seen := map[string]bool{}
	for _, object := range objects {
		if !object.IsObject() {
			continue
		}
		for key := range object.Keys() {
			if !seen[key.Str] {
				seen[key.Str] = true
				names = append(names, key.Str)
			}
		}
	}
	return names
}

// Kind names a value's type for a message: "a list", "text", "null".
func Kind(v gjson.Result) string {
	switch {
	case v.IsObject():
		return "an object"
	case v.IsArray():
		return "a list"
	case v.IsBool():
		return "a boolean"
	case v.Type == gjson.Number:
		return "a number"
	case v.Type == gjson.String:
		return "text"
	}
	return "null"
}

// Merge returns base with the members of over: in place where base has them, else at the end.
func Merge(base, over gjson.Result) string {
	var out Object
	replacements := over.Map()
	for key, value := range base.All() {
		if replacement, ok := replacements[key.Str]; ok {
			value = replacement
			delete(replacements, key.Str)
		}
		out.Add(key.Str, value.Raw)
	}
	for key, value := range over.All() {
		if _, left := replacements[key.Str]; left {
			out.Add(key.Str, value.Raw)
		}
	}
	return out.String()
}

// Without returns the object less the members of those names.
func Without(object gjson.Result, names ...string) string {
	out := new(Object).Grow(len(object.Raw))
	for key, value := range object.All() {
		if !slices.Contains(names, key.Str) {
			out.Add(key.Str, value.Raw)
		}
	}
	return out.String()
}

// Map returns the list with each element replaced by what change makes of it.
func Map(list gjson.Result, change func(gjson.Result) string) string {
	var elements []string
	for element := range list.Values() {
		elements = append(elements, change(element))
	}
	return List(elements)
}
