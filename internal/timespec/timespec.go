// Package timespec reads the times and the spans that callers write.
package timespec

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"aimpipe/internal/fault"
)

// Layout is how results give a time, which must be in UTC.
const Layout = "2006-01-02T15:04:05.000Z"

// Parse reads the value of the param of that name: RFC 3339, now, or a span back from now, such as
// 90s, 1h30m, 2d, 1w, -1h, now-1h or 1h ago.
func Parse(param, text string, now time.Time) (time.Time, error) {
	if at, ok := Instant(strings.TrimSpace(text)); ok {
		return at, nil
	}
	words := strings.TrimSpace(text)
	if strings.EqualFold(words, "now") {
		return now, nil
	}
	if back, ok := Span(direction.ReplaceAllString(words, "$1$2")); ok {
		return now.Add(-back), nil
	}
	return time.Time{}, fault.Invalid("%s cannot be %s", param, fault.Quote(text)).
		WithHint("give an age such as 90s, 15m, 1h30m, 7d or 1w, or a time such as 2026-01-31T08:00:00Z")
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
		"d": 24 * time.Hour, "day": 24 * time.Hour,
		"w": 7 * 24 * time.Hour, "week": 7 * 24 * time.Hour,
	}
)

// Span reads a length of time such as 1h30m or 2 days. A day is 24 hours.
func Span(text string) (span time.Duration, ok bool) {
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
		if unit == 0 || length >= float64(math.MaxInt64-span) {
			return 0, false
		}
		span += time.Duration(length)
		text = text[len(parts[0]):]
	}
	return span, true
}
