package recording

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/sample"
)

var night = time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)

func after(seconds float64) time.Time {
	return night.Add(time.Duration(seconds * float64(time.Second)))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// record is one run of a recorder.
func record(t testing.TB, dir string, keep int64, write func(*Writer)) {
	t.Helper()
	folder, err := Lock(dir, keep)
	check(t, err)
	defer folder.Close()
	w := folder.Writer("", "unix:///plant.sock")
	write(w)
	check(t, w.Close())
}

// count adds the values from first to last, one every 10 ms, with digits that do not pack well.
func count(w *Writer, key string, first, last int) {
	for n := first; n <= last; n++ {
		w.Add(key, night.Add(time.Duration(n)*10*time.Millisecond), fmt.Appendf(nil, `{"n":%d,"noise":%d}`, n, uint64(n)*0x9e3779b97f4a7c15))
	}
}

func failOnNote(t testing.TB) fault.Noter { return unwantedNotes{t} }

type unwantedNotes struct{ t testing.TB }

func (u unwantedNotes) AddNote(note fault.Note) { u.t.Errorf("there is a note: %s", note.Text) }

// reading is all that a read gave.
type reading struct {
	values []sample.Event
	gaps   []sample.Gap
	notes  []fault.Note
}

func tryRead(t testing.TB, path string, from, to time.Time, keys ...string) (got reading, err error) {
	var notes fault.NoteList
	r, err := Open(t.Context(), path, &notes)
	if err != nil {
		return got, err
	}
	defer r.Close()
	if err := r.RefuseMixture(t.Context()); err != nil {
		return got, err
	}
	var before time.Time
	for e, err := range r.Read(t.Context(), sample.Query{Keys: keys, From: from, To: to}) {
		if err != nil {
			return got, err
		}
		if e.At.Before(before) {
			t.Errorf("an event of %s comes after one of %s", e.At, before)
		}
		before = e.At
		if e.Gap != nil {
			got.gaps = append(got.gaps, *e.Gap)
		} else {
			got.values = append(got.values, e)
		}
	}
	got.notes = notes.All()
	return got, nil
}

func read(t testing.TB, path string, keys ...string) reading {
	t.Helper()
	return readSpan(t, path, time.Time{}, time.Time{}, keys...)
}

func readSpan(t testing.TB, path string, from, to time.Time, keys ...string) reading {
	t.Helper()
	got, err := tryRead(t, path, from, to, keys...)
	check(t, err)
	return got
}

// runs gives the values' numbers as "1-5 8-9".
func (r reading) runs() string {
	var runs []string
	for i, first := 0, int64(0); i < len(r.values); i++ {
		n := func(i int) int64 { return gjson.GetBytes(r.values[i].Data, "n").Int() }
		if i == 0 || n(i) != n(i-1)+1 {
			first = n(i)
		}
		if i == len(r.values)-1 || n(i+1) != n(i)+1 {
			runs = append(runs, fmt.Sprint(first, "-", n(i)))
		}
	}
	return strings.Join(runs, " ")
}

func (r reading) says(words string) bool {
	return strings.Contains(fmt.Sprint(r.notes, r.gaps), words)
}

func (r reading) wantClean(t testing.TB, runs string) {
	t.Helper()
	if r.runs() != runs || len(r.gaps)+len(r.notes) > 0 {
		t.Errorf("got %s, want %s; gaps %v, notes %v", r.runs(), runs, r.gaps, r.notes)
	}
}

func filesIn(t testing.TB, dir string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*"+extension))
	check(t, err)
	return paths
}

func contents(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

func fileOf(t testing.TB, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "copy.mcap")
	check(t, os.WriteFile(path, data, 0o600))
	return path
}
