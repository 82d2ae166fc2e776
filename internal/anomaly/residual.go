package anomaly

import (
	"math"
	"slices"
)

// swingShare is the share of a cycle's swing by which one day may lie above another, as with the weather or the orders.
const swingShare = 0.15

// residuals are what is left of a signal's points once the cycle is taken off.
type residuals struct {
	*signal
	mean, low, high []float64
	// usual is what was taken off each point.
	usual []float64
	// sums has the sum of the means before each point.
	sums []float64
	// floor is the least limit, below which a difference is an error of rounding. leastOffset is that for a level.
	floor, leastOffset float64
	// noise is the spread of one point about its neighbours in the baseline.
	noise    float64
	hasCycle bool
}

// newResiduals takes the usual bands off a signal. They are nil if it has no cycle.
func newResiduals(s *signal, bands []band) *residuals {
	n := len(s.points)
	r := &residuals{signal: s, hasCycle: bands != nil, sums: make([]float64, n+1)}
	for _, list := range [...]*[]float64{&r.mean, &r.low, &r.high, &r.usual} {
		*list = make([]float64, n)
	}
	// Every score is divided by a limit. On a baseline of zeros that must still be above zero, and leave the score finite.
	const rounding, leastLimit = 1e-9, 1e-150
	r.floor = max(rounding*median(sampleOf(n, func(i int) float64 { return math.Abs(s.points[i].mean) })), leastLimit)
	if r.hasCycle {
		usual := rangeOf(bands)
		r.leastOffset = swingShare * usual.width()
		// A machine scatters more while it runs, which the spread over all hours hides.
		r.noise = max(s.noiseWithin(band{math.Inf(-1), usual.middle()}), s.noiseWithin(band{usual.middle(), math.Inf(1)}))
		narrow(bands)
		allowForTiming(s, bands)
	} else {
		r.noise = s.noiseWithin(band{math.Inf(-1), math.Inf(1)})
		level := median(sampleOf(s.baseline, func(i int) float64 { return s.points[i].mean }))
		bands = slices.Repeat([]band{{level, level}}, n)
	}
	for i, p := range s.points {
		r.usual[i] = p.mean
		if usual := bands[i]; usual.isKnown() {
			r.usual[i] = usual.nearest(p.mean)
			r.mean[i], r.low[i], r.high[i] = p.mean-r.usual[i], p.low-usual.nearest(p.low), p.high-usual.nearest(p.high)
		}
		r.sums[i+1] = r.sums[i] + r.mean[i]
	}
	return r
}

// noiseWithin returns the spread of one point about its neighbours, for those of the baseline whose level is within a range.
func (s *signal) noiseWithin(levels band) float64 {
	const medianStep = 0.954 // of normal noise, in standard deviations
	var bends []float64
	for i := 1; i < s.baseline; i++ {
		if levels.distance(s.points[i].mean) == 0 {
			bends = append(bends, bend(s.points[i-1].mean, s.points[i].mean, s.points[i+1].mean))
		}
	}
	if len(bends) < LeastBaseline-1 {
		return 0
	}
	return median(sampleOf(len(bends), func(i int) float64 { return bends[i] })) / medianStep
}

// bend returns how far three values are from a line. For plain noise that is as large as a step, while a smooth swing has large steps and hardly bends.
func bend(a, b, c float64) float64 { return math.Abs(a-2*b+c) / math.Sqrt(3) }

// meanOf takes what there is of the stretch.
func (r *residuals) meanOf(start, end int) float64 {
	end = max(min(end, len(r.mean)), 1)
	start = max(min(start, end-1), 0)
	return (r.sums[end] - r.sums[start]) / float64(end-start)
}
