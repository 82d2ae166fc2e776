package statefile

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"

	"aimpipe/design/internal/model"
	"aimpipe/internal/schema"
	"aimpipe/internal/tomldoc"
)

// speller writes a design in a random one of TOML's spellings, with comments and unknown keys.
type speller struct {
	*rand.Rand
	// marks gives each comment and unknown key the path of origins of the value that it belongs to.
	marks map[string]string
}

func (s *speller) chance(percent int) bool { return s.IntN(100) < percent }

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (s *speller) mark(owner string) string {
	mark := fmt.Sprintf("mark%d_", len(s.marks))
	s.marks[mark] = owner
	return mark
}

func (s *speller) space() string { return pick(s.Rand, " ", " ", " ", "", "  ", "\t") }

func (s *speller) name(key string) string {
	return pick(s.Rand, key, key, key, key, `"`+key+`"`, "'"+key+"'")
}

func (s *speller) lineEnd(owner string) string {
	if s.chance(25) {
		return s.space() + "# " + s.mark(owner) + pick(s.Rand, "", ` "[[records]]`, " ] }, '") + "\n"
	}
	return pick(s.Rand, "\n", "\n", " \n")
}

func (s *speller) lead(owner string) string {
	if s.chance(20) {
		return s.space() + "# " + s.mark(owner) + "\n"
	}
	return ""
}

// member is a key to spell; an unknown one has only text.
type member struct {
	name, owner, text string
	value             reflect.Value
}

func (s *speller) members(table reflect.Value, owner string) []member {
	var members []member
	if fields, isFree := table.Interface().(map[string]any); isFree {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			members = append(members, member{name: tomldoc.Quote(name), text: model.Literal(fields[name], tomldoc.Quote), owner: owner + "/" + name})
		}
		return members
	}
	for _, key := range schema.FieldsOf(table.Type()) {
		value := reflect.Indirect(key.In(table))
		if value.Kind() == reflect.Map && value.IsNil() {
			continue
		}
		if value.IsValid() && (!key.IsDefault(table) || s.chance(50)) {
			members = append(members, member{name: s.name(key.Name), owner: owner + "/" + key.Name, value: value})
		}
	}
	if s.chance(30) {
		members = append(members, member{name: s.mark(owner) + pick(s.Rand, "", ".deep"), owner: owner, text: pick(s.Rand,
			"1979-05-27 07:32:00Z", "-1e3", "true", "[[], [1, { a = 2 }]]", "{}", "'''\n[[records]]\n# no comment'''", "\"\"\"a\\\n  #\"\"\"\"")})
	}
	if s.chance(40) {
		s.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	}
	return members
}

// pairs spells a member as one `key = value`, or as several with dotted keys.
func (s *speller) pairs(m member) []member {
	if (m.value.Kind() == reflect.Struct || m.value.Kind() == reflect.Map && m.value.Len() > 0) && s.chance(50) {
		var pairs []member
		for _, inner := range s.members(m.value, m.owner) {
			inner.name = m.name + pick(s.Rand, ".", " . ") + inner.name
			pairs = append(pairs, s.pairs(inner)...)
		}
		return pairs
	}
	if m.text == "" {
		m.text = s.inline(m.value, m.owner)
	}
	m.text = m.name + s.space() + "=" + s.space() + m.text
	return []member{m}
}

func itemOwner(owner string, item reflect.Value) string {
	if item.Kind() == reflect.Struct {
		return fmt.Sprint(owner, "/", schema.OriginOf(item))
	}
	return owner + "/" + item.String()
}

func (s *speller) inline(v reflect.Value, owner string) string {
	switch v.Kind() {
	case reflect.String:
		if plain := tomldoc.Quote(v.String()); strings.ContainsAny(plain, `\'`) || s.chance(60) {
			return plain
		}
		return fmt.Sprintf(pick(s.Rand, "'%s'", "'''%s'''", "\"\"\"\n%s\"\"\""), v.String())
	case reflect.Int64:
		return fmt.Sprintf(pick(s.Rand, "%d", "%d", "+%d", "0x%x"), v.Int())
	case reflect.Struct, reflect.Map:
		var parts []string
		for _, m := range s.members(v, owner) {
			for _, pair := range s.pairs(m) {
				parts = append(parts, s.space()+pair.text+s.space())
			}
		}
		return "{" + strings.Join(parts, ",") + "}"
	case reflect.Slice:
		return s.array(v, owner)
	}
	return fmt.Sprint(v)
}

func (s *speller) array(v reflect.Value, owner string) string {
	breaks := pick(s.Rand, 0, 0, 50, 100)
	gap := func(owner string) string {
		if s.chance(breaks) {
			return s.lineEnd(owner)
		}
		return ""
	}
	text := "[" + gap(owner)
	for i := range v.Len() {
		item := itemOwner(owner, v.Index(i))
		if strings.HasSuffix(text, "\n") {
			text += s.lead(owner)
		}
		text += s.space() + s.inline(v.Index(i), item)
		if i < v.Len()-1 || s.chance(50) {
			if s.chance(10) {
				text += gap(item)
			}
			text += ","
		}
		text += gap(item)
	}
	return text + "]"
}

// section spells a table's own keys, and returns the sections that must follow it, in order.
func (s *speller) section(header, path string, table reflect.Value, owner string) []string {
	text := ""
	if header != "" {
		text = pick(s.Rand, "", "\n", "\n", "\n# "+s.mark("")+"\n\n") + s.lead(owner) + pick(s.Rand, "", "", "  ") + header + s.lineEnd(owner)
	}
	var runs [][]string
	for _, m := range s.members(table, owner) {
		headed := m.text == "" && (m.value.Kind() == reflect.Map || schema.FieldsOf(m.value.Type()) != nil) && s.chance(65)
		switch name := s.space() + path + m.name + s.space(); {
		case headed && m.value.Kind() != reflect.Slice:
			runs = append(runs, s.section("["+name+"]", path+m.name+".", m.value, m.owner))
		case headed && m.value.Len() > 0:
			var run []string
			for i := range m.value.Len() {
				run = append(run, s.section("[["+name+"]]", path+m.name+".", m.value.Index(i), itemOwner(m.owner, m.value.Index(i)))...)
			}
			runs = append(runs, run)
		default:
			for _, pair := range s.pairs(m) {
				text += s.lead(owner) + pick(s.Rand, "", "", "  ") + pair.text + s.lineEnd(pair.owner)
			}
		}
	}
	if table.Kind() == reflect.Struct && s.chance(10) {
		runs = append(runs, []string{"[" + path + s.mark(owner) + "]\nname = 1\n"})
	}
	return append([]string{text}, s.interleave(runs)...)
}

func (s *speller) interleave(runs [][]string) []string {
	if s.chance(60) {
		return slices.Concat(runs...)
	}
	var merged []string
	for len(runs) > 0 {
		i := s.IntN(len(runs))
		merged, runs[i] = append(merged, runs[i][0]), runs[i][1:]
		runs = slices.DeleteFunc(runs, func(run []string) bool { return len(run) == 0 })
	}
	return merged
}

func (s *speller) file(state any) string {
	text := strings.Join(s.section("", "", reflect.ValueOf(state).Elem(), ""), "") + s.lead("")
	if s.chance(25) {
		text = strings.TrimRight(text, "\n")
	}
	if s.chance(25) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return pick(s.Rand, "", "", "\ufeff") + text
}
