package health

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/health/expect"
)

const whetherValuesGood = "whether the values of %s are good"

// condition is how a record's values have met the holds of one expectation. How long it has been
// broken is kept apart, in the record's state, since that outlasts the observation.
type condition struct {
	rule *expect.Rule
	// fields are those that the holds names.
	fields []string
	// A misfit is a value that the condition cannot be applied to, as when it lacks a field.
	passed, failed, misfits int
	// example is the last value that did not pass, and whyMisfit the reason for the last misfit.
	example   string
	whyMisfit error
	// hasFitted is set once a value has had every field that the condition names.
	hasFitted bool
	// hasCleared is set once a value has been one that would end a fault.
	hasCleared bool
	// whyNotCleared is set if the expectation's clears could not be applied to the last value.
	whyNotCleared error
	// faultSince is the start of the first fault in this observation, which may be over by now.
	faultSince time.Time
}

func (r *recordEvidence) conditionOf(rule *expect.Rule) *condition {
	for _, c := range r.conditions {
		if c.rule.ID == rule.ID {
			return c
		}
	}
	return nil
}

// testCondition takes a value for a holds that is about one record.
func (j *Judge) testCondition(r *recordEvidence, c *condition, value []byte, at time.Time) {
	if c.rule.IsJoint() {
		return
	}
	j.noteFaultIfDue(r, c, at) // the previous value has held until now
	holds, isKnown := c.count(value)
	if isKnown {
		j.moveCondition(r, c, holds, at, func() bool { return c.clears(value) })
	}
}

// moveCondition moves a condition between holding, broken, and at fault.
func (j *Judge) moveCondition(r *recordEvidence, c *condition, holds bool, at time.Time, clears func() bool) {
	if holds && !c.hasCleared {
		c.hasCleared = clears()
	}
	id := c.rule.ID
	state, wasBroken := r.state.Conditions[id]
	if !holds && !wasBroken {
		if r.state.Conditions == nil {
			r.state.Conditions = map[string]ConditionState{}
		}
		r.state.Conditions[id] = ConditionState{BrokenSince: at}
		j.verdictChanged = true
	}
	if holds && wasBroken && (!state.IsFault || clears()) {
		delete(r.state.Conditions, id)
		j.verdictChanged = true
	}
	j.noteFaultIfDue(r, c, at)
}

// count tests a value and tallies the outcome. A misfit breaks the condition if other values have
// passed it. If none has, the expectation itself may be misspelt, so the outcome is unknown.
func (c *condition) count(value []byte) (holds, isKnown bool) {
	const maxExample = 120
	holds, err := c.rule.Holds.Matches(context.Background(), value)
	if err == nil && (!holds || !c.hasFitted) {
		err = c.rule.Holds.Fits(value)
		c.hasFitted = c.hasFitted || err == nil
	}
	c.whyMisfit = cmp.Or(err, c.whyMisfit)
	if holds {
		c.passed++
		return true, true
	}
	c.example = fault.Clip(string(value), maxExample)
	if err != nil {
		c.misfits++
		return false, c.passed > 0
	}
	c.failed++
	return false, true
}

// clears reports whether a value that meets holds also ends the fault.
func (c *condition) clears(value []byte) bool {
	if c.rule.Clears.IsZero() {
		return true
	}
	clears, err := c.rule.Clears.Matches(context.Background(), value)
	c.whyNotCleared = cmp.Or(err, c.rule.Clears.Fits(value))
	return clears
}

// faultStart returns when the fault began, if the condition is at fault at that time. It goes
// only by a value of this observation, since one of an earlier observation may have been replaced unseen.
func (c *condition) faultStart(r *recordEvidence, now time.Time) (since time.Time, isFault bool) {
	state, isBroken := r.state.Conditions[c.rule.ID]
	if !isBroken || c.passed+c.failed == 0 {
		return time.Time{}, false
	}
	return state.BrokenSince, state.IsFault || max(now.Sub(state.BrokenSince), 0) >= c.rule.For
}

func (j *Judge) noteFaultIfDue(r *recordEvidence, c *condition, now time.Time) {
	since, isFault := c.faultStart(r, now)
	if !isFault {
		return
	}
	isNew := !r.state.Conditions[c.rule.ID].IsFault
	if isNew {
		r.state.Conditions[c.rule.ID] = ConditionState{BrokenSince: since, IsFault: true}
		j.verdictChanged = true
	}
	// A Timeline has been told of a fault that is not new, or will find it in the state.
	if isNew || !j.continuous {
		c.faultSince = cmp.Or(c.faultSince, since)
	}
}

// forgetEndedFaults leaves only the faults that last at that time. It reports whether there were
// others, which began and ended since the last call.
func (j *Judge) forgetEndedFaults(now time.Time) (hadAny bool) {
	for _, r := range j.records {
		for _, c := range r.conditions {
			j.noteFaultIfDue(r, c, now)
			_, lasts := c.faultStart(r, now)
			hadAny = hadAny || !lasts && !c.faultSince.IsZero()
			c.faultSince = time.Time{}
		}
	}
	return hadAny
}

// forgetPendingFault is for the start of a gap. Unknown time does not count towards a "for", and ends no fault.
func (j *Judge) forgetPendingFault(r *recordEvidence, c *condition, gapStart time.Time) {
	j.noteFaultIfDue(r, c, gapStart)
	if !r.state.Conditions[c.rule.ID].IsFault {
		delete(r.state.Conditions, c.rule.ID)
	}
}

func (a *assessment) checkCondition(r *recordEvidence, c *condition) *draftFinding {
	rule := c.rule
	since, isFault := c.faultStart(r, a.now)
	// Misfits that came before the first good value were not known to be bad at the time.
	hadMisfits := c.misfits > 0 && c.passed > 0 && rule.For == 0 && !a.judge.continuous
	if isFault || !c.faultSince.IsZero() || hadMisfits {
		return newBreach(rule, BadValue, r.key, cmp.Or(c.faultSince, since), "%s", a.describeBreach(c))
	}
	isLostInGap := r.value != nil && !r.hasKnownValue
	switch {
	case c.whyMisfit != nil && (c.passed == 0 || !c.hasFitted):
		a.addMisfit(r, rule, c.whyMisfit)
	case !since.IsZero() && !a.judge.goesOn:
		q := a.addUnknown(r, fmt.Sprintf("whether %%s stays outside its holds for %s (%s)", rule.For, rule.Place))
		q.extraWait = rule.For - a.now.Sub(since)
	case (c.passed+c.failed == 0 || isLostInGap) && !rule.IsJoint():
		a.awaitValues(r, whetherValuesGood, 1)
	}
	return nil
}

func (a *assessment) describeBreach(c *condition) string {
	rule := c.rule
	bad := c.failed + c.misfits
	text := fmt.Sprintf("%s breaks %s (%s)", cmp.Or(c.example, "an earlier value"), rule.HoldsText, rule.Place)
	if rule.For > 0 {
		text += fmt.Sprintf(" for %s or more", rule.For)
	}
	if bad > 0 && !a.judge.continuous {
		text += fmt.Sprintf(", as %d of %d values did", bad, bad+c.passed)
	}
	if !rule.Clears.IsZero() {
		text += "; it clears when " + rule.Clears.String()
	}
	if c.whyNotCleared != nil {
		text += ", but " + fault.Full(c.whyNotCleared)
	}
	return text
}
