package recording

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"aimpipe/internal/sample"
)

func TestValuesComeBackWithTheirDigits(t *testing.T) {
	t.Parallel()
	dir, texts := t.TempDir(), []string{`18446744073709551615`, `{"b":21.30,"a":3.0,"c":1e-7}`, `"<\u00e9 \"é\">"`, `null`, `[]`}
	// A record may have the name of one of our own channels.
	record(t, dir, 1<<30, func(w *Writer) {
		for _, text := range texts {
			w.Add(gapsTopic.name, night, []byte(text))
		}
	})
	got := read(t, dir, gapsTopic.name)
	if len(got.values) != len(texts) || len(got.gaps) > 0 {
		t.Fatalf("got %v", got)
	}
	for i, v := range got.values {
		if string(v.Data) != texts[i] || !v.At.Equal(night) {
			t.Errorf("%s came back as %s at %s", texts[i], v.Data, v.At)
		}
	}
	if info, _ := os.Stat(filesIn(t, dir)[0]); info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the file has the mode %s", info.Mode())
	}
}

func TestRotationLosesNothingAndASpanIsExact(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	record(t, dir, 4<<20, func(w *Writer) { count(w, "a", 1, 50_000) })
	if files := filesIn(t, dir); len(files) < 3 || strings.Contains(fmt.Sprint(files), openEnd+extension) {
		t.Fatalf("the files are %v", files)
	}
	read(t, dir).wantClean(t, "1-50000")
	readSpan(t, dir, after(100), after(400)).wantClean(t, "10000-40000")
	readSpan(t, dir, after(600), after(700)).wantClean(t, "")
}

func sizeOf(paths ...string) (size int64) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
	}
	return size
}

func TestOnlyItsOwnOldestFilesAreRemoved(t *testing.T) {
	t.Parallel()
	const keep = 1 << 20
	dir, elsewhere := t.TempDir(), t.TempDir()
	record(t, dir, keep, func(w *Writer) { count(w, "a", 1000, 2000) })
	record(t, elsewhere, keep, func(w *Writer) { count(w, "b", 1, 10) })
	first, foreign := filesIn(t, dir)[0], filesIn(t, elsewhere)[0]
	others := map[string][]byte{
		"incident.mcap":        contents(t, first),
		filepath.Base(foreign): contents(t, foreign),
		"20200101T000000.000Z_20200101T010000.000Z.mcap": contents(t, first),
		"20200102T000000.000Z_open.mcap":                 []byte("notes"),
		filepath.Join("saved", filepath.Base(first)):     contents(t, first),
	}
	check(t, os.Mkdir(filepath.Join(dir, "saved"), 0o700))
	for name, data := range others {
		check(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	record(t, dir, keep, func(w *Writer) {
		for n := 3000; n < 150_000; n += 1000 {
			count(w, "a", n, n+999)
			if size := w.folder.Size(); size > keep {
				t.Fatalf("the files take %d bytes", size)
			}
		}
	})
	for name := range others {
		check(t, os.Remove(filepath.Join(dir, name)))
	}
	if size := sizeOf(filesIn(t, dir)...); size > keep || size < keep/2 || sizeOf(first) > 0 {
		t.Errorf("the files take %d bytes: %v", size, filesIn(t, dir))
	}
	if got := read(t, dir); !strings.HasSuffix(got.runs(), "-149999") || strings.Contains(got.runs(), " ") {
		t.Errorf("what is left is %s", got.runs())
	}
}

func TestAFileCanBeReadAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	record(t, dir, 4<<20, func(w *Writer) {
		w.Describe(night, Instance{Recorded: []string{"a", "setting"}, Counted: true})
		w.Count(night, []byte(`[{"record_key":"a"}]`))
		w.Add("setting", night, []byte(`{"limit":7}`))
		count(w, "a", 1, 30_000)
	})
	files := filesIn(t, dir)
	r, err := Open(t.Context(), fileOf(t, contents(t, files[len(files)-1])), failOnNote(t))
	check(t, err)
	defer r.Close()
	setting, _, _ := r.Last(t.Context(), "setting", time.Time{})
	counters, _, _ := r.Counters(t.Context(), time.Time{})
	instance, _ := r.Instance(t.Context(), time.Time{})
	if !r.Start().After(night) || string(setting.Data) != `{"limit":7}` || !setting.At.Equal(night) || counters.Data == nil || !instance.Counted {
		t.Errorf("from %s it has %+v, %s and %+v", r.Start(), setting, counters.Data, instance)
	}
	read(t, dir, "setting").wantClean(t, "0-0") // what a file repeats is no new value
}

func TestGapsAreFoundFromAnySpanThatTheyTouch(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	record(t, dir, 1<<30, func(w *Writer) {
		count(w, "a", 0, 100)
		w.Miss("a", after(1), 3, "overrun")
		w.Miss("a", after(1), 4, "overrun")
		w.putLosses()
		w.Break("b", after(2), "cut")
		for second := 2; second < 200; second++ {
			count(w, "a", second*100, second*100+99)
			w.putOutages()
		}
		w.Resume("b", after(200))
		count(w, "a", 20_000, 30_000)
	})
	record(t, dir, 1<<30, func(w *Writer) { count(w, "a", 40_000, 40_100) })
	for _, c := range []struct {
		from, to float64
		key      string
		want     string
	}{
		{0, 500, "a", "1-1 7 missed overrun;300-400 unrecorded no recorder was running;"},
		{0, 250, "b", "2-200 unfollowed cut;"},
		{50, 51, "b", "50-51 unfollowed cut;"},
		{201, 300, "b", ""},
		{320, 330, "b", "320-330 unrecorded no recorder was running;"},
		{400, 500, "a", ""},
	} {
		got := ""
		for _, g := range readSpan(t, dir, after(c.from), after(c.to), c.key).gaps {
			words := fmt.Sprint(g.From.Sub(night).Seconds(), "-", g.To.Sub(night).Seconds(), " ", g.Lost, " ", g.Cause, " ", g.Reason, ";")
			got += strings.Join(strings.Fields(strings.Replace(words, " 0 ", " ", 1)), " ")
		}
		if got != c.want {
			t.Errorf("%s from %v to %v has the gaps %q, want %q", c.key, c.from, c.to, got, c.want)
		}
	}
}

func TestTheTimeInWhichARecordWasLeftOutIsAGap(t *testing.T) {
	t.Parallel()
	const hour = 3600
	dir := t.TempDir()
	record(t, dir, 1<<30, func(w *Writer) {
		for phase, keys := range [][]string{{"a", "pump", "quiet"}, {"a", "quiet"}, {"a", "pump", "quiet"}} {
			start := float64(3 * hour * phase)
			w.Describe(after(start), Instance{Recorded: keys})
			if phase != 1 {
				w.Add("pump", after(start), []byte("true"))
			}
			for second := 0.0; second < 3*hour; second += 600 {
				w.Add("a", after(start+second), []byte("1"))
			}
		}
	})
	gaps := read(t, dir, "a", "pump", "quiet").gaps
	if len(gaps) != 1 || gaps[0].Cause != sample.Unfollowed || !gaps[0].From.Equal(after(3*hour)) || !gaps[0].To.Equal(after(6*hour)) {
		t.Errorf("the gaps are %v", gaps)
	}
	readSpan(t, dir, after(6*hour), time.Time{}, "pump").wantClean(t, "0-0")
}

// live is a writer on the real clock, which can be made to step.
type live struct {
	*Writer
	skew time.Duration
	n    int
}

func startLive(t *testing.T, dir string, skew time.Duration) *live {
	folder, err := Lock(dir, 1<<30)
	check(t, err)
	t.Cleanup(folder.Close)
	l := &live{skew: skew}
	l.Writer = folder.writer("", "unix:///plant.sock", func(now time.Time) int64 { return now.Add(l.skew).UnixNano() })
	return l
}

// second adds a value and flushes.
func (l *live) second() error {
	time.Sleep(2 * time.Millisecond)
	l.n++
	l.Add("a", time.Now(), fmt.Appendf(nil, `{"n":%d}`, l.n))
	return l.Flush()
}

func (l *live) stop(t *testing.T) {
	check(t, l.Close())
	l.folder.Close()
}

func TestAClockThatStepsHidesAndReordersNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	l := startLive(t, dir, 0)
	for _, l.skew = range []time.Duration{0, -time.Hour, -time.Hour, 0, time.Hour, time.Hour} {
		check(t, l.second())
	}
	l.stop(t)
	// A gateway without a battery starts in 1970.
	l = startLive(t, dir, -time.Since(time.Unix(10, 0)))
	l.n = 6
	check(t, l.second())
	l.stop(t)
	got := read(t, dir)
	if got.runs() != "1-7" || !got.says("the clock stepped forward by 1h0m0s") || !got.says("clock had stepped back") {
		t.Errorf("got %s with %v and %v", got.runs(), got.gaps, got.notes)
	}
	if late := time.Until(got.values[5].At); late < 59*time.Minute || late > time.Hour {
		t.Errorf("after the step forward a value is %s ahead", late)
	}
}

func TestAClockThatSteppedBackIsCaughtUpWith(t *testing.T) {
	t.Parallel()
	c := newClock(time.Time.UnixNano, time.Now().Add(time.Second).UnixNano())
	c.anchor, c.reading = c.anchor.Add(-time.Minute), c.reading-int64(time.Minute)
	if c.adjust(); c.ahead != 0 {
		t.Errorf("after a minute it is %d ns ahead", c.ahead)
	}
}

func TestAFailedWritePausesAndLeavesAGap(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "plant")
	l := startLive(t, dir, 0)
	check(t, l.second())
	read(t, dir).wantClean(t, "1-1") // while it is being written
	writable := l.dir
	l.dir = filepath.Join(filesIn(t, dir)[0], "no room")
	check(t, l.out.handle.Close())
	for range 3 {
		if l.second() == nil {
			t.Fatal("it is not paused")
		}
	}
	l.dir = writable
	check(t, l.second())
	check(t, l.second())
	l.stop(t)
	if got := read(t, dir); got.runs() != "1-1 6-6" || len(got.gaps) != 1 || !got.says("the recording was paused") || len(filesIn(t, dir)) != 2 {
		t.Errorf("got %s with %v in %v", got.runs(), got.gaps, filesIn(t, dir))
	}
}

func TestRecordingGoesOnAfterItsFolderIsCleared(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be removed")
	}
	t.Parallel()
	dir := t.TempDir()
	l := startLive(t, dir, 0)
	check(t, l.second())
	l.folder.packer.Wait()
	check(t, os.RemoveAll(dir))
	if err := l.second(); err == nil || !strings.Contains(err.Error(), "removed") {
		t.Errorf("the flush gives %v", err)
	}
	check(t, l.second())
	check(t, l.second())
	l.stop(t)
	read(t, dir).wantClean(t, "4-4")
}

func TestOnlyOneRecordsIntoAFolderThatWasCleared(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be removed")
	}
	t.Parallel()
	dir := t.TempDir()
	first := startLive(t, dir, 0)
	check(t, first.second())
	first.folder.packer.Wait()
	check(t, os.RemoveAll(dir))
	second := startLive(t, dir, 0)
	check(t, second.second())
	_ = first.second() // it finds its file gone
	if err := first.second(); !errors.Is(err, ErrBusy) {
		t.Errorf("beside the second, the first gets %v", err)
	}
	second.stop(t)
	check(t, first.second())
	first.stop(t)
	if files := filesIn(t, dir); len(files) != 2 || first.folder.id != second.folder.id {
		t.Errorf("the first has not taken over %v", files)
	}
}

func TestAMembersFilesAreCountedByTheNextRun(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	folder, err := Lock(dir, 1<<30)
	check(t, err)
	w := folder.Writer("gw1", "unix:///gw1.sock")
	count(w, "a", 1, 10)
	check(t, w.Close())
	folder.Close()
	folder, err = Lock(dir, 1<<30)
	check(t, err)
	defer folder.Close()
	if size := sizeOf(filesIn(t, filepath.Join(dir, "gw1"))...); size == 0 || folder.Size() != size {
		t.Errorf("it counts %d bytes of %d", folder.Size(), size)
	}
}

func TestTheNextRunPacksWhatACrashLeft(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	l := startLive(t, dir, 0)
	for range 3 {
		check(t, l.second())
	}
	if _, err := Lock(dir, 1<<30); !errors.Is(err, ErrBusy) {
		t.Errorf("a second recorder gets %v", err)
	}
	check(t, l.out.handle.Truncate(l.out.size-5))
	check(t, l.out.handle.Close())
	l.folder.Close()

	l = startLive(t, dir, 0)
	l.n = 3
	check(t, l.second())
	l.stop(t)
	if got := read(t, dir); got.runs() != "1-2 4-4" || len(got.gaps) != 1 || len(got.notes) > 0 {
		t.Errorf("got %s with %v and %v", got.runs(), got.gaps, got.notes)
	}
}
