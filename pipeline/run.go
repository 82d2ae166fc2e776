package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"aimpipe/internal/memory"
)

// run is the state of one request.
type run struct {
	plan     plan
	registry *Registry
	ctx      context.Context
	cancel   context.CancelFunc // set if ctx is our own
	caller   Caller
	budgeted bool // the answer is for a model, and may be shortened
	mainList listRun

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

// newRun returns a run, which must be closed.
func (r *Registry) newRun(ctx context.Context, caller Caller) *run {
	run := &run{registry: r, ctx: ctx, caller: caller}
	run.mainList = listRun{run: run, ctx: ctx, width: eachWidth}
	return run
}

func (r *run) close() {
	r.mainList.account.ReleaseAll()
	r.undoAccount.ReleaseAll()
	r.closeScoped()
	if r.cancel != nil {
		r.cancel()
	}
}

func (r *run) closeScoped() {
	r.mu.Lock()
	scoped := r.scoped
	r.scoped = nil
	r.mu.Unlock()
	for _, value := range scoped {
		if closer, ok := value.(interface{ Close() }); ok {
			closer.Close()
		}
	}
}

// call returns a Call that belongs to no step.
func (r *run) call() *Call { return &Call{Context: r.ctx, run: r} }

// Run checks a list of steps, runs it and words the answer for a model, within its budget. It ends when ctx does, with what it has.
func (r *Registry) Run(ctx context.Context, request Request) Answer {
	run := r.newRun(ctx, request.Caller)
	defer run.close()
	run.budgeted = true
	report := run.checkAndExecute(request)
	return report.answer(report.fit(r.store, run.plan.budget, r.options.Budget))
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
	for i, s := range r.plan.steps {
		o := &r.mainList.outcomes[i]
		if o.hasValue() {
			r.mainList.show(s, o)
		}
	}
	return report
}

// execute runs the plan. The results in the report do not have their values yet.
func (r *run) execute() *Report {
	needsRoots := func(s *step) bool { return s.def.usesRoots || s.effect == Write }
	if slices.ContainsFunc(opsOf(r.plan.steps), needsRoots) {
		// A client may answer by sending the call again, so nothing must have happened yet.
		r.call().Roots()
	}
	if r.caller.Connection != nil && !r.plan.makesChanges() {
		var cancel context.CancelFunc
		r.ctx, cancel = context.WithCancel(r.ctx)
		defer cancel()
		defer context.AfterFunc(r.caller.Connection, cancel)()
	}
	r.mainList.ctx = r.ctx
	r.mainList.runSteps(r.plan.steps)
	for _, do := range readLocked(r, &r.atEnd) {
		do()
	}
	report := &Report{Steps: r.mainList.results, Notes: r.plan.notes, table: r.plan.table, dryRun: r.plan.dryRun}
	report.Parts, report.Err = r.finishParts()
	if r.plan.rollback && !r.plan.dryRun {
		r.rollBack(report)
	}
	r.publishNotes()
	if r.caller.Remote && r.plan.makesChanges() && r.hasLostCaller() {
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
