package pipeline

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
)

// groupOp stands for the op of a step that has steps of its own.
var groupOp = &Definition{name: "group"}

func (c *checker) checkGroup(s *step, sources []gjson.Result) *fault.Error {
	if strings.Count(s.position(), ".") >= maxGroupDepth {
		return fault.New(fault.CodeLimit, "groups are nested deeper than the limit of %d", maxGroupDepth).WithHint("flatten them")
	}
	items, err := c.knownItems(s)
	if err != nil {
		return fault.Within(err, "each")
	}
	outer, pausesBefore := c.list, c.pauses
	c.list = listScope{group: s, named: maps.Clone(outer.named), items: items}
	s.group, err = c.checkList(sources)
	c.list = outer
	for _, inner := range s.group {
		s.effect = max(s.effect, inner.effect)
	}
	if err != nil || s.effect == Read || s.each == nil || len(items) < 2 {
		return err
	}
	// The elements take their turns, and so do their pauses.
	repeated := (c.pauses - pausesBefore) * time.Duration(len(items)-1)
	c.waits += repeated
	c.pauses += repeated
	return c.checkTime(s)
}

// runGroup runs the group's steps for one element. Of their results, only the last one and those of writes stay.
func (e *element) runGroup() {
	steps := e.call.step.group
	l := &listRun{run: e.call.run, ctx: e.call.Context, outer: e.call.list, group: e.call.step, item: e.item, itemLayout: e.itemLayout, width: e.width}
	defer l.account.ReleaseAll()
	l.runSteps(steps)
	e.writesBlockedBy = l.writesBlockedBy
	last := &l.outcomes[len(steps)-1]
	for i, s := range steps {
		o := &l.outcomes[i]
		e.takeNotesAndErrors(s, o)
		if s.effect != Read && s.def.part == "" {
			e.takeWrites(s, o, o == last && l.isOK())
		}
	}
	switch {
	case last.hasValue() && (l.isOK() || e.call.step.effect == Read):
		e.takeResult(l, steps[len(steps)-1], last)
	case len(e.errors) > 0:
		first := e.errors[0]
		e.err, e.errors = first.Err, e.errors[1:]
		if first.Label != "" {
			e.err = fault.Within(e.err, first.Label)
		}
	default:
		e.result = "null"
	}
	for i := range l.outcomes {
		l.outcomes[i].empty(l.results[i].Err) // OnResultDropped keeps the listRun alive, but needs only the errors
	}
}

func (l *listRun) isOK() bool {
	return !slices.ContainsFunc(l.outcomes, func(o outcome) bool { return !o.ok() })
}

func (e *element) takeNotesAndErrors(s *step, o *outcome) {
	for _, note := range o.notes {
		e.call.AddNote(note)
	}
	isLast := s.number == len(e.call.step.group)
	isUnexplainedSkip := o.Skipped != "" && len(e.errors) == 0 // an earlier failure would explain it
	switch {
	case isUnexplainedSkip && isLast:
		e.call.Note("the group's last step was skipped: %s", o.Skipped)
	case isUnexplainedSkip && !o.conditionFalse && s.effect != Read:
		e.call.Note("step %s was skipped: %s", s.position(), o.Skipped)
	case s.show != nil && *s.show && !isLast:
		e.call.Note("step %s is not shown, since a group gives only its last result", s.position())
	}
	e.attachments = append(e.attachments, o.Attachments...)
	place := s.locate
	if s.group != nil {
		place = func(err *fault.Error) *fault.Error { return err } // it names its step already
	}
	if o.Err != nil && (s.each == nil || len(o.Errors) == 0) {
		e.errors = append(e.errors, Entry{Err: place(o.Err)})
	}
	for _, failure := range o.Errors {
		e.errors = append(e.errors, Entry{Label: failure.Label, Err: place(failure.Err)})
	}
}

// takeWrites keeps what an inner step has written. isResult is set if the group's result is that step's.
func (e *element) takeWrites(s *step, o *outcome, isResult bool) {
	for _, write := range o.Writes {
		write.isResult = write.isResult && isResult
		e.writes = append(e.writes, write)
	}
	if s.group != nil || !o.hasValue() {
		return
	}
	entries := o.Entries
	if entries == nil {
		entries = []Entry{{Value: o.value}}
	}
	for _, entry := range entries {
		e.writes = append(e.writes, GroupWrite{entry.Label, s.position(), s.def.name, entry.Value, isResult})
	}
}

// dropWritesInResult keeps a group's entry from showing a write twice.
func (o *outcome) dropWritesInResult() {
	all := len(o.Writes)
	o.Writes = slices.DeleteFunc(o.Writes, func(w GroupWrite) bool { return w.isResult })
	o.writesMade += all - len(o.Writes)
}

func (e *element) takeResult(l *listRun, s *step, last *outcome) {
	if last.value == "" {
		last.joinEntries()
	}
	value := last.value
	e.result, e.call.layout = value, last.layout
	l.show(s, last)
	shown := last.valueJSON(e.call.run.budgeted)
	if shown == value {
		return
	}
	e.view = func(result string) string {
		if result == value {
			return shown
		}
		return result // the group's own where or select has changed it
	}
}
