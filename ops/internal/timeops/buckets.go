package timeops

import (
	"strings"

	"aimpipe/internal/fault"
	"aimpipe/internal/series"
	"aimpipe/internal/timespec"
)

// buckets are the parts into which the param every cuts a span. Without it the span is one bucket.
type buckets struct {
	// edges are the start of the span, the edges between the buckets, and the end of the span.
	edges []series.Time
	// firstAt is where the first bucket starts on the calendar, which may be before the span.
	firstAt series.Time
	isCut   bool
}

func newBuckets(r *readPass, everyParam string) (buckets, error) {
	b := buckets{edges: []series.Time{r.Asked.Start, r.Asked.End}}
	every, err := timespec.ParseEvery(everyParam)
	if err != nil || every.Length == 0 {
		return b, err
	}
	if !r.Timed {
		return b, errNeedsTime("every")
	}
	b.edges, b.isCut = nil, true
	for edge := range r.Calendar.Edges(every, r.Asked.Start.UTC()) {
		at := series.At(edge)
		if b.edges == nil {
			b.firstAt = at
		} else if at > r.Asked.End || at == r.Asked.End && !r.EndsWithRows {
			break // The last instant of a span belongs to its last bucket, but the last of some rows may start one.
		}
		b.edges = append(b.edges, max(at, r.Asked.Start))
		if len(b.edges) > mostRows {
			return b, errTooManyRows(r.Asked, int64(r.Asked.Length()/series.Length(every.Length)), 1)
		}
	}
	b.edges = append(b.edges, r.Asked.End)
	if b.firstAt < r.Asked.Start {
		r.Call.Note("the first row covers only the time from %s on", r.Clock(r.Asked.Start))
	}
	return b, nil
}

func (b buckets) count() int { return len(b.edges) - 1 }

func (b buckets) span(index int) series.Span {
	return series.Span{Start: b.edges[index], End: b.edges[index+1]}
}

// at returns the time by which a bucket goes in a result.
func (b buckets) at(index int) series.Time {
	if index == 0 {
		return b.firstAt
	}
	return b.edges[index]
}

// wasRead reports whether a bucket may be shown. One of which only a part was read would pass for a whole one.
func (b buckets) wasRead(index int, covered series.Span) bool {
	return !b.isCut || covered.Start <= b.edges[index] && b.edges[index+1] <= covered.End
}

// checkRows refuses an answer that would be too long with that many rows for each bucket.
func (b buckets) checkRows(perBucket int) error {
	if b.count()*perBucket <= mostRows {
		return nil
	}
	return errTooManyRows(series.Span{Start: b.edges[0], End: b.edges[b.count()]}, int64(b.count()), int64(perBucket))
}

func errTooManyRows(span series.Span, buckets, perBucket int64) error {
	if perBucket > mostRows/2 {
		return fault.New(fault.CodeLimit, "the answer would have more than %d rows", mostRows).WithHint("group by a field with fewer values, or name a field")
	}
	err := fault.New(fault.CodeLimit, "every would give %d rows, over the limit of %d", buckets*perBucket, mostRows)
	for choice := range strings.FieldsSeq("10ms 100ms 1s 2s 5s 10s 15s 30s 1m 2m 5m 10m 15m 30m 1h 2h 3h 6h 12h 1d 1w 30d 365d") {
		length, _ := parseLength("every", choice) // They are all valid.
		if (int64(span.Length()/length)+1)*perBucket <= mostRows {
			return err.WithHint("every:%q would do", choice)
		}
	}
	return err.WithHint("ask for a shorter span")
}

// completeness says how much of its time a result rests on.
type completeness struct {
	Known   *float64 `json:"known,omitempty" doc:"The share of the time in which the value was known, if under 1."`
	Partial bool     `json:"partial,omitempty" doc:"Not all of the span was read; a note says why."`
}

// completeness is that of a result which was known for some seconds of a whole.
func (r *readPass) completeness(known, whole float64) completeness {
	share := shareOf(known, whole)
	if !r.Timed || share != nil && *share >= 1 && !r.Named.Has("known") {
		share = nil
	}
	return completeness{Known: share, Partial: r.Partial}
}

// shareOf returns a part of a whole to six decimals, or nil if the whole is empty.
func shareOf(part, whole float64) *float64 {
	if whole <= 0 {
		return nil
	}
	return new(float64(int64(part/whole*1e6+0.5)) / 1e6)
}

// inSeconds converts a length for a result, to the millisecond.
func inSeconds(length series.Time) float64 {
	const millisecond = series.Second / 1000
	return float64((length+millisecond/2)/millisecond) / 1000
}
