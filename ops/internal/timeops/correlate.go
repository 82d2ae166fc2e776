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
	heldParams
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

func correlate(r *readPass, p fieldsParams) ([]correlation, error) {
	if err := r.Call.Hold(series.PairingBytes); err != nil {
		return nil, err
	}
	const mostCells = 1 << 14
	tracer := newTracer(r, p.Field, mostCells)
	tracer.pairing = &series.Pairing{}
	traces, err := tracer.readHeld()
	if err != nil {
		return nil, err
	}
	if r.Count == 0 && traces == nil {
		return []correlation{}, nil
	}
	traces, err = varying(r, traces, p.Field)
	if err != nil {
		return nil, err
	}
	signals := make([]*series.Signal, len(traces))
	for i, c := range traces {
		signals[i] = series.SignalOf(&c.data.Trace, r.reportsOnChange(c.record))
	}
	found := []correlation{}
	var unpaired []string
	for i, a := range traces {
		for j := i + 1; j < len(traces); j++ {
			if err := r.Work.Err(); err != nil {
				return nil, err
			}
			b := traces[j]
			c, ok := series.Correlate(signals[i], signals[j], tracer.allPairs(a, b))
			if !ok {
				unpaired = append(unpaired, a.name()+" with "+b.name())
				continue
			}
			row := correlation{
				A: a.name(), B: b.name(), N: c.N, TrendOnly: c.TrendOnly, Partial: r.Partial,
				R:   math.Round(c.R*1000)/1000 + 0, // Adding zero turns -0 into 0.
				Lag: inSeconds(max(c.Lag, -c.Lag)),
			}
			if c.Lag < 0 {
				row.A, row.B = row.B, row.A
			}
			found = append(found, row)
		}
	}
	slices.SortStableFunc(found, func(a, b correlation) int { return cmp.Compare(math.Abs(b.R), math.Abs(a.R)) })
	if slices.ContainsFunc(found, func(c correlation) bool { return c.TrendOnly }) {
		r.Call.Note("trend_only: both have a trend, which alone makes r strong; their changes do not move together, so this is no sign that they are related")
	}
	if slices.ContainsFunc(found, func(c correlation) bool { return c.Lag > 0 }) && r.Timed {
		r.Call.Note("b follows a by lag seconds")
	}
	if unpaired != nil {
		r.Call.Note("no r for %s: they have fewer than 3 times in common, or one is constant in those", fault.Join(unpaired, 3))
	}
	r.NoteSilences()
	noteThinning(r, traces)
	notePositions(r, "b follows a by lag rows")
	return found, nil
}

// allPairs returns the pairs of every value of two fields, if their traces lack some. A field that holds its values needs none.
func (t *tracer) allPairs(a, b *column[trace]) series.Pairs {
	if a.data.Slot == 0 && b.data.Slot == 0 || t.pass.reportsOnChange(a.record) || t.pass.reportsOnChange(b.record) {
		return series.Pairs{}
	}
	if a.record.Period() < b.record.Period() {
		a, b = b, a
	}
	return t.pairing.Of(a.index, b.index)
}

// varying returns the traces that can be correlated, and fails if they are too few or too many.
func varying(r *readPass, traces []*column[trace], named nameList) ([]*column[trace], error) {
	const most = 64
	var constant []string
	traces = slices.DeleteFunc(traces, func(c *column[trace]) bool {
		if c.data.Blurred() || len(named.All) == 0 && c.data.Course.OnlyRises() {
			return true // Reading the traces has made a note of it, or else the error below does.
		}
		if c.data.Min.Value == c.data.Max.Value {
			constant = append(constant, c.name())
		}
		return c.data.Min.Value == c.data.Max.Value
	})
	if constant != nil {
		r.Call.Note("left out as constant: %s", fault.Join(constant, 6))
	}
	switch {
	case len(traces) < 2:
		return nil, fault.Invalid("correlate needs two fields that vary, and found %d", len(traces)).
			WithHint("name more records or a longer span; a counter counts if field names it")
	case len(traces) > most:
		return nil, fault.New(fault.CodeLimit, "%d fields vary, over the limit of %d", len(traces), most).WithHint("name fewer records, or a field")
	case !r.Timed && len(r.Records) > 1:
		return nil, errNeedsTime("pairing the rows of several results")
	}
	return traces, nil
}

// noteThinning says so if a long span was not kept value by value.
func noteThinning(r *readPass, traces []*column[trace]) {
	slot := slices.MaxFunc(traces, func(a, b *column[trace]) int { return cmp.Compare(a.data.Slot, b.data.Slot) }).data.Slot
	every := "few rows"
	if r.Timed {
		every = formatLength(slot)
	}
	if slot > 0 {
		r.Call.Note("the span is long, so a lag is sought among one value for every %s, and a shorter one cannot be seen", every)
	}
}
