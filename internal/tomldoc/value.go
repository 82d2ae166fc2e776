package tomldoc

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Kind tells values apart.
type Kind int

// The kinds of a [Value].
const (
	Scalar Kind = iota
	List
	Table
)

// Value is the part of a document that its editor knows. Nil is a key that is not set.
type Value struct {
	Kind    Kind
	Literal string   // a Scalar, as TOML 1.0
	Items   []*Value // of a List
	Keys    []Key    // of a Table
	// Origin is the position, from 1, that a Table in a List had before the edit. It is 0 or less for a new one.
	Origin int
	// Default marks a value that means the same when its key is left out.
	Default bool
	// Inline has a new Table written in braces, and not under a header.
	Inline bool
	// Source, if set, is how a new Table is written under headers: see [Document.Source].
	Source string
}

// Key is a member of a table.
type Key struct {
	Name  string
	Value *Value
}

var bareKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// assignment spells the key with its value on one line.
func (k Key) assignment() string {
	if bareKey.MatchString(k.Name) {
		return k.Name + " = " + k.Value.String()
	}
	return Quote(k.Name) + " = " + k.Value.String()
}

// member is the value of a table's key, or nil.
func (v *Value) member(name string) *Value {
	if i := slices.IndexFunc(v.Keys, func(k Key) bool { return k.Name == name }); i >= 0 {
		return v.Keys[i].Value
	}
	return nil
}

// Equal reports whether v and other hold the same, whatever their origins.
func (v *Value) Equal(other *Value) bool {
	if v == nil || other == nil {
		return v == other
	}
	return v.Literal == other.Literal && slices.EqualFunc(v.Items, other.Items, (*Value).Equal) &&
		slices.EqualFunc(v.Keys, other.Keys, func(a, b Key) bool { return a.Name == b.Name && a.Value.Equal(b.Value) })
}

// Quote is text as a TOML 1.0 basic string. What cannot be seen, such as a bidi control, is escaped.
func Quote(text string) string {
	var literal strings.Builder
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			literal.WriteString(`\` + string(r))
		case r == '\n':
			literal.WriteString(`\n`)
		case unicode.IsPrint(r):
			literal.WriteRune(r)
		default:
			fmt.Fprintf(&literal, `\U%08X`, r)
		}
	}
	return `"` + literal.String() + `"`
}

func (v *Value) written() bool { return v != nil && !v.Default }

// takesHeaders reports whether v is a table or a list of them.
func (v *Value) takesHeaders() bool {
	return v.Kind == Table && !v.Inline || len(v.Items) > 0 && v.Items[0].Kind == Table
}

// String spells the value on one line.
func (v *Value) String() string {
	var parts []string
	for _, item := range v.Items {
		parts = append(parts, item.String())
	}
	for _, key := range v.Keys {
		if key.Value.written() {
			parts = append(parts, key.assignment())
		}
	}
	switch v.Kind {
	case List:
		return "[" + strings.Join(parts, ", ") + "]"
	case Table:
		return "{ " + strings.Join(parts, ", ") + " }"
	}
	return v.Literal
}

// sections spells a table, or a list of them, under headers. Each section follows a blank line.
func (v *Value) sections(path, newline string) string {
	var text strings.Builder
	v.writeSections(&text, "["+path+"]", path, newline)
	return text.String()
}

func (v *Value) writeSections(text *strings.Builder, header, path, newline string) {
	if v.Kind == List {
		for _, item := range v.Items {
			item.writeSections(text, "[["+path+"]]", path, newline)
		}
		return
	}
	if v.Source != "" {
		text.WriteString(newline + v.Source)
		return
	}
	text.WriteString(newline + header + newline)
	for _, key := range v.Keys {
		if key.Value.written() && !key.Value.takesHeaders() {
			text.WriteString(key.assignment() + newline)
		}
	}
	for _, key := range v.Keys {
		if key.Value.written() && key.Value.takesHeaders() {
			text.WriteString(key.Value.sections(path+"."+key.Name, newline))
		}
	}
}

// origins gives each item of after the index in before that it comes from, or -1.
// A scalar comes from its equal, or else from one at its position that is gone.
func origins(before, after []*Value) []int {
	unused := map[string][]int{}
	for i, item := range before {
		if item.Kind == Scalar {
			unused[item.Literal] = append(unused[item.Literal], i)
		}
	}
	from, used := make([]int, len(after)), make([]bool, len(before))
	for i, item := range after {
		from[i] = item.Origin - 1
		if same := unused[item.Literal]; len(same) > 0 {
			from[i] = same[0]
			used[same[0]] = true
			unused[item.Literal] = same[1:]
		}
	}
	for i, item := range after[:min(len(before), len(after))] {
		if item.Kind == Scalar && from[i] < 0 && !used[i] {
			from[i] = i
		}
	}
	return from
}

// staying picks the most origins that are already in order, so that the fewest items move.
// That is the longest increasing subsequence of from.
func staying(from []int) map[int]bool {
	var tails []int // the last origin of the best run of each length
	previous := map[int]int{}
	for _, origin := range from {
		if origin < 0 {
			continue
		}
		length, _ := slices.BinarySearch(tails, origin)
		if length == len(tails) {
			tails = append(tails, 0)
		}
		tails[length], previous[origin] = origin, -1
		if length > 0 {
			previous[origin] = tails[length-1]
		}
	}
	stay := map[int]bool{}
	if len(tails) > 0 {
		for origin := tails[len(tails)-1]; origin >= 0; origin = previous[origin] {
			stay[origin] = true
		}
	}
	return stay
}
