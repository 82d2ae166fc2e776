package pipeline

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/internal/expr/ref"
	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/internal/rows"
)

// A listRun is one run of a list of steps. The call's own list has one, and a group has one for each of its elements.
type listRun struct {
	run        *run
	ctx        context.Context
	outer      *listRun // of the list that holds the group; nil for the call's own
	group      *step
	item       gjson.Result // what $item is in a group under each
	itemLayout *rows.Layout
	width      int // how many elements of a step may run at once

	outcomes        []outcome
	results         []Result // of the outcomes
	account         memory.Account
	stoppedBy       string // why no more steps run
	writesBlockedBy string // why no more writes run
	verified        bool   // verifyWrites has run
}

// runSteps runs a list from first to last. Every step gets an outcome, also one that is skipped.
func (l *listRun) runSteps(steps []*step) {
	l.outcomes = make([]outcome, len(steps))
	l.results = make([]Result, len(steps))
	for i, s := range steps {
		l.results[i] = Result{Op: s.def.name, priority: s.priority}
		l.outcomes[i].Result = &l.results[i]
		for _, inner := range opsOf(s.group) {
			l.results[i].Inner = append(l.results[i].Inner, inner.def.name)
		}
	}
	for i, s := range steps {
		o := &l.outcomes[i]
		if s.effect != Read && l.outer == nil && !l.isBlocked(s) {
			l.verifyWrites(steps[i:])
		}
		if o.Err == nil { // else verifyWrites has found that it would fail
			o.Skipped, o.skippedByFailure = l.reasonToSkip(s)
		}
		if o.Err == nil && o.Skipped == "" {
			l.sendAhead(steps[i:])
			l.perform(s, o)
		}
		if o.sentAhead != nil {
			o.sentAhead.call.account.ReleaseAll()
			o.sentAhead = nil
		}
		l.applyOutcome(s, o)
	}
}

// outcomeOf finds how a step of this list, or of one around it, has ended.
func (l *listRun) outcomeOf(s *step) *outcome {
	for l.group != s.parent {
		l = l.outer
	}
	return &l.outcomes[s.number-1]
}

func (l *listRun) isBlocked(s *step) bool {
	reason, _ := l.reasonToSkip(s)
	return reason != ""
}

// reasonToSkip says why a step must not run, and whether a failure is the cause, not a condition.
func (l *listRun) reasonToSkip(s *step) (reason string, byFailure bool) {
	if l.stoppedBy != "" {
		return l.stoppedBy, true
	}
	if s.effect != Read && l.writesBlockedBy != "" {
		return l.writesBlockedBy, true
	}
	for _, n := range s.needs {
		earlier := l.outcomeOf(n.step)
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

// verifyWrites runs once, before the first write, and stops the list if any write is sure to fail.
func (l *listRun) verifyWrites(rest []*step) {
	if l.verified || l.run.plan.continueOnError {
		return
	}
	l.verified = true
	writes := slices.DeleteFunc(opsOf(rest), func(s *step) bool { return s.effect == Read })
	if len(writes) == 1 && len(writes[0].knownRuns) < 2 {
		return // a lone write is its own check
	}
	for _, s := range writes {
		for _, call := range s.knownRuns {
			notes, err := l.verify(s, call)
			if err == nil {
				continue
			}
			o := l.outcomeOf(s.outermost())
			o.Err = s.withApplied(err)
			o.notes = notes
			if s.parent != nil {
				o.Err = s.locate(o.Err)
			}
			l.stoppedBy = fmt.Sprintf("step %s would fail, so no write was started", s.position())
			return
		}
	}
}

// verify looks for the failure of one run of a write, without making it.
func (l *listRun) verify(s *step, call invocation) ([]fault.Note, *fault.Error) {
	c := &Call{Context: l.ctx, run: l.run, list: l, step: s}
	if _, err := supervised(c, func() (any, error) { return nil, call.verify(c) }); err != nil {
		return c.notes.All(), asError(err)
	}
	return nil, nil
}

// applyOutcome works out what a step's outcome means for the later ones. A failure stops the list,
// and an assert that has not passed blocks its writes.
func (l *listRun) applyOutcome(s *step, o *outcome) {
	s.markPartial(o)
	o.failedEach = l.partlyFailedInput(s)
	if o.failedEach == nil && len(o.Errors) > 0 {
		o.failedEach = s
	}
	o.lacksElements = o.failedEach != nil
	if o.failed() && l.stoppedBy == "" && (!l.run.plan.continueOnError || l.ctx.Err() != nil) {
		l.stoppedBy = fmt.Sprintf("step %s failed", s.position())
	}
	if s.effect != Read && (!o.ok() || o.skippedByFailure) {
		l.run.breakParts(s)
	}
	// An if may be false only for want of the elements that failed, so then it does not excuse the assert.
	isExcused := o.conditionFalse && o.failedEach == nil
	if l.writesBlockedBy != "" || isExcused || !s.isGuard() {
		return
	}
	// An assert that was skipped, or that saw only some elements of an each, has not passed either.
	switch {
	case !o.ok() || o.Skipped != "":
		l.writesBlockedBy = fmt.Sprintf("the assert of step %s did not pass", s.position())
	case o.failedEach != nil:
		l.writesBlockedBy = partlyFailed(o.failedEach)
	default:
		l.writesBlockedBy = o.writesBlockedBy
	}
}

// scope gives the values of the step's references, with item as $item.
func (l *listRun) scope(s *step, item *gjson.Result) ref.Scope {
	return func(name string) gjson.Result {
		switch name {
		case itemName:
			return *item
		case inputName:
			return l.run.plan.input
		}
		return gjson.Parse(l.outcomeOf(s.needed(name)).value)
	}
}

// layouts is to the layouts of the step's references what scope is to their values.
func (l *listRun) layouts(s *step, item *rows.Layout) func(name string) *rows.Layout {
	return func(name string) *rows.Layout {
		switch name {
		case itemName:
			return item
		case inputName:
			return nil
		}
		return l.outcomeOf(s.needed(name)).layout
	}
}

// perform runs a step that nothing blocks.
func (l *listRun) perform(s *step, o *outcome) {
	o.partialOrigin = l.partialInput(s)
	if o.partialOrigin != nil {
		o.Err = s.refusePartial(o.partialOrigin)
	}
	if o.Err != nil {
		return
	}
	before := l.account.Held()
	if s.each != nil {
		l.performEach(s, o)
	} else {
		l.performOnce(s, o)
	}
	if l.outer == nil {
		o.dropWritesInResult()
	}
	o.DryRun = l.run.plan.dryRun && s.effect != Read && o.hasValue()
	// The elements have counted their results against the list. Clauses may have dropped some since,
	// or joined them, so the account is now set to what the outcome really holds.
	growth := o.size() - (l.account.Held() - before)
	if growth <= 0 {
		l.account.Release(-growth)
	} else if err := l.account.Reserve(growth); err != nil && s.effect == Read {
		o.empty(asError(err))
		l.account.Release(l.account.Held() - before)
	}
}

func (l *listRun) performOnce(s *step, o *outcome) {
	e := o.sentAhead
	if e == nil {
		e = l.begin(l.ctx, s, l.item, l.itemLayout)
	}
	e.complete()
	o.Err = e.err
	o.Errors = e.errors
	o.Writes = e.writes
	o.notes = e.call.notes.All()
	o.Attachments = e.attachments
	o.writesBlockedBy = e.writesBlockedBy
	switch {
	case e.conditionFalse:
		o.Skipped, o.conditionFalse = "if was false", true
	case e.err == nil:
		o.value = e.result
		o.view = e.view
		o.layout = e.call.layout
		o.recalled = e.call.recalled
		o.Rows = e.call.layout.Rows
		o.stoppedMidway = s.effect != Read && len(e.errors) > 0
		l.applyClauses(s, o, e.call.scope)
	}
}
