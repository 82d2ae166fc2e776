package expr

import (
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
)

// maxNodes bounds the tree, in which a < b < c holds b twice.
const maxNodes = 10_000

type compiler struct {
	out     *Expression
	masked  map[string]maskedPart
	err     *fault.Error
	nodes   int
	lenient bool // inside the left side of ??, where a row may lack the field

	// What has been read so far, by which a part's dependencies are known.
	rowReads, elementReads int
	names                  []string
}

var (
	null = gjson.Parse("null")
	yes  = gjson.Parse("true")
	no   = gjson.Parse("false")
)

func boolean(b bool) value {
	if b {
		return yes
	}
	return no
}

func text(s string) value { return value{Type: gjson.String, Str: s, Raw: rawjson.Quote(s)} }

func constant(v value) node { return func(*evaluation) value { return v } }

func (c *compiler) refuse(err *fault.Error) node {
	if c.err == nil {
		c.err = err
	}
	return nil
}

func (c *compiler) compile(n ast.Node) node {
	c.nodes++
	if c.nodes > maxNodes {
		return c.refuse(fault.New(fault.CodeLimit, "the expression is over the limit of %d parts", maxNodes).WithHint("split it over several steps"))
	}
	// A part that reads neither the row nor a loop's element is the same for all of them, and can be cached.
	rowReads, elementReads := c.rowReads, c.elementReads
	names := len(c.names)
	compiled := c.translate(n)
	if c.rowReads == rowReads && c.elementReads == elementReads && worthCaching(n) {
		return c.cached(compiled, slices.Clone(c.names[names:]))
	}
	return compiled
}

func (c *compiler) translate(n ast.Node) node {
	switch base, path := c.path(n); {
	case base == nil:
		return c.rowField(path)
	case path != nil:
		return c.innerField(base, path)
	}
	switch n := n.(type) {
	case *ast.NilNode:
		return constant(null)
	case *ast.BoolNode:
		return constant(boolean(n.Value))
	case *ast.StringNode:
		return constant(text(n.Value))
	case *ast.IntegerNode:
		return constant(integer(n.Value))
	case *ast.FloatNode:
		return constant(number(n.Value))
	case *ast.PointerNode:
		return c.pointer(n.Name)
	case *ast.IdentifierNode:
		return c.identifier(n.Value)
	case *ast.ChainNode:
		return c.compile(n.Node)
	case *ast.MemberNode:
		return apply(member(isOptional(n)), c.compile(n.Node), c.compile(n.Property))
	case *ast.SliceNode:
		return apply(slice, c.compile(n.Node), c.bound(n.From), c.bound(n.To))
	case *ast.UnaryNode:
		return c.unary(n)
	case *ast.BinaryNode:
		return c.binary(n)
	case *ast.ConditionalNode:
		return choice(c.compile(n.Cond), c.compile(n.Exp1), c.compile(n.Exp2))
	case *ast.ArrayNode:
		return apply(makeList, c.operands(n.Nodes)...)
	case *ast.MapNode:
		var operands []node
		for _, pair := range n.Pairs {
			operands = append(operands, c.compile(pair.(*ast.PairNode).Key), c.compile(pair.(*ast.PairNode).Value))
		}
		return apply(makeObject, operands...)
	case *ast.BuiltinNode:
		return c.function(n.Name, n.Arguments)
	case *ast.CallNode:
		if test, ok := asTextTest(n); ok {
			return c.binary(test)
		}
		if method, ok := n.Callee.(*ast.MemberNode); ok {
			return c.refuse(fault.Invalid("%s is called as a method", method.Property).WithHint("write a contains 'x', a startsWith 'x' or len(a)"))
		}
		return c.function(n.Callee.String(), n.Arguments)
	}
	return c.refuse(fault.Invalid("let, ; and byte strings are not available").WithHint("keep a value with an eval step and an id"))
}

// operation computes a value from operands that are all there. It must not keep args.
type operation func(e *evaluation, args []value) value

// apply makes a node that is absent if any operand is.
func apply(do operation, operands ...node) node {
	return func(e *evaluation) value {
		start, result := len(e.stack), absent
		for _, operand := range operands {
			v := operand(e)
			e.stack = append(e.stack, v)
		}
		args := e.stack[start:]
		if e.spend(1) && !slices.ContainsFunc(args, func(v value) bool { return v.Raw == "" }) {
			result = do(e, args)
		}
		clear(args)
		e.stack = e.stack[:start]
		return result
	}
}

func (c *compiler) operands(nodes []ast.Node) (operands []node) {
	for _, n := range nodes {
		operands = append(operands, c.operand(n))
	}
	return operands
}

// operand compiles what stands where text is usual. Backquotes there are text, as in expr, unless
// they hold an odd name that is a field of the row.
func (c *compiler) operand(n ast.Node) node {
	name, ok := c.backquoted(n)
	if !ok {
		return c.compile(n)
	}
	if rows.Spell(name) == name && !strings.Contains(name, ".") {
		return constant(text(name))
	}
	c.rowReads++
	literal := text(name)
	return func(e *evaluation) value {
		if found := rawjson.Member(e.row, name); found.Exists() {
			return found
		}
		return literal
	}
}

func (c *compiler) backquoted(n ast.Node) (string, bool) {
	name, ok := n.(*ast.IdentifierNode)
	if !ok {
		return "", false
	}
	part := c.masked[name.Value]
	return part.field, strings.HasPrefix(part.source, "`")
}

func (c *compiler) bound(n ast.Node) node {
	if n == nil {
		return constant(null)
	}
	return c.compile(n)
}

func (c *compiler) pointer(name string) node {
	c.elementReads++
	switch name {
	case "":
		return func(e *evaluation) value { return e.element }
	case "index":
		return func(e *evaluation) value { return integer(e.position) }
	}
	return c.refuse(fault.Invalid("#%s is not a known name", name).WithHint("write .%s for a field of the element", name))
}

func (c *compiler) identifier(name string) node {
	switch part := c.masked[name]; {
	case part.number:
		return constant(gjson.Parse(part.source))
	case part.ref != nil:
		c.names = append(c.names, part.ref.Name)
		return func(e *evaluation) value {
			found, err := part.ref.Resolve(e.scope)
			if err != nil {
				return e.fail(err)
			}
			if part.ref.Path.Collects() {
				e.built += len(found.Raw)
			}
			return found
		}
	case name == "null":
		return constant(null)
	}
	return c.refuse(fault.Invalid("%s is not a known name", fault.Quote(name)).
		WithHint("write $prev.%[1]s for a field of the last result, or '%[1]s' for text", name))
}

// path splits a node into the literal members at its end, as in a.b[0], and what they are read
// from. That is nil for the row.
func (c *compiler) path(n ast.Node) (base ast.Node, path rows.Path) {
	switch n := n.(type) {
	case *ast.IdentifierNode:
		if name, ok := c.backquoted(n); ok {
			return nil, path.Member(name, c.lenient)
		}
		if c.out.overRows && n.Value != "null" && n.Value[0] != '$' {
			return nil, path.Member(n.Value, c.lenient)
		}
	case *ast.ChainNode:
		return c.path(n.Node)
	case *ast.MemberNode:
		var name string
		switch property := n.Property.(type) {
		case *ast.StringNode:
			name = property.Value
			if part, ok := c.masked[name]; ok {
				name = part.field
			}
		case *ast.IntegerNode:
			name = strconv.Itoa(property.Value)
		default:
			return n, nil
		}
		base, path = c.path(n.Node)
		return base, path.Member(name, c.lenient && c.out.overRows || isOptional(n))
	}
	return n, nil
}

func isOptional(n *ast.MemberNode) bool {
	before, chained := n.Node.(*ast.MemberNode)
	return n.Optional || chained && isOptional(before)
}

func (c *compiler) rowField(path rows.Path) node {
	c.rowReads++
	index := len(c.out.Fields)
	c.out.Fields = append(c.out.Fields, path)
	return func(e *evaluation) value {
		if e.fields != nil {
			e.spend(1)
			return e.fields[index]
		}
		e.spend(1 + len(e.row.Raw)/(4*scannedPerUnit))
		found, _ := path.InRow(e.row) // it has no query, which alone can fail
		return found
	}
}

// innerField reads members of something other than the row. In an expression over rows some of
// those values may lack them, but not all.
func (c *compiler) innerField(base ast.Node, path rows.Path) node {
	const examples = 100
	i := len(c.out.innerFields)
	c.out.innerFields = append(c.out.innerFields, path)
	return apply(func(e *evaluation, args []value) value {
		from := args[0]
		e.spend(len(from.Raw) / (4 * scannedPerUnit))
		found, _ := path.InRow(from)
		switch search := &e.innerSearches[i]; {
		case found.Exists():
			search.found = true
		case !e.program.overRows:
			_, err := path.Resolve(from, rows.Show(from))
			return e.fail(err)
		case from.Type != gjson.Null && from.Raw != "[]" && len(search.lacking) < examples:
			search.lacking = append(search.lacking, from)
		}
		return found
	}, c.compile(base))
}

func (c *compiler) unary(n *ast.UnaryNode) node {
	if n.Operator != "!" && n.Operator != "not" {
		return apply(arithmetic(n.Operator), constant(integer(0)), c.compile(n.Node))
	}
	return choice(c.compile(n.Node), constant(no), constant(yes))
}

func (c *compiler) binary(n *ast.BinaryNode) node {
	switch n.Operator {
	case "&&", "and":
		return logic(no, c.compile(n.Left), c.compile(n.Right))
	case "||", "or":
		return logic(yes, c.compile(n.Left), c.compile(n.Right))
	case "??":
		outer := c.lenient
		c.lenient = true
		left := c.compile(n.Left)
		c.lenient = outer
		return fallback(left, c.operand(n.Right))
	case "+", "-", "*", "/", "%", "**", "^":
		return apply(arithmetic(n.Operator), c.compile(n.Left), c.compile(n.Right))
	case "..":
		return c.refuse(fault.Invalid("a range can only follow in").WithHint("write x in 1..5"))
	case "matches":
		return c.matches(n)
	}
	if span, ok := n.Right.(*ast.BinaryNode); ok && span.Operator == ".." && n.Operator == "in" {
		return apply(between, c.compile(n.Left), c.compile(span.Left), c.compile(span.Right))
	}
	c.noteTextField(n.Left, n.Right)
	c.noteTextField(n.Right, n.Left)
	return apply(comparison(n.Operator, tests[n.Operator]), c.compile(n.Left), c.operand(n.Right))
}

func (c *compiler) noteTextField(side, other ast.Node) {
	if list, ok := other.(*ast.ArrayNode); ok && len(list.Nodes) > 0 {
		other = list.Nodes[0]
	}
	_, isText := other.(*ast.StringNode)
	_, isBackquoted := c.backquoted(other)
	if base, path := c.path(side); base == nil && (isText || isBackquoted) {
		c.out.TextFields = append(c.out.TextFields, path)
	}
}
