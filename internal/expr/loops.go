package expr

import (
	"cmp"
	"iter"

	"github.com/expr-lang/expr/ast"
	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rows"
)

// isList fails the evaluation if v is known and no list.
func (e *evaluation) isList(function string, v value) bool {
	if !v.IsArray() && !e.unknown(v) {
		e.fail(fault.Invalid("%s needs a list, not %s", function, rows.Show(v)).WithHint("point it at a list, such as $prev.values"))
	}
	return v.IsArray()
}

// elements gives a list's elements for as long as the evaluation may go on.
func (e *evaluation) elements(list value) iter.Seq2[int, value] {
	return func(yield func(int, value) bool) {
		list.ForEach(func(position, element value) bool {
			return e.spend(1+len(element.Raw)/scannedPerUnit) && yield(int(position.Num), element)
		})
	}
}

// loop compiles a function that evaluates its second argument for each element of its first.
func (c *compiler) loop(name string, args []ast.Node) node {
	list, body := c.compile(args[0]), node(func(e *evaluation) value { return e.element })
	if len(args) > 1 {
		elementReads := c.elementReads
		body = c.compile(args[1].(*ast.PredicateNode).Node)
		c.elementReads = elementReads // those were of this loop's own
	}
	if c.err != nil {
		return nil
	}
	source := fault.Preview(c.unmask(args[0].String()))
	return func(e *evaluation) value {
		over := list(e)
		if !e.isList(name, over) {
			return absent
		}
		// Silence must not pass for a check that went well.
		if !e.program.overRows && (e.explains || name == "all" || name == "none") && over.Get("0").Raw == "" {
			e.notes.AddNote(fault.Caveat("there were no values in %s for %s to test", source, name))
		}
		element, position := e.element, e.position
		result := e.iterate(name, over, body)
		e.element, e.position = element, position
		return result
	}
}

func (e *evaluation) iterate(name string, list value, body node) value {
	out, matches := jsonBuilder{e: e}, 0
	for e.position, e.element = range e.elements(list) {
		built := e.built
		result := body(e)
		e.built = built // what the body made is garbage now, or is about to be copied
		if name == "map" {
			out.add(cmp.Or(result.Raw, "null"))
			continue
		}
		holds := e.truth(result).Type == gjson.True
		switch {
		case !holds && name == "all" && !e.everyBranch:
			return no
		case !holds:
			continue
		case name == "any" || name == "none":
			return boolean(name == "any")
		case name == "find":
			return e.element
		case name == "filter":
			out.add(e.element.Raw)
		}
		matches++
	}
	switch name {
	case "map", "filter":
		return out.close('[', ']')
	case "count":
		return integer(matches)
	case "find":
		return null
	}
	return boolean(name == "all" || name == "none" || name == "one" && matches == 1)
}
