package timeops

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
	"aimpipe/internal/series"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type statsParams struct {
	sourceParams
	fieldParam
	Every   string `json:"every,omitempty" alias:"bucket,interval" doc:"A length such as 1m. Gives rows {at, count, min, max, mean}, counted from since."`
	By      string `json:"by,omitempty" alias:"group_by" doc:"A field. Gives a row {FIELD, count} for each of its values, with min, max and mean of field."`
	Counter bool   `json:"counter,omitempty" doc:"Adds increase and per_second. A fall is taken for a reset to zero."`
}

type summary struct {
	Count    int         `json:"count"`
	Min      json.Number `json:"min"`
	Max      json.Number `json:"max"`
	Mean     json.Number `json:"mean"`
	TimeMean json.Number `json:"time_mean,omitempty" doc:"Of unevenly spaced values: the mean if each holds until the next."`
	Stddev   json.Number `json:"stddev" doc:"Of a sample; 0 for one value."`
	P50      json.Number `json:"p50"`
	P95      json.Number `json:"p95"`
	First    json.Number `json:"first"`
	Last     json.Number `json:"last"`
	Trend    json.Number `json:"trend" doc:"The change from first to last along a fitted line."`
	Outliers int         `json:"outliers" doc:"How many values lie over 1.5 interquartile ranges outside the quartiles."`
	*gain
	Partial bool `json:"partial,omitempty" doc:"Not all of the span was read; a note says why."`
}

// gain is what counter adds.
type gain struct {
	Increase  *json.Number `json:"increase"`
	PerSecond *json.Number `json:"per_second"`
}

func gainOf(i series.Increase, timed bool) *gain {
	const exact = 12 // digits, since a counter's are all meant
	g := &gain{Increase: series.Round(i.Total, exact)}
	if i.Total == math.Trunc(i.Total) && math.Abs(i.Total) < rawjson.WholeFloats {
		g.Increase = new(json.Number(strconv.FormatInt(int64(i.Total), 10)))
	}
	if timed {
		g.PerSecond = series.Round(i.Total/i.Over.Seconds(), series.Digits)
	}
	return g
}

type statsResult = pipeline.Raw[summary]

func statsOp(instances *instance.Set) *pipeline.Definition {
	return seriesOp(instances, pipeline.Op[statsParams, statsResult]{
		Name: "stats",
		Summary: "Gives the range, mean, spread and trend of a series, as a whole, for every minute or so, or by a field. " +
			"Of text it gives {count, distinct, values}. Several records or fields each go by their name. An empty series gives only count.",
		Brief:    `Over time, given record_name (key, list, "a.*") and since:"1h",to? or seconds, or of:$prev; field?: stats(every:"1m",by,counter)`,
		Keywords: "statistics average minimum maximum median percentile deviation rising falling trend outliers summarize bucket hourly resample group rate increase",
		Example:  `[{"op":"stats","params":{"record_name":"pump.flow","since":"1h","field":"lpm"}}]`,
		Check: func(p statsParams) error {
			_, err := parseLength("every", p.Every)
			return err
		},
	}, stats)
}

// options pools the rows of all runs of an each, unless a run's result has one of the named fields itself.
func (p statsParams) options() timelineOptions {
	fields := newFieldSet(p.Field)
	return timelineOptions{PoolRuns: true, IsOwnValue: func(value, wrapper gjson.Result) bool {
		return slices.ContainsFunc(fields.Named, func(f *field) bool {
			found, _ := f.In(row{Record: &record{}, Value: value, Wrapper: wrapper}) // Reading the row reports the error.
			return found.Type == gjson.Number
		})
	}}
}

func stats(s *reading, p statsParams) (statsResult, error) {
	fields := newFieldSet(p.Field)
	every, err := parseLength("every", p.Every)
	if err != nil {
		return "", err
	}
	if every > 0 || p.By != "" {
		return grouped(s, fields, p, every)
	}
	t := &summaries{reading: s, fields: fields, counter: p.Counter, numeric: map[*record]bool{}, objects: map[*record]bool{}}
	if err := s.Read(t.add); err != nil {
		return "", err
	}
	if err := fields.Unseen(); err != nil {
		return "", err
	}
	s.NoteSilences()
	return t.result()
}

// summaries gathers the statistics of each field as a whole.
type summaries struct {
	*reading
	fields  *fieldSet
	counter bool
	columns[gathered]
	numeric map[*record]bool
	objects map[*record]bool // some value of it is an object

	gappy, unfit, sampled, reset []string // what the notes will name
}

// gathered is what one field has held.
type gathered struct {
	numbers series.Summary
	texts   map[string]int // how often each text or boolean came, while there is no number
	other   gjson.Result   // the first value that is no number
}

// sampled is how many numbers of all fields together the quantiles of a span rest on, and leastSampled those of one.
const sampled, leastSampled = 1 << 18, 1 << 12

func (t *summaries) add(row row) error {
	if row.Value.IsObject() {
		t.objects[row.Record] = true
	}
	return t.fields.Each(row, func(name string, value gjson.Result) error {
		const gatheredBytes, perText, chunk = 640, 64, 64
		g, _, err := t.at(t.Call, place{record: row.Record, field: name}, gatheredBytes)
		number, isNumber := numberIn(value)
		switch {
		case err != nil:
			return err
		case isNumber:
			keep := max(sampled/len(t.all), leastSampled)
			if t.FromRows {
				keep = math.MaxInt // the rows are held anyway
			}
			if g.numbers.Count == 0 {
				g.texts = nil
				t.numeric[row.Record] = true
			}
			if g.numbers.Count%chunk == 0 && g.numbers.Count < keep {
				err = t.Call.Hold(chunk * series.SampleBytes)
			}
			g.numbers.Add(series.Point{At: row.At, Number: number}, keep)
			return err
		case g.other.Type == gjson.Null:
			g.other = value
		}
		counted := value.Type == gjson.String || value.IsBool()
		if !counted || g.numbers.Count > 0 || t.fields.Named == nil && t.numeric[row.Record] {
			return nil
		}
		if g.texts == nil {
			g.texts = map[string]int{}
		}
		text := label(value)
		if g.texts[text] > 0 {
			g.texts[text]++
		} else if len(g.texts) <= mostRows {
			g.texts[strings.Clone(text)] = 1
			err = t.Call.Hold(len(text) + perText)
		}
		return err
	})
}

// result has a member for each record if there may be several, and within that one for each field unless there is just the one.
func (t *summaries) result() (statsResult, error) {
	t.sort(t.fields)
	shown := map[*record][]*column[gathered]{}
	for _, c := range t.all {
		// Without a field, text is counted only in a record that has no numbers.
		if c.of.numbers.Count > 0 || c.of.texts != nil && (t.fields.Named != nil || !t.numeric[c.record]) {
			shown[c.record] = append(shown[c.record], c)
		} else if t.fields.Named != nil && (!t.Keyed || c.of.other.Type != gjson.Null) {
			return "", t.fields.NoNumbers(c.field, c.of.other)
		}
	}
	if len(shown) == 0 && t.Count > 0 {
		return "", t.fields.NoNumbers("", gjson.Result{})
	}
	var all rawjson.Object
	text := t.empty()
	for _, r := range t.Records {
		var err error
		text, err = t.ofRecord(shown[r])
		if err != nil {
			return "", err
		}
		all.Add(r.Key, text)
	}
	if t.Keyed {
		text = all.String()
	}
	t.note()
	return statsResult(text), nil
}

func (t *summaries) empty() string {
	if t.Partial {
		return `{"count":0,"partial":true}`
	}
	return `{"count":0}`
}

func (t *summaries) ofRecord(columns []*column[gathered]) (string, error) {
	if columns == nil {
		return t.empty(), nil
	}
	var all rawjson.Object
	for _, c := range columns {
		text, err := t.ofField(c)
		scalar := len(columns) == 1 && c.field == rows.Scalar && t.fields.Named == nil && !t.objects[c.record]
		if err != nil || t.fields.Single || scalar {
			return text, err
		}
		all.Add(c.field, text)
	}
	return all.String(), t.Call.Err()
}

func (t *summaries) ofField(c *column[gathered]) (string, error) {
	name, s := c.field, &c.of.numbers
	if t.Keyed {
		name = c.name()
	}
	if s.Count == 0 {
		return t.ofTexts(c)
	}
	first, last := s.Ends()
	trend, overshoots := s.Trend()
	result := summary{Count: s.Count, Min: json.Number(s.Min.Text), Max: json.Number(s.Max.Text), Mean: s.Mean(), Stddev: s.Stddev(),
		P50: s.Quantile(0.5), P95: s.Quantile(0.95), First: json.Number(first.Text), Last: json.Number(last.Text),
		Trend: trend, Outliers: s.Outliers(), Partial: t.Partial}
	if t.Timed {
		result.TimeMean = s.TimeMean()
	}
	if t.counter {
		result.gain = gainOf(s.Increase, t.Timed)
	}
	for list, applies := range map[*[]string]bool{
		&t.gappy: s.Count < c.record.Count, &t.unfit: overshoots && !t.counter, &t.sampled: s.Sampled() < s.Count, &t.reset: t.counter && s.Increase.Resets > 0,
	} {
		if applies {
			*list = append(*list, name)
		}
	}
	return rawjson.Marshal(result)
}

// ofTexts lists the commonest first.
func (t *summaries) ofTexts(c *column[gathered]) (string, error) {
	counts := c.of.texts
	if len(counts) > mostRows {
		return "", fault.New(fault.CodeLimit, "the field %s has more than %d different values", fault.Quote(c.field), mostRows).WithHint("name another field, or a shorter span")
	}
	result := struct {
		Count    int             `json:"count"`
		Distinct int             `json:"distinct"`
		Values   json.RawMessage `json:"values"`
		Partial  bool            `json:"partial,omitempty"`
	}{Distinct: len(counts), Partial: t.Partial}
	var values rawjson.Object
	for _, text := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) }) {
		result.Count += counts[text]
		values.Add(text, strconv.Itoa(counts[text]))
	}
	result.Values = json.RawMessage(values.String())
	return rawjson.Marshal(result)
}

func (t *summaries) note() {
	const shown = 8
	if len(t.all) == 1 && t.gappy != nil {
		t.Call.Note("left out %d of %d rows, which have no number there", t.all[0].record.Count-t.all[0].of.numbers.Count, t.all[0].record.Count)
	} else if t.gappy != nil {
		t.Call.Note("of the %d rows, some have no number in %s", t.Count, fault.Join(t.gappy, shown))
	}
	if t.unfit != nil {
		t.Call.Note("a line fits %s badly, as with a step: trend is more than the range, so compare first with last", fault.Join(t.unfit, shown))
	}
	if t.sampled != nil {
		t.Call.Note("p50, p95 and outliers of %s are estimates, from a random sample of the values", fault.Join(t.sampled, shown))
	}
	if t.reset != nil {
		t.Call.Note("%s fell, which counts as a reset to zero", fault.Join(t.reset, shown))
	}
	if t.counter && !t.Timed {
		t.Call.Note("the rows have no times, so there is no per_second; give watch or history timed:true")
	}
}
