// Package rows defines, for the steps and for the ops alike, what the rows of a result are, how a
// path leads to a field, what an entry of an each is, and how two values compare.
package rows

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
)

// Kind says where the rows of a value are. It comes from what made the value, never from its data.
// A nil Kind is that of a value which no step gave as its result, such as a literal.
type Kind struct {
	Rows    string // the member that the op declares as its rows
	Element *Kind  // of a list's elements
	Result  *Kind  // of an entry's result
}

// Each returns the kind of an each whose runs give results of that kind.
func Each(run *Kind) *Kind { return &Kind{Element: &Kind{Result: run}} }

// Item returns the kind of the elements.
func (k *Kind) Item() *Kind {
	if k == nil {
		return nil
	}
	return k.Element
}

// At returns the kind of what the path leads to.
func (k *Kind) At(p Path) *Kind {
	switch {
	case k == nil || len(p) == 0:
		return k
	case slices.ContainsFunc(p, func(s segment) bool { return s.piped }):
		return nil
	case p[0].kind == every || p[0].kind == allMatches:
		return &Kind{Element: k.Element.At(p[1:])}
	case p[0].kind == firstMatch || isIndex(p[0].name):
		return k.Element.At(p[1:])
	case p[0].name == "result":
		return k.Result.At(p[1:])
	}
	return nil
}

// List returns the rows of a value as a list, unless the value is itself one row. A value of no
// kind may be a copy of a result, so known has the names under which the ops keep their rows.
func (k *Kind) List(value gjson.Result, known []string) (list gjson.Result, ok bool) {
	if value.IsArray() {
		return value, true
	}
	if k != nil {
		known = []string{k.Rows}
	}
	for _, name := range known {
		if list := rawjson.Member(value, name); name != "" && list.IsArray() {
			return list, true
		}
	}
	return gjson.Result{}, false
}

type kindsKey struct{}

// WithKinds tells an op the kinds of its params, by the names under which they were written.
func WithKinds(ctx context.Context, kinds map[string]*Kind) context.Context {
	return context.WithValue(ctx, kindsKey{}, kinds)
}

// KindOfParam returns the kind of the param that has one of those names.
func KindOfParam(ctx context.Context, names ...string) *Kind {
	kinds, _ := ctx.Value(kindsKey{}).(map[string]*Kind)
	for _, name := range names {
		if kinds[name] != nil {
			return kinds[name]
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
