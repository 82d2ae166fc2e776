package anomaly

import (
	"cmp"
	"slices"

	"aimpipe/internal/series"
)

// A habit is how a record reports: by the clock, so that a silence is a fault, or on change, so that its last value holds.
type habit struct {
	asOf     series.Time
	isSteady bool
	period   series.Time
}

func (r *record) learnPace(at series.Time, value string) {
	const bytesPerSample, growsUpTo = 48, 2048
	const jitter = series.Second / 4 // of a network
	if r.pace.Count > 0 {
		interval := at - r.pace.Covered.End
		if r.interval > 0 && max(interval-r.interval, r.interval-interval) > max(interval/10, jitter) {
			r.uneven++
		}
		r.interval = interval
	}
	r.pace.Add(at, value)
	if r.pace.Count < growsUpTo {
		r.search.unreserved += bytesPerSample
	}
	if r.pace.Count == r.nextHabit {
		r.nextHabit += r.nextHabit / 4
		r.habits = append(r.habits, habit{at, r.pace.Reporting() == series.Steady, r.pace.Period()})
	}
}

func (r *record) endBaselineAt(since series.Time) {
	r.since = since
	for i, h := range r.habits {
		if i == 0 || h.asOf <= since {
			r.habit = h
		}
	}
	r.isNudged = r.pace.IsNudged(r.search.Span.End) && !r.search.Untimed
	r.isSteady = r.isSteady && !r.isNudged && !r.hasDeadband() && !r.comesToRest()
	// Values without times, or that all have one time, can only be taken in their order.
	r.isSteady = r.isSteady || r.search.Untimed || r.pace.Count > 1 && r.pace.Covered.Length() == 0
	r.period = cmp.Or(r.period, series.Second)
}

// hasDeadband reports whether a record that seems steady only reports once it has moved by some amount.
// While it is lively that is at most of its readings. But it skips some, and its values never repeat or take a small step.
func (r *record) hasDeadband() bool {
	const unevenShare, smallShare = 0.1, 0.1
	const fewShare = 0.02 // A recorder writes the present value again when it reconnects.
	if float64(r.uneven) < unevenShare*float64(r.pace.Count) {
		return false
	}
	hasBand := false
	for _, f := range r.fields {
		t := f.numbers
		if t == nil || t.changes == 0 || t.isSwitch() {
			continue
		}
		meanStep, repeats := t.travel/float64(t.changes), float64(t.count-1-t.changes)
		if t.isCounter() {
			// No counter takes small steps. But one that is read by the clock takes unequal ones, or counts by one as a heartbeat does.
			hasBand = hasBand || t.smallestStep != 1 && meanStep < (1+fewShare)*t.smallestStep && repeats <= fewShare*float64(t.count)
		} else if repeats > fewShare*float64(t.count) || t.smallestStep < smallShare*meanStep {
			return false
		} else {
			hasBand = true
		}
	}
	return hasBand
}

// comesToRest reports whether a record that seems steady only sends its changes in bursts: a flow that
// falls silent at zero when its pump stops, or a contact that has chattered.
func (r *record) comesToRest() bool {
	t := r.fullestTrack()
	if t == nil || !r.pace.RarelyRepeats() {
		return false
	}
	runs := t.allRuns()
	runs[len(runs)-1].End = r.search.Span.End
	return slices.ContainsFunc(runs, func(held run) bool {
		if held.count > 1 || held.Length() < max(leastRest, r.pace.MaxSilence()) {
			return false
		}
		// A feed that had been steady for long may have failed instead. So may a heartbeat, which also has two values.
		steadyFor := held.Start - r.pace.Covered.Start
		if t.isSwitch() {
			return steadyFor < leastRest && held.Start < r.since
		}
		return held.value == 0 && steadyFor < Day
	})
}
