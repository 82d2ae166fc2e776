package pipeline

import "aimpipe/internal/fault"

// Note adds a remark that changes what the step's result means.
func (c *Call) Note(format string, args ...any) { c.AddNote(fault.Caveat(format, args...)) }

// AddNote adds a note to the step's entry in the answer. It stays even if the result is hidden or cut.
// A note of the kind [fault.NotePartial] makes the result partial.
func (c *Call) AddNote(note fault.Note) {
	if c.run.caller.Remote {
		note.Text = fault.Clip(note.Text, maxMessage)
	}
	c.notes.AddNote(note)
}

// RewordNotes replaces the text of each note that the step has made so far.
func (c *Call) RewordNotes(reword func(text string) string) { c.notes.Reword(reword) }

// AddNote takes a note that the engine makes after the op has run.
func (o *outcome) AddNote(note fault.Note) { o.notes = append(o.notes, note) }

func (o *outcome) addCaveat(format string, args ...any) { o.AddNote(fault.Caveat(format, args...)) }

// labelledNotes gathers the notes of the elements of an each. A note that only some of them have
// made starts with their labels.
func (r *run) labelledNotes(elements []*element) []fault.Note {
	var notes fault.LabelledNotes
	for _, e := range elements {
		notes.Add(e.label, e.call.notes.All())
	}
	if r.caller.Remote {
		const mostLabels = 3
		return notes.All(mostLabels)
	}
	return notes.All(len(elements))
}

// publishNotes words the notes of each step for the report, the weightiest kind first.
// A routine note is left with the first step that made it.
func (r *run) publishNotes() {
	type saying struct {
		step int // -1 for a routine note, which counts for the whole call
		text string
	}
	said := map[saying]bool{}
	for i := range r.mainList.outcomes {
		o := &r.mainList.outcomes[i]
		fault.SortNotes(o.notes)
		for _, note := range o.notes {
			key := saying{i, note.Text}
			if note.Kind == fault.NoteRoutine {
				key.step = -1
			}
			if !said[key] {
				said[key] = true
				o.Notes = append(o.Notes, note.Text)
			}
		}
	}
}
