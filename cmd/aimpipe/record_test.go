//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/recording"
	"aimpipe/internal/sample"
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

// exactWideValue returns the text of a value whose digits a careless copy would lose.
func exactWideValue(t testing.TB, endpoint string) string {
	exact := gjson.Get(finish(t, command(t, "call", "--connect", endpoint, "get_record", "data.wide"), "").stdout, "steps.0.result").Raw
	if !strings.Contains(exact, "9007199254740993") {
		t.Fatalf("data.wide is %s", exact)
	}
	return exact
}

func simulated(t testing.TB, options aimxtest.Options) *aimxtest.Server {
	return aimxtest.Peer{Name: "sim", Wire: "3.0", Transport: "unix"}.Start(t, options)
}

// Whatever could be read before a kill must be there after it. That a value can be read within two
// seconds is held on the fake clock, and by the benchmark that kills 200 times.
func TestEveryFileOpensAfterAKill(t *testing.T) {
	t.Parallel()
	endpoint, dir := simulated(t, aimxtest.Options{FastRate: 2000}).Endpoint, t.TempDir()
	exact := exactWideValue(t, endpoint)
	for round := range 4 {
		recorder := background(t, command(t, "record", "--connect", endpoint, "--to", dir, "bench.fast", "data.wide"))
		awaitRecorded(t, dir, "bench.fast", 1)
		readable := ask(t, dir, "history", "bench.fast", "since=1h", "timed=true", "limit=1").Get("result.values.0.at").Time()
		time.Sleep(time.Duration(round) * 270 * time.Millisecond)
		recorder.stop(syscall.SIGKILL)
		var last time.Time
		for _, path := range recordedFiles(t, dir) {
			last = checkKilled(t, path, exact)
		}
		if readable.IsZero() || last.Before(readable) || len(recordedFiles(t, dir)) <= round {
			t.Fatalf("after kill %d the files %v end at %s, though %s could be read before", round, recordedFiles(t, dir), last, readable)
		}
	}
}

func TestARecorderThatWasStoppedLeavesAGap(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	recorder := background(t, command(t, "record", "--connect", simulated(t, aimxtest.Options{}).Endpoint, "--to", dir, "sensor.temp"))
	awaitRecorded(t, dir, "sensor.temp", 1)
	_ = recorder.Process.Signal(syscall.SIGSTOP)
	time.Sleep(4 * time.Second)
	_ = recorder.Process.Signal(syscall.SIGCONT)
	awaitRecorded(t, dir, "sensor.temp", 50)
	recorder.stop(syscall.SIGTERM)
	r, err := recording.Open(t.Context(), dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	gaps, err := r.Gaps(t.Context(), sample.Query{})
	isTheStop := func(e sample.Event) bool {
		return e.Gap.Cause == sample.Unrecorded && strings.Contains(e.Gap.Reason, "held up") && e.Gap.To.Sub(e.Gap.From) > 3*time.Second
	}
	if !slices.ContainsFunc(gaps, isTheStop) {
		t.Errorf("the gaps are %+v (%v)", gaps, err)
	}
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
	if got := ask(t, dir, "stats", "record_name=noisy", "since=1h"); !regexp.MustCompile(`from \S+ to \S+ \(the recording was paused: file too large`).MatchString(got.Get("note").Str) {
		t.Errorf("stats gives %s", got.Raw)
	}
}

func TestRecordShowsItsProgressOnATerminal(t *testing.T) {
	t.Parallel()
	screen := onTerminal(t, "record", "--demo", "--to", "d", "--seconds", "3", "sensor.*")
	if !regexp.MustCompile(`2 records: \d+ values in \ds \(0 lost, 0 gaps\); [\d.]+ \w*B *\r`).MatchString(screen) || !strings.Contains(screen, "aimpipe: recorded ") {
		t.Errorf("the screen shows %q", screen)
	}
}
