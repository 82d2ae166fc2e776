package timeops

import (
	"cmp"
	"fmt"
	"slices"

	"aimpipe/internal/fault"
	"aimpipe/internal/series"
)

// Silences returns a record's unusual pauses, earliest first, and those at the two ends of the span, which are empty if it has values there.
func (r *reading) Silences(rec *record) (pauses []series.Span, before, after series.Span) {
	if !r.Timed || rec.Count == 0 {
		return nil, before, after
	}
	maxSilence := rec.Patience()
	if maxSilence == series.Forever { // There are too few values to show a pace.
		maxSilence = max(r.Covered.Length()/2, rec.Covered.Length())
	}
	if rec.Covered.Start-r.Covered.Start > maxSilence {
		before = series.Span{Start: r.Covered.Start, End: rec.Covered.Start}
	}
	if r.Covered.End-rec.Covered.End > maxSilence {
		after = series.Span{Start: rec.Covered.End, End: r.Covered.End}
	}
	return rec.Gaps(), before, after
}

// NoteSilences says where the records' values cover less than was asked, or have gaps.
func (r *reading) NoteSilences() {
	const shown = 3
	var remarks []string
	for _, rec := range r.Records {
		remarks = append(remarks, r.describeSilences(rec)...)
	}
	if len(remarks) > shown {
		remarks[shown-1] += fmt.Sprintf("; %d more such remarks are left out", len(remarks)-shown)
		remarks = remarks[:shown]
	}
	for _, remark := range remarks {
		r.Call.Note("%s", remark)
	}
}

func (r *reading) describeSilences(rec *record) (remarks []string) {
	pauses, before, after := r.Silences(rec)
	who := "the data"
	if r.Keyed {
		who = cmp.Or(fault.Preview(rec.Key), "the data without a record_key")
	}
	if before.Length() > 0 || after.Length() > 0 {
		remarks = append(remarks, fmt.Sprintf("%s covers only %s to %s", who, r.Clock(rec.Covered.Start), r.Clock(rec.Covered.End)))
	}
	if len(pauses) == 0 {
		return remarks
	}
	longest := slices.MaxFunc(pauses, func(a, b series.Span) int { return cmp.Compare(a.Length(), b.Length()) })
	count := "a gap of"
	if len(pauses) > 1 {
		count = fmt.Sprintf("%d gaps, the longest", len(pauses))
	}
	return append(remarks, fmt.Sprintf("%s has %s %s from %s", who, count, formatLength(longest.Length()), r.Clock(longest.Start)))
}
