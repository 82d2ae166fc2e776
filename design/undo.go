package design

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"aimpipe/internal/fault"
	"aimpipe/internal/safefile"
)

const (
	undoVersion = 1
	maxUndo     = 32 // for each state file
	undoType    = "undo"
)

// undoEntry is what one confirm replaced. Each has a file, numbered in the order of the confirms.
type undoEntry struct {
	Version    int    `json:"version"`
	ProposalID string `json:"proposal_id"`
	Existed    bool   `json:"existed"`
	Before     string `json:"before"` // the text
	After      string `json:"after"`  // the digest of what was written
}

// undoPrefix starts the paths of the entries of one state file.
func undoPrefix(state safefile.File) string {
	return fmt.Sprintf("%s/undo-%.6x-", localDir, sha256.Sum256([]byte(state.Target())))
}

// undoNumbers lists the entries that are kept for a state file, oldest first.
func (w *Workspace) undoNumbers(state safefile.File) ([]int, error) {
	names, err := w.root.List(localDir)
	var numbers []int
	for _, name := range names {
		digits := strings.TrimSuffix(strings.TrimPrefix(localDir+"/"+name, undoPrefix(state)), ".json")
		if number, err := strconv.Atoi(digits); err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

func undoPath(state safefile.File, number int) string {
	return fmt.Sprintf("%s%d.json", undoPrefix(state), number)
}

// saveUndo stores what a confirm is about to replace with text.
func (w *Workspace) saveUndo(id string, state safefile.File, text string) error {
	numbers, err := w.undoNumbers(state)
	if err != nil {
		return err
	}
	next := slices.Max(append(numbers, 0)) + 1
	if last, err := w.readUndo(state, next-1); err == nil && last.isTakenBack(state) {
		// That confirm failed or was taken back. Its number is used again, so that it pushes no good entry out.
		next--
	}
	if err := w.dropUndo(state, 1, next-maxUndo); err != nil {
		return err
	}
	after := digest(safefile.File{Exists: true, Text: text})
	entry := undoEntry{Version: undoVersion, ProposalID: id, Existed: state.Exists, Before: state.Text, After: after}
	return w.saveJSON(undoPath(state, next), entry)
}

func (w *Workspace) readUndo(state safefile.File, number int) (entry undoEntry, err error) {
	err = w.readJSON(undoPath(state, number), undoVersion, &entry, "delete it, and propose the change that you want instead")
	return entry, err
}

// isTakenBack reports whether the file is as before the entry's confirm, which then failed or was taken back.
func (s undoEntry) isTakenBack(state safefile.File) bool {
	return s.Existed == state.Exists && s.Before == state.Text
}

// dropUndo forgets the entries with the numbers from first to last.
func (w *Workspace) dropUndo(state safefile.File, first, last int) error {
	numbers, err := w.undoNumbers(state)
	for i := 0; i < len(numbers) && err == nil; i++ {
		if first <= numbers[i] && numbers[i] <= last {
			err = w.root.Remove(undoPath(state, numbers[i]))
		}
	}
	return err
}

// lastUndo finds the confirm that left the state file as it is.
func (w *Workspace) lastUndo(state safefile.File) (entry undoEntry, number int, err error) {
	numbers, err := w.undoNumbers(state)
	if err != nil {
		return entry, 0, err
	}
	for _, number := range slices.Backward(numbers) {
		entry, err = w.readUndo(state, number)
		switch {
		case err != nil || entry.After == digest(state):
			return entry, number, err
		case !entry.isTakenBack(state):
			return entry, 0, fault.New(fault.CodeConflict, "%s was edited after the confirm of %s", state.Path, entry.ProposalID).
				WithHint("an undo would lose that edit: take it back first, or propose the change that you want instead")
		}
	}
	return entry, 0, fault.New(fault.CodeNotFound, "there is no confirm of %s to undo", state.Path).
		WithHint("this checkout keeps its last %d confirms; older ones are in version control", maxUndo)
}

// ProposeUndo is like [Workspace.Propose] for putting back the bytes from before the last confirm.
// Once it is confirmed, the next one goes a step further back.
func (w *Workspace) ProposeUndo(ctx context.Context, id, path string) (*Proposal, error) {
	before, loadErr := w.Load(ctx, path)
	if before.source.Path == "" {
		return nil, loadErr
	}
	entry, number, err := w.lastUndo(before.source) // a file that no longer parses was edited too
	if err != nil {
		return nil, err
	}
	after, err := w.parse(safefile.File{Path: before.source.Path, Text: entry.Before, Exists: entry.Existed})
	if err != nil || loadErr != nil {
		return nil, cmp.Or(loadErr, err)
	}
	name := before.source.Path
	if !entry.Existed {
		name = "/dev/null"
	}
	diff := unifiedDiff(before.source.Path, name, before.Text, entry.Before)
	kept := storedProposal{
		Pending: Pending{ID: id, ChangeType: undoType, Changes: []Change{{Type: undoType, Reason: "undoes " + entry.ProposalID}}},
		Text:    entry.Before, Diff: diff, Undo: &undoing{number, !entry.Existed},
	}
	return w.offer(ctx, kept, before, after)
}
