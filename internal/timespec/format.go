package timespec

import (
	"cmp"
	"regexp"
	"sync"
	"time"
)

// Format writes a time as results give it: RFC 3339 to the millisecond, with the zone's offset. A nil zone is UTC.
func Format(t time.Time, zone *time.Location) string {
	return t.In(cmp.Or(zone, time.UTC)).Format("2006-01-02T15:04:05.000Z07:00")
}

// FormatClock writes a time for a message about a span of that length. A short span needs
// milliseconds and no date, and a long one needs the date. A nil zone is UTC.
func FormatClock(t time.Time, zone *time.Location, span time.Duration) string {
	t = t.In(cmp.Or(zone, time.UTC))
	switch {
	case span < 20*time.Second:
		return t.Format("15:04:05.000Z07:00")
	case span < 20*time.Hour:
		return t.Format("15:04:05Z07:00")
	}
	return t.Format(time.RFC3339)
}

// FormatLength writes a length of time for a message: to the second from 10 s on, and to the millisecond below that.
func FormatLength(length time.Duration) string {
	if length >= 10*time.Second {
		return length.Round(time.Second).String()
	}
	return cmp.Or(length.Round(time.Millisecond), length).String()
}

// FormatRoughLength writes a measured or estimated length of time with two digits, since more would only be noise.
func FormatRoughLength(length time.Duration) string {
	unit := time.Duration(1)
	for length/unit >= 100 {
		unit *= 10
	}
	if length >= 10*time.Hour {
		unit = time.Hour
	} else if length >= 10*time.Minute {
		unit = time.Minute
	}
	return length.Round(unit).String()
}

var formattedInUTC = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z`)
})

// InZone rewrites the times in a message that [Format] has written in UTC. They stay the same instants.
func InZone(message string, zone *time.Location) string {
	if zone == time.UTC {
		return message
	}
	return formattedInUTC().ReplaceAllStringFunc(message, func(text string) string {
		at, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return text
		}
		return Format(at, zone)
	})
}
