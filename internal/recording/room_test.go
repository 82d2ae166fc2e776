package recording

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFolderRemembersItsLimitAndLogsEachRemoval(t *testing.T) {
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn})))
	dir := t.TempDir()
	record(t, dir, 8<<20, func(w *Writer) { count(w, "a", 1, 40_000) })
	record(t, dir, 0, func(w *Writer) {
		if w.folder.keep != 8<<20 {
			t.Errorf("without a limit, the folder takes %d", w.folder.keep)
		}
		count(w, "a", 40_001, 40_010)
	})
	before := filesIn(t, dir)
	record(t, dir, 1<<20, func(w *Writer) { count(w, "a", 40_011, 40_020) })
	removed := 0
	for _, path := range before {
		if sizeOf(path) == 0 {
			removed++
			if !strings.Contains(log.String(), path) {
				t.Errorf("the log does not name %s: %s", path, &log)
			}
		}
	}
	if removed == 0 || strings.Count(log.String(), "removed") != removed {
		t.Errorf("a smaller limit removed %d files, and the log is %s", removed, &log)
	}
}

func TestAnArchiveThatTellsNoLimitIsNotCutDown(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	record(t, dir, 2<<30, func(w *Writer) { count(w, "a", 1, 10) })
	archive := filesIn(t, dir)[0]
	check(t, os.Truncate(archive, 1500<<20)) // The file is sparse.
	check(t, os.Remove(filepath.Join(dir, keepName)))
	record(t, dir, 0, func(w *Writer) { count(w, "a", 11, 20) })
	if sizeOf(archive) != 1500<<20 || len(filesIn(t, dir)) != 2 {
		t.Errorf("the folder has %v", filesIn(t, dir))
	}
}

func TestANearlyFullDiskKeepsRoomForTheApplication(t *testing.T) {
	t.Parallel()
	const diskSize, reserved = 2 << 20, 2 << 20 / 10
	dir := t.TempDir()
	used := func() int64 {
		paths, _ := filepath.Glob(filepath.Join(dir, "2*"))
		return sizeOf(paths...)
	}
	others := int64(1 << 19)
	folder, err := Lock(dir, 0)
	check(t, err)
	defer folder.Close()
	folder.diskSpace = func(string) (int64, int64, error) { return diskSize - others - used(), diskSize, nil }
	w := folder.Writer("", "unix:///plant.sock")
	for n := 0; n < 80_000; n += 1000 {
		count(w, "a", n, n+999)
		folder.packer.Wait()
		if free := diskSize - others - used(); free < reserved || w.failure != nil {
			t.Fatalf("%d bytes are free, and the writer has the failure %v", free, w.failure)
		}
	}

	// Another program takes all the rest, and then as much again as the recording has.
	others = diskSize
	before := used()
	count(w, "a", 80_000, 90_000)
	if err := w.Close(); !strings.Contains(fmt.Sprint(err), "nearly full") || used() != before {
		t.Errorf("it ends with %v, and went from %d to %d bytes", err, before, used())
	}
	if got := read(t, dir); len(got.values) < 20_000 || strings.Contains(got.runs(), " ") {
		t.Errorf("what is left is %s", got.runs())
	}
}

func TestTheDiskTellsItsSpace(t *testing.T) {
	t.Parallel()
	if free, size, err := diskSpace(t.TempDir()); err != nil || free <= 0 || free > size {
		t.Errorf("%d of %d bytes are free (%v)", free, size, err)
	}
}
