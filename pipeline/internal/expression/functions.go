package expression

import (
	"math"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/pipeline/rawjson"
)

// The functions on offer. Those of expr that can run long or grow a value are left out.
var (
	loops     = []string{"all", "any", "none", "one", "count", "find", "filter", "map"}
	ours      = []string{"len", "min", "max", "sum", "first", "last", "keys", "values", "string"}
	borrowed  = []string{"abs", "ceil", "floor", "round", "int", "float", "mean", "median", "lower", "upper", "trim", "hasPrefix", "hasSuffix"}
	Functions = slices.Concat(ours, borrowed, loops)
)

func unknownFunction(name string) *fault.Error {
	if operator, ok := strings.CutPrefix(name, callPrefix); ok {
		return fault.Invalid("%s takes two values", operator).WithHint("write a %s 'x'", operator)
	}
	return fault.Invalid("there is no function %s", fault.Quote(name)).WithHint("%s", strings.TrimSpace(fault.DidYouMean(name, Functions)+" the functions are "+strings.Join(Functions, ", ")))
}

func (r *rewriter) function(n *ast.BuiltinNode) ast.Node {
	name := n.Name
	switch {
	case !slices.Contains(Functions, name):
		return r.refuse(unknownFunction(name))
	case len(n.Arguments) == 0:
		return r.refuse(fault.Invalid("%s has no argument", name).WithHint("write %s(x)", name))
	case slices.Contains(loops, name):
		return r.loop(name, n.Arguments)
	case name == "sum" && len(n.Arguments) == 2:
		return r.call(sum, r.loop("map", n.Arguments))
	case name == "min" || name == "max":
		return r.apply(extreme(name), n.Arguments...)
	case slices.Contains(borrowed, name):
		return r.apply(borrow(builtin.Builtins[builtin.Index[name]]), n.Arguments...)
	case len(n.Arguments) > 1:
		return r.refuse(fault.Invalid("%s takes one argument", name).WithHint("write %s(x)", name))
	case name == "sum":
		return r.apply(sum, n.Arguments...)
	}
	return r.apply(func(e *evaluation, args []any) (any, error) { return e.inspect(name, args[0]) }, n.Arguments...)
}

// loop leaves the looping to expr. Each pass goes through a hook, so each is metered.
func (r *rewriter) loop(name string, args []ast.Node) ast.Node {
	list := r.call(func(_ *evaluation, args []any) (any, error) { return asList(name, args[0]) }, r.value(args[0], true))
	var body ast.Node = &ast.PointerNode{}
	if len(args) > 1 {
		predicate, ok := args[1].(*ast.PredicateNode)
		if !ok {
			return r.refuse(fault.Invalid("%s needs a condition", name).WithHint("write %s(list, .field > 1)", name))
		}
		body = predicate.Node
	}
	if name == "map" {
		body = r.apply(func(_ *evaluation, args []any) (any, error) { return args[0], nil }, body)
	} else {
		body = r.condition(body, true)
	}
	return r.call(func(_ *evaluation, args []any) (any, error) { return widen(args[0]), nil },
		&ast.BuiltinNode{Name: name, Arguments: []ast.Node{list, &ast.PredicateNode{Node: body}}})
}

func asList(function string, value any) ([]any, error) {
	if isAbsent(value) {
		return nil, errAbsent
	}
	list, ok := value.([]any)
	if !ok {
		return nil, fault.Invalid("%s needs a list, not %s", function, show(value)).WithHint("point it at a list, such as $prev.values")
	}
	return list, nil
}

// inspect runs the functions that look into one value.
func (e *evaluation) inspect(name string, value any) (any, error) {
	text, isText := value.(string)
	members, isObject := value.(object)
	if err := e.spend((len(text) + len(members)) / bytesPerUnit); err != nil {
		return nil, err
	}
	switch {
	case name == "string" && isText:
		return text, nil
	case name == "string":
		encoded, err := e.encode(nil, value)
		return string(encoded), err
	case name == "len" && isText:
		return int64(utf8.RuneCountInString(text)), nil
	case name == "len" && isObject:
		return int64(len(rawjson.Names(gjson.Parse(string(members))))), nil
	case name == "keys" || name == "values":
		if !isObject {
			return nil, fault.Invalid("%s needs an object, not %s", name, show(value)).WithHint("point it at an object")
		}
		return e.convert(gjson.Get(string(members), "@"+name))
	}
	list, err := asList(name, value)
	switch {
	case err != nil:
		return nil, err
	case name == "len":
		return int64(len(list)), nil
	case len(list) == 0:
		return nil, emptyList(name)
	case name == "first":
		return list[0], nil
	}
	return list[len(list)-1], nil
}

func emptyList(function string) error {
	return fault.Invalid("%s was given an empty list", function).WithHint("test len(list) > 0 first")
}

func sum(e *evaluation, args []any) (any, error) {
	list, err := asList("sum", args[0])
	if err == nil {
		err = e.spend(len(list))
	}
	var total any = int64(0)
	add := arithmetic("+")
	for i := 0; i < len(list) && err == nil; i++ {
		total, err = add(e, []any{total, list[i]})
	}
	return total, err
}

func extreme(name string) hook {
	return func(e *evaluation, args []any) (any, error) {
		if list, ok := args[0].([]any); ok && len(args) == 1 {
			args = list
		}
		if len(args) == 0 {
			return nil, emptyList(name)
		}
		best := args[0]
		for _, value := range args {
			order, err := e.order(value, best)
			if err != nil {
				return nil, err
			}
			if order != 0 && order < 0 == (name == "min") {
				best = value
			}
		}
		return best, nil
	}
}

// borrow calls one of expr's own functions, on flat values of the types that it knows.
func borrow(f *builtin.Function) hook {
	return func(e *evaluation, args []any) (any, error) {
		if list, ok := args[0].([]any); ok && (f.Name == "mean" || f.Name == "median") {
			if args = list; len(list) == 0 {
				return nil, emptyList(f.Name)
			}
		}
		plain := make([]any, len(args))
		for i, arg := range args {
			text, isText := arg.(string)
			if err := e.spend(1 + len(text)/bytesPerUnit); err != nil {
				return nil, err
			}
			if whole, ok := toInteger(arg); ok && slices.Contains([]string{"abs", "ceil", "floor", "round", "int"}, f.Name) && len(args) == 1 {
				if f.Name == "abs" {
					whole = new(big.Int).Abs(whole)
				}
				return narrow(whole), nil
			}
			if number, ok := arg.(float64); ok && f.Name == "int" && len(args) == 1 && math.Abs(number) <= math.MaxFloat64 {
				whole, _ := big.NewFloat(number).Int(nil) // expr's own wraps past 64 bits
				return narrow(whole), nil
			}
			if number, ok := toFloat(arg); ok {
				arg = number
			} else if !isText {
				return nil, fault.Invalid("%s cannot take %s", f.Name, show(arg)).WithHint("give it a number or text")
			}
			plain[i] = arg
		}
		if f.Fast != nil && len(plain) == 1 {
			return widen(f.Fast(plain[0])), nil
		}
		if f.Func == nil {
			return nil, fault.Invalid("%s takes one argument", f.Name).WithHint("write %s(x)", f.Name)
		}
		value, err := f.Func(plain...)
		if err != nil {
			return nil, fault.Invalid("%s", plainWords(err)).WithHint("check the arguments of %s", f.Name)
		}
		return widen(value), nil
	}
}
