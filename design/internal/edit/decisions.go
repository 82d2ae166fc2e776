package edit

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/schema"
)

// decisions logs each change that states a reason. They have no timestamps yet.
func (e *editor) decisions() []model.Decision {
	var log []model.Decision
	for _, s := range e.steps {
		if strings.TrimSpace(s.Reason) == "" || s.Table == "decisions" {
			continue
		}
		d := model.Decision{Field: s.own().Name, Alternative: s.former, Reason: s.Reason}
		if s.owner != nil {
			d.Record = nameOf(s.owner.table)
		}
		switch {
		case s.Delete:
			d.Chosen = "removed"
		case s.adds && s.Table == "records":
			d.Field, d.Chosen = "buffer", fmt.Sprint(s.set["buffer"])
		case s.adds && s.nested():
			key, _ := s.keys.NameKey()
			d.Chosen = fmt.Sprint("added ", s.set[key.Name])
		case s.adds:
			d.Chosen = "added"
		case s.nested():
			d.Chosen = strings.TrimSpace(nameOf(s.edited) + " " + strings.Join(s.touched(), ", ") + ": " + s.values(s.edited))
		default:
			d.Field, d.Chosen = strings.Join(s.touched(), ", "), s.values(s.edited)
		}
		log = append(log, d)
	}
	return log
}

// values words what the keys that a step changes hold in table.
func (s *step) values(table reflect.Value) string {
	var values []string
	for _, name := range s.touched() {
		key, _ := s.keys.Key(name)
		values = append(values, brief(key.In(table)))
	}
	return strings.Join(slices.DeleteFunc(values, func(value string) bool { return value == "" }), ", ")
}

func brief(v reflect.Value) string {
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Invalid:
		return ""
	case reflect.Slice:
		items := make([]string, v.Len())
		for i := range items {
			items[i] = brief(v.Index(i))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case reflect.Struct:
		return cmp.Or(nameOf(v), schema.Of(v.Type())[0].In(v).String())
	}
	return fmt.Sprint(v)
}
