package recording

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"aimpipe/internal/rawjson"
)

// A file is closed at the first of these, or at its share of the folder's size.
const (
	fileAge       = time.Hour
	filePlainSize = 64 << 20
)

var nothing = []byte("{}")

// isFull never holds in a file's first millisecond, which is its name.
func (w *Writer) isFull() bool {
	age, size, plainSize := time.Duration(w.last-w.started), w.out.size-w.headSize, w.out.plainSize-w.headPlainSize
	return age > 0 && (age >= fileAge || size >= w.folder.fileLimit() || plainSize >= filePlainSize)
}

// startFile begins where the last file ended, unless there is a gap.
func (w *Writer) startFile() error {
	id, err := w.folder.prepare(w.dir)
	if err != nil {
		return err
	}
	about := map[string]string{aboutVersion: version, aboutEndpoint: w.endpoint, aboutFolder: id}
	if w.member != "" {
		about[aboutMember] = w.member
	}
	start := w.ended
	if w.after != "" {
		start, about[aboutAfter] = w.last, w.after
	}
	w.started = max(start, w.started+int64(time.Millisecond))
	w.last, about[aboutStart] = max(w.last, w.started), nameOf(w.started)
	out := w.folder.create(filepath.Join(w.dir, about[aboutStart]+"_"+openEnd+extension), about)
	w.out = out
	for t, data := range w.head {
		if err := out.add(t, w.message(w.started, data)); err != nil {
			return err
		}
	}
	if err := out.write(); err != nil {
		return err
	}
	w.headSize, w.headPlainSize, w.lastBeat = out.size, out.plainSize, 0
	syncFolder(w.dir)
	return nil
}

// head gives the messages that a file starts with, so that it can be read alone.
func (w *Writer) head(yield func(topic, []byte) bool) {
	ok := yield(aliveTopic, nothing) &&
		(w.instance == nil || yield(instanceTopic, encode(w.instance))) &&
		(w.counters == nil || yield(recordsTopic, w.counters))
	room := 2 * w.folder.fileLimit() // what does not fit is still found in the earlier file
	for _, key := range slices.Sorted(maps.Keys(w.values)) {
		value := w.values[key]
		if size := int64(len(value.Data)); ok && size <= room {
			room -= size
			_, _ = w.out.declare(topic{name: key}) // readers pass over a file without it; a failure recurs with the next value
			ok = yield(earlierTopic, encode(value))
		}
	}
}

func encode(value any) []byte {
	data, _ := rawjson.Marshal(value) // its raw parts have been parsed before
	return []byte(data)
}

func (w *Writer) endFile() {
	if w.out == nil {
		return
	}
	w.last = max(w.last, w.started+int64(time.Millisecond))
	err := w.out.add(aliveTopic, w.message(w.last, nothing))
	if err == nil {
		err = w.out.sync()
	}
	if err != nil {
		w.fail(err)
		return
	}
	w.leaveFile()
	w.after, w.ended = "", w.last
	w.folder.packAll()
}

// interrupt ends the file, so that there is a gap before the next.
func (w *Writer) interrupt(cause string) {
	w.endFile()
	if w.after == "" {
		w.after = cause
	}
}

// fail gives the file up after an error. What reached it stays.
func (w *Writer) fail(err error) {
	if err == nil {
		return
	}
	w.failure = osCause(err)
	if errors.Is(err, fs.ErrNotExist) && w.out != nil {
		w.failure = errors.New("its file was removed")
	}
	w.after = "the recording was paused: " + w.failure.Error()
	if w.out != nil && w.out.isEmpty() {
		w.out.discard()
		w.out = nil
	}
	w.leaveFile()
}

func (w *Writer) leaveFile() {
	if w.out != nil {
		_ = w.out.handle.Close() // it has been synced, or has failed already
		w.folder.release(w.out.path)
		w.out = nil
	}
}
