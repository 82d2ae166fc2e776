package rows

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
)

// Resolve follows the path into the value of that name. What it cannot find is an error that shows what is there.
func (p Path) Resolve(value gjson.Result, name string) (gjson.Result, *fault.Error) {
	found, miss := p.follow(value)
	if miss == nil {
		return found, nil
	}
	at := name + p[:len(p)-miss.left].String()
	if miss.element > 0 {
		at += fmt.Sprintf(" (element %d)", miss.element-1)
	}
	return found, miss.explain(at)
}

// InRow follows the path into a row, which goes by the name "value" unless it is an object. What
// the row lacks does not exist; the error is that of a query's comparison.
func (p Path) InRow(row gjson.Result) (gjson.Result, *fault.Error) {
	found, miss := p.within(row).follow(row)
	if miss != nil && miss.fatal {
		return found, miss.cause
	}
	return found, nil
}

// Scalar is the name of a row that is no object.
const Scalar = "value"

func (p Path) within(row gjson.Result) Path {
	if name, _ := p.First(); name == Scalar && !row.IsObject() {
		return p[1:]
	}
	return p
}

// InSomeRow fails if there are rows and the path leads nowhere in any of them.
func (p Path) InSomeRow(rows iter.Seq[gjson.Result]) *fault.Error {
	var nearest []gjson.Result // the values at which the path got furthest
	left := len(p) + 1
	// An empty list says nothing of the fields after a #, but shows that those before it are right.
	loop := slices.IndexFunc(p, func(s segment) bool { return s.kind == every })
	for row := range rows {
		found, miss := p.within(row).follow(row)
		switch {
		case miss == nil && loop >= 0 && found.Raw == "[]":
			if left >= len(p)-loop {
				nearest, left = nil, len(p)-loop-1
			}
			continue
		case miss == nil || miss.fatal:
			return nil
		case miss.left < left:
			nearest, left = nil, miss.left
		}
		if miss.left == left && len(nearest) < sampleSize {
			nearest = append(nearest, miss.in)
		}
	}
	if nearest == nil {
		return nil
	}
	err := fault.Invalid("no row has the field %s", fault.Quote(p.Field()))
	switch {
	case len(rawjson.Names(nearest...)) > 0:
		return err.WithHint("%s", suggestFields(p[len(p)-left].name, nearest...))
	case left == len(p) && !nearest[0].IsObject():
		return err.WithHint(`each row is %s, which goes by the name %q`, rawjson.Kind(nearest[0]), Scalar)
	}
	return err.WithHint("the path ends at %s", fault.Preview(nearest[0].Raw))
}

// sampleSize is how many values a hint takes the names of fields from.
const sampleSize = 1000

func sample(values iter.Seq[gjson.Result]) (some []gjson.Result) {
	for value := range values {
		some = append(some, value)
		if len(some) == sampleSize {
			break
		}
	}
	return some
}

func suggestFields(name string, objects ...gjson.Result) string {
	fields := rawjson.Names(objects...)
	near := fault.DidYouMean(name, fields)
	for i := range fields {
		fields[i] = Spell(fields[i])
	}
	return strings.TrimSpace(near + " " + fault.Listing(fields, "fields"))
}

// miss is where a path led nowhere. Most misses are never shown, so wording them waits.
type miss struct {
	in      gjson.Result
	segment *segment
	left    int          // segments not followed, this one included
	element int          // which element of a # it was, from 1
	cause   *fault.Error // of a query
	fatal   bool         // the cause is a comparison that makes no sense, not a field that is lacking
}

func (m *miss) explain(at string) *fault.Error {
	s := m.segment
	switch {
	case m.cause != nil:
		return fault.Within(m.cause, at)
	case m.in.IsObject() && s.kind == member:
		return fault.Invalid("%s has no field %s", at, fault.Quote(s.name)).
			WithHint("%s", suggestFields(s.name, m.in))
	case m.in.IsObject():
		return fault.Invalid("%s is an object, not a list", at).WithHint("%s", suggestFields("", m.in))
	case !m.in.IsArray():
		return fault.Invalid("%s is %s, which has no %s", at, rawjson.Kind(m.in), fault.Quote(s.text)).
			WithHint("its value is %s", fault.Preview(m.in.Raw))
	case s.kind == firstMatch:
		return fault.Invalid("no element of %s matches %s", at, fault.Preview(s.text[1:])).
			WithHint("the list is %s", fault.Preview(m.in.Raw))
	case isIndex(s.name):
		return fault.Invalid("%s has no element %s", at, s.name).WithHint("its length is %d", rawjson.Len(m.in))
	}
	return fault.Invalid("%s is a list, which has no field %s", at, fault.Quote(s.name)).
		WithHint("write [0].%[1]s for the first row's, or .#.%[1]s for every row's; %[2]s", fault.Preview(s.name), suggestFields("", sample(m.in.Values())...))
}

func (p Path) follow(value gjson.Result) (gjson.Result, *miss) {
	for len(p) > 0 {
		next, used, m := p.step(value)
		switch {
		case m == nil:
			value, p = next, p[used:]
		case p[0].optional && !m.fatal:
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
	switch {
	case s.kind == member:
		next, used = p.member(value)
	case !value.IsArray():
		return next, 0, &miss{in: value, segment: s, left: len(p)}
	case s.kind == every && len(p) == 1 && strings.HasSuffix(s.text, "#"):
		next, used = gjson.Parse(strconv.Itoa(rawjson.Len(value))), 1
	default:
		next, used, m = p.loop(value)
	}
	if m == nil && !next.Exists() {
		m = &miss{in: value, segment: s, left: len(p)}
	}
	return next, used, m
}

// loop follows a # or a query into a list.
func (p Path) loop(list gjson.Result) (next gjson.Result, used int, m *miss) {
	s := &p[0]
	if cause := s.query.field.InSomeRow(list.Values()); cause != nil {
		return next, 0, &miss{in: list, left: len(p), cause: cause}
	}
	used = 1
	for used < len(p) && !p[used].piped {
		used++
	}
	var collected strings.Builder
	count, separator := 0, ""
	collected.WriteByte('[')
	for element := range list.Values() {
		matches, err := s.query.matches(element) // a # has the empty query, which all match
		switch {
		case err != nil:
			return next, 0, &miss{left: len(p), cause: err, fatal: true}
		case !matches:
			continue
		case s.kind == firstMatch:
			return element, 1, nil
		}
		count++
		found, m := p[1:used].follow(element)
		if m != nil {
			m.left, m.element = m.left+len(p)-used, count
			return next, 0, m
		}
		collected.WriteString(separator)
		collected.WriteString(found.Raw)
		separator = ","
	}
	if s.kind == firstMatch {
		return next, 0, nil
	}
	collected.WriteByte(']')
	return gjson.Parse(collected.String()), used, nil
}

// mostParts bounds the search for a key with dots in it.
const mostParts = 8

// member follows a name or an index, and returns how many segments it has used. Record keys hold dots,
// so a.b may also be the one key "a.b". The shortest key is taken under which the rest of the path goes on.
func (p Path) member(value gjson.Result) (gjson.Result, int) {
	name := p[0].name
	if value.IsArray() {
		i, err := strconv.Atoi(name)
		if i < 0 {
			i += rawjson.Len(value)
		}
		if err != nil || i < 0 {
			return gjson.Result{}, 0
		}
		return value.Get(strconv.Itoa(i)), 1
	}
	var first gjson.Result
	for used, firstUsed := 1, 0; ; used++ {
		found := rawjson.Member(value, name)
		more := used < min(len(p), mostParts) && p[used].kind == member && p[used].text[0] == '.'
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
