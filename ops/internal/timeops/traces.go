package timeops

import (
	"math"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/series"
)

// A trace is the shape of one field over time, in which a boolean is 0 or 1.
type trace struct {
	series.Trace
	// samples is how many numbers came in the span.
	samples   int
	isBoolean bool
	other     gjson.Result // the latest value that is no number

	// number is the field's latest value if hasNumber is set. If inForce is set too, it has been in force since since.
	number             series.Number
	hasNumber, inForce bool
	since              series.Time
	// isDrawn is set if the trace has a cell for the value in force.
	isDrawn bool
}

// A tracer reads the traces of some fields.
type tracer struct {
	pass   *readPass
	fields *fieldSet
	traces *columns[trace]
	// mostCells is how many cells a trace may have if there are few traces.
	mostCells int
	// pairing is nil unless the op correlates.
	pairing *series.Pairing
}

func newTracer(r *readPass, names nameList, mostCells int) *tracer {
	fields := newFieldSet(names)
	return &tracer{pass: r, fields: fields, traces: newColumns[trace](r, fields), mostCells: mostCells}
}

// readHeld returns the traces of the fields that held a number, without the counters. A value holds until the next.
func (t *tracer) readHeld() ([]*column[trace], error) {
	earlier, err := t.pass.LookBack(enoughForPace)
	if err != nil {
		return nil, err
	}
	if err := t.pass.TrackChanges(earlier, t.takeMoment); err != nil {
		return nil, err
	}
	for _, c := range t.traces.all {
		t.endHold(c, t.pass.HeldUntil)
	}
	return t.results()
}

func (t *tracer) takeMoment(at series.Time, changes []change) {
	if t.pass.ExcludesEnd && at >= t.pass.Asked.End {
		return
	}
	for i := range changes {
		next := &changes[i]
		if next.kind == sampled || next.kind == carried {
			t.takeSample(next)
		}
		for _, c := range t.traces.of(next.Record) {
			if tr := &c.data; next.kind == lapsed || !tr.hasNumber {
				t.endHold(c, at)
			} else if next.kind == resumed {
				tr.since, tr.inForce, tr.isDrawn = at, true, false
			}
		}
	}
}

func (t *tracer) takeSample(next *change) {
	for _, c := range t.traces.of(next.Record) {
		c.data.hasNumber = false // The new value may lack the field.
	}
	t.pass.fail(t.fields.Each(next.row, func(name string, value gjson.Result) error {
		t.takeValue(next, t.traces.at(place{next.Record, name}), value)
		return t.pass.failure
	}))
}

func (t *tracer) takeValue(next *change, c *column[trace], value gjson.Result) {
	tr := &c.data
	number, ok := numberOrBoolean(value)
	if !ok {
		tr.other = value
		return
	}
	room := cap(tr.Cells)
	t.drawHeld(c, next.At)
	tr.number = number
	tr.hasNumber, tr.inForce = true, true
	tr.isBoolean = value.IsBool()
	tr.since, tr.isDrawn = next.At, next.kind == sampled
	if next.kind == carried {
		return
	}
	tr.samples++
	tr.Add(series.Point{At: next.At, Number: number}, t.cellsPerTrace())
	if t.pairing != nil {
		t.pairing.Add(c.index, next.At, number.Value)
	}
	t.pass.charge((cap(tr.Cells) - room) * series.CellBytes)
}

func (t *tracer) cellsPerTrace() int {
	const inAll, least = 1 << 16, 1 << 9
	return min(max(inAll/len(t.traces.all), least), t.mostCells)
}

// drawHeld gives the value in force its cell if it has none: it was carried into the span, or outlasted a gap.
func (t *tracer) drawHeld(c *column[trace], until series.Time) {
	tr := &c.data
	from := max(tr.since, t.pass.Asked.Start)
	if tr.inForce && !tr.isDrawn && from < until && t.pass.reportsOnChange(c.record) {
		tr.Add(series.Point{At: from, Number: tr.number}, t.cellsPerTrace())
		tr.isDrawn = true
	}
}

// endHold says that a trace's value is unknown from a time on.
func (t *tracer) endHold(c *column[trace], at series.Time) {
	tr := &c.data
	if !tr.inForce {
		return
	}
	t.drawHeld(c, at)
	if tr.isDrawn && at > tr.since && t.pass.reportsOnChange(c.record) {
		tr.Add(series.Point{At: at, Number: tr.number}, t.cellsPerTrace())
	}
	tr.Break()
	tr.inForce = false
	if t.pairing != nil {
		t.pairing.Interrupt(c.index)
	}
}

func (t *tracer) results() (numeric []*column[trace], err error) {
	if err := t.fields.Unseen(); err != nil {
		return nil, err
	}
	t.traces.sort()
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
	numeric = t.traces.withoutCounters(numeric, func(c *column[trace]) bool { return c.data.Course.OnlyRises() })
	t.traces.noteCounters()
	return numeric, nil
}

func numberOrBoolean(value gjson.Result) (series.Number, bool) {
	switch value.Type {
	case gjson.True:
		return series.NumberOf("1", 1), true
	case gjson.False:
		return series.NumberOf("0", 0), true
	}
	number, ok := numberIn(&value)
	return number, ok && math.Abs(number.Value) <= series.MaxValue
}
