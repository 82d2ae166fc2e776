// Package anomaly finds the times in which records did what they usually do not. It needs no thresholds.
//
// A [Search] takes the events of a baseline and of the span after it, and keeps a bounded number of
// cells for each field. At the end it makes signals of those cells: the readings, the held values, a
// counter's rate, the scatter, the pace (signal.go, noise.go). From each it takes off what is usual at that
// time of the day and the week (cycle.go, band.go, residual.go), and scans the rest for departures (view.go, scan.go, extent.go),
// whose times it takes from the values themselves (departure.go, sharpen.go).
// The ordinary starts and stops of a machine are left out (work.go, routine.go), and its runs are counted against its timetable (timetable.go).
// Whether a silence means anything depends on how the record reports (habit.go).
// Frozen values, silences and nulls are judged by their length (stuck.go, outage.go), and pairs of
// fields by whether they still agree (relation.go, breach.go). Last, each event is told once (story.go, message.go).
package anomaly

import (
	"strings"

	"aimpipe/internal/series"
)

// Kind is a way in which a record departs from what is usual.
type Kind string

// The kinds of [Finding].
const (
	Shift    Kind = "shift"
	Spike    Kind = "spike"
	Noise    Kind = "noise"
	Stuck    Kind = "stuck"
	Gap      Kind = "gap"
	Invalid  Kind = "invalid"
	Pace     Kind = "pace"
	Relation Kind = "relation"
)

// A Place is a field of a record. Field is empty for the record as a whole.
type Place struct{ Instance, Key, Field string }

// String returns KEY:FIELD, after the instance if there is one.
func (p Place) String() string {
	name := p.Key + p.Field
	if p.Key != "" && p.Field != "" {
		name = p.Key + ":" + p.Field
	}
	return strings.TrimSpace(p.Instance + " " + name)
}

// A Finding is one event in one place, from its first value to its last.
type Finding struct {
	Place
	Kind Kind
	series.Span
	// Ongoing is set if it lasts to the end of the data.
	Ongoing bool
	// Score is how many times it passes the limit of what is usual, from 1 to [MaxScore].
	Score float64
	// Group is shared by the findings that happened together, and counts from 1. It is 0 for one that stands alone.
	Group int
	// Also holds the other records of an outage, or the other field of a relation.
	Also    []Place
	Message string

	evidence
}

// maxScore is the highest score. A field that never varied has a limit of zero, which any change passes infinitely.
const maxScore = 100

// evidence is what a finding's message is made of.
type evidence struct {
	// usual and seen are levels. For noise they are steps between values, and for the kinds that go by time they are lengths.
	usual, seen float64
	// furthest is the level that a shift reached, or the value at which a field is stuck.
	furthest float64
	// jump is the step by which a stuck field got to its value.
	jump float64
	// cycle is that from which the usual level was taken.
	cycle Cycle
	// isMild is set for a shift that came slowly, or led to a level that the baseline had too.
	isMild bool
	// mayBeRoutine is set if only a baseline of a day could tell it from a routine.
	mayBeRoutine bool
	// step is the time between two points of the signal in which it was found.
	step series.Time
}

// Cycle is the period with which a field repeats itself.
type Cycle int

// The cycles that are learnt.
const (
	NoCycle Cycle = iota
	Daily
	Weekly
)

// The lengths of the cycles.
const (
	Day  = 24 * 3600 * series.Second
	Week = 7 * Day
	// LongestBaseline gives each time of the week four earlier ones, so that their median outlasts a holiday.
	LongestBaseline = 4 * Week
)

// LeastBaseline is the fewest readings from which anything is learnt.
const LeastBaseline = 8

// Reason says why a place could not be judged.
type Reason int

// The reasons for which a place is [Unchecked].
const (
	// TooFewValues means that there are under [LeastBaseline] values in the baseline, or none after it.
	TooFewValues Reason = iota
	// NeverChanged means that a steady feed gave one number throughout, as a frozen sensor does too.
	NeverChanged
	// NoNumbers means that the field was always null, or over [series.MaxValue] in size.
	NoNumbers
	// TooFine means that the field is an integer that varies by less than a float of its size can show.
	TooFine
	// FreeText means that the field is text with more than [MaxStates] values.
	FreeText
	// MayBeRoutine means that the field started, stopped or rested as a machine may do each day, and that the baseline is under a day.
	MayBeRoutine
)

// Unchecked is a place that could not be judged.
type Unchecked struct {
	Place
	Reason Reason
	// Message says what a field that [MayBeRoutine] did.
	Message string
}

// A Report is the outcome of a search.
type Report struct {
	// Findings come earliest first.
	Findings  []Finding
	Unchecked []Unchecked
	// Baseline runs from the first value that was learnt from to the start of the span. It is empty if there was none.
	Baseline series.Span
	// LateBaselines are the records whose baseline is the first quarter of their data, for want of earlier values.
	LateBaselines []LateBaseline
	// UnderADay are the other records whose baseline is too short to show a daily routine.
	UnderADay []Place
	// Fields is how many fields the samples had.
	Fields int
	// Cycle is the longest that was learnt of any field.
	Cycle Cycle
	// Slot is the longest time over which values were averaged, or 0 if each was judged by itself.
	Slot series.Time
	// TooManyToPair is set if an instance has over [MaxPaired] fields, so that not all relations were sought.
	TooManyToPair bool
}

// A LateBaseline is one that ends within the span.
type LateBaseline struct {
	Place
	End series.Time
}
