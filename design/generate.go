package design

import (
	"cmp"
	"context"
	"slices"

	"aimpipe/design/internal/gen"
	"aimpipe/design/internal/wiring"
	"aimpipe/internal/fault"
	"aimpipe/internal/safefile"
)

// Values of Target.Mode.
const (
	// Present asks for whichever of the other two the workspace has, and for the flat file if it has neither.
	Present = "present"
	Flat    = "flat"
	Project = "project"
)

// Target says what to generate.
type Target struct {
	StatePath string
	// Mode is Present if it is empty.
	Mode string
	// AimDB is a major version of aimdb-core. Zero is that of the flat file there is, or else the newest.
	AimDB int
	// Check writes nothing, and lists what would be written as stale.
	Check bool
}

// Generated sorts the files of a target by what became of them.
type Generated struct {
	AimDB     int      `json:"aimdb" doc:"the major version of aimdb-core"`
	Written   []string `json:"written"`
	Removed   []string `json:"removed,omitempty" doc:"generated files that nothing needs any longer"`
	Unchanged []string `json:"unchanged"`
	Kept      []string `json:"kept" doc:"the user's, so left alone"`
	Stale     []string `json:"stale" doc:"missing or out of date: what check would write, and files that only the user can mend"`
	Unchecked []string `json:"unchecked" doc:"kept files that may or may not fit the design"`
	Notes     []string `json:"notes" doc:"what the design declares and the code leaves out"`
}

// Generate writes the diagram and Rust of a valid design. It replaces only files that it or AimDB's
// generator made. In a tasks.rs or a Cargo.toml it changes only what it has put there itself.
func (w *Workspace) Generate(ctx context.Context, target Target) (*Generated, error) {
	major := cmp.Or(target.AimDB, gen.DefaultMajor)
	if !slices.Contains(gen.Majors(), major) || target.Mode == Project && major != gen.DefaultMajor {
		return nil, fault.Invalid("cannot generate that for aimdb-core %d", target.AimDB).
			WithHint("a flat file is for one of %v, and a project for %d", gen.Majors(), gen.DefaultMajor)
	}
	d, err := w.Load(ctx, target.StatePath)
	if err := cmp.Or(err, d.Require()); err != nil {
		return nil, err
	}
	if errors := d.Errors(); len(errors) > 0 {
		return nil, fault.Invalid("the design has errors: %s", summary(errors)).WithHint("mend them first; get_architecture lists every finding")
	}
	if target.Mode == Project && d.State.Project == nil {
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
	result := &u.result
	slices.Sort(result.Stale) // Several checks add to it, and a script should not see which came first.
	if target.Check {
		outdated := slices.DeleteFunc(append(result.Written, result.Removed...), func(file string) bool { return slices.Contains(result.Stale, file) })
		result.Stale = append(outdated, result.Stale...)
		result.Written, result.Removed = []string{}, nil
		return result, nil
	}
	if u.unverified != nil {
		u.note("an edit cannot be seen in the files of an earlier generator, so %s has a copy of %s", replacedDir, fault.Join(u.unverified, 4))
	}
	return result, u.commit("generated from " + d.source.Path)
}

// planUpdate works out the writes of a target, and the result that they give.
func (w *Workspace) planUpdate(d *Design, target Target) (*update, error) {
	u := newUpdate(w)
	diagram, err := w.root.Read(gen.MermaidPath, maxGenerated)
	if err != nil {
		return nil, err
	}
	u.add(diagram, gen.File{Content: d.Diagram()})

	present := cmp.Or(target.Mode, Present) == Present
	wantsCrates := target.Mode == Project || present && w.hasCrates(d)
	wantsFlat := !wantsCrates || present && (target.AimDB != 0 || w.has(gen.FlatPath))
	var output gen.Output
	if wantsCrates {
		output, err = gen.Project(d.plan, w.layout(d))
		if err != nil {
			return nil, fault.Invalid("%v", err)
		}
		// Each confirm has written the flat file so far. It goes when the crates come, unless something uses it.
		// That is decided only once, so that a flat file which is asked for afterwards stays.
		runtime := output.Runtime() + "/Cargo.toml"
		cratesAreNew := !w.has(runtime) && slices.ContainsFunc(output.Files, func(f gen.File) bool { return f.Path == runtime })
		if target.AimDB == 0 && cratesAreNew && !w.usesFlatFile() {
			flat, _ := w.root.Read(gen.FlatPath, maxGenerated) // what cannot be read stays
			u.add(flat, gen.File{Obsolete: true})
			wantsFlat = false
		}
	}
	if wantsFlat {
		flat, err := w.root.Read(gen.FlatPath, maxGenerated)
		if err != nil {
			return nil, err
		}
		notes, err := u.addFlat(d, flat, target.AimDB)
		if err != nil {
			return nil, err
		}
		if !wantsCrates { // the notes of the crates stand for both
			output.Notes = notes
		}
	}
	if wantsCrates {
		err = u.addCrates(d, output)
	} else if present && d.source.Path == StatePath && len(w.ourCrates()) > 0 {
		u.unchecked(StatePath, "has no [project], so the crates that were generated from it no longer follow it")
	}
	for _, note := range output.Notes {
		u.note("%s: %s", note.Location, note.Message)
	}
	return u, err
}

// addFlat brings the flat file up to date, for that major version of aimdb-core or else for the one that it has.
func (u *update) addFlat(d *Design, old safefile.File, major int) ([]wiring.Note, error) {
	u.result.AimDB = cmp.Or(major, majorOf(old.Text))
	output, err := gen.Flat(d.plan, u.result.AimDB)
	if err != nil {
		return nil, fault.Invalid("%v", err)
	}
	u.add(old, output.Files[0])
	return output.Notes, nil
}

// majorOf keeps a project on the aimdb-core that its flat file was made for.
func majorOf(flat string) int {
	if major, ok := gen.FlatMajor(flat); ok && slices.Contains(gen.Majors(), major) {
		return major
	}
	return gen.DefaultMajor
}
