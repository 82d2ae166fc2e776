package source_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx/sim"
	"aimpipe/internal/fault"
	"aimpipe/internal/recording"
	"aimpipe/internal/sample"
	"aimpipe/internal/source"
)

func TestTheTimeAroundARecordingIsAGap(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		zero := time.Now().Add(-time.Hour)
		files := record(t, zero, []string{"a", "quiet"}, func(w *recording.Writer) { add(w, counting("a", zero, time.Second, 0, 60)) })
		var notes fault.NoteList
		q := sample.Query{Keys: []string{"#"}, From: zero.Add(-time.Minute)}
		readAll(t, source.NewRecording(files, false, &notes).Read(t.Context(), q)).wantGaps(t, "unrecorded 1m0s")
		readAll(t, source.NewRecording(files, true, &notes).Read(t.Context(), q)).wantGaps(t, "unrecorded 1m0s", "unrecorded 59m0s")
		wantNote(t, &notes, fault.NoteCaveat, "no value of quiet was recorded")

		q.Keys = []string{"a", "misspelt"}
		if _, err := source.NewRecording(files, false, &notes).Keys(t.Context(), q); !fault.Is(err, fault.CodeNotFound) {
			t.Errorf("for a key that was not recorded the error is %v", err)
		}
	})
}

func TestARecordingThatIsCutShortHasItsOldestPart(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		const count = 100_000
		zero := time.Now().Add(-time.Hour)
		files := record(t, zero, []string{"a"}, func(w *recording.Writer) { add(w, counting("a", zero, 10*ms, 1, count)) })
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		var notes fault.NoteList
		var all timeline
		for e, err := range source.NewRecording(files, false, &notes).Read(ctx, sample.Query{Keys: []string{"a"}, From: zero}) {
			check(t, err)
			if len(all) == 0 {
				time.Sleep(9500 * ms) // a slow reader
			}
			all = append(all, e)
		}
		samples, gap := all[:len(all)-1], all[len(all)-1].Gap
		if gap == nil || gap.Cause != sample.Unread || !gap.To.Equal(zero.Add(count*10*ms)) || len(samples) == count {
			t.Fatalf("%d samples end with the gap %v", len(samples), gap)
		}
		samples.wantNumbers(t, "a", 1, len(samples))
		wantNote(t, &notes, fault.NotePartial, "ask again with since:")
	})
}

func TestLiveEndsInAnUnreadGapIfTheInstanceDies(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		instance, client := start(t, sim.Config{Records: []sim.Record{{Key: "a", Buffer: sim.Ring, Source: &sim.Source{Period: 100 * ms}}}})
		var notes fault.NoteList
		live, err := source.Follow(t.Context(), client, []string{"a"}, &notes)
		check(t, err)
		defer live.Close()
		time.AfterFunc(2050*ms, func() { _ = instance.Close() })
		end := live.Start.Add(30 * time.Second)
		all := readAll(t, live.Read(t.Context(), sample.Query{To: end}))
		if gap := all[len(all)-1].Gap; len(all.numbers("a")) != 20 || gap == nil || gap.Cause != sample.Unread || !gap.To.Equal(end) {
			t.Errorf("%d samples end with the gap %v", len(all.numbers("a")), gap)
		}
		if waited := time.Since(live.Start); waited > 6*time.Second || !fault.IsDown(live.Outcome().Cut) {
			t.Errorf("after %s it was cut by %v", waited, live.Outcome().Cut)
		}
		wantNote(t, &notes, fault.NotePartial, "with 20 values")
	})
}

func TestRowsComeInOrderOfTime(t *testing.T) {
	t.Parallel()
	at := func(second int) time.Time { return time.Unix(1e9+int64(second), 0) }
	for name, c := range map[string]struct {
		rows       []source.Row
		want, note string
	}{
		"one record after the other": {[]source.Row{{Key: "a", At: at(1)}, {Key: "a", At: at(3)}, {Key: "b", At: at(2)}}, "021", ""},
		"sorted by something else":   {[]source.Row{{At: at(2)}, {At: at(1)}, {At: at(2)}}, "102", "put in order of time"},
		"without times":              {[]source.Row{{Key: "a"}, {Key: "a"}, {Key: "b"}}, "021", ""},
		"with some times":            {[]source.Row{{At: at(2)}, {}, {At: at(1)}}, "012", "1 of 3 rows have no time"},
	} {
		t.Run(name, func(t *testing.T) {
			for i := range c.rows {
				c.rows[i].Value = fmt.Sprint(i)
			}
			var notes fault.NoteList
			rows, err := source.NewRows(t.Context(), slices.Values(c.rows), &notes)
			check(t, err)
			var got strings.Builder
			for _, e := range readAll(t, rows.Read(t.Context(), sample.Query{})) {
				got.Write(e.Data)
			}
			if got.String() != c.want {
				t.Errorf("the order is %s, want %s", &got, c.want)
			}
			if c.note != "" {
				wantNote(t, &notes, fault.NoteCaveat, c.note)
			} else if len(notes.All()) > 0 {
				t.Errorf("the notes are %v", notes.All())
			}
		})
	}
}

func TestMergeNamesEachInstanceAndOutlastsOneThatIsDown(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		zero := time.Now().Add(-time.Minute)
		var notes fault.NoteList
		var sites []*source.Part
		var instances []*sim.Instance
		for i, name := range []string{"down", "north", "south"} {
			instance, client := start(t, sim.Config{Records: []sim.Record{persisted(counting("a", zero.Add(time.Duration(i)*ms), time.Second, 1, 2))}})
			sites = append(sites, &source.Part{Instance: name, Source: stored(t, client, &notes)})
			instances = append(instances, instance)
		}
		check(t, instances[0].Close())
		merged := source.Merge(sites, &notes)
		q := sample.Query{Keys: []string{"a"}, From: zero, To: zero.Add(time.Minute)}
		namesOf := func(all timeline) (names string) {
			for _, e := range all {
				names += e.Instance + " "
			}
			return names
		}
		all := readAll(t, merged.Read(t.Context(), q))
		all.wantGaps(t, "unread 1m0s")
		if read, newest := namesOf(all), namesOf(last(t, merged, q, 1)); read != "down north south north south " || newest != "down north south " {
			t.Errorf("the read is of %s, and the newest are of %s", read, newest)
		}
		wantNote(t, &notes, fault.NotePartial, "down could not be read")

		check(t, instances[1].Close())
		check(t, instances[2].Close())
		if _, err := merged.Last(t.Context(), q, 1); !fault.IsDown(err) {
			t.Errorf("with every instance down the error is %v", err)
		}
	})
}

func BenchmarkAMillionRecordedValues(b *testing.B) {
	const count = 1_000_000
	zero := time.Now().Add(-24 * time.Hour)
	files := record(b, zero, []string{"a"}, func(w *recording.Writer) { add(w, counting("a", zero, 50*ms, 1, count)) })
	recorded := source.NewRecording(files, false, new(fault.NoteList))
	b.ReportAllocs()
	for b.Loop() {
		read := 0
		for _, err := range recorded.Read(b.Context(), sample.Query{Keys: []string{"a"}, From: zero}) {
			if err != nil {
				b.Fatal(err)
			}
			read++
		}
		if read != count {
			b.Fatalf("%d values were read", read)
		}
	}
}
