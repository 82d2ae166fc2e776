package series

import (
	"math"
	"math/bits"
	"slices"
)

// A shift starts at an edge: a place where the mean of the next values differs from that of the
// last ones by much more than such means usually do. Drift makes no edge. The shift lasts while the
// level stays away by more than half of the edge, and by more than the series wanders in that time.

const (
	// edgeDeviations is how many times their usual size a step between two means must be.
	edgeDeviations = 5.25
	// A level that does not come back counts as shifted while it is away by so many times its wandering:
	// afterStep in general, and afterRamp if a series that wanders got there gradually.
	afterStep, afterRamp = 8, 12
	// leastWindow is the fewest cells from which a level is taken.
	leastWindow = 16
)

// edge is the strongest sign of a step at one cell.
type edge struct {
	strength float64 // the step over its limit, with its sign
	width    int     // of the windows that showed it
	limit    float64
}

// sums gives the mean of any stretch at once.
type sums []float64

func sumsOf(xs []float64) sums {
	s := make(sums, len(xs)+1)
	for i, x := range xs {
		s[i+1] = s[i] + x
	}
	return s
}

// mean takes what there is of the stretch.
func (s sums) mean(start, end int) float64 {
	end = min(end, len(s)-1)
	start = max(min(start, end-1), 0)
	return (s[end] - s[start]) / float64(end-start)
}

// steps gives, for each cell that has width cells on both sides, by how much the mean rises there.
func (s sums) steps(width int) []float64 {
	steps := make([]float64, max(len(s)-2*width, 0))
	for i := range steps {
		steps[i] = s.mean(i+width, i+2*width) - s.mean(i, i+width)
	}
	return steps
}

// shiftFinder works on the values less their steady drift.
type shiftFinder struct {
	*study
	level []float64
	sums  sums
	edges []edge
	// wander is how far the level usually moves in 1, 2, 4, ... cells, edges apart.
	wander []float64
	// swing is the range of the baseline's level.
	swing float64
	// cycles is set if the baseline went through that range and back.
	cycles bool
}

func (s *study) shifts(stuck []Finding) (found []Finding) {
	f := &shiftFinder{study: s}
	f.removeDrift()
	f.findEdges(f.breaks(stuck))
	f.measureWander()
	f.cycles = f.baselineCycles()
	if f.wanders() {
		for i, e := range f.edges {
			f.edges[i].strength /= 2 // its moves are far from normally distributed
			// But a cycle has shown its whole range.
			if beyond := f.leap(i) / (margin * f.swing); f.cycles && math.Abs(e.strength) >= 1 && beyond/f.edges[i].strength > 1 {
				f.edges[i].strength = beyond
			}
		}
	}
	free, before := s.baseline, 0.0 // where the last shift ended, and the level that it left
	for i := s.baseline; i < len(f.edges); i++ {
		if math.Abs(f.edges[i].strength) < 1 {
			continue
		}
		at, next := f.peak(i)
		e := f.edges[at]
		if found == nil || at-free > 2*e.width {
			before = f.sums.mean(i-max(f.edges[i].width, leastWindow), i)
		}
		over, ok := f.extent(at, max(free, i-2*e.width), before)
		if ok && found != nil && at-free <= 2*e.width { // the way back from a large shift may well end a little off
			last := found[len(found)-1]
			ok = math.Abs(f.sums.mean(at, at+e.width)-before) > max(math.Abs(last.To-last.From)/4, margin*f.swing)
		}
		i = max(i, next-1)
		if ok {
			over.end = max(over.end, f.stepBack(at, over.end))
			found = append(found, f.describe(over, e.width, before))
			free, i = over.end, max(i, over.end-1)
		}
	}
	for _, slow := range f.excursions() {
		overlaps := func(o Finding) bool { return o.Start <= slow.End && slow.Start <= o.End }
		told := func(o Finding) bool { return overlaps(o) && o.Length() > slow.Length()/3 }
		if !slices.ContainsFunc(found, told) {
			found = append(slices.DeleteFunc(found, overlaps), slow)
		}
	}
	return found
}

// removeDrift takes off the slope that the baseline and the whole series agree on.
func (f *shiftFinder) removeDrift() {
	slope := func(end int) float64 {
		lag := max(f.baseline/4, 1)
		slopes, spans := differences(f.values[:end], lag), differences(f.times[:end], lag)
		for i := range slopes {
			slopes[i] /= max(spans[i], 1)
		}
		return median(slopes)
	}
	drift := median([]float64{0, slope(f.baseline), slope(len(f.values))})
	f.level = make([]float64, len(f.values))
	for i, x := range f.values {
		f.level[i] = x - f.values[0] - drift*f.times[i]
	}
	f.sums = sumsOf(f.level)
	f.swing = slices.Max(f.level[:f.baseline]) - slices.Min(f.level[:f.baseline])
}

// baselineCycles reports whether the baseline's level, noise apart, went from one end of its range to the other and back.
func (f *shiftFinder) baselineCycles() bool {
	const near, overNoise = 0.15, 15
	calm := f.smooth[:f.baseline]
	low, high := slices.Min(calm), slices.Max(calm)
	side, visits := 0, 0
	for _, x := range calm {
		if share := (x - low) / (high - low); share < near && side >= 0 {
			side, visits = -1, visits+1
		} else if share > 1-near && side <= 0 {
			side, visits = 1, visits+1
		}
	}
	comesRound := visits > 2 || math.Abs(calm[0]-calm[len(calm)-1]) < near*(high-low) && visits == 2
	return comesRound && high-low > overNoise*robustRMS(differences(f.values[:f.baseline], 1))/math.Sqrt2
}

// breaks marks the cells that follow a silence, and those of a frozen value. A cycle is out of step after either.
func (f *shiftFinder) breaks(stuck []Finding) sums {
	const silence = 20 // periods
	marks := make([]float64, len(f.cells))
	for i := 1; i < len(marks); i++ {
		frozen := slices.ContainsFunc(stuck, func(s Finding) bool { return s.Holds(f.cells[i].Start) })
		if frozen || f.cells[i].Start-f.cells[i-1].End > silence*f.period {
			marks[i] = 1
		}
	}
	return sumsOf(marks)
}

// leastStep allows for a sensor that rests on one reading, and so steps by its resolution as it drifts. One that dithers shows finer changes.
func (f *shiftFinder) leastStep() float64 {
	const dithering = 0.1
	if float64(f.course.changes()) > dithering*float64(f.course.repeats) {
		return f.quantum / 2
	}
	return margin * f.quantum
}

func (f *shiftFinder) findEdges(breaks sums) {
	const windowsInBaseline = 6
	f.edges = make([]edge, len(f.level))
	highest := 0.0 // of the limits so far
	for width := min(4, f.baseline/4); width <= max(f.baseline/windowsInBaseline, min(4, f.baseline/4)); width *= 2 {
		steps := f.sums.steps(width)
		usual := steps[:f.baseline-2*width+1]
		// Few windows give an unsure spread.
		doubt := 1 + float64(width)/float64(f.baseline)
		limit := max(edgeDeviations*doubt*max(rms(usual), robustRMS(steps)), margin*peak(usual), f.leastStep(), f.jitter)
		highest = max(highest, limit)
		for i := f.baseline; i+min(width, halfMedian+1) <= len(f.level); i++ {
			limit := limit
			if i+width > len(f.level) { // the later window is short, and so noisier
				limit = max(highest, limit*math.Sqrt(float64(width)/float64(len(f.level)-i)))
			}
			if breaks.mean(i-width, i+width) > 0 {
				limit = max(limit, f.swing)
			}
			strength := (f.sums.mean(i, i+width) - f.sums.mean(i-width, i)) / limit
			if math.Abs(strength) > math.Abs(f.edges[i].strength) {
				f.edges[i] = edge{strength, width, limit}
			}
		}
	}
}

// peak returns the strongest cell of the edge that starts at a cell, and the first cell after that edge.
func (f *shiftFinder) peak(start int) (at, next int) {
	sign := math.Copysign(1, f.edges[start].strength)
	for at, next = start, start; next < len(f.edges) && sign*f.edges[next].strength >= 1; next++ {
		if sign*f.edges[next].strength > sign*f.edges[at].strength {
			at = next
		}
	}
	return at, next
}

func (f *shiftFinder) measureWander() {
	half := max(min(8, f.baseline/8), 1)
	nearEdge := make([]bool, len(f.level))
	for i, e := range f.edges {
		if math.Abs(e.strength) >= 1 {
			for j := max(i-half, 0); j < min(i+half, len(nearEdge)); j++ {
				nearEdge[j] = true
			}
		}
	}
	calm := make([]float64, len(f.level))
	for i := 1; i < len(calm); i++ {
		calm[i] = calm[i-1]
		if !nearEdge[i] {
			calm[i] += f.sums.mean(i-half, i+half) - f.sums.mean(i-1-half, i-1+half)
		}
	}
	most := 0.0
	for lag := 1; lag <= len(calm)/2; lag *= 2 {
		most = max(most, robustRMS(differences(calm, lag)))
		f.wander = append(f.wander, most)
	}
}

// wanderIn interpolates between the measured lags.
func (f *shiftFinder) wanderIn(cells int) float64 {
	k := min(bits.Len(uint(cells+1))-1, len(f.wander)-1)
	next := f.wander[min(k+1, len(f.wander)-1)]
	return f.wander[k] + (next-f.wander[k])*min(float64(cells+1)/float64(int(1)<<k)-1, 1)
}

// wanders reports whether the level moves about by more than the values scatter.
func (f *shiftFinder) wanders() bool { return f.wanderIn(f.baseline/4) > 1.2*f.jitter }

// extent finds the shift of the edge at a cell, which starts no earlier than free. An edge that leads back to normal has none.
func (f *shiftFinder) extent(at, free int, before float64) (over stretch, ok bool) {
	e := f.edges[at]
	after := f.sums.mean(at, at+e.width)
	sign := math.Copysign(1, e.strength)
	size := sign * (after - before)
	backTo := func(normal float64) bool { return math.Abs(after-normal) < math.Abs(before-normal)/3 }
	if size < e.limit*0.75 || backTo(f.sums.mean(0, f.baseline)) || backTo(median(f.level[max(at-8*e.width, 0):at])) {
		return over, false
	}
	j := jump{f, at, e.width, before, sign, size, min(size*0.4, max(e.limit/2, size/5))}
	over = stretch{at, at + j.length()}
	back, _ := bestRun(at-free, j.patience(), func(k int) float64 { return min(j.away(at-1-k)-j.bar, size) })
	// A wide window sees a short pulse before it begins.
	early, _ := bestRun(over.end-at, j.patience(), func(k int) float64 { return j.bar - j.away(at+k) })
	if f.cycles && sign*f.leap(at) > f.swing { // what came before was the cycle's own
		back = 0
	}
	if back > 0 {
		over.start -= back
	} else if at+early < over.end {
		over.start += early
	}
	if len(f.level)-over.end <= halfMedian && sign*(f.calm(len(f.level)-1)-before) > j.bar {
		over.end = len(f.level)
	}
	after = f.sums.mean(over.start, over.end)
	if backTo(f.sums.mean(0, f.baseline)) { // it was the level before that was odd
		return over, false
	}
	// What a wide window has shown must not be over at once.
	return over, over.end > at && (over.end-over.start > e.width/8 || over.end == len(f.level))
}

// stepBack returns where the next edge undoes the one at a cell, or 0. A cycle may carry the level
// back long before that, so that a shift seems to have ended.
func (f *shiftFinder) stepBack(at, end int) int {
	const alike = 0.25
	_, next := f.peak(at)
	if !f.cycles {
		return 0
	}
	ahead := slices.IndexFunc(f.edges[next:], func(e edge) bool { return math.Abs(e.strength) >= 0.75 && e.strength*f.edges[at].strength < 0 })
	if ahead < 0 || next+ahead < end {
		return 0
	}
	back := next + ahead
	for i := back; i < min(next+ahead+2*f.edges[next+ahead].width, len(f.edges)); i++ {
		if math.Abs(f.leap(i)) > math.Abs(f.leap(back)) {
			back = i
		}
	}
	if math.Abs(f.leap(at)+f.leap(back)) > alike*math.Abs(f.leap(at)) || math.Abs(f.leap(at)) < f.edges[at].limit {
		return 0
	}
	return back
}

// leap is by how much the level rises at a cell, within a few values.
func (f *shiftFinder) leap(i int) float64 {
	return f.sums.mean(i, i+halfMedian) - f.sums.mean(i-halfMedian, i)
}

// jump is an edge that leads away from normal. The level counts as shifted while it is away by bar.
type jump struct {
	*shiftFinder
	at, width               int
	before, sign, size, bar float64
}

func (j jump) away(i int) float64 { return j.sign * (j.level[i] - j.before) }

func (j jump) patience() float64 { return j.size * float64(max(j.width, leastWindow/2)) }

// beyond returns for how many cells the level stays away, and by more than so many times its wandering.
func (j jump) beyond(wanderings float64) int {
	length, _ := bestRun(len(j.level)-j.at, j.patience(), func(k int) float64 {
		return min(j.away(j.at+k)-max(j.bar, wanderings*j.wanderIn(k)), j.size)
	})
	return length
}

// length trusts an edge that leads back. Without one, drift may be what keeps the level away.
func (j jump) length() int {
	leadsBack := func(e edge) bool { return -j.sign*e.strength >= 0.75 }
	end := j.at + j.beyond(0)
	// It may step back to a little short of where it was.
	back := -1
	for i := j.at + j.width; i < end && (back < 0 || leadsBack(j.edges[i])); i++ {
		settles := leadsBack(j.edges[i]) && j.sign*(j.sums.mean(i, end)-j.before) < j.size*0.6
		if settles && (back < 0 || math.Abs(j.edges[i].strength) > math.Abs(j.edges[back].strength)) {
			back = i
		}
	}
	if 0 <= back && back < end-j.width {
		end = back
	}
	last := min(end, len(j.edges)-1)
	closed := slices.ContainsFunc(j.edges[max(last-j.width, j.at):last+1], leadsBack)
	long := end-j.at > 2*j.baseline
	sudden := j.sign*(j.sums.mean(j.at+1, j.at+4)-j.sums.mean(j.at-4, j.at-1)) > j.size*2/3
	switch {
	case closed && long:
		return min(j.beyond(afterStep/2), end-j.at)
	case closed:
	case sudden && j.size > 2*j.swing:
		return j.beyond(afterStep / 4)
	case j.wanders() && !sudden:
		return j.beyond(afterRamp)
	case j.wanders() || long:
		return j.beyond(afterStep)
	}
	return end - j.at
}

// calm is the level at a cell without its noise.
func (f *shiftFinder) calm(i int) float64 { return f.smooth[i] - f.values[i] + f.level[i] }

func (f *shiftFinder) describe(over stretch, width int, before float64) Finding {
	shift := f.finding(Shift, over)
	shift.Count = over.end - over.start
	shift.From = before + f.values[over.start] - f.level[over.start]
	inside := f.smooth[over.start:over.end]
	shift.To, shift.Furthest = mean(f.values[over.start:over.end]), slices.Max(inside)
	if shift.To < shift.From {
		shift.Furthest = slices.Min(inside)
	}
	shift.Returned = !shift.Ongoing && (f.sums.mean(over.end, over.end+2*width)-before)/(shift.To-shift.From) < 0.5
	return shift
}

// excursions finds the changes that are too slow or too slight for an edge: a steady series that
// leaves its level and soon comes back, and any that goes far beyond what drift explains.
func (f *shiftFinder) excursions() (found []Finding) {
	const deviations = 4
	half := max(f.baseline/12, 2)
	normal := f.sums.mean(0, f.baseline)
	away := func(i int) float64 { return f.sums.mean(i-half, i+half) - normal }
	var usual []float64
	for i := half; i+half <= f.baseline; i++ {
		usual = append(usual, away(i))
	}
	near := max(deviations*rms(usual), 3*f.wanderIn(2*half), margin*peak(usual), f.jitter*0.75, f.leastStep())
	for at, free := f.baseline, f.baseline; at+half <= len(f.level); at++ {
		if math.Abs(away(at)) <= near {
			continue
		}
		// The edges are where it passes a share of its depth.
		sign, deepest, next := math.Copysign(1, away(at)), at, at
		for ; next+half <= len(f.level) && sign*away(next) > near/2; next++ {
			if sign*away(next) > sign*away(deepest) {
				deepest = next
			}
		}
		bar := max(near/2, sign*away(deepest)/3)
		score := func(i int) float64 { return min(sign*(f.level[i]-normal)/bar, 4) - 1 }
		back, _ := bestRun(deepest-free, float64(2*half), func(k int) float64 { return score(deepest - 1 - k) })
		forth, _ := bestRun(len(f.level)-deepest, float64(2*half), func(k int) float64 { return score(deepest + k) })
		over := stretch{deepest - back, deepest + forth}
		at = max(next, over.end)
		free = at
		returns := !f.wanders() && at+2*half <= len(f.level) && at-over.start <= 2*f.baseline && math.Abs(f.sums.mean(at, at+4*half)-normal) < bar
		if returns {
			var outside []float64
			for i := half; i+half <= len(f.level); i += half {
				if i < over.start || i >= over.end {
					outside = append(outside, away(i))
				}
			}
			returns = math.Abs(away(deepest)) > deviations*robustRMS(outside)
		}
		if over.end-over.start >= 2*half && (returns || f.beyondDrift(deepest)) {
			found = append(found, f.describe(over, half, normal))
		}
	}
	return found
}

// beyondDrift reports whether a cell lies far outside what the baseline's wandering and its slope would reach by then.
func (f *shiftFinder) beyondDrift(i int) bool {
	const deviations = 25
	level := mean(f.values[:f.baseline])
	spread := max(rms(each(f.values[:f.baseline], func(x float64) float64 { return x - level })), f.jitter, f.quantum/2)
	offset := min(math.Abs(f.calm(i)-f.sums.mean(0, f.baseline)), math.Abs(f.smooth[i]-level))
	return offset > deviations*spread*math.Sqrt(float64(i)/float64(f.baseline)) // a random walk spreads with the root of time
}
