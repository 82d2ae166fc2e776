package designops

import (
	_ "embed"

	"aimpipe/design"
	"aimpipe/pipeline"
)

const (
	markdown  = "text/markdown"
	jsonType  = "application/json"
	noDesign  = "There is no .aimdb/state.toml yet."
	resources = "aimdb://architecture"
)

//go:embed documents/conventions.md
var conventions string

// AddDocuments registers the resources and the prompts. A public server does not call it.
func (o *Ops) AddDocuments(r *pipeline.Registry) {
	r.SetPrompts(o.prompts)
	r.AddResources(
		pipeline.Resource{URI: resources, Name: "Architecture diagram", MIME: "text/plain",
			Description: "The design as a Mermaid flowchart.", Read: o.reading(readDiagram)},
		pipeline.Resource{URI: resources + "/state", Name: "Architecture state", MIME: "application/toml",
			Description: ".aimdb/state.toml as it is, and then as JSON.", Read: o.reading(readState)},
		pipeline.Resource{URI: resources + "/conflicts", Name: "Architecture conflicts", MIME: jsonType,
			Description: "The design's errors and warnings, and how it differs from the pinned instance.", Read: o.reading(o.readConflicts)},
		pipeline.Resource{URI: resources + "/conventions", Name: "Diagram conventions", MIME: markdown,
			Description: "How to read the diagram.", Read: func(*pipeline.Call, string) ([]pipeline.Content, error) {
				return []pipeline.Content{{MIME: markdown, Text: conventions}}, nil
			}},
		pipeline.Resource{URI: resources + "/memory", Name: "Design memory", MIME: markdown,
			Description: ".aimdb/memory.md: the reasons behind the design.", Read: o.reading(readMemory)},
	)
}

func (o *Ops) reading(read func(*pipeline.Call, workspace) ([]pipeline.Content, error)) func(*pipeline.Call, string) ([]pipeline.Content, error) {
	return func(c *pipeline.Call, _ string) ([]pipeline.Content, error) {
		return inWorkspace(o, c, "", func(w workspace) ([]pipeline.Content, error) { return read(c, w) })
	}
}

func readDiagram(c *pipeline.Call, w workspace) ([]pipeline.Content, error) {
	d, err := w.Load(c, "")
	if err != nil {
		return nil, err
	}
	text := d.Diagram()
	if !d.Exists {
		text += "  %% " + noDesign + "\n"
	}
	return []pipeline.Content{{MIME: "text/plain", Text: text}}, nil
}

// readState gives a file that does not parse too, so that it can be mended.
func readState(c *pipeline.Call, w workspace) ([]pipeline.Content, error) {
	d, err := w.Load(c, "")
	text, form := d.Text, any(d.State)
	switch {
	case err != nil && !d.Exists:
		return nil, err
	case err != nil:
		form = map[string]error{"error": err}
	case !d.Exists:
		text, form = "# "+noDesign+"\n", nil
	}
	return []pipeline.Content{{MIME: "application/toml", Text: text}, {MIME: jsonType, Text: string(toJSON(form))}}, nil
}

func (o *Ops) readConflicts(c *pipeline.Call, w workspace) ([]pipeline.Content, error) {
	d, err := w.Load(c, "")
	if err != nil {
		return nil, err
	}
	type remark struct {
		Location string `json:"location"`
		Message  string `json:"message"`
	}
	report := struct {
		Errors   []remark `json:"errors"`
		Warnings []remark `json:"warnings"`
		*design.Comparison
		Note string `json:"note,omitempty"`
	}{Errors: []remark{}, Warnings: []remark{}}
	for _, f := range d.Findings {
		list := &report.Warnings
		if f.Severity == "error" {
			list = &report.Errors
		}
		*list = append(*list, remark{f.Location, f.Message})
	}
	if _, pinned := o.Instances.Pinned(); !d.Exists {
		report.Note = noDesign
	} else if pinned {
		if comparison, err := o.compare(c, d, validateParams{}); err == nil {
			report.Comparison = &comparison
		} else {
			report.Note = "The instance was not compared: " + err.Error()
		}
	}
	return []pipeline.Content{{MIME: jsonType, Text: string(toJSON(report))}}, nil
}

func readMemory(c *pipeline.Call, w workspace) ([]pipeline.Content, error) {
	text, exists, err := w.Markdown(c, "")
	if !exists {
		text = "There is no .aimdb/memory.md yet; save_memory starts it.\n"
	}
	return []pipeline.Content{{MIME: markdown, Text: text}}, err
}
