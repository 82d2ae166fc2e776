package ref

import (
	"fmt"
	"strconv"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/pipeline/rawjson"
)

// Scope gives the value of a $name. Names are checked before a step runs, so there always is one.
type Scope func(name string) gjson.Result

// Resolve follows the reference. What it cannot find is an error that shows what is there.
func (r Ref) Resolve(scope Scope) (gjson.Result, *fault.Error) {
	value, miss := r.Path.follow(scope(r.Name))
	if miss == nil {
		return value, nil
	}
	at := "$" + r.Name + r.Path[:len(r.Path)-miss.left].String()
	if miss.element > 0 {
		at += fmt.Sprintf(" (element %d)", miss.element-1)
	}
	return value, miss.explain(at)
}

// Find follows the path; the result does not exist if it leads nowhere.
func (p Path) Find(value gjson.Result) gjson.Result {
	found, _ := p.follow(value)
	return found
}

// FindInRow is like Find, but a row that is no object goes by the name "value".
func (p Path) FindInRow(row gjson.Result) gjson.Result {
	return p.inRow(row).Find(row)
}

func (p Path) inRow(row gjson.Result) Path {
	if name, _ := p.First(); name == "value" && !row.IsObject() {
		return p[1:]
	}
	return p
}

// InSomeRow fails if there are rows and the path leads nowhere in any of them.
func (p Path) InSomeRow(rows []gjson.Result) *fault.Error {
	var nearest []gjson.Result // the values at which the path got furthest
	left := len(p) + 1
	for _, row := range rows {
		_, miss := p.inRow(row).follow(row)
		if miss == nil {
			return nil
		}
		if miss.left < left {
			nearest, left = nil, miss.left
		}
		if miss.left == left {
			nearest = append(nearest, miss.in)
		}
	}
	if len(rows) == 0 {
		return nil
	}
	fields := rawjson.Names(nearest...)
	name := p.String()
	if name[0] == '.' {
		name = name[1:]
	}
	err := fault.Invalid("no row has the field %s", fault.Quote(name))
	switch {
	case len(fields) > 0:
		return err.WithHint("%s", fault.SuggestAndList(p[len(p)-left].name, fields, "fields"))
	case left == len(p) && !nearest[0].IsObject():
		return err.WithHint(`each row is %s, which goes by the name "value"`, rawjson.Kind(nearest[0]))
	}
	return err.WithHint("the path ends at %s", rawjson.Preview(nearest[0].Raw))
}

// miss is where a path led nowhere. Most misses are never shown, so wording them waits.
type miss struct {
	in      gjson.Result
	segment *segment
	left    int          // segments not followed, this one included
	element int          // which element of a # it was, from 1
	cause   *fault.Error // set if a query names a field that no element has
}

func (m *miss) explain(at string) *fault.Error {
	s := m.segment
	switch {
	case m.cause != nil:
		return fault.Within(m.cause, at)
	case m.in.IsObject() && s.kind == member:
		return fault.Invalid("%s has no field %s", at, fault.Quote(s.name)).
			WithHint("%s", fault.SuggestAndList(s.name, rawjson.Names(m.in), "fields"))
	case m.in.IsObject():
		return fault.Invalid("%s is an object, not a list", at).WithHint("%s", fault.Listing(rawjson.Names(m.in), "fields"))
	case !m.in.IsArray():
		return fault.Invalid("%s is %s, which has no %s", at, rawjson.Kind(m.in), fault.Quote(s.text)).
			WithHint("its value is %s", rawjson.Preview(m.in.Raw))
	case s.kind == firstMatch:
		return fault.Invalid("no element of %s matches %s", at, rawjson.Preview(s.text[1:])).
			WithHint("the list is %s", rawjson.Preview(m.in.Raw))
	case isIndex(s.name):
		return fault.Invalid("%s has no element %s", at, s.name).WithHint("its length is %d", m.in.Get("#").Int())
	}
	return fault.Invalid("%s is a list, which has no field %s", at, fault.Quote(s.name)).
		WithHint("write [0].%[1]s for the first row's, or .#.%[1]s for every row's; %[2]s", rawjson.Preview(s.name),
			fault.Listing(rawjson.Names(m.in.Array()...), "fields"))
}

func (p Path) follow(value gjson.Result) (gjson.Result, *miss) {
	for len(p) > 0 {
		next, used, m := p.step(value)
		switch {
		case m == nil:
			value, p = next, p[used:]
		case p[0].optional:
			return gjson.Parse("null"), nil
		default:
			return gjson.Result{}, m
		}
	}
	return value, nil
}

// step follows the first segment, and any that go with it; used says how many.
func (p Path) step(value gjson.Result) (next gjson.Result, used int, m *miss) {
	s := &p[0]
	nowhere := func() (gjson.Result, int, *miss) {
		return gjson.Result{}, 0, &miss{in: value, segment: s, left: len(p)}
	}
	if s.kind == member {
		if next, used = p.member(value); !next.Exists() {
			return nowhere()
		}
		return next, used, nil
	}
	if !value.IsArray() {
		return nowhere()
	}
	if s.kind == every && len(p) == 1 && s.text[len(s.text)-1] == '#' {
		return gjson.Parse(strconv.FormatInt(value.Get("#").Int(), 10)), 1, nil
	}
	elements := value.Array()
	if s.kind != every {
		if cause := s.query.field.InSomeRow(elements); cause != nil {
			return next, 0, &miss{left: len(p), cause: cause}
		}
		elements = s.query.filter(elements)
	}
	if s.kind == firstMatch {
		if len(elements) == 0 {
			return nowhere()
		}
		return elements[0], 1, nil
	}
	for used = 1; used < len(p) && !p[used].piped; {
		used++
	}
	collected := make([]string, len(elements))
	for i, element := range elements {
		found, m := p[1:used].follow(element)
		if m != nil {
			m.left, m.element = m.left+len(p)-used, i+1
			return next, 0, m
		}
		collected[i] = found.Raw
	}
	return gjson.Parse(rawjson.List(collected)), used, nil
}

// member also takes a.b for the key "a.b", since record keys hold dots.
func (p Path) member(value gjson.Result) (gjson.Result, int) {
	name := p[0].name
	if value.IsArray() {
		i, err := strconv.Atoi(name)
		if i < 0 {
			i += int(value.Get("#").Int())
		}
		if err != nil || i < 0 {
			return gjson.Result{}, 0
		}
		return value.Get(strconv.Itoa(i)), 1
	}
	var first gjson.Result
	const mostDots = 8
	for used, firstUsed := 1, 0; ; used++ {
		found := rawjson.Member(value, name)
		more := used < min(len(p), mostDots) && p[used].kind == member && p[used].text[0] == '.'
		if found.Exists() && (!more || has(found, p[used].name)) {
			return found, used
		}
		if found.Exists() && !first.Exists() {
			first, firstUsed = found, used
		}
		if !more {
			return first, firstUsed
		}
		name += "." + p[used].name
	}
}

func has(value gjson.Result, name string) bool {
	return value.IsArray() && isIndex(name) || rawjson.Member(value, name).Exists()
}

func (q query) filter(elements []gjson.Result) []gjson.Result {
	var kept []gjson.Result
	for _, element := range elements {
		if value := q.field.FindInRow(element); value.Exists() && q.matches(value) {
			kept = append(kept, element)
		}
	}
	return kept
}
