package health

import (
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/series"
)

const (
	// shortestRest is the length from which a pause is taken for a machine that stands still, and not for a hiccup.
	shortestRest = 10 * time.Minute
	// The way in which a record reports is decided anew after every few of its first values.
	verdictEvery, lastVerdictAt = 8, 128
)

// rhythm is what a Timeline knows of when a record reports. [series.Pace] tells from the first values
// whether that is at a steady pace or on change. Only a steady record can be silent for too long, and only the
// other kind has changes worth telling. Its rests take days to learn, so this is a stored format.
type rhythm struct {
	// Period is the usual time between values, and UsualLimit the longest silence that their spread allows.
	// Both are zero unless the record is steady.
	Period     time.Duration `json:"period_ns"`
	UsualLimit time.Duration `json:"limit_ns"`
	// Run is how long it has flowed since its last rest, and Rests how many of those it has made.
	Run   time.Duration `json:"run_ns"`
	Rests int           `json:"rests,omitempty"`
	// IsKnownToRest is set if something else shows that it does: its start, its count, or its last value before a rest.
	IsKnownToRest bool `json:"known_to_rest,omitempty"`
	// Wavers is set once a value has repeated, or a number has turned round. A level or a count that is
	// reported as it changes does neither while its machine works, and then stops without a sign.
	Wavers bool `json:"wavers,omitempty"`
	// NormalPause is the longest pause that is taken to be normal, and LastOutage the last that was a fault.
	NormalPause time.Duration `json:"pause_ns,omitempty"`
	LastOutage  time.Duration `json:"outage_ns,omitempty"`

	values int
	// pace is dropped once it has given its last verdict, so that a record costs little memory.
	pace *series.Pace
	// earlyPause is the longest pause before the record was known to be steady.
	earlyPause time.Duration
	// mayBeNudged is set while a steady pace may be no more than a setting that was turned in a few quick steps.
	mayBeNudged bool
	// isRising has the direction in which each number last went.
	isRising map[string]bool
}

func (r *rhythm) isSteady() bool { return r.Period > 0 }

// givesReadings reports whether the record's values are a sensor's readings, and so no changes worth telling.
func (r *rhythm) givesReadings() bool { return r.isSteady() && !r.mayBeNudged }

func (r *rhythm) reportsOnChange() bool { return r.values >= verdictEvery && !r.isSteady() }

// add takes a value, and the value and the silence before it. wasFault says whether that silence was one.
func (r *rhythm) add(at time.Time, value, before []byte, pause time.Duration, wasFault bool) {
	if !r.isSteady() {
		r.earlyPause = max(r.earlyPause, pause)
	}
	if r.values > 0 || r.isSteady() {
		r.addPause(pause, wasFault)
	}
	r.values++
	if r.values > lastVerdictAt {
		r.pace = nil
		r.isRising = nil
		return
	}
	if r.pace == nil {
		r.pace = &series.Pace{}
		r.isRising = map[string]bool{}
	} else if !r.Wavers {
		r.Wavers = r.turnsOrRepeats(at, value, before)
	}
	r.pace.Add(series.At(at), string(value))
	if r.values%verdictEvery == 0 {
		r.takeVerdict()
	}
}

func (r *rhythm) turnsOrRepeats(at time.Time, value, before []byte) bool {
	changes := changesBetween(before, value, at)
	for _, c := range changes {
		isRising := gjson.ParseBytes(c.To).Num > gjson.ParseBytes(c.From).Num
		if wasRising, isKnown := r.isRising[c.Path]; isKnown && wasRising != isRising {
			return true
		}
		r.isRising[c.Path] = isRising
	}
	return len(changes) == 0
}

func (r *rhythm) takeVerdict() {
	r.mayBeNudged = r.values < ValuesToBeSure && !r.givesReadings() && r.pace.IsNudged(series.Forever)
	switch r.pace.Reporting() {
	case series.Undecided:
	case series.OnChange:
		r.Period = 0
		r.UsualLimit = 0
	case series.Steady:
		r.Period = r.pace.Period().Duration()
		r.UsualLimit = r.pace.MaxSilence().Duration()
	}
	if r.isRest(r.earlyPause) {
		r.IsKnownToRest = true
		r.Run = 0
		r.NormalPause = 0
		r.earlyPause = 0
	}
}

func (r *rhythm) addPause(pause time.Duration, wasFault bool) {
	// One outage must not make the next look normal. But a pause that recurs is the record's habit.
	isSecondRest := r.isRest(min(pause, r.LastOutage)) && r.Run < longestRun
	switch {
	case wasFault && !isSecondRest:
		r.NormalPause = max(r.NormalPause, min(pause, r.LastOutage))
		r.LastOutage = pause
	case r.isRest(pause):
		r.Run = 0
		r.Rests++
	default:
		r.NormalPause = max(r.NormalPause, pause)
		r.Run += pause
	}
}

// addCount takes how many values the record has given in the instance's whole uptime. That shows
// at once what would take days to watch: whether it has flowed all the time, or has stood still for much of it.
func (r *rhythm) addCount(produced uint64, uptime time.Duration) {
	if !r.isSteady() || r.rests() > 0 || uptime <= 0 {
		return
	}
	share := float64(produced) * r.Period.Seconds() / uptime.Seconds()
	if share > 0.95 && share < 1.05 {
		r.Run = max(r.Run, uptime)
	}
	idle := time.Duration((1 - share) * float64(uptime))
	r.IsKnownToRest = share < 0.8 && r.isRest(idle)
}

func (r *rhythm) isRest(pause time.Duration) bool {
	return r.isSteady() && pause > max(r.UsualLimit, shortestRest)
}

// rests returns how many signs there are that the record stands still at times.
func (r *rhythm) rests() int {
	if r.IsKnownToRest {
		return r.Rests + 1
	}
	return r.Rests
}

// showsHabit reports whether the record is known to rest, or never to.
func (r *rhythm) showsHabit() bool { return r.rests() > 0 || r.Run >= longestRun }

// maxSilence is the longest silence that the record makes while it flows, or 0 if it has no steady pace.
func (r *rhythm) maxSilence() time.Duration {
	if !r.isSteady() {
		return 0
	}
	return max(r.UsualLimit, 3*r.NormalPause, confirmedSilence)
}

// hasUnexplainedPause reports whether a steady record has paused, and not often enough for that to be its habit.
func (r *rhythm) hasUnexplainedPause() bool {
	hadShortPause := r.isSteady() && r.NormalPause > max(r.UsualLimit, confirmedSilence)
	return r.Run < longestRun && (r.rests() == 1 || r.rests() == 0 && hadShortPause)
}
