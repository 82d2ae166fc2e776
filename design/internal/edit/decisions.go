package edit

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"aimpipe/design/internal/model"
	"aimpipe/internal/schema"
)

// decisions logs each change that states a reason. They have no timestamps yet.
func (e *editor) decisions() []model.Decision {
	var log []model.Decision
	for _, r := range e.requests {
		if strings.TrimSpace(r.Reason) == "" || r.Table == "decisions" {
			continue
		}
		d := model.Decision{Field: r.own().Name, Alternative: r.previous, Reason: r.Reason}
		if r.owner != nil {
			d.Record = nameOf(r.owner.table)
		}
		switch {
		case r.Delete:
			d.Chosen = "removed"
		case r.adds && r.Table == "records":
			d.Field, d.Chosen = "buffer", fmt.Sprint(r.set["buffer"])
		case r.adds && r.nested():
			key := r.keys.NameField()
			d.Chosen = fmt.Sprint("added ", r.set[key.Name])
		case r.adds:
			d.Chosen = "added"
		case r.nested():
			d.Chosen = strings.TrimSpace(nameOf(r.edited) + " " + strings.Join(r.touched(), ", ") + ": " + r.values(r.edited))
		default:
			d.Field, d.Chosen = strings.Join(r.touched(), ", "), r.values(r.edited)
		}
		log = append(log, d)
	}
	return log
}

// values words what the keys that a step changes hold in table.
func (r *request) values(table reflect.Value) string {
	var values []string
	for _, name := range r.touched() {
		key := r.keys.Find(name)
		values = append(values, brief(key.In(table)))
	}
	return strings.Join(slices.DeleteFunc(values, func(value string) bool { return value == "" }), ", ")
}

func brief(v reflect.Value) string {
	v = reflect.Indirect(v)
	switch v.Kind() {
	case reflect.Invalid:
		return ""
	case reflect.Slice:
		items := make([]string, v.Len())
		for i := range items {
			items[i] = brief(v.Index(i))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case reflect.Map:
		return strings.TrimPrefix(fmt.Sprint(v), "map")
	case reflect.Struct:
		return cmp.Or(nameOf(v), schema.FieldsOf(v.Type())[0].In(v).String())
	}
	return fmt.Sprint(v)
}
