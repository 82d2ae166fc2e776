package designops

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"

	"aimpipe/design"
	"aimpipe/internal/fault"
	"aimpipe/pipeline"
)

// proposalPart is the member of an answer that the proposing steps build.
const proposalPart = "proposal"

// draft is what the proposing steps of one call have asked for. They run one at a time.
type draft struct {
	id, statePath string // id is empty until a step proposes, and again once the draft is stored
	changes       []design.Change
	imports       []design.ObservedKey
	// alone makes the proposal of an undo or a merge, which has no changes and takes no other step.
	alone     proposer
	firstStep int
	shown     *proposal
}

type proposer func(w *design.Workspace, ctx context.Context, id, path string) (*design.Proposal, error)

type draftKey struct{}

func draftOf(c *pipeline.Call) *draft {
	return pipeline.Scoped(c, draftKey{}, func() *draft { return &draft{} })
}

// proposal has its short members first, since a cut takes from the end.
type proposal struct {
	Message   string `json:"message"`
	Workspace string `json:"workspace"`
	*design.Proposal
}

// proposed is the result of a proposing step.
type proposed struct {
	ProposalID string `json:"proposal_id"`
	Message    string `json:"message"`
}

// join makes a step part of the call's proposal.
func (o *Ops) join(c *pipeline.Call, file StateFile) (*draft, proposed, error) {
	d, path := draftOf(c), filepath.ToSlash(filepath.Clean(cmp.Or(file.StatePath, design.StatePath)))
	if d.id == "" {
		*d = draft{id: design.NewProposalID(), statePath: path, firstStep: c.Step()}
	}
	if d.alone != nil {
		return nil, proposed{}, errNotAlone()
	}
	if path != d.statePath {
		return nil, proposed{}, fault.Invalid("the steps of one proposal name two state files").WithHint("give each step the same state_path")
	}
	// The proposal is made once, from the changes of all the steps, when the call ends.
	c.AtEnd(func(c *pipeline.Call) (any, error) {
		if d.id == "" || !c.Intact(proposalPart) {
			return d.shown, nil
		}
		shown, err := inWorkspace(o, c, "", func(w workspace) (*proposal, error) { return d.store(c, w) })
		if failure, ok := errors.AsType[*fault.Error](err); ok && failure.Origin == 0 {
			blamed := *failure // so that no step says "proposed" of a call that has failed
			blamed.Origin = d.firstStep
			return nil, &blamed
		}
		return shown, err
	})
	return d, proposed{d.id, "proposed"}, nil
}

// joinAlone makes a step the whole of the call's proposal.
func (o *Ops) joinAlone(c *pipeline.Call, file StateFile, propose proposer) (proposed, error) {
	if draftOf(c).id != "" {
		return proposed{}, errNotAlone()
	}
	d, usual, err := o.join(c, file)
	if err == nil {
		d.alone = propose
	}
	return usual, err
}

func errNotAlone() error {
	return fault.Invalid("an undo or a merge is a proposal by itself").WithHint("send it once, in a call with no other proposing step")
}

// store turns the draft into a pending proposal.
func (d *draft) store(c *pipeline.Call, w workspace) (*proposal, error) {
	made, err := d.propose(c, w)
	d.id = ""
	if err != nil {
		return nil, err
	}
	d.shown = present(made, w)
	if c.DryRun() && made.Blocked == "" {
		d.shown.Message = "a dry run: the proposal is not kept, so it cannot be confirmed"
	}
	return d.shown, nil
}

func (d *draft) propose(c *pipeline.Call, w workspace) (*design.Proposal, error) {
	if d.alone != nil {
		return d.alone(w.Workspace, c, d.id, d.statePath)
	}
	changes := d.changes
	if d.imports != nil { // as one, since keys from several steps may share a record
		current, err := w.Load(c, d.statePath)
		if err != nil {
			return nil, err
		}
		changes = slices.Concat(current.Import(d.imports).Changes, changes)
	}
	return w.Propose(c, d.id, d.statePath, changes)
}

func present(made *design.Proposal, w workspace) *proposal {
	if made.Blocked != "" {
		return &proposal{"these changes add errors, so they cannot be confirmed: mend the findings and propose again", w.dir, made}
	}
	return &proposal{"nothing is written yet: show the user the diff and what breaks, then call resolve_proposal", w.dir, made}
}

// changing is params that stand for one change.
type changing interface {
	change() design.Change
	file() StateFile
}

func (f StateFile) file() StateFile { return f }

// proposing completes an op that adds one change to the call's proposal. result makes its result from the usual one.
func proposing[P changing, R any](o *Ops, op pipeline.Op[P, R], result func(P, proposed) R) *pipeline.Definition {
	op.Effect = pipeline.Edit
	op.Part = proposalPart
	op.UsesRoots = o.Workspace == ""
	op.Brief = cmp.Or(op.Brief, op.Name)
	if op.Run == nil {
		op.Run = func(c *pipeline.Call, p P) (R, error) {
			usual, err := o.addChange(c, p)
			return result(p, usual), err
		}
	}
	op.Preview = op.Run
	return pipeline.Define(op)
}

// addChange adds a step's change to the call's proposal.
func (o *Ops) addChange(c *pipeline.Call, p changing) (proposed, error) {
	change := p.change()
	if err := design.Check(change); err != nil {
		return proposed{}, err
	}
	d, usual, err := o.join(c, p.file())
	if err == nil {
		change.Step = c.Step()
		d.changes = append(d.changes, change)
	}
	return usual, err
}

// plain is the result of most proposing ops.
func plain[P any](_ P, usual proposed) proposed { return usual }

// toJSON is the JSON object that sets the keys in a struct of params.
func toJSON(params any) json.RawMessage {
	text, _ := json.Marshal(params) // it was decoded from JSON
	return text
}

// Reason is the param that says why a change is made. Params embed it.
type Reason struct {
	Description string `json:"description" alias:"reason" doc:"Why; a confirm logs it in [[decisions]]."`
}

// OptionalReason is a [Reason] that may be left out.
type OptionalReason struct {
	Description string `json:"description,omitempty" alias:"reason" doc:"Why; a confirm logs it in [[decisions]]."`
}
