package series

import (
	"math"
	"slices"
)

// Signal is a trace made ready to be correlated with many others.
type Signal struct {
	times  []Time
	values []float64
	// period is the usual time between two values.
	period Time
	// steps is nil unless each value holds until the next. It then has the trace's cells.
	steps []Cell
}

// SignalOf takes one real value from each cell, since means would hide noise and so raise r.
// With held set, each of them is in force until the next.
func SignalOf(t *Trace, held bool) *Signal {
	var times []Time
	for _, c := range t.Cells {
		times = append(times, c.End)
	}
	s := newSignal(times, each(t.Cells, func(c Cell) float64 { return c.Last }))
	if held {
		s.steps = t.Cells
	}
	return s
}

func newSignal(times []Time, values []float64) *Signal {
	var spacing Spacing
	for _, at := range times {
		spacing.Add(at)
	}
	return &Signal{times: times, values: values, period: max(spacing.Period(), 1)}
}

// at returns what a signal of steps was at those times, without the times at which it was unknown.
func (s *Signal) at(times []Time) *Signal {
	var known []Time
	var values []float64
	next := 0
	for _, at := range times {
		for next < len(s.steps) && s.steps[next].End <= at {
			next++
		}
		if next > 0 && (!s.steps[next-1].Broken || s.steps[next-1].End == at) {
			known, values = append(known, at), append(values, s.steps[next-1].Last)
		}
	}
	return newSignal(known, values)
}

// withoutSteps reads a signal of steps at the times of the other one. If both have steps, it reads
// them at even intervals, so that each state counts for as long as it lasted.
func withoutSteps(a, b *Signal) (*Signal, *Signal) {
	const intervals = 4096
	switch {
	case a.steps == nil && b.steps == nil || slices.Equal(a.times, b.times):
		return a, b
	case a.steps == nil:
		return a, b.at(a.times)
	case b.steps == nil:
		return a.at(b.times), b
	}
	common := commonSpan(a, b)
	interval := max(common.Length()/intervals, 1)
	var times []Time
	for at := common.Start + interval/2; at < common.End; at += interval {
		times = append(times, at)
	}
	return a.at(times), b.at(times)
}

func commonSpan(a, b *Signal) Span {
	return Span{max(a.times[0], b.times[0]), min(a.times[len(a.times)-1], b.times[len(b.times)-1])}
}

// Correlation says how two signals move together.
type Correlation struct {
	// R is Pearson's, over N pairs, when the second signal is taken Lag later.
	R   float64
	N   int
	Lag Time
	// TrendOnly is set if R is strong though the signals' changes are unrelated.
	TrendOnly bool
}

// Correlate fails if the signals have too few times in common, or one does not vary in them.
// If the signals lack some values of their series, all has the pairs of every value, at no lag. Otherwise it is empty.
func Correlate(a, b *Signal, all Pairs) (c Correlation, ok bool) {
	mostPairs := len(a.times) + len(b.times) // Reading steps more often adds no evidence.
	a, b = withoutSteps(a, b)
	if len(a.times) == 0 || len(b.times) == 0 {
		return c, false
	}
	c.Lag = bestLag(a, b)
	xs, ys := pair(a, b, c.Lag, 1)
	c.R, c.N = pearson(xs, ys), min(len(xs), mostPairs)
	if math.IsNaN(c.R) {
		return c, false
	}
	c.TrendOnly = isTrendOnly(xs, ys, c.R)
	if r := all.r(); !math.IsNaN(r) && (c.Lag == 0 || math.Abs(r) >= math.Abs(c.R)) {
		c = Correlation{R: r, N: all.count, TrendOnly: c.TrendOnly}
	}
	return c, true
}

// isTrendOnly reports whether r is strong only because both sides drift. It compares their changes
// from block to block, which have lost a shared trend and most of the noise.
func isTrendOnly(xs, ys []float64, r float64) bool {
	const blocks, strong, unrelated = 64, 0.5, 0.4
	if len(xs) <= fewestPairs || math.Abs(r) < strong {
		return false
	}
	size := max(1, len(xs)/blocks)
	xs, ys = blockMeans(xs, size), blockMeans(ys, size)
	changes := pearson(differences(xs, 1), differences(ys, 1))
	if math.IsNaN(changes) { // One side rises at a constant rate.
		changes = 0
	}
	bothDrift := min(autocorrelation(xs), autocorrelation(ys)) > strong
	return bothDrift && math.Copysign(1, r)*changes < unrelated*math.Abs(r)+0.05
}

// pair gives each stride-th value of the sparser signal the other's nearest value in time, unless that is over two of its periods away.
func pair(a, b *Signal, lag Time, stride int) (xs, ys []float64) {
	if lag == 0 && stride == 1 && slices.Equal(a.times, b.times) {
		return a.values, b.values // even where several share an instant
	}
	if a.period < b.period {
		ys, xs = pair(b, a, -lag, stride)
		return xs, ys
	}
	j := 0
	for i := 0; i < len(a.times); i += stride {
		at := a.times[i] + lag
		for j+1 < len(b.times) && (b.times[j+1] <= at || b.times[j+1]-at < at-b.times[j]) {
			j++
		}
		outside := at < b.times[0]-b.period/2 || at > b.times[len(b.times)-1]+b.period/2
		if !outside && max(b.times[j]-at, at-b.times[j]) <= 2*b.period {
			xs, ys = append(xs, a.values[i]), append(ys, b.values[j])
		}
	}
	return xs, ys
}

// autocorrelation is how much each value resembles the next.
func autocorrelation(xs []float64) float64 { return pearson(xs[1:], xs[:len(xs)-1]) }

func blockMeans(xs []float64, size int) []float64 {
	return each(slices.Collect(slices.Chunk(xs[:len(xs)/size*size], size)), mean)
}

// fewestForLag is the fewest pairs among which a lag is sought.
const fewestForLag = 12

// bestLag looks up to a quarter of the common time either way, first among the means of bins and
// then ever more closely among the values. It gives 0 unless a lag fits better than chance would make it.
func bestLag(a, b *Signal) Time {
	const bins, mostPairs, lagsPerRound = 1024, 4096, 32
	common := commonSpan(a, b)
	bin := max(a.period, b.period, common.Length()/bins)
	if common.Length() < fewestForLag*bin {
		return 0
	}
	// A trend that both share would fit at every lag, so it is taken out.
	xs, ys := detrend(a.binned(common, bin)), detrend(b.binned(common, bin))
	lag := bin * Time(strongest(len(xs)/4, func(k int) float64 {
		overlap := len(xs) - max(k, -k)
		// Weighing by the overlap prefers the nearest of the peaks that a periodic signal has.
		return pearson(xs[max(-k, 0):][:overlap], ys[max(k, 0):][:overlap]) * math.Sqrt(float64(overlap))
	}))
	stride := 1 + min(len(a.times), len(b.times))/mostPairs
	pairsAt := func(lag Time) (xs, ys []float64) {
		xs, ys = pair(a, b, lag, stride)
		return detrend(xs), detrend(ys)
	}
	finest := min(a.period, b.period)
	for reach, step := 2*bin, Time(0); step != finest; reach = step {
		step = max(reach/lagsPerRound/finest, 1) * finest
		centre := lag / finest * finest
		lag = centre + step*Time(strongest(int(reach/step), func(k int) float64 { return pearson(pairsAt(centre + Time(k)*step)) }))
	}
	xs, ys = pairsAt(lag)
	if !beatsChance(xs, ys, pearson(pairsAt(0))) {
		return 0
	}
	return lag
}

// beatsChance reports whether the pairs at a lag agree by more than chance would make them, and by clearly more than those at no lag.
func beatsChance(xs, ys []float64, rAtNoLag float64) bool {
	const significant, better = 4, 1.5 // standard errors
	if len(xs) < fewestForLag {
		return false
	}
	// Smooth signals have fewer independent values than they have values.
	alike := math.Abs(autocorrelation(xs) * autocorrelation(ys))
	independent := max(float64(len(xs))*(1-alike)/(1+alike), fewestPairs)
	lagged := fisher(pearson(xs, ys))
	return lagged*math.Sqrt(independent) > significant && (lagged-fisher(rAtNoLag))*math.Sqrt(float64(len(xs))) > better
}

// fisher turns the size of r into a measure whose error is one over the root of n.
func fisher(r float64) float64 {
	if math.IsNaN(r) {
		return 0
	}
	return math.Atanh(min(math.Abs(r), 1-1e-9))
}

// strongest returns the k within reach either way whose score is of the largest size; of equals, the one nearest to 0.
func strongest(reach int, score func(k int) float64) (best int) {
	most := 0.0
	for distance := range reach + 1 {
		for _, k := range slices.Compact([]int{distance, -distance}) {
			if size := math.Abs(score(k)); size > most*(1+1e-9) {
				best, most = k, size
			}
		}
	}
	return best
}

// binned gives the mean in each bin of the span, or NaN where there is no value.
func (s *Signal) binned(span Span, bin Time) []float64 {
	sums := make([]float64, (span.Length()+bin/2)/bin+1)
	counts := make([]float64, len(sums))
	for i, at := range s.times {
		if span.Holds(at) {
			k := (at - span.Start + bin/2) / bin
			sums[k] += s.values[i]
			counts[k]++
		}
	}
	for k := range sums {
		sums[k] /= counts[k]
	}
	return sums
}

// detrend returns the values less the line that fits them. What is only rounding error becomes 0.
func detrend(xs []float64) []float64 {
	var line fit
	level := 0.0
	n := 0
	size := 0.0
	for i, x := range xs {
		if !math.IsNaN(x) {
			n++
			level += (x - level) / float64(n)
			line.add(float64(i), x-level, 1, n)
			size = max(size, math.Abs(x))
		}
	}
	rest := make([]float64, len(xs))
	for i, x := range xs {
		rest[i] = x - level - line.products/line.squares*(float64(i)-line.mean)
		if math.Abs(rest[i]) < roundingError*size {
			rest[i] = 0
		}
	}
	return rest
}
