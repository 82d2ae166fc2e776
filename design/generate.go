package design

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"aimpipe/design/internal/gen"
	"aimpipe/internal/fault"
	"aimpipe/internal/safefile"
)

// Target says what to generate.
type Target struct {
	StatePath string
	// Project asks for the crates instead of the flat file.
	Project bool
	// Present asks for whichever of the two the workspace has, and for the flat file if it has neither.
	Present bool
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
	Stale     []string `json:"stale" doc:"missing or out of date: what check would write, and kept files that lack something"`
	Unchecked []string `json:"unchecked" doc:"kept files that may or may not fit the design"`
	Notes     []string `json:"notes" doc:"what the design declares and the code leaves out"`
}

// Generate writes the diagram and Rust of a valid design. It replaces only files that it or AimDB's
// generator made, and only adds to a tasks.rs or a Cargo.toml.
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
		unlock, err := w.lock(ctx, "")
		if err != nil {
			return nil, err
		}
		defer unlock()
		// A confirm in between has written newer code than this design would give.
		if now, err := w.root.Read(d.source.Path, maxText); err != nil || now.Text != d.Text {
			return nil, fault.New(fault.CodeConflict, "%s changed just now", d.source.Path).WithHint("nothing was written; try again")
		}
	}
	u, err := w.planUpdate(d, target)
	if err != nil {
		return nil, err
	}
	if target.Check {
		u.Written, u.Stale = []string{}, append(u.Written, u.Stale...)
		return &u.Generated, nil
	}
	return &u.Generated, w.write("generated from "+d.source.Path, u.writes...)
}

// planUpdate works out the writes of a target, and the result that they give.
func (w *Workspace) planUpdate(d *Design, target Target) (*update, error) {
	u := &update{Workspace: w, Generated: Generated{gen.DefaultMajor, []string{}, []string{}, []string{}, []string{}, []string{}, []string{}}}
	flat, _ := w.root.Read(gen.FlatPath, maxGenerated) // a failure shows when it is read below
	project := target.Project || target.Present && w.hasCrates(d)
	all := []gen.File{{Path: gen.MermaidPath, Content: d.Diagram(), Names: []string{}}}
	var out gen.Output
	var err error
	if !project || target.Present && flat.Exists {
		u.AimDB = cmp.Or(target.AimDB, majorOf(flat.Text))
		out, err = gen.Flat(d.plan, u.AimDB)
		all = append(all, out.Files...)
	}
	if project && err == nil { // its notes stand for both
		out, err = gen.Project(d.plan, w.layout(d))
		all = append(all, out.Files...)
	}
	if err != nil {
		return nil, fault.Invalid("%v", err)
	}
	u.files = all
	for _, file := range all {
		if err := u.add(file); err != nil {
			return nil, err
		}
	}
	u.noteAll(out.Notes)
	return u, nil
}

func isUsers(old safefile.File) bool { return old.Exists && !gen.IsGenerated(old.Text) }

func keptNote(path string) string {
	return path + " is left alone, since it does not start with a generator's mark: " + takeOver
}

// sameText overlooks the BOM and CRLF that an editor or a checkout on Windows gives generated files.
func sameText(old safefile.File, content string) bool {
	return old.Exists && strings.ReplaceAll(strings.TrimPrefix(old.Text, "\ufeff"), "\r\n", "\n") == content
}

// majorOf keeps a project on the aimdb-core that its flat file was made for.
func majorOf(flat string) int {
	if major, ok := gen.FlatMajor(flat); ok && slices.Contains(gen.Majors(), major) {
		return major
	}
	return gen.DefaultMajor
}
