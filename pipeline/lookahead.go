package pipeline

import (
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
)

// lookAhead checks a step that writes for each element of an earlier result, before the first of
// them. The checker could not, since it did not know the elements. The step is refused if its
// pauses do not fit in the call. Under rollback, which wants all writes or none, so it is if one is sure to fail.
func (l *listRun) lookAhead(s *step, items []gjson.Result, labels []string) *fault.Error {
	if s.effect == Read || s.condition != nil || len(items) < 2 || refersOnlyTo(s.each, inputName) {
		return nil
	}
	steps := s.group
	if steps == nil {
		steps = []*step{s}
	}
	deadline, hasDeadline := l.ctx.Deadline()
	var pauses, beforeLastWrite time.Duration
	for i := range items {
		for _, inner := range steps {
			call := l.knownRun(s, inner, &items[i])
			if call != nil && inner.def.alwaysWaits {
				pauses += call.waits()
			}
			if call == nil || inner.effect == Read {
				continue
			}
			beforeLastWrite = pauses
			if !l.run.plan.rollback {
				continue
			}
			if _, err := l.verify(inner, call); err != nil {
				return fault.Within(err, "no element was written, since "+labels[i]+" would fail")
			}
		}
	}
	if !hasDeadline {
		return nil
	}
	left := time.Until(deadline)
	if pauses > max(left, 0) {
		return tooLong(pauses, left)
	}
	return l.run.checkTimeToWrite(beforeLastWrite, left)
}

// knownRun returns the op of inner, which is s or a step of its group, with its params for one
// element of s. It returns nil if a result decides them, or whether the op runs.
func (l *listRun) knownRun(s, inner *step, item *gjson.Result) invocation {
	runsOnce := inner == s || inner.condition == nil && inner.each == nil && inner.group == nil
	if !runsOnce || !refersOnlyTo(inner.params, inputName, itemName) {
		return nil
	}
	var held memory.Account
	defer held.ReleaseAll()
	call, _, err := inner.bind(l.scope(inner, item), &held)
	if err != nil {
		return nil // The element reports it in its turn.
	}
	return call
}
