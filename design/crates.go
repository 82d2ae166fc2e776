package design

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"aimpipe/design/internal/gen"
	"aimpipe/design/internal/manifest"
	"aimpipe/design/internal/model"
	"aimpipe/design/internal/wiring"
	"aimpipe/internal/fault"
	"aimpipe/internal/safefile"
)

// crateUpdate is the part of an update that concerns the crates of a project, in which the user has a share.
type crateUpdate struct {
	update *update
	design *Design
	output gen.Output
	// manifests holds the text that each crate's Cargo.toml will have, by the crate's folder.
	manifests map[string]string
}

// addCrates brings the crates up to date, and reports what would keep them from compiling or from running the user's code.
func (u *update) addCrates(d *Design, output gen.Output) error {
	c := &crateUpdate{update: u, design: d, output: output, manifests: map[string]string{}}
	for _, file := range output.Files {
		crate, _, _ := strings.Cut(file.Path, "/")
		if file.Tasks != nil {
			file.Path = u.workspace.tasksPath(file.Path)
		}
		old, err := u.workspace.root.Read(file.Path, maxGenerated)
		switch {
		case err != nil:
			return err
		case file.IsManifest():
			c.manifests[path.Dir(file.Path)] = c.addManifest(old, file.Content)
		case file.Tasks != nil && old.Exists:
			c.addTasks(crate, old, file.Tasks)
			c.checkOtherTargets(crate)
		default:
			u.add(old, file)
		}
	}
	c.checkOtherCrates()
	return nil
}

func (c *crateUpdate) addTasks(crate string, old safefile.File, tasks *gen.Tasks) {
	if slices.Contains(c.update.result.Kept, crate+"/src/lib.rs") { // the user's wiring may call anything
		c.update.result.Kept = append(c.update.result.Kept, old.Path)
		return
	}
	modules := c.update.workspace.taskModules(crate)
	updated, err := tasks.Update(old.Text, modules)
	if err != nil {
		c.update.result.Kept = append(c.update.result.Kept, old.Path)
		c.update.unchecked(old.Path, "gets no stubs, since "+err.Error()+": mend it, and generate again")
		return
	}
	if problems := append(updated.Problems, c.outdated(c.manifests[crate], append(modules, updated.Text))...); problems != nil {
		c.update.stale(old.Path, "%s", strings.Join(problems, "; and "))
	}
	if updated.Doubts != nil {
		c.update.unchecked(old.Path, strings.Join(updated.Doubts, "; and "))
	}
	if updated.Text == old.Text {
		c.update.result.Kept = append(c.update.result.Kept, old.Path)
		return
	}
	for _, change := range updated.Changes {
		c.update.note("tasks: %s %s", old.Path, change)
	}
	c.update.write(old, updated.Text)
}

// checkOtherTargets checks the tests, examples and further programs that the user has added to a crate.
func (c *crateUpdate) checkOtherTargets(crate string) {
	var files []string
	for _, folder := range []string{"tests", "examples", "benches", "src/bin"} {
		files = append(files, c.update.workspace.root.Glob(path.Join(crate, folder, "*.rs"))...)
	}
	for _, file := range files {
		text := c.update.workspace.text(file)
		if problems := c.outdated(c.manifests[crate], []string{text}); problems != nil && !gen.IsGenerated(text) {
			c.update.stale(file, "%s", strings.Join(problems, "; and "))
		}
	}
}

// outdated checks a crate's Rust against the design's names, unless the user may have added to the crate of the types.
func (c *crateUpdate) outdated(manifest string, texts []string) []string {
	common := wiring.CommonCrate(c.design.State.Project)
	if slices.ContainsFunc(c.update.result.Kept, func(file string) bool { return strings.HasPrefix(file, common+"/src/") }) {
		return nil
	}
	return c.output.OutdatedReferences(manifest, texts)
}

// addManifest gives a Cargo.toml what the code needs, and returns the text that it will have.
func (c *crateUpdate) addManifest(old safefile.File, wanted string) string {
	ours := gen.IsOurs(old.Text)
	isAimDBs := gen.IsGenerated(old.Text) && !ours // its generator keeps no edits, and names versions that do not build
	if !old.Exists || isAimDBs {
		c.update.write(old, wanted)
		return wanted
	}
	text, changed, err := manifest.Merge(gen.RenewHeader(old.Text), wanted, func(list, item string) bool { return ours && c.isRetired(list, item) })
	if ours && err == nil && changed == nil { // an old header alone is no reason to write
		c.update.result.Unchanged = append(c.update.result.Unchanged, old.Path)
		return old.Text
	}
	if ours && err == nil {
		c.update.write(old, text)
		for _, key := range changed {
			if strings.HasPrefix(key, "package.") {
				c.update.note("the %s of %s is replaced, since it follows the design: change it there", key, old.Path)
			}
		}
		return text
	}
	c.update.result.Kept = append(c.update.result.Kept, old.Path)
	switch {
	case gen.IsAimDBCommon(old.Text):
		c.update.stale(old.Path, "is from `aimdb generate --common-crate`, and is left alone: "+takeOver)
	case old.Path == gen.WorkspacePath && !ours && !manifest.HasWorkspace(old.Text):
		c.update.note("%s is left alone and has no [workspace], so each crate builds by itself", old.Path)
	case err != nil:
		c.update.stale(old.Path, "is left alone, since %v: mend it, or delete it to have it generated", err)
	case changed != nil:
		c.update.stale(old.Path, "is left alone, since it does not start with a generator's mark, and needs more in %s: add that, or %s", strings.Join(changed, ", "), takeOver)
	}
	return old.Text
}

// isRetired reports whether an item of a Cargo.toml, which the code does not need, is one that aimpipe put there.
func (c *crateUpdate) isRetired(list, item string) bool {
	w := c.update.workspace
	switch list {
	case "workspace.members":
		return c.isAbandoned(item) || len(w.filesUnder(item, "*")) == 0 && c.wasProgram(item)
	case "dependencies":
		// The shared crates are named after the project, which may have had another name.
		isShared := strings.HasSuffix(item, "-common") || strings.HasSuffix(item, "-runtime")
		return isShared && !c.isGenerated(item) && gen.IsOurs(w.text(item+"/Cargo.toml"))
	case "dependencies.aimdb-tokio-adapter.features":
		return item == "observability"
	}
	return strings.HasPrefix(list, "dependencies."+c.output.Runtime()+".")
}

func (c *crateUpdate) isGenerated(crate string) bool {
	return slices.ContainsFunc(c.output.Files, func(f gen.File) bool { return strings.HasPrefix(f.Path, crate+"/") })
}

// isAbandoned reports whether a crate was generated for a binary or a project that has gone or been renamed.
func (c *crateUpdate) isAbandoned(crate string) bool {
	return !c.isGenerated(crate) && c.update.workspace.wasGeneratedIn(crate)
}

// wasProgram reports whether the design has had a program of that name, as far as its decisions tell.
func (c *crateUpdate) wasProgram(name string) bool {
	isAbout := func(d model.Decision) bool { return d.Field == "binaries" && d.Record == name }
	return name == wiring.HubCrate(c.design.State.Project) || slices.ContainsFunc(c.design.State.Decisions, isAbout)
}

// checkOtherCrates looks at what is not generated: abandoned crates, and the members that the user has added.
func (c *crateUpdate) checkOtherCrates() {
	w := c.update.workspace
	for _, crate := range w.ourCrates() {
		if !c.isAbandoned(crate) {
			continue
		}
		tasks := w.tasksPath(gen.TasksPath(crate))
		if stranded := gen.UsersFunctions(append(w.taskModules(crate), w.text(tasks))); stranded != nil {
			c.update.stale(tasks, "has %s, but its crate is no longer generated: move the code to its task's crate, and delete the folder", fault.Join(stranded, 6))
		} else {
			c.update.note("%s is no longer generated: delete the folder", crate)
		}
	}
	for _, member := range manifest.Members(c.manifests["."]) {
		if c.isGenerated(member) || !filepath.IsLocal(member) || strings.ContainsAny(member, "*?[") {
			continue
		}
		if !w.has(member + "/Cargo.toml") {
			c.update.stale(gen.WorkspacePath, "has the member %s, in which cargo finds no Cargo.toml: make the crate, or remove the line", fault.Quote(member))
		} else if w.isOurCrate(member) {
			c.checkCopy(member)
		}
	}
}

// checkCopy checks a member that the user has copied from a generated crate. It does not follow the design.
func (c *crateUpdate) checkCopy(crate string) {
	var texts []string
	for _, file := range c.update.workspace.filesUnder(crate+"/src", "*.rs") {
		texts = append(texts, c.update.workspace.text(file))
	}
	if problems := c.outdated(c.update.workspace.text(crate+"/Cargo.toml"), texts); problems != nil {
		c.update.stale(crate, "is a copy that is not generated, and %s", strings.Join(problems, "; and "))
	}
}
