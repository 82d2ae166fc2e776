package expression

import (
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"

	"aimpipe/internal/fault"
	"aimpipe/pipeline/internal/ref"
)

const hookName = "hook"

// hook computes one node from the values of its children.
type hook func(e *evaluation, args []any) (any, error)

// runHook is the one function that programs call: hook($env, index, args...).
func runHook(params ...any) (any, error) {
	e := params[0].(*evaluation)
	value, err := any(nil), e.spend(1)
	if err == nil {
		value, err = e.hooks[params[1].(int)](e, params[2:])
	}
	e.err = err
	return value, err
}

type rewriter struct {
	*Expression
	err     *fault.Error
	lenient bool // inside the left side of ??, where a row may lack the field
}

func (r *rewriter) refuse(err *fault.Error) ast.Node {
	if r.err == nil {
		r.err = err
	}
	return &ast.NilNode{}
}

func (r *rewriter) call(h hook, args ...ast.Node) ast.Node {
	r.hooks = append(r.hooks, h)
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: hookName},
		Arguments: append([]ast.Node{&ast.IdentifierNode{Value: "$env"}, &ast.IntegerNode{Value: len(r.hooks) - 1}}, args...)}
}

// apply is call for a hook whose result is absent if any operand is.
func (r *rewriter) apply(h hook, operands ...ast.Node) ast.Node {
	args := make([]ast.Node, len(operands))
	for i, operand := range operands {
		args[i] = r.value(operand, true)
	}
	return r.call(func(e *evaluation, args []any) (any, error) {
		if slices.ContainsFunc(args, isAbsent) {
			return absent{}, nil
		}
		return h(e, args)
	}, args...)
}

func (r *rewriter) constant(value any) ast.Node {
	return r.call(func(*evaluation, []any) (any, error) { return value, nil })
}

// condition rewrites an operand that must be a boolean. For a row that lacks a field it takes the
// value that works against a match: false, or true under an odd number of negations.
func (r *rewriter) condition(node ast.Node, positive bool) ast.Node {
	return r.call(func(e *evaluation, args []any) (any, error) {
		if isAbsent(args[0]) || e.overRows && args[0] == nil {
			return !positive, nil
		}
		return truth(args[0])
	}, r.value(node, positive))
}

func (r *rewriter) value(node ast.Node, positive bool) ast.Node {
	if path, ok := r.rowField(node); ok {
		return r.field(path)
	}
	switch n := node.(type) {
	case *ast.NilNode, *ast.BoolNode, *ast.StringNode, *ast.FloatNode:
		return node
	case *ast.IntegerNode:
		return &ast.ConstantNode{Value: int64(n.Value)}
	case *ast.PointerNode:
		return r.call(func(_ *evaluation, args []any) (any, error) { return widen(args[0]), nil }, node)
	case *ast.IdentifierNode:
		return r.identifier(n.Value)
	case *ast.ChainNode:
		return r.value(n.Node, positive)
	case *ast.MemberNode:
		return r.apply(member(isOptional(n)), n.Node, n.Property)
	case *ast.SliceNode:
		return r.apply(slice, n.Node, orNil(n.From), orNil(n.To))
	case *ast.UnaryNode:
		return r.unary(n, positive)
	case *ast.BinaryNode:
		return r.binary(n, positive)
	case *ast.ConditionalNode:
		return &ast.ConditionalNode{Cond: r.condition(n.Cond, true), Exp1: r.value(n.Exp1, positive), Exp2: r.value(n.Exp2, positive)}
	case *ast.ArrayNode:
		return r.apply(func(_ *evaluation, args []any) (any, error) { return append([]any{}, args...), nil }, n.Nodes...)
	case *ast.MapNode:
		var operands []ast.Node
		for _, pair := range n.Pairs {
			operands = append(operands, pair.(*ast.PairNode).Key, pair.(*ast.PairNode).Value)
		}
		return r.apply(makeObject, operands...)
	case *ast.BuiltinNode:
		return r.function(n)
	case *ast.CallNode:
		if test, ok := asTextTest(n); ok {
			return r.binary(test, positive)
		}
		if method, ok := n.Callee.(*ast.MemberNode); ok {
			return r.refuse(fault.Invalid("%s is called as a method", method.Property).
				WithHint("write a contains 'x', a startsWith 'x' or len(a)"))
		}
		return r.refuse(unknownFunction(n.Callee.String()))
	}
	return r.refuse(fault.Invalid("let, ; and byte strings are not available").WithHint("keep a value with an eval step and an id"))
}

func orNil(node ast.Node) ast.Node {
	if node == nil {
		return &ast.NilNode{}
	}
	return node
}

func isOptional(n *ast.MemberNode) bool {
	before, chained := n.Node.(*ast.MemberNode)
	return n.Optional || chained && isOptional(before)
}

func (r *rewriter) identifier(name string) ast.Node {
	if digits, ok := strings.CutPrefix(name, "$n"); ok {
		if i, err := strconv.Atoi(digits); err == nil && i < len(r.numbers) {
			return r.constant(parseNumber(r.numbers[i]))
		}
	}
	if i, err := strconv.Atoi(strings.TrimPrefix(name, "$")); err == nil && i < len(r.Refs) {
		return r.call(func(e *evaluation, _ []any) (any, error) { return e.reference(i) })
	}
	if name == "null" {
		return &ast.NilNode{}
	}
	return r.refuse(fault.Invalid("%s is not a known name", fault.Quote(name)).
		WithHint("write $prev.%[1]s for a field of the last result, or '%[1]s' for text", name))
}

// rowField recognises a name followed by literal members, such as a.b[0].
func (r *rewriter) rowField(node ast.Node) (ref.Path, bool) {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		return ref.Path{}.Member(n.Value, false), r.overRows && n.Value != "null" && !strings.HasPrefix(n.Value, "$")
	case *ast.ChainNode:
		return r.rowField(n.Node)
	case *ast.MemberNode:
		path, ok := r.rowField(n.Node)
		switch property := n.Property.(type) {
		case *ast.StringNode:
			return path.Member(property.Value, isOptional(n)), ok
		case *ast.IntegerNode:
			return path.Member(strconv.Itoa(property.Value), isOptional(n)), ok
		}
	}
	return nil, false
}

func (r *rewriter) field(path ref.Path) ast.Node {
	optional := r.lenient || path.Optional()
	if !optional {
		r.Fields = append(r.Fields, path)
	}
	return r.call(func(e *evaluation, _ []any) (any, error) {
		found := path.FindInRow(e.row)
		if !found.Exists() && !optional {
			return absent{}, nil
		}
		// Far cheaper than other work on as many bytes, but a loop can repeat it on a huge row.
		if err := e.spend(len(e.row.Raw) / (64 * bytesPerUnit)); err != nil {
			return nil, err
		}
		return e.convert(found)
	})
}

func (r *rewriter) unary(n *ast.UnaryNode, positive bool) ast.Node {
	if n.Operator == "!" || n.Operator == "not" {
		return &ast.UnaryNode{Operator: "!", Node: r.condition(n.Node, !positive)}
	}
	return r.apply(arithmetic(n.Operator), &ast.IntegerNode{}, n.Node)
}

func (r *rewriter) binary(n *ast.BinaryNode, positive bool) ast.Node {
	switch n.Operator {
	case "&&", "and", "||", "or":
		return &ast.BinaryNode{Operator: n.Operator, Left: r.condition(n.Left, positive), Right: r.condition(n.Right, positive)}
	case "??":
		outer := r.lenient
		r.lenient = true
		left := r.value(n.Left, positive)
		r.lenient = outer
		return &ast.BinaryNode{Operator: "??", Left: left, Right: r.value(n.Right, positive)}
	case "+", "-", "*", "/", "%", "**", "^":
		return r.apply(arithmetic(n.Operator), n.Left, n.Right)
	case "..":
		return r.refuse(fault.Invalid("a range can only follow in").WithHint("write x in 1..5"))
	}
	if span, ok := n.Right.(*ast.BinaryNode); ok && span.Operator == ".." && n.Operator == "in" {
		return r.apply(between, n.Left, span.Left, span.Right)
	}
	r.noteTextField(n.Left, n.Right)
	r.noteTextField(n.Right, n.Left)
	test, err := comparison(n.Operator, n.Right)
	if err != nil {
		return r.refuse(err)
	}
	return r.apply(test, n.Left, n.Right)
}

func (r *rewriter) noteTextField(side, other ast.Node) {
	if list, ok := other.(*ast.ArrayNode); ok && len(list.Nodes) > 0 {
		other = list.Nodes[0]
	}
	_, text := other.(*ast.StringNode)
	if path, ok := r.rowField(side); ok && text {
		r.TextFields = append(r.TextFields, path)
	}
}
