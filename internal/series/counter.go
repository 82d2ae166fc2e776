package series

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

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
// A real meter does not only rise. Its last digit flickers, failed polls read as zero or as a huge number, and
// now and then it wraps or is truly reset. Only a large fall that lasts is a reset. Every other step counts with
// its sign, so that the increases add up to the last reading less the first.
type Counter struct {
	latest Point // Its text is empty until there is a reading.
	jump   *jump
	// usualRise is the largest of the recent rises. It fades, so that the one after an outage is soon forgotten.
	usualRise float64
	// firstRise is the step by which the counter left a reading of 0 with which it began, and laterRise the largest since.
	firstRise, laterRise float64
}

// A jump is a large fall or rise. It has been booked, and the next different reading may yet take it back.
type jump struct {
	from Point
	into *Increase
	// before is what into held until then. Subtracting a huge rise again would cost the total its last digits.
	before  Increase
	isFall  bool
	repeats int
	// usualRise is what the counter's was until then.
	usualRise float64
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
		gained := c.gain(p, into) // This may change the total, so it is a statement of its own.
		into.Total += gained
		into.Over += p.At - c.latest.At
		into.Steps++
	}
	c.latest = p
}

// LeaptFromZero reports whether the counter began at 0 and then rose by far more than ever after. That 0
// may be a placeholder, from before the meter was first read.
func (c *Counter) LeaptFromZero() bool {
	const farMore = 1000
	return c.laterRise > 0 && c.firstRise > farMore*c.laterRise
}

// IsInDoubt reports whether the latest reading may be a failed poll, which only a later one can show.
func (c *Counter) IsInDoubt() bool {
	return c.jump != nil && (c.jump.isFall || c.jump.isTooFar(c.jump.from, c.latest))
}

// IsPlaceholder reports whether a reading is one that failed polls often give: zero, or a register with all its bits set.
func IsPlaceholder(reading float64) bool {
	return reading <= 0 || slices.Contains([]float64{math.MaxInt16, math.MaxUint16, math.MaxInt32, math.MaxUint32}, reading)
}

func (c *Counter) gain(p Point, into *Increase) float64 {
	step := p.minus(c.latest.exact, 1)
	jumped := c.jump
	if jumped != nil && step == 0 {
		jumped.repeats++
		return 0
	}
	c.jump = nil
	if jumped != nil && jumped.isTakenBack(c.latest, p) {
		jumped.unbook()
		c.usualRise = jumped.usualRise
		into.largest = max(into.largest, math.Abs(p.Value))
		return p.minus(jumped.from.exact, 1)
	}
	if c.latest.Value > 0 && math.Abs(step) > smallFall*c.latest.Value {
		c.jump = &jump{from: c.latest, into: into, before: *into, isFall: step < 0, usualRise: c.usualRise}
	}
	into.largest = max(into.largest, math.Abs(p.Value), math.Abs(c.latest.Value))
	if c.jump != nil && c.jump.isFall {
		into.Resets++
		return c.gainAcrossFall(max(p.Value, 0))
	}
	if step > 0 {
		c.learnRise(step)
	}
	return step
}

func (c *Counter) learnRise(step float64) {
	const fading = 0.9
	if c.usualRise == 0 && c.latest.Value == 0 {
		c.firstRise = step
	} else {
		c.laterRise = max(c.laterRise, step)
	}
	c.usualRise = max(step, fading*c.usualRise)
}

// unbook takes the jump out of its increase. The step and its time stay.
func (j *jump) unbook() {
	j.into.Total = j.before.Total
	j.into.Resets = j.before.Resets
	j.into.largest = j.before.largest
}

// isTakenBack reports whether the next reading shows that the one to which the counter jumped was false.
// Polls may fail for hours, but a counter may also rest for that long after a true jump. So after a
// long wait, the way there or back must be more than it could have counted in one step.
func (j *jump) isTakenBack(jumpedTo, next Point) bool {
	const shortWait = 2
	if j.isFall {
		isBack := next.Value >= (1-smallFall)*j.from.Value
		return isBack && (j.repeats <= shortWait || j.isTooFar(jumpedTo, next))
	}
	if next.Value < j.from.Value || next.Value >= (1-smallFall)*jumpedTo.Value {
		return false
	}
	isNear := next.Value <= (1+smallFall)*j.from.Value
	if j.isTooFar(j.from, jumpedTo) {
		return isNear || IsPlaceholder(jumpedTo.Value)
	}
	return isNear && j.repeats == 0
}

// isTooFar reports whether the counter could not have gone from one reading to another in one step.
func (j *jump) isTooFar(from, to Point) bool {
	const tooManyRises, mostDigitsOfABatch = 10, 3
	if j.usualRise == 0 {
		// It has not been seen to count. An idle meter shows a long number, and a counter of batches a short one.
		digits := strings.ReplaceAll(strconv.FormatFloat(to.Value, 'f', -1, 64), ".", "")
		return len(strings.Trim(digits, "0")) > mostDigitsOfABatch || to.Value >= math.MaxInt16
	}
	return to.Value-from.Value > tooManyRises*j.usualRise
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
