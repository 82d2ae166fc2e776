package timespec_test

import (
	"strings"
	"testing"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/timespec"
)

var now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

const day = 24 * time.Hour

var ages = map[string]time.Duration{
	"now": 0, " Now ": 0, "0": 0, "90s": 90 * time.Second, "1h30m": 90 * time.Minute, "1h 30m": 90 * time.Minute, "250ms": 250 * time.Millisecond,
	"2d": 2 * day, "1.5d": 36 * time.Hour, "1w": 7 * day, "1w2d": 9 * day, "1d12h": 36 * time.Hour,
	"-1h": time.Hour, "now-1h": time.Hour, "now - 1h": time.Hour, "1h ago": time.Hour, "2 hours ago": 2 * time.Hour, "15 mins": 15 * time.Minute,
	"2026-03-01T11:00:00Z": time.Hour, "2026-03-01T12:00:00+02:00": 2 * time.Hour, "2026-03-01 11:59:59.5z": time.Second / 2,
}

func TestSpellings(t *testing.T) {
	for text, age := range ages {
		if at, err := new(timespec.Calendar).Parse("since", text, now); err != nil || now.Sub(at) != age {
			t.Errorf("%q is %v ago (%v), want %v", text, now.Sub(at), err, age)
		}
	}
}

func TestWhatIsNoTimeIsRefused(t *testing.T) {
	for _, text := range []string{
		"", "-", "ago", "now-", "now+1h", "now1h", "--1h", "-1h ago", "60", "1M", "1mo", "1y", "1mss", "h", "1h30", "1e3s", "tomorrow", "last week 08:00", "yesterday 25:00",
		"20000w", "15000w15000w", strings.Repeat("9", 400) + "s", "2026-02-30", "2026-02-30T11:00:00Z",
	} {
		if at, err := new(timespec.Calendar).Parse("since", text, now); !fault.Is(err, fault.CodeInvalid) || !strings.HasPrefix(err.Error(), "since cannot be") {
			t.Errorf("%q gives %v, %v", text, at, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range ages {
		f.Add(text)
	}
	f.Add("2026-10-25 02:30")
	f.Add("yesterday 22:00")
	f.Fuzz(func(t *testing.T, text string) {
		var calendar timespec.Calendar
		at, err := calendar.Parse("since", text, now)
		isLocal := calendar.FallbackNote() != ""
		if _, absolute := timespec.Instant(strings.TrimSpace(text)); err == nil && !absolute && !isLocal && at.After(now) {
			t.Errorf("%q is in the future", text)
		}
		// Whatever Go takes for a span of up to a year means the same here, but for rounding.
		if want, notGo := time.ParseDuration(text); notGo == nil && want.Abs() < 365*day {
			if err != nil || (now.Sub(at)-want.Abs()).Abs() > time.Microsecond {
				t.Errorf("%q is %v ago (%v), want %v", text, now.Sub(at), err, want.Abs())
			}
		}
	})
}

func TestARoughLengthEndsOnAWholeUnit(t *testing.T) {
	for exact, want := range map[string]string{"1234ms": "1.2s", "61m7s": "1h1m0s", "23h1m5s": "23h0m0s", "504h": "504h0m0s"} {
		length, _ := time.ParseDuration(exact)
		if got := timespec.FormatRoughLength(length); got != want {
			t.Errorf("%s is roughly %s, want %s", exact, got, want)
		}
	}
}
