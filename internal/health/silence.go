package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/timespec"
)

const (
	// confirmedSilence is the shortest silence that is a fault by a record's own pace alone.
	confirmedSilence = 3 * time.Second
	// A pace seen for less than settledPace counts only if the record's count since the start agrees.
	settledPace = time.Minute
	// minLifetimeValues since the start give a pace of their own, where the time of the last is known.
	minLifetimeValues = 50
	// A silent link of no known pace is suspect if it has delivered busyLinkValues, or has been silent
	// for overdueIntervals of its average intervals since the start.
	busyLinkValues   = 20
	overdueIntervals = 5

	whetherKeepsEvery = "whether %s keeps its every"
	paceUnknown       = whetherStopped + ": nothing came; set every or quiet in " + expect.Path
)

// outage is a silence that is too long.
type outage struct {
	kind     string
	severity Severity
	// period is the record's usual time between values.
	length, period time.Duration
	// limit words what the silence was measured against, and rule is the expectation that sets it, if one does.
	limit string
	rule  *expect.Rule
	// isOver is set if values have come since.
	isOver bool
}

// outageOf judges a record's silence by its expectations, else by its source's timings, else by its own pace.
func (a *assessment) outageOf(r *recordEvidence) *outage {
	if r.isQuiet() {
		return nil
	}
	if r.hasEvery() {
		return a.outageByExpectations(r)
	}
	found, judged := a.outageBySourceTimings(r)
	if judged {
		return found
	}
	hasOwnPace := r.isEntryPoint() || r.isWrittenByApplication() && r.entry.Buffer != aimx.Mailbox
	switch {
	case !a.judge.options.IsOneLook && (hasOwnPace || r.origin == ""): // without a graph, any record may be an entry point
		return a.outageByRhythm(r)
	case !hasOwnPace:
		return nil
	case r.hasStopped(a.now) && r.rhythm.Run >= minPaceSpan:
		return outageOfPace(r.silence(a.now), r.rhythm.Period)
	}
	return a.outageByPace(r)
}

func (a *assessment) outageByExpectations(r *recordEvidence) (worst *outage) {
	for _, rule := range r.rules {
		if rule.Every == 0 {
			continue
		}
		found := a.checkEvery(r, rule)
		if found != nil && (worst == nil || found.severity > worst.severity) {
			worst = found
		}
	}
	return worst
}

func (a *assessment) checkEvery(r *recordEvidence, rule *expect.Rule) *outage {
	every, silence := rule.Every, r.silence(a.now)
	if r.canDetectSilence() && r.longestSilence(a.now) > every {
		found := &outage{kind: SilentRecord, severity: severityOf(rule), rule: rule, length: silence,
			period: cmp.Or(r.state.Pace.period(), every), limit: fmt.Sprintf("every = %s (%s)", every, rule.Place)}
		if silence <= every {
			found.length = r.longestPause
			found.isOver = true
		}
		return found
	}
	heard := timespec.Later(r.state.Heard, r.lastValueAt)
	heardLately := !heard.IsZero() && a.now.Sub(heard) <= every
	isFlowing := r.newValues > 0 && (a.judge.options.ListingOnly || silence == 0)
	// A Timeline will see the silence if it grows too long, so until then there is nothing to ask.
	if heardLately || isFlowing || a.judge.goesOn && r.canDetectSilence() {
		// One value shows that the record lives, and only a second that it keeps the time.
		if r.newValues < 2 && every <= shortWait {
			a.waitLonger(r, 2*every)
		}
		return nil
	}
	if r.canDetectSilence() {
		q := a.addUnknown(r, whetherKeepsEvery)
		q.needed = every + time.Millisecond
		q.extraWait = q.needed - silence
		return nil
	}
	q := a.addUnknown(r, whetherKeepsEvery+": "+a.judge.whyUnseen(r))
	if r.isFollowed {
		q.extraWait = a.remainingOf(every) // silence would prove nothing, but a value would
	}
	return nil
}

// outageByPace judges a record that has neither an expectation nor timings by the pace that was learnt.
func (a *assessment) outageByPace(r *recordEvidence) *outage {
	if !r.canDetectSilence() {
		if r.newValues == 0 && r.isEntryPoint() {
			a.addUnchecked(r, whetherStopped+": "+a.judge.whyUnseen(r))
		}
		return nil
	}
	period, maxSilence := a.paceOf(r)
	if period == 0 {
		if r.newValues == 0 {
			a.askAboutUnknownPace(r)
		}
		return nil
	}
	silence := r.silence(a.now)
	if silence >= maxSilence {
		a.confirmWait = max(a.confirmWait, confirmedSilence-silence)
		return outageOfPace(silence, period)
	}
	if r.newValues > 0 && silence < 2*period {
		return nil
	}
	q := a.needsLonger(r, whetherStopped, maxSilence)
	if r.newValues == 0 && maxSilence-silence <= shortWait {
		q.extraWait = maxSilence - silence // the silence may have begun before this observation, or a moment into it
	}
	return nil
}

func outageOfPace(silence, period time.Duration) *outage {
	return &outage{kind: SilentRecord, severity: Warning, length: silence, period: period, limit: "its earlier pace of one every " + roughly(period)}
}

// askAboutUnknownPace is for a record that gave nothing, and of which nothing says how often it should.
func (a *assessment) askAboutUnknownPace(r *recordEvidence) {
	if !r.isEntryPoint() {
		return
	}
	q := a.addUnchecked(r, paceUnknown)
	mayOnlyBeSlow := !r.hasCounters()
	if r.origin == "link" {
		// The count since the start proves nothing, but it can make the silence suspect.
		q.detail = r.address()
		q.isDecisive = r.state.Produced >= busyLinkValues || a.isOverdueByLifetime(r)
		hasNoPast := !r.hasCounters() && !r.hasLastUpdate() && r.rules == nil
		mayOnlyBeSlow = hasNoPast || q.isDecisive && !a.isOverdueByLifetime(r)
	}
	if mayOnlyBeSlow {
		q.extraWait = a.remainingOf(shortWait)
	}
}

// paceOf returns a record's usual time between values and the longest normal silence, or zeros if they are unknown.
func (a *assessment) paceOf(r *recordEvidence) (period, maxSilence time.Duration) {
	pace, lifetime := r.state.Pace, a.lifetimePeriod(r)
	// A few short observations may have met one burst of a record that is mostly idle.
	if pace.period() > 0 && (pace.Flowed >= settledPace || lifetime <= 4*pace.period()) {
		return pace.period(), pace.maxSilence()
	}
	produced := r.state.Produced
	if r.isEntryPoint() && r.hasLastUpdate() && produced >= minLifetimeValues && lifetime*time.Duration(produced) >= confirmedSilence {
		return lifetime, max(20*lifetime, 3*pace.Pause, confirmedSilence)
	}
	return 0, 0
}

// lifetimePeriod is the mean time between a record's values from the start to its last, or 0 if that is unknown.
func (a *assessment) lifetimePeriod(r *recordEvidence) time.Duration {
	flowed := a.window.uptime - r.silence(a.now)
	if r.hasLastUpdate() {
		flowed = r.lifetime()
	}
	if r.state.Produced == 0 || flowed <= 0 {
		return 0
	}
	return flowed / time.Duration(r.state.Produced)
}

func (a *assessment) isOverdueByLifetime(r *recordEvidence) bool {
	period := a.lifetimePeriod(r)
	return period > 0 && r.state.Produced >= overdueIntervals && r.silence(a.now) >= overdueIntervals*period
}

// addSilence reports an outage at the record where the values stop, which may be upstream of the late one.
func (a *assessment) addSilence(late *recordEvidence, o *outage) {
	root := late
	for a.causes[root.key] == nil {
		input := a.silentInput(root, o)
		if input == nil {
			break
		}
		root = input
		a.atFault[silenceOf(root.key)] = true
	}
	if earlier := a.causes[root.key]; earlier != nil {
		a.causes[late.key] = earlier
		earlier.isWanted = earlier.isWanted || late.isWanted
		return
	}
	length := roughly(o.length)
	if a.judge.continuous {
		length += " or more" // The event keeps these words while the silence goes on.
	}
	what := fmt.Sprintf("gave nothing in %s against %s", length, o.limit)
	if o.isOver {
		what = fmt.Sprintf("paused for %s against %s", roughly(o.length), o.limit)
	} else if root != late {
		what += " for " + late.key
	}
	found := newFinding(o.severity, o.kind, root.key, late.silentSince(), "%s %s%s", producerLabel(root), what, whichStarves(a.starvedBy(root)))
	found.rule = o.rule
	found.weight = 1 / max(o.period, time.Nanosecond).Seconds()
	switch {
	case root.origin == "link":
		a.silentLinks = append(a.silentLinks, found)
	case root.origin == "source":
		found.Message += ": check whether its task ended or blocks"
	case root.inputKeys != nil:
		found.Message += ": check its logic against the latest input"
	default:
		found.Message += ": check what writes it"
	}
	a.addRootCause(found, append(a.downstream(root, everyRecord), root.key))
}

// silentInput returns an input that explains a transform's outage, or nil.
func (a *assessment) silentInput(transform *recordEvidence, o *outage) *recordEvidence {
	// An input explains it if it has been silent for half as long. Under a Timeline that would come true
	// at some moment of a long outage, so there it must have been true when the outage became one.
	enough := o.length / 2
	if a.judge.continuous && o.rule != nil {
		enough = o.length - o.rule.Every/2
	}
	silent := slices.DeleteFunc(a.judge.inputsOf(transform), func(input *recordEvidence) bool {
		silence := input.silence(a.now)
		if o.isOver {
			silence = input.longestPause
		}
		return !input.canDetectSilence() || silence < enough
	})
	if len(silent) == 0 {
		return nil
	}
	// Of a join's inputs, one that is quiet by nature is the last to suspect.
	for _, input := range silent {
		if !input.isQuiet() {
			return input
		}
	}
	return silent[0]
}
