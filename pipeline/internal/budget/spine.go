package budget

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/pipeline/rawjson"
)

// spine is the part of a value that is paged: a list's elements, an object's members or a
// text's characters. What surrounds it is shown on every page.
type spine struct {
	before, after string
	path          []int
	names         []string // of the path's steps, for the reader
	node          gjson.Result
	units         []unit
	characters    []rune
}

// unit is an element, or a member with its key and colon.
type unit struct {
	key, name string
	value     string
}

func (u unit) size() int { return len(u.key) + len(u.value) + 1 }

func newSpine(value gjson.Result) *spine {
	s := &spine{path: []int{}}
	s.enter(value)
	return s
}

func (s *spine) enter(node gjson.Result) {
	const longestNumber = 400
	if node.Type == gjson.Number && len(node.Raw) > longestNumber {
		node.Type, node.Str = gjson.String, node.Raw // only as text can digits be paged
	}
	s.node, s.units = node, nil
	if node.Type == gjson.String {
		s.characters = []rune(node.Str)
	}
	if node.Type != gjson.JSON {
		return
	}
	isObject := node.IsObject()
	for key, value := range node.All() {
		u := unit{value: value.Raw}
		if isObject {
			u.key, u.name = key.Raw+":", key.Str
		}
		s.units = append(s.units, u)
	}
}

func spineAt(value gjson.Result, path []int) *spine {
	s := newSpine(value)
	for _, i := range path {
		s.descend(i)
	}
	return s
}

// rowsPath leads to the list of that name, or else to the value itself.
func rowsPath(value gjson.Result, rows string) []int {
	for i, u := range newSpine(value).units {
		if rows != "" && u.name == rows && u.value[0] == '[' {
			return []int{i}
		}
	}
	return []int{}
}

// around returns the text on either side of the value of unit i.
func (s *spine) around(i int) (before, after string) {
	before, after = s.before+s.opening()+join(s.units[:i]), join(s.units[i+1:])+s.closing()+s.after
	if i > 0 {
		before += ","
	}
	if i < len(s.units)-1 {
		after = "," + after
	}
	return before + s.units[i].key, after
}

func (s *spine) descend(i int) {
	s.before, s.after = s.around(i)
	name := s.units[i].name
	if s.node.IsArray() {
		name = strconv.Itoa(i)
	}
	s.path, s.names = append(s.path, i), append(s.names, name)
	s.enter(gjson.Parse(s.units[i].value))
}

func (s *spine) opening() string { return s.node.Raw[:1] }

func (s *spine) closing() string {
	if s.node.IsArray() {
		return "]"
	}
	return "}"
}

func (s *spine) len() int { return len(s.units) + len(s.characters) }

// slice returns the whole value with only those units of the spine.
func (s *spine) slice(from, to int) string {
	switch s.node.Type {
	case gjson.String:
		return s.before + rawjson.Quote(string(s.characters[from:to])) + s.after
	case gjson.JSON:
		return s.with(s.units[from:to])
	}
	return s.before + s.node.Raw + s.after
}

func (s *spine) with(units []unit) string {
	return s.before + s.opening() + join(units) + s.closing() + s.after
}

func join(units []unit) string {
	var out strings.Builder
	for i, u := range units {
		if i > 0 {
			out.WriteByte(',')
		}
		out.WriteString(u.key)
		out.WriteString(u.value)
	}
	return out.String()
}

// mostWithin returns how many units the first bytes of the spine hold, which bounds a search.
func (s *spine) mostWithin(bytes int) int {
	for i, u := range s.units {
		if bytes -= u.size(); bytes < 0 {
			return i
		}
	}
	return min(s.len(), max(bytes, len(s.units)))
}

// bulk returns the unit to descend into: an only element, or an object's largest member.
func (s *spine) bulk() (index int, ok bool) {
	if s.node.IsArray() && len(s.units) != 1 || len(s.units) == 0 {
		return 0, false
	}
	for i, u := range s.units {
		if u.size() > s.units[index].size() {
			index = i
		}
	}
	return index, strings.ContainsAny(s.units[index].value[:1], `[{"`)
}
