//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/rig"
)

// running is a program in the background. Its outputs can be read while it runs.
type running struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr string // the files' paths
}

func background(t testing.TB, c *exec.Cmd) running {
	t.Helper()
	r := running{c, t, filepath.Join(c.Dir, "stdout"), filepath.Join(c.Dir, "stderr")}
	stdout, err := os.Create(r.stdout)
	if err != nil {
		t.Fatal(err)
	}
	defer stdout.Close()
	stderr, err := os.Create(r.stderr)
	if err != nil {
		t.Fatal(err)
	}
	defer stderr.Close()
	c.Stdout, c.Stderr = stdout, stderr
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Wait() }) // the test's context has killed it
	return r
}

func (r running) await(path, text string) {
	r.t.Helper()
	eventually(r.t, "the output has "+text, func() bool { return strings.Contains(readFile(r.t, path), text) })
}

func (r running) stop(signal syscall.Signal) outcome {
	_ = r.Process.Signal(signal) // it may have ended, which its code shows
	_ = r.Wait()
	return outcome{r.ProcessState.ExitCode(), readFile(r.t, r.stdout), readFile(r.t, r.stderr)}
}

// ask runs one op on a recording, and returns its step.
func ask(t testing.TB, path string, args ...string) gjson.Result {
	t.Helper()
	return gjson.Get(finish(t, command(t, append([]string{"call", "--connect", "file://" + path}, args...)...), "").stdout, "steps.0")
}

// awaitRecorded waits until that many more values of a record are on the disk.
func awaitRecorded(t testing.TB, dir, key string, count int) {
	t.Helper()
	since := "since=" + time.Now().Format(time.RFC3339Nano)
	eventually(t, "values of "+key+" are recorded", func() bool {
		time.Sleep(200 * time.Millisecond)
		return ask(t, dir, "history", key, since).Get("result.count").Int() >= int64(count)
	})
}

func recordedFiles(t testing.TB, dir string) []string {
	paths, err := filepath.Glob(filepath.Join(dir, "*.mcap"))
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

func TestTheFilesAloneTellWhatHappenedAtNight(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, kind rig.Kind) {
		plant, dir := kind.Plant(t, rig.PlantOptions{NoCounters: true, NoPersistence: true}), t.TempDir()
		recorder := background(t, command(t, "record", "--connect", plant.Unix, "--to", dir))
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
		recorder.await(recorder.stderr, "waiting for the instance")
		time.Sleep(3 * time.Second) // an outage that is long beside the records' periods
		plant.StartPublisher("boiler.temp")
		plant.Restart()
		back := time.Now()
		awaitRecorded(t, dir, "boiler.temp", 20)
		if got := recorder.stop(syscall.SIGTERM); got.code != 0 || !strings.Contains(got.stderr, "jobs.mailbox is left out") {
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
		content := gjson.Get(finish(t, command(t, "--workspace", laptop), request).stdout, "result.content")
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
			"steps.0.note":                "a gap in the recording from",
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

// killOften kills recorders at random moments, some of them side by side, and checks every file
// after each kill. It returns the longest time before a kill that is not on the disk.
func killOften(t testing.TB, endpoint string, recorders, kills int) (worst time.Duration) {
	var mu sync.Mutex
	var all sync.WaitGroup
	exact := ask(t, recordBriefly(t, "--connect", endpoint, "data.wide"), "get_record", "data.wide").Get("result").Raw
	if !strings.Contains(exact, "9007199254740993") {
		t.Fatalf("data.wide is recorded as %s", exact)
	}
	for seed := range recorders {
		dir, random, checked := t.TempDir(), rand.New(rand.NewPCG(uint64(seed), 9)), map[string]bool{}
		all.Go(func() {
			for range kills {
				recorder := background(t, command(t, "record", "--connect", endpoint, "--to", dir, "--keep", "1MiB", "bench.fast", "data.wide"))
				started := time.Now()
				time.Sleep(time.Duration(random.Int64N(int64(3500 * time.Millisecond))))
				killed := time.Now()
				recorder.stop(syscall.SIGKILL)
				last := started
				for _, path := range recordedFiles(t, dir) {
					if !checked[path] {
						checked[path], last = true, slices.MaxFunc([]time.Time{last, checkKilled(t, path, exact)}, time.Time.Compare)
					}
				}
				mu.Lock()
				worst = max(worst, killed.Sub(last))
				mu.Unlock()
			}
		})
	}
	all.Wait()
	return worst
}

// checkKilled wants a file to open, and its values to count up unless a loss is noted. It returns the time of the last.
func checkKilled(t testing.TB, path, exact string) time.Time {
	got := finish(t, command(t, "run", "--connect", "file://"+path, "-"), `{"continueOnError":true,"steps":[{"op":"list_records"},
		{"op":"get_record","params":{"record_name":"data.wide"}},
		{"op":"history","params":{"record_name":"bench.fast","since":"1h","limit":1000000,"timed":true}}]}`)
	steps := gjson.Get(got.stdout, "steps").Array()
	if len(steps) != 3 || !steps[0].Get("result").IsArray() || strings.Contains(got.stdout, "cannot be read") {
		t.Errorf("%s gives %.600v", path, got)
		return time.Time{}
	}
	if wide := steps[1].Get("result"); wide.Exists() && wide.Raw != exact {
		t.Errorf("%s has %s, want %s", path, wide.Raw, exact)
	}
	var last gjson.Result
	for row := range steps[2].Get("result.values").Values() {
		if last.Exists() && row.Get("value.n").Int() != last.Get("value.n").Int()+1 && !strings.Contains(steps[2].Get("note").Str, "values lost") {
			t.Errorf("in %s, %s follows %s", path, row.Raw, last.Raw)
		}
		last = row
	}
	return last.Get("at").Time()
}

func recordBriefly(t testing.TB, args ...string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	recorder := background(t, command(t, append([]string{"record", "--to", dir}, args...)...))
	eventually(t, "something is recorded", func() bool {
		time.Sleep(200 * time.Millisecond)
		return len(ask(t, dir, "snapshot").Get("result").Map()) > 0
	})
	if got := recorder.stop(syscall.SIGINT); got.code != 0 {
		t.Fatalf("the recorder ended with %v", got)
	}
	return dir
}

func simulated(t testing.TB, options aimxtest.Options) *aimxtest.Server {
	return aimxtest.Peer{Name: "sim", Wire: "3.0", Transport: "unix"}.Start(t, options)
}

// The benchmark of the same kills 200 times, and holds the loss to two seconds.
func TestEveryFileOpensAfterAKill(t *testing.T) {
	t.Parallel()
	killOften(t, simulated(t, aimxtest.Options{FastRate: 2000}).Endpoint, 3, 4)
}

func TestAFullDiskPausesTheRecordingAndLeavesAGap(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// Its values do not compress, so they fill the file at a pace at which a busy machine loses none.
	noisy := sim.Record{Key: "noisy", Buffer: sim.Ring, Capacity: 1024, Source: &sim.Source{Period: 25 * time.Millisecond,
		Value: func(n int, _ time.Time) json.RawMessage {
			noise := make([]byte, 200)
			_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8)}).Read(noise) // it cannot fail
			return fmt.Appendf(nil, `{"n":%d,"noise":"%x"}`, n, noise)
		}}}
	c := command(t, "record", "--connect", aimxtest.Sim(t, sim.Config{Records: []sim.Record{noisy}}).Endpoint(), "--to", dir)
	c.Path, c.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 64 && exec "$@"`, "sh"}, c.Args...)
	recorder := background(t, c)
	recorder.await(recorder.stderr, "the recording is paused: file too large")
	recorder.await(recorder.stderr, "the recording goes on")
	awaitRecorded(t, dir, "noisy", 1)
	recorder.stop(syscall.SIGTERM)
	if got := ask(t, dir, "stats", "record_name=noisy", "since=1h"); !regexp.MustCompile(`in the recording.* from \S+ to \S+ \(the recording was paused: file too large`).MatchString(got.Get("note").Str) {
		t.Errorf("stats gives %s", got.Raw)
	}
}

func TestRecordingHarmsNoBoard(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, kind rig.Kind) {
		board, dir := kind.Board(t, rig.BoardOptions{Counters: true}), t.TempDir()
		recorder := background(t, command(t, "record", "--connect", board.Endpoint, "--to", dir))
		awaitRecorded(t, dir, "counter", 5)
		board.Reset()
		awaitRecorded(t, dir, "counter", 5)
		got, view := recorder.stop(syscall.SIGTERM), board.Settled()
		if got.code != 0 || view.Panicked || view.BytesLost > 0 {
			t.Errorf("the recorder ended with %v, and the board saw %+v", got, view)
		}
		if list := ask(t, dir, "list_records"); len(list.Get("result").Array()) != 8 || !list.Get(`result.#(record_key=="counter").last_at`).Exists() {
			t.Errorf("the list is %s", list.Raw)
		}
		if slotless := ask(t, dir, "get_record", "ring.full"); !strings.Contains(slotless.Get("error.message").Str, "reader slot") || !strings.Contains(got.stderr, "ring.full") {
			t.Errorf("a ring without a free slot gives %s, and the recorder said %s", slotless.Raw, got.stderr)
		}
		if history := ask(t, dir, "history", "counter", "since=1h"); !strings.Contains(history.Get("note").Str, " in the recording") {
			t.Errorf("the reset left no gap: %s", history.Raw)
		}
	})
}

func TestAFleetIsRecordedMemberByMember(t *testing.T) {
	t.Parallel()
	dir, fleet := t.TempDir(), filepath.Join(t.TempDir(), "fleet.toml")
	member := func(name, key string) string {
		return fmt.Sprintf("[[instances]]\nname = %q\nendpoint = %q\n", name,
			aimxtest.Sim(t, sim.Config{Records: []sim.Record{{Key: key, Initial: []byte(`"` + name + `"`)}}}).Endpoint())
	}
	if err := os.WriteFile(fleet, []byte(member("gw1", "a")+member("gw2", "b")+"[[instances]]\nname = 'gone'\nendpoint = 'gone.sock'\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	recorder := background(t, command(t, "record", "--fleet", fleet, "--to", dir, "a", "b"))
	for name, key := range map[string]string{"gw1": "a", "gw2": "b"} {
		eventually(t, name+" is recorded", func() bool {
			got := finish(t, command(t, "call", "--fleet", fleet, "--recordings", dir, "get_record", key, "at=now", "endpoint="+name), "")
			return gjson.Get(got.stdout, "steps.0.result").Str == name
		})
	}
	if got := recorder.stop(syscall.SIGTERM); got.code != 1 || !strings.Contains(got.stderr, "gone: nothing was recorded") || !strings.Contains(got.stderr, `gw1: no record matches "b"`) {
		t.Errorf("the recorder ended with %v", got)
	}
	if got := ask(t, dir, "snapshot"); !strings.Contains(got.Get("error.hint").Str, "gw1, gw2") {
		t.Errorf("the fleet's folder gives %s", got.Raw)
	}
}

func TestOfTwoServersOneRecordsAndBothRead(t *testing.T) {
	t.Parallel()
	dir, instance := t.TempDir(), simulated(t, aimxtest.Options{NoPersistence: true})
	start := func() mcpClient {
		return connect(t, binary(t), nil, "--connect", instance.Endpoint, "--discover-dir", dir, "--recordings", dir, "--record", "sensor.*")
	}
	first := start()
	awaitRecorded(t, dir, "sensor.temp", 1)
	second := start()
	awaitRecorded(t, dir, "sensor.temp", 5)
	const history = `{"budget":20000,"steps":[{"op":"history","params":{"record_name":"sensor.temp","since":"1h"},"select":"n"}]}`
	for _, server := range []mcpClient{first, second} {
		step := server.call("inspect", history).Get("steps.0")
		numbers := regexp.MustCompile(`\d+`).FindAllString(step.Get("result.values").Raw, -1)
		if len(numbers) < 5 || len(slices.Compact(numbers)) != len(numbers) || !strings.Contains(step.Get("note").Str, "from the recording "+dir) || len(recordedFiles(t, dir)) != 1 {
			t.Errorf("a server reads %s from %v", step.Raw, recordedFiles(t, dir))
		}
	}
	if got := finish(t, command(t, "record", "--connect", instance.Endpoint, "--to", dir), ""); got.code != 2 || !strings.Contains(got.stderr, "another aimpipe records") {
		t.Errorf("a third gives %v", got)
	}
	_ = first.Close()
	awaitRecorded(t, dir, "sensor.temp", 1)
	instance.Stop()
	if step := second.call("inspect", `{"steps":[{"op":"stats","params":{"record_name":"sensor.*","since":"1h","field":"n"}}]}`); !strings.Contains(step.Raw, "sensor.temp_f") {
		t.Errorf("without the instance the answer is %s", step.Raw)
	}
}

func TestWhatARecordingLacksComesFromPersistence(t *testing.T) {
	t.Parallel()
	plant, dir := rig.Sim.Plant(t, rig.PlantOptions{Rows: 500}), t.TempDir()
	for range 2 {
		recorder := background(t, command(t, "record", "--connect", plant.Unix, "--to", dir, "steady.ring"))
		awaitRecorded(t, dir, "steady.ring", 20)
		recorder.stop(syscall.SIGTERM)
		time.Sleep(time.Second) // twenty values that only the instance has
	}
	got := finish(t, command(t, "call", "--connect", plant.Unix, "--recordings", dir, "history", "steady.ring", "since=1h", "limit=100000"), "")
	step, seen := gjson.Get(got.stdout, "steps.0"), map[int64]bool{}
	numbers := step.Get("result.values.#.n").Array()
	for _, n := range numbers {
		seen[n.Int()] = true
	}
	// On a busy machine the two stamps of a value differ by several periods. A whole pause or run is more.
	const skew = 15
	if len(seen) < 560 || numbers[len(numbers)-1].Int()-int64(len(seen)) > skew || len(numbers)-len(seen) > skew ||
		!strings.Contains(step.Get("note").Str, "persistence; where the two meet, values can be missing or repeated") || strings.Contains(step.Get("note").Str, "gap") {
		t.Errorf("got %d values, %d of them different, with the note %s", len(numbers), len(seen), step.Get("note"))
	}
}

func TestAnotherInstancesPastIsNeverGivenWithoutANote(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var endpoint string
	var ends []string
	for range 2 {
		endpoint = simulated(t, aimxtest.Options{NoPersistence: true}).Endpoint
		recorder := background(t, command(t, "record", "--connect", endpoint, "--to", dir, "sensor.temp"))
		awaitRecorded(t, dir, "sensor.temp", 1)
		recorder.stop(syscall.SIGTERM)
		ends = append(ends, time.Now().Format(time.RFC3339Nano))
	}
	for i, end := range ends {
		for _, op := range [][]string{{"get_record", "sensor.temp"}, {"diagnose"}} {
			got := finish(t, command(t, slices.Concat([]string{"call", "--connect", endpoint, "--recordings", dir}, op, []string{"at=" + end})...), "")
			if isOthers := i == 0; strings.Contains(got.stdout, "another instance's past") != isOthers {
				t.Errorf("%s at the end of run %d gives %v", op[0], i, got)
			}
		}
	}
}

func TestRecordFailsIfTheInstanceNeverAnswers(t *testing.T) {
	t.Parallel()
	hung, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer hung.Close()
	got := finish(t, command(t, "record", "--connect", "tcp://"+hung.Addr().String(), "--to", t.TempDir(), "--seconds", "0.3"), "")
	if got.code != 1 || !strings.Contains(got.stderr, "nothing was recorded") {
		t.Errorf("it ends with %v", got)
	}
}

func TestRecordRefusesWhatItCannotDo(t *testing.T) {
	t.Parallel()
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
		if got := finish(t, command(t, strings.Fields(args)...), ""); got.code != 2 || !strings.Contains(got.stderr, want) {
			t.Errorf("%s gives %v, want %q", args, got, want)
		}
	}
}

func TestRecordShowsItsProgressOnATerminal(t *testing.T) {
	t.Parallel()
	screen := onTerminal(t, "record", "--demo", "--to", "d", "--seconds", "3", "sensor.*")
	if !regexp.MustCompile(`2 records: \d+ values in \ds \(0 lost, 0 gaps\); [\d.]+ \w*B *\r`).MatchString(screen) || !strings.Contains(screen, "aimpipe: recorded ") {
		t.Errorf("the screen shows %q", screen)
	}
}
