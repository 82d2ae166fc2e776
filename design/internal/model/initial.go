package model

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
)

// unfit is what [Literal] gives for a value that no field can hold. It is TOML, so that a proposal can
// still show its diff, and it is no JSON, so that validation finds it.
const unfit = "nan"

// Literal spells one field of an initial value, which may come from TOML or from JSON. The two formats
// write numbers, booleans and lists alike, so quote decides which of them the result is.
func Literal(value any, quote func(string) string) string {
	switch value := value.(type) {
	case string:
		return quote(value)
	case bool:
		return strconv.FormatBool(value)
	case int64:
		return strconv.FormatInt(value, 10)
	case float64:
		return floatLiteral(value)
	case json.Number:
		if whole, err := value.Int64(); err == nil {
			return Literal(whole, quote)
		}
		number, _ := value.Float64() // one that is too large becomes infinite
		return floatLiteral(number)
	case []any:
		items := make([]string, len(value))
		for i, item := range value {
			items[i] = Literal(item, quote)
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	return unfit
}

func floatLiteral(number float64) string {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return unfit
	}
	text := strconv.FormatFloat(number, 'g', -1, 64)
	if !strings.ContainsAny(text, ".e") {
		text += ".0" // or it would read back as an integer
	}
	return text
}

func jsonString(text string) string {
	quoted, _ := json.Marshal(text) // any string can be encoded
	return string(quoted)
}

// InitialOf is the JSON of one field's initial value, or "" if the record gives it none.
func (r Record) InitialOf(f Field) string {
	if r.Initial[f.JSONName()] == nil {
		return ""
	}
	return Literal(r.Initial[f.JSONName()], jsonString)
}

// InitialJSON is the record's value at the start, or "" if it has none.
func (r Record) InitialJSON() string {
	if r.Initial == nil {
		return ""
	}
	var members []string
	for _, f := range r.Fields {
		if value := r.InitialOf(f); value != "" {
			members = append(members, jsonString(f.JSONName())+": "+value)
		}
	}
	return "{" + strings.Join(members, ", ") + "}"
}
