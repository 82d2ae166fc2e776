package timeops

import (
	"encoding/json"
	"math"

	"aimpipe/internal/anomaly"
	"aimpipe/internal/fault"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type anomaliesParams struct {
	sourceParams
	fieldParam
	baselineParam
}

type baselineParam struct {
	Baseline string `json:"baseline,omitempty" doc:"A time before since; what lies between them is normal. By default up to four weeks, as far as the instance can spare them."`
}

type anomaliesResult struct {
	Findings  []finding `json:"findings" doc:"Earliest first."`
	Unchecked []string  `json:"unchecked,omitempty" doc:"What could not be judged; a note says why."`
	Partial   bool      `json:"partial,omitempty" doc:"Not all of the span was read; a note says why."`
}

type finding struct {
	subjectName
	Field   string          `json:"field,omitempty" doc:"A gap and a pace have none."`
	Kind    anomaly.Kind    `json:"kind" enum:"shift,spike,noise,stuck,gap,invalid,pace,relation"`
	Start   json.RawMessage `json:"start" doc:"A time; for rows without times, a position."`
	End     json.RawMessage `json:"end"`
	Ongoing bool            `json:"ongoing,omitempty" doc:"It lasts to the end of the data."`
	Score   float64         `json:"score" doc:"How many times it passes the limit of what is usual, from 1 to 100."`
	Group   int             `json:"group,omitempty" doc:"The same for findings that happened together."`
	Also    []string        `json:"also,omitempty" doc:"The other records of a gap, or the other KEY:FIELD of a relation."`
	Message string          `json:"message"`
}

func anomaliesOp(instances *instance.Set) *pipeline.Definition {
	return seriesOp(instances, pipeline.Op[anomaliesParams, anomaliesResult]{
		Name:      "anomalies",
		Summary:   "Gives what was unusual for the time of day and week, in which field, when, and which came first. It needs no thresholds.",
		Brief:     "anomalies",
		Keywords:  "unusual odd strange incident changed first root cause spike shift noise stuck frozen gap outlier detect baseline",
		Example:   `[{"op":"anomalies","params":{"record_name":"pump.*","since":"15m"}}]`,
		Rows:      "findings",
		MixedRows: true,
	}, anomalies)
}

func (p anomaliesParams) options() inputOptions { return inputOptions{Baseline: &p.Baseline} }

func anomalies(r *readPass, p anomaliesParams) (result anomaliesResult, err error) {
	search, err := startAnomalySearch(r, p.Field, p.Baseline)
	if err != nil {
		return result, err
	}
	// The search keeps its own account of how long values hold, so it takes the events as they come.
	if err := r.Read(search.add); err != nil {
		return result, err
	}
	report, err := search.finish()
	if err != nil {
		return result, err
	}
	return anomaliesResult{Findings: findingsOf(r, report), Unchecked: search.noteUnchecked(report), Partial: r.Partial}, nil
}

func findingsOf(r *readPass, report anomaly.Report) []finding {
	found := report.Findings
	if len(found) > mostRows {
		r.Call.AddNote(fault.Partial("only the first %d of %d findings are listed", mostRows, len(found)))
		found = found[:mostRows]
	}
	findings := []finding{}
	for _, f := range found {
		row := finding{
			subjectName: subjectName{f.Instance, f.Key}, Field: f.Field, Kind: f.Kind,
			Start: moment(r, f.Start), End: moment(r, f.End), Ongoing: f.Ongoing,
			Score: math.Round(10*f.Score) / 10, Group: f.Group, Message: f.Message,
		}
		for _, other := range f.Also {
			other.Instance = "" // It is the finding's own.
			row.Also = append(row.Also, other.String())
		}
		findings = append(findings, row)
	}
	return findings
}
