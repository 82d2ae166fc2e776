package timeops

import (
	"math"
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/series"
)

// trace is the shape of one field, in which a boolean is 0 or 1.
type trace struct {
	series.Trace
	// holes are the stretches in which the record had values, but no number in this field.
	holes  series.Episodes
	listed []series.Episode
	row    int          // the record's count at the field's last number
	other  gjson.Result // the first value that is no number
}

// All traces together have mostCells, and each from leastCells to ampleCells.
const mostCells, leastCells, ampleCells = 1 << 16, 1 << 9, 1 << 14

// readTraces returns the fields that held a number, and the names of those that held only nulls, or numbers out of range.
func readTraces(s *reading, names nameList) (numeric []*column[trace], blank []string, err error) {
	const traceBytes, mostHoles = 512, 1000
	fields := newFieldSet(names)
	var traces columns[trace]
	ofRecord := map[*record][]*trace{}
	err = s.Read(func(row row) error {
		err := fields.Each(row, func(name string, value gjson.Result) error {
			c, isNew, err := traces.at(s.Call, place{record: row.Record, field: name}, traceBytes)
			if err != nil {
				return err
			}
			t := &c.of
			if isNew {
				t.holes = series.Episodes{Join: -1, Keep: mostHoles}
				ofRecord[row.Record] = append(ofRecord[row.Record], t)
				if row.Record.Count > 1 { // The record's earlier values lacked the field.
					t.holes.Add(row.Record.Covered.Start, true)
				}
			}
			number, ok := numberOrBoolean(value)
			if !ok {
				t.other = value
				return nil
			}
			room := cap(t.Cells)
			t.Add(series.Point{At: row.At, Number: number}, min(max(mostCells/len(traces.all), leastCells), ampleCells))
			t.row = row.Record.Count
			return s.Call.Hold((cap(t.Cells) - room) * series.CellBytes)
		})
		for _, t := range ofRecord[row.Record] {
			t.holes.Add(row.At, t.row != row.Record.Count)
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	if err := fields.Unseen(); err != nil {
		return nil, nil, err
	}
	traces.sort(fields)
	var blurred []string
	for _, c := range traces.all {
		if c.of.Count == 0 && fields.Named != nil && (!s.Keyed || c.of.other.Type != gjson.Null) {
			return nil, nil, fields.NoNumbers(c.field, c.of.other)
		}
		if c.of.Count == 0 && (c.of.other.Type == gjson.Null || c.of.other.Type == gjson.Number) {
			blank = append(blank, c.name())
		}
		if c.of.Blurred() && (fields.Named != nil || !c.of.Course.OnlyRises()) {
			blurred = append(blurred, c.name())
		}
		c.of.listed = c.of.holes.Finish()
	}
	numeric = slices.DeleteFunc(traces.all, func(c *column[trace]) bool { return c.of.Count == 0 })
	if len(numeric) == 0 && s.Count > 0 {
		return nil, nil, fields.NoNumbers("", gjson.Result{})
	}
	if blank != nil {
		s.Call.Note("left out as always null, or over %g in size: %s", series.MaxValue, fault.Join(blank, 6))
	}
	if blurred != nil {
		s.Call.Note("%s varies only past its 14th digit, which this op cannot see; stats is exact", fault.Join(blurred, 6))
	}
	return numeric, blank, nil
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
		if len(named.All) == 0 && c.of.Course.OnlyRises() {
			left = append(left, c.field)
		} else {
			rest = append(rest, c)
		}
	}
	return rest, left
}

func noteCounters(s *reading, names []string) {
	if names != nil {
		s.Call.Note("left out as counters or clocks, unless named in field: %s", fault.Join(slices.Compact(slices.Sorted(slices.Values(names))), 8))
	}
}

// noteThinning says what it means for the op that a long span was not kept value by value.
func noteThinning(s *reading, traces []*column[trace], format string) {
	var slot series.Time
	for _, c := range traces {
		slot = max(slot, c.of.Slot)
	}
	if slot > 0 && s.Timed {
		s.Call.Note(format, formatLength(slot))
	} else if slot > 0 {
		s.Call.Note(format, "few rows")
	}
}
