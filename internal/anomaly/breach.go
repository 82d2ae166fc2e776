package anomaly

import (
	"math"
	"slices"
	"sort"

	"aimpipe/internal/series"
)

// half is the share of its swing by which a follower must be off the line.
const half = 0.5

// A breach is a time in which a pair did not agree, with the values that its courses had.
type breach struct {
	series.Episode
	leading, following float64
	// blur is by how much it may have begun earlier and ended later.
	blur series.Time
}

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

// breaches returns the unusual times in which the follower was off the line, whichever of its values around then the leader is taken at.
// It goes by the follower's extremes, since in a long span a few minutes hardly move the mean of a slot.
func (p *pairing) breaches(pair pair) (found []breach) {
	leader, follower := pair.leader, pair.follower
	leading, following, lag := leader.levels(), follower.levelSignal(), pair.lag()
	if !follower.record.isSteady {
		lag = max(lag, longestSpike*following.step)
	}
	knownUntil := p.whole.End
	if leader.isCounter() {
		knownUntil = leading[len(leading)-1].End
	}
	var moments []breach
	var all []series.Episode
	for i, point := range following.points {
		step := int((point.Start - p.whole.Start) / p.step)
		isPastLastRate := leader.isCounter() && point.End > knownUntil
		if step < 0 || step >= len(leader.values) || math.IsNaN(leader.values[step]) || isPastLastRate {
			continue
		}
		// The follower may be late by all of the lag, and early by one report.
		around := series.Span{Start: point.Start - lag, End: point.End + lag/longestSpike}
		near := rangeWithin(leading, around)
		from, to := pair.offset+pair.slope*leader.share(near.low), pair.offset+pair.slope*leader.share(near.high)
		line := band{min(from, to), max(from, to)}
		value := line.furthestOf(cell{low: follower.share(point.low), high: follower.share(point.high)})
		if !(line.distance(value) > half*math.Abs(pair.slope)) {
			continue
		}
		e := series.Episode{Span: point.Span, Ongoing: i == len(following.points)-1}
		if n := len(all); n > 0 && e.Start-all[n-1].End <= 2*(lag+following.step) {
			e.Start = all[n-1].Start
			all = all[:n-1]
		} else if around.End > knownUntil {
			continue // The leader may be about to change too.
		}
		moments = append(moments, breach{Episode: e, leading: leader.share(near.middle()), following: value})
		all = append(all, e)
	}
	for _, e := range p.search.unusual(all, follower.record.since) {
		first := sort.Search(len(moments), func(i int) bool { return moments[i].Start >= e.Start })
		count := sort.Search(len(moments), func(i int) bool { return moments[i].Start > e.End }) - first
		b := breach{Episode: e, blur: lag + max(following.step, leader.slot())}
		b.leading = median(sampleOf(count, func(i int) float64 { return moments[first+i].leading }))
		b.following = median(sampleOf(count, func(i int) float64 { return moments[first+i].following }))
		// A few wild values are a spike of the follower's own.
		if count > longestSpike || !isWild(b.following) {
			found = append(found, b)
		}
	}
	return found
}

// tell adds a breach to the findings, in the place of what one of its fields showed by itself.
func (p pair) tell(found []Finding, b breach) []Finding {
	ownFinding := func(c *course) int {
		return slices.IndexFunc(found, func(f Finding) bool { return f.Place == c.Place && f.Kind != Invalid && overlap(f.Span, b.Span) })
	}
	culprit, witness := p.follower, p.leader
	seen, usual, witnessed := b.following, p.offset+p.slope*b.leading, b.leading
	if ownFinding(culprit) < 0 && ownFinding(witness) >= 0 {
		culprit, witness = witness, culprit
		seen, usual, witnessed = b.leading, (b.following-p.offset)/p.slope, b.following
	}
	f := Finding{Place: culprit.Place, Kind: Relation, Span: b.Span, Ongoing: b.Ongoing, Also: []Place{witness.Place}}
	f.Score, f.step = max(math.Abs(seen-usual)/half, 1), b.blur
	f.seen, f.usual = culprit.low+seen*culprit.swing, culprit.low+usual*culprit.swing
	if !culprit.isCounter() {
		culprit.sharpen(&f)
	}
	// A flow that never starts is as low before its pump does, which is no part of the finding.
	if cells := witness.within.cells; !witness.record.isSteady && witness.isSwitch() {
		if i := firstFrom(cells, b.Start+1); i > 0 {
			f.Start = max(f.Start, cells[i-1].Start)
		}
		if i := firstFrom(cells, b.End); i < len(cells) {
			f.End = min(f.End, cells[i].Start)
		}
	}
	own := ownFinding(culprit)
	if own >= 0 && found[own].Kind == Relation {
		if !slices.Contains(found[own].Also, witness.Place) {
			found[own].Also = append(found[own].Also, witness.Place)
		}
		return found
	}
	whole := series.Episode{Span: f.Span, Ongoing: f.Ongoing}
	if own >= 0 {
		// A fault that lasts for days breaks the relation in each run of the machine, and is still one event.
		f.Score, whole.Ongoing = max(f.Score, found[own].Score), f.Ongoing || found[own].Ongoing
		if found[own].Length() > 2*(f.Length()+b.blur) || culprit.isCounter() {
			whole.Span = series.Span{Start: min(f.Start, found[own].Start), End: max(f.End, found[own].End)}
		}
		found = slices.Delete(found, own, own+1)
	}
	f.Message = culprit.explainBreach(f, whole, witness.track, witness.low+witnessed*witness.swing)
	f.Span, f.Ongoing = whole.Span, whole.Ongoing
	return append(found, f)
}

// explainBreach words a broken relation with the time in which the witness had the value that is named, and adds that of the whole fault if it is another.
func (t *track) explainBreach(f Finding, whole series.Episode, witness *track, witnessed float64) string {
	all := f
	all.Span, all.Ongoing = whole.Span, whole.Ongoing
	witness, witnessed = witness.valueDuring(f.Span, witnessed)
	if witness.isSwitch() {
		part := witness.firstTimeAt(witnessed, f.Span)
		f.Ongoing = f.Ongoing && part.End == f.End
		f.Span = part
	}
	if f.Start-all.Start <= f.step && all.End-f.End <= f.step {
		return t.explainRelation(all, witness, witnessed)
	}
	return t.explainRelation(f, witness, witnessed) + "; in all it was unusual from " + t.record.search.lasting(all)
}

// firstTimeAt returns the first part of a span in which a switch had a value, or else all of the span.
func (t *track) firstTimeAt(value float64, span series.Span) series.Span {
	cells := t.levels()
	cells = cells[:firstFrom(cells, span.End+1)]
	cells = cells[max(firstFrom(cells, span.Start+1)-1, 0):]
	hasValue := func(c cell) bool { return band{c.low, c.high}.distance(value) < (t.high-t.low)/2 }
	first := slices.IndexFunc(cells, hasValue)
	if first < 0 {
		return span
	}
	span.Start = max(span.Start, cells[first].Start)
	if length := slices.IndexFunc(cells[first:], func(c cell) bool { return !hasValue(c) }); length > 0 {
		span.End = max(span.Start, cells[first+length].Start)
	}
	return span
}
