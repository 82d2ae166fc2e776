package timeops

import (
	"cmp"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/series"
	"aimpipe/internal/timespec"
)

// The param by names a field, or a part of the local time. Each group has a label, which is its value of that as JSON.

// chooseGrouping looks at the first row. If that has no field by the name in by, the name may mean something else.
func (t *statsTable) chooseGrouping(first *row) {
	if t.by == nil || !t.pass.Timed {
		return
	}
	if value, _ := t.by.valueIn(first); value.Exists() { // Taking the row reports the error.
		return
	}
	t.byClock = clockGroupings[t.by.Name]
	// The rows of a result are by record and by instance anyway.
	if t.byClock != nil || t.by.Name == "record_key" && t.pass.Keyed || t.by.Name == "instance" && first.Record.Instance != "" {
		t.by = nil
	}
}

// updateLabels gives each record the label that applies to it from a moment on. If fields are named, a record
// that lacks the one in by borrows the label of the record that has it, as for a temperature by a machine's mode.
func (t *statsTable) updateLabels(at series.Time, changes []change) {
	for i := range changes {
		own, instance := t.state(changes[i].Record), changes[i].Record.Instance
		value, err := t.by.valueIn(changes[i].row)
		t.pass.fail(err)
		own.hasBy = own.hasBy || value.Exists()
		label := groupLabel(value)
		if !own.hasBy {
			label = cmp.Or(t.lentLabels[instance], label)
		}
		t.setLabel(own, at, label)
		if !own.hasBy || t.fields.Named == nil || !t.pass.Timed {
			continue
		}
		if changes[i].kind == lapsed {
			label = "null"
		}
		t.lendLabel(instance, at, label)
	}
}

func (t *statsTable) lendLabel(instance string, at series.Time, label string) {
	if t.lentLabels[instance] == label {
		return
	}
	t.lentLabels[instance] = label
	for _, state := range t.states {
		if !state.hasBy && state.record.Instance == instance {
			t.setLabel(state, at, label)
		}
	}
}

func (t *statsTable) setLabel(state *recordState, at series.Time, label string) {
	if label == state.label {
		return
	}
	t.book(state, at)
	state.label = label
	for _, c := range t.tracks.of(state.record) {
		c.data.current = nil
	}
}

// groupLabel has one spelling for each number.
func groupLabel(value gjson.Result) string {
	if value.Type == gjson.Number {
		return label(value)
	}
	return cmp.Or(value.Raw, "null")
}

// requireOneLender fails if a record has borrowed its labels from several.
func (t *statsTable) requireOneLender(borrower *recordState) error {
	if borrower.hasBy || t.lentLabels[borrower.record.Instance] == "" {
		return nil
	}
	var keys []string
	for _, state := range t.states {
		if state.hasBy && state.record.Instance == borrower.record.Instance {
			keys = append(keys, state.record.Key)
		}
	}
	if len(keys) < 2 {
		return nil
	}
	return fault.Invalid("by: %s fits several records (%s), so it does not say how to group %s", t.by.Name, fault.Join(keys, namesInNote), borrower.record.Key).
		WithHint("name one by its key, as in %s:%s, or give fewer records", keys[0], t.by.Name)
}

// A clockGrouping groups by the hour of the day or the day of the week, on the plant's clocks.
type clockGrouping struct {
	unit timespec.Every
	// groupOf returns the label of a local time as JSON, and its rank among the labels.
	groupOf func(local time.Time) (label string, rank int)
}

var clockGroupings = map[string]*clockGrouping{
	"hour": {timespec.Hourly, func(t time.Time) (string, int) { return strconv.Itoa(t.Hour()), t.Hour() }},
	"weekday": {timespec.Daily, func(t time.Time) (string, int) {
		sinceMonday := (int(t.Weekday()) + 6) % 7
		return rawjson.Quote(t.Weekday().String()), sinceMonday
	}},
}

// narrowToClock ends the cursor's stretch with the hour or the day in which it starts.
func (t *statsTable) narrowToClock() {
	start := t.cursor.start.UTC().In(t.pass.Calendar.LocalZone())
	t.cursor.clock, t.cursor.clockRank = t.byClock.groupOf(start)
	for edge := range t.pass.Calendar.Edges(t.byClock.unit, start) {
		if edge.After(start) {
			t.cursor.end = min(t.cursor.end, series.At(edge))
			return
		}
	}
}
