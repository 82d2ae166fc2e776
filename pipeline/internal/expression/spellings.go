package expression

import (
	"strings"

	"github.com/expr-lang/expr/ast"
)

// Models write a startsWith 'x' as their other languages do: starts_with(a, 'x') or a.startsWith('x').

// callPrefix hides an operator's name from expr's parser where it is called as a function or a method.
const callPrefix = "call_"

// textTest returns the operator that a function's name stands for.
func textTest(name string) (operator string, ok bool) {
	switch strings.ToLower(strings.ReplaceAll(name, "_", "")) {
	case "startswith":
		return "startsWith", true
	case "endswith":
		return "endsWith", true
	case "contains", "includes":
		return "contains", true
	case "matches":
		return "matches", true
	}
	return "", false
}

// endsInOperand reports whether what follows source must be an operator.
func endsInOperand(source string) bool {
	words := strings.Fields(source)
	if len(words) == 0 {
		return false
	}
	last := words[len(words)-1]
	if last == "not" {
		return endsInOperand(strings.Join(words[:len(words)-1], " "))
	}
	return last != "and" && last != "or" && !strings.ContainsAny(last[len(last)-1:], "(,!&|.?:{[=")
}

// asTextTest turns a call that lift has marked into its operator.
func asTextTest(call *ast.CallNode) (*ast.BinaryNode, bool) {
	name, operands := call.Callee.String(), call.Arguments
	if method, ok := call.Callee.(*ast.MemberNode); ok {
		name, operands = strings.Trim(method.Property.String(), `"`), append([]ast.Node{method.Node}, operands...)
	}
	operator, marked := strings.CutPrefix(name, callPrefix)
	if _, ok := textTest(operator); !ok || !marked || len(operands) != 2 {
		return nil, false
	}
	return &ast.BinaryNode{Operator: operator, Left: operands[0], Right: operands[1]}, true
}
