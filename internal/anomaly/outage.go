package anomaly

import (
	"cmp"
	"slices"

	"aimpipe/internal/sample"
	"aimpipe/internal/series"
)

// alike is the most times that one pause may be as long as another of its kind.
const alike = 3

// unusual returns those of the episodes, which come in order, that end after since and are not like the ones before it.
// A pause is usual if the baseline had several of its length, or one at the same time of day. One earlier outage is neither.
// Where the pauses keep to the clock, as a machine's nights do, their length does not excuse one in the working hours.
func (s *Search) unusual(episodes []series.Episode, since series.Time) (found []series.Episode) {
	const several = 3
	count := slices.IndexFunc(episodes, func(e series.Episode) bool { return e.End > since || e.Ongoing })
	if count < 0 {
		return nil
	}
	baseline := episodes[:count]
	keepsHours := s.keepHours(baseline)
	for _, e := range episodes[count:] {
		similar := 0
		longer := 0
		isDaily := false
		isInWorkingHours := keepsHours
		for _, earlier := range baseline {
			isInWorkingHours = isInWorkingHours && !s.coversTimeOfDay(earlier.Span, e.Start)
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
		if !isDaily && (similar == 0 || longer < several || isInWorkingHours) {
			found = append(found, e)
		}
	}
	return found
}

// keepHours reports whether at least half of the episodes start at the same time of day as one of the few before them.
func (s *Search) keepHours(episodes []series.Episode) bool {
	const few = 8
	daily := 0
	for i, e := range episodes {
		if slices.ContainsFunc(episodes[max(i-few, 0):i], func(earlier series.Episode) bool { return s.sameTimeOfDay(earlier.Start, e.Start) }) {
			daily++
		}
	}
	return 2*daily >= max(len(episodes), 1)
}

// recursAs reports whether a pause starts at the same time of day as another, which is not much shorter or is still going on.
func (s *Search) recursAs(pause, other series.Episode) bool {
	return s.sameTimeOfDay(min(pause.Start, other.Start), max(pause.Start, other.Start)) && (other.Ongoing || pause.Length() <= alike*other.Length())
}

// coversTimeOfDay reports whether a pause of under a day was under way at the time of day of a later instant, give or take the slack.
func (s *Search) coversTimeOfDay(pause series.Span, later series.Time) bool {
	apart := localTime(later, s.zone) - localTime(pause.Start, s.zone)
	return pause.Length() < Day && (apart+2*slack)%Day <= pause.Length()+2*slack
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
	// If the record began too lately for its baseline to show a night, the span has to show which pauses are daily.
	learnsFromSpan := s.Span.Start-r.pace.Covered.Start < 2*Day && s.keepHours(pauses)
	for _, pause := range s.unusual(pauses, s.Span.Start) {
		if learnsFromSpan && slices.ContainsFunc(pauses, func(other series.Episode) bool { return s.recursAs(pause, other) }) {
			continue
		}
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
