package anomaly

import (
	"math"
	"slices"

	"aimpipe/internal/series"
)

// sharpen takes the times and the level of a finding from the values themselves, where it was found in longer steps.
func (t *track) sharpen(f *Finding) {
	cells, side := t.within.cells, below
	if f.Start < t.record.search.Span.Start {
		cells = slices.Concat(t.before.cells, cells)
	}
	if f.seen > f.usual {
		side = above
	}
	f.step = max(f.step, t.slot())
	middle := (f.usual + f.seen) / 2
	isAway := func(value float64) bool { return signOf(side)*(value-middle) > 0 }
	reachesAway := func(i int) bool {
		value, _ := cells[i].extreme(side)
		return isAway(value)
	}
	first, last := firstFrom(cells, f.Start), min(firstFrom(cells, f.End), len(cells)-1)
	// The steps at either end may have had too little of it to count.
	for first > 0 && isAway(cells[first-1].last) && cells[first-1].End >= f.Start-f.step {
		first--
	}
	for last+1 < len(cells) && isAway(cells[last].last) && cells[last+1].Start <= f.End+f.step {
		last++
	}
	for first <= last && !reachesAway(first) {
		first++
	}
	for first <= last && (!reachesAway(last) || cells[last].Start > f.End+f.step) {
		last--
	}
	if first > last {
		return
	}
	// A step that had values from outside the finding too gave less than what was seen.
	extreme, extremeAt := cells[first].extreme(side)
	isLasting := last-first > 1 && isAway(medianLevel(cells[first+1:last]))
	// A record that reports on change needs only one value for a level that lasts for hours.
	isHeld := !t.record.isSteady && (t.isSwitch() || last+1 < len(cells) && cells[last+1].Start-cells[first].End > slack && (isLasting || last-first <= 1))
	if f.Kind == Spike && (isLasting && last-first >= longestSpike || isHeld) {
		f.Kind = Shift
	}
	if isLasting && f.Kind != Spike {
		f.seen = medianLevel(cells[first+1 : last])
	} else if last-first <= 1 && f.Kind != Spike {
		f.seen = extreme
	}
	start, end := cells[first].End-f.partOf(cells[first]), cells[last].Start+f.partOf(cells[last])
	if first == last {
		start = min(start, extremeAt)
		end = start + f.partOf(cells[first])
	}
	if !t.record.isSteady && last+1 < len(cells) {
		end = cells[last+1].Start
	}
	if cells[first].Start <= f.Start+f.step {
		f.Start = start
	}
	if !f.Ongoing && (max(end, cells[last].End) >= f.End-f.step || f.Kind == Spike) {
		f.End = min(end, f.End+f.step)
	}
}

// partOf returns for how much of a slot the values were those that were seen, going by its level.
func (e evidence) partOf(slot cell) series.Time {
	count := float64(slot.count)
	seen := min(max(math.Round(count*(slot.level()-e.usual)/(e.seen-e.usual)), 1), count)
	return series.Time(float64(slot.Length()) * (seen - 1) / max(count-1, 1))
}
