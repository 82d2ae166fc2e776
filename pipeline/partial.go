package pipeline

import (
	"fmt"

	"aimpipe/internal/fault"
)

// A result is partial if its op could not read all that was asked. Whatever is computed from it is
// partial too, whichever rows where and select have kept: the missing rows might have been among them.

// partialInput returns the step whose partial result s refers to, directly or through other steps, or nil.
func (l *listRun) partialInput(s *step) *step {
	for _, n := range s.needs {
		if origin := l.outcomeOf(n.step).partialOrigin; origin != nil {
			return origin
		}
	}
	return nil
}

// refusePartial returns the error of an assert or a write that rests on the partial result of origin,
// and nil for any other step. It comes before the step's if and each, since a condition that is
// false, or a list that is empty, for want of the missing rows would let a guard be passed by.
func (s *step) refusePartial(origin *step) *fault.Error {
	var err *fault.Error
	switch {
	case s.effect != Read:
		err = fault.New(fault.CodePartial, "no change may depend on the result of step %s, which is partial", origin.position())
	case s.isGuard():
		err = fault.New(fault.CodeAssertion, "the result of step %s is partial, so nothing can be asserted of it", origin.position())
	default:
		return nil
	}
	return s.withApplied(err.WithHint("that step's note says what is missing; run it again, or ask it for less"))
}

// markPartial records whether the step's own result is partial.
func (s *step) markPartial(o *outcome) {
	if o.partialOrigin == nil && fault.IsPartial(o.notes) {
		o.partialOrigin = s
	}
	o.Partial = o.partialOrigin != nil
}

// partlyFailedInput returns the each with failed elements that s refers to, directly or through other steps, or nil.
func (l *listRun) partlyFailedInput(s *step) *step {
	for _, n := range s.needs {
		if origin := l.outcomeOf(n.step).failedEach; origin != nil {
			return origin
		}
	}
	return nil
}

func partlyFailed(s *step) string {
	return fmt.Sprintf("step %s failed for some elements", s.position())
}
