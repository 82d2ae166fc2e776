package series

// Point is a number at a time.
type Point struct {
	At Time
	Number
}

// Course is the way that a series has taken: its ends, and the directions of its steps.
type Course struct {
	// First and Last are the earliest and the latest point. Their texts are empty until there is one.
	First, Last Point

	rises, falls, resets, repeats int32
}

// Add takes the next point.
func (c *Course) Add(p Point) {
	const nearZero = 0.1
	switch order := p.compare(c.Last.exact); {
	case c.Last.Text == "":
		c.First = p
	case order > 0:
		c.rises++
	case order == 0:
		c.repeats++
	case p.Value >= 0 && p.Value < nearZero*c.Last.Value:
		c.resets++
	default:
		c.falls++
	}
	c.Last = p
}

// OnlyRises reports whether the series looks like a counter or a clock. One of those may be reset now and then.
func (c *Course) OnlyRises() bool {
	const several, risesPerReset, risesPerSetback = 8, 8, 500
	steady := c.rises >= several || c.rises >= 2 && c.repeats == 0
	return steady && c.falls <= c.rises/risesPerSetback && c.resets <= c.rises/risesPerReset
}

// Zigzags reports whether the series falls too often to be the readings of one meter.
func (c *Course) Zigzags() bool { return 4*(c.falls+c.resets) > c.rises }
