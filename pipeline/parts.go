package pipeline

import (
	"slices"

	"aimpipe/internal/fault"
)

// part is a member of the answer that several steps build together.
type part struct {
	name   string
	finish func(*Call) (any, error)
	first  *step
}

// AtEnd has finish called once after the last step, even if the call has run out of time. Of the
// steps with one Part, the first to ask is heard. What finish returns, an object or nil, becomes
// that member of the answer; in a classic call its members join the result. An error fails the
// step that its Step names, or else the call as a whole.
func (c *Call) AtEnd(finish func(*Call) (any, error)) {
	r, name := c.run, c.step.def.part
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.ContainsFunc(r.parts, func(p part) bool { return p.name == name }) {
		r.parts = append(r.parts, part{name, finish, c.step.outermost()})
	}
}

// Intact reports whether no step with that Part has so far failed, or been kept from running by a failure.
func (c *Call) Intact(part string) bool {
	_, broken := c.run.brokenParts.Load(part)
	return !broken
}

// breakParts records that the step has not done its share of any part.
func (r *run) breakParts(s *step) {
	for _, op := range opsOf([]*step{s}) {
		if op.def.part != "" {
			r.brokenParts.Store(op.def.part, nil)
		}
	}
}

// finishParts also returns any error that is no one step's.
func (r *run) finishParts() (parts []Part, _ *fault.Error) {
	for _, p := range readLocked(r, &r.parts) {
		text, err := r.afterSteps(p.finish)
		if err == nil && text != "null" {
			parts = append(parts, Part{p.name, text})
			continue
		}
		if err != nil {
			cause := asError(err)
			if cause.Step < 1 || cause.Step > len(r.plan.steps) {
				return parts, cause
			}
			s := r.plan.steps[cause.Step-1]
			cause.Step = 0
			o := r.mainList.outcomeOf(s)
			o.Err, o.Entries = s.withApplied(cause), nil
			r.breakParts(s)
		}
		if first := r.mainList.outcomeOf(p.first); first.hasValue() && !r.call().Intact(p.name) {
			first.addCaveat("no %s was kept, since one of its steps failed or did not run", p.name)
		}
	}
	return parts, nil
}
