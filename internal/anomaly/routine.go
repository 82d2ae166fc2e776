package anomaly

import (
	"math"
	"slices"

	"aimpipe/internal/series"
)

// A machine rests and runs. Where it keeps no hours, no cycle explains that, and where the baseline is
// under a day, none can be learnt. This file keeps its starts and stops from being findings in either case.

// leastRest is the shortest time that counts as a machine's rest. A shorter stop is more likely a trip.
const leastRest = 30 * 60 * series.Second

// severalRuns is the fewest runs that show how a machine works.
const severalRuns = 3

// lacksADay reports whether the record's baseline is too short to show a daily routine.
func (r *record) lacksADay() bool {
	// The first value of a baseline of one day comes a little after its start.
	return !r.search.Untimed && r.since-r.pace.Covered.Start < Day-slack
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

// A machineRun is a stretch of a signal between two rests at zero.
type machineRun struct {
	stretch
	level, peak float64
}

func machineRuns(points []cell) (runs []machineRun) {
	for start := 0; start < len(points); start++ {
		end, peak := start, 0.0
		for end < len(points) && points[end].mean > 0 {
			peak = max(peak, points[end].high)
			end++
		}
		if end > start {
			level := median(sampleOf(end-start, func(k int) float64 { return points[start+k].mean }))
			runs = append(runs, machineRun{stretch{start, end}, level, peak})
		}
		start = end
	}
	return runs
}

// usualWork is how the runs of a machine went in the baseline. Each limit is that of the second
// furthest run, since the furthest may have been a fault.
type usualWork struct {
	runs                         []machineRun
	longest, lowest, highestPeak float64
}

// learnWork returns nil unless the signal is that of a machine which ran several times in the baseline, and rested at zero for long.
func learnWork(s *signal) *usualWork {
	work := &usualWork{runs: machineRuns(s.points)}
	var lengths, levels, peaks []float64
	resting := s.baseline
	for _, run := range work.runs {
		resting -= max(min(run.end, s.baseline)-run.start, 0)
		if run.end <= s.baseline {
			lengths = append(lengths, float64(run.length()))
			levels = append(levels, run.level)
			peaks = append(peaks, run.peak)
		}
	}
	n := len(lengths)
	if n < severalRuns || series.Time(resting/n)*s.step < leastRest {
		return nil
	}
	slices.Sort(lengths)
	slices.Sort(levels)
	slices.Sort(peaks)
	work.longest = lengths[n-recurrences]
	work.lowest = levels[recurrences-1]
	work.highestPeak = peaks[n-recurrences]
	return work
}

// explains reports whether a departure is only runs like those of the baseline, and not far more of them than usual.
func (w *usualWork) explains(d departure) bool {
	const overLongest = 3
	count := 0
	for _, run := range w.runs {
		if run.end <= d.start || run.start >= d.end {
			continue
		}
		count++
		// The first and the last point hold only a part of the run, so a short one does not show its level.
		isWeak := run.length() > longestSpike && margin*run.level < w.lowest
		if isWeak || run.peak > margin*w.highestPeak || float64(run.length()) > overLongest*w.longest {
			return false
		}
	}
	isFewRuns := count > 0 && d.side == above && count <= severalRuns
	return isFewRuns || d.score < beyondDrift
}
