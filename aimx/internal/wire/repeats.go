package wire

import (
	"encoding/json"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
)

// repeats holds the current values that a wildcard began with. On AimX 3.0 each of them comes again as
// an event, unless the instance drops it from the burst, which is no loss. Some servers of 4.0 repeat them too.
type repeats struct {
	first map[string]Update
	// owed is how many repeats may still come.
	owed uint64
	// seen is set once a value has been repeated, which shows that this server does so.
	seen bool
}

// filter returns the update without its value if that is a repeat, and without the part of its loss that was only repeats.
func (r *repeats) filter(update Update) Update {
	if update.FromBefore {
		if r.first == nil {
			r.first = map[string]Update{}
		}
		r.first[update.Key] = update
		r.owed++
		return update
	}
	if r.owed == 0 {
		return update
	}
	first, expected := r.first[update.Key]
	delete(r.first, update.Key)
	if expected && first.Stamp == update.Stamp && SameValue(first.Data, update.Data) {
		update.Data = nil
		r.seen = true
	}
	if r.seen || !update.Stamp.Known {
		dropped := min(update.LostBefore, r.owed)
		update.LostBefore -= dropped
		r.owed -= dropped
	}
	if expected && r.owed > 0 {
		r.owed--
	}
	if r.owed == 0 {
		r.first = nil
	}
	return update
}

// SameValue compares two values as AimDB prints them. It has two ways of printing, one of which
// sorts an object's members and widens a 32-bit float.
func SameValue(a, b json.RawMessage) bool {
	return rawjson.EqualBy(gjson.ParseBytes(a), gjson.ParseBytes(b), func(x, y gjson.Result) bool {
		areFloats := x.Type == gjson.Number && y.Type == gjson.Number && !rawjson.IsInteger(x.Raw)
		isWidened := float64(float32(x.Num)) == y.Num || float64(float32(y.Num)) == x.Num
		return areFloats && isWidened || rawjson.Equal(x, y)
	})
}
