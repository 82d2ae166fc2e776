package series

import (
	"encoding/json"
	"math"
	"math/big"
	"strings"

	"aimpipe/internal/rawjson"
)

// Level is the count, range and mean of numbers that come in any order. The zero value is empty.
type Level struct {
	Count    int
	Min, Max Number

	// Sums are of offsets from the first number, in units of 2^exponent. So they neither overflow
	// nor lose the small differences between large numbers.
	origin   exact
	exponent int
	mean     float64
}

// roundingError is the share of the range below which a result is only rounding error.
const roundingError = 1e-12

// Add takes a number. It returns the factor by which the unit of offsets has rescale them.
func (l *Level) Add(n Number) (rescale float64) {
	const smallest = -1074
	if l.Count == 0 {
		l.origin, l.exponent = n.exact, smallest
	}
	// The text is copied, so that it does not keep its whole row alive.
	if l.Count == 0 || n.compare(l.Min.exact) < 0 {
		l.Min = Number{strings.Clone(n.Text), n.exact}
	}
	if l.Count == 0 || n.compare(l.Max.exact) > 0 {
		l.Max = Number{strings.Clone(n.Text), n.exact}
	}
	rescale = 1
	if _, exponent := math.Frexp(n.Value); exponent > l.exponent && n.Value != 0 {
		rescale = math.Ldexp(1, l.exponent-exponent)
		l.exponent = exponent
	}
	l.Count++
	l.mean *= rescale
	l.mean += (l.offset(n.exact) - l.mean) / float64(l.Count)
	return rescale
}

func (l *Level) offset(n exact) float64 { return n.minus(l.origin, l.exponent) }

// Mean needs at least one number.
func (l *Level) Mean() json.Number { return l.atOffset(l.mean) }

func (l *Level) spread() float64 { return l.Max.minus(l.Min.exact, l.exponent) }

// size converts a difference of offsets.
func (l *Level) size(offset float64) *big.Float {
	if math.Abs(offset) < roundingError*l.spread() {
		offset = 0
	}
	return wide().SetMantExp(big.NewFloat(offset), l.exponent)
}

func (l *Level) atOffset(offset float64) json.Number {
	f := wide().Add(l.origin.wide(), l.size(offset))
	if wide().Abs(f).Cmp(l.size(2*roundingError*l.spread())) < 0 {
		f = wide()
	}
	return l.within(f)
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
