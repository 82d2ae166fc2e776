package design

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/safefile"
)

const (
	// An undo has a version of its own, since the first release would confirm it as an edit.
	editVersion   = 1
	storedVersion = 2
	maxPending    = 100
)

// Pending describes a proposal that is neither confirmed nor discarded.
type Pending struct {
	ID string `json:"id"`
	// ChangeType is the Type of all the changes, or "multiple".
	ChangeType string   `json:"change_type"`
	CreatedAt  string   `json:"created_at"`
	StatePath  string   `json:"state_path"`
	Changes    []Change `json:"changes"`
}

// storedProposal is a proposal's file. Each has its own, so that processes never write the same one.
type storedProposal struct {
	Version int `json:"version"`
	Pending
	Base    string `json:"base"` // digest of the file that was edited
	Text    string `json:"text"`
	Diff    string `json:"diff"`
	Blocked string `json:"blocked,omitempty"` // the errors that it adds
	// Effects is what it showed, but for the id, the diff and Blocked. It is nil in a proposal of the first release.
	Effects *Proposal `json:"effects,omitempty"`
	Undo    *undoing  `json:"undo,omitempty"`
}

// undoing marks a proposal whose text is written as it is.
type undoing struct {
	Step    int  `json:"step"`
	Deletes bool `json:"deletes"` // the confirm made the file
}

func (s storedProposal) proposal() *Proposal {
	shown := *s.Effects
	shown.ID = s.ID
	shown.Diff = s.Diff
	shown.Blocked = s.Blocked
	return &shown
}

func digest(f safefile.File) string {
	if !f.Exists {
		return "none"
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(f.Text)))
}

// NewProposalID returns an id that no other process will choose. Ids sort by age.
func NewProposalID() string {
	now := time.Now().UTC()
	return fmt.Sprintf("prop-%s-%03d%s", now.Format("20060102150405"), now.Nanosecond()/1e6, strings.ToLower(rand.Text()[:5]))
}

var proposalID = regexp.MustCompile(`^prop-[0-9a-z-]{1,60}$`)

func storedPath(id string) string { return localDir + "/" + id + ".json" }

// PendingIDs lists the pending proposals, oldest first.
func (w *Workspace) PendingIDs() ([]string, error) {
	names, err := w.root.List(localDir)
	ids := []string{}
	for _, name := range names {
		if id, isJSON := strings.CutSuffix(name, ".json"); isJSON && proposalID.MatchString(id) {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// saveProposal stores a proposal, and drops the oldest ones past maxPending.
func (w *Workspace) saveProposal(ctx context.Context, proposal storedProposal) error {
	proposal.Version = editVersion
	if proposal.Undo != nil {
		proposal.Version = storedVersion
	}
	unlock, err := w.lock(ctx, "")
	if err != nil {
		return err
	}
	defer unlock()
	older, err := w.PendingIDs()
	if err != nil {
		return err
	}
	for _, id := range older[:max(0, len(older)+1-maxPending)] {
		if err := w.root.Remove(storedPath(id)); err != nil {
			return err
		}
	}
	return w.saveJSON(storedPath(proposal.ID), proposal)
}

func (w *Workspace) saveJSON(path string, content any) error {
	text, err := json.Marshal(content)
	if err != nil {
		return fault.New(fault.CodeInternal, "cannot store %s: %v", path, err)
	}
	return w.saveLocal(path, string(text))
}

// readJSON reads a file of localDir, unless its version is past the newest that is known. remedy says what to do if it is damaged.
func (w *Workspace) readJSON(path string, newest int64, into any, remedy string) error {
	file, err := w.root.Read(path, maxGenerated)
	switch version := gjson.Get(file.Text, "version").Int(); {
	case err != nil:
		return err
	case !file.Exists:
		return fault.New(fault.CodeNotFound, "%s was removed just now", path).WithHint("get_architecture shows the design as it is")
	case version > newest:
		return fault.Invalid("%s was made by a newer release", path).WithHint("use that release, or %s", remedy)
	case version < 1 || json.Unmarshal([]byte(file.Text), into) != nil:
		return fault.Invalid("%s is damaged", path).WithHint("%s", remedy)
	}
	return nil
}

// saveLocal writes a file in localDir, under the lock. The audit does not cover those.
func (w *Workspace) saveLocal(path, text string) error {
	file, err := w.root.Read(path, maxGenerated)
	if err == nil {
		_, err = w.root.Replace(safefile.Write{Old: file, Text: text})
	}
	return err
}

func (w *Workspace) requirePending(id string) error {
	ids, err := w.PendingIDs()
	if err != nil || slices.Contains(ids, id) {
		return err
	}
	missing := fault.New(fault.CodeNotFound, "no pending proposal %s", fault.Quote(id))
	if len(ids) == 0 {
		return missing.WithHint("none is pending: it was resolved already, or made in another workspace")
	}
	return missing.WithHint("pending, newest last: %s", strings.Join(ids[max(0, len(ids)-5):], ", "))
}

func (w *Workspace) readProposal(id string) (proposal storedProposal, err error) {
	if err := w.requirePending(id); err != nil {
		return proposal, err
	}
	err = w.readJSON(storedPath(id), storedVersion, &proposal, "reject it, and propose again")
	return proposal, err
}

// Pending describes one pending proposal.
func (w *Workspace) Pending(id string) (Pending, error) {
	proposal, err := w.readProposal(id)
	return proposal.Pending, err
}

// Discard drops a pending proposal.
func (w *Workspace) Discard(ctx context.Context, id string) error {
	if err := w.requirePending(id); err != nil { // before the lock, which makes a folder
		return err
	}
	unlock, err := w.lock(ctx, "")
	if err != nil {
		return err
	}
	defer unlock()
	if err := w.requirePending(id); err != nil { // a confirm may have held the lock
		return err
	}
	return w.root.Remove(storedPath(id))
}
