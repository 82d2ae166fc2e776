package source_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx/sim"
	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/internal/rig"
	"aimpipe/internal/sample"
	"aimpipe/internal/source"
)

func TestStoredGivesSeveralRecordsOldestFirst(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		zero := time.Now().Add(-time.Hour)
		_, client := start(t, sim.Config{Records: []sim.Record{
			persisted(counting("s.fast", zero, 700*ms, 1, 5000)), persisted(counting("s.slow", zero, time.Minute, 1, 59)), {Key: "s.unstored"},
		}})
		var notes fault.NoteList
		s := stored(t, client, &notes)
		q := sample.Query{Keys: []string{"s.*"}, From: zero.Add(time.Minute)}
		keys, err := s.Keys(t.Context(), q)
		check(t, err)
		if !slices.Equal(keys, []string{"s.fast", "s.slow"}) {
			t.Errorf("the keys are %q", keys)
		}
		all := readAll(t, s.Read(t.Context(), q))
		all.wantNumbers(t, "s.fast", 86, 5000)
		all.wantNumbers(t, "s.slow", 1, 59)
		all.wantGaps(t)
		wantNote(t, &notes, fault.NoteCaveat, "no history of s.unstored")
	})
}

func TestAReadAfterKeysSendsNoQuery(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		zero := time.Now().Add(-time.Hour)
		instance, client := start(t, sim.Config{Records: []sim.Record{persisted(counting("a", zero, time.Second, 1, 100))}})
		s := stored(t, client, new(fault.NoteList))
		q := sample.Query{Keys: []string{"a"}, From: zero}
		_, err := s.Keys(t.Context(), q)
		check(t, err)
		sent := instance.View().Queries
		readAll(t, s.Read(t.Context(), q)).wantNumbers(t, "a", 1, 100)
		if more := instance.View().Queries - sent; more != 0 {
			t.Errorf("the read sent %d queries", more)
		}
	})
}

func TestAReadOfSomeOfTheKeysSendsNoQuery(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		zero := time.Now().Add(-time.Hour)
		instance, client := start(t, sim.Config{Records: []sim.Record{
			persisted(counting("a", zero, time.Second, 1, 100)), persisted(counting("b", zero, time.Second, 1, 100)),
		}})
		s := stored(t, client, new(fault.NoteList))
		_, err := s.Keys(t.Context(), sample.Query{Keys: []string{"#"}, From: zero})
		check(t, err)
		sent := instance.View().Queries
		all := readAll(t, s.Read(t.Context(), sample.Query{Keys: []string{"b"}, From: zero}))
		all.wantNumbers(t, "b", 1, 100)
		if more := instance.View().Queries - sent; more != 0 || len(all) != 100 {
			t.Errorf("the read sent %d queries, and gave %d events", more, len(all))
		}
	})
}

// It is not parallel, since it reads the memory account and sets the temporary folder of the process.
func TestALongHistoryIsHeldInAFileWithoutAName(t *testing.T) {
	socketDir, spoolDir := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", spoolDir)
	rig.InMemory(t, func(t *testing.T) {
		const count = 6000
		zero := time.Now().Add(-time.Hour)
		samples := counting("a", zero, 100*ms, 1, count)
		for i := range samples {
			samples[i].Data = fmt.Appendf(nil, `{"n":%d,"pad":%q}`, i+1, strings.Repeat("x", 1000))
		}
		_, client := start(t, sim.Config{Endpoint: "unix://" + socketDir + "/a.sock", Records: []sim.Record{persisted(samples)}})
		s := stored(t, client, new(fault.NoteList))
		q := sample.Query{Keys: []string{"a"}, From: zero}
		before := memory.Used()
		_, err := s.Keys(t.Context(), q)
		check(t, err)
		if held := memory.Used() - before; held == 0 || held > 2<<20 {
			t.Errorf("%d bytes are counted for 6 MB of values, want up to 2 MiB", held)
		}
		if files, _ := os.ReadDir(spoolDir); len(files) > 0 {
			t.Errorf("%s can be seen", files[0].Name())
		}
		readAll(t, s.Read(t.Context(), q)).wantNumbers(t, "a", 1, count)
		if held := memory.Used() - before; held != 0 {
			t.Errorf("%d bytes are still counted", held)
		}

		t.Setenv("TMPDIR", spoolDir+"/missing")
		if _, err := s.Keys(t.Context(), q); !strings.Contains(fault.Full(err), "TMPDIR") {
			t.Errorf("without a temporary folder the error is %v", err)
		}
	})
}

func TestAHistoryThatIsCutShortHasItsNewestPart(t *testing.T) {
	const rows = 1_000_000
	for name, cut := range map[string]func(*testing.T, *sim.Instance) context.Context{
		"the time runs out": func(t *testing.T, _ *sim.Instance) context.Context {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			t.Cleanup(cancel)
			return ctx
		},
		"the instance dies": func(t *testing.T, instance *sim.Instance) context.Context {
			time.AfterFunc(1500*ms, func() { _ = instance.Close() })
			return t.Context()
		},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				instance, client := start(t, sim.Config{Records: []sim.Record{{Key: "x"}}, Archive: sim.Archive{Names: []string{"old"}, Rows: rows, Span: 30 * time.Hour}})
				var notes fault.NoteList
				q := sample.Query{Keys: []string{"old"}, From: time.Now().Add(-30 * time.Hour)}
				all := readAll(t, stored(t, client, &notes).Read(cut(t, instance), q))
				gap, samples := all[0].Gap, all[1:]
				if gap == nil || gap.Cause != sample.Unread || !gap.From.Equal(q.From) || !gap.To.Before(samples[0].At) {
					t.Fatalf("the first event has the gap %v", gap)
				}
				samples.wantNumbers(t, "old", rows+1-len(samples), rows)
				wantNote(t, &notes, fault.NotePartial, "only the history after")
			})
		})
	}
}

func TestLastFindsAValueHoweverOld(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		const year = 365 * 24 * time.Hour
		now := time.Now()
		instance, client := start(t, sim.Config{Records: []sim.Record{
			persisted(counting("setting", now.Add(-9*year), year, 1, 3)), persisted(counting("busy", now.Add(-time.Hour), time.Second, 1, 3600)),
		}})
		var notes fault.NoteList
		s := stored(t, client, &notes)
		last(t, s, sample.Query{Keys: []string{"busy"}, To: now.Add(-time.Minute)}, 1).wantNumbers(t, "busy", 3540, 3540)
		if sent := instance.View().Queries; sent != 1 {
			t.Errorf("a recent value took %d queries", sent)
		}
		both := last(t, s, sample.Query{Keys: []string{"busy", "setting"}, To: now}, 2)
		both.wantNumbers(t, "setting", 2, 3)
		both.wantNumbers(t, "busy", 3599, 3600)
		if len(notes.All()) > 0 {
			t.Errorf("the notes are %v", notes.All())
		}
	})
}

func TestAQuietRecordIsFoundUnderAnotherName(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		now := time.Now()
		mode := persisted(counting("mode", now.Add(-time.Hour), 10*time.Minute, 1, 3))
		mode.Persist, mode.Initial = "history.mode", json.RawMessage(`{"n":3}`)
		_, client := start(t, sim.Config{Uptime: 20 * time.Minute, Records: []sim.Record{mode, persisted(counting("busy", now.Add(-time.Minute), time.Second, 1, 60))}})
		var notes fault.NoteList
		all := readAll(t, stored(t, client, &notes).Read(t.Context(), sample.Query{Keys: []string{"mode"}, From: now.Add(-time.Hour), To: now.Add(-25 * time.Minute)}))
		all.wantNumbers(t, "mode", 1, 3)
		wantNote(t, &notes, fault.NoteCaveat, "mode is persisted as history.mode")
	})
}

func TestAPatternWithoutAMatchIsRefused(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		_, client := start(t, sim.Config{Records: []sim.Record{persisted(counting("a.b", time.Now().Add(-time.Minute), time.Second, 1, 9))}})
		var s source.Source = stored(t, client, new(fault.NoteList))
		_, err := s.Last(t.Context(), sample.Query{Keys: []string{"a.*", "b.*"}}, 1)
		if !fault.Is(err, fault.CodeNotFound) || !strings.Contains(fault.Full(err), "a.b") {
			t.Errorf("the error is %v", err)
		}
	})
}
