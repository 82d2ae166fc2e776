package timeops

import (
	"github.com/tidwall/gjson"

	"aimpipe/internal/joint"
	"aimpipe/internal/series"
)

// takeMoment books the time up to a moment, and then takes the changes that it brings.
func (t *statsTable) takeMoment(at series.Time, changes []change) error {
	if len(t.states) == 0 {
		t.chooseGrouping(changes[0].row)
	}
	if err := t.moveTo(at); err != nil {
		return err
	}
	for i := range changes {
		if err := t.book(t.state(changes[i].Record), at); err != nil {
			return err
		}
	}
	if t.when != nil {
		if err := t.updateVerdicts(at, changes); err != nil {
			return err
		}
	}
	if t.by != nil {
		if err := t.updateLabels(at, changes); err != nil {
			return err
		}
	}
	for i := range changes {
		next := &changes[i]
		state := t.state(next.Record)
		if next.kind == sampled || next.kind == carried {
			if err := t.takeSample(state, next); err != nil {
				return err
			}
		}
		state.inForce = next.kind != lapsed
	}
	return nil
}

// updateVerdicts gives each record the verdict of when that applies to it from a moment on.
func (t *statsTable) updateVerdicts(at series.Time, changes []change) error {
	err := t.when.update(changes, func(instance string, subject *joint.Record) error {
		own := t.state(t.pass.record(recordID{instance, subject.Key}))
		if own.verdict == subject.Verdict || len(t.when.byInstance[instance].Subjects()) > 1 {
			return t.setVerdict(own, at, subject.Verdict)
		}
		for _, state := range t.states { // The only subject decides for all records of its instance.
			if state.record.Instance != instance {
				continue
			}
			if err := t.setVerdict(state, at, subject.Verdict); err != nil {
				return err
			}
		}
		return nil
	})
	for i := 0; i < len(changes) && err == nil; i++ { // A record may be new to the table.
		r := changes[i].Record
		verdict, _ := t.when.byInstance[r.Instance].For(r.Key) // finish reports the error, if the record has anything to sum up.
		err = t.setVerdict(t.state(r), at, verdict)
	}
	return err
}

func (t *statsTable) setVerdict(state *recordState, at series.Time, verdict joint.Verdict) error {
	err := t.book(state, at)
	state.verdict = verdict
	return err
}

var rowMarker = gjson.Parse("0")

func (t *statsTable) takeSample(state *recordState, next *change) error {
	state.hasObjects = state.hasObjects || next.Value.IsObject()
	for _, c := range state.tracks {
		c.data.isNumber, c.data.isText = false, false // The new value may lack the field.
	}
	// A result has a row of counts where it has no field to show.
	if t.by != nil || t.isGrouped() && t.fields.Named == nil {
		if err := t.takeValue(state, next, rowsAlone, rowMarker); err != nil {
			return err
		}
	}
	return t.fields.Each(next.row, func(name string, value gjson.Result) error {
		if t.by != nil && t.fields.Named == nil {
			return nil // by alone only counts the rows.
		}
		return t.takeValue(state, next, name, value)
	})
}

func (t *statsTable) takeValue(state *recordState, next *change, name string, value gjson.Result) error {
	c, err := t.track(state, name)
	if err != nil {
		return err
	}
	// A sample at the very end of a period is the start of the next one. Only a counter needs it.
	counts := t.cursor.isInSpan && state.verdict.Holds
	c.data.cameInSpan = c.data.cameInSpan || next.kind == sampled
	if number, isNumber := numberIn(value); isNumber {
		if next.kind == sampled {
			c.data.numbers++
		}
		return t.takeNumber(state, c, series.Point{At: next.At, Number: number}, counts)
	}
	if c.data.firstOther.Type == gjson.Null {
		c.data.firstOther = value
	}
	if value.Type == gjson.String || value.IsBool() {
		return t.takeText(state, c, label(value), counts)
	}
	return nil
}

func (t *statsTable) takeNumber(state *recordState, c *column[track], point series.Point, counts bool) (err error) {
	track := &c.data
	track.number = point.Number
	track.isNumber = true
	track.hasNumbers = true
	state.hasNumbers = state.hasNumbers || c.field != rowsAlone
	if t.fields.Named == nil || t.by != nil { // Only then does it matter whether the field looks like a counter.
		if step, ok := track.steps.Next(point); ok {
			track.course.Add(step)
		}
	}
	var bucket *series.Bucket
	if counts {
		bucket, err = t.bucket(state, c)
		if err != nil {
			return err
		}
		err = t.makeRoom(bucket)
		bucket.Add(point)
	}
	if t.params.Counter && c.field != rowsAlone {
		t.takeReading(state, track, point, bucket)
	}
	return err
}

// takeReading books a counter's step. bucket is the one that the reading is in, or nil if it does not count.
func (t *statsTable) takeReading(state *recordState, track *track, point series.Point, bucket *series.Bucket) {
	var into *series.Increase
	if !track.counter.Started() {
		track.leadingUp = bucket // This takes the steps between readings of the very first instant.
	} else if track.leadingUp != nil {
		into = &track.leadingUp.Increase
		track.roseUnseen = track.roseUnseen || !state.inForce
	}
	track.counter.Add(point, into)
	if t.by == nil || bucket == nil {
		return
	}
	g := track.groups[state.label]
	if g.increases == nil {
		g.increases = map[int]*series.Increase{}
	}
	if g.increases[t.cursor.bucket] == nil {
		g.increases[t.cursor.bucket] = &series.Increase{}
	}
	g.counter.Add(point, g.increases[t.cursor.bucket])
}

func (t *statsTable) takeText(state *recordState, c *column[track], text string, counts bool) error {
	changed := c.data.hasTexts && text != c.data.text
	c.data.text, c.data.hasTexts = text, true
	c.data.isText = t.showsTexts(c)
	if !counts || !c.data.isText {
		return nil
	}
	bucket, err := t.bucket(state, c)
	if err != nil {
		return err
	}
	if changed {
		bucket.Changes++
	}
	entry, err := t.textState(bucket, text)
	entry.Count++
	return err
}
