package pipeline

// sendAhead sends the requests of the first step and of the plain reads that follow it, up to one
// that needs a result from among them. The steps still run one by one, on replies that are
// already on their way.
func (r *run) sendAhead(steps []*step) {
	first := steps[0]
	if first.begun != nil || len(steps) < 2 || !steps[1].canGoWith(first) {
		return
	}
	for _, s := range steps {
		if !s.canGoWith(first) || r.hindrance(s) != nil {
			return
		}
		if s.begun = r.begin(r.ctx, s, noItem); !s.begun.send() {
			return
		}
	}
}

func (s *step) canGoWith(first *step) bool {
	for _, earlier := range s.needs {
		if earlier.number >= first.number {
			return false
		}
	}
	return s.def.ahead && s.effect == Read && s.condition == nil && s.each == nil
}
