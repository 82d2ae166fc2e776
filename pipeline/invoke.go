package pipeline

import (
	"cmp"
	"errors"

	"github.com/tidwall/gjson"

	"aimpipe/pipeline/internal/budget"
	"aimpipe/pipeline/internal/fault"
	"aimpipe/pipeline/internal/ref"
)

// perform runs a step that nothing hinders.
func (r *run) perform(c *Call) outcome {
	s := c.step
	items, err := r.items(s)
	if err != nil {
		return outcome{err: s.withApplied(fault.Within(err, "each"))}
	}
	if s.each != nil {
		return r.performEach(s, items)
	}
	e := r.invoke(c, gjson.Result{})
	switch {
	case e.err != nil:
		return outcome{err: e.err, notes: e.notes}
	case e.call == nil:
		return outcome{skipped: skippedByIf}
	}
	return r.shapeOne(s, e)
}

// element is one run of an op. With neither call nor err, the step's condition was false.
type element struct {
	item     gjson.Result
	scope    ref.Scope
	call     invocation
	result   string
	err      *Error
	notes    []string
	recalled *budget.Page
}

func (r *run) invoke(c *Call, item gjson.Result) (e element) {
	s := c.step
	c.scope = r.scope(s, item)
	e.item, e.scope = item, c.scope
	_, err := guarded(func() (_ any, err error) {
		if e.call, err = c.prepare(); e.call == nil || err != nil {
			return nil, err
		}
		e.result, err = e.call.run(c)
		if _, worded := errors.AsType[*Error](err); err != nil && !worded && s.effect != Read {
			unknown := asError(err)
			unknown.Applied, err = AppliedUnknown, unknown
		}
		return nil, err
	})
	c.release()
	if err == nil && s.effect == Read {
		err = c.Hold(len(e.result))
	}
	if err != nil {
		if e.err = asError(err); errors.Is(err, errPanic) && e.call != nil && s.effect != Read {
			e.err.Applied = AppliedUnknown
		}
		e.err = s.withApplied(e.err)
	}
	e.notes, e.recalled = c.notes, c.recalled
	return e
}

// prepare returns what to run, or nil if the step's condition is false.
func (c *Call) prepare() (invocation, error) {
	s := c.step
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
	call, err := s.bind(c.scope)
	if err != nil {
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
