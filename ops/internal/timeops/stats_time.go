package timeops

import (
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
func (t *statsTable) moveTo(at series.Time) error {
	for t.cursor.end <= at {
		leavesSpan := t.cursor.bucket == t.buckets.count()-1 && t.cursor.end == t.pass.Asked.End
		if leavesSpan && !t.pass.ExcludesEnd {
			return nil
		}
		if err := t.crossEdge(); err != nil {
			return err
		}
	}
	return nil
}

// crossEdge books every record's time up to the end of the cursor's stretch, and moves on to the next.
func (t *statsTable) crossEdge() error {
	edge := t.cursor.end
	for _, state := range t.states {
		if err := t.book(state, edge); err != nil {
			return err
		}
		for _, c := range state.tracks {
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
		return nil
	}
	t.cursor.end = t.buckets.edges[t.cursor.bucket+1]
	if t.byClock != nil {
		t.narrowToClock()
	}
	return t.pass.Work.Err()
}

// carryCounter decides what a counter's reading at the start of the span is.
func (t *statsTable) carryCounter(state *recordState, track *track) {
	if !state.inForce {
		track.counter = series.Counter{} // It is unknown, so the increase counts from the first reading in the span.
	} else if t.pass.reportsOnChange(state.record) {
		track.counter.CountTimeFrom(t.pass.Asked.Start)
	}
}

// book gives the time since a record was last booked to the values that it had then. That time lies within the cursor's stretch.
func (t *statsTable) book(state *recordState, until series.Time) error {
	span := series.Span{Start: max(state.bookedUntil, t.cursor.start), End: min(until, t.cursor.end)}
	if !t.cursor.isInSpan || span.Length() <= 0 {
		return nil
	}
	state.bookedUntil = span.End
	if state.verdict.Known && !state.verdict.Holds {
		if state.excluded == nil {
			state.excluded = map[part]series.Time{}
		}
		state.excluded[t.cursor.part] += span.Length()
	}
	for _, c := range state.tracks {
		c.data.leadingUp = nil
		if !state.verdict.Holds {
			continue
		}
		if err := t.bookTrack(state, c, span); err != nil {
			return err
		}
	}
	return nil
}

func (t *statsTable) bookTrack(state *recordState, c *column[track], span series.Span) error {
	isHeld := t.pass.Timed && state.inForce && (c.data.isNumber || c.data.isText)
	if !isHeld && t.when != nil {
		if c.data.missed == nil {
			c.data.missed = map[part]bool{}
		}
		c.data.missed[t.cursor.part] = true
	}
	if !isHeld && !c.data.counter.Started() {
		return nil
	}
	bucket, err := t.bucket(state, c)
	c.data.leadingUp = bucket
	if err != nil || !isHeld {
		return err
	}
	if c.data.isNumber {
		bucket.Hold(c.data.number, span)
		return nil
	}
	entry, err := t.textState(bucket, c.data.text)
	entry.Held += span.Length()
	return err
}

// finish books the time up to the end of the span.
func (t *statsTable) finish() error {
	if err := t.moveTo(t.pass.HeldUntil); err != nil {
		return err
	}
	for _, state := range t.states {
		if err := t.setVerdict(state, t.pass.HeldUntil, joint.Verdict{}); err != nil {
			return err
		}
	}
	for t.cursor.bucket < t.buckets.count() {
		if err := t.crossEdge(); err != nil {
			return err
		}
	}
	return t.checkNames()
}

// checkNames fails if the params name a field that no record has, or one that could be that of several.
func (t *statsTable) checkNames() error {
	err := t.fields.Unseen(t.by)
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
	return t.when.misspelt()
}
