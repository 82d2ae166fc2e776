package gen

import (
	"fmt"
	"slices"
	"strings"

	"aimpipe/design/internal/model"
)

// record is what the templates of a record's types are filled from.
type record struct {
	model.Record
	// Major is the major version of aimdb-core.
	Major int
}

// Signal is the field that Observable gives, or nil if the record does not implement that.
func (r record) Signal() *model.Field {
	for _, f := range r.Fields {
		if r.Observable != nil && f.Name == r.Observable.SignalField && (model.IsNumber(f.Type) || f.Type == "bool") {
			return &f
		}
	}
	return nil
}

func (r record) settable() []model.Field {
	return slices.DeleteFunc(slices.Clone(r.Fields), func(f model.Field) bool { return !f.Settable })
}

// SetType is Settable::Value, or "" if no field is settable.
func (r record) SetType() string {
	var types []string
	for _, f := range r.settable() {
		types = append(types, f.RustType())
	}
	if len(types) > 1 {
		return "(" + strings.Join(types, ", ") + ")"
	}
	return strings.Join(types, "")
}

// SetsTime reports whether a field takes the timestamp of Settable::set.
func (r record) SetsTime() bool { return r.TimeField() >= 0 && !r.Fields[r.TimeField()].Settable }

// SetFrom is a field's expression in Settable::set.
func (r record) SetFrom(f model.Field) string {
	switch settable := r.settable(); {
	case f.Settable && len(settable) == 1:
		return "value"
	case f.Settable:
		return fmt.Sprint("value.", slices.Index(settable, f))
	case r.SetsTime() && f == r.Fields[r.TimeField()]:
		return "timestamp"
	}
	return "Default::default()"
}
