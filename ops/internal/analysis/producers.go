package analysis

import (
	"fmt"
	"math"
	"time"

	"aimpipe/aimx"
)

const (
	// knownPeriod is how many intervals make a source's period known.
	knownPeriod = 4
	// jitter is the pause that any task may make on a busy machine.
	jitter = 250 * time.Millisecond
	// barrenInputs is how many inputs a transform may get before having given nothing is worth a remark.
	barrenInputs = 20
	// dueOutputs is how many outputs a transform must owe, at its own past ratio, to count as silent.
	dueOutputs = 4
)

// patience is how long a stage may be silent before that is out of character.
func patience(s aimx.Stage) time.Duration {
	usual, longest := time.Duration(s.AvgNs), time.Duration(s.MaxNs)
	if s.Calls < 30 && longest > 2*usual {
		return max(3*longest, jitter) // a few irregular intervals say little about the next
	}
	return max(3*usual, longest*3/2, jitter)
}

// sourceLapse judges a source by its own timings, and reports false if it has too few.
func (r *report) sourceLapse(f *feed) (found *lapse, judged bool) {
	counters := r.flowOf[f.record.Key]
	if counters == nil {
		return nil, false
	}
	// The stage's own count is used, since a client's write also adds to the record's.
	source, _ := counters.timing("source", 0)
	if source.Calls == 0 || source.calls > 0 {
		return nil, source.calls > 0
	}
	period, wait, silence := time.Duration(source.AvgNs), patience(source.Stage), max(r.atLeast, f.Silence())
	switch idle := r.age - time.Duration(source.TotalNs); {
	case silence < wait:
		r.needs(f.record.Key, sourceTooSlow, wait)
		if idle > 2*wait {
			r.remark(quietSource, f.record.Key, fmt.Sprintf("period %s, timed for %s less than others", short(period), short(idle)))
		}
		return nil, true
	case source.Calls < knownPeriod || time.Duration(source.TotalNs) < jitter: // one burst is no period
		return nil, false
	}
	return &lapse{kind: "stopped_source", severity: critical, silence: silence, period: period, against: "a period of " + short(period)}, true
}

func (r *report) checkTransform(f *flow) {
	inputs := f.node.Inputs()
	if len(inputs) == 0 || f.produced > 0 || r.explained[f.Key] || r.byKey[f.Key].quiet() {
		return
	}
	// A join may wait for all its inputs, so the one with the fewest values sets what is due.
	var slowest *flow
	fresh := int64(math.MaxInt64)
	for _, key := range inputs {
		input := r.flowOf[key]
		if input == nil {
			return
		}
		if fresh = min(fresh, input.produced); slowest == nil || input.Counters.Produced < slowest.Counters.Produced {
			slowest = input
		}
	}
	got, gave := slowest.Counters.Produced, f.Counters.Produced
	name, starved := "the transform", r.starved(f.Key)
	if stage, ok := f.timing("transform", 0); ok {
		name = stageLabel(stage.Stage)
	}
	switch {
	case gave == 0 && got >= barrenInputs:
		r.remark(quietTransform, f.Key, fmt.Sprintf("0 out for %d in", got)) // as an alarm that has never had cause
	case gave == 0 || fresh == 0:
	case float64(fresh)*float64(gave) >= dueOutputs*float64(got):
		r.cause(newFinding(warning, "silent_transform", f.Key, r.perSecond(fresh),
			"%s gave nothing for %d new values of %s, after %d for %d before%s: check its logic against the latest input",
			name, fresh, slowest.Key, gave, got-uint64(slowest.produced), starving(starved)), append(starved, f.Key))
	default:
		r.remark(quietTransform, f.Key, fmt.Sprintf("%d out for %d in", gave, got))
	}
}

func stageLabel(s aimx.Stage) string {
	if s.Name == "" {
		return fmt.Sprintf("%s[%d]", s.Type, s.Index)
	}
	return s.Type + " " + s.Name
}
