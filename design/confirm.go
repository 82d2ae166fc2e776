package design

import (
	"cmp"
	"context"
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
	outputs, err := w.outputs(done, source, paths, after)
	if err != nil {
		return nil, err
	}
	if unwritten && proposal.Undo == nil {
		if err := w.saveUndo(id, source, after.Text); err != nil {
			return nil, err
		}
	}
	if err := w.write(proposal.Diff, append(writes, outputs...)...); err != nil {
		return nil, err
	}
	if proposal.Undo != nil {
		err = w.dropUndo(source, proposal.Undo.Step)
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
	d := &Design{Exists: true, Text: file.Text, file: file}
	d.validate(file.State)
	return d, nil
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

// outputs renders the generated files of a confirm, and returns the writes that they need.
func (w *Workspace) outputs(done *Confirmed, state safefile.File, paths Paths, d *Design) ([]safefile.Write, error) {
	var writes []safefile.Write
	seen := []safefile.File{state}
	render := func(into *Output, named string, kind outputKind, text func(old string) (string, error)) error {
		old, err := w.root.Read(cmp.Or(named, kind.usual), maxGenerated)
		for _, other := range seen {
			if err == nil && old.Same(other) {
				return fault.Invalid("%s and %s are one file", fault.Quote(other.Path), fault.Quote(old.Path)).WithHint("give each its own path")
			}
		}
		if err == nil && named != "" {
			err = kind.fits(old)
		}
		seen = append(seen, old)
		switch {
		case err != nil && named != "":
			return err
		case err != nil:
			done.Notes = append(done.Notes, err.Error())
			return nil
		case isUsers(old):
			done.Notes = append(done.Notes, keptNote(old.Path))
			return nil
		}
		content, err := text(old.Text)
		*into = Output{old.Path, strings.Count(content, "\n")}
		if !sameText(old, content) {
			writes = append(writes, safefile.Write{Old: old, Text: content})
		}
		return err
	}
	err := render(&done.Mermaid, paths.Mermaid, diagramFile, func(string) (string, error) { return d.Diagram(), nil })
	if err != nil {
		return nil, err
	}
	if errors := d.Errors(); len(errors) > 0 {
		done.Notes = append(done.Notes, "no Rust is generated while the design has errors: "+summary(errors))
		return writes, nil
	}
	err = render(&done.Rust, paths.Rust, flatFile, func(old string) (string, error) {
		out, err := gen.Flat(d.plan, majorOf(old))
		if err != nil {
			return "", fault.Invalid("%v", err)
		}
		return out.Files[0].Content, nil
	})
	return writes, err
}

// replaceable lists the usual generated files that a confirm may write.
func (w *Workspace) replaceable(rust bool) []string {
	var paths []string
	for _, path := range []string{gen.MermaidPath, gen.FlatPath} {
		if old, err := w.root.Read(path, maxGenerated); err == nil && !isUsers(old) && (rust || path != gen.FlatPath) {
			paths = append(paths, path)
		}
	}
	return paths
}
