package series

import (
	"encoding/json"
	"math"
	"strconv"

	"aimpipe/internal/rawjson"
)

// Increase is what a counter has gained over some of its steps.
type Increase struct {
	Total float64
	// Over is the time that the steps took.
	Over   Time
	Steps  int
	Resets int

	largest float64 // of the readings
}

// Number writes the total with all the digits that the readings had, and none of the error that subtracting floats adds.
// It is nil if the total has overflowed.
func (i Increase) Number() *json.Number {
	const mostDigits, floatDigits = 12, 14
	if i.Total == math.Trunc(i.Total) && math.Abs(i.Total) < rawjson.WholeFloats {
		return new(json.Number(strconv.FormatInt(int64(i.Total), 10)))
	}
	digits := min(floatDigits-math.Log10(i.largest/math.Abs(i.Total)), mostDigits)
	if digits < 1 {
		return new(json.Number("0"))
	}
	return Round(i.Total, int(digits))
}

// A Counter turns the readings of a meter into increases.
//
// A real meter does not only rise. Its last digit flickers, a failed poll reads as zero, and now and
// then it is truly reset. Only a large fall that lasts is a reset. Every other step counts with its
// sign, so that the increases add up to the last reading less the first.
type Counter struct {
	// The latest reading and the one before it. Their texts are empty until there are that many.
	latest, earlier Point
	fall            *fall
}

// A fall has been booked as a reset, which the next reading may yet take back.
type fall struct {
	from    Point
	into    *Increase
	booked  float64
	repeats int
}

// smallFall is the share of its reading by which a counter may fall without having been reset.
const smallFall = 0.1

// Started reports whether the counter has had a reading.
func (c *Counter) Started() bool { return c.latest.Text != "" }

// CountTimeFrom has the next step take only the time from then on.
func (c *Counter) CountTimeFrom(at Time) { c.latest.At = at }

// Add takes a reading, and books the step that leads to it. With a nil into, the step counts nowhere.
func (c *Counter) Add(p Point, into *Increase) {
	if into == nil {
		into = &Increase{}
	}
	if c.Started() {
		into.Total += c.gain(p, into)
		into.Over += p.At - c.latest.At
		into.Steps++
		into.largest = max(into.largest, math.Abs(p.Value), math.Abs(c.latest.Value))
	}
	c.earlier, c.latest = c.latest, p
}

func (c *Counter) gain(p Point, into *Increase) float64 {
	const mostRepeats = 2 // A poll may fail several times in a row.
	step := p.minus(c.latest.exact, 1)
	if c.fall != nil && step == 0 && c.fall.repeats < mostRepeats {
		c.fall.repeats++
		return 0
	}
	fell := c.fall
	c.fall = nil
	if fell != nil && p.Value >= (1-smallFall)*fell.from.Value {
		fell.into.Total -= fell.booked
		fell.into.Resets--
		return p.minus(fell.from.exact, 1)
	}
	if c.latest.Value <= 0 || p.Value >= (1-smallFall)*c.latest.Value {
		return step
	}
	// After one reading that was far too high, the counter goes on from where it was.
	if c.earlier.Value > 0 && p.Value >= c.earlier.Value && p.Value <= (1+smallFall)*c.earlier.Value {
		return step
	}
	c.fall = &fall{from: c.latest, into: into, booked: max(p.Value, 0)}
	into.Resets++
	return c.fall.booked
}
