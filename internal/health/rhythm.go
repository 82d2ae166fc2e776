package health

import (
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/health/expect"
	"aimpipe/internal/series"
)

const (
	// shortestRest is the length from which a pause is taken for a machine that stands still, and not for a hiccup.
	shortestRest = 10 * time.Minute
	// longestRun is how long a machine may work without a rest. Some stop only at the weekend.
	longestRun = 7 * 24 * time.Hour

	whetherPausesNormal = "whether the pauses of %s are normal: set every or quiet in " + expect.Path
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
	// firstWait is the silence before the first value, and flowed the time over which it has been seen since.
	firstWait, flowed time.Duration
	habit             habit
	// previous is the value before the record's latest.
	previous []byte
}

// habit is what a record's pauses have shown. That takes days to learn, so it is a stored format.
//
// A pump that stops looks just like a sensor that dies. So a steady record is missed only once it has
// flowed for longer than any machine works at a stretch.
type habit struct {
	// Run is how long it has flowed since its last rest, and Rests how many of those it has made.
	Run   time.Duration `json:"run_ns"`
	Rests int           `json:"rests,omitempty"`
	// NormalPause is the longest pause that is taken to be normal, and LastOutage the last that was a fault.
	NormalPause time.Duration `json:"pause_ns,omitempty"`
	LastOutage  time.Duration `json:"outage_ns,omitempty"`
}

func (h habit) neverRests() bool { return h.Run >= longestRun }

// add takes a value, and the silence before it.
func (r *rhythm) add(at time.Time, value []byte, pause time.Duration) {
	const verdictEvery, lastVerdictAt = 8, 128 // values
	if r.values == 0 {
		r.firstWait = pause
	} else {
		r.addPause(pause)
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

func (r *rhythm) addPause(pause time.Duration) {
	h := &r.habit
	limit := r.maxSilence()
	switch {
	case limit > 0 && pause > limit && h.neverRests():
		// One outage must not make the next look normal. But a pause that recurs is the record's habit.
		h.NormalPause = max(h.NormalPause, min(pause, h.LastOutage))
		h.LastOutage = pause
	case r.isRest(pause):
		h.Run = 0
		h.Rests++
	default:
		h.NormalPause = max(h.NormalPause, pause)
		h.Run += pause
		r.flowed += pause
	}
}

func (r *rhythm) isRest(pause time.Duration) bool {
	return r.reporting == series.Steady && pause > max(r.usualLimit, shortestRest)
}

// rests returns how often the record has stood still and then gone on. Having been seen to start counts as once.
func (r *rhythm) rests() int {
	if r.isRest(r.firstWait) {
		return r.habit.Rests + 1
	}
	return r.habit.Rests
}

// maxSilence is the longest silence that the record makes while it flows, or 0 if it has no steady pace.
func (r *rhythm) maxSilence() time.Duration {
	if r.reporting != series.Steady || r.flowed < shortWait {
		return 0
	}
	return max(r.usualLimit, 3*r.habit.NormalPause, confirmedSilence)
}

// cameToRest reports whether the latest value says that the machine has stopped: a field has just gone to zero or false.
func (r *recordEvidence) cameToRest() bool {
	changes := changesBetween("", gjson.ParseBytes(r.rhythm.previous), gjson.ParseBytes(r.value))
	return slices.ContainsFunc(changes, func(c change) bool {
		return c.from.Exists() && (c.to.Type == gjson.False || c.to.Type == gjson.Number && c.to.Num == 0)
	})
}

// hasStopped reports whether a steady record has been silent for longer than it is while it flows.
func (r *recordEvidence) hasStopped(now time.Time) bool {
	limit := r.rhythm.maxSilence()
	return r.seesEveryValue() && limit > 0 && r.silence(now) > limit
}

// outageByRhythm judges a record of a Timeline that has neither an expectation nor timings that tell.
func (a *assessment) outageByRhythm(r *recordEvidence) *outage {
	hasStopped := r.hasStopped(a.now)
	neverRests, rests := r.rhythm.habit.neverRests(), r.rhythm.rests()
	switch {
	case hasStopped && (neverRests || rests == 0 && a.allLinksStoppedWith(r)):
		return outageOfPace(r.silence(a.now), r.rhythm.period)
	case hasStopped && rests == 0:
		a.addUnknown(r, whetherPausesNormal)
	case !neverRests && r.rhythm.hasUnexplainedPause():
		a.addUnchecked(r, whetherPausesNormal)
	case r.isEntryPoint() && r.newValues == 0:
		q := a.addUnchecked(r, paceUnknown)
		q.isDecisive = r.origin == "link" && r.state.Produced >= busyLinkValues
	}
	return nil
}

// hasUnexplainedPause reports whether a steady record has paused, and not often enough for that to be its habit.
func (r *rhythm) hasUnexplainedPause() bool {
	hadShortPause := r.maxSilence() > 0 && r.habit.NormalPause > max(r.usualLimit, confirmedSilence)
	return r.rests() == 1 || r.rests() == 0 && hadShortPause
}

// allLinksStoppedWith reports whether a link that has stopped is one of several which have never rested, and
// nothing comes over their protocol any more. That is how a lost broker shows, and one machine's rest does not.
func (a *assessment) allLinksStoppedWith(link *recordEvidence) bool {
	if link.origin != "link" {
		return false
	}
	stopped := 0
	for _, r := range a.judge.records {
		if r.origin != "link" || r.protocol() != link.protocol() || r.newValues == 0 {
			continue
		}
		isSteady := r.rhythm.maxSilence() > 0
		mayStillReceive := isSteady && !r.hasStopped(a.now) || !isSteady && r.lastValueAt.After(link.lastValueAt.Add(link.rhythm.usualLimit))
		if mayStillReceive {
			return false
		}
		if isSteady && r.rhythm.rests() == 0 && !r.cameToRest() {
			stopped++
		}
	}
	return stopped > 1
}

// askAboutPastRests keeps a span of the past from being OK if a record stood still in it, and has not
// shown that to be its habit. No fault was raised at the time, but it may have been an outage.
func (a *assessment) askAboutPastRests() {
	for _, r := range a.judge.records {
		h := r.rhythm.habit
		wasUnusual := h.Rests > 0 && (r.rhythm.rests() == 1 || h.neverRests())
		if !wasUnusual || r.hasEvery() || r.isQuiet() || r.inputKeys != nil {
			continue
		}
		a.questions = slices.DeleteFunc(a.questions, func(q *openQuestion) bool { return q.record == r && q.format == whetherPausesNormal })
		a.addUnknown(r, whetherPausesNormal)
	}
}
