package anomaly_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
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
	one(t, search(t, dailyRun(20, 0), plantTime(10, 0)), anomaly.Shift, "was 0 from Sat 10-03 09:00:00, for 19m0s; it is usually 39.9 at that time of day")
	one(t, search(t, dailyRun(20, 20), plantTime(3, 0)), anomaly.Shift, "was 0 from Sat 10-03")
}

// A plannedRun starts so many minutes after midnight.
type plannedRun struct {
	start, minutes int
	level          float64
}

// flowByPlan gives a value every five minutes for 38 days. The clocks go back on day 34.
func flowByPlan(plan func(day int) []plannedRun) []sample.Event {
	random := rand.New(rand.NewPCG(4, 9))
	return everyFewMinutes(5, 38, func(at time.Time, day int, _ float64) []sample.Event {
		minute := 60*at.Hour() + at.Minute()
		for _, run := range plan(day) {
			if run.start <= minute && minute < run.start+run.minutes {
				return []sample.Event{sampleOf("flow", at, run.level+random.NormFloat64()/2)}
			}
		}
		return []sample.Event{sampleOf("flow", at, 0)}
	})
}

func evenRuns(count, first, apart, minutes int) (runs []plannedRun) {
	for i := range count {
		runs = append(runs, plannedRun{first + i*apart, minutes, 40})
	}
	return runs
}

func TestARunThatIsLeftOutOfAnyTimetableIsFound(t *testing.T) {
	t.Parallel()
	everyDay := []int{0, 1, 2, 3, 4, 5, 6}
	for name, c := range map[string]struct {
		weekdays        []int
		runs            []plannedRun
		oddDay, leftOut int
		want            string
	}{
		"three days a week":        {[]int{0, 2, 4}, evenRuns(1, 360, 0, 90), 30, 0, "Wed 10-21 06:00:00, for 1h25m0s"},
		"Sunday to Thursday":       {[]int{6, 0, 1, 2, 3}, evenRuns(1, 1320, 0, 90), 30, 0, "Wed 10-21 22:00:00, for 1h25m0s"},
		"six days a week":          {everyDay[:6], evenRuns(1, 360, 0, 25), 33, 0, "Sat 10-24 06:00:00, for 20m0s"},
		"four zones":               {everyDay, evenRuns(4, 300, 45, 25), 30, 1, "Wed 10-21 05:45:00, for 20m0s"},
		"every hour":               {everyDay, evenRuns(24, 0, 60, 20), 30, 10, "Wed 10-21 10:00:00, for 15m0s"},
		"two levels":               {everyDay, []plannedRun{{360, 25, 40}, {1080, 25, 22}}, 30, 1, "Wed 10-21 18:00:00, for 20m0s; it is usually 21.9"},
		"before the clocks change": {everyDay, evenRuns(1, 80, 0, 20), 34, 0, "Sun 10-25 01:20:00, for 15m0s"},
		"after the clocks change":  {everyDay, evenRuns(1, 185, 0, 20), 34, 0, "Sun 10-25 03:05:00, for 15m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			healthy := func(day int) []plannedRun {
				if !slices.Contains(c.weekdays, day%7) {
					return nil
				}
				return slices.Clone(c.runs)
			}
			faulty := func(day int) []plannedRun {
				if day == c.oddDay {
					return slices.Delete(healthy(day), c.leftOut, c.leftOut+1)
				}
				return healthy(day)
			}
			none(t, search(t, flowByPlan(healthy), plantTime(28, 0)))
			one(t, search(t, flowByPlan(faulty), plantTime(28, 0)), anomaly.Shift, "was 0 from "+c.want)
		})
	}
}

func TestAnExtraRunIsAShiftAtItsOwnTime(t *testing.T) {
	t.Parallel()
	withExtra := func(start int) []sample.Event {
		return flowByPlan(func(day int) []plannedRun {
			if day == 30 {
				return []plannedRun{{360, 25, 40}, {start, 25, 40}}
			}
			return []plannedRun{{360, 25, 40}}
		})
	}
	since := plantTime(28, 0)
	one(t, search(t, withExtra(405), since), anomaly.Shift, "from Wed 10-21 06:45:00, for 20m0s")
	one(t, search(t, upTo(withExtra(685), plantTime(30, 12)), since), anomaly.Shift, "from Wed 10-21 11:25:00, for 20m0s")
	one(t, search(t, upTo(withExtra(700), plantTime(30, 12)), since), anomaly.Shift, "from Wed 10-21 11:40:00, to the end")
	// The day's run is late, but may still come.
	none(t, search(t, upTo(dailyRun(20, 0, 29), plantTime(12, 9.45)), plantTime(10, 0)))
}

func TestARunOfAQuarterOfAnHourIsMissedThoughItsValuesComeUnevenly(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(5, 9))
	events := dailyRun(15, 0)
	for i := range events {
		events[i].At = events[i].At.Add(time.Duration(i%1440*20+random.IntN(10)) * -time.Millisecond)
	}
	one(t, search(t, events, plantTime(10, 0)), anomaly.Shift, "was 0 from Sat 10-03 08:59")
}

func TestRunsOnATimerAreNoFindingWhateverTheBaseline(t *testing.T) {
	t.Parallel()
	for _, hours := range []float64{1, 2, 3.5, 5, 7, 24, 25} {
		random := rand.New(rand.NewPCG(6, 9))
		events := everyFewMinutes(5, 42, func(at time.Time, _ int, _ float64) []sample.Event {
			if math.Mod(at.Sub(plantTime(0, 0)).Minutes(), 60*hours) < 25 {
				return []sample.Event{sampleOf("flow", at, 40+random.NormFloat64())}
			}
			return []sample.Event{sampleOf("flow", at, 0)}
		})
		for _, days := range []int{3, 14, 28} {
			if found := search(t, events, plantTime(days, 0)).Findings; found != nil {
				t.Errorf("a run every %v hours, after %d days:%s", hours, days, messages(found))
			}
		}
	}
}

func TestTheRestBetweenShortRunsIsNoShift(t *testing.T) {
	t.Parallel()
	for name, runsOn := range map[string]func(day int) bool{
		"on workdays":         func(day int) bool { return day%7 < 5 },
		"more often later on": func(day int) bool { return day%4 == 0 || day > 16 && day%4 == 1 },
	} {
		events := flowByPlan(func(day int) []plannedRun {
			if !runsOn(day) {
				return nil
			}
			return evenRuns(1, 0, 0, 30)
		})
		for _, days := range []int{3, 4, 14} {
			for _, f := range search(t, events, plantTime(days, 0)).Findings {
				if strings.Contains(f.Message, "from 0.") {
					t.Errorf("%s, after %d days: %s", name, days, f.Message)
				}
			}
		}
	}
}

// solarPower gives 58 days of an inverter under clouds that differ from day to day. It gives nothing on the dead day.
func solarPower(seed uint64, deadDay int) []sample.Event {
	random := rand.New(rand.NewPCG(seed, 10))
	skies := []float64{1, 1, 0.9, 0.6, 0.3, 0.15}
	var sky, passing float64
	return everyFewMinutes(5, 58, func(at time.Time, day int, hour float64) []sample.Event {
		if hour == 0 {
			sky = skies[random.IntN(len(skies))]
		}
		passing = 0.9*passing + 0.06*random.NormFloat64()
		light := sky
		if sky < 1 {
			light = min(max(sky+passing, 0.05), 1)
		}
		fromNoon := math.Abs(math.Mod(float64(at.Unix())/3600, 24)-11) / (6.5 - 0.03*float64(day))
		if fromNoon >= 1 || day == deadDay {
			light = 0
		}
		return []sample.Event{sampleOf("solar", at, fmt.Sprintf("%.2f", 8*light*math.Cos(min(fromNoon, 1)*math.Pi/2)))}
	})
}

func TestCloudyDaysAreUsualAndADayWithoutPowerIsNot(t *testing.T) {
	t.Parallel()
	var found []anomaly.Finding
	for seed := range uint64(10) {
		found = append(found, search(t, solarPower(seed, -1), plantTime(28, 0)).Findings...)
	}
	if len(found) > 1 {
		t.Errorf("ten healthy inverters have%s", messages(found))
	}
	for seed := range uint64(3) {
		one(t, search(t, solarPower(seed, 40), plantTime(38, 0)), anomaly.Shift, "was 0 from Sat 10-31")
	}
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
