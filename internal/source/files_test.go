package source_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/foxglove/mcap/go/mcap"

	"aimpipe/internal/fault"
	"aimpipe/internal/recording"
	"aimpipe/internal/sample"
	"aimpipe/internal/source"
)

// anotherToolsFolder opens a folder with an MCAP file for each list of samples of the record a.
func anotherToolsFolder(t *testing.T, notes fault.Noter, lists ...[]sample.Event) source.Source {
	dir := t.TempDir()
	for i, samples := range lists {
		var file bytes.Buffer
		w, err := mcap.NewWriter(&file, &mcap.WriterOptions{Chunked: true, ChunkSize: 500, IncludeCRC: true})
		check(t, err)
		check(t, w.WriteHeader(&mcap.Header{}))
		check(t, w.WriteChannel(&mcap.Channel{Topic: "a", MessageEncoding: "json"}))
		for _, e := range samples {
			check(t, w.WriteMessage(&mcap.Message{LogTime: uint64(e.At.UnixNano()), Data: e.Data}))
		}
		check(t, w.Close())
		check(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".mcap")), file.Bytes(), 0o600))
	}
	files, err := recording.Open(t.Context(), dir, nil)
	check(t, err)
	t.Cleanup(files.Close)
	return source.NewRecording(files, false, notes)
}

func TestAValueDatedYearsAheadIsExplainedInAnyFile(t *testing.T) {
	t.Parallel()
	const month = 31 * 24 * time.Hour
	hour := counting("a", noon, time.Minute, 0, 60)
	for name, c := range map[string]struct {
		first, second []sample.Event
		isStray       bool
	}{
		"ten years ahead":       {hour, counting("a", noon.AddDate(10, 0, 0), time.Second, 0, 1), true},
		"a clock that was 1970": {counting("a", time.Unix(0, 0), time.Second, 0, 9), hour, false},
		"monthly readings":      {counting("a", noon, month, 0, 4), counting("a", noon, month, 5, 5), false},
	} {
		all := slices.Concat(c.first, c.second)
		for kind, open := range map[string]func(fault.Noter) source.Source{
			"one file":  func(notes fault.Noter) source.Source { return anotherToolsFolder(t, notes, all) },
			"two files": func(notes fault.Noter) source.Source { return anotherToolsFolder(t, notes, c.first, c.second) },
			"a history file": func(notes fault.Noter) source.Source {
				path, _ := newHistory(t, all...)
				return openHistory(t, path, notes)
			},
		} {
			var notes fault.NoteList
			readAll(t, open(&notes).Read(t.Context(), sample.Query{Keys: []string{"a"}, From: all[len(all)-1].At.Add(-time.Hour)}))
			said := fmt.Sprint(notes.All())
			if strings.Contains(said, "wrong date") != c.isStray || c.isStray && !strings.Contains(said, "up to 2026-03-01T13:00:00") {
				t.Errorf("%s in %s: the notes are %s", name, kind, said)
			}
		}
	}
}
