package timeops

import (
	"math"
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/series"
)

// A trace is the shape of one field over time, in which a boolean is 0 or 1.
type trace struct {
	series.Trace
	// index is its place among the traces, in order of appearance.
	index int
	// samples is how many numbers came in the span.
	samples   int
	isBoolean bool
	other     gjson.Result // the latest value that is no number

	// number is the field's latest value if hasNumber is set. It is in force since since, unless that is [series.Forever].
	number    series.Number
	hasNumber bool
	since     series.Time
	// isDrawn is set if the trace has a cell for the value in force.
	isDrawn bool
}

// A tracer reads the traces of some fields.
type tracer struct {
	pass     *readPass
	fields   *fieldSet
	traces   columns[trace]
	ofRecord map[*seenRecord][]*trace
	// pairing is nil unless the op correlates.
	pairing *series.Pairing
}

func newTracer(r *readPass, names nameList) *tracer {
	return &tracer{pass: r, fields: newFieldSet(names), ofRecord: map[*seenRecord][]*trace{}}
}

// readHeld returns the traces of the fields that held a number. A value holds until the next.
func (t *tracer) readHeld() ([]*column[trace], error) {
	if err := t.pass.TrackHeld(t.takeMoment); err != nil {
		return nil, err
	}
	for _, c := range t.traces.all {
		t.endHold(c.record, &c.data, t.pass.HeldUntil)
	}
	return t.results()
}

func (t *tracer) takeMoment(at series.Time, changes []change) error {
	if t.pass.ExcludesEnd && at >= t.pass.Asked.End {
		return nil
	}
	for i := range changes {
		next := &changes[i]
		if next.kind == sampled || next.kind == carried {
			if err := t.takeSample(next); err != nil {
				return err
			}
			continue
		}
		for _, tr := range t.ofRecord[next.Record] {
			if next.kind == lapsed {
				t.endHold(next.Record, tr, at)
			} else if tr.hasNumber {
				tr.since, tr.isDrawn = at, false
			}
		}
	}
	return nil
}

func (t *tracer) takeSample(next *change) error {
	for _, tr := range t.ofRecord[next.Record] {
		tr.hasNumber = false // The new value may lack the field.
	}
	err := t.fields.Each(next.row, func(name string, value gjson.Result) error { return t.takeValue(next, name, value) })
	for _, tr := range t.ofRecord[next.Record] {
		if !tr.hasNumber {
			t.endHold(next.Record, tr, next.At)
		}
	}
	return err
}

func (t *tracer) takeValue(next *change, name string, value gjson.Result) error {
	const traceBytes = 768
	c, isNew, err := t.traces.at(t.pass.Call, place{next.Record, name}, traceBytes)
	if err != nil {
		return err
	}
	tr := &c.data
	if isNew {
		tr.index, tr.since = len(t.traces.all)-1, series.Forever
		t.ofRecord[next.Record] = append(t.ofRecord[next.Record], tr)
	}
	number, ok := numberOrBoolean(value)
	if !ok {
		tr.other = value
		return nil
	}
	room := cap(tr.Cells)
	t.drawHeld(next.Record, tr, next.At)
	tr.number = number
	tr.hasNumber = true
	tr.isBoolean = value.IsBool()
	tr.since, tr.isDrawn = next.At, next.kind == sampled
	if next.kind == carried {
		return nil
	}
	tr.samples++
	tr.Add(series.Point{At: next.At, Number: number}, t.cellsPerTrace())
	if t.pairing != nil {
		t.pairing.Add(tr.index, next.At, number.Value)
	}
	return t.pass.Call.Hold((cap(tr.Cells) - room) * series.CellBytes)
}

func (t *tracer) cellsPerTrace() int {
	const inAll, least, most = 1 << 16, 1 << 9, 1 << 14
	return min(max(inAll/len(t.traces.all), least), most)
}

// drawHeld gives the value in force its cell if it has none: it was carried into the span, or outlasted a gap.
func (t *tracer) drawHeld(r *seenRecord, tr *trace, until series.Time) {
	from := max(tr.since, t.pass.Asked.Start)
	if !tr.isDrawn && from < until && t.pass.reportsOnChange(r) {
		tr.Add(series.Point{At: from, Number: tr.number}, t.cellsPerTrace())
		tr.isDrawn = true
	}
}

// endHold says that a trace's value is unknown from a time on.
func (t *tracer) endHold(r *seenRecord, tr *trace, at series.Time) {
	if tr.since == series.Forever {
		return
	}
	t.drawHeld(r, tr, at)
	if tr.isDrawn && at > tr.since && t.pass.reportsOnChange(r) {
		tr.Add(series.Point{At: at, Number: tr.number}, t.cellsPerTrace())
	}
	tr.Break()
	tr.since = series.Forever
	if t.pairing != nil {
		t.pairing.Interrupt(tr.index)
	}
}

func (t *tracer) results() (numeric []*column[trace], err error) {
	if err := t.fields.Unseen(); err != nil {
		return nil, err
	}
	t.traces.sort(t.fields)
	var blank, blurred []string
	for _, c := range t.traces.all {
		if c.data.Count > 0 {
			numeric = append(numeric, c)
		}
		if c.data.Blurred() && (t.fields.Named != nil || !c.data.Course.OnlyRises()) {
			blurred = append(blurred, c.name())
		}
		if c.data.Count > 0 || c.record.Count == 0 {
			continue
		}
		if t.fields.Named != nil && (!t.pass.Keyed || c.data.other.Type != gjson.Null) {
			return nil, t.fields.NoNumbers(c.field, c.data.other)
		}
		if c.data.other.Type == gjson.Null || c.data.other.Type == gjson.Number {
			blank = append(blank, c.name())
		}
	}
	if len(numeric) == 0 && len(t.fields.examples) > 0 && t.pass.Count > 0 {
		return nil, t.fields.NoNumbers("", gjson.Result{})
	}
	if blank != nil {
		t.pass.Call.Note("left out as always null, or over %g in size: %s", series.MaxValue, fault.Join(blank, 6))
	}
	if blurred != nil {
		t.pass.Call.Note("%s varies only past its 14th digit, which this op cannot see; stats is exact", fault.Join(blurred, 6))
	}
	return numeric, nil
}

func numberOrBoolean(value gjson.Result) (series.Number, bool) {
	switch value.Type {
	case gjson.True:
		return series.NumberOf("1", 1), true
	case gjson.False:
		return series.NumberOf("0", 0), true
	}
	number, ok := numberIn(value)
	return number, ok && math.Abs(number.Value) <= series.MaxValue
}

// withoutCounters leaves out the counters and clocks, unless the fields were named.
func withoutCounters(traces []*column[trace], named nameList) (rest []*column[trace], left []string) {
	for _, c := range traces {
		if len(named.All) == 0 && c.data.Course.OnlyRises() {
			left = append(left, c.field)
		} else {
			rest = append(rest, c)
		}
	}
	return rest, left
}

func noteCounters(r *readPass, names []string) {
	if names != nil {
		r.Call.Note("left out as counters or clocks, unless named in field: %s", fault.Join(slices.Compact(slices.Sorted(slices.Values(names))), 8))
	}
}

// noteThinning says what it means for the op that a long span was not kept value by value.
func noteThinning(r *readPass, traces []*column[trace], format string) {
	var slot series.Time
	for _, c := range traces {
		slot = max(slot, c.data.Slot)
	}
	if slot > 0 && r.Timed {
		r.Call.Note(format, formatLength(slot))
	} else if slot > 0 {
		r.Call.Note(format, "few rows")
	}
}
