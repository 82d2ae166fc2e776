package pipeline

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/pipeline/internal/budget"
	"aimpipe/pipeline/rawjson"
)

// outline shortens an answer that its errors and notes alone make too long for a host. The first
// entries stay whole, the others keep their status, and recall gives them all.
func (r *run) outline(answer gjson.Result) string {
	const markSize = 100
	steps := rawjson.Member(answer, "steps")
	whole, entries := rawjson.Elements(steps), make([]string, len(r.steps))
	for i, s := range r.steps {
		entries[i] = s.status()
	}
	cut := budget.Cut{Total: len(whole)}
	cut.Handle, _ = r.registry.store.Put(budget.Stored{Value: steps.Raw}) // entries within a budget are far smaller than the store
	room := budget.MaxCharacters - markSize - (len(answer.Raw) - len(steps.Raw)) - len(rawjson.List(entries))
	for i, entry := range whole {
		if room -= len(entry) - len(entries[i]); room < 0 {
			break
		}
		entries[i], cut.Shown = entry, i+1
	}
	var changes rawjson.Object
	return rawjson.Merge(answer, gjson.Parse(changes.Add("steps", rawjson.List(entries)).Add("cut", cut.JSON()).String()))
}

// status is the shortest entry that tells how a step ended.
func (s *step) status() string {
	const leftOut = "…"
	var out rawjson.Object
	out.Add("op", rawjson.Quote(s.def.name))
	switch {
	case s.err != nil:
		out.Add("error", errorJSON(&Error{Code: s.err.Code, Message: leftOut, Applied: s.err.Applied}))
	case s.skipped != "":
		out.Add("skipped", rawjson.Quote(s.skipped))
	case s.isShown():
		out.Add("result", rawjson.Quote(leftOut))
	default:
		out.Add("used", "true")
	}
	var notes []string
	if s.writes > 0 {
		notes = append(notes, s.writesMade())
	}
	if len(s.errors) > 0 {
		notes = append(notes, fmt.Sprintf("%d elements failed", len(s.errors)))
	}
	if notes != nil {
		out.Add("note", rawjson.Quote(strings.Join(notes, "; ")))
	}
	return out.String()
}

func (o *outcome) writesMade() string { return fmt.Sprintf("%d writes were made", o.writes) }
