package series

// Episode runs from a value that matches to the first one that does not.
type Episode struct {
	Span
	// Ongoing is set if the latest value matches. End is then that value's time.
	Ongoing bool
}

// Episodes finds when a condition held.
type Episodes struct {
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
}

// Add takes a value's time, and whether it matches.
func (e *Episodes) Add(at Time, matches bool) {
	if matches && !e.matching && !(e.pending && at-e.current.End <= e.Join) {
		e.flush()
		e.current, e.pending = Episode{Span: Span{at, at}}, true
	}
	if matches || e.matching {
		e.current.End, e.current.Ongoing = at, matches
	}
	e.matching = matches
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
	return e.kept
}
