package timeops

import (
	"cmp"
	"fmt"
	"slices"

	"aimpipe/internal/fault"
	"aimpipe/internal/series"
)

// NoteSilences says where the records' values cover less than was asked or have gaps, and what was made of that.
func (r *readPass) NoteSilences() {
	const shown = 3
	var remarks []string
	for _, rec := range r.Records {
		if remark := r.describeSilences(rec); remark != "" {
			remarks = append(remarks, remark)
		}
	}
	if len(remarks) > shown {
		remarks[shown-1] += fmt.Sprintf("; %d more such remarks are left out", len(remarks)-shown)
		remarks = remarks[:shown]
	}
	for _, remark := range remarks {
		r.Call.Note("%s", remark)
	}
}

func (r *readPass) describeSilences(rec *seenRecord) string {
	if !r.Timed || rec.Pace.Count == 0 {
		return ""
	}
	maxSilence := rec.MaxSilence()
	isHeld := r.holdOf(rec) == series.Forever
	// Pauses are normal if the caller has said so, or nothing shows otherwise.
	pausesAreNormal := isHeld && (r.hold > 0 || maxSilence == series.Forever)
	if maxSilence == series.Forever { // There are too few values to show a pace.
		maxSilence = max(r.Covered.Length()/2, rec.Covered.Length())
	}
	isUnusual := func(silence series.Span) bool { return rec.outsideOutages(silence) > maxSilence }
	pauses := slices.DeleteFunc(rec.Gaps(), func(pause series.Span) bool {
		return pausesAreNormal || pause.End <= r.Covered.Start || !isUnusual(pause)
	})
	endsEarly := !pausesAreNormal && isUnusual(series.Span{Start: rec.Covered.End, End: r.Covered.End})
	var parts []string
	if isUnusual(series.Span{Start: r.Covered.Start, End: rec.Covered.Start}) {
		parts = append(parts, "has no value before "+r.Clock(rec.Covered.Start))
	}
	if endsEarly {
		parts = append(parts, "has no value after "+r.Clock(rec.Covered.End))
	}
	if len(pauses) > 0 {
		parts = append(parts, r.describePauses(pauses))
	}
	if parts == nil {
		return ""
	}
	who := "the data"
	if r.Keyed || r.HasInstances {
		who = cmp.Or(fault.Preview(rec.String()), "the data without a record_key")
	}
	remark := who + " " + fault.Join(parts, len(parts))
	if r.hold > 0 || len(pauses) == 0 && !endsEarly {
		return remark
	}
	if rec.Reporting() == series.Undecided {
		return remark + "; it has too few values to show a pace, so its value holds meanwhile, unless hold gives a limit"
	}
	if isHeld {
		return remark + "; it seems to report on change, so its value holds meanwhile, unless hold gives a limit"
	}
	r.Call.AddNote(fault.Routine("a steady record is unknown in a gap, unless hold is forever"))
	return remark
}

// outsideOutages returns how much of a silence is not explained by a gap of the source, which has a note of its own.
func (rec *seenRecord) outsideOutages(silence series.Span) series.Time {
	length := silence.Length()
	for _, outage := range rec.outages {
		length -= max(min(silence.End, outage.End)-max(silence.Start, outage.Start), 0)
	}
	return length
}

func (r *readPass) describePauses(pauses []series.Span) string {
	longest := slices.MaxFunc(pauses, func(a, b series.Span) int { return cmp.Compare(a.Length(), b.Length()) })
	count := "a gap of"
	if len(pauses) > 1 {
		count = fmt.Sprintf("%d gaps, the longest", len(pauses))
	}
	return fmt.Sprintf("has %s %s from %s", count, formatLength(longest.Length()), r.Clock(longest.Start))
}
