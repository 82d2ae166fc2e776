package health_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/health"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/sample"
)

var start = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func at(seconds float64) time.Time {
	return start.Add(time.Duration(seconds * float64(time.Second)).Round(time.Millisecond))
}

// rulesOf reads expectations, each an inline table's keys.
func rulesOf(t testing.TB, entries ...string) expect.Rules {
	if entries == nil {
		return nil
	}
	path := filepath.Join(t.TempDir(), "expect.toml")
	if err := os.WriteFile(path, []byte("expect = [\n{"+strings.Join(entries, "},\n{")+"}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	source, err := expect.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	rules, _ := source.Rules("")
	return rules
}

// plant has two inbound links a and b, derived which is made from a, and a writable setting.
type plant struct{}

var plantKeys = []string{"a", "b", "derived", "setting"}

func (plant) Get(context.Context, string) (json.RawMessage, error) { return nil, nil }
func (plant) IsBoard(context.Context) bool                         { return false }
func (plant) Reply(_ context.Context, method string) (json.RawMessage, error) {
	if method == "hello" {
		return json.RawMessage("{}"), nil
	}
	return json.RawMessage(`[
		{"key":"a","buffer_type":"spmc_ring","origin":{"link":{"protocol":"mqtt","address":"mqtt://a"}}},
		{"key":"b","buffer_type":"spmc_ring","origin":{"link":{"protocol":"mqtt","address":"mqtt://b"}}},
		{"key":"derived","buffer_type":"spmc_ring","origin":{"transform":{"input":"a"}}},
		{"key":"setting","buffer_type":"single_latest","origin":"passive"}]`), nil
}

// listing has counters if produced is not zero.
func listing(seconds float64, produced uint64) health.Listing {
	l := health.Listing{Asked: at(seconds), Got: at(seconds)}
	for _, key := range plantKeys {
		entry := aimx.Record{Key: key, Buffer: aimx.Ring}
		if key == "setting" {
			entry.Buffer, entry.Writable = aimx.SingleLatest, true
		}
		if produced > 0 {
			entry.Counters = &aimx.Counters{Produced: produced, Consumed: produced}
		}
		l.Records = append(l.Records, entry)
	}
	return l
}

// watcher feeds a Timeline, and keeps its events.
type watcher struct {
	*health.Timeline
	t         testing.TB
	rules     expect.Rules
	structure health.Structure
	events    []health.TimelineEvent
}

func watch(t testing.TB, entries ...string) *watcher {
	graph, err := aimx.NewStandInClient(aimx.Endpoint{Scheme: aimx.File}, plant{}).Nodes(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	w := &watcher{t: t, rules: rulesOf(t, entries...), structure: health.Structure{Graph: graph}}
	w.startAt(0, []byte("{}"))
	return w
}

func (w *watcher) startAt(seconds float64, saved []byte) {
	w.Timeline = health.NewTimeline("", w.rules)
	if err := w.Restore(saved); err != nil {
		w.t.Fatalf("%v in %s", err, saved)
	}
	w.Begin(w.structure, listing(seconds, 0))
	w.SetCoverage(aimx.Coverage{Keys: plantKeys}, at(seconds))
}

// restartAt stops the monitor, and starts another from what it saved.
func (w *watcher) restartAt(stop, again float64) {
	w.advance(stop)
	w.startAt(again, w.Save())
}

func (w *watcher) value(seconds float64, key, value string) {
	w.AddEvent(sample.Event{At: at(seconds), Key: key, Data: json.RawMessage(value)})
}

// each gives a record these values, one a second.
func (w *watcher) each(from float64, key, values string) {
	for i, value := range strings.Fields(values) {
		w.value(from+float64(i), key, value)
	}
}

// flow gives each of the records a value every second, from one time up to another.
func (w *watcher) flow(from, to float64, keys ...string) {
	for seconds := from; seconds <= to; seconds++ {
		for _, key := range keys {
			w.value(seconds, key, strconv.Itoa(int(seconds)%7))
		}
	}
}

func (w *watcher) down(from, to float64) {
	gap := sample.Gap{From: at(from), Cause: sample.Down, Reason: "the link was cut"}
	w.AddEvent(gap.Event(""))
	gap.To = at(to)
	w.AddEvent(sample.Event{At: gap.To, Gap: &gap})
}

func (w *watcher) advance(seconds float64) { w.events = append(w.events, w.Advance(at(seconds))...) }

func brief(e health.TimelineEvent) string {
	severity := ""
	if e.Kind == health.KindFault {
		severity = e.Severity.String()
	}
	return strings.Join(strings.Fields(fmt.Sprint(e.At.Sub(start).Seconds(), " ", e.Kind, " ", severity, " ", e.Finding, " ", e.RecordKey)), " ")
}

// told returns the events that somebody would have been told of by then.
func (w *watcher) told(seconds float64) (told []string) {
	w.advance(seconds)
	for _, e := range w.events {
		if e.Notifies() {
			told = append(told, brief(e))
		}
	}
	return told
}

func (w *watcher) wantTold(seconds float64, want ...string) {
	w.t.Helper()
	if got := w.told(seconds); !slices.Equal(got, want) {
		w.t.Errorf("by %v s the events are\n%s\nwant\n%s\nin %+v", seconds, strings.Join(got, "\n"), strings.Join(want, "\n"), w.events)
	}
}

func TestAnExcursionHasItsBeginningAndItsEnd(t *testing.T) {
	w := watch(t, `record="a", holds="value < 8", message="the fridge is warm"`)
	w.each(1, "a", "4 4 9 9 9 4 4 4")
	w.wantTold(9, "3 fault critical bad_value a", "6 resolved bad_value a")
	if first := w.events[0].Message; !strings.HasPrefix(first, "the fridge is warm: 9 breaks value < 8 (expect.toml line 2)") {
		t.Errorf("the message is %s", first)
	}
}

func TestAValueThatHoversIsOneFaultAndAStrayOneIsNone(t *testing.T) {
	w := watch(t, `record="a", holds="value < 8", for="2s", clears="value < 6"`)
	w.each(1, "a", "4 4 85 4 4 8.1 8.1 8.1 7.9 8.1 7.9 8.1 7.9 5 5 5")
	w.wantTold(17, "6 fault critical bad_value a", "14 resolved bad_value a")
}

func TestAHeldValueBecomesAFaultWithoutAnother(t *testing.T) {
	w := watch(t, `record="setting", holds="value < 8", for="30s"`)
	w.value(5, "setting", "9")
	w.wantTold(34.9)
	w.wantTold(35, "5 fault critical bad_value setting")
}

func TestAWarningHasCriticalExcursions(t *testing.T) {
	w := watch(t, `record="a", holds="value < 8", severity="WARNING"`, `record="a", holds="value < 20"`)
	backtest := health.NewBacktest("", health.Options{Rules: w.rules}, start, 10)
	backtest.Begin(w.structure, listing(0, 0))
	// The dip at 2.5 is too short to count.
	for _, v := range [][2]float64{{1, 9}, {2, 25}, {2.5, 9}, {3, 25}, {4, 9}, {20, 30}, {23, 4}} {
		w.value(v[0], "a", fmt.Sprint(v[1]))
		backtest.AddEvent(sample.Event{At: at(v[0]), Key: "a", Data: fmt.Append(nil, v[1])})
		if v[0] == 4 {
			if w.advance(10); w.Report().Status != health.Warning {
				t.Errorf("between the excursions the report is %+v", w.Report())
			}
		}
	}
	w.wantTold(30, "1 fault warning bad_value a", "2 fault critical bad_value a", "4 fault warning bad_value a",
		"20 fault critical bad_value a", "23 resolved bad_value a")
	events, _ := backtest.Finish(at(30))
	var rows []string
	for _, event := range events {
		if event.Kind == health.KindFault {
			rows = append(rows, fmt.Sprint(event.Severity, " ", event.At.Sub(start), " ", event.End.Sub(start)))
		}
	}
	if want := []string{"warning 1s 23s", "critical 2s 4s", "critical 20s 23s"}; !slices.Equal(rows, want) {
		t.Errorf("the rows are %q, want %q", rows, want)
	}
}

func TestUnknownNeverMakesAFaultMilder(t *testing.T) {
	w := watch(t, `record="a", holds="value < 8", severity="warning"`, `record="derived", holds="value < 20"`)
	w.value(1, "a", "9")
	w.value(1, "derived", "25")
	w.restartAt(2, 10)
	w.value(11, "a", "9")
	w.value(30, "derived", "9")
	w.wantTold(40, "1 fault critical bad_value a", "30 fault warning bad_value a")
}

func TestAFaultOfOneFieldDoesNotHideAnother(t *testing.T) {
	w := watch(t, `record="a", holds="battery > 10"`, `record="a", holds="celsius < 8"`, `record="a", varies=["rssi"], severity="warning"`)
	for i, celsius := range []int{9, 4, 4, 4, 9, 9, 4, 4, 4, 4, 4, 4} {
		w.value(float64(i+1), "a", fmt.Sprintf(`{"battery":5,"celsius":%d,"rssi":-70}`, celsius))
	}
	w.wantTold(13, "1 fault critical bad_value a", "1 fault critical bad_value a", "2 resolved bad_value a",
		"5 fault critical bad_value a", "7 resolved bad_value a", "1 fault warning frozen_value a")
	var open []string
	for _, o := range w.Open() {
		open = append(open, o.Field)
	}
	if !slices.Equal(open, []string{"battery", "rssi"}) {
		t.Errorf("the open faults are on %q", open)
	}
}

func TestADerivedRecordIsNoSecondFaultInEitherOrder(t *testing.T) {
	for _, order := range [][2]string{{"a", "derived"}, {"derived", "a"}} {
		w := watch(t, `record="a", holds="value < 8"`, `record="derived", holds="value < 8"`)
		for i, value := range strings.Fields("4 9 9 4 4 4") {
			w.value(float64(i+1), order[0], value)
			w.value(float64(i+1)+0.002, order[1], value)
		}
		if told := w.told(7); len(told) != 2 || !strings.HasPrefix(told[1], "4.002 resolved") {
			t.Errorf("in the order %v the events are %q", order, told)
		}
	}
}

func TestALostBrokerIsOneFaultUntilEveryLinkIsBack(t *testing.T) {
	w := watch(t, `record="a", every="3s"`, `record="b", every="10s"`, `record="derived", every="2s"`)
	w.flow(1, 5, "a", "b", "derived")
	w.value(6, "setting", "1")
	w.value(12, "setting", "1")
	w.flow(30, 39, "a", "derived")
	w.flow(40, 45, "a", "b", "derived")
	w.wantTold(45, "5 fault critical silent_record a", "40 resolved silent_record a")
}

func TestALinkThatStopsLaterIsAFaultOfItsOwn(t *testing.T) {
	w := watch(t, `record="a", every="3s"`, `record="b", every="3s"`)
	w.flow(1, 5, "a", "b")
	w.flow(6, 60, "b")
	w.wantTold(70, "5 fault critical silent_record a", "60 fault critical silent_record b")
}

func TestAnInstanceFromWhichNothingComesIsOneFault(t *testing.T) {
	w := watch(t, `record="a", every="3s"`, `record="setting", every="1h"`)
	w.value(3, "setting", "1")
	w.flow(3, 5, "a")
	w.flow(7200, 7202, "a", "setting")
	w.wantTold(7202, "5 fault critical silent_record a", "7200 resolved silent_record a")
	resolved := w.events[slices.IndexFunc(w.events, func(e health.TimelineEvent) bool { return e.Kind == health.KindResolved })]
	if !slices.Equal(resolved.Also, []string{"setting"}) {
		t.Errorf("the fault ended as %+v", resolved)
	}
}

func TestUnknownNeverResolvesAFault(t *testing.T) {
	w := watch(t, `record="a", holds="value < 8"`, `record="b", every="3s"`)
	w.each(1, "a", "9 9 9 9 9")
	w.down(6, 100)
	faults := []string{"1 fault critical bad_value a", "0 fault critical silent_record b", "6 down", "100 resolved down"}
	w.wantTold(102, faults...)
	w.value(102, "a", `{"other":1}`)
	w.value(102.5, "b", "1")
	w.value(103, "a", "4")
	w.wantTold(105, append(faults, "102.5 resolved silent_record b", "103 resolved bad_value a")...)
}

func TestAnInstanceThatIsDownHidesItsRecords(t *testing.T) {
	w := watch(t, `record="*", every="3s", holds="value < 8", for="5s"`)
	w.flow(1, 4, plantKeys...)
	w.value(4.5, "a", "9")
	w.AddEvent(sample.Gap{From: at(5), Cause: sample.Down}.Event(""))
	w.wantTold(60, "5 down")
	if report := w.Report(); len(report.Findings) != 1 || report.Findings[0].Kind != health.Unreachable {
		t.Errorf("the report is %+v", report)
	}
	// The time of the gap does not count towards the "for".
	w.value(61, "a", "9")
	w.flow(62, 70, plantKeys...)
	w.wantTold(70, "5 down", "61 resolved down")
}

func TestARestartIsToldOnceAndAResetIsNot(t *testing.T) {
	w := watch(t)
	w.AddListing(listing(5, 500))
	w.AddListing(listing(10, 3))
	w.AddListing(listing(15, 500))
	w.down(16, 18)
	w.AddEvent(sample.Gap{From: at(18), To: at(18), Cause: sample.Restarted}.Event(""))
	w.Begin(w.structure, listing(18.1, 2))
	w.AddListing(listing(20, 30))
	w.down(21, 22)
	w.AddListing(listing(25, 80))
	w.down(26, 27)
	w.AddListing(listing(30, 1))
	w.wantTold(31, "16 down", "18 resolved down", "18 restart", "21 down", "22 resolved down", "26 down", "27 resolved down", "27 restart")
}

func TestARestartOfTheMonitorNeitherRepeatsAFaultNorForgetsIt(t *testing.T) {
	w := watch(t, `record="a", holds="value < 8", clears="value < 6"`, `record="setting", every="3s", fixed=true`)
	w.value(0, "setting", "1")
	w.each(1, "a", "9 9 9 9 9")
	faults := []string{"1 fault critical bad_value a", "0 fault critical silent_record setting"}
	w.restartAt(6, 100)
	w.value(100, "setting", "1") // a single_latest gives what it holds, which is no sign of life
	w.each(101, "a", "7 7 9 7 7 7")
	w.wantTold(107, faults...)
	w.restartAt(107, 200)
	w.value(200, "setting", "2")
	w.value(201, "a", "5")
	w.wantTold(203, append(faults, "200 changed setting", "201 resolved bad_value a")...)
}

func TestNewExpectationsApplyToTheValuesInForce(t *testing.T) {
	const kept = `record="a", holds="value < 8"`
	w := watch(t, kept, `record="b", holds="value < 8"`, `record="derived", every="1s"`, `record="gone"`)
	w.value(0.5, "setting", "9")
	w.each(1, "b", "9")
	w.each(1, "a", "9 9 9")
	before := w.told(3.5)
	w.SetExpectations(rulesOf(t, `record="setting", holds="value < 8"`, kept))
	w.wantTold(10, append(before, "3.5 fault critical bad_value setting", "3.5 resolved missing_record gone", "3.5 resolved bad_value b")...)
}

func TestAFaultOutlastsAnEditOfItsLimit(t *testing.T) {
	w := watch(t, `record="a", holds="value < 8"`)
	w.value(1, "a", "25")
	w.rules = rulesOf(t, `record="a", holds="value < 9"`)
	w.restartAt(2, 10)
	w.value(60, "a", "25")
	w.value(70, "a", "4")
	w.wantTold(80, "1 fault critical bad_value a", "70 resolved bad_value a")
	if last := w.events[len(w.events)-1]; last.Reason != "" {
		t.Errorf("a good value ends it as %+v", last)
	}
}

func TestOnlyAnEditThatSpoilsAnExpectationIsAMisfit(t *testing.T) {
	const present = `record="*", holds="celsius < 8"`
	w := watch(t, present)
	w.value(1, "a", `{"celsius":4}`)
	w.value(1, "b", `{"lpm":4}`)
	if misfit := w.MisfitOfEdit(rulesOf(t, `record="*", holds="celsiux < 8"`)); !strings.Contains(misfit, `did you mean "celsius"`) {
		t.Errorf("a misspelt field gives %q", misfit)
	}
	for _, entries := range [][]string{{`record="*", holds="celsius < 9"`}, {present, `record="a", holds="rssi < 0"`}, nil} {
		if misfit := w.MisfitOfEdit(rulesOf(t, entries...)); misfit != "" {
			t.Errorf("%q gives %q", entries, misfit)
		}
	}
}

func TestAFrozenSensorThaws(t *testing.T) {
	w := watch(t, `record="a", varies=["value"]`)
	w.each(1, "a", "1 2 5 5 5 5 5 5 5 5 5 5 5 5 6 7 8")
	w.wantTold(18, "3 fault critical frozen_value a", "15 resolved frozen_value a")
}

func TestHoldsOverSeveralRecords(t *testing.T) {
	w := watch(t, `record=["setting", "b"], holds="!running || lpm > 1", for="2s"`)
	w.value(0, "setting", `{"running":false}`)
	w.value(1, "b", `{"lpm":0}`)
	w.value(5, "setting", `{"running":true}`)
	w.value(6, "b", `{"lpm":20}`)
	w.value(10, "b", `{"lpm":0}`)
	w.value(20, "setting", `{"running":false}`)
	w.wantTold(30, "10 fault critical bad_value setting", "20 resolved bad_value setting")
	want := []health.Reading{{RecordKey: "b", Field: "lpm", At: at(10)}, {RecordKey: "setting", Field: "running", At: at(20)}}
	if got := w.Readings(); !slices.Equal(got, want) {
		t.Errorf("the readings are %v", got)
	}
}

func TestValuesOfOneInstantAreJudgedTogether(t *testing.T) {
	w := watch(t, `record=["a", "b"], holds="a.n == b.n"`)
	for n := range 5 {
		w.value(float64(n+1), "a", fmt.Sprintf(`{"n":%d}`, n))
		w.value(float64(n+1), "b", fmt.Sprintf(`{"n":%d}`, n))
	}
	w.value(7, "b", `{"n":0}`)
	w.wantTold(8, "7 fault critical bad_value a")
}

func TestOnlyARecordThatReportsOnChangeHasChanges(t *testing.T) {
	w := watch(t)
	stamped := func(seconds float64, level string) {
		w.value(seconds, "setting", fmt.Sprintf(`{"log":{"level":%q},"n":1,"ts":%d}`, level, at(seconds).UnixMilli()))
	}
	stamped(0, "info")
	w.flow(1, 100, "a")
	stamped(100, "debug")
	w.advance(100)
	got, _ := json.Marshal(w.events)
	const want = `[{"at":"2026-03-01T00:01:40.000Z","kind":"changed","record_key":"setting","message":"log.level changed from \"info\" to \"debug\"",` +
		`"field":"log.level","from":"info","to":"debug"}]`
	if string(got) != want {
		t.Errorf("the events are %s", got)
	}
}

func TestATableThatIsLoadedAnewIsOneChange(t *testing.T) {
	w := watch(t, `record="setting", fixed=true`)
	w.value(1, "setting", "[1,1,1,1,1,1,1,1,1,1,1,1]")
	w.value(60, "setting", "[2,2,2,2,2,2,2,2,2,2,2,2]")
	w.value(90, "setting", "[2,2,2,3,2,2,2,2,2,2,2,2]")
	w.wantTold(99, "60 changed setting", "90 changed setting")
	if got := w.events[1].Message; got != "3 changed from 2 to 3" {
		t.Errorf("the message is %s", got)
	}
}

func TestASettingThatComesOverALinkHasChanges(t *testing.T) {
	w := watch(t)
	w.value(1, "a", "4")
	w.value(day, "a", "7")
	w.advance(day)
	if len(w.events) != 1 || w.events[0].Message != "value changed from 4 to 7" {
		t.Errorf("the events are %+v", w.events)
	}
}

func TestAnOutageThatWasSavedEndsAlthoughTheClockWentBack(t *testing.T) {
	w := watch(t, `record="a", holds="value < 8"`)
	w.AddEvent(sample.Gap{From: at(5000), Cause: sample.Down}.Event(""))
	w.restartAt(5001, 100)
	w.value(101, "a", "9")
	w.wantTold(102, "5000 down", "100 resolved down", "101 fault critical bad_value a")
}

func TestAnOutageIsNotRepeatedForEachRecord(t *testing.T) {
	w := watch(t, `record="*", every="1h"`)
	backtest := health.NewBacktest("", health.Options{Rules: w.rules}, start, 10)
	backtest.Begin(w.structure, listing(0, 0))
	for _, gap := range []struct {
		key string
		to  float64
	}{{"a", 15}, {"", 14}, {"b", 15}, {"setting", 600}} {
		backtest.AddEvent(sample.Gap{From: at(10), To: at(gap.to), Cause: sample.Down}.Event(gap.key))
	}
	events, _ := backtest.Finish(at(700))
	var rows []string
	for _, event := range events {
		rows = append(rows, brief(event))
	}
	if slices.Sort(rows); !slices.Equal(rows, []string{"10 down", "10 unrecorded setting"}) {
		t.Errorf("the rows are %q", rows)
	}
}

func TestABacktestCountsTheFaultsOfEachFieldApart(t *testing.T) {
	w := watch(t, `record="a", holds="battery > 10", severity="warning"`, `record="a", holds="celsius < 8"`)
	backtest := health.NewBacktest("", health.Options{Rules: w.rules}, start, 2)
	backtest.Begin(w.structure, listing(0, 0))
	for i := range 10 {
		backtest.AddEvent(sample.Event{At: at(float64(10 * i)), Key: "a", Data: fmt.Appendf(nil, `{"battery":5,"celsius":%d}`, 9-i%2*5)})
	}
	events, _ := backtest.Finish(at(100))
	var rows []string
	for _, event := range events {
		if event.Kind == health.KindFault {
			rows = append(rows, fmt.Sprint(event.Field, " ", event.Severity, " ", event.Count))
		}
	}
	if want := []string{"celsius critical 5", "battery warning 0"}; !slices.Equal(rows, want) {
		t.Errorf("the rows are %q, want %q", rows, want)
	}
}

func heapInUse() uint64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// Link a is a noisy sensor with a jittery pace, and b sends a burst now and then.
func TestAHealthyMonthTellsNothingAndKeepsNoMore(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	w := watch(t, `record="a", holds="value < 8", varies=["value"]`)
	var firstDay uint64
	for seconds, nextBurst := 1.0, 1.0; seconds < 30*day; seconds += 8 + 4*random.Float64() {
		w.value(seconds, "a", strconv.FormatFloat(4+random.Float64(), 'f', 3, 64))
		for i := 0; seconds > nextBurst && i < 200; i++ {
			w.value(seconds+float64(i)/100, "b", strconv.Itoa(i))
		}
		if seconds > nextBurst {
			nextBurst += 3000 + 1200*random.Float64()
		}
		if told := w.told(seconds + 2); told != nil {
			t.Fatalf("a healthy plant gives %q", told)
		}
		w.events = nil
		if firstDay == 0 && seconds > day {
			firstDay = heapInUse()
		}
	}
	if last := heapInUse(); last > firstDay+64<<10 {
		t.Errorf("the heap grew from %d to %d bytes", firstDay, last)
	}
	runtime.KeepAlive(w)
}

// However often the Timeline is advanced and listed, the same values give the same faults.
func TestTheFaultsDoNotDependOnHowTheValuesAreFed(t *testing.T) {
	entries := []string{`record="a", every="4s", holds="value < 8", for="2s", clears="value < 5"`, `record="b", holds="value < 9", varies=["value"]`,
		`record="derived", every="6s", holds="value < 8", severity="warning"`, `record=["b", "setting"], holds="b.value + setting.value < 15"`}
	faults := 0
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		fedAtOnce, fedLive := watch(t, entries...), watch(t, entries...)
		seconds := 0.0
		for range 400 {
			pause := random.ExpFloat64() / 2
			if random.IntN(100) == 0 {
				fedAtOnce.down(seconds+0.001, seconds+pause+0.002)
				fedLive.down(seconds+0.001, seconds+pause+0.002)
			} else if random.IntN(2) == 0 {
				fedLive.advance(seconds + pause/3)
				fedLive.AddListing(listing(seconds+pause/2, 0))
			}
			seconds += pause + 0.01
			key, value := plantKeys[random.IntN(4)], strconv.Itoa(random.IntN(10))
			fedAtOnce.value(seconds, key, value)
			fedLive.value(seconds, key, value)
		}
		live, atOnce := fedLive.told(seconds), fedAtOnce.told(seconds)
		if !slices.Equal(live, atOnce) {
			t.Fatalf("seed %d gives\n%q\nwhen fed live, and otherwise\n%q", seed, live, atOnce)
		}
		faults += len(live)
	}
	if faults < 400 {
		t.Errorf("only %d events were compared", faults)
	}
}
