package series

import (
	"cmp"
	"slices"
)

// Spacing learns how often values come, and so which silences are gaps.
type Spacing struct {
	Count int
	// Covered runs from the earliest value to the latest.
	Covered Span

	intervals reservoir[float64]
	longest   []Span
	floor     Time // what a silence must pass to be among the longest
}

// MostGaps is how many gaps are kept, the longest ones.
const MostGaps = 1000

// Add takes a value's time.
func (s *Spacing) Add(at Time) {
	const sampled = 1024
	s.Count++
	if s.Count == 1 {
		s.Covered = Span{at, at}
		return
	}
	silence := Span{s.Covered.End, at}
	s.Covered.End = at
	if silence.Length() > 0 {
		s.intervals.add(float64(silence.Length()), sampled)
	}
	if silence.Length() > s.floor {
		s.longest = append(s.longest, silence)
	}
	if len(s.longest) == 2*MostGaps {
		s.trim()
		s.floor = s.longest[MostGaps-1].Length()
	}
}

func (s *Spacing) trim() {
	slices.SortFunc(s.longest, func(a, b Span) int { return cmp.Or(cmp.Compare(b.Length(), a.Length()), cmp.Compare(a.Start, b.Start)) })
	s.longest = s.longest[:min(len(s.longest), MostGaps)]
}

// Period is the usual time between two values, or 0 if there is none.
func (s *Spacing) Period() Time { return Time(median(s.intervals.kept)) }

// intervalAt returns the interval that has a share of the others below it, or 0 if there is none.
func (s *Spacing) intervalAt(share float64) Time {
	sorted := slices.Sorted(slices.Values(s.intervals.kept))
	if len(sorted) == 0 {
		return 0
	}
	return Time(sorted[int(share*float64(len(sorted)-1))])
}

// hasLongRuns reports whether the values between those pauses keep coming, on average, for longer than a burst.
func (s *Spacing) hasLongRuns(pauses []Span) bool {
	return s.Covered.Length()-totalLength(pauses) > Time(len(pauses)+1)*longestBurst
}

// MaxSilence is the longest silence that is no gap: six times the 90th percentile of the intervals. Values that
// come at random pass it about once in a million times. It is [Forever] while there are too few values to tell.
func (s *Spacing) MaxSilence() Time {
	const factor, many, fewest = 6, 10, 3
	if len(s.intervals.kept) < fewest {
		return Forever
	}
	limit := max(factor*s.intervalAt(0.9), Second)
	long := s.longerThan(limit)
	if slow := slowPace(long); slow > 0 {
		return factor * slow
	}
	// Some records send their values in bursts, and spend most of the time in the pauses between those.
	// Such pauses are no gaps, so the limit then goes by their usual length.
	if len(long) == MostGaps || len(long) >= many && totalLength(long) > s.Covered.Length()/4*3 && !s.hasLongRuns(long) {
		return factor / 2 * long[len(long)/2].Length()
	}
	return limit
}

// slowPace returns the second pace of a record that has one, such as a heartbeat while its machine is idle, and else 0.
// It shows as pauses of one length that follow each other, which outages do not. The pauses are given longest first.
func slowPace(pauses []Span) Time {
	const fewest, alike = 3, 1.1
	ends := map[Time]bool{}
	for _, pause := range pauses {
		ends[pause.End] = true
	}
	following := slices.DeleteFunc(slices.Clone(pauses), func(pause Span) bool { return !ends[pause.Start] })
	if len(following) < fewest {
		return 0
	}
	long, short := following[len(following)/4].Length(), following[len(following)*3/4].Length()
	if float64(long) > alike*float64(short) {
		return 0
	}
	return long
}

func (s *Spacing) longerThan(length Time) []Span {
	s.trim()
	return slices.DeleteFunc(slices.Clone(s.longest), func(silence Span) bool { return silence.Length() <= length })
}

func totalLength(spans []Span) (total Time) {
	for _, span := range spans {
		total += span.Length()
	}
	return total
}

// Gaps returns the unusual silences between values, earliest first.
func (s *Spacing) Gaps() []Span {
	gaps := s.longerThan(s.MaxSilence())
	slices.SortFunc(gaps, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	return gaps
}
