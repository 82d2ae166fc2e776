package edit

import (
	"maps"
	"reflect"
	"slices"

	"aimpipe/internal/fault"
)

// slot is one key of one table.
type slot struct {
	table any // a pointer to it
	key   string
}

// claim refuses two values for one key, where the order of the steps would decide.
func (e *editor) claim(s *step, table reflect.Value, key string) error {
	at := slot{table.Addr().Interface(), key}
	if other, taken := e.taken[at]; taken && !reflect.DeepEqual(other, s.set[key]) {
		return fault.New(fault.CodeConflict, "%s: two steps give %s different values", s.subject(), key).WithHint("keep one of them")
	}
	e.taken[at] = s.set[key]
	return nil
}

// editAll makes the edits among the steps that match. It finds every table first, so that no
// step sees another's change.
func (e *editor) editAll(match func(*step) bool, find func(*step) (reflect.Value, error)) error {
	edits := func(s *step) bool { return match(s) && !s.adds && !s.Delete }
	var created []*step
	err := e.each(edits, func(s *step) error {
		table, err := find(s)
		if err != nil {
			return err
		}
		if table.Kind() == reflect.Pointer && table.IsNil() {
			table.Set(s.blank().Addr())
			created = append(created, s)
		}
		s.edited = reflect.Indirect(table)
		if s.former == "" {
			s.former = s.values(s.edited)
		}
		for _, key := range slices.Sorted(maps.Keys(s.set)) {
			if err := e.claim(s, s.edited, key); err != nil {
				return err
			}
		}
		return nil
	})
	for _, edit := range []func(*step, reflect.Value) error{e.setKeys, e.drop, e.append} {
		if err == nil {
			err = e.each(edits, func(s *step) error { return edit(s, s.edited) })
		}
	}
	for _, s := range created {
		for _, key := range s.keys {
			if err == nil && key.Required && e.taken[slot{s.edited.Addr().Interface(), key.Name}] == nil {
				err = s.unfit(e.Set(s.edited, key, nil))
			}
		}
	}
	return err
}

func (e *editor) setKeys(s *step, table reflect.Value) error {
	for _, key := range s.keys {
		value, given := s.set[key.Name]
		if _, renamed := s.newName(); !given || renamed && key.Name == "name" {
			continue
		}
		if err := e.Set(table, key, value); err != nil {
			return s.unfit(err)
		}
	}
	return nil
}

func (e *editor) drop(s *step, table reflect.Value) error {
	return editTexts(s, table, s.Drop, func(list []string, key, text string) ([]string, error) {
		i := slices.Index(list, text)
		if i < 0 {
			return nil, fault.New(fault.CodeNotFound, "%s: %s has no %s", s.subject(), key, fault.Quote(text)).WithHint("%s", e.Suggest(text, list, key))
		}
		return slices.Delete(list, i, i+1), nil
	})
}

func (e *editor) append(s *step, table reflect.Value) error {
	return editTexts(s, table, s.Append, func(list []string, key, text string) ([]string, error) {
		if slices.Contains(list, text) {
			return nil, fault.New(fault.CodeConflict, "%s: %s already has %s", s.subject(), key, fault.Quote(text)).WithHint("leave it out")
		}
		return append(list, text), nil
	})
}

func editTexts(s *step, table reflect.Value, texts map[string][]string, edit func(list []string, key, text string) ([]string, error)) (err error) {
	for _, key := range s.keys {
		for _, text := range texts[key.Name] {
			list := key.In(table).Addr().Interface().(*[]string)
			if *list, err = edit(*list, key.Name, text); err != nil {
				return err
			}
		}
	}
	return nil
}
