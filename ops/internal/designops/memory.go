package designops

import (
	"cmp"
	"fmt"
	"math"

	"aimpipe/design"
	"aimpipe/internal/search"
	"aimpipe/pipeline"
)

// MemoryFile is the param by which an op names another memory file.
type MemoryFile struct {
	MemoryPath string `json:"memory_path,omitempty" doc:"A .md file in the workspace; by default .aimdb/memory.md."`
}

type saveParams struct {
	Entry string `json:"entry" doc:"Markdown; by habit a \"## Record\" section with the reasons for a choice."`
	Mode  string `json:"mode,omitempty" enum:"append,overwrite" default:"append"`
	MemoryFile
}

type saveResult struct {
	Written string `json:"written"`
	Mode    string `json:"mode"`
	Bytes   int    `json:"bytes" doc:"Of the whole file."`
	Message string `json:"message"`
}

func (o *Ops) saveMemory() *pipeline.Definition {
	return define(o, pipeline.Op[saveParams, saveResult]{
		Name:     "save_memory",
		Summary:  "Keeps a note on the design in .aimdb/memory.md, for later conversations.",
		Keywords: "remember record rationale write context",
		Example:  `[{"op":"save_memory","params":{"entry":"## Job\nBursts last 2 s at most."}}]`,
		Effect:   pipeline.Edit,
	}, func(c *pipeline.Call, w workspace, p saveParams) (saveResult, error) {
		size, err := w.SaveMemory(c, p.MemoryPath, p.Entry, p.Mode == "overwrite")
		return saveResult{w.path(cmp.Or(p.MemoryPath, design.MemoryPath)), p.Mode, size, "saved"}, err
	})
}

type searchParams struct {
	Query string `json:"query" doc:"Words or names; case and word forms do not matter."`
	Limit int    `json:"limit,omitempty" default:"5" min:"1"`
	MemoryFile
	StateFile
}

type passage struct {
	Source string  `json:"source" doc:"Such as memory.md:12 or decisions[3]."`
	Title  string  `json:"title"`
	Text   string  `json:"text"`
	Saved  string  `json:"saved,omitempty"`
	Score  float64 `json:"score"`
}

type searchResult struct {
	Results []passage `json:"results"`
	Count   int       `json:"count"`
}

func (o *Ops) searchMemory() *pipeline.Definition {
	return define(o, pipeline.Op[searchParams, searchResult]{
		Name:     "search_memory",
		Summary:  "Finds why the design is as it is: the sections of memory.md and the decisions that fit a query, best first.",
		Keywords: "notes rationale reason chose recall",
		Example:  `[{"op":"search_memory","params":{"query":"why do jobs get dropped"}}]`,
		Rows:     "results",
	}, func(c *pipeline.Call, w workspace, p searchParams) (searchResult, error) {
		all, err := passages(c, w, p)
		if err != nil {
			return searchResult{}, err
		}
		texts := make([]string, len(all))
		for i, found := range all {
			texts[i] = found.Title + "\n" + found.Title + "\n" + found.Text // a title counts twice
		}
		matches, results := search.Rank(p.Query, texts), []passage{}
		for _, match := range matches[:min(len(matches), p.Limit)] {
			all[match.Index].Score = math.Round(match.Score*100) / 100
			results = append(results, all[match.Index])
		}
		if len(matches) == 0 {
			c.Note("none of the %d notes and decisions in %s has these words", len(all), w.dir)
		} else if len(matches) > p.Limit {
			c.Note("%d more match; raise limit", len(matches)-p.Limit)
		}
		return searchResult{results, len(results)}, nil
	})
}

func passages(c *pipeline.Call, w workspace, p searchParams) (all []passage, err error) {
	text, _, err := w.Markdown(c, p.MemoryPath)
	if err != nil {
		return nil, err
	}
	for _, section := range design.Sections(text) {
		source := fmt.Sprintf("%s:%d", cmp.Or(p.MemoryPath, "memory.md"), section.Line)
		all = append(all, passage{Source: source, Title: section.Title, Text: section.Text, Saved: section.Saved})
	}
	d, err := w.Load(c, p.StatePath)
	if err != nil {
		c.Note("the decisions were not searched: %v", err)
		return all, nil
	}
	for i, decision := range d.State.Decisions {
		choice := decision.Chosen
		if decision.Alternative != "" {
			choice += ", not " + decision.Alternative
		}
		all = append(all, passage{
			Source: fmt.Sprintf("decisions[%d]", i), Title: decision.Record + " " + decision.Field, Text: choice + ": " + decision.Reason, Saved: decision.Timestamp,
		})
	}
	return all, nil
}
