package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/tidwall/gjson"

	"aimpipe/internal/expr/ref"
	"aimpipe/internal/memory"
	"aimpipe/internal/rows"
)

// run is the state of one request.
type run struct {
	plan
	registry *Registry
	ctx      context.Context
	cancel   context.CancelFunc // set if ctx is our own
	caller   Caller
	budgeted bool // the answer is for a model, and may be shortened
	top      frame

	rootsOnce   sync.Once
	roots       []string
	brokenParts sync.Map // of names

	mu          sync.Mutex
	scoped      map[any]any
	parts       []part
	atEnd       []func()
	undos       []Undo
	undoAccount memory.Account
}

// frame is one run of a list: the call's own, or a group's for one element.
type frame struct {
	run        *run
	ctx        context.Context
	outer      *frame
	group      *step
	item       gjson.Result
	itemLayout *rows.Kind
	width      int // how many elements of a step may run at once

	outcomes        []outcome
	results         []Result // of the outcomes
	account         memory.Account
	stoppedBy       string // why no more steps run
	writesBlockedBy string // why no more writes run
	verified        bool
}

// newRun returns a run, which must be closed.
func (r *Registry) newRun(ctx context.Context, caller Caller) *run {
	run := &run{registry: r, ctx: ctx, caller: caller}
	run.top = frame{run: run, ctx: ctx, width: eachWidth}
	return run
}

func (r *run) close() {
	r.top.account.ReleaseAll()
	r.undoAccount.ReleaseAll()
	r.closeScoped()
	if r.cancel != nil {
		r.cancel()
	}
}

func (r *run) closeScoped() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, value := range r.scoped {
		if closer, ok := value.(interface{ Close() }); ok {
			closer.Close()
		}
	}
}

// call returns a Call that belongs to no step.
func (r *run) call() *Call { return &Call{Context: r.ctx, run: r} }

// Run checks a list of steps, runs it and words the answer. It ends when ctx does, with what it has.
func (r *Registry) Run(ctx context.Context, request Request) Answer {
	run := r.newRun(ctx, request.Caller)
	defer run.close()
	run.budgeted = !request.Whole
	report := run.checkAndExecute(request)
	if request.Whole || report.Refused {
		return report.answer(report.json())
	}
	return report.answer(report.fit(r.store, run.budget, r.options.Budget))
}

// Execute is like [Registry.Run], but leaves the wording to the caller. Nothing is cut.
func (r *Registry) Execute(ctx context.Context, request Request) *Report {
	run := r.newRun(ctx, request.Caller)
	defer run.close()
	return run.checkAndExecute(request)
}

func (r *run) checkAndExecute(request Request) *Report {
	if err := r.newChecker().checkRequest(request); err != nil {
		return &Report{Err: err, Refused: true}
	}
	report := r.execute()
	for i, s := range r.steps {
		o := &r.top.outcomes[i]
		if o.hasValue() {
			r.top.show(s, o)
		}
	}
	return report
}

// execute runs the plan. The results in the report do not have their values yet.
func (r *run) execute() *Report {
	if slices.ContainsFunc(opsOf(r.steps), func(s *step) bool { return s.def.usesRoots }) {
		// A client may answer by sending the call again, so nothing must have happened yet.
		r.call().Roots()
	}
	if r.caller.Connection != nil && !r.makesChanges() {
		var cancel context.CancelFunc
		r.ctx, cancel = context.WithCancel(r.ctx)
		defer cancel()
		defer context.AfterFunc(r.caller.Connection, cancel)()
	}
	r.top.ctx = r.ctx
	r.top.runSteps(r.steps)
	for _, do := range copyOf(r, &r.atEnd) {
		do()
	}
	report := &Report{Steps: r.top.results, Notes: r.notes, table: r.table, dryRun: r.dryRun}
	report.Parts, report.Err = r.finishParts()
	if r.rollback && !r.dryRun {
		r.rollBack(report)
	}
	r.publishNotes()
	if r.caller.Remote && r.makesChanges() && r.hasLostCaller() {
		slog.Warn("a call that makes changes was cancelled or lost its client", "steps", report.summary(), "rolled_back", report.RolledBack != "")
	}
	return report
}

func (p *plan) makesChanges() bool {
	return slices.ContainsFunc(p.steps, func(s *step) bool { return s.effect != Read })
}

// hasLostCaller reports whether the answer may reach nobody.
func (r *run) hasLostCaller() bool {
	return errors.Is(r.ctx.Err(), context.Canceled) || r.caller.Connection != nil && r.caller.Connection.Err() != nil
}

func (f *frame) runSteps(steps []*step) {
	f.outcomes, f.results = make([]outcome, len(steps)), make([]Result, len(steps))
	for i, s := range steps {
		f.results[i] = Result{Op: s.def.name, priority: s.priority}
		f.outcomes[i].Result = &f.results[i]
		for _, inner := range opsOf(s.group) {
			f.results[i].Inner = append(f.results[i].Inner, inner.def.name)
		}
	}
	for i, s := range steps {
		o := &f.outcomes[i]
		if s.effect != Read && f.outer == nil && !f.isBlocked(s) {
			f.verifyWrites(steps[i:])
		}
		if o.Err == nil { // else verifyWrites has found that it would fail
			o.Skipped, o.skippedByFailure = f.reasonToSkip(s)
		}
		if o.Err == nil && o.Skipped == "" {
			f.sendAhead(steps[i:])
			f.perform(s, o)
		}
		if o.sentAhead != nil {
			o.sentAhead.call.account.ReleaseAll()
			o.sentAhead = nil
		}
		f.recordEffects(s, o)
	}
}

// outcomeOf finds how a step of this list, or of one around it, has ended.
func (f *frame) outcomeOf(s *step) *outcome {
	for f.group != s.parent {
		f = f.outer
	}
	return &f.outcomes[s.number-1]
}

func (f *frame) isBlocked(s *step) bool {
	reason, _ := f.reasonToSkip(s)
	return reason != ""
}

// reasonToSkip says why a step must not run, and whether a failure is the cause, not a condition.
func (f *frame) reasonToSkip(s *step) (reason string, byFailure bool) {
	if f.stoppedBy != "" {
		return f.stoppedBy, true
	}
	if s.effect != Read && f.writesBlockedBy != "" {
		return f.writesBlockedBy, true
	}
	for _, n := range s.needs {
		earlier := f.outcomeOf(n.step)
		switch {
		case earlier.failed():
			return fmt.Sprintf("step %s failed", n.step.position()), true
		case earlier.Skipped != "":
			reason = fmt.Sprintf("step %s was skipped", n.step.position())
			byFailure = byFailure || earlier.skippedByFailure
		case earlier.failedEach != nil && s.effect != Read:
			return partlyFailed(earlier.failedEach), true
		}
	}
	return reason, byFailure
}

// partlyFailedInput returns the each with failed elements that s refers to, directly or through other steps, or nil.
func (f *frame) partlyFailedInput(s *step) *step {
	for _, n := range s.needs {
		if origin := f.outcomeOf(n.step).failedEach; origin != nil {
			return origin
		}
	}
	return nil
}

func partlyFailed(s *step) string {
	return fmt.Sprintf("step %s failed for some elements", s.position())
}

// verifyWrites runs once, before the first write, and stops the list if any write is sure to fail.
func (f *frame) verifyWrites(rest []*step) {
	if f.verified || f.run.continueOnError {
		return
	}
	f.verified = true
	writes := slices.DeleteFunc(opsOf(rest), func(s *step) bool { return s.effect == Read })
	if len(writes) == 1 && len(writes[0].knownRuns) < 2 {
		return // a lone write is its own check
	}
	for _, s := range writes {
		for _, call := range s.knownRuns {
			c := &Call{Context: f.ctx, run: f.run, frame: f, step: s}
			_, err := supervised(c, func() (any, error) { return nil, call.verify(c) })
			if err == nil {
				continue
			}
			o := f.outcomeOf(s.outermost())
			o.Err, o.notes = s.withApplied(asError(err)), c.notes.All()
			if s.parent != nil {
				o.Err = s.locate(o.Err)
			}
			f.stoppedBy = fmt.Sprintf("step %s would fail, so no write was started", s.position())
			return
		}
	}
}

// recordEffects records what follows from an outcome for the rest of the list.
func (f *frame) recordEffects(s *step, o *outcome) {
	s.markPartial(o)
	o.failedEach = f.partlyFailedInput(s)
	if o.failedEach == nil && len(o.Errors) > 0 {
		o.failedEach = s
	}
	o.lacksElements = o.failedEach != nil
	if o.failed() && f.stoppedBy == "" && (!f.run.continueOnError || f.ctx.Err() != nil) {
		f.stoppedBy = fmt.Sprintf("step %s failed", s.position())
	}
	if s.effect != Read && (!o.ok() || o.skippedByFailure) {
		f.run.breakParts(s)
	}
	// A guard that could not look at everything has not passed.
	switch {
	case f.writesBlockedBy != "" || o.conditionFalse || !s.isGuard():
	case !o.ok() || o.Skipped != "":
		f.writesBlockedBy = fmt.Sprintf("the assert of step %s did not pass", s.position())
	case o.failedEach != nil:
		f.writesBlockedBy = partlyFailed(o.failedEach)
	default:
		f.writesBlockedBy = o.writesBlockedBy
	}
}

// scope gives the values of the step's references, with item as $item.
func (f *frame) scope(s *step, item *gjson.Result) ref.Scope {
	return func(name string) gjson.Result {
		switch name {
		case itemName:
			return *item
		case inputName:
			return f.run.input
		}
		return gjson.Parse(f.outcomeOf(s.needed(name)).value)
	}
}

// layouts is to the layouts of the step's references what scope is to their values.
func (f *frame) layouts(s *step, item *rows.Kind) func(name string) *rows.Kind {
	return func(name string) *rows.Kind {
		switch name {
		case itemName:
			return item
		case inputName:
			return nil
		}
		return f.outcomeOf(s.needed(name)).layout
	}
}
