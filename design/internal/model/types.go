package model

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// Values of Type.Name for a type that holds another.
const (
	Option = "Option"
	Vec    = "Vec"
	Array  = "array"
)

// Limits of a field's type.
const (
	MaxArray   = 32 // serde implements no longer array
	MaxNesting = 3
)

var (
	numbers = []string{"f64", "f32", "u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64"}
	// plainTypes are the types that AimDB's own tools know.
	plainTypes = slices.Concat(numbers, []string{"bool", "String"})
)

// Type is the type of a field.
type Type struct {
	Name   string // one of PlainTypes, or Option, Vec or Array
	Of     *Type  // what it holds; nil for a plain type
	Length int    // of an Array
}

var (
	genericType = regexp.MustCompile(`^(Option|Vec) *<(.*)>$`)
	arrayType   = regexp.MustCompile(`^\[(.*); *([0-9]+) *\]$`)
)

// ParseType reads a field's type. Its error says what to write instead.
func ParseType(text string) (Type, error) { return parseType(text, 0) }

func parseType(text string, depth int) (Type, error) {
	if slices.Contains(plainTypes, text) {
		return Type{Name: text}, nil
	}
	var outer Type
	var inner string
	if parts := genericType.FindStringSubmatch(text); parts != nil {
		outer.Name, inner = parts[1], parts[2]
	} else if parts := arrayType.FindStringSubmatch(text); parts != nil {
		outer.Name, inner = Array, parts[1]
		outer.Length, _ = strconv.Atoi(parts[2]) // too many digits give the largest int
	} else {
		return Type{}, fmt.Errorf("use one of %s, or Option<T>, Vec<T> or [T; N] of these", strings.Join(plainTypes, ", "))
	}
	switch {
	case depth == MaxNesting:
		return Type{}, fmt.Errorf("nest Option, Vec and arrays at most %d deep", MaxNesting)
	case outer.Name == Array && (outer.Length < 1 || outer.Length > MaxArray):
		return Type{}, fmt.Errorf("serde takes arrays of 1 to %d items, so use Vec<T>", MaxArray)
	}
	held, err := parseType(strings.Trim(inner, " "), depth+1)
	if err == nil && outer.Name == Option && held.Name == Option {
		return Type{}, fmt.Errorf("JSON has one null for both levels, so use a single Option")
	}
	outer.Of = &held
	return outer, err
}

// String spells the type as rustfmt does.
func (t Type) String() string {
	switch {
	case t.Of == nil:
		return t.Name
	case t.Name == Array:
		return fmt.Sprintf("[%s; %d]", t.Of, t.Length)
	}
	return fmt.Sprintf("%s<%s>", t.Name, t.Of)
}

// Fits reports whether serde_json could have written a value for the type.
func (t Type) Fits(value gjson.Result) bool {
	switch t.Name {
	case Option:
		return value.Type == gjson.Null || t.Of.Fits(value)
	case Vec, Array:
		items := value.Array()
		isMisfit := func(item gjson.Result) bool { return !t.Of.Fits(item) }
		return value.IsArray() && (t.Name == Vec || len(items) == t.Length) && !slices.ContainsFunc(items, isMisfit)
	case "bool":
		return value.IsBool()
	case "String":
		return value.Type == gjson.String
	}
	bits, _ := strconv.Atoi(t.Name[1:]) // the rest are numbers, such as u16
	var err error
	switch {
	case t.Name[0] == 'u':
		_, err = strconv.ParseUint(value.Raw, 10, bits)
	case t.Name[0] == 'i':
		_, err = strconv.ParseInt(value.Raw, 10, bits)
	case value.Type != gjson.Null: // NaN is written as null
		_, err = strconv.ParseFloat(value.Raw, bits)
	}
	return err == nil
}

// IsNumber reports whether a field's type is an integer or a float.
func IsNumber(text string) bool { return slices.Contains(numbers, text) }

// RustType is the field's type in one spelling, or as it is written if it is none that a design may have.
func (f Field) RustType() string {
	if t, err := ParseType(f.Type); err == nil {
		return t.String()
	}
	return f.Type
}
