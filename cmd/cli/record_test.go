package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
)

// runningProgram is the program on a goroutine of the test. Its outputs can be read while it runs.
type runningProgram struct {
	t              *testing.T
	stdout, stderr *stream
	signal         context.CancelFunc
	ended          chan struct{}
	code           int
}

// startProgram connects in memory if the test runs on the fake clock. The program's stdin stays open.
func startProgram(t *testing.T, args ...string) *runningProgram {
	return startProgramWith(t, nil, args...)
}

func startProgramWith(t *testing.T, env map[string]string, args ...string) *runningProgram {
	ctx, signal := context.WithCancel(t.Context())
	r := &runningProgram{t: t, stdout: &stream{}, stderr: &stream{}, signal: signal, ended: make(chan struct{})}
	stdin, typed := io.Pipe()
	p := process{
		stdin:       stdin,
		stdout:      r.stdout,
		stderr:      r.stderr,
		getenv:      func(name string) string { return env[name] },
		untilSignal: func() (context.Context, context.CancelFunc) { return context.WithCancel(ctx) },
		dial:        rig.Dialer(t),
		listen:      rig.Listener(t),
	}
	args = append([]string{"--discover-dir", t.TempDir()}, args...)
	go func() {
		defer close(r.ended)
		defer typed.Close()
		r.code = p.main(args)
	}()
	t.Cleanup(func() { r.stop() })
	return r
}

func (r *runningProgram) wait() outcome {
	<-r.ended
	return outcome{r.code, r.stdout.String(), r.stderr.String()}
}

func (r *runningProgram) stop() outcome {
	r.signal()
	return r.wait()
}

func (r *runningProgram) awaitSaid(text string) {
	r.t.Helper()
	rig.Eventually(r.t, "it says "+text, func() bool { return strings.Contains(r.stderr.String(), text) })
}

// askRecording runs one op on a recording, and returns its step.
func askRecording(t *testing.T, path string, args ...string) gjson.Result {
	t.Helper()
	return gjson.Get(runProgram(t, "", append([]string{"call", "--connect", "file://" + path}, args...)...).stdout, "steps.0")
}

// awaitRecorded waits until that many more values of a record are on the disk.
func awaitRecorded(t *testing.T, dir, key string, count int64) {
	t.Helper()
	since := "since=" + time.Now().Format(time.RFC3339Nano)
	rig.Eventually(t, "values of "+key+" are recorded", func() bool {
		time.Sleep(500 * time.Millisecond)
		return askRecording(t, dir, "history", key, since).Get("result.count").Int() >= count
	})
}

func recordedFiles(dir string) []string {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.mcap"))
	return paths
}

// counting is an instance whose record "count" gives {"n":1}, {"n":2} and so on.
func counting(t *testing.T, period time.Duration) *sim.Instance {
	return aimxtest.Sim(t, sim.Config{NoPersistence: true, Records: []sim.Record{{Key: "count", Buffer: sim.Ring, Source: &sim.Source{Period: period}}}})
}

func TestTheFilesAloneTellWhatHappenedAtNight(t *testing.T) {
	rig.EachInMemory(t, func(t *testing.T, kind rig.Kind) {
		plant, dir := kind.Plant(t, rig.PlantOptions{NoCounters: true, NoPersistence: true}), t.TempDir()
		recorder := startProgram(t, "record", "--connect", plant.Unix, "--to", dir)
		awaitRecorded(t, dir, "boiler.temp", 60)
		since := time.Now()
		awaitRecorded(t, dir, "boiler.temp", 10)
		plant.FreezeSensor("boiler.temp", 120)
		overheated := time.Now()
		awaitRecorded(t, dir, "boiler.alarm", 10)
		plant.StopPublisher("boiler.temp")
		stopped := time.Now()
		awaitRecorded(t, dir, "sensor.ring", 60)
		killed := time.Now()
		plant.Stop()
		recorder.awaitSaid("waiting for the instance")
		time.Sleep(3 * time.Second) // an outage that is long beside the records' periods
		plant.StartPublisher("boiler.temp")
		plant.Restart()
		back := time.Now()
		awaitRecorded(t, dir, "boiler.temp", 20)
		if got := recorder.stop(); got.code != 0 || !strings.Contains(got.stderr, "jobs.mailbox is left out") {
			t.Fatalf("the recorder ended with %v", got)
		}
		plant.Stop()

		laptop := t.TempDir()
		if err := os.CopyFS(filepath.Join(laptop, "night"), os.DirFS(dir)); err != nil {
			t.Fatal(err)
		}
		at := func(moment time.Time) string { return moment.Format(time.RFC3339Nano) }
		steps := fmt.Sprintf(`{"endpoint":"file://%s/night","budget":20000,"steps":[
			{"op":"anomalies","params":{"record_name":["boiler.temp","sensor.ring"],"since":%[2]q}},
			{"op":"episodes","params":{"record_name":"boiler.temp","since":%[2]q,"when":"value > 110"}},
			{"op":"get_record","params":{"record_name":"boiler.temp","at":%[3]q}},
			{"op":"plot","params":{"record_name":"boiler.temp","field":"value","since":%[2]q}},
			{"op":"diagnose","params":{"at":%[3]q}}]}`, laptop, at(since), at(killed.Add(-time.Millisecond)))
		request := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"inspect","arguments":` + gjson.Get(steps, "@ugly").Raw + "}}\n"
		content := gjson.Get(runProgram(t, request, "--workspace", laptop).stdout, "result.content")
		answer := gjson.Parse(content.Get("0.text").Str)
		t.Log(answer.Raw)

		const slack = 3 * time.Second
		for path, want := range map[string]time.Time{
			`steps.0.result.findings.#(record_key=="boiler.temp")#|#(kind=="gap")#|@reverse|#(message%"*could be recorded*").start`: stopped,
			`steps.0.result.findings.#(record_key=="sensor.ring")#|#(message%"*could be recorded*connection was lost*").start`:      killed,
			`steps.0.result.findings.#(record_key=="sensor.ring")#|#(message%"*could be recorded*connection was lost*").end`:        back,
			`steps.1.result.episodes.0.start`: overheated,
		} {
			if got := answer.Get(path).Time(); got.Sub(want).Abs() > slack {
				t.Errorf("%s is %s, want about %s", path, got, want)
			}
		}
		for path, want := range map[string]string{
			"steps.0.note":                "(the connection was lost",
			"steps.1.result.count":        "1",
			"steps.2.result.value":        "120",
			"steps.2.note":                "the value is from",
			"steps.3.result.series.0.max": "120",
			`steps.4.result.findings.#(record_key=="boiler.temp").kind`: "silent",
		} {
			if got := answer.Get(path).String(); !strings.Contains(got, want) {
				t.Errorf("%s is %q, want %q", path, got, want)
			}
		}
		if message := answer.Get("steps.4.result.findings.0.message").Str; !regexp.MustCompile(`gave nothing in ([5-9]|\d\d)[.\d]*s`).MatchString(message) {
			t.Errorf("diagnose does not know how long the silence was: %s", message)
		}
		if content.Get("1.mimeType").Str != "image/png" {
			t.Errorf("there is no picture: %.300s", content.Raw)
		}
	})
}

func TestRecordingHarmsNoBoard(t *testing.T) {
	rig.EachInMemory(t, func(t *testing.T, kind rig.Kind) {
		board, dir := kind.Board(t, rig.BoardOptions{Counters: true}), t.TempDir()
		recorder := startProgram(t, "record", "--connect", board.Endpoint, "--to", dir)
		awaitRecorded(t, dir, "counter", 5)
		board.Reset()
		awaitRecorded(t, dir, "counter", 5)
		got, view := recorder.stop(), board.Settled()
		if got.code != 0 || view.Panicked || view.BytesLost > 0 {
			t.Errorf("the recorder ended with %v, and the board saw %+v", got, view)
		}
		if list := askRecording(t, dir, "list_records"); len(list.Get("result").Array()) != 8 || !list.Get(`result.#(record_key=="counter").last_at`).Exists() {
			t.Errorf("the list is %s", list.Raw)
		}
		if slotless := askRecording(t, dir, "get_record", "ring.full"); !strings.Contains(slotless.Get("error.message").Str, "reader slot") || !strings.Contains(got.stderr, "ring.full") {
			t.Errorf("a ring without a free slot gives %s, and the recorder said %s", slotless.Raw, got.stderr)
		}
		if history := askRecording(t, dir, "history", "counter", "since=1h"); !strings.Contains(history.Get("note").Str, " in the recording") {
			t.Errorf("the reset left no gap: %s", history.Raw)
		}
	})
}

func TestAValueIsOnTheDiskWithinTwoSeconds(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		dir := t.TempDir()
		startProgram(t, "record", "--connect", counting(t, 100*time.Millisecond).Endpoint(), "--to", dir)
		time.Sleep(2 * time.Second)
		for range 40 {
			time.Sleep(370 * time.Millisecond)
			newest := askRecording(t, dir, "history", "count", "since=1h", "timed=true", "limit=1").Get("result.values.0.at").Time()
			if age := time.Since(newest); age > 1200*time.Millisecond {
				t.Fatalf("the newest value on the disk is %s old", age)
			}
		}
	})
}

func TestAnHourOfRecordingHasEveryValueAndNoGap(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		dir := t.TempDir()
		got := startProgram(t, "record", "--connect", counting(t, time.Minute).Endpoint(), "--to", dir, "--seconds", "3690").wait()
		step := askRecording(t, dir, "stats", "record_name=count", "since=61m", "field=n")
		if got.code != 0 || step.Get("result.count").Int() != 61 || strings.Contains(step.Raw, "gap") || len(recordedFiles(dir)) != 2 {
			t.Errorf("the recorder ended with %v, and %v have %s", got, recordedFiles(dir), step.Raw)
		}
	})
}

func TestAFleetIsRecordedMemberByMember(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		dir, fleet := t.TempDir(), filepath.Join(t.TempDir(), "fleet.toml")
		member := func(name, key string) string {
			return fmt.Sprintf("[[instances]]\nname = %q\nendpoint = %q\n", name,
				aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: key, Initial: []byte(`"` + name + `"`)}}}).Endpoint())
		}
		if err := os.WriteFile(fleet, []byte(member("gw1", "a")+member("gw2", "b")+"[[instances]]\nname = 'gone'\nendpoint = 'gone.sock'\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		got := startProgram(t, "record", "--fleet", fleet, "--to", dir, "--seconds", "5", "a", "b").wait()
		if got.code != 1 || !strings.Contains(got.stderr, "gone: nothing was recorded") || !strings.Contains(got.stderr, `gw1: no record matches "b"`) {
			t.Errorf("the recorder ended with %v", got)
		}
		for name, key := range map[string]string{"gw1": "a", "gw2": "b"} {
			got := startProgram(t, "call", "--fleet", fleet, "--recordings", dir, "get_record", key, "at=1s", "endpoint="+name).wait()
			if gjson.Get(got.stdout, "steps.0.result").Str != name {
				t.Errorf("%s gives %v", name, got)
			}
		}
		if got := askRecording(t, dir, "snapshot"); !strings.Contains(got.Get("error.hint").Str, "gw1, gw2") {
			t.Errorf("the fleet's folder gives %s", got.Raw)
		}
	})
}

func TestOfTwoServersOneRecordsAndTheOtherTakesOver(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		dir, endpoint := t.TempDir(), counting(t, 100*time.Millisecond).Endpoint()
		first := startProgram(t, "--connect", endpoint, "--recordings", dir, "--record", "#")
		time.Sleep(3 * time.Second)
		startProgram(t, "--connect", endpoint, "--recordings", dir, "--record", "#")
		time.Sleep(3 * time.Second)
		if len(recordedFiles(dir)) != 1 {
			t.Errorf("the files are %v", recordedFiles(dir))
		}
		// The unit in examples/ is restarted after any code but 2.
		if got := startProgram(t, "record", "--connect", endpoint, "--to", dir).wait(); got.code != 1 || !strings.Contains(got.stderr, "another aimpipe records") {
			t.Errorf("a third gives %v", got)
		}
		first.stop()
		awaitRecorded(t, dir, "count", 10)
		numbers := regexp.MustCompile(`\d+`).FindAllString(askRecording(t, dir, "history", "count", "since=1h").Get("result.values.#.n").Raw, -1)
		if len(numbers) < 60 || len(slices.Compact(numbers)) != len(numbers) {
			t.Errorf("the values are %v", numbers)
		}
	})
}

func TestWhatARecordingLacksComesFromPersistence(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		plant, dir := rig.Sim.Plant(t, rig.PlantOptions{Rows: 500}), t.TempDir()
		for range 2 {
			startProgram(t, "record", "--connect", plant.Unix, "--to", dir, "--seconds", "2.02", "steady.ring").wait()
			time.Sleep(1010 * time.Millisecond) // Only the instance has these twenty values.
		}
		got := startProgram(t, "call", "--connect", plant.Unix, "--recordings", dir, "history", "steady.ring", "since=1h", "limit=100000").wait()
		step := gjson.Get(got.stdout, "steps.0")
		numbers := step.Get("result.values.#.n").Array()
		for i, n := range numbers {
			if n.Int() != int64(i+1) {
				t.Fatalf("value %d is %s, with the note %s", i+1, n.Raw, step.Get("note"))
			}
		}
		if len(numbers) < 620 || strings.Contains(step.Get("note").Str, "gap") {
			t.Errorf("got %d values with the note %s", len(numbers), step.Get("note"))
		}
	})
}

func TestAnotherInstancesPastIsNeverGiven(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		dir := t.TempDir()
		call := func(endpoint string, args ...string) gjson.Result {
			return gjson.Get(startProgram(t, append([]string{"call", "--connect", endpoint, "--recordings", dir}, args...)...).wait().stdout, "steps.0")
		}
		a, b := counting(t, time.Second).Endpoint(), counting(t, time.Second).Endpoint()
		startProgram(t, "record", "--connect", a, "--to", dir, "--seconds", "10.5").wait()
		for _, args := range [][]string{{"history", "count", "since=1h"}, {"get_record", "count", "at=5s"}} {
			if got := call(b, args...); !got.Get("error").Exists() {
				t.Errorf("of an instance that was never recorded, %s gives %s", args[0], got.Raw)
			}
		}
		startProgram(t, "record", "--connect", b, "--to", dir, "--seconds", "3").wait()
		for endpoint, want := range map[string]int64{a: 10, b: 3} {
			if got := call(endpoint, "history", "count", "since=1h"); got.Get("result.count").Int() != want {
				t.Errorf("history gives %s, want %d values", got.Raw, want)
			}
		}
	})
}

func TestRecordFailsIfTheInstanceNeverAnswers(t *testing.T) {
	rig.InMemory(t, func(t *testing.T) {
		hung := counting(t, time.Second)
		defer hung.Pause()()
		for _, seconds := range []string{"0.3", "20"} {
			got := startProgram(t, "record", "--connect", hung.Endpoint(), "--to", t.TempDir(), "--seconds", seconds).wait()
			if got.code != 1 || !strings.Contains(got.stderr, "nothing was recorded") {
				t.Errorf("after %s s it ends with %v", seconds, got)
			}
		}
	})
}

func TestRecordRefusesWhatItCannotDo(t *testing.T) {
	t.Chdir(t.TempDir())
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]string{
		"record --demo":                          "add --to DIR",
		"record --to d":                          "no instance was found",
		"record --demo --to d sensor.tmp":        `did you mean "sensor.temp"`,
		"record --demo --to d cmd.inbox":         "is a mailbox",
		"record --demo --to d --keep 5":          "a size of 1.0 MiB or more",
		"record --demo --to d --seconds -1":      "--seconds cannot be -1",
		"record --demo --to " + file + "/d":      "cannot record into",
		"record --connect file://d --to e":       "is a recording",
		"--demo --record #":                      "add --recordings DIR",
		"--demo --public --recordings d":         "a public server serves no recording",
		"--public --connect file://d":            "a public server serves no recording",
		"call --demo list_records --record a.b":  "--record is only for",
		"tail --demo":                            "needs a record's key",
		"tail --demo sensor.temp --where n>":     "--where: ",
		"tail --demo sensor.temp --format junit": "--format cannot be",
	} {
		if got := runProgram(t, "", strings.Fields(args)...); got.code != 2 || !strings.Contains(got.stderr, want) {
			t.Errorf("%s gives %v, want %q", args, got, want)
		}
	}
}
