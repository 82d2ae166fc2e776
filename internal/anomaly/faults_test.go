package anomaly_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"aimpipe/internal/anomaly"
	"aimpipe/internal/sample"
	"aimpipe/internal/series"
)

// A plantFault changes one record of a plant from start to end.
type plantFault struct {
	name, key  string
	start, end time.Time
	change     func(at time.Time, value any) any
	// kind and words are what its one finding must be, and must say.
	kind  anomaly.Kind
	words string
}

func scaled(factor float64) func(time.Time, any) any {
	return func(_ time.Time, value any) any { return factor * value.(float64) }
}

func fixed(value any) func(time.Time, any) any { return func(time.Time, any) any { return value } }

// plantFaults lie in the third week and after, each on a record or a day of its own.
func plantFaults() []plantFault {
	random := rand.New(rand.NewPCG(1, 2))
	return []plantFault{
		{"a dry pump", "pump.flow", plantTime(21, 7.75), plantTime(21, 8.25), fixed(0.0), anomaly.Relation, "was 0 while pump.running:value was true"},
		{"a weak oven", "oven.celsius", plantTime(22, 10), plantTime(22, 14), scaled(0.7), anomaly.Shift, "it is usually 180 at that time of the week"},
		{"a door left open", "hall.door", plantTime(23, 12), plantTime(23, 14), fixed(true), anomaly.Stuck, "stuck at true"},
		{"a new mode", "line.mode", plantTime(24, 9), plantTime(24, 9.5), fixed(`"jammed"`), anomaly.Relation, `was "jammed"`},
		{"a leak", "air.bar", plantTime(25, 2), plantTime(25, 5), scaled(0.95), anomaly.Shift, "fell from 6.1"},
		{"a silent Sunday", "oven.celsius", plantTime(27, 9), plantTime(27, 15), fixed(nil), anomaly.Gap, "usually come every 5m"},
		{"a frozen sensor", "yard.celsius", plantTime(28, 11), plantTime(28, 17), fixed(13.5), anomaly.Stuck, "stuck at 13.5"},
		{"a sentinel", "store.celsius", plantTime(29, 3), plantTime(29, 3.01), fixed(-9999.0), anomaly.Spike, "to -9999"},
		{"nulls", "air.bar", plantTime(30, 3), plantTime(30, 4), fixed("null"), anomaly.Invalid, "was null"},
		{"a loose wire", "air.bar", plantTime(31, 8), plantTime(31, 16), func(_ time.Time, value any) any { return value.(float64) + random.NormFloat64()/2 }, anomaly.Noise, "got noisy"},
		{"power on a Sunday", "line.power", plantTime(34, 10), plantTime(34, 15), scaled(7), anomaly.Relation, `while line.mode:value was "idle"`},
		{"a slow feed", "store.celsius", plantTime(35, 0), plantTime(36, 0), func(at time.Time, value any) any {
			if at.Minute()%20 != 0 {
				return nil
			}
			return value
		}, anomaly.Pace, "every 20m"},
	}
}

// This is the scored fixture: every fault is one finding of its kind at its time, and there is at most one finding more.
func TestEachFaultOfAPlantIsOneFinding(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		faults := plantFaults()
		events := plant{seed: seed, period: 5 * time.Minute, days: 38, fault: func(key string, at time.Time, value any) any {
			for _, f := range faults {
				if key == f.key && !at.Before(f.start) && at.Before(f.end) {
					return f.change(at, value)
				}
			}
			return value
		}}.events()
		found := search(t, events, plantTime(21, 0)).Findings
		for _, fault := range faults {
			i := slices.IndexFunc(found, func(f anomaly.Finding) bool {
				near := max(15*time.Minute, fault.end.Sub(fault.start)/8)
				isOnTime := f.Start.UTC().Sub(fault.start).Abs() <= near && f.End.UTC().Sub(fault.end).Abs() <= near
				return f.Key == fault.key && f.Kind == fault.kind && isOnTime && strings.Contains(f.Message, fault.words)
			})
			if i < 0 {
				t.Errorf("seed %d: %s is not found", seed, fault.name)
			} else {
				found = slices.Delete(found, i, i+1)
			}
		}
		if len(found) > 1 || t.Failed() {
			t.Errorf("seed %d: the other findings are%s", seed, messages(found))
		}
	}
}

// one returns the only finding, which must be of that kind and have those words.
func one(t *testing.T, report anomaly.Report, kind anomaly.Kind, words string) anomaly.Finding {
	t.Helper()
	if found := report.Findings; len(found) != 1 || found[0].Kind != kind || !strings.Contains(found[0].Message, words) {
		t.Fatalf("want one %s with %q, and have%s", kind, words, messages(found))
	}
	return report.Findings[0]
}

func none(t *testing.T, report anomaly.Report) {
	t.Helper()
	if report.Findings != nil || report.Unchecked != nil {
		t.Errorf("unchecked is %v, and the findings are%s", report.Unchecked, messages(report.Findings))
	}
}

// workdays gives a sample every five minutes for two weeks. The level is that from 09:00 to 18:00, and 20 at night.
func workdays(level func(day int) float64, report func(value float64) any) (events []sample.Event) {
	random := rand.New(rand.NewPCG(5, 6))
	for i := range 14 * 288 {
		value := 20.0
		if hour := i % 288 / 12; 9 <= hour && hour < 18 {
			value = level(i / 288)
		}
		events = append(events, sampleOf("load", plantTime(0, float64(i)/12+1e-6), report(value*(0.9+0.2*random.Float64()))))
	}
	return events
}

func asItIs(value float64) any { return value }

func TestAnOrdinaryMorningIsNoFindingWhateverTheBaseline(t *testing.T) {
	events := workdays(func(int) float64 { return 80 }, asItIs)
	for _, days := range []int{1, 2, 3, 8, 13} {
		none(t, search(t, events[(13-days)*288:], plantTime(13, 0)))
	}
}

func TestADayThatStaysLowIsFound(t *testing.T) {
	for _, low := range []float64{40, 20} {
		events := workdays(func(day int) float64 { return map[bool]float64{true: low, false: 80}[day == 10] }, asItIs)
		f := one(t, search(t, events[6*288:], plantTime(10, 0)), anomaly.Shift, "at that time of day")
		if f.Start.UTC().Sub(plantTime(10, 9)).Abs() > time.Hour || f.End.UTC().Sub(plantTime(10, 18)).Abs() > time.Hour {
			t.Errorf("a day at %v: %s", low, f.Message)
		}
	}
}

func TestACounterIsJudgedByItsRate(t *testing.T) {
	total := 0.0
	meter := workdays(func(day int) float64 { return map[bool]float64{true: 140, false: 80}[day >= 10] }, func(use float64) any {
		total += use / 12
		return fmt.Sprintf("%.1f", total)
	})
	if f := one(t, search(t, meter, plantTime(9, 0)), anomaly.Shift, "the rate of value was"); f.Start.UTC().Sub(plantTime(10, 9)).Abs() > time.Hour {
		t.Error(f.Message)
	}
	errorCount := eachSecond(1000, func(i int) string { return fmt.Sprint(i + 19*max(i-600, 0)) })
	one(t, search(t, errorCount, second(400)), anomaly.Shift, "the rate of value rose from 1/s to 20/s at Sun 03-01 09:10:00, to the end")
	withResetAndGlitch := eachSecond(1000, func(i int) string { return fmt.Sprint(map[bool]int{false: (5000 + i) % 5800}[i == 500]) })
	none(t, search(t, withResetAndGlitch, second(400)))
}

func TestADirtyBaselineHidesNothing(t *testing.T) {
	for name, dirt := range map[string]func(i int) (value string, isDirty bool){
		"a sentinel":       func(i int) (string, bool) { return "-9999", i == 100 },
		"many sentinels":   func(i int) (string, bool) { return "65535", i%50 == 7 },
		"a wild value":     func(i int) (string, bool) { return "1e30", i == 0 },
		"an outage":        func(i int) (string, bool) { return "", 100 < i && i < 250 },
		"nulls":            func(i int) (string, bool) { return "null", 100 < i && i < 250 },
		"an earlier fault": func(i int) (string, bool) { return fmt.Sprint(90 + i%3), 100 < i && i < 180 },
	} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 1))
			events := eachSecond(1000, func(i int) string {
				if value, isDirty := dirt(i); isDirty && i < 400 {
					return value
				}
				return fmt.Sprintf("%.2f", 20+40*float64(i/600)+random.NormFloat64()/2)
			})
			one(t, search(t, events, second(400)), anomaly.Shift, " to 60 at Sun 03-01 09:10:00, to the end")
		})
	}
}

func TestAnEarlierOutageHidesNoShorterOne(t *testing.T) {
	events := eachSecond(1000, func(i int) string {
		return map[bool]string{false: fmt.Sprint(i % 3)}[100 < i && i < 250 || 600 < i && i < 630]
	})
	one(t, search(t, events, second(400)), anomaly.Gap, "for 30s")
}

func TestAFaultThatRecursIsFoundEachTime(t *testing.T) {
	events := eachSecond(2000, func(i int) string {
		return fmt.Sprint(math.Sin(float64(i*i)) + map[bool]float64{true: 100}[i > 400 && i%200 == 100])
	})
	if found := search(t, events, second(400)).Findings; len(found) != 8 {
		t.Errorf("of 8 spikes, these are found:%s", messages(found))
	}
}

func TestAFeedThatSlowsIsAFindingOfItsPace(t *testing.T) {
	events := eachSecond(3000, func(i int) string {
		return map[bool]string{true: fmt.Sprint(math.Sin(float64(i * i)))}[i < 600 || i%5 == 0]
	})
	one(t, search(t, events, second(400)), anomaly.Pace, "values came every 5s from Sun 03-01 09:10:00, to the end; they usually come every 1s")
}

func TestASensorThatWasAlwaysFrozenIsUnchecked(t *testing.T) {
	report := search(t, eachSecond(1000, func(int) string { return "21.5" }), second(400))
	if want := (anomaly.Unchecked{Place: anomaly.Place{Key: "sensor", Field: "value"}, Reason: anomaly.NeverChanged}); !slices.Equal(report.Unchecked, []anomaly.Unchecked{want}) {
		t.Errorf("unchecked is %v", report.Unchecked)
	}
}

func TestAnAlarmThatStopsFiringIsNoFinding(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 9))
		var events []sample.Event
		for at := 0; at < 20_000; at += 60 + int(600*random.ExpFloat64()) {
			events = append(events, sampleOf("alarm", second(at), true), sampleOf("alarm", second(at+5+random.IntN(30)), false))
		}
		events = append(events, sampleOf("alarm", second(60_000), false))
		none(t, search(t, events, second(20_000)))
	}
}

func TestFieldsThatMoveTogetherAreAGroup(t *testing.T) {
	events := eachSecond(1000, func(i int) string {
		level := func(start, end int) float64 {
			return math.Sin(float64(i*i+start)) + map[bool]float64{true: 20}[start <= i && i < end]
		}
		return fmt.Sprintf(`{"heat":%v,"flow":%v,"other":%v}`, level(620, 720), level(600, 700), level(900, 901))
	})
	var story []string
	for _, f := range search(t, events, second(400)).Findings {
		story = append(story, fmt.Sprint(f.Field, f.Group))
	}
	if !slices.Equal(story, []string{"flow1", "heat1", "other0"}) {
		t.Errorf("the fields and their groups are %q", story)
	}
}

func TestASearchEndsWithItsContext(t *testing.T) {
	s := newSearch(t, eachSecond(1000, func(i int) string { return fmt.Sprint(i % 7) }), second(400))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.Finish(ctx, series.At(second(999))); !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
}

func TestAValueAtWhichAMachineRestedOnceIsNotStuck(t *testing.T) {
	events := eachSecond(1000, func(i int) string {
		isResting := 100 <= i && i < 300 || 600 <= i && i < 900
		return map[bool]string{true: "0", false: fmt.Sprint(40 + math.Sin(float64(i*i)))}[isResting]
	})
	// One stop in the baseline may have been a fault, so the second is still a finding. But its sensor is not frozen.
	one(t, search(t, events, second(400)), anomaly.Shift, " to 0 at ")
}
