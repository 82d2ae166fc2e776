package series

import (
	"cmp"
	"encoding/json"
	"math"
	"math/big"
	"strconv"

	"aimpipe/internal/rawjson"
)

// Number is a finite number as it was written, and its value.
type Number struct {
	Text string
	exact
}

// exact is a float and, for an integer past 2^53, what the float lacks of it.
type exact struct{ Value, rest float64 }

// NumberOf takes a number's JSON, and the finite float that it parses to.
func NumberOf(text string, value float64) Number {
	n := Number{text, exact{Value: value}}
	if math.Abs(value) >= rawjson.WholeFloats && rawjson.IsInteger(text) {
		if whole, ok := wide().SetString(text); ok {
			n.rest, _ = whole.Sub(whole, big.NewFloat(value)).Float64()
		}
	}
	return n
}

func (a exact) compare(b exact) int {
	if a.Value != b.Value {
		return cmp.Compare(a.Value, b.Value)
	}
	return cmp.Compare(a.rest, b.rest)
}

// minus gives the difference times scale. A scale that suits the numbers keeps it from overflowing.
func (a exact) minus(b exact, scale float64) float64 {
	return a.Value*scale - b.Value*scale + (a.rest-b.rest)*scale
}

// wide has room for any 64-bit integer, and does not overflow.
func wide() *big.Float { return new(big.Float).SetPrec(128) }

func (a exact) wide() *big.Float { return wide().Add(big.NewFloat(a.Value), big.NewFloat(a.rest)) }

// Digits is how many significant digits a derived number keeps; more only cost tokens.
const Digits = 6

// Round writes a float with that many significant digits, or gives nil if it is not finite.
func Round(f float64, significant int) *json.Number {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return nil
	}
	return new(round(big.NewFloat(f), significant))
}

// round also keeps the digits before the point that a float can tell, or a count would end in false zeros.
func round(f *big.Float, significant int) json.Number {
	size, _ := wide().Abs(f).Float64()
	if f.Sign() == 0 {
		return "0"
	}
	if size >= 1 && size < 1e15 {
		significant = max(significant, int(math.Log10(size))+1)
	}
	if size >= rawjson.WholeFloats && size < 1e21 && significant > 15 {
		return json.Number(f.Text('f', 0)) // with an exponent it would be read as a float
	}
	text := f.Text('g', significant)
	if short, err := strconv.ParseFloat(text, 64); err == nil && significant <= 15 {
		plain, _ := json.Marshal(short) // it is finite
		return json.Number(plain)
	}
	return json.Number(text)
}
