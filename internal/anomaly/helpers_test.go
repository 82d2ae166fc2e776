package anomaly_test

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/anomaly"
	"aimpipe/internal/sample"
	"aimpipe/internal/series"
)

func sampleOf(key string, at time.Time, value any) sample.Event {
	return sample.Event{At: at, Key: key, Data: fmt.Append(nil, value)}
}

// newSearch takes the events, whose span runs from since up to the last of them. Each value is a scalar or a flat object.
func newSearch(t testing.TB, events []sample.Event, since time.Time) *anomaly.Search {
	span := series.Span{Start: series.At(since), End: series.At(events[len(events)-1].At)}
	s := anomaly.NewSearch(anomaly.Options{
		Span:    span,
		Zone:    since.Location,
		Clock:   func(at series.Time) string { return at.UTC().In(since.Location()).Format("Mon 01-02 15:04:05") },
		Reserve: func(int) error { return nil },
		Fields: func(_ *sample.Event, text string, visit func(string, gjson.Result) error) (err error) {
			gjson.Parse(text).ForEach(func(name, value gjson.Result) bool {
				err = visit(cmp.Or(name.Str, "value"), value)
				return err == nil
			})
			return err
		},
	})
	for _, e := range events {
		if err := s.Add(e); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func search(t testing.TB, events []sample.Event, since time.Time) anomaly.Report {
	s := newSearch(t, events, since)
	report, err := s.Finish(t.Context(), s.Span.End)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func messages(findings []anomaly.Finding) (lines string) {
	for _, f := range findings {
		lines += fmt.Sprintf("\n\t%s %s (%.1f): %s", f.Key, f.Kind, f.Score, f.Message)
	}
	return lines
}
