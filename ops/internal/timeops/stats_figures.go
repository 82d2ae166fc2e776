package timeops

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/internal/series"
)

// numberFigures are what stats says of the numbers in a bucket.
type numberFigures struct {
	Count    int          `json:"count"`
	Min      *json.Number `json:"min"`
	Max      *json.Number `json:"max"`
	Mean     *json.Number `json:"mean"`
	TimeMean json.Number  `json:"time_mean,omitempty" doc:"Of unevenly spaced values: the mean if each holds until the next."`
	*spreadFigures
	*counterFigures
	Partial bool `json:"partial,omitempty" doc:"Not all of the span was read; a note says why."`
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
	Increase  *json.Number `json:"increase"`
	PerSecond *json.Number `json:"per_second"`
}

// textFigures are what stats says of texts and booleans, or of rows alone.
type textFigures struct {
	Count    int             `json:"count"`
	Distinct int             `json:"distinct,omitempty"`
	Values   json.RawMessage `json:"values,omitempty"`
	Partial  bool            `json:"partial,omitempty"`
}

func (t *statsTable) numberFigures(b *series.Bucket) numberFigures {
	figures := numberFigures{Count: b.Count, Partial: t.Partial}
	if t.params.Counter {
		figures.counterFigures = &counterFigures{}
	}
	if b.Count == 0 {
		return figures
	}
	figures.Min, figures.Max = new(json.Number(b.Min.Text)), new(json.Number(b.Max.Text))
	figures.Mean = new(b.Mean())
	if t.params.Counter {
		figures.counterFigures = t.counterFigures(b.Increase)
	}
	if b.Spread != nil {
		figures.spreadFigures = spreadFiguresOf(b.Spread)
	}
	if b.Spread != nil && t.Timed {
		figures.TimeMean = b.Spread.TimeMean()
	}
	return figures
}

func spreadFiguresOf(s *series.Spread) *spreadFigures {
	first, last := s.Ends()
	trend, _ := s.Trend()
	return &spreadFigures{
		Stddev: s.Stddev(), P50: s.Quantile(0.5), P95: s.Quantile(0.95),
		First: json.Number(first.Text), Last: json.Number(last.Text),
		Trend: trend, Outliers: s.Outliers(),
	}
}

func (t *statsTable) counterFigures(increase series.Increase) *counterFigures {
	const digits = 12 // All of a counter's digits are meant.
	figures := &counterFigures{Increase: series.Round(increase.Total, digits)}
	if increase.Total == math.Trunc(increase.Total) && math.Abs(increase.Total) < rawjson.WholeFloats {
		figures.Increase = new(json.Number(strconv.FormatInt(int64(increase.Total), 10)))
	}
	if t.Timed {
		figures.PerSecond = series.Round(increase.Total/increase.Over.Seconds(), series.Digits)
	}
	return figures
}

// textFigures lists the commonest first.
func (t *statsTable) textFigures(field string, b *series.Bucket) (textFigures, error) {
	figures := textFigures{Distinct: len(b.States), Partial: t.Partial}
	if len(b.States) > mostRows {
		return figures, fault.New(fault.CodeLimit, "the field %s has more than %d different values", fault.Quote(field), mostRows).
			WithHint("name another field, or a shorter span")
	}
	commonestFirst := func(x, y string) int { return cmp.Or(b.States[y].Count-b.States[x].Count, strings.Compare(x, y)) }
	var values rawjson.Object
	for _, text := range slices.SortedFunc(maps.Keys(b.States), commonestFirst) {
		figures.Count += b.States[text].Count
		values.Add(text, strconv.Itoa(b.States[text].Count))
	}
	figures.Values = json.RawMessage(values.String())
	return figures, nil
}
