package pipeline

import (
	"cmp"
	"context"
	"errors"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rows"
)

// noItem stands for the $item of a step without each, which is never read.
var noItem gjson.Result

// perform runs a step that nothing hinders.
func (r *run) perform(s *step) outcome {
	if s.each != nil {
		items, err := r.items(s)
		if err != nil {
			return outcome{err: s.withApplied(fault.Within(err, "each"))}
		}
		return r.performEach(s, items)
	}
	e := s.begun
	if e == nil {
		e = r.begin(r.ctx, s, noItem)
	}
	switch e.end(); {
	case e.err != nil:
		return outcome{err: e.err, notes: e.notes}
	case e.call == nil:
		return outcome{skipped: skippedByIf, notes: e.notes}
	}
	return r.shapeOne(s, e)
}

// element is one run of an op. With neither call nor err, the step's condition was false.
type element struct {
	Call
	item   gjson.Result
	call   invocation
	size   int                    // of the params that were filled in
	finish func() (string, error) // set if the request was sent ahead
	result string
	err    *Error
}

// begin does all that comes before the op itself.
func (r *run) begin(ctx context.Context, s *step, item gjson.Result) *element {
	if s.params != nil {
		ctx = rows.WithKinds(ctx, s.params.Kinds(s.kindOf))
	}
	e := &element{Call: Call{Context: ctx, run: r, step: s}, item: item}
	e.scope = r.scope(s, &e.item)
	var err error
	if e.call, err = guarded(e.prepare); err != nil {
		e.err = s.withApplied(asError(err))
	}
	return e
}

// send reports whether the op's request is on its way.
func (e *element) send() bool {
	if e.call != nil && e.step.def.ahead {
		// After a panic Run is tried, and reports its own.
		e.finish, _ = guarded(func() (func() (string, error), error) { return e.call.send(&e.Call), nil })
	}
	return e.finish != nil
}

// end runs the op, unless begin has found that it is not to run.
func (e *element) end() {
	if e.call == nil {
		return
	}
	if e.finish == nil {
		e.finish = func() (string, error) { return e.call.run(&e.Call) }
	}
	var err error
	e.result, err = guarded(e.finish)
	e.finish = nil // it holds the reply
	if err != nil || !e.step.def.viewed {
		e.call = e.step.literal // lets go of this run's params, which only a view reads again
	}
	if e.release(); err == nil && e.step.effect == Read {
		err = e.Hold(len(e.result))
	}
	if err == nil {
		return
	}
	e.result, e.err = "", asError(err)
	if _, worded := errors.AsType[*Error](err); (!worded || e.err.InDoubt) && e.step.effect != Read {
		e.err.Applied = AppliedUnknown
	}
	e.err = e.step.withApplied(e.err)
}

// prepare returns what to run, or nil if the step's condition is false.
func (e *element) prepare() (invocation, error) {
	c, s := &e.Call, e.step
	if err := c.Err(); err != nil {
		return nil, err
	}
	if s.condition != nil {
		if holds, _, err := s.condition.Holds(c, c.scope); err != nil {
			return nil, fault.Within(asError(err), "if")
		} else if !holds {
			return nil, nil
		}
	}
	call, size, err := s.bind(c.scope)
	if e.size = size; err != nil {
		return nil, err
	}
	if s.effect != Read {
		if err := c.MayWrite(); err != nil {
			return nil, err
		}
	}
	return call, nil
}

func (s *step) withApplied(err *Error) *Error {
	if s.effect != Read {
		err.Applied = cmp.Or(err.Applied, AppliedNo)
	}
	return err
}
