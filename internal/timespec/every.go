package timespec

import (
	"iter"
	"regexp"
	"strconv"
	"strings"
	"time"

	"aimpipe/internal/fault"
)

// Every is a way to cut a span into buckets. The zero value does not cut it.
type Every struct {
	// Length is that of a bucket. Where the calendar decides, it is that of a usual one.
	Length time.Duration
	// OnCalendar is set if buckets start on the calendar's own edges. Otherwise they count from the start of the span.
	OnCalendar bool

	dates dateStep // zero if the buckets are of a fixed length, or are hours
}

// The hours and the days of the plant's clocks.
var (
	Hourly = Every{Length: time.Hour, OnCalendar: true}
	Daily  = Every{Length: day, OnCalendar: true, dates: oneDay}
)

var calendarUnits = map[string]Every{
	"hour":  Hourly,
	"day":   Daily,
	"week":  {Length: 7 * day, OnCalendar: true, dates: oneWeek},
	"month": {Length: 30 * day, OnCalendar: true, dates: oneMonth},
}

var wholeDays = regexp.MustCompile(`^\+?(\d+ *(d|days?|w|weeks?) *)+$`)

// ParseEvery reads the param every: hour, day, week, month, or a length. Whole days such as 1d or 2w are local days.
func ParseEvery(text string) (Every, error) {
	words := normalize(text)
	if unit, ok := calendarUnits[strings.NewReplacer("daily", "day", "ly", "").Replace(words)]; ok {
		return unit, nil
	}
	length, err := ParseLength("every", text)
	if err != nil {
		return Every{}, fault.Invalid("every cannot be %s", fault.Quote(text)).WithHint("give hour, day, week, month, or a length of at least 1ms, such as 30s, 5m or 1h")
	}
	every := Every{Length: length}
	if wholeDays.MatchString(words) {
		every.dates.days = int(length / day)
	}
	return every, nil
}

// ParseLength reads the param of that name, which is a length such as 1m or a number of seconds. It is 0 if left out.
func ParseLength(param, text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	withUnit := text
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		withUnit += "s"
	}
	length, ok := Length(withUnit)
	if !ok || length > 0 && length < time.Millisecond {
		return 0, fault.Invalid("%s cannot be %s", param, fault.Quote(text)).WithHint("give a length of at least 1ms, such as 30s, 5m or 1h")
	}
	return length, nil
}

// Edges yields the start of the bucket that holds from, and then those of all later buckets, without end.
// every must not be zero.
func (c *Calendar) Edges(every Every, from time.Time) iter.Seq[time.Time] {
	if every.dates != (dateStep{}) {
		return dateEdges(every, from.In(c.LocalZone()))
	}
	next := func(edge time.Time) time.Time { return edge.Add(every.Length) }
	if every.OnCalendar {
		from = startOfHour(from.In(c.LocalZone()))
		// Where the clocks change by half an hour, one bucket is that much shorter.
		next = func(edge time.Time) time.Time { return startOfHour(edge).Add(time.Hour) }
	}
	return func(yield func(time.Time) bool) {
		for edge := from; yield(edge); {
			edge = next(edge)
		}
	}
}

// startOfHour goes by the clocks of t's zone, which may be half an hour off those of UTC.
func startOfHour(t time.Time) time.Time {
	reading := readingAt(t)
	return t.Add(-reading.Sub(reading.Truncate(time.Hour)))
}

func dateEdges(every Every, from time.Time) iter.Seq[time.Time] {
	zone, reading := from.Location(), readingAt(from)
	if every.OnCalendar {
		reading = every.dates.start(reading)
		from = firstInstantOf(reading, zone)
	} else if midnight := oneDay.start(reading); from.Equal(firstInstantOf(midnight, zone)) {
		reading = midnight // The clocks may have skipped this midnight, and the later days still start at theirs.
	}
	return func(yield func(time.Time) bool) {
		for n, edge := 1, from; yield(edge); n++ {
			edge = firstInstantOf(every.dates.add(reading, n), zone)
		}
	}
}
