package expr

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
	"aimpipe/internal/timespec"
)

// function takes from least to most arguments.
type function struct {
	least, most int
	do          func(e *evaluation, name string, args []value) value
}

var (
	loops     = []string{"all", "any", "none", "one", "count", "find", "filter", "map"}
	functions = map[string]function{
		"len": {1, 1, length}, "first": {1, 1, end}, "last": {1, 1, end}, "keys": {1, 1, members}, "values": {1, 1, members},
		"sum": {1, 1, aggregate}, "min": {1, math.MaxInt, aggregate}, "max": {1, math.MaxInt, aggregate},
		"mean": {1, math.MaxInt, aggregate}, "median": {1, math.MaxInt, aggregate},
		"abs": {1, 1, convert}, "ceil": {1, 1, convert}, "floor": {1, 1, convert}, "round": {1, 1, convert},
		"int": {1, 1, convert}, "float": {1, 1, convert}, "string": {1, 1, toText},
		"lower": {1, 1, editText}, "upper": {1, 1, editText}, "trim": {1, 2, editText},
		"hasPrefix": {2, 2, editText}, "hasSuffix": {2, 2, editText},
		"now": {0, 0, clock}, "age": {1, 1, clock},
	}
	// Functions are the names of those on offer.
	Functions = append(slices.Sorted(maps.Keys(functions)), loops...)
)

func (c *compiler) function(name string, args []ast.Node) node {
	f, known := functions[name]
	var operands []node
	switch operator, isTextTest := strings.CutPrefix(name, callPrefix); {
	case isTextTest:
		return c.refuse(fault.Invalid("%s takes two values", operator).WithHint("write a %s 'x'", operator))
	case slices.Contains(loops, name):
		return c.loop(name, args)
	case !known:
		return c.refuse(fault.Invalid("there is no function %s", fault.Quote(c.unmask(name))).
			WithHint("%s", strings.TrimSpace(fault.DidYouMean(name, Functions)+" the functions are "+strings.Join(Functions, ", "))))
	case name == "sum" && len(args) == 2:
		operands = []node{c.loop("map", args)}
	case len(args) < f.least || len(args) > f.most:
		return c.refuse(fault.Invalid("%s cannot take %d arguments", name, len(args)).
			WithHint("write %s(%s)", name, strings.Join([]string{"x", "y"}[:f.least], ", ")))
	case len(args) > 0:
		operands = append([]node{c.compile(args[0])}, c.operands(args[1:])...)
	}
	if name == "now" || name == "age" {
		c.rowReads++ // it changes as rows do, so it is not cached
	}
	return apply(func(e *evaluation, args []value) value {
		if name != "string" && slices.ContainsFunc(args, e.unknown) {
			return absent
		}
		return f.do(e, name, args)
	}, operands...)
}

func (e *evaluation) wrongType(name string, got value, want string) value {
	return e.fail(fault.Invalid("%s was given a value of the wrong type, %s", name, rows.Show(got)).WithHint("give it %s", want))
}

// noElement is what a function gives for an empty list. A row with one lacks the value, as it may lack a field.
func (e *evaluation) noElement(name string) value {
	if e.program.overRows {
		return absent
	}
	return e.fail(fault.Invalid("%s was given an empty list", name).WithHint("test len(list) > 0 first"))
}

func length(e *evaluation, name string, args []value) value {
	v := args[0]
	e.spend(len(v.Raw) / scannedPerUnit)
	switch {
	case v.Type == gjson.String:
		return integer(utf8.RuneCountInString(v.Str))
	case v.IsObject():
		count := 0
		for range e.elements(v) {
			count++
		}
		return integer(count)
	case e.isList(name, v):
		return integer(rawjson.Len(v))
	}
	return absent
}

func end(e *evaluation, name string, args []value) value {
	if !e.isList(name, args[0]) {
		return absent
	}
	position := 0
	if name == "last" {
		position = -1
	}
	if element := e.elementAt(args[0], position); element.Exists() {
		return element
	}
	return e.noElement(name)
}

func members(e *evaluation, name string, args []value) value {
	if !args[0].IsObject() {
		return e.fail(fault.Invalid("%s needs an object, not %s", name, rows.Show(args[0])).WithHint("point it at an object"))
	}
	e.spend(len(args[0].Raw) / scannedPerUnit)
	out := jsonBuilder{e: e}
	for key, member := range args[0].All() {
		if name == "keys" {
			member = key
		}
		out.add(member.Raw)
	}
	return out.close('[', ']')
}

// plainText gives a text's characters, a number in its shortest spelling, or else the JSON.
func plainText(v value) string {
	switch {
	case v.Type == gjson.String:
		return v.Str
	case v.Type == gjson.Number && !rawjson.IsInteger(v.Raw) && !math.IsInf(v.Num, 0):
		return number(v.Num).Raw
	}
	return v.Raw
}

func toText(e *evaluation, _ string, args []value) value { return e.join(plainText(args[0])) }

// join makes text, which is held both as characters and as JSON.
func (e *evaluation) join(parts ...string) value {
	for _, part := range parts {
		e.built += len(part)
		if !e.build(len(part)) {
			return absent
		}
	}
	return text(strings.Join(parts, ""))
}

func editText(e *evaluation, name string, args []value) value {
	for _, arg := range args {
		if arg.Type != gjson.String {
			return e.wrongType(name, arg, "text")
		}
	}
	s, other := args[0].Str, args[len(args)-1].Str
	switch {
	case name == "hasPrefix":
		return boolean(strings.HasPrefix(s, other))
	case name == "hasSuffix":
		return boolean(strings.HasSuffix(s, other))
	case name == "lower":
		return e.join(strings.ToLower(s))
	case name == "upper":
		return e.join(strings.ToUpper(s))
	case len(args) == 1:
		return e.join(strings.TrimSpace(s))
	case e.spend(len(s) * len(other) / scannedPerUnit):
		return e.join(strings.Trim(s, other))
	}
	return absent
}

func clock(e *evaluation, name string, args []value) value {
	if name == "now" {
		return text(timespec.Format(time.Now(), nil))
	}
	at, ok := timespec.Instant(args[0].Str)
	if !ok {
		return e.wrongType(name, args[0], "a time such as '2026-03-01T09:00:00Z'")
	}
	return number(float64(time.Now().UnixMilli()-at.UnixMilli()) / 1000)
}
