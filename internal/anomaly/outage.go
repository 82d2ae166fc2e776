package anomaly

import (
	"cmp"
	"slices"

	"aimpipe/internal/sample"
	"aimpipe/internal/series"
)

// unusual returns those of the episodes, which come in order, that end after since and are not like the ones before it.
// A pause is usual if the baseline had several of its length, or one at the same time of day. One earlier outage is neither.
func (s *Search) unusual(episodes []series.Episode, since series.Time) (found []series.Episode) {
	const alike, several = 3, 3
	count := slices.IndexFunc(episodes, func(e series.Episode) bool { return e.End > since || e.Ongoing })
	if count < 0 {
		return nil
	}
	for _, e := range episodes[count:] {
		similar := 0
		longer := 0
		isDaily := false
		for _, earlier := range episodes[:count] {
			if alike*earlier.Length() < e.Length() {
				continue
			}
			longer++
			// One that is still going on may yet get as long as the earlier one.
			if e.Ongoing || earlier.Length() <= alike*e.Length() {
				similar++
				isDaily = isDaily || s.sameTimeOfDay(earlier.Start, e.Start)
			}
		}
		if !isDaily && (similar == 0 || longer < several) {
			found = append(found, e)
		}
	}
	return found
}

// sameTimeOfDay reports whether two instants are whole days apart by the local clock, when each may be off by the slack.
func (s *Search) sameTimeOfDay(earlier, later series.Time) bool {
	if s.Untimed || later-earlier < Day/2 {
		return false
	}
	apart := localTime(later, s.zone) - localTime(earlier, s.zone)
	return (apart+2*slack)%Day <= 4*slack
}

// sourceGaps returns the gaps of the source that concern a record.
func (r *record) sourceGaps() (gaps []*sample.Gap) {
	for _, e := range r.search.gaps {
		if e.Instance == r.Instance && (e.Key == "" || e.Key == r.Key) {
			gaps = append(gaps, e.Gap)
		}
	}
	return gaps
}

func spanOf(gap *sample.Gap) series.Span {
	return series.Span{Start: series.At(gap.From), End: series.At(gap.To)}
}

// unknownTimes returns the times in which the field's last value cannot be taken to hold.
func (f *field) unknownTimes() (spans []series.Span) {
	for _, gap := range f.record.sourceGaps() {
		spans = append(spans, spanOf(gap))
	}
	for _, hole := range f.holes {
		if hole.Ongoing {
			hole.End = f.record.search.Span.End
		}
		spans = append(spans, hole.Span)
	}
	return spans
}

func (f *field) unknownWithin(span series.Span) (length series.Time) {
	for _, unknown := range f.unknownTimes() {
		length += max(min(span.End, unknown.End)-max(span.Start, unknown.Start), 0)
	}
	return min(length, span.Length())
}

// invalidFindings returns the unusual times in which the field was null, missing or of another type.
func (f *field) invalidFindings() (found []Finding) {
	r := f.record
	for _, hole := range r.search.unusual(f.holes, r.since) {
		finding := Finding{Place: f.Place, Kind: Invalid, Span: hole.Span, Ongoing: hole.Ongoing, Score: max(float64(hole.Length())/float64(r.period), 1)}
		if !hole.Ongoing && r.isSteady { // It ends with the last sample that lacks a value, not the first that has one.
			finding.End = max(hole.Start, hole.End-r.period)
		}
		finding.step = r.period
		finding.Message = r.search.explainInvalid(finding)
		found = append(found, finding)
	}
	return found
}

// silences returns the unusual times without values. A record that reports on change has none, unless the source itself had a gap.
func (r *record) silences() (found []Finding) {
	s := r.search
	if s.Untimed {
		return nil
	}
	if !r.isSteady {
		for _, gap := range r.sourceGaps() {
			if span := spanOf(gap); gap.Cause != sample.Unread && !gap.BeforeStart && span.End > max(s.Span.Start, r.pace.Covered.Start) {
				found = append(found, Finding{Place: r.Place, Kind: Gap, Span: span, Ongoing: span.End >= s.Span.End, Score: 1})
			}
		}
		return found
	}
	maxSilence := r.pace.MaxSilence()
	var pauses []series.Episode
	for _, gap := range r.pace.Gaps() {
		pauses = append(pauses, series.Episode{Span: gap})
	}
	if last := r.pace.Covered.End; s.Span.End-last > maxSilence {
		pauses = append(pauses, series.Episode{Span: series.Span{Start: last, End: s.Span.End}, Ongoing: true})
	}
	for _, pause := range s.unusual(pauses, s.Span.Start) {
		// A stray value or two do not end a silence.
		if n := len(found); n > 0 && pause.Start-found[n-1].End <= longestSpike*r.period {
			pause.Start = found[n-1].Start
			found = found[:n-1]
		}
		f := Finding{Place: r.Place, Kind: Gap, Span: pause.Span, Ongoing: pause.Ongoing, Score: float64(pause.Length()) / float64(maxSilence)}
		f.usual, f.step = float64(r.period), r.period
		found = append(found, f)
	}
	return found
}

// outages makes one finding of the silences that the records of an instance had at the same time.
func (s *Search) outages(silences []Finding) (found []Finding) {
	// The fastest feed shows best when an outage began and ended, so it comes first. One that reports on change has no step.
	slices.SortStableFunc(silences, func(a, b Finding) int {
		return cmp.Compare(cmp.Or(a.step, series.Forever), cmp.Or(b.step, series.Forever))
	})
	for _, f := range silences {
		same := slices.IndexFunc(found, func(other Finding) bool {
			near := 2*max(f.step, other.step) + other.Length()/10
			return other.Instance == f.Instance && other.Key != f.Key && overlap(other.Span, f.Span) &&
				max(f.Start-other.Start, other.Start-f.Start, f.End-other.End, other.End-f.End) <= near
		})
		if same < 0 {
			found = append(found, f)
		} else {
			found[same].Also = append(found[same].Also, f.Place)
		}
	}
	for i, f := range found {
		found[i].Message = s.byPlace[f.Place].explainGap(f)
	}
	return found
}
