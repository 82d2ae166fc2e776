package fault

import (
	"fmt"
	"slices"
	"sync"
)

// NoteKind says how much a note matters. The kinds are in the order in which notes are shown.
type NoteKind int

// The kinds of a [Note].
const (
	// NotePartial says that not all that was asked for could be read: the time ran out, the source
	// died, or a limit that the caller did not give was reached. It makes the result partial.
	NotePartial NoteKind = iota
	// NoteCaveat changes what a result means, as when values were left out of a mean.
	NoteCaveat
	// NoteRoutine says how the work was done, such as which recording was read.
	NoteRoutine
)

// Note is a remark about a result. Code decides by its kind, never by its words.
type Note struct {
	Kind NoteKind
	Text string
}

// Partial makes a note that marks its result as incomplete, and says what is missing.
func Partial(format string, args ...any) Note {
	return Note{NotePartial, fmt.Sprintf(format, args...)}
}

// Caveat makes a note without which the reader could misread the result.
func Caveat(format string, args ...any) Note {
	return Note{NoteCaveat, fmt.Sprintf(format, args...)}
}

// Routine makes a note that is worth saying once in a call, however many steps it is true of.
func Routine(format string, args ...any) Note {
	return Note{NoteRoutine, fmt.Sprintf(format, args...)}
}

// Noter takes notes, from any goroutine. A step's Call is one, and so is a [NoteList].
type Noter interface {
	AddNote(Note)
}

// NoteList collects notes. The zero value is empty, and it is safe for concurrent use.
type NoteList struct {
	mu    sync.Mutex
	notes []Note
}

// AddNote keeps the note, unless the list has it already.
func (l *NoteList) AddNote(note Note) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Contains(l.notes, note) {
		l.notes = append(l.notes, note)
	}
}

// Reword replaces the text of each note that the list has so far.
func (l *NoteList) Reword(reword func(text string) string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.notes {
		l.notes[i].Text = reword(l.notes[i].Text)
	}
}

// All returns the notes by kind, and within a kind in the order in which they came.
func (l *NoteList) All() []Note {
	l.mu.Lock()
	defer l.mu.Unlock()
	sorted := slices.Clone(l.notes)
	SortNotes(sorted)
	return sorted
}

// SortNotes orders notes by kind, and keeps their order within a kind.
func SortNotes(notes []Note) {
	slices.SortStableFunc(notes, func(a, b Note) int { return int(a.Kind - b.Kind) })
}

// IsPartial reports whether one of the notes says that the result is incomplete.
func IsPartial(notes []Note) bool {
	return slices.ContainsFunc(notes, func(note Note) bool { return note.Kind == NotePartial })
}

// LabelledNotes gathers the notes of several pieces of one job, such as the members of a fleet.
// The zero value is empty.
type LabelledNotes struct {
	pieces int
	notes  []Note
	labels map[Note][]string
}

// Add takes all the notes of one piece.
func (l *LabelledNotes) Add(label string, notes []Note) {
	if l.labels == nil {
		l.labels = map[Note][]string{}
	}
	l.pieces++
	for _, note := range notes {
		if l.labels[note] == nil {
			l.notes = append(l.notes, note)
		}
		l.labels[note] = append(l.labels[note], label)
	}
}

// All returns each note once. One that only some pieces have made starts with up to mostLabels of their labels.
func (l *LabelledNotes) All(mostLabels int) []Note {
	notes := slices.Clone(l.notes)
	for i, note := range notes {
		if labels := l.labels[note]; len(labels) < l.pieces {
			notes[i].Text = Join(labels, mostLabels) + ": " + note.Text
		}
	}
	return notes
}
