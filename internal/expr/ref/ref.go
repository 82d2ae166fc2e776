// Package ref reads references such as $prev.0.record_key, and puts their values into params.
package ref

import (
	"context"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rows"
)

// Item is the name of the element of an each.
const Item = "item"

// Ref is a name and a path into its value.
type Ref struct {
	Name string // without the $
	Path rows.Path
}

func (r Ref) String() string { return "$" + r.Name + r.Path.String() }

// Scope gives the value of a $name. Names are checked before a step runs, so there always is one.
type Scope func(name string) gjson.Result

type scopeKey struct{}

// WithScope returns the context of a step, in which its conditions find what they refer to.
func WithScope(ctx context.Context, scope Scope) context.Context {
	return context.WithValue(ctx, scopeKey{}, scope)
}

// ScopeOf returns what [WithScope] was given, or nil outside a step.
func ScopeOf(ctx context.Context) Scope {
	scope, _ := ctx.Value(scopeKey{}).(Scope)
	return scope
}

// Resolve follows the reference. What it cannot find is an error that shows what is there.
func (r Ref) Resolve(scope Scope) (gjson.Result, *fault.Error) {
	return r.Path.Resolve(scope(r.Name), "$"+r.Name)
}

// Parse reads a whole string of params. It returns nil for plain text. known tells the names
// in use, so that "$prev + 1" is refused while "$HOME/bin" stays text.
func Parse(s string, known func(name string) bool) (*Ref, *fault.Error) {
	rest, dollar := strings.CutPrefix(s, "$")
	n := rows.NameLen(rest)
	if !dollar || n == 0 {
		return nil, nil
	}
	name, rest := rest[:n], rest[n:]
	hasPath := rest == "" || strings.ContainsAny(rest[:1], ".[|") || strings.HasPrefix(rest, "?.")
	if !hasPath && !known(name) {
		return nil, nil
	}
	path, err := rows.ParsePath(rest, s)
	if err != nil {
		return nil, err
	}
	return &Ref{name, path}, nil
}

// Scan reads the reference at the start of an expression's source, and returns what follows it.
func Scan(source string) (Ref, string, *fault.Error) {
	n := 1 + rows.NameLen(source[1:])
	path, rest, err := rows.ScanPath(source[n:], source)
	return Ref{source[1:n], path}, rest, err
}

// unescape turns $$name into $name, and reports whether s was such an escape.
func unescape(s string) (string, bool) {
	if strings.HasPrefix(s, "$$") && rows.NameLen(strings.TrimLeft(s, "$")) > 0 {
		return s[1:], true
	}
	return s, false
}
