package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/historyfile/historytest"
	"aimpipe/internal/rig"
	"aimpipe/internal/sample"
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

// tenDays gives a fridge's value in each minute of ten days. odd may replace one, or drop it with "none". It gets the hours that are left.
func tenDays(odd func(hoursLeft int) string, add func(at time.Time, value string)) {
	end := time.Date(2026, 3, 11, 12, 0, 0, 0, time.UTC) // a Wednesday
	for left := 10 * 24 * 60; left >= 0; left-- {
		value := cmp.Or(odd(left/60), fmt.Sprintf("4.%02d", left*31%97))
		if value != "none" {
			add(end.Add(-time.Duration(left)*time.Minute), value)
		}
	}
}

// between returns an odd for tenDays that gives a value from one number of hours before the end up to another.
func between(from, to int, value string) func(int) string {
	return func(left int) string {
		if left < from && left >= to {
			return value
		}
		return ""
	}
}

func TestADayIsJudgedAsItIsWithinALongerSpan(t *testing.T) {
	nights := func(left int) string { return between(20, 6, "none")(left % 24) }
	uncleared := func(left int) string { return cmp.Or(between(73, 72, "9")(left), between(72, 0, "7")(left)) }
	for name, c := range map[string]struct {
		odd     func(int) string
		options string
		code    int
		says    string
	}{
		"frozen":       {between(35, 22, "4"), `, varies=["value"], frozen_after="12h"`, 2, "frozen_value fridge"},
		"dead":         {between(120, 0, "none"), "", 1, "silent_record fridge"},
		"uncleared":    {uncleared, `, clears="value < 6"`, 2, "bad_value fridge"},
		"never raised": {between(72, 0, "7"), `, clears="value < 6"`, 0, "^AIMDB OK"},
		"resting":      {nights, "", 0, "^AIMDB OK"},
		"over":         {between(40, 30, "none"), "", 0, "^AIMDB OK"},
	} {
		t.Run(name, func(t *testing.T) {
			var samples []sample.Event
			for key, odd := range map[string]func(int) string{"fridge": c.odd, "hall": between(0, 0, "")} {
				tenDays(odd, func(at time.Time, value string) {
					samples = append(samples, sample.Event{At: at, Key: key, Data: json.RawMessage(value)})
				})
			}
			slices.SortFunc(samples, func(a, b sample.Event) int { return a.At.Compare(b.At) })
			keys := []string{"fridge", "hall"}
			recording := writeForeignRecording(t, keys, func(add func(int, time.Time, string)) {
				for _, s := range samples {
					add(slices.Index(keys, s.Key), s.At, string(s.Data))
				}
			})
			file := expecting(t, `record="fridge", holds="value < 8"`+c.options)
			for _, endpoint := range []string{recording, writeHistory(t, samples)} {
				runProgram(t, "", "check", "--since", "1d", "--connect", endpoint, "--expect", file).mustBe(t, c.code, c.says)
			}
		})
	}
}

func writeHistory(t *testing.T, samples []sample.Event) (endpoint string) {
	path := filepath.Join(t.TempDir(), "history.db")
	historytest.Open(t, path, samples...).Close()
	return "file://" + path
}

func TestASettingHoldsAgainAfterAnOutageInAHistoryFile(t *testing.T) {
	var samples []sample.Event
	odd := func(left int) string { return cmp.Or(between(72, 70, "none")(left), between(1, 0, "50")(left)) }
	tenDays(odd, func(at time.Time, value string) {
		samples = append(samples, sample.Event{At: at, Key: "fridge", Data: fmt.Appendf(nil, `{"celsius":%s}`, value)})
	})
	samples = append(samples, sample.Event{At: samples[0].At, Key: "limit", Data: json.RawMessage(`{"max":8}`)})
	file := expecting(t, `record=["limit", "fridge"], holds="celsius < max"`)
	runProgram(t, "", "check", "--since", "9d", "--connect", writeHistory(t, samples), "--expect", file).mustBe(t, 2, "bad_value limit")
}

// The last values of the state reach back for days, and those of the flow only for hours.
func TestAConditionOnTwoRecordsWaitsForTheEarlierValuesOfBoth(t *testing.T) {
	var samples []sample.Event
	tenDays(between(0, 0, ""), func(at time.Time, _ string) {
		isRunning, flow := at.Hour() == 20, 0
		if isRunning {
			flow = 30
		}
		samples = append(samples, sample.Event{At: at, Key: "flow", Data: fmt.Appendf(nil, `{"lpm":%d}`, flow)})
		if at.Minute() == 0 && (isRunning || at.Hour() == 21) {
			samples = append(samples, sample.Event{At: at, Key: "state", Data: fmt.Appendf(nil, `{"running":%t}`, isRunning)})
		}
	})
	file := expecting(t, `record=["state", "flow"], holds="!running || lpm > 1", for="2m", clears="lpm > 5"`)
	runProgram(t, "", "check", "--since", "6h", "--connect", writeHistory(t, samples), "--expect", file).mustBe(t, 0, "^AIMDB OK")
}

func TestRecordsThatReturnOneByOneAfterAnOutageAreOneFault(t *testing.T) {
	var samples []sample.Event
	for i := range 4 {
		back := time.Date(2026, 3, 11, 2, 7*i, 0, 0, time.UTC)
		tenDays(between(0, 0, ""), func(at time.Time, value string) {
			if at.Day() < 11 || !at.Before(back) {
				samples = append(samples, sample.Event{At: at, Key: fmt.Sprint("room.", i), Data: json.RawMessage(value)})
			}
		})
	}
	tenDays(between(0, 0, ""), func(at time.Time, value string) {
		samples = append(samples, sample.Event{At: at, Key: "hall", Data: json.RawMessage(value)})
	})
	file := expecting(t, `record="room.*", every="3m"`)
	got := runProgram(t, "", "call", "events", "since=1d", "where=kind == 'fault'", "--connect", writeHistory(t, samples), "--expect", file)
	if faults := gjson.Get(got.stdout, "steps.0.result.events.#").Int(); faults != 1 {
		t.Errorf("the answer is %s", got.stdout)
	}
}

// Through queries, a look back ends after some thousand values.
func TestAFaultThatMayNotHaveClearedIsFoundOrUnknown(t *testing.T) {
	for uptime, code := range map[time.Duration]int{time.Hour: 2, 3 * time.Hour: 3} {
		rig.InMemory(t, func(t *testing.T) {
			value := func(n int, _ time.Time) json.RawMessage { return json.RawMessage(cmp.Or(between(10, 0, "9")(n), "7")) }
			temp := sim.Record{Key: "temp", Buffer: sim.Ring, Persist: "temp", Source: &sim.Source{Period: time.Second, Value: value}}
			instance := aimxtest.Sim(t, sim.Config{Records: []sim.Record{temp}, Uptime: uptime})
			file := expecting(t, `record="temp", holds="value < 8", clears="value < 6"`)
			runInMemory(t, "", "check", "--since", "5m", "--connect", instance.Endpoint(), "--expect", file).mustBe(t, code, "bad_value temp|earlier fault of temp")
			if queries := instance.View().Queries; queries > 15 {
				t.Errorf("the check sent %d queries", queries)
			}
		})
	}
}
