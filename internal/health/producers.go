package health

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"aimpipe/aimx"
)

const (
	// minIntervals is how many timed intervals make a source's period known.
	minIntervals = 4
	// schedulingPause is the pause that any task may make on a busy machine.
	schedulingPause = 250 * time.Millisecond
	// remarkAfterInputs is how many inputs a transform may get before having given nothing is worth a remark.
	remarkAfterInputs = 20
	// minMissingOutputs is how many outputs a transform must be short of, at its past ratio, to count as silent.
	minMissingOutputs = 4
)

// maxStageIdle is how long a stage may make no call, going by its timings so far.
func maxStageIdle(stage aimx.Stage) time.Duration {
	const fewCalls = 30
	usual, longest := time.Duration(stage.AvgNs), time.Duration(stage.MaxNs)
	if stage.Calls < fewCalls && longest > 2*usual {
		return max(3*longest, schedulingPause) // a few irregular intervals say little about the next
	}
	return max(3*usual, longest*3/2, schedulingPause)
}

// outageBySourceTimings judges a source by the instance's own timings of it. It reports false if there are too few.
func (a *assessment) outageBySourceTimings(r *recordEvidence) (found *outage, judged bool) {
	f := a.window.byKey[r.key]
	if f == nil {
		return nil, false
	}
	// The stage's own count is used, since a client's write also adds to the record's.
	source, _ := f.timing("source", 0)
	if source.calls > 0 || a.hasResumed(r) {
		return nil, true
	}
	if source.total.Calls == 0 || !a.judge.options.IsOneLook && r.mayRest(source.total) {
		return nil, false
	}
	period, timedFor := time.Duration(source.total.AvgNs), time.Duration(source.total.TotalNs)
	maxSilence := maxStageIdle(source.total)
	silence := max(a.window.minLength, r.silence(a.now))
	if silence < maxSilence {
		a.needsLonger(r, whetherStopped, maxSilence)
		untimed := a.window.uptime - timedFor
		if untimed > 2*maxSilence {
			a.addRemark(quietSource, r, fmt.Sprintf("period %s, timed for %s less than others", roughly(period), roughly(untimed)))
		}
		return nil, true
	}
	if source.total.Calls < minIntervals || timedFor < schedulingPause {
		return nil, false // one burst of values gives no period
	}
	if !a.judge.options.IsOneLook && r.cameToRest() {
		return nil, false
	}
	return &outage{kind: StoppedSource, severity: Critical, length: silence, period: period, limit: "a period of " + roughly(period)}, true
}

// mayRest reports whether a source has shown that it stands still at times. Its timings then set no limit that
// would hold for weeks, since sooner or later it rests for longer than ever before.
func (r *recordEvidence) mayRest(source aimx.Stage) bool {
	usual, longest := time.Duration(source.AvgNs), time.Duration(source.MaxNs)
	hasRested := longest > max(2*usual, shortestRest) || r.rhythm.rests() > 0
	return hasRested || r.rhythm.reportsOnChange() && longest > 2*usual
}

// hasResumed reports whether a record's own producer has given a value since the latest listing.
func (a *assessment) hasResumed(r *recordEvidence) bool {
	return !r.entry.Writable && r.lastValueAt.After(a.judge.latest.Got)
}

// checkTransform judges a transform that gave nothing, by how many outputs it used to give for an input.
func (a *assessment) checkTransform(f *flow) {
	if len(f.record.inputKeys) == 0 || f.produced > 0 || a.hasResumed(f.record) || a.explained[f.key] || f.record.isQuiet() {
		return
	}
	// A join may wait for all its inputs, so the one with the fewest values sets what is due.
	var slowest *flow
	newInputs := int64(math.MaxInt64)
	for _, key := range f.record.inputKeys {
		input := a.window.byKey[key]
		if input == nil {
			return
		}
		newInputs = min(newInputs, input.produced)
		if slowest == nil || input.total.Produced < slowest.total.Produced {
			slowest = input
		}
	}
	inputs, outputs := slowest.total.Produced, f.total.Produced
	if outputs == 0 && inputs >= remarkAfterInputs {
		a.addRemark(quietTransform, f.record, fmt.Sprintf("0 out for %d in", inputs)) // it may be an alarm that has never had cause
		return
	}
	if outputs == 0 || newInputs == 0 {
		return
	}
	// Among the many windows of a Timeline, a filter that works is bound to pass nothing in some.
	isFilter := float64(outputs) < 0.9*float64(inputs-uint64(slowest.produced))
	if float64(newInputs)*float64(outputs) < minMissingOutputs*float64(inputs) || isFilter && !a.judge.options.IsOneLook {
		a.addRemark(quietTransform, f.record, fmt.Sprintf("%d out for %d in", outputs, inputs))
		return
	}
	starved := a.starvedBy(f.record)
	found := newFinding(Warning, SilentTransform, f.key, a.window.start,
		"%s gave nothing for %d new values of %s, after %d for %d before%s: check its logic against the latest input",
		producerLabel(f.record), newInputs, slowest.key, outputs, inputs-uint64(slowest.produced), whichStarves(starved))
	found.weight = a.window.perSecond(newInputs)
	a.addRootCause(found, append(starved, f.key))
}

// producerLabel names what gives a record its values.
func producerLabel(r *recordEvidence) string {
	kind := "record"
	switch r.origin {
	case "link":
		return "the link from " + cmp.Or(r.address(), "outside")
	case "source":
		kind = "source"
	case "transform", "transform_join":
		kind = "transform"
	}
	stage, isTimed := findStage(r.entry.Stages(), kind, 0)
	if isTimed {
		return stageLabel(stage)
	}
	return "the " + kind
}

func stageLabel(stage aimx.Stage) string {
	if stage.Name == "" {
		return fmt.Sprintf("%s[%d]", stage.Type, stage.Index)
	}
	return stage.Type + " " + stage.Name
}
