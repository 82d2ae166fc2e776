package health

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/jsondiff"
	"aimpipe/internal/rows"
	"aimpipe/internal/sample"
)

// ValuesToBeSure is how many values of a record it takes to tell a sensor's readings from a setting's changes.
const ValuesToBeSure = 32

func (r *recordEvidence) isFixed() bool {
	return slices.ContainsFunc(r.rules, func(rule *expect.Rule) bool { return rule.Fixed })
}

// lastValueOf returns nil if the record's last value is unknown, and null for a fixed record that is known to be empty.
func (t *Timeline) lastValueOf(r *recordEvidence) json.RawMessage {
	if r.value != nil {
		return r.value
	}
	return t.saved.Fixed[r.key]
}

// emptyAt returns when a fixed record counts as empty if its held value has still not come, or zero.
func (r *recordEvidence) emptyAt() time.Time {
	if r.hasKnownValue || r.entry.Buffer != aimx.SingleLatest || !r.seesEveryValue() || !r.isFixed() {
		return time.Time{}
	}
	if r.hasCounters() && r.entry.Counters.Produced > 0 || !r.entry.LastUpdate.IsZero() {
		return time.Time{}
	}
	return r.gapEnd.Add(heldValueDelay)
}

// noteIfEmpty tells of a fixed record that has lost its value, and makes the first value of an empty one a change.
func (t *Timeline) noteIfEmpty(r *recordEvidence, now time.Time) {
	if !hasCome(r.emptyAt(), now) {
		return
	}
	if before := t.lastValueOf(r); before != nil {
		// Only a restart empties a record. After a hang, its value is just not sent again.
		if !r.valueAt.Before(t.restartedAt) {
			return
		}
		t.tellChanges(r, changesBetween(before, orNull(nil), now), t.restartedAt)
	}
	r.value = nil
	if t.saved.Fixed == nil {
		t.saved.Fixed = map[string]json.RawMessage{}
	}
	t.saved.Fixed[r.key] = orNull(nil)
}

// noteChanges tells of each field that a new value changes, unless the record is a steady reading.
func (t *Timeline) noteChanges(r *recordEvidence, event sample.Event) {
	isFixed := r.isFixed()
	if r.rhythm.givesReadings() && !isFixed {
		return
	}
	before := t.lastValueOf(r)
	if before == nil || bytes.Equal(before, event.Data) {
		return
	}
	// A sensor's first readings cannot be told from a setting's changes yet, and an event cannot be taken back.
	stoodFor := event.At.Sub(r.valueAt)
	looksLikeSetting := r.entry.Writable && r.origin != "source" || r.origin == "passive" && stoodFor > shortWait || stoodFor > shortestRest
	mayBeSensor := !looksLikeSetting && r.rhythm.values < ValuesToBeSure
	skipsNumbers := mayBeSensor && !isFixed && !t.withHindsight
	changes := slices.DeleteFunc(changesBetween(before, event.Data, event.At), func(c jsondiff.Change) bool {
		return skipsNumbers && gjson.ParseBytes(c.To).Type == gjson.Number
	})
	// A table that is loaded anew is one change, and not one for each of its cells.
	const mostFields = 10
	if len(changes) > mostFields {
		changes = []jsondiff.Change{{From: before, To: event.Data}}
	}
	t.tellChanges(r, changes, event.At)
}

func (t *Timeline) tellChanges(r *recordEvidence, changes []jsondiff.Change, at time.Time) {
	for _, change := range changes {
		told := TimelineEvent{At: TimeOf(at), Kind: KindChanged, RecordKey: r.key, Field: cmp.Or(change.Path, rows.Scalar),
			From: orNull(change.From), To: orNull(change.To)}
		told.Message = fmt.Sprintf("%s changed from %s to %s", told.Field, fault.Preview(string(told.From)), fault.Preview(string(told.To)))
		for _, rule := range r.rules {
			if rule.Fixed && severityOf(rule) > told.Severity {
				told.Fixed = true
				told.Severity = severityOf(rule)
				told.Message = withOwnMessage(rule, told.Message)
			}
		}
		t.emit(told)
	}
}

// changesBetween compares a value of that time with the one before it, apart from their timestamps.
func changesBetween(before, value []byte, at time.Time) []jsondiff.Change {
	changes := jsondiff.Between(gjson.ParseBytes(before), gjson.ParseBytes(value))
	return slices.DeleteFunc(changes, func(c jsondiff.Change) bool { return isTimestamp(gjson.ParseBytes(c.To), at) })
}

func orNull(value json.RawMessage) json.RawMessage {
	if len(value) == 0 {
		return json.RawMessage("null")
	}
	return value
}

// isTimestamp reports whether a field only says when its value was made, in RFC 3339 or in some unit of Unix time.
func isTimestamp(field gjson.Result, at time.Time) bool {
	const tolerance = time.Minute
	if field.Type == gjson.String {
		stamp, err := time.Parse(time.RFC3339, field.Str)
		return err == nil && at.Sub(stamp).Abs() < tolerance
	}
	return slices.ContainsFunc([]float64{1, 1e3, 1e6, 1e9}, func(perSecond float64) bool {
		return field.Type == gjson.Number && math.Abs(field.Num/perSecond-float64(at.Unix())) < tolerance.Seconds()
	})
}
