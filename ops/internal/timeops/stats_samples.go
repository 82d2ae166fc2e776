package timeops

import (
	"github.com/tidwall/gjson"

	"aimpipe/internal/joint"
	"aimpipe/internal/series"
)

// takeMoment books the time up to a moment, and then takes the changes that it brings.
func (t *statsTable) takeMoment(at series.Time, changes []change) {
	if len(t.states) == 0 {
		t.chooseGrouping(changes[0].row)
	}
	t.moveTo(at)
	for i := range changes {
		t.book(t.state(changes[i].Record), at)
	}
	if t.when != nil {
		t.updateVerdicts(at, changes)
	}
	if t.by != nil {
		t.updateLabels(at, changes)
	}
	for i := range changes {
		next := &changes[i]
		state := t.state(next.Record)
		if next.kind == sampled || next.kind == carried {
			t.takeSample(state, next)
		}
		state.inForce = next.kind != lapsed
	}
}

// updateVerdicts gives each record the verdict of when that applies to it from a moment on.
func (t *statsTable) updateVerdicts(at series.Time, changes []change) {
	t.when.update(changes, func(instance string, subject *joint.Record) {
		own := t.state(t.pass.record(recordID{instance, subject.Key}))
		if own.verdict == subject.Verdict || len(t.when.byInstance[instance].Subjects()) > 1 {
			t.setVerdict(own, at, subject.Verdict)
			return
		}
		for _, state := range t.states { // The only subject decides for all records of its instance.
			if state.record.Instance == instance {
				t.setVerdict(state, at, subject.Verdict)
			}
		}
	})
	for i := range changes { // A record may be new to the table.
		r := changes[i].Record
		verdict, _ := t.when.byInstance[r.Instance].For(r.Key) // finish reports the error, if the record has anything to sum up.
		t.setVerdict(t.state(r), at, verdict)
	}
}

func (t *statsTable) setVerdict(state *recordState, at series.Time, verdict joint.Verdict) {
	t.book(state, at)
	state.verdict = verdict
}

var rowMarker = gjson.Parse("0")

func (t *statsTable) takeSample(state *recordState, next *change) {
	state.hasObjects = state.hasObjects || next.Value.IsObject()
	for _, c := range t.tracks.of(state.record) {
		c.data.isNumber, c.data.isText = false, false // The new value may lack the field.
	}
	// A result has a row of counts where it has no field to show.
	if t.by != nil || t.isGrouped() && t.fields.Named == nil {
		t.takeValue(state, next, rowsAlone, &rowMarker)
	}
	t.pass.fail(t.fields.Each(next.row, func(name string, value gjson.Result) error {
		if t.by == nil || t.fields.Named != nil { // by alone only counts the rows.
			t.takeValue(state, next, name, &value)
		}
		return t.pass.failure
	}))
}

func (t *statsTable) takeValue(state *recordState, next *change, name string, value *gjson.Result) {
	c := t.tracks.at(place{state.record, name})
	c.data.cameInSpan = c.data.cameInSpan || next.kind == sampled
	// A sample at the very end of a period is the start of the next one. Only a counter needs it.
	counts := t.cursor.isInSpan && state.verdict.Holds
	if number, isNumber := numberIn(value); isNumber {
		if next.kind == sampled {
			c.data.numbers++
		}
		t.takeNumber(state, c, series.Point{At: next.At, Number: number}, counts)
		return
	}
	if c.data.firstOther.Type == gjson.Null {
		c.data.firstOther = *value
	}
	if value.Type == gjson.String || value.IsBool() {
		t.takeText(state, c, label(*value), counts)
	}
}

func (t *statsTable) takeNumber(state *recordState, c *column[track], point series.Point, counts bool) {
	track := &c.data
	track.seenNumbers.add(point.Value != track.number.Value)
	t.chooseType(state, c)
	track.number = point.Number
	track.isNumber = true
	if t.fields.Named == nil || t.by != nil { // Only then does it matter whether the field looks like a counter.
		track.course.Add(point)
	}
	var bucket *series.Bucket
	if counts {
		bucket = t.bucket(state, c)
		t.makeRoom(bucket)
		bucket.Add(point)
	}
	if t.params.Counter && c.field != rowsAlone {
		t.takeReading(state, track, point, bucket)
	}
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

func (t *statsTable) takeText(state *recordState, c *column[track], text string, counts bool) {
	changed := c.data.seenTexts.all > 0 && text != c.data.text
	c.data.seenTexts.add(changed)
	t.chooseType(state, c)
	c.data.text = text
	// The texts of the record's only numeric field are kept too, since they may yet prevail.
	c.data.isText = t.showsTexts(c) || c.data.isNumeric && (t.fields.Named != nil || state.numericFields == 1)
	if !counts || !c.data.isText {
		return
	}
	bucket := t.bucket(state, c)
	if changed {
		bucket.Changes++
	}
	t.textState(bucket, c).Count++
}
