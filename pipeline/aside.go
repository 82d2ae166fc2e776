package pipeline

import "aimpipe/internal/fault"

// Aside runs a part of an op that is itself written as an op. The part's notes are returned and
// not shown, so that the op can pick those that matter, and the memory that it held is given back.
func (c *Call) Aside(part func(*Call)) []fault.Note {
	aside := &Call{Context: c, run: c.run, list: c.list, step: c.step, scope: c.scope}
	defer aside.account.ReleaseAll()
	part(aside)
	return aside.notes.All()
}
