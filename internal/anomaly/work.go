package anomaly

import (
	"slices"

	"aimpipe/internal/series"
)

// A machine that keeps no hours has no cycle to explain its runs. They are compared with the runs of the baseline instead.

// A machineRun is a stretch of a signal between two rests at zero.
type machineRun struct {
	stretch
	level, peak float64
}

func machineRuns(points []cell) (runs []machineRun) {
	for start := 0; start < len(points); start++ {
		end, peak := start, 0.0
		for end < len(points) && points[end].mean > 0 {
			peak = max(peak, points[end].high)
			end++
		}
		if end > start {
			level := median(sampleOf(end-start, func(k int) float64 { return points[start+k].mean }))
			runs = append(runs, machineRun{stretch{start, end}, level, peak})
		}
		start = end
	}
	return runs
}

// usualWork is how the runs of a machine went in the baseline. Each limit is that of the second
// furthest run, since the furthest may have been a fault.
type usualWork struct {
	runs                         []machineRun
	longest, lowest, highestPeak float64
}

// learnWork returns nil unless the signal is that of a machine which ran several times in the baseline, and rested at zero for long.
func learnWork(s *signal) *usualWork {
	work := &usualWork{runs: machineRuns(s.points)}
	var lengths, levels, peaks []float64
	resting := s.baseline
	for _, run := range work.runs {
		resting -= max(min(run.end, s.baseline)-run.start, 0)
		if run.end <= s.baseline {
			lengths = append(lengths, float64(run.length()))
			levels = append(levels, run.level)
			peaks = append(peaks, run.peak)
		}
	}
	n := len(lengths)
	if n < severalRuns || series.Time(resting/n)*s.step < leastRest {
		return nil
	}
	slices.Sort(lengths)
	slices.Sort(levels)
	slices.Sort(peaks)
	work.longest = lengths[n-recurrences]
	work.lowest = levels[recurrences-1]
	work.highestPeak = peaks[n-recurrences]
	return work
}

// explains reports whether a departure is only runs like those of the baseline, and not far more of them than usual.
func (w *usualWork) explains(d departure) bool {
	const overLongest = 3
	count := 0
	for _, run := range w.runs {
		if run.end <= d.start || run.start >= d.end {
			continue
		}
		count++
		// The first and the last point hold only a part of the run, so a short one does not show its level.
		isWeak := run.length() > longestSpike && margin*run.level < w.lowest
		if isWeak || run.peak > margin*w.highestPeak || float64(run.length()) > overLongest*w.longest {
			return false
		}
	}
	isFewRuns := count > 0 && d.side == above && count <= severalRuns
	return isFewRuns || d.score < beyondDrift
}
