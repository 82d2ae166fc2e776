package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
)

// webhook keeps what is posted to it, and counts what is fetched.
type webhook struct {
	url     string
	fetches atomic.Int64
	// hangs makes it take requests and never answer.
	hangs atomic.Bool

	mu     sync.Mutex
	posted []gjson.Result
}

func startWebhook(t *testing.T) *webhook {
	listener, err := rig.Listener(t)("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	w := &webhook{url: "http://" + listener.Addr().String() + "/hooks/SECRET?key=SECRET"}
	server := &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if w.hangs.Load() {
			<-r.Context().Done()
			return
		}
		if r.Method == http.MethodGet {
			w.fetches.Add(1)
			return
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.posted = append(w.posted, gjson.ParseBytes(body))
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return w
}

// want waits for some time, and checks the kinds and findings of the messages since the last call.
func (w *webhook) want(t *testing.T, within time.Duration, kinds ...string) (posted []gjson.Result) {
	t.Helper()
	time.Sleep(within)
	w.mu.Lock()
	defer w.mu.Unlock()
	posted, w.posted = w.posted, nil
	var got []string
	for _, message := range posted {
		got = append(got, strings.TrimSpace(message.Get("kind").Str+" "+message.Get("finding").Str))
	}
	if !slices.Equal(got, kinds) {
		t.Fatalf("the webhook got %q, want %q: %v", got, kinds, posted)
	}
	return posted
}

const fridgeRules = `
[[expect]]
record = "fridge"
every = "20s"
holds = "celsius < 8"

[[expect]]
record = "limits"
fixed = true
`

// shop is an instance with a fridge that reports every second, and a setting.
type shop struct {
	t        *testing.T
	config   sim.Config
	instance *sim.Instance
	celsius  atomic.Int64
	rules    string // the file's path
	hook     *webhook
}

func openShop(t *testing.T) *shop {
	s := &shop{t: t, rules: filepath.Join(t.TempDir(), "expect.toml"), hook: startWebhook(t)}
	s.celsius.Store(4)
	s.setRules(fridgeRules)
	fridge := &sim.Source{Period: time.Second, Value: func(n int, _ time.Time) json.RawMessage {
		return fmt.Appendf(nil, `{"celsius":%d.%02d}`, s.celsius.Load(), n%97)
	}}
	s.config = sim.Config{NoPersistence: true, Records: []sim.Record{
		{Key: "fridge", Buffer: sim.Ring, Source: fridge},
		{Key: "limits", Initial: []byte(`{"high":8}`)},
	}}
	s.start()
	return s
}

func (s *shop) start() {
	s.instance = aimxtest.Sim(s.t, s.config)
	s.config.Endpoint = s.instance.Endpoint()
}

func (s *shop) setRules(text string) {
	if err := os.WriteFile(s.rules, []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func (s *shop) setLimits(value string) {
	if err := s.instance.Produce("limits", value); err != nil {
		s.t.Fatal(err)
	}
}

func (s *shop) monitor(args ...string) *runningProgram {
	return startProgramWith(s.t, map[string]string{"AIMPIPE_NOTIFY": s.hook.url},
		append([]string{"monitor", "--connect", s.config.Endpoint, "--expect", s.rules}, args...)...)
}

func TestTheMonitorTellsWhatACheckWouldMiss(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		s, dir := openShop(t), t.TempDir()
		monitor := s.monitor("--to", dir)
		s.hook.want(t, 30*time.Second+100*time.Millisecond)

		s.celsius.Store(12)
		excursion := s.hook.want(t, 1100*time.Millisecond, "fault bad_value")[0]
		if !strings.Contains(excursion.Get("text").Str, ": CRITICAL fridge: ") || excursion.Get("record_key").Str != "fridge" {
			t.Errorf("the message is %s", excursion)
		}
		s.hook.want(t, 2*time.Second)
		s.celsius.Store(4)
		s.hook.want(t, time.Minute, "resolved bad_value")

		s.setLimits(`{"high":9}`)
		if change := s.hook.want(t, time.Second, "changed")[0]; change.Get("[field,from,to]").Raw != `["high",8,9]` {
			t.Errorf("the change is %s", change)
		}

		resume := s.instance.Pause()
		time.Sleep(4 * time.Second)
		resume()
		s.hook.want(t, 5*time.Minute, "down", "resolved down")

		// The outage is longer than the fridge may be silent, and is still one message.
		_ = s.instance.Close()
		s.hook.want(t, 5*time.Minute, "down")
		s.start()
		s.hook.want(t, time.Minute, "resolved down", "restart", "changed")

		got := monitor.stop()
		if got.code != 0 || strings.Count(got.stdout, "\n") != 9 || strings.Contains(got.stdout+got.stderr, "SECRET") {
			t.Errorf("the monitor ended with %v", got)
		}
		if episodes := askRecording(t, dir, "episodes", "record_name=fridge", "since=1h", "when=celsius > 8"); episodes.Get("result.count").Int() != 1 {
			t.Errorf("the recording has %s", episodes.Raw)
		}
	})
}

func TestAFixedRecordThatGainsOrLosesItsValueIsTold(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		s, dir := openShop(t), t.TempDir()
		_ = s.instance.Close()
		s.config.Records[1].Initial = nil
		s.start()
		monitor := s.monitor("--to", dir)
		s.hook.want(t, time.Minute)
		s.setLimits(`{"high":9}`)
		gained := s.hook.want(t, time.Second, "changed")[0]

		resume := s.instance.Pause()
		time.Sleep(4 * time.Second)
		resume()
		s.hook.want(t, time.Minute, "down", "resolved down")

		_ = s.instance.Close()
		time.Sleep(5 * time.Second)
		s.start()
		lost := s.hook.want(t, time.Minute, "down", "resolved down", "restart", "changed")[3]
		monitor.stop()

		const want = `[[null,{"high":9}],[{"high":9},null]]`
		if live := "[" + gained.Get("[from,to]").Raw + "," + lost.Get("[from,to]").Raw + "]"; live != want {
			t.Errorf("the changes are %s", live)
		}
		past := runInMemory(t, "", "call", "events", "since=1h", "--connect", "file://"+dir, "--expect", s.rules).stdout
		if got := gjson.Get(past, `steps.0.result.events.#(kind=="changed")#.[from,to]`).Raw; got != want {
			t.Errorf("the recording has the changes %s in %s", got, past)
		}
	})
}

func TestARestartOfTheMonitorNeitherRepeatsNorForgets(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		s, state := openShop(t), filepath.Join(t.TempDir(), "state.json")
		s.celsius.Store(12)
		monitor := s.monitor("--state", state)
		s.hook.want(t, 10*time.Second, "fault bad_value")
		if second := s.monitor("--state", state).wait(); second.code != 1 || !strings.Contains(second.stderr, "another monitor") {
			t.Errorf("a second monitor gives %v", second)
		}
		s.hook.hangs.Store(true)
		s.setLimits(`{"high":9}`)
		time.Sleep(time.Second)
		if got := monitor.stop(); got.code != 0 || !strings.Contains(got.stderr, "1 notifications were not delivered, and are kept") {
			t.Errorf("the first run ended with %v", got)
		}

		s.hook.hangs.Store(false)
		s.setLimits(`{"high":10}`)
		time.Sleep(time.Minute)
		monitor = s.monitor("--state", state)
		if changes := s.hook.want(t, time.Minute, "changed", "changed"); changes[0].Get("to").Int() != 9 || changes[1].Get("to").Int() != 10 {
			t.Errorf("the changes are %v", changes)
		}
		s.celsius.Store(4)
		s.hook.want(t, 10*time.Second, "resolved bad_value")
		if got := monitor.stop(); !strings.Contains(got.stdout, "no monitor ran for 1m") {
			t.Errorf("the second run gives %v", got)
		}
		if info, err := os.Stat(state); err != nil || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("the state file is %v (%v)", info, err)
		}
	})
}

func TestARestartWhileNoMonitorRanIsToldOnce(t *testing.T) {
	for _, noCounters := range []bool{true, false} {
		rig.InMemory(t, func(t *testing.T) {
			s, state, dir := openShop(t), filepath.Join(t.TempDir(), "state.json"), t.TempDir()
			s.config.Wire, s.config.NoCounters = "4.0", noCounters
			restart := func() {
				_ = s.instance.Close()
				s.start()
			}
			monitorTells := func(kinds ...string) {
				t.Helper()
				time.Sleep(1500 * time.Millisecond)
				monitor := s.monitor("--state", state, "--to", dir)
				s.hook.want(t, 30*time.Second, kinds...)
				monitor.stop()
			}
			restart()
			monitorTells()
			monitorTells()
			restart()
			monitorTells("restart")
			monitorTells()
			got := runInMemory(t, "", "call", "events", "since=1h", "--connect", "file://"+dir).stdout
			if restarts := gjson.Get(got, `steps.0.result.events.#(kind=="restart")#`).Array(); len(restarts) != 1 {
				t.Errorf("the recording has %s", got)
			}
		})
	}
}

func TestTheEndOfAFaultThatKeptComingBackIsNotLost(t *testing.T) {
	for _, keepsState := range []bool{true, false} {
		rig.InMemory(t, func(t *testing.T) {
			s := openShop(t)
			var args []string
			if keepsState {
				args = []string{"--state", filepath.Join(t.TempDir(), "state.json")}
			}
			monitor := s.monitor(args...)
			for range 6 {
				s.celsius.Store(12)
				time.Sleep(5 * time.Second)
				s.celsius.Store(4)
				time.Sleep(5 * time.Second)
			}
			s.hook.want(t, time.Second, "fault bad_value", "resolved bad_value", "fault bad_value", "resolved bad_value", "fault bad_value")
			if printed := strings.Count(monitor.stop().stdout, "\n"); printed != 12 {
				t.Errorf("%d events were printed", printed)
			}
			time.Sleep(time.Hour)
			s.monitor(args...)
			s.hook.want(t, 5*time.Second, "resolved bad_value")
		})
	}
}

func TestWhatKeptComingBackIsSentOnceItStays(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		s := openShop(t)
		s.monitor()
		for range 3 {
			s.celsius.Store(9)
			time.Sleep(5 * time.Second)
			s.celsius.Store(4)
			time.Sleep(5 * time.Second)
		}
		s.celsius.Store(90)
		s.hook.want(t, 50*time.Second, "fault bad_value", "resolved bad_value", "fault bad_value", "resolved bad_value", "fault bad_value")
		if stays := s.hook.want(t, 15*time.Second, "fault bad_value")[0]; !strings.Contains(stays.Get("text").Str, `"celsius":90`) {
			t.Errorf("the message is %s", stays)
		}
		s.hook.want(t, 5*time.Minute)
		s.celsius.Store(4)
		s.hook.want(t, 5*time.Second, "resolved bad_value")

		for range 3 {
			resume := s.instance.Pause()
			time.Sleep(5 * time.Second)
			resume()
			time.Sleep(10 * time.Second)
		}
		_ = s.instance.Close()
		s.hook.want(t, 65*time.Second, "down", "resolved down", "down", "resolved down", "down", "down")
	})
}

func TestAnApplicationThatKeepsCrashingSendsFewMessages(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		s := openShop(t)
		s.monitor()
		for range 8 {
			time.Sleep(time.Minute)
			_ = s.instance.Close()
			time.Sleep(5 * time.Second)
			s.config.Uptime = time.Millisecond
			s.start()
		}
		s.hook.want(t, time.Minute, "down", "resolved down", "restart", "down", "resolved down", "restart", "down", "restart")
		s.hook.want(t, 15*time.Minute, "resolved down")
	})
}

func TestADeadReceiverDelaysNothingAndStopsTheHeartbeat(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		s, heartbeat, second := openShop(t), startWebhook(t), startWebhook(t)
		s.hook.hangs.Store(true)
		monitor := s.monitor("--notify", s.hook.url, "--notify", second.url, "--heartbeat", heartbeat.url)
		time.Sleep(150 * time.Second)
		if beats := heartbeat.fetches.Load(); beats != 3 {
			t.Errorf("a sound monitor beat %d times", beats)
		}
		for range 2 {
			s.celsius.Store(12)
			second.want(t, 2*time.Second, "fault bad_value")
			s.celsius.Store(4)
			second.want(t, 2*time.Minute, "resolved bad_value")
		}
		before := heartbeat.fetches.Load()
		time.Sleep(5 * time.Minute)
		if beats := heartbeat.fetches.Load() - before; beats != 0 {
			t.Errorf("a monitor that reaches nobody beat %d times", beats)
		}
		got := monitor.stop()
		if got.code != 1 || !strings.Contains(got.stderr, "4 notifications were not delivered; --state") || strings.Contains(got.stderr, "SECRET") {
			t.Errorf("the monitor ended with %v", got)
		}
	})
}

func TestTheMonitorReadsItsExpectationsAnew(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		s := openShop(t)
		s.monitor()
		s.hook.want(t, 10500*time.Millisecond)
		stricter := strings.Replace(fridgeRules, "< 8", "< 3.5", 1)
		s.setRules(stricter)
		s.hook.want(t, 6*time.Second, "fault bad_value")

		// An editor empties the file for a moment, in which the monitor looks at it.
		s.setRules("")
		time.Sleep(2 * time.Second)
		s.setRules(stricter)
		s.hook.want(t, 10*time.Second)

		s.setRules("[[expect]]\nrecord = 'fridge'\nholds = 'celsius <'\n")
		if wrong := s.hook.want(t, time.Minute, "fault bad_expectations")[0]; !strings.Contains(wrong.Get("message").Str, "expect.toml") {
			t.Errorf("the message is %s", wrong)
		}
		s.celsius.Store(2)
		s.hook.want(t, 10*time.Second, "resolved bad_value")
		s.setRules(fridgeRules)
		s.hook.want(t, 10*time.Second, "resolved bad_expectations")
	})
}

func TestAnEditOfTheExpectationsNeverSaysThatAFaultIsOver(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		s, state := openShop(t), filepath.Join(t.TempDir(), "state.json")
		s.celsius.Store(25)
		monitor := s.monitor("--state", state)
		s.hook.want(t, 10*time.Second, "fault bad_value")
		misspelt := strings.Replace(fridgeRules, "celsius", "celsiux", 1)
		for _, rules := range []string{misspelt, "[[expect]]\nrecord = ['fridge', 'limits']\nholds = 'celsiux < high'"} {
			s.setRules(rules)
			s.hook.want(t, time.Minute, "fault bad_expectations")
			s.setRules(fridgeRules)
			s.hook.want(t, time.Minute, "resolved bad_expectations")
		}

		monitor.stop()
		s.setRules(misspelt)
		monitor = s.monitor("--state", state)
		s.hook.want(t, time.Minute, "fault useless_expectation")
		s.setRules(strings.Replace(fridgeRules, "< 8", "< 9", 1))
		s.hook.want(t, time.Minute, "resolved useless_expectation")

		monitor.stop()
		startProgram(t, "monitor", "--connect", s.config.Endpoint, "--state", state, "--notify", s.hook.url)
		text := s.hook.want(t, time.Minute, "resolved bad_value")[0].Get("text").Str
		if !strings.Contains(text, "CLOSED fridge: its expectation was changed or removed") || strings.Contains(text, "is over") {
			t.Errorf("the text is %s", text)
		}
	})
}

func TestAMisspeltFieldIsToldOnceUntilItIsMended(t *testing.T) {
	for _, keys := range []string{"holds = 'celsiux < 8'", "varies = ['celsiux']"} {
		rig.InMemory(t, func(t *testing.T) {
			s, state := openShop(t), filepath.Join(t.TempDir(), "state.json")
			s.setRules("[[expect]]\nrecord = 'fridge'\n" + keys)
			monitor := s.monitor("--state", state)
			if told := s.hook.want(t, time.Minute, "fault useless_expectation")[0]; !strings.Contains(told.Get("text").Str, `did you mean "celsius"`) {
				t.Errorf("the message is %s", told)
			}
			monitor.stop()
			s.monitor("--state", state)
			s.hook.want(t, time.Minute)
			s.setRules(fridgeRules)
			s.hook.want(t, 10*time.Second, "resolved useless_expectation")
		})
	}
}

func TestAnExpectationOfARecordThatCannotBeFollowedIsTold(t *testing.T) {
	for expectation, want := range map[string][]string{
		`record="inbox", holds="value > 0"`: {"fault useless_expectation"},
		`record="hidden", fixed=true`:       {"fault useless_expectation"},
		`record="hidden", every="1h"`:       nil,
		`record="#", holds="value > 0"`:     nil,
	} {
		rig.InMemory(t, func(t *testing.T) {
			one, hook := json.RawMessage("1"), startWebhook(t)
			instance := aimxtest.Sim(t, sim.Config{NoPersistence: true, Records: []sim.Record{
				{Key: "level", Initial: one}, {Key: "inbox", Buffer: sim.Mailbox}, {Key: "hidden", Hidden: true, Initial: one}}})
			startProgram(t, "monitor", "--connect", instance.Endpoint(), "--notify", hook.url, "--expect", expecting(t, expectation))
			hook.want(t, 10*time.Second, want...)
		})
	}
}

func TestTheMonitorTellsWhenItCannotRecord(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be removed")
	}
	rig.InMemory(t, func(t *testing.T) {
		s, dir := openShop(t), filepath.Join(t.TempDir(), "recording")
		s.monitor("--to", dir)
		s.hook.want(t, 10500*time.Millisecond)
		if err := errors.Join(os.RemoveAll(dir), os.WriteFile(dir, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
		s.hook.want(t, 10*time.Second, "fault recording_paused")
		if err := os.Remove(dir); err != nil {
			t.Fatal(err)
		}
		s.hook.want(t, 10*time.Second, "resolved recording_paused")
	})
}

func TestAFleetThatGoesDownAtOnceIsSummedUp(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		hook, fleet := startWebhook(t), filepath.Join(t.TempDir(), "fleet.toml")
		var members []*sim.Instance
		var text strings.Builder
		for i := range 40 {
			members = append(members, counting(t, time.Second))
			fmt.Fprintf(&text, "[[instances]]\nname = 'gw%d'\nendpoint = %q\n", i, members[i].Endpoint())
		}
		if err := os.WriteFile(fleet, []byte(text.String()), 0o600); err != nil {
			t.Fatal(err)
		}
		monitor := startProgram(t, "monitor", "--fleet", fleet, "--notify", hook.url, "--seconds", "10")
		hook.want(t, 5*time.Second)
		for _, member := range members {
			_ = member.Close()
		}
		monitor.wait()
		down := map[string]bool{}
		for _, message := range hook.posted {
			for _, event := range append(message.Get("events").Array(), message) {
				if event.Get("kind").Str == "down" {
					down[event.Get("instance").Str] = true
				}
			}
		}
		if len(down) != 40 || len(hook.posted) > 12 {
			t.Errorf("%d messages tell of %d members", len(hook.posted), len(down))
		}
	})
}

func TestTheDemoShowsAnEventWithinSeconds(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		got := startProgram(t, "monitor", "--demo", "--seconds", "3").wait()
		if got.code != 0 || gjson.Get(got.stdout, `..#(kind=="fault").record_key`).Str != "work.jobs" {
			t.Errorf("the demo gives %v", got)
		}
	})
}

func TestTheMonitorsMetricsDoNotWaitForAHungInstance(t *testing.T) {
	s := openShop(t)
	s.celsius.Store(12)
	// With this timeout, a scrape that asked the instance would outlast the test.
	monitor := startProgramWith(t, map[string]string{"AIMPIPE_HTTP_TOKEN": "token"}, "monitor", "--connect", s.config.Endpoint, "--expect", s.rules,
		"--notify", s.hook.url, "--to", t.TempDir(), "--http", "127.0.0.1:0", "--timeout", "1h")
	rig.Eventually(t, "the fault is found", func() bool { return strings.Contains(monitor.stdout.String(), "bad_value") })
	defer s.instance.Pause()()
	_, url, _ := strings.Cut(monitor.stderr.String(), " at ")
	scrape := func(token string) (int, string) {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, strings.Fields(url)[0], nil)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return response.StatusCode, strings.ReplaceAll(string(body), `instance_name="`+s.config.Endpoint+`"`, "NAME")
	}
	if status, _ := scrape("wrong"); status != http.StatusUnauthorized {
		t.Errorf("a wrong token gets %d", status)
	}
	_, metrics := scrape("token")
	for _, want := range []string{
		"aimdb_status{NAME} 2", `aimdb_value{NAME,record_key="fridge",field="celsius"} 12.`, `aimdb_value_age_seconds{NAME,record_key="fridge",field="celsius"} `,
		"aimpipe_monitor_sound 1", "aimpipe_recording_paused 0", `aimpipe_notifications_dropped_total{receiver="webhook1"} 0`,
	} {
		if !strings.Contains(metrics, "\n"+want) {
			t.Errorf("%q is not in\n%s", want, metrics)
		}
	}
}

func TestAProgramGetsTheEventOnStdinAndNoArgument(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the program is a shell script")
	}
	dir := t.TempDir()
	t.Chdir(dir)
	if err := os.WriteFile("page me.sh", []byte("#!/bin/sh\necho $# > count; cat > part; mv part message\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	const text = `$(touch hacked); "quoted" <!channel>`
	s := openShop(t)
	s.config.Records[1].Initial = []byte(`{"note":` + strconv.Quote(text) + "}")
	s.config.Records = s.config.Records[1:]
	s.config.Endpoint = ""
	s.start()
	s.setRules("[[expect]]\nrecord = 'limits'\nholds = 'note == \"\"'\n")
	// A program runs on the real clock. With this timeout, a busy machine cannot pass for an instance that hangs.
	s.monitor("--notify-command", "./page me.sh", "--timeout", "1h")
	rig.Eventually(t, "the program has run", func() bool {
		_, err := os.Stat("message")
		return err == nil
	})
	message := gjson.Parse(readFile(t, "message"))
	if _, err := os.Stat("hacked"); err == nil || readFile(t, "count") != "0\n" || !strings.Contains(message.Get("message").Str, "$(touch hacked)") {
		t.Errorf("the program got %s", message)
	}
}

func TestAWrongSettingStopsTheMonitorAtTheStart(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"wrong.toml": "[[expect]]\nrecord = 1\n", "notes.txt": "mine", "tag.toml": "[[expect]]\nrecord = 'a'\ntag = 'north'\n"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for args, want := range map[string]string{
		"--notify hooks.example/SECRET":         "--notify cannot be used",
		"--notify http://127.0.0.1/${A}/SECRET": "did not fill in",
		"--notify=":                             "--notify is empty",
		"--heartbeat ftp://127.0.0.1/SECRET":    "--heartbeat cannot be used",
		"--notify-command ./none":               "--notify-command cannot be started",
		"--notify-command ./notes.txt":          "--notify-command cannot be started",
		"--expect wrong.toml":                   "wrong.toml",
		"--expect tag.toml":                     "north",
		"--state notes.txt":                     "no state file of aimpipe monitor",
		"--state none/state.json":               "cannot be kept",
		"--keep 1GiB":                           "add --to DIR",
		"--http 0.0.0.0:0":                      "would let anyone on the network in",
		"sensor.tmp":                            `did you mean "sensor.temp"`,
	} {
		got := runProgram(t, "", append([]string{"monitor", "--demo", "--seconds", "5"}, strings.Fields(args)...)...)
		if got.code != 2 || !strings.Contains(got.stderr, want) || strings.Contains(got.stderr, "SECRET") || got.stdout != "" {
			t.Errorf("%s gives %v, want %q", args, got, want)
		}
	}
	if readFile(t, "notes.txt") != "mine" {
		t.Error("a file that is no state was written over")
	}
}

func TestAnInstanceThatNeverAnswersDoesNotChangeTheMonitorsExitCode(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		s := openShop(t)
		_ = s.instance.Close()
		s.monitor("--seconds", "1", "--to", t.TempDir()).wait().mustBe(t, 0, `"kind":"down"`)
	})
}
