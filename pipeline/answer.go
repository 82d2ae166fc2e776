package pipeline

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/pipeline/internal/budget"
)

// Answer is a [Report] in words.
type Answer struct {
	// Text is compact JSON.
	Text string
	// OK is false if any step or element failed.
	OK bool
	// Partial is set if the result of any step is.
	Partial bool
	// Failed is set if a whole step, or the call, did.
	Failed bool
	// Notes are the remarks of a classic call, for which its bare result has no place.
	Notes []string
	// Attachments are those of all the steps. The text stands without them.
	Attachments []Attachment
}

func (r *Report) answer(text string) Answer {
	a := Answer{Text: text, OK: r.OK(), Partial: r.Partial(), Failed: r.failed()}
	for i := range r.Steps {
		a.Attachments = append(a.Attachments, r.Steps[i].Attachments...)
	}
	return a
}

// WriteJSON writes the whole answer as one line of compact JSON, without a newline.
func (r *Report) WriteJSON(w io.Writer) error {
	out := bufio.NewWriter(w)
	newAnswerLayout(r, false).write(func(text string) { _, _ = out.WriteString(text) }) // Flush reports it
	return out.Flush()
}

// writer takes a text piece by piece.
type writer func(text string)

func (write writer) member(name, value string) {
	write(`,"`)
	write(name)
	write(`":`)
	write(value)
}

// collect joins the pieces of a text of about that size, so that a large one is allocated only once.
func collect(size int, produce func(writer)) string {
	var text strings.Builder
	text.Grow(size)
	produce(func(piece string) { text.WriteString(piece) })
	return text.String()
}

func errorJSON(err error) string {
	text, _ := rawjson.Marshal(asError(err)) // text and a number
	return text
}

// answerLayout is a report on its way to JSON. Each part that a budget may shorten is in a slot.
// The answer is written by hand, since its values are JSON text that must not be decoded or copied more than once.
type answerLayout struct {
	report     *Report
	steps      []entryLayout
	parts      []*budget.Slot
	rolledBack *budget.Slot
	cut        *budget.Cut // set if some steps show only their status
}

type entryLayout struct {
	step                   *Result
	result, errors, writes *budget.Slot // nil if not shown; result also if it is written as it stands
	notes                  *budget.Slot // nil if all are shown, whatever the budget
	status                 string       // if set, all that is shown
}

func newAnswerLayout(r *Report, forModel bool) *answerLayout {
	l := &answerLayout{report: r, steps: make([]entryLayout, len(r.Steps))}
	for i := range r.Steps {
		s := entryLayout{step: &r.Steps[i]}
		if s.step.hasValue() && (forModel || r.table) {
			s.result = &budget.Slot{Value: s.step.valueJSON(forModel), Rows: s.step.Rows, Table: r.table, Partial: s.step.Partial || s.step.lacksElements}
		}
		if len(s.step.Errors) > 0 {
			s.errors = &budget.Slot{Value: s.step.errorsJSON(forModel)}
		}
		if len(s.step.Writes) > 0 {
			s.writes = &budget.Slot{Value: s.step.writesJSON(r.dryRun)}
		}
		l.steps[i] = s
	}
	for _, p := range r.Parts {
		l.parts = append(l.parts, &budget.Slot{Value: p.Value})
	}
	if r.RolledBack != "" {
		l.rolledBack = &budget.Slot{Value: r.RolledBack}
	}
	return l
}

func (r *Result) valueJSON(forModel bool) string {
	if r.Entries == nil {
		return r.Value
	}
	return collect(r.valueSize(), func(write writer) { r.writeValue(write, forModel) })
}

// valueSize is at least the size of the value as JSON, if no label needs escapes.
func (r *Result) valueSize() int {
	size := len(r.Value) + len("[]")
	for _, e := range r.Entries {
		size += len(`{"item":,"label":"","result":},`) + len(e.Item) + len(e.Label) + len(e.Value)
	}
	return size
}

func (r *Result) writeValue(write writer, forModel bool) {
	if r.Entries == nil {
		write(r.Value)
		return
	}
	write("[")
	opening := "{"
	for _, e := range r.Entries {
		write(opening + e.identity(forModel) + `"result":`)
		write(e.Value)
		write("}")
		opening = ",{"
	}
	write("]")
}

func (r *Result) errorsJSON(forModel bool) string {
	listed := make([]string, len(r.Errors))
	for i, e := range r.Errors {
		const longest = 300
		if len(e.Item) > longest && !forModel {
			e.Item = rawjson.Quote(fault.Preview(e.Item))
		}
		listed[i] = "{" + e.identity(forModel) + errorJSON(e.Err)[1:]
	}
	return rawjson.List(listed)
}

func (r *Result) writesJSON(dryRun bool) string {
	listed := make([]string, len(r.Writes))
	for i, w := range r.Writes {
		var out rawjson.Object
		if w.Label != "" {
			out.Add("label", rawjson.Quote(w.Label))
		}
		out.Add("step", rawjson.Quote(w.Step)).Add("op", rawjson.Quote(w.Op)).Add("result", w.Value)
		if dryRun {
			out.Add("dry_run", "true")
		}
		listed[i] = out.String()
	}
	return rawjson.List(listed)
}

func (l *answerLayout) json() string {
	const perStep = 64
	size := perStep
	for _, s := range l.steps {
		size += perStep
		if s.result == nil {
			size += s.step.valueSize()
		} else if s.result.Cut == nil {
			size += len(s.result.Value)
		}
	}
	return collect(size, l.write)
}

// write puts the outcome first, so that a reader need not go through the steps to learn it.
func (l *answerLayout) write(write writer) {
	write(`{"ok":`)
	write(strconv.FormatBool(l.report.OK()))
	if l.report.Partial() {
		write.member("partial", "true")
	}
	var failed []string
	for i, s := range l.steps {
		if s.step.failed() {
			failed = append(failed, strconv.Itoa(i+1))
		}
	}
	if failed != nil {
		write.member("failed", rawjson.List(failed))
	}
	if l.report.Err != nil {
		write.member("error", errorJSON(l.report.Err))
	}
	if l.rolledBack != nil {
		write.member("rolled_back", l.rolledBack.Text())
	}
	write.notes(slices.Concat(l.report.Notes, cutNote(l.rolledBack, "entries of rolled_back")))
	if !l.report.Refused {
		write(`,"steps":[`)
		for i, s := range l.steps {
			if i > 0 {
				write(",")
			}
			s.write(write)
		}
		write("]")
	}
	for i, slot := range l.parts {
		text := slot.Text()
		if slot.Cut != nil {
			text = rawjson.With(gjson.Parse(text), "cut", slot.Cut.JSON())
		}
		if note := slot.Note(); note != "" {
			text = rawjson.With(gjson.Parse(text), "note", rawjson.Quote(note))
		}
		write("," + rawjson.Quote(l.report.Parts[i].Name) + ":" + text)
	}
	if l.cut != nil {
		write.member("cut", l.cut.JSON())
	}
	write("}")
}

func (s entryLayout) write(write writer) {
	if s.status != "" {
		write(s.status)
		return
	}
	write(`{"op":`)
	write(rawjson.Quote(s.step.Op))
	if s.step.Partial {
		write.member("partial", "true")
	}
	switch {
	case s.step.Err != nil:
		write.member("error", errorJSON(s.step.Err))
	case s.step.Skipped != "":
		write.member("skipped", rawjson.Quote(s.step.Skipped))
	case s.step.Used:
		write.member("used", "true")
	case s.result != nil:
		write.member("result", s.result.Text())
	default:
		write.member("result", "")
		s.step.writeValue(write, false)
	}
	if s.step.DryRun {
		write.member("dry_run", "true")
	}
	if s.errors != nil {
		write.member("errors", s.errors.Text())
	}
	if s.writes != nil {
		write.member("writes", s.writes.Text())
	}
	notes := slices.Concat(s.shownNotes(), cutNote(s.errors, "errors"), cutNote(s.writes, "writes"))
	isCut := s.result != nil && s.result.Cut != nil
	if isCut && s.step.writesMade > 0 {
		notes = append(notes, s.step.countOfWrites())
	}
	if s.result != nil && s.result.Note() != "" {
		notes = append(notes, s.result.Note())
	}
	write.notes(notes)
	if isCut {
		write.member("cut", s.result.Cut.JSON())
	}
	write("}")
}

// shownNotes returns the step's own notes, and how to get those that the budget had no room for.
func (s entryLayout) shownNotes() []string {
	if s.notes == nil || s.notes.Cut == nil {
		return s.step.Notes
	}
	return slices.Concat(s.step.Notes[:s.notes.Cut.Shown], cutNote(s.notes, "notes"))
}

func (write writer) notes(notes []string) {
	if len(notes) > 0 {
		write.member("note", rawjson.Quote(strings.Join(notes, "; ")))
	}
}

func (r *Result) countOfWrites() string {
	if r.DryRun {
		return fmt.Sprintf("%d writes were checked", r.writesMade+len(r.Writes))
	}
	return fmt.Sprintf("%d writes were made", r.writesMade+len(r.Writes))
}

// cutNote returns the note for a list that was cut, if it was.
func cutNote(list *budget.Slot, what string) []string {
	if list == nil || list.Cut == nil {
		return nil
	}
	note := fmt.Sprintf("%d of %d %s shown", list.Cut.Shown, list.Cut.Total, what)
	if list.Cut.Handle != "" {
		note += fmt.Sprintf(": recall handle %q", list.Cut.Handle)
	}
	return []string{note}
}
