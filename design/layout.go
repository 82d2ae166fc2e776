package design

import (
	"slices"
	"strings"

	"aimpipe/design/internal/gen"
	"aimpipe/design/internal/wiring"
)

// layout keeps what is there: the hub, the workspace, and the user's own crates.
func (w *Workspace) layout(d *Design) gen.Layout {
	layout := gen.Layout{Hub: w.keepsHub(d), Workspace: gen.IsOurs(w.text(gen.WorkspacePath))}
	for _, pattern := range []string{"*/Cargo.toml", "*/*/Cargo.toml", "*/*/*/Cargo.toml"} {
		for _, manifest := range w.root.Glob(pattern) {
			folder, _, _ := strings.Cut(manifest, "/")
			if folder != wiring.CommonCrate(d.State.Project) && !slices.Contains(layout.Foreign, folder) && !w.isOurCrate(folder) {
				layout.Foreign = append(layout.Foreign, folder)
			}
		}
	}
	return layout
}

// keepsHub reports whether a design of several binaries also has a crate that runs every task.
// A binary of that crate's name does not take it over unasked, since no proposal has shown what would stop.
func (w *Workspace) keepsHub(d *Design) bool {
	if d.State.Project == nil || !d.plan.HasSeveralBinaries() {
		return false
	}
	hub := wiring.HubCrate(d.State.Project)
	if slices.ContainsFunc(d.plan.Programs, func(p *wiring.Program) bool { return p.Crate == hub }) {
		return gen.RunsAllBinaries(w.text(hub + "/src/main.rs"))
	}
	return w.has(w.tasksPath(gen.TasksPath(hub)))
}

// hasCrates reports whether the workspace has generated crates, also under the names of an earlier design.
func (w *Workspace) hasCrates(d *Design) bool {
	if d.State.Project == nil {
		return false
	}
	folders, _ := w.root.List(".") // with none, the check of the flat file reports the cause
	return slices.ContainsFunc(folders, func(folder string) bool {
		return folder == wiring.CommonCrate(d.State.Project) || gen.IsOurs(w.text(folder+"/Cargo.toml"))
	})
}

// isOurCrate goes by the marks, since firmware often has a tasks.rs too.
func (w *Workspace) isOurCrate(folder string) bool {
	return slices.ContainsFunc([]string{"/Cargo.toml", "/src/main.rs", "/src/serving.rs"}, func(file string) bool {
		return gen.IsGenerated(w.text(folder + file))
	})
}

// tasksPath follows a tasks.rs that has grown into tasks/mod.rs. Rust refuses a crate that has both.
func (w *Workspace) tasksPath(usual string) string {
	if grown := strings.TrimSuffix(usual, ".rs") + "/mod.rs"; w.has(grown) {
		return grown
	}
	return usual
}

func (w *Workspace) has(path string) bool {
	file, _ := w.root.Read(path, maxGenerated) // what cannot be read is not there for us
	return file.Exists
}

func (w *Workspace) text(path string) string {
	file, _ := w.root.Read(path, maxGenerated) // what cannot be read has no mark
	return file.Text
}
