package timeops

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
)

// result words the table: as rows if there is something to rank, and otherwise as a summary.
func (t *statsTable) result() (string, error) {
	t.tracks.sort()
	t.keepNullFields()
	if err := t.requireSeries(); err != nil {
		return "", err
	}
	t.noteDoubts()
	var groups []*group
	for _, r := range t.pass.Records {
		groups = append(groups, t.shownGroups(t.state(r))...)
	}
	t.tracks.noteCounters()
	if !t.isGrouped() && !t.pass.HasInstances {
		summary, err := t.summary(groups)
		if err != nil || !t.ranksFigures(summary) {
			return summary, err
		}
	}
	return t.rows(groups)
}

// isSeries reports whether a track is a field with numbers or texts to show.
func (t *statsTable) isSeries(c *column[track]) bool {
	return c.field != rowsAlone && (c.data.isNumeric || t.showsTexts(c))
}

// keepNullFields takes the fields that were null throughout for numbers, if there is nothing else to show.
// A sensor may give null for a whole day, which is then a day of unknown time and no mistake of the caller's.
func (t *statsTable) keepNullFields() {
	if t.pass.FromRows || slices.ContainsFunc(t.tracks.all, t.isSeries) {
		return
	}
	for _, c := range t.tracks.all {
		c.data.isNumeric = c.field != rowsAlone && c.data.firstOther.Type == gjson.Null
	}
}

// requireSeries fails if there were values and nothing in them can be summed up. Buckets and groups may count the rows alone.
func (t *statsTable) requireSeries() error {
	if t.pass.Count == 0 || t.isGrouped() && t.fields.Named == nil || slices.ContainsFunc(t.tracks.all, t.isSeries) {
		return nil
	}
	for _, c := range t.tracks.all {
		if c.field != rowsAlone {
			return t.fields.NoNumbers(c.field, c.data.firstOther)
		}
	}
	return t.fields.NoNumbers("", gjson.Result{})
}

// shownGroups returns the groups of a record that the result has, in their order: those of its fields, and where it has none its count of rows.
func (t *statsTable) shownGroups(state *recordState) (shown []*group) {
	labels := map[string]bool{}
	for _, c := range t.shownTracks(state) {
		if c.data.groups == nil && t.params.By == "" {
			addGroup(c, "") // Nothing came or held, and the empty figures show that.
		}
		for label, g := range c.data.groups {
			shown = append(shown, g)
			labels[label] = true
		}
	}
	if state.record.Pace.Count == 0 && t.params.By == "" { // A record without any value must not go missing.
		return []*group{addGroup(t.tracks.at(place{state.record, rowsAlone}), "")}
	}
	counts := t.tracks.byPlace[place{state.record, rowsAlone}]
	sizes := map[string]int{}
	if counts != nil && (shown != nil || t.fields.Named == nil) {
		for label, g := range counts.data.groups {
			if !labels[label] && (t.by != nil || len(labels) == 0) {
				shown = append(shown, g)
			}
			if t.by != nil {
				sizes[label] = g.size()
			}
		}
	}
	slices.SortStableFunc(shown, func(a, b *group) int {
		byLabel, _ := a.key.Compare(&b.key)
		return cmp.Or(a.clockRank-b.clockRank, sizes[b.label]-sizes[a.label], byLabel, cmp.Compare(a.label, b.label))
	})
	return shown
}

// shownTracks returns the fields of a record that the result has, in the order in which the params name them.
func (t *statsTable) shownTracks(state *recordState) []*column[track] {
	// A record that was silent throughout keeps its fields, so that the result says that none of the time is known.
	wasSilent := !t.pass.FromRows && state.record.Count == 0
	tracks := slices.DeleteFunc(slices.Clone(t.tracks.of(state.record)), func(c *column[track]) bool {
		wasOverBeforeSpan := !c.data.cameInSpan && c.data.groups == nil && state.excluded == nil
		isKeptThoughSilent := wasSilent && (c.data.isNumber || c.data.isText)
		return !t.isSeries(c) || wasOverBeforeSpan && !isKeptThoughSilent
	})
	if !t.isGrouped() || t.params.Counter {
		return tracks
	}
	return t.tracks.withoutCounters(tracks, func(c *column[track]) bool { return c.data.course.OnlyRises() })
}

// summary has a member for each record if there may be several, and within that one for each field unless there is just the one.
func (t *statsTable) summary(groups []*group) (string, error) {
	byRecord := map[*seenRecord][]*group{}
	for _, g := range groups {
		byRecord[g.track.record] = append(byRecord[g.track.record], g)
	}
	if !t.pass.Keyed {
		return t.summaryOfRecord(groups)
	}
	var byKey rawjson.Object
	for _, r := range t.pass.Records {
		if t.when != nil && byRecord[r] == nil {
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

func (t *statsTable) summaryOfRecord(groups []*group) (string, error) {
	if groups == nil || groups[0].track.field == rowsAlone {
		return rawjson.Marshal(textFigures{completeness: completeness{Partial: t.pass.Partial}})
	}
	first := groups[0].track
	isScalar := first.field == rows.Scalar && t.fields.Named == nil && !t.state(first.record).hasObjects
	var byField rawjson.Object
	for _, g := range groups {
		summary, err := t.figures(g, 0, t.heldSeconds(g, 0))
		if err := cmp.Or(err, t.pass.Work.Err()); err != nil || t.fields.Single || isScalar {
			return summary, err
		}
		byField.Add(g.track.field, summary)
	}
	return byField.String(), nil
}

// ranksFigures reports whether where or sort name something that the summary has only under the names of records or fields.
func (t *statsTable) ranksFigures(summary string) bool {
	members := rawjson.Names(gjson.Parse(summary))
	return slices.ContainsFunc(slices.Concat(t.pass.Named.Where, t.pass.Named.Sort), func(name string) bool {
		startsMember := func(member string) bool { return strings.HasPrefix(member+".", name+".") }
		return !rows.IsEntryField(name) && !slices.ContainsFunc(members, startsMember)
	})
}

func (t *statsTable) rows(groups []*group) (string, error) {
	if err := t.buckets.checkRows(len(groups)); err != nil {
		return "", err
	}
	hasObjects := slices.ContainsFunc(t.states, func(s *recordState) bool { return s.hasObjects })
	var list []string
	for index := range t.buckets.count() {
		if !t.buckets.wasRead(index, t.pass.Covered) {
			continue
		}
		// The groups of a field in by share the time of a bucket, and its known share is that of all of them.
		heldInAll := map[*column[track]]float64{}
		for _, g := range groups {
			heldInAll[g.track] += t.heldSeconds(g, index)
		}
		for _, g := range groups {
			held := heldInAll[g.track]
			if t.byClock != nil {
				held = t.heldSeconds(g, index)
				if t.lengths[t.partOf(g, index)] == 0 && g.buckets[index] == nil {
					continue // The bucket has no such hour or day.
				}
			}
			figures, err := t.figures(g, index, held)
			if err := cmp.Or(err, t.pass.Work.Err()); err != nil {
				return "", err
			}
			list = append(list, rawjson.Merge(gjson.Parse(t.rowHead(g, index, hasObjects)), gjson.Parse(figures)))
		}
	}
	return rawjson.List(list), nil
}

// rowHead returns the members that say what a row is about.
func (t *statsTable) rowHead(g *group, index int, hasObjects bool) string {
	var head rawjson.Object
	if t.buckets.isCut {
		head.Add("at", rawjson.Quote(t.pass.formatTime(t.buckets.at(index))))
	}
	if t.pass.HasInstances {
		head.Add("instance", rawjson.Quote(g.track.record.Instance))
	}
	if t.pass.Keyed && (t.by == nil || t.by.Name != "record_key") {
		head.Add("record_key", rawjson.Quote(g.track.record.Key))
	}
	if name := t.params.By; g.label != "" {
		if slices.Contains(figureNames, name) || name == "at" && t.buckets.isCut {
			name = "by_" + name
		}
		head.Add(name, g.label)
	}
	if g.track.field != rowsAlone && !t.fields.Single && hasObjects {
		head.Add("field", rawjson.Quote(g.track.field))
	}
	return head.String()
}

// figureNames are the members of a row that the field in by must not hide.
var figureNames = []string{
	"count", "min", "max", "mean", "field", "increase", "per_second", "partial",
	"time_mean", "total", "min_at", "max_at", "resets", "known", "seconds", "changes", "distinct", "values",
}
