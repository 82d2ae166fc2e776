package timeops

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
	"aimpipe/internal/series"
)

// summaries is the result of stats over the whole span. It has a member for each record if there
// may be several, and within that one for each field unless there is just the one.
func (t *statsTable) summaries() (statsResult, error) {
	shown, err := t.summarizedGroups()
	if err != nil {
		return "", err
	}
	t.noteSummaries()
	if t.pass.HasInstances { // Rows let sort and top rank the instances.
		return t.rowsOf(shown)
	}
	summary, err := t.nested(shown)
	if err == nil && t.ranksFigures(summary) {
		return t.rowsOf(shown)
	}
	return statsResult(summary), err
}

// ranksFigures reports whether where or sort name something that the summary has only under the names of records or fields.
func (t *statsTable) ranksFigures(summary string) bool {
	members := rawjson.Names(gjson.Parse(summary))
	return slices.ContainsFunc(slices.Concat(t.pass.Named.Where, t.pass.Named.Sort), func(name string) bool {
		startsMember := func(member string) bool { return strings.HasPrefix(member+".", name+".") }
		return !rows.IsEntryField(name) && !slices.ContainsFunc(members, startsMember)
	})
}

func (t *statsTable) nested(shown []*group) (string, error) {
	byRecord := map[*seenRecord][]*group{}
	for _, g := range shown {
		byRecord[g.track.record] = append(byRecord[g.track.record], g)
	}
	if !t.pass.Keyed {
		return t.summaryOfRecord(shown)
	}
	var byKey rawjson.Object
	for _, r := range t.pass.Records {
		if t.when != nil && byRecord[r] == nil && r.Pace.Count > 0 {
			continue // The record is there for the condition.
		}
		summary, err := t.summaryOfRecord(byRecord[r])
		if err != nil {
			return "", err
		}
		byKey.Add(r.Key, summary)
	}
	return byKey.String(), nil
}

// summarizedGroups returns the one group of each track that has something to show.
func (t *statsTable) summarizedGroups() (shown []*group, err error) {
	t.tracks.sort(t.fields)
	for _, c := range t.tracks.all {
		g := c.data.groups[""]
		wasOverBeforeSpan := c.data.numbers+c.data.others == 0 && g == nil && t.state(c.record).excluded == nil
		// A record that was silent throughout keeps its fields, so that the result says that none of the time is known.
		wasSilent := !t.pass.FromRows && c.record.Count == 0 && (c.data.isNumber || c.data.isText)
		if wasOverBeforeSpan && !wasSilent {
			continue
		}
		if !c.data.hasNumbers && !t.showsTexts(c) {
			if t.fields.Named != nil && (!t.pass.Keyed || c.data.firstOther.Type != gjson.Null) {
				return nil, t.fields.NoNumbers(c.field, c.data.firstOther)
			}
			continue
		}
		if g == nil {
			g = addGroup(c, "")
		}
		shown = append(shown, g)
	}
	hasSeries := slices.ContainsFunc(t.tracks.all, func(c *column[track]) bool { return c.data.hasNumbers || c.data.hasTexts })
	if !hasSeries && t.pass.Count > 0 {
		return nil, t.fields.NoNumbers("", gjson.Result{})
	}
	return shown, nil
}

func (t *statsTable) summaryOfRecord(groups []*group) (string, error) {
	if groups == nil {
		return rawjson.Marshal(textFigures{completeness: completeness{Partial: t.pass.Partial}})
	}
	first := groups[0].track
	isScalar := first.field == rows.Scalar && t.fields.Named == nil && !t.state(first.record).hasObjects
	var byField rawjson.Object
	for _, g := range groups {
		summary, err := t.figures(g, 0, t.heldSeconds(g, 0))
		if err != nil || t.fields.Single || isScalar {
			return summary, err
		}
		byField.Add(g.track.field, summary)
		if err := t.pass.Call.Err(); err != nil {
			return "", err
		}
	}
	return byField.String(), nil
}

func (t *statsTable) noteSummaries() {
	whole := func(c *column[track]) *series.Bucket { return bucketOf(c.data.groups[""], 0) }
	if all := t.tracks.all; len(all) == 1 && all[0].data.hasNumbers && all[0].data.numbers < all[0].record.Count {
		t.pass.Call.Note("left out %d of %d rows, which have no number there", all[0].record.Count-all[0].data.numbers, all[0].record.Count)
	} else {
		t.noteTracks("some rows have no number in %s", func(c *column[track]) bool { return c.data.numbers < c.record.Count })
	}
	t.noteTracks("a line fits %s badly, as with a step: trend is more than the range, so compare first with last", func(c *column[track]) bool {
		if whole(c).Samples.Count == 0 || t.params.Counter {
			return false
		}
		_, overshoots := whole(c).Spread.Trend()
		return overshoots
	})
	t.noteTracks("p50, p95 and outliers of %s are estimates, from a random sample of the values", func(c *column[track]) bool {
		return whole(c).Samples.Count > 0 && whole(c).Spread.Kept() < whole(c).Samples.Count
	})
}
