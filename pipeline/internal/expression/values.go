package expression

import (
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/pipeline/rawjson"
)

// A value is nil, bool, string, int64, *big.Int, float64, []any, object or absent.
type (
	// object stays JSON, so that its key order and digits survive.
	object string
	// absent is a field that the row lacks, and anything computed from one.
	absent struct{}
)

const bytesPerUnit = 16

func isAbsent(value any) bool {
	_, ok := value.(absent)
	return ok
}

func truth(value any) (bool, error) {
	holds, ok := value.(bool)
	if !ok {
		return false, fault.Invalid("a condition must be true or false, not %s", show(value)).
			WithHint("compare it: x > 0, x != null, len(x) > 0")
	}
	return holds, nil
}

func (e *evaluation) convert(v gjson.Result) (any, error) {
	switch {
	case v.IsObject():
		return object(v.Raw), nil
	case v.IsArray():
		list := []any{}
		for element := range v.Values() {
			value, err := e.convert(element)
			if err == nil {
				err = e.spend(1)
			}
			if err != nil {
				return nil, err
			}
			list = append(list, value)
		}
		return list, nil
	case v.Type == gjson.Number:
		return parseNumber(v.Raw), nil
	}
	return v.Value(), nil
}

func parseNumber(text string) any {
	const longest = 40 // a u128 has 39 digits
	if rawjson.IsInteger(text) && len(text) <= longest {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		}
		if n, ok := new(big.Int).SetString(text, 10); ok {
			return n
		}
	}
	f, _ := strconv.ParseFloat(text, 64)
	return f
}

// widen turns the int that expr's own code gives into one of our values.
func widen(value any) any {
	if n, ok := value.(int); ok {
		return int64(n)
	}
	return value
}

func narrow(n *big.Int) any {
	if n.IsInt64() {
		return n.Int64()
	}
	return n
}

func toInteger(value any) (*big.Int, bool) {
	if n, ok := value.(int64); ok {
		return big.NewInt(n), true
	}
	n, ok := value.(*big.Int)
	return n, ok
}

func toFloat(value any) (float64, bool) {
	switch n := value.(type) {
	case float64:
		return n, true
	case int64:
		return float64(n), true
	case *big.Int:
		f, _ := n.Float64()
		return f, true
	}
	return 0, false
}

func formatNumber(value any) string {
	if text, err := rawjson.Marshal(value); err == nil {
		return text
	}
	return fmt.Sprint(value)
}

func makeObject(e *evaluation, args []any) (any, error) {
	var out rawjson.Object
	for i := 0; i < len(args); i += 2 {
		name, ok := args[i].(string)
		if !ok {
			return nil, fault.Invalid("the key %s is not text", show(args[i])).WithHint("write {name: value}")
		}
		value, err := e.encode(nil, args[i+1])
		if err != nil {
			return nil, err
		}
		out.Add(name, string(value))
	}
	return object(out.String()), nil
}

// encode appends a value as JSON. It is metered, since a list can hold one value many times over.
func (e *evaluation) encode(out []byte, value any) ([]byte, error) {
	var text string
	switch v := value.(type) {
	case []any:
		out = append(out, '[')
		for i, element := range v {
			if i > 0 {
				out = append(out, ',')
			}
			var err error
			if out, err = e.encode(out, element); err != nil {
				return nil, err
			}
		}
		text = "]"
	case object:
		text = string(v)
	case absent:
		return nil, errAbsent
	default:
		if f, ok := v.(float64); ok && (math.IsNaN(f) || math.IsInf(f, 0)) {
			return nil, fault.Invalid("the result is not a finite number").WithHint("check the values that go into it")
		}
		text, _ = rawjson.Marshal(v)
	}
	if err := e.spend(1 + len(text)/bytesPerUnit); err != nil {
		return nil, err
	}
	return append(out, text...), nil
}

// show words a value for a message, briefly.
func show(value any) string {
	switch v := value.(type) {
	case []any:
		return fmt.Sprintf("(a list of %d)", len(v))
	case object:
		return rawjson.Preview(string(v))
	case string:
		return fault.Quote(v)
	}
	return formatNumber(value)
}
