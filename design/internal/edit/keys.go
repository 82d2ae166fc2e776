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
func (e *editor) claim(r *request, table reflect.Value, key string) error {
	at := slot{table.Addr().Interface(), key}
	if other, taken := e.taken[at]; taken && !reflect.DeepEqual(other, r.set[key]) {
		return fault.New(fault.CodeConflict, "%s: two steps give %s different values", r.subject(), key).WithHint("keep one of them")
	}
	e.taken[at] = r.set[key]
	return nil
}

// editAll makes the edits among the steps that match. It finds every table first, so that no
// step sees another's change.
func (e *editor) editAll(match func(*request) bool, find func(*request) (reflect.Value, error)) error {
	edits := func(r *request) bool { return match(r) && !r.adds && !r.Delete }
	var created []*request
	err := e.each(edits, func(r *request) error {
		table, err := find(r)
		if err != nil {
			return err
		}
		if table.Kind() == reflect.Pointer && table.IsNil() {
			table.Set(r.blank().Addr())
			created = append(created, r)
		}
		r.edited = reflect.Indirect(table)
		if r.previous == "" {
			r.previous = r.values(r.edited)
		}
		for _, key := range slices.Sorted(maps.Keys(r.set)) {
			if err := e.claim(r, r.edited, key); err != nil {
				return err
			}
		}
		return nil
	})
	for _, edit := range []func(*request, reflect.Value) error{e.setKeys, e.drop, e.append} {
		if err == nil {
			err = e.each(edits, func(r *request) error { return edit(r, r.edited) })
		}
	}
	for _, r := range created {
		for _, key := range r.keys {
			if err == nil && key.Required && e.taken[slot{r.edited.Addr().Interface(), key.Name}] == nil {
				err = r.misfit(e.Set(r.edited, key, nil))
			}
		}
	}
	return err
}

func (e *editor) setKeys(r *request, table reflect.Value) error {
	for _, key := range r.keys {
		value, given := r.set[key.Name]
		if _, renamed := r.newName(); !given || renamed && key.Name == "name" {
			continue
		}
		if err := e.Set(table, key, value); err != nil {
			return r.misfit(err)
		}
	}
	return nil
}

func (e *editor) drop(r *request, table reflect.Value) error {
	return editTexts(r, table, r.Drop, func(list []string, key, text string) ([]string, error) {
		i := slices.Index(list, text)
		if i < 0 {
			return nil, fault.New(fault.CodeNotFound, "%s: %s has no %s", r.subject(), key, fault.Quote(text)).WithHint("%s", e.Suggest(text, list, key))
		}
		return slices.Delete(list, i, i+1), nil
	})
}

func (e *editor) append(r *request, table reflect.Value) error {
	return editTexts(r, table, r.Append, func(list []string, key, text string) ([]string, error) {
		if slices.Contains(list, text) {
			return nil, fault.New(fault.CodeConflict, "%s: %s already has %s", r.subject(), key, fault.Quote(text)).WithHint("leave it out")
		}
		return append(list, text), nil
	})
}

func editTexts(r *request, table reflect.Value, texts map[string][]string, edit func(list []string, key, text string) ([]string, error)) (err error) {
	for _, key := range r.keys {
		for _, text := range texts[key.Name] {
			list := key.In(table).Addr().Interface().(*[]string)
			if *list, err = edit(*list, key.Name, text); err != nil {
				return err
			}
		}
	}
	return nil
}
