package pipeline

import (
	"cmp"
	"context"
	"errors"

	"github.com/tidwall/gjson"

	"aimpipe/internal/expr/ref"
	"aimpipe/internal/fault"
	"aimpipe/internal/rows"
)

// perform runs a step that nothing blocks.
func (f *frame) perform(s *step, o *outcome) {
	o.partialOrigin = f.partialInput(s)
	if o.partialOrigin != nil {
		o.Err = s.refusePartial(o.partialOrigin)
	}
	if o.Err != nil {
		return
	}
	before := f.account.Held()
	if s.each != nil {
		f.performEach(s, o)
	} else {
		f.performOnce(s, o)
	}
	if f.outer == nil {
		o.dropWritesInResult()
	}
	o.DryRun = f.run.dryRun && s.effect != Read && o.hasValue()
	// Of all that the step has held, only its outcome stays.
	growth := o.size() - (f.account.Held() - before)
	if growth <= 0 {
		f.account.Release(-growth)
	} else if err := f.account.Reserve(growth); err != nil && s.effect == Read {
		o.empty(asError(err))
		f.account.Release(f.account.Held() - before)
	}
}

func (f *frame) performOnce(s *step, o *outcome) {
	e := o.begun
	if e == nil {
		e = f.begin(f.ctx, s, f.item, f.itemKind)
	}
	e.end()
	o.Err = e.err
	o.Errors = e.errors
	o.Writes = e.writes
	o.notes = e.notes.All()
	o.Attachments = e.files
	o.noWrites = e.noWrites
	switch {
	case e.unwanted:
		o.Skipped, o.unwanted = "if was false", true
	case e.err == nil:
		o.value = e.result
		o.view = e.view
		o.kind = e.kind
		o.recalled = e.recalled
		o.Rows = e.kind.Rows
		o.halted = s.effect != Read && len(e.errors) > 0
		f.shapeOne(s, o, e.scope)
	}
}

// element is one run of an op or of a group.
type element struct {
	Call
	item     gjson.Result
	itemKind *rows.Kind
	label    string // under each
	call     invocation
	size     int                    // of the params that were filled in
	finish   func() (string, error) // set if the request was sent ahead
	width    int                    // for the steps of a group

	unwanted bool // the step's condition was false
	result   string
	view     func(result string) string // may be nil
	err      *Error
	errors   []Entry // of a group, besides err
	writes   []GroupWrite
	files    []Attachment
	noWrites string // of a group: why no write may follow it
}

// elementCost is about what an element takes besides its result, in bytes.
const elementCost = 640

// begin does all that comes before the op itself.
func (f *frame) begin(ctx context.Context, s *step, item gjson.Result, kind *rows.Kind) *element {
	if s.params != nil {
		ctx = rows.WithKinds(ctx, s.params.Kinds(f.kinds(s, kind)))
	}
	e := &element{Call: Call{Context: ctx, run: f.run, frame: f, step: s, kind: &s.def.kind}, item: item, itemKind: kind, width: f.width}
	e.scope = f.scope(s, &e.item)
	if s.expressions != nil {
		e.Context = ref.WithScope(ctx, e.scope)
	}
	if _, err := guarded(func() (any, error) { return nil, e.prepare() }); err != nil {
		e.err = s.withApplied(asError(err))
	}
	return e
}

func (e *element) prepare() error {
	c, s := &e.Call, e.step
	if err := c.Err(); err != nil {
		return err
	}
	if s.condition != nil {
		holds, _, err := s.condition.Holds(c, c, c.scope)
		if err != nil {
			return fault.Within(asError(err), "if")
		}
		if !holds {
			e.unwanted = true
			return nil
		}
	}
	var err *Error
	e.call, e.size, err = s.bind(c.scope, &c.account)
	if err != nil {
		return err
	}
	if s.effect != Read {
		return c.MayWrite()
	}
	return nil
}

func (e *element) isToRun() bool { return !e.unwanted && e.err == nil }

// send reports whether the op's request is on its way.
func (e *element) send() bool {
	if e.isToRun() && e.step.def.ahead && e.step.effect == Read {
		// After a panic Run is tried, and reports its own.
		e.finish, _ = guarded(func() (func() (string, error), error) { return e.call.send(&e.Call), nil })
	}
	return e.finish != nil
}

// end runs the element, unless begin has found that it is not to run, and counts what it leaves.
func (e *element) end() {
	switch {
	case !e.isToRun():
	case e.step.group != nil:
		e.runGroup()
	default:
		e.runOp()
	}
	e.call, e.finish = nil, nil // they hold the params and the reply
	e.account.ReleaseAll()
	left := outcome{value: e.result, notes: e.notes.All(), Result: &Result{Err: e.err, Errors: e.errors, Writes: e.writes, Attachments: e.files}}
	size := left.size()
	err := e.frame.account.Reserve(elementCost + size)
	switch {
	case err == nil:
	case e.step.effect == Read:
		e.result, e.errors, e.files, e.err = "", nil, nil, asError(err)
	case size > elementCost:
		// The writes are made, so they must not pass for a failure.
		e.result, e.view = "null", nil
		for i := range e.writes {
			e.writes[i].Value = "null"
		}
		e.Note("the results are left out: %v", err)
	}
}

func (e *element) runOp() {
	s := e.step
	result, err := e.callOp()
	e.files = copyOf(e.run, &e.attachments)
	if err == nil {
		if s.effect == Read && e.Err() != nil && !fault.IsPartial(e.notes.All()) {
			// The op may have been interrupted, and has not said how far it got.
			e.AddNote(fault.Partial("the call ended while %s ran, so its result may be incomplete", s.def.name))
		}
		e.result = result
		if e.formForModel != nil && e.run.budgeted {
			e.view = e.formForModel
		}
		if s.def.viewed {
			e.view = e.call.view
		}
		return
	}
	_, worded := errors.AsType[*Error](err)
	e.err = asError(err)
	if s.effect != Read && !e.run.dryRun && (!worded || e.err.InDoubt) {
		e.err.Applied = AppliedUnknown
	}
	e.err = s.withApplied(e.err)
}

func (e *element) callOp() (string, error) {
	if e.finish != nil || e.send() {
		// Awaiting a reply ends with the context, so it needs no goroutine to watch it.
		// One would add 8% to the time of a get.
		return guarded(e.finish)
	}
	do := e.call.run
	if e.run.dryRun && e.step.effect != Read {
		do = e.call.preview
	}
	return supervised(&e.Call, func() (string, error) { return do(&e.Call) })
}

func (s *step) withApplied(err *Error) *Error {
	if s.effect != Read {
		err.Applied = cmp.Or(err.Applied, AppliedNo)
	}
	return err
}

// sendAhead sends the requests of the first step and of the plain reads that follow it, up to one
// that needs a result from among them. The steps still run one by one, on replies that are
// already on their way.
func (f *frame) sendAhead(steps []*step) {
	first := steps[0]
	if f.outcomeOf(first).begun != nil || len(steps) < 2 || !steps[1].canGoWith(first) {
		return
	}
	for _, s := range steps {
		if !s.canGoWith(first) || f.isBlocked(s) {
			return
		}
		e := f.begin(f.ctx, s, f.item, f.itemKind)
		f.outcomeOf(s).begun = e
		if !e.send() {
			return
		}
	}
}

func (s *step) canGoWith(first *step) bool {
	for _, earlier := range s.needs {
		if earlier.parent == first.parent && earlier.number >= first.number {
			return false
		}
	}
	return s.def.ahead && s.effect == Read && s.condition == nil && s.each == nil
}
