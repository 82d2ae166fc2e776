package recording

import "time"

// clock gives a recording's times, which must never go back, although the wall clock can. When that
// steps forward, they follow at once. When it steps back, they go on at nine tenths of the speed until
// it has caught up, so that values keep their order and nearly their spacing.
type clock struct {
	// wall returns what the wall clock shows at a moment. Tests replace it to make the clock step.
	wall func(time.Time) int64
	// At the moment anchor, the recording's time was reading, which was ahead of the wall clock by so much.
	anchor  time.Time
	reading int64
	ahead   int64
}

// newClock starts at the wall clock's time, but not before least.
func newClock(wall func(time.Time) int64, least int64) clock {
	now := time.Now()
	reading := max(wall(now), least)
	return clock{wall: wall, anchor: now, reading: reading, ahead: reading - wall(now)}
}

// of returns the recording's time of a moment. It measures from the anchor on the monotonic clock, which does not step.
func (c *clock) of(moment time.Time) int64 { return c.reading + int64(moment.Sub(c.anchor)) }

// adjust moves the anchor to now. It returns the time that the recording skips, and the step that the
// wall clock has taken since the last call.
func (c *clock) adjust() (skipped, step time.Duration) {
	now := time.Now()
	wall, expected := c.wall(now), c.of(now)
	step = time.Duration(wall - (expected - c.ahead))
	slowed := expected - int64(now.Sub(c.anchor))/10
	c.anchor = now
	c.reading = max(wall, slowed)
	c.ahead = c.reading - wall
	return time.Duration(c.reading - expected), step
}
