package tomldoc

import "strings"

const blanks = " \t"

func (d *Document) lineAt(offset int) int {
	return 1 + strings.Count(d.text[:min(offset, len(d.text)-1)], "\n")
}

func (d *Document) lineStart(offset int) int { return strings.LastIndexByte(d.text[:offset], '\n') + 1 }

// lineEnd is where the next line starts.
func (d *Document) lineEnd(offset int) int {
	return offset + strings.IndexByte(d.text[offset:], '\n') + 1
}

func (d *Document) afterBlanks(offset int) int {
	return len(d.text) - len(strings.TrimLeft(d.text[offset:], blanks))
}

func (d *Document) beforeBlanks(offset int) int {
	return len(strings.TrimRight(d.text[:offset], blanks))
}

// opener is the first byte after any blanks: '#' for a comment, '\n' at the end of a line or of the text.
func (d *Document) opener(offset int) byte {
	offset = d.afterBlanks(offset)
	if offset == len(d.text) || d.text[offset] == '\r' {
		return '\n'
	}
	return d.text[offset]
}

// skip passes white space and comments.
func (d *Document) skip(offset int) int {
	for offset < len(d.text) && (d.opener(offset) == '#' || d.opener(offset) == '\n') {
		offset = d.lineEnd(offset)
	}
	return d.afterBlanks(offset)
}

// above is the start of the line before the one at start, if that line lies after floor and has that opener.
func (d *Document) above(start, floor int, opener byte) (int, bool) {
	if start == 0 {
		return 0, false
	}
	previous := d.lineStart(start - 1)
	if previous < floor || d.opener(previous) != opener {
		return start, false
	}
	return previous, true
}

// lead is where the comments directly above a line begin. Those that open the file are about the file.
func (d *Document) lead(offset, floor int) int {
	line := d.lineStart(offset)
	start, more := line, true
	for more {
		start, more = d.above(start, floor, '#')
	}
	if start == 0 {
		return line
	}
	return start
}

// sectionEnd is where the line after a section's last entry starts.
func (d *Document) sectionEnd(section *body) int {
	if last := len(section.entries) - 1; last >= 0 {
		return d.lineEnd(section.entries[last].end)
	}
	if section.end == 0 && d.opener(0) == '[' { // the root has no line of its own
		return 0
	}
	return d.lineEnd(section.end)
}

// afterSection is where another section may go: after the comments that close this one.
func (d *Document) afterSection(section *body) int {
	end := d.sectionEnd(section)
	after := end
	for d.opener(after) == '#' {
		after = d.lineEnd(after)
	}
	if d.opener(after) != '\n' {
		return end // they lead the next header
	}
	return after
}

// after is where an entry ends, with its comma.
func (e *entry) after() int { return max(e.end, e.comma+1) }

// indent is what stands before an entry on its line, and whether it shares no line with another token.
func (d *Document) indent(e *entry) (indent string, alone bool) {
	start, next := d.beforeBlanks(e.start), d.opener(e.after())
	alone = (start == 0 || d.text[start-1] == '\n') && (next == '\n' || next == '#') &&
		(e.comma == 0 || d.afterBlanks(e.end) == e.comma)
	return d.text[start:e.start], alone
}

// commented reports whether a comment may stand in or beside an entry.
func (d *Document) commented(e *entry) bool {
	return d.opener(e.after()) == '#' || strings.Contains(d.text[e.start:e.after()], "#")
}
