package pipeline

import (
	"cmp"
	"fmt"
	"math"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/pipeline/internal/budget"
)

const (
	keptEntries = 3 // of a list of errors or writes, whatever the budget
	// keptNotes is more than one run of an op makes. Only the elements of an each come to more, and
	// those notes are then paged like a result.
	keptNotes = 16
	// leftoverTokens is enough to see what a failed step was given.
	leftoverTokens = 200
)

// fit words the answer for a model: in the tokens that the call asked for, or else in the usual number.
func (r *Report) fit(store *budget.Store, asked, usual int) string {
	l := newAnswerLayout(r, true)
	var slots []*budget.Slot
	addList := func(list *budget.Slot, priority int) {
		if list != nil {
			list.Priority, list.Least = priority, keptEntries
			slots = append(slots, list)
		}
	}
	for i := range l.steps {
		s := &l.steps[i]
		if len(s.step.Notes) > keptNotes {
			list, _ := rawjson.Marshal(s.step.Notes) // only text
			s.notes = &budget.Slot{Value: list, Priority: s.step.priority, Least: keptNotes}
			slots = append(slots, s.notes)
		}
		if s.result != nil {
			s.prepareResult()
			slots = append(slots, s.result)
		}
		addList(s.errors, s.step.priority)
		addList(s.writes, s.step.priority)
	}
	addList(l.rolledBack, math.MaxInt)
	tokens := cmp.Or(asked, usual)
	for _, slot := range l.parts {
		slot.Priority = math.MaxInt
		slots = append(slots, slot)
		if asked == 0 {
			// A person is to read all of it before agreeing, so only an explicit budget counts it.
			tokens = min(tokens+budget.Estimate(slot.Value), MaxBudget)
		}
	}
	text := budget.Fit(store, tokens, slots, l.json)
	if len(text) > budget.MaxCharacters {
		l.outline(store)
		return l.json()
	}
	return text
}

func (s entryLayout) prepareResult() {
	slot := s.result
	slot.Priority, slot.From = s.step.priority, s.step.recalled
	if s.step.isLeftOver && s.step.priority <= 0 {
		slot.MostTokens = leftoverTokens
	}
}

// outline shortens an answer that its errors and notes alone make too long for a host. The first
// entries stay whole, the others keep their status, and recall gives them all.
func (l *answerLayout) outline(store *budget.Store) {
	whole := make([]string, len(l.steps))
	for i := range l.steps {
		whole[i] = collect(0, l.steps[i].write)
		l.steps[i].status = l.steps[i].statusJSON()
	}
	l.cut = &budget.Cut{Total: len(whole), Shown: len(whole), Handle: store.Put(budget.Stored{Value: rawjson.List(whole), Partial: l.report.Partial()})}
	room := budget.MaxCharacters - len(l.json())
	l.cut.Shown = 0
	for i, entry := range whole {
		room -= len(entry) - len(l.steps[i].status)
		if room < 0 {
			break
		}
		l.steps[i].status = ""
		l.cut.Shown++
	}
}

// statusJSON is the shortest entry that tells how a step ended.
func (s entryLayout) statusJSON() string {
	const leftOut = "…"
	short := Result{Op: s.step.Op, Partial: s.step.Partial, Value: rawjson.Quote(leftOut), Used: s.step.Used, Skipped: s.step.Skipped, DryRun: s.step.DryRun}
	if s.step.Err != nil {
		short.Err = &fault.Error{Code: s.step.Err.Code, Message: leftOut, Applied: s.step.Err.Applied}
	}
	if s.step.writesMade > 0 || len(s.step.Writes) > 0 {
		short.Notes = append(short.Notes, s.step.countOfWrites())
	}
	if len(s.step.Errors) > 0 {
		short.Notes = append(short.Notes, fmt.Sprintf("%d elements failed", len(s.step.Errors)))
	}
	return collect(0, entryLayout{step: &short}.write)
}
