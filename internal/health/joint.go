package health

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/joint"
)

// jointCondition is a holds over the latest values of several records. Its verdicts are kept in the
// conditions of the records that they are about, as those of a holds on one record are.
type jointCondition struct {
	rule *expect.Rule
	// records are in the order in which the expectation names them. A verdict on all of them together is reported on the first.
	records       []*recordEvidence
	holds, clears *joint.Condition
	// changedAt is the time of the values that have not been evaluated yet, or zero.
	changedAt time.Time
	// failure is why the condition could not be evaluated.
	failure error
}

// arrangeJoints makes the joint conditions anew, from the values that the records have.
func (j *Judge) arrangeJoints() {
	j.joints = nil
	for _, rule := range j.options.Rules {
		if !rule.IsJoint() {
			continue
		}
		c := &jointCondition{rule: rule, holds: joint.New(rule.Holds)}
		if !rule.Clears.IsZero() {
			c.clears = joint.New(rule.Clears)
		}
		for _, name := range rule.Records {
			for _, r := range j.records {
				if expect.NameCovers(name, r.key) && !slices.Contains(c.records, r) {
					c.records = append(c.records, r)
					c.set(r, j.latest.Asked)
				}
			}
		}
		j.joints = append(j.joints, c)
	}
}

// set passes on a record's value, or that it has none that is known.
func (c *jointCondition) set(r *recordEvidence, at time.Time) {
	var value []gjson.Result
	if r.hasKnownValue {
		value = append(value, gjson.ParseBytes(r.value))
	}
	c.holds.Set(r.key, value...)
	if c.clears != nil {
		c.clears.Set(r.key, value...)
	}
	c.changedAt = at
}

// setInJoints gives a record's value to the joint conditions that read it. They are evaluated only
// when the time has moved on, since values of one instant belong together.
func (j *Judge) setInJoints(r *recordEvidence, at time.Time) {
	for _, c := range j.joints {
		if slices.Contains(c.records, r) {
			c.set(r, at)
		}
	}
}

func (j *Judge) evaluateJointsBefore(at time.Time) {
	for _, c := range j.joints {
		if !c.changedAt.IsZero() && c.changedAt.Before(at) {
			j.evaluateJoint(c)
		}
	}
}

func (j *Judge) evaluateJoints() {
	for _, c := range j.joints {
		if !c.changedAt.IsZero() {
			j.evaluateJoint(c)
		}
	}
}

func (j *Judge) evaluateJoint(c *jointCondition) {
	at := c.changedAt
	c.changedAt = time.Time{}
	subjects, err := c.holds.Evaluate(context.Background())
	c.failure = err
	if c.clears != nil {
		_, _ = c.clears.Evaluate(context.Background()) // For gives no verdict after a failure, so the fault stays
	}
	for _, subject := range subjects {
		r := j.byKey[subject.Key]
		if subject.Together {
			r = c.records[0]
		}
		own := r.conditionOf(c.rule)
		// The condition cannot tell that a field is to come from a record which has given no value yet.
		awaitsRecord := !subject.Known && slices.ContainsFunc(c.records, func(other *recordEvidence) bool { return other.value == nil })
		if subject.Interrupted || awaitsRecord {
			j.forgetPendingFault(r, own, at)
			continue
		}
		j.noteFaultIfDue(r, own, at)
		r.valuesJudged++
		if subject.Holds {
			own.passed++
		} else {
			own.failed++ // a null breaks it too
			own.example = c.describeValues(r)
		}
		j.moveCondition(r, own, subject.Holds, at, func() bool { return c.clearsFor(subject.Key, own) })
	}
}

func (c *jointCondition) clearsFor(key string, own *condition) bool {
	if c.clears == nil {
		return true
	}
	verdict, err := c.clears.For(key)
	own.whyNotCleared = cmp.Or(err, c.clears.UnseenField())
	return verdict.Holds
}

// describeValues words the value of the record at fault, and those of the next few that the condition follows.
func (c *jointCondition) describeValues(first *recordEvidence) string {
	const shown = 3
	values := []string{first.key + " = " + fault.Preview(string(first.value))}
	for _, r := range c.records {
		if r != first && r.hasKnownValue && len(values) < shown {
			values = append(values, r.key+" = "+fault.Preview(string(r.value)))
		}
	}
	return strings.Join(values, " with ")
}

// checkJointsJudged asks about the joint conditions that have given no verdict.
func (a *assessment) checkJointsJudged() {
	for _, c := range a.judge.joints {
		for _, r := range c.records {
			if !r.hasKnownValue {
				a.awaitValues(r, whetherValuesGood, 1)
			}
		}
		if failure := c.whyMisfit(); failure != nil {
			a.addMisfit(c.records[0], c.rule, failure)
		}
	}
}

// whyMisfit says why the condition cannot be applied, or returns nil. A field may yet come with a record that has given no value.
func (c *jointCondition) whyMisfit() error {
	if slices.ContainsFunc(c.records, func(r *recordEvidence) bool { return !r.hasKnownValue }) {
		return c.failure
	}
	return cmp.Or(c.failure, c.holds.UnseenField())
}
