package timeops_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx"
	"aimpipe/aimx/sim"
	"aimpipe/internal/historyfile/historytest"
	"aimpipe/internal/recording"
	"aimpipe/internal/rig"
	"aimpipe/internal/sample"
	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
)

// A plant is the past of some records, each oldest first.
type plant map[string][]aimx.Value

// plantDay is a Monday. The plants' pasts lie around it, and end by plantEnd.
var plantDay, plantEnd = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC), time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)

// clock returns a time of plantDay. It may be written as a length from its midnight, such as 7h10m or -500h.
func clock(sinceMidnight string) time.Time {
	length, err := time.ParseDuration(sinceMidnight)
	if err != nil {
		panic(err)
	}
	return plantDay.Add(length)
}

func from(since, to string) string { return between(clock(since), clock(to)) }

// changes reads values that are written TIME=JSON, with times as for clock.
func changes(text string) (values []aimx.Value) {
	for pair := range strings.FieldsSeq(text) {
		at, value, _ := strings.Cut(pair, "=")
		values = append(values, aimx.Value{At: clock(at), Data: []byte(value)})
	}
	return values
}

// steady gives n values at one pace, without those for which value returns nil.
func steady(start time.Time, period time.Duration, n int, value func(i int) any) (values []aimx.Value) {
	for i := range n {
		if v := value(i); v != nil {
			values = append(values, aimx.Value{At: start.Add(time.Duration(i) * period), Data: fmt.Append(nil, v)})
		}
	}
	return values
}

type keyedValue struct {
	key string
	aimx.Value
}

func (p plant) inOrder() (all []keyedValue) {
	for _, key := range slices.Sorted(maps.Keys(p)) {
		for _, v := range p[key] {
			all = append(all, keyedValue{key, v})
		}
	}
	slices.SortStableFunc(all, func(a, b keyedValue) int { return a.At.Compare(b.At) })
	return all
}

// rows writes the plant as history gives several records.
func (p plant) rows() string {
	all := p.inOrder()
	return listOf(len(all), func(i int) string {
		return fmt.Sprintf(`{"at":%q,"record_key":%q,"value":%s}`, all[i].At.UTC().Format(time.RFC3339Nano), all[i].key, all[i].Data)
	})
}

// record has write make a recording, and returns its endpoint.
func record(t testing.TB, keys []string, start time.Time, write func(*recording.Writer)) (endpoint string) {
	dir := t.TempDir()
	folder, err := recording.Lock(dir, 1<<30)
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	w := folder.Writer("", "unix:///plant.sock")
	w.Describe(start, recording.Instance{Recorded: keys})
	write(w)
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return "file://" + dir
}

func (p plant) recorded(t testing.TB) *opstest.Client {
	all := p.inOrder()
	return opstest.Connect(t, ops.Config{Connect: record(t, slices.Sorted(maps.Keys(p)), all[0].At, func(w *recording.Writer) {
		for _, v := range all {
			w.Add(v.key, v.At, v.Data)
		}
		w.Add("end", plantEnd, []byte("0"))
	})})
}

// persisted needs the fake clock, which it sets to plantEnd.
func (p plant) persisted(t *testing.T) *opstest.Client {
	time.Sleep(time.Until(plantEnd))
	var records []sim.Record
	for _, key := range slices.Sorted(maps.Keys(p)) {
		records = append(records, stored(key, p[key]))
	}
	return simulate(t, sim.Config{Records: records})
}

// filed reads the plant from the file that its persistence would write.
func (p plant) filed(t *testing.T) *opstest.Client {
	return opstest.Connect(t, ops.Config{Connect: p.file(t)})
}

// file writes that file, and returns its endpoint.
func (p plant) file(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "history.db")
	var samples []sample.Event
	for _, v := range p.inOrder() {
		samples = append(samples, sample.Event{At: v.At, Key: v.key, Data: v.Data})
	}
	historytest.Open(t, path, append(samples, sample.Event{At: plantEnd, Key: "end", Data: []byte("0")})...).Close()
	return "file://" + path
}

// onEachSource runs a test on the plant's recording, on its persistence and on its history file.
func (p plant) onEachSource(t *testing.T, test func(*testing.T, *opstest.Client)) {
	t.Parallel()
	t.Run("recording", func(t *testing.T) { test(t, p.recorded(t)) })
	t.Run("history file", func(t *testing.T) { test(t, p.filed(t)) })
	t.Run("persistence", func(t *testing.T) {
		rig.InMemory(t, func(t *testing.T) { test(t, p.persisted(t)) })
	})
}
