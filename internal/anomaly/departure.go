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
	var bands []band
	if !s.Untimed {
		cycle, bands = learnCycle(sig, s.zone)
	}
	s.report.Cycle = max(s.report.Cycle, cycle)
	r := newResiduals(sig, bands)
	var work *usualWork
	if cycle == NoCycle && sig.isLevel && !s.Untimed {
		work = learnWork(sig)
	}
	for _, d := range r.scanAll(ctx, stretch{0, len(sig.points)}, sig.baseline, nil) {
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
		if cycle != NoCycle || s.Untimed || !r.recursDaily(d) {
			found = append(found, f)
		}
	}
	return found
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
