package pipeline

import (
	"iter"
	"reflect"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/expr"
	"aimpipe/internal/fault"
	"aimpipe/internal/rows"
	"aimpipe/internal/schema"
	"aimpipe/pipeline/internal/clauses"
)

// Effect is what an op may change, which decides the tools that take it.
type Effect int

// The effects of an op. The rules for writes hold for both Write and Edit.
const (
	Read  Effect = iota // changes nothing
	Write               // changes a running system
	Edit                // changes the project's files
)

// Op defines an operation with the params P, a struct, and the result R.
// Name, Summary and Run are required.
//
// A field of P is optional if its json tag has omitempty or omitzero. These tags add to it:
// doc, default, min, max, enum and alias (both comma-separated), and shared:"true" for a param
// that falls back to a setting and so must not be left empty by a reference. A [encoding/json.RawMessage]
// takes any value unchanged, and a [Predicate] takes an expression.
type Op[P, R any] struct {
	Name string
	// Summary says what the op does. Its first sentence stands alone in the index.
	Summary string
	// Brief is the op's entry in a tool's description. The default is Name(required params).
	Brief string
	// Keywords are further words by which describe finds the op.
	Keywords string
	// Example is a list of steps, as JSON, that uses the op.
	Example string

	Effect Effect
	// EffectOf, if set, gives the effect of one step from its literal params.
	EffectOf func(P) Effect
	// Rows names the list in the result on which where, sort, top and select act.
	Rows string
	// MixedRows is set if the rows are of several kinds, each with some of the fields that their type has.
	// A clause may then name a field that none of this result's rows has, such as severity after a quiet night.
	MixedRows bool
	// Recount is for a result with totals of its rows. It works them out anew when where has dropped
	// some, and top leaves them alone. Without it, a member called count follows the rows that are left.
	Recount func(result gjson.Result, kept iter.Seq[gjson.Result]) string
	// View shortens the result, given as JSON, for display when the step has no select.
	View func(params P, result string) string
	// ModelView takes the place of View in an answer to a model, whose tokens are scarce. A command
	// and a classic call do not use it.
	ModelView func(result string) string
	// Part names the member of the answer that the op's steps build together; see [Call.AtEnd].
	Part string
	// UsesRoots has the client asked for its roots before the first step runs. It always is for a
	// Write, which may have to obey the project's rules.
	UsesRoots bool
	// Undoable is set by a write that calls [Call.OnRollback]. Under rollback, any other is refused.
	Undoable bool

	// Waits is how long the op waits on purpose, so that a list that cannot end in time is refused.
	Waits func(P) time.Duration
	// AlwaysWaits is set if nothing ends that wait early, so that writes which it would leave no time for are refused too.
	AlwaysWaits bool
	// Check refuses params without any I/O, if possible before the first step runs.
	// A raw param that is a reference is still nil then.
	Check func(P) error
	// Verify looks for a write's failure before the list's first write starts. It gets what Check gets.
	Verify func(*Call, P) error
	// Send lets a read share a round trip with the reads around it. It sends the op's request
	// without waiting, and returns what is called in place of Run when the step's turn comes, if it
	// does. It returns nil, and so keeps later steps back too, if the op would have to wait or
	// would leave a trace.
	Send func(*Call, P) func() (R, error)
	// Preview is called in place of Run in a dry run, and must change nothing. Without it a write
	// to an instance gets Verify and the result null; any other change is refused.
	Preview func(*Call, P) (R, error)
	Run     func(*Call, P) (R, error)
}

// Definition is an op with its types erased, ready for [Registry.Add].
type Definition struct {
	name, summary, brief, keywords, example, part string
	recount                                       clauses.Recount
	layout                                        rows.Layout
	hasMixedRows                                  bool
	modelView                                     func(result string) string

	effect                Effect
	effectVaries          bool
	usesRoots, sendsAhead bool
	hasView               bool
	previews, undoable    bool
	alwaysWaits           bool
	keepsPrev             bool // $prev after it is still the result before it
	guard                 bool // unless it passes, no write may follow

	// Reflection waits for first use, which keeps start-up short.
	params, result func() *schema.Shape
	bind           func(*schema.JSONDecoder, gjson.Result) (invocation, *fault.Error)
}

// Define erases an op's types. It panics if the op lacks what is required.
func Define[P, R any](op Op[P, R]) *Definition {
	if op.Name == "" || op.Summary == "" || op.Run == nil || reflect.TypeFor[P]().Kind() != reflect.Struct {
		panic("pipeline: the op " + op.Name + " needs a Name, a Summary, a Run and a struct of params")
	}
	d := &Definition{
		name: op.Name, summary: op.Summary, brief: op.Brief, keywords: op.Keywords, example: op.Example,
		layout: rows.Layout{Rows: op.Rows}, hasMixedRows: op.MixedRows, recount: op.Recount, part: op.Part, effect: op.Effect, effectVaries: op.EffectOf != nil,
		usesRoots: op.UsesRoots, sendsAhead: op.Send != nil, hasView: op.View != nil, modelView: op.ModelView,
		previews: op.Preview != nil || op.Verify != nil && op.Effect != Edit, undoable: op.Undoable, alwaysWaits: op.AlwaysWaits,
		params: sync.OnceValue(func() *schema.Shape { return schema.Of(reflect.TypeFor[P]()) }),
		result: sync.OnceValue(func() *schema.Shape { return schema.Of(reflect.TypeFor[R]()) }),
	}
	d.bind = func(decoder *schema.JSONDecoder, params gjson.Result) (invocation, *fault.Error) {
		b := &bound[P, R]{op: &op}
		return b, decoder.Decode(d.params(), params, reflect.ValueOf(&b.params).Elem())
	}
	return d
}

// blankRow returns a row with all the fields that the op's rows can have, or nothing unless those are mixed.
func (d *Definition) blankRow() string {
	if !d.hasMixedRows {
		return ""
	}
	return d.result().BlankElement(d.layout.Rows)
}

func (d *Definition) signature() string { return d.name + "(" + d.params().Signature() + ")" }

// Raw is a result that is already compact JSON. T only describes it; Raw[any] is any value.
type Raw[T any] string

func (r Raw[T]) text() string { return string(r) }

// MarshalJSON returns the text as it is.
func (r Raw[T]) MarshalJSON() ([]byte, error) { return []byte(r), nil }

// Describes returns T, from which the schema is made.
func (Raw[T]) Describes() reflect.Type { return reflect.TypeFor[T]() }

// Predicate is a param that holds a condition over a value's fields, written as for where.
type Predicate = expr.Condition

// formula is the param of eval and assert: an expression in which a missing field is an error.
type formula struct{ compiled *expr.Expression }

func (formula) IsExpression() {}
