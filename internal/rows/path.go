package rows

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
)

// Path leads into a JSON value. The empty path is the value itself.
//
// The syntax is gjson's, with brackets added. gjson has no syntax errors, only wrong answers, so
// a path is parsed and followed here.
type Path []segment

type segmentType int

const (
	member     segmentType = iota // .name or .0: a member, or an element if the value is a list
	every                         // .#, [*]: each element; a final .# is the length
	firstMatch                    // .#(query)
	allMatches                    // .#(query)#
)

type segment struct {
	kind     segmentType
	text     string // as written, with its separator
	name     string
	query    query
	piped    bool // applies to the list collected so far, not to each of its elements
	optional bool // read with ?., so that its absence is null
}

func (p Path) String() string {
	var text strings.Builder
	for _, s := range p {
		text.WriteString(s.text)
	}
	return text.String()
}

// Member returns p extended by a member's name or an element's index.
func (p Path) Member(name string, optional bool) Path {
	return append(p[:len(p):len(p)], segment{text: "." + name, name: name, optional: optional})
}

// Optional reports whether the path may find nothing without that being a fault.
func (p Path) Optional() bool {
	return slices.ContainsFunc(p, func(s segment) bool { return s.optional })
}

// Collects reports whether the path makes a new list, where others give a part of the value.
func (p Path) Collects() bool {
	return slices.ContainsFunc(p, func(s segment) bool { return s.kind == every || s.kind == allMatches })
}

// Field returns the path as it is written with no $name before it.
func (p Path) Field() string { return strings.TrimPrefix(p.String(), ".") }

// First returns the member that the path starts with, if it does.
func (p Path) First() (string, bool) {
	if len(p) == 0 || p[0].kind != member {
		return "", false
	}
	return p[0].name, true
}

// NameLen returns the length of the name that s starts with.
func NameLen(s string) int {
	for i, r := range s {
		if r != '_' && !unicode.IsLetter(r) && (i == 0 || !unicode.IsDigit(r)) {
			return i
		}
	}
	return len(s)
}

// Spell returns a member's name as it can be written in any path or expression.
func Spell(name string) string {
	first, _, _ := strings.Cut(name, ".")
	if plainName.MatchString(name) && !slices.Contains(keywords, first) && strings.Count(name, ".") < mostParts {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

var (
	plainName = regexp.MustCompile(`^[\pL_][\pL\d_]*(\.[\pL\d_]+)*$`)
	keywords  = strings.Fields("and or not in let if else matches contains startsWith endsWith true false null nil")
)

// ParseField reads a path with no $name before it, as select and sort take.
func ParseField(s string) (Path, *fault.Error) {
	if strings.HasPrefix(s, "[") {
		return ParsePath(s, s)
	}
	return ParsePath("."+s, s)
}

// ScanPath reads the path at the start of text, a part of an expression, and returns what follows it.
func ScanPath(text, source string) (Path, string, *fault.Error) {
	p := parser{rest: text, source: source, inExpression: true}
	path, err := p.path()
	return path, p.rest, err
}

// ParsePath reads text, all of which must be a path. Errors show source, which ends in text.
func ParsePath(text, source string) (Path, *fault.Error) {
	if utf8.RuneCountInString(source) > fault.MaxSource {
		return nil, fault.New(fault.CodeLimit, "the path %s is over the limit of %d characters", fault.Quote(source), fault.MaxSource).
			WithHint("split it over two steps")
	}
	p := parser{rest: text, source: source}
	path, err := p.path()
	if err == nil && p.rest != "" {
		err = notAPath(source)
	}
	return path, err
}

func notAPath(source string) *fault.Error {
	return fault.Invalid("%s is not a path", fault.Quote(source)).
		WithHint(`write $name.field[0]["odd key"]; compute with an eval step; start with $$ for text that starts with $`)
}

type parser struct {
	rest, source string
	inExpression bool // a name ends at the first character that no identifier has
}

func (p *parser) refuse(what, fix string) *fault.Error {
	return fault.Invalid("the path %s has %s", fault.Quote(p.source), what).WithHint("%s", fix)
}

// path reads segments for as long as there are any.
func (p *parser) path() (Path, *fault.Error) {
	var path Path
	for {
		before := p.rest
		s, ok, err := p.segment()
		if err != nil {
			return nil, err
		}
		if !ok {
			p.rest = before
			return path, nil
		}
		s.text = before[:len(before)-len(p.rest)]
		if n := len(path); n > 0 {
			// In #(q)#[0] the index picks among the matches.
			s.piped = s.piped || path[n-1].kind == allMatches && s.kind == member && s.text[0] == '[' && isIndex(s.name)
			// As in a?.b.c, where a may be absent and so may all that follows.
			path[n-1].optional = path[n-1].optional || strings.HasPrefix(s.text, "?.")
			s.optional = s.optional || path[n-1].optional
		}
		path = append(path, s)
	}
}

func (p *parser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *parser) segment() (s segment, ok bool, err *fault.Error) {
	switch {
	case p.take("?."):
		s.optional = true
		if strings.HasPrefix(p.rest, "[") {
			return p.bracket(s)
		}
	case strings.HasPrefix(p.rest, "["):
		return p.bracket(s)
	case !p.inExpression && p.take("|"):
		s.piped = true
	case !p.take("."):
		return s, false, nil
	}
	switch {
	case p.take("#("):
		s.kind = firstMatch
		s.query, err = p.query()
		if p.take("#") {
			s.kind = allMatches
		}
		return s, err == nil, err
	case p.take("#"):
		s.kind = every
		return s, true, nil
	case p.rest != "" && p.rest[0] == '`' && QuotedLen(p.rest) > 0:
		s.name, p.rest = CutBackquoted(p.rest)
		return s, true, nil
	case p.inExpression:
		n := NameLen("_"+p.rest) - 1
		if strings.HasPrefix(p.rest[n:], "(") {
			return s, false, nil // a method, not a member
		}
		s.name, p.rest = p.rest[:n], p.rest[n:]
		return s, n > 0, nil
	}
	s.name, err = p.name()
	return s, err == nil, err
}

func (p *parser) name() (string, *fault.Error) {
	const quoteIt = `for a key that is spelt so, write ["key"]`
	switch {
	case strings.HasPrefix(p.rest, "@"), strings.HasPrefix(p.rest, "!"):
		return "", p.refuse("a modifier or a literal", "compute with an eval step; "+quoteIt)
	case strings.HasPrefix(p.rest, "{"), strings.HasPrefix(p.rest, "["):
		return "", p.refuse("a multipath", "keep several fields with select; an index is [0] with no dot before it")
	}
	var name []byte
	for p.rest != "" && !strings.ContainsAny(p.rest[:1], ".[|") && !strings.HasPrefix(p.rest, "?.") {
		switch c := p.rest[0]; {
		case c == '\\' && len(p.rest) > 1:
			p.rest = p.rest[1:]
		case c == ' ' && strings.IndexAny(p.rest[1:], "+-*/%<>=!&|?") == 0:
			return "", notAPath(p.source)
		case c == '*' || c == '?':
			return "", p.refuse("a wildcard", "use # for every element of a list; "+quoteIt)
		}
		name, p.rest = append(name, p.rest[0]), p.rest[1:]
	}
	if len(name) == 0 {
		return "", p.refuse("an empty segment", "remove the extra dot")
	}
	return string(name), nil
}

// bracket reads [0], [-1], [*] or ["key"]. In an expression anything else is left to expr.
func (p *parser) bracket(s segment) (segment, bool, *fault.Error) {
	p.take("[")
	if text, ok := p.quoted(); ok {
		s.name = text
	} else if p.take("*") {
		s.kind = every
	} else if inner, _, _ := strings.Cut(p.rest, "]"); isIndex(inner) {
		s.name, p.rest = inner, p.rest[len(inner):]
	} else {
		p.rest = ""
	}
	closed := p.take("]")
	if closed || p.inExpression {
		return s, closed, nil
	}
	return s, false, p.refuse("brackets that cannot be read", `write [0], [-1], [*] or ["key"]`)
}

// quoted reads text in double or single quotes.
func (p *parser) quoted() (string, bool) {
	n := QuotedLen(p.rest)
	if n == 0 || p.rest[0] == '`' {
		return "", false
	}
	literal := p.rest[:n]
	if literal[0] == '\'' {
		literal = `"` + strings.NewReplacer(`\\`, `\\`, `\'`, `'`, `\"`, `\"`, `"`, `\"`).Replace(literal[1:n-1]) + `"`
	}
	if !gjson.Valid(literal) {
		return "", false
	}
	p.rest = p.rest[n:]
	return gjson.Parse(literal).Str, true
}

// QuotedLen returns the length of the quoted text that s starts with, or 0.
func QuotedLen(s string) int {
	if s == "" || !strings.ContainsAny(s[:1], "\"'`") {
		return 0
	}
	for i := 1; i < len(s); i++ {
		switch {
		case s[0] == '`' && strings.HasPrefix(s[i:], "``"), s[0] != '`' && s[i] == '\\':
			i++
		case s[i] == s[0]:
			return i + 1
		}
	}
	return 0
}

// CutBackquoted reads the name in backquotes that s starts with. Two backquotes in it are one.
func CutBackquoted(s string) (name, rest string) {
	n := QuotedLen(s)
	return strings.ReplaceAll(s[1:n-1], "``", "`"), s[n:]
}

func isIndex(s string) bool {
	_, err := strconv.Atoi(s)
	return err == nil
}
