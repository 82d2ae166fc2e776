package ref

import (
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
)

// Template is JSON with references in place of some of its strings.
type Template struct {
	Refs []Ref
	// text[i] comes before Refs[i], and the last one after them all.
	text []string
	// whole has the references that are a top-level member's whole value, or under "" the template's.
	whole map[string]Ref
}

// MayHoldOne reports whether JSON has a $, or an escape that could be one.
func MayHoldOne(text string) bool {
	return strings.Contains(text, "$") || strings.Contains(text, `\u0024`)
}

// NewTemplate finds the references in compact JSON. The values of the top-level members for
// which verbatim is true are left alone.
func NewTemplate(value gjson.Result, known, verbatim func(name string) bool) (*Template, *fault.Error) {
	if !MayHoldOne(value.Raw) {
		return &Template{text: []string{value.Raw}}, nil
	}
	b := builder{known: known}
	if err := b.add(value, verbatim); err != nil {
		return nil, err
	}
	b.template.whole = map[string]Ref{}
	for key, member := range value.All() { // of text, it gives the text with an empty key
		if r, _ := Parse(member.Str, known); r != nil && !value.IsArray() && (verbatim == nil || !verbatim(key.Str)) {
			b.template.whole[key.Str] = *r
		}
	}
	b.template.text = append(b.template.text, b.pending.String())
	return &b.template, nil
}

// Layouts returns the layout of each top-level member that is a reference; if the whole template is
// one, its layout is under "". of gives the layout of a $name.
func (t *Template) Layouts(of func(name string) *rows.Layout) map[string]*rows.Layout {
	layouts := make(map[string]*rows.Layout, len(t.whole))
	for member, r := range t.whole {
		layouts[member] = of(r.Name).At(r.Path)
	}
	return layouts
}

type builder struct {
	template Template
	pending  strings.Builder
	known    func(string) bool
}

func (b *builder) add(value gjson.Result, verbatim func(string) bool) *fault.Error {
	if value.Type == gjson.String {
		return b.addString(value)
	}
	if value.Type != gjson.JSON {
		b.pending.WriteString(value.Raw)
		return nil
	}
	b.pending.WriteByte(value.Raw[0])
	separator, isObject := "", value.IsObject()
	for key, child := range value.All() {
		b.pending.WriteString(separator)
		separator = ","
		if isObject {
			b.pending.WriteString(key.Raw + ":")
		}
		if isObject && verbatim != nil && verbatim(key.Str) {
			b.pending.WriteString(child.Raw)
		} else if err := b.add(child, nil); err != nil {
			return err
		}
	}
	b.pending.WriteByte(value.Raw[len(value.Raw)-1])
	return nil
}

func (b *builder) addString(value gjson.Result) *fault.Error {
	if text, escaped := unescape(value.Str); escaped {
		b.pending.WriteString(rawjson.Quote(text))
		return nil
	}
	r, err := Parse(value.Str, b.known)
	if r == nil {
		b.pending.WriteString(value.Raw)
		return err
	}
	b.template.Refs = append(b.template.Refs, *r)
	b.template.text = append(b.template.text, b.pending.String())
	b.pending.Reset()
	return nil
}

// Fill puts each reference's value in its place, and refuses to grow past limit bytes.
// What it puts there is never scanned again.
func (t *Template) Fill(scope Scope, limit int) (gjson.Result, *fault.Error) {
	if len(t.Refs) == 0 {
		return gjson.Parse(t.text[0]), nil
	}
	if len(t.Refs) == 1 && t.text[0] == "" {
		return t.Refs[0].Resolve(scope)
	}
	var copies memory.Account
	defer copies.ReleaseAll()
	parts, size := make([]string, 0, 2*len(t.Refs)+1), 0
	for i, r := range t.Refs {
		value, err := r.Resolve(scope)
		if err != nil {
			return gjson.Result{}, err
		}
		size += len(value.Raw)
		if size > limit {
			return gjson.Result{}, fault.New(fault.CodeLimit, "the references add up to more than the limit of %d MiB", limit>>20).
				WithHint("refer to a part of the result, or narrow it with where, top or select")
		}
		if copies.Reserve(len(value.Raw)) != nil {
			return gjson.Result{}, memory.Full()
		}
		parts = append(parts, t.text[i], value.Raw)
	}
	return gjson.Parse(strings.Join(append(parts, t.text[len(t.Refs)]), "")), nil
}
