package pipeline

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/internal/expr/ref"
	"aimpipe/internal/memory"
	"aimpipe/internal/rows"
)

// A frame is one run of a list of steps. The call's own list has one, and a group has one for each of its elements.
type frame struct {
	run        *run
	ctx        context.Context
	outer      *frame // of the list that holds the group; nil for the call's own
	group      *step
	item       gjson.Result // what $item is in a group under each
	itemLayout *rows.Layout
	width      int // how many elements of a step may run at once

	outcomes        []outcome
	results         []Result // of the outcomes
	account         memory.Account
	stoppedBy       string // why no more steps run
	writesBlockedBy string // why no more writes run
	verified        bool
}

// runSteps runs a list from first to last. Every step gets an outcome, also one that is skipped.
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
	if f.writesBlockedBy != "" || o.conditionFalse || !s.isGuard() {
		return
	}
	// An assert that was skipped, or that saw only some elements of an each, has not passed either.
	switch {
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
func (f *frame) layouts(s *step, item *rows.Layout) func(name string) *rows.Layout {
	return func(name string) *rows.Layout {
		switch name {
		case itemName:
			return item
		case inputName:
			return nil
		}
		return f.outcomeOf(s.needed(name)).layout
	}
}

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
	// The elements have counted their results against the frame. Clauses may have dropped some since,
	// or joined them, so the account is now set to what the outcome really holds.
	growth := o.size() - (f.account.Held() - before)
	if growth <= 0 {
		f.account.Release(-growth)
	} else if err := f.account.Reserve(growth); err != nil && s.effect == Read {
		o.empty(asError(err))
		f.account.Release(f.account.Held() - before)
	}
}

func (f *frame) performOnce(s *step, o *outcome) {
	e := o.sentAhead
	if e == nil {
		e = f.begin(f.ctx, s, f.item, f.itemLayout)
	}
	e.complete()
	o.Err = e.err
	o.Errors = e.errors
	o.Writes = e.writes
	o.notes = e.call.notes.All()
	o.Attachments = e.files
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
		f.applyClauses(s, o, e.call.scope)
	}
}
