package source_test

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/aimx/aimxtest"
	"aimpipe/aimx/sim"
	"aimpipe/internal/fault"
	"aimpipe/internal/recording"
	"aimpipe/internal/rig"
	"aimpipe/internal/sample"
	"aimpipe/internal/source"
)

const ms = time.Millisecond

// onFakeClock runs a test in which no time passes but what the code waits for.
func onFakeClock(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	rig.InMemory(t, test)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// counting returns samples of one record that count from first to last, one every period, with sample 0 at zero.
func counting(key string, zero time.Time, period time.Duration, first, last int) (samples []sample.Event) {
	for n := first; n <= last; n++ {
		samples = append(samples, sample.Event{At: zero.Add(time.Duration(n) * period), Key: key, Data: fmt.Appendf(nil, `{"n":%d}`, n)})
	}
	return samples
}

func numbersFromTo(first, last int) (numbers []int) {
	for n := first; n <= last; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

// persisted returns a record whose history is the samples.
func persisted(samples []sample.Event) sim.Record {
	key := samples[0].Key
	return sim.Record{Key: key, Persist: key, Past: func(yield func(time.Time, json.RawMessage) bool) {
		for _, e := range samples {
			yield(e.At, e.Data)
		}
	}}
}

func start(t *testing.T, config sim.Config) (*sim.Instance, aimx.Client) {
	instance := aimxtest.Sim(t, config)
	endpoint, err := aimx.ParseEndpoint(instance.Endpoint())
	check(t, err)
	pool := aimx.NewPool(aimx.Options{Dial: rig.Dialer(t)})
	t.Cleanup(pool.Close)
	return instance, pool.Client(endpoint)
}

func stored(t *testing.T, client aimx.Client, notes fault.Noter) *source.Stored {
	s := source.NewStored(client, notes)
	t.Cleanup(s.Close)
	return s
}

// record makes a recording of the keys that begins at a time, and opens it.
func record(t testing.TB, begin time.Time, keys []string, write func(*recording.Writer)) *recording.Recording {
	dir := t.TempDir()
	folder, err := recording.Lock(dir, 1<<30)
	check(t, err)
	w := folder.Writer("", "unix:///plant.sock")
	w.Describe(begin, recording.Instance{Recorded: keys})
	write(w)
	check(t, w.Close())
	folder.Close()
	files, err := recording.Open(t.Context(), dir, nil)
	check(t, err)
	t.Cleanup(files.Close)
	return files
}

func add(w *recording.Writer, lists ...[]sample.Event) {
	samples := slices.Concat(lists...)
	slices.SortStableFunc(samples, func(a, b sample.Event) int { return a.At.Compare(b.At) })
	for _, e := range samples {
		w.Add(e.Key, e.At, e.Data)
	}
}

// timeline is all that a read gave.
type timeline []sample.Event

// readAll fails the test on an error, and on an event that is older than the one before.
func readAll(t *testing.T, events iter.Seq2[sample.Event, error]) (all timeline) {
	t.Helper()
	for e, err := range events {
		check(t, err)
		if n := len(all); n > 0 && e.At.Before(all[n-1].At) {
			t.Fatalf("an event of %s comes after one of %s", e.At, all[n-1].At)
		}
		all = append(all, e)
	}
	return all
}

func last(t *testing.T, s source.Source, q sample.Query, n int) timeline {
	t.Helper()
	events, err := s.Last(t.Context(), q, n)
	check(t, err)
	return events
}

func (all timeline) numbers(key string) (numbers []int) {
	for _, e := range all {
		if e.Key == key && e.Gap == nil {
			numbers = append(numbers, int(gjson.GetBytes(e.Data, "n").Int()))
		}
	}
	return numbers
}

func (all timeline) gaps() timeline {
	return slices.DeleteFunc(slices.Clone(all), func(e sample.Event) bool { return e.Gap == nil })
}

// wantNumbers holds a record's samples to counting from first to last, with none missing and none twice.
func (all timeline) wantNumbers(t *testing.T, key string, first, last int) {
	t.Helper()
	if got := all.numbers(key); !slices.Equal(got, numbersFromTo(first, last)) {
		t.Errorf("%s has %d samples, want %d to %d: %.600s", key, len(got), first, last, fmt.Sprint(got))
	}
}

// wantGaps takes each gap as its cause, its length and its key if it has one.
func (all timeline) wantGaps(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, e := range all.gaps() {
		got = append(got, strings.TrimSpace(fmt.Sprint(e.Gap.Cause, " ", e.Gap.To.Sub(e.Gap.From), " ", e.Key)))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the gaps are %q, want %q", got, want)
	}
}

func wantNote(t *testing.T, notes *fault.NoteList, kind fault.NoteKind, part string) {
	t.Helper()
	if !slices.ContainsFunc(notes.All(), func(note fault.Note) bool { return note.Kind == kind && strings.Contains(note.Text, part) }) {
		t.Errorf("no note of kind %d has %q: %v", kind, part, notes.All())
	}
}
