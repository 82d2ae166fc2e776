package anomaly

import (
	"math"
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
	"aimpipe/internal/series"
)

// MaxStates is the most values that a text may take and still be judged as a state, such as a mode. More make it a message or a name.
const MaxStates = 8

// A field gathers the values at one path of a record. A boolean counts as 0 or 1.
type field struct {
	Place
	record  *record
	numbers *track
	// A text has a track for each of its values, which is 1 while it has that value and 0 otherwise.
	// unseen is the track of a value that has not come yet.
	states     []*track
	unseen     *track
	isFreeText bool

	// holes are the first stretches in which the record had values, but this field had none that can be judged.
	holes []series.Episode
	// latest is which of the record's samples last had a usable value in this field.
	latest int
}

// A track is the numbers of a field over time.
type track struct {
	*field
	// state is the text that the track stands for, in quotes, or empty.
	state     string
	isBoolean bool

	// The values before the span are kept apart, so that weeks of baseline do not blur the times in a short span.
	before, within cellList
	runs           runList
	count          int
	course         series.Course
	// changes and falls count the steps that are not zero, and those that lead down.
	changes, falls int
	// travel is the sum of all steps.
	travel, smallestStep float64
	low, high            float64
}

func (f *field) newTrack() *track {
	s := f.record.search
	s.tracks++
	start := s.Span.Start
	return &track{field: f, before: cellList{origin: start}, within: cellList{origin: start}, runs: runList{since: start},
		smallestStep: math.Inf(1), low: math.Inf(1), high: math.Inf(-1)}
}

// add takes the field's value in the record's latest sample.
func (f *field) add(at series.Time, value gjson.Result) {
	switch value.Type {
	case gjson.True:
		f.addNumber(at, series.NumberOf("1", 1), true)
	case gjson.False:
		f.addNumber(at, series.NumberOf("0", 0), true)
	case gjson.Number:
		if math.Abs(value.Num) <= series.MaxValue {
			f.addNumber(at, series.NumberOf(value.Raw, value.Num), false)
		}
	case gjson.String:
		if f.numbers == nil { // Among numbers, a text stands for a reading that failed.
			f.addText(at, value.Raw)
		}
	}
}

func (f *field) addNumber(at series.Time, number series.Number, isBoolean bool) {
	if f.numbers == nil {
		f.numbers = f.newTrack()
	}
	f.latest = f.record.pace.Count
	f.numbers.isBoolean = isBoolean
	f.numbers.add(series.Point{At: at, Number: number})
}

func (f *field) addText(at series.Time, quoted string) {
	f.latest = f.record.pace.Count
	if f.isFreeText {
		return
	}
	if f.unseen == nil {
		f.unseen = f.newTrack()
	}
	if !slices.ContainsFunc(f.states, func(t *track) bool { return t.state == quoted }) {
		if len(f.states) == MaxStates {
			f.record.search.tracks -= len(f.states) + 1
			f.states = nil
			f.unseen = nil
			f.isFreeText = true
			return
		}
		f.states = append(f.states, f.unseen.copyFor(quoted))
	}
	off, on := series.Point{At: at, Number: series.NumberOf("0", 0)}, series.Point{At: at, Number: series.NumberOf("1", 1)}
	f.unseen.add(off)
	for _, t := range f.states {
		if t.state == quoted {
			t.add(on)
		} else {
			t.add(off)
		}
	}
}

func (t *track) copyFor(state string) *track {
	made := *t
	made.state, made.isBoolean = state, true
	made.before.cells, made.within.cells = slices.Clone(t.before.cells), slices.Clone(t.within.cells)
	t.record.search.tracks++
	t.record.search.unreserved += made.room() * cellBytes
	return &made
}

// tracks returns those by which the field is judged.
func (f *field) tracks() []*track {
	if f.numbers != nil {
		return []*track{f.numbers}
	}
	return f.states
}

// markHole takes the time of the record's latest sample, and notes whether that lacked a usable value in this field.
func (f *field) markHole(at series.Time) {
	const mostHoles = 1000
	lacks := f.latest != f.record.pace.Count
	if last := len(f.holes) - 1; last >= 0 && f.holes[last].Ongoing {
		f.holes[last].End, f.holes[last].Ongoing = at, lacks
	} else if lacks && len(f.holes) < mostHoles {
		f.holes = append(f.holes, series.Episode{Span: series.Span{Start: at, End: at}, Ongoing: true})
	}
}

func (t *track) add(p series.Point) {
	c := cellOf(series.Span{Start: p.At, End: p.At}, p.Value)
	isChange := true
	previous := t.course.Last
	t.course.Add(p)
	if previous.Text != "" {
		travel := math.Abs(p.Value - previous.Value)
		c.travel = float32(travel)
		// Integers past 2^53 may differ though their floats do not.
		isChange = travel > 0 || math.Abs(p.Value) >= rawjson.WholeFloats && p.Text != previous.Text
		if isChange {
			t.changes++
			t.travel += travel
			t.smallestStep = min(t.smallestStep, travel)
		}
		if p.Value < previous.Value {
			t.falls++
		}
	}
	t.count++
	t.low, t.high = min(t.low, p.Value), max(t.high, p.Value)
	t.runs.add(p.At, p.Value, isChange)
	t.keep(c)
}

// keep stores a cell, and widens the slots if the track has more than its share of cells.
func (t *track) keep(c cell) {
	s, room := t.record.search, t.room()
	if c.Start < s.Span.Start {
		t.before.add(c)
	} else {
		t.within.add(c)
	}
	for len(t.before.cells)+len(t.within.cells) > s.cellsPerTrack() {
		list := &t.within
		if len(t.before.cells) > len(list.cells) {
			list = &t.before
		}
		list.widen()
		if cap(list.cells) > 9*len(list.cells)/8 {
			list.cells = slices.Clone(list.cells)
		}
	}
	s.unreserved += (t.room() - room) * cellBytes
}

func (t *track) room() int { return cap(t.before.cells) + cap(t.within.cells) }

// slot is the time that the coarser of the track's cells stand for.
func (t *track) slot() series.Time { return max(t.before.slot, t.within.slot) }

// cells returns a copy of all the cells, in slots of one length.
func (t *track) cells() []cell {
	return append(t.before.inSlots(t.slot()), t.within.inSlots(t.slot())...)
}

// isCounter reports whether the track is a counter or a clock, which is judged by its rate.
func (t *track) isCounter() bool {
	// A counter may restart from anywhere, and a clock be set back. A reading that falls does so again and again.
	const setbacks, unixTime = 2, 1e9
	first := t.course.First
	isCountOrTime := first.Value == math.Trunc(first.Value) || first.Value > unixTime
	mostlyRises := t.falls <= setbacks && t.changes > max(t.count/2, 10*LeastBaseline)
	// A setting that was raised two or three times, or in one go, only rises too.
	return t.changes >= LeastBaseline && !t.record.isNudged && (t.course.OnlyRises() || mostlyRises && isCountOrTime)
}

// isTooFine reports whether the values vary, but by too little for floats of their size to show it.
func (t *track) isTooFine() bool {
	const finest = 1e-14
	return t.changes > 0 && math.Abs(t.high) >= rawjson.WholeFloats && t.high-t.low < finest*math.Abs(t.high)
}

// resolution returns the step of the sensor's last digit, or 0 if the smallest step may as well be that of a switch or a fault.
func (t *track) resolution() float64 {
	const flickers, small, levels = 4, 0.05, 3
	first := t.course.First
	if t.changes >= flickers && (t.smallestStep <= small*math.Abs(first.Value) || levels*t.smallestStep <= t.high-t.low) {
		return t.smallestStep
	}
	return 0
}
