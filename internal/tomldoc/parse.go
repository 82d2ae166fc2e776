// Package tomldoc edits a TOML document by splicing bytes, so that all else stays as it was written.
//
// [Decode] notes where each value stands in the text. [Document.Patch] is given the values before and
// after an edit, and replaces only the bytes of those that differ.
package tomldoc

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/BurntSushi/toml"
	"github.com/pelletier/go-toml/v2/unstable"
)

// maxDepth bounds nesting, which costs decoders quadratic time and memory.
const maxDepth = 64

const bom = "\ufeff"

// Document is where each key and table of a TOML text is written.
type Document struct {
	text    string // without the BOM, and ending in a line end
	newline string
	hasBOM  bool
	unended bool // the last line had no line end
	root    *node
}

// node is a value, however it is spelt.
type node struct {
	start, end int // of a value after "=" or in an array; else start is where it is first named
	keys       map[string]*node
	items      []*node

	body     *body    // where its keys or items are written; nil for a scalar and for [[tables]]
	dotted   string   // what its keys start with in body, if it is spelt with dotted keys
	path     string   // what names it in a header
	entries  []*entry // that spell it in the body of its parent
	sections []*body  // its own and those below it
}

// body is a run of entries: a section under a header, an inline table or an array.
type body struct {
	inline     bool
	start, end int // of the header, or of the brackets and all between
	floor      int // where the expression before a header ends
	entries    []*entry
}

// entry is a key with its value, or an item of an array.
type entry struct {
	in         *body
	start, end int
	floor      int // where the token before it ends
	comma      int // 0 if none follows
}

// SyntaxError is text that is not TOML.
type SyntaxError struct {
	Line    int
	Message string
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// parse locates everything in text. It leaves the checking of numbers and dates to a decoder.
func parse(text string) (*Document, error) {
	d := &Document{newline: "\n", root: &node{body: &body{}}}
	d.text, d.hasBOM = strings.CutPrefix(text, bom)
	if first, _, _ := strings.Cut(d.text, "\n"); strings.HasSuffix(first, "\r") {
		d.newline = "\r\n"
	}
	d.unended = !strings.HasSuffix(d.text, "\n")
	if d.unended {
		d.text += d.newline
	}
	var parser unstable.Parser
	parser.Reset([]byte(d.text))
	s := scanner{document: d}
	table, floor := d.root, 0
	for s.err == nil && parser.NextExpression() {
		if expression := parser.Expression(); expression.Kind == unstable.KeyValue {
			floor = s.pair(table, expression, floor, 0).end
		} else {
			table = s.header(expression, floor)
			floor = table.body.end
		}
	}
	var syntax *unstable.ParserError
	if errors.As(parser.Error(), &syntax) {
		return nil, d.syntaxError(int(parser.Range(syntax.Highlight).Offset), syntax.Message)
	}
	if s.err != nil {
		return nil, s.err
	}
	return d, parser.Error()
}

// Decode is like parse, and also returns the values. Its error is always a [SyntaxError].
func Decode(text string) (*Document, map[string]any, error) {
	// parse goes first because it bounds nesting, and the decoder does not.
	document, err := parse(text)
	var tables map[string]any
	if err == nil {
		_, err = toml.Decode(text, &tables)
	}
	if invalid, failed := errors.AsType[toml.ParseError](err); failed {
		return nil, nil, &SyntaxError{invalid.Position.Line, invalid.Message}
	}
	if _, located := errors.AsType[*SyntaxError](err); err != nil && !located {
		return nil, nil, &SyntaxError{1, err.Error()}
	}
	return document, tables, err
}

// syntaxError names the whole character at offset, where the parser names its first byte.
func (d *Document) syntaxError(offset int, message string) *SyntaxError {
	if character, size := utf8.DecodeRuneInString(d.text[offset:]); size > 1 {
		named := fmt.Sprintf("%#U", character)
		message = strings.Replace(message, fmt.Sprintf("%#U", d.text[offset]), named, 1)
		if !strings.Contains(message, named) {
			message += " (at " + named + ")"
		}
	}
	return &SyntaxError{d.lineAt(offset), message}
}

type scanner struct {
	document *Document
	err      *SyntaxError // the first
}

func (s *scanner) fail(offset int, format string, args ...any) {
	if s.err == nil {
		s.err = &SyntaxError{s.document.lineAt(offset), fmt.Sprintf(format, args...)}
	}
}

const (
	tooDeep   = "nested more than %d levels deep"
	redefined = "%.60q is already defined"
)

// name is one part of a dotted key.
type name struct {
	key        string
	start, end int
}

func (s *scanner) names(expression *unstable.Node, depth int) []name {
	var names []name
	for parts := expression.Key(); parts.Next(); {
		part := parts.Node()
		names = append(names, name{string(part.Data), int(part.Raw.Offset), int(part.Raw.Offset + part.Raw.Length)})
		if depth+len(names) > maxDepth {
			s.fail(names[0].start, tooDeep, maxDepth)
			break
		}
	}
	return names
}

func (n *node) child(part name) *node {
	if n.keys == nil {
		n.keys = map[string]*node{}
	}
	if n.keys[part.key] == nil {
		n.keys[part.key] = &node{start: part.start}
	}
	return n.keys[part.key]
}

// header opens the section of a [table] or [[table]], and returns that table.
func (s *scanner) header(expression *unstable.Node, floor int) *node {
	names := s.names(expression, 0)
	section := &body{start: s.document.lineStart(names[0].start), end: names[len(names)-1].end, floor: floor}
	table := s.document.root
	for i, part := range names {
		table = table.child(part)
		last := i == len(names)-1
		adds := last && expression.Kind == unstable.ArrayTable
		// A header cannot reopen a value or a table that has its keys, nor make a table a list or a list a table.
		changesKind := adds && table.keys != nil || !adds && table.items != nil
		if table.end > 0 || last && (table.body != nil || changesKind) {
			s.fail(part.start, redefined, part.key)
		}
		table.sections = append(table.sections, section)
		if adds {
			table.items = append(table.items, &node{start: section.start})
		}
		if len(table.items) > 0 {
			table = table.items[len(table.items)-1]
			table.sections = append(table.sections, section)
		}
	}
	table.body, table.path = section, s.document.text[names[0].start:section.end]+"."
	return table
}

// pair adds `key = value` to table.
func (s *scanner) pair(table *node, expression *unstable.Node, floor, depth int) *entry {
	names := s.names(expression, depth)
	e := &entry{in: table.body, start: names[0].start, floor: floor}
	e.in.entries = append(e.in.entries, e)
	for i, part := range names {
		table = table.child(part)
		if table.end > 0 || table.sections != nil || table.body != nil && (i == len(names)-1 || table.body != e.in) {
			s.fail(part.start, redefined, part.key)
		}
		table.entries = append(table.entries, e)
		if i < len(names)-1 {
			table.body, table.dotted = e.in, s.document.text[e.start:part.end]+"."
		}
	}
	if s.err == nil {
		equals := s.document.skip(names[len(names)-1].end)
		s.value(table, expression.Value(), s.document.skip(equals+1), depth+len(names))
	}
	e.end = table.end
	return e
}

// value follows the text from start, since the parser tells nothing of brackets and commas.
func (s *scanner) value(n *node, value *unstable.Node, start, depth int) {
	n.start = start
	if value.Kind != unstable.Array && value.Kind != unstable.InlineTable {
		n.end = start + int(value.Raw.Length)
		return
	}
	if depth > maxDepth {
		s.fail(start, tooDeep, maxDepth)
		return
	}
	n.body = &body{inline: true, start: start}
	floor := start + 1
	for children := value.Children(); children.Next(); {
		var e *entry
		if value.Kind == unstable.InlineTable {
			e = s.pair(n, children.Node(), floor, depth)
		} else {
			item := &node{}
			s.value(item, children.Node(), s.document.skip(floor), depth+1)
			e = &entry{in: n.body, start: item.start, end: item.end, floor: floor}
			n.items, n.body.entries = append(n.items, item), append(n.body.entries, e)
		}
		if s.err != nil {
			return
		}
		floor = e.end
		if next := s.document.skip(floor); s.document.text[next] == ',' {
			e.comma, floor = next, next+1
		}
	}
	n.end = s.document.skip(floor) + 1
	n.body.end = n.end
}

// Line is the line of the value at a path of keys (strings) and indexes (ints), or of the
// nearest value above it that is there.
func (d *Document) Line(path []any) int { return d.lineAt(d.Offset(path)) }

// Offset is like [Document.Line], but gives a position in bytes.
func (d *Document) Offset(path []any) int {
	n := d.root
	for _, step := range path {
		var next *node
		switch step := step.(type) {
		case string:
			next = n.keys[step]
		case int:
			if step < len(n.items) {
				next = n.items[step]
			}
		}
		if next == nil {
			break
		}
		n = next
	}
	return n.start
}
