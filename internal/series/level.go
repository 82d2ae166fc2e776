package series

import (
	"encoding/json"
	"math"
	"math/big"
	"strings"

	"aimpipe/internal/rawjson"
)

// Level is the count, range and weighted mean of some numbers. The zero value is empty.
type Level struct {
	Count int
	// Weight is that of all the numbers together.
	Weight float64
	// Min and Max are the first points that had those values.
	Min, Max Point

	// A plain sum would overflow on huge numbers, and lose the small differences between large ones
	// such as timestamps. So the mean is kept as an offset from the first number, in a unit of
	// 2^exponent that grows with the largest number. scale is one over that unit.
	origin   exact
	exponent int
	scale    float64
	mean     float64
}

// roundingError is the share of the range below which a result means nothing.
const roundingError = 1e-12

// Add takes a point with a weight above zero. If the unit of offsets had to grow, it returns the factor that converts older ones, and else 1.
func (l *Level) Add(p Point, weight float64) (rescale float64) {
	const smallestExponent = -1000
	if l.Count == 0 {
		l.origin = p.exact
		l.setExponent(smallestExponent)
	}
	if l.Count == 0 || p.compare(l.Min.exact) < 0 {
		l.Min = p.detached()
	}
	if l.Count == 0 || p.compare(l.Max.exact) > 0 {
		l.Max = p.detached()
	}
	rescale = 1
	if math.Abs(p.Value)*l.scale >= 1 {
		_, exponent := math.Frexp(p.Value)
		rescale = math.Ldexp(1, l.exponent-exponent)
		l.setExponent(exponent)
		l.mean *= rescale
	}
	l.Count++
	l.Weight += weight
	l.mean += (l.offset(p.exact) - l.mean) * (weight / l.Weight)
	return rescale
}

// detached copies the point's text, so that keeping the point does not keep its whole row alive.
func (p Point) detached() Point {
	p.Text = strings.Clone(p.Text)
	return p
}

func (l *Level) setExponent(exponent int) {
	l.exponent, l.scale = exponent, math.Ldexp(1, -exponent)
}

func (l *Level) offset(n exact) float64 { return n.minus(l.origin, l.scale) }

// Mean needs at least one number.
func (l *Level) Mean() json.Number { return l.within(l.exactMean()) }

// Total returns the sum of each number times its weight, divided by per. It needs at least one number.
func (l *Level) Total(per float64) json.Number {
	return round(wide().Mul(l.exactMean(), big.NewFloat(l.Weight/per)), Digits)
}

func (l *Level) exactMean() *big.Float {
	mean := wide().Add(l.origin.wide(), l.size(l.mean))
	if wide().Abs(mean).Cmp(l.size(2*roundingError*l.spread())) < 0 {
		return wide()
	}
	return mean
}

// spread is the range, as an offset.
func (l *Level) spread() float64 { return l.Max.minus(l.Min.exact, l.scale) }

// size converts a difference of offsets back.
func (l *Level) size(offset float64) *big.Float {
	if math.Abs(offset) < roundingError*l.spread() {
		offset = 0
	}
	return wide().SetMantExp(big.NewFloat(offset), l.exponent)
}

// within rounds a number that lies in the range, and keeps it there.
func (l *Level) within(f *big.Float) json.Number {
	// So many digits of the range are kept too, or timestamps would all round alike.
	const spreadDigits = 4
	if l.spread() == 0 {
		return json.Number(l.Min.Text)
	}
	above := float64(f.MantExp(nil)-l.size(l.spread()).MantExp(nil)) * math.Log10(2)
	rounded := round(f, max(Digits, int(math.Ceil(above))+spreadDigits))
	switch {
	case rawjson.CompareNumbers(string(rounded), l.Min.Text) < 0:
		return json.Number(l.Min.Text)
	case rawjson.CompareNumbers(string(rounded), l.Max.Text) > 0:
		return json.Number(l.Max.Text)
	}
	return rounded
}
