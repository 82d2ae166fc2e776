package recording

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"
)

// Writer records one instance. Its methods are for one goroutine, and take the moments of time.Now.
// A failure to write pauses it until a [Writer.Flush] succeeds.
type Writer struct {
	folder        *Folder
	member        string
	dir, endpoint string
	clock         clock
	last          int64 // the time of the last message
	lastBeat      int64

	out *output // nil between files
	// headSize is what the file took to repeat what earlier ones have, and sizeLimit how much more it may take.
	headSize, headPlainSize int64
	sizeLimit               int64
	unsynced                bool
	// whyPaused explains the gap before the next file, if there is one. After a failure, no file is started before the next Flush.
	whyPaused string
	wasHeldUp bool
	failure   error
	// isWorking is set if the last Flush succeeded, and isPaused if it failed.
	isPaused, isWorking bool
	// started is the first time of the newest file, and ended the last time of the one that was closed last.
	started, ended int64

	// Each file starts with these, so that it can be read alone.
	instance *Instance
	counters []byte
	values   map[string]Value
	outages  map[string]*storedGap
	// losses has the missed values of each record since the last flush, which are stored as one gap.
	losses map[string]*storedGap
}

// Writer returns the writer of a fleet's member, which has a folder of that name, or with no name of the one instance.
func (f *Folder) Writer(member, endpoint string) *Writer {
	return f.writer(member, endpoint, time.Time.UnixNano)
}

func (f *Folder) writer(member, endpoint string, wall func(time.Time) int64) *Writer {
	f.mu.Lock()
	f.writers++
	f.mu.Unlock()
	w := &Writer{folder: f, member: member, dir: filepath.Join(f.dir, member), endpoint: endpoint, whyPaused: "no recorder was running",
		values: map[string]Value{}, outages: map[string]*storedGap{}, losses: map[string]*storedGap{}}
	w.last = f.endOf(w.dir) + int64(time.Millisecond)
	w.clock = newClock(wall, w.last)
	if ahead := time.Duration(w.clock.ahead); ahead > time.Second {
		slog.Warn("the clock is behind the end of the recording, whose times go on from there and catch up slowly", "by", ahead.Round(time.Second), "folder", w.dir)
	}
	return w
}

// endOf returns the last time in the folder's own files of one instance, or 0.
func (f *Folder) endOf(dir string) (end int64) {
	f.mu.Lock()
	paths := slices.Collect(maps.Keys(f.files))
	f.mu.Unlock()
	for _, path := range paths {
		name, named := parseName(filepath.Base(path))
		if !named || filepath.Dir(path) != dir {
			continue
		}
		end = max(end, name.times.last)
		if !name.open {
			continue
		}
		if opened, err := openFile(context.Background(), path); err == nil {
			end = max(end, opened.times.last)
			opened.close()
		}
	}
	return end
}

// stamp returns the time of the next message. It is in whole milliseconds, as results are,
// which also compresses far better.
func (w *Writer) stamp(moment time.Time) int64 {
	at := w.clock.of(moment)
	w.last = max(w.last, at-at%int64(time.Millisecond))
	return w.last
}

// Add records a value.
func (w *Writer) Add(key string, moment time.Time, data json.RawMessage) {
	at := w.stamp(moment)
	w.put(topic{name: key}, data)
	w.values[key] = Value{key, timeOf(at), data}
}

// Miss records that values of a record, or with no key of any, were lost. lost is 0 if their number is not known.
func (w *Writer) Miss(key string, moment time.Time, lost uint64, reason string) {
	at := timeOf(w.stamp(moment))
	loss := w.losses[key]
	if loss == nil {
		w.losses[key] = &storedGap{From: at, To: at, Key: key, Lost: lost, Reason: reason}
		return
	}
	loss.To = at
	loss.Lost += lost
}

// Break records that nothing comes of a record, or with no key of any, until [Writer.Resume].
func (w *Writer) Break(key string, moment time.Time, reason string) {
	if w.outages[key] == nil {
		// A hung instance is found out only after some time, so the outage may start before the last message.
		from := timeOf(min(w.stamp(moment), w.clock.of(moment))).Truncate(time.Millisecond)
		outage := &storedGap{From: from, Key: key, Reason: reason, Open: true}
		w.putGap(outage)
		w.outages[key] = outage
	}
}

// KeepValues records that the subscriptions have outlasted what [Writer.Break] began. Call it before [Writer.Resume].
func (w *Writer) KeepValues(key string) {
	if outage := w.outages[key]; outage != nil {
		outage.KeepsValues = true
	}
}

// Resume ends what [Writer.Break] began.
func (w *Writer) Resume(key string, moment time.Time) {
	w.stamp(moment)
	if outage := w.outages[key]; outage != nil {
		delete(w.outages, key)
		outage.Open = false
		w.putGap(outage)
	}
}

// Restart records that the instance was seen to have started afresh.
func (w *Writer) Restart(moment time.Time, reason string) {
	w.putGap(&storedGap{From: timeOf(w.stamp(moment)), Reason: reason, Restarted: true})
}

// Describe records the instance. A file has one description, so another starts the next file.
func (w *Writer) Describe(moment time.Time, instance Instance) {
	w.stamp(moment)
	if w.instance != nil {
		// The order of the keys differs from run to run of the same application, so it is no change.
		before, now := *w.instance, instance
		before.Order, now.Order = nil, nil
		if reflect.DeepEqual(before, now) {
			return
		}
		w.endFile()
		w.counters = nil
		// The next files must not have a channel for a record that is no longer followed.
		maps.DeleteFunc(w.values, func(key string, _ Value) bool { return !slices.Contains(instance.Recorded, key) })
	}
	w.instance = nil
	w.put(instanceTopic, encode(instance))
	w.instance = &instance
}

// Count records a listing, which has the counters.
func (w *Writer) Count(moment time.Time, list json.RawMessage) {
	w.stamp(moment)
	w.put(recordsTopic, list)
	w.counters = list
}

// Flush puts everything on the disk, and is to be called about once a second. An error is why the writer is paused.
func (w *Writer) Flush() error {
	w.followClock()
	if w.isPaused {
		w.failure = nil // A new file is tried once in each flush, and not for every value.
	}
	w.putLosses()
	if w.out == nil || w.clock.of(time.Now())-w.lastBeat >= int64(beat-time.Second) {
		w.lastBeat = w.stamp(time.Now())
		w.put(aliveTopic, nothing)
		w.putOutages()
	}
	if w.out != nil && w.unsynced {
		w.fail(w.out.sync())
		w.unsynced = false
	}
	if w.out != nil {
		// Writes to a file that someone has removed go on without an error, and would be lost.
		_, err := os.Stat(w.out.path)
		w.fail(err)
	}
	if w.failure == nil && !w.isWorking {
		w.folder.packAll() // A crash or a full disk may have left open files.
	}
	w.isPaused = w.failure != nil
	w.isWorking = w.failure == nil
	return w.failure
}

// Close ends the file at its last message. An error is why its last values are missing.
func (w *Writer) Close() error {
	w.putLosses()
	w.endFile()
	return w.failure
}

func (w *Writer) followClock() {
	skipped, step := w.clock.adjust()
	switch {
	case skipped > 2*time.Second:
		w.interrupt(fmt.Sprintf("the clock stepped forward by %s, or the machine slept", skipped.Round(time.Second)))
	case step < -time.Second:
		slog.Warn("the clock stepped back; the recording's times go on, and catch up slowly", "by", -step.Round(time.Second), "folder", w.dir)
	}
}

func (w *Writer) putLosses() {
	for _, key := range slices.Sorted(maps.Keys(w.losses)) {
		w.put(gapsTopic, encode(w.losses[key]))
	}
	clear(w.losses)
}

func (w *Writer) putOutages() {
	for _, key := range slices.Sorted(maps.Keys(w.outages)) {
		w.putGap(w.outages[key])
	}
}

func (w *Writer) putGap(g *storedGap) {
	g.To = timeOf(w.last)
	w.put(gapsTopic, encode(g))
}

// put adds a message at the last time that was stamped.
func (w *Writer) put(t topic, data []byte) {
	if w.out != nil && w.isFull() {
		w.endFile()
	}
	if w.out == nil && w.failure == nil {
		w.fail(w.startFile())
	}
	if w.out != nil {
		w.unsynced = true
		w.fail(w.out.add(t, w.message(w.last, data)))
	}
}

// message gives a message its two times: the recording's, and the one that the wall clock showed.
func (w *Writer) message(at int64, data []byte) message {
	const millisecond = int64(time.Millisecond)
	return message{at: at, clock: max(0, at-w.clock.ahead/millisecond*millisecond), data: data}
}
