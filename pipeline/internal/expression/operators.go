package expression

import (
	"cmp"
	"math"
	"math/big"
	"regexp"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/pipeline/internal/ref"
	"aimpipe/pipeline/rawjson"
)

// comparison returns the hook of an operator that gives a boolean.
func comparison(operator string, right ast.Node) (hook, *fault.Error) {
	var pattern *regexp.Regexp
	if operator == "matches" {
		literal, ok := right.(*ast.StringNode)
		if !ok {
			return nil, fault.Invalid("matches needs a literal pattern").WithHint("write a matches '^sensor'")
		}
		var err error
		if pattern, err = regexp.Compile(literal.Value); err != nil {
			return nil, fault.Invalid("%v", err).WithHint("a pattern is a regular expression, such as '^sensor[.]'")
		}
	}
	return func(e *evaluation, args []any) (any, error) {
		a, b := args[0], args[1]
		if e.overRows && (a == nil || b == nil) && operator != "==" && operator != "!=" && operator != "in" {
			return absent{}, nil
		}
		holds, err := e.compare(operator, pattern, a, b)
		if e.explain {
			const kept = 4
			e.compared = append(e.compared[max(0, len(e.compared)-kept+1):], show(a)+" "+operator+" "+show(b))
		}
		return holds, err
	}, nil
}

func (e *evaluation) compare(operator string, pattern *regexp.Regexp, a, b any) (bool, error) {
	switch operator {
	case "==", "!=":
		if !e.overRows && (spells(a, b) || spells(b, a)) {
			return false, fault.Invalid("%s %s %s compares text with what is not text", show(a), operator, show(b)).
				WithHint("drop the quotes, or convert with float() or string(); at a shell write name:=value")
		}
		same, err := e.equal(a, b)
		return same == (operator == "=="), err
	case "<", "<=", ">", ">=":
		order, err := e.order(a, b)
		return ref.Ordered(operator, order), err
	case "in":
		return e.holds(b, a)
	case "contains":
		return e.holds(a, b)
	}
	text, isText := a.(string)
	part, partIsText := b.(string)
	if !isText || !partIsText {
		return false, mismatch(a, operator, b)
	}
	switch operator {
	case "startsWith":
		return strings.HasPrefix(text, part), e.spend(len(part) / bytesPerUnit)
	case "endsWith":
		return strings.HasSuffix(text, part), e.spend(len(part) / bytesPerUnit)
	}
	// A match costs the text's length times the pattern's, which {n} multiplies.
	weight := 1 + len(part)/8 + 50*strings.Count(part, "{")
	if err := e.spend(min(len(text)/bytesPerUnit+1, maxWork/weight+1) * weight); err != nil {
		return false, err
	}
	return pattern.MatchString(text), nil
}

// spells reports whether text is a number or a boolean in quotes, and other a real one. The two
// are never equal, which would let a guard with != always pass.
func spells(text, other any) bool {
	word, isText := text.(string)
	if !isText {
		return false
	}
	if _, isBool := other.(bool); isBool {
		return word == "true" || word == "false"
	}
	_, isNumber := toFloat(other)
	return isNumber && gjson.Parse(word).Type == gjson.Number && gjson.Valid(word)
}

func mismatch(a any, operator string, b any) error {
	return fault.Invalid("%s %s %s makes no sense", show(a), operator, show(b)).
		WithHint("use numbers with numbers and text with text; give what may be null a default with ??")
}

// holds looks for an element in a list, a key in an object, or a part in text.
func (e *evaluation) holds(whole, part any) (bool, error) {
	name, isText := part.(string)
	switch whole := whole.(type) {
	case []any:
		for _, element := range whole {
			if same, err := e.equal(element, part); same || err != nil {
				return same, err
			}
		}
		return false, nil
	case object:
		if isText {
			return rawjson.Member(gjson.Parse(string(whole)), name).Exists(), e.spend(len(whole) / bytesPerUnit)
		}
	case string:
		if isText {
			return strings.Contains(whole, name), e.spend(len(whole) / bytesPerUnit)
		}
	}
	return false, mismatch(part, "in", whole)
}

func between(e *evaluation, args []any) (any, error) {
	low, err := e.order(args[0], args[1])
	if err != nil {
		return nil, err
	}
	high, err := e.order(args[0], args[2])
	return low >= 0 && high <= 0, err
}

func (e *evaluation) equal(a, b any) (bool, error) {
	if err := e.spend(1); err != nil {
		return false, err
	}
	switch x := a.(type) {
	case []any:
		y, ok := b.([]any)
		for i := 0; ok && len(x) == len(y) && i < len(x); i++ {
			if same, err := e.equal(x[i], y[i]); !same || err != nil {
				return false, err
			}
		}
		return ok && len(x) == len(y), nil
	case object:
		y, ok := b.(object)
		if err := e.spend((len(x) + len(y)) / bytesPerUnit); err != nil || !ok {
			return false, err
		}
		if x != y && rawjson.TooDeep(string(x)) {
			return false, fault.New(fault.CodeLimit, "the value is nested deeper than the limit of %d", rawjson.MaxNesting).WithHint("compare a part of it")
		}
		return rawjson.Equal(gjson.Parse(string(x)), gjson.Parse(string(y))), nil
	case string:
		return a == b, e.spend(len(x) / bytesPerUnit)
	}
	if order, ok := orderNumbers(a, b); ok {
		return order == 0, nil
	}
	return a == b, nil
}

func (e *evaluation) order(a, b any) (int, error) {
	if order, ok := orderNumbers(a, b); ok {
		return order, e.spend(1)
	}
	x, xText := a.(string)
	y, yText := b.(string)
	if !xText || !yText {
		return 0, fault.Invalid("%s and %s have no order", show(a), show(b)).
			WithHint("compare numbers with numbers and text with text; give what may be null a default with ??")
	}
	return cmp.Compare(x, y), e.spend(1 + len(x)/bytesPerUnit)
}

func orderNumbers(a, b any) (int, bool) {
	x, xOK := toFloat(a)
	y, yOK := toFloat(b)
	switch {
	case !xOK || !yOK || math.IsNaN(x) || math.IsNaN(y):
		return 0, false
	case x != y || math.Abs(x) < 1<<53:
		return cmp.Compare(x, y), true
	}
	return rawjson.CompareNumbers(formatNumber(a), formatNumber(b)), true
}

// arithmetic is exact on integers, where expr's would wrap.
func arithmetic(operator string) hook {
	return func(e *evaluation, args []any) (any, error) {
		a, b := args[0], args[1]
		if e.overRows && (a == nil || b == nil) {
			return absent{}, nil
		}
		if x, ok := a.(string); ok && operator == "+" {
			if y, ok := b.(string); ok {
				if err := e.spend((len(x) + len(y)) / bytesPerUnit); err != nil {
					return nil, err
				}
				return x + y, nil
			}
		}
		x, xOK := toFloat(a)
		y, yOK := toFloat(b)
		if !xOK || !yOK {
			return nil, mismatch(a, operator, b)
		}
		result := floatArithmetic(operator, x, y)
		if math.IsNaN(result) || math.IsInf(result, 0) {
			return nil, fault.Invalid("%s %s %s is not a finite number", show(a), operator, show(b)).WithHint("test for zero before dividing")
		}
		i, iOK := toInteger(a)
		j, jOK := toInteger(b)
		switch {
		case !iOK || !jOK:
		case operator == "+":
			return narrow(new(big.Int).Add(i, j)), nil
		case operator == "-":
			return narrow(new(big.Int).Sub(i, j)), nil
		case operator == "*":
			return narrow(new(big.Int).Mul(i, j)), nil
		case operator == "%":
			return narrow(new(big.Int).Rem(i, j)), nil
		case operator == "/":
			if quotient, rest := new(big.Int).QuoRem(i, j, new(big.Int)); rest.Sign() == 0 {
				return narrow(quotient), nil
			}
		case j.Sign() >= 0: // a power, and small, since it is finite as a float
			return narrow(new(big.Int).Exp(i, j, nil)), nil
		}
		return result, nil
	}
}

func floatArithmetic(operator string, x, y float64) float64 {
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

// member reads a[key] where the key, or what it is read from, is computed.
func member(optional bool) hook {
	return func(e *evaluation, args []any) (any, error) {
		name, isText := args[1].(string)
		index, isIndex := args[1].(int64)
		hint := "read a field that may be missing with ?."
		switch whole := args[0].(type) {
		case object:
			if err := e.spend(len(whole) / bytesPerUnit); err != nil {
				return nil, err
			}
			members := gjson.Parse(string(whole))
			if found := rawjson.Member(members, name); isText && found.Exists() {
				return e.convert(found)
			}
			if !optional && !e.overRows {
				hint = fault.SuggestAndList(name, rawjson.Names(members), "fields")
			}
		case []any:
			if index < 0 {
				index += int64(len(whole))
			}
			if isIndex && index >= 0 && index < int64(len(whole)) {
				return whole[index], nil
			}
		}
		switch {
		case optional:
			return nil, nil
		case e.overRows:
			return absent{}, nil
		}
		return nil, fault.Invalid("%s has no %s", show(args[0]), show(args[1])).WithHint("%s", hint)
	}
}

func slice(_ *evaluation, args []any) (any, error) {
	list, err := asList("[from:to]", args[0])
	if err != nil {
		return nil, err
	}
	size := int64(len(list))
	bounds := [2]int64{0, size}
	for i, arg := range args[1:] {
		n, ok := arg.(int64)
		if n < 0 {
			n += size
		}
		if ok {
			bounds[i] = min(max(n, 0), size)
		} else if arg != nil {
			return nil, fault.Invalid("%s is not an index", show(arg)).WithHint("write list[1:3]")
		}
	}
	return list[min(bounds[0], bounds[1]):bounds[1]], nil
}
