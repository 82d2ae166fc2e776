package designops

import (
	"fmt"

	"aimpipe/design"
	"aimpipe/internal/fault"
	"aimpipe/pipeline"
)

type resolveParams struct {
	ProposalID string `json:"proposal_id" alias:"id"`
	Resolution string `json:"resolution" enum:"confirm,reject,revise" doc:"Confirm only once the user has agreed. The other two discard it."`
	Redirect   string `json:"redirect,omitempty" doc:"With revise: what the user wants instead."`
	StateFile
	MermaidPath string `json:"mermaid_path,omitempty" doc:"By default .aimdb/architecture.mermaid."`
	RustPath    string `json:"rust_path,omitempty" doc:"By default src/generated_schema.rs."`
}

type resolveResult struct {
	Resolution string  `json:"resolution" enum:"confirmed,rejected,revise"`
	ProposalID string  `json:"proposal_id"`
	Message    string  `json:"message"`
	Redirect   *string `json:"redirect,omitempty"`
	*Applied
}

// Applied is what a confirm adds to the result.
type Applied struct {
	ChangeType  string `json:"change_type" doc:"\"multiple\" if the steps differ."`
	StateToml   string `json:"state_toml"`
	RecordCount int    `json:"record_count"`
	Generated   struct {
		MermaidPath  string `json:"mermaid_path" doc:"Empty if it was not generated; notes says why."`
		RustPath     string `json:"rust_path" doc:"Likewise, or if the workspace has crates in its place."`
		MermaidLines int    `json:"mermaid_lines"`
		RustLines    int    `json:"rust_lines"`
	} `json:"generated"`
	Notes []string `json:"notes,omitempty"`
}

func (o *Ops) resolveProposal() *pipeline.Definition {
	return define(o, pipeline.Op[resolveParams, resolveResult]{
		Name: "resolve_proposal",
		Summary: "Confirms or discards a proposal. Confirming writes state.toml as the diff showed, the diagram and the flat Rust file, " +
			"and takes a call of its own, after the user has seen the diff.",
		Brief:    "resolve_proposal(proposal_id,resolution:confirm|reject|revise)",
		Keywords: "design apply approve accept commit cancel",
		Example: `[{"op":"remove_binary","params":{"binary_name":"demo-app"}},` +
			`{"op":"resolve_proposal","params":{"proposal_id":"$prev.proposal_id","resolution":"reject"}}]`,
		Effect: pipeline.Edit,
	}, func(c *pipeline.Call, w workspace, p resolveParams) (result resolveResult, err error) {
		if err := storeOwn(c, w, p); err != nil {
			return result, err
		}
		switch p.Resolution {
		case "confirm":
			result, err = confirm(c, w, p)
		case "reject":
			result, err = resolveResult{Resolution: "rejected", Message: "discarded"}, w.Discard(c, p.ProposalID)
		default:
			result, err = resolveResult{Resolution: "revise", Message: "discarded; propose again", Redirect: &p.Redirect}, w.Discard(c, p.ProposalID)
		}
		result.ProposalID = p.ProposalID
		if err == nil {
			o.session.resolve()
			if shown := draftOf(c).shown; shown != nil && shown.ID == p.ProposalID {
				shown.Message = result.Message
			}
		}
		return result, err
	})
}

// storeOwn makes the call's own draft pending, if that is what the step resolves.
func storeOwn(c *pipeline.Call, w workspace, p resolveParams) error {
	d := draftOf(c)
	switch {
	case d.id == "" || d.id != p.ProposalID:
		return nil
	case p.Resolution == "confirm" && c.Caller().Remote:
		return fault.New(fault.CodeNotAllowed, "a proposal cannot be confirmed in the call that makes it").
			WithHint("show the user its diff, and confirm it in the next call")
	case !c.Intact(proposalPart):
		return fault.Invalid("a proposing step failed, so there is no proposal").WithHint("mend that step, and send the list again")
	}
	_, err := d.store(c, w)
	return err
}

func confirm(c *pipeline.Call, w workspace, p resolveParams) (resolveResult, error) {
	done, err := w.Confirm(c, p.ProposalID, design.Paths{State: p.StatePath, Mermaid: p.MermaidPath, Rust: p.RustPath})
	if err != nil {
		return resolveResult{}, err
	}
	applied := &Applied{ChangeType: done.ChangeType, StateToml: w.path(done.StatePath), RecordCount: len(done.State.Records), Notes: done.Notes}
	applied.Generated.MermaidPath, applied.Generated.MermaidLines = w.path(done.Mermaid.Path), done.Mermaid.Lines
	applied.Generated.RustPath, applied.Generated.RustLines = w.path(done.Rust.Path), done.Rust.Lines
	message := "written"
	if done.State.Project != nil {
		message += `; generate with mode "project" brings the crates up to date`
	}
	return resolveResult{Resolution: "confirmed", Message: message, Applied: applied}, nil
}

type resetResult struct {
	Message string `json:"message"`
}

func (o *Ops) resetSession() *pipeline.Definition {
	return define(o, pipeline.Op[struct{}, resetResult]{
		Name:     "reset_session",
		Summary:  "Discards every pending proposal of the workspace. The design's files stay as they are.",
		Keywords: "design start over clear abandon",
		Example:  `[{"op":"reset_session"}]`,
		Effect:   pipeline.Edit,
	}, func(c *pipeline.Call, w workspace, _ struct{}) (resetResult, error) {
		draftOf(c).id = ""
		ids, err := w.PendingIDs()
		for i := 0; i < len(ids) && err == nil; i++ {
			err = w.Discard(c, ids[i])
		}
		o.session.reset()
		return resetResult{fmt.Sprintf("pending proposals discarded: %d", len(ids))}, err
	})
}

type generateParams struct {
	Mode  string `json:"mode,omitempty" enum:"flat,project,present" default:"present" doc:"flat: src/generated_schema.rs. project: the crates NAME-common and NAME-runtime, and NAME-hub or one for each of several binaries. present: those of the two that are there, else flat."`
	AimDB int    `json:"aimdb,omitempty" min:"1" doc:"The major version of aimdb-core; by default that of the flat file there is, else the newest."`
	Check bool   `json:"check,omitempty" doc:"Write nothing; list what is stale."`
	StateFile
}

type generateResult struct {
	design.Generated
	Workspace string `json:"workspace"`
}

func (o *Ops) generate() *pipeline.Definition {
	return define(o, pipeline.Op[generateParams, generateResult]{
		Name:     "generate",
		Summary:  "Writes the diagram and Rust from the design. It loses nothing that the user wrote; stale lists the files that they must mend, and notes says how.",
		Keywords: "design code codegen crate hub mermaid build cargo stale",
		Example:  `[{"op":"generate","params":{"mode":"project"}}]`,
		Effect:   pipeline.Edit,
	}, func(c *pipeline.Call, w workspace, p generateParams) (generateResult, error) {
		if draftOf(c).id != "" {
			c.Note("this call's proposal is not confirmed, so the code does not have it")
		}
		generated, err := w.Generate(c, design.Target{StatePath: p.StatePath, Mode: p.Mode, AimDB: p.AimDB, Check: p.Check})
		if err != nil {
			return generateResult{}, err
		}
		return generateResult{*generated, w.dir}, nil
	})
}
