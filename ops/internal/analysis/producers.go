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
	// barrenInputs is how many inputs a transform may get before its first output is overdue.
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

func (r *report) checkSource(f *flow) {
	if f.Counters.Produced == 0 && f.Buffer != aimx.Mailbox {
		r.remark(neverWritten, f, "")
	}
	// The stage's own count is used, since a client's write also adds to the record's.
	source, _ := f.timing("source", 0)
	if source.Calls == 0 || source.calls > 0 {
		return
	}
	period, wait := time.Duration(source.AvgNs), patience(source.Stage)
	switch idle := r.age - time.Duration(source.TotalNs); {
	case r.atLeast < wait:
		if r.needs(f, wait); idle > 2*wait {
			r.remark(quietSource, f, fmt.Sprintf("period %s, timed for %s less than others", short(period), short(idle)))
		}
	case source.Calls >= knownPeriod && time.Duration(source.TotalNs) >= jitter: // one burst is no period
		starved := r.downstream(f.Key)
		r.fault(finding{critical, "stopped_source", f.Key,
			fmt.Sprintf("%s gave nothing in %s against a period of %s%s: check whether its task ended or blocks",
				stageLabel(source.Stage), short(r.length), short(period), starving(starved)),
			1 / max(period.Seconds(), 1e-9)}, starved)
	}
}

func (r *report) checkTransform(f *flow) {
	inputs := f.node.Inputs()
	if len(inputs) == 0 || f.produced > 0 || r.explained[f.Key] {
		return
	}
	// A join may wait for all its inputs, so the one with the fewest values sets what is due.
	var slowest *flow
	fresh := int64(math.MaxInt64)
	for _, key := range inputs {
		input := r.byKey[key]
		if input == nil {
			return
		}
		if fresh = min(fresh, input.produced); slowest == nil || input.Counters.Produced < slowest.Counters.Produced {
			slowest = input
		}
	}
	got, gave := slowest.Counters.Produced, f.Counters.Produced
	name, starved := "the transform", r.downstream(f.Key)
	if stage, ok := f.timing("transform", 0); ok {
		name = stageLabel(stage.Stage)
	}
	var message string
	switch {
	case gave == 0 && got >= barrenInputs:
		message = fmt.Sprintf("%s has given nothing for %d values of %s%s: check its logic, unless it filters for rare events",
			name, got, slowest.Key, starving(starved))
	case gave == 0 || fresh == 0:
		return
	case float64(fresh)*float64(gave) >= dueOutputs*float64(got):
		message = fmt.Sprintf("%s gave nothing for %d new values of %s, after %d for %d before%s: check its logic against the latest input",
			name, fresh, slowest.Key, gave, got-uint64(slowest.produced), starving(starved))
	default:
		r.remark(quietTransform, f, fmt.Sprintf("%d out for %d in", gave, got))
		return
	}
	r.fault(finding{warning, "silent_transform", f.Key, message, r.perSecond(fresh)}, append(starved, f.Key))
}

func stageLabel(s aimx.Stage) string {
	if s.Name == "" {
		return fmt.Sprintf("%s[%d]", s.Type, s.Index)
	}
	return s.Type + " " + s.Name
}
