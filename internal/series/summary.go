package series

import (
	"encoding/json"
	"math"
	"math/big"
	"slices"
)

// Summary describes a series of numbers. Its results need at least one.
type Summary struct {
	Level
	Steps
	Increase Increase

	squares           float64 // of the offsets from the mean
	byTime, byCount   fit
	held              float64 // each offset times how long it held
	shortest, longest Time
	sample            reservoir[exact]
	sorted            bool
}

// fit is a line through offsets over x, by Welford's method.
type fit struct{ mean, squares, products float64 }

func (f *fit) add(x, deviation, shrunk float64, count int) {
	dx := x - f.mean
	f.mean += dx / float64(count)
	f.squares += dx * (x - f.mean)
	f.products = f.products*shrunk + dx*deviation
}

// Add takes a point. Quantiles rest on a sample of at most keep numbers, each of which takes [SampleBytes].
func (s *Summary) Add(p Point, keep int) {
	if s.Count == 0 {
		s.first, s.shortest = p, math.MaxInt64
	}
	before := s.mean
	shrunk := s.Level.Add(p.Number)
	y := s.offset(p.exact)
	s.squares = s.squares*shrunk*shrunk + (y-before*shrunk)*(y-s.mean)
	s.byTime.add((p.At - s.first.At).Seconds(), y-s.mean, shrunk, s.Count)
	s.byCount.add(float64(s.Count), y-s.mean, shrunk, s.Count)
	s.sample.add(p.exact, keep)
	if step, ok := s.Next(p); ok {
		interval := step.To.At - step.From.At
		s.held = s.held*shrunk + s.offset(step.From.exact)*interval.Seconds()
		s.shortest, s.longest = min(s.shortest, interval), max(s.longest, interval)
		s.Increase.Add(step)
	}
}

// SampleBytes is what one number of the sample takes.
const SampleBytes = 16

// Sampled returns how many numbers the quantiles and the outliers rest on.
func (s *Summary) Sampled() int { return len(s.sample.kept) }

// Stddev is that of a sample, and 0 for one number.
func (s *Summary) Stddev() json.Number {
	return round(s.size(math.Sqrt(max(s.squares, 0)/float64(max(s.Count-1, 1)))), Digits)
}

// Trend is the change from first to last along a fitted line. It overshoots if that is more than the range.
func (s *Summary) Trend() (trend json.Number, overshoots bool) {
	const tolerance = 1.05
	line, length := s.byTime, s.Increase.Over.Seconds()
	if length == 0 { // a burst within one instant still has an order
		line, length = s.byCount, float64(s.Count-1)
	}
	if line.squares == 0 {
		return "0", false
	}
	change := line.products / line.squares * length
	return round(s.size(change), Digits), math.Abs(change) > tolerance*s.spread()
}

// TimeMean is the mean if each number holds until the next. It is empty for evenly spaced ones.
func (s *Summary) TimeMean() json.Number {
	const jitter = 0.2
	over := s.Increase.Over.Seconds()
	if over == 0 || (s.longest-s.shortest).Seconds() <= jitter*over/float64(s.Count-1) {
		return ""
	}
	return s.atOffset(s.held / over)
}

// Quantile interpolates between the two nearest ranks. No point may be added after it.
func (s *Summary) Quantile(q float64) json.Number { return s.within(s.quantile(q)) }

func (s *Summary) quantile(q float64) *big.Float {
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

// Outliers counts the numbers beyond Tukey's fences.
func (s *Summary) Outliers() int {
	q1, q3 := s.quantile(0.25), s.quantile(0.75)
	reach := wide().Sub(q3, q1)
	reach.Mul(reach, big.NewFloat(1.5+noise))
	lower, upper := wide().Sub(q1, reach), wide().Add(q3, reach)
	kept, count := s.sample.kept, 0
	for i := 0; kept[i].wide().Cmp(lower) < 0; i++ {
		count++
	}
	for i := len(kept) - 1; kept[i].wide().Cmp(upper) > 0; i-- {
		count++
	}
	return int(math.Round(float64(count) * float64(s.Count) / float64(len(kept))))
}
