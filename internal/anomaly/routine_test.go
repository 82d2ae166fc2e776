package anomaly_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"aimpipe/internal/anomaly"
	"aimpipe/internal/sample"
)

const hour, day = 3600, 24 * 3600 // seconds

// sumpFlow reports every 30 s while its pump runs, and one 0 when that stops. The pump runs a few times a day, at any hour.
func sumpFlow(seed uint64, days int, level func(at int) float64) (events []sample.Event) {
	random := rand.New(rand.NewPCG(seed, 3))
	events = append(events, sampleOf("flow", second(0), 0))
	for at := 0; at < days*day; {
		at += 2*hour + random.IntN(7*hour)
		lpm := level(at)
		for end := at + 600 + random.IntN(4800); at < end; at += 30 {
			events = append(events, sampleOf("flow", second(at), fmt.Sprintf("%.2f", lpm+2*random.NormFloat64())))
		}
		events = append(events, sampleOf("flow", second(at), 0))
	}
	return events
}

func TestAPumpThatKeepsNoHoursIsJudgedByItsRuns(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		none(t, search(t, sumpFlow(seed, 20, func(int) float64 { return 40 }), second(8*day)))
	}
	burstPipe := sumpFlow(1, 20, func(at int) float64 { return map[bool]float64{true: 120, false: 40}[at > 19*day+12*hour] })
	if found := search(t, burstPipe, second(8*day)).Findings; len(found) == 0 || found[0].Start.UTC().Before(second(19*day)) {
		t.Errorf("a flow of three times the usual gives%s", messages(found))
	}
}

// eachMinute gives a sample each minute for a day.
func eachMinute(value func(minute int, noise func() float64) string) (events []sample.Event) {
	random := rand.New(rand.NewPCG(8, 8))
	for minute := range 1440 {
		events = append(events, sampleOf("sensor", second(60*minute), value(minute, random.NormFloat64)))
	}
	return events
}

func TestWhatARoutineWouldExplainIsUncheckedWithUnderADayOfBaseline(t *testing.T) {
	events := eachMinute(func(minute int, noise func() float64) string {
		flow, load, warmth := 0.0, 4+noise()/10, 20+noise()/10
		if 900 <= minute && minute < 1000 {
			flow, load = 40+noise(), load+3
		}
		if 1200 <= minute && minute < 1300 {
			warmth += 10
		}
		plateaus := 4 + math.Max(0, 200-math.Abs(float64(minute-400)))/10
		return fmt.Sprintf(`{"flow":%v,"load":%v,"plateaus":%v,"warmth":%v}`, flow, load, plateaus, warmth)
	})
	report := search(t, events, second(9*hour))
	one(t, report, anomaly.Shift, "warmth rose from 20 to 30")
	var unchecked []string
	for _, u := range report.Unchecked {
		if u.Reason == anomaly.MayBeRoutine {
			unchecked = append(unchecked, u.Field)
		}
	}
	if !slices.Contains(unchecked, "flow") || !slices.Contains(unchecked, "load") {
		t.Errorf("unchecked is %v", report.Unchecked)
	}
}

func TestAHallThatWarmsUpIsUncheckedWithUnderADayOfBaseline(t *testing.T) {
	events := eachMinute(func(minute int, noise func() float64) string {
		return fmt.Sprint(21 - 4*math.Exp(-float64(max(minute-360, 0))/70) + noise()/20)
	})
	report := search(t, events, second(4*hour))
	if u := report.Unchecked; report.Findings != nil || len(u) != 1 || !strings.HasPrefix(u[0].Message, "value rose from 17") {
		t.Errorf("unchecked is %v, and the findings are%s", u, messages(report.Findings))
	}
}

func TestWhatTheSpanShowsEachDayIsNoFindingWithUnderADayOfBaseline(t *testing.T) {
	events := workdays(func(int) float64 { return 80 }, asItIs)[:3*288]
	if found := search(t, events, plantTime(0, 8.5)).Findings; found != nil {
		t.Error(messages(found))
	}
}

func TestABurstOfChangesIsNoFeedThatFellSilent(t *testing.T) {
	chatter := eachSecond(41, func(i int) string { return fmt.Sprint(i%2 == 0) })
	oneRun := eachSecond(200, func(i int) string {
		return map[bool]string{true: "0", false: fmt.Sprint(3 + math.Sin(float64(i*i)))}[i == 199]
	})
	heartbeat := eachSecond(hour, func(i int) string { return fmt.Sprint(i%2 == 0) })
	gaps := func(events []sample.Event) (count int) {
		for _, f := range search(t, append(events, sampleOf("end", second(8*day), 0)), second(7*day)).Findings {
			if f.Kind == anomaly.Gap {
				count++
			}
		}
		return count
	}
	if got := []int{gaps(chatter), gaps(oneRun), gaps(heartbeat)}; !slices.Equal(got, []int{0, 0, 1}) {
		t.Errorf("a contact, a flow and a heartbeat have %v gaps", got)
	}
}

func TestALevelThatWasSetBeforeTheSpanIsNoChangeAtItsStart(t *testing.T) {
	room := func(spikeAt int) (events []sample.Event) {
		random := rand.New(rand.NewPCG(2, 2))
		for at := 0; at < 28*day; at += 600 {
			celsius := 6 - 2*float64(at/(24*day)) + random.NormFloat64()/5
			if at == spikeAt {
				celsius = 6.5
			}
			events = append(events, sampleOf("room", second(at), celsius))
		}
		return events
	}
	none(t, search(t, room(-1), second(27*day)))
	one(t, search(t, room(27*day+hour), second(27*day)), anomaly.Spike, "to 6.5")
	if f := one(t, search(t, room(-1), second(24*day+6*hour)), anomaly.Shift, "fell from 6"); !f.Start.UTC().Equal(second(24 * day)) {
		t.Error(f.Message)
	}
}
