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
// A real meter does not only rise. Its last digit flickers, failed polls read as zero, and now and then it
// wraps or is truly reset. Only a large fall that lasts is a reset. Every other step counts with its
// sign, so that the increases add up to the last reading less the first.
type Counter struct {
	// The latest reading and the one before it. Their texts are empty until there are that many.
	latest, earlier Point
	fall            *fall
	// usualRise is the largest of the recent rises. It fades, so that the one after an outage is soon forgotten.
	// riseBefore is what it was before the latest rise.
	usualRise, riseBefore float64
	// firstRise is the step by which the counter left a reading of 0 with which it began, and laterRise the largest since.
	firstRise, laterRise float64
}

// A fall has been booked as a reset, which the next different reading may yet take back.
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

// LeaptFromZero reports whether the counter began at 0 and then rose by far more than ever after. That 0
// may be a placeholder, from before the meter was first read.
func (c *Counter) LeaptFromZero() bool {
	const farMore = 1000
	return c.laterRise > 0 && c.firstRise > farMore*c.laterRise
}

func (c *Counter) gain(p Point, into *Increase) float64 {
	step := p.minus(c.latest.exact, 1)
	if c.fall != nil && step == 0 {
		c.fall.repeats++
		return 0
	}
	fell := c.fall
	c.fall = nil
	if fell != nil && c.takesBack(fell, p) {
		fell.into.Total -= fell.booked
		fell.into.Resets--
		return p.minus(fell.from.exact, 1)
	}
	if step > 0 {
		c.learnRise(step)
	}
	if c.latest.Value <= 0 || p.Value >= (1-smallFall)*c.latest.Value {
		return step
	}
	// After one reading that was far too high, the counter goes on from where it was.
	if c.earlier.Value > 0 && p.Value >= c.earlier.Value && p.Value <= (1+smallFall)*c.earlier.Value {
		c.usualRise = c.riseBefore
		return step
	}
	c.fall = &fall{from: c.latest, into: into, booked: c.gainAcrossFall(max(p.Value, 0))}
	into.Resets++
	return c.fall.booked
}

func (c *Counter) learnRise(step float64) {
	const fading = 0.9
	if c.usualRise == 0 && c.latest.Value == 0 {
		c.firstRise = step
	} else {
		c.laterRise = max(c.laterRise, step)
	}
	c.riseBefore = c.usualRise
	c.usualRise = max(step, fading*c.usualRise)
}

// takesBack reports whether a reading shows that a fall was no reset. Polls may fail for hours, but a counter that was
// reset may also rest for that long. So after a long wait, the way back must be more than it could have counted in one step.
func (c *Counter) takesBack(fell *fall, p Point) bool {
	const shortWait, tooManyRises = 2, 10
	isBack := p.Value >= (1-smallFall)*fell.from.Value
	return isBack && (fell.repeats <= shortWait || p.Value-c.latest.Value > tooManyRises*c.usualRise)
}

// wrapsAt has the readings at which registers of 16, 24 and 32 bits, and counters of 4 to 9 digits, start again from 0.
var wrapsAt = []float64{1 << 16, 1 << 24, 1 << 32, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// gainAcrossFall returns what a counter has gained on its way to a low reading. If an ordinary
// rise would have taken it there by wrapping, the part up to the wrap counts too.
func (c *Counter) gainAcrossFall(reading float64) float64 {
	const ordinaryRises = 3
	for _, top := range wrapsAt {
		toTop := top - c.latest.Value
		if toTop > 0 && toTop < smallFall*top && toTop+reading <= ordinaryRises*c.usualRise {
			return toTop + reading
		}
	}
	return reading
}
