package sim

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
)

// stringType is how a record of a bare String is listed.
const stringType = "alloc::string::String"

// style is one of the two ways in which AimDB writes a typed value.
type style bool

const (
	// direct keeps the struct's field order, and writes an f32 short.
	direct style = false
	// viaTree goes through serde_json::Value, which sorts keys and widens an f32.
	viaTree style = true
)

// accept reads JSON into the record's type, and returns nil if it does not fit.
func (r *runningRecord) accept(value json.RawMessage) json.RawMessage {
	return reshape(r.Type, r.Fields, value, direct)
}

// show writes a stored value. One from a Value function that does not fit goes as it is.
func (r *runningRecord) show(held stamped, how style) stamped {
	if shown := reshape(r.Type, r.Fields, held.Value, how); shown != nil {
		held.Value = shown
	}
	return held
}

// reshape does what deserializing into a Rust type and serializing again does.
// A nil value is a missing field; a nil result is a refusal.
func reshape(rustType string, fields []Field, value json.RawMessage, how style) json.RawMessage {
	if inner, ok := typeArgument(rustType, "Option"); ok {
		if value == nil || isNull(value) {
			return json.RawMessage("null")
		}
		return reshape(inner, fields, value, how)
	}
	if value == nil {
		return nil
	}
	if inner, ok := typeArgument(rustType, "Vec"); ok {
		return reshapeList(inner, fields, value, how)
	}
	if len(fields) > 0 {
		return reshapeStruct(fields, value, how)
	}
	var err error
	switch rustType {
	case "f32", "f64":
		return reshapeFloat(rustType, value, how)
	case "bool":
		if string(value) != "true" && string(value) != "false" {
			return nil
		}
	case "String", stringType:
		if value[0] != '"' {
			return nil
		}
	case "u8", "u16", "u32", "u64":
		_, err = strconv.ParseUint(string(value), 10, bitSize(rustType))
	case "i8", "i16", "i32", "i64":
		_, err = strconv.ParseInt(string(value), 10, bitSize(rustType))
	}
	if err != nil {
		return nil
	}
	return value
}

func typeArgument(rustType, generic string) (string, bool) {
	inner, ok := strings.CutPrefix(rustType, generic+"<")
	return strings.TrimSuffix(inner, ">"), ok
}

func bitSize(numberType string) int {
	size, _ := strconv.Atoi(numberType[1:])
	return size
}

func reshapeFloat(rustType string, value json.RawMessage, how style) json.RawMessage {
	number, err := strconv.ParseFloat(string(value), 64)
	if err != nil {
		return nil
	}
	if rustType == "f32" {
		number = float64(float32(number))
	}
	if math.IsInf(number, 0) {
		return json.RawMessage("null")
	}
	text := encode(number)
	if rustType == "f32" && how == direct {
		text = encode(float32(number))
	}
	if !bytes.ContainsAny(text, ".e") {
		text = append(text, ".0"...)
	}
	return text
}

func reshapeList(itemType string, fields []Field, value json.RawMessage, how style) json.RawMessage {
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil || items == nil {
		return nil
	}
	for i, item := range items {
		items[i] = reshape(itemType, fields, item, how)
		if items[i] == nil {
			return nil
		}
	}
	return encode(items)
}

func reshapeStruct(fields []Field, value json.RawMessage, how style) json.RawMessage {
	members := parseObject(value)
	if members == nil {
		return nil
	}
	if how == viaTree {
		fields = slices.SortedFunc(slices.Values(fields), func(a, b Field) int { return strings.Compare(a.Name, b.Name) })
	}
	out := []byte{'{'}
	for _, field := range fields {
		member := reshape(field.Type, field.Fields, members[field.Name], how)
		if member == nil {
			return nil
		}
		out = append(append(out, encode(field.Name)...), ':')
		out = append(append(out, member...), ',')
	}
	out[len(out)-1] = '}'
	return out
}
