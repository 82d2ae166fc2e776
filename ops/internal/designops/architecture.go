package designops

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/design"
	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/pipeline"
)

type architectureParams struct {
	Name       string `json:"name,omitempty" alias:"record_name,task_name" doc:"Show this record, task or binary in full, with its decisions."`
	ProposalID string `json:"proposal_id,omitempty" doc:"Show this waiting proposal again."`
	StateFile
}

type architecture struct {
	Exists    bool   `json:"exists"`
	Workspace string `json:"workspace"`
	Message   string `json:"message,omitempty"`
	*Contents
	Session  sessionResult `json:"session"`
	Proposal *proposal     `json:"proposal,omitempty" doc:"With proposal_id: as it was first shown."`
}

// Contents is what the result has if there is a file.
type Contents struct {
	State         *design.State    `json:"state" doc:"All of state.toml; reach one record as $prev.state.records.#(name==\"X\")."`
	RecordCount   int              `json:"record_count"`
	DecisionCount int              `json:"decision_count"`
	Errors        int              `json:"validation_errors"`
	Warnings      int              `json:"validation_warnings"`
	Findings      []design.Finding `json:"findings"`
}

func (o *Ops) getArchitecture() *pipeline.Definition {
	return define(o, pipeline.Op[architectureParams, architecture]{
		Name: "get_architecture",
		Summary: "Gives the design in .aimdb/state.toml, its findings and the pending proposals; proposal_id shows one again. " +
			`It shows a line for each record and task; name shows one in full and select "*" everything, and later steps see all of state.`,
		Keywords: "design overview declared records tasks validate errors warnings",
		Example:  `[{"op":"get_architecture"},{"op":"get_architecture","params":{"name":"Temperature"}}]`,
		View:     architectureView,
	}, func(c *pipeline.Call, w workspace, p architectureParams) (architecture, error) {
		d, err := w.Load(c, p.StatePath)
		if err != nil {
			return architecture{}, err
		}
		result := architecture{Exists: d.Exists, Workspace: w.dir, Session: o.session.describe(c, w)}
		if p.ProposalID != "" {
			result.Proposal, err = showAgain(c, w, p.ProposalID)
			if err != nil {
				return result, err
			}
		}
		if !d.Exists {
			result.Message = "there is no design in " + cmp.Or(p.StatePath, design.StatePath) + "; propose_add_record or propose_import starts one"
			return result, nil
		}
		if names := namesIn(d.State); p.Name != "" && !slices.Contains(names, p.Name) {
			return result, fault.New(fault.CodeNotFound, "no record, task or binary %.80q", p.Name).WithHint("%s", fault.Suggest(p.Name, names, "names"))
		}
		errors := len(d.Errors())
		result.Contents = &Contents{d.State, len(d.State.Records), len(d.State.Decisions), errors, len(d.Findings) - errors, d.Findings}
		return result, nil
	})
}

func showAgain(c *pipeline.Call, w workspace, id string) (*proposal, error) {
	made, outdated, err := w.Show(c, id)
	if err != nil {
		return nil, err
	}
	shown := present(made, w)
	if outdated {
		shown.Message = "the file has changed since, so this cannot be confirmed: reject it, and propose again"
	}
	return shown, nil
}

func namesIn(s *design.State) (names []string) {
	for _, record := range s.Records {
		names = append(names, record.Name)
	}
	for _, task := range s.Tasks {
		names = append(names, task.Name)
	}
	for _, binary := range s.Binaries {
		names = append(names, binary.Name)
	}
	return names
}

// architectureView keeps each table where the result has it, but as one line.
func architectureView(p architectureParams, result string) string {
	whole := gjson.Parse(result)
	view := rawjson.Without(whole, "session")
	if ids := whole.Get("session.pending_ids"); ids.Get("0").Exists() {
		view = rawjson.With(gjson.Parse(view), "session", `{"pending_ids":`+ids.Raw+`}`)
	}
	state := whole.Get("state")
	switch {
	case p.ProposalID != "":
		return `{"proposal":` + whole.Get("proposal").Raw + `}`
	case !state.Exists():
		return view
	case p.Name != "":
		return `{"state":` + only(state, p.Name) + `}`
	}
	var s design.State
	_ = json.Unmarshal([]byte(state.Raw), &s) // it was encoded from one
	view = rawjson.With(gjson.Parse(view), "state", string(toJSON(outlineOf(&s))))
	return rawjson.With(gjson.Parse(view), "more", `"params.name shows one in full"`)
}

// only is the tables of a state that have that name, or are decisions on it.
func only(state gjson.Result, name string) string {
	var view rawjson.Object
	for _, list := range [][2]string{{"records", "name"}, {"tasks", "name"}, {"binaries", "name"}, {"decisions", "record"}} {
		var tables []string
		for table := range state.Get(list[0]).Values() {
			if table.Get(list[1]).Str == name {
				tables = append(tables, table.Raw)
			}
		}
		if tables != nil {
			view.Add(list[0], rawjson.List(tables))
		}
	}
	return view.String()
}

type outline struct {
	Project  string   `json:"project,omitempty"`
	Records  []string `json:"records"`
	Tasks    []string `json:"tasks,omitempty"`
	Binaries []string `json:"binaries,omitempty"`
}

func outlineOf(s *design.State) outline {
	out := outline{Records: []string{}}
	if s.Project != nil {
		out.Project = s.Project.Name
	}
	for _, r := range s.Records {
		line := r.Name + ": " + r.Buffer
		if r.Capacity != nil {
			line += fmt.Sprintf("(%d)", *r.Capacity)
		}
		var fields []string
		for _, f := range r.Fields {
			fields = append(fields, f.Name)
		}
		line += fmt.Sprintf("; keys %s; fields %s", cmp.Or(fault.Join(r.Keys(), 4), "(none)"), cmp.Or(fault.Join(fields, 8), "(none)"))
		for _, link := range r.Connectors {
			line += "; " + link.Direction + " " + link.Protocol
		}
		out.Records = append(out.Records, line)
	}
	for _, t := range s.Tasks {
		var inputs, outputs []string
		for _, port := range t.Inputs {
			inputs = append(inputs, port.Record)
		}
		for _, port := range t.Outputs {
			outputs = append(outputs, port.Record)
		}
		out.Tasks = append(out.Tasks, fmt.Sprintf("%s: [%s] to [%s]", t.Name, strings.Join(inputs, ", "), strings.Join(outputs, ", ")))
	}
	for _, b := range s.Binaries {
		out.Binaries = append(out.Binaries, b.Name+": "+fault.Join(b.Tasks, 8))
	}
	return out
}
