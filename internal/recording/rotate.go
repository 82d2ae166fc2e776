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

// isFull reports whether the file should be closed. What it repeats of earlier files does not count,
// or a long head would close each file at once. Nor is one closed in its first millisecond, which is its name.
func (w *Writer) isFull() bool {
	age := time.Duration(w.last - w.started)
	isLarge := w.out.packedSize()-w.headSize >= w.sizeLimit || w.out.plainSize-w.headPlainSize >= filePlainSize
	return age > 0 && (age >= fileAge || isLarge)
}

// startFile begins where the last file ended, unless there is a gap.
func (w *Writer) startFile() error {
	id, err := w.folder.prepare(w.dir)
	if err != nil {
		return err
	}
	about := map[string]string{aboutVersion: version, aboutHost: w.folder.host, aboutEndpoint: w.endpoint, aboutFolder: id}
	if w.member != "" {
		about[aboutMember] = w.member
	}
	start := w.ended
	if w.whyPaused != "" {
		start, about[aboutAfter] = w.last, w.whyPaused
	}
	if w.wasHeldUp {
		about[aboutLate] = "true"
		w.wasHeldUp = false
	}
	// The start is the file's name, so it must differ from the last one's.
	w.started = max(start, w.started+int64(time.Millisecond))
	w.last = max(w.last, w.started)
	about[aboutStart] = nameOf(w.started)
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
	w.headSize, w.headPlainSize = out.packedSize(), out.plainSize
	w.sizeLimit = w.folder.fileLimit()
	w.lastBeat = 0
	syncFolder(w.dir)
	return nil
}

// head gives the messages that a file starts with, so that it can be read alone.
func (w *Writer) head(yield func(topic, []byte) bool) {
	if !yield(aliveTopic, nothing) {
		return
	}
	if w.instance != nil && !yield(instanceTopic, encode(w.instance)) {
		return
	}
	if w.counters != nil && !yield(recordsTopic, w.counters) {
		return
	}
	// Large values must not crowd the folder. One that is left out is still found in the earlier file.
	room := 2 * w.folder.fileLimit()
	for _, key := range slices.Sorted(maps.Keys(w.values)) {
		value := w.values[key]
		if int64(len(value.Data)) > room {
			continue
		}
		room -= int64(len(value.Data))
		// A reader passes over a file that has no channel for the record. If this fails, so will its next value.
		_, _ = w.out.declare(topic{name: key})
		if !yield(earlierTopic, encode(value)) {
			return
		}
	}
}

func encode(value any) []byte {
	data, _ := rawjson.Marshal(value) // its raw parts have been parsed before
	return []byte(data)
}

// endFile closes the file with a last message, which marks its end, and has it packed.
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
	w.whyPaused, w.ended = "", w.last
	w.folder.packAll()
}

// Interrupt ends the file at a moment, so that a gap lies between then and the next message.
func (w *Writer) Interrupt(moment time.Time, reason string) {
	w.stamp(moment)
	w.putLosses()
	w.interrupt(reason)
}

// HoldUp is like Interrupt, for a time whose values are about to come all at once.
func (w *Writer) HoldUp(moment time.Time, reason string) {
	w.Interrupt(moment, reason)
	w.wasHeldUp = w.failure == nil
}

func (w *Writer) interrupt(reason string) {
	w.endFile()
	if w.whyPaused == "" {
		w.whyPaused = reason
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
	w.whyPaused = "the recording was paused: " + w.failure.Error()
	if w.out != nil && w.out.times.isEmpty() {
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
