package instance

import (
	"cmp"
	"time"

	"aimpipe/aimx"
	"aimpipe/pipeline"
)

// Gaps tells a call of the gaps in what a follower brings.
type Gaps struct {
	// Lost counts the values known to be missing.
	Lost uint64
	// Resumed is whether the follower has lost the instance and found it again.
	Resumed bool

	broken aimx.Event
	notes  int
}

// Add takes an event that is not a value, and notes it unless it is counted in Lost.
func (g *Gaps) Add(c *pipeline.Call, e aimx.Event) {
	const mostNotes = 3
	note := func(format string, args ...any) {
		g.notes++
		if g.notes <= mostNotes {
			c.Note(format, args...)
		} else {
			c.Note("there were more gaps")
		}
	}
	switch {
	case e.Kind == aimx.Missed && e.Lost > 0:
		g.Lost += e.Lost
	case e.Kind == aimx.Missed:
		note("values of %s may be missing before %s: %v", cmp.Or(e.Key, "any record"), clock(e.At), e.Cause)
	case e.Kind == aimx.Broken && e.Key != "":
		note("%s was not followed after %s: %v", e.Key, clock(e.At), e.Cause)
	case e.Kind == aimx.Broken:
		g.broken = e
	case e.Kind == aimx.Resumed:
		g.Resumed = true
		note("it lost its connection at %s, and values until %s are missing: %v", clock(g.broken.At), clock(e.At), g.broken.Cause)
	}
}

// NextRead returns the Gaps for the next call that reads the same follower.
func (g *Gaps) NextRead() Gaps { return Gaps{broken: g.broken} }

func clock(t time.Time) string { return t.UTC().Format("15:04:05.000Z") }
