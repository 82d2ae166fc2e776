package timeops

import (
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/sample"
	"aimpipe/internal/series"
	"aimpipe/internal/source"
	"aimpipe/internal/timespec"
	"aimpipe/pipeline"
)

// A seenRecord is one of the things whose values an op reads. The plain rows of an earlier step are one record with no key.
type seenRecord struct {
	recordID
	// Index is its place among the records, in the order in which the params name them.
	Index int
	// Count is how many of its samples have been handed over, without those from before the span.
	Count int
	// Pace has also seen the samples from before the span, and may be ahead of those that have been handed over.
	series.Pace

	held heldValue
	// outages are the first gaps of the source that concern it.
	outages []series.Span
	// wasSearched is set once its earlier values have been searched for rests.
	wasSearched bool
}

// A recordID tells records apart. Instance is empty unless several instances are read.
type recordID source.RecordID

// String names a record in a message or a picture.
func (id recordID) String() string { return strings.TrimSpace(id.Instance + " " + id.Key) }

// A row is one sample, parsed.
type row struct {
	Record *seenRecord
	// At counts a second for each position if the rows have no times.
	At    series.Time
	Value gjson.Result
	// Wrapper is the row of an earlier step that held Value, if one did. A field may be named from there too.
	Wrapper string
}

// A readPass is one pass of an op over its input.
type readPass struct {
	*timeInput
	// hold is the param of that name, or 0 to go by each record's pace.
	hold series.Time
	// Named has the members that the step's clauses name. A result must have those, even where it could leave them out.
	Named pipeline.ClauseNames

	// These are complete after the pass.
	Records []*seenRecord
	Count   int
	// HasInstances is set if the events name their instances, so that the result must too.
	HasInstances bool
	// Covered is the part of the span that was read. Partial is set if that is not all of it.
	Covered series.Span
	Partial bool
	// HeldUntil is where the last values stop holding: the end of the span, or now if that is earlier.
	HeldUntil series.Time

	// failure is the first error of the arithmetic, such as the end of the call's memory. It ends the pass after the present moment.
	failure error

	byID    map[recordID]*seenRecord
	latest  *seenRecord // the one that was looked up last
	tracker *holdTracker
}

func newReadPass(t *timeInput, hold series.Time) *readPass {
	return &readPass{timeInput: t, hold: hold, Covered: t.Asked, Partial: t.partialRows, Named: t.Call.ClauseNames(), byID: map[recordID]*seenRecord{}}
}

// fail ends the pass, unless the error is nil.
func (r *readPass) fail(err error) {
	if r.failure == nil {
		r.failure = err
	}
}

// charge counts bytes that the op keeps against the call's memory.
func (r *readPass) charge(bytes int) { r.fail(r.Call.Hold(bytes)) }

func (r *readPass) record(id recordID) *seenRecord {
	if r.latest != nil && r.latest.recordID == id {
		return r.latest
	}
	r.latest = r.byID[id]
	if r.latest == nil {
		r.latest = &seenRecord{recordID: id, Index: len(r.Records)}
		r.byID[id] = r.latest
		r.Records = append(r.Records, r.latest)
		r.HasInstances = r.HasInstances || id.Instance != ""
	}
	return r.latest
}

// TrackChanges hands over the changes of the records' values, a moment at a time: first those of the
// earlier events, which LookBack gives, and then those of the span.
func (r *readPass) TrackChanges(earlier []sample.Event, visit func(at series.Time, changes []change)) error {
	if err := r.addRecords(); err != nil {
		return err
	}
	tracker := r.startTracking(earlier, visit)
	r.tracker = tracker
	if err := r.findResting(r.Asked.Start); err != nil {
		return err
	}
	r.HeldUntil = r.Now
	err := r.Read(func(e sample.Event) error {
		if e.Gap == nil { // An instance's clock may be ahead of now.
			r.HeldUntil = max(r.HeldUntil, series.At(e.At))
		}
		tracker.add(&e, sampled)
		return r.failure
	})
	if err != nil {
		return err
	}
	r.HeldUntil = max(min(r.HeldUntil, r.Covered.End), r.Asked.Start)
	if !tracker.hasReleased { // A longer span has had to go by its own values.
		if err := r.findResting(r.HeldUntil); err != nil {
			return err
		}
	}
	tracker.finish(r.HeldUntil)
	return r.failure
}

// addRecords makes the records that the params name, so that they keep that order, and one without values is there too.
// It may take as long as the read, so an op refuses what it can before it.
func (r *readPass) addRecords() error {
	if r.FromRows {
		return nil // Rows name their records, and their instances, as they come.
	}
	keys, err := r.Source.Keys(r.Call, r.query)
	parts := []*source.Part{{Keys: keys}}
	if merged, ok := r.Source.(*source.Merged); ok {
		parts = merged.Parts()
	}
	for _, part := range parts {
		for _, key := range part.Keys {
			r.record(recordID{part.Instance, key})
		}
	}
	return r.explain(err)
}

// startTracking returns a tracker that has been given the events from before the span.
func (r *readPass) startTracking(earlier []sample.Event, visit func(series.Time, []change)) *holdTracker {
	tracker := &holdTracker{pass: r, visit: visit, now: -series.Forever, due: series.Forever}
	for i, e := range earlier {
		r.Partial = r.Partial || e.Gap != nil && e.Gap.Cause == sample.Unread
		tracker.add(&earlier[i], carried)
	}
	return tracker
}

// learn adds a sample to its record's pace, whose memory grows until it has seen enough intervals.
func (r *readPass) learn(rec *seenRecord, at series.Time, value string) {
	const bytesPerSample, growsUpTo, batch = 48, 2048, 16
	rec.Add(at, value)
	if n := rec.Pace.Count; n < growsUpTo && n%batch == 1 {
		r.charge(batch * bytesPerSample)
	}
}

// holdOf returns for how long a record's value stays in force if no other follows.
func (r *readPass) holdOf(rec *seenRecord) series.Time {
	if !r.Timed {
		return series.Forever
	}
	if r.hold > 0 {
		return r.hold
	}
	return rec.Hold()
}

// reportsOnChange reports whether a record's values are steps, and not readings of something that varies in between.
func (r *readPass) reportsOnChange(rec *seenRecord) bool {
	return r.Timed && (r.hold == series.Forever || rec.Reporting() != series.Steady)
}

// formatTime writes a time for a result.
func (r *readPass) formatTime(t series.Time) string { return r.Calendar.Format(t.UTC()) }

func formatLength(length series.Time) string { return timespec.FormatLength(length.Duration()) }

func parseLength(param, text string) (series.Time, error) {
	length, err := timespec.ParseLength(param, text)
	return series.Length(length), err
}
