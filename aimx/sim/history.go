package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"strings"
	"time"
)

// historyLimit bounds the values kept under one name, as a demo may run for days.
const historyLimit = 50_000

// A query walks the whole index, whatever it asks for, and ranks each row in its span whose
// name starts as its pattern does. These are an optimized SQLite's times for a row.
const (
	walkCost = 80 * time.Nanosecond
	rankCost = 1300 * time.Nanosecond
)

type storedValue struct {
	name   string
	record *runningRecord
	value  json.RawMessage
	millis uint64
}

func (in *Instance) store(from *reader, value json.RawMessage) {
	r := from.record
	if !r.hasComputedHistory() {
		values := append(in.history[r.Persist], storedValue{r.Persist, r, value, uint64(in.clock.time().UnixMilli())})
		in.history[r.Persist] = values[max(len(values)-historyLimit, 0):]
	}
	r.tally.Stored++
	r.tally.Holes = max(int(from.position)-r.tally.Stored, 0)
}

// storageWait is how long the queries under way keep storage busy.
func (in *Instance) storageWait() time.Duration { return max(in.storageFree-in.clock.now, 0) }

// archivedAt is the time of the archive's value n.
func (in *Instance) archivedAt(n int) uint64 {
	archive := in.config.Archive
	age := int64(archive.Rows-n) * archive.Span.Milliseconds() / int64(archive.Rows)
	return uint64(in.clock.start.UnixMilli() - 1 - age)
}

// archivedIn returns the numbers of the archive's first and last values in a span.
func (in *Instance) archivedIn(start, end uint64) (first, last int) {
	rows := in.config.Archive.Rows
	first = 1 + sort.Search(rows, func(i int) bool { return in.archivedAt(i+1) >= start })
	last = sort.Search(rows, func(i int) bool { return in.archivedAt(i+1) > end })
	return first, last
}

// newest returns a name's newest values in a span, newest first.
func (in *Instance) newest(name string, start, end, limit uint64) []storedValue {
	if r := in.computed[name]; r != nil {
		return in.newestComputed(r, start, end, limit)
	}
	var found []storedValue
	for _, stored := range slices.Backward(in.history[name]) {
		if uint64(len(found)) == limit || stored.millis < start {
			break
		}
		if stored.millis <= end {
			stored.value = stored.record.show(stamped{Value: stored.value}, viaTree).Value
			found = append(found, stored)
		}
	}
	if slices.Contains(in.config.Archive.Names, name) {
		first, last := in.archivedIn(start, end)
		for n := last; n >= first && uint64(len(found)) < limit; n-- {
			found = append(found, storedValue{name: name, value: fmt.Appendf(nil, `{"n":%d}`, n), millis: in.archivedAt(n)})
		}
	}
	return found
}

// occupyStorage queues a query, and returns how long it takes with its wait.
func (in *Instance) occupyStorage(pattern string, start, end uint64) time.Duration {
	prefix := pattern[:strings.IndexAny(pattern+"*", "*#")]
	first, last := in.archivedIn(start, end)
	took := in.storageWait()
	for _, name := range in.config.Archive.Names {
		took += time.Duration(in.config.Archive.Rows) * walkCost
		if strings.HasPrefix(name, prefix) {
			took += time.Duration(max(last-first+1, 0)) * rankCost
		}
	}
	in.storageFree = in.clock.now + took
	in.view.Queries++
	in.view.LongestQuery = max(in.view.LongestQuery, took)
	return took
}

func (s *session) query(params object) (any, *refusal) {
	in := s.in
	if in.config.NoPersistence && in.isLatestForm() {
		return nil, noMethod("record.query")
	}
	if in.config.NoPersistence {
		return nil, refuse("not_configured", "internal", "Persistence not configured. Call .with_persistence() on the builder.")
	}
	pattern, named := params.text("name")
	limit, _ := params.number("limit", 1)
	start, _ := params.number("start", 0)
	end, _ := params.number("end", math.MaxUint64)
	s.replyAt = time.Now().Add(in.occupyStorage(pattern, start, end))
	matches, rows := topicMatches, in.taggedRows
	if in.isLegacy() {
		matches, rows = globMatches, legacyRows
	}
	var found []storedValue
	for _, name := range slices.Sorted(maps.Keys(in.history)) {
		if !named || matches(pattern, name) {
			found = append(found, in.newest(name, start, end, limit)...)
		}
	}
	return rows(found), nil
}

func legacyRows(found []storedValue) any {
	type row struct {
		Record   string          `json:"record"`
		StoredAt uint64          `json:"stored_at"`
		Value    json.RawMessage `json:"value"`
	}
	rows := make([]row, len(found))
	for i, stored := range found {
		rows[i] = row{stored.name, stored.millis, stored.value}
	}
	return map[string]any{"count": len(rows), "values": rows}
}

func (in *Instance) taggedRows(found []storedValue) any {
	type row struct {
		Payload json.RawMessage `json:"payload"`
		Topic   string          `json:"topic"`
		Millis  uint64          `json:"ts"`
	}
	rows := make([]row, len(found))
	for i, stored := range found {
		rows[i] = row{stored.value, stored.name, stored.millis}
	}
	// As in AimDB, values of one millisecond stay newest first.
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.Millis, b.Millis) })
	if in.isLatestForm() {
		return map[string]any{"records": rows}
	}
	return map[string]any{"records": rows, "total": len(rows)}
}
