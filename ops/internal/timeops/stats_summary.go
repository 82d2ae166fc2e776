package timeops

import (
	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
)

// summaries is the result of stats over the whole span. It has a member for each record if there
// may be several, and within that one for each field unless there is just the one.
func (t *statsTable) summaries() (statsResult, error) {
	t.tracks.sort(t.fields)
	shown := map[*record][]*column[track]{}
	for _, c := range t.tracks.all {
		if c.of.numbers > 0 || c.of.groups != nil && t.showsTexts(c) {
			shown[c.record] = append(shown[c.record], c)
		} else if t.fields.Named != nil && (!t.Keyed || c.of.firstOther.Type != gjson.Null) {
			return "", t.fields.NoNumbers(c.field, c.of.firstOther)
		}
	}
	if len(shown) == 0 && t.Count > 0 {
		return "", t.fields.NoNumbers("", gjson.Result{})
	}
	t.noteSummaries()
	var byKey rawjson.Object
	for _, r := range t.Records {
		summary, err := t.summaryOfRecord(shown[r])
		if err != nil || !t.Keyed {
			return statsResult(summary), err
		}
		byKey.Add(r.Key, summary)
	}
	if !t.Keyed {
		summary, err := t.summaryOfRecord(nil)
		return statsResult(summary), err
	}
	return statsResult(byKey.String()), nil
}

func (t *statsTable) summaryOfRecord(tracks []*column[track]) (string, error) {
	if tracks == nil {
		return rawjson.Marshal(textFigures{Partial: t.Partial})
	}
	isScalar := tracks[0].field == rows.Scalar && t.fields.Named == nil && !t.state(tracks[0].record).hasObjects
	if t.fields.Single || isScalar {
		return t.summaryOfField(tracks[0])
	}
	var byField rawjson.Object
	for _, c := range tracks {
		summary, err := t.summaryOfField(c)
		if err != nil {
			return "", err
		}
		byField.Add(c.field, summary)
	}
	return byField.String(), nil
}

func (t *statsTable) summaryOfField(c *column[track]) (string, error) {
	if err := t.Call.Err(); err != nil {
		return "", err
	}
	bucket := c.of.groups[""].buckets[0]
	if c.of.numbers > 0 {
		return rawjson.Marshal(t.numberFigures(bucket))
	}
	figures, err := t.textFigures(c.field, bucket)
	if err != nil {
		return "", err
	}
	return rawjson.Marshal(figures)
}

func (t *statsTable) noteSummaries() {
	// note names the numeric fields that pass a test, if there are any.
	note := func(format string, applies func(*column[track]) bool) {
		const shown = 8
		var names []string
		for _, c := range t.tracks.all {
			if c.of.numbers > 0 && applies(c) {
				names = append(names, t.nameOf(c.place))
			}
		}
		if names != nil {
			t.Call.Note(format, fault.Join(names, shown))
		}
	}
	if all := t.tracks.all; len(all) == 1 && all[0].of.numbers > 0 && all[0].of.numbers < all[0].record.Count {
		t.Call.Note("left out %d of %d rows, which have no number there", all[0].record.Count-all[0].of.numbers, all[0].record.Count)
	} else {
		note("some rows have no number in %s", func(c *column[track]) bool { return c.of.numbers < c.record.Count })
	}
	note("a line fits %s badly, as with a step: trend is more than the range, so compare first with last", func(c *column[track]) bool {
		_, overshoots := c.of.groups[""].buckets[0].Spread.Trend()
		return overshoots && !t.params.Counter
	})
	note("p50, p95 and outliers of %s are estimates, from a random sample of the values", func(c *column[track]) bool {
		return c.of.groups[""].buckets[0].Spread.Kept() < c.of.numbers
	})
	note("%s fell, which counts as a reset to zero", func(c *column[track]) bool {
		return t.params.Counter && c.of.groups[""].buckets[0].Increase.Resets > 0
	})
	if t.params.Counter && !t.Timed {
		t.Call.Note("the rows have no times, so there is no per_second; give watch or history timed:true")
	}
}

func (t *statsTable) nameOf(p place) string {
	if t.Keyed {
		return p.name()
	}
	return p.field
}
