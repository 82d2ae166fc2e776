package design

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"aimpipe/design/internal/breaks"
	"aimpipe/design/internal/check"
	"aimpipe/design/internal/edit"
	"aimpipe/design/internal/statefile"
	"aimpipe/internal/fault"
	"aimpipe/internal/safefile"
)

// Proposal is a set of changes that waits to be confirmed, as a person should see it.
type Proposal struct {
	ID string `json:"proposal_id"`
	// Blocked words the errors that the changes add, if any. Those that the file has already do not block.
	Blocked  string    `json:"blocked,omitempty" doc:"the errors that the changes add, for which confirming fails"`
	Files    []string  `json:"files" doc:"what confirming writes"`
	Diff     string    `json:"diff"`
	Findings []Finding `json:"findings" doc:"of the design once changed, but for the accepted warnings"`
	// Accepted counts the warnings that the design had when it was last confirmed, and still has.
	Accepted int            `json:"accepted_warnings,omitempty" doc:"how many it had already at the last confirm; get_architecture lists them"`
	Breaks   []breaks.Break `json:"breaks"`
	Adds     []string       `json:"adds,omitempty" doc:"the wiring of new keys that touch nothing which is there"`
}

// timestamp is now, as AimDB's tools write it but for the fraction.
func timestamp() string { return time.Now().UTC().Format("2006-01-02T15:04:05-07:00") }

// Check refuses a change that no design could take. It reads no file.
func Check(change Change) error { return edit.Check(change) }

// Propose works out what the changes, in any order, make of the state file, and keeps that under
// an id from [NewProposalID] until it is confirmed or discarded. It changes no design file.
func (w *Workspace) Propose(ctx context.Context, id, path string, changes []Change) (*Proposal, error) {
	before, err := w.Load(ctx, path)
	if err != nil {
		return nil, err
	}
	state, decisions, err := edit.Apply(before.State, changes)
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
	kept := storedProposal{Pending: Pending{ID: id, ChangeType: changes[0].Type, Changes: changes}, Text: after.Text, Diff: diff}
	for _, change := range changes {
		if change.Type != kept.ChangeType {
			kept.ChangeType = "multiple"
		}
	}
	proposed := validated(before.source, after, state) // not the state read back, whose tables have lost their origins
	kept.Blocked = summary(check.Errors(check.Added(before.Findings, proposed.Findings)))
	return w.offer(ctx, kept, before, proposed)
}

// ProposeMerge is like [Workspace.Propose] for joining the two sides of a state file in which git has left conflicts.
// The diff starts from the file as it is, and the breaks from our side of it.
func (w *Workspace) ProposeMerge(ctx context.Context, id, path string) (*Proposal, error) {
	conflicted, err := w.Load(ctx, path)
	if !conflicted.Exists {
		return nil, cmp.Or(err, conflicted.Require())
	}
	ours, merged, err := statefile.Merge(conflicted.source.Path, conflicted.Text)
	if err != nil {
		return nil, err
	}
	before := validated(conflicted.source, ours, ours.State)
	after := validated(conflicted.source, merged, merged.State)
	// Errors do not block it, since they can only be mended once the file parses again.
	kept := storedProposal{
		Pending: Pending{ID: id, ChangeType: "merge", Changes: []Change{{Type: "merge"}}},
		Text:    merged.Text, Diff: unifiedDiff(conflicted.source.Path, conflicted.source.Path, conflicted.Text, merged.Text),
	}
	return w.offer(ctx, kept, before, after)
}

func unifiedDiff(oldName, newName, old, now string) string {
	return strings.ReplaceAll(udiff.Unified(oldName, newName, old, now), "\r\n", "\n")
}

// offer completes a proposal that leads from one design to another, and keeps it.
func (w *Workspace) offer(ctx context.Context, kept storedProposal, before, after *Design) (*Proposal, error) {
	kept.CreatedAt = timestamp()
	kept.StatePath = before.source.Path
	kept.Base = digest(before.source)
	kept.Effects = w.effectsOf(kept, before, after)
	if w.options.DryRun {
		return kept.proposal(), nil
	}
	return kept.proposal(), w.saveProposal(ctx, kept)
}

func (w *Workspace) effectsOf(kept storedProposal, before, after *Design) *Proposal {
	difference := breaks.Between(before.plan, after.plan, w.keepsHub(after))
	e := &Proposal{Files: []string{}, Findings: after.Findings, Breaks: difference.Breaks, Adds: difference.Adds}
	// If the file is as a confirm left it, the user has been shown its warnings. After an edit by hand they have not.
	if _, _, err := w.lastUndo(before.source); err == nil {
		added := map[Finding]bool{}
		for _, f := range check.Added(before.Findings, after.Findings) {
			added[f] = true
		}
		e.Findings = slices.DeleteFunc(slices.Clone(after.Findings), func(f Finding) bool { return f.Severity != check.Error && !added[f] })
		e.Accepted = len(after.Findings) - len(e.Findings)
	}
	if kept.Blocked == "" {
		e.Files = append([]string{kept.StatePath}, w.outputPaths(after)...)
	}
	return e
}

// Show returns a pending proposal as it was first shown, and whether the state file has changed since.
func (w *Workspace) Show(ctx context.Context, id string) (proposal *Proposal, outdated bool, err error) {
	kept, err := w.readProposal(id)
	if err != nil {
		return nil, false, err
	}
	before, loadErr := w.Load(ctx, kept.StatePath)
	outdated = loadErr != nil || digest(before.source) != kept.Base
	if kept.Effects != nil {
		return kept.proposal(), outdated, nil
	}
	// The first release stored only the diff, so the rest is worked out anew.
	if outdated {
		return nil, true, fault.New(fault.CodeConflict, "%s has changed since the proposal was made", kept.StatePath).WithHint("reject it, and propose again")
	}
	after, err := w.parse(safefile.File{Path: kept.StatePath, Text: kept.Text, Exists: true})
	if err != nil {
		return nil, false, err
	}
	kept.Effects = w.effectsOf(kept, before, after)
	return kept.proposal(), false, nil
}

// summary words errors for the message of a failure.
func summary(errors []Finding) string {
	const most = 3
	var parts []string
	for _, f := range errors[:min(len(errors), most)] {
		parts = append(parts, f.Location+": "+f.Message)
	}
	if len(errors) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(errors)-most))
	}
	return strings.Join(parts, "; ")
}
