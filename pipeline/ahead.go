package pipeline

// Independent reads share a round trip: their requests are all sent before the first reply is awaited.
// Running each on a goroutine would do the same with less code, but makes 20 gets take a tenth longer
// (BenchmarkTwentyGets), and could not tell a plain read from one that takes a reader slot or must wait.

// sendAhead sends the requests of the first step and of the plain reads that follow it, up to one
// that needs a result from among them. The steps still run one by one, on replies that are
// already on their way.
func (l *listRun) sendAhead(steps []*step) {
	first := steps[0]
	if l.outcomeOf(first).sentAhead != nil || len(steps) < 2 || !steps[1].canShareRoundTrip(first) {
		return
	}
	for _, s := range steps {
		if !s.canShareRoundTrip(first) || l.isBlocked(s) {
			return
		}
		e := l.begin(l.ctx, s, l.item, l.itemLayout)
		l.outcomeOf(s).sentAhead = e
		if !e.send() {
			return
		}
	}
}

// canShareRoundTrip reports whether s is a plain read that needs no result of first, or of a step after it.
func (s *step) canShareRoundTrip(first *step) bool {
	for _, earlier := range s.needs {
		if earlier.step.parent == first.parent && earlier.step.number >= first.number {
			return false
		}
	}
	return s.def.sendsAhead && s.effect == Read && s.condition == nil && s.each == nil
}

// send reports whether the op's request is on its way.
func (e *element) send() bool {
	if e.shouldRun() && e.call.step.def.sendsAhead && e.call.step.effect == Read {
		// If Send panics, the op runs in the ordinary way, and fails there if it must.
		e.awaitReply, _ = catchPanic(func() (func() (string, error), error) { return e.op.send(&e.call), nil })
	}
	return e.awaitReply != nil
}
