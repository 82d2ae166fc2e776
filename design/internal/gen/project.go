package gen

import (
	"fmt"
	"slices"
	"strings"

	"aimpipe/design/internal/wiring"
)

// Layout is what a project has from earlier runs, and keeps.
type Layout struct {
	// Hub asks for the crate that runs every task, beside those of several binaries. It takes the place of a binary
	// of its name. It stays out of a new workspace, so that its lock file, profiles and target folder still hold.
	Hub bool
	// Workspace asks for the cargo workspace, which several binaries get in any case.
	Workspace bool
	// Foreign are the folders that hold a crate of the user's own, such as firmware. A binary of that name is not generated.
	Foreign []string
	// WiredByUser are the crates whose main.rs has the wiring, as it had before programs were libraries, and is the
	// user's now. It needs the crate's other files as they are, so nothing is generated there.
	WiredByUser []string
}

// runtimeModules are the optional modules of the runtime crate, each with a cargo feature of its name.
var runtimeModules = []string{"history", wiring.KNX, wiring.MQTT, wiring.WS}

// Project generates the crate of the types, the crate of what the programs share, and one for each program.
// The design must have a [project].
func Project(plan *wiring.Plan, layout Layout) (Output, error) {
	project := plan.State.Project
	c := newCode(plan.State, DefaultMajor)
	c.Common = wiring.CommonCrate(project)
	c.Runtime = runtimeCrate(plan, layout)
	c.Edition = project.RustEdition()
	c.addPrograms(plan, layout)
	if layout.Workspace || plan.HasSeveralBinaries() {
		c.render(File{Path: WorkspacePath}, "workspace.toml", c)
	}
	c.output.Files = append(c.output.Files, File{Path: IgnorePath, Content: c.ignored()})
	c.render(File{Path: c.Common + "/Cargo.toml"}, "common.toml", c)
	c.render(File{Path: c.Common + "/src/lib.rs"}, "lib.rs", c)
	c.render(File{Path: c.Common + "/src/schema.rs", Names: c.typeNames()}, "schema.rs", c)

	isWiredByUser := func(p *program) bool { return slices.Contains(layout.WiredByUser, p.Crate) }
	for _, p := range c.Programs {
		if !isWiredByUser(p) {
			continue
		}
		c.output.Files = append(c.output.Files, File{Path: p.Crate + "/src/main.rs", Names: p.names()})
		c.note("binaries", "%s has its wiring in a main.rs of yours, and is not generated: move your changes to %s in its tasks.rs, and delete that main.rs", p.Crate, wiring.BuilderHook)
	}
	c.Programs = slices.DeleteFunc(c.Programs, isWiredByUser)
	if len(c.Programs) > 0 {
		c.renderRuntime()
	}
	for _, p := range c.Programs {
		c.renderProgram(p)
	}
	return c.output, c.err
}

// runtimeCrate is NAME-runtime, unless a binary or a crate of the user's had that name first.
func runtimeCrate(plan *wiring.Plan, layout Layout) string {
	name := plan.State.Project.Name + "-runtime"
	isBinary := func(p *wiring.Program) bool { return strings.EqualFold(wiring.InRust(p.Crate), wiring.InRust(name)) }
	for slices.ContainsFunc(plan.Programs, isBinary) || slices.Contains(layout.Foreign, name) {
		name += "-shared"
	}
	return name
}

// Runtime names the crate of what the programs share.
func (out Output) Runtime() string { return out.code.Runtime }

// LacksRuntimeModule reports whether a feature is that of an optional module which is not generated.
func (out Output) LacksRuntimeModule(feature string) bool {
	return slices.Contains(runtimeModules, feature) && !out.code.Has(feature)
}

// UsesRuntimeModule reports whether a generated lib.rs needs that feature of the runtime crate.
func UsesRuntimeModule(library, feature string) bool {
	usesHistory := feature == "history" && strings.Contains(library, ".with_history(")
	return IsGenerated(library) && (usesHistory || strings.Contains(library, "runtime::"+feature+"::connector("))
}

func (c *code) renderRuntime() {
	c.render(File{Path: c.Runtime + "/Cargo.toml"}, "runtime.toml", c)
	c.render(File{Path: c.Runtime + "/rustfmt.toml"}, "rustfmt.toml", c)
	c.render(File{Path: c.Runtime + "/src/lib.rs", Names: c.Features()}, "runtime-lib.rs", c)
	c.render(File{Path: c.Runtime + "/src/serving.rs"}, "serving.rs", c)
	c.render(File{Path: c.Runtime + "/src/testing.rs"}, "testing.rs", c)
	for _, module := range runtimeModules {
		file := File{Path: c.Runtime + "/src/" + module + ".rs", Obsolete: !c.Has(module)}
		c.render(file, module+".rs", c)
	}
}

func (c *code) renderProgram(p *program) {
	c.render(File{Path: p.Crate + "/Cargo.toml"}, "program.toml", p)
	c.render(File{Path: p.Crate + "/src/main.rs", Names: []string{p.Library()}}, "main.rs", p)
	c.render(File{Path: p.Crate + "/src/lib.rs", Names: p.names()}, "program-lib.rs", p)
	c.render(File{Path: TasksPath(p.Crate), Tasks: &Tasks{p}}, "tasks.rs", p)
	c.render(File{Path: p.Crate + "/tests/wiring.rs"}, "wiring.rs", p)
	// Each program had a copy of this file before there was a runtime crate.
	c.output.Files = append(c.output.Files, File{Path: p.Crate + "/src/serving.rs", Obsolete: true})
}

// ignored is the lines of a .gitignore for what cargo and the programs leave behind.
func (c *code) ignored() string {
	lines := "target/\n"
	for _, p := range c.Programs {
		if history := p.History(); history != nil {
			lines += strings.ReplaceAll(history.Default, "{variant}", "*") + "*\n" // SQLite adds -wal and -shm
		}
	}
	return lines
}

// addPrograms chooses the programs that get a crate, and their place in the workspace.
func (c *code) addPrograms(plan *wiring.Plan, layout Layout) {
	hub, obstacles := wiring.HubCrate(plan.State.Project), wiring.CrateObstacles(plan.State)
	toDelete := "its folder"
	for _, p := range plan.Programs {
		own, at := &program{code: c, Program: p}, fmt.Sprintf("binaries[%d]", p.Index)
		switch {
		case layout.Hub && p.Crate == hub:
			toDelete = "its src/lib.rs"
		case obstacles[p.Index] != "":
			c.note(at, "binary %q is not generated: %s", p.Crate, obstacles[p.Index])
		case slices.Contains(layout.Foreign, p.Crate) && !p.IsHub:
			c.note(at, "binary %q is not generated: its folder has a crate of yours", p.Crate)
		default:
			c.Programs = append(c.Programs, own)
			c.Members = append(c.Members, p.Crate)
			c.output.Notes = append(c.output.Notes, p.Notes...)
		}
	}
	c.output.Notes = append(c.output.Notes, plan.LinkNotes(false)...)
	c.Excluded = layout.Foreign
	if !layout.Hub {
		return
	}
	whole := plan.Hub()
	c.Programs = append(c.Programs, &program{code: c, Program: whole})
	if !slices.Contains(c.Excluded, hub) {
		c.Excluded = append(slices.Clip(c.Excluded), hub)
	}
	c.note("binaries", "%s still runs every task in one program: once the other binaries' crates have their functions, delete %s and generate again", hub, toDelete)
	for _, n := range whole.Notes {
		if !slices.Contains(c.output.Notes, n) {
			c.note(n.Location, "in %s, %s", hub, n.Message)
		}
	}
}
