// Package rows defines, for the steps and for the ops alike, what the rows of a result are, how a
// path leads to a field, what an entry of an each is, and how two values compare.
package rows

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
)

// Layout says where the rows of a value are. It comes from what made the value, never from its data.
// A nil Layout is that of a value which no step gave as its result, such as a literal.
type Layout struct {
	Rows    string  // the member that the op declares as its rows
	element *Layout // of a list's elements
	Result  *Layout // of an entry's result
}

// Each returns the layout of an each whose runs give results of that layout.
func Each(run *Layout) *Layout { return &Layout{element: &Layout{Result: run}} }

// Item returns the layout of the elements.
func (l *Layout) Item() *Layout {
	if l == nil {
		return nil
	}
	return l.element
}

// At returns the layout of what the path leads to.
func (l *Layout) At(p Path) *Layout {
	switch {
	case l == nil || len(p) == 0:
		return l
	case slices.ContainsFunc(p, func(s segment) bool { return s.piped }):
		return nil
	case p[0].kind == every || p[0].kind == allMatches:
		return &Layout{element: l.element.At(p[1:])}
	case p[0].kind == firstMatch || isIndex(p[0].name):
		return l.element.At(p[1:])
	case p[0].name == "result":
		return l.Result.At(p[1:])
	}
	return nil
}

// List returns the rows of a value as a list, unless the value is itself one row. A value of no
// layout may be a copy of a result, so known has the names under which the ops keep their rows.
func (l *Layout) List(value gjson.Result, known []string) (list gjson.Result, ok bool) {
	if value.IsArray() {
		return value, true
	}
	if l != nil {
		known = []string{l.Rows}
	}
	for _, name := range known {
		if list := rawjson.Member(value, name); name != "" && list.IsArray() {
			return list, true
		}
	}
	return gjson.Result{}, false
}

type layoutsKey struct{}

// WithLayouts tells an op the layouts of its params, by the names under which they were written.
func WithLayouts(ctx context.Context, layouts map[string]*Layout) context.Context {
	return context.WithValue(ctx, layoutsKey{}, layouts)
}

// LayoutOfParam returns the layout of the param that has one of those names.
func LayoutOfParam(ctx context.Context, names ...string) *Layout {
	layouts, _ := ctx.Value(layoutsKey{}).(map[string]*Layout)
	for _, name := range names {
		if layouts[name] != nil {
			return layouts[name]
		}
	}
	return nil
}

// Entry is what an each gives for one element. Item and Result are JSON, and Label is text.
type Entry struct{ Item, Label, Result string }

// IsEntryField reports whether an entry has a field of that name.
func IsEntryField(name string) bool { return name == "item" || name == "label" || name == "result" }

// AsEntry reads a row that has the fields of an entry, and no others.
func AsEntry(row gjson.Result) (e Entry, ok bool) {
	for key, value := range row.All() {
		switch key.Str {
		case "item":
			e.Item = value.Raw
		case "label":
			e.Label = value.Str
		case "result":
			e.Result = value.Raw
		default:
			return Entry{}, false
		}
	}
	return e, e.Result != "" && (e.Item != "" || e.Label != "")
}
