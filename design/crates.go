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
}

// addCrates brings the crates up to date, and reports what would keep them from compiling or from running the user's code.
func (u *update) addCrates(d *Design, output gen.Output) error {
	c := &crateUpdate{update: u, design: d, output: output}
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
			c.addManifest(old, file.Content)
		case file.Tasks != nil && old.Exists:
			c.addTasks(crate, old, file.Tasks)
		default:
			u.add(old, file)
		}
	}
	c.checkUsersCode()
	c.checkAbandoned()
	c.checkMembers()
	return nil
}

func (c *crateUpdate) addTasks(crate string, old safefile.File, tasks *gen.Tasks) {
	if slices.Contains(c.update.result.Kept, crate+"/src/lib.rs") { // the user's wiring may call anything
		c.update.result.Kept = append(c.update.result.Kept, old.Path)
		return
	}
	for _, file := range c.update.workspace.rustFiles(crate) {
		for _, text := range c.usersTexts([]string{file}) {
			c.update.staleIfAny(file, tasks.OutdatedCalls(text))
		}
	}
	modules := c.update.workspace.taskModules(crate)
	updated, err := tasks.Update(old.Text, modules)
	if err != nil {
		c.update.result.Kept = append(c.update.result.Kept, old.Path)
		c.update.unchecked(old.Path, "gets no stubs, since "+err.Error()+": mend it, and generate again")
		return
	}
	c.update.staleIfAny(old.Path, updated.Problems)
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

// addManifest gives a Cargo.toml what the code needs.
func (c *crateUpdate) addManifest(old safefile.File, wanted string) {
	ours := gen.IsOurs(old.Text)
	isAimDBs := gen.IsGenerated(old.Text) && !ours // its generator keeps no edits, and names versions that do not build
	if !old.Exists || isAimDBs {
		c.update.write(old, wanted)
		return
	}
	isRetired := func(list, item string) bool { return ours && c.isRetired(path.Dir(old.Path), list, item) }
	text, changed, err := manifest.Merge(gen.RenewHeader(old.Text), wanted, isRetired)
	if ours && err == nil && changed == nil { // an old header alone is no reason to write
		c.update.result.Unchanged = append(c.update.result.Unchanged, old.Path)
		return
	}
	if ours && err == nil {
		c.update.write(old, text)
		for _, key := range changed {
			if strings.HasPrefix(key, "package.") {
				c.update.note("the %s of %s is replaced, since it follows the design: change it there", key, old.Path)
			}
		}
		return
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
}

// isRetired reports whether an item of a crate's Cargo.toml, which the code does not need, must go.
// It must if aimpipe put it there, or if the crate would not build with it.
func (c *crateUpdate) isRetired(crate, list, item string) bool {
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
	case "dependencies." + c.output.Runtime() + ".features":
		if gen.UsesRuntimeModule(w.text(crate+"/src/lib.rs"), item) { // that is the wiring before this update
			return true
		}
		if c.output.LacksRuntimeModule(item) {
			c.update.note("%s/Cargo.toml loses the feature %s: %s has it only while a binary of the design needs it", crate, item, c.output.Runtime())
			return true
		}
	}
	return false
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

// checkUsersCode holds the user's Rust against the design, in each crate that depends on the design's types.
func (c *crateUpdate) checkUsersCode() {
	w := c.update.workspace
	common := wiring.CommonCrate(c.design.State.Project)
	if slices.Contains(c.update.result.Kept, common+"/src/schema.rs") { // the types are the user's, and that file has been judged
		return
	}
	// The user may have added types of their own to the common crate.
	added := c.usersTexts(w.filesUnder(common+"/src", "*.rs"))
	for _, file := range w.filesUnder(".", "Cargo.toml") {
		crate, manifest := path.Dir(file), c.update.textOf(file)
		if crate == common || c.isAbandoned(crate) || w.isInCopy(crate, common) || !strings.Contains(manifest, common) {
			continue
		}
		library := crate
		if c.isGenerated(crate) {
			library = w.tasksPath(gen.TasksPath(crate))
		}
		c.update.staleIfAny(library, c.output.OutdatedReferences(manifest, append(c.usersTexts(w.filesUnder(crate+"/src", "*.rs")), added...)))
		for _, target := range w.otherTargets(crate) {
			c.update.staleIfAny(target, c.output.OutdatedReferences(manifest, append(c.usersTexts([]string{target}), added...)))
		}
	}
}

// usersTexts gives the texts that files will have, but for those that generating keeps in step with the design.
func (c *crateUpdate) usersTexts(files []string) (texts []string) {
	for _, file := range files {
		crate, _, _ := strings.Cut(file, "/")
		if text := c.update.textOf(file); !gen.IsGenerated(text) || !c.isGenerated(crate) {
			texts = append(texts, text)
		}
	}
	return texts
}

// checkAbandoned reports the crates that are no longer generated, and the user's code that is stranded in them.
func (c *crateUpdate) checkAbandoned() {
	w := c.update.workspace
	for _, crate := range slices.DeleteFunc(w.ourCrates(), func(crate string) bool { return !c.isAbandoned(crate) }) {
		isEmpty := true
		for _, file := range w.rustFiles(crate) {
			if stranded := gen.UsersItems(w.text(file)); stranded != nil && !gen.IsGenerated(w.text(file)) {
				c.update.stale(file, "has %s, but its crate is no longer generated: move the code to its task's crate, and delete the folder", fault.Join(stranded, 6))
				isEmpty = false
			}
		}
		if isEmpty {
			c.update.note("%s is no longer generated: delete the folder", crate)
		}
	}
}

// checkMembers reports the members that the user has added to the workspace, and that cargo would not find.
func (c *crateUpdate) checkMembers() {
	for _, member := range manifest.Members(c.update.textOf(gen.WorkspacePath)) {
		isFolder := filepath.IsLocal(member) && !strings.ContainsAny(member, "*?[")
		if isFolder && !c.isGenerated(member) && !c.update.workspace.has(member+"/Cargo.toml") {
			c.update.stale(gen.WorkspacePath, "has the member %s, in which cargo finds no Cargo.toml: make the crate, or remove the line", fault.Quote(member))
		}
	}
}
