package design

import (
	"context"
	"fmt"
	"time"

	"aimpipe/design/internal/check"
	"aimpipe/design/internal/edit"
	"aimpipe/design/internal/statefile"
	"aimpipe/internal/fault"
)

// Proposal is a set of changes that waits to be confirmed, as a person should see it.
type Proposal struct {
	ID string `json:"proposal_id"`
	// Blocked words the errors that the changes add, if any. Those that the file has already do not block.
	Blocked  string    `json:"blocked,omitempty" doc:"the errors that the changes add, for which confirming fails"`
	Files    []string  `json:"files" doc:"what confirming writes"`
	Diff     string    `json:"diff"`
	Findings []Finding `json:"findings" doc:"of the design once changed"`
	Breaks   []Break   `json:"breaks"`
}

// timestamp is now, as AimDB's tools write it but for the fraction.
func timestamp() string { return time.Now().UTC().Format("2006-01-02T15:04:05-07:00") }

// Check refuses a change that no design could take. It reads no file.
func Check(change Change, options Options) error {
	return edit.Check(change, options.withDefaults().Suggest)
}

// Propose works out what the changes, in any order, make of the state file, and keeps that under
// an id from [NewProposalID] until it is confirmed or discarded. It changes no design file.
func (w *Workspace) Propose(ctx context.Context, id, path string, changes []Change) (*Proposal, error) {
	before, err := w.Load(ctx, path)
	if err != nil {
		return nil, err
	}
	state, decisions, err := edit.Apply(before.State, changes, w.options.Suggest)
	if err != nil {
		return nil, err
	}
	if statefile.Same(before.State, state) {
		return nil, fault.Invalid("these steps change nothing in %s", before.source.Path).
			WithHint("the design is so already; producers and consumers follow the tasks' inputs and outputs")
	}
	for _, decision := range decisions {
		decision.Timestamp = timestamp()
		state.Decisions = append(state.Decisions, decision)
	}
	after, diff, err := before.file.Rewrite(state)
	if err != nil {
		return nil, err
	}
	if len(after.Text) > maxText<<20-len(timestamp()) {
		return nil, fault.New(fault.CodeLimit, "%s would pass the limit of %d MiB", before.source.Path, maxText).WithHint("propose less, or remove old decisions")
	}
	if !before.Exists {
		diff = after.Creation()
	}
	p := &Proposal{ID: id, Diff: diff, Findings: check.Validate(state, w.options.Suggest), Breaks: edit.Breaks(before.State, state)}
	p.Blocked, p.Files = summary(check.Added(before.Findings, p.Findings)), []string{}
	kept := stored{
		Pending: Pending{ID: id, ChangeType: changes[0].Type, CreatedAt: timestamp(), StatePath: before.source.Path, Changes: changes},
		Base:    digest(before.source), Text: after.Text, Diff: diff, Blocked: p.Blocked,
	}
	for _, change := range changes {
		if change.Type != kept.ChangeType {
			kept.ChangeType = "multiple"
		}
	}
	if p.Blocked == "" {
		p.Files = append([]string{before.source.Path}, w.replaceable(len(check.Errors(p.Findings)) == 0)...)
	}
	if w.options.DryRun {
		return p, nil
	}
	return p, w.keep(ctx, kept)
}

// summary words errors for the message of a failure.
func summary(errors []Finding) string {
	const most = 3
	text := ""
	for i, f := range errors[:min(len(errors), most)] {
		if i > 0 {
			text += "; "
		}
		text += f.Location + ": " + f.Message
	}
	if len(errors) > most {
		text += fmt.Sprintf("; and %d more", len(errors)-most)
	}
	return text
}
