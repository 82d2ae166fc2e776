package health

import (
	"slices"
	"time"

	"aimpipe/internal/sample"
)

// How a span is judged depends on what came long before it: a sensor may have died last week, a machine may
// rest every night, and a fault may never have cleared. To play all of that would cost too much. So a
// Backtest takes the last values of single records, and learns from them without raising anything.

// AddEarlier takes the last samples of some records from before the first listing, with the gaps among them.
func (b *Backtest) AddEarlier(events []sample.Event) { b.judge.addEarlier(events) }

func (j *Judge) addEarlier(events []sample.Event) {
	for _, event := range events {
		if r := j.byKey[event.Key]; r != nil && event.Gap == nil {
			r.gapEnd = time.Time{} // its silence is known from before the first listing
		}
	}
	for _, event := range events {
		if event.Gap == nil {
			j.AddEvent(event)
		} else if event.Gap.Cause != sample.Missed {
			j.addEarlierGap(event.Key, *event.Gap)
		}
	}
	j.evaluateJoints()
	j.forgetEndedFaults(j.latest.Asked)
	for _, r := range j.records {
		r.arrived = 0
		r.earlierRests = r.rhythm.Rests
	}
}

func (j *Judge) addEarlierGap(key string, gap sample.Gap) {
	j.evaluateJoints()
	for _, r := range j.records {
		if key != "" && key != r.key {
			continue
		}
		if !gap.KeepsValues {
			j.loseTrackOf(r, gap)
		}
		r.resumeAt(gap.To)
	}
}

// Trial returns a Backtest of the same instance that has nothing but these earlier events. It shows whether they reach back far enough.
func (b *Backtest) Trial(earlier []sample.Event) *Backtest {
	trial := NewBacktest(b.name, b.judge.options, b.from, b.maxRows)
	trial.coverage = b.coverage
	trial.Begin(b.judge.structure, b.judge.latest)
	trial.AddEarlier(earlier)
	return trial
}

// MayHaveOpenFault reports whether a clears is about the record, and the values so far have neither met it nor raised its fault.
// An earlier value may then have raised a fault that still lasts.
func (b *Backtest) MayHaveOpenFault(key string) bool {
	b.judge.evaluateJoints()
	for _, rule := range b.judge.options.Rules {
		isSettled := func(r *recordEvidence) bool {
			c := r.conditionOf(rule)
			isAboutKey := c != nil && (r.key == key || rule.IsJoint())
			return isAboutKey && (c.hasCleared || r.state.Conditions[rule.ID].IsFault)
		}
		if !rule.Clears.IsZero() && rule.Covers(key) && !slices.ContainsFunc(b.judge.records, isSettled) {
			return true
		}
	}
	return false
}

// KnowsHabit reports whether a record has shown that it rests, or that it never does.
func (b *Backtest) KnowsHabit(key string) bool { return b.judge.byKey[key].rhythm.showsHabit() }

// OnFirstStop sets a function that is called when a record of unknown habit first stops, before that is judged.
// It returns the record's events up to its last value, from as far back as can be afforded.
func (b *Backtest) OnFirstStop(lookBack func(key string, until time.Time) []sample.Event) {
	hasAsked := map[string]bool{}
	b.beforeJudging = func(r *recordEvidence, now time.Time) {
		if !r.hasStopped(now) || r.hasEvery() || r.isQuiet() || r.rhythm.showsHabit() || hasAsked[r.key] {
			return
		}
		hasAsked[r.key] = true
		earlier := lookBack(r.key, r.lastValueAt)
		if earlier == nil {
			return
		}
		longer := b.Trial(earlier).judge.byKey[r.key].rhythm
		if longer.values > r.rhythm.values && longer.isSteady() {
			r.rhythm = longer
			r.earlierRests = longer.Rests
		}
	}
}
