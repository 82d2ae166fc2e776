package timeops

import (
	"encoding/json"

	"aimpipe/internal/chart"
	"aimpipe/internal/fault"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type plotResult struct {
	Series  []plotted `json:"series" doc:"What the picture shows."`
	Partial bool      `json:"partial,omitempty" doc:"Not all of the span was read; a note says why."`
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
	return seriesOp(instances, pipeline.Op[fieldsParams, plotResult]{
		Name:     "plot",
		Summary:  "Draws a chart of values over time, with a panel for each scale. A model gets a PNG, and a terminal text; --output writes a file.",
		Brief:    "plot",
		Keywords: "chart graph picture image draw show visualize curve png svg",
		Example:  `[{"op":"plot","params":{"record_name":"pump.*","since":"30m"}}]`,
		Rows:     "series",
	}, plot)
}

func plot(r *readPass, p fieldsParams) (plotResult, error) {
	result := plotResult{Series: []plotted{}}
	traces, err := newTracer(r, p.Field).readHeld()
	result.Partial = r.Partial
	if err != nil || len(traces) == 0 {
		return result, err
	}
	if readings, counters := withoutCounters(traces, p.Field); readings != nil {
		traces = readings
		noteCounters(r, counters)
	}
	picture := chart.Chart{Span: r.Covered, Timed: r.Timed, Zone: r.Calendar.ResultZone()}
	var left []string
	for _, c := range traces {
		if !picture.Add(lineOf(r, c)) {
			left = append(left, c.name())
			continue
		}
		first, last := c.data.Ends()
		result.Series = append(result.Series, plotted{
			subjectName: subjectName{c.record.Instance, c.record.Key}, Field: c.field, Count: c.data.samples,
			Min: json.Number(c.data.Min.Text), Max: json.Number(c.data.Max.Text),
			First: json.Number(first.Text), Last: json.Number(last.Text),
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
