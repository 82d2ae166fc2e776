package schema

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
)

// JSONDecoder fills a Go value from JSON. It accepts what has one meaning, such as "5" for a number
// or one element for a list, and never reinterprets a value of kind [Any].
type JSONDecoder struct {
	// Noun is what a top-level field is called in errors.
	Noun string
	// Pending reports whether text stands for a value that is not known yet. May be nil.
	Pending func(text string) bool
	// Bind returns the Go value for an expression field.
	Bind func(f *Field, source string) (any, *fault.Error)
	// Written is the value before its references were filled in, if it had any.
	Written string
	// Incomplete is set if a typed field was left out because it is pending.
	Incomplete bool
}

// Decode fills dst, which must be addressable and of the shape's type.
func (d *JSONDecoder) Decode(s *Shape, value gjson.Result, dst reflect.Value) *fault.Error {
	return d.decode(s, nil, value, dst, "")
}

// Unwrap returns the JSON that a string holds, as hosts often send lists and objects that way.
// Any other value comes back as it is.
func Unwrap(value gjson.Result) gjson.Result {
	text := strings.TrimSpace(value.Str)
	if text != "" && (text[0] == '[' || text[0] == '{') && json.Valid([]byte(text)) {
		return gjson.ParseBytes(pretty.Ugly([]byte(text)))
	}
	return value
}

func (d *JSONDecoder) decode(s *Shape, f *Field, value gjson.Result, dst reflect.Value, at string) *fault.Error {
	if s.Kind != Expression && value.Type == gjson.String && d.Pending != nil && d.Pending(value.Str) {
		d.Incomplete = d.Incomplete || s.Kind != Any
		return nil
	}
	if dst.Kind() == reflect.Pointer {
		dst.Set(reflect.New(dst.Type().Elem()))
		dst = dst.Elem()
	}
	switch s.Kind {
	case Any:
		return decodeAny(value, dst, at)
	case Object:
		return d.decodeObject(s, Unwrap(value), dst, at)
	case List:
		return d.decodeList(s, f, Unwrap(value), dst, at)
	case Map:
		return d.decodeMap(s, Unwrap(value), dst, at)
	case Boolean:
		word := strings.ToLower(strings.TrimSpace(value.String()))
		if word != "true" && word != "false" {
			return wrongType(at, "true or false", value)
		}
		dst.SetBool(word == "true")
		return nil
	case Integer, Number:
		return decodeNumber(f, value, dst, at)
	}
	if _, ok := dst.Interface().(listTaker); ok && value.IsArray() {
		return decodeAny(value, dst, at)
	}
	if value.Type == gjson.JSON || value.Type == gjson.Null {
		return wrongType(at, "text", value)
	}
	text := value.Raw
	if value.Type == gjson.String {
		text = value.Str
	}
	if s.Kind == Expression {
		bound, err := d.Bind(f, text)
		if err == nil {
			dst.Set(reflect.ValueOf(bound))
		}
		return err
	}
	return decodeText(f, text, dst, at)
}

func wrongType(at, want string, got gjson.Result) *fault.Error {
	if at == "" {
		at = "params"
	}
	if got.Type == gjson.Null {
		return fault.Invalid("%s must be %s, not null", at, want)
	}
	return fault.Invalid("%s must be %s, not %s (%s)", at, want, rawjson.Kind(got), fault.Preview(got.Raw))
}

func decodeAny(value gjson.Result, dst reflect.Value, at string) *fault.Error {
	if raw, ok := dst.Addr().Interface().(*json.RawMessage); ok {
		*raw = json.RawMessage(value.Raw)
	} else if err := json.Unmarshal([]byte(value.Raw), dst.Addr().Interface()); err != nil {
		return fault.Invalid("%s cannot be %s", at, fault.Preview(value.Raw))
	}
	return nil
}

func decodeText(f *Field, text string, dst reflect.Value, at string) *fault.Error {
	if f != nil && f.enum != nil {
		choice, ok := f.choiceLike(text)
		if !ok {
			return fault.Invalid("%s cannot be %s", at, fault.Quote(text)).WithHint("%s", fault.SuggestAndList(text, f.enum, "choices"))
		}
		text = choice
	}
	if dst.Kind() != reflect.String {
		return decodeAny(gjson.Parse(rawjson.Quote(text)), dst, at)
	}
	dst.SetString(text)
	return nil
}

func decodeNumber(f *Field, value gjson.Result, dst reflect.Value, at string) *fault.Error {
	text := value.Raw
	if value.Type == gjson.String {
		text = strings.TrimSpace(value.Str)
	}
	want := "a whole number"
	if dst.CanFloat() {
		want = "a number"
	}
	n, isNumber := finiteNumber(text)
	switch {
	case !isNumber || !dst.CanFloat() && n != math.Trunc(n):
		return wrongType(at, want, value)
	case f != nil && f.min != nil && n < *f.min:
		return fault.Invalid("%s must be at least %s, not %s", at, plain(*f.min), fault.Preview(text))
	case f != nil && f.max != nil && n > *f.max:
		return fault.Invalid("%s must be at most %s, not %s", at, plain(*f.max), fault.Preview(text))
	case dst.CanFloat():
		dst.SetFloat(n)
		return nil
	}
	if !rawjson.IsInteger(text) {
		text = plain(n)
	}
	if i, err := strconv.ParseInt(text, 10, dst.Type().Bits()); err == nil && dst.CanInt() {
		dst.SetInt(i)
	} else if u, err := strconv.ParseUint(text, 10, dst.Type().Bits()); err == nil && dst.CanUint() {
		dst.SetUint(u)
	} else {
		return fault.Invalid("%s is out of range: %s", at, fault.Preview(text))
	}
	return nil
}

func finiteNumber(text string) (n float64, ok bool) {
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
}

func plain(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

func (d *JSONDecoder) decodeList(s *Shape, f *Field, value gjson.Result, dst reflect.Value, at string) *fault.Error {
	if value.Type == gjson.Null || value.Type == gjson.String && strings.HasPrefix(value.Str, "[") {
		return wrongType(at, "a list", value)
	}
	elements := value.Array() // anything but a list comes as one element
	dst.Set(reflect.MakeSlice(dst.Type(), len(elements), len(elements)))
	for i, element := range elements {
		if err := d.decode(s.element, f, element, dst.Index(i), at+"["+strconv.Itoa(i)+"]"); err != nil {
			return err
		}
	}
	return nil
}

func (d *JSONDecoder) decodeMap(s *Shape, value gjson.Result, dst reflect.Value, at string) *fault.Error {
	if !value.IsObject() {
		return wrongType(at, "an object", value)
	}
	dst.Set(reflect.MakeMap(dst.Type()))
	for key, member := range value.All() {
		element := reflect.New(dst.Type().Elem()).Elem()
		if err := d.decode(s.element, nil, member, element, at+"."+fault.Preview(key.Str)); err != nil {
			return err
		}
		dst.SetMapIndex(reflect.ValueOf(key.Str).Convert(dst.Type().Key()), element)
	}
	return nil
}

func (d *JSONDecoder) decodeObject(s *Shape, value gjson.Result, dst reflect.Value, at string) *fault.Error {
	if !value.IsObject() {
		return wrongType(at, "an object", value)
	}
	noun, prefix := d.Noun, ""
	if at != "" {
		noun, prefix = "field", at+"."
	}
	given := make([]*Field, 0, 8)
	for key, member := range value.All() {
		f := s.Fields.Find(key.Str)
		switch {
		case f == nil:
			err := fault.Invalid("there is no %s %s", noun, fault.Quote(prefix+key.Str))
			err.Hint = fault.DidYouMean(key.Str, s.Fields.Names())
			if noun == "field" { // an op's params are listed by its signature, which the caller adds
				err.Hint = fault.SuggestAndList(key.Str, s.Fields.Names(), "fields")
			}
			return err
		case f.leftBlank(member) || f.isFiller(member) && !d.isComputed(at, key.Str):
			continue
		case slices.Contains(given, f):
			return fault.Invalid("the %s %s is given twice", noun, prefix+f.Name)
		}
		given = append(given, f)
		if err := d.decode(f.Shape, f, member, dst.FieldByIndex(f.index), prefix+f.Name); err != nil {
			return err
		}
	}
	for _, f := range s.Fields {
		if slices.Contains(given, f) {
			continue
		}
		switch {
		case f.Required:
			return fault.Invalid("the %s %s is missing", noun, prefix+f.Name)
		case f.fallback != "":
			if err := d.decode(f.Shape, f, gjson.Parse(f.defaultJSON()), dst.FieldByIndex(f.index), prefix+f.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// leftBlank reports whether an optional field was filled in with nothing, as models tend to.
func (f *Field) leftBlank(value gjson.Result) bool {
	if f.Required || f.Kind == Any {
		return false
	}
	return value.Type == gjson.Null || value.Raw == `""` && (f.Kind != Text || f.enum != nil || f.Shared)
}

// isFiller reports whether an optional field holds the zero of its type where that cannot be meant.
// A strict schema makes a model write every field, and so do some proxies.
func (f *Field) isFiller(value gjson.Result) bool {
	switch {
	case f.Required:
		return false
	case f.Kind == Integer || f.Kind == Number:
		n, isNumber := finiteNumber(value.String())
		return isNumber && n == 0 && f.min != nil && *f.min > 0
	case f.Kind == Object && value.IsObject():
		members := value.Get("@values").Array()
		isGiven := func(member gjson.Result) bool { return member.Raw != `""` }
		return len(members) > 0 && !slices.ContainsFunc(members, isGiven)
	}
	return false
}

// isComputed reports whether a top-level field came from a reference, whose 0 is a result and no filler.
func (d *JSONDecoder) isComputed(at, name string) bool {
	if at != "" || d.Written == "" {
		return false
	}
	written := rawjson.Member(gjson.Parse(d.Written), name)
	return !written.Exists() || strings.HasPrefix(written.Str, "$")
}
