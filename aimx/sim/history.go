package sim

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
)

// historyLimit bounds the values kept under one name, as a demo may run for days.
const historyLimit = 50_000

type storedValue struct {
	record *record
	value  json.RawMessage
	millis uint64
}

func (in *Instance) store(r *record, value json.RawMessage) {
	values := append(in.history[r.Persist], storedValue{r, value, uint64(in.clock.time().UnixMilli())})
	in.history[r.Persist] = values[max(len(values)-historyLimit, 0):]
}

// search returns the newest values of each matching name: by name, newest first.
func (in *Instance) search(params object, matches func(name string) bool) []storedValue {
	limit, _ := params.number("limit", 1)
	start, _ := params.number("start", 0)
	end, _ := params.number("end", math.MaxUint64)
	var found []storedValue
	for _, name := range slices.Sorted(maps.Keys(in.history)) {
		if !matches(name) {
			continue
		}
		left := limit
		for _, stored := range slices.Backward(in.history[name]) {
			if left == 0 || stored.millis < start {
				break
			}
			if stored.millis <= end {
				stored.value = stored.record.show(stored.value, viaTree)
				found = append(found, stored)
				left--
			}
		}
	}
	return found
}

func (in *Instance) query(params object) (any, *fault) {
	if in.config.NoPersistence {
		return nil, refuse("not_configured", "internal", "Persistence not configured. Call .with_persistence() on the builder.")
	}
	pattern, named := params.text("name")
	if in.legacy() {
		return legacyRows(in.search(params, func(name string) bool { return !named || globMatches(pattern, name) })), nil
	}
	return taggedRows(in.search(params, func(name string) bool { return !named || topicMatches(pattern, name) })), nil
}

func legacyRows(found []storedValue) any {
	type row struct {
		Record   string          `json:"record"`
		StoredAt uint64          `json:"stored_at"`
		Value    json.RawMessage `json:"value"`
	}
	rows := make([]row, len(found))
	for i, stored := range found {
		rows[i] = row{stored.record.Persist, stored.millis, stored.value}
	}
	return struct {
		Count  int   `json:"count"`
		Values []row `json:"values"`
	}{len(rows), rows}
}

func taggedRows(found []storedValue) any {
	type row struct {
		Payload json.RawMessage `json:"payload"`
		Topic   string          `json:"topic"`
		Millis  uint64          `json:"ts"`
	}
	rows := make([]row, len(found))
	for i, stored := range found {
		rows[i] = row{stored.value, stored.record.Persist, stored.millis}
	}
	// As in AimDB, values of one millisecond stay newest first.
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.Millis, b.Millis) })
	return struct {
		Records []row `json:"records"`
		Total   int   `json:"total"`
	}{rows, len(rows)}
}
