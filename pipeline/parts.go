package pipeline

import (
	"context"
	"slices"
)

// part is a member of the answer that several steps build together.
type part struct {
	name   string
	finish func(*Call) (any, error)
	text   string
}

// AtEnd has finish called once after the last step, even if the call has run out of time. Of the
// steps with one Part, the first to ask is heard. What finish returns, an object or nil, becomes
// that member of the answer; in a classic call its members join the result. An error fails the
// step that its Step names, or else the call as a whole.
func (c *Call) AtEnd(finish func(*Call) (any, error)) {
	r, name := c.run, c.step.def.part
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.ContainsFunc(r.parts, func(p *part) bool { return p.name == name }) {
		r.parts = append(r.parts, &part{name: name, finish: finish})
	}
}

// Intact reports whether no step with that Part has so far failed, or been kept from running by a failure.
func (c *Call) Intact(part string) bool {
	return !slices.ContainsFunc(c.run.steps, func(s *step) bool { return s.def.part == part && s.spoiled() })
}

// finishParts returns any error that is no one step's.
func (r *run) finishParts() *Error {
	for _, p := range r.parts {
		c := &Call{Context: context.WithoutCancel(r.ctx), run: r}
		text, err := guarded(func() (string, error) { return encode(p.finish(c)) })
		switch {
		case err != nil:
			cause := asError(err)
			if cause.Step < 1 || cause.Step > len(r.steps) {
				return cause
			}
			s := r.steps[cause.Step-1]
			cause.Step, s.err = 0, s.withApplied(cause)
		case text != "null":
			p.text = text
			continue
		}
		first := slices.IndexFunc(r.steps, func(s *step) bool { return s.def.part == p.name && s.err == nil && s.skipped == "" })
		if first >= 0 && !c.Intact(p.name) {
			r.steps[first].addNote("no " + p.name + " was kept, since one of its steps failed or did not run")
		}
	}
	return nil
}
