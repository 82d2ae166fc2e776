package anomaly

import (
	"math"
	"slices"
	"time"

	"aimpipe/internal/series"
)

// slack is by how much a shift or a batch may start early or late.
const slack = 30 * 60 * series.Second

const (
	// cycleGain is the most that may be left of a signal's swings, once its cycle is taken off, for that cycle to count.
	cycleGain = 0.7
	// weekGain is the same for the week against the day. It is near 1, since only two days in seven differ.
	weekGain = 0.9
)

// LeastForCycle is the shortest baseline from which a cycle is learnt. Its times need another day to be compared with, or nothing shows by how much days differ.
const LeastForCycle = 3 * Day / 2

const daysPerWeek = 7

// A calendar has a signal's levels by the local clock, in bins of a few minutes.
type calendar struct {
	binsPerDay int
	// binOf has the bin of each point, counted from the midnight before the first.
	binOf []int
	// exact is the level of each bin, and near the range of the levels within the slack around it.
	exact, near []band
	// cycle is the one that was learnt.
	cycle Cycle
	// baselineBins is how many of the bins belong to the baseline.
	baselineBins int
}

func newCalendar(s *signal, zone *time.Location) *calendar {
	const shortestBin = 300 * series.Second
	c := &calendar{binsPerDay: max(int(math.Round(float64(Day)/float64(max(s.step, shortestBin)))), 1), binOf: make([]int, len(s.points))}
	binLength := Day / series.Time(c.binsPerDay)
	firstDay := localTime(s.points[0].Start, zone).Slot(Day) - 1 // The clocks may be set back past midnight.
	for i, p := range s.points {
		c.binOf[i] = int((localTime(p.Start+p.Length()/2, zone) - series.Time(firstDay)*Day) / binLength)
	}
	c.baselineBins = c.binOf[s.baseline-1] + 1
	means := make([]float64, slices.Max(c.binOf)+1)
	counts := make([]int, len(means))
	for i, bin := range c.binOf {
		counts[bin]++
		means[bin] += (s.points[i].mean - means[bin]) / float64(counts[bin])
	}
	// The bin in which a shift begins has only a part of its level, and a long slot blurs that into the next bin.
	blur := max(shortestBin, 3*s.points[s.baseline/2].Length()/2)
	reach := int((slack + min(blur, 2*binLength)) / binLength)
	c.exact, c.near = make([]band, len(means)), make([]band, len(means))
	for bin := range c.near {
		c.exact[bin] = unknownBand
		if counts[bin] > 0 {
			c.exact[bin] = band{means[bin], means[bin]}
		}
		near := band{math.Inf(1), math.Inf(-1)}
		for other := max(bin-reach, 0); other <= min(bin+reach, len(means)-1); other++ {
			if counts[other] > 0 {
				near = near.union(band{means[other], means[other]})
			}
		}
		if near.low > near.high {
			near = unknownBand
		}
		c.near[bin] = near
	}
	return c
}

// localTime returns what the local clock reads at an instant, as if that were UTC.
func localTime(at series.Time, zone *time.Location) series.Time {
	_, offset := at.UTC().In(zone).Zone()
	return at + series.Time(offset)*series.Second
}

// others appends the bands of the same time in up to so many other periods: earlier ones, and later ones of the baseline.
func (c *calendar) others(bands, levels []band, bin, period, most int) []band {
	for distance := 1; distance <= most; distance++ {
		for _, other := range [...]int{bin - distance*period, bin + distance*period} {
			if other >= 0 && other < max(bin, c.baselineBins) && levels[other].isKnown() && len(bands) < most {
				bands = append(bands, levels[other])
			}
		}
	}
	return bands
}

// middleOf returns the median of the bands, so that one odd day among them changes nothing. Of two it returns the range of both.
func middleOf(bands []band) band {
	if len(bands) == 0 {
		return unknownBand
	}
	var lows, highs [daysPerWeek]float64
	for i, b := range bands {
		lows[i], highs[i] = b.low, b.high
	}
	n := len(bands)
	slices.Sort(lows[:n])
	slices.Sort(highs[:n])
	return band{lows[(n-1)/2], highs[n/2]}
}

// usualAt returns what the levels of a bin usually are, going by the other days, and going also by the other weeks.
func (c *calendar) usualAt(bin int, levels []band) (daily, weekly band) {
	var room [daysPerWeek]band
	daily = middleOf(c.others(room[:0], levels, bin, c.binsPerDay, daysPerWeek))
	others := c.others(room[:0], levels, bin, daysPerWeek*c.binsPerDay, int(LongestBaseline/Week))
	// In a baseline of just one week, a weekend has nothing to be compared with, and must not count as a misfit.
	if len(others) == 0 && bin < c.baselineBins && c.baselineBins >= (1+daysPerWeek)*c.binsPerDay && levels[bin].isKnown() {
		others = append(others, levels[bin])
	}
	// With few weeks to go by, the recent days have a vote too.
	if len(others) < 3 && daily.isKnown() {
		others = append(others, daily)
	}
	return daily, middleOf(others)
}

// usualBands returns what is usual around the time of each point, by the day and by the week.
func (c *calendar) usualBands() (daily, weekly []band) {
	daily, weekly = make([]band, len(c.binOf)), make([]band, len(c.binOf))
	for i, bin := range c.binOf {
		if i > 0 && bin == c.binOf[i-1] {
			daily[i], weekly[i] = daily[i-1], weekly[i-1]
		} else {
			daily[i], weekly[i] = c.usualAt(bin, c.near)
		}
	}
	return daily, weekly
}

// onTime returns what is usual at a point on a day when nothing starts early or late.
func (c *calendar) onTime(point int) band {
	daily, weekly := c.usualAt(c.binOf[point], c.exact)
	if c.cycle == Weekly {
		return weekly
	}
	return daily
}

// misfit returns how far the points lie outside their bands, on average. A wide band says little, so a part of its width counts too.
// No point counts for more than most, since a fault fits no band and would outweigh all the rest.
func misfit(points []cell, bands []band, most float64) (mean float64) {
	count := 0.0
	for i := range points {
		if b := bands[i]; b.isKnown() {
			count++
			mean += (min(b.distance(points[i].mean)+b.width()/4, most) - mean) / count
		}
	}
	return mean
}

// learnCycle returns a calendar with the cycle that the signal follows, and what is usual at each of its points. Both are nil if there is no cycle.
func learnCycle(s *signal, zone *time.Location) (*calendar, []band) {
	const longestData = 100 * 365 * Day // A stray date must not make a calendar of millions of days.
	points := s.points
	first, length := points[0].Start, points[len(points)-1].End-points[0].Start
	if points[s.baseline-1].End-first < LeastForCycle || s.step > 3*Day/2 || length > min(longestData, 64*s.step*series.Time(len(points))) {
		return nil, nil
	}
	c := newCalendar(s, zone)
	daily, weekly := c.usualBands()
	most := 2 * rangeOf(weekly).width()
	bands := daily
	c.cycle = Daily
	if misfit(points, weekly, most) < weekGain*misfit(points, daily, most) {
		c.cycle, bands = Weekly, weekly
	}
	level := median(sampleOf(len(points), func(i int) float64 { return points[i].mean }))
	// A signal that only drifts is like the days before it too, but as much so at any other hour.
	hours := min(max(int(7*Day/24/s.step), 1), len(points)-1)
	withoutCycle := min(misfit(points, slices.Repeat([]band{{level, level}}, len(points)), most), misfit(points[hours:], daily, most))
	if misfit(points, bands, most) >= cycleGain*withoutCycle {
		return nil, nil
	}
	return c, bands
}
