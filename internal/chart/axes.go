package chart

import (
	"math"
	"strconv"
	"time"
	"unicode"

	"aimpipe/internal/fault"
	"aimpipe/internal/series"
)

// tick is a label at a value, or at a share of the time axis.
type tick struct {
	at    float64
	label string
}

// roundStep returns the least of 1, 2 or 5 times a power of ten that is at least least.
func roundStep(least float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(least)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= least {
			return factor * power
		}
	}
	return 10 * power
}

// scale returns the range that a panel shows, and at most that many round values in it.
func (p *panel) scale(most int) (low, high float64, ticks []tick) {
	const margin, resolvable = 0.06, 1e-12
	pad := (p.high - p.low) * margin
	if size := max(-p.low, p.high); pad <= size*resolvable+1e-300 {
		pad = max(size/100, 1e-300)
		if size == 0 {
			pad = 1
		}
	}
	low, high = p.low-pad, p.high+pad
	step := roundStep((high - low) / float64(most))
	if math.Floor(high/step)-math.Ceil(low/step) < 1 { // one tick would give no scale
		step = roundStep((high - low) / 5)
	}
	digits := int(math.Log10(max(-low, high))-math.Floor(math.Log10(step))) + 2
	for k := math.Ceil(low / step); k*step <= high; k++ {
		label := string(*series.Round(k*step, max(digits, 1)))
		if short := strconv.FormatFloat(k*step, 'g', max(digits-1, 1), 64); len(short)+3 < len(label) {
			label = short
		}
		ticks = append(ticks, tick{k * step, label})
	}
	return low, high, ticks
}

const minute, hour, day = 60 * series.Second, 3600 * series.Second, 86400 * series.Second

var timeSteps = []series.Time{
	series.Second, 2 * series.Second, 5 * series.Second, 10 * series.Second, 15 * series.Second, 30 * series.Second,
	minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute, hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour,
}

// axis returns about that many round times, and a caption that says what they leave out.
func (c *Chart) axis(most int) (ticks []tick, caption string) {
	least := max(c.Span.Length()/series.Time(most), series.Second/1000)
	step, layout := day*series.Time(roundStep(max(float64(least)/float64(day), 1))), time.DateOnly
	for i := len(timeSteps) - 1; i >= 0 && timeSteps[i] >= least; i-- {
		step = timeSteps[i]
	}
	switch {
	case !c.Timed:
		step = series.Second * series.Time(roundStep(max(least.Seconds(), 1)))
	case least <= series.Second/2:
		step, layout = series.Time(roundStep(float64(least))), "15:04:05.000"
	case step < minute:
		layout = time.TimeOnly
	case step < day && c.Span.Length() <= day:
		layout = "15:04"
	case step < day:
		layout = "Jan 2 15:04"
	}
	for _, at := range c.roundTimes(step) {
		label := at.UTC().In(c.Zone).Format(layout)
		if !c.Timed {
			label = strconv.FormatInt(int64(at/series.Second), 10)
		}
		ticks = append(ticks, tick{c.share(at), label})
	}
	if !c.Timed {
		return ticks, "row"
	}
	start, end := c.Span.Start.UTC().In(c.Zone), c.Span.End.UTC().In(c.Zone)
	startZone, endZone := start.Format(" MST"), end.Format(" MST")
	if startZone == endZone {
		startZone = ""
	}
	return ticks, start.Format(time.DateTime) + startZone + " to " + end.Format(time.DateTime) + endZone
}

// roundTimes returns the times in the span at which the zone's clocks show a multiple of step.
func (c *Chart) roundTimes(step series.Time) (times []series.Time) {
	for at := c.Span.Start; at <= c.Span.End; {
		local := at.UTC().In(c.Zone)
		_, offset := local.Zone()
		if !c.Timed {
			offset = 0
		}
		reading := at + series.Time(offset)*series.Second
		past := reading - series.Time(reading.Slot(step))*step
		if past == 0 {
			times = append(times, at)
		}
		at += step - past
		// If the clocks change before then, the next round time must be worked out from there.
		if _, change := local.ZoneBounds(); !change.IsZero() {
			at = min(at, series.At(change))
		}
	}
	return times
}

// printable returns a name in at most that many bytes, with nothing in it that could steer a terminal.
func printable(text string, most int) string {
	name := []rune(fault.Clip(text, most))
	for i, r := range name {
		if !unicode.IsPrint(r) {
			name[i] = unicode.ReplacementChar
		}
	}
	return string(name)
}
