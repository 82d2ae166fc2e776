package series

import (
	"math"
	"slices"

	"github.com/tidwall/gjson"
)

// Many records have a regular pace only between their pauses. The last value holds through such a pause, unless
// the values are readings that were taken by the clock and then just stopped. This file tells which it is.

const (
	// pauseFactor is how many times longer than the time between values a pause is.
	pauseFactor = 6
	// recurring is how many pauses make a habit.
	recurring = 3
	// longestBurst is the longest that values may keep coming and still be a burst, and not the run of a machine.
	longestBurst = 300 * Second
)

// Rests reports whether the record is in the habit of falling silent, as that of a machine is. It changes at each reading
// while that runs. Its pauses recur, and either take up much of the time or follow one value, such as 0.
func (p *Pace) Rests() bool {
	pauses := p.pauses()
	if len(pauses) < recurring || !p.RarelyRepeats() {
		return false
	}
	much := p.Covered.Length() / 2
	if p.numbers.keepDirection() { // A count or a level that is sent only while it moves may do so for two shifts a day.
		much = p.Covered.Length() / 4
	}
	return p.signsOff(len(pauses)) || totalLength(pauses) > much
}

// HoldsAtRest reports whether the record is known to keep its last value while it is silent, as it may have been up to a time.
func (p *Pace) HoldsAtRest(until Time) bool {
	return p.IsNudged(until) || p.Rests() && !p.justStops()
}

func (p *Pace) pauses() []Span {
	return p.longerThan(max(pauseFactor*p.intervalAt(0.75), Second))
}

// signsOff reports whether the record says that it stops, with a zero or with a value that is the same each time.
func (p *Pace) signsOff(pauses int) bool {
	return p.restsAlike >= recurring || p.restsAtZero >= recurring && 2*p.restsAtZero >= pauses
}

// justStops reports whether the values are a sensor's readings, which come by the clock through long runs and end
// without a sign. The last of them is no more lasting than the others. A sensor with a deadband skips readings.
func (p *Pace) justStops() bool {
	pauses := p.pauses()
	isByTheClock := p.intervalAt(0.9) < p.Period()*3/2
	return isByTheClock && p.numbers.waver() && p.hasLongRuns(pauses) && !p.signsOff(len(pauses))
}

// IsNudged reports whether the record is like a setting that someone turns in a few quick steps, and then leaves alone.
func (p *Pace) IsNudged(until Time) bool {
	const mostSteps, leftAlone = 32, 2 * longestBurst
	pauses := p.longerThan(leftAlone)
	// One pause after several values may be an outage, since those may be the last of many.
	bursts := len(pauses)
	if bursts == 1 && pauses[0].Start != p.Covered.Start {
		bursts = 0
	}
	// A last burst that wavers may be a sensor which died soon after it was started.
	if until-p.Covered.End > leftAlone && !p.numbers.waver() {
		bursts++
	}
	return p.RarelyRepeats() && p.Count < mostSteps*bursts && p.Period() < longestBurst && !p.hasLongRuns(pauses)
}

// numberTrends follows each number in a record's first values, by its place in them.
type numberTrends []numberTrend

type numberTrend struct {
	count, turns int
	// size is the sum of the magnitudes, and step the latest change that was not 0.
	last, step, size float64
}

func (n *numberTrends) add(value string) {
	for i, number := range appendNumbers(nil, gjson.Parse(value)) {
		if i == len(*n) {
			*n = append(*n, numberTrend{last: number})
		}
		t := &(*n)[i]
		if step := number - t.last; step != 0 {
			if step*t.step < 0 {
				t.turns++
			}
			t.step = step
		}
		t.count++
		t.last = number
		t.size += math.Abs(number)
	}
}

// wavers reports whether the number often turns round. Noise does so at two values in three, and a count or a level seldom.
func (t numberTrend) wavers() bool { return t.turns*4 >= t.count }

func (n numberTrends) waver() bool { return slices.ContainsFunc(n, numberTrend.wavers) }

func (n numberTrends) keepDirection() bool { return len(n) > 0 && !n.waver() }

// isNearZero reports whether a number that wavers is under a tenth of its usual size in a value.
func (n numberTrends) isNearZero(value string) bool {
	for i, number := range appendNumbers(nil, gjson.Parse(value)) {
		if i < len(n) && n[i].wavers() && math.Abs(number) < n[i].size/float64(n[i].count)/10 {
			return true
		}
	}
	return false
}

// appendNumbers adds the first numbers of a value. A few show how a record reports, and a table may have thousands.
func appendNumbers(numbers []float64, value gjson.Result) []float64 {
	const most = 16
	if value.Type == gjson.Number {
		return append(numbers, value.Num)
	}
	if value.Type == gjson.JSON {
		value.ForEach(func(_, member gjson.Result) bool {
			numbers = appendNumbers(numbers, member)
			return len(numbers) < most
		})
	}
	return numbers
}
