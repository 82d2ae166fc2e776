package anomaly

import "math"

const (
	// barShare is the share of an alarm's depth by which the points of its departure lie away, on the whole.
	barShare = 0.25
	// clipTo is the most that one point counts for, in depths, so that a spike does not set the extent of a shift.
	clipTo = 3
	// returnShare is the share of its depth that may be left of a departure that has come back.
	returnShare = 0.4
	// outsideDeviations is how far a weak departure must stand out from the level's moves before and after it.
	outsideDeviations = 3
)

// A departure is a stretch in which the residuals left their usual level.
type departure struct {
	stretch
	side int
	// before is the level that they left, and depth how far from it they typically lay.
	before, depth float64
	score         float64
	// limits are those that each view had when it began.
	limits [][2]float64
	// levelLimit is how far a level had to lie away then, to be unusual if it lasted for [leastRun] points.
	levelLimit float64
}

// bestRun returns how many of n scores, from the first on, add up to the most. It gives up once the sum is more than maxDrop below its best.
func bestRun(n int, maxDrop float64, score func(k int) float64) (length int) {
	sum, best := 0.0, 0.0
	for k := 0; k < n && sum >= best-maxDrop; k++ {
		sum += score(k)
		if sum > best {
			length, best = k+1, sum
		}
	}
	return length
}

// drift returns by how much the level rose from one point to the next before end, or 0 if it did not do so steadily.
func (s *scanner) drift(end int) float64 {
	const alike = 1.5
	third := (end - s.whole.start) / 3
	if !s.wanders || third < leastRun {
		return 0
	}
	level := func(part int) float64 {
		return median(sampleOf(third, func(k int) float64 { return s.mean[s.whole.start+part*third+k] }))
	}
	early, late := level(1)-level(0), level(2)-level(1)
	if early == 0 || late/early < 1/alike || late/early > alike {
		return 0
	}
	return (early + late) / float64(2*third)
}

// A candidate is a departure whose extent is being found.
type candidate struct {
	scanner *scanner
	departure
	alarm alarm
	// slope is the drift of the level that it left.
	slope float64
}

// away returns how far the mean of some points lies from the level that was left, in the departure's direction.
func (c *candidate) away(start, end int) float64 {
	middle := float64(start+end-1)/2 - float64(c.alarm.at-c.alarm.view.width/2)
	if end == start+1 {
		return signOf(c.side) * (c.scanner.mean[start] - c.before - c.slope*middle)
	}
	return signOf(c.side) * (c.scanner.meanOf(start, end) - c.before - c.slope*middle)
}

// follow finds the stretch to which an alarm belongs.
func (s *scanner) follow(a alarm) *candidate {
	const maxUsualPoints = 8 // points that may be as usual within a departure
	v, free := a.view, s.free
	c := &candidate{scanner: s, alarm: a, departure: departure{side: a.side, before: v.before(s.residuals, a.at), score: a.score}}
	if v.isEdge {
		free, c.slope = max(free, a.at-v.reach()), s.drift(a.at-v.reach())
	}
	// A few points show the level that was left less exactly than the baseline does, if that is where they lay.
	if center := s.views[0].center; !s.wanders && math.Abs(c.before-center) < s.noise {
		c.before = center
	}
	depth, limit := a.score*v.limits[a.side], max(maxUsualPoints, float64(v.width))
	score := func(i int) float64 { return min(c.away(i, i+1)/depth, clipTo)/barShare - 1 }
	// The alarm may come after the deepest part, so the way back starts at the window's far end.
	c.start = a.at - bestRun(a.at-free, 2*limit, func(k int) float64 { return score(a.at - 1 - k) })
	c.end = c.start + 1 + bestRun(s.whole.end-c.start-1, limit, func(k int) float64 { return score(c.start + 1 + k) })
	if c.end <= a.at+1-v.width {
		c.end = a.at + 1
	}
	if c.length() >= leastRun {
		c.trim(depth)
	}
	c.depth = median(sampleOf(c.length(), func(k int) float64 { return c.away(c.start+k, c.start+k+1) }))
	return c
}

// trim cuts off a shallow head and tail, so that what is left stands out most. An ongoing departure keeps its head, in which it began to creep.
func (c *candidate) trim(least float64) {
	highest := max(clipTo*c.scanner.views[0].limits[c.side], least)
	sums := make([]float64, c.length()+1)
	for k := range c.length() {
		sums[k+1] = sums[k] + min(c.away(c.start+k, c.start+k+1), highest)
	}
	strength := func(start, end int) float64 { return (sums[end] - sums[start]) / math.Sqrt(float64(end-start)) }
	start, end := 0, c.length()
	for range 2 {
		for k := end - 1; k >= start+leastRun; k-- {
			if strength(start, k) > strength(start, end) {
				end = k
			}
		}
		for k := start + 1; k+leastRun <= end && c.start+end < c.scanner.whole.end; k++ {
			if strength(k, end) > strength(start, end) {
				start = k
			}
		}
	}
	c.stretch = stretch{c.start + start, c.start + end}
}

// window is the number of points from which the levels around a departure are taken.
func (c *candidate) window() int { return min(c.length()/4, leastBox) }

func (c *candidate) endsSharply() bool {
	half := c.window() / 2
	return c.away(c.end-half, c.end)-c.away(c.end, c.end+half) >= c.away(c.start, c.end)/2
}

// isBox reports whether the level stepped away by more than its noise, stayed, and stepped back. Neither chance nor drift does that.
func (c *candidate) isBox() bool {
	half, depth := c.window()/2, c.away(c.start, c.end)
	startsSharply := c.away(c.start, c.start+half)-c.away(c.start-half, c.start) >= depth/2
	return c.length() >= leastBox && depth > c.scanner.noise && startsSharply && c.endsSharply()
}

// mayBeDrift reports whether a long departure is no more than the wandering of the level explains: it
// does not come back, or the level moves as much before and after it.
func (c *candidate) mayBeDrift() bool {
	if c.length() < leastRun {
		return false
	}
	// Bursts have a depth only on average.
	depth, whole := c.away(c.start, c.end), c.scanner.whole
	if c.scanner.wanders && !c.alarm.view.isEdge {
		return true
	}
	window := c.window()
	if whole.end-c.end < leastRun || c.away(c.end, min(c.end+c.length()/2, whole.end)) > returnShare*depth {
		return true
	}
	// What wanders also comes back by itself, but slowly.
	if c.scanner.wanders && !c.endsSharply() {
		return true
	}
	outside := sampleOf(whole.length()-c.length(), func(k int) float64 {
		if i := whole.start + k; i < c.start {
			return c.away(max(i+1-window, whole.start), i+1)
		}
		i := whole.start + k + c.length()
		return c.away(i, min(i+window, whole.end))
	})
	const quartilesApart = 1.35 // standard deviations
	return depth-median(outside) < outsideDeviations*(quantile(outside, 0.75)-quantile(outside, 0.25))/quartilesApart
}
