package timeops

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"aimpipe/internal/fault"
	"aimpipe/internal/series"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type anomaliesParams struct {
	sourceParams
	fieldParam
	Baseline string `json:"baseline,omitempty" doc:"A time before since; what lies between them is normal. By default as long again as the span, or else its first quarter."`
}

type anomaliesResult struct {
	Findings  []finding `json:"findings" doc:"Earliest first."`
	Unchecked []string  `json:"unchecked,omitempty" doc:"What could not be judged; a note says why."`
	Partial   bool      `json:"partial,omitempty" doc:"Not all of the span was read; a note says why."`
}

type finding struct {
	RecordKey string          `json:"record_key,omitempty"`
	Field     string          `json:"field,omitempty" doc:"A gap has none."`
	Kind      series.Kind     `json:"kind" enum:"shift,spike,noise,stuck,gap,invalid"`
	Start     json.RawMessage `json:"start" doc:"A time; for rows without times, a position."`
	End       json.RawMessage `json:"end"`
	Ongoing   bool            `json:"ongoing,omitempty" doc:"It lasts to the end of the data."`
	Message   string          `json:"message"`

	start series.Time
}

func anomaliesOp(instances *instance.Set) *pipeline.Definition {
	return seriesOp(instances, pipeline.Op[anomaliesParams, anomaliesResult]{
		Name:     "anomalies",
		Summary:  "Gives what changed against a baseline, in which field, when, and which came first. It needs no thresholds.",
		Brief:    "anomalies",
		Keywords: "unusual odd strange incident changed first root cause spike shift noise stuck frozen gap outlier detect",
		Example:  `[{"op":"anomalies","params":{"record_name":"pump.*","since":"15m"}}]`,
		Rows:     "findings",
	}, anomalies)
}

// inquiry is one search for anomalies.
type inquiry struct {
	*readPass
	anomaliesResult
	since map[*seenRecord]series.Time // where each record's baseline ends
}

func (p anomaliesParams) options() inputOptions { return inputOptions{Baseline: &p.Baseline} }

func anomalies(s *readPass, p anomaliesParams) (anomaliesResult, error) {
	traces, blank, err := readTraces(s, p.Field)
	if err != nil {
		return anomaliesResult{}, err
	}
	q := &inquiry{s, anomaliesResult{Findings: []finding{}, Partial: s.Partial}, map[*seenRecord]series.Time{}}
	q.placeBaselines(traces, p.Baseline != "")
	for _, c := range traces {
		if err := s.Call.Err(); err != nil {
			return anomaliesResult{}, err
		}
		q.judge(c)
	}
	for _, r := range s.Records {
		q.findGaps(r)
	}
	if q.Unchecked != nil {
		s.Call.Note("unchecked: a field needs %d values in its baseline and one after it", series.LeastBaseline)
	}
	q.Unchecked = append(q.Unchecked, blank...)
	for _, c := range traces {
		if c.data.Blurred() && !c.data.Course.OnlyRises() && !slices.Contains(q.Unchecked, c.name()) {
			q.Unchecked = append(q.Unchecked, c.name())
		}
	}
	slices.SortStableFunc(q.Findings, func(a, b finding) int { return cmp.Compare(a.start, b.start) })
	if len(q.Findings) > mostRows {
		s.Call.Note("only the first %d of %d findings are listed", mostRows, len(q.Findings))
		q.Findings = q.Findings[:mostRows]
	}
	noteThinning(s, traces, "the span is long, so shifts are judged on the means for every %s")
	notePositions(s, "start and end are positions")
	return q.anomaliesResult, nil
}

// placeBaselines ends each at since. Where the caller chose none and too little comes before, it is the record's first quarter.
func (q *inquiry) placeBaselines(traces []*column[trace], chosen bool) {
	const ample = 100 // values
	var moved []string
	for _, r := range q.Records {
		q.since[r] = q.Asked.Start
	}
	for i, c := range traces {
		if i > 0 && traces[i-1].record == c.record {
			continue
		}
		cells := c.data.Cells
		before, _ := slices.BinarySearchFunc(cells, q.Asked.Start, func(c series.Cell, t series.Time) int { return cmp.Compare(c.End, t) })
		quarter := max(len(cells)/4, min(series.LeastBaseline, len(cells)-1))
		if !chosen && before < min(quarter, ample) {
			q.since[c.record] = cells[quarter].Start
			moved = append(moved, c.record.Key)
		}
	}
	if moved == nil {
		return
	}
	first := q.Records[slices.IndexFunc(q.Records, func(r *seenRecord) bool { return r.Key == moved[0] })]
	if len(q.Records) == 1 {
		q.Call.Note("the baseline is the first quarter of the data, up to %s, which is checked only for gaps", q.Clock(q.since[first]))
	} else {
		q.Call.Note("the baseline of %s is the first quarter of the data, up to about %s, which is checked only for gaps", fault.Join(moved, 4), q.Clock(q.since[first]))
	}
}

func (q *inquiry) add(at place, f series.Finding) {
	q.Findings = append(q.Findings, finding{at.record.Key, at.field, f.Kind, moment(q.readPass, f.Start), moment(q.readPass, f.End), f.Ongoing, q.explain(at, f), f.Start})
}

func (q *inquiry) judge(c *column[trace]) {
	since := q.since[c.record]
	found, ok := series.Anomalies(c.data.Cells, since)
	if !ok && c.record.Covered.End >= since {
		q.Unchecked = append(q.Unchecked, c.name())
	}
	for _, hole := range series.Unusual(c.data.holes, since) {
		if !hole.Ongoing { // it ends with the last value that lacks a number, not the first that has one
			hole.End = max(hole.Start, hole.End-c.record.Period())
		}
		found = append(found, series.Finding{Kind: series.Invalid, Span: hole.Span, Ongoing: hole.Ongoing})
	}
	for _, f := range found {
		q.add(c.place, f)
	}
}

func (q *inquiry) findGaps(r *seenRecord) {
	if r.Count == 0 {
		q.Unchecked = append(q.Unchecked, r.Key)
	}
	gaps, _, after := q.Silences(r)
	var all []series.Episode
	for _, gap := range gaps {
		all = append(all, series.Episode{Span: gap})
	}
	if after.Length() > 0 && r.Count > 1 { // one value has no pace; a recording has one of each setting
		all = append(all, series.Episode{Span: after, Ongoing: true})
	}
	for _, gap := range series.Unusual(all, q.Asked.Start) {
		q.add(place{record: r}, series.Finding{Kind: series.Gap, Span: gap.Span, Ongoing: gap.Ongoing})
	}
}

// explain words a finding in one line.
func (q *inquiry) explain(at place, f series.Finding) string {
	name, when, length := fault.Preview(at.field), q.Clock(f.Start), formatLength(f.Length())
	if !q.Timed {
		length = fmt.Sprint(int64(f.Length()/series.Second)+1, " rows")
	}
	lasting := ", for " + length
	if f.Ongoing {
		lasting = ", to the end"
	}
	// Enough digits to tell the two apart.
	digits := 2 + int(math.Ceil(min(math.Log10(max(math.Abs(f.From), math.Abs(f.To))/math.Abs(f.To-f.From)), 13)))
	number := func(x float64) string { return orNull(series.Round(x, min(max(digits, 3), 15))) }
	switch f.Kind {
	case series.Shift:
		verb, reach := "rose", ""
		if f.To < f.From {
			verb = "fell"
		}
		if (f.Furthest-f.From)/(f.To-f.From) > 1.5 {
			reach = " (as far as " + number(f.Furthest) + ")"
		}
		if f.Returned {
			lasting = ", and came back after " + length
		} else if !f.Ongoing {
			lasting = ", and was not seen to come back; after " + length + " that cannot be told from the sensor's slow drift"
		}
		return fmt.Sprintf("%s %s from %s to %s%s at %s%s", name, verb, number(f.From), number(f.To), reach, when, lasting)
	case series.Spike:
		if f.Count > 1 {
			return fmt.Sprintf("%s spiked %d times from %s on, as far as %s from %s", name, f.Count, when, number(f.To), number(f.From))
		}
		return fmt.Sprintf("%s spiked from %s to %s at %s", name, number(f.From), number(f.To), when)
	case series.Noise:
		return fmt.Sprintf("%s got noisy at %s%s: it moved by %s from value to value, against %s", name, when, lasting, number(f.To), number(f.From))
	case series.Stuck:
		return fmt.Sprintf("%s stuck at %s from %s%s", name, orNull(series.Round(f.To, 15)), when, lasting)
	case series.Gap:
		message := fmt.Sprintf("no values after %s%s; they usually come every %s", when, lasting, formatLength(at.record.Period()))
		for _, gap := range at.record.gaps {
			missing := series.Span{Start: series.At(gap.From), End: series.At(gap.To)}
			if missing.Start < f.End && missing.End > f.Start {
				return message + fmt.Sprintf("; nothing could be recorded from %s, for %s: %s", q.Clock(missing.Start), formatLength(missing.Length()), gap.Reason)
			}
		}
		return message
	}
	if f.Length() == 0 && !f.Ongoing {
		return fmt.Sprintf("%s was null, missing or no number at %s", name, when)
	}
	return fmt.Sprintf("%s was null, missing or no number from %s%s", name, when, lasting)
}

func orNull(n *json.Number) string {
	if n == nil {
		return "null"
	}
	return string(*n)
}
