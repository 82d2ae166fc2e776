package anomaly

import (
	"cmp"
	"math"
	"slices"

	"aimpipe/internal/series"
)

// A run is a time in which a track kept one value. It ends when the next value comes.
type run struct {
	series.Span
	value, previous float64
	// lastAt is the time of its last sample, and count their number.
	lastAt series.Time
	count  int
}

// mostRuns is how many runs are kept on each side of the span's start, and runBytes what each takes.
const mostRuns, runBytes = 64, 48

// A runList keeps the longest runs of a track.
type runList struct {
	since  series.Time
	latest run
	// The runs that ended before since are kept apart, so that the long ones of either side cannot push out the other's.
	kept [2][]run
	// floor is the length that a run must pass to be kept.
	floor [2]series.Time
}

func (l *runList) add(at series.Time, value float64, isChange bool) {
	l.latest.End = at
	if !isChange {
		l.latest.lastAt = at
		l.latest.count++
		return
	}
	side := 0
	if at > l.since {
		side = 1
	}
	if l.latest.count > 0 && l.latest.Length() > l.floor[side] {
		l.kept[side] = append(l.kept[side], l.latest)
		if len(l.kept[side]) == 2*mostRuns {
			l.trim(side)
		}
	}
	l.latest = run{Span: series.Span{Start: at, End: at}, value: value, previous: l.latest.value, lastAt: at, count: 1}
}

// trim keeps the longest runs, but only so many of one value that a door's hours shut leave room for its minutes open.
func (l *runList) trim(side int) {
	runs := l.kept[side]
	slices.SortStableFunc(runs, func(a, b run) int { return cmp.Compare(b.Length(), a.Length()) })
	ofValue := map[float64]int{}
	runs = slices.DeleteFunc(runs, func(r run) bool {
		ofValue[r.value]++
		return ofValue[r.value] > mostRuns/4
	})
	if len(runs) >= mostRuns {
		runs = runs[:mostRuns]
		l.floor[side] = runs[mostRuns-1].Length()
	}
	l.kept[side] = runs
}

// usualRuns is how long a track's values usually last at most. That is the second longest run, since the longest may have been a fault.
type usualRuns struct {
	ofValue map[float64]float64
	// rest is the value that lasts longest, such as 0 while a machine is off. elsewhere is the length for all other values together.
	rest, elsewhere float64
}

func learnRuns(runs []run, length func(run) float64) usualRuns {
	slices.SortStableFunc(runs, func(a, b run) int { return cmp.Compare(length(b), length(a)) })
	u := usualRuns{ofValue: map[float64]float64{}}
	seen := map[float64]int{}
	for _, r := range runs {
		seen[r.value]++
		if seen[r.value] == 2 {
			if len(u.ofValue) == 0 {
				u.rest = r.value
			}
			u.ofValue[r.value] = length(r)
		}
	}
	others := slices.DeleteFunc(runs, func(r run) bool { return len(u.ofValue) > 0 && r.value == u.rest })
	if len(others) > 0 {
		u.elsewhere = length(others[min(1, len(others)-1)])
	}
	return u
}

// overUsual is by what factor a run must pass the usual longest. A weekend is under five times as long as a night.
const overUsual = 5

// allRuns returns the runs that were kept, and last the one that is still going on.
func (t *track) allRuns() []run {
	latest := t.runs.latest
	if !t.record.isSteady {
		latest.End = t.record.search.Span.End
	}
	return slices.Concat(t.runs.kept[0], t.runs.kept[1], []run{latest})
}

// stuckFindings returns the runs that are far longer than those of the baseline.
func (t *track) stuckFindings() (found []Finding) {
	r := t.record
	// A steady feed's runs count their samples, so that a silence does not lengthen them.
	length := func(held run) float64 {
		if r.isSteady {
			return float64(held.count)
		}
		return float64(held.Length() - t.unknownWithin(held.Span))
	}
	all := t.allRuns()
	baseline := slices.DeleteFunc(slices.Clone(all[:len(all)-1]), func(held run) bool { return held.End > r.since })
	// A field that hardly ever changed shows nothing of how long its values last.
	if r.isSteady && t.changes < LeastBaseline || len(baseline) < 2 && t.changes < t.count/2 {
		return nil
	}
	// A reading that reports on change may come to rest at any of its many values.
	values := map[float64]bool{}
	for _, held := range baseline {
		values[held.value] = true
	}
	if !r.isSteady && len(values) > MaxStates {
		return nil
	}
	usual := learnRuns(baseline, length)
	for i, held := range all {
		longest, limit := t.holdLimit(usual, held.value)
		if held.End <= r.since || limit == 0 || length(held) < limit {
			continue
		}
		if slices.ContainsFunc(baseline, func(earlier run) bool {
			return earlier.value == held.value && overUsual*length(earlier) > length(held) && t.showsRest(earlier, held)
		}) {
			continue
		}
		f := Finding{Place: t.Place, Kind: Stuck, Span: held.Span, Ongoing: i == len(all)-1, Score: length(held) / limit}
		f.usual = longest
		f.furthest = held.value
		f.jump = held.value - held.previous
		f.step = r.period
		if t.isCounter() || t.isBoolean || r.isSteady && !t.isSwitch() && math.Abs(f.jump) < longestSpike*t.travel/float64(t.changes) {
			f.jump = 0
		}
		if r.isSteady {
			f.End, f.usual = held.lastAt, longest*float64(r.period)
		}
		found = append(found, f)
	}
	return found
}

// showsRest reports whether one earlier run of the same value makes a long run usual. A reading seldom freezes
// twice at one number, so that is where its machine rests. A switch has no other values, so its run must
// also have begun at the same time of day, as a weekend does.
func (t *track) showsRest(earlier, held run) bool {
	return t.record.isSteady && !t.isSwitch() || t.record.search.sameTimeOfDay(earlier.Start, held.Start)
}

// holdLimit returns how long a value usually lasts at most, and from what length on it is stuck. That is 0 if it may last for ever.
func (t *track) holdLimit(usual usualRuns, value float64) (longest, limit float64) {
	if t.record.isSteady {
		return t.frozenLimit(usual, value)
	}
	// A door may stay shut, and an alarm off, for any time. Only a value from which the field returns to its rest is judged.
	const evenness = 3
	longest = usual.ofValue[value]
	isBrief := longest < usual.ofValue[usual.rest]/evenness
	takesTurnsWithZero := longest < evenness*usual.ofValue[0]
	if value == 0 || !isBrief && !takesTurnsWithZero {
		return 0, 0
	}
	return longest, overUsual * longest
}

// frozenLimit is holdLimit for a steady feed, in samples.
func (t *track) frozenLimit(usual usualRuns, value float64) (longest, limit float64) {
	const shortest, evenness = 15, 3
	longest = max(usual.elsewhere, 1)
	if value == usual.rest {
		longest = max(usual.ofValue[value], longest)
	}
	// A relay, or a sensor that is read faster than it measures, goes up and down at an even pace.
	meanRun := float64(t.count) / float64(t.changes)
	if t.falls >= t.changes/3 && (t.isSwitch() && longest <= evenness*meanRun || t.travel/float64(t.changes) > 2*t.smallestStep) {
		return longest, max(overUsual*longest, shortest)
	}
	// One that flickers in its last digit, or creeps, rests far longer once it is in the middle between two digits.
	return longest, max(shortest*longest*longest, shortest)
}
