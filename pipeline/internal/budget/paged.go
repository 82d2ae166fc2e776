package budget

import (
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// pagedPart is the part of a value that is paged: a list's elements, an object's members or a
// text's characters. What surrounds it is shown on every page. It holds only positions, since
// the value may have a million rows.
type pagedPart struct {
	whole      string
	start, end int // of the part in whole, with its brackets or quotes
	path       []int
	names      []string // of the path's steps, for the reader
}

// unit is an element, a member or a character, as positions in the whole. A member's value comes after its name.
type unit struct {
	start, value, end int
	name              string
}

func wholeAsPart(value string) *pagedPart {
	s := &pagedPart{whole: strings.TrimSpace(value), path: []int{}}
	s.enter(0, len(s.whole))
	return s
}

func partAt(value string, path []int) *pagedPart {
	s := wholeAsPart(value)
	for _, i := range path {
		u, _ := s.unit(i)
		s.descend(i, u)
	}
	return s
}

func (s *pagedPart) enter(start, end int) {
	const longestNumber = 400
	s.start, s.end = start, end
	if !s.hasUnits() && end-start > longestNumber {
		// Only as text can digits be paged.
		s.whole = s.whole[:start] + `"` + s.whole[start:end] + `"` + s.whole[end:]
		s.end += len(`""`)
	}
}

func (s *pagedPart) descend(i int, u unit) {
	if s.opening() == '[' {
		u.name = strconv.Itoa(i)
	}
	s.path = append(s.path, i)
	s.names = append(s.names, u.name)
	s.enter(u.value, u.end)
}

func (s *pagedPart) opening() byte { return s.whole[s.start] }

func (s *pagedPart) hasUnits() bool { return opensUnits(s.opening()) }

func opensUnits(c byte) bool { return c == '[' || c == '{' || c == '"' }

func (s *pagedPart) units() iter.Seq2[int, unit] {
	return func(yield func(int, unit) bool) {
		i := 0
		switch s.opening() {
		case '"':
			for at := s.start + 1; at < s.end-1; i++ {
				end := at + characterLen(s.whole[at:s.end-1])
				if !yield(i, unit{start: at, value: at, end: end}) {
					return
				}
				at = end
			}
		case '[', '{':
			part := gjson.Result{Type: gjson.JSON, Raw: s.whole[s.start:s.end], Index: s.start}
			for key, value := range part.All() {
				u := unit{value.Index, value.Index, value.Index + len(value.Raw), key.Str}
				if key.Type == gjson.String {
					u.start = key.Index
				}
				if !yield(i, u) {
					return
				}
				i++
			}
		}
	}
}

// characterLen returns how many bytes spell the first character of a JSON string's inside.
func characterLen(text string) int {
	const escape = len(`\u0000`)
	switch {
	case text[0] != '\\':
		_, size := utf8.DecodeRuneInString(text)
		return size
	case text[1] != 'u':
		return len(`\n`)
	}
	code, _ := strconv.ParseUint(text[2:escape], 16, 16)
	if isFirstHalf := code&0xFC00 == 0xD800; isFirstHalf && strings.HasPrefix(text[escape:], `\u`) {
		return 2 * escape
	}
	return escape
}

func (s *pagedPart) unit(index int) (unit, bool) {
	for i, u := range s.units() {
		if i == index {
			return u, true
		}
	}
	return unit{}, false
}

func (s *pagedPart) len() (n int) {
	for range s.units() {
		n++
	}
	return n
}

// upTo returns the whole value, with more in place of what the part has from that position on.
func (s *pagedPart) upTo(end int, more string) string {
	if !s.hasUnits() {
		return s.whole
	}
	return s.whole[:end] + more + s.whole[s.end-1:]
}

// from returns the whole value without the units before that one.
func (s *pagedPart) from(index int) string {
	if index == 0 {
		return s.whole
	}
	u, ok := s.unit(index)
	if !ok {
		return s.upTo(s.start+1, "")
	}
	return s.whole[:s.start+1] + s.whole[u.start:]
}

// member finds the list that an object has under that name.
func (s *pagedPart) member(name string) (int, unit, bool) {
	if name == "" || s.opening() != '{' {
		return 0, unit{}, false
	}
	for i, u := range s.units() {
		if u.name == name {
			return i, u, s.whole[u.value] == '['
		}
	}
	return 0, unit{}, false
}

// bulk returns the unit to descend into: an only element, or an object's largest member.
func (s *pagedPart) bulk() (index int, largest unit, ok bool) {
	if s.opening() == '"' {
		return 0, largest, false
	}
	for i, u := range s.units() {
		if i > 0 && s.opening() == '[' {
			return 0, largest, false
		}
		if u.end-u.start > largest.end-largest.start {
			index, largest = i, u
		}
	}
	return index, largest, largest.end > 0 && opensUnits(s.whole[largest.value])
}
