package timeops

import (
	"fmt"
	"slices"

	"aimpipe/internal/fault"
	"aimpipe/internal/series"
)

// noteDoubts says what was left out of the figures, and which of them could mislead.
func (t *statsTable) noteDoubts() {
	t.noteRowsLeftOut()
	if t.params.Counter && !t.pass.Timed {
		t.pass.Call.Note("the rows have no times, so there is no per_second; give watch or history timed:true")
	}
	hasNumbers := slices.ContainsFunc(t.tracks.all, func(c *column[track]) bool { return c.data.isNumeric })
	if t.needsNumbers() && !hasNumbers && t.pass.Count > 0 {
		t.pass.Call.Note("per, counter and reaches need a number, and the values have none; seconds has the time in each state")
	}
	t.noteTracks(`%s leapt from 0 in one step, which increase counts; if that 0 was no true reading, add when:"value > 0"`,
		func(c *track) bool { return c.counter.LeaptFromZero() })
	t.noteTracks("%s was unknown at the start, so increase counts from its first reading in the span",
		func(c *track) bool { return c.startedUnknown && c.numbers > 0 })
	if t.isGrouped() {
		t.noteTracks("after a gap in %s, all that it gained meanwhile is in the row of its next reading", func(c *track) bool { return c.roseUnseen })
		return
	}
	whole := func(c *track) *series.Bucket { return bucketOf(c.groups[""], 0) }
	t.noteTracks("a line fits %s badly, as with a step: trend is more than the range, so compare first with last", func(c *track) bool {
		if whole(c).Samples.Count == 0 || t.params.Counter {
			return false
		}
		_, overshoots := whole(c).Spread.Trend()
		return overshoots
	})
	t.noteTracks("p50, p95 and outliers of %s are estimates, from a random sample of the values", func(c *track) bool {
		return whole(c).Samples.Count > 0 && whole(c).Spread.Kept() < whole(c).Samples.Count
	})
}

// noteRowsLeftOut counts the rows without a number in each field that is numeric or was asked for in vain, and those with one in a text field.
func (t *statsTable) noteRowsLeftOut() {
	var counts, strays []string
	for _, c := range t.tracks.all {
		if c.field != rowsAlone && !c.data.isNumeric && c.data.numbers > 0 {
			strays = append(strays, fmt.Sprintf("%s (%d of %d rows)", t.nameOf(c.place), c.data.numbers, c.record.Count))
		}
		needsNumbers := c.data.isNumeric || t.fields.Named != nil && !t.showsTexts(c)
		if lacking := c.record.Count - c.data.numbers; c.field != rowsAlone && needsNumbers && lacking > 0 {
			counts = append(counts, fmt.Sprintf("%s (%d of %d rows)", t.nameOf(c.place), lacking, c.record.Count))
		}
	}
	if strays != nil {
		t.pass.Call.Note("left out where it is a number among texts: %s", fault.Join(strays, namesInNote))
	}
	if counts != nil {
		t.pass.Call.Note("left out where it is no number: %s", fault.Join(counts, namesInNote))
	}
}

// nameOf is how a note calls a field.
func (t *statsTable) nameOf(p place) string {
	if t.pass.Keyed || t.pass.HasInstances {
		return p.name()
	}
	return p.field
}

// noteTracks names the numeric fields that pass a test, if there are any.
func (t *statsTable) noteTracks(format string, applies func(*track) bool) {
	var names []string
	for _, c := range t.tracks.all {
		if c.data.isNumeric && applies(&c.data) {
			names = append(names, t.nameOf(c.place))
		}
	}
	if names != nil {
		t.pass.Call.Note(format, fault.Join(names, namesInNote))
	}
}
