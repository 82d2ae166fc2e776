package pipeline

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/expr"
	"aimpipe/internal/expr/ref"
	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/schema"
	"aimpipe/pipeline/internal/clauses"
)

// plan is a checked request. Running it changes nothing in it.
type plan struct {
	steps    []*step
	input    gjson.Result
	endpoint string
	reason   string
	notes    []string // on the call as a whole

	continueOnError, dryRun, rollback bool

	budget int // 0 is the registry's
	table  bool
}

// step is a checked step: an op, or a group of steps.
type step struct {
	number int   // in its own list, from 1
	parent *step // the group that holds it, or nil
	group  []*step
	def    *Definition
	effect Effect

	source      string        // the params as written
	params      *ref.Template // nil if they hold no reference
	expressions map[*schema.Field]any
	// withKnownParams is the op with the params that are known before any step runs. paramsAreKnown is set if no
	// typed param is a reference, so that the op's Check and Verify can already judge them.
	withKnownParams invocation
	paramsAreKnown  bool
	knownRuns       []invocation // of a write: one for each element whose params are known

	condition *expr.Expression
	each      *ref.Template
	clauses   *clauses.Clauses // nil if the result stays as it is
	show      *bool
	priority  int

	needs     []need
	itemRefs  []ref.Ref
	consumers []*step // the later steps of the same list that refer to this one
}

// need is an earlier step, and the name by which a reference calls it.
type need struct {
	name string
	step *step
}

func (s *step) needed(name string) *step {
	if i := slices.IndexFunc(s.needs, func(n need) bool { return n.name == name }); i >= 0 {
		return s.needs[i].step
	}
	return nil
}

// position is "2", or "2.1" for the first step in that group.
func (s *step) position() string {
	if s.parent == nil {
		return strconv.Itoa(s.number)
	}
	return s.parent.position() + "." + strconv.Itoa(s.number)
}

// outermost returns the step of the call's own list that is or holds s.
func (s *step) outermost() *step {
	for s.parent != nil {
		s = s.parent
	}
	return s
}

// opsOf returns the steps that run an op, those in groups included.
func opsOf(steps []*step) []*step {
	all := make([]*step, 0, len(steps))
	for _, s := range steps {
		if s.group == nil {
			all = append(all, s)
		}
		all = append(all, opsOf(s.group)...)
	}
	return all
}

// isGuard reports whether no write may follow the step unless it passes.
func (s *step) isGuard() bool { return s.def.guard || slices.ContainsFunc(s.group, (*step).isGuard) }

// locate names the step in an error.
func (s *step) locate(err *fault.Error) *fault.Error {
	where := "step " + s.position()
	if s.def != nil {
		where += " (" + s.def.name + ")"
	}
	return fault.Within(err, where)
}

// bind fills in the references and decodes the params. size is what that has copied, in bytes,
// and stays counted in held.
func (s *step) bind(scope ref.Scope, held *memory.Account) (call invocation, size int, err *fault.Error) {
	if s.params == nil {
		return s.withKnownParams, 0, nil
	}
	params, err := s.params.Fill(scope, memory.Room())
	if err != nil {
		return nil, 0, err
	}
	// Before decoding, which takes long enough for many groups to be at it at once.
	if err := held.Reserve(len(params.Raw)); err != nil {
		return nil, 0, asError(err)
	}
	if rawjson.TooDeep(params.Raw) {
		return nil, 0, tooDeep("what the references give")
	}
	for key, value := range schema.Unwrap(params).All() {
		f := s.def.params().Fields.Find(key.Str)
		if f != nil && f.Shared && isBlank(value) && rawjson.Member(gjson.Parse(s.source), key.Str).Raw != value.Raw {
			return nil, 0, emptyShared(f.Name, value)
		}
	}
	call, err = s.decode(&schema.JSONDecoder{Bind: s.compiled, Written: s.source}, params)
	if err == nil && call.effect() != s.effect {
		err = fault.Invalid("a reference cannot decide whether %s makes a change", s.def.name).WithHint("write that param out")
	}
	return call, len(params.Raw), err
}

func emptyShared(name string, value gjson.Result) *fault.Error {
	return fault.Invalid("the reference gives %s as the %s", fault.Preview(value.Raw), name).
		WithHint("refer to a real one, or leave the %s out to use the default", name)
}

// compiled finds the expression that the check compiled. Data is never taken for one.
func (s *step) compiled(f *schema.Field, _ string) (any, *fault.Error) {
	if x, ok := s.expressions[f]; ok {
		return x, nil
	}
	return nil, fault.Invalid("%s cannot come from a reference", f.Name).WithHint("write the expression out; it may hold references")
}

func (s *step) decode(decoder *schema.JSONDecoder, params gjson.Result) (invocation, *fault.Error) {
	decoder.Noun = "param"
	call, err := s.def.bind(decoder, params)
	if err != nil {
		if err.Code == fault.CodeInvalid && !errors.Is(err, errInExpression) {
			err.Hint = strings.TrimSpace(err.Hint + " " + s.def.signature())
		}
		return nil, err
	}
	if !decoder.Incomplete {
		if _, err := catchPanic(func() (any, error) { return nil, call.check() }); err != nil {
			return nil, asError(err)
		}
	}
	return call, nil
}

// errInExpression is the cause of a fault within an expression, which the op's signature does not help to mend.
var errInExpression = errors.New("in an expression")
