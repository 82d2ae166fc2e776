package timeops

import (
	"github.com/tidwall/gjson"

	"aimpipe/internal/sample"
	"aimpipe/internal/series"
	"aimpipe/internal/timespec"
)

// A record is one of the things whose values an op reads. The plain rows of an earlier step are one record with no key.
type record struct {
	Key string
	// Index is its place among the records, in the order in which the params name them.
	Index int
	series.Spacing
	// gaps are the first of the source's gaps that concern it.
	gaps []sample.Gap
}

// A row is one sample, parsed.
type row struct {
	Record *record
	// At counts a second for each position if the rows have no times.
	At    series.Time
	Value gjson.Result
	// Wrapper is the row of an earlier step that held Value, if one did. A field may be named from there too.
	Wrapper gjson.Result
}

// A reading is one pass of an op over a timeline.
type reading struct {
	*timeline

	// These are complete after Read.
	Records []*record
	Count   int
	// Covered is the part of the span that was read. Partial is set if that is not all of it.
	Covered series.Span
	Partial bool

	byKey map[string]*record
}

func (r *reading) record(key string) *record {
	found := r.byKey[key]
	if found == nil {
		found = &record{Key: key, Index: len(r.Records)}
		r.byKey[key] = found
		r.Records = append(r.Records, found)
	}
	return found
}

// Read hands every sample to take, oldest first.
func (r *reading) Read(take func(row) error) error {
	keys, err := r.Keys()
	if err != nil {
		return err
	}
	for _, key := range keys {
		r.record(key)
	}
	covered, err := r.timeline.Read(func(e sample.Event) error {
		if e.Gap != nil {
			r.keepGap(e)
			return nil
		}
		next := row{Record: r.record(e.Key), At: series.At(e.At), Value: gjson.ParseBytes(e.Data), Wrapper: gjson.Parse(e.Wrapper)}
		if err := r.count(next); err != nil {
			return err
		}
		return take(next)
	})
	r.Covered, r.Partial = covered.Span, covered.Partial
	return err
}

// count adds a sample to its record's spacing, which grows until it has seen enough intervals.
func (r *reading) count(next row) error {
	const bytesPerSample, growsUpTo, batch = 48, 2048, 16
	r.Count++
	next.Record.Add(next.At)
	if n := next.Record.Count; n < growsUpTo && n%batch == 1 {
		return r.Call.Hold(batch * bytesPerSample)
	}
	return nil
}

func (r *reading) keepGap(e sample.Event) {
	for _, rec := range r.Records {
		concerned := e.Key == "" || e.Key == rec.Key
		if concerned && e.Gap.To.After(e.Gap.From) && e.Gap.Cause != sample.Unread && len(rec.gaps) < series.MostGaps {
			rec.gaps = append(rec.gaps, *e.Gap)
		}
	}
}

func formatLength(length series.Time) string { return timespec.FormatLength(length.Duration()) }

func parseLength(param, text string) (series.Time, error) {
	length, err := timespec.ParseLength(param, text)
	return series.Length(length), err
}
