package timeops

import (
	"encoding/json"
	"slices"
	"time"

	"aimpipe/internal/anomaly"
	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/health"
	"aimpipe/internal/health/check"
	"aimpipe/pipeline"
)

// findAnomalies gives the findings of anomalies as events. Of that op's notes, it keeps only those that make it partial.
func (e *Events) findAnomalies(c *pipeline.Call, in *fleet.Instance, p eventsParams, span check.Span) (events []health.Event) {
	var params anomaliesParams
	params.RecordName = nameList{All: p.RecordName.All, Listed: true}
	if len(p.RecordName.All) == 0 {
		params.RecordName.All = []string{"#"}
	}
	params.spanParams, params.Target = p.spanParams, p.Target
	var found anomaliesResult
	var err error
	notes := c.Aside(func(c *pipeline.Call) { found, err = readInput(c, e.Instances, params, anomalies) })
	for _, note := range notes {
		if note.Kind == fault.NotePartial {
			c.AddNote(fault.Partial("in the search for anomalies: %s", note.Text))
		}
	}
	// Records without a number or without a value have no anomalies. Any other failure leaves the question open.
	hasNothingToSearch := fault.Is(err, fault.CodeNoValue) || fault.Is(err, fault.CodeNotFound) || fault.Is(err, fault.CodeInvalid)
	if err != nil && !hasNothingToSearch {
		c.AddNote(fault.Partial("anomalies could not be searched for: %s", fault.Full(err)))
	}
	for _, f := range found.Findings {
		event := health.Event{Kind: health.KindAnomaly, Instance: in.Name, RecordKey: f.RecordKey, Field: f.Field, Finding: string(f.Kind), Message: f.Message}
		if f.Kind == anomaly.Gap {
			event.Also = f.Also
		}
		// They are times, since the values came from a source of the past.
		_ = json.Unmarshal(f.Start, &event.At)
		if !f.Ongoing {
			_ = json.Unmarshal(f.End, &event.End)
		}
		if f.Ongoing || !event.End.Before(span.From) {
			events = append(events, event)
		}
	}
	return events
}

// isToldBy reports whether one of the events says what an anomaly says, and more exactly.
func isToldBy(found health.Event, events []health.Event) bool {
	// The two may date the same thing a few values apart.
	const slack = 5 * time.Second
	return slices.ContainsFunc(events, func(e health.Event) bool {
		end := e.End
		if e.Kind == health.KindChanged && e.Count == 0 {
			end = e.At
		}
		startsAfter := !found.End.IsZero() && e.At.After(found.End.Add(slack))
		endsBefore := !end.IsZero() && end.Add(slack).Before(found.At.Time)
		if startsAfter || endsBefore {
			return false
		}
		if e.RecordKey == found.RecordKey || slices.Contains(e.Also, found.RecordKey) {
			return true
		}
		isOutage := e.Kind == health.KindDown || e.Kind == health.KindUnrecorded && e.RecordKey == ""
		isSilence := e.Finding == health.SilentRecord || e.Finding == health.StoppedSource
		return found.Finding == string(anomaly.Gap) && (isOutage || isSilence)
	})
}
