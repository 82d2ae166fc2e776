package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/health/expect"
	"aimpipe/internal/timespec"
)

// Learnt sums up what the instance of that name did up to a time, for a draft of expectations. It needs [Options.LearnFor].
func (j *Judge) Learnt(name string, end time.Time) expect.Run {
	run := expect.Run{Name: name}
	var unseen []string
	for _, r := range j.records {
		summary := r.summary
		summary.Values = r.newValues
		summary.Unseen = !r.canDetectSilence()
		summary.Idle = r.newValues == 0 && j.isIdleByNature(r)
		if r.isFollowed {
			summary.Gap = max(summary.Gap, end.Sub(timespec.Later(r.lastValueAt, j.first.Got)))
		}
		if summary.Unseen {
			unseen = append(unseen, r.key)
			// A board with no room for its listings does not tell the kinds of buffer, so none of its records is tried.
			run.Refusal = cmp.Or(run.Refusal, r.whyUnfollowed, j.structure.NoCounters)
		}
		run.Records = append(run.Records, summary)
	}
	if unseen != nil {
		run.Remarks = append(run.Remarks, fmt.Sprintf("%s: not watched: %s", name, fault.Join(unseen, keysShown)))
	}
	for _, f := range j.assess(end).shownFaults() {
		run.Remarks = append(run.Remarks, fmt.Sprintf("%s was not healthy: %s %s: %s", name, f.Kind, f.RecordKey, f.Message))
	}
	return run
}

// isIdleByNature reports whether a record that gave nothing is known to do so while all is well:
// it is a filter that passed none of many inputs, or it has never had a value.
func (j *Judge) isIdleByNature(r *recordEvidence) bool {
	isBusy := func(input *recordEvidence) bool { return input.newValues >= expect.FrozenValues }
	neverHadValue := r.hasCounters() && r.state.Produced == 0 || r.hasLastUpdate() && r.entry.LastUpdate.IsZero()
	return neverHadValue || slices.ContainsFunc(j.inputsOf(r), isBusy)
}
