package timespec

import (
	"cmp"
	"strings"
	"time"

	"aimpipe/internal/fault"
)

// A Calendar reads the times of one step or command, and writes those of its result, in one zone.
//
// The zero value falls back on the machine's zone. It writes UTC until something has depended on
// that zone, so read all params before writing any time. It is not safe for concurrent use.
type Calendar struct {
	zone *time.Location // nil for the machine's
	used bool
}

// NewCalendar returns the calendar of the first zone that is named, or else that of the machine.
func NewCalendar(zones ...string) (*Calendar, error) {
	name := cmp.Or(zones...)
	if name == "" {
		return &Calendar{}, nil
	}
	zone, err := LoadZone(name)
	return &Calendar{zone: zone}, err
}

// LocalZone returns the zone of the plant's clocks. Results are given in that zone from then on.
func (c *Calendar) LocalZone() *time.Location {
	c.used = true
	return c.ResultZone()
}

// ResultZone returns the zone in which results give times.
func (c *Calendar) ResultZone() *time.Location {
	if c.used {
		return cmp.Or(c.zone, time.Local)
	}
	return cmp.Or(c.zone, time.UTC)
}

// WasUsed reports whether something has depended on the plant's clocks.
func (c *Calendar) WasUsed() bool { return c.used }

// Format writes a time for a result.
func (c *Calendar) Format(t time.Time) string { return Format(t, c.ResultZone()) }

// Reword puts the times that a message has in UTC into the zone of the result.
func (c *Calendar) Reword(message string) string { return InZone(message, c.ResultZone()) }

// FallbackNote names the machine's zone if an answer depends on it, and is empty otherwise.
func (c *Calendar) FallbackNote() string {
	if c.zone != nil || !c.used {
		return ""
	}
	name := time.Local.String()
	if name == "Local" { // Go knows the IANA name only if $TZ gives it.
		name = time.Now().Format("MST")
	}
	return "local times are in this machine's zone, " + name + "; tz names another"
}

// Parse reads the time in the param of that name. It takes RFC 3339, now, an age such as 90s or 1h ago,
// and a local date with or without a time, such as 2026-10-25 06:00 or yesterday.
func (c *Calendar) Parse(param, text string, now time.Time) (time.Time, error) {
	if at, ok := instantOrAge(text, now); ok {
		return at, nil
	}
	words := normalize(text)
	if start, _, ok := c.period(words, now); ok {
		return start, nil
	}
	date, clock, _ := strings.Cut(words, " ")
	if isoDate, isoClock, ok := strings.Cut(words, "t"); ok && len(isoDate) == len(time.DateOnly) {
		date, clock = isoDate, isoClock
	}
	midnight, unit := c.firstDay(date, now)
	sinceMidnight, ok := timeOfDay(clock)
	if unit != oneDay || !ok {
		return time.Time{}, fault.Invalid("%s cannot be %s", param, fault.Quote(text)).
			WithHint("give an age such as 90s, 15m, 1h30m or 7d, a local time such as 2026-01-31 08:00 or yesterday 22:00, or RFC 3339")
	}
	return c.onlyInstant(param, midnight.Add(sinceMidnight))
}

// onlyInstant refuses a reading of the clocks that does not name exactly one instant.
func (c *Calendar) onlyInstant(param string, reading time.Time) (time.Time, error) {
	zone := c.LocalZone()
	instants := instantsOf(reading, zone)
	switch len(instants) {
	case 0:
		jump := firstInstantOf(reading, zone)
		return time.Time{}, fault.Invalid("%s: %s does not occur in %s, where the clocks went forward", param, reading.Format(time.DateTime), zone).
			WithHint("give %s or %s", jump.Add(-time.Second).Format(time.RFC3339), jump.Format(time.RFC3339))
	case 2:
		return time.Time{}, fault.Invalid("%s: %s occurs twice in %s, where the clocks went back", param, reading.Format(time.DateTime), zone).
			WithHint("give %s or %s", instants[0].Format(time.RFC3339Nano), instants[1].Format(time.RFC3339Nano))
	}
	return instants[0], nil
}

// During reads a period of the calendar, or two joined by "..". The instant to is the first that is not part of it.
func (c *Calendar) During(text string, now time.Time) (from, to time.Time, err error) {
	first, last, isRange := strings.Cut(text, "..")
	if !isRange {
		last = first
	}
	from, _, firstOK := c.period(normalize(first), now)
	_, to, lastOK := c.period(normalize(last), now)
	if !firstOK || !lastOK {
		return from, to, fault.Invalid("during cannot be %s", fault.Quote(text)).
			WithHint("give today, yesterday, this week, last week, this month, last month, 2026-10-25, 2026-10 or 2026-10-24..2026-10-27; since takes an age such as 7d")
	}
	if !from.Before(to) {
		return from, to, fault.Invalid("during %s ends before it starts", fault.Quote(text)).WithHint("put the earlier day first")
	}
	return from, to, nil
}

func normalize(text string) string { return strings.Join(strings.Fields(strings.ToLower(text)), " ") }

// period returns the first instants of the day, week or month that the words name, and of the next one.
func (c *Calendar) period(words string, now time.Time) (start, end time.Time, ok bool) {
	first, length := c.firstDay(words, now)
	if length == (dateStep{}) {
		return start, end, false
	}
	zone := c.LocalZone()
	return firstInstantOf(first, zone), firstInstantOf(length.add(first, 1), zone), true
}

// firstDay returns the clocks' reading at the start of the period that the words name, and its length, which is zero if they name none.
func (c *Calendar) firstDay(words string, now time.Time) (time.Time, dateStep) {
	if date, err := time.Parse(time.DateOnly, words); err == nil {
		return date, oneDay
	}
	if date, err := time.Parse("2006-01", words); err == nil {
		return date, oneMonth
	}
	period, ok := namedPeriods[words]
	if !ok {
		return time.Time{}, dateStep{}
	}
	current := period.length.start(readingAt(now.In(c.LocalZone())))
	return period.length.add(current, -period.ago), period.length
}

var namedPeriods = map[string]struct {
	length dateStep
	ago    int
}{
	"today": {oneDay, 0}, "yesterday": {oneDay, 1},
	"this week": {oneWeek, 0}, "last week": {oneWeek, 1},
	"this month": {oneMonth, 0}, "last month": {oneMonth, 1},
}

func timeOfDay(clock string) (sinceMidnight time.Duration, ok bool) {
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if at, err := time.Parse(layout, clock); err == nil {
			return at.Sub(at.Truncate(day)), true
		}
	}
	return 0, false
}

// A dateStep is a length on the calendar, whose number of hours varies.
type dateStep struct{ months, days int }

var oneDay, oneWeek, oneMonth = dateStep{days: 1}, dateStep{days: 7}, dateStep{months: 1}

// add moves a reading of the clocks on by n steps.
func (s dateStep) add(reading time.Time, n int) time.Time {
	return reading.AddDate(0, n*s.months, n*s.days)
}

// start returns the first midnight of the day, the week or the month that a reading is in. A week starts on Monday.
func (s dateStep) start(reading time.Time) time.Time {
	midnight := reading.Truncate(day)
	switch s {
	case oneWeek:
		return midnight.AddDate(0, 0, -(int(reading.Weekday())+6)%7)
	case oneMonth:
		return midnight.AddDate(0, 0, 1-reading.Day())
	}
	return midnight
}
