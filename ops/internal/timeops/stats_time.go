package timeops

import (
	"cmp"

	"aimpipe/internal/joint"
	"aimpipe/internal/series"
)

// A part is the time of one bucket, or with by hour or weekday the time of one of those within it.
type part struct {
	bucket int
	// clock is the hour or the weekday as JSON, or empty.
	clock string
}

// beforeSpan is the bucket of the time in which the carried values came.
const beforeSpan = -1

// A cursor is the stretch of time that the table has reached. No edge of a bucket, an hour or a weekday lies within it.
type cursor struct {
	part
	start, end series.Time
	isInSpan   bool
	clockRank  int
}

// moveTo takes the cursor to the stretch that holds a time. A time on an edge is in the later stretch.
// Only the last instant of the span stays in the last bucket, unless it belongs to the next period.
func (t *statsTable) moveTo(at series.Time) {
	for t.cursor.end <= at && t.pass.failure == nil {
		leavesSpan := t.cursor.bucket == t.buckets.count()-1 && t.cursor.end == t.pass.Asked.End
		if leavesSpan && !t.pass.ExcludesEnd {
			return
		}
		t.crossEdge()
	}
}

// crossEdge books every record's time up to the end of the cursor's stretch, and moves on to the next.
func (t *statsTable) crossEdge() {
	edge := t.cursor.end
	for _, state := range t.states {
		t.book(state, edge)
		for _, c := range t.tracks.of(state.record) {
			c.data.current = nil
			if t.cursor.bucket == beforeSpan {
				t.carryCounter(state, &c.data)
			}
		}
	}
	if t.cursor.bucket != beforeSpan {
		t.lengths[t.cursor.part] += edge - t.cursor.start
	}
	if edge == t.buckets.edges[t.cursor.bucket+1] {
		t.cursor.bucket++
	}
	t.cursor.start, t.cursor.end = edge, series.Forever
	t.cursor.isInSpan = t.cursor.bucket < t.buckets.count()
	if !t.cursor.isInSpan {
		return
	}
	t.cursor.end = t.buckets.edges[t.cursor.bucket+1]
	if t.byClock != nil {
		t.narrowToClock()
	}
	t.pass.fail(t.pass.Work.Err())
}

// carryCounter decides what a counter's reading at the start of the span is.
func (t *statsTable) carryCounter(state *recordState, track *track) {
	if !state.inForce {
		track.startedUnknown = track.counter.Started()
		track.counter = series.Counter{} // It is unknown, so the increase counts from the first reading in the span.
	} else if t.pass.reportsOnChange(state.record) {
		track.counter.CountTimeFrom(t.pass.Asked.Start)
	}
}

// book gives the time since a record was last booked to the values that it had then. That time lies within the cursor's stretch.
func (t *statsTable) book(state *recordState, until series.Time) {
	span := series.Span{Start: max(state.bookedUntil, t.cursor.start), End: min(until, t.cursor.end)}
	if !t.cursor.isInSpan || span.Length() <= 0 {
		return
	}
	state.bookedUntil = span.End
	if state.verdict.Known && !state.verdict.Holds {
		if state.excluded == nil {
			state.excluded = map[part]series.Time{}
		}
		state.excluded[t.cursor.part] += span.Length()
	}
	for _, c := range t.tracks.of(state.record) {
		c.data.leadingUp = nil
		if state.verdict.Holds {
			t.bookTrack(state, c, span)
		}
	}
}

func (t *statsTable) bookTrack(state *recordState, c *column[track], span series.Span) {
	isHeld := t.pass.Timed && state.inForce && (c.data.isNumber || c.data.isText)
	if !isHeld && t.when != nil {
		if c.data.missed == nil {
			c.data.missed = map[part]bool{}
		}
		c.data.missed[t.cursor.part] = true
	}
	if !isHeld && !c.data.counter.Started() {
		return
	}
	bucket := t.bucket(state, c)
	c.data.leadingUp = bucket
	if isHeld && c.data.isNumber {
		bucket.Hold(c.data.number, span)
	} else if isHeld {
		t.textState(bucket, c).Held += span.Length()
	}
}

// finish books the time up to the end of the span.
func (t *statsTable) finish() error {
	t.moveTo(t.pass.HeldUntil)
	for _, state := range t.states {
		t.setVerdict(state, t.pass.HeldUntil, joint.Verdict{})
	}
	for t.cursor.bucket < t.buckets.count() && t.pass.failure == nil {
		t.crossEdge()
	}
	return cmp.Or(t.pass.failure, t.checkNames())
}

// checkNames fails if the params name a field that no record has, or one that could be that of several.
func (t *statsTable) checkNames() error {
	err := t.fields.Unseen()
	if unseen := t.fields.requireSeen(t.by); unseen != nil {
		return unseen.WithHint("%s; by also takes hour or weekday, and every takes day, week or month", unseen.Hint)
	}
	for _, c := range t.tracks.all {
		if err == nil && c.field != rowsAlone {
			err = t.requireOneLender(t.state(c.record))
		}
		if err == nil && t.when != nil {
			_, err = t.when.byInstance[c.record.Instance].For(c.record.Key)
		}
	}
	if err != nil || t.when == nil {
		return err
	}
	return t.when.check()
}
