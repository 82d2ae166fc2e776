package tomldoc

import "strings"

// plan is the entries to remove from one body and to add to it.
type plan struct {
	gone  map[*entry]int        // where its text starts, with any comments that go with it
	added map[*entry][]addition // by the entry that they follow; nil for the front
}

// addition is an entry to write. One that has moved brings its comments.
type addition struct{ lead, text, comment string }

func (p *patcher) plan(b *body) *plan {
	if p.plans[b] == nil {
		p.plans[b] = &plan{gone: map[*entry]int{}, added: map[*entry][]addition{}}
		p.order = append(p.order, b)
	}
	return p.plans[b]
}

func (p *plan) add(after *entry, a addition) { p.added[after] = append(p.added[after], a) }

// carryOut turns the plan for a body into splices, and mends the commas around them.
func (p *patcher) carryOut(b *body, plan *plan) {
	comma := commasOf(b, plan)
	p.addInFront(b, plan.added[nil], comma)
	follows := false // some entry stands before this one
	for _, e := range b.entries {
		indent, alone := p.document.indent(e)
		if start, gone := plan.gone[e]; gone {
			p.cut(e, start, alone, follows || len(plan.added[e]) > 0)
		} else {
			follows = true
			if needed := comma() != ""; needed && e.comma == 0 {
				p.replace(e.end, e.end, ",")
			} else if !needed && e.comma > 0 {
				p.replace(e.comma, e.comma+1, "")
			}
		}
		for _, a := range plan.added[e] {
			if alone {
				at := p.document.lineEnd(e.after())
				p.replace(at, at, a.lead+indent+a.text+comma()+a.comment+p.document.newline)
			} else {
				p.replace(e.after(), e.after(), " "+p.amidLine(a, comma()))
			}
			follows = true
		}
	}
}

// commasOf returns a function that gives the separator after each entry of the edited body in turn.
// The last has a comma only if the last had one before.
func commasOf(b *body, plan *plan) func() string {
	left := len(b.entries) - len(plan.gone)
	for _, added := range plan.added {
		left += len(added)
	}
	trailing := len(b.entries) > 0 && b.entries[len(b.entries)-1].comma > 0
	return func() string {
		left--
		if b.inline && (left > 0 || trailing) {
			return ","
		}
		return ""
	}
}

func (p *patcher) addInFront(b *body, added []addition, comma func() string) {
	at := b.start + 1
	indent := ""
	alone := false
	if !b.inline && len(b.entries) == 0 && len(added) > 0 {
		at, alone = p.document.lineEnd(b.end), true
	}
	if len(b.entries) > 0 {
		first := b.entries[0]
		at = first.start
		indent, alone = p.document.indent(first)
		if alone {
			at = p.document.lead(first.start, first.floor)
		}
	}
	for _, a := range added {
		switch separator := comma(); {
		case alone:
			p.replace(at, at, a.lead+indent+a.text+separator+a.comment+p.document.newline)
		case separator != "":
			p.replace(at, at, p.amidLine(a, separator)+" ")
		default:
			p.replace(at, at, p.amidLine(a, separator))
		}
	}
}

// amidLine spells an entry among others on a line, breaking the line around its comments.
func (p *patcher) amidLine(a addition, comma string) string {
	text := a.text + comma
	if a.lead != "" {
		text = p.document.newline + a.lead + text
	}
	if strings.Contains(a.comment, "#") {
		text += a.comment + p.document.newline
	}
	return text
}

// cut removes an entry with its line if it has one, else with the blanks on one side.
func (p *patcher) cut(e *entry, start int, alone, follows bool) {
	if alone {
		p.replace(p.document.lineStart(start), p.document.lineEnd(e.after()), "")
		return
	}
	if follows {
		start = p.document.beforeBlanks(start)
	}
	p.replace(start, e.end, "")
	if e.comma > 0 {
		end := e.comma + 1
		if !follows {
			end = p.document.afterBlanks(end)
		}
		p.replace(e.comma, end, "")
	}
}
