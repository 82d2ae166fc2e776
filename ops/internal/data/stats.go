package data

import (
	"cmp"
	"encoding/json"
	"math"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/rows"
	"aimpipe/internal/timespec"
	"aimpipe/pipeline"
)

type statsParams struct {
	Of    json.RawMessage `json:"of" alias:"values" doc:"A list, or a result with rows, such as $prev."`
	Field string          `json:"field,omitempty" doc:"A field or path in each row, as for select. Without it, an object with the statistics of each numeric field."`
}

func statsOp() *pipeline.Definition {
	return pipeline.Define(pipeline.Op[statsParams, pipeline.Raw[summary]]{
		Name: "stats",
		Summary: "Gives the range, mean, spread and trend of a series of numbers. " +
			"It looks inside timed rows and the results of an each. An empty series gives only count.",
		Brief:    "stats(of,field?)",
		Keywords: "statistics average minimum maximum median percentile deviation rising falling trend outliers spikes summarize",
		Example: `[{"op":"watch","params":{"record_name":"sensor.temp","seconds":1}},` +
			`{"op":"stats","params":{"of":"$prev","field":"celsius"}}]`,
		Run: stats,
	})
}

func stats(c *pipeline.Call, p statsParams) (pipeline.Raw[summary], error) {
	t := table{call: c, field: p.Field, series: map[string][]point{}, timed: true}
	if p.Field != "" {
		t.path, t.notAPath = rows.ParseField(p.Field)
	}
	of, kind := gjson.ParseBytes(p.Of), rows.KindOfParam(c, "of", "values")
	list, ok := t.listIn(of, kind)
	if !ok {
		return "", fault.Invalid("of must be a list or a result with rows, not %s (%s)", rawjson.Kind(of), fault.Preview(of.Raw)).
			WithHint("pass the result of watch, history or drain_record, or a path to a list, such as $prev.values")
	}
	t.addAll(list, kind.Item())
	if t.pooled > 1 {
		c.Note("the rows of %d results are pooled; for each one alone, use each with of:$item.result", t.pooled)
	}
	switch {
	case t.err != nil:
		return "", t.err
	case t.count == 0:
		c.Note("there are no rows")
		return `{"count":0}`, nil
	case len(t.names) == 0:
		return "", t.noNumbers(list, kind.Item())
	}
	return t.summaries()
}

// table gathers a series for one field, or for each numeric field in order of appearance.
type table struct {
	call     *pipeline.Call
	field    string
	path     rows.Path
	notAPath *fault.Error // the field may still be a member's name

	names  []string
	series map[string][]point
	first  gjson.Result // of the rows
	other  gjson.Result // the first value of the field that is no number
	count  int          // of the rows
	pooled int          // how many entries gave the rows of their results
	err    error

	timed      bool // every row has a time
	start, end time.Time
}

func (t *table) listIn(value gjson.Result, kind *rows.Kind) (gjson.Result, bool) {
	if kind != nil || value.IsArray() {
		return kind.List(value, nil)
	}
	copied, ok := t.call.Rows(value.Raw)
	return gjson.Parse(rawjson.List(copied)), ok
}

var resultPath = rows.Path{}.Member("result", false)

// addAll looks inside entries and timed rows. An entry whose result has rows gives those, unless the field is the result's own.
func (t *table) addAll(list gjson.Result, kind *rows.Kind) {
	for row := range list.Values() {
		if t.err != nil {
			return
		}
		entry, isEntry := rows.AsEntry(row)
		if !isEntry {
			value, at := untimed(row)
			t.add(row, value, at)
			continue
		}
		result := gjson.Parse(entry.Result)
		inner, hasRows := t.listIn(result, kind.At(resultPath))
		if hasRows && t.find(row, result).Type != gjson.Number {
			t.pooled++
			t.addAll(inner, kind.At(resultPath).Item())
		} else {
			t.add(row, result, time.Time{})
		}
	}
}

// untimed takes {at, value} apart, and returns any other row as it is.
func untimed(row gjson.Result) (value gjson.Result, at time.Time) {
	for key, member := range row.All() {
		switch key.Str {
		case "at":
			at, _ = timespec.Instant(member.Str)
		case "value":
			value = member
		default:
			return row, time.Time{}
		}
	}
	if at.IsZero() || !value.Exists() {
		return row, time.Time{}
	}
	return value, at
}

// find returns the field, which may be named within the value or within the row that wraps it.
func (t *table) find(row, value gjson.Result) gjson.Result {
	if t.field == "" {
		return gjson.Result{}
	}
	if found := rawjson.Member(value, t.field); t.path == nil || found.Exists() {
		return found
	}
	found, err := t.path.InRow(value)
	if !found.Exists() && err == nil {
		found, err = t.path.InRow(row)
	}
	if err != nil {
		t.err = err
	}
	return found
}

func (t *table) add(row, value gjson.Result, at time.Time) {
	if t.count == 0 {
		t.first, t.start = value, at
	}
	t.timed, t.end = t.timed && !at.IsZero(), at
	if t.field == "" {
		t.addLeaves("", value)
	} else {
		t.addPoint(t.field, t.find(row, value))
	}
	t.count++
}

// addLeaves does not enter lists, each of whose elements would be a series.
func (t *table) addLeaves(path string, value gjson.Result) {
	if !value.IsObject() {
		t.addPoint(cmp.Or(path, rows.Scalar), value)
		return
	}
	if path != "" {
		path += "."
	}
	for key, member := range value.All() {
		t.addLeaves(path+key.Str, member)
	}
}

func (t *table) addPoint(name string, number gjson.Result) {
	if number.Type != gjson.Number || math.IsInf(number.Num, 0) {
		if t.other.Type == gjson.Null && number.Exists() {
			t.other = number
		}
		return
	}
	series := t.series[name]
	if len(series) == cap(series) && t.err == nil {
		t.err = cmp.Or(t.call.Err(), t.call.Hold(pointSize*(len(series)/2+1)+seriesSize))
		series = append(make([]point, 0, len(series)+len(series)/2+1), series...)
	}
	if len(series) == 0 {
		t.names = append(t.names, name)
	}
	t.series[name] = append(series, point{text: number.Raw, y: number.Num, position: t.count, seconds: t.end.Sub(t.start).Seconds()})
}

// What a point and a series take in memory, in bytes.
const pointSize, seriesSize = 40, 256

func (t *table) summaries() (pipeline.Raw[summary], error) {
	var result rawjson.Object
	var gappy, unfit []string
	text := ""
	for _, name := range t.names {
		if err := t.call.Err(); err != nil {
			return "", err
		}
		// A burst within one millisecond still has an order.
		s := summarize(t.series[name], t.timed && !t.start.Equal(t.end))
		text, _ = rawjson.Marshal(s) // its numbers are finite
		result.Add(name, text)
		if s.Count < t.count {
			gappy = append(gappy, name)
		}
		if s.overshoots {
			unfit = append(unfit, name)
		}
	}
	alone := len(t.names) == 1 && (t.field != "" || t.names[0] == rows.Scalar && !t.first.IsObject())
	switch {
	case gappy != nil && alone:
		t.call.Note("left out %d of %d rows, which have no number there", t.count-len(t.series[gappy[0]]), t.count)
	case gappy != nil:
		t.call.Note("of the %d rows, some have no number in %s", t.count, fault.Join(gappy, 8))
	}
	if unfit != nil {
		t.call.Note("a line fits %s badly, as with a step: trend is more than the range, so compare first with last", fault.Join(unfit, 8))
	}
	if !alone {
		text = result.String()
	}
	return pipeline.Raw[summary](text), nil
}

func (t *table) noNumbers(list gjson.Result, kind *rows.Kind) error {
	all := table{call: t.call, series: map[string][]point{}}
	all.addAll(list, kind)
	switch {
	case t.notAPath != nil:
		return t.notAPath
	case len(all.names) == 0:
		return fault.Invalid("the rows hold no numbers; the first is %s", fault.Preview(t.first.Raw)).
			WithHint("eval len($prev) counts rows; a number inside a list needs a field with its index, such as samples[0]")
	case t.other.Exists():
		return fault.Invalid("the field %s is %s, not a number", fault.Quote(t.field), rawjson.Kind(t.other)).
			WithHint("the numeric fields are %s", fault.Join(all.names, 12))
	}
	return fault.Invalid("no row has a number in the field %s", fault.Quote(t.field)).WithHint("%s", fault.Suggest(t.field, all.names, "numeric fields"))
}
