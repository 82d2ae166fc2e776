package timeops

import (
	"context"
	"slices"

	"aimpipe/internal/fleet"
	"aimpipe/internal/health"
	"aimpipe/internal/health/check"
	"aimpipe/internal/sample"
	"aimpipe/internal/series"
)

// dropReadings leaves out the changes that are only a slow sensor's readings. A short span has so few
// of those that they look like a setting's changes, so the values from before the span decide.
func dropReadings(ctx context.Context, in *fleet.Instance, past *check.Past) error {
	if len(past.MayBeSensors) == 0 {
		return nil
	}
	values, err := in.Past(ctx)
	if err != nil {
		return err
	}
	last, err := values.Last(ctx, sample.Query{Keys: past.MayBeSensors, Optional: true, To: past.End}, health.ValuesToBeSure)
	if err != nil {
		return err
	}
	paces := map[string]*series.Pace{}
	for _, key := range past.MayBeSensors {
		paces[key] = &series.Pace{}
	}
	for _, event := range last {
		if pace := paces[event.Key]; pace != nil && event.Gap == nil {
			pace.Add(series.At(event.At), string(event.Data))
		}
	}
	past.Events = slices.DeleteFunc(past.Events, func(event health.TimelineEvent) bool {
		pace := paces[event.RecordKey]
		return event.Kind == health.KindChanged && pace != nil && pace.Reporting() == series.Steady && !pace.IsNudged(series.At(past.End))
	})
	return nil
}
