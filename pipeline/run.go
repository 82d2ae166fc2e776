package pipeline

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/pipeline/internal/ref"
)

// run is the state of one request.
type run struct {
	registry *Registry
	ctx      context.Context
	caller   Caller
	tool     Tool
	classic  bool
	literal  bool

	// Set by read.
	steps           []*step
	input           gjson.Result
	inputRefs       []ref.Ref
	endpoint        string
	continueOnError bool
	budget          int // 0 is the registry's
	table           bool
	note            string // on the call as a whole

	stopped  string // why no more steps run
	noWrites string // why no more writes run
	verified bool

	rootsOnce sync.Once
	roots     []string

	mu     sync.Mutex
	held   int
	scoped map[any]any
	parts  []*part
	atEnd  []func()
}

func (r *Registry) newRun(ctx context.Context, caller Caller) *run {
	return &run{registry: r, ctx: ctx, caller: caller}
}

func (r *run) call(s *step) *Call { return &Call{Context: r.ctx, run: r, step: s} }

// Run checks a list of steps, runs it and words the answer. It ends when ctx does, with what it has.
func (r *Registry) Run(ctx context.Context, request Request) Answer {
	run := r.newRun(ctx, request.Caller)
	run.literal = request.Literal
	if request.Tool != "" {
		var ok bool
		if run.tool, ok = r.tool(request.Tool); !ok {
			return Refusal(fault.Invalid("there is no tool %s", fault.Quote(request.Tool)))
		}
		if run.tool.Off != "" {
			return Refusal(Errorf(NotAllowed, "the tool %s is not offered here", run.tool.Name).WithHint("%s", run.tool.Off))
		}
	}
	if err := run.read(request); err != nil {
		return Refusal(err)
	}
	return run.answer(run.execute(), request.Whole)
}

// execute runs the steps, and returns any error of the call as a whole.
func (r *run) execute() *Error {
	if slices.ContainsFunc(r.steps, func(s *step) bool { return s.def.usesRoots }) {
		// A client may answer by sending the call again, so nothing must have happened yet.
		r.call(nil).Roots()
	}
	for i, s := range r.steps {
		rest := r.steps[i:]
		if s.effect != Read && r.hindrance(s) == nil {
			r.verifyWrites(rest)
		}
		switch skip := r.hindrance(s); {
		case s.err != nil: // foreseen by verifyWrites
		case skip != nil:
			r.settle(s, *skip)
		default:
			r.sendAhead(rest)
			r.settle(s, r.perform(s))
		}
	}
	for _, do := range r.atEnd {
		do()
	}
	return r.finishParts()
}

// hindrance returns the outcome of a step that must not run, or nil.
func (r *run) hindrance(s *step) *outcome {
	if r.stopped != "" {
		return &outcome{skipped: r.stopped, hindered: true}
	}
	if s.effect != Read && r.noWrites != "" {
		return &outcome{skipped: r.noWrites, hindered: true}
	}
	if len(s.needs) == 0 {
		return nil
	}
	for _, earlier := range r.steps[:s.number-1] {
		switch {
		case !slices.Contains(earlier.consumers, s):
		case earlier.failed():
			return &outcome{skipped: fmt.Sprintf("step %d failed", earlier.number), hindered: true}
		case earlier.skipped != "":
			return &outcome{skipped: fmt.Sprintf("step %d was skipped", earlier.number), hindered: earlier.hindered}
		case earlier.taint != nil && s.effect != Read:
			return &outcome{skipped: earlier.taint.partlyFailed(), hindered: true}
		}
	}
	return nil
}

func (s *step) partlyFailed() string {
	return fmt.Sprintf("step %d failed for some elements", s.number)
}

// verifyWrites runs once, before the first write, and stops the list if any write is sure to fail.
func (r *run) verifyWrites(rest []*step) {
	if r.verified || r.continueOnError {
		return
	}
	r.verified = true
	writes := slices.DeleteFunc(slices.Clone(rest), func(s *step) bool { return s.effect == Read })
	if len(writes) == 1 && len(writes[0].known) < 2 {
		return // a lone write is its own check
	}
	for _, s := range writes {
		for _, call := range s.known {
			c := r.call(s)
			if _, err := guarded(func() (any, error) { return nil, call.verify(c) }); err != nil {
				s.err, s.notes = s.withApplied(asError(err)), c.notes
				r.stopped = fmt.Sprintf("step %d would fail, so no write was started", s.number)
				return
			}
		}
	}
}

// settle records an outcome, and what follows from it for the rest of the list.
func (r *run) settle(s *step, o outcome) {
	s.outcome = o
	if len(s.errors) > 0 {
		s.taint = s
	}
	for _, earlier := range s.needs {
		if earlier.taint != nil && (s.taint == nil || earlier.taint.number < s.taint.number) {
			s.taint = earlier.taint
		}
	}
	if s.failed() && (!r.continueOnError || r.ctx.Err() != nil) {
		r.stopped = fmt.Sprintf("step %d failed", s.number)
	}
	// A guard that could not look at everything has not passed.
	if s.def.guard && r.noWrites == "" && s.skipped != skippedByIf && (s.failed() || s.skipped != "" || s.taint != nil) {
		r.noWrites = fmt.Sprintf("the assert of step %d did not pass", s.number)
		if !s.failed() && s.skipped == "" && s.taint != s {
			r.noWrites = s.taint.partlyFailed()
		}
	}
}

const skippedByIf = "if was false"
