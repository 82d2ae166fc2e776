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

// everyFewMinutes gives the events of some days of the plant's calendar. read is called for each time, with its day and hour.
func everyFewMinutes(minutes, days int, read func(at time.Time, day int, hour float64) []sample.Event) (events []sample.Event) {
	for day := range days {
		for at := plantTime(day, 0); at.Before(plantTime(day+1, 0)); at = at.Add(time.Duration(minutes) * time.Minute) {
			events = append(events, read(at, day, float64(at.Hour())+float64(at.Minute())/60)...)
		}
	}
	return events
}

// offsets returns, for each day, by how many hours something starts early or late.
func offsets(random *rand.Rand, days int, mostMinutes float64) (hours []float64) {
	for range days {
		hours = append(hours, mostMinutes*(2*random.Float64()-1)/60)
	}
	return hours
}

func TestAFewDryMinutesAreFoundHoweverLongTheSpan(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(4, 4))
	dry := plantTime(33, 11)
	isOn, turnsAt := false, plantTime(0, 0)
	events := everyFewMinutes(1, 42, func(at time.Time, _ int, _ float64) (events []sample.Event) {
		// The pump keeps no hours, so only its state says when something should flow.
		if at.Equal(dry.Add(-15 * time.Minute)) {
			isOn, turnsAt = false, at
		}
		if !at.Before(turnsAt) {
			isOn = !isOn
			turnsAt = at.Add(time.Duration(40+random.IntN(200)) * time.Minute)
			events = append(events, sampleOf("pump", at, isOn))
		}
		if !isOn || !at.Before(dry) && at.Before(dry.Add(3*time.Minute)) {
			return append(events, sampleOf("flow", at, 0))
		}
		return append(events, sampleOf("flow", at, 40+random.NormFloat64()))
	})
	one(t, search(t, events, plantTime(28, 0)), anomaly.Relation, "flow:value was 0 while pump:value was true, from Sat 10-24 11:00:00, for 2m0s")
}

func TestABatchMayStartHalfAnHourEarlyOrLate(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 5))
		late := offsets(random, 14, 30)
		events := everyFewMinutes(2, 14, func(at time.Time, day int, hour float64) []sample.Event {
			if hour -= late[day]; 8 <= hour && hour < 12 {
				return []sample.Event{sampleOf("feed", at, 120+2*random.NormFloat64())}
			}
			return []sample.Event{sampleOf("feed", at, 10+random.NormFloat64())}
		})
		none(t, search(t, events, plantTime(3, 0)))
	}
}

func TestAWeeklyCleaningIsUsualAndOneThatIsLeftOutIsNot(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(6, 6))
	late, celsius := offsets(random, 42, 15), 12.0
	events := everyFewMinutes(5, 42, func(at time.Time, day int, hour float64) []sample.Event {
		target := 12.0
		if hour -= late[day]; day%7 == 5 && day != 40 && 4 <= hour && hour < 5.75 {
			target = 78
		}
		celsius += (target - celsius) / 2
		return []sample.Event{sampleOf("pipe", at, celsius+random.NormFloat64()/5)}
	})
	one(t, search(t, events, plantTime(28, 0)), anomaly.Shift, "from Sat 10-31 0")
}

func TestASensorWithADeadbandIsNeverJudgedByItsSilence(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(7, 7))
	reported := map[string]float64{}
	level := 50.0
	events := everyFewMinutes(1, 12, func(at time.Time, _ int, hour float64) (events []sample.Event) {
		pressure := 40.0
		if 6 <= hour && hour < 19 {
			pressure = 300 + 8*random.NormFloat64()
			level = 30 + math.Mod(level-30+0.45+random.NormFloat64()/20, 50)
		}
		report := func(key string, value, deadband float64) {
			if math.Abs(value-reported[key]) >= deadband {
				reported[key] = value
				events = append(events, sampleOf(key, at, fmt.Sprintf("%.0f", value)))
			}
		}
		report("duct", pressure, 3)
		report("tank", level, 1.2)
		return events
	})
	for _, since := range []time.Time{plantTime(0, 12), plantTime(2, 0), plantTime(5, 0)} {
		found := search(t, events, since).Findings
		if slices.ContainsFunc(found, func(f anomaly.Finding) bool { return f.Kind == anomaly.Gap || f.Kind == anomaly.Stuck }) {
			t.Errorf("since %s:%s", since, messages(found))
		}
	}
}

func TestAFeedThatLosesSomeValuesIsStillJudgedByItsSilence(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 7))
	events := eachSecond(1000, func(i int) string {
		return map[bool]string{false: fmt.Sprintf("%.2f", random.NormFloat64())}[i%7 == 3 || 600 < i && i < 700]
	})
	one(t, search(t, events, second(400)), anomaly.Gap, "for 1m40s")
}

func TestAMeterThatIsReadUnevenlyIsStillJudgedByItsSilence(t *testing.T) {
	for name, step := range map[string]func(i int) int{"a meter": func(i int) int { return 20 + i%7 }, "a heartbeat": func(int) int { return 1 }} {
		random := rand.New(rand.NewPCG(8, 7))
		var events []sample.Event
		for i, total := 0, 0; i < 3000; i++ {
			total += step(i)
			events = append(events, sampleOf(name, second(60*i+random.IntN(15)), total))
		}
		found := search(t, append(events, sampleOf("end", second(3*day), 0)), second(2*day)).Findings
		if !slices.ContainsFunc(found, func(f anomaly.Finding) bool { return f.Kind == anomaly.Gap }) {
			t.Errorf("%s that fell silent has%s", name, messages(found))
		}
	}
}

func TestANoisySensorThatFreezesForHoursIsStuck(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 7))
	events := everyFewMinutes(2, 15, func(at time.Time, day int, hour float64) []sample.Event {
		if day == 14 && 9 <= hour && hour < 12 {
			return []sample.Event{sampleOf("hall", at, 21.02)}
		}
		return []sample.Event{sampleOf("hall", at, fmt.Sprintf("%.2f", 21+random.NormFloat64()/25))}
	})
	one(t, search(t, events, plantTime(14, 0)), anomaly.Stuck, "stuck at 21.02 from Mon 10-05 09:00:00")
}

func TestAShiftThatShowsEachDayIsOneFinding(t *testing.T) {
	events := workdays(func(day int) float64 { return map[bool]float64{true: 140, false: 80}[day >= 6] }, asItIs)
	one(t, search(t, events, plantTime(5, 0)), anomaly.Shift, "from Sun 09-27 0")
}

func TestTheOnlyWeekendOfABaselineHidesNothing(t *testing.T) {
	events := workdays(func(day int) float64 { return map[int]float64{5: -60, 6: -60, 10: -30, 12: -60, 13: -60}[day] + 80 }, asItIs)
	one(t, search(t, events, plantTime(9, 0)), anomaly.Shift, "from Thu 10-01 09")
}

func TestAHolidayInTheBaselineHidesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 7))
	events := everyFewMinutes(5, 16, func(at time.Time, day int, hour float64) []sample.Event {
		isDry := day == 15 && 10 <= hour && hour < 10.25
		if day != 9 && !isDry && (8 <= hour && hour < 12 || 15 <= hour && hour < 19) {
			return []sample.Event{sampleOf("flow", at, 40+random.NormFloat64())}
		}
		return []sample.Event{sampleOf("flow", at, 0)}
	})
	one(t, search(t, events, plantTime(14, 0)), anomaly.Spike, "to 0 at Tue 10-06 10:00:00")
}

func TestAFlowThatIsSlowToFollowItsPumpIsNoBrokenRelation(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 7))
	var events []sample.Event
	flow := 0.0
	for i := range 12_000 {
		isOn := i/600%2 == 1
		if i%600 == 0 {
			events = append(events, sampleOf("pump", second(i), isOn))
		}
		flow += (map[bool]float64{true: 40}[isOn] - flow) / 12
		if 10_000 <= i && i < 10_800 {
			flow = 0
		}
		events = append(events, sampleOf("flow", second(i), flow+random.NormFloat64()/2))
	}
	one(t, search(t, events, second(6000)), anomaly.Relation, "while pump:value was true, from Sun 03-01 11:50:00")
}

func TestManyFieldsWithLongSlotsKeepTheirRoutine(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(5, 7))
	late := offsets(random, 30, 25)
	events := everyFewMinutes(5, 30, func(at time.Time, day int, hour float64) []sample.Event {
		load := 20.0
		if hour -= late[day]; 6 <= hour && hour < 19 {
			load = 140
		}
		return []sample.Event{sampleOf("line", at, load+2*random.NormFloat64())}
	})
	// Each of these takes a share of the cells, though it has only one value.
	var idle []sample.Event
	for i := range 150 {
		idle = append(idle, sampleOf(fmt.Sprint("setting", i), plantTime(0, 0), i))
	}
	report := search(t, append(idle, events...), plantTime(14, 0))
	if report.Findings != nil || report.Slot.Duration() < 30*time.Minute {
		t.Errorf("slots of %s give%s", report.Slot.Duration(), messages(report.Findings))
	}
}

func TestAFaultThatIsOverIsNoFindingOnTheDaysAfterIt(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(6, 7))
	meter := 0.0
	events := everyFewMinutes(5, 24, func(at time.Time, day int, hour float64) []sample.Event {
		power, celsius := 10.0, 4+math.Sin(float64(at.Unix())/500)
		if 6 <= hour && hour < 18 {
			power = 50
		}
		if day == 20 {
			power *= 1.75
		}
		if day == 20 && 1 <= hour && hour < 7 {
			celsius = 12
		}
		meter += power * (1 + random.NormFloat64()/25)
		return []sample.Event{sampleOf("meter", at, meter), sampleOf("fridge", at, celsius)}
	})
	for day := 21; day < 24; day++ {
		none(t, search(t, upTo(events, plantTime(day+1, 0)), plantTime(day, 0)))
	}
}

func upTo(events []sample.Event, end time.Time) []sample.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e sample.Event) bool { return e.At.After(end) })
}

// meteredLine has a meter, and a line that says a minute late that it works from 06:00 to 18:00. factor scales what it draws.
func meteredLine(factor func(day int, hour float64) float64) []sample.Event {
	random := rand.New(rand.NewPCG(7, 8))
	meter := 0.0
	return everyFewMinutes(5, 16, func(at time.Time, day int, hour float64) []sample.Event {
		events := []sample.Event{sampleOf("meter", at, meter)}
		power := 10.0
		if 6 <= hour && hour < 18 {
			power = 50
		}
		if mode := map[float64]string{6: `"warm"`, 6.5: `"run"`, 18: `"off"`}[hour]; mode != "" {
			events = append(events, sampleOf("line", at.Add(time.Minute), mode))
		}
		meter += factor(day, hour) * power * (1 + random.NormFloat64()/25) / 12
		return events
	})
}

func TestAFollowerThatIsFirstToChangeAtTheEndOfTheSpanBreaksNoRelation(t *testing.T) {
	stopsAt := func(stop float64) []sample.Event {
		events := meteredLine(func(day int, hour float64) float64 {
			return map[bool]float64{true: 0.2, false: 1}[day == 15 && hour >= stop]
		})
		return upTo(events, plantTime(15, 18))
	}
	none(t, search(t, stopsAt(17.9), plantTime(15, 0)))
	if f := one(t, search(t, stopsAt(17.5), plantTime(15, 0)), anomaly.Relation, "from Tue 10-06 17:30:00"); !f.Ongoing {
		t.Error(f.Message)
	}
}

// isAbout reports whether a finding has those times, to within two values.
func isAbout(f anomaly.Finding, start, end time.Time) bool {
	return f.Start.UTC().Sub(start).Abs() <= 10*time.Minute && f.End.UTC().Sub(end).Abs() <= 10*time.Minute
}

func TestAFaultThatIsSmallByNightHasItsWholeTimeAndItsRelationThatOfTheRun(t *testing.T) {
	events := meteredLine(func(day int, _ float64) float64 { return map[bool]float64{true: 1.75, false: 1}[day == 14] })
	f := one(t, search(t, events, plantTime(13, 0)), anomaly.Relation, `while line:value was "run", from Mon 10-05 06:31:00, for 11h29m0s`)
	if !isAbout(f, plantTime(14, 0), plantTime(15, 0)) || !strings.Contains(f.Message, "in all it was unusual from Mon 10-05 00:0") {
		t.Error(f.Message)
	}
}

func TestARunThatIsLeftOutHasItsUsualTimes(t *testing.T) {
	t.Parallel()
	for _, length := range []float64{2, 3} {
		random := rand.New(rand.NewPCG(8, 9))
		late := offsets(random, 15, 8)
		events := everyFewMinutes(5, 15, func(at time.Time, day int, hour float64) []sample.Event {
			if hour -= late[day]; day != 14 && 7 <= hour && hour < 7+length {
				return []sample.Event{sampleOf("flow", at, 40+random.NormFloat64())}
			}
			return []sample.Event{sampleOf("flow", at, 0)}
		})
		f := one(t, search(t, events, plantTime(14, 0)), anomaly.Shift, "was 0 from")
		if !isAbout(f, plantTime(14, 7), plantTime(14, 7+length)) {
			t.Errorf("a run of %v hours from 07:00 gives %s", length, f.Message)
		}
	}
}
