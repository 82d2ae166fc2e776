// Package timespec reads the times and lengths that callers write, and writes those of results.
// A [Calendar] does both in the zone of a plant, and knows where its days begin.
package timespec

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// day is the length of a day in an age or a length, and of every day in UTC.
const day = 24 * time.Hour

// instantOrAge reads the times that need no zone: RFC 3339, now, or a length back from now, such as
// 90s, 1h30m, 2d, 1w, -1h, now-1h or 1h ago.
func instantOrAge(text string, now time.Time) (time.Time, bool) {
	text = strings.TrimSpace(text)
	if at, ok := Instant(text); ok {
		return at, true
	}
	if strings.EqualFold(text, "now") {
		return now, true
	}
	age, ok := Length(direction.ReplaceAllString(text, "$1$2"))
	return now.Add(-age), ok
}

// Instant reads RFC 3339, which also allows a space for the T, and small letters.
func Instant(text string) (time.Time, bool) {
	if len(text) < len("2006-01-02T15:04:05Z") || len(text) > 64 || text[4] != '-' {
		return time.Time{}, false
	}
	at, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(text, " ", "T", 1)))
	return at, err == nil
}

var (
	direction = regexp.MustCompile(`^(?i:now\s*)?-(.*)$|^(.*?)\s*(?i:ago)$`)
	term      = regexp.MustCompile(`^(\d+\.?\d*|\.\d+) *([a-zµμ]+) *`)

	// A capital M is not among them, since some mean months by it.
	units = map[string]time.Duration{
		"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "μs": time.Microsecond, "ms": time.Millisecond,
		"s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
		"d": day, "day": day,
		"w": 7 * day, "week": 7 * day,
	}
)

// Length reads a length of time such as 1h30m or 2 days. A day is 24 hours.
func Length(text string) (total time.Duration, ok bool) {
	text = strings.TrimPrefix(strings.TrimSpace(text), "+")
	if text == "0" || text == "" {
		return 0, text == "0"
	}
	for text != "" {
		parts := term.FindStringSubmatch(text)
		if parts == nil {
			return 0, false
		}
		unit := units[parts[2]]
		if unit == 0 && len(parts[2]) > 2 && !strings.HasSuffix(parts[2], "ss") {
			unit = units[strings.TrimSuffix(parts[2], "s")]
		}
		count, _ := strconv.ParseFloat(parts[1], 64) // too many digits give an infinity
		length := math.Round(count * float64(unit))
		if unit == 0 || length >= float64(math.MaxInt64-total) {
			return 0, false
		}
		total += time.Duration(length)
		text = text[len(parts[0]):]
	}
	return total, true
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
