package rawjson

import (
	"cmp"
	"iter"
	"math/big"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// WholeFloats is where a float64 stops telling integers apart.
const WholeFloats = 1 << 53

// IsInteger reports whether a number is written without a fraction or an exponent.
func IsInteger(number string) bool { return !strings.ContainsAny(number, ".eE") }

// CompareNumbers orders two numbers, and tells apart integers that share a float.
func CompareNumbers(a, b string) int {
	x, _ := strconv.ParseFloat(a, 64) // out of range gives an infinity, which still orders
	y, _ := strconv.ParseFloat(b, 64)
	return CompareParsed(x, y, a, b)
}

// CompareParsed is like CompareNumbers, for the numbers a and b that are x and y as floats.
func CompareParsed(x, y float64, a, b string) int {
	const longest = 400
	if x != y || -WholeFloats < x && x < WholeFloats || a == b || len(a) > longest || len(b) > longest {
		return cmp.Compare(x, y)
	}
	precise := func(text string, rounded float64) *big.Float {
		if n, ok := new(big.Int).SetString(text, 10); ok {
			return new(big.Float).SetInt(n)
		}
		return big.NewFloat(rounded)
	}
	return precise(a, x).Cmp(precise(b, y))
}

// Equal compares by value: key order and the spelling of numbers and text do not count.
func Equal(a, b gjson.Result) bool {
	return EqualBy(a, b, func(a, b gjson.Result) bool {
		if a.Type == gjson.Number && b.Type == gjson.Number {
			return CompareNumbers(a.Raw, b.Raw) == 0
		}
		return a.Type == gjson.String && b.Type == gjson.String && a.Str == b.Str
	})
}

// EqualBy is like Equal, with same deciding for what is written differently and is not two lists or two objects.
func EqualBy(a, b gjson.Result, same func(a, b gjson.Result) bool) bool {
	switch {
	case a.Raw == b.Raw:
		return true
	case a.IsArray() && b.IsArray():
		for x, y := range Pairs(a.Raw, b.Raw) {
			if !EqualBy(x, y, same) {
				return false
			}
		}
		return true
	case a.IsObject() && b.IsObject():
		unmatched := map[string]string{}
		for key, value := range b.All() {
			unmatched[key.Str] = value.Raw
		}
		for key, value := range a.All() {
			if !EqualBy(value, gjson.Parse(unmatched[key.Str]), same) {
				return false
			}
			delete(unmatched, key.Str)
		}
		return len(unmatched) == 0
	}
	return same(a, b)
}

// Pairs walks two lists side by side, to the end of the longer. What the shorter lacks does not exist.
func Pairs(a, b string) iter.Seq2[gjson.Result, gjson.Result] {
	return func(yield func(x, y gjson.Result) bool) {
		x, restOfA := Next(a[1:])
		y, restOfB := Next(b[1:])
		for (x.Exists() || y.Exists()) && yield(x, y) {
			x, restOfA = Next(restOfA)
			y, restOfB = Next(restOfB)
		}
	}
}
