package anomaly

import (
	"math"
	"slices"

	"aimpipe/internal/series"
)

// A baseline of under a day cannot show a daily routine. This file keeps what such a routine would explain from being findings.

// leastRest is the shortest time that counts as a machine's rest. A shorter stop is more likely a trip.
const leastRest = 30 * 60 * series.Second

// severalRuns is the fewest runs that show how a machine works.
const severalRuns = 3

// lacksADay reports whether the record's baseline is too short to show a daily routine.
func (r *record) lacksADay() bool {
	// The first value of a baseline of one day comes a little after its start.
	return !r.search.Untimed && r.since-r.pace.Covered.Start < Day-slack
}

// withoutRoutine leaves out the findings that a daily routine would explain, if the baseline is too short to show one,
// and the shifts that began as a machine started or stopped, such as that of the meter which it draws from.
// Each of their fields is reported as unchecked, with the first thing that it did.
func (s *Search) withoutRoutine(found []Finding) (kept []Finding) {
	causes := slices.DeleteFunc(slices.Clone(found), func(f Finding) bool { return !f.mayBeRoutine || f.Kind != Shift || !f.isStartOrStop() })
	for _, f := range found {
		isEffect := f.Kind == Shift && s.byPlace[Place{Instance: f.Instance, Key: f.Key}].lacksADay() && slices.ContainsFunc(causes, func(cause Finding) bool {
			onset := widened(series.Span{Start: f.Start, End: f.Start}, longestSpike*max(f.step, cause.step))
			return cause.Instance == f.Instance && (onset.Holds(cause.Start) || !cause.Ongoing && onset.Holds(cause.End))
		})
		if !f.mayBeRoutine && !isEffect {
			kept = append(kept, f)
		} else if !slices.ContainsFunc(s.report.Unchecked, func(u Unchecked) bool { return u.Place == f.Place }) {
			s.report.Unchecked = append(s.report.Unchecked, Unchecked{f.Place, MayBeRoutine, f.Message})
		}
	}
	return kept
}

// mayBeRoutine reports whether a finding is no more than a machine that starts, stops or rests.
func (t *track) mayBeRoutine(f Finding) bool {
	rests := t.rests()
	wasOff := slices.ContainsFunc(rests, func(rest run) bool { return t.isOff(rest.value) })
	switch {
	case t.state != "": // A text does not tell which of its values is the rest.
		return f.Length() >= leastRest
	case f.Kind == Stuck:
		// A sensor that freezes does so once, and at any number.
		return f.Length() >= leastRest && (t.isOff(f.furthest) || len(rests) > 1)
	case f.Kind == Shift && f.isMild && t.record.pace.Covered.Length() > leastForRoutine:
		return true
	}
	// A machine that was off has shown too little of its noise for a faint finding to count.
	return wasOff && (f.isStartOrStop() || f.Score < beyondDrift)
}

func (f Finding) isStartOrStop() bool {
	const nearZero = 0.1
	return f.Kind != Noise && !looksLikeSentinel(f.seen) && min(math.Abs(f.usual), math.Abs(f.seen)) <= nearZero*math.Abs(f.seen-f.usual)
}

// leastForRoutine is the time in which the course of a day begins to show, as when a hall warms up.
const leastForRoutine = 2 * 3600 * series.Second

// isMild reports whether a shift came slowly, or led to a level that the baseline had too.
func (s *signal) isMild(f Finding) bool {
	const onset, stray = 300 * series.Second, 0.02
	levels := sampleOf(s.baseline, func(i int) float64 { return s.points[i].mean })
	atStart := rangeWithin(s.points, widened(series.Span{Start: f.Start, End: f.Start}, max(onset, s.step)))
	return quantile(levels, stray) <= f.seen && f.seen <= quantile(levels, 1-stray) || atStart.high-atStart.low < math.Abs(f.seen-f.usual)/2
}

// isOff reports whether a value that lasts shows a machine that is off. A counter then stands at any number.
func (t *track) isOff(value float64) bool { return value == 0 || t.isCounter() }

// rests returns the runs in which the track kept one value for long.
func (t *track) rests() []run {
	r := t.record
	runs := slices.DeleteFunc(t.allRuns(), func(held run) bool { return r.isSteady && held.count < LeastBaseline })
	stops := 0
	for _, held := range runs {
		if t.isOff(held.value) && held.End <= r.since {
			stops++
		}
	}
	return slices.DeleteFunc(runs, func(held run) bool {
		// A machine that is off at first may have been so for hours, unless the baseline shows that it stops again and again.
		wasOffAtFirst := t.isOff(held.value) && held.Start == r.pace.Covered.Start && stops < severalRuns
		return held.Length() < leastRest && !wasOffAtFirst
	})
}
