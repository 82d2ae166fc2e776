package series

// Point is a number at a time.
type Point struct {
	At Time
	Number
}

// Step is the way from one point of a series to the next in time.
type Step struct{ From, To Point }

// Steps pairs each point with the one that came before it.
type Steps struct{ first, last Point }

// Ends returns the earliest and the latest point.
func (s *Steps) Ends() (first, last Point) { return s.first, s.last }

// Next returns the step that a point adds, unless it is the first.
func (s *Steps) Next(p Point) (step Step, ok bool) {
	step = Step{s.last, p}
	ok = s.last.Text != ""
	if !ok {
		s.first = p
	}
	s.last = p
	return step, ok
}

// Course counts the directions of steps.
type Course struct{ rises, falls, resets, repeats int32 }

// Add takes a step.
func (c *Course) Add(s Step) {
	const nearZero = 0.1
	switch order := s.To.compare(s.From.exact); {
	case order > 0:
		c.rises++
	case order == 0:
		c.repeats++
	case s.To.Value >= 0 && s.To.Value < nearZero*s.From.Value:
		c.resets++
	default:
		c.falls++
	}
}

// OnlyRises reports whether the series looks like a counter or a clock. One of those may be reset now and then.
func (c Course) OnlyRises() bool {
	const several, risesPerReset, risesPerSetback = 8, 8, 500
	steady := c.rises >= several || c.rises >= 2 && c.repeats == 0
	return steady && c.falls <= c.rises/risesPerSetback && c.resets <= c.rises/risesPerReset
}

// Zigzags reports whether the series falls too often to be the readings of one meter.
func (c Course) Zigzags() bool { return 4*(c.falls+c.resets) > c.rises }
