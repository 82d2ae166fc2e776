package health

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/health/expect"
	"aimpipe/internal/jsondiff"
	"aimpipe/internal/sample"
	"aimpipe/internal/timespec"
)

// A pump that stops can look just like a sensor that dies. This file tells them apart, for a
// steady record that has no "every", by all that the instance shows of it.

const (
	// shortestRun is how long a record must have flowed to be more than one burst.
	shortestRun = time.Minute
	// longestShift is the longest that a machine which is used every day works, or rests, at a stretch.
	longestShift = 25 * time.Hour
	// longestRun is how long any machine may work without a rest. Some stop only at the weekend.
	longestRun = 7 * 24 * time.Hour
	// longestHiccup is the pause that is allowed until a week has shown which ones a record makes.
	longestHiccup = 30 * time.Second

	whetherPausesNormal = "whether the pauses of %s are normal: set every or quiet in " + expect.Path
)

// addToRhythm takes a new value, before the record does.
func (j *Judge) addToRhythm(r *recordEvidence, event sample.Event) {
	pause := max(event.At.Sub(r.silentSince()), 0)
	if r.rhythm.isRest(pause) && r.cameToRest() {
		r.rhythm.IsKnownToRest = true
	}
	r.rhythm.add(event.At, event.Data, r.value, pause, pause > r.rhythm.maxSilence() && j.isMissed(r, event.At))
	if !bytes.Equal(r.value, event.Data) {
		r.previous = r.value
		r.changedAt = event.At
	}
}

// stoppedAt returns when a steady record's silence becomes longer than any that it makes while it flows. For another record it is zero.
func (r *recordEvidence) stoppedAt() time.Time {
	if !r.seesEveryValue() || !r.rhythm.isSteady() {
		return time.Time{}
	}
	return r.silentSince().Add(r.rhythm.maxSilence() + time.Nanosecond)
}

func (r *recordEvidence) hasStopped(now time.Time) bool { return hasCome(r.stoppedAt(), now) }

// hasCome reports whether a deadline has passed. A zero one never does.
func hasCome(deadline, now time.Time) bool { return !deadline.IsZero() && !deadline.After(now) }

// missedAt returns when the silence of a record that has stopped becomes a fault. It is zero for one that is taken to rest.
func (j *Judge) missedAt(r *recordEvidence) time.Time {
	run := r.rhythm.Run
	switch {
	case r.cameToRest() || run < shortestRun:
		return time.Time{}
	case run >= longestRun:
		return r.stoppedAt()
	case r.rhythm.rests() > 0:
		return time.Time{}
	}
	soon := timespec.Later(r.stoppedAt(), r.silentSince().Add(longestHiccup))
	switch {
	case j.mayBeSwitchedOff(r):
	case r.isGuarded() && r.rhythm.Wavers:
		return soon
	case run >= longestShift:
		return onWorkday(soon)
	}
	// Nothing tells it from a machine at the end of its shift, except that such a one starts again.
	return onWorkday(timespec.Later(soon, r.silentSince().Add(longestShift)))
}

func (j *Judge) isMissed(r *recordEvidence, now time.Time) bool {
	return r.hasStopped(now) && hasCome(j.missedAt(r), now)
}

// onWorkday moves a time in the weekend to its end. From Friday 06:00 to Monday 15:00 in UTC is the weekend in most zones.
func onWorkday(at time.Time) time.Time {
	const week = 7 * 24 * time.Hour
	// Truncate counts from the zero time, which is a Monday in UTC.
	monday := at.Add(66 * time.Hour).Truncate(week)
	return timespec.Later(at, monday.Add(15*time.Hour))
}

// isGuarded reports whether an expectation is about the record's own values. While none come, that guards nothing.
func (r *recordEvidence) isGuarded() bool {
	return r.varies != nil || slices.ContainsFunc(r.conditions, func(c *condition) bool { return !c.rule.IsJoint() })
}

// cameToRest reports whether the latest change says that the machine has stopped: a field has gone to zero or false.
func (r *recordEvidence) cameToRest() bool {
	if r.lastValueAt.Sub(r.changedAt) > r.rhythm.UsualLimit {
		return false // it goes on reporting while the machine stands
	}
	return slices.ContainsFunc(changesBetween(r.previous, r.value, r.valueAt), func(c jsondiff.Change) bool {
		to := gjson.ParseBytes(c.To)
		return len(c.From) > 0 && (to.Type == gjson.False || to.Type == gjson.Number && to.Num == 0)
	})
}

// mayBeSwitchedOff reports whether a record beside this one, as pump.state is beside pump.flow, has changed or come to rest since it stopped.
func (j *Judge) mayBeSwitchedOff(r *recordEvidence) bool {
	machine := func(key string) string { return key[:strings.LastIndex(key, ".")+1] }
	lastValues := r.silentSince().Add(-2*r.rhythm.Period - time.Second)
	return slices.ContainsFunc(j.records, func(other *recordEvidence) bool {
		isBeside := other != r && machine(other.key) == machine(r.key)
		return isBeside && other.lastValueAt.After(lastValues) && (!other.rhythm.isSteady() || other.cameToRest())
	})
}

// outageByRhythm judges a record of a Timeline that has neither an expectation nor timings that tell.
func (a *assessment) outageByRhythm(r *recordEvidence) *outage {
	mayBeDead := r.hasStopped(a.now) && r.rhythm.rests() == 0 && !r.cameToRest()
	pace := r.state.Pace
	isOverdueByCounters := !r.isFollowed && pace.Flowed >= settledPace && pace.period() > 0 && r.silence(a.now) >= pace.maxSilence()
	switch {
	case a.judge.isMissed(r, a.now) || mayBeDead && a.allLinksStoppedWith(r):
		found := outageOfPace(r.silence(a.now), r.rhythm.Period)
		found.limit += " (if it may rest, set quiet)"
		return found
	case mayBeDead || isOverdueByCounters:
		a.addUnknown(r, whetherPausesNormal)
	case r.rhythm.hasUnexplainedPause():
		a.addUnchecked(r, whetherPausesNormal)
	case r.isEntryPoint() && r.newValues == 0:
		q := a.addUnchecked(r, paceUnknown)
		q.isDecisive = r.origin == "link" && r.state.Produced >= busyLinkValues
	}
	return nil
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
		isSteady := r.rhythm.isSteady()
		mayStillReceive := isSteady && !r.hasStopped(a.now) || !isSteady && r.lastValueAt.After(link.lastValueAt.Add(link.rhythm.UsualLimit))
		if mayStillReceive {
			return false
		}
		if isSteady && r.rhythm.Run >= shortWait && r.rhythm.rests() == 0 && !r.cameToRest() {
			stopped++
		}
	}
	return stopped > 1
}

// askAboutPastRests keeps a span of the past from being OK if a record stood still in it, and has not
// shown that to be its habit. No fault was raised at the time, but it may have been an outage.
func (a *assessment) askAboutPastRests() {
	for _, r := range a.judge.records {
		wasUnusual := r.rhythm.Rests > r.earlierRests && (r.rhythm.rests() == 1 || r.rhythm.Run >= longestRun)
		if !wasUnusual || r.hasEvery() || r.isQuiet() || r.inputKeys != nil {
			continue
		}
		a.questions = slices.DeleteFunc(a.questions, func(q *openQuestion) bool { return q.record == r && q.format == whetherPausesNormal })
		a.addUnknown(r, whetherPausesNormal)
	}
}
