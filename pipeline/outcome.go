package pipeline

import (
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rows"
)

// outcome is a step's result while its list runs. Until show, the entries are as references see them.
type outcome struct {
	*Result
	// value is what references see. Under each it is made only if there are any.
	value  string
	layout *rows.Layout
	view   func(result string) string
	// wholeItems is set if where or sort has named the entries' own fields.
	wholeItems bool

	// notes become those of the Result when the call ends.
	notes []fault.Note
	// partialOrigin is the step, perhaps this one, whose op could not read all that was asked.
	partialOrigin *step

	sentAhead        *element // set early for a step that is sent ahead
	conditionFalse   bool     // skipped by its own condition
	skippedByFailure bool     // skipped because of a failure
	failedEach       *step    // the partly failed each that the result stems from
	writesBlockedBy  string   // of a group: why no write may follow it
}

// empty lets go of all but the op's name and an error, which may be nil.
func (o *outcome) empty(err *fault.Error) {
	*o.Result = Result{Op: o.Op, Err: err}
	*o = outcome{Result: o.Result}
}

// size is about the bytes that the outcome holds.
func (o *outcome) size() int {
	const entryCost = 128
	size := 0
	for _, e := range o.Entries {
		size += len(e.Item) + len(e.Label) + len(e.Value)
	}
	size = max(size, len(o.value)) + entryCost*(len(o.Entries)+len(o.Writes)) + messagesSize(o.Err, o.notes)
	for _, e := range o.Errors {
		size += 2*entryCost + len(e.Item) + messagesSize(e.Err, nil)
	}
	for _, write := range o.Writes {
		size += len(write.Value)
	}
	for _, attachment := range o.Attachments {
		size += len(attachment.Data)
	}
	return size
}

func messagesSize(err *fault.Error, notes []fault.Note) (size int) {
	if err != nil {
		size = len(err.Message) + len(err.Hint)
	}
	for _, note := range notes {
		size += len(note.Text)
	}
	return size
}

// joinEntries makes the value of an each. The entries then point into it, so that nothing is held twice.
func (o *outcome) joinEntries() {
	o.value = o.valueJSON(false)
	for i, row := range gjson.Parse(o.value).All() {
		joined, _ := rows.AsEntry(row)
		o.Entries[i.Int()].Item, o.Entries[i.Int()].Value = joined.Item, joined.Result
	}
}

// show decides between the result and "used", and puts the result into the form that is shown.
func (l *listRun) show(s *step, o *outcome) {
	gaveUp := func(consumer *step) bool {
		return l.outcomeOf(consumer).failed() || l.outcomeOf(consumer).Skipped != ""
	}
	mayBeHidden := s.effect == Read && s.parent == nil // a write is always shown, and a group decides for its steps
	if mayBeHidden && s.show != nil {
		o.Used = !*s.show
	} else if mayBeHidden && len(s.consumers) > 0 {
		// A result is hidden once later steps have taken it. If one could not, the reader needs to see why.
		o.isLeftOver = slices.ContainsFunc(s.consumers, gaveUp)
		o.Used = !o.isLeftOver
	}
	switch {
	case o.Used:
		o.Entries = nil
	case o.Entries == nil:
		o.Value = s.viewOf(o.view, o.value)
	}
	for i := range o.Entries {
		e := &o.Entries[i]
		e.Value = s.viewOf(e.view, e.Value)
		if !o.wholeItems {
			e.Item = s.shownItem(gjson.Parse(e.Item))
		}
	}
}

// viewOf applies the op's short view, unless the step chose its fields.
func (s *step) viewOf(view func(string) string, result string) string {
	if view == nil || s.clauses.Selects() {
		return result
	}
	short, err := catchPanic(func() (string, error) { return view(result), nil })
	if err != nil {
		return result
	}
	return short
}
