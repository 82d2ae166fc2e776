package timeops

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/series"
	"aimpipe/internal/timespec"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type statsParams struct {
	heldParams
	fieldParam
	Every   string             `json:"every,omitempty" alias:"bucket,interval" doc:"hour, day, week or month, or a length such as 5m that counts from since. Gives rows {at, count, min, max, mean}."`
	By      string             `json:"by,omitempty" alias:"group_by" doc:"A field of any of the records, or hour or weekday. Gives a row {FIELD, count} for each of its values, with min, max and mean of field."`
	When    pipeline.Predicate `json:"when,omitzero" alias:"while,condition" doc:"Counts only the time and the values for which this holds. It may use the fields of all the records."`
	Per     string             `json:"per,omitempty" doc:"The value is a rate per this length, such as 1m for litres a minute or 1h for kW. Adds total."`
	Counter bool               `json:"counter,omitempty" doc:"The value is a meter's reading. Adds increase and per_second."`
	Reaches *float64           `json:"reaches,omitempty" doc:"Adds reaches_at, when the trend gets to this value."`
}

type statsResult = pipeline.Raw[numberFigures]

func statsOp(instances *instance.Set) *pipeline.Definition {
	return seriesOp(instances, pipeline.Op[statsParams, statsResult]{
		Name: "stats",
		Summary: "Gives the range, mean, total, spread and trend of a series, as a whole, for every day or so, or by a field. " +
			"Of texts and booleans it gives {count, distinct, values, seconds, changes}. Several records or fields each go by their name. An empty series gives only count.",
		Brief: "Over time, of record_name (key,list,a.*) during:'last week'|date or since:'1h',to? or seconds, or of:$prev; field?, tag:'*' (sites): " +
			"stats(every:'day',by:'hour',when,per:'1m'→total of a rate,counter:true→increase of a meter,reaches:100), then sort and top",
		Keywords: "statistics average minimum maximum median percentile deviation rising falling trend outliers summarize bucket hourly daily resample group " +
			"rate increase total consumption energy peak forecast",
		Example: `[{"op":"stats","params":{"record_name":"pump.flow","since":"1h","field":"lpm"}}]`,
		Check:   statsParams.check,
		View:    statsParams.view,
	}, stats)
}

func (p statsParams) check() error {
	every, everyErr := timespec.ParseEvery(p.Every)
	_, perErr := p.perLength()
	if p.Reaches != nil && (every.Length > 0 || p.By != "") {
		return fault.Invalid("reaches cannot go with every or by").WithHint("it follows the trend of the whole span; ask for it in a step of its own")
	}
	return cmp.Or(everyErr, perErr)
}

// perLength reads the param per, which may also be a bare unit such as minute.
func (p statsParams) perLength() (series.Time, error) {
	if unit, ok := timespec.Length("1 " + p.Per); ok && unit.Milliseconds() > 0 {
		return series.Length(unit), nil
	}
	return parseLength("per", p.Per)
}

// view leaves out of a list what would double its tokens: the times of the extremes in buckets and
// groups, and the spread of each member's meter readings, which says nothing. select shows them.
func (p statsParams) view(result string) string {
	list := gjson.Parse(result)
	if !list.IsArray() || rawjson.Len(list) < 2 {
		return result
	}
	var leftOut []string
	if p.Every != "" || p.By != "" {
		leftOut = []string{"min_at", "max_at"}
	}
	if p.Counter && p.Tag != "" {
		leftOut = []string{"min", "max", "mean", "time_mean", "min_at", "max_at", "stddev", "p50", "p95", "trend", "outliers"}
	}
	return rawjson.Map(list, func(row gjson.Result) string { return rawjson.Without(row, leftOut...) })
}

// options pools the rows of all runs of an each, unless a run's result has one of the named fields itself.
func (p statsParams) options() inputOptions {
	fields := newFieldSet(p.Field)
	return inputOptions{PoolRuns: true, IsOwnValue: func(value, wrapper gjson.Result) bool {
		return slices.ContainsFunc(fields.Named, func(f *field) bool {
			found, _ := f.valueIn(&row{Record: &seenRecord{}, Value: value, Wrapper: wrapper.Raw}) // Reading the row reports the error.
			return found.Type == gjson.Number
		})
	}}
}

// stats fills the table in one pass over the values, and then words it as rows or as summaries.
func stats(r *readPass, p statsParams) (statsResult, error) {
	table, err := newStatsTable(r, p)
	if err != nil {
		return "", err
	}
	earlier, err := r.LookBackWhile(table.hasOnlyFailedPolls)
	if err != nil {
		return "", err
	}
	if err := r.TrackChanges(earlier, table.takeMoment); err != nil {
		return "", err
	}
	if err := table.finish(); err != nil {
		return "", err
	}
	r.NoteSilences()
	if err := table.settleCounters(); err != nil {
		return "", err
	}
	result, err := table.result()
	return statsResult(result), err
}
