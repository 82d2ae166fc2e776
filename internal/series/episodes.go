package series

import "slices"

// Episode runs from a value that matches to the first one that does not.
type Episode struct {
	Span
	// Ongoing is set if the latest value matches. End is then that value's time.
	Ongoing bool
}

// Episodes finds when a condition held.
type Episodes struct {
	Backward bool
	// Join is the longest pause within one episode, or negative for none. Least then drops the shorter ones.
	Join, Least Time
	// Keep is how many episodes are listed. All count in Count and Total.
	Keep int

	Count int
	Total Time

	kept     []Episode
	current  Episode // the newest to be seen, which may still grow
	pending  bool
	matching bool
	started  bool
	previous Time
}

// Add takes a value's time, and whether it matches.
func (e *Episodes) Add(at Time, matches bool) {
	switch {
	case matches && !e.matching:
		e.begin(at)
	case e.Backward && matches:
		e.current.Start = at
	case !e.Backward && e.matching:
		e.current.End, e.current.Ongoing = at, matches
	}
	e.matching, e.started, e.previous = matches, true, at
}

func (e *Episodes) begin(at Time) {
	next := Episode{Span{at, at}, !e.Backward || !e.started}
	if !next.Ongoing {
		next.End = e.previous
	}
	earlier, later := inOrder(e.Backward, e.current, next)
	if e.pending && later.Start-earlier.End <= e.Join {
		e.current = Episode{Span{earlier.Start, later.End}, later.Ongoing}
		return
	}
	e.flush()
	e.current, e.pending = next, true
}

func (e *Episodes) flush() {
	if e.pending && e.current.Length() >= e.Least {
		e.Count++
		e.Total += e.current.Length()
		if len(e.kept) < e.Keep {
			e.kept = append(e.kept, e.current)
		}
	}
	e.pending = false
}

// Finish returns the episodes that are kept, earliest first. It is called once.
func (e *Episodes) Finish() []Episode {
	e.flush()
	if e.Backward {
		slices.Reverse(e.kept)
	}
	return e.kept
}
