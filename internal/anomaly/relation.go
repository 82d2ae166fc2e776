package anomaly

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"aimpipe/internal/series"
)

// Two fields agree if a straight line through one gives the other, all through a baseline in which
// both went up and down. This file finds such pairs, and breach.go the times in which they part.

const (
	// MaxPaired is the most fields of one instance among which relations are sought. The work grows with its square.
	MaxPaired = 128
	// leastAgreement is the correlation from which two fields agree. The line then explains nine tenths of either.
	leastAgreement = 0.95
	// leastCrossings is how often a field must have gone from one end of its range to the other. Any two fields that drift agree once.
	leastCrossings = 3
	// relationSteps is into how many steps the time is divided at most.
	relationSteps = 1 << 13
)

// A course is a track on the steps that all tracks of its instance share.
type course struct {
	*track
	// values are NaN where unknown. They run from 0 at the low end of the baseline's range to 1 at its high end.
	values     []float64
	low, swing float64
}

// share places one of the track's own values in the course's range.
func (c *course) share(value float64) float64 { return (value - c.low) / c.swing }

// isWild reports whether a value of a course is unknown, or a spike that is a whole swing outside the range.
func isWild(share float64) bool { return !(-1 < share && share < 2) }

// A pair is two courses that agree: follower is about offset + slope × leader.
type pair struct {
	leader, follower         *course
	agreement, offset, slope float64
}

// A pairing is the search for relations within one instance.
type pairing struct {
	search   *Search
	whole    series.Span
	step     series.Time
	baseline int // steps
}

// addRelations adds the broken relations to the findings. Each takes the place of what one of its fields showed by itself.
func (s *Search) addRelations(ctx context.Context, found []Finding, tracks []*track) []Finding {
	byInstance := map[string][]*track{}
	for _, t := range tracks {
		byInstance[t.Instance] = append(byInstance[t.Instance], t)
	}
	for _, instance := range slices.Sorted(maps.Keys(byInstance)) {
		p := s.newPairing(byInstance[instance])
		for _, pair := range strongestPairs(ctx, p.courses(ctx, byInstance[instance]), p.baseline) {
			for _, b := range p.breaches(pair) {
				found = pair.tell(found, b)
			}
		}
	}
	return found
}

func (s *Search) newPairing(tracks []*track) *pairing {
	since := series.Forever
	first := series.Forever
	finest := series.Forever
	for _, t := range tracks {
		since, first = min(since, t.record.since), min(first, t.record.pace.Covered.Start)
		finest = min(finest, max(t.record.period, t.slot()))
	}
	first = max(first, since-LongestBaseline)
	p := &pairing{search: s, step: max((s.Span.End-first)/relationSteps, finest)}
	p.baseline = int((since - first) / p.step)
	p.whole = series.Span{Start: since - series.Time(p.baseline)*p.step, End: s.Span.End}
	return p
}

// courses returns those of the tracks that went up and down in the baseline.
func (p *pairing) courses(ctx context.Context, tracks []*track) (all []*course) {
	for _, t := range tracks {
		if len(tracks) == 1 || ctx.Err() != nil {
			return nil
		}
		c := p.courseOf(t)
		if c == nil {
			continue
		}
		if len(all) == MaxPaired {
			p.search.report.TooManyToPair = true
			break
		}
		all = append(all, c)
	}
	return all
}

// levels returns the track's values, or a counter's rates, as finely as they were kept.
func (t *track) levels() []cell {
	cells := withoutSentinels(slices.Concat(t.before.cells, t.within.cells), t.record.since)
	if t.isCounter() {
		return t.rates(cells)
	}
	return cells
}

func (p *pairing) courseOf(t *track) *course {
	hold := series.Forever
	if t.isCounter() {
		hold = 0
	} else if t.record.isSteady {
		hold = longestSpike * t.record.period
	}
	grid := t.onGrid(t.levels(), p.whole, p.step, hold)
	c := &course{track: t, values: make([]float64, len(grid))}
	for i, step := range grid {
		c.values[i] = step.mean
		if step.count == 0 {
			c.values[i] = math.NaN()
		}
	}
	baseline := slices.DeleteFunc(slices.Clone(c.values[:min(p.baseline, len(grid))]), math.IsNaN)
	c.low = quantile(baseline, strayShare)
	c.swing = quantile(baseline, 1-strayShare) - c.low
	if len(baseline) < leastRun || c.swing <= 0 {
		return nil
	}
	crossings, end := -1, 0
	for i := range c.values {
		if c.values[i] = c.share(c.values[i]); isWild(c.values[i]) && i < p.baseline {
			c.values[i] = math.NaN() // One spike would outweigh all other values.
		}
		if i < p.baseline && (c.values[i] < 0.25 && end >= 0 || c.values[i] > 0.75 && end <= 0) {
			crossings++
			end = int(math.Copysign(1, c.values[i]-0.5))
		}
	}
	if crossings < leastCrossings {
		return nil
	}
	return c
}

// fit returns the line through two courses in the baseline. A switch leads, since it is what the other depends on.
func fit(a, b *course, baseline int) pair {
	if b.isSwitch() && !a.isSwitch() {
		a, b = b, a
	}
	baseline = min(baseline, len(a.values))
	offset, slope, r, count := series.PairsOf(a.values[:baseline], b.values[:baseline]).Line()
	if count < leastRun {
		return pair{}
	}
	return pair{leader: a, follower: b, agreement: math.Abs(r), offset: offset, slope: slope}
}

// strongestPairs returns just enough pairs to link all the courses that agree. If any of them part ways, one of these pairs shows it.
func strongestPairs(ctx context.Context, courses []*course, baseline int) []pair {
	var pairs []pair
	family := map[*course]int{}
	for i, a := range courses {
		family[a] = i
		for _, b := range courses[:i] {
			if p := fit(b, a, baseline); a.field != b.field && p.agreement >= leastAgreement {
				pairs = append(pairs, p)
			}
		}
		if ctx.Err() != nil {
			return nil
		}
	}
	// A pair with a switch comes first, since "the pump is on and nothing flows" says more than two readings that differ.
	rank := func(p pair) float64 {
		if p.leader.isSwitch() && p.leader.state == "" {
			return p.agreement + 1
		}
		return p.agreement
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(rank(b), rank(a)) })
	var chosen []pair
	for _, p := range pairs {
		kept, merged := family[p.leader], family[p.follower]
		if kept == merged {
			continue
		}
		chosen = append(chosen, p)
		for c := range family {
			if family[c] == merged {
				family[c] = kept
			}
		}
	}
	return chosen
}
