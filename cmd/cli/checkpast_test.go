package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/foxglove/mcap/go/mcap"
	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
)

// fridge is an instance whose temp gives a value every second, and whose limit is a setting.
type fridge struct {
	*sim.Instance
	t      *testing.T
	config sim.Config
}

func startFridge(t *testing.T, config sim.Config) *fridge {
	config.Records = []sim.Record{
		{Key: "temp", Buffer: sim.Ring, Inbound: "mqtt://fridge/temp"},
		{Key: "limit", Writable: true, Initial: json.RawMessage(`{"max":8}`)},
	}
	f := &fridge{Instance: aimxtest.Sim(t, config), t: t, config: config}
	f.config.Endpoint = f.Endpoint()
	return f
}

// stay gives readings near a temperature for that many seconds.
func (f *fridge) stay(celsius, seconds int) {
	for i := range seconds {
		time.Sleep(time.Second)
		if err := f.Produce("temp", fmt.Sprintf(`{"celsius":%d.%d}`, celsius, i*7%10)); err != nil {
			f.t.Fatal(err)
		}
	}
}

func (f *fridge) restart() {
	_ = f.Close()
	time.Sleep(2 * time.Second)
	f.Instance = aimxtest.Sim(f.t, f.config)
	time.Sleep(1500 * time.Millisecond)
}

func (f *fridge) record(dir string) *runningProgram {
	recorder := startProgram(f.t, "record", "--connect", f.Endpoint(), "--to", dir)
	time.Sleep(100 * time.Millisecond)
	return recorder
}

// The demo's sensors report every 5 and 15 minutes, so an hour has too few of their values to show a pace.
func TestEventsOfAShortSpanDoNotTakeASlowSensorsReadingsForChanges(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		wantRows(t, runInMemory(t, "", "call", "--demo", "events", "since=yesterday 01:00", "to=yesterday 01:40"))
		got := runInMemory(t, "", "call", "--demo", "events", "record_name=well.*", "since=yesterday 05:00", "to=yesterday 12:00", "top=2")
		wantRows(t, got, "changed well.pump", "changed well.pump")
	})
}

func TestAClauseMayNameAFieldThatOnlyOtherKindsOfEventHave(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		ask := func(op string, args ...string) outcome {
			return runInMemory(t, "", append([]string{"call", "--demo", op, "record_name=well.*"}, args...)...)
		}
		wantRows(t, ask("events", "during=yesterday", `where=severity == "critical"`))
		wantRows(t, ask("events", "during=yesterday", "select=kind,severity", "top=1"), "changed")
		ask("events", "during=yesterday", `where=severty == "critical"`).mustBe(t, 1, `did you mean \\"severity`)
		ask("anomalies", "during=last week", "where=ongoing").mustBe(t, 0, `"findings":\[\]`)
	})
}

// rowsOf lists a step's events as "kind finding record_key".
func rowsOf(events gjson.Result) (rows []string) {
	for _, e := range events.Array() {
		words := fmt.Sprint(e.Get("instance"), " ", e.Get("kind"), " ", e.Get("finding"), " ", e.Get("record_key"))
		rows = append(rows, strings.Join(strings.Fields(words), " "))
	}
	return rows
}

func wantRows(t *testing.T, got outcome, want ...string) gjson.Result {
	t.Helper()
	events := gjson.Get(got.stdout, "steps.0.result.events")
	if rows := rowsOf(events); !slices.Equal(rows, want) || !events.IsArray() {
		t.Errorf("the events are %q, want %q, in %+v", rows, want, got)
	}
	return events
}

const fridgeExpectation = `record="temp", every="3s", holds="celsius < 8"`

func TestANightWithTwoExcursionsAndARestart(t *testing.T) {
	for _, config := range []sim.Config{{Wire: "1.0"}, {Wire: "3.0"}, {Wire: "4.0"}} {
		t.Run(config.Wire, func(t *testing.T) {
			rig.InMemory(t, func(t *testing.T) {
				config.NoPersistence = true
				f, dir, audit := startFridge(t, config), t.TempDir(), filepath.Join(t.TempDir(), "audit.jsonl")
				recorder := f.record(dir)
				f.stay(4, 60)
				f.stay(12, 3)
				f.stay(4, 30)
				runInMemory(t, "", "call", "--connect", f.Endpoint(), "--allow-writes", "--audit", audit, "set_record", "limit", `value:={"max":6}`).mustBe(t, 0, "")
				f.stay(4, 30)
				f.stay(12, 3)
				f.stay(4, 30)
				f.restart()
				f.stay(4, 16)
				recorder.stop()

				file := []string{"--connect", "file://" + dir, "--expect", expecting(t, fridgeExpectation)}
				run := func(args ...string) outcome { return runInMemory(t, "", append(args, file...)...) }
				run("check", "--seconds", "300").mustBe(t, 2, `^AIMDB CRITICAL - bad_value temp`)
				run("check", "--since", "170s").mustBe(t, 2, `^AIMDB CRITICAL - bad_value temp: from 2000-01-01T00:01:01.\d+Z for 3s: \{"celsius":12`+
					`(?s:.*)critical bad_value temp: from .* for 3s(?s:.*)critical unreachable: from(?s:.*)warning restart: at`)
				run("check", "--since", "10s").mustBe(t, 0, `^AIMDB OK`)

				events := wantRows(t, run("call", "events", "since=170s", "--audit", audit),
					"fault bad_value temp", "write limit", "changed limit", "fault bad_value temp", "down", "restart", "changed limit")
				if got := events.Get("6.[field,from,to]").Raw; got != `["max",6,8]` {
					t.Errorf("the restart changed %s", got)
				}
				wantRows(t, run("call", "events", "since=170s", "record_name=limit"), "changed limit", "down", "restart", "changed limit")
				run("call", "events", "since=1m", "--audit", audit+".typo").mustBe(t, 0, "the file of --audit does not exist")
				run("call", "events", "since=1m", "record_name=limt").mustBe(t, 1, `did you mean \\"limit`)
			})
		})
	}
}

func TestASilenceBetweenTwoListingsOfARecordingIsFound(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		f, dir := startFridge(t, sim.Config{NoPersistence: true}), t.TempDir()
		recorder := f.record(dir)
		f.stay(4, 20)
		time.Sleep(3090 * time.Millisecond)
		f.stay(4, 20)
		recorder.stop()
		runInMemory(t, "", "call", "diagnose", "at=1s", "seconds=35", "tz=Asia/Tokyo", "--connect", "file://"+dir, "--expect", expecting(t, fridgeExpectation)).
			mustBe(t, 0, `"status":"critical".*"silent_record".*from \S+\+09:00 for 4.09s`)
	})
}

func TestTimeThatNobodyRecordedIsUnknown(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		f, dir := startFridge(t, sim.Config{NoPersistence: true}), t.TempDir()
		for range 2 {
			f.stay(4, 30)
			recorder := f.record(dir)
			f.stay(4, 30)
			recorder.stop()
		}
		file := []string{"--connect", "file://" + dir, "--expect", expecting(t, fridgeExpectation)}
		run := func(args ...string) outcome { return runInMemory(t, "", append(args, file...)...) }
		run("check", "--since", "20s").mustBe(t, 0, `^AIMDB OK`)
		run("check", "--since", "80s").mustBe(t, 3, `^AIMDB UNKNOWN - not judged: from .* for 30s: nothing is known`)
		wantRows(t, run("call", "events", "since=1h"), "unrecorded", "unrecorded")
	})
}

func TestASpanThatIsTooShortForAnExpectationIsUnknown(t *testing.T) {
	endpoint := writeForeignRecording(t, []string{"level"}, func(add func(int, time.Time, string)) {
		for i := range 60 {
			add(0, midnight.Add(time.Duration(i)*time.Second), "9")
		}
	})
	for expectation, says := range map[string]string{
		`record="level", holds="value < 8", for="5m"`:         "whether level stays outside its holds for 5m",
		`record="level", varies=["value"], frozen_after="5m"`: "whether a field of level is frozen",
	} {
		runProgram(t, "", "check", "--connect", endpoint, "--since", "50s", "--expect", expecting(t, expectation)).mustBe(t, 3, says)
	}
}

func TestACheckJudgesWhatWasRecordedSinceItsLastRun(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		f, dir := startFridge(t, sim.Config{NoPersistence: true}), t.TempDir()
		args := []string{"check", "--connect", f.Endpoint(), "--recordings", dir, "--state", filepath.Join(t.TempDir(), "state.json"),
			"--expect", expecting(t, fridgeExpectation, `record="limit", fixed=true, severity="warning"`)}
		check := func() outcome {
			running := startProgram(t, args...)
			f.stay(4, 10)
			return running.wait()
		}
		recorder := f.record(dir)
		f.stay(4, 10)
		check().mustBe(t, 0, `^AIMDB OK`)
		check().mustBe(t, 0, `^AIMDB OK`)
		f.stay(12, 3)
		f.stay(4, 5)
		check().mustBe(t, 2, `^AIMDB CRITICAL - bad_value temp: from .* for 3s`)
		check().mustBe(t, 0, `^AIMDB OK`)
		if err := f.Produce("limit", `{"max":6}`); err != nil {
			t.Fatal(err)
		}
		check().mustBe(t, 1, `^AIMDB WARNING - changed limit: at .*max changed from 8 to 6`)
		recorder.stop()
		f.stay(4, 20)
		check().mustBe(t, 3, `^AIMDB UNKNOWN - .*no recorder was running`)
	})
}

// The hang begins at several points between two of the recorder's pings.
func TestAHangOfFourSecondsBetweenTwoChecksIsTold(t *testing.T) {
	for _, wire := range []string{"1.0", "3.0", "4.0"} {
		for _, delay := range []time.Duration{0, 350 * time.Millisecond, 850 * time.Millisecond} {
			t.Run(fmt.Sprint(wire, " after ", delay), func(t *testing.T) {
				rig.InMemory(t, func(t *testing.T) {
					f, dir := startFridge(t, sim.Config{Wire: wire, NoPersistence: true}), t.TempDir()
					file := expecting(t, `record="temp", every="10s"`)
					args := []string{"check", "--connect", f.Endpoint(), "--recordings", dir, "--state", filepath.Join(t.TempDir(), "state.json"), "--expect", file}
					check := func() outcome {
						running := startProgram(t, args...)
						f.stay(4, 12)
						return running.wait()
					}
					f.record(dir)
					f.stay(4, 10)
					check().mustBe(t, 0, `^AIMDB OK`)
					time.Sleep(delay)
					resume := f.Pause()
					time.Sleep(4 * time.Second)
					resume()
					f.stay(4, 3)
					check().mustBe(t, 2, `^AIMDB CRITICAL - unreachable: from \S+ for [45]`)
					check().mustBe(t, 0, `^AIMDB OK`)
					wantRows(t, runInMemory(t, "", "call", "events", "since=45s", "--connect", "file://"+dir, "--expect", file), "down")
				})
			})
		}
	}
}

func TestThePersistenceCanBeBacktested(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		value := func(n int, _ time.Time) json.RawMessage {
			if n >= 100 && n < 105 {
				return json.RawMessage(`{"celsius":12}`)
			}
			return fmt.Appendf(nil, `{"celsius":4.%d}`, n*7%10)
		}
		temp := sim.Record{Key: "temp", Buffer: sim.Ring, Persist: "temp", Source: &sim.Source{Period: time.Second, Value: value}}
		instance := aimxtest.Sim(t, sim.Config{Records: []sim.Record{temp, {Key: "door"}, {Key: "late", Persist: "late"}}, Uptime: 5 * time.Minute})
		if err := instance.Produce("late", "1"); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Second)
		run := func(expectation string, args ...string) outcome {
			return runInMemory(t, "", append(args, "--connect", instance.Endpoint(), "--expect", expecting(t, expectation))...)
		}
		run(fridgeExpectation, "check", "--since", "4m").mustBe(t, 2, `^AIMDB CRITICAL - bad_value temp: from .* for 5s`)
		run(fridgeExpectation+`, for="10s"`, "check", "--since", "4m").mustBe(t, 0, `^AIMDB OK`)
		run(fridgeExpectation+`, for="10s"`, "check", "--since", "1h").mustBe(t, 3, `no value that old is stored`)
		run(`record="late", every="3m"`, "check", "--since", "4m").mustBe(t, 3, `^AIMDB UNKNOWN - not judged: late from .*no value that old is stored`)
		run(`record="door", holds="value"`, "check", "--since", "4m").mustBe(t, 3, `door are good: its values were not recorded`)
		wantRows(t, run(fridgeExpectation, "call", "events", "since=4m"), "fault bad_value temp")
		wantRows(t, run(`record="door"`, "call", "events", "since=4m"), "anomaly shift temp")
	})
}

func TestJudgingASpanFetchesItOnce(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		value := func(n int, _ time.Time) json.RawMessage { return fmt.Appendf(nil, `{"celsius":4.%d}`, n*7%10) }
		temp := sim.Record{Key: "temp", Buffer: sim.Ring, Persist: "temp", Source: &sim.Source{Period: time.Second, Value: value}}
		instance := aimxtest.Sim(t, sim.Config{Records: []sim.Record{temp}, Uptime: 5 * time.Hour})
		queriesOf := func(args ...string) int {
			before := instance.View().Queries
			runInMemory(t, "", append(args, "--connect", instance.Endpoint())...)
			return instance.View().Queries - before
		}
		check, stats := queriesOf("check", "--since", "5h"), queriesOf("call", "stats", "temp", "since=5h")
		if check == 0 || check > stats+1 { // A check also asks for the stored names.
			t.Errorf("check sent %d queries, and stats %d", check, stats)
		}
		// events does the work of both, and must save the queries for the span of one of them.
		events, anomalies := queriesOf("call", "events", "since=5h"), queriesOf("call", "anomalies", "#", "since=5h")
		if events >= check+anomalies {
			t.Errorf("events sent %d queries, check %d and anomalies %d", events, check, anomalies)
		}
		runInMemory(t, "", "call", "events", "since=now", "--connect", instance.Endpoint()).mustBe(t, 0, `"events":\[\]`)
	})
}

// writeForeignRecording writes what another tool would: JSON messages, and nothing of aimpipe's own.
func writeForeignRecording(t testing.TB, keys []string, messages func(add func(channel int, at time.Time, value string))) string {
	path := filepath.Join(t.TempDir(), "other.mcap")
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	file, err := os.Create(path)
	must(err)
	writer, err := mcap.NewWriter(file, &mcap.WriterOptions{Chunked: true, ChunkSize: 256 << 10, Compression: mcap.CompressionZSTD, SkipMessageIndexing: true})
	must(err)
	must(writer.WriteHeader(&mcap.Header{}))
	for i, key := range keys {
		must(writer.WriteChannel(&mcap.Channel{ID: uint16(i), Topic: key, MessageEncoding: "json"}))
	}
	messages(func(channel int, at time.Time, value string) {
		must(writer.WriteMessage(&mcap.Message{ChannelID: uint16(channel), LogTime: uint64(at.UnixNano()), Data: []byte(value)}))
	})
	must(writer.Close())
	must(file.Close())
	return "file://" + path
}

var midnight = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func TestExpectationsAreLearntFromAnotherToolsRecording(t *testing.T) {
	endpoint := writeForeignRecording(t, []string{"temp"}, func(add func(int, time.Time, string)) {
		for i := range 100 {
			add(0, midnight.Add(time.Duration(i)*time.Second), fmt.Sprintf(`{"celsius":4.%d}`, i*7%10))
		}
	})
	draft := runProgram(t, "", "check", "--connect", endpoint, "--learn", "60")
	draft.mustBe(t, 0, `record = "temp"\nevery = "4s".*\nholds = "celsius >=`)
	runProgram(t, "", "check", "--connect", endpoint, "--since", "90s", "--expect", rig.WriteFile(t, "expect.toml", draft.stdout)).mustBe(t, 0, `^AIMDB OK`)
}

func TestAFleetOfFilesIsJudgedOverOneSpan(t *testing.T) {
	// Each file has three days, and gets warm for ten minutes at noon on the last.
	endingAt := func(end time.Time) string {
		return writeForeignRecording(t, []string{"temp"}, func(add func(int, time.Time, string)) {
			for left := 3 * 24 * 60; left >= 0; left -= 5 {
				celsius := 4
				if left/10 == 12*6 {
					celsius = 12
				}
				add(0, end.Add(-time.Duration(left)*time.Minute), fmt.Sprintf("%d.%02d", celsius, left*left%13))
			}
		})
	}
	fleet := rig.FleetFile(t, endingAt(midnight), endingAt(midnight.AddDate(0, 0, -27)), endingAt(midnight.Add(-4*time.Minute)))
	run := func(args ...string) outcome {
		return runProgram(t, "", append(args, "--fleet", fleet, "--expect", expecting(t, `record="temp", holds="value < 20"`))...)
	}
	events := wantRows(t, run("call", "events", "since=1d", "tag=*"), "gw2 unrecorded", "gw3 anomaly spike temp", "gw1 anomaly spike temp")
	if at := events.Get("0.at").Str; at != "2026-02-28T00:00:00.000Z" {
		t.Errorf("the span starts at %s", at)
	}
	run("check", "--since", "1d").mustBe(t, 3, `^AIMDB UNKNOWN - 1 of 3 instances not ok; gw2: not judged: from 2026-02-28T00:00:00.000Z for 24h`)
	run("check", "--since", "1d", "--tag", "odd").mustBe(t, 0, `^AIMDB OK`)
}

// In an ordinary night every site's door opens a few times, and at one site the fridge gets warm.
func TestAFleetsNightFitsTheDefaultBudget(t *testing.T) {
	var endpoints []string
	for site := range 40 {
		endpoints = append(endpoints, writeForeignRecording(t, []string{"temp", "door"}, func(add func(int, time.Time, string)) {
			opened := false
			for minute := range 24*60 + 1 {
				at, celsius := midnight.Add(time.Duration(minute)*time.Minute), 4
				if site == 6 && minute/10 == 18 {
					celsius = 12
				}
				add(0, at, fmt.Sprintf(`{"celsius":%d.%d}`, celsius, minute*7%10))
				if minute*minute%499 == site%5*(site%5) {
					opened = !opened
					add(1, at, fmt.Sprintf(`{"open":%t}`, opened))
				}
			}
		}))
	}
	args := []string{"call", "events", "during=2026-03-01", "tz=UTC", "--fleet", rig.FleetFile(t, append(endpoints, "file://"+t.TempDir())...),
		"--expect", expecting(t, `record="temp", holds="celsius < 8"`)}
	got := runProgram(t, "", append(args, "tag=*")...)
	wantRows(t, got, "gw7 fault bad_value temp", "changed door")
	got.mustBe(t, 1, `gw41 was not read`)
	// A token takes two bytes or more.
	if len(got.stdout) > 2*2500 {
		t.Errorf("the answer has %d bytes: %s", len(got.stdout), got.stdout)
	}
	if rows := rowsOf(gjson.Get(runProgram(t, "", append(args, "tag=even", "record_name=door")...).stdout, "steps.0.result.events")); len(rows) < 60 {
		t.Errorf("asked for by name, the doors have only the rows %q", rows)
	}
}

// BenchmarkJudgingThePast reads a million values of ten records, of which one has an excursion every hour.
func BenchmarkJudgingThePast(b *testing.B) {
	const records, seconds = 10, 100_000
	var keys []string
	for i := range records {
		keys = append(keys, fmt.Sprint("fridge.", i))
	}
	endpoint := writeForeignRecording(b, keys, func(add func(int, time.Time, string)) {
		for i := range records * seconds {
			second, celsius := i/records, 4
			if i%records == 0 && second%3600 > 3500 {
				celsius = 12
			}
			add(i%records, midnight.Add(time.Duration(i)*time.Second/records), fmt.Sprintf(`{"celsius":%d.%03d,"n":%d}`, celsius, i*7919%997, second))
		}
	})
	file := expecting(b, `record="fridge.*", every="10s", holds="celsius > 0 && celsius < 8", for="30s", varies=["celsius"]`)
	since := midnight.Format(time.RFC3339)
	for name, args := range map[string][]string{"events": {"call", "events", "since=" + since}, "check": {"check", "--since", since}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if got := runProgram(b, "", append(args, "--connect", endpoint, "--expect", file)...); !strings.Contains(got.stdout, "27 times") {
					b.Fatalf("the excursions were not found: %+v", got)
				}
			}
		})
	}
}

func TestAnOpThatTakesATagSuggestsItToAFleet(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		fleet := rig.FleetFile(t, startFridge(t, sim.Config{}).Endpoint(), startFridge(t, sim.Config{}).Endpoint())
		call := func(args ...string) string {
			return runInMemory(t, "", append([]string{"call", "--fleet", fleet}, args...)...).stdout
		}
		const hint = `tag:\"*\"`
		for _, answer := range []string{call("events", "since=1m"), call("stats", "temp", "since=1m"), call("history", "temp", "since=1m")} {
			if !strings.Contains(answer, hint) {
				t.Errorf("the answer is %s", answer)
			}
		}
		if answer := call("get_record", "limit"); strings.Contains(answer, hint) {
			t.Errorf("an op without a tag answers %s", answer)
		}
	})
}
