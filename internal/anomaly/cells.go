package anomaly

import (
	"math"
	"slices"
	"sort"

	"aimpipe/internal/series"
)

// A cell stands for one value of a field, or for all those in a slot of time. Cells are most of a search's memory, so what needs few digits has few.
type cell struct {
	// Span runs from the first of the values to the last.
	series.Span
	// mean is over the span, in which each value holds until the next. So last has no part in it, unless it is alone.
	mean, last float64
	low, high  float64
	// lowAfter and highAfter are how long after the start those were first reached, in milliseconds.
	lowAfter, highAfter float32
	// travel is the sum of the steps that led to the values.
	travel float32
	count  int32
}

// cellBytes is what a cell takes.
const cellBytes = 64

const millisecond = series.Second / 1000

func cellOf(span series.Span, value float64) cell {
	return cell{Span: span, count: 1, mean: value, last: value, low: value, high: value}
}

// join adds a later cell.
func (c *cell) join(later cell) {
	if length := float64(later.End - c.Start); length > 0 {
		c.mean += (c.last-c.mean)*float64(later.Start-c.End)/length + (later.mean-c.mean)*float64(later.Length())/length
	}
	offset := float32((later.Start - c.Start) / millisecond)
	if later.low < c.low {
		c.low, c.lowAfter = later.low, offset+later.lowAfter
	}
	if later.high > c.high {
		c.high, c.highAfter = later.high, offset+later.highAfter
	}
	c.End, c.last = later.End, later.last
	c.count += later.count
	c.travel += later.travel
}

// extreme returns the lowest or the highest of the values, and its time.
func (c *cell) extreme(side int) (float64, series.Time) {
	if side == below {
		return c.low, c.Start + series.Time(c.lowAfter)*millisecond
	}
	return c.high, c.Start + series.Time(c.highAfter)*millisecond
}

// level is the mean of all the values, if they came at a steady pace.
func (c *cell) level() float64 { return c.mean + (c.last-c.mean)/float64(c.count) }

// A cellList keeps every value while they fit, and then ever longer slots.
type cellList struct {
	cells []cell
	// slot is 0 while each cell is one value. Slots count from origin, so that none straddles the start of the span.
	slot, origin series.Time
}

func (l *cellList) add(c cell) {
	if n := len(l.cells); n > 0 && l.slot > 0 && (l.cells[n-1].Start-l.origin).Slot(l.slot) == (c.Start-l.origin).Slot(l.slot) {
		l.cells[n-1].join(c)
		return
	}
	if n := len(l.cells); n == cap(l.cells) { // The lists are most of the memory, and append would leave up to half of each empty.
		l.cells = append(make([]cell, 0, n+n/8+16), l.cells...)
	}
	l.cells = append(l.cells, c)
}

// widen doubles the slots. Their length is a power of two, so that the slots of all lists share their edges.
func (l *cellList) widen() {
	finer := l.cells
	l.cells, l.slot = l.cells[:0], max(2*l.slot, 1)
	for _, c := range finer {
		l.add(c)
	}
}

// inSlots returns a copy of the cells, in slots of that length.
func (l *cellList) inSlots(slot series.Time) []cell {
	wider := cellList{slot: slot, origin: l.origin, cells: make([]cell, 0, len(l.cells))}
	for _, c := range l.cells {
		wider.add(c)
	}
	return wider.cells
}

// firstFrom returns the index of the first cell that ends at that time or later.
func firstFrom(cells []cell, at series.Time) int {
	return sort.Search(len(cells), func(i int) bool { return cells[i].End >= at })
}

// countOf returns how many values the cells stand for.
func countOf(cells []cell) (count int) {
	for i := range cells {
		count += int(cells[i].count)
	}
	return count
}

// rangeWithin returns the lowest and the highest value that was in force during a span.
func rangeWithin(cells []cell, span series.Span) band {
	i, all := firstFrom(cells, span.Start), band{math.Inf(1), math.Inf(-1)}
	if i > 0 && (i == len(cells) || cells[i].Start > span.Start) {
		all = band{cells[i-1].last, cells[i-1].last}
	}
	for ; i < len(cells) && cells[i].Start <= span.End; i++ {
		all = all.union(band{cells[i].low, cells[i].high})
	}
	return all
}

func overlap(a, b series.Span) bool { return a.Start <= b.End && b.Start <= a.End }

func moved(span series.Span, by series.Time) series.Span {
	return series.Span{Start: span.Start + by, End: span.End + by}
}

func widened(span series.Span, by series.Time) series.Span {
	return series.Span{Start: span.Start - by, End: span.End + by}
}

// quantile sorts the values, and returns the one that has that share of them below it. It is 0 if there are none.
func quantile(values []float64, share float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[int(math.Round(share*float64(len(values)-1)))]
}

// median sorts the values. Of an even number it returns the mean of the middle two.
func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
}

// sampled is the most values from which a quantile is taken. That many give it to within a tenth.
const sampled = 256

// sampleOf returns the values of up to [sampled] of n items, spread over all of them.
func sampleOf(n int, value func(i int) float64) []float64 {
	values := make([]float64, min(n, sampled))
	for k := range values {
		// An even stride could fall in step with a cycle. The golden ratio picks a place within each stride that does not.
		_, within := math.Modf(float64(k) * math.Phi)
		start, end := k*n/len(values), (k+1)*n/len(values)
		values[k] = value(start + int(within*float64(end-start)))
	}
	return values
}
