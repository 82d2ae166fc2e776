package timeops

import (
	"cmp"
	"math"
	"slices"

	"aimpipe/internal/fault"
	"aimpipe/internal/series"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type fieldsParams struct {
	sourceParams
	fieldParam
}

type correlation struct {
	A         string  `json:"a" doc:"KEY:FIELD"`
	B         string  `json:"b"`
	R         float64 `json:"r" doc:"Pearson's, at that lag."`
	Lag       float64 `json:"lag" doc:"The seconds by which b follows a; 0 unless a lag fits clearly better."`
	N         int     `json:"n" doc:"How many pairs."`
	TrendOnly bool    `json:"trend_only,omitempty" doc:"Both drift, which makes r strong, but their changes are unrelated."`
	Partial   bool    `json:"partial,omitempty" doc:"Not all of the span was read; a note says why."`
}

func correlateOp(instances *instance.Set) *pipeline.Definition {
	return seriesOp(instances, pipeline.Op[fieldsParams, []correlation]{
		Name:     "correlate",
		Summary:  "Gives which fields move together, and which follows which, strongest first. Values are paired by time.",
		Brief:    "correlate",
		Keywords: "related together depends follows leads lag delay cause pearson relationship",
		Example:  `[{"op":"correlate","params":{"record_name":"pump.*","since":"30m"}}]`,
	}, correlate)
}

func correlate(s *reading, p fieldsParams) ([]correlation, error) {
	traces, _, err := readTraces(s, p.Field)
	if err != nil {
		return nil, err
	}
	if s.Count == 0 {
		return []correlation{}, nil
	}
	traces, err = varying(s, traces, p.Field)
	if err != nil {
		return nil, err
	}
	signals := make([]*series.Signal, len(traces))
	for i, c := range traces {
		signals[i] = series.SignalOf(&c.of.Trace)
	}
	found := []correlation{}
	var unpaired []string
	for i, a := range traces {
		for j := i + 1; j < len(traces); j++ {
			if err := s.Call.Err(); err != nil {
				return nil, err
			}
			b := traces[j]
			c, ok := series.Correlate(signals[i], signals[j])
			if !ok {
				unpaired = append(unpaired, a.name()+" with "+b.name())
				continue
			}
			row := correlation{a.name(), b.name(), math.Round(c.R*1000)/1000 + 0, math.Round(math.Abs(c.Lag.Seconds())*1000) / 1000, c.N, c.TrendOnly, s.Partial}
			if c.Lag < 0 {
				row.A, row.B = row.B, row.A
			}
			found = append(found, row)
		}
	}
	slices.SortStableFunc(found, func(a, b correlation) int { return cmp.Compare(math.Abs(b.R), math.Abs(a.R)) })
	if slices.ContainsFunc(found, func(c correlation) bool { return c.TrendOnly }) {
		s.Call.Note("trend_only: both have a trend, which alone makes r strong; their changes do not move together, so this is no sign that they are related")
	}
	if slices.ContainsFunc(found, func(c correlation) bool { return c.Lag > 0 }) && s.Timed {
		s.Call.Note("b follows a by lag seconds")
	}
	if unpaired != nil {
		s.Call.Note("no r for %s: they have fewer than 3 times in common, or one is constant in those", fault.Join(unpaired, 3))
	}
	s.NoteSilences()
	noteThinning(s, traces, "the span is long, so r rests on one value for every %s, and a shorter lag cannot be seen")
	notePositions(s, "b follows a by lag rows")
	return found, nil
}

// varying returns the traces that can be correlated, and fails if they are too few or too many.
func varying(s *reading, all []*column[trace], named nameList) ([]*column[trace], error) {
	const most = 64
	traces, counters := withoutCounters(all, named)
	var constant []string
	traces = slices.DeleteFunc(traces, func(c *column[trace]) bool {
		if c.of.Blurred() {
			return true
		}
		if c.of.Min.Value == c.of.Max.Value {
			constant = append(constant, c.name())
		}
		return c.of.Min.Value == c.of.Max.Value
	})
	noteCounters(s, counters)
	if constant != nil {
		s.Call.Note("left out as constant: %s", fault.Join(constant, 6))
	}
	switch {
	case len(traces) < 2:
		return nil, fault.Invalid("correlate needs two fields that vary, and found %d", len(traces)).
			WithHint("name more records or a longer span; a counter counts if field names it")
	case len(traces) > most:
		return nil, fault.New(fault.CodeLimit, "%d fields vary, over the limit of %d", len(traces), most).WithHint("name fewer records, or a field")
	case !s.Timed && len(s.Records) > 1:
		return nil, errNeedsTime("pairing the rows of several results")
	}
	return traces, nil
}
