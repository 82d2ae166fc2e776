package anomaly

import (
	"cmp"
	"math"
	"slices"
	"time"

	"aimpipe/internal/series"
)

// The bands of a cycle let each start and stop move by the slack, so a short run can vanish or appear within them.
// This file counts the runs instead. One that only moves leaves their number as it is.

// shortestRun is the least length of a run that is missed, or that is one too many.
const shortestRun = slack / 2

// A turn is one day's pass through some hours in which a machine may run. Its times are local.
type turn struct {
	series.Span
	runs []series.Span
}

// twoLevels returns the level at which a signal mostly rests and the one at which it runs, if it is seldom in between.
func (s *signal) twoLevels() (rest, work float64, ok bool) {
	const clearly = 4
	levels := make([]float64, s.baseline)
	for i := range levels {
		levels[i] = s.points[i].mean
	}
	rest, work = median(levels), quantile(levels, 1-strayShare)
	if low := quantile(levels, strayShare); rest-low > work-rest {
		work = low
	}
	running, between := 0, 0
	for _, level := range levels {
		if share := (level - rest) / (work - rest); share > 2.0/3 {
			running++
		} else if math.Abs(share) > 1.0/3 {
			between++
		}
	}
	return rest, work, math.Abs(work-rest) > s.leastShift && clearly*between < running
}

// runsAndHoles returns the local times in which a signal was nearer to work than to rest, and those of which nothing is known.
func (s *signal) runsAndHoles(rest, work float64, zone *time.Location) (runs, holes []series.Span) {
	previous, wasRunning := -series.Forever, false
	for _, p := range s.points {
		at, isRunning := localTime(p.Start, zone), math.Abs(p.mean-work) < math.Abs(p.mean-rest)
		if at < previous || at > previous+max(2*s.step, shortestRun/2) {
			holes = append(holes, series.Span{Start: min(previous, at), End: max(previous, at)})
			wasRunning = false
		}
		if isRunning && !wasRunning {
			runs = append(runs, series.Span{Start: at})
		}
		if isRunning {
			runs[len(runs)-1].End = at + s.step
		}
		previous, wasRunning = at, isRunning
	}
	return runs, append(holes, series.Span{Start: previous + s.step, End: series.Forever})
}

// hoursOf returns the parts of a day that lie within the slack of any day's run. There are none if that leaves no time free.
func hoursOf(runs []series.Span) (hours []series.Span) {
	for _, run := range runs {
		near := widened(run, slack)
		hours = append(hours, moved(near, -series.Time(near.Start.Slot(Day))*Day))
	}
	slices.SortFunc(hours, func(a, b series.Span) int { return cmp.Compare(a.Start, b.Start) })
	var joined []series.Span
	for _, part := range hours {
		if last := len(joined) - 1; last >= 0 && part.Start <= joined[last].End {
			joined[last].End = max(joined[last].End, part.End)
		} else {
			joined = append(joined, part)
		}
	}
	// The last part may reach past midnight, into the first ones.
	for last := len(joined) - 1; last >= 0 && joined[0].Start+Day <= joined[last].End; last-- {
		joined[last].End = max(joined[last].End, joined[0].End+Day)
		joined = joined[1:]
	}
	return joined
}

func moved(span series.Span, by series.Time) series.Span {
	return series.Span{Start: span.Start + by, End: span.End + by}
}

// turnsOf returns each day's pass through some hours, unless a part of it is not known.
func turnsOf(hours series.Span, runs, holes []series.Span) (turns []turn) {
	from := func(at series.Time) int {
		i, _ := slices.BinarySearchFunc(runs, at, func(run series.Span, at series.Time) int { return cmp.Compare(run.Start, at) })
		return i
	}
	for i, hole := range holes[1:] {
		known := series.Span{Start: holes[i].End, End: hole.Start}
		first := series.Time((known.Start-hours.Start).Slot(Day)+1) * Day
		for span := moved(hours, first); span.End <= known.End; span = moved(span, Day) {
			start := from(span.Start)
			turns = append(turns, turn{span, runs[start:max(start, from(span.End))]})
		}
	}
	return turns
}

func (t turn) weekday() time.Weekday { return (t.Start + slack).UTC().Weekday() }

func (t turn) isWeekend() bool { return t.weekday() == time.Saturday || t.weekday() == time.Sunday }

func (t turn) runningTime() (total series.Time) {
	for _, run := range t.runs {
		total += run.Length()
	}
	return total
}

// alikeAmong returns the other turns on days like this one. If the baseline has too few, the earlier ones of the span count too, and then all days.
func (t turn) alikeAmong(baseline, earlier []turn) (alike []turn) {
	for _, turns := range [...][]turn{baseline, earlier} {
		alike = slices.DeleteFunc(slices.Clone(turns), func(other turn) bool { return other.Start == t.Start || other.isWeekend() != t.isWeekend() })
		if len(alike) >= 2 {
			return alike
		}
	}
	return slices.DeleteFunc(slices.Clone(baseline), func(other turn) bool { return other.Start == t.Start })
}

// usualTurn returns a typical one of the turns that are like this one, if nearly all of them had the same few runs.
func (t turn) usualTurn(alike []turn) (usual turn, ok bool) {
	if len(alike) < 2 {
		return turn{}, false
	}
	slices.SortFunc(alike, func(a, b turn) int {
		return cmp.Or(cmp.Compare(len(a.runs), len(b.runs)), cmp.Compare(a.runningTime(), b.runningTime()))
	})
	usual = alike[len(alike)/2]
	odd, weekdayVotes := 0, 0
	for _, other := range alike {
		isOdd := len(other.runs) != len(usual.runs)
		if isOdd {
			odd++
		}
		if other.weekday() == t.weekday() && isOdd {
			weekdayVotes++
		} else if other.weekday() == t.weekday() {
			weekdayVotes--
		}
	}
	// One day in five may be odd, such as that of a weekly cleaning, but then nothing is usual on that day of the week.
	return usual, 5*odd <= len(alike) && weekdayVotes <= 0 && len(usual.runs) <= severalRuns
}

// oddRun returns the run that one of two turns has more than the other, at the time that it has or would have had in t.
func (t turn) oddRun(usual turn) (odd series.Span) {
	more, fewer := t, usual
	if len(t.runs) < len(usual.runs) {
		more, fewer = usual, t
	}
	furthest := series.Time(-1)
	for _, run := range more.runs {
		run = moved(run, t.Start-more.Start)
		distance := Day
		for _, other := range fewer.runs {
			other = moved(other, t.Start-fewer.Start)
			distance = min(distance, max(run.Start-other.Start, other.Start-run.Start)+max(run.End-other.End, other.End-run.End))
		}
		if distance > furthest || distance == furthest && run.Length() > odd.Length() {
			odd, furthest = run, distance
		}
	}
	// A run that was only interrupted, or two that ran into each other, take as long as ever.
	if 2*(more.runningTime()-fewer.runningTime()) < odd.Length() {
		return series.Span{}
	}
	return odd
}

// withOddRuns adds to a signal's departures the runs that were left out or added, unless they show those already.
func (s *Search) withOddRuns(departures []Finding, sig *signal, place Place) []Finding {
	if sig.step > slack || sig.points[sig.baseline].Start-sig.points[0].Start < LeastForCycle {
		return departures
	}
	rest, work, ok := sig.twoLevels()
	if !ok {
		return departures
	}
	odd, keepsTimetable := sig.oddRuns(rest, work, s.zone)
	if !keepsTimetable {
		return departures
	}
	// Very short runs make no cycle, but they lift the mean of a long time, and the rest between them then seems to be a shift.
	departures = slices.DeleteFunc(departures, func(f Finding) bool {
		lift := math.Abs(f.usual - rest)
		return f.cycle == NoCycle && f.Kind == Shift && math.Abs(f.seen-rest) < lift && lift < math.Abs(f.usual-work)
	})
	found := departures
	for _, f := range odd {
		if !slices.ContainsFunc(departures, func(other Finding) bool { return overlap(other.Span, f.Span) }) {
			f.Place = place
			found = append(found, f)
			s.report.Cycle = max(s.report.Cycle, f.cycle)
		}
	}
	return found
}

// oddRuns returns the runs that were left out or added. They mean something only if the machine kept to a timetable in the baseline.
func (s *signal) oddRuns(rest, work float64, zone *time.Location) (found []Finding, keepsTimetable bool) {
	const keptShare = 0.7 // of the baseline's runs
	runs, holes := s.runsAndHoles(rest, work, zone)
	since, least := localTime(s.points[s.baseline].Start, zone), max(shortestRun, 3*s.step/2)
	kept, all := 0, 0
	for _, hours := range hoursOf(runs) {
		turns := turnsOf(hours, runs, holes)
		baseline := slices.DeleteFunc(slices.Clone(turns), func(t turn) bool { return t.End > since })
		for i, t := range turns {
			usual, ok := t.usualTurn(t.alikeAmong(baseline, turns[:i]))
			isAsUsual := len(t.runs) == len(usual.runs)
			if t.End <= since {
				all += len(t.runs)
				if ok && isAsUsual {
					kept += len(t.runs)
				}
			}
			odd := t.oddRun(usual)
			if !ok || isAsUsual || odd.Length() < least || odd.End <= since {
				continue
			}
			f := Finding{Kind: Shift, Span: series.Span{Start: instantOf(odd.Start, zone), End: instantOf(odd.End-s.step, zone)}, Score: float64(odd.Length()) / float64(least)}
			f.cycle, f.step, f.usual = Daily, s.step, work
			if len(t.runs) > len(usual.runs) {
				f.usual = rest
			}
			f.seen = medianLevel(s.points[firstFrom(s.points, f.Start):firstFrom(s.points, f.End+1)])
			f.furthest = f.seen
			if 2*math.Abs(f.seen-f.usual) > math.Abs(work-rest) {
				found = append(found, f)
			}
		}
	}
	return found, kept >= severalRuns && float64(kept) >= keptShare*float64(all)
}

// instantOf is the reverse of [localTime].
func instantOf(local series.Time, zone *time.Location) series.Time {
	near := local - (localTime(local, zone) - local)
	return local - (localTime(near, zone) - near)
}
