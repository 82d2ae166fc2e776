package anomaly

import (
	"math"
	"slices"
)

const (
	// swingShare is the share of a cycle's swing by which one day may lie above another, as with the weather or the orders.
	swingShare = 0.15
	// quietGain is by how much a limit may be tighter at the quiet times of a cycle than at the lively ones.
	quietGain = 2
)

// residuals are what is left of a signal's points once the cycle is taken off.
type residuals struct {
	*signal
	mean, low, high []float64
	// usual is what was taken off each point, and gain the factor by which the rest was then raised.
	usual, gain []float64
	// isQuiet marks the points at times when the signal hardly varies, such as a flow while its pump is off.
	isQuiet []bool
	// sums has the sum of the means before each point.
	sums []float64
	// floor is the least limit, below which a difference is an error of rounding. leastOffset is that for a level.
	floor, leastOffset float64
	// noise is the spread of one point about its neighbours in the baseline. No view is taken to be calmer than that makes it.
	noise    float64
	hasCycle bool
}

// newResiduals takes the usual bands off a signal. They are nil if it has no cycle.
func newResiduals(s *signal, bands []band) *residuals {
	n := len(s.points)
	r := &residuals{signal: s, hasCycle: bands != nil, isQuiet: make([]bool, n), sums: make([]float64, n+1), gain: slices.Repeat([]float64{1}, n)}
	for _, list := range [...]*[]float64{&r.mean, &r.low, &r.high, &r.usual} {
		*list = make([]float64, n)
	}
	// Every score is divided by a limit. On a baseline of zeros that must still be above zero, and leave the score finite.
	const rounding, leastLimit = 1e-9, 1e-150
	r.floor = max(rounding*median(sampleOf(n, func(i int) float64 { return math.Abs(s.points[i].mean) })), leastLimit)
	levels := thirdsOf(bands)
	if r.hasCycle {
		levels.narrow(bands)
		r.leastOffset = swingShare * levels.swing
	} else {
		level := median(sampleOf(s.baseline, func(i int) float64 { return s.points[i].mean }))
		bands = slices.Repeat([]band{{level, level}}, n)
	}
	usualCount := median(sampleOf(n, func(i int) float64 { return float64(s.points[i].count) }))
	for i, p := range s.points {
		r.usual[i], r.isQuiet[i] = p.mean, true
		if usual := bands[i]; usual.isKnown() {
			r.usual[i], r.isQuiet[i] = usual.nearest(p.mean), false
			// The mean of a slot that has only a few of its values is less sure than the others.
			r.mean[i] = (p.mean - r.usual[i]) * math.Sqrt(min(2*float64(p.count)/usualCount, 1))
			r.low[i], r.high[i] = p.low-usual.nearest(p.low), p.high-usual.nearest(p.high)
		}
	}
	if r.hasCycle {
		r.weighByLevel(bands, levels)
	}
	r.measureNoise()
	for i, x := range r.mean {
		r.sums[i+1] = r.sums[i] + x
	}
	return r
}

func (r *residuals) measureNoise() {
	const medianStep = 0.954 // of normal noise, in standard deviations
	var lively []int
	for i := 1; i < r.baseline; i++ {
		if !r.isQuiet[i] {
			lively = append(lively, i)
		}
	}
	r.noise = median(sampleOf(len(lively), func(k int) float64 {
		i := lively[k]
		// A smooth swing has large steps too, but it hardly bends.
		bend := r.points[i+1].mean - 2*r.points[i].mean + r.points[i-1].mean
		return r.gain[i] * math.Abs(bend) / math.Sqrt(3)
	})) / medianStep
}

// thirds divides the swing of a cycle into its low, middle and high levels, at each of which a signal may have another noise.
type thirds struct{ low, swing float64 }

func thirdsOf(bands []band) thirds {
	const stray = 0.01
	middles := slices.DeleteFunc(sampleOf(len(bands), func(i int) float64 { return (bands[i].low + bands[i].high) / 2 }), math.IsNaN)
	low := quantile(middles, stray)
	return thirds{low, quantile(middles, 1-stray) - low}
}

func (t thirds) of(level float64) int {
	if t.swing == 0 {
		return 0
	}
	return int(min(max(3*(level-t.low)/t.swing, 0), 2))
}

// quantiles returns that quantile of a measure for each third, over the points whose band lies within it.
func (t thirds) quantiles(bands []band, share float64, measure func(i int) float64) (of [3]float64) {
	var points [3][]int
	for i, b := range bands {
		if b.isKnown() && t.of(b.low) == t.of(b.high) {
			points[t.of(b.low)] = append(points[t.of(b.low)], i)
		}
	}
	for third, list := range points {
		if len(list) >= leastRun {
			of[third] = quantile(sampleOf(len(list), func(k int) float64 { return measure(list[k]) }), share)
		}
	}
	return of
}

// narrow takes the width that noise alone gives a band off each of them. What is left is wide only where the level moves.
func (t thirds) narrow(bands []band) {
	widths := t.quantiles(bands, 0.5, func(i int) float64 { return bands[i].high - bands[i].low })
	for i, b := range bands {
		if !b.isKnown() {
			continue
		}
		b = band{b.low + widths[t.of(b.low)]/2, b.high - widths[t.of(b.high)]/2}
		if middle := (b.low + b.high) / 2; b.low > b.high {
			b = band{middle, middle}
		}
		bands[i] = b
	}
}

// weighByLevel raises the residuals at the levels at which the signal varies less, so that one limit suits all.
func (r *residuals) weighByLevel(bands []band, levels thirds) {
	spreads := levels.quantiles(bands, spreadShare, func(i int) float64 { return math.Abs(r.mean[i]) })
	widest := slices.Max(spreads[:])
	for i, b := range bands {
		if widest == 0 || !b.isKnown() {
			continue
		}
		// Between two levels, the band is so wide that the residuals show nothing of the noise.
		if levels.of(b.low) != levels.of(b.high) {
			r.isQuiet[i] = true
			continue
		}
		spread := spreads[levels.of(b.low)]
		r.gain[i], r.isQuiet[i] = min(widest/spread, quietGain), spread < 0.7*widest/quietGain
		r.mean[i] *= r.gain[i]
		r.low[i] *= r.gain[i]
		r.high[i] *= r.gain[i]
	}
}

// meanOf takes what there is of the stretch.
func (r *residuals) meanOf(start, end int) float64 {
	end = max(min(end, len(r.mean)), 1)
	start = max(min(start, end-1), 0)
	return (r.sums[end] - r.sums[start]) / float64(end-start)
}
