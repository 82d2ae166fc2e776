package source

import (
	"strings"

	"aimpipe/internal/fault"
	"aimpipe/internal/sample"
)

// GapLog sums up the gaps that a read has met, for a single note. The zero value is empty.
type GapLog struct {
	count int
	// last words the newest few gaps.
	last []string
	// startsEarly is set if the span starts before the recording, which does not count as a gap.
	startsEarly bool
	// failedToRead is set if a gap hides values that were there to be read, which makes the result partial.
	// A time in which nothing was recorded is no such gap: it is unknown, and no later read will know more.
	failedToRead bool
}

// Add takes an event. It passes over samples, and over unread gaps, of which the source has made its own note.
func (l *GapLog) Add(e sample.Event) {
	const gapsShown = 3
	if e.Gap == nil || e.Gap.Cause == sample.Unread {
		return
	}
	if e.Gap.BeforeStart {
		l.startsEarly = true
		return
	}
	words := e.Gap.String()
	if who := strings.TrimSpace(e.Instance + " " + e.Key); who != "" {
		words += " in " + who
	}
	l.count++
	l.failedToRead = l.failedToRead || e.Gap.Cause == sample.Damaged
	l.last = append(l.last[max(0, len(l.last)+1-gapsShown):], words)
}

// Note says how many gaps there were in a place such as "the recording", and names the last few.
func (l *GapLog) Note(notes fault.Noter, place string) {
	if l.startsEarly {
		notes.AddNote(fault.Caveat("the span starts before %s", place))
	}
	note := fault.Caveat
	if l.failedToRead {
		note = fault.Partial
	}
	words := strings.Join(l.last, ", ")
	switch {
	case l.count > len(l.last):
		notes.AddNote(note("%d gaps in %s, the last of them %s", l.count, place, words))
	case l.count > 1:
		notes.AddNote(note("%d gaps in %s: %s", l.count, place, words))
	case l.count == 1:
		notes.AddNote(note("a gap in %s %s", place, words))
	}
}
