// Package edit applies a set of changes to a design. The order of the changes does not matter.
package edit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"aimpipe/design/internal/model"
	"aimpipe/internal/fault"
	"aimpipe/internal/schema"
)

// Change edits, adds or deletes one table of state.toml.
type Change struct {
	// Type says what sort of change this is, such as add_record. It is a label and has no effect.
	Type string `json:"change_type"`
	// Reason, if given, is logged in [[decisions]].
	Reason string `json:"description,omitempty"`

	// Step is the number of the request that asks for the change. An error about the change carries it.
	Step int `json:"-"`

	// Table is the table's header, such as "project", "records" or "records.fields".
	Table string `json:"table"`
	// Name picks the record, task or binary. Item picks a table within it, by its name, url, record
	// or protocol. Index picks by position in the file instead: in the innermost list if Name is
	// given. If nothing picks from the list that Table names, the change adds to it.
	Name  *string `json:"name,omitempty"`
	Item  *string `json:"item,omitempty"`
	Index *int    `json:"index,omitempty"`

	// Set is a JSON object of keys and their new values. Null removes a key, as Remove does.
	Set    json.RawMessage `json:"set,omitempty"`
	Remove []string        `json:"remove,omitempty"`
	// Append and Drop change single items of the lists of text that they name.
	Append map[string][]string `json:"append,omitempty"`
	Drop   map[string][]string `json:"drop,omitempty"`

	// Replace lets a new record, task or binary take the place of the one of its name.
	Replace bool `json:"replace,omitempty"`
	// Delete removes the table, and with Cascade what refers to it too.
	Delete  bool `json:"delete,omitempty"`
	Cascade bool `json:"cascade,omitempty"`
}

// request is a change that has been read.
type request struct {
	Change
	outer, inner *schema.Field // inner is nil for a table at the top of the file
	keys         schema.Fields
	set          map[string]any // with nil for each key to remove
	adds         bool
	owner        *entry        // the outer table, once found
	edited       reflect.Value // the table whose keys it changes
	previous     string        // what the edited keys held
}

// attribute marks err as being about the change.
func (c Change) attribute(err error) error {
	if e, ok := errors.AsType[*fault.Error](err); ok {
		e.Origin = c.Step
	}
	return err
}

func (r *request) nested() bool { return r.inner != nil }

// own is the key of the very table that the request is about.
func (r *request) own() *schema.Field {
	if r.nested() {
		return r.inner
	}
	return r.outer
}

func isList(key *schema.Field) bool { return key.Type.Kind() == reflect.Slice }

// noun is what one table of that key is called.
func noun(key *schema.Field) string {
	if key.Name == "binaries" {
		return "binary"
	}
	return strings.TrimSuffix(key.Name, "s")
}

// paths finds the keys that lead to each table, by its header.
func paths() map[string][2]*schema.Field {
	all := map[string][2]*schema.Field{}
	for _, outer := range schema.FieldsOf(reflect.TypeFor[model.State]()) {
		all[outer.Name] = [2]*schema.Field{outer}
		for _, inner := range schema.FieldsOf(outer.Type) {
			if schema.FieldsOf(inner.Type) != nil {
				all[outer.Name+"."+inner.Name] = [2]*schema.Field{outer, inner}
			}
		}
	}
	return all
}

func parse(change Change) (*request, error) {
	all := paths()
	path, known := all[change.Table]
	if !known {
		return nil, fault.Invalid("state.toml has no table %s", fault.Quote(change.Table)).
			WithHint("%s", fault.Suggest(change.Table, slices.Sorted(maps.Keys(all)), "tables"))
	}
	r := &request{Change: change, outer: path[0], inner: path[1]}
	r.keys = schema.FieldsOf(r.own().Type)
	if len(change.Set) > 0 {
		reader := json.NewDecoder(bytes.NewReader(change.Set))
		reader.UseNumber()
		if reader.Decode(&r.set) != nil {
			return nil, r.invalid("set must be an object").WithHint(`write it as {"key": value}`)
		}
	}
	if r.set == nil {
		r.set = map[string]any{}
	}
	for _, name := range change.Remove {
		if r.set[name] != nil {
			return nil, r.invalid("%s is both set and removed", fault.Quote(name)).WithHint("do one of the two")
		}
		r.set[name] = nil
	}
	for _, name := range r.touched() {
		key, err := decoder.Lookup(r.keys, name)
		if err != nil {
			return nil, r.misfit(err)
		}
		if (r.Append[name] != nil || r.Drop[name] != nil) && key.Type != reflect.TypeFor[[]string]() {
			return nil, r.invalid("append and drop act on lists of text, and %s is none", name).
				WithHint("use set; to add one table to a list, name that list as the table, such as records.fields")
		}
	}
	return r, r.checkSelectors()
}

// touched lists the keys that the request changes.
func (r *request) touched() []string {
	names := slices.Concat(slices.Collect(maps.Keys(r.set)), slices.Collect(maps.Keys(r.Append)), slices.Collect(maps.Keys(r.Drop)))
	slices.Sort(names)
	return slices.Compact(names)
}

// checkSelectors refuses selectors that would be ignored, and decides whether the request adds.
func (r *request) checkSelectors() error {
	named := schema.FieldsOf(r.outer.Type).NameField() != nil
	named = named && isList(r.outer)
	picked := r.Index != nil || r.Item != nil || r.Name != nil && !r.nested()
	r.adds = isList(r.own()) && !picked
	switch {
	case r.Name != nil && !named:
		return r.invalid("its tables have no names").WithHint("leave out name; a decision is picked by index")
	case r.nested() && r.Name == nil:
		return r.invalid("name is missing").WithHint("give the name of the %s", noun(r.outer))
	case r.Item != nil && (!r.nested() || !isList(r.inner)):
		return r.invalid("it has no items").WithHint("leave out item, or name a list such as records.fields as the table")
	case r.Index != nil && (!isList(r.own()) || r.Item != nil || r.Name != nil && !r.nested()):
		return r.invalid("index has nothing to pick").WithHint("pick one table of a list, either by index or by name")
	case r.Delete && r.own().Required:
		return r.invalid("it cannot be deleted").WithHint("every state.toml has one")
	case r.Delete && (r.adds || len(r.touched()) > 0):
		return r.invalid("delete takes one table and no keys").WithHint("pick it with name, item or index; to remove keys, use remove without delete")
	case !r.Delete && len(r.touched()) == 0:
		return r.invalid("nothing to change").WithHint("give set, remove, append, drop or delete")
	case r.adds && len(r.Append)+len(r.Drop) > 0:
		return r.invalid("no table is picked").WithHint("pick one with name, item or index")
	}
	return nil
}

// subject names the request's table in a message.
func (r *request) subject() string {
	name, _ := r.set["name"].(string)
	switch {
	case r.Name != nil && r.nested():
		return fmt.Sprintf("%s of %s %s", noun(r.inner), noun(r.outer), fault.Quote(*r.Name))
	case r.Name != nil:
		return noun(r.outer) + " " + fault.Quote(*r.Name)
	case r.adds && name != "":
		return noun(r.outer) + " " + fault.Quote(name)
	}
	return r.Table
}

func (r *request) invalid(format string, args ...any) *fault.Error {
	return fault.Invalid("%s: %s", r.subject(), fmt.Sprintf(format, args...))
}

// misfit words a value that does not fit its key, if there is one.
func (r *request) misfit(err *schema.Error) error {
	if err == nil {
		return nil
	}
	fix := err.Fix
	if r.adds && len(err.Path) == 0 && err.Missing != nil {
		fix = "a new one is added, and " + fix + "; to edit one that is there, pick it with name, item or index"
	}
	return r.invalid("%s %s", cmp.Or(err.Location(), "it"), err.Cause).WithHint("%s", fix)
}
