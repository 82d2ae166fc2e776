package timeops

import (
	"math"

	"github.com/tidwall/gjson"

	"aimpipe/internal/joint"
	"aimpipe/internal/rows"
	"aimpipe/internal/series"
)

// A statsTable gathers what stats needs. It has a track for each field of each record, a group in
// each track for each value of by, and a bucket in each group for each part of the span. A summary
// of the whole span is the case of one group with one bucket. All of the op's memory is charged here.
//
// stats_samples.go puts the samples into the table, and stats_time.go the time for which they held.
type statsTable struct {
	pass   *readPass
	params statsParams
	fields *fieldSet
	per    series.Time
	// by is nil without that param. If it turns out to name a part of the local time, byClock takes its place.
	by      *field
	byClock *clockGrouping
	// lentLabels has, for each instance, the label that its records without the field in by go under.
	lentLabels map[string]string
	when       *conditions // nil without that param

	buckets buckets
	cursor  cursor
	// lengths has how much of the span is in each part.
	lengths map[part]series.Time

	states     []*recordState // by the record's index
	tracks     *columns[track]
	groupCount int // of all tracks together
}

// A recordState is what the table knows of a record as a whole.
type recordState struct {
	record *seenRecord
	// numericFields is how many of its tracks are numeric.
	numericFields int
	hasObjects    bool
	// hasBy is set once a value has had the field in by.
	hasBy bool

	// Time is booked, that is added to the buckets, only when something changes. bookedUntil is how far
	// that has got, and inForce, label and verdict have been as they are since then.
	inForce     bool
	label       string // the value of the field in by, as JSON
	verdict     joint.Verdict
	bookedUntil series.Time
	// excluded has the time in which when was known not to hold.
	excluded map[part]series.Time
}

// rowsAlone stands in place of a field's name in the track that counts a record's rows.
const rowsAlone = ""

// A track is one field of one record.
type track struct {
	groups map[string]*group
	// current is the bucket that the track is filling, or nil if that must be looked up again.
	current *series.Bucket

	// The value in force. It is neither a number nor a text if the field is null or missing.
	isNumber, isText bool
	number           series.Number
	text             string

	// isNumeric is the field's type, going by the numbers and the texts so far, with those from before the span.
	isNumeric              bool
	seenNumbers, seenTexts valueCount

	cameInSpan bool
	numbers    int          // how many of the samples in the span were numbers
	firstOther gjson.Result // for the error if it has no number
	course     series.Course

	// missed has the parts in which when held at some time while the field had no value.
	missed map[part]bool

	counter series.Counter
	// leadingUp is the bucket of the time just before the cursor, or nil if that time did not count.
	// What a counter has gained by some instant belongs to that time, even if the instant starts another bucket.
	leadingUp *series.Bucket
	// roseUnseen is set if the counter had moved when its value became known again.
	roseUnseen bool
	// startedUnknown is set if the counter's last reading before the span had ceased to hold by its start.
	startedUnknown bool
}

// A valueCount is how many values of one type a field has had, and how many of those differed from the one before.
type valueCount struct{ all, changes int }

func (v *valueCount) add(differs bool) {
	if v.all > 0 && differs {
		v.changes++
	}
	v.all++
}

// A group is the part of a track that has one value of by.
type group struct {
	track   *column[track]
	label   string // the value of by, as JSON
	buckets map[int]*series.Bucket
	// key orders the labels, and clockRank those that are hours or weekdays.
	key       rows.Key
	clockRank int

	// One record may carry the readings of several meters in turn, which by tells apart. So each group follows its own readings too.
	counter   series.Counter
	increases map[int]*series.Increase
}

// size returns how many values came in the group.
func (g *group) size() (count int) {
	for _, bucket := range g.buckets {
		count += bucket.Samples.Count
	}
	return count
}

func newStatsTable(r *readPass, p statsParams) (*statsTable, error) {
	t := &statsTable{pass: r, params: p, fields: newFieldSet(p.Field), lengths: map[part]series.Time{}, lentLabels: map[string]string{}}
	t.tracks = newColumns[track](r, t.fields)
	t.per, _ = p.perLength() // The op's Check has refused a bad one.
	if !r.Timed && (t.per > 0 || p.Reaches != nil) {
		return nil, errNeedsTime("per or reaches")
	}
	if p.By != "" {
		t.by = newField(p.By)
	}
	if !p.When.IsZero() {
		t.when = newConditions(r, p.When, t.fields.only())
	}
	var err error
	t.buckets, err = newBuckets(r, p.Every)
	t.cursor = cursor{part: part{bucket: beforeSpan}, end: r.Asked.Start}
	return t, err
}

func (t *statsTable) isGrouped() bool { return t.buckets.isCut || t.params.By != "" }

func (t *statsTable) needsNumbers() bool {
	return t.per > 0 || t.params.Counter || t.params.Reaches != nil
}

func (t *statsTable) state(r *seenRecord) *recordState {
	for len(t.states) <= r.Index {
		always := t.when == nil
		t.states = append(t.states, &recordState{record: t.pass.Records[len(t.states)], bookedUntil: -series.Forever,
			verdict: joint.Verdict{Holds: always, Known: always}})
	}
	return t.states[r.Index]
}

// group returns the group of a track that the cursor and the record's latest value are in.
func (t *statsTable) group(state *recordState, c *column[track]) *group {
	const groupBytes = 384
	label := state.label + t.cursor.clock // At most one of them is set.
	if g := c.data.groups[label]; g != nil {
		return g
	}
	t.groupCount++
	if t.groupCount > 8*mostRows { // Not every group gives a row, so the exact limit is checked at the end.
		t.pass.fail(t.buckets.checkRows(t.groupCount))
	}
	t.pass.charge(groupBytes + len(label))
	g := addGroup(c, label)
	g.clockRank = t.cursor.clockRank
	return g
}

func addGroup(c *column[track], label string) *group {
	if c.data.groups == nil {
		c.data.groups = map[string]*group{}
	}
	c.data.groups[label] = &group{track: c, label: label, key: rows.KeyOf(gjson.Parse(label)), buckets: map[int]*series.Bucket{}}
	return c.data.groups[label]
}

// bucket returns the bucket that a track is filling. The cursor must be within the span.
func (t *statsTable) bucket(state *recordState, c *column[track]) *series.Bucket {
	if c.data.current != nil {
		return c.data.current
	}
	buckets, index := t.group(state, c).buckets, t.cursor.bucket
	if buckets[index] == nil {
		t.pass.charge(series.BucketBytes)
		buckets[index] = &series.Bucket{}
		if !t.isGrouped() {
			buckets[index].Spread = &series.Spread{}
		}
	}
	c.data.current = buckets[index]
	return c.data.current
}

// textState returns a bucket's entry for the text of a track.
func (t *statsTable) textState(bucket *series.Bucket, c *column[track]) *series.State {
	if len(bucket.States) > mostRows {
		return &series.State{} // The field is refused if it is shown, but it may yet turn out to have numbers.
	}
	state, isNew := bucket.State(c.data.text)
	if isNew {
		t.pass.charge(series.StateBytes + len(c.data.text))
	}
	return state
}

// makeRoom decides, every few numbers, how many of them a spread keeps for its quantiles.
func (t *statsTable) makeRoom(bucket *series.Bucket) {
	// The quantiles rest on mostKept numbers of all fields together, and on at least leastKept of each.
	const mostKept, leastKept, batch = 1 << 18, 1 << 12, 64
	if bucket.Spread == nil || bucket.Samples.Count%batch != 0 {
		return
	}
	bucket.Spread.Keep = max(mostKept/len(t.tracks.all), leastKept)
	if t.pass.FromRows {
		bucket.Spread.Keep = math.MaxInt // The rows are in memory anyway.
	}
	if bucket.Samples.Count < bucket.Spread.Keep {
		t.pass.charge(batch * series.SampleBytes)
	}
}

// showsTexts reports whether the result has the texts of a track. Unless its field is named, that is only in a record with no numbers.
func (t *statsTable) showsTexts(c *column[track]) bool {
	return c.data.seenTexts.all > 0 && !c.data.isNumeric && (t.fields.Named != nil || t.state(c.record).numericFields == 0)
}

// chooseType makes a field with numbers numeric, unless its texts are more and vary as much.
// So a stray 0 leaves a mode a text, and a sensor that says "error" for most of the day is still a number.
func (t *statsTable) chooseType(state *recordState, c *column[track]) {
	numbers, texts := c.data.seenNumbers, c.data.seenTexts
	isNumeric := numbers.all >= texts.all || numbers.changes > texts.changes || t.needsNumbers() && numbers.all > 0
	if c.field == rowsAlone || isNumeric == c.data.isNumeric {
		return
	}
	c.data.isNumeric = isNumeric
	if isNumeric {
		state.numericFields++
	} else {
		state.numericFields--
	}
}
