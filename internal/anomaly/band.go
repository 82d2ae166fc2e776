package anomaly

import "math"

// A band is the range of levels that is usual at some time. It is NaN if nothing is known of that time.
type band struct{ low, high float64 }

var unknownBand = band{math.NaN(), math.NaN()}

func (b band) isKnown() bool { return !math.IsNaN(b.low) }

func (b band) middle() float64 { return (b.low + b.high) / 2 }

func (b band) width() float64 { return b.high - b.low }

func (b band) union(other band) band { return band{min(b.low, other.low), max(b.high, other.high)} }

// distance returns how far a value lies outside the band.
func (b band) distance(value float64) float64 { return math.Abs(value - b.nearest(value)) }

// furthestOf returns that extreme of a cell which lies further outside the band.
func (b band) furthestOf(c cell) float64 {
	if b.distance(c.low) > b.distance(c.high) {
		return c.low
	}
	return c.high
}

// nearest returns the level within the band that is closest to a value.
func (b band) nearest(value float64) float64 { return min(max(value, b.low), b.high) }

// known returns a measure of each band that is known.
func known(bands []band, measure func(band) float64) []float64 {
	measures := make([]float64, 0, len(bands))
	for _, b := range bands {
		if b.isKnown() {
			measures = append(measures, measure(b))
		}
	}
	return measures
}

// strayShare is the share of the time at each end that does not count towards a range. An hour a week still counts.
const strayShare = 0.005

// rangeOf returns the range in which the usual level swings over a cycle.
func rangeOf(bands []band) band {
	middles := known(bands, band.middle)
	return band{quantile(middles, strayShare), quantile(middles, 1-strayShare)}
}

// narrow takes the width that noise alone gives a band off each of them. What is left is wide only where the level moves.
func narrow(bands []band) {
	width := median(known(bands, band.width))
	for i, b := range bands {
		by := min(width, b.width()) / 2
		bands[i] = band{b.low + by, max(b.high-by, b.low+by)}
	}
}

// allowForTiming widens the bands where a level only began early, or went on late, by up to the slack again.
// The days that a band was taken from may have been as early as this one is late.
func allowForTiming(s *signal, bands []band) {
	most := int(slack/s.step) + 1
	// carryOn follows the level of one point, forward or back, while its band suits the next points far better than their own.
	carryOn := func(from, direction int) {
		level, i := band{s.points[from].low, s.points[from].high}, from+direction
		for ; 0 <= i && i < len(bands); i += direction {
			value := bands[i].furthestOf(s.points[i])
			if !(2*max(bands[from].distance(value), level.distance(value)) < bands[i].distance(value)) {
				break
			}
			if (i-from)*direction > most {
				return
			}
		}
		for i -= direction; i != from; i -= direction {
			bands[i] = bands[i].union(bands[from])
		}
	}
	for i := range bands {
		carryOn(i, 1)
		carryOn(i, -1)
	}
}
