package pipeline

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/pipeline/internal/budget"
	"aimpipe/pipeline/rawjson"
)

// Answer is the outcome of a request.
type Answer struct {
	// Text is compact JSON.
	Text string
	// OK is false if any step or element failed.
	OK bool
	// Failed is set if a whole step, or the call, did.
	Failed bool
	// Refused is set if the request was found wrong before any step ran.
	Refused bool
	// Notes are the remarks of a classic call, for which its bare result has no place.
	Notes []string
}

const (
	keptErrors = 3 // of a step, whatever the budget
	keptNotes  = 4
)

// Refusal is the answer to a request that was found wrong before any step ran.
func Refusal(err error) Answer {
	return Answer{Text: `{"ok":false,"error":` + errorJSON(err) + `}`, Failed: true, Refused: true}
}

func errorJSON(err error) string {
	text, _ := rawjson.Marshal(asError(err)) // text and a number
	return text
}

// entry is a step's place in the answer, with the parts that the budget may shorten.
type entry struct {
	*step
	result, errors *budget.Slot // nil if not shown
}

// isShown decides between the result and "used".
func (s *step) isShown() bool {
	switch {
	case s.effect != Read:
		return true
	case s.show != nil:
		return *s.show
	}
	return len(s.consumers) == 0 || slices.ContainsFunc(s.consumers, func(c *step) bool { return c.failed() || c.skipped != "" })
}

func (r *run) answer(fault *Error, whole bool) Answer {
	a := Answer{OK: fault == nil, Failed: fault != nil}
	entries := make([]entry, len(r.steps))
	var slots, parts []*budget.Slot
	var failed []string
	for i, s := range r.steps {
		if entries[i] = r.entry(s); entries[i].result != nil {
			slots = append(slots, entries[i].result)
		}
		if entries[i].errors != nil {
			slots = append(slots, entries[i].errors)
		}
		if s.failed() {
			failed, a.Failed = append(failed, strconv.Itoa(s.number)), true
		}
		a.OK = a.OK && !s.failed() && len(s.errors) == 0
	}
	tokens := cmp.Or(r.budget, r.registry.options.Budget)
	for _, p := range r.parts {
		parts = append(parts, &budget.Slot{Value: p.text, Priority: math.MaxInt})
		if r.budget == 0 && !whole {
			// A person is to read all of it before agreeing, so only an explicit budget counts it.
			tokens = min(tokens+budget.Estimate(p.text), MaxBudget)
		}
	}
	render := func() string { return r.render(a.OK, failed, fault, entries, parts) }
	if whole {
		a.Text = render()
	} else {
		a.Text = budget.Fit(r.registry.store, tokens, append(slots, parts...), render)
	}
	if !whole && len(a.Text) > budget.MaxCharacters {
		a.Text = r.outline(gjson.Parse(a.Text))
	}
	return a
}

func (r *run) entry(s *step) entry {
	e := entry{step: s}
	if s.err == nil && s.skipped == "" && s.isShown() {
		e.result = &budget.Slot{Value: s.shown(), Rows: s.rows, Priority: s.priority, Table: r.table, From: s.recalled}
	}
	if len(s.errors) > 0 {
		listed := make([]string, len(s.errors))
		for i, failure := range s.errors {
			const longestItem = 300
			if len(failure.item) > longestItem {
				failure.item = rawjson.Quote(rawjson.Preview(failure.item))
			}
			listed[i] = `{"item":` + failure.item + "," + errorJSON(failure.err)[1:]
		}
		e.errors = &budget.Slot{Value: rawjson.List(listed), Priority: s.priority, Least: keptErrors}
	}
	return e
}

// render puts the outcome first, so that a reader need not go through the steps to learn it.
func (r *run) render(ok bool, failed []string, fault *Error, entries []entry, parts []*budget.Slot) string {
	var out strings.Builder
	out.WriteString(`{"ok":` + strconv.FormatBool(ok))
	if failed != nil {
		out.WriteString(`,"failed":` + rawjson.List(failed))
	}
	if fault != nil {
		out.WriteString(`,"error":` + errorJSON(fault))
	}
	if r.note != "" {
		out.WriteString(`,"note":` + rawjson.Quote(r.note))
	}
	out.WriteString(`,"steps":[`)
	for i, e := range entries {
		if i > 0 {
			out.WriteByte(',')
		}
		e.render(&out)
	}
	out.WriteByte(']')
	for i, p := range r.parts {
		if p.text == "" {
			continue
		}
		text := parts[i].Text()
		if cut := parts[i].Cut; cut != nil {
			text = rawjson.With(gjson.Parse(text), "cut", cut.JSON())
			if note := cut.Note(); note != "" {
				text = rawjson.With(gjson.Parse(text), "note", rawjson.Quote(note))
			}
		}
		out.WriteString("," + rawjson.Quote(p.name) + ":" + text)
	}
	out.WriteByte('}')
	return out.String()
}

func (e entry) render(out *strings.Builder) {
	member := func(name, value string) {
		out.WriteString(name)
		out.WriteString(value)
	}
	member(`{"op":`, rawjson.Quote(e.def.name))
	switch {
	case e.err != nil:
		member(`,"error":`, errorJSON(e.err))
	case e.skipped != "":
		member(`,"skipped":`, rawjson.Quote(e.skipped))
	case e.result == nil:
		member(`,"used":`, "true")
	default:
		member(`,"result":`, e.result.Text())
	}
	notes := briefNotes(e.notes)
	if e.errors != nil {
		member(`,"errors":`, e.errors.Text())
		if cut := e.errors.Cut; cut != nil {
			notes = append(notes, fmt.Sprintf("%d of %d errors shown: recall handle %q", cut.Shown, cut.Total, cut.Handle))
		}
	}
	isCut := e.result != nil && e.result.Cut != nil
	if isCut && e.writes > 0 {
		notes = append(notes, e.writesMade())
	}
	if isCut && e.result.Cut.Note() != "" {
		notes = append(notes, e.result.Cut.Note())
	}
	if len(notes) > 0 {
		member(`,"note":`, rawjson.Quote(strings.Join(notes, "; ")))
	}
	if isCut {
		member(`,"cut":`, e.result.Cut.JSON())
	}
	out.WriteByte('}')
}

// briefNotes says each note once, and counts those past the first few.
func briefNotes(all []string) []string {
	var notes []string
	more := 0
	for _, note := range all {
		switch {
		case slices.Contains(notes, note):
		case len(notes) < keptNotes:
			notes = append(notes, note)
		default:
			more++
		}
	}
	if more > 0 {
		notes = append(notes, fmt.Sprintf("%d more notes", more))
	}
	return notes
}
