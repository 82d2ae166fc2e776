package tomldoc

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// splice replaces the bytes from start to end.
type splice struct {
	start, end int
	text       string
	opens      bool // inserts sections, which must follow the keys inserted at the same place
}

type patcher struct {
	document *Document
	splices  []splice
	// Entries of a body are added and removed together, since dotted tables share one
	// and the commas of each depend on the others.
	plans map[*body]*plan
	order []*body
	// headless is set if a key was to go into a table that has no place for one.
	headless bool
}

// Patch returns the text with the changes that lead from before, which is what the document
// holds, to after, and the unified diff of that under the label name.
func (d *Document) Patch(name string, before, after *Value) (text, diff string, err error) {
	p := d.patcher()
	p.table(d.root, before, after)
	if p.headless {
		return "", "", errors.New("a table that needs a key has no header of its own")
	}
	edits := p.finish()
	text, err = udiff.Apply(d.text, edits)
	if err != nil {
		return "", "", fmt.Errorf("splicing: %w", err)
	}
	diff, err = udiff.ToUnified(name, name, d.text, edits, 2)
	if err != nil {
		return "", "", fmt.Errorf("making the diff: %w", err)
	}
	if d.unended {
		text = strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
	}
	if d.hasBOM {
		text = bom + text
	}
	return text, strings.ReplaceAll(diff, "\r\n", "\n"), nil
}

func (d *Document) patcher() *patcher { return &patcher{document: d, plans: map[*body]*plan{}} }

// finish returns every splice, in the order of the text.
func (p *patcher) finish() []udiff.Edit {
	for _, b := range p.order {
		p.carryOut(b, p.plans[b])
	}
	rank := func(s splice) int {
		if s.opens {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(p.splices, func(a, b splice) int {
		return cmp.Or(a.start-b.start, a.end-b.end, rank(a)-rank(b))
	})
	edits := make([]udiff.Edit, len(p.splices))
	for i, s := range p.splices {
		edits[i] = udiff.Edit{Start: s.start, End: s.end, New: s.text}
	}
	return edits
}

func (p *patcher) replace(start, end int, text string) {
	p.splices = append(p.splices, splice{start: start, end: end, text: text})
}

func (p *patcher) open(at int, sections string) {
	p.splices = append(p.splices, splice{at, at, sections, true})
}

func (p *patcher) value(n *node, path string, before, after *Value) {
	if before.Equal(after) {
		return
	}
	switch {
	case after.Kind == Scalar:
		p.replace(n.start, n.end, after.Literal)
	case after.Kind == Table:
		p.table(n, before, after)
	case n.body != nil:
		p.array(n, before, after)
	default:
		p.tables(n, path, before, after)
	}
}

func (p *patcher) table(n *node, before, after *Value) {
	// What is new goes after the known key before it.
	var lastEntry *entry
	lastSection := n.body
	for _, key := range before.Keys {
		if !slices.ContainsFunc(after.Keys, func(k Key) bool { return k.Name == key.Name }) {
			p.remove(n.keys[key.Name])
		}
	}
	for _, key := range after.Keys {
		old, child := before.member(key.Name), n.keys[key.Name]
		if !old.Equal(key.Value) {
			p.changeKey(n, key, old, lastEntry, lastSection)
		}
		if child != nil && len(child.entries) > 0 {
			lastEntry = child.entries[len(child.entries)-1]
		}
		if child != nil && len(child.sections) > 0 {
			lastSection = child.sections[len(child.sections)-1]
		}
	}
}

// changeKey gives a key of a table its new value. If the key is new, it goes after that entry or section.
func (p *patcher) changeKey(n *node, key Key, old *Value, lastEntry *entry, lastSection *body) {
	child, now := n.keys[key.Name], key.Value
	// Only a table that has a header itself can be followed by the headers of its inner tables.
	headed := now != nil && now.takesHeaders() && n.body != nil && !n.body.inline && n.dotted == ""
	switch {
	case child == nil && n.body == nil: // only the headers of the tables below name it
		p.headless = true
	case now == nil, now.Default && now.Kind == Scalar && !p.document.commented(child.entries[0]):
		p.remove(child)
	case headed && child == nil:
		p.open(p.document.afterSection(lastSection), now.sections(n.path+key.Name, p.document.newline))
	case headed && now.Kind == List && len(child.items) == 0 && !p.document.commented(child.entries[0]):
		p.remove(child) // `tasks = []` would forbid [[tasks]]
		p.open(p.document.afterSection(lastSection), now.sections(n.path+key.Name, p.document.newline))
	case child != nil && child.dotted != "" && len(now.Keys) == 0: // dotted keys cannot spell an empty table
		p.remove(child)
		fallthrough
	case child == nil:
		p.plan(n.body).add(lastEntry, addition{text: n.dotted + key.assignment()})
	default:
		p.value(child, n.path+key.Name, old, now)
	}
}

func (p *patcher) remove(n *node) {
	for _, e := range n.entries {
		p.plan(e.in).gone[e] = e.start
	}
	for _, section := range n.sections {
		start, _ := p.document.above(p.document.lead(section.start, section.floor), section.floor, '\n')
		p.replace(start, p.document.sectionEnd(section), "")
	}
}

// tables edits a list that is spelt with [[headers]].
func (p *patcher) tables(n *node, path string, before, after *Value) {
	from := origins(before.Items, after.Items)
	stay := staying(from)
	first := n.sections[0]
	at, _ := p.document.above(p.document.lead(first.start, first.floor), first.floor, '\n')
	for i, item := range after.Items {
		if from[i] < 0 {
			p.open(at, (&Value{Kind: List, Items: []*Value{item}}).sections(path, p.document.newline))
			continue
		}
		old := n.items[from[i]]
		if stay[from[i]] {
			p.value(old, path, before.Items[from[i]], item)
			at = p.document.afterSection(old.sections[len(old.sections)-1])
			continue
		}
		edits := p.editsOf(old, before.Items[from[i]], item)
		for _, section := range old.sections {
			p.open(at, p.document.newline+p.document.excerpt(p.document.lead(section.start, section.floor), p.document.sectionEnd(section), edits))
		}
	}
	for i, old := range n.items {
		if !stay[i] {
			p.remove(old)
		}
	}
}

// array edits a list that is spelt in brackets.
func (p *patcher) array(n *node, before, after *Value) {
	from := origins(before.Items, after.Items)
	stay, plan := staying(from), p.plan(n.body)
	for i, e := range n.body.entries {
		if !stay[i] {
			plan.gone[e] = e.start
		}
	}
	var last *entry
	for i, item := range after.Items {
		if from[i] < 0 {
			plan.add(last, addition{text: item.String()})
			continue
		}
		old, e := n.items[from[i]], n.body.entries[from[i]]
		if stay[from[i]] {
			p.value(old, "", before.Items[from[i]], item)
			last = e
			continue
		}
		moved := addition{text: p.document.excerpt(e.start, e.end, p.editsOf(old, before.Items[from[i]], item))}
		if _, alone := p.document.indent(e); alone {
			plan.gone[e] = p.document.lead(e.start, e.floor)
			moved.lead = p.document.text[plan.gone[e]:p.document.lineStart(e.start)]
			moved.comment = strings.TrimRight(p.document.text[e.after():p.document.lineEnd(e.after())], "\r\n")
		}
		plan.add(last, moved)
	}
}

// editsOf edits an item apart from the rest, to be written elsewhere.
func (p *patcher) editsOf(n *node, before, after *Value) []udiff.Edit {
	apart := p.document.patcher()
	apart.value(n, "", before, after)
	return apart.finish()
}

// excerpt is the text from start to end, with the edits that lie in it.
func (d *Document) excerpt(start, end int, edits []udiff.Edit) string {
	var text strings.Builder
	done := start
	for _, edit := range edits {
		if start <= edit.Start && start < edit.End && edit.End <= end { // what is inserted at start ends the text before
			text.WriteString(d.text[done:edit.Start] + edit.New)
			done = edit.End
		}
	}
	return text.String() + d.text[done:end]
}

// Source is the text of one table of a list at the top of the document, with its comments and its
// inner tables, for copying it to another document. It is "" if the table has no header.
func (d *Document) Source(list string, index int) string {
	var parts []string
	for _, section := range d.root.keys[list].items[index].sections {
		parts = append(parts, d.text[d.lead(section.start, section.floor):d.sectionEnd(section)])
	}
	return strings.Join(parts, d.newline)
}
