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
	"aimpipe/design/internal/schema"
	"aimpipe/internal/fault"
)

// Change edits, adds or deletes one table of state.toml.
type Change struct {
	// Type says what sort of change this is, such as add_record. It is a label and has no effect.
	Type string `json:"change_type"`
	// Reason, if given, is logged in [[decisions]].
	Reason string `json:"description,omitempty"`

	// Origin is any number by which the caller knows the change. An error about it carries it too.
	Origin int `json:"-"`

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

// step is a change that has been read.
type step struct {
	Change
	outer, inner schema.Key // inner has no name for a table at the top of the file
	keys         schema.Table
	set          map[string]any // with nil for each key to remove
	adds         bool
	owner        *entry        // the outer table, once found
	edited       reflect.Value // the table whose keys it changes
	former       string        // what the edited keys held
}

// blame marks err as being about the change.
func (c Change) blame(err error) error {
	if e, ok := errors.AsType[*fault.Error](err); ok {
		e.Origin = c.Origin
	}
	return err
}

func (s *step) nested() bool { return s.inner.Name != "" }

func (s *step) own() schema.Key {
	if s.nested() {
		return s.inner
	}
	return s.outer
}

func isList(key schema.Key) bool { return key.Type.Kind() == reflect.Slice }

// noun is what one table of that key is called.
func noun(key schema.Key) string {
	if key.Name == "binaries" {
		return "binary"
	}
	return strings.TrimSuffix(key.Name, "s")
}

// paths finds the keys that lead to each table, by its header.
func paths() map[string][2]schema.Key {
	all := map[string][2]schema.Key{}
	for _, outer := range schema.Of(reflect.TypeFor[model.State]()) {
		all[outer.Name] = [2]schema.Key{outer}
		for _, inner := range schema.Of(outer.Type) {
			if schema.Of(inner.Type) != nil {
				all[outer.Name+"."+inner.Name] = [2]schema.Key{outer, inner}
			}
		}
	}
	return all
}

func (e *editor) read(change Change) (*step, error) {
	path, known := e.paths[change.Table]
	if !known {
		return nil, fault.Invalid("state.toml has no table %s", fault.Quote(change.Table)).
			WithHint("%s", e.Suggest(change.Table, slices.Sorted(maps.Keys(e.paths)), "tables"))
	}
	s := &step{Change: change, outer: path[0], inner: path[1]}
	s.keys = schema.Of(s.own().Type)
	if len(change.Set) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(change.Set))
		decoder.UseNumber()
		if decoder.Decode(&s.set) != nil {
			return nil, s.invalid("set must be an object").WithHint(`write it as {"key": value}`)
		}
	}
	if s.set == nil {
		s.set = map[string]any{}
	}
	for _, name := range change.Remove {
		if s.set[name] != nil {
			return nil, s.invalid("%s is both set and removed", fault.Quote(name)).WithHint("do one of the two")
		}
		s.set[name] = nil
	}
	for _, name := range s.touched() {
		key, err := e.Lookup(s.keys, name)
		if err != nil {
			return nil, s.unfit(err)
		}
		if (s.Append[name] != nil || s.Drop[name] != nil) && key.Type != reflect.TypeFor[[]string]() {
			return nil, s.invalid("append and drop act on lists of text, and %s is none", name).
				WithHint("use set; to add one table to a list, name that list as the table, such as records.fields")
		}
	}
	return s, s.checkAim()
}

// touched lists the keys that the step changes.
func (s *step) touched() []string {
	names := slices.Concat(slices.Collect(maps.Keys(s.set)), slices.Collect(maps.Keys(s.Append)), slices.Collect(maps.Keys(s.Drop)))
	slices.Sort(names)
	return slices.Compact(names)
}

// checkAim refuses selectors that would be ignored, and decides whether the step adds.
func (s *step) checkAim() error {
	_, named := schema.Of(s.outer.Type).NameKey()
	named = named && isList(s.outer)
	picked := s.Index != nil || s.Item != nil || s.Name != nil && !s.nested()
	s.adds = isList(s.own()) && !picked
	switch {
	case s.Name != nil && !named:
		return s.invalid("its tables have no names").WithHint("leave out name; a decision is picked by index")
	case s.nested() && s.Name == nil:
		return s.invalid("name is missing").WithHint("give the name of the %s", noun(s.outer))
	case s.Item != nil && (!s.nested() || !isList(s.inner)):
		return s.invalid("it has no items").WithHint("leave out item, or name a list such as records.fields as the table")
	case s.Index != nil && (!isList(s.own()) || s.Item != nil || s.Name != nil && !s.nested()):
		return s.invalid("index has nothing to pick").WithHint("pick one table of a list, either by index or by name")
	case s.Delete && s.own().Required:
		return s.invalid("it cannot be deleted").WithHint("every state.toml has one")
	case s.Delete && (s.adds || len(s.touched()) > 0):
		return s.invalid("delete takes one table and no keys").WithHint("pick it with name, item or index; to remove keys, use remove without delete")
	case !s.Delete && len(s.touched()) == 0:
		return s.invalid("nothing to change").WithHint("give set, remove, append, drop or delete")
	case s.adds && len(s.Append)+len(s.Drop) > 0:
		return s.invalid("no table is picked").WithHint("pick one with name, item or index")
	}
	return nil
}

// subject names the step's table in a message.
func (s *step) subject() string {
	name, _ := s.set["name"].(string)
	switch {
	case s.Name != nil && s.nested():
		return fmt.Sprintf("%s of %s %s", noun(s.inner), noun(s.outer), fault.Quote(*s.Name))
	case s.Name != nil:
		return noun(s.outer) + " " + fault.Quote(*s.Name)
	case s.adds && name != "":
		return noun(s.outer) + " " + fault.Quote(name)
	}
	return s.Table
}

func (s *step) invalid(format string, args ...any) *fault.Error {
	return fault.Invalid("%s: %s", s.subject(), fmt.Sprintf(format, args...))
}

func (s *step) unfit(err *schema.Error) error {
	if err == nil {
		return nil
	}
	fix := err.Fix
	if s.adds && len(err.Path) == 0 && strings.HasPrefix(err.Cause, "lacks") {
		fix = "a new one is added, and " + fix + "; to edit one that is there, pick it with name, item or index"
	}
	return s.invalid("%s %s", cmp.Or(err.Location(), "it"), err.Cause).WithHint("%s", fix)
}
