package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/pipeline"
)

const indentStep = "  "

// Report lays a report out as tables and lines for a screen of that width. Where it leaves something out, it says so.
func Report(report *pipeline.Report, width int, colour bool) string {
	p := &page{colour: colour, width: width}
	for i, step := range report.Steps {
		p.step(i+1, step)
	}
	p.ending(report)
	return p.String()
}

// Remarks returns the errors and the notes of a report, without its results.
func Remarks(report *pipeline.Report) string {
	p := &page{}
	for i, step := range report.Steps {
		p.remarks(fmt.Sprintf("step %d: ", i+1), step)
		if step.DryRun {
			p.line("", fmt.Sprintf("step %d: dry run: nothing was sent", i+1))
		}
	}
	p.ending(report)
	return p.String()
}

func (p *page) ending(report *pipeline.Report) {
	for _, part := range report.Parts {
		p.section("", part.Name, part.Value)
	}
	if report.RolledBack != "" {
		p.section("", "rolled back", report.RolledBack)
	}
	if report.Err != nil {
		p.failure("", "", report.Err)
	}
	p.notes("", report.Notes)
}

func (p *page) section(indent, title, value string) {
	p.line(indent, p.style(bold, Text(title)))
	p.value(indent+indentStep, gjson.Parse(value))
}

func (p *page) step(number int, step pipeline.Result) {
	title := p.style(bold, fmt.Sprintf("%d %s", number, Text(step.Op)))
	switch {
	case step.Used:
		title += p.style(faint, "  used by a later step")
	case step.Skipped != "":
		title += p.style(faint, "  skipped: "+Text(step.Skipped))
	case step.DryRun:
		title += p.style(yellow, "  dry run: nothing was sent")
	}
	p.line("", title)
	for _, write := range step.Writes {
		p.section(indentStep, fmt.Sprintf("%s %s %s", write.Step, write.Op, write.Label), write.Value)
	}
	if step.Entries != nil {
		p.entries(step)
	} else if step.Value != "" {
		p.result(indentStep, step.Op, step.Value)
	}
	for _, attachment := range step.Attachments {
		if attachment.MIME == "text/plain" {
			p.drawing(attachment)
		}
	}
	p.remarks(indentStep, step)
}

func (p *page) drawing(attachment pipeline.Attachment) {
	if attachment.Label != "" {
		p.line(indentStep, p.style(bold, Text(attachment.Label)))
	}
	for line := range strings.Lines(string(attachment.Data)) {
		p.line(indentStep, Text(strings.TrimSuffix(line, "\n")))
	}
}

func (p *page) remarks(indent string, step pipeline.Result) {
	if step.Err != nil {
		p.failure(indent, "", step.Err)
	}
	if step.Partial && step.Err == nil {
		p.line(indent, p.style(yellow, "partial: ")+"this result is incomplete")
	}
	for _, failed := range step.Errors {
		p.failure(indent, Text(failed.Label)+": ", failed.Err)
	}
	p.notes(indent, step.Notes)
}

// entries gives results that have rows a section each, and puts the others into one table.
func (p *page) entries(step pipeline.Result) {
	hasRows := func(e pipeline.Entry) bool {
		value := gjson.Parse(e.Value)
		return value.Get("0").IsObject() || slices.ContainsFunc(value.Get("@values.#.0").Array(), gjson.Result.IsObject) ||
			value.Get("values").IsArray()
	}
	if slices.ContainsFunc(step.Entries, hasRows) {
		for _, e := range step.Entries {
			p.line(indentStep, p.style(bold, Text(e.Label)))
			p.result(indentStep+indentStep, step.Op, e.Value)
		}
		return
	}
	rows := make([]gjson.Result, len(step.Entries))
	for i, e := range step.Entries {
		rows[i] = gjson.Parse(new(rawjson.Object).Add("item", rawjson.Quote(e.Label)).Add("result", e.Value).String())
	}
	if len(rows) > 0 {
		p.table(indentStep, rows)
	}
}

func (p *page) result(indent, op, value string) {
	if view := views[op]; view == nil || !view(p, indent, gjson.Parse(value)) {
		p.value(indent, gjson.Parse(value))
	}
}

func (p *page) failure(indent, about string, err *fault.Error) {
	text := p.style(red, Text(string(err.Code))+": ") + about + Text(err.Message)
	if err.Applied != "" {
		text += " (applied: " + Text(err.Applied) + ")"
	}
	p.line(indent, text)
	if err.Hint != "" {
		p.line(indent+indentStep, Text(err.Hint))
	}
}

func (p *page) notes(indent string, notes []string) {
	for _, note := range notes {
		p.line(indent, p.style(yellow, "note: ")+Text(note))
	}
}
