package anomaly

import (
	"context"
	"math"
	"slices"

	"aimpipe/internal/series"
)

// The scan goes forward in time. Each view learns its limits from all that came before and was no
// finding, so a slow drift moves them along. An alarm of any view is followed to its start and its
// end, and is a departure unless drift explains it.

const (
	// widthFactor is the ratio of one view's width to the last. An event in between stands out at most half as much.
	widthFactor = 4
	// widestEdge is the widest window of an edge. A change that takes longer is left to the views of the level.
	widestEdge = 16
	// beyondDrift is the score from which a departure is a finding although it never comes back.
	beyondDrift = 3
	// wanderDrift takes its place for a signal that wanders, whose moves are far from normally distributed.
	wanderDrift = 4
	// A signal wanders if its level spreads by wanderRatio times its jitter, in under fewSwings swings. With more it is a cycle, whose range is known.
	wanderRatio = 1.5
	fewSwings   = 16
	// faintScore is the score from which a wide view's alarm is followed, in case it has the clean shape of a box.
	faintScore = 0.7
)

// longestSpike is the most values that a spike has. A longer departure is a shift.
const longestSpike = 3

// leastBox is the fewest points of a departure that is found by its shape.
const leastBox = 64

// A stretch is the points from start up to, and without, end.
type stretch struct{ start, end int }

func (s stretch) length() int { return s.end - s.start }

// A scanner finds the departures within one stretch of the residuals.
type scanner struct {
	*residuals
	whole stretch
	// views starts with the narrowest one of the level.
	views []*view
	// calm is, for each point, how many points lead up to it without a finding or a silence among them.
	calm []int
	// wanders is set if the level moves slowly and has no range of its own, as a temperature may.
	wanders bool

	// free is where the last departure ended.
	free int
	// Weak alarms are not followed before driftEnd, nor faint ones before faintEnd, since one like them has just led nowhere.
	driftEnd, faintEnd int
}

// newScanner takes the limits of the views before a long departure, or nil if whole is all of the signal.
func newScanner(r *residuals, whole stretch, outer [][2]float64) *scanner {
	s := &scanner{residuals: r, whole: whole, calm: make([]int, whole.length())}
	for width := max(r.leastWidth, 1); width*windowsToLearn <= whole.length(); width *= widthFactor {
		s.views = append(s.views, &view{width: width})
		if width <= widestEdge {
			s.views = append(s.views, &view{width: width, isEdge: true})
		}
	}
	for i, v := range s.views[:min(len(outer), len(s.views))] {
		v.outer = outer[i]
	}
	return s
}

// canSee reports whether the view has a value at a point.
func (s *scanner) canSee(v *view, i int) bool { return s.calm[i-s.whole.start] >= v.reach() }

// pass counts the points from start up to end as calm.
func (s *scanner) pass(start, end int) {
	const silence = 8 // steps; a fast cycle is out of step after that, and a drift has moved on
	for i := start; i < end; i++ {
		s.calm[i-s.whole.start] = 1
		if i > s.whole.start && s.points[i].Start-s.points[i-1].End <= silence*s.step {
			s.calm[i-s.whole.start] += s.calm[i-s.whole.start-1]
		}
	}
}

// learn sets the limits of the views from the calm points before end.
func (s *scanner) learn(end int) {
	calm := make([][2]float64, 0, end-s.whole.start)
	for _, v := range s.views {
		v.center, calm = 0, calm[:0]
		for i, stride := s.whole.start, v.stride(); i < end; i += stride {
			if s.canSee(v, i) {
				calm = append(calm, v.away(s.residuals, i))
			}
		}
		v.learn(calm, s.eventsApart())
		if !v.isLearnt {
			continue
		}
		v.lift = s.liftOf(v)
		v.setLimits(s.residuals)
		// The mean of a few points shows the level also where the last digit flickers.
		if v.width == widthFactor && !v.isEdge {
			s.wanders = v.spread > wanderRatio*s.views[0].jitter && v.swings < fewSwings
		}
	}
}

// liftOf returns how far rare runs move a view's center from the level between them. The narrower views must have been learnt.
// It is 0 for a machine that runs much of the time or never rests for long, whose mean does show that it has stopped.
func (s *scanner) liftOf(v *view) float64 {
	if v.isEdge || !s.isLevel {
		return 0
	}
	resting := s.views[0]
	for _, other := range s.views {
		if !other.isEdge && other.width <= v.width && series.Time(other.width)*s.step <= leastRest {
			resting = other
		}
	}
	lift, side := v.center-resting.center, above
	if lift < 0 {
		side = below
	}
	if math.Abs(lift) > swingShare*slices.Max(s.views[0].peaks[side]) {
		return 0
	}
	return lift
}

// eventsApart is how many points must lie between two events of the baseline. In a cycle, all the batches that a holiday left out are one.
func (r *residuals) eventsApart() int {
	if r.hasCycle {
		return max(int(Day/2/r.step), together)
	}
	return together
}

// An alarm is the view that is furthest out at a point. Its score is over 1 if that is beyond the limit.
type alarm struct {
	view     *view
	at, side int
	score    float64
}

func (s *scanner) alarmAt(i int) (best alarm) {
	for _, v := range s.views {
		if !v.isLearnt || !s.canSee(v, i) {
			continue
		}
		for side, distance := range v.away(s.residuals, i) {
			if distance > best.score*v.limits[side] && (side == above || !s.onlyRises) {
				best = alarm{v, i, side, distance / v.limits[side]}
			}
		}
	}
	return best
}

// judge returns the departure to which an alarm belongs, or nil.
func (s *scanner) judge(a alarm) *departure {
	if a.score <= faintScore {
		return nil
	}
	v := a.view
	if a.score <= 1 {
		// In a cycle, every shift that is a little busier than usual has that shape.
		if s.hasCycle || v.isEdge || v.width < leastBox || a.at < s.faintEnd || v.usual[a.side] < v.limits[a.side] {
			return nil
		}
		s.faintEnd = a.at + v.width
		if c := s.follow(a); c.isBox() && !c.mayBeDrift() {
			return &c.departure
		}
		return nil
	}
	needed := float64(beyondDrift)
	if s.wanders {
		needed = wanderDrift
	}
	isWeak := a.score*v.limits[a.side] <= needed*v.usual[a.side]
	if isWeak && a.at < s.driftEnd {
		return nil
	}
	c := s.follow(a)
	if isWeak && c.mayBeDrift() {
		s.driftEnd = min(c.end, a.at+max(c.length()/4, leastRun))
		return nil
	}
	return &c.departure
}

// remember takes a departure out of what is learnt from, and gives it its score.
func (s *scanner) remember(d *departure) {
	clear(s.calm[d.start-s.whole.start : d.end-s.whole.start])
	s.free = d.end
	for _, v := range s.views {
		d.limits = append(d.limits, v.limits)
		if !v.isLearnt {
			continue
		}
		if !v.isEdge && v.width <= leastRun {
			d.levelLimit = v.limits[d.side]
		}
		var furthest [2]float64
		for i := max(d.start, s.whole.start+v.reach()); i < min(d.end+v.width, s.whole.end); i += max(v.width/4, 1) {
			away := v.away(s.residuals, i)
			furthest = [2]float64{max(furthest[below], away[below]), max(furthest[above], away[above])}
		}
		d.score = max(d.score, furthest[d.side]/v.limits[d.side], 1)
		v.remember(furthest)
		v.setLimits(s.residuals)
	}
}

// runUp returns how many points of the baseline the views rest on at its end.
func (s *scanner) runUp() (points int) {
	for _, v := range s.views {
		if v.isLearnt {
			points = max(points, v.reach())
		}
	}
	return points
}

// scan returns the departures that last beyond a point. The points before it are the baseline.
// Its end is scanned too, since a fault that is over would otherwise raise an alarm in each window that still holds it.
func (s *scanner) scan(ctx context.Context, from int) (found []departure) {
	// The views learn again whenever there is a quarter more to learn from, which keeps the work linear.
	lessonAfter := func(i int) int { return i + (i-s.whole.start)/4 }
	s.pass(s.whole.start, from)
	s.learn(from)
	s.free = max(from-s.runUp(), s.whole.start)
	nextLesson := lessonAfter(from)
	for i := s.free; i < s.whole.end; i++ {
		if i >= nextLesson {
			if ctx.Err() != nil {
				return nil
			}
			s.learn(i)
			nextLesson = lessonAfter(i)
		}
		s.pass(i, i+1)
		a := s.alarmAt(i)
		d := s.judge(a)
		if d == nil {
			continue
		}
		s.pass(i+1, d.start)
		s.remember(d)
		s.pass(d.end, i+1)
		if d.start < from {
			nextLesson = min(nextLesson, from) // It was learnt from, and must not count twice.
		}
		// An alarm from a few more runs than usual may be followed no further than the rest after them.
		isOnlyRest := a.view.lift != 0 && signOf(d.side)*(s.meanOf(d.start, d.end)-d.before) < 0
		if d.end > from && !isOnlyRest {
			found = append(found, *d)
		}
		i = max(i, d.end-1)
	}
	return found
}

// earlierStart returns where a departure began, which may be in the baseline if the span opens with it.
func (r *residuals) earlierStart(d departure, whole stretch) int {
	if d.start > r.baseline+longestSpike || d.depth <= 0 {
		return d.start
	}
	// A point counts for the departure if it lies nearer to that than to the usual level.
	return d.start - bestRun(d.start-whole.start, leastBox, func(k int) float64 {
		return min(max(2*signOf(d.side)*(r.mean[d.start-1-k]-d.before)/d.depth-1, -1), 1)
	})
}

// scanAll also looks within each long departure, whose first part is then the baseline. Otherwise a lasting shift would hide all that follows.
func (r *residuals) scanAll(ctx context.Context, whole stretch, from int, outer [][2]float64) (found []departure) {
	for _, d := range r.joinRepeats(newScanner(r, whole, outer).scan(ctx, from)) {
		// A level that was set a day or more before the span is no news, and is the baseline of what follows.
		start := r.earlierStart(d, whole)
		if from == r.baseline && start > whole.start && r.points[from].Start-r.points[start].Start >= Day {
			if !r.hasCycle {
				return r.scanAll(ctx, stretch{start, whole.end}, from, nil)
			}
			found = append(found, r.scanWithin(ctx, d, start, from)...)
			continue
		}
		found = append(found, d)
		settled := max(d.length()/4, windowsToLearn*leastRun)
		if r.points[whole.end-1].End-r.points[whole.start].Start > 2*Day {
			settled = max(settled, int(Day/r.step))
		}
		if d.length() < 2*settled {
			continue
		}
		for _, inner := range r.scanWithin(ctx, d, d.start, d.start+settled) {
			// What runs into the end of the shift is its way back.
			if inner.end < d.end-longestSpike || d.end == len(r.mean) {
				found = append(found, inner)
			}
		}
	}
	return found
}

// scanWithin returns the departures within a long one, with the points from start up to from as their baseline.
func (r *residuals) scanWithin(ctx context.Context, outer departure, start, from int) []departure {
	// A machine that works too hard is as usual each night, and the usual level of a cycle catches up after some days. Neither is another change.
	return slices.DeleteFunc(r.scanAll(ctx, stretch{start, outer.end}, from, outer.limits), func(d departure) bool {
		return r.hasCycle && d.side != outer.side && signOf(d.side)*(r.meanOf(d.start, d.end)-outer.before) < r.leastOffset
	})
}
