package cli

import (
	"fmt"
	"testing"
	"time"
)

// writeThreeWeeks writes a hall that always reports, a pump that runs twice a day, a press that works on weekdays, and a
// setting that changes once. In Berlin the clocks change on 29 March. Nothing is stored for three hours from outage on.
func writeThreeWeeks(t *testing.T, outage time.Time) (endpoint string) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	start := time.Date(2026, 3, 16, 6, 10, 0, 0, berlin)
	return writeForeignRecording(t, []string{"hall", "pump", "press", "setting"}, func(add func(int, time.Time, string)) {
		for minute := range 21 * 24 * 60 {
			at := start.Add(time.Duration(minute) * time.Minute)
			if !at.Before(outage) && at.Sub(outage) < 3*time.Hour {
				continue
			}
			reading := fmt.Sprintf(`{"value":4.%02d}`, minute*31%97)
			add(0, at, reading)
			if at.Hour()%12 == 6 {
				add(1, at, reading)
			}
			if at.Hour() >= 6 && at.Hour() < 14 && at.Weekday() != time.Saturday && at.Weekday() != time.Sunday {
				add(2, at, reading)
			}
			if minute%20_000 == 0 {
				add(3, at, fmt.Sprint(minute))
			}
		}
	})
}

func TestWeeksOfAPlantWithoutExpectations(t *testing.T) {
	check := func(outage time.Time) outcome {
		return runProgram(t, "", "check", "--connect", writeThreeWeeks(t, outage), "--since", "2026-03-16T05:10:00Z", "--timezone", "Europe/Berlin")
	}
	check(time.Time{}).mustBe(t, 0, `^AIMDB OK`)
	// On the first day and the first weekend, nothing tells an outage from a rest.
	for _, day := range []int{17, 22} {
		check(time.Date(2026, 3, day, 0, 0, 0, 0, time.UTC)).mustBe(t, 3, `^AIMDB UNKNOWN - not judged: .*whether the pauses of hall are normal`)
	}
	check(time.Date(2026, 3, 18, 0, 0, 0, 0, time.UTC)).mustBe(t, 1, `^AIMDB WARNING - silent_record hall: from 2026-03-18T00:59:00.000\+01:00 for 3h1m`)
	check(time.Date(2026, 3, 29, 0, 0, 0, 0, time.UTC)).mustBe(t, 1, `^AIMDB WARNING - silent_record hall: from 2026-03-29T00:59:00.000\+01:00 for 3h1m`)
}
