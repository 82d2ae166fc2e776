package design

import (
	"path"
	"slices"
	"strings"

	"aimpipe/design/internal/gen"
	"aimpipe/design/internal/wiring"
)

// layout keeps what is there: the hub, the workspace, and the user's own crates.
func (w *Workspace) layout(d *Design) gen.Layout {
	layout := gen.Layout{Hub: w.keepsHub(d), Workspace: gen.IsOurs(w.text(gen.WorkspacePath))}
	for _, manifest := range w.filesUnder(".", "Cargo.toml") {
		folder, _, isNested := strings.Cut(manifest, "/")
		if isNested && folder != wiring.CommonCrate(d.State.Project) && !slices.Contains(layout.Foreign, folder) && !w.isOurCrate(folder) {
			layout.Foreign = append(layout.Foreign, folder)
		}
	}
	for _, crate := range w.ourCrates() {
		main, library := w.text(crate+"/src/main.rs"), w.text(crate+"/src/lib.rs")
		hasOwnLibrary := library != "" && !gen.IsGenerated(library)
		if gen.HasWiring(main) && (!gen.IsGenerated(main) || hasOwnLibrary) {
			layout.WiredByUser = append(layout.WiredByUser, crate)
		}
	}
	return layout
}

// filesUnder lists the files that match a pattern in a folder, or up to three folders below it.
func (w *Workspace) filesUnder(folder, pattern string) (paths []string) {
	for _, between := range []string{"", "*", "*/*", "*/*/*"} {
		paths = append(paths, w.root.Glob(path.Join(folder, between, pattern))...)
	}
	return paths
}

// isInCopy reports whether a crate lies in a copy of the workspace, such as a backup or a git worktree. That has its own common crate.
func (w *Workspace) isInCopy(crate, common string) bool {
	for folder := crate; folder != "."; folder = path.Dir(folder) {
		if w.has(path.Join(folder, common, "Cargo.toml")) {
			return true
		}
	}
	return false
}

// otherTargets lists a crate's tests, examples, benchmarks and build script, each of which is compiled by itself.
func (w *Workspace) otherTargets(crate string) (files []string) {
	for _, pattern := range []string{"tests/*.rs", "examples/*.rs", "benches/*.rs", "build.rs"} {
		files = append(files, w.root.Glob(path.Join(crate, pattern))...)
	}
	return files
}

func (w *Workspace) rustFiles(crate string) []string {
	return append(w.filesUnder(crate+"/src", "*.rs"), w.otherTargets(crate)...)
}

// keepsHub reports whether a design of several binaries also has a crate that runs every task.
// A binary of that crate's name does not take it over unasked, since no proposal has shown what would stop.
func (w *Workspace) keepsHub(d *Design) bool {
	if d.State.Project == nil || !d.plan.HasSeveralBinaries() {
		return false
	}
	hub := wiring.HubCrate(d.State.Project)
	if slices.ContainsFunc(d.plan.Programs, func(p *wiring.Program) bool { return p.Crate == hub }) {
		return gen.RunsAllBinaries(w.text(hub+"/src/lib.rs")) || gen.RunsAllBinaries(w.text(hub+"/src/main.rs"))
	}
	// The folder may be that of a binary which has been renamed. A hub's socket has the project's name instead.
	wiredBy := w.text(hub+"/src/lib.rs") + w.text(hub+"/src/main.rs")
	wasBinary := strings.Contains(wiredBy, `"/tmp/`+hub)
	return !wasBinary && w.has(w.tasksPath(gen.TasksPath(hub)))
}

// hasCrates reports whether the workspace has generated crates of the design, also under names that it had
// earlier. For a state file beside the usual one, crates of another name are taken to be the usual one's.
func (w *Workspace) hasCrates(d *Design) bool {
	if d.State.Project == nil {
		return false
	}
	return len(w.filesUnder(wiring.CommonCrate(d.State.Project), "*")) > 0 || d.source.Path == StatePath && len(w.ourCrates()) > 0
}

// ourCrates lists the folders that hold a generated crate, or the user's copy of one.
func (w *Workspace) ourCrates() []string {
	folders, _ := w.root.List(".") // with none, reading the diagram reports the cause
	return slices.DeleteFunc(folders, func(folder string) bool { return !w.isOurCrate(folder) })
}

// isOurCrate goes by the marks, since firmware often has a tasks.rs too.
func (w *Workspace) isOurCrate(folder string) bool {
	return slices.ContainsFunc([]string{"/Cargo.toml", "/src/lib.rs", "/src/main.rs", "/src/serving.rs"}, func(file string) bool {
		return gen.IsGenerated(w.text(folder + file))
	})
}

// wasGeneratedIn tells a crate that was generated in a folder from a copy that the user has made there.
func (w *Workspace) wasGeneratedIn(folder string) bool {
	for _, file := range []string{folder + "/src/lib.rs", folder + "/src/main.rs", folder + "/src/schema.rs"} {
		if intact, _ := gen.Verify(file, w.text(file)); intact {
			return true
		}
	}
	// Earlier releases wrote no checksum, but their main.rs names a socket after the crate.
	main := w.text(folder + "/src/main.rs")
	namesSocket := func(name string) bool { return strings.Contains(main, `"/tmp/`+name+`.sock"`) }
	return gen.IsGenerated(main) && (namesSocket(folder) || namesSocket(strings.TrimSuffix(folder, "-hub")))
}

// usesFlatFile reports whether the root is a crate, or a crate below it mentions the flat file.
func (w *Workspace) usesFlatFile() bool {
	if w.has(gen.WorkspacePath) && !gen.IsOurs(w.text(gen.WorkspacePath)) || len(w.filesUnder("src", "*")) > 1 {
		return true
	}
	for _, manifest := range w.filesUnder("*", "Cargo.toml") {
		for _, file := range append(w.rustFiles(path.Dir(manifest)), manifest) {
			if strings.Contains(w.text(file), strings.TrimSuffix(path.Base(gen.FlatPath), ".rs")) {
				return true
			}
		}
	}
	return false
}

// tasksPath follows a tasks.rs that has grown into tasks/mod.rs. Rust refuses a crate that has both.
func (w *Workspace) tasksPath(usual string) string {
	if grown := strings.TrimSuffix(usual, ".rs") + "/mod.rs"; w.has(grown) {
		return grown
	}
	return usual
}

// taskModules returns the texts of the files into which the user has split a crate's tasks.rs.
func (w *Workspace) taskModules(crate string) (texts []string) {
	for _, file := range w.filesUnder(crate+"/src/tasks", "*.rs") {
		if file != crate+"/src/tasks/mod.rs" {
			texts = append(texts, w.text(file))
		}
	}
	return texts
}

func (w *Workspace) has(path string) bool {
	file, _ := w.root.Read(path, maxGenerated) // what cannot be read is not there for us
	return file.Exists
}

func (w *Workspace) text(path string) string {
	file, _ := w.root.Read(path, maxGenerated) // what cannot be read has no mark
	return file.Text
}
