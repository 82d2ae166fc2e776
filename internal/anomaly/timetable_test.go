package anomaly_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"aimpipe/internal/anomaly"
	"aimpipe/internal/sample"
)

// dailyRun is a flow that runs for some minutes from about 09:00, for 16 days. On day 12, its runs start at the given minutes after that instead.
func dailyRun(minutes int, mostLate float64, oddStarts ...int) []sample.Event {
	random := rand.New(rand.NewPCG(uint64(minutes), 9))
	late := offsets(random, 16, mostLate)
	return everyFewMinutes(1, 16, func(at time.Time, day int, hour float64) []sample.Event {
		starts, minute := []int{0}, int(math.Round(60*(hour-9-late[day])))
		if day == 12 {
			starts = oddStarts
		}
		for _, start := range starts {
			if start <= minute && minute < start+minutes {
				return []sample.Event{sampleOf("flow", at, 40+random.NormFloat64())}
			}
		}
		return []sample.Event{sampleOf("flow", at, 0)}
	})
}

func TestAShortDailyRunMayMoveButNeitherVanishNorComeTwice(t *testing.T) {
	t.Parallel()
	for _, minutes := range []int{20, 45, 84, 96} {
		for name, starts := range map[string][]int{"skipped": nil, "again soon after": {0, minutes + 10}, "also just before": {-minutes - 10, 0}, "again at night": {0, 800}} {
			t.Run(fmt.Sprint(minutes, " minutes, ", name), func(t *testing.T) {
				found := search(t, dailyRun(minutes, 10, starts...), plantTime(10, 0)).Findings
				if len(found) != 1 || (found[0].Length().Duration()-time.Duration(minutes)*time.Minute).Abs() > 45*time.Minute ||
					found[0].Start.UTC().Before(plantTime(12, 6)) || found[0].End.UTC().After(plantTime(13, 1)) {
					t.Errorf("the findings are%s", messages(found))
				}
			})
		}
		none(t, search(t, dailyRun(minutes, 30, 0), plantTime(10, 0)))
		none(t, search(t, dailyRun(minutes, 0, 30), plantTime(10, 0)))
	}
	one(t, search(t, dailyRun(20, 0), plantTime(10, 0)), anomaly.Shift, "was 0 from Sat 10-03 09:00:00, for 19m0s; it is usually 40")
	one(t, search(t, dailyRun(20, 20), plantTime(3, 0)), anomaly.Shift, "was 0 from Sat 10-03")
}

func TestALevelThatOneReportHoldsForHoursIsAShift(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 9))
	var events []sample.Event
	for at := 0; at < 28*day; at += 600 + random.IntN(4*hour) {
		if 20*day <= at && at < 20*day+5*hour {
			events = append(events, sampleOf("hall", second(at), 33))
			at += 3 * hour
			events = append(events, sampleOf("hall", second(at), 21))
			at += 2 * hour
			continue
		}
		events = append(events, sampleOf("hall", second(at), fmt.Sprintf("%.2f", 21+random.NormFloat64()/3)))
	}
	one(t, search(t, events, second(14*day)), anomaly.Shift, "3h0m0s")
}
