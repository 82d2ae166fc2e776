package health

import "time"

const (
	// A pace is known from minPaceValues that came over minPaceSpan or more.
	minPaceValues = 5
	minPaceSpan   = 500 * time.Millisecond
	// networkPause is the pause that any record may make on a busy network.
	networkPause = 750 * time.Millisecond
	// maxPaceValues is how many values the pace rests on at most, so that it follows a change.
	maxPaceValues = 1000
	// After pauseFadesAfter observations in a row with values, an earlier pause is taken for an outage, and fades.
	pauseFadesAfter = 30
)

// countedPace is how often a record gives values when it is well. AimDB times neither an inbound link nor the
// application's own writes, so it is learnt from counts that are taken now and then, also by separate runs of check.
// Where each value is seen with its time, series.Pace tells more (rhythm.go).
type countedPace struct {
	// Values came in the time Flowed.
	Values uint64        `json:"values"`
	Flowed time.Duration `json:"flowed_ns"`
	// Pause is the longest silence that was no outage.
	Pause time.Duration `json:"pause_ns,omitempty"`
	// Resolution is the shortest time between two observations, well above Pause, in which values came.
	// The observations cannot rule out pauses that are shorter than it.
	Resolution time.Duration `json:"span_ns,omitempty"`
	// HadOutage is set from the first outage on, and SinceOutage is how long values have flowed since the last.
	HadOutage bool `json:"lapsed,omitempty"`
	// Streak counts the observations in a row that found values.
	Streak      int           `json:"streak,omitempty"`
	SinceOutage time.Duration `json:"run_ns,omitempty"`
}

// period is the mean time between values, or 0 if too few have been seen.
func (p countedPace) period() time.Duration {
	if p.Values < minPaceValues || p.Flowed < minPaceSpan {
		return 0
	}
	return p.Flowed / time.Duration(p.Values)
}

// maxSilence is the longest silence that is normal. It means nothing until the period is known.
func (p countedPace) maxSilence() time.Duration {
	return max(5*p.period(), 3*p.Pause, p.Resolution*9/10, networkPause)
}

// learn takes a silence, and the interval with values that ended it.
func (p *countedPace) learn(silence, interval time.Duration, values uint64) {
	period, maxSilence := p.period(), p.maxSilence()
	wasOverdue := period > 0 && silence >= maxSilence
	flowedWellBefore := !p.HadOutage || p.Streak > 1 || p.SinceOutage > 5*maxSilence
	if wasOverdue && flowedWellBefore {
		// The silence was an outage. Learning from it would make the next one look normal.
		p.HadOutage = true
		p.Streak = 1
		p.SinceOutage = 0
		return
	}
	if wasOverdue {
		// It hardly flowed between two long silences, so it comes in bursts or has slowed down. Start again.
		*p = countedPace{}
	} else if period > 0 && interval > maxSilence && 2*float64(values)*float64(period) < float64(interval) {
		return // under half of the usual values came, so it was out for much of the interval
	}
	if silence >= networkPause {
		p.Streak = 0
	}
	if p.Streak > pauseFadesAfter {
		p.Pause /= 2
	}
	p.addPause(silence)
	if interval > 2*p.Pause && (p.Resolution == 0 || interval < p.Resolution) {
		p.Resolution = interval
	}
	p.Streak++
	p.Values += values
	p.Flowed += silence + interval
	p.SinceOutage += silence + interval
	if p.Values > maxPaceValues {
		p.Flowed = time.Duration(float64(p.Flowed) * maxPaceValues / float64(p.Values))
		p.Values = maxPaceValues
	}
}

func (p *countedPace) addPause(silence time.Duration) {
	p.Pause = max(p.Pause, silence)
	if p.Resolution <= 2*p.Pause {
		p.Resolution = 0
	}
}
