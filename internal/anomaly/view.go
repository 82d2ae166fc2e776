package anomaly

import (
	"math"
	"slices"
)

// A view is one way to look at a signal's residuals: their mean over 1, 4, 16 or more points, or the
// step from one such mean to the next. Its limit on each side is the highest of three:
// what chance can do, what earlier events did, and what is too small to matter.

const (
	// deviations is how far chance reaches. Normal noise passes it once in 25 million values.
	deviations = 5.5
	// margin is by how much an event must pass the earlier ones. With less, each new record of a bursty field would be a finding.
	margin = 1.3
	// recurrences is how many separate events make a size usual. One may have been a fault.
	recurrences = 2
	// spreadShare is the share of the values from which a spread is taken. So a quarter of the baseline may be a fault.
	spreadShare = 0.75
	// windowsToLearn is the fewest windows from which a view learns anything.
	windowsToLearn = 4
	// together is the most points between two things that are one event.
	together = 16
)

// A view's value at a point is that of the window that ends there.
type view struct {
	width int
	// isEdge is set if the view takes off the mean of the points before its window.
	isEdge bool

	isLearnt       bool
	center, spread float64
	// lift is how far short runs raise the center above the level at which the signal rests between them.
	lift float64
	// swings is how often the view has gone from one side of its center to the other, and jitter its mean step.
	swings, jitter float64
	// peaks are the furthest that separate calm events went on each side, and findings what the findings count as.
	peaks, findings [2][]float64
	// outer is set within a long departure. It is the limits from before that, since its short baseline shows less of what is usual.
	outer [2]float64
	// usual is how far the view goes by itself. limits also leave out what is too small to matter.
	usual, limits [2]float64
}

// The sides of a view.
const below, above = 0, 1

func signOf(side int) float64 { return float64(2*side - 1) }

// reach is how many points a value of the view rests on.
func (v *view) reach() int {
	if v.isEdge {
		return v.width + max(v.width, longestSpike+1)
	}
	return v.width
}

// stride is the distance between the windows that are learnt from. The peak of an edge is narrow, and must not fall between them.
func (v *view) stride() int {
	if v.isEdge {
		return max(v.width/4, 1)
	}
	return max(v.width/2, 1)
}

// before returns the level against which the window that ends at a point is measured.
func (v *view) before(r *residuals, i int) float64 {
	if v.isEdge {
		return v.center + r.meanOf(i+1-v.reach(), i+1-v.width)
	}
	return v.center
}

// away returns how far the window that ends at a point lies below and above what is usual.
func (v *view) away(r *residuals, i int) [2]float64 {
	before := v.before(r, i)
	if v.width == 1 {
		return [2]float64{before - r.low[i], r.high[i] - before}
	}
	rise := r.meanOf(i+1-v.width, i+1) - before
	return [2]float64{-rise, rise}
}

// learn takes what is usual from the view's calm values, which were measured from a center of 0.
func (v *view) learn(calm [][2]float64, eventsApart int) {
	rise := func(k int) float64 { return (calm[k][above] - calm[k][below]) / 2 }
	v.isLearnt = len(calm)*v.stride() >= windowsToLearn*v.width
	if !v.isLearnt {
		return
	}
	v.center = median(sampleOf(len(calm), rise))
	sizes := sampleOf(len(calm), func(k int) float64 { return math.Abs(rise(k) - v.center) })
	v.spread = quantile(sizes, spreadShare) / (math.Sqrt2 * math.Erfinv(spreadShare))

	v.swings, v.jitter = 1, 0
	lastSwing := 0.0
	for k := range calm {
		if x := rise(k) - v.center; x*lastSwing <= 0 && math.Abs(x) > v.spread/2 {
			v.swings++
			lastSwing = x
		}
		v.jitter += math.Abs(rise(k)-rise(max(k-1, 0))) / float64(len(calm))
	}
	distances := make([]float64, len(calm))
	for side := range v.peaks {
		for k, away := range calm {
			distances[k] = away[side] - signOf(side)*v.center
		}
		v.peaks[side] = highestPeaks(distances, max(eventsApart, 2*v.width)/v.stride())
	}
}

// highestPeaks returns the heights of the highest separate events, and overwrites the distances.
func highestPeaks(distances []float64, apart int) (peaks []float64) {
	const foot = 3 // An event lasts while it is above this part of its peak.
	for range recurrences {
		at := 0
		for k, distance := range distances {
			if distance > distances[at] {
				at = k
			}
		}
		peak := distances[at]
		start, end := at, at
		for start > 0 && distances[start-1] > peak/foot {
			start--
		}
		for end < len(distances) && distances[end] > peak/foot {
			end++
		}
		clear(distances[max(start-apart, 0):min(end+apart, len(distances))])
		peaks = append(peaks, peak)
	}
	return peaks
}

func (v *view) setLimits(r *residuals) {
	const lastDigits = 2.5 // A sensor may flicker by one step to each side.
	// A spread is only as sure as the number of swings that it was taken from.
	spread := max(v.spread, r.noise/math.Sqrt(float64(v.width))) * (1 + 1/v.swings)
	chance := max(deviations*spread, lastDigits*r.resolution/float64(v.width), r.floor)
	for side := range v.limits {
		peaks := slices.Concat(v.peaks[side], v.findings[side])
		slices.Sort(peaks)
		v.usual[side] = max(chance, v.outer[side], max(margin, r.leastMargin)*peaks[len(peaks)-recurrences])
		v.limits[side] = max(v.usual[side], r.leastShift, r.leastOffset)
		// A window without a run lies away from the center by the lift, though each of its values is as usual.
		v.limits[side] += max(-signOf(side)*v.lift, 0)
	}
}

// remember lets a finding count as an event that went just as far as the limit. So a field that bursts
// again and again is given more room each time, while a gross fault is found however often it recurs.
func (v *view) remember(furthest [2]float64) {
	for side, list := range v.findings {
		list = append(list, min(furthest[side], v.limits[side]))
		slices.Sort(list)
		v.findings[side] = list[max(len(list)-recurrences, 0):]
	}
}
