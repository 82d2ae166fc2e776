package series

import (
	"cmp"
	"math"
	"slices"
)

// Kind is a way in which a series departs from its baseline.
type Kind string

// The kinds of [Finding].
const (
	Shift   Kind = "shift"
	Spike   Kind = "spike"
	Noise   Kind = "noise"
	Stuck   Kind = "stuck"
	Gap     Kind = "gap"
	Invalid Kind = "invalid"
)

// Finding is one departure, from its first value to its last.
type Finding struct {
	Kind Kind
	Span
	Ongoing bool
	// From is what was usual and To what came: levels, or for noise the mean step between two values.
	From, To float64
	// Furthest is the level that a shift reached, which may lie well beyond To.
	Furthest float64
	// Returned is set if a shift ended by going back, rather than by fading into the series' drift.
	Returned bool
	// Count is the number of spikes, of stuck values, or of the cells in a shift.
	Count int
}

// LeastBaseline is the fewest cells from which anything is learnt.
const LeastBaseline = 8

// margin is by how much a finding must pass the most that the baseline did.
const margin = 1.5

// study is a series with what its baseline shows. Indexes are those of cells.
type study struct {
	cells    []Cell
	baseline int // how many cells it has
	course   Course
	// values are the cells' means, and smooth their running median.
	values, smooth []float64
	// jitter is the spread of one value about its neighbours, and quantum the sensor's resolution, or 0.
	jitter, quantum float64
	// times are the cells' own, from the first, and period is the usual step between them.
	times  []float64
	period Time
}

// stretch is the cells from start up to, and without, end.
type stretch struct{ start, end int }

// Anomalies compares the cells from since on with those before. It fails if either part has too few.
func Anomalies(cells []Cell, since Time) (found []Finding, ok bool) {
	s := &study{cells: cells}
	s.baseline, _ = slices.BinarySearchFunc(cells, since, func(c Cell, t Time) int { return cmp.Compare(c.End, t) })
	if s.baseline < LeastBaseline || s.baseline == len(cells) {
		return nil, false
	}
	for _, c := range cells[:s.baseline] {
		s.course.join(c.course)
	}
	stuck := s.stuck()
	if s.course.OnlyRises() && s.keepsRising() {
		return stuck, true
	}
	s.learn()
	noisy := s.noise()
	spikes := s.spikes()
	shifts := s.shifts(stuck)
	// One event is told once: noise has wild values and moves the mean a little, and a frozen value falls behind its drift.
	spikes = slices.DeleteFunc(spikes, func(f Finding) bool {
		return slices.ContainsFunc(noisy, func(n Finding) bool { return s.about(n.Span).Holds(f.Start) && s.about(n.Span).Holds(f.End) })
	})
	shifts = slices.DeleteFunc(shifts, func(f Finding) bool {
		const deviations = 5
		byNoise := func(n Finding) bool {
			near := s.about(n.Span)
			return f.Start <= near.End && near.Start <= f.End && math.Abs(f.To-f.From) < n.To*max(0.5, deviations/math.Sqrt(float64(f.Count)))
		}
		byFreezing := func(frozen Finding) bool {
			return frozen.Holds(f.Start) && !s.about(Span{frozen.Start, frozen.Start}).Holds(f.Start)
		}
		return slices.ContainsFunc(noisy, byNoise) || slices.ContainsFunc(stuck, byFreezing)
	})
	return slices.Concat(shifts, spikes, noisy, stuck), true
}

// about widens a span by a few cells.
func (s *study) about(span Span) Span {
	return Span{span.Start - 2*halfMedian*s.period, span.End + 2*halfMedian*s.period}
}

// keepsRising tells a counter from a reading that happened to rise throughout its baseline.
func (s *study) keepsRising() bool {
	var whole Course
	for _, c := range s.cells {
		whole.join(c.course)
	}
	// A counter may restart from anywhere, and a clock be set back. A reading that falls does so again and again.
	const setbacks = 2
	return whole.OnlyRises() || whole.falls <= setbacks && whole.rises > whole.repeats && (s.cells[0].Low == math.Trunc(s.cells[0].Low) || s.cells[0].Low > 1e9)
}

func (s *study) finding(kind Kind, over stretch) Finding {
	return Finding{Kind: kind, Span: Span{s.cells[over.start].Start, s.cells[over.end-1].End}, Ongoing: over.end == len(s.cells)}
}

// halfMedian is how many cells on each side the running median takes, and so the longest spike.
const halfMedian = 3

func (s *study) learn() {
	s.values = each(s.cells, func(c Cell) float64 { return c.Mean })
	s.times = each(s.cells, func(c Cell) float64 { return float64(c.Start + c.Length()/2 - s.cells[0].Start) })
	s.period = max(Time(median(differences(s.times, 1))), 1)
	s.smooth = make([]float64, len(s.values))
	var window [2*halfMedian + 1]float64
	for i := range s.smooth {
		copy(window[:], s.values[max(0, min(i-halfMedian, len(s.values)-len(window))):])
		slices.Sort(window[:])
		s.smooth[i] = window[halfMedian]
	}
	s.quantum = s.resolution()
	// Every score is divided by some share of the jitter. On a baseline of zeros that share must
	// still be above zero, and leave the score of the largest value finite.
	const rounding, leastJitter = 1e-9, 1e-150
	s.jitter = max(rms(differences(s.values[:s.baseline], 1))/math.Sqrt2, rounding*peak(s.values[:s.baseline]), leastJitter)
}

// resolution is the smallest step that the series takes, if that can pass for a sensor's last digit and not for a switch.
func (s *study) resolution() float64 {
	const flickers, small = 4, 0.05
	smallest, count := math.Inf(1), 0
	for _, c := range s.cells {
		if changes := c.course.changes(); changes > 0 {
			smallest = min(smallest, c.travel/float64(changes))
			count += changes
		}
	}
	if s.course.changes() > 0 && smallest <= peak(differences(s.values[:s.baseline], 1))*margin || count >= flickers && smallest <= small*math.Abs(s.values[0]) {
		return smallest
	}
	return 0
}

// wildness gives, for each cell, how far its wildest value lies from its neighbours, with the sign.
func (s *study) wildness() []float64 {
	wild := make([]float64, len(s.cells))
	for i, c := range s.cells {
		wild[i] = c.High - s.smooth[i]
		if s.smooth[i]-c.Low > wild[i] {
			wild[i] = c.Low - s.smooth[i]
		}
	}
	return wild
}

// spikes finds values far from their neighbours, and takes them out of the study's values.
func (s *study) spikes() (found []Finding) {
	const deviations, quanta, together = 7, 2.5, 10
	wild := s.wildness()
	limit := max(deviations*s.jitter, margin*peak(wild[:s.baseline]), quanta*s.quantum)
	latest := 0
	for i := s.baseline; i < len(wild); i++ {
		if i >= len(wild)-halfMedian { // it may as well be the start of a step, such as the baseline took
			limit = max(limit, margin*peak(differences(s.smooth[:s.baseline], halfMedian)))
		}
		if math.Abs(wild[i]) <= limit {
			continue
		}
		at, value := s.cells[i].HighAt, s.cells[i].High
		if wild[i] < 0 {
			at, value = s.cells[i].LowAt, s.cells[i].Low
		}
		if found == nil || i-latest > together {
			found = append(found, Finding{Kind: Spike, Span: Span{at, at}, From: s.smooth[i], To: value})
		}
		f := &found[len(found)-1]
		if math.Abs(wild[i]) > math.Abs(f.To-f.From) {
			f.From, f.To = s.smooth[i], value
		}
		f.End, f.Ongoing = at, i == len(wild)-1
		f.Count++
		latest, s.values[i] = i, s.smooth[i]
	}
	return found
}

// noise finds stretches in which the values scatter several times as much as in the baseline.
func (s *study) noise() (found []Finding) {
	const factor, window, evidence, mostPerCell = 2.2, 32, 16, 4
	// The lesser of the steps to and from a cell counts, so that a single edge is no noise.
	steps := each(s.cells, func(c Cell) float64 { return c.travel / float64(c.Count) })
	scatter := make([]float64, len(steps))
	for i := 1; i+1 < len(steps); i++ {
		if c := s.cells[i]; c.Count > 1 || (s.values[i]-s.values[i-1])*(s.values[i+1]-s.values[i]) < 0 {
			scatter[i] = min(steps[i], steps[i+1])
		}
	}
	usual := max(mean(scatter[:s.baseline]), mean(steps[1:s.baseline])/3, s.quantum/2, s.jitter/3)
	limit := max(factor*usual, margin*peak(blockMeans(scatter[:s.baseline], min(window, s.baseline))))
	score := func(i int) float64 { return min(scatter[i]/limit, mostPerCell) - 1 }
	for i := s.baseline; i < len(steps); i++ {
		if score(i) <= 0 {
			continue
		}
		length, total := bestRun(len(steps)-i, evidence, func(k int) float64 { return score(i + k) })
		if total >= evidence {
			quiet, _ := bestRun(length, evidence, func(k int) float64 { return -score(i + k) })
			over := stretch{i + quiet, i + length}
			f := s.finding(Noise, over)
			f.From, f.To = mean(steps[1:s.baseline]), mean(steps[over.start:over.end])
			f.Ongoing = len(steps)-over.end <= 2*halfMedian
			found = append(found, f)
		}
		i += max(length-1, 0)
	}
	return found
}

// bestRun returns how many of n scores, from the first on, add up to the most. It gives up once the sum has dropped by patience.
func bestRun(n int, patience float64, score func(k int) float64) (length int, best float64) {
	sum := 0.0
	for k := 0; k < n && sum >= best-patience; k++ {
		sum += score(k)
		if sum > best {
			length, best = k+1, sum
		}
	}
	return length, best
}

// Unusual returns the spans that end after since, and are clearly longer than any that ended before it.
func Unusual(spans []Episode, since Time) (unusual []Episode) {
	longest := -1.0
	for _, e := range spans {
		if e.End <= since && !e.Ongoing {
			longest = max(longest, float64(e.Length()))
		} else if float64(e.Length()) > 2*margin*longest {
			unusual = append(unusual, e)
		}
	}
	return unusual
}
