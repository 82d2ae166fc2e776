package expr

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr/ast"
	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
	"aimpipe/internal/timespec"
)

// logic makes && and ||. decisive is the value that settles the answer alone: false for &&, true for ||.
// A side that is absent, because the row lacks a field, makes the whole absent unless the other side is decisive.
func logic(decisive value, left, right node) node {
	return func(e *evaluation) value {
		first := e.truth(left(e))
		if e.err != nil || first.Type == decisive.Type && !e.everyBranch {
			return first
		}
		second := e.truth(right(e))
		if first.Exists() || second.Type == decisive.Type {
			return second
		}
		if decisive.Type == gjson.False && fault.Is(e.err, fault.CodeInvalid) {
			// In kind == 'x' && size > 1, the left side is there to keep other rows from the right side.
			// A row that lacks kind must then not fail on what it has in size.
			e.err = nil
		}
		return absent
	}
}

func choice(condition, ifTrue, ifFalse node) node {
	return func(e *evaluation) value {
		switch chosen := e.truth(condition(e)); {
		case e.everyBranch:
			ifTrue(e)
			return ifFalse(e)
		case chosen.Type == gjson.True:
			return ifTrue(e)
		case chosen.Type == gjson.False:
			return ifFalse(e)
		}
		return absent
	}
}

func fallback(left, right node) node {
	return func(e *evaluation) value {
		if v := left(e); v.Type != gjson.Null || e.err != nil {
			return v
		}
		return right(e)
	}
}

// test is an operator that gives a boolean.
type test func(e *evaluation, a, b value) (bool, *fault.Error)

var tests = map[string]test{
	"==": (*evaluation).equal,
	"!=": func(e *evaluation, a, b value) (bool, *fault.Error) {
		same, err := e.equal(a, b)
		return !same, err
	},
	"<": ordering("<"), "<=": ordering("<="), ">": ordering(">"), ">=": ordering(">="),
	"in":         func(e *evaluation, a, b value) (bool, *fault.Error) { return e.contains(b, a) },
	"contains":   (*evaluation).contains,
	"startsWith": onText("startsWith", strings.HasPrefix),
	"endsWith":   onText("endsWith", strings.HasSuffix),
}

func comparison(operator string, holds test) operation {
	const explained = 4
	equality := operator == "==" || operator == "!="
	return func(e *evaluation, args []value) value {
		a, b := args[0], args[1]
		if !equality && (e.unknown(b) || e.unknown(a) && (operator != "in" || !b.IsArray())) {
			return absent
		}
		result, err := holds(e, a, b)
		if err != nil {
			return e.fail(err)
		}
		if e.explains {
			e.compared = append(e.compared[max(0, len(e.compared)-explained+1):], comparedValues{a, operator, b})
		}
		return boolean(result)
	}
}

// comparedValues is a comparison that a guard has made.
type comparedValues struct {
	a        value
	operator string
	b        value
}

func (c comparedValues) String() string {
	return rows.Show(c.a) + " " + c.operator + " " + rows.Show(c.b)
}

func (e *evaluation) equal(a, b value) (bool, *fault.Error) {
	if a.Type == b.Type && !e.spend((len(a.Raw)+len(b.Raw))/builtPerUnit) {
		return false, nil
	}
	// The two are never equal, so that at != '2026-10-25' would keep that day's rows.
	if isTimeAndDate(a.Str, b.Str) || isTimeAndDate(b.Str, a.Str) {
		return false, fault.Invalid("the test of %s against %s compares a time with a day", rows.Show(a), rows.Show(b)).
			WithHint("write at startsWith '2026-10-25' for the times of a day")
	}
	return rows.Equal(a, b)
}

func isTimeAndDate(a, b string) bool {
	if _, isTime := timespec.Instant(a); !isTime {
		return false
	}
	_, err := time.Parse(time.DateOnly, b)
	return err == nil
}

func (e *evaluation) order(a, b value) (int, *fault.Error) {
	e.spend(min(len(a.Raw), len(b.Raw)) / builtPerUnit)
	return rows.Order(a, b)
}

func ordering(operator string) test {
	return func(e *evaluation, a, b value) (bool, *fault.Error) {
		order, err := e.order(a, b)
		return rows.Ordered(operator, order), err
	}
}

func between(e *evaluation, args []value) value {
	for i, operator := range []string{">=", "<="} {
		if holds := comparison(operator, tests[operator])(e, []value{args[0], args[i+1]}); holds.Type != gjson.True {
			return holds
		}
	}
	return yes
}

func onText(operator string, holds func(a, b string) bool) test {
	return func(e *evaluation, a, b value) (bool, *fault.Error) {
		if a.Type != gjson.String || b.Type != gjson.String {
			return false, mismatch(a, operator, b)
		}
		return e.spend(len(b.Str)/scannedPerUnit) && holds(a.Str, b.Str), nil
	}
}

func (c *compiler) matches(n *ast.BinaryNode) node {
	source, ok := c.backquoted(n.Right)
	if literal, isText := n.Right.(*ast.StringNode); isText {
		source = literal.Value
	} else if !ok {
		return c.refuse(fault.Invalid("matches needs a literal pattern").WithHint("write a matches '^sensor'"))
	}
	pattern, err := regexp.Compile(source)
	if err != nil {
		return c.refuse(fault.Invalid("%v", err).WithHint("a pattern is a regular expression, such as '^sensor[.]'"))
	}
	c.noteTextField(n.Left, n.Right)
	// A match costs the text's length times the pattern's, which {n} multiplies.
	weight := 1 + len(source)/8 + 50*strings.Count(source, "{")
	fits := onText("matches", func(a, _ string) bool { return pattern.MatchString(a) })
	return apply(comparison("matches", func(e *evaluation, a, b value) (bool, *fault.Error) {
		e.spend(min(len(a.Str)/builtPerUnit+1, maxWork/weight+1) * weight)
		return fits(e, a, b)
	}), c.compile(n.Left), constant(text(source)))
}

func mismatch(a value, operator string, b value) *fault.Error {
	return fault.Invalid("%s %s %s makes no sense", rows.Show(a), operator, rows.Show(b)).
		WithHint("use numbers with numbers and text with text; give what may be null a default with ??")
}

// contains looks for an element in a list, a key in an object, or a part in text.
func (e *evaluation) contains(whole, part value) (bool, *fault.Error) {
	switch {
	case whole.IsArray():
		var doubt *fault.Error // it counts only if no element is equal
		for element := range e.candidates(whole, part) {
			same, err := e.equal(element, part)
			if same || !e.spend(1) {
				return same, nil
			}
			doubt = cmp.Or(doubt, err)
		}
		return false, doubt
	case part.Type == gjson.String && whole.IsObject():
		return e.member(whole, part.Str).Exists(), nil
	case part.Type == gjson.String && whole.Type == gjson.String:
		return e.spend(len(whole.Str)/builtPerUnit) && strings.Contains(whole.Str, part.Str), nil
	}
	return false, mismatch(part, "in", whole)
}

// member reads a[key] where the key is computed.
func member(optional bool) operation {
	return func(e *evaluation, args []value) value {
		whole, key := args[0], args[1]
		found := absent
		switch {
		case whole.IsObject() && (key.Type == gjson.String || key.Type == gjson.Number):
			found = e.member(whole, plainText(key))
		case whole.IsArray() && key.Type != gjson.Null:
			found = e.elementAt(whole, e.index(key))
		}
		switch {
		case found.Exists() || e.program.overRows && !optional:
			return found
		case optional:
			return null
		}
		hint := "read a field that may be missing with ?."
		if whole.IsObject() {
			hint = fault.SuggestAndList(key.Str, rawjson.Names(whole), "fields")
		}
		return e.fail(fault.Invalid("%s has no %s", rows.Show(whole), rows.Show(key)).WithHint("%s", hint))
	}
}

// index takes any whole number, however it is written.
func (e *evaluation) index(v value) int {
	if v.Type != gjson.Number || v.Num != math.Trunc(v.Num) {
		e.fail(fault.Invalid("%s is not an index", rows.Show(v)).WithHint("write list[1] or list[1:3]; floor() makes a number whole"))
	}
	return int(max(min(v.Num, math.MaxInt32), math.MinInt32))
}

func slice(e *evaluation, args []value) value {
	list := args[0]
	if !e.isList("[from:to]", list) {
		return absent
	}
	size := rawjson.Len(list)
	bounds := [2]int{0, size}
	for i, arg := range args[1:] {
		if arg.Type != gjson.Null {
			bounds[i] = e.index(arg)
		}
		if bounds[i] < 0 {
			bounds[i] += size
		}
	}
	out := jsonBuilder{e: e}
	for position, element := range e.elements(list) {
		if bounds[0] <= position && position < bounds[1] {
			out.add(element.Raw)
		}
	}
	return out.close('[', ']')
}

func makeList(e *evaluation, args []value) value {
	out := jsonBuilder{e: e}
	for _, arg := range args {
		out.add(arg.Raw)
	}
	return out.close('[', ']')
}

func makeObject(e *evaluation, args []value) value {
	out := jsonBuilder{e: e}
	for pair := range slices.Chunk(args, 2) {
		if pair[0].Type != gjson.String {
			return e.fail(fault.Invalid("the key %s is not text", rows.Show(pair[0])).WithHint("write {name: value}"))
		}
		out.add(pair[0].Raw, ":", pair[1].Raw)
	}
	return out.close('{', '}')
}

// jsonBuilder makes a list or an object, and counts its bytes before it takes them.
type jsonBuilder struct {
	e *evaluation
	// Large pieces are kept as they are and copied once, since growing a buffer leaves several times its size in garbage.
	done    []string
	text    []byte // what follows done
	started bool
}

// add appends one element or member, which may come in pieces.
func (b *jsonBuilder) add(pieces ...string) {
	const large = 4 << 10
	if b.started {
		b.text = append(b.text, ',')
	}
	b.started = true
	for _, piece := range pieces {
		if !b.e.build(len(piece) + 1) {
			return
		}
		if len(b.text)+len(piece) < large {
			b.text = append(b.text, piece...)
		} else {
			b.done = append(b.done, string(b.text), piece)
			b.text = b.text[:0]
		}
	}
}

func (b *jsonBuilder) close(opening, closing byte) value {
	if b.e.err != nil {
		return absent
	}
	if b.done == nil {
		return value{Type: gjson.JSON, Raw: string(opening) + string(b.text) + string(closing)}
	}
	b.done[0] = string(opening) + b.done[0]
	return value{Type: gjson.JSON, Raw: strings.Join(append(b.done, string(b.text), string(closing)), "")}
}
