// Package jsondiff lists where two JSON values differ.
package jsondiff

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
)

// Change is one difference. From is left out of an addition and To of a removal, since null is a value.
type Change struct {
	Path string          `json:"path" doc:"Keys and indexes joined by dots; empty for the value as a whole."`
	From json.RawMessage `json:"from,omitempty"`
	To   json.RawMessage `json:"to,omitempty"`
}

// Between compares by value, so key order and the spelling of a number do not count.
func Between(a, b gjson.Result) []Change { return Where(a, b, rawjson.Equal) }

// Where is like Between, with same deciding for two values that are not both objects or both lists.
// It also gets the side that is missing, as a result that does not exist.
func Where(a, b gjson.Result, same func(a, b gjson.Result) bool) []Change {
	d := differ{same: same, changes: []Change{}}
	d.walk(nil, a, b)
	return d.changes
}

// SameAsF32 is like rawjson.Equal, but b may be a in 32 bits, or the short spelling of a 32-bit a.
// AimDB prints one such value as 21.3 or as 21.299999237060547, depending on the method.
func SameAsF32(a, b gjson.Result) bool {
	if a.Type == gjson.Number && b.Type == gjson.Number && !rawjson.IsInteger(b.Raw) && math.Abs(a.Num) <= math.MaxFloat32 {
		narrow := float64(float32(a.Num))
		short, _ := strconv.ParseFloat(strconv.FormatFloat(narrow, 'g', -1, 32), 64)
		if b.Num == narrow || a.Num == narrow && b.Num == short {
			return true
		}
	}
	return rawjson.Equal(a, b)
}

// Written lists what a write changed, given what the instance read back. Two spellings of a 32-bit
// float are one value only in a field that has shown its width, by not keeping the number as it was sent.
func Written(old, sent, echo gjson.Result) []Change {
	narrowed := map[string]bool{}
	for _, change := range Between(sent, echo) {
		narrowed[change.Path] = true
	}
	return slices.DeleteFunc(Between(old, echo), func(c Change) bool {
		return narrowed[c.Path] && SameAsF32(gjson.ParseBytes(c.From), gjson.ParseBytes(c.To))
	})
}

type differ struct {
	same    func(a, b gjson.Result) bool
	changes []Change
}

func (d *differ) walk(path []byte, a, b gjson.Result) {
	within := func(name string) []byte {
		if len(path) == 0 {
			return append(path, name...)
		}
		return append(append(path, '.'), name...)
	}
	if a.Raw == b.Raw {
		return
	}
	switch {
	case a.IsObject() && b.IsObject():
		from, to := a.Map(), b.Map()
		for _, name := range rawjson.Names(a, b) {
			d.walk(within(name), from[name], to[name])
		}
	case a.IsArray() && b.IsArray():
		from, to := a.Array(), b.Array()
		for i := range max(len(from), len(to)) {
			d.walk(within(strconv.Itoa(i)), at(from, i), at(to, i))
		}
	case !d.same(a, b):
		d.changes = append(d.changes, Change{string(path), json.RawMessage(a.Raw), json.RawMessage(b.Raw)})
	}
}

func at(list []gjson.Result, i int) gjson.Result {
	if i < len(list) {
		return list[i]
	}
	return gjson.Result{}
}
