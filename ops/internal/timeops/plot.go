package timeops

import (
	"encoding/json"
	"slices"

	"aimpipe/internal/anomaly"
	"aimpipe/internal/chart"
	"aimpipe/internal/fault"
	"aimpipe/internal/series"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type plotParams struct {
	fieldsParams
	Anomalies bool `json:"anomalies,omitempty" doc:"Shades what the op anomalies finds, and gives its findings."`
	baselineParam
}

func (p plotParams) options() inputOptions {
	if p.Anomalies {
		return inputOptions{Baseline: &p.Baseline}
	}
	return inputOptions{}
}

func (p plotParams) check() error {
	if p.Baseline != "" && !p.Anomalies {
		return fault.Invalid("baseline is only for finding anomalies").WithHint("give anomalies:true too, or an earlier since to draw more")
	}
	return nil
}

type plotResult struct {
	Series    []plotted `json:"series" doc:"What the picture shows."`
	Findings  []finding `json:"findings,omitzero" doc:"With anomalies: what is shaded."`
	Unchecked []string  `json:"unchecked,omitempty" doc:"With anomalies: what could not be judged."`
	Partial   bool      `json:"partial,omitempty" doc:"Not all of the span was read; a note says why."`
}

type plotted struct {
	subjectName
	Field string      `json:"field"`
	Count int         `json:"count"`
	Min   json.Number `json:"min"`
	Max   json.Number `json:"max"`
	First json.Number `json:"first"`
	Last  json.Number `json:"last"`
}

func plotOp(instances *instance.Set) *pipeline.Definition {
	return seriesOp(instances, pipeline.Op[plotParams, plotResult]{
		Name:     "plot",
		Summary:  "Draws a chart of values over time, with a panel for each scale. A model gets a PNG, and a terminal text; --output writes a file.",
		Brief:    "plot",
		Keywords: "chart graph picture image draw show visualize curve png svg",
		Example:  `[{"op":"plot","params":{"record_name":"pump.*","since":"30m"}}]`,
		Rows:     "series",
		Check:    plotParams.check,
	}, plot)
}

// readPlot returns the traces, and what is unusual in them if that is asked for. It reads once, since the next seconds cannot be read again.
func readPlot(r *readPass, p plotParams, result *plotResult) ([]*column[trace], []anomaly.Finding, error) {
	if !p.Anomalies {
		traces, err := newTracer(r, p.Field, chart.EnoughCells).readHeld()
		return traces, nil, err
	}
	search, err := startAnomalySearch(r, p.Field, p.Baseline)
	if err != nil {
		return nil, nil, err
	}
	if err := search.observeSpan(); err != nil {
		return nil, nil, err
	}
	traces, err := newTracer(r, p.Field, chart.EnoughCells).readHeld()
	if err != nil {
		return nil, nil, err
	}
	report, err := search.finish()
	if err != nil {
		return nil, nil, err
	}
	result.Findings, result.Unchecked = findingsOf(r, report), search.noteUnchecked(report)
	return traces, report.Findings, nil
}

// shadesOf returns the times of the findings that concern a line: those of its field, and those of its record as a whole.
func shadesOf(c *column[trace], findings []anomaly.Finding) (spans []series.Span) {
	concerns := func(p anomaly.Place) bool {
		return p.Instance == c.record.Instance && p.Key == c.record.Key && (p.Field == "" || p.Field == c.field)
	}
	for _, f := range findings {
		if concerns(f.Place) || slices.ContainsFunc(f.Also, concerns) {
			spans = append(spans, f.Span)
		}
	}
	return spans
}

func plot(r *readPass, p plotParams) (plotResult, error) {
	result := plotResult{Series: []plotted{}}
	traces, findings, err := readPlot(r, p, &result)
	result.Partial = r.Partial
	if err != nil || len(traces) == 0 {
		return result, err
	}
	picture := chart.Chart{Span: r.Covered, Timed: r.Timed, Zone: r.Calendar.ResultZone()}
	var left []string
	for _, c := range traces {
		line := lineOf(r, c)
		line.Shades = shadesOf(c, findings)
		if !picture.Add(line) {
			left = append(left, c.name())
			continue
		}
		result.Series = append(result.Series, plotted{
			subjectName: subjectName{c.record.Instance, c.record.Key}, Field: c.field, Count: c.data.samples,
			Min: json.Number(c.data.Min.Text), Max: json.Number(c.data.Max.Text),
			First: json.Number(c.data.Course.First.Text), Last: json.Number(c.data.Course.Last.Text),
		})
	}
	if left != nil {
		r.Call.Note("the picture has no room for %s; name fewer records, or a field", fault.Join(left, 6))
	}
	r.NoteSilences()
	return result, attach(r.Call, &picture)
}

func lineOf(r *readPass, c *column[trace]) chart.Line {
	line := chart.Line{Name: c.name(), Cells: c.data.Cells, Steps: c.data.isBoolean || r.reportsOnChange(c.record)}
	if r.HasInstances { // The same field of all sites shares a panel, so that they can be compared.
		line.Name, line.Panel = c.record.Instance, place{&seenRecord{recordID: recordID{Key: c.record.Key}}, c.field}.name()
	}
	return line
}

// attach gives a model a PNG, and a person at a shell every form, for the command to choose from.
func attach(c *pipeline.Call, picture *chart.Chart) error {
	png, err := picture.PNG()
	if err != nil {
		return err
	}
	c.Attach("image/png", png)
	if c.Caller().Remote {
		return nil
	}
	svg, err := picture.SVG()
	c.Attach("image/svg+xml", svg)
	c.Attach("text/plain", []byte(picture.Text()))
	return err
}
