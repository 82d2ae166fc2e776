package design

import (
	"cmp"
	"context"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"aimpipe/design/internal/gen"
	"aimpipe/design/internal/statefile"
	"aimpipe/internal/fault"
	"aimpipe/internal/safefile"
)

// Paths names the files of a confirm, where they are not the usual ones.
type Paths struct{ State, Mermaid, Rust string }

// Confirmed is what a confirm did.
type Confirmed struct {
	Pending
	State *State
	// Mermaid and Rust are the generated files. One that was not generated has no path.
	Mermaid, Rust Output
	// Notes say what was not written, and why.
	Notes []string
}

// Output is a generated file.
type Output struct {
	Path  string
	Lines int
}

// Confirm writes the text that a proposal showed, with last_modified set unless it is an undo, and
// then the diagram and the flat Rust file. If it fails, the proposal stays.
func (w *Workspace) Confirm(ctx context.Context, id string, paths Paths) (*Confirmed, error) {
	proposal, err := w.readProposal(id)
	if err != nil {
		return nil, err
	}
	if proposal.Blocked != "" {
		return nil, fault.Invalid("the proposal adds errors: %s", proposal.Blocked).WithHint("nothing was written; propose it again with these mended")
	}
	path, err := statePath(cmp.Or(paths.State, proposal.StatePath))
	if err != nil {
		return nil, err
	}
	after, err := w.confirmed(path, proposal)
	if err != nil {
		return nil, err
	}

	unlock, err := w.lock(ctx, path)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if err := w.requirePending(id); err != nil { // another process may have resolved it meanwhile
		return nil, err
	}
	source, err := w.root.Read(path, maxText)
	if err != nil {
		return nil, err
	}
	var writes []safefile.Write
	unwritten := digest(source) == proposal.Base
	if unwritten {
		writes = append(writes, safefile.Write{Old: source, Text: after.Text, Delete: !after.Exists})
	} else if !isAsProposed(source, after, proposal) {
		hint := "nothing was written; send the same steps again for a diff against the file as it is now"
		if path != proposal.StatePath {
			hint = "nothing was written; the proposal was made for " + proposal.StatePath + ", so give state_path to the proposing steps too"
		}
		return nil, fault.New(fault.CodeConflict, "%s has changed since the proposal was made", path).WithHint("%s", hint)
	}
	done := &Confirmed{Pending: proposal.Pending, State: after.State}
	done.StatePath = path
	if !unwritten {
		done.Notes = append(done.Notes, path+" was as proposed already, and stays as it is")
	}
	u, err := w.planOutputs(done, source, paths, after)
	if err != nil {
		return nil, err
	}
	if unwritten && proposal.Undo == nil {
		if err := w.saveUndo(id, source, after.Text); err != nil {
			return nil, err
		}
	}
	if err := u.commit(proposal.Diff, writes...); err != nil {
		return nil, err
	}
	if proposal.Undo != nil {
		err = w.dropUndo(source, proposal.Undo.Step, math.MaxInt)
	}
	if err := cmp.Or(err, w.root.Remove(storedPath(id))); err != nil {
		done.Notes = append(done.Notes, err.Error())
	}
	return done, nil
}

// confirmed is the design that confirming a proposal leaves.
func (w *Workspace) confirmed(path string, proposal storedProposal) (*Design, error) {
	if proposal.Undo != nil {
		return w.parse(safefile.File{Path: path, Text: proposal.Text, Exists: !proposal.Undo.Deletes})
	}
	file, err := statefile.Parse(path, proposal.Text)
	if err == nil {
		file, err = file.Touch(timestamp())
	}
	if err != nil {
		return nil, err
	}
	return validated(safefile.File{Path: path, Text: file.Text, Exists: true}, file, file.State), nil
}

// isAsProposed reports whether source is the proposed file already, as after a confirm that was killed half way.
func isAsProposed(source safefile.File, proposed *Design, proposal storedProposal) bool {
	if proposal.Undo != nil {
		return source.Exists == proposed.Exists && source.Text == proposed.Text
	}
	current, err := statefile.Parse(source.Path, source.Text)
	if err == nil {
		current, err = current.Touch(proposed.State.Meta.LastModified)
	}
	return err == nil && current.Text == proposed.Text
}

// outputKind is one of the files that a confirm generates.
type outputKind struct {
	what, usual string
	endings     []string
	is          func(generated string) bool
}

var (
	diagramFile = outputKind{"the diagram", gen.MermaidPath, []string{".mermaid", ".mmd"}, gen.IsDiagram}
	flatFile    = outputKind{"the flat Rust file", gen.FlatPath, []string{".rs"}, gen.IsFlat}
)

// fits keeps a path that a caller names from putting the output in the place of another sort of file.
func (k outputKind) fits(old safefile.File) error {
	switch {
	case !slices.Contains(k.endings, filepath.Ext(old.Path)):
		return fault.Invalid("%s cannot be %s", k.what, fault.Quote(old.Path)).
			WithHint("give a path that ends in %s, or none to use %s", strings.Join(k.endings, " or "), k.usual)
	case gen.IsGenerated(old.Text) && !k.is(old.Text):
		return fault.Invalid("%s is another generated file, and not %s", fault.Quote(old.Path), k.what).
			WithHint("give another path, or none to use %s", k.usual)
	}
	return nil
}

// planOutputs works out the generated files of a confirm. It fills in what done says of them.
func (w *Workspace) planOutputs(done *Confirmed, state safefile.File, paths Paths, d *Design) (*update, error) {
	u := newUpdate(w)
	taken := []safefile.File{state}
	plan := func(into *Output, named string, kind outputKind, render func(old string) (string, error)) error {
		old, err := w.root.Read(cmp.Or(named, kind.usual), maxGenerated)
		if err != nil && named == "" { // a file that nobody asked for must not keep the design from being saved
			u.note("%v", err)
			return nil
		}
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(taken, old.Same); i >= 0 {
			return fault.Invalid("%s and %s are one file", fault.Quote(taken[i].Path), fault.Quote(old.Path)).WithHint("give each its own path")
		}
		taken = append(taken, old)
		if err := kind.fits(old); err != nil && named != "" {
			return err
		}
		content, err := render(old.Text)
		u.add(old, gen.File{Content: content})
		if !isUsers(old) {
			*into = Output{old.Path, strings.Count(content, "\n")}
		}
		return err
	}
	err := plan(&done.Mermaid, paths.Mermaid, diagramFile, func(string) (string, error) { return d.Diagram(), nil })
	if errors := d.Errors(); len(errors) > 0 {
		u.note("no Rust is generated while the design has errors: %s", summary(errors))
	} else if err == nil && (paths.Rust != "" || w.keepsFlatFile(d)) {
		err = plan(&done.Rust, paths.Rust, flatFile, func(old string) (string, error) {
			output, err := gen.Flat(d.plan, majorOf(old))
			if err != nil {
				return "", fault.Invalid("%v", err)
			}
			return output.Files[0].Content, nil
		})
	}
	done.Notes = append(done.Notes, u.result.Notes...)
	return u, err
}

// keepsFlatFile reports whether a confirm writes the flat file. A workspace that has crates in its place gets none.
func (w *Workspace) keepsFlatFile(d *Design) bool { return w.has(gen.FlatPath) || !w.hasCrates(d) }

// outputPaths lists the usual generated files that confirming a design writes.
func (w *Workspace) outputPaths(d *Design) []string {
	paths := []string{gen.MermaidPath}
	if len(d.Errors()) == 0 && w.keepsFlatFile(d) {
		paths = append(paths, gen.FlatPath)
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		old, err := w.root.Read(path, maxGenerated)
		return err != nil || isUsers(old)
	})
}
