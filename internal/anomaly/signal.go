package anomaly

import (
	"context"
	"math"
	"slices"

	"aimpipe/internal/series"
)

// A signal is something that is measured of a track at about even steps of time.
type signal struct {
	// points has the measure in mean, low and high.
	points []cell
	// baseline is how many of the points come before the time that is judged.
	baseline int
	step     series.Time
	// resolution is the least by which one point can change, and leastShift the least that a mean of many must.
	resolution, leastShift float64
	// onlyRises is set if it is no fault that the measure falls.
	onlyRises bool
	// leastWidth is the fewest points that can show a departure.
	leastWidth int
	// leastMargin, if set, is the factor by which a departure must pass the usual peaks.
	leastMargin float64
	// isLevel is set if the measure is the field's value or rate, which is zero while a machine is off.
	isLevel bool
}

func newSignal(points []cell, since series.Time) *signal {
	s := &signal{points: points, baseline: firstFrom(points, since)}
	steps := sampleOf(max(len(points)-1, 0), func(i int) float64 { return float64(points[i+1].Start - points[i].Start) })
	s.step = max(series.Time(median(steps)), 1)
	return s
}

// levelSignal returns what the track is judged by: its rate, its readings, or the values that it held.
func (t *track) levelSignal() *signal {
	r, cells := t.record, withoutSentinels(t.cells(), t.record.since)
	isCounter := t.isCounter()
	if isCounter {
		cells = t.rates(cells)
	} else if r.isSteady {
		for i := range cells {
			cells[i].mean = cells[i].level()
		}
	}
	if !r.isSteady && len(cells) > 0 {
		cells = t.heldValues(cells)
	}
	s := newSignal(cells, r.since)
	s.isLevel = true
	if isCounter {
		s.resolution = t.smallestStep / s.step.Seconds()
		return s
	}
	if t.isSwitch() && (t.isBoolean || !r.isSteady) {
		s.leastShift = (t.high - t.low) / 2
		return s
	}
	// A sensor that rests on one reading steps by its whole resolution as it drifts.
	s.resolution = t.resolution()
	s.leastShift = 1.5 * s.resolution
	return s
}

// withoutSentinels leaves out the cells of the baseline in which a device gave a code for a failed reading, such as -9999 or 65535.
// However often those came, they must not count as usual.
func withoutSentinels(cells []cell, since series.Time) []cell {
	const apart = 2 // A real reading can have such a value too, but then others come near it.
	baseline, largest := cells[:firstFrom(cells, since)], 0.0
	for _, c := range baseline {
		for _, value := range [...]float64{c.low, c.high} {
			if math.Abs(value) > largest && !looksLikeSentinel(value) {
				largest = math.Abs(value)
			}
		}
	}
	return slices.DeleteFunc(cells, func(c cell) bool { return c.End < since && largest > 0 && max(c.high, -c.low) > apart*largest })
}

// looksLikeSentinel reports whether a number is three or more nines, or at the end of an integer type's range.
func looksLikeSentinel(value float64) bool {
	size := math.Floor(math.Abs(value))
	isNines := size >= 999 && size+1 == math.Pow10(int(math.Round(math.Log10(size))))
	return isNines || slices.Contains([]float64{math.MaxInt16, -math.MinInt16, math.MaxUint16, math.MaxInt32, -math.MinInt32, math.MaxUint32}, size)
}

// rates turns a counter's cells into its increase per second between them. A reset leaves a time without a rate.
func (t *track) rates(cells []cell) (points []cell) {
	if len(cells) == 0 {
		return nil
	}
	points = make([]cell, 0, len(cells))
	from, longest := cells[0], series.Forever
	if t.record.isSteady {
		longest = t.record.pace.MaxSilence() + 2*t.slot()
	}
	for i, c := range cells {
		// Over less than a second, the delays of delivery would make more of the rate than the counter does.
		if c.End-from.End < series.Second {
			continue
		}
		if c.End-from.End > longest {
			from = c // What it gained in a silence cannot be given a time.
			continue
		}
		if c.last >= from.last {
			points = append(points, cellOf(series.Span{Start: from.End, End: c.End - 1}, (c.last-from.last)/(c.End-from.End).Seconds()))
		} else if slices.ContainsFunc(cells[i:min(i+longestSpike+1, len(cells))], func(next cell) bool { return next.last >= from.last }) {
			continue // A failed poll reads as zero, and the next one takes that back.
		}
		from = c
	}
	return points
}

// mostSteps is the finest division of time for values that are held. Two months then have steps of five minutes.
const mostSteps = 1 << 14

// heldValues gives even steps to a track that reports on change.
func (t *track) heldValues(cells []cell) []cell {
	r := t.record
	whole := series.Span{Start: max(cells[0].Start, r.since-max(LongestBaseline, r.search.Span.Length())), End: r.search.Span.End}
	step := max(whole.Length()/mostSteps, t.slot(), 1)
	if t.isCounter() {
		whole.End = cells[len(cells)-1].End // Its rate since the last report is not known yet.
	}
	// A measurement is not made more certain by being repeated in many steps. A switch has no noise, so finer steps only help.
	if t.changes >= LeastBaseline && !t.isSwitch() {
		step = max(step, r.period)
	}
	whole.Start = r.since - (r.since-whole.Start)/step*step
	return slices.DeleteFunc(t.onGrid(cells, whole, step, series.Forever), func(c cell) bool { return c.count == 0 })
}

// isSwitch reports whether the track takes only two values.
func (t *track) isSwitch() bool { return t.smallestStep == t.high-t.low }

// onGrid returns a cell for each step of the span. A value holds until the next, or for hold if that is shorter.
// A step has a count of 0 if no value is known in it.
func (t *track) onGrid(cells []cell, whole series.Span, step, hold series.Time) []cell {
	grid := make([]cell, max(whole.Length()+step-1, 0)/step)
	known := make([]series.Time, len(grid))
	stepsOf := func(span series.Span) (first, end int) {
		return int(max(span.Start-whole.Start, 0) / step), min(int(max(span.End-whole.Start+step-1, 0)/step), len(grid))
	}
	fill := func(span series.Span, value, low, high float64) {
		first, end := stepsOf(span)
		for i := first; i < end && span.Length() > 0; i++ {
			start := whole.Start + series.Time(i)*step
			if grid[i].count == 0 {
				grid[i] = cellOf(series.Span{Start: start, End: min(start+step, whole.End) - 1}, value)
			}
			part := min(span.End, start+step) - max(span.Start, start)
			known[i] += part
			grid[i].mean += (value - grid[i].mean) * float64(part) / float64(known[i])
			grid[i].low, grid[i].high = min(grid[i].low, low), max(grid[i].high, high)
		}
	}
	for i, c := range cells {
		next := whole.End
		if i+1 < len(cells) {
			next = cells[i+1].Start
		}
		fill(c.Span, c.mean, c.low, c.high)
		fill(series.Span{Start: c.End, End: min(next, c.End+hold)}, c.last, c.last, c.last)
	}
	for _, span := range t.unknownTimes() {
		if first, end := stepsOf(span); first < end {
			clear(grid[first:end])
		}
	}
	return grid
}

// levelFindings returns the track's shifts and spikes.
func (t *track) levelFindings(ctx context.Context) (found []Finding) {
	const shortestRate = 5 * series.Second // A value that is delivered late makes a dip in the rate, and then a peak.
	s := t.levelSignal()
	search := t.record.search
	search.report.Slot = max(search.report.Slot, t.slot())
	for _, f := range search.departures(ctx, s, t.Place) {
		f.isMild = s.isMild(f)
		if t.isCounter() {
			f.Kind = Shift
		} else if t.slot() > 0 || !t.record.isSteady {
			t.sharpen(&f)
		}
		// When a text leaves one value it takes another, and that is the one to tell of.
		isLeavingState := t.state != "" && f.seen < f.usual
		if !isLeavingState && (!t.isCounter() || f.Length() >= shortestRate) {
			found = append(found, f)
		}
	}
	return found
}

// paceFindings returns the times in which a steady feed came at under half or over twice its usual pace.
func (r *record) paceFindings(ctx context.Context) (found []Finding) {
	const factor = 2
	t := r.fullestTrack()
	if t == nil || !r.isSteady || r.search.Untimed {
		return nil
	}
	cells, maxSilence := t.cells(), r.pace.MaxSilence()
	points := make([]cell, 0, len(cells))
	for i := 1; i < len(cells); i++ {
		span, intervals := cells[i].Span, cells[i].count-1
		if intervals == 0 {
			span.Start, intervals = cells[i-1].End, 1
		}
		// The logarithm makes half the pace as far from usual as twice the pace. Longer silences are gaps.
		if interval := span.Length() / series.Time(intervals); 0 < interval && interval <= maxSilence {
			points = append(points, cellOf(span, math.Log(float64(interval))))
		}
	}
	s := newSignal(points, r.since)
	s.leastShift, s.leastWidth = math.Log(factor), leastRun
	for _, f := range r.search.departures(ctx, s, r.Place) {
		count := countOf(cells[firstFrom(cells, f.Start+1):firstFrom(cells, f.End+1)])
		f.Kind = Pace
		f.usual = math.Exp(f.usual)
		f.seen = float64(f.Length()) / float64(max(count, 1))
		if count >= leastRun && (f.seen > factor*f.usual || f.usual > factor*f.seen) {
			f.Message = r.search.explainPace(f)
			found = append(found, f)
		}
	}
	return found
}
