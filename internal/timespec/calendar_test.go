package timespec_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/timespec"
)

// monday is the day after the clocks went back in Berlin.
var monday = time.Date(2026, 10, 26, 9, 0, 0, 0, time.UTC)

func calendarOf(t *testing.T, zone string) *timespec.Calendar {
	t.Helper()
	calendar, err := timespec.NewCalendar("", zone)
	if err != nil {
		t.Fatal(err)
	}
	return calendar
}

func messageAndHint(err error) string {
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return refusal.Message + "; " + refusal.Hint
	}
	return fmt.Sprint(err)
}

func TestLocalTimes(t *testing.T) {
	for _, test := range []struct{ zone, text, want string }{
		{"Europe/Berlin", "2026-10-25", "2026-10-25T00:00:00.000+02:00"},
		{"Europe/Berlin", "2026-10-25 06:00", "2026-10-25T06:00:00.000+01:00"},
		{"europe/berlin", " 2026-10-25T06:00:01.5 ", "2026-10-25T06:00:01.500+01:00"},
		{"Europe/Berlin", "Today", "2026-10-26T00:00:00.000+01:00"},
		{"Europe/Berlin", "yesterday  22:00", "2026-10-25T22:00:00.000+01:00"},
		{"Europe/Berlin", "last week", "2026-10-19T00:00:00.000+02:00"},
		{"Europe/Berlin", "2d", "2026-10-24T11:00:00.000+02:00"},
		{"Pacific/Honolulu", "today", "2026-10-25T00:00:00.000-10:00"},
		{"America/Santiago", "2026-09-06", "2026-09-06T01:00:00.000-03:00"}, // It has no midnight.
		{"America/Havana", "2026-11-01", "2026-11-01T00:00:00.000-04:00"},   // It has two.
	} {
		calendar := calendarOf(t, test.zone)
		at, err := calendar.Parse("since", test.text, monday)
		if got := calendar.Format(at); err != nil || got != test.want {
			t.Errorf("%q in %s is %s (%v), want %s", test.text, test.zone, got, err, test.want)
		}
	}
}

func TestATimeThatOccursTwiceOrNeverIsRefusedWithTheChoices(t *testing.T) {
	for text, want := range map[string]string{
		"2026-10-25 02:30": "give 2026-10-25T02:30:00+02:00 or 2026-10-25T02:30:00+01:00",
		"yesterday 02:00":  "occurs twice in Europe/Berlin",
		"2026-03-29 02:30": "give 2026-03-29T01:59:59+01:00 or 2026-03-29T03:00:00+02:00",
	} {
		if _, err := calendarOf(t, "Europe/Berlin").Parse("since", text, monday); !strings.Contains(messageAndHint(err), want) {
			t.Errorf("%q gives %s, want %q", text, messageAndHint(err), want)
		}
	}
}

func TestDuring(t *testing.T) {
	for text, want := range map[string]string{
		"today":                    "10-26 00:00 for 24h0m0s",
		"yesterday":                "10-25 00:00 for 25h0m0s",
		"this week":                "10-26 00:00 for 168h0m0s",
		"Last Week":                "10-19 00:00 for 169h0m0s",
		"this month":               "10-01 00:00 for 745h0m0s",
		"last month":               "09-01 00:00 for 720h0m0s",
		"2026-03-29":               "03-29 00:00 for 23h0m0s",
		"2026-02":                  "02-01 00:00 for 672h0m0s",
		"2026-10-24 .. 2026-10-27": "10-24 00:00 for 97h0m0s",
		"2026-10-27..2026-10-24":   "ends before it starts",
		"7d":                       "since takes an age",
		"2026-10-24..":             "during cannot be",
	} {
		from, to, err := calendarOf(t, "Europe/Berlin").During(text, monday)
		got := fmt.Sprint(from.Format("01-02 15:04"), " for ", to.Sub(from))
		if err != nil {
			got = messageAndHint(err)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestEdges(t *testing.T) {
	for _, test := range []struct{ zone, every, from, want string }{
		{"Europe/Berlin", "day", "2026-10-24 13:00", "10-24 00:00+02:00, 10-25 00:00+02:00, 10-26 00:00+01:00"},
		{"Europe/Berlin", "1d", "2026-10-24 13:00", "10-24 13:00+02:00, 10-25 13:00+01:00, 10-26 13:00+01:00"},
		{"Europe/Berlin", "24h", "2026-10-24 13:00", "10-24 13:00+02:00, 10-25 12:00+01:00, 10-26 12:00+01:00"},
		{"Europe/Berlin", "1d", "2026-03-28 02:30", "03-28 02:30+01:00, 03-29 03:00+02:00, 03-30 02:30+02:00"},
		{"Europe/Berlin", "hour", "2026-10-25 01:10", "10-25 01:00+02:00, 10-25 02:00+02:00, 10-25 02:00+01:00"},
		{"Europe/Berlin", "weekly", "2026-10-25", "10-19 00:00+02:00, 10-26 00:00+01:00, 11-02 00:00+01:00"},
		{"Europe/Berlin", "month", "2026-01-31", "01-01 00:00+01:00, 02-01 00:00+01:00, 03-01 00:00+01:00"},
		{"Asia/Kolkata", "hour", "2026-10-25 01:10", "10-25 01:00+05:30, 10-25 02:00+05:30, 10-25 03:00+05:30"},
		{"Australia/Lord_Howe", "hour", "2026-10-04 01:10", "10-04 01:00+10:30, 10-04 02:30+11:00, 10-04 03:00+11:00"},
		{"America/Santiago", "1d", "2026-09-06", "09-06 01:00-03:00, 09-07 00:00-03:00, 09-08 00:00-03:00"},
		{"America/Santiago", "daily", "2026-09-05", "09-05 00:00-04:00, 09-06 01:00-03:00, 09-07 00:00-03:00"},
	} {
		calendar := calendarOf(t, test.zone)
		from, fromErr := calendar.Parse("since", test.from, monday)
		every, everyErr := timespec.ParseEvery(test.every)
		if err := errors.Join(fromErr, everyErr); err != nil {
			t.Fatal(err)
		}
		var edges []string
		for edge := range calendar.Edges(every, from) {
			edges = append(edges, edge.In(calendar.ResultZone()).Format("01-02 15:04Z07:00"))
			if len(edges) == 3 {
				break
			}
		}
		if got := strings.Join(edges, ", "); got != test.want {
			t.Errorf("every %s in %s gives %s, want %s", test.every, test.zone, got, test.want)
		}
	}
}

func TestAnUnknownZoneIsRefusedWithTheNearestNames(t *testing.T) {
	for name, want := range map[string]string{
		"Europe/Berln": "Europe/Berlin", "berlin": "Europe/Berlin", "New York": "America/New_York", "Europe/Tokyo": "Asia/Tokyo",
		"+02:00": "give an IANA name", "../../etc/passwd": "not a known time zone",
	} {
		if _, err := timespec.NewCalendar(name); !strings.Contains(messageAndHint(err), want) {
			t.Errorf("%q gives %s, want %q", name, messageAndHint(err), want)
		}
	}
}

func TestEveryListedZoneLoads(t *testing.T) {
	names, err := os.ReadFile("zones.txt")
	if err != nil || len(names) == 0 {
		t.Fatalf("there is no list: %v", err)
	}
	for name := range strings.FieldsSeq(string(names)) {
		if _, err := timespec.LoadZone(name); err != nil {
			t.Error(err)
		}
	}
}

func TestTheMachinesZoneIsNamedOnlyIfItMatters(t *testing.T) {
	var calendar timespec.Calendar
	if _, err := calendar.Parse("since", "1h", monday); err != nil || calendar.FallbackNote() != "" || calendar.ResultZone() != time.UTC {
		t.Errorf("an age gives the note %q and the zone %s (%v)", calendar.FallbackNote(), calendar.ResultZone(), err)
	}
	if _, err := calendar.Parse("since", "today", monday); err != nil || calendar.FallbackNote() == "" || calendar.ResultZone() != time.Local {
		t.Errorf("a day gives the note %q and the zone %s (%v)", calendar.FallbackNote(), calendar.ResultZone(), err)
	}
}
