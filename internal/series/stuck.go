package series

import (
	"cmp"
	"slices"
)

// run is a stretch of cells that hold one value, count times.
type run struct {
	stretch
	level float64
	count int
}

func (s *study) runs() (runs []run) {
	for i, c := range s.cells {
		// Integers past 2^53 may differ though their floats do not, which only the course shows.
		last := len(runs) - 1
		if last >= 0 && runs[last].end == i && c.course.changes() == 0 {
			runs[last].end++
			runs[last].count += c.Count
		} else if c.Low == c.High && c.course.changes() <= 1 {
			runs = append(runs, run{stretch{i, i + 1}, c.Low, c.Count})
		}
	}
	return runs
}

// stuck finds runs of one value that are far longer than the baseline makes likely.
func (s *study) stuck() (found []Finding) {
	if s.course.changes() < LeastBaseline-1 {
		return nil
	}
	runs := s.runs()
	first := slices.IndexFunc(runs, func(r run) bool { return r.end > s.baseline })
	if first < 0 {
		return nil
	}
	usual := runs[:first]
	limit := s.longestLikely(usual, int(s.course.repeats))
	rest, limitElsewhere := s.resting(usual)
	for _, r := range runs[first:] {
		if float64(r.count) >= limit || r.level != rest && float64(r.count) >= limitElsewhere {
			f := s.finding(Stuck, r.stretch)
			f.From, f.To, f.Count = r.level, r.level, r.count
			found = append(found, f)
		}
	}
	return found
}

func longestOf(runs []run) run {
	if len(runs) == 0 {
		return run{}
	}
	return slices.MaxFunc(runs, func(a, b run) int { return cmp.Compare(a.count, b.count) })
}

// longestLikely is the count from which a run is stuck, if the baseline had those runs, and so many repeats.
func (s *study) longestLikely(runs []run, repeats int) float64 {
	const shortest, overLongest, evenness, turns = 15, 5, 3, 3
	longest := float64(longestOf(runs).count)
	mean := float64(s.course.changes()+repeats) / float64(s.course.changes())
	// A switch, or a sensor that is read faster than it measures, goes up and down at an even pace.
	// One that flickers in its last digit, or creeps, may rest for very long.
	rises := int(s.course.rises)
	if len(runs) > s.course.changes()/2 && longest <= evenness*mean && min(rises, s.course.changes()-rises) >= max(turns, s.course.changes()/3) {
		return max(overLongest*longest+1, shortest*min(mean, overLongest))
	}
	return max(overLongest*longest+1, shortest*mean*mean*mean)
}

// resting returns the value that repeats most, such as 0 while a machine is off, and the limit for all others.
// If those repeat too, that limit is no lower than the usual one.
func (s *study) resting(runs []run) (level, limit float64) {
	const changesPerRest = 5
	level, repeats := longestOf(runs).level, int(s.course.repeats)
	others := slices.DeleteFunc(slices.Clone(runs), func(r run) bool { return r.level == level })
	left := repeats
	for _, r := range runs {
		if r.level == level {
			left -= r.count - 1
		}
	}
	if max(left, len(runs)-len(others)) > s.course.changes()/changesPerRest {
		return level, s.longestLikely(runs, repeats)
	}
	// The rest itself may move to another value.
	return level, max(s.longestLikely(others, left), 2*float64(longestOf(runs).count))
}
