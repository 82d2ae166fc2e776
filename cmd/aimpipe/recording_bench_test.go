//go:build aimdb && unix

package main

import (
	"bufio"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/aimxtest"
	"aimpipe/internal/recording"
	"aimpipe/internal/rig"
	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
)

// docs/performance.md gives these figures.

func startApplication(b *testing.B, flags ...string) (socket string) {
	program, err := rig.Application("aimdb-app-v2")
	if err != nil {
		b.Fatal(err)
	}
	socket = filepath.Join(aimxtest.Dir(b), "app.sock")
	app, err := rig.StartProcess(program, append(flags, "--socket", socket, "--scenario", "healthy", "--no-persistence")...)
	if err == nil {
		_, err = app.ReadLine()
	}
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = app.Close() })
	return socket
}

func BenchmarkRecordingARealInstance(b *testing.B) {
	const length = 30 * time.Second
	for _, c := range []struct{ name, flag, pattern string }{
		{"20000_a_second", "--fast-rate=20000", "bench.fast"},
		{"500_records_at_10_Hz", "--many=500", "many.*"},
	} {
		b.Run(c.name, func(b *testing.B) {
			socket := startApplication(b, c.flag)
			dropped := func() (sum float64) {
				list := gjson.Get(finish(b, command(b, "call", "--connect", socket, "list_records"), "").stdout, "steps.0.result")
				for count := range list.Get(`#(record_key%"` + c.pattern + `")#.dropped_count`).Values() {
					sum += count.Float()
				}
				return sum
			}
			for b.Loop() {
				dir, before := b.TempDir(), dropped()
				recorder := background(b, command(b, "record", "--connect", socket, "--to", dir, c.pattern))
				time.Sleep(length / 3)
				early := residentMB(b, recorder.Process.Pid)
				time.Sleep(length * 2 / 3)
				late := residentMB(b, recorder.Process.Pid)
				recorder.stop(syscall.SIGTERM)
				values, missing, lines := countRecorded(b, dir)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(values/length.Seconds(), "values/s")
				b.ReportMetric(missing, "missing")
				b.ReportMetric(dropped()-before, "drops-added")
				b.ReportMetric(early, "MB-at-10s")
				b.ReportMetric(late, "MB-at-30s")
				b.ReportMetric(100*(recorder.ProcessState.UserTime()+recorder.ProcessState.SystemTime()).Seconds()/length.Seconds(), "%cpu")
				b.ReportMetric(sizeOfFiles(b, dir)/values, "bytes/value")
				b.ReportMetric(sizeOfFiles(b, dir)/lines, "of-JSON-Lines")
			}
		})
	}
}

func sizeOfFiles(b *testing.B, dir string) (size float64) {
	for _, path := range recordedFiles(b, dir) {
		size += float64(len(readFile(b, path)))
	}
	return size
}

// countRecorded goes by each value's n. lines is the size of the values as tail prints them.
func countRecorded(b *testing.B, dir string) (values, missing, lines float64) {
	r, err := recording.Open(context.Background(), dir, nil)
	if err != nil {
		b.Fatal(err)
	}
	defer r.Close()
	first, last := map[string]float64{}, map[string]float64{}
	for e, err := range r.Read(context.Background(), sample.Query{}) {
		if err != nil {
			b.Fatal(err)
		}
		if e.Gap != nil {
			continue
		}
		n := gjson.GetBytes(e.Data, "n").Float()
		if first[e.Key] == 0 {
			first[e.Key] = n
		}
		last[e.Key] = n
		values++
		lines += float64(len(jsonLine(e.Key, e.At, e.Data)))
	}
	for key := range first {
		missing += last[key] - first[key] + 1
	}
	return values, missing - values, lines
}

func jsonLine(key string, at time.Time, data []byte) string {
	return fmt.Sprintf(`{"at":"%s","record_key":"%s","value":%s}`+"\n", timespec.Format(at, nil), key, data)
}

// killOften kills recorders at random moments, some of them side by side, and checks every file
// after each kill. It returns the longest time before a kill that is not on the disk.
func killOften(t testing.TB, endpoint string, recorders, kills int) (worst time.Duration) {
	var mu sync.Mutex
	var all sync.WaitGroup
	exact := exactWideValue(t, endpoint)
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

func BenchmarkKillingTheRecorder200Times(b *testing.B) {
	socket := startApplication(b, "--fast-rate=2000")
	for b.Loop() {
		worst := killOften(b, socket, 5, 40)
		if worst > 2*time.Second {
			b.Errorf("the last %s before a kill are missing", worst)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(worst.Seconds(), "most-s-missing")
	}
}

// generate records ten values a second of each of some records, and writes them to lines too, if that is not nil.
func generate(b *testing.B, records int, length time.Duration, lines *bufio.Writer) (dir string) {
	dir = b.TempDir()
	folder, err := recording.Lock(dir, 1<<30)
	if err != nil {
		b.Fatal(err)
	}
	defer folder.Close()
	w, random, start := folder.Writer("", "unix:///plant.sock"), rand.New(rand.NewPCG(1, 2)), time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	keys := make([]string, records)
	for i := range keys {
		keys[i] = fmt.Sprint("sensor.", i)
	}
	for n := range int(length / (100 * time.Millisecond)) {
		at := start.Add(time.Duration(n) * 100 * time.Millisecond)
		if n == 0 {
			w.Describe(at, recording.Instance{Recorded: keys})
		}
		for _, key := range keys {
			data := fmt.Appendf(nil, `{"n":%d,"celsius":%.2f,"status":"ok"}`, n, 20+5*math.Sin(float64(n)/3000)+random.NormFloat64())
			w.Add(key, at, data)
			if lines != nil {
				_, _ = lines.WriteString(jsonLine(key, at, data)) // Flush reports it
			}
		}
	}
	if err := w.Close(); err != nil {
		b.Fatal(err)
	}
	return dir
}

// quickest runs a program a few times, and returns its least time in seconds and what it printed.
func quickest(b *testing.B, runs int, prepare func() *exec.Cmd) (seconds float64, printed string) {
	seconds = math.Inf(1)
	for range runs {
		c := prepare()
		start := time.Now()
		got := finish(b, c, "")
		seconds, printed = min(seconds, time.Since(start).Seconds()), got.stdout
		if got.code != 0 {
			b.Fatalf("%v gives %.500v", c.Args, got)
		}
	}
	return seconds, printed
}

const (
	jqBuckets = `reduce inputs as $row ({}; $row.value.celsius as $x | .[$row.at[:13]] |=
		{count: (.count + 1), min: (if .min and .min < $x then .min else $x end), max: (if .max > $x then .max else $x end), sum: (.sum + $x)}) | [.[]]`
	// It prints the query's own time, without Python's start.
	duckBuckets = `import duckdb, sys, time
start = time.perf_counter()
rows = duckdb.sql(f"""select time_bucket(interval 1 hour, "at"), count(*), min(value.celsius), max(value.celsius), avg(value.celsius)
	from read_ndjson('{sys.argv[1]}', columns={{'at': 'timestamp', 'value': 'struct(celsius double)'}}) group by 1 order by 1""").fetchall()
print([time.perf_counter() - start, len(rows), rows[0][3]])`
)

func BenchmarkStatsOverAMillionRecordedValues(b *testing.B) {
	path := filepath.Join(b.TempDir(), "values.jsonl")
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	lines := bufio.NewWriter(file)
	dir := generate(b, 1, 1_000_000*100*time.Millisecond, lines)
	if err := lines.Flush(); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		ours, rows := quickest(b, 3, func() *exec.Cmd {
			return command(b, "call", "--connect", "file://"+dir, "stats", "record_name=sensor.0", "field=celsius", "every=1h", "since=2026-03-01T00:00:00Z")
		})
		jq, jqRows := quickest(b, 1, func() *exec.Cmd { return exec.Command("jq", "--null-input", jqBuckets, path) })
		duck := gjson.Parse("[1e9]")
		for range 3 {
			_, printed := quickest(b, 1, func() *exec.Cmd { return exec.Command(recordingPython, "-c", duckBuckets, path) })
			if gjson.Get(printed, "0").Float() < duck.Get("0").Float() {
				duck = gjson.Parse(printed)
			}
		}
		agreed := fmt.Sprint(gjson.Get(jqRows, "#").Int(), gjson.Get(jqRows, "0.max").Float())
		if fmt.Sprint(gjson.Get(rows, "steps.0.result.#").Int(), gjson.Get(rows, "steps.0.result.0.max").Float()) != agreed ||
			fmt.Sprint(duck.Get("1").Int(), duck.Get("2").Float()) != agreed {
			b.Fatalf("jq has %s, DuckDB %s, and we have %.300s", agreed, duck.Raw, rows)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(ours, "s")
		b.ReportMetric(sizeOfFiles(b, dir)/float64(len(readFile(b, path))), "of-JSON-Lines")
		b.ReportMetric(jq/ours, "x-faster-than-jq")
		b.ReportMetric(ours/duck.Get("0").Float(), "x-DuckDB's-time")
	}
}

func BenchmarkAMinuteOfADayAndOfAnHour(b *testing.B) {
	minuteOf := func(dir, hour string) float64 {
		seconds, printed := quickest(b, 20, func() *exec.Cmd {
			return command(b, "call", "--connect", "file://"+dir, "stats", "record_name=sensor.*", "field=celsius",
				"since=2026-03-01T"+hour+":30:00Z", "to=2026-03-01T"+hour+":30:59.999Z")
		})
		if strings.Count(printed, `"count":600,`) != 5 {
			b.Fatalf("the answer is %.500s", printed)
		}
		return seconds
	}
	day, hour := generate(b, 5, 24*time.Hour, nil), generate(b, 5, time.Hour, nil)
	for b.Loop() {
		ofDay, ofHour := minuteOf(day, "11"), minuteOf(hour, "00")
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(1000*ofHour, "ms-of-an-hour")
		b.ReportMetric(ofDay/ofHour, "x-of-a-day")
	}
}
