package anomaly

import (
	"context"
	"math"
	"slices"

	"aimpipe/internal/series"
)

// noiseFindings returns the times in which the readings scattered far more than usual.
func (t *track) noiseFindings(ctx context.Context) (found []Finding) {
	if !t.record.isSteady || t.isCounter() || t.isBoolean {
		return nil
	}
	cells := withoutSentinels(t.cells(), t.record.since)
	s := newSignal(scatterOf(cells), t.record.since)
	s.leastMargin = 1 + noiseFactor
	usualStep := meanStep(cells[:s.baseline])
	s.onlyRises = true
	s.leastWidth = leastRun
	s.leastShift = max(noiseFactor*usualStep, t.resolution())
	for _, f := range t.record.search.departures(ctx, s, t.Place) {
		first := firstFrom(cells, f.Start)
		inside := cells[first:firstFrom(cells, f.End+1)]
		// Values that come less often differ more from each other.
		isSlower := f.Length() > 2*series.Time(countOf(inside))*t.record.period
		// The edges of one short dip raise the mean scatter too, but not its median.
		if len(inside) < leastRun || isSlower || medianLevel(s.points[first:first+len(inside)]) <= (1+noiseFactor)*f.usual {
			continue
		}
		step := meanStep(inside)
		// A flow has no noise while its pump is off, and so seems to get noisy whenever that starts.
		if math.Abs(medianLevel(inside)-medianLevel(cells[max(first-leastRun, 0):first])) > overUsual*step {
			continue
		}
		// A few starts and stops close together raise the mean step too, but most steps stay small.
		if step > overUsual*median(stepsOf(inside)) {
			continue
		}
		if f.cycle != NoCycle {
			usualStep = step * max(f.usual, 0) / f.seen
		}
		f.Kind = Noise
		f.usual = usualStep
		f.seen = step
		found = append(found, f)
	}
	return found
}

func medianLevel(cells []cell) float64 {
	return median(sampleOf(len(cells), func(i int) float64 { return cells[i].level() }))
}

// noiseFactor is by how many times its usual size the scatter must grow.
const noiseFactor = 1.5

// scatterOf returns how much the values zigzag at each cell. A ramp does not, and the median leaves out an edge or a spike.
func scatterOf(cells []cell) []cell {
	bends := make([]float64, len(cells))
	for i := 1; i+1 < len(cells); i++ {
		c := &cells[i]
		rise := c.last - cells[i-1].last
		if c.count == 1 {
			bends[i] = bend(cells[i-1].level(), c.last, cells[i+1].level())
		} else {
			bends[i] = (float64(c.travel) - math.Abs(rise)) / float64(c.count-1)
		}
	}
	points := make([]cell, len(cells))
	var window [2*longestSpike + 1]float64
	for i := range points {
		n := copy(window[:], bends[max(min(i-longestSpike, len(bends)-len(window)), 0):])
		points[i] = cellOf(cells[i].Span, median(window[:n]))
	}
	return points
}

// leastRun is the fewest values that show a change of the scatter or of the pace. Fewer can be so by chance.
const leastRun = 16

// stepsOf returns a sample of the steps from one value to the next.
func stepsOf(cells []cell) []float64 {
	return sampleOf(len(cells), func(i int) float64 { return float64(cells[i].travel) / float64(cells[i].count) })
}

// meanStep is the mean step from one value to the next, without the largest hundredth.
func meanStep(cells []cell) (mean float64) {
	steps := stepsOf(cells)
	slices.Sort(steps)
	for i, step := range steps[:len(steps)-len(steps)/100] {
		mean += (step - mean) / float64(i+1)
	}
	return mean
}
