package design

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"aimpipe/design/internal/files"
	"aimpipe/design/internal/gen"
	"aimpipe/internal/fault"
)

// Target says what to generate.
type Target struct {
	StatePath string
	// Project asks for the common and hub crates instead of the flat file.
	Project bool
	// AimDB is a major version of aimdb-core. Zero is that of the flat file there is, or else the newest.
	AimDB int
	// Check writes nothing, and lists what would be written as stale.
	Check bool
}

// Generated sorts the files of a target by what became of them.
type Generated struct {
	AimDB     int      `json:"aimdb" doc:"the major version of aimdb-core"`
	Written   []string `json:"written"`
	Unchanged []string `json:"unchanged"`
	Kept      []string `json:"kept" doc:"the user's, so left alone"`
	Stale     []string `json:"stale" doc:"with check: missing or out of date"`
	Notes     []string `json:"notes" doc:"what the design declares and the code leaves out"`
}

// Generate writes the diagram and Rust of a valid design. It replaces only files that it or AimDB's generator made.
func (w *Workspace) Generate(ctx context.Context, target Target) (*Generated, error) {
	if target.AimDB != 0 && !slices.Contains(gen.Majors(), target.AimDB) || target.Project && cmp.Or(target.AimDB, gen.DefaultMajor) != gen.DefaultMajor {
		return nil, fault.Invalid("cannot generate that for aimdb-core %d", target.AimDB).
			WithHint("a flat file is for one of %v, and a project for %d", gen.Majors(), gen.DefaultMajor)
	}
	d, err := w.Load(ctx, target.StatePath)
	if err = cmp.Or(err, d.Require()); err != nil {
		return nil, err
	}
	if errors := d.Errors(); len(errors) > 0 {
		return nil, fault.Invalid("the design has errors: %s", summary(errors)).WithHint("mend them first; get_architecture lists every finding")
	}
	if target.Project && d.State.Project == nil {
		return nil, fault.Invalid("the design has no [project] to name the crates after").
			WithHint(`add it with propose_edit {"table":"project","set":{"name":"my-system"}}`)
	}
	if !target.Check {
		unlock, err := w.root.Lock(ctx, "")
		if err != nil {
			return nil, err
		}
		defer unlock()
		// A confirm in between has written newer code than this design would give.
		if now, err := w.root.Read(d.source.Path, maxText); err != nil || now.Text != d.Text {
			return nil, fault.New(fault.CodeConflict, "%s changed just now", d.source.Path).WithHint("nothing was written; try again")
		}
	}
	result, writes, err := w.plan(d, target)
	if err != nil || target.Check {
		return result, err
	}
	result.Written, result.Stale = result.Stale, []string{}
	err = w.write("generated from "+d.source.Path, writes...)
	return result, err
}

func (w *Workspace) plan(d *Design, target Target) (*Generated, []files.Write, error) {
	result := &Generated{AimDB: gen.DefaultMajor, Written: []string{}, Unchanged: []string{}, Kept: []string{}, Stale: []string{}, Notes: []string{}}
	var out gen.Output
	var err error
	if target.Project {
		out, err = gen.Project(d.State)
	} else {
		old, _ := w.root.Read(gen.FlatPath, maxGenerated) // a failure shows when it is read below
		result.AimDB = cmp.Or(target.AimDB, majorOf(old.Text))
		out, err = gen.Flat(d.State, result.AimDB)
	}
	if err != nil {
		return nil, nil, fault.Invalid("%v", err)
	}
	var writes []files.Write
	for _, file := range append([]gen.File{{Path: gen.MermaidPath, Content: d.Diagram()}}, out.Files...) {
		switch old, err := w.root.Read(file.Path, maxGenerated); {
		case err != nil:
			return nil, nil, err
		case old.Exists && file.UserOwned:
			result.Kept = append(result.Kept, file.Path)
			out.Notes = append(gen.MissingTasks(d.State, old.Text), out.Notes...)
		case isUsers(old):
			result.Kept, result.Notes = append(result.Kept, file.Path), append(result.Notes, keptNote(file.Path))
		case sameText(old, file.Content):
			result.Unchanged = append(result.Unchanged, file.Path)
		default:
			result.Stale, writes = append(result.Stale, file.Path), append(writes, files.Write{Old: old, Text: file.Content})
		}
	}
	for _, note := range out.Notes {
		result.Notes = append(result.Notes, note.Location+": "+note.Message)
	}
	return result, writes, nil
}

func isUsers(old files.File) bool { return old.Exists && !gen.IsGenerated(old.Text) }

func keptNote(path string) string {
	return path + " is left alone, since it does not start with a generator's mark: move it away to have it generated"
}

// sameText overlooks the CRLF that a checkout on Windows gives generated files.
func sameText(old files.File, content string) bool {
	return old.Exists && strings.ReplaceAll(old.Text, "\r\n", "\n") == content
}

// majorOf keeps a project on the aimdb-core that its flat file was made for.
func majorOf(flat string) int {
	if major, ok := gen.FlatMajor(flat); ok && slices.Contains(gen.Majors(), major) {
		return major
	}
	return gen.DefaultMajor
}
