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

// element is one run of an op or of a group.
type element struct {
	call       Call
	item       gjson.Result
	itemLayout *rows.Kind
	label      string // under each
	op         invocation
	size       int                    // of the params that were filled in
	awaitReply func() (string, error) // set if the request was sent ahead
	width      int                    // for the steps of a group

	conditionFalse  bool // the step's condition was false
	result          string
	view            func(result string) string // may be nil
	err             *fault.Error
	errors          []Entry // of a group, besides err
	writes          []GroupWrite
	files           []Attachment
	writesBlockedBy string // of a group: why no write may follow it
}

// elementCost is about what an element takes besides its result, in bytes.
const elementCost = 640

// begin does all that comes before the op itself.
func (f *frame) begin(ctx context.Context, s *step, item gjson.Result, kind *rows.Kind) *element {
	if s.params != nil {
		ctx = rows.WithKinds(ctx, s.params.Kinds(f.layouts(s, kind)))
	}
	e := &element{call: Call{Context: ctx, run: f.run, frame: f, step: s, layout: &s.def.layout}, item: item, itemLayout: kind, width: f.width}
	e.call.scope = f.scope(s, &e.item)
	if s.expressions != nil {
		e.call.Context = ref.WithScope(ctx, e.call.scope)
	}
	if _, err := guarded(func() (any, error) { return nil, e.prepare() }); err != nil {
		e.err = s.withApplied(asError(err))
	}
	return e
}

func (e *element) prepare() error {
	c, s := &e.call, e.call.step
	if err := c.Err(); err != nil {
		return err
	}
	if s.condition != nil {
		holds, _, err := s.condition.Holds(c, c, c.scope)
		if err != nil {
			return fault.Within(asError(err), "if")
		}
		if !holds {
			e.conditionFalse = true
			return nil
		}
	}
	var err *fault.Error
	e.op, e.size, err = s.bind(c.scope, &c.account)
	if err != nil {
		return err
	}
	if s.effect != Read {
		return c.MayWrite()
	}
	return nil
}

func (e *element) shouldRun() bool { return !e.conditionFalse && e.err == nil }

// complete runs the element, unless begin has found that it is not to run, and counts what it leaves.
func (e *element) complete() {
	switch {
	case !e.shouldRun():
	case e.call.step.group != nil:
		e.runGroup()
	default:
		e.runOp()
	}
	e.op, e.awaitReply = nil, nil // they hold the params and the reply
	e.call.account.ReleaseAll()
	left := outcome{value: e.result, notes: e.call.notes.All(), Result: &Result{Err: e.err, Errors: e.errors, Writes: e.writes, Attachments: e.files}}
	size := left.size()
	err := e.call.frame.account.Reserve(elementCost + size)
	switch {
	case err == nil:
	case e.call.step.effect == Read:
		e.result, e.errors, e.files, e.err = "", nil, nil, asError(err)
	case size > elementCost:
		// The writes are made, so they must not pass for a failure.
		e.result, e.view = "null", nil
		for i := range e.writes {
			e.writes[i].Value = "null"
		}
		e.call.Note("the results are left out: %v", err)
	}
}

func (e *element) runOp() {
	s := e.call.step
	result, err := e.callOp()
	e.files = copyOf(e.call.run, &e.call.attachments)
	if err == nil {
		if s.effect == Read && e.call.Err() != nil && !fault.IsPartial(e.call.notes.All()) {
			// The op may have been interrupted, and has not said how far it got.
			e.call.AddNote(fault.Partial("the call ended while %s ran, so its result may be incomplete", s.def.name))
		}
		e.result = result
		if e.call.formForModel != nil && e.call.run.budgeted {
			e.view = e.call.formForModel
		}
		if s.def.hasView {
			e.view = e.op.view
		}
		return
	}
	_, worded := errors.AsType[*fault.Error](err)
	e.err = asError(err)
	if s.effect != Read && !e.call.run.dryRun && (!worded || e.err.InDoubt) {
		e.err.Applied = AppliedUnknown
	}
	e.err = s.withApplied(e.err)
}

func (e *element) callOp() (string, error) {
	if e.awaitReply != nil || e.send() {
		// Awaiting a reply ends with the context, so it needs no goroutine to watch it.
		// One would add 8% to the time of a get.
		return guarded(e.awaitReply)
	}
	do := e.op.run
	if e.call.run.dryRun && e.call.step.effect != Read {
		do = e.op.preview
	}
	return supervised(&e.call, func() (string, error) { return do(&e.call) })
}

func (s *step) withApplied(err *fault.Error) *fault.Error {
	if s.effect != Read {
		err.Applied = cmp.Or(err.Applied, AppliedNo)
	}
	return err
}
