package expr

import (
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
)

func integer(n int) value { return value{Type: gjson.Number, Num: float64(n), Raw: strconv.Itoa(n)} }

// number writes a finite float. A whole one gets its exact digits, since it will be read as an integer.
func number(f float64) value {
	v := value{Type: gjson.Number, Num: f}
	switch size := math.Abs(f); {
	case f == 0:
		return integer(0)
	case size < 1e-6 || size >= 1e21:
		v.Raw, _ = rawjson.Marshal(f)
	case size >= rawjson.WholeFloats:
		v.Raw = strconv.FormatFloat(f, 'f', 0, 64)
	default:
		v.Raw = strconv.FormatFloat(f, 'f', -1, 64)
	}
	return v
}

func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

// exact returns a number that is written as an integer, or nil. Being finite bounds its digits.
func exact(v value) *big.Int {
	if !isFinite(v.Num) {
		return nil
	}
	n, _ := new(big.Int).SetString(v.Raw, 10)
	return n
}

func arithmetic(operator string) operation {
	return func(e *evaluation, args []value) value { return e.calculate(args[0], operator, args[1]) }
}

// calculate is exact on integers of any size.
func (e *evaluation) calculate(a value, operator string, b value) value {
	switch {
	case e.unknown(a) || e.unknown(b):
		return absent
	case operator == "+" && a.Type == gjson.String && b.Type == gjson.String:
		return e.join(a.Str, b.Str)
	case a.Type != gjson.Number || b.Type != gjson.Number:
		return e.fail(mismatch(a, operator, b))
	}
	result := floatArithmetic(a.Num, operator, b.Num)
	if !isFinite(result) {
		return e.fail(fault.Invalid("%s %s %s is not a finite number", rows.Show(a), operator, rows.Show(b)).WithHint("test for zero before dividing"))
	}
	if max(math.Abs(a.Num), math.Abs(b.Num), math.Abs(result)) < rawjson.WholeFloats || !rawjson.IsInteger(a.Raw) || !rawjson.IsInteger(b.Raw) {
		return number(result)
	}
	x, y := exact(a), exact(b)
	switch {
	case x == nil || y == nil:
		return number(result)
	case operator == "+":
		x.Add(x, y)
	case operator == "-":
		x.Sub(x, y)
	case operator == "*":
		x.Mul(x, y)
	case operator == "%":
		x.Rem(x, y)
	case operator == "/":
		quotient := new(big.Rat).SetFrac(x, y)
		if nearest, _ := quotient.Float64(); math.Abs(nearest) < rawjson.WholeFloats {
			return number(nearest)
		}
		return gjson.Parse(quotient.FloatString(0)) // nearer than any float
	case y.Sign() < 0:
		return number(result)
	default: // a power, and small, since it is finite as a float
		x.Exp(x, y, nil)
	}
	return gjson.Parse(x.String())
}

func floatArithmetic(x float64, operator string, y float64) float64 {
	switch operator {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "/":
		return x / y
	case "%":
		return math.Mod(x, y)
	}
	return math.Pow(x, y)
}

var roundings = map[string]func(float64) float64{
	"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor, "round": math.Round, "int": math.Trunc,
	"float": func(f float64) float64 { return f },
}

// convert runs the functions from one number to another. int and float also read text.
func convert(e *evaluation, name string, args []value) value {
	v := args[0]
	if v.Type == gjson.String && (name == "int" || name == "float") {
		f, err := strconv.ParseFloat(v.Str, 64)
		if err != nil {
			return e.wrongType(name, v, "a number, or text that spells one")
		}
		v = value{Type: gjson.Number, Num: f, Raw: v.Str}
	}
	if v.Type != gjson.Number || !isFinite(v.Num) {
		return e.wrongType(name, v, "a finite number")
	}
	if name == "float" || math.Abs(v.Num) < rawjson.WholeFloats {
		return number(roundings[name](v.Num))
	}
	whole := exact(v)
	if whole == nil {
		whole, _ = big.NewFloat(v.Num).Int(nil)
	}
	if name == "abs" {
		whole.Abs(whole)
	}
	return gjson.Parse(whole.String())
}

// aggregate runs the functions of a list, all of which but sum also take its elements as arguments.
func aggregate(e *evaluation, name string, args []value) value {
	list := args[0]
	if name != "sum" && (len(args) > 1 || !list.IsArray()) {
		list = makeList(e, args)
	}
	if !e.isList(name, list) {
		return absent
	}
	if name == "median" {
		list = e.middle(list)
	}
	total, count := integer(0), 0
	var least, most value
	for position, element := range e.elements(list) {
		if e.unknown(element) {
			return absent
		}
		if position == 0 {
			least, most = element, element
		}
		if name != "min" && name != "max" {
			total = e.calculate(total, "+", element)
		}
		if name != "sum" {
			least, most = e.extreme(least, "<", element), e.extreme(most, ">", element)
		}
		count++
	}
	switch {
	case name == "sum":
		return total
	case count == 0:
		return e.noElement(name)
	case name == "min":
		return least
	case name == "max":
		return most
	}
	mean := e.calculate(total, "/", integer(count))
	return e.extreme(e.extreme(mean, ">", least), "<", most) // rounding must not take it out of the range
}

// extreme returns other if it is less or greater than best, as the operator says, and else best.
func (e *evaluation) extreme(best value, operator string, other value) value {
	order, err := e.order(other, best)
	if err != nil {
		return e.fail(err)
	}
	if rows.Ordered(operator, order) {
		return other
	}
	return best
}

// middle returns the one or two numbers in the middle of a list. It leaves any other list for the mean to refuse.
func (e *evaluation) middle(list value) value {
	type element struct {
		number float64
		json   string
	}
	count := rawjson.Len(list)
	e.built += 24 * count
	if count == 0 || !e.reserve() {
		return list
	}
	sorted := make([]element, 0, count)
	for _, v := range e.elements(list) {
		if v.Type != gjson.Number {
			return list
		}
		sorted = append(sorted, element{v.Num, v.Raw})
	}
	if e.err != nil {
		return absent
	}
	slices.SortFunc(sorted, func(a, b element) int { return rawjson.CompareParsed(a.number, b.number, a.json, b.json) })
	return gjson.Parse("[" + sorted[(count-1)/2].json + "," + sorted[count/2].json + "]")
}
