package sim

import (
	"encoding/json"
	"strconv"

	"aimpipe/internal/rawjson"
)

// object is a JSON object read as serde reads it: names match in case, and types are strict.
type object map[string]json.RawMessage

// parseObject returns nil for anything but an object.
func parseObject(raw []byte) object {
	var o object
	if json.Unmarshal(raw, &o) != nil {
		return nil
	}
	return o
}

// has reports whether the member is there and not null.
func (o object) has(name string) bool { return o[name] != nil && !isNull(o[name]) }

func (o object) text(name string) (text string, ok bool) {
	ok = o.has(name) && json.Unmarshal(o[name], &text) == nil
	return text, ok
}

// number returns an unsigned member, or fallback if it is anything else.
func (o object) number(name string, fallback uint64) (number uint64, ok bool) {
	number, err := strconv.ParseUint(string(o[name]), 10, 64)
	if err != nil {
		return fallback, false
	}
	return number, true
}

func isNull(raw json.RawMessage) bool { return string(raw) == "null" }

// encode leaves <, > and & alone, as serde does.
func encode(value any) []byte {
	text, err := rawjson.Marshal(value)
	if err != nil {
		panic("sim: a Value function returned invalid JSON: " + err.Error())
	}
	return []byte(text)
}
