package source_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/historyfile/historytest"
	"aimpipe/internal/sample"
	"aimpipe/internal/source"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func openHistory(t *testing.T, path string, notes fault.Noter) *source.HistoryFile {
	t.Helper()
	h, err := source.OpenHistoryFile(t.Context(), path, nil, notes)
	check(t, err)
	t.Cleanup(h.Close)
	return h
}

func newHistory(t *testing.T, samples ...sample.Event) (path string, w *historytest.Writer) {
	path = filepath.Join(t.TempDir(), "our history #1?.db")
	return path, historytest.Open(t, path, samples...)
}

// Many rows share a millisecond, and the spans take several pages.
func TestAHistoryFileGivesAnySpanInTheOrderOfStoring(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	var all timeline
	at := noon
	for n := range 30_000 {
		at = at.Add(time.Duration(random.IntN(4)/3) * ms)
		all = append(all, sample.Event{At: at, Key: []string{"a", "a.b"}[random.IntN(2)], Data: fmt.Appendf(nil, `{"n":%d}`, n)})
	}
	path, _ := newHistory(t, all...)
	h := openHistory(t, path, new(fault.NoteList))
	for range 12 {
		q := sample.Query{Keys: []string{"#"}, From: noon.Add(time.Duration(random.Int64N(int64(2 * time.Second))))}
		q.To = q.From.Add(time.Duration(random.Int64N(int64(8 * time.Second))))
		want := slices.DeleteFunc(slices.Clone(all), func(e sample.Event) bool { return e.At.Before(q.From) || e.At.After(q.To) }).numbers("a")
		if got := readAll(t, h.Read(t.Context(), q)).numbers("a"); !slices.Equal(got, want) {
			t.Fatalf("%v gives %d values, want %d", q, len(got), len(want))
		}
		for _, n := range []int{1, 7, 9000} {
			if got := last(t, h, q, n).numbers("a"); !slices.Equal(got, want[max(len(want)-n, 0):]) {
				t.Fatalf("the last %d of %v are %.200s", n, q, fmt.Sprint(got))
			}
		}
	}
}

func TestAStoredNameIsNeverSQLOrAPatternOfIt(t *testing.T) {
	t.Parallel()
	names := []string{"a", "A", "a%", "_", "x' OR '1'='1", "Kühlhaus"}
	var samples []sample.Event
	for n, name := range names {
		samples = append(samples, counting(name, noon, ms, n, n)...)
	}
	path, _ := newHistory(t, samples...)
	h := openHistory(t, path, new(fault.NoteList))
	for n, name := range names {
		readAll(t, h.Read(t.Context(), sample.Query{Keys: []string{name}})).wantNumbers(t, name, n, n)
	}
}

func contentsOf(t *testing.T, dir string) map[string][sha256.Size]byte {
	entries, err := os.ReadDir(dir)
	check(t, err)
	contents := map[string][sha256.Size]byte{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		check(t, err)
		if strings.HasSuffix(entry.Name(), "-shm") {
			data = nil // Readers note in it how far they have read.
		}
		contents[entry.Name()] = sha256.Sum256(data)
	}
	return contents
}

func TestReadingAHistoryFileChangesAndCreatesNothing(t *testing.T) {
	t.Parallel()
	inUse, _ := newHistory(t, counting("a", noon, ms, 1, 100)...)
	closed, w := newHistory(t, counting("a", noon, ms, 1, 100)...)
	w.Close()
	copyWith := func(endings ...string) string {
		path := filepath.Join(t.TempDir(), "copy.db")
		for _, ending := range endings {
			data, err := os.ReadFile(inUse + ending)
			check(t, err)
			check(t, os.WriteFile(path+ending, data, 0o600))
		}
		return path
	}
	for name, path := range map[string]string{
		"in use": inUse, "closed": closed, "copied with its log": copyWith("", "-wal"), "left by a crash": copyWith("", "-wal", "-shm"),
	} {
		t.Run(name, func(t *testing.T) {
			before := contentsOf(t, filepath.Dir(path))
			link := filepath.Join(t.TempDir(), "link")
			check(t, os.Symlink(path, link))
			h, err := source.OpenHistoryFile(t.Context(), link, nil, new(fault.NoteList))
			check(t, err)
			readAll(t, h.Read(t.Context(), sample.Query{Keys: []string{"a"}})).wantNumbers(t, "a", 1, 100)
			h.Close()
			if after := contentsOf(t, filepath.Dir(path)); !maps.Equal(before, after) {
				t.Errorf("the files have changed, and are %q", slices.Sorted(maps.Keys(after)))
			}
		})
	}
}

func TestASlowReaderDoesNotKeepTheLogFromBeingEmptied(t *testing.T) {
	t.Parallel()
	path, w := newHistory(t, counting("a", noon, ms, 1, 20_000)...)
	var got timeline
	for e, err := range openHistory(t, path, new(fault.NoteList)).Read(t.Context(), sample.Query{Keys: []string{"a"}}) {
		check(t, err)
		got = append(got, e)
		if len(got) != 10 {
			continue
		}
		w.Store(counting("a", noon, ms, 20_001, 20_010)...)
		w.Exec("PRAGMA wal_checkpoint(TRUNCATE)")
		if log, err := os.Stat(path + "-wal"); err != nil || log.Size() > 0 {
			t.Errorf("the log is not empty (%v)", err)
		}
	}
	got.wantNumbers(t, "a", 1, 20_010)
}

func TestAClosedFileThatIsWrittenMeanwhileIsNotMisread(t *testing.T) {
	t.Parallel()
	path, w := newHistory(t, counting("a", noon, ms, 1, 10)...)
	w.Close()
	check(t, os.Chtimes(path, noon, noon))
	h := openHistory(t, path, new(fault.NoteList))
	historytest.Open(t, path, counting("a", noon, ms, 11, 2000)...).Close()
	if _, err := h.Last(t.Context(), sample.Query{Keys: []string{"a"}}, 1); !fault.Is(err, fault.CodeConflict) {
		t.Errorf("got %v", err)
	}
}

func TestWhatIsNoWholeHistoryFileIsRefused(t *testing.T) {
	t.Parallel()
	changed := func(sql string, edit func([]byte) []byte) string {
		path, w := newHistory(t, counting("a", noon, ms, 1, 5000)...)
		w.Exec(sql)
		w.Close()
		data, err := os.ReadFile(path)
		check(t, err)
		check(t, os.WriteFile(path, edit(data), 0o600))
		return path
	}
	garble := func(data []byte) []byte {
		copy(data[len(data)/2:], bytes.Repeat([]byte{0xAB}, 20_000))
		return data
	}
	missing := filepath.Join(t.TempDir(), "none.db")
	for path, want := range map[string]string{
		missing:     "there is no history file at",
		t.TempDir(): "not a plain file",
		changed("", func([]byte) []byte { return nil }):                                                          "no table record_history",
		changed("", func([]byte) []byte { return bytes.Repeat([]byte("a,b\n"), 99) }):                            "not a SQLite database",
		changed("ALTER TABLE record_history RENAME TO other", bytes.Clone):                                       "no table record_history",
		changed("DROP INDEX idx_record_time", bytes.Clone):                                                       "with the index idx_record_time",
		changed("ALTER TABLE record_history RENAME value_json TO value", bytes.Clone):                            "no such column: value_json",
		changed("", func(data []byte) []byte { return data[:len(data)/2] }):                                      "is damaged",
		changed("UPDATE record_history SET stored_at = 1, value_json = printf('\"%.7000c\"', 'x')", bytes.Clone): "in one millisecond",
		changed("UPDATE record_history SET stored_at = '2026-03-01 12:00' WHERE id = 7", bytes.Clone):            "not in Unix milliseconds",
		changed("UPDATE record_history SET stored_at = stored_at * 1000000", bytes.Clone):                        "not in Unix milliseconds",
		changed("", garble): "is damaged",
	} {
		h, err := source.OpenHistoryFile(t.Context(), path, nil, new(fault.NoteList))
		if err == nil {
			_, err = h.Last(t.Context(), sample.Query{Keys: []string{"a"}}, 5000)
			h.Close()
		}
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := os.Stat(missing); err == nil {
		t.Error("a file was created")
	}
}

func TestAStoredValueThatIsNotJSONCountsAsNull(t *testing.T) {
	t.Parallel()
	path, _ := newHistory(t, sample.Event{At: noon, Key: "a", Data: []byte(`{"n":`)})
	var notes fault.NoteList
	if got := last(t, openHistory(t, path, &notes), sample.Query{Keys: []string{"a"}}, 1); len(got) != 1 || string(got[0].Data) != "null" {
		t.Errorf("got %v", got)
	}
	wantNote(t, &notes, fault.NoteCaveat, "not JSON")
}

func TestAStoredValueIsGivenOnOneLine(t *testing.T) {
	t.Parallel()
	path, _ := newHistory(t, sample.Event{At: noon, Key: "a", Data: []byte(" {\n \"n\": 1.50\n}\n")})
	if got := last(t, openHistory(t, path, new(fault.NoteList)), sample.Query{Keys: []string{"a"}}, 1); string(got[0].Data) != `{"n":1.50}` {
		t.Errorf("got %q", got[0].Data)
	}
}

func TestAnOutageIsAGapAlsoForARecordThatReportsOnChange(t *testing.T) {
	t.Parallel()
	door := counting("door", noon, 5*time.Hour, 0, 0)
	minutes := func(key string, first, last int) []sample.Event { return counting(key, noon, time.Minute, first, last) }
	var restingFlow []sample.Event
	for run := range 5 {
		restingFlow = append(restingFlow, minutes("flow", 300*run, 300*run+100)...)
	}
	for name, c := range map[string]struct {
		others []sample.Event
		from   time.Duration
		want   []string
	}{
		"an outage":                {others: slices.Concat(minutes("temp", 0, 100), minutes("temp", 280, 400)), want: []string{"unrecorded 3h0m0s door"}},
		"a span that starts in it": {others: slices.Concat(minutes("temp", 0, 100), minutes("temp", 280, 400)), from: 4 * time.Hour, want: []string{"unrecorded 40m0s door"}},
		"one dead sensor":          {others: slices.Concat(minutes("temp", 0, 100), minutes("temp", 280, 400), counting("meter", noon, 15*time.Minute, 0, 26))},
		"a pump that rests":        {others: restingFlow},
		"only a slow meter":        {others: counting("meter", noon, time.Hour, 0, 48)},
	} {
		t.Run(name, func(t *testing.T) {
			path, _ := newHistory(t, slices.Concat(door, c.others)...)
			h := openHistory(t, path, new(fault.NoteList))
			readAll(t, h.Read(t.Context(), sample.Query{Keys: []string{"#"}, From: noon.Add(c.from)})).wantGaps(t, c.want...)
			if inIt := last(t, h, sample.Query{Keys: []string{"door"}, To: noon.Add(4 * time.Hour)}, 1).gaps(); len(inIt) != len(c.want) {
				t.Errorf("the value at a time in the silence has the gaps %v", inIt)
			}
		})
	}
}

func TestAHistoryFileThatOutlastsTheCallIsPartial(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		path, _ := newHistory(t, counting("a", noon, ms, 1, 20_000)...)
		var notes fault.NoteList
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		var got timeline
		for e, err := range openHistory(t, path, &notes).Read(ctx, sample.Query{Keys: []string{"a"}}) {
			check(t, err)
			got = append(got, e)
			time.Sleep(ms)
		}
		read := len(got) - 1
		got.wantNumbers(t, "a", 1, read)
		got.wantGaps(t, fmt.Sprint("unread ", time.Duration(20_000-read)*ms))
		wantNote(t, &notes, fault.NotePartial, "the history file was read only up to")
	})
}
