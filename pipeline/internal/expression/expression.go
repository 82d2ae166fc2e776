// Package expression runs expr programs over JSON.
//
// Left alone, expr takes a missing field for nil, wraps 64-bit integers and can run for ever. So
// the parsed tree is rewritten: expr keeps the syntax, the control flow and its functions, while
// every read of data and every operator goes through a hook that is exact, strict and metered.
package expression

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"
	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/pipeline/internal/ref"
	"aimpipe/pipeline/rawjson"
)

// maxWork bounds one evaluation. A unit is one operation, or one element or 16 bytes handled.
const maxWork = 4_000_000

// Expression is a compiled program. It is safe for concurrent use.
type Expression struct {
	Source string
	// Refs are its references, and Fields the fields that it needs of a row.
	Refs   []ref.Ref
	Fields []ref.Path
	// TextFields are the fields that it compares with literal text.
	TextFields []ref.Path

	overRows bool
	numbers  []string // integer literals too large for expr's parser
	hooks    []hook
	memos    []memo // one for each of Refs
	program  *vm.Program
	onlyRef  bool
}

// Compile checks and compiles source. In an expression over rows a bare name is a row's field.
func Compile(source string, overRows bool) (*Expression, *fault.Error) {
	if utf8.RuneCountInString(source) > fault.MaxSource {
		return nil, fault.New(fault.CodeLimit, "the expression is over the limit of %d characters", fault.MaxSource).
			WithHint("split it over several steps")
	}
	x := &Expression{Source: source, overRows: overRows}
	lifted, fail := x.lift(source)
	if fail != nil {
		return nil, fail
	}
	x.memos = make([]memo, len(x.Refs))
	x.onlyRef = strings.TrimSpace(lifted) == "$0"
	tree, err := parser.Parse(lifted)
	if err != nil {
		return nil, x.syntaxError(err)
	}
	r := rewriter{Expression: x}
	if tree.Node = r.value(tree.Node, true); r.err != nil {
		return nil, x.place(r.err)
	}
	config := &conf.Config{Functions: conf.FunctionsTable{hookName: &builtin.Function{Name: hookName, Func: runHook}}, ShortCircuit: true}
	if x.program, err = compiler.Compile(tree, config); err != nil {
		return nil, x.syntaxError(err)
	}
	return x, nil
}

// lift takes out what expr cannot parse: references become $0, $1 and long integers $n0, $n1.
func (x *Expression) lift(source string) (string, *fault.Error) {
	var out strings.Builder
	for source != "" {
		n := max(ref.QuotedLen(source), ref.NameLen(source))
		switch c := source[0]; {
		case c == '$' && ref.NameLen(source[1:]) == 0:
			return "", x.place(fault.Invalid("a $ has no name after it").WithHint("write $prev, $item, $input or a step's $id"))
		case c == '$':
			r, rest, err := ref.Scan(source)
			if err != nil {
				return "", err
			}
			out.WriteString(" $" + strconv.Itoa(len(x.Refs)) + " ")
			x.Refs, source = append(x.Refs, r), rest
			continue
		case '0' <= c && c <= '9':
			n = len(source) - len(strings.TrimLeft(source, "0123456789"))
			_, err := strconv.Atoi(source[:n])
			if err != nil && c != '0' && !strings.HasSuffix(out.String(), ".") && strings.IndexAny(source[n:], ".eE") != 0 {
				out.WriteString(" $n" + strconv.Itoa(len(x.numbers)) + " ")
				x.numbers, source = append(x.numbers, source[:n]), source[n:]
				continue
			}
		}
		if operator, ok := textTest(source[:n]); ok && strings.HasPrefix(source[n:], "(") && !endsInOperand(out.String()) {
			out.WriteString(callPrefix + operator)
			source = source[n:]
			continue
		}
		n = max(n, 1)
		out.WriteString(source[:n])
		source = source[n:]
	}
	return out.String(), nil
}

func (x *Expression) place(err *fault.Error) *fault.Error {
	return fault.Within(err, "in "+fault.Quote(x.Source))
}

func (x *Expression) syntaxError(err error) *fault.Error {
	message := plainWords(err)
	for i := len(x.Refs) - 1; i >= 0; i-- {
		message = strings.ReplaceAll(message, `"$`+strconv.Itoa(i)+`"`, strconv.Quote(x.Refs[i].String()))
	}
	return x.place(fault.Invalid("%s", message).
		WithHint("write it like a > 1 && (b == 'text' || !c); describe \"steps\" lists the operators"))
}

// plainWords rewords what expr says, which names Go's types.
func plainWords(err error) string {
	message := err.Error()
	if located, ok := errors.AsType[*file.Error](err); ok {
		message = located.Message
	}
	if strings.Contains(message, "interface conversion") || strings.Contains(message, "reflect") {
		return "a function was given a value of the wrong type"
	}
	return strings.NewReplacer("[]interface {}", "list", "expression.object", "object", "*big.Int", "number",
		"float64", "number", "int64", "number", "<nil>", "null", "EOF", "at the end").Replace(rawjson.Preview(message))
}

// evaluation is the state of one run.
type evaluation struct {
	*Expression
	ctx      context.Context
	scope    ref.Scope
	row      gjson.Result
	work     int
	err      error
	refs     []*converted // so that a loop converts each once
	compared []string     // the latest comparisons, kept for an assertion's message
	explain  bool
}

// errAbsent ends the evaluation of a row that lacks a field.
var errAbsent = errors.New("absent")

func (e *evaluation) run() (any, error) {
	value, err := vm.Run(e.program, e)
	if err == nil {
		return value, nil
	}
	if e.err == nil {
		e.err = fault.Invalid("%s", plainWords(err)).WithHint("check the types of the values")
	}
	return nil, e.placed(e.err)
}

func (e *evaluation) placed(err error) error {
	if f, ok := errors.AsType[*fault.Error](err); ok {
		return e.place(f)
	}
	return err
}

func (e *evaluation) spend(units int) error {
	const between = 1 << 12 // units from one look at the context to the next
	before := e.work
	if e.work += units; e.work > maxWork {
		return fault.New(fault.CodeLimit, "the expression is over the limit of %d operations", maxWork).
			WithHint("narrow the data first with where, top or select, or use stats")
	}
	if before/between != e.work/between {
		return e.ctx.Err()
	}
	return nil
}

// Eval returns the expression's value as JSON. A missing field is an error.
func (x *Expression) Eval(ctx context.Context, scope ref.Scope) (string, error) {
	if x.onlyRef {
		value, err := x.Refs[0].Resolve(scope)
		if err != nil {
			return "", err
		}
		return value.Raw, nil
	}
	e := &evaluation{Expression: x, ctx: ctx, scope: scope}
	value, err := e.run()
	if err != nil {
		return "", err
	}
	text, err := e.encode(nil, value)
	return string(text), e.placed(err)
}

// Holds evaluates a condition. If it is false, why shows the values that were compared.
func (x *Expression) Holds(ctx context.Context, scope ref.Scope) (holds bool, why string, err error) {
	e := &evaluation{Expression: x, ctx: ctx, scope: scope, explain: true}
	value, err := e.run()
	if err != nil {
		return false, "", err
	}
	holds, err = truth(value)
	return holds, strings.Join(e.compared, ", "), e.placed(err)
}

// Matches tests a row. One that lacks a field does not match, unless another branch of an || does.
func (x *Expression) Matches(ctx context.Context, scope ref.Scope, row gjson.Result) (bool, error) {
	e := &evaluation{Expression: x, ctx: ctx, scope: scope, row: row}
	value, err := e.run()
	if errors.Is(err, errAbsent) || err == nil && (value == nil || isAbsent(value)) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	matches, err := truth(value)
	return matches, e.placed(err)
}

// Fits fails if there are rows and none of them has one of the fields that x needs.
func (x *Expression) Fits(rows []gjson.Result) *fault.Error {
	for _, field := range x.Fields {
		if err := field.InSomeRow(rows); err != nil {
			return x.place(err)
		}
	}
	return nil
}
