package rawjson

import (
	"cmp"
	"math/big"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// IsInteger reports whether a number is written without a fraction or an exponent.
func IsInteger(number string) bool { return !strings.ContainsAny(number, ".eE") }

// CompareNumbers orders two numbers, and tells apart integers that share a float.
func CompareNumbers(a, b string) int {
	x, _ := strconv.ParseFloat(a, 64) // out of range gives an infinity, which still orders
	y, _ := strconv.ParseFloat(b, 64)
	const exact, longest = 1 << 53, 400
	if x != y || -exact < x && x < exact || len(a) > longest || len(b) > longest {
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
	switch {
	case a.Raw == b.Raw:
		return true
	case a.Type != b.Type || a.IsArray() != b.IsArray() || a.Exists() != b.Exists():
		return false
	case a.Type == gjson.Number:
		return CompareNumbers(a.Raw, b.Raw) == 0
	case a.IsArray():
		x, y := a.Array(), b.Array()
		for i := range min(len(x), len(y)) {
			if !Equal(x[i], y[i]) {
				return false
			}
		}
		return len(x) == len(y)
	case a.IsObject():
		x, y := a.Map(), b.Map()
		for name, value := range x {
			if other, ok := y[name]; !ok || !Equal(value, other) {
				return false
			}
		}
		return len(x) == len(y)
	}
	return a.Str == b.Str
}
