package timeops

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
	"aimpipe/internal/series"
)

// rows is the result of stats with every or by. It leaves out the buckets of which only a part was read.
func (t *statsTable) rows() (statsResult, error) {
	groups, err := t.shownGroups()
	if err != nil {
		return "", err
	}
	if err := t.buckets.checkRows(len(groups)); err != nil {
		return "", err
	}
	var list []string
	for index := range t.buckets.count() {
		span := t.buckets.spanOf(index)
		if t.buckets.isCut() && (span.Start < t.Covered.Start || span.End > t.Covered.End) {
			continue
		}
		for _, g := range groups {
			figures, err := t.rowFigures(g, cmp.Or(g.buckets[index], &series.Bucket{}))
			if err != nil {
				return "", err
			}
			list = append(list, rawjson.Merge(gjson.Parse(t.rowHead(g, span.Start)), gjson.Parse(figures)))
		}
	}
	return statsResult(rawjson.List(list)), nil
}

// A recordGroup names the rows of one record that have one value of by.
type recordGroup struct {
	record *record
	label  string
}

// shownGroups picks the groups that give rows: those with numbers, or where a record has none its count of rows.
func (t *statsTable) shownGroups() ([]*group, error) {
	if t.by == nil {
		for _, r := range t.Records { // A record that was silent throughout shows as empty buckets.
			if c, isNew, _ := t.tracks.at(t.Call, place{record: r}, 0); isNew {
				c.of.newGroup(c, "")
			}
		}
	}
	t.tracks.sort(t.fields)
	var groups []*group
	rowCounts, hasNumbers, hasReadings := map[recordGroup]int{}, map[recordGroup]bool{}, map[*record]bool{}
	for _, c := range t.tracks.all {
		for label, g := range c.of.groups {
			groups = append(groups, g)
			if c.field == "" {
				rowCounts[recordGroup{c.record, label}] = g.count
				continue
			}
			hasNumbers[recordGroup{c.record, label}] = true
			hasReadings[c.record] = hasReadings[c.record] || !g.course.OnlyRises()
		}
	}
	if err := t.noteOthers(len(hasNumbers) > 0); err != nil {
		return nil, err
	}
	var counters, incomplete []string
	groups = slices.DeleteFunc(groups, func(g *group) bool {
		c := g.track
		if c.field == "" {
			lacksNamedField := t.Keyed && t.fields.Named != nil && t.by == nil && g.count > 0
			return hasNumbers[recordGroup{c.record, g.label}] || lacksNamedField
		}
		if t.fields.Named == nil && !t.params.Counter && hasReadings[c.record] && g.course.OnlyRises() {
			counters = append(counters, c.field)
			return true
		}
		if t.fields.Named == nil && g.count < c.record.Count {
			incomplete = append(incomplete, c.name())
		}
		return false
	})
	noteCounters(t.reading, counters)
	if incomplete != nil {
		t.Call.Note("some rows have no number in %s", fault.Join(incomplete, 8))
	}
	slices.SortStableFunc(groups, func(a, b *group) int {
		x, y := rows.KeyOf(gjson.Parse(a.label)), rows.KeyOf(gjson.Parse(b.label))
		byLabel, _ := x.Compare(&y)
		commonestFirst := rowCounts[recordGroup{b.track.record, b.label}] - rowCounts[recordGroup{a.track.record, a.label}]
		return cmp.Or(a.track.record.Index-b.track.record.Index, commonestFirst, byLabel)
	})
	return groups, nil
}

// noteOthers tells of the values of named fields that are no numbers, and fails if there is nothing else.
func (t *statsTable) noteOthers(hasNumbers bool) error {
	others := 0
	for _, c := range t.tracks.all {
		if c.of.others > 0 && t.fields.Named != nil && !hasNumbers {
			return t.fields.NoNumbers(c.field, c.of.firstOther)
		}
		others += c.of.others
	}
	if others > 0 && t.fields.Named != nil {
		t.Call.Note("left out %d values that are no number", others)
	}
	return nil
}

// rowHead returns the members that say what a row is about.
func (t *statsTable) rowHead(g *group, start series.Time) string {
	var head rawjson.Object
	if t.buckets.isCut() {
		head.Add("at", rawjson.Quote(start.String()))
	}
	if t.Keyed && t.params.By != "record_key" {
		head.Add("record_key", rawjson.Quote(g.track.record.Key))
	}
	if name := t.params.By; name != "" {
		if slices.Contains(figureNames, name) || name == "at" && t.buckets.isCut() {
			name = "by_" + name
		}
		head.Add(name, g.label)
	}
	if g.track.field != "" && !t.fields.Single && slices.ContainsFunc(t.states, func(s recordState) bool { return s.hasObjects }) {
		head.Add("field", rawjson.Quote(g.track.field))
	}
	return head.String()
}

// figureNames are the members of a row that the field in by must not hide.
var figureNames = []string{"count", "min", "max", "mean", "field", "increase", "per_second", "partial"}

func (t *statsTable) rowFigures(g *group, b *series.Bucket) (string, error) {
	if g.track.field != "" {
		return rawjson.Marshal(t.numberFigures(b))
	}
	if t.fields.Named != nil || g.count == 0 {
		return rawjson.Marshal(numberFigures{Partial: t.Partial})
	}
	return rawjson.Marshal(textFigures{Count: b.Count, Partial: t.Partial})
}
