package timeops

import (
	"strings"

	"aimpipe/internal/fault"
	"aimpipe/internal/series"
)

// buckets are the parts into which the param every cuts a span. Without it the span is one bucket.
type buckets struct {
	span  series.Span
	every series.Time
	// endStartsBucket is set if the span ends with the last of some rows, which may then start a bucket of its own.
	endStartsBucket bool
}

func newBuckets(r *reading, every string) (buckets, error) {
	length, err := parseLength("every", every)
	if err != nil {
		return buckets{}, err
	}
	if length > 0 && !r.Timed {
		return buckets{}, errNeedsTime("every")
	}
	b := buckets{span: r.Asked, every: length, endStartsBucket: r.FromRows && r.query.To.IsZero()}
	return b, b.checkRows(1)
}

func (b buckets) isCut() bool { return b.every > 0 }

func (b buckets) count() int {
	if !b.isCut() {
		return 1
	}
	if b.endStartsBucket {
		return int(b.span.Length()/b.every) + 1
	}
	return int(max(b.span.Length()-1, 0)/b.every) + 1
}

// indexOf returns the bucket of a time. The span's last instant belongs to the last one.
func (b buckets) indexOf(t series.Time) int {
	if !b.isCut() {
		return 0
	}
	return min(int((t-b.span.Start)/b.every), b.count()-1)
}

func (b buckets) spanOf(index int) series.Span {
	start := b.span.Start + series.Time(index)*b.every
	return series.Span{Start: start, End: min(start+b.every, b.span.End)}
}

// checkRows refuses an answer that would be too long with that many rows for each bucket.
func (b buckets) checkRows(perBucket int) error {
	if b.count()*perBucket <= mostRows {
		return nil
	}
	if perBucket > mostRows/2 {
		return fault.New(fault.CodeLimit, "the answer would have more than %d rows", mostRows).WithHint("group by a field with fewer values, or name a field")
	}
	err := fault.New(fault.CodeLimit, "every would give %d rows, over the limit of %d", b.count()*perBucket, mostRows)
	for choice := range strings.FieldsSeq("10ms 100ms 1s 2s 5s 10s 15s 30s 1m 2m 5m 10m 15m 30m 1h 2h 3h 6h 12h 1d 1w 30d 365d") {
		b.every, _ = parseLength("every", choice) // They are all valid.
		if b.count()*perBucket <= mostRows {
			return err.WithHint("every:%q would do", choice)
		}
	}
	return err.WithHint("ask for a shorter span")
}
