package anomaly

import (
	"context"
	"math"
	"slices"

	"aimpipe/internal/series"
)

// joinRepeats makes one of the departures that follow each other closely.
func (r *residuals) joinRepeats(all []departure) (joined []departure) {
	for _, d := range all {
		if len(joined) == 0 {
			joined = append(joined, d)
			continue
		}
		last := &joined[len(joined)-1]
		pause := float64(d.start - last.end)
		// A fault of a machine that works by day shows again each morning.
		longest := float64(min(last.length(), d.length()))
		if r.hasCycle && min(last.length(), d.length()) >= leastRun {
			longest = float64(last.length() + d.length())
		}
		if pause > together && (d.side != last.side || pause > longest) {
			joined = append(joined, d)
			continue
		}
		last.end, last.score = d.end, max(last.score, d.score)
	}
	return joined
}

// departures returns the shifts and spikes of a signal.
func (s *Search) departures(ctx context.Context, sig *signal, place Place) (found []Finding) {
	if sig.baseline < LeastBaseline || sig.baseline == len(sig.points) || ctx.Err() != nil {
		return nil
	}
	if rangeWithin(sig.points, series.Span{Start: -series.Forever, End: series.Forever}).width() <= sig.leastShift {
		return nil
	}
	var cycle Cycle
	var days *calendar
	var bands []band
	if !s.Untimed {
		days, bands = learnCycle(sig, s.zone)
	}
	if days != nil {
		cycle = days.cycle
	}
	s.report.Cycle = max(s.report.Cycle, cycle)
	r := newResiduals(sig, bands)
	var work *usualWork
	if cycle == NoCycle && sig.isLevel && !s.Untimed {
		work = learnWork(sig)
	}
	all := r.scanAll(ctx, stretch{0, len(sig.points)}, sig.baseline, nil)
	for i, d := range all {
		if work != nil && work.explains(d) {
			continue
		}
		d.start = r.earlierStart(d, stretch{0, d.end})
		f := r.describe(d)
		f.Place, f.cycle = place, cycle
		// A day that is a little busier than usual passes the limit wherever its noise adds to that.
		if f.Score < margin && f.Kind == Shift && math.Abs(f.seen-f.usual) < r.leastOffset {
			continue
		}
		if cycle != NoCycle && f.Score < beyondDrift && r.isLikeOtherDays(d) {
			continue
		}
		if cycle != NoCycle && sig.isLevel {
			all[i].stretch = r.wholeOf(d, days, roomAround(d, all, len(sig.points)))
			r.extend(&f, d, all[i].stretch, days)
		}
		if cycle != NoCycle || s.Untimed || !r.recursDaily(d) {
			found = append(found, f)
		}
	}
	if sig.isLevel && !s.Untimed {
		return s.withOddRuns(found, sig, place)
	}
	return found
}

// roomAround returns how far a departure can reach among so many points without running into another.
func roomAround(d departure, all []departure, points int) stretch {
	room := stretch{0, points}
	for _, other := range all {
		if other.end <= d.start {
			room.start = max(room.start, other.end)
		} else if other.start >= d.end {
			room.end = min(room.end, other.start)
		}
	}
	return room
}

// wholeOf adds to a departure from a cycle the points on either side that are unusual too. The scan leaves out those
// that a late start or an early stop could explain, and those of the night, when a machine's fault is far smaller than by day.
func (r *residuals) wholeOf(d departure, days *calendar, room stretch) stretch {
	score := func(i int) float64 {
		level := r.points[i].mean
		if signOf(d.side)*(level-days.onTime(i).middle()-d.before) > d.levelLimit {
			return 1
		}
		return -1
	}
	earlier := bestRun(d.start-room.start, longestSpike, func(k int) float64 { return score(d.start - 1 - k) })
	later := bestRun(room.end-d.end, longestSpike, func(k int) float64 { return score(d.end + k) })
	return stretch{d.start - earlier, d.end + later}
}

// extend gives the finding of a departure the times and the levels of a longer stretch.
func (r *residuals) extend(f *Finding, d departure, whole stretch, days *calendar) {
	f.Span = series.Span{Start: r.points[whole.start].Start, End: r.points[whole.end-1].End}
	f.Ongoing = whole.end == len(r.points)
	if whole.length()-d.length() <= longestSpike {
		return // A few points at the edges have only a part of the level.
	}
	f.Kind = Shift
	count := float64(d.length())
	for i := whole.start; i < whole.end; i++ {
		if usual := days.onTime(i); usual.isKnown() && (i < d.start || i >= d.end) {
			count++
			f.usual += (usual.middle() + d.before - f.usual) / count
			f.seen += (r.points[i].mean - f.seen) / count
		}
	}
}

// isLikeOtherDays reports whether the days differ widely at the time of a departure, as they do under clouds, and some went about as far.
// Their median then says little, and the nights make the limits too narrow for the days.
func (r *residuals) isLikeOtherDays(d departure) bool {
	const weekendShare = 2.0 / daysPerWeek // That many days may be unusual in a signal that is not variable at all.
	meanLevel := func(points []cell) (mean float64) {
		for _, p := range points {
			mean += p.mean / float64(len(points))
		}
		return mean
	}
	span := series.Span{Start: r.points[d.start].Start, End: r.points[d.end-1].End}
	level := meanLevel(r.points[d.start:d.end])
	days, unusual, asFar := 0, 0, 0
	for back := Day; back <= LongestBaseline; back += Day {
		then := moved(span, -back)
		start, end := firstFrom(r.points, then.Start-r.step/2), firstFrom(r.points, then.End+r.step/2)
		if start == end || end > d.start {
			continue
		}
		days++
		// Ordinary days differ by up to the least offset, and so lie within half of it from their median.
		if math.Abs(r.meanOf(start, end)) > r.leastOffset/2 {
			unusual++
		}
		if signOf(d.side)*(level-meanLevel(r.points[start:end])) < r.leastOffset {
			asFar++
		}
	}
	return float64(unusual) > weekendShare*float64(days) && asFar >= recurrences
}

// recursDaily reports whether the signal went about as far at the same time a day earlier or later.
// It stands in for the daily cycle where the baseline is too short to learn that.
func (r *residuals) recursDaily(d departure) bool {
	const alike = 0.67
	if r.points[r.baseline-1].End-r.points[0].Start >= LeastForCycle {
		return false
	}
	furthest := func(start, end int) (far float64) {
		for i := start; i < end; i++ {
			far = max(far, signOf(d.side)*(r.mean[i]-d.before))
		}
		return far
	}
	near := widened(series.Span{Start: r.points[d.start].Start, End: r.points[d.end-1].End}, slack)
	return near.Length() < Day && slices.ContainsFunc([]series.Time{-Day, Day}, func(apart series.Time) bool {
		return furthest(firstFrom(r.points, near.Start+apart), firstFrom(r.points, near.End+apart)) > alike*furthest(d.start, d.end)
	})
}

// describe puts a departure in the signal's own times and units.
func (r *residuals) describe(d departure) Finding {
	points := r.points[d.start:d.end]
	f := Finding{Kind: Shift, Span: series.Span{Start: points[0].Start, End: points[len(points)-1].End}, Ongoing: d.end == len(r.points), Score: d.score}
	f.step = r.step
	sign, extremes := signOf(d.side), r.high
	if d.side == below {
		extremes = r.low
	}
	wildest := d.start
	for i := d.start; i < d.end; i++ {
		if sign*extremes[i] > sign*extremes[wildest] {
			wildest = i
		}
		f.usual += (r.usual[i] + d.before - f.usual) / float64(i-d.start+1)
		f.seen += (r.points[i].mean - f.seen) / float64(i-d.start+1)
	}
	f.furthest, _ = r.points[wildest].extreme(d.side)
	// Spikes that lie close together have been joined, and most of the points between them are as usual.
	wild := slices.DeleteFunc(slices.Clone(r.mean[d.start:d.end]), func(x float64) bool { return sign*(x-d.before) < sign*(extremes[wildest]-d.before)/4 })
	if len(points) <= longestSpike || len(wild) <= longestSpike && 2*len(wild) < len(points) && len(points) <= 3*together {
		f.Kind, f.seen = Spike, f.furthest
	}
	return f
}
