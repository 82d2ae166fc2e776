package anomaly

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"aimpipe/internal/series"
)

// The bands of a cycle let each start and stop move by the slack, so a short run can vanish or appear within them.
// This file counts a machine's runs instead, since a run that only moves leaves their number as it is.
// All its spans are in local time, apart from those of the findings.

const (
	// shortestRun is the least length of a run that is missed, or that is one too many.
	shortestRun = slack / 2
	// oddShare is the share of the days that may depart from a timetable. It leaves room for one weekday, as for a weekly cleaning.
	oddShare = 0.2
	// keptShare is the share of the baseline's runs that must have kept to a timetable. By chance, far fewer do.
	keptShare = 0.7
)

// A machine is a signal that is either at rest or running.
type machine struct {
	*signal
	zone *time.Location
	// rest is its usual level between the runs. Any level outside atRest is part of a run.
	rest   float64
	atRest band
}

// A turn is one day's pass through some hours in which a machine may run.
type turn struct {
	series.Span
	runs []timedRun
	// isOpen is set if the data ends within the turn, so that more runs may yet come.
	isOpen bool
}

type timedRun struct {
	series.Span
	level float64
}

// withOddRuns adds to a signal's departures the runs that were left out or added, unless they show those already.
func (s *Search) withOddRuns(departures []Finding, sig *signal, place Place) []Finding {
	baselineLength := sig.points[sig.baseline].Start - sig.points[0].Start
	if sig.step > slack || baselineLength < LeastForCycle {
		return departures
	}
	m, ok := asMachine(sig, s.zone)
	if !ok {
		return departures
	}
	found := departures
	for _, f := range m.oddRuns() {
		if !slices.ContainsFunc(departures, func(other Finding) bool { return overlap(other.Span, f.Span) }) {
			f.Place = place
			found = append(found, f)
			s.report.Cycle = max(s.report.Cycle, f.cycle)
		}
	}
	return found
}

// asMachine tells a signal's rest from its runs. That is possible if the baseline has two clear levels, or else if it rests at zero.
func asMachine(s *signal, zone *time.Location) (m machine, ok bool) {
	const (
		near    = 1.0 / 3 // A value belongs to a level if it is within this share of the way to the other.
		clearly = 4       // Only starts and stops lie in between, so the runs have several times as many values.
	)
	levels := make([]float64, s.baseline)
	for i := range levels {
		levels[i] = s.points[i].mean
	}
	rest := median(levels)
	low, high := quantile(levels, strayShare), quantile(levels, 1-strayShare)
	work := high
	atRest := band{math.Inf(-1), (rest + high) / 2}
	if rest-low > high-rest {
		work = low
		atRest = band{(rest + low) / 2, math.Inf(1)}
	}
	running, between := 0, 0
	for _, level := range levels {
		share := (level - rest) / (work - rest)
		if share > 1-near {
			running++
		} else if math.Abs(share) > near {
			between++
		}
	}
	if math.Abs(work-rest) > s.leastShift && clearly*between < running {
		return machine{signal: s, zone: zone, rest: rest, atRest: atRest}, true
	}
	return machine{signal: s, zone: zone}, low == 0 && high > s.leastShift
}

func (m machine) isRunning(level float64) bool { return m.atRest.distance(level) > 0 }

// oddRuns returns the runs that were left out or added. There are none unless the machine kept to a timetable in the baseline.
func (m machine) oddRuns() (found []Finding) {
	runs, known := m.runs()
	since := localTime(m.points[m.baseline].Start, m.zone)
	kept, all := 0, 0
	for _, hours := range hoursOf(runs) {
		turns := turnsOf(hours, runs, known)
		inBaseline := sort.Search(len(turns), func(i int) bool { return turns[i].End > since })
		for i, t := range turns {
			usual, hasUsual := t.usualTurn(turns[:inBaseline], turns[:i])
			isAsUsual := hasUsual && len(t.runs) == len(usual.runs)
			if i < inBaseline {
				all += len(t.runs)
			}
			if i < inBaseline && isAsUsual {
				kept += len(t.runs)
			}
			if !hasUsual || isAsUsual {
				continue
			}
			odd, ok := t.oddRun(usual)
			if !ok || odd.End <= since {
				continue
			}
			level := m.rest
			if len(t.runs) < len(usual.runs) {
				level = t.usualLevel(odd, turns)
			}
			if f, ok := m.describe(odd, level); ok {
				found = append(found, f)
			}
		}
	}
	if kept < severalRuns || float64(kept) < keptShare*float64(all) {
		return nil
	}
	return found
}

// describe makes a finding of a run that was added or left out, unless it is too short or the clocks explain it.
func (m machine) describe(odd series.Span, usual float64) (f Finding, ok bool) {
	// A run may measure almost one step less than it lasted. But one value alone is no run.
	almostAStep := 3 * m.step / 4
	least := max(shortestRun-almostAStep, 2*almostAStep)
	if odd.Length() < least || touchesClockChange(odd, m.zone) {
		return Finding{}, false
	}
	f.Kind = Shift
	f.Start = instantOf(odd.Start, m.zone)
	f.End = instantOf(odd.End-m.step, m.zone)
	end := firstFrom(m.points, f.End+1)
	f.Ongoing = end == len(m.points)
	f.Score = max(float64(odd.Length())/float64(max(least, shortestRun)), 1)
	f.cycle = Daily
	f.step = m.step
	f.usual = usual
	f.seen = medianLevel(m.points[firstFrom(m.points, f.Start):end])
	f.furthest = f.seen
	// A run that seems left out may be part of a longer one.
	return f, m.isRunning(f.seen) != m.isRunning(usual)
}

// runs returns the machine's runs, earliest first, and the times in which it reported too often for a run to go unseen.
func (m machine) runs() (runs []timedRun, known []series.Span) {
	longestSilence := max(2*m.step, shortestRun/2)
	first := 0 // This is where the present run or rest began.
	for i, p := range m.points {
		if i == 0 || p.Start-m.points[i-1].Start > longestSilence {
			known = append(known, series.Span{Start: localTime(p.Start, m.zone)})
		}
		isLastKnown := i+1 == len(m.points) || m.points[i+1].Start-p.Start > longestSilence
		if isLastKnown {
			known[len(known)-1].End = localTime(p.Start, m.zone) + m.step
		} else if m.isRunning(m.points[i+1].mean) == m.isRunning(p.mean) {
			continue
		}
		if m.isRunning(p.mean) {
			start := localTime(m.points[first].Start, m.zone)
			length := p.Start + m.step - m.points[first].Start
			runs = append(runs, timedRun{series.Span{Start: start, End: start + length}, medianLevel(m.points[first : i+1])})
		}
		first = i + 1
	}
	// Local times are out of order in the hour that the clocks repeat.
	slices.SortFunc(runs, func(a, b timedRun) int { return cmp.Compare(a.Start, b.Start) })
	return runs, known
}

// hoursOf returns the parts of a day in which the runs are counted. No run can move from one to another within the slack.
func hoursOf(runs []timedRun) []series.Span {
	if hours := hoursNear(runs, slack); len(hours) > 0 {
		return hours
	}
	// A machine that runs around the clock is counted by whole days, which begin in a pause that is longer than the slack.
	if hours := hoursNear(runs, slack/2); len(hours) > 0 {
		return []series.Span{{Start: hours[0].Start, End: hours[0].Start + Day}}
	}
	return nil
}

// hoursNear returns the parts of a day that lie within some distance of any day's run. There are none if that leaves no time free.
func hoursNear(runs []timedRun, distance series.Time) (hours []series.Span) {
	var parts []series.Span
	for _, run := range runs {
		near := widened(run.Span, distance)
		midnight := series.Time(near.Start.Slot(Day)) * Day
		parts = append(parts, moved(near, -midnight))
	}
	slices.SortFunc(parts, func(a, b series.Span) int { return cmp.Compare(a.Start, b.Start) })
	for _, part := range parts {
		if last := len(hours) - 1; last >= 0 && part.Start <= hours[last].End {
			hours[last].End = max(hours[last].End, part.End)
		} else {
			hours = append(hours, part)
		}
	}
	// The last part may reach past midnight, into the first ones.
	for last := len(hours) - 1; last >= 0 && hours[0].Start+Day <= hours[last].End; last-- {
		hours[last].End = max(hours[last].End, hours[0].End+Day)
		hours = hours[1:]
	}
	return hours
}

// turnsOf returns each day's pass through some hours, unless a silence falls into it.
func turnsOf(hours series.Span, runs []timedRun, known []series.Span) (turns []turn) {
	firstRunFrom := func(at series.Time) int {
		return sort.Search(len(runs), func(i int) bool { return runs[i].Start >= at })
	}
	for i, part := range known {
		firstDay := series.Time((part.Start-hours.Start).Slot(Day)+1) * Day
		for span := moved(hours, firstDay); span.Start < part.End; span = moved(span, Day) {
			isOpen := span.End > part.End
			if !isOpen || i == len(known)-1 {
				turns = append(turns, turn{span, runs[firstRunFrom(span.Start):firstRunFrom(span.End)], isOpen})
			}
		}
	}
	return turns
}

// weekday returns the day of the turn's first run, which comes up to the slack after its start.
func (t turn) weekday() time.Weekday { return (t.Start + slack).UTC().Weekday() }

func (t turn) isWeekend() bool { return t.weekday() == time.Saturday || t.weekday() == time.Sunday }

func (t turn) runningTime() (total series.Time) {
	for _, run := range t.runs {
		total += run.Length()
	}
	return total
}

// usualTurn returns what the turn is usually like. Most timetables go by workdays and weekends, and the others by the day of the week.
func (t turn) usualTurn(baseline, earlier []turn) (usual turn, ok bool) {
	sameKind := t.alikeAmong(baseline, earlier, func(other turn) bool { return other.isWeekend() == t.isWeekend() })
	if len(sameKind) < recurrences {
		return t.typicalOf(t.alikeAmong(baseline, nil, func(turn) bool { return true }))
	}
	if usual, ok := t.typicalOf(sameKind); ok {
		return usual, true
	}
	return t.typicalOf(t.alikeAmong(baseline, earlier, func(other turn) bool { return other.weekday() == t.weekday() }))
}

// alikeAmong returns the other turns of the baseline that are like this one. If those are too few, it takes all the earlier ones.
func (t turn) alikeAmong(baseline, earlier []turn, isAlike func(turn) bool) []turn {
	isUnlike := func(other turn) bool { return other.Start == t.Start || !isAlike(other) }
	if alike := slices.DeleteFunc(slices.Clone(baseline), isUnlike); len(alike) >= recurrences {
		return alike
	}
	return slices.DeleteFunc(slices.Clone(earlier), isUnlike)
}

// typicalOf returns a typical one of the turns that are like this one, if nearly all of them had the same number of runs.
func (t turn) typicalOf(alike []turn) (typical turn, ok bool) {
	if len(alike) < recurrences {
		return turn{}, false
	}
	slices.SortFunc(alike, func(a, b turn) int {
		return cmp.Or(cmp.Compare(len(a.runs), len(b.runs)), cmp.Compare(a.runningTime(), b.runningTime()))
	})
	typical = alike[len(alike)/2]
	odd, onThisWeekday, oddOnThisWeekday := 0, 0, 0
	for _, other := range alike {
		isOdd := len(other.runs) != len(typical.runs)
		isThisWeekday := other.weekday() == t.weekday()
		if isOdd {
			odd++
		}
		if isThisWeekday {
			onThisWeekday++
		}
		if isOdd && isThisWeekday {
			oddOnThisWeekday++
		}
	}
	weekdayDiffers := 2*oddOnThisWeekday > onThisWeekday
	// A thermostat makes many runs, and now and then one more. A timetable of many runs must therefore be kept more strictly.
	countVaries := len(typical.runs) > severalRuns && odd >= recurrences
	// A few runs that may come at any hour follow a timer, such as one of seven hours, rather than the clock.
	followsTimer := len(typical.runs) <= severalRuns && t.Length() == Day
	isRegular := float64(odd) <= oddShare*float64(len(alike))
	return typical, isRegular && !weekdayDiffers && !countVaries && !followsTimer
}

// oddRun returns the run that one of two turns has more than the other, at the time that it has or would have had in t.
func (t turn) oddRun(usual turn) (odd series.Span, ok bool) {
	more, fewer := t, usual
	if len(t.runs) < len(usual.runs) {
		if t.isOpen {
			return series.Span{}, false
		}
		more, fewer = usual, t
	}
	furthest := series.Time(-1)
	unmatched := 0
	for _, run := range more.runs {
		distance := fewer.distanceTo(moved(run.Span, fewer.Start-more.Start))
		if distance > furthest || distance == furthest && run.Length() > odd.Length() {
			odd, furthest = run.Span, distance
		}
		if distance > run.Length() {
			unmatched++
		}
	}
	odd = moved(odd, t.Start-more.Start)
	// A run that came twice in the hour that the clocks repeat matches its usual one both times.
	if unmatched == 0 {
		return series.Span{}, false
	}
	// Among many runs, the odd one can only be told if the others kept their times.
	if len(usual.runs) > severalRuns && unmatched > len(more.runs)-len(fewer.runs) {
		return series.Span{}, false
	}
	// A run that was only interrupted, or two that ran into each other, take as long as ever.
	return odd, more.runningTime()-fewer.runningTime() >= odd.Length()/2
}

// usualLevel returns the median level of the runs that other turns had at the time of one that t lacks.
func (t turn) usualLevel(missed series.Span, turns []turn) float64 {
	var levels []float64
	for _, other := range turns {
		for _, run := range other.runs {
			if overlap(moved(run.Span, t.Start-other.Start), missed) {
				levels = append(levels, run.level)
			}
		}
	}
	return median(levels)
}

// distanceTo returns by how much the start and the end of the turn's nearest run, taken together, differ from those of a span.
func (t turn) distanceTo(span series.Span) series.Time {
	apart := func(a, b series.Time) series.Time { return max(a-b, b-a) }
	distance := Day
	for _, run := range t.runs {
		distance = min(distance, apart(run.Start, span.Start)+apart(run.End, span.End))
	}
	return distance
}

// touchesClockChange reports whether a local span reaches into an hour that the clocks skip or repeat. A run in it may come twice, or not at all.
func touchesClockChange(local series.Span, zone *time.Location) bool {
	previous, next := instantOf(local.Start, zone).UTC().In(zone).ZoneBounds()
	return slices.ContainsFunc([]time.Time{previous, next}, func(change time.Time) bool {
		if change.IsZero() {
			return false
		}
		before, after := localTime(series.At(change)-1, zone), localTime(series.At(change), zone)
		return overlap(local, series.Span{Start: min(before, after), End: max(before, after)})
	})
}

// instantOf is the reverse of [localTime].
func instantOf(local series.Time, zone *time.Location) series.Time {
	offsetAt := func(at series.Time) series.Time { return localTime(at, zone) - at }
	// The first guess may lie on the wrong side of a change of the clocks.
	guess := local - offsetAt(local)
	return local - offsetAt(guess)
}
