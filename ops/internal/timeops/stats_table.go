package timeops

import (
	"cmp"
	"math"

	"github.com/tidwall/gjson"

	"aimpipe/internal/series"
)

// A statsTable gathers what stats needs. It has a track for each field of each record, a group in
// each track for each value of by, and a bucket in each group for each part of the span. A summary
// of the whole span is the case of one group with one bucket. All of the op's memory is charged here.
type statsTable struct {
	*reading
	params  statsParams
	fields  *fieldSet
	by      *field
	buckets buckets
	tracks  columns[track]
	states  []recordState // by the record's index
	// groupCount is that of all tracks together.
	groupCount int
}

// A recordState is what the table knows of a record as a whole.
type recordState struct {
	hasNumbers, hasObjects bool
}

// A track is one field of one record. The track with no field's name counts the record's rows.
type track struct {
	groups          map[string]*group
	numbers, others int          // how many of its samples were numbers, and how many were not
	firstOther      gjson.Result // for the error if it has no number
}

// A group is the part of a track that has one value of by.
type group struct {
	track   *column[track]
	label   string // the value of by, as JSON
	buckets map[int]*series.Bucket
	count   int // of the samples in all of its buckets
	steps   series.Steps
	course  series.Course
}

func newStatsTable(r *reading, p statsParams) (*statsTable, error) {
	t := &statsTable{reading: r, params: p, fields: newFieldSet(p.Field)}
	if p.By != "" {
		t.by = newField(p.By)
	}
	var err error
	t.buckets, err = newBuckets(r, p.Every)
	return t, err
}

func (t *statsTable) isGrouped() bool { return t.buckets.isCut() || t.by != nil }

func (t *statsTable) state(r *record) *recordState {
	for len(t.states) <= r.Index {
		t.states = append(t.states, recordState{})
	}
	return &t.states[r.Index]
}

func (t *statsTable) add(sample row) error {
	state := t.state(sample.Record)
	state.hasObjects = state.hasObjects || sample.Value.IsObject()
	label, err := t.groupLabel(sample)
	if err != nil {
		return err
	}
	if t.isGrouped() {
		if err := t.addValue(sample, "", label, gjson.Parse("0")); err != nil {
			return err
		}
	}
	return t.fields.Each(sample, func(name string, value gjson.Result) error {
		if t.by != nil && t.fields.Named == nil {
			return nil // by alone only counts the rows.
		}
		return t.addValue(sample, name, label, value)
	})
}

// groupLabel returns the value of by in a row, as JSON with one spelling for each number.
func (t *statsTable) groupLabel(sample row) (string, error) {
	if t.by == nil {
		return "", nil
	}
	value, err := t.by.In(sample)
	if value.Type == gjson.Number {
		return label(value), err
	}
	return cmp.Or(value.Raw, "null"), err
}

func (t *statsTable) addValue(sample row, name, groupLabel string, value gjson.Result) error {
	const trackBytes = 320
	c, _, err := t.tracks.at(t.Call, place{sample.Record, name}, trackBytes)
	if err != nil {
		return err
	}
	number, isNumber := numberIn(value)
	if !isNumber {
		return t.addOther(c, value)
	}
	c.of.numbers++
	if name != "" {
		t.state(sample.Record).hasNumbers = true
	}
	g, bucket, err := t.bucket(c, groupLabel, t.buckets.indexOf(sample.At))
	if err != nil {
		return err
	}
	point := series.Point{At: sample.At, Number: number}
	g.count++
	if step, ok := g.steps.Next(point); ok {
		bucket.Increase.Add(step)
		g.course.Add(step)
	}
	return t.addNumber(bucket, point)
}

// The quantiles of a span rest on mostKept numbers of all fields together, and on at least leastKept of each.
const mostKept, leastKept = 1 << 18, 1 << 12

func (t *statsTable) addNumber(bucket *series.Bucket, point series.Point) error {
	const batch = 64
	if bucket.Count == 0 && !t.isGrouped() {
		bucket.Spread = &series.Spread{}
	}
	if bucket.Spread != nil {
		bucket.Spread.Keep = max(mostKept/len(t.tracks.all), leastKept)
		if t.FromRows {
			bucket.Spread.Keep = math.MaxInt // The rows are in memory anyway.
		}
		if bucket.Count%batch == 0 && bucket.Count < bucket.Spread.Keep {
			if err := t.Call.Hold(batch * series.SampleBytes); err != nil {
				return err
			}
		}
	}
	bucket.Add(point)
	return nil
}

func (t *statsTable) addOther(c *column[track], value gjson.Result) error {
	c.of.others++
	if c.of.firstOther.Type == gjson.Null {
		c.of.firstOther = value
	}
	if value.Type != gjson.String && !value.IsBool() || !t.showsTexts(c) {
		return nil
	}
	_, bucket, err := t.bucket(c, "", 0)
	if err != nil || len(bucket.States) > mostRows {
		return err
	}
	text := label(value)
	state, isNew := bucket.State(text)
	state.Count++
	if isNew {
		return t.Call.Hold(series.StateBytes + len(text))
	}
	return nil
}

// showsTexts reports whether the result has the texts of a track. Unless its field is named, that is only in a record with no numbers.
func (t *statsTable) showsTexts(c *column[track]) bool {
	return !t.isGrouped() && c.of.numbers == 0 && (t.fields.Named != nil || !t.state(c.record).hasNumbers)
}

// bucket returns a track's group and bucket, and makes them if they are new.
func (t *statsTable) bucket(c *column[track], groupLabel string, index int) (*group, *series.Bucket, error) {
	const groupBytes = 320
	g := c.of.groups[groupLabel]
	if g == nil {
		g = c.of.newGroup(c, groupLabel)
		t.groupCount++
		if t.groupCount > 8*mostRows { // Not every group gives a row, so the exact limit is checked at the end.
			return nil, nil, t.buckets.checkRows(t.groupCount)
		}
		if err := t.Call.Hold(groupBytes + len(groupLabel)); err != nil {
			return nil, nil, err
		}
	}
	if bucket := g.buckets[index]; bucket != nil {
		return g, bucket, nil
	}
	g.buckets[index] = &series.Bucket{}
	return g, g.buckets[index], t.Call.Hold(series.BucketBytes)
}

func (tr *track) newGroup(c *column[track], label string) *group {
	if tr.groups == nil {
		tr.groups = map[string]*group{}
	}
	tr.groups[label] = &group{track: c, label: label, buckets: map[int]*series.Bucket{}}
	return tr.groups[label]
}
