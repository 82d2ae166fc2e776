package anomaly

import (
	"cmp"
	"context"
	"math"
	"slices"

	"aimpipe/internal/series"
)

// Two fields agree if a straight line through one gives the other, all through a baseline in which
// both went up and down. Their relation is broken while they are apart by half of that swing.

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
	var instances []string
	byInstance := map[string][]*track{}
	for _, t := range tracks {
		if byInstance[t.Instance] == nil {
			instances = append(instances, t.Instance)
		}
		byInstance[t.Instance] = append(byInstance[t.Instance], t)
	}
	for _, instance := range instances {
		p := s.newPairing(byInstance[instance])
		for _, pair := range strongestPairs(ctx, p.courses(ctx, byInstance[instance]), p.baseline) {
			for _, broken := range p.breaks(pair) {
				found = p.tell(found, pair, broken)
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

func (p *pairing) courseOf(t *track) *course {
	const stray = 0.005 // The share of values at each end that does not count towards the range.
	cells, hold := withoutSentinels(slices.Concat(t.before.cells, t.within.cells), t.record.since), series.Forever
	if t.isCounter() {
		cells, hold = t.rates(cells), 0
	} else if t.record.isSteady {
		hold = longestSpike * t.record.period
	}
	grid := t.onGrid(cells, p.whole, p.step, hold)
	c := &course{track: t, values: make([]float64, len(grid))}
	for i, step := range grid {
		c.values[i] = step.mean
		if step.count == 0 {
			c.values[i] = math.NaN()
		}
	}
	known := slices.DeleteFunc(slices.Clone(c.values[:min(p.baseline, len(grid))]), math.IsNaN)
	c.low = quantile(known, stray)
	c.swing = quantile(known, 1-stray) - c.low
	if len(known) < leastRun || c.swing <= 0 {
		return nil
	}
	crossings, end := -1, 0
	for i := range c.values {
		c.values[i] = (c.values[i] - c.low) / c.swing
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
	var n, x, y, xx, yy, xy float64
	for i, u := range a.values[:min(baseline, len(a.values))] {
		// The comparisons leave out what is unknown, and a spike that would outweigh all other values.
		if v := b.values[i]; u > -1 && u < 2 && v > -1 && v < 2 {
			n++
			x, y = x+u, y+v
			xx += u * u
			yy += v * v
			xy += u * v
		}
	}
	spreadX := n*xx - x*x
	spreadY := n*yy - y*y
	shared := n*xy - x*y
	if n < leastRun || spreadX <= 0 || spreadY <= 0 {
		return pair{}
	}
	slope := shared / spreadX
	return pair{leader: a, follower: b, agreement: math.Abs(shared) / math.Sqrt(spreadX*spreadY), offset: (y - slope*x) / n, slope: slope}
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
		if p.leader.isSwitch() {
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

// apart returns by what share of its swing the follower is off the line at a step.
func (p pair) apart(i int) float64 {
	return math.Abs(p.follower.values[i]-p.offset-p.slope*p.leader.values[i]) / math.Abs(p.slope)
}

// breaks returns the unusual times in which a pair did not agree.
func (p *pairing) breaks(pair pair) []series.Episode {
	const half = 0.5
	// One of them is always the first to report a change, and a flow takes a moment to follow its pump.
	var lag series.Time
	for _, c := range [...]*course{pair.leader, pair.follower} {
		if c.record.isSteady {
			lag = max(lag, longestSpike*c.record.period, c.within.slot)
		}
	}
	var all []series.Episode
	for i := range pair.leader.values {
		if math.IsNaN(pair.apart(i)) || pair.apart(i) <= half {
			continue
		}
		start := p.whole.Start + series.Time(i)*p.step
		step := series.Episode{Span: series.Span{Start: start, End: min(start+p.step, p.whole.End)}, Ongoing: i == len(pair.leader.values)-1}
		if n := len(all); n > 0 && start-all[n-1].End <= p.step {
			step.Start = all[n-1].Start
			all = all[:n-1]
		}
		all = append(all, step)
	}
	unusual := p.search.unusual(all, p.whole.Start+series.Time(p.baseline)*p.step)
	return slices.DeleteFunc(unusual, func(e series.Episode) bool { return e.Length() <= lag })
}

// tell adds a broken relation to the findings.
func (p *pairing) tell(found []Finding, pair pair, broken series.Episode) []Finding {
	first, end := int((broken.Start-p.whole.Start)/p.step), int((broken.End-p.whole.Start+p.step-1)/p.step)
	typical := func(c *course) float64 {
		return median(slices.DeleteFunc(slices.Clone(c.values[first:end]), math.IsNaN))
	}
	leading, following := typical(pair.leader), typical(pair.follower)
	culprit, witness := pair.follower, pair.leader
	seen := following
	usual := pair.offset + pair.slope*leading
	witnessed := leading

	ownFinding := func(c *course) int {
		return slices.IndexFunc(found, func(f Finding) bool { return f.Place == c.Place && f.Kind != Invalid && overlap(f.Span, broken.Span) })
	}
	if ownFinding(culprit) < 0 && ownFinding(witness) >= 0 {
		culprit, witness = witness, culprit
		seen = leading
		usual = (following - pair.offset) / pair.slope
		witnessed = following
	}
	f := Finding{Place: culprit.Place, Kind: Relation, Span: broken.Span, Ongoing: broken.Ongoing, Also: []Place{witness.Place}}
	f.Score, f.step = max(2*math.Abs(seen-usual), 1), p.step
	f.seen, f.usual = culprit.low+seen*culprit.swing, culprit.low+usual*culprit.swing
	if !culprit.isCounter() {
		culprit.sharpen(&f)
		// A step at either end also has values from outside the break, so the values themselves say better what was seen.
		cells := culprit.within.cells
		if inside := cells[firstFrom(cells, f.Start):firstFrom(cells, f.End+1)]; culprit.record.isSteady && len(inside) > 0 {
			f.seen = medianLevel(inside)
		}
	}
	own := ownFinding(culprit)
	if own >= 0 && found[own].Kind == Relation {
		if !slices.Contains(found[own].Also, witness.Place) {
			found[own].Also = append(found[own].Also, witness.Place)
		}
		return found
	}
	if own >= 0 {
		// A fault that lasts for days breaks the relation in each run of the machine, and is still one event.
		f.Score, f.Ongoing = max(f.Score, found[own].Score), f.Ongoing || found[own].Ongoing
		if found[own].Length() > 2*f.Length() {
			f.Span = series.Span{Start: min(f.Start, found[own].Start), End: max(f.End, found[own].End)}
		}
		found = slices.Delete(found, own, own+1)
	}
	f.Message = culprit.explainRelation(f, witness.track, witness.low+witnessed*witness.swing)
	return append(found, f)
}
