package timeops

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
)

// rows is the result of stats with every or by.
func (t *statsTable) rows() (statsResult, error) {
	t.addSilentRecords()
	t.tracks.sort(t.fields)
	if err := t.noteOthers(); err != nil {
		return "", err
	}
	t.noteTracks("after a gap in %s, all that it gained meanwhile is in the row of its next reading", func(c *column[track]) bool { return c.data.roseUnseen })
	var groups []*group
	var allCounters []string
	for _, r := range t.pass.Records {
		tracks, counters := t.shownTracks(t.state(r))
		groups = append(groups, t.shownGroups(tracks)...)
		allCounters = append(allCounters, counters...)
	}
	noteCounters(t.pass, allCounters)
	return t.rowsOf(groups)
}

func (t *statsTable) rowsOf(groups []*group) (statsResult, error) {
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
			if err := cmp.Or(err, t.pass.Call.Err()); err != nil {
				return "", err
			}
			list = append(list, rawjson.Merge(gjson.Parse(t.rowHead(g, index, hasObjects)), gjson.Parse(figures)))
		}
	}
	return statsResult(rawjson.List(list)), nil
}

// addSilentRecords gives a record that has no values a track, so that it shows as empty buckets.
func (t *statsTable) addSilentRecords() {
	for _, r := range t.pass.Records {
		if r.Pace.Count == 0 && t.params.By == "" {
			c, _ := t.track(t.state(r), "") // The call's memory is checked again when the result is kept.
			addGroup(c, "")
		}
	}
}

// shownGroups picks the groups of a record that give rows, in their order: those of its fields, and where it has none its count of rows.
func (t *statsTable) shownGroups(tracks []*column[track]) (shown []*group) {
	var rowCounts map[string]*group
	labels := map[string]bool{}
	for _, c := range tracks {
		if c.field == "" {
			rowCounts = c.data.groups
			continue
		}
		if c.data.groups == nil && t.params.By == "" {
			addGroup(c, "") // Nothing came or held, and the empty buckets show that.
		}
		for label, g := range c.data.groups {
			shown = append(shown, g)
			labels[label] = true
		}
	}
	sizes, keys := map[string]int{}, map[string]*rows.Key{}
	for label, g := range rowCounts {
		for _, bucket := range g.buckets {
			sizes[label] += bucket.Samples.Count
		}
		keys[label] = new(rows.KeyOf(gjson.Parse(label)))
		if !labels[label] && (t.by != nil || len(labels) == 0) {
			shown = append(shown, g)
		}
	}
	slices.SortStableFunc(shown, func(a, b *group) int {
		if t.byClock != nil {
			return t.byClock.rank[a.label] - t.byClock.rank[b.label]
		}
		if t.by == nil {
			return 0
		}
		byLabel, _ := keys[a.label].Compare(keys[b.label])
		return cmp.Or(sizes[b.label]-sizes[a.label], byLabel, cmp.Compare(a.label, b.label))
	})
	return shown
}

// shownTracks returns the tracks of a record that have numbers or texts to show. Unless the fields are
// named, it leaves out the counters and clocks of a record that has other numbers too.
func (t *statsTable) shownTracks(state *recordState) (tracks []*column[track], counters []string) {
	tracks = slices.DeleteFunc(slices.Clone(state.tracks), func(c *column[track]) bool {
		return c.field != "" && !c.data.hasNumbers && !t.showsTexts(c)
	})
	slices.SortStableFunc(tracks, func(a, b *column[track]) int {
		return t.fields.Place(a.record, a.field) - t.fields.Place(b.record, b.field)
	})
	isReading := func(c *column[track]) bool { return c.field != "" && !c.data.course.OnlyRises() }
	if t.fields.Named != nil || t.params.Counter || !slices.ContainsFunc(tracks, isReading) {
		return tracks, nil
	}
	tracks = slices.DeleteFunc(tracks, func(c *column[track]) bool {
		isCounter := c.field != "" && c.data.course.OnlyRises()
		if isCounter {
			counters = append(counters, c.field)
		}
		return isCounter
	})
	return tracks, counters
}

// noteOthers tells of the values that are left out for being no numbers, and fails if the named fields have nothing else.
func (t *statsTable) noteOthers() error {
	if t.fields.Named == nil {
		t.noteTracks("some rows have no number in %s", func(c *column[track]) bool { return c.data.numbers < c.record.Count })
		return nil
	}
	hasSeries := slices.ContainsFunc(t.tracks.all, func(c *column[track]) bool { return c.field != "" && (c.data.hasNumbers || c.data.hasTexts) })
	others := 0
	for _, c := range t.tracks.all {
		if c.data.others > 0 && !hasSeries {
			return t.fields.NoNumbers(c.field, c.data.firstOther)
		}
		if !t.showsTexts(c) {
			others += c.data.others
		}
	}
	if others > 0 {
		t.pass.Call.Note("left out %d values that are no number", others)
	}
	return nil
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
	if g.track.field != "" && !t.fields.Single && hasObjects {
		head.Add("field", rawjson.Quote(g.track.field))
	}
	return head.String()
}

// figureNames are the members of a row that the field in by must not hide.
var figureNames = []string{
	"count", "min", "max", "mean", "field", "increase", "per_second", "partial",
	"time_mean", "total", "min_at", "max_at", "resets", "known", "seconds", "changes", "distinct", "values",
}
