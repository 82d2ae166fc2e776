// Package expr evaluates expressions in expr's syntax over JSON.
//
// expr's own machine takes a missing field for nil, wraps 64-bit integers and can run for ever. So
// only its parser is used, and the tree is compiled to closures that are exact, strict and metered.
// Every value stays JSON text, and compares as package rows says.
package expr

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/expr-lang/expr/parser"
	"github.com/tidwall/gjson"

	"aimpipe/internal/expr/ref"
	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/internal/rows"
)

// Expression is a compiled program. It is safe for concurrent use.
type Expression struct {
	Source string
	// Refs are its references, and Fields the fields that it reads of a row.
	Refs   []ref.Ref
	Fields []rows.Path
	// TextFields are the fields that it compares with literal text.
	TextFields []rows.Path

	overRows    bool
	innerFields []rows.Path // read of something other than the row, such as the elements of a list
	slots       int         // how many values an evaluation may cache
	root        node
}

// Compile checks and compiles source. In an expression over rows a bare name is a row's field.
func Compile(source string, overRows bool) (*Expression, *fault.Error) {
	if utf8.RuneCountInString(source) > fault.MaxSource {
		return nil, fault.New(fault.CodeLimit, "the expression is over the limit of %d characters", fault.MaxSource).
			WithHint("split it over several steps")
	}
	c := compiler{out: &Expression{Source: source, overRows: overRows}, masked: map[string]maskedPart{}}
	plain, fail := c.mask(source)
	if fail != nil {
		return nil, fail
	}
	tree, err := parser.Parse(plain)
	if err != nil {
		return nil, c.out.locate(c.syntaxError(err))
	}
	c.out.root = c.compile(tree.Node)
	if c.err != nil {
		return nil, c.out.locate(c.err)
	}
	return c.out, nil
}

func (x *Expression) locate(err *fault.Error) *fault.Error {
	return fault.Within(err, "in "+fault.Quote(x.Source))
}

// Eval returns the expression's value as JSON. A missing field is an error.
func (x *Expression) Eval(ctx context.Context, notes fault.Noter, scope ref.Scope) (string, error) {
	e := x.start(ctx)
	e.notes = notes
	defer e.account.ReleaseAll()
	result := e.run(scope, absent)
	return result.Raw, e.failure()
}

// Holds evaluates a condition. If it is false, why shows the values that were compared.
func (x *Expression) Holds(ctx context.Context, notes fault.Noter, scope ref.Scope) (holds bool, why string, err error) {
	e := x.start(ctx)
	e.notes = notes
	defer e.account.ReleaseAll()
	e.explains = true
	holds = e.truth(e.run(scope, absent)).Type == gjson.True
	var compared []string
	for i := 0; !holds && i < len(e.compared); i++ {
		compared = append(compared, e.compared[i].String())
	}
	return holds, strings.Join(compared, ", "), e.failure()
}

// Fits fails if there are rows and none of them has one of the fields that x needs.
func (x *Expression) Fits(all iter.Seq[gjson.Result]) *fault.Error {
	for _, field := range x.Fields {
		if err := field.InSomeRow(all); err != nil {
			return x.locate(err)
		}
	}
	return nil
}

// Filter tests the rows of one step, one after another.
type Filter struct{ e *evaluation }

// Filter returns a filter, which must be closed.
func (x *Expression) Filter(ctx context.Context) *Filter { return &Filter{x.start(ctx)} }

// Close gives back the filter's memory.
func (f *Filter) Close() { f.e.account.ReleaseAll() }

// Matches tests a row. One that lacks a field does not match, unless it would whatever the field held.
func (f *Filter) Matches(scope ref.Scope, row gjson.Result) (bool, error) {
	matches := f.test(scope, row).Type == gjson.True
	return matches, f.e.failure()
}

// test returns true, false or absent.
func (f *Filter) test(scope ref.Scope, row gjson.Result) value { return f.e.truth(f.e.run(scope, row)) }

// Unseen returns an error if a field was looked for inside the rows, and never found.
func (f *Filter) Unseen() *fault.Error {
	for i, search := range f.e.innerSearches {
		if !search.found && search.lacking != nil {
			path := f.e.program.innerFields[i]
			err := path.InSomeRow(slices.Values(search.lacking))
			err.Message = "no element has the field " + fault.Quote(path.Field())
			return f.e.program.locate(err)
		}
	}
	return nil
}

// Search looks for the unseen fields in the branches that the rows did not take.
func (f *Filter) Search(scope ref.Scope, all iter.Seq[gjson.Result]) {
	f.e.everyBranch = true
	for row := range all {
		f.e.run(scope, row)
		if f.e.ctx.Err() != nil {
			return
		}
	}
}

// value is JSON. absent is a field that the row lacks, anything computed from one, and the value after an error.
type value = gjson.Result

var absent value

// node computes one part of an expression.
type node func(*evaluation) value

// evaluation is the state of an expression at work.
type evaluation struct {
	program *Expression
	ctx     context.Context
	notes   fault.Noter // nil in an expression over rows, which has none to give
	scope   ref.Scope

	row      value
	fields   []value // if not nil, the values of Fields, which are then not looked for in row
	element  value   // of the innermost loop, and its position
	position int
	err      error   // the first one, after which nothing more is computed
	stack    []value // the operands under way

	work, untilCheck int
	account          memory.Account
	built, cached    int // bytes in the values under way, and in the cache
	cache            []*cacheEntry

	innerSearches []fieldSearch // for each of innerFields
	everyBranch   bool          // set by Search: both sides of &&, || and ?: are evaluated
	explains      bool
	compared      []comparedValues // of a guard: the latest comparisons
}

// fieldSearch is how looking for one of innerFields has gone.
type fieldSearch struct {
	found   bool
	lacking []value
}

func (x *Expression) start(ctx context.Context) *evaluation {
	e := spareEvaluations.Get().(*evaluation)
	e.program, e.ctx = x, ctx
	e.cache = make([]*cacheEntry, x.slots)
	e.innerSearches = make([]fieldSearch, len(x.innerFields))
	return e
}

// spareEvaluations saves most of the time of a condition that is tested on each of a million values.
var spareEvaluations = sync.Pool{New: func() any { return &evaluation{} }}

// recycle ends an evaluation to which nothing refers any more.
func (e *evaluation) recycle() {
	e.account.ReleaseAll()
	*e = evaluation{stack: e.stack[:0]}
	spareEvaluations.Put(e)
}

func (e *evaluation) run(scope ref.Scope, row value) value {
	e.scope, e.row = scope, row
	e.err = nil
	e.work, e.built = 0, 0
	return e.program.root(e)
}

func (e *evaluation) fail(err error) value {
	if e.err == nil {
		e.err = err
	}
	return absent
}

func (e *evaluation) failure() error {
	if f, ok := errors.AsType[*fault.Error](e.err); ok {
		return e.program.locate(f)
	}
	return e.err
}

// truth returns true, false or absent.
func (e *evaluation) truth(v value) value {
	switch {
	case e.err != nil || e.unknown(v):
		return absent
	case !v.IsBool():
		return e.fail(fault.Invalid("a condition must be true or false, not %s", rows.Show(v)).WithHint("compare it: x > 0, x != null, len(x) > 0"))
	}
	return v
}

// unknown reports whether nothing can be computed from v. In a row, null is as good as missing.
func (e *evaluation) unknown(v value) bool {
	return v.Type == gjson.Null && (e.program.overRows || v.Raw == "")
}

// A unit of work is one operation, or that many bytes built or scanned. maxWork bounds one evaluation.
const (
	builtPerUnit   = 16
	scannedPerUnit = 256
	maxWork        = 4_000_000
)

// spend counts work, and reports whether the evaluation may go on.
func (e *evaluation) spend(units int) bool {
	const betweenChecks = 1 << 12
	e.work += units
	e.untilCheck -= units
	if e.work > maxWork {
		e.fail(fault.New(fault.CodeLimit, "the expression is over the limit of %d operations", maxWork).
			WithHint("narrow the data first with where, top or select, or use stats"))
	}
	if e.untilCheck < 0 {
		e.untilCheck = betweenChecks
		e.fail(e.ctx.Err())
	}
	return e.err == nil
}

// build counts bytes that a value is about to take, and reports whether they may be allocated.
func (e *evaluation) build(bytes int) bool {
	e.built += bytes
	return e.spend(bytes/builtPerUnit) && e.reserve()
}

// reserve keeps the account at the most that has been in use.
func (e *evaluation) reserve() bool {
	const step = 16 << 10
	if lacking := e.built + e.cached - e.account.Held(); lacking > step {
		e.fail(e.account.Reserve(lacking))
	}
	return e.err == nil
}
