package timeops

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
	"aimpipe/internal/series"
)

// groups gathers the rows of stats with every or by.
type groups struct {
	*reading
	fields   *fieldSet
	every    series.Time
	by       *field
	counter  bool
	lastSlot int64

	// A column with no field counts rows.
	columns[group]
	objects bool // some value is an object
	others  int  // how many values of a named field are no number
	other   *column[gjson.Result]
}

// group is one field's values, for one value of by.
type group struct {
	buckets map[int64]*bucket
	steps   series.Steps
	course  series.Course
	count   int
	// last is the bucket that was used last, and lastSlot its number.
	last     *bucket
	lastSlot int64
}

type bucket struct {
	series.Level
	increase series.Increase
}

func grouped(s *reading, fields *fieldSet, p statsParams, every series.Time) (statsResult, error) {
	g := &groups{reading: s, fields: fields, every: every, counter: p.Counter}
	if p.By != "" {
		g.by = newField(p.By)
	}
	if every > 0 && !s.Timed {
		return "", errNeedsTime("every")
	}
	g.lastSlot = g.slots(every) - 1
	if err := g.fit(1); err != nil {
		return "", err
	}
	if err := s.Read(g.add); err != nil {
		return "", err
	}
	if err := fields.Unseen(g.by); err != nil {
		return "", err
	}
	s.NoteSilences()
	shown, err := g.shown()
	if err != nil {
		return "", err
	}
	return g.result(shown)
}

// slots is how many buckets each group has. The end of a span belongs to the last, but the last of some rows may start one.
func (g *groups) slots(every series.Time) int64 {
	length := g.Asked.Length()
	if every == 0 {
		return 1
	}
	if !g.query.To.IsZero() || !g.FromRows {
		length = max(length-1, 0)
	}
	return length.Slot(every) + 1
}

// fit refuses an answer that would be too long with that many groups.
func (g *groups) fit(count int) error {
	if g.slots(g.every)*int64(count) <= mostRows {
		return nil
	}
	if count > mostRows/2 {
		return fault.New(fault.CodeLimit, "the answer would have more than %d rows", mostRows).WithHint("group by a field with fewer values, or name a field")
	}
	choices := strings.Fields("10ms 100ms 1s 2s 5s 10s 15s 30s 1m 2m 5m 10m 15m 30m 1h 2h 3h 6h 12h 1d 1w 30d 365d")
	enough := slices.IndexFunc(choices, func(choice string) bool {
		every, _ := parseLength("every", choice) // they are all valid
		return g.slots(every)*int64(count) <= mostRows
	})
	err := fault.New(fault.CodeLimit, "every would give %d rows, over the limit of %d", g.slots(g.every)*int64(count), mostRows)
	if enough < 0 {
		return err.WithHint("ask for a shorter span")
	}
	return err.WithHint("every:%q would do", choices[enough])
}

func (g *groups) add(row row) error {
	at := place{record: row.Record}
	if g.by != nil {
		value, err := g.by.In(row)
		if err != nil {
			return err
		}
		at.group = cmp.Or(value.Raw, "null")
		if value.Type == gjson.Number {
			at.group = label(value)
		}
	}
	g.objects = g.objects || row.Value.IsObject()
	if err := g.count(at, row.At, series.NumberOf("0", 0)); err != nil {
		return err
	}
	return g.fields.Each(row, func(name string, value gjson.Result) error {
		at.field = name
		number, isNumber := numberIn(value)
		if isNumber && (g.by == nil || g.fields.Named != nil) {
			return g.count(at, row.At, number)
		}
		if g.fields.Named != nil {
			g.others++
			g.other = cmp.Or(g.other, &column[gjson.Result]{place: at, of: value})
		}
		return nil
	})
}

func (g *groups) count(at place, t series.Time, number series.Number) error {
	const groupBytes, bucketBytes = 320, 224
	of, isNew, err := g.at(g.Call, at, groupBytes)
	if err != nil {
		return err
	}
	if isNew {
		of.buckets = map[int64]*bucket{}
	}
	if len(g.all) > 8*mostRows {
		return g.fit(len(g.all))
	}
	bucketAt := func(t series.Time) *bucket {
		slot := int64(0)
		if g.every > 0 {
			slot = min((t - g.Asked.Start).Slot(g.every), g.lastSlot)
		}
		if of.last != nil && slot == of.lastSlot {
			return of.last
		}
		if of.buckets[slot] == nil {
			of.buckets[slot], err = &bucket{}, g.Call.Hold(bucketBytes)
		}
		of.last, of.lastSlot = of.buckets[slot], slot
		return of.last
	}
	of.count++
	if at.field == "" { // it only counts rows
		bucketAt(t).Count++
		return err
	}
	bucketAt(t).Add(number)
	if !g.counter && g.fields.Named != nil { // the steps would go unused
		return err
	}
	if step, ok := of.steps.Next(series.Point{At: t, Number: number}); ok {
		bucketAt(step.To.At).increase.Add(step)
		of.course.Add(step)
	}
	return err
}

// shown picks the columns for the answer: each group's numbers, or where it has none its count of rows.
func (g *groups) shown() ([]*column[group], error) {
	if g.every > 0 && g.by == nil {
		for _, r := range g.Records {
			if _, _, err := g.at(g.Call, place{record: r}, 0); err != nil { // so that silence shows as empty buckets
				return nil, err
			}
		}
	}
	g.sort(g.fields)
	sizes, numbers, readings := map[place]int{}, map[place]bool{}, map[*record]bool{}
	for _, c := range g.all {
		if c.field == "" {
			sizes[c.place] = c.of.count
			continue
		}
		numbers[place{c.record, "", c.group}] = true
		readings[c.record] = readings[c.record] || !c.of.course.OnlyRises()
	}
	if len(numbers) == 0 && g.other != nil {
		return nil, g.fields.NoNumbers(g.other.field, g.other.of)
	}
	if g.others > 0 {
		g.Call.Note("left out %d values that are no number", g.others)
	}
	var counters []string
	shown := slices.DeleteFunc(slices.Clone(g.all), func(c *column[group]) bool {
		if c.field == "" {
			return numbers[c.place] || g.Keyed && g.fields.Named != nil && g.by == nil && c.of.count > 0
		}
		if g.fields.Named == nil && !g.counter && readings[c.record] && c.of.course.OnlyRises() {
			counters = append(counters, c.field)
			return true
		}
		return false
	})
	noteCounters(g.reading, counters)
	var gappy []string
	for _, c := range shown {
		if g.fields.Named == nil && c.field != "" && c.of.count < sizes[place{c.record, "", c.group}] {
			gappy = append(gappy, c.name())
		}
	}
	if gappy != nil {
		g.Call.Note("some rows have no number in %s", fault.Join(gappy, 8))
	}
	slices.SortStableFunc(shown, func(a, b *column[group]) int {
		x, y := rows.KeyOf(gjson.Parse(a.group)), rows.KeyOf(gjson.Parse(b.group))
		order, _ := x.Compare(&y)
		return cmp.Or(a.record.Index-b.record.Index, sizes[place{b.record, "", b.group}]-sizes[place{a.record, "", a.group}], order)
	})
	return shown, g.fit(len(shown))
}

func noteCounters(s *reading, names []string) {
	if names != nil {
		s.Call.Note("left out as counters or clocks, unless named in field: %s", fault.Join(slices.Compact(slices.Sorted(slices.Values(names))), 8))
	}
}

// result leaves out the buckets of which only a part was read.
func (g *groups) result(shown []*column[group]) (statsResult, error) {
	var list []string
	for slot := range g.slots(g.every) {
		start := g.Asked.Start + series.Time(slot)*g.every
		if g.every > 0 && (start < g.Covered.Start || min(start+g.every, g.Asked.End) > g.Covered.End) {
			continue
		}
		for _, c := range shown {
			list = append(list, g.row(c, start, cmp.Or(c.of.buckets[slot], &bucket{})))
		}
	}
	return statsResult(rawjson.List(list)), nil
}

func (g *groups) row(c *column[group], start series.Time, b *bucket) string {
	var row rawjson.Object
	if g.every > 0 {
		row.Add("at", rawjson.Quote(start.String()))
	}
	if g.Keyed && (g.by == nil || g.by.Name != "record_key") {
		row.Add("record_key", rawjson.Quote(c.record.Key))
	}
	if g.by != nil {
		name := g.by.Name
		if slices.Contains([]string{"count", "min", "max", "mean", "field", "increase", "per_second", "partial"}, name) || name == "at" && g.every > 0 {
			name = "by_" + name
		}
		row.Add(name, c.group)
	}
	if c.field != "" && !g.fields.Single && g.objects {
		row.Add("field", rawjson.Quote(c.field))
	}
	level := [...]string{"null", "null", "null"}
	count := b.Count
	if c.field != "" && count > 0 {
		level = [...]string{b.Min.Text, b.Max.Text, string(b.Mean())}
	} else if g.fields.Named != nil {
		count = 0
	}
	row.Add("count", strconv.Itoa(count))
	if c.field != "" || g.fields.Named != nil || c.of.count == 0 {
		row.Add("min", level[0]).Add("max", level[1]).Add("mean", level[2])
	}
	if g.counter && c.field != "" {
		gained := &gain{}
		if count > 0 {
			gained = gainOf(b.increase, g.Timed)
		}
		row.Add("increase", orNull(gained.Increase)).Add("per_second", orNull(gained.PerSecond))
	}
	if g.Partial {
		row.Add("partial", "true")
	}
	return row.String()
}

func orNull(n *json.Number) string {
	if n == nil {
		return "null"
	}
	return string(*n)
}
