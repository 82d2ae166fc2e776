package timeops

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/series"
)

// numberFigures are what stats says of the numbers in a bucket.
type numberFigures struct {
	Count    int          `json:"count" doc:"Of the values that came in the span."`
	Min      *json.Number `json:"min" doc:"With the value carried into the span, unless the record reports at a steady pace."`
	Max      *json.Number `json:"max"`
	Mean     *json.Number `json:"mean" doc:"Of the values that came, however long each held."`
	TimeMean json.Number  `json:"time_mean,omitempty" doc:"The mean over the known time. It may be left out if it equals mean."`
	*totalFigure
	MinAt string `json:"min_at,omitempty" doc:"In a list of buckets or groups, a model sees it only through select."`
	MaxAt string `json:"max_at,omitempty"`
	*spreadFigures
	*counterFigures
	*reachFigure
	completeness
}

type totalFigure struct {
	Total *json.Number `json:"total" doc:"With per: the rate, summed over the known time."`
}

// spreadFigures are what a summary of the whole span adds.
type spreadFigures struct {
	Stddev   json.Number `json:"stddev" doc:"Of a sample; 0 for one value."`
	P50      json.Number `json:"p50"`
	P95      json.Number `json:"p95"`
	First    json.Number `json:"first"`
	Last     json.Number `json:"last"`
	Trend    json.Number `json:"trend" doc:"The change from first to last along a fitted line."`
	Outliers int         `json:"outliers" doc:"How many values lie over 1.5 interquartile ranges outside the quartiles."`
}

type counterFigures struct {
	Increase  *json.Number `json:"increase" doc:"With counter: the reading at the end less that at the start, across resets."`
	PerSecond *json.Number `json:"per_second"`
	Resets    *int         `json:"resets,omitempty" doc:"A row has it only if there were any."`
}

type reachFigure struct {
	ReachesAt *string `json:"reaches_at" doc:"With reaches; null if the trend does not get there, and a note says why."`
}

// textFigures are what stats says of texts and booleans, or of rows alone.
type textFigures struct {
	Count    int             `json:"count"`
	Distinct int             `json:"distinct,omitempty"`
	Values   json.RawMessage `json:"values,omitempty"`
	// Seconds has the time of each text. For rows alone it is one number.
	Seconds json.RawMessage `json:"seconds,omitempty"`
	Changes *int            `json:"changes,omitempty"`
	completeness
}

// bucketOf returns one bucket of a group, which is empty if nothing came or held in it.
func bucketOf(g *group, index int) *series.Bucket {
	if g == nil || g.buckets[index] == nil {
		return &series.Bucket{}
	}
	return g.buckets[index]
}

// figures returns what the result says of one bucket of a group, as a JSON object.
// heldSeconds is for how long the track had a value there, in all of its groups together.
func (t *statsTable) figures(g *group, index int, heldSeconds float64) (string, error) {
	c, bucket := g.track, bucketOf(g, index)
	in := t.partOf(g, index)
	complete := t.pass.completeness(heldSeconds+t.state(c.record).excluded[in].Seconds(), t.lengths[in].Seconds())
	if t.showsTexts(c) {
		return t.textFigures(c, bucket, complete)
	}
	if c.field != rowsAlone {
		return rawjson.Marshal(t.numberFigures(g, index, complete))
	}
	if t.fields.Named != nil || c.data.numbers == 0 && t.by == nil {
		return rawjson.Marshal(numberFigures{completeness: complete})
	}
	counts := textFigures{Count: bucket.Samples.Count, completeness: complete}
	if t.pass.Timed && t.by != nil {
		counts.Seconds = secondsText(series.Time(bucket.Held.Weight * float64(series.Second)))
	}
	return rawjson.Marshal(counts)
}

func (t *statsTable) partOf(g *group, index int) part {
	if t.byClock != nil {
		return part{index, g.label}
	}
	return part{bucket: index}
}

// heldSeconds returns for how long a bucket had a value of the type that the result shows.
func (t *statsTable) heldSeconds(g *group, index int) float64 {
	if t.showsTexts(g.track) {
		return bucketOf(g, index).StateSeconds()
	}
	return bucketOf(g, index).Held.Weight
}

func secondsText(length series.Time) json.RawMessage {
	return strconv.AppendFloat(nil, inSeconds(length), 'f', -1, 64)
}

func (t *statsTable) numberFigures(g *group, index int, complete completeness) numberFigures {
	b := bucketOf(g, index)
	figures := numberFigures{Count: b.Samples.Count, completeness: complete}
	if low, high, ok := b.Extremes(t.pass.reportsOnChange(g.track.record)); ok {
		figures.Min, figures.Max = new(json.Number(low.Text)), new(json.Number(high.Text))
		if t.pass.Timed {
			figures.MinAt, figures.MaxAt = t.pass.formatTime(low.At), t.pass.formatTime(high.At)
		}
	}
	if b.Samples.Count > 0 {
		figures.Mean = new(b.Samples.Mean())
	}
	if b.Held.Count > 0 {
		timeMean := b.Held.Mean()
		differs := figures.Mean == nil || rawjson.CompareNumbers(string(timeMean), string(*figures.Mean)) != 0
		if differs || t.pass.Named.Has("time_mean") || !t.isGrouped() && t.pass.reportsOnChange(g.track.record) {
			figures.TimeMean = timeMean
		}
	}
	if b.Spread != nil && b.Samples.Count > 0 {
		figures.spreadFigures = spreadFiguresOf(b.Spread)
	}
	// Where when has ruled out all of the known time, nothing flowed. Nobody can tell where no time
	// is known, or where the field had no value in just the time that counts.
	hasKnownTime := t.pass.Timed && (complete.Known == nil || *complete.Known > 0)
	isKnown := b.Held.Count > 0 || hasKnownTime && !g.track.data.missed[t.partOf(g, index)]
	if t.per > 0 {
		figures.totalFigure = t.totalFigure(b, isKnown)
	}
	if t.params.Counter {
		figures.counterFigures = t.counterFigures(g, index, isKnown)
	}
	if t.params.Reaches != nil {
		figures.reachFigure = t.reachFigure(g.track, b)
	}
	return figures
}

func spreadFiguresOf(s *series.Spread) *spreadFigures {
	trend, _ := s.Trend()
	return &spreadFigures{
		Stddev: s.Stddev(), P50: s.Quantile(0.5), P95: s.Quantile(0.95),
		First: json.Number(s.Course.First.Text), Last: json.Number(s.Course.Last.Text),
		Trend: trend, Outliers: s.Outliers(),
	}
}

func (t *statsTable) totalFigure(b *series.Bucket, isKnown bool) *totalFigure {
	if b.Held.Count > 0 {
		return &totalFigure{new(b.Held.Total(t.per.Seconds()))}
	}
	if isKnown {
		return &totalFigure{new(json.Number("0"))}
	}
	return &totalFigure{}
}

func (t *statsTable) counterFigures(g *group, index int, isKnown bool) *counterFigures {
	bucket := bucketOf(g, index)
	increase := bucket.Increase
	if t.by != nil && g.track.data.course.Zigzags() { // The record has several meters, which by tells apart.
		increase = *cmp.Or(g.increases[index], &series.Increase{})
	}
	if !isKnown && increase.Steps == 0 && bucket.Samples.Count == 0 {
		return &counterFigures{}
	}
	figures := &counterFigures{Increase: increase.Number()}
	if increase.Resets > 0 || !t.isGrouped() || t.pass.Named.Has("resets") {
		figures.Resets = &increase.Resets
	}
	if t.pass.Timed {
		figures.PerSecond = series.Round(increase.Total/increase.Over.Seconds(), series.Digits)
	}
	return figures
}

func (t *statsTable) reachFigure(c *column[track], b *series.Bucket) *reachFigure {
	at, whyNot := cmp.Or(b.Spread, &series.Spread{}).Reaches(*t.params.Reaches)
	if whyNot != "" {
		t.pass.Call.Note("%s has no reaches_at: %s", t.nameOf(c.place), whyNot)
		return &reachFigure{}
	}
	return &reachFigure{new(t.pass.formatTime(at))}
}

// textFigures lists the commonest first. Only a summary of the whole span has how often each text came.
func (t *statsTable) textFigures(c *column[track], b *series.Bucket, complete completeness) (string, error) {
	if len(b.States) > mostRows {
		return "", fault.New(fault.CodeLimit, "the field %s has more than %d different values", fault.Quote(c.field), mostRows).
			WithHint("name another field, or a shorter span")
	}
	figures := textFigures{completeness: complete}
	commonestFirst := func(x, y string) int { return cmp.Or(b.States[y].Count-b.States[x].Count, strings.Compare(x, y)) }
	// A day on which a pump never ran must not drop out of a ranking for want of the member.
	showsBoth := (c.data.text == "true" || c.data.text == "false") && b.StateSeconds() > 0 && t.pass.Named.Has("seconds")
	if showsBoth {
		b.State("true")
		b.State("false")
	}
	var values, seconds rawjson.Object
	distinct := 0
	for _, text := range slices.SortedFunc(maps.Keys(b.States), commonestFirst) {
		state := b.States[text]
		if state.Count > 0 {
			figures.Count += state.Count
			distinct++
			values.Add(text, strconv.Itoa(state.Count))
		}
		if state.Held > 0 || showsBoth {
			seconds.Add(text, string(secondsText(state.Held)))
		}
	}
	if !t.isGrouped() || !t.pass.Timed {
		figures.Distinct, figures.Values = distinct, json.RawMessage(values.String())
	}
	if t.pass.Timed {
		figures.Seconds, figures.Changes = json.RawMessage(seconds.String()), &b.Changes
	}
	return rawjson.Marshal(figures)
}
