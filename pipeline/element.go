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
	itemLayout *rows.Layout
	label      string // under each
	op         invocation
	size       int                    // of the params that were filled in
	awaitReply func() (string, error) // set if the request was sent ahead
	width      int                    // for the steps of a group

	// How the element has ended.
	conditionFalse  bool
	result          string
	view            func(result string) string // may be nil
	err             *fault.Error
	errors          []Entry // of a group, besides err
	writes          []GroupWrite
	attachments     []Attachment
	writesBlockedBy string // of a group: why no write may follow it
}

// elementCost is about what an element takes besides its result, in bytes.
const elementCost = 640

// begin makes an element ready to run: it tests the step's if, and fills in and checks its params.
func (l *listRun) begin(ctx context.Context, s *step, item gjson.Result, itemLayout *rows.Layout) *element {
	if s.params != nil {
		ctx = rows.WithLayouts(ctx, s.params.Layouts(l.layouts(s, itemLayout)))
	}
	e := &element{call: Call{Context: ctx, run: l.run, list: l, step: s, layout: &s.def.layout}, item: item, itemLayout: itemLayout, width: l.width}
	e.call.scope = l.scope(s, &e.item)
	if s.expressions != nil {
		e.call.Context = ref.WithScope(ctx, e.call.scope)
	}
	if _, err := catchPanic(func() (any, error) { return nil, e.prepare() }); err != nil {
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
	if e.shouldRun() && e.call.step.group != nil {
		e.runGroup()
	} else if e.shouldRun() {
		e.runOp()
	}
	e.op, e.awaitReply = nil, nil // they hold the params and the reply
	e.call.account.ReleaseAll()
	e.reserveResult()
}

// reserveResult counts the memory that the element keeps until its step ends. If there is no room,
// a read fails. A write has been made and must not pass for a failure, so it only loses its result.
func (e *element) reserveResult() {
	left := outcome{
		Result: &Result{Err: e.err, Errors: e.errors, Writes: e.writes, Attachments: e.attachments},
		value:  e.result,
		notes:  e.call.notes.All(),
	}
	size := left.size()
	err := e.call.list.account.Reserve(elementCost + size)
	if err == nil {
		return
	}
	if e.call.step.effect == Read {
		e.err = asError(err)
		e.result = ""
		e.errors = nil
		e.attachments = nil
	} else if size > elementCost {
		e.result, e.view = "null", nil
		for i := range e.writes {
			e.writes[i].Value = "null"
		}
		e.call.Note("the results are left out: %v", err)
	}
}

func (e *element) runOp() {
	c, s := &e.call, e.call.step
	result, err := e.callOp()
	e.attachments = readLocked(c.run, &c.attachments)
	if err != nil {
		e.err = asError(err)
		// After a panic, or any error that the op did not word itself, nobody knows how far a write got.
		_, worded := errors.AsType[*fault.Error](err)
		if s.effect != Read && !c.run.plan.dryRun && (!worded || e.err.InDoubt) {
			e.err.Applied = AppliedUnknown
		}
		e.err = s.withApplied(e.err)
		return
	}
	if s.effect == Read && c.Err() != nil && !fault.IsPartial(c.notes.All()) {
		// The op may have been interrupted, and has not said how far it got.
		c.AddNote(fault.Partial("the call ended while %s ran, so its result may be incomplete", s.def.name))
	}
	e.result = result
	switch {
	case c.run.budgeted && s.def.modelView != nil:
		e.view = s.def.modelView
	case s.def.hasView:
		e.view = e.op.view
	case c.run.budgeted:
		e.view = c.formForModel
	}
}

func (e *element) callOp() (string, error) {
	if e.awaitReply != nil || e.send() {
		// Awaiting a reply ends with the context, so it needs no goroutine to watch it.
		// One would add 8% to the time of a get.
		return catchPanic(e.awaitReply)
	}
	do := e.op.run
	if e.call.run.plan.dryRun && e.call.step.effect != Read {
		do = e.op.preview
	}
	return supervised(&e.call, func() (string, error) { return do(&e.call) })
}

// withApplied says in a write's error that nothing was changed, unless the error knows better.
func (s *step) withApplied(err *fault.Error) *fault.Error {
	if s.effect != Read {
		err.Applied = cmp.Or(err.Applied, AppliedNo)
	}
	return err
}
