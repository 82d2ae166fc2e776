package timeops

import (
	"slices"

	"github.com/tidwall/gjson"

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

type statsResult = pipeline.Raw[numberFigures]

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

func stats(r *reading, p statsParams) (statsResult, error) {
	table, err := newStatsTable(r, p)
	if err != nil {
		return "", err
	}
	if err := r.Read(table.add); err != nil {
		return "", err
	}
	if err := table.fields.Unseen(table.by); err != nil {
		return "", err
	}
	r.NoteSilences()
	if table.isGrouped() {
		return table.rows()
	}
	return table.summaries()
}
