package series

import "math"

// Pairs has the sums from which Pearson's r is worked out. The zero value is empty.
type Pairs struct {
	count int
	// The sums are of the differences from the first pair, which keeps them precise.
	firstX, firstY   float64
	x, y, xx, yy, xy float64
}

// fewestPairs is the least for which r says anything.
const fewestPairs = 3

func (p *Pairs) add(x, y float64) {
	if p.count == 0 {
		p.firstX, p.firstY = x, y
	}
	x -= p.firstX
	y -= p.firstY
	p.count++
	p.x += x
	p.y += y
	p.xx += x * x
	p.yy += y * y
	p.xy += x * y
}

// r is NaN if there are too few pairs, or one side is constant.
func (p *Pairs) r() float64 {
	const rounding = 1e-11
	n := float64(p.count)
	spreadX, spreadY := math.Sqrt(p.xx-p.x*p.x/n), math.Sqrt(p.yy-p.y*p.y/n)
	if p.count < fewestPairs || spreadX <= rounding*math.Abs(p.firstX) || spreadY <= rounding*math.Abs(p.firstY) {
		return math.NaN()
	}
	return max(-1, min(1, (p.xy-p.x*p.y/n)/spreadX/spreadY))
}

// PairsOf pairs two lists by position, and skips the pairs that hold a NaN.
func PairsOf(xs, ys []float64) (pairs Pairs) {
	for i, x := range xs {
		if !math.IsNaN(x + ys[i]) {
			pairs.add(x, ys[i])
		}
	}
	return pairs
}

func pearson(xs, ys []float64) float64 {
	pairs := PairsOf(xs, ys)
	return pairs.r()
}

// Line returns the straight line that best gives y from x, with Pearson's r and the number of pairs.
func (p Pairs) Line() (offset, slope, r float64, count int) {
	n := float64(p.count)
	slope = (p.xy - p.x*p.y/n) / (p.xx - p.x*p.x/n)
	return p.firstY + p.y/n - slope*(p.firstX+p.x/n), slope, p.r(), p.count
}

// A Pairing pairs the values of several series by time as they come.
//
// A long trace keeps one value for each slot of time, and two series of different rates keep values
// of different moments, which says nothing of how their quick changes agree. A pairing sees every value.
type Pairing struct {
	series []pairedSeries
	calls  int
}

type pairedSeries struct {
	at    Time
	value float64
	// call numbers the latest value among those of all series. It is 0 while the series has none.
	call int
	// with has, for each series, that one's values paired with the nearest of this one.
	with [MostPaired]Pairs
}

// MostPaired is how many series a pairing takes, and PairingBytes the most that it takes in memory.
const MostPaired, PairingBytes = 128, 128 * 128 * 64

// Add takes the next value of the series with that index. It passes over an index that is too high.
func (p *Pairing) Add(index int, at Time, value float64) {
	if index >= MostPaired {
		return
	}
	for len(p.series) <= index {
		p.series = append(p.series, pairedSeries{})
	}
	s := &p.series[index]
	// Only now is it known which value of this series is nearest to those that came since its last one.
	for i := 0; i < len(p.series) && s.call > 0; i++ {
		other := &p.series[i]
		if other.call <= s.call {
			continue
		}
		if other.at-s.at <= at-other.at {
			s.with[i].add(other.value, s.value)
		} else {
			s.with[i].add(other.value, value)
		}
	}
	p.calls++
	s.at = at
	s.value = value
	s.call = p.calls
}

// Interrupt says that a series has no value until its next one.
func (p *Pairing) Interrupt(index int) {
	if index < len(p.series) {
		p.series[index].call = 0
	}
}

// Of returns the values of the slower series, each paired with the nearest of the faster one.
func (p *Pairing) Of(slower, faster int) Pairs {
	if max(slower, faster) >= len(p.series) {
		return Pairs{}
	}
	return p.series[faster].with[slower]
}
