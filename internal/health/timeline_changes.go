package health

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
	"aimpipe/internal/sample"
)

func (r *recordEvidence) isFixed() bool {
	return slices.ContainsFunc(r.rules, func(rule *expect.Rule) bool { return rule.Fixed })
}

// noteChanges tells of each field that a new value changes, unless the record is a steady reading.
func (t *Timeline) noteChanges(r *recordEvidence, event sample.Event) {
	isFixed := r.isFixed()
	if r.rhythm.isSteady() && !isFixed {
		return
	}
	before := r.value
	if before == nil {
		before = t.saved.Fixed[r.key]
	}
	if before == nil || bytes.Equal(before, event.Data) {
		return
	}
	// A sensor's first readings cannot be told from a setting's changes yet, and an event cannot be taken back.
	const valuesToBeSure = 32
	stoodFor := event.At.Sub(r.valueAt)
	looksLikeSetting := r.entry.Writable && r.origin != "source" || r.origin == "passive" && stoodFor > shortWait || stoodFor > shortestRest
	mayBeSensor := !looksLikeSetting && r.rhythm.values < valuesToBeSure
	skipsNumbers := mayBeSensor && !isFixed && !t.withHindsight
	for _, change := range changesBetween("", gjson.ParseBytes(before), gjson.ParseBytes(event.Data)) {
		if isTimestamp(change.to, event.At) || skipsNumbers && change.to.Type == gjson.Number {
			continue
		}
		told := TimelineEvent{At: TimeOf(event.At), Kind: KindChanged, RecordKey: r.key, Field: change.field,
			From: jsonOf(change.from), To: jsonOf(change.to)}
		told.Message = fmt.Sprintf("%s changed from %s to %s", change.field, fault.Preview(string(told.From)), fault.Preview(string(told.To)))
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

// change is a field that differs between two values. A field that one of them lacks does not exist there.
type change struct {
	field    string
	from, to gjson.Result
}

// changesBetween goes down into objects, and takes a list as a whole.
func changesBetween(path string, from, to gjson.Result) (changes []change) {
	if !from.IsObject() || !to.IsObject() {
		if from.Exists() == to.Exists() && rawjson.Equal(from, to) {
			return nil
		}
		if path == "" {
			path = rows.Scalar
		}
		return []change{{path, from, to}}
	}
	if path != "" {
		path += "."
	}
	before := from.Map()
	for name, value := range to.All() {
		changes = append(changes, changesBetween(path+rows.Spell(name.Str), before[name.Str], value)...)
		delete(before, name.Str)
	}
	for name, value := range from.All() {
		if _, isGone := before[name.Str]; isGone {
			changes = append(changes, changesBetween(path+rows.Spell(name.Str), value, gjson.Result{})...)
		}
	}
	return changes
}

func jsonOf(value gjson.Result) json.RawMessage {
	if !value.Exists() {
		return json.RawMessage("null")
	}
	return json.RawMessage(value.Raw)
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
