package series

import (
	"encoding/json"
	"math"
	"math/big"
	"slices"
)

// Spread is how the numbers of a [Bucket] scatter and drift. Its results need at least one number.
// It takes far more memory than the rest of a bucket, so only a summary of a whole span has one.
type Spread struct {
	// Keep is the most numbers on which the quantiles rest. Each takes [SampleBytes].
	Keep   int
	Course Course

	level           *Level
	squares         float64 // of the offsets from the mean
	byTime, byCount fit
	sample          reservoir[exact]
	sorted          bool
}

// SampleBytes is what one kept number takes.
const SampleBytes = 16

// fit is a line through offsets over x, by Welford's method.
type fit struct{ mean, squares, products float64 }

func (f *fit) add(x, deviation, rescale float64, count int) {
	dx := x - f.mean
	f.mean += dx / float64(count)
	f.squares += dx * (x - f.mean)
	f.products = f.products*rescale + dx*deviation
}

// add takes a point that the level has just taken. If the level changed its unit for it, rescale converts older sums.
func (s *Spread) add(p Point, level *Level, meanBefore, rescale float64) {
	s.level = level
	offset := level.offset(p.exact)
	s.Course.Add(p)
	s.squares = s.squares*rescale*rescale + (offset-meanBefore*rescale)*(offset-level.mean)
	s.byTime.add((p.At - s.Course.First.At).Seconds(), offset-level.mean, rescale, level.Count)
	s.byCount.add(float64(level.Count), offset-level.mean, rescale, level.Count)
	s.sample.add(p.exact, s.Keep)
}

// Kept returns how many numbers the quantiles and the outliers rest on.
func (s *Spread) Kept() int { return len(s.sample.kept) }

// Stddev is that of a sample, and 0 for one number.
func (s *Spread) Stddev() json.Number {
	variance := max(s.squares, 0) / float64(max(s.level.Count-1, 1))
	return round(s.level.size(math.Sqrt(variance)), Digits)
}

// Trend is the change from first to last along a fitted line. It overshoots if that is more than the range.
func (s *Spread) Trend() (trend json.Number, overshoots bool) {
	const tolerance = 1.05
	line, length := s.byTime, (s.Course.Last.At - s.Course.First.At).Seconds()
	if length == 0 { // A burst within one instant still has an order.
		line, length = s.byCount, float64(s.level.Count-1)
	}
	if line.squares == 0 {
		return "0", false
	}
	change := line.products / line.squares * length
	return round(s.level.size(change), Digits), math.Abs(change) > tolerance*s.level.spread()
}

// Reaches returns when the fitted line gets to a value, or else why that cannot be said.
func (s *Spread) Reaches(value float64) (at Time, whyNot string) {
	// The line must explain this share of the variance. For a single step it explains three quarters at most.
	const leastExplained, fewest, century = 0.8, 3, 100 * 365 * 24 * 3600
	line := s.byTime
	if s.level == nil || s.level.Count < fewest || line.squares == 0 {
		return 0, "a trend needs three values at different times"
	}
	if s.level.spread() == 0 {
		return 0, "it does not change"
	}
	if line.products*line.products < leastExplained*line.squares*s.squares {
		return 0, "a line fits it badly; ask about a span in which it moves steadily"
	}
	seconds := line.mean + (s.level.offset(exact{Value: value})-s.level.mean)*line.squares/line.products
	if seconds < (s.Course.Last.At - s.Course.First.At).Seconds() {
		return 0, "its trend leads away from that value, or has passed it"
	}
	if seconds > century || math.IsNaN(seconds) {
		return 0, "its trend would take over a hundred years"
	}
	return s.Course.First.At + Time(math.Round(seconds*1000))*(Second/1000), ""
}

// Quantile interpolates between the two nearest ranks. No point may be added after it.
func (s *Spread) Quantile(q float64) json.Number { return s.level.within(s.quantile(q)) }

func (s *Spread) quantile(q float64) *big.Float {
	kept := s.sample.kept
	if !s.sorted {
		slices.SortFunc(kept, exact.compare)
		s.sorted = true
	}
	rank, fraction := math.Modf(q * float64(len(kept)-1))
	below, above := kept[int(rank)].wide(), kept[min(int(rank)+1, len(kept)-1)].wide()
	step := wide().Sub(above, below)
	return step.Add(below, step.Mul(step, big.NewFloat(fraction)))
}

// Outliers counts the numbers that lie over 1.5 interquartile ranges outside the quartiles (Tukey's fences).
func (s *Spread) Outliers() int {
	q1, q3 := s.quantile(0.25), s.quantile(0.75)
	reach := wide().Sub(q3, q1)
	reach.Mul(reach, big.NewFloat(1.5+roundingError))
	lower, upper := wide().Sub(q1, reach), wide().Add(q3, reach)
	kept, count := s.sample.kept, 0
	for i := 0; kept[i].wide().Cmp(lower) < 0; i++ {
		count++
	}
	for i := len(kept) - 1; kept[i].wide().Cmp(upper) > 0; i-- {
		count++
	}
	return int(math.Round(float64(count) * float64(s.level.Count) / float64(len(kept))))
}
