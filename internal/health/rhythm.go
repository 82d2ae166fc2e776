package health

import (
	"time"

	"aimpipe/internal/series"
)

// rhythm is how a record reports when every one of its values is seen: at a steady pace, or on
// change. Only a steady record can be silent for too long, and only the other kind has changes worth telling.
type rhythm struct {
	values int
	// pace is dropped once it has given its last verdict, so that a record costs little memory.
	pace      *series.Pace
	reporting series.Reporting
	// period is the usual time between values, and usualLimit the longest silence that their spread allows.
	period, usualLimit time.Duration
	// flowed is the time over which it has been seen.
	flowed time.Duration
	// normalPause is the longest pause that is taken to be normal, and lastOutage the last that was not.
	normalPause, lastOutage time.Duration
}

// add takes a value, and the silence before it.
func (r *rhythm) add(at time.Time, value []byte, pause time.Duration) {
	const verdictEvery, lastVerdictAt = 8, 128 // values
	if limit := r.maxSilence(); limit > 0 && pause > limit {
		// One outage must not make the next look normal. But a pause that recurs is the record's habit.
		r.normalPause = max(r.normalPause, min(pause, r.lastOutage))
		r.lastOutage = pause
	} else if r.values > 0 {
		r.normalPause = max(r.normalPause, pause)
		r.flowed += pause
	}
	r.values++
	if r.values > lastVerdictAt {
		r.pace = nil
		return
	}
	if r.pace == nil {
		r.pace = &series.Pace{}
	}
	r.pace.Add(series.At(at), string(value))
	if r.values%verdictEvery == 0 {
		r.reporting = r.pace.Reporting()
		if r.reporting == series.Steady {
			r.period = r.pace.Period().Duration()
			r.usualLimit = r.pace.MaxSilence().Duration()
		}
	}
}

// maxSilence is the longest normal silence, or 0 if any is.
func (r *rhythm) maxSilence() time.Duration {
	if r.reporting != series.Steady || r.flowed < shortWait {
		return 0
	}
	return max(r.usualLimit, 3*r.normalPause, confirmedSilence)
}

// outageByRhythm judges a record of a Timeline that has neither an expectation nor timings.
func (a *assessment) outageByRhythm(r *recordEvidence) *outage {
	limit, silence := r.rhythm.maxSilence(), r.silence(a.now)
	if r.seesEveryValue() && limit > 0 && silence > limit {
		return outageOfPace(silence, r.rhythm.period)
	}
	if r.isEntryPoint() && r.newValues == 0 {
		q := a.addUnchecked(r, paceUnknown)
		q.isDecisive = r.origin == "link" && r.state.Produced >= busyLinkValues
	}
	return nil
}
