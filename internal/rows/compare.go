package rows

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/timespec"
)

// Class is a set of values that have an order among themselves, but for Object and Null.
type Class uint8

// The classes. Null is also that of a value which is missing.
const (
	Number Class = iota
	Instant
	Text
	Boolean
	List
	Object
	Null
)

func (c Class) String() string {
	return [...]string{"a number", "a time", "text", "a boolean", "a list", "an object", "null"}[c]
}

// Key is a value made ready to be compared many times.
type Key struct {
	Class  Class
	text   string // a text's characters, or else the JSON
	number float64
	at     time.Time
}

// KeyOf classifies a value.
func KeyOf(v gjson.Result) Key {
	switch {
	case v.Type == gjson.Number:
		return Key{Class: Number, text: v.Raw, number: v.Num}
	case v.Type == gjson.String:
		if at, ok := timespec.Instant(v.Str); ok {
			return Key{Class: Instant, text: v.Str, at: at}
		}
		return Key{Class: Text, text: v.Str}
	case v.IsBool():
		return Key{Class: Boolean, text: v.Raw}
	case v.IsArray():
		return Key{Class: List, text: v.Raw}
	case v.IsObject():
		return Key{Class: Object}
	}
	return Key{Class: Null}
}

// Compare is the order of all values: by class, and within one by value. Lists compare element by
// element. ordered is false if it came down to values that have no order between them.
func (a *Key) Compare(b *Key) (order int, ordered bool) {
	if a.Class != b.Class {
		return cmp.Compare(a.Class, b.Class), false
	}
	switch a.Class {
	case Number:
		return rawjson.CompareParsed(a.number, b.number, a.text, b.text), true
	case Instant:
		return a.at.Compare(b.at), true
	case List:
		return compareLists(a.text, b.text, rawjson.MaxNesting)
	}
	return strings.Compare(a.text, b.text), a.Class < Object
}

// compareLists looks no deeper than depth, since each level reads the text again.
func compareLists(a, b string, depth int) (order int, ordered bool) {
	ordered = depth > 0
	if a == b || !ordered {
		return 0, ordered
	}
	for first, second := range rawjson.Pairs(a, b) {
		x, y := KeyOf(first), KeyOf(second)
		fits := true
		switch {
		case !first.Exists() || !second.Exists(): // the shorter list comes first
			order = cmp.Compare(len(first.Raw), len(second.Raw))
		case x.Class == List && y.Class == List:
			order, fits = compareLists(x.text, y.text, depth-1)
		default:
			order, fits = x.Compare(&y)
		}
		ordered = ordered && fits
		if order != 0 {
			break
		}
	}
	return order, ordered
}

// Order compares two values for <, <=, > and >=, and fails if they have no order.
func Order(a, b gjson.Result) (int, *fault.Error) {
	x, y := KeyOf(a), KeyOf(b)
	x.complete(&y)
	y.complete(&x)
	order, ordered := x.Compare(&y)
	if ordered {
		return order, nil
	}
	err := fault.Invalid("%s and %s have no order", Show(a), Show(b))
	if x.Class == Instant || y.Class == Instant {
		return 0, err.WithHint("compare a time with one such as '2026-03-01T09:00:00Z', or write age(at) < 3600 for the last hour")
	}
	return 0, err.WithHint("compare numbers with numbers and text with text; give what may be null a default with ??")
}

// complete lets a time be compared with the start of one, such as 2026-03 or 2026-03-01T09. If the other
// value is a time, k becomes the first instant that starts with its text, on the clock that the other shows.
// So a row at 2026-10-25T00:00:00+02:00 is not before 2026-10-25.
func (k *Key) complete(other *Key) {
	const earliest = "0000-01-01T00:00:00"
	// The year has four digits, and each further part a separator and two.
	endsAPart := len(k.text) >= len("2006") && (len(k.text)%3 == 1 || len(k.text) > len(earliest))
	if k.Class != Text || other.Class != Instant || !endsAPart {
		return
	}
	if at, ok := timespec.Instant(k.text + earliest[min(len(k.text), len(earliest)):] + other.at.Format("Z07:00")); ok {
		k.Class, k.at = Instant, at
	}
}

// Ordered applies <, <=, > or >= to the result of [Order].
func Ordered(operator string, order int) bool {
	return order < 0 && operator[0] == '<' || order > 0 && operator[0] == '>' || order == 0 && len(operator) == 2
}

// Equal compares two values for == and !=. It fails if they differ only in quotes, as 1 and "1"
// do, or as true and 1: the two are never equal, which would let a guard always pass.
func Equal(a, b gjson.Result) (bool, *fault.Error) {
	if a.Type == gjson.JSON && b.Type == gjson.JSON && a.Raw != b.Raw && rawjson.TooDeep(a.Raw) {
		return false, fault.New(fault.CodeLimit, "the value is nested deeper than the limit of %d", rawjson.MaxNesting).WithHint("compare a part of it")
	}
	var err *fault.Error
	same := rawjson.EqualBy(a, b, func(a, b gjson.Result) bool {
		quotesDiffer := (a.Type == gjson.String) != (b.Type == gjson.String)
		x, y := KeyOf(a), KeyOf(b)
		if quotesDiffer {
			x, y = KeyOf(unquoted(a)), KeyOf(unquoted(b))
		}
		if !quotesDiffer && a.IsBool() != b.IsBool() && (x.Class == Number || y.Class == Number) && HashOf(a) == HashOf(b) {
			err = fault.Invalid("the test of %s against %s compares a boolean with a number", Show(a), Show(b)).WithHint("write true or false for a boolean, and 1 or 0 for a number")
			return true
		}
		order, ordered := x.Compare(&y)
		if order != 0 || !ordered {
			return false
		}
		if quotesDiffer {
			err = fault.Invalid("the test of %s against %s compares text with what is not text", Show(a), Show(b)).
				WithHint("drop the quotes, or convert with float() or string(); at a shell write name:=value")
		}
		return true
	})
	if !same {
		return false, nil
	}
	return err == nil, err
}

// unquoted returns the number or boolean that a text spells, or else the value itself.
func unquoted(v gjson.Result) gjson.Result {
	if spelt := gjson.Parse(v.Str); (spelt.Type == gjson.Number || spelt.IsBool()) && gjson.Valid(v.Str) {
		return spelt
	}
	return v
}

// Hash is the same for two values if [Equal] is true or fails for them.
type Hash struct {
	number float64
	text   string
}

// HashOf lets a map find the few values that are worth comparing with v.
func HashOf(v gjson.Result) Hash {
	switch k := KeyOf(unquoted(v)); k.Class {
	case Number:
		return Hash{number: k.number}
	case Instant:
		return Hash{number: float64(k.at.UnixMicro())}
	case Boolean:
		return Hash{number: map[string]float64{"true": 1}[k.text]}
	case Text:
		return Hash{text: k.text}
	}
	return Hash{text: v.Raw[:1]}
}

// Show words a value for a message, briefly.
func Show(v gjson.Result) string {
	switch {
	case v.IsArray():
		return fmt.Sprintf("(a list of %d)", rawjson.Len(v))
	case v.Type == gjson.String:
		return fault.Quote(v.Str)
	}
	return fault.Preview(v.Raw)
}
