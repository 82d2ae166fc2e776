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
	if other, taken := e.claimed[at]; taken && !reflect.DeepEqual(other, r.set[key]) {
		return fault.New(fault.CodeConflict, "%s: two steps give %s different values", r.subject(), key).WithHint("keep one of them")
	}
	e.claimed[at] = r.set[key]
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
	for _, edit := range []func(*request) error{(*request).setKeys, (*request).dropTexts, (*request).appendTexts} {
		if err == nil {
			err = e.each(edits, edit)
		}
	}
	// A table that the requests have created, such as [project], must get all its required keys from them.
	for _, r := range created {
		for _, key := range r.keys {
			if err == nil && key.Required && e.claimed[slot{r.edited.Addr().Interface(), key.Name}] == nil {
				err = r.misfit(decoder.Set(r.edited, key, nil))
			}
		}
	}
	return err
}

func (r *request) setKeys() error {
	for _, key := range r.keys {
		value, given := r.set[key.Name]
		if _, renamed := r.newName(); !given || renamed && key.Name == "name" {
			continue
		}
		if err := decoder.Set(r.edited, key, value); err != nil {
			return r.misfit(err)
		}
	}
	return nil
}

func (r *request) dropTexts() error {
	return r.editTexts(r.Drop, func(list []string, key, text string) ([]string, error) {
		i := slices.Index(list, text)
		if i < 0 {
			return nil, fault.New(fault.CodeNotFound, "%s: %s has no %s", r.subject(), key, fault.Quote(text)).WithHint("%s", fault.Suggest(text, list, key))
		}
		return slices.Delete(list, i, i+1), nil
	})
}

func (r *request) appendTexts() error {
	return r.editTexts(r.Append, func(list []string, key, text string) ([]string, error) {
		if slices.Contains(list, text) {
			return nil, fault.New(fault.CodeConflict, "%s: %s already has %s", r.subject(), key, fault.Quote(text)).WithHint("leave it out")
		}
		return append(list, text), nil
	})
}

func (r *request) editTexts(texts map[string][]string, edit func(list []string, key, text string) ([]string, error)) (err error) {
	for _, key := range r.keys {
		for _, text := range texts[key.Name] {
			list := key.In(r.edited).Addr().Interface().(*[]string)
			*list, err = edit(*list, key.Name, text)
			if err != nil {
				return err
			}
		}
	}
	return nil
}
