package cli

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
)

// toldFault is a fault from its beginning to its end, which is zero if it lasts.
type toldFault struct {
	key, finding, severity string
	at, end                time.Time
}

func (f toldFault) String() string {
	const clock = "15:04:05.000"
	return fmt.Sprint(f.key, " ", f.finding, " ", f.severity, " from ", f.at.Format(clock), " to ", f.end.Format(clock))
}

func faultOf(event gjson.Result) toldFault {
	return toldFault{event.Get("record_key").Str, event.Get("finding").Str, event.Get("severity").Str, event.Get("at").Time(), event.Get("end").Time()}
}

func sortFaults(faults []toldFault) []toldFault {
	slices.SortFunc(faults, func(a, b toldFault) int { return strings.Compare(a.String(), b.String()) })
	return faults
}

// faultsTold joins each fault that a monitor has printed with the event that resolves it.
func faultsTold(output string) (faults []toldFault) {
	for line := range strings.Lines(output) {
		event := gjson.Parse(line)
		told := faultOf(event)
		if event.Get("kind").Str == "fault" {
			faults = append(faults, told)
		}
		for i, fault := range faults {
			if event.Get("kind").Str == "resolved" && fault.key == told.key && fault.finding == told.finding && fault.at.Equal(event.Get("began").Time()) {
				faults[i].end = told.at
			}
		}
	}
	return sortFaults(faults)
}

// findingsIn returns what a look at a span finds, sorted. A fault counts once its "every" or its "for" has passed.
func findingsIn(faults []toldFault, from, to time.Time) (findings []string) {
	patience := map[string]time.Duration{"temp silent_record": 3 * time.Second, "temp bad_value": 2 * time.Second}
	for _, f := range faults {
		hasBegun := !f.at.Add(patience[f.key+" "+f.finding]).After(to)
		if hasBegun && (f.end.IsZero() || f.end.After(from)) {
			findings = append(findings, f.key+" "+f.finding+" "+f.severity)
		}
	}
	slices.Sort(findings)
	return slices.Compact(findings)
}

var judgedSpan = regexp.MustCompile(`judged from (\S+Z) to `)

// The monitor judges values as they come, events judges their recording, and diagnose replays parts of it.
func TestLiveReplayedAndBacktestedValuesGiveTheSameFaults(t *testing.T) {
	for seed := range uint64(5) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rig.InMemory(t, func(t *testing.T) {
				random, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
				f := startFridge(t, sim.Config{NoPersistence: true})
				file := expecting(t, fridgeExpectation+`, for="2s", clears="celsius < 6"`, `record="limit", holds="max < 9", severity="warning"`)
				monitor := startProgram(t, "monitor", "--connect", f.Endpoint(), "--to", dir, "--expect", file)
				start := time.Now()
				// The values must not fall on the very moments of the listings, where a replay's span begins.
				time.Sleep(137 * time.Millisecond)
				f.stay(4, 5)
				for range 40 {
					f.stay(3+random.IntN(8), 1+random.IntN(4))
					if random.IntN(8) == 0 {
						time.Sleep(time.Duration(random.IntN(5000)) * time.Millisecond)
					}
					if err := f.Produce("limit", fmt.Sprintf(`{"max":%d}`, 4+random.IntN(6))); err != nil {
						t.Fatal(err)
					}
				}
				f.stay(4, 5)
				live := faultsTold(monitor.stop().stdout)

				ask := func(args ...string) gjson.Result {
					return gjson.Get(runInMemory(t, "", append(args, "--connect", "file://"+dir, "--expect", file)...).stdout, "steps.0")
				}
				var backtested []toldFault
				for _, event := range ask("call", "events", "since=1h", "record_name=#").Get(`result.events.#(kind=="fault")#`).Array() {
					backtested = append(backtested, faultOf(event))
				}
				if !slices.Equal(live, sortFaults(backtested)) || len(live) < 5 {
					t.Errorf("the faults were\n%v\nlive, and are\n%v\nin the backtest", live, backtested)
				}

				// A diagnosis is asked about many short spans, and so starts in the middle of each fault too.
				for to := start.Add(15 * time.Second); to.Before(time.Now()); to = to.Add(3 * time.Second) {
					step := ask("call", "diagnose", "seconds=5", "at="+to.Format(time.RFC3339Nano))
					span := judgedSpan.FindStringSubmatch(step.Get("note").Str)
					if span == nil {
						t.Fatalf("the replay gives %s", step)
					}
					from, _ := time.Parse(time.RFC3339, span[1])
					var replayed []string
					for _, finding := range step.Get(`result.findings.#(severity!="info")#`).Array() {
						replayed = append(replayed, fmt.Sprint(finding.Get("record_key"), " ", finding.Get("kind"), " ", finding.Get("severity")))
					}
					slices.Sort(replayed)
					if want := findingsIn(live, from, to); !slices.Equal(replayed, want) {
						t.Fatalf("from %s to %s the replay finds %q, want %q of %v", from, to, replayed, want, live)
					}
				}
			})
		})
	}
}

func TestLiveAndBacktestedFaultsAgreeAcrossARestartOfTheMonitor(t *testing.T) {
	for _, pause := range []time.Duration{68 * time.Millisecond, time.Hour} {
		rig.InMemory(t, func(t *testing.T) {
			s, dir, state := openShop(t), t.TempDir(), filepath.Join(t.TempDir(), "state.json")
			s.setRules("[[expect]]\nrecord = 'limits'\nholds = 'high < 9'\nfor = '6s'")
			monitor := s.monitor("--to", dir, "--state", state)
			time.Sleep(3 * time.Second)
			s.setLimits(`{"high":9}`)
			time.Sleep(4 * time.Second)
			printed := monitor.stop().stdout
			time.Sleep(pause)
			monitor = s.monitor("--to", dir, "--state", state)
			time.Sleep(10 * time.Second)
			s.setLimits(`{"high":8}`)
			time.Sleep(5 * time.Second)
			live := faultsTold(printed + monitor.stop().stdout)

			past := runInMemory(t, "", "call", "events", "since=2h", "--connect", "file://"+dir, "--expect", s.rules).stdout
			backtested := gjson.Get(past, `steps.0.result.events.#(kind=="fault")#`).Array()
			if len(live) != 1 || len(backtested) != 1 || live[0] != faultOf(backtested[0]) {
				t.Errorf("with a pause of %v the faults were %v live, and are %v in the backtest", pause, live, backtested)
			}
		})
	}
}

// wantSameFaults stops a monitor that records into dir, and compares what it has told with a backtest. It returns the messages of both.
func (s *shop) wantSameFaults(monitor *runningProgram, dir string) (live, backtested []string) {
	s.t.Helper()
	printed := monitor.stop().stdout
	for _, message := range gjson.Get(printed, `..#(kind=="fault")#.message`).Array() {
		live = append(live, message.Str)
	}
	past := runInMemory(s.t, "", "call", "events", "since=1h", "record_name=#", "--connect", "file://"+dir, "--expect", s.rules).stdout
	var faults []toldFault
	for _, event := range gjson.Get(past, `steps.0.result.events.#(kind=="fault")#`).Array() {
		faults = append(faults, faultOf(event))
		backtested = append(backtested, event.Get("message").Str)
	}
	if told := faultsTold(printed); !slices.Equal(told, sortFaults(faults)) {
		s.t.Errorf("the faults were\n%v\nlive, and are\n%v\nin the backtest", told, faults)
	}
	return live, backtested
}

func (s *shop) hang(length time.Duration) {
	resume := s.instance.Pause()
	time.Sleep(length)
	resume()
}

const belowTheLimit = "[[expect]]\nrecord = ['limits', 'fridge']\nholds = 'celsius < high'\n"

// The subscriptions outlast the short hang, and are made anew after the long one.
func TestASettingIsKnownAgainAfterAHang(t *testing.T) {
	for _, length := range []time.Duration{4 * time.Second, 20 * time.Second} {
		rig.InMemory(t, func(t *testing.T) {
			s, dir := openShop(t), t.TempDir()
			s.setRules(belowTheLimit)
			monitor := s.monitor("--to", dir)
			s.hook.want(t, 30100*time.Millisecond)
			s.hang(length)
			s.hook.want(t, time.Minute, "down", "resolved down")
			s.celsius.Store(50)
			s.hook.want(t, 5*time.Second, "fault bad_value")
			s.wantSameFaults(monitor, dir)
		})
	}
}

func TestAForIsCountedAgainAfterAHang(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		s, dir := openShop(t), t.TempDir()
		s.setRules("[[expect]]\nrecord = 'limits'\nholds = 'high < 9'\nfor = '10s'")
		monitor := s.monitor("--to", dir)
		s.hook.want(t, 30100*time.Millisecond)
		s.setLimits(`{"high":9}`)
		time.Sleep(time.Second)
		s.hang(4 * time.Second)
		s.hook.want(t, 8*time.Second, "down", "resolved down")
		s.hook.want(t, 5*time.Second, "fault bad_value")
		s.wantSameFaults(monitor, dir)
	})
}

func TestASettingThatARestartHasEmptiedIsUnknown(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		s, dir := openShop(t), t.TempDir()
		s.setRules(belowTheLimit + "[[expect]]\nrecord = 'limits'\nholds = 'high < 9'")
		monitor := s.monitor("--to", dir)
		s.hook.want(t, 30100*time.Millisecond)
		_ = s.instance.Close()
		s.config.Records[1].Initial = nil
		s.celsius.Store(50)
		time.Sleep(5 * time.Second)
		s.start()
		s.hook.want(t, 10*time.Minute, "down", "resolved down", "restart")
		s.wantSameFaults(monitor, dir)
		for _, since := range []string{"9m", "1m"} {
			runInMemory(t, "", "check", "--since", since, "--connect", "file://"+dir, "--expect", s.rules).mustBe(t, 3, "whether the values of limits are good")
		}
	})
}

func TestAValueThatGoesFromOneLimitToTheOtherIsTwoFaults(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		s, dir := openShop(t), t.TempDir()
		s.setRules(`expect = [{record="fridge", holds="celsius < 20", message="hot"},
			{record="fridge", holds="celsius < 8", message="warm"}, {record="fridge", holds="celsius > 0", message="freezing"}]`)
		monitor := s.monitor("--to", dir)
		time.Sleep(100 * time.Millisecond)
		for _, celsius := range []int64{4, 9, 25, -5, 4} {
			s.celsius.Store(celsius)
			time.Sleep(5 * time.Second)
		}
		s.hook.want(t, 0, "fault bad_value", "resolved bad_value", "fault bad_value", "resolved bad_value")
		live, backtested := s.wantSameFaults(monitor, dir)
		for _, messages := range [][]string{live, backtested} {
			if len(messages) != 2 || !strings.HasPrefix(messages[0], "warm") || !strings.HasPrefix(messages[1], "freezing") {
				t.Errorf("the messages are %q", messages)
			}
		}
	})
}

func TestAProbeThatJumpsBetweenTwoLimitsIsNoStorm(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		s, dir := openShop(t), t.TempDir()
		s.setRules(`expect = [{record="fridge", holds="celsius < 8"}, {record="fridge", holds="celsius > 0"}]`)
		monitor := s.monitor("--to", dir)
		time.Sleep(100 * time.Millisecond)
		for _, celsius := range slices.Concat([]int64{4}, slices.Repeat([]int64{85, -127}, 20), []int64{4}) {
			s.celsius.Store(celsius)
			time.Sleep(5 * time.Second)
		}
		if live, _ := s.wantSameFaults(monitor, dir); len(live) != 2 {
			t.Errorf("the faults are %q", live)
		}
	})
}

func TestARecordThatStaysSilentWhenTheOthersReturnIsAFaultOfItsOwn(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		s, dir := openShop(t), t.TempDir()
		_ = s.instance.Close()
		s.config.Records = []sim.Record{{Key: "a", Buffer: sim.Ring}, {Key: "b", Buffer: sim.Ring}}
		s.start()
		s.setRules("[[expect]]\nrecord = '*'\nevery = '3s'")
		monitor := s.monitor("--to", dir)
		time.Sleep(137 * time.Millisecond)
		flow := func(seconds int, keys ...string) {
			for range seconds {
				for _, key := range keys {
					if err := s.instance.Produce(key, "1"); err != nil {
						t.Fatal(err)
					}
				}
				time.Sleep(time.Second)
			}
		}
		flow(10, "a", "b")
		flow(10)
		flow(15, "a")
		flow(10)
		flow(10, "a")
		flow(10, "a", "b")
		var told []string
		for _, message := range s.hook.want(t, 0, "fault silent_record", "resolved silent_record", "fault silent_record",
			"fault silent_record", "resolved silent_record", "resolved silent_record") {
			told = append(told, message.Get("record_key").Str)
		}
		if got := strings.Join(told, " "); got != "a a b a a b" {
			t.Errorf("the messages are about %s", got)
		}
		s.wantSameFaults(monitor, dir)
	})
}
