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
			for _, broken := range p.breaches(pair) {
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
	baseline := slices.DeleteFunc(slices.Clone(c.values[:min(p.baseline, len(grid))]), math.IsNaN)
	c.low = quantile(baseline, strayShare)
	c.swing = quantile(baseline, 1-strayShare) - c.low
	if len(baseline) < leastRun || c.swing <= 0 {
		return nil
	}
	crossings, end := -1, 0
	for i := range c.values {
		c.values[i] = c.share(c.values[i])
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
		if v := b.values[i]; !isWild(u) && !isWild(v) {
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

// apart returns by what share of its swing the follower is off the line at a step.
func (p pair) apart(i int) float64 {
	return math.Abs(p.follower.values[i]-p.offset-p.slope*p.leader.values[i]) / math.Abs(p.slope)
}

// half is the share of its swing by which a field must be off the line.
const half = 0.5

// lag is for how long a pair may differ when it changes. One of them is always the first to report,
// a flow takes a moment to follow its pump, and a rate is only known from one report to the next.
func (p pair) lag() (lag series.Time) {
	for _, c := range [...]*course{p.leader, p.follower} {
		if c.record.isSteady || c.isCounter() {
			lag = max(lag, longestSpike*c.record.period)
		}
	}
	return lag
}

// A breach is a time in which a pair did not agree, with the values that its courses had.
type breach struct {
	series.Episode
	leading, following float64
}

// breaches returns the unusual times in which a pair did not agree. Single readings show them best, and the means show the rest.
func (p *pairing) breaches(pair pair) []breach {
	found := p.briefBreaks(pair)
	for _, b := range p.breaks(pair) {
		isPart := func(brief breach) bool { return overlap(brief.Span, b.Span) }
		if i := slices.IndexFunc(found, isPart); i < 0 || b.Length() > found[i].Length()+3*p.step {
			found = append(slices.DeleteFunc(found, isPart), b)
		}
	}
	return found
}

// breaks returns the unusual times in which the means of a pair did not agree.
func (p *pairing) breaks(pair pair) (found []breach) {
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
	for _, e := range p.search.unusual(all, p.whole.Start+series.Time(p.baseline)*p.step) {
		typical := func(c *course) float64 {
			return median(slices.DeleteFunc(slices.Clone(c.values[p.stepAt(e.Start):p.stepAt(e.End-1)+1]), math.IsNaN))
		}
		if e.Length() > max(pair.lag(), pair.leader.within.slot, pair.follower.within.slot) {
			found = append(found, breach{e, typical(pair.leader), typical(pair.follower)})
		}
	}
	return found
}

func (p *pairing) stepAt(at series.Time) int { return int((at - p.whole.Start) / p.step) }

// briefBreaks returns the times in which single readings were off the line while the leader stayed as it was.
// In a long span, a few minutes of those hardly move the mean of a step.
func (p *pairing) briefBreaks(pair pair) (found []breach) {
	leader, follower := pair.leader, pair.follower
	if !follower.record.isSteady || leader.isCounter() || follower.isCounter() {
		return nil
	}
	cells, leading := follower.cells(), slices.Concat(leader.before.cells, leader.within.cells)
	// compare also returns by what share of its swing the follower was off the line, which is 0 where that cannot be told.
	compare := func(c cell) (breach, float64) {
		near := rangeWithin(leading, widened(c.Span, pair.lag()))
		from, to := pair.offset+pair.slope*leader.share(near.low), pair.offset+pair.slope*leader.share(near.high)
		line := band{min(from, to), max(from, to)}
		value := line.furthestOf(cell{low: follower.share(c.low), high: follower.share(c.high)})
		if step := p.stepAt(c.Start); step < 0 || step >= len(leader.values) || math.IsNaN(leader.values[step]) || isWild(value) {
			return breach{}, 0
		}
		return breach{series.Episode{Span: c.Span}, leader.share(near.middle()), value}, line.distance(value) / math.Abs(pair.slope)
	}
	distances := make([]float64, firstFrom(cells, follower.record.since))
	for i := range distances {
		_, distances[i] = compare(cells[i])
	}
	if len(distances) == 0 {
		return nil
	}
	limit := max(half, margin*highestPeaks(distances, together)[recurrences-1])
	for i := len(distances); i < len(cells); i++ {
		b, distance := compare(cells[i])
		if !(distance > limit) {
			continue
		}
		b.Ongoing = i == len(cells)-1
		if n := len(found); n > 0 && found[n-1].End == cells[i-1].End {
			found[n-1].End, found[n-1].Ongoing = b.End, b.Ongoing
		} else {
			found = append(found, b)
		}
	}
	return found
}

// tell adds a broken relation to the findings.
func (p *pairing) tell(found []Finding, pair pair, broken breach) []Finding {
	leading, following := broken.leading, broken.following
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
	f.Score, f.step = max(math.Abs(seen-usual)/half, 1), p.step
	f.seen, f.usual = culprit.low+seen*culprit.swing, culprit.low+usual*culprit.swing
	if !culprit.isCounter() {
		culprit.sharpen(&f)
		// A flow that never starts is as low before its pump does, which is no part of the finding.
		cells := witness.within.cells
		if i := firstFrom(cells, broken.Start+broken.Length()/2); !witness.record.isSteady && witness.isSwitch() && i > 0 {
			if cells[i-1].Start < broken.Start+p.step {
				f.Start = max(f.Start, cells[i-1].Start)
			}
			if i < len(cells) && cells[i].Start > broken.End-p.step && !f.Ongoing {
				f.End = min(f.End, cells[i].Start)
			}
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
