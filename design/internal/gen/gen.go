// Package gen turns a design's wiring into a Mermaid diagram and Rust for AimDB's published crates.
// It reads and writes no files. Its callers validate the design first.
package gen

import (
	"bytes"
	"embed"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/wiring"
	"aimpipe/internal/mermaid"
	"aimpipe/internal/tomldoc"
)

// DefaultMajor is the newest major version of aimdb-core, and the one that Project targets.
const DefaultMajor = 2

// Majors lists the major versions of aimdb-core that Flat supports, oldest first.
func Majors() []int { return []int{1, DefaultMajor} }

// Where files go, under the workspace root.
const (
	MermaidPath   = ".aimdb/architecture.mermaid"
	FlatPath      = "src/generated_schema.rs"
	WorkspacePath = "Cargo.toml"
)

// TasksPath is where the user's code of a crate is.
func TasksPath(crate string) string { return crate + "/src/tasks.rs" }

// File is one generated file.
type File struct {
	Path    string // with slashes, under the workspace root
	Content string
	// Tasks is set for a tasks.rs, which is the user's once it is there.
	Tasks *Tasks
	// Names are the design's names that the file holds. It is nil if the design has no say in the file.
	Names []string
}

// IsManifest reports whether the file is a Cargo.toml, which the user may add to.
func (f File) IsManifest() bool { return path.Base(f.Path) == WorkspacePath }

// Finding is a remark on one place in the design, such as records[0].connectors[1].
type Finding = wiring.Note

// Output is generated code, with notes on what the design declares and the code leaves out.
type Output struct {
	Files []File
	Notes []Finding
}

// Flat generates one file with every record's types and configure_schema, and a function like it for each of several binaries.
func Flat(plan *wiring.Plan, major int) (Output, error) {
	if !slices.Contains(Majors(), major) {
		return Output{}, fmt.Errorf("cannot generate for aimdb-core %d: choose one of %v", major, Majors())
	}
	if err := refuse(checkNames(plan.State)); err != nil {
		return Output{}, err
	}
	c := newCode(plan.State, major)
	c.Programs = []*program{{code: c, Program: plan.Hub(), Flat: true}}
	if plan.HasSeveralBinaries() {
		taken := map[string]bool{}
		for _, p := range plan.Programs {
			name := underscores(p.Binary.Name)
			if taken[name] {
				c.note(fmt.Sprintf("binaries[%d]", p.Index), "binary %q gets no function: configure_schema_%s is another's; rename it", p.Binary.Name, name)
				continue
			}
			taken[name] = true
			c.Programs = append(c.Programs, &program{code: c, Program: p, Flat: true})
		}
	}
	c.noteLinks(c.Programs[min(1, len(c.Programs)-1):])
	for i, task := range plan.State.Tasks {
		c.note(fmt.Sprintf("tasks[%d]", i), "task %q is not wired: a flat file wires no tasks; register it after configure_schema, or generate the project", task.Name)
	}
	c.render(File{Path: FlatPath, Names: c.typeNames()}, "flat.rs", c)
	return c.Output, c.err
}

// Layout is what a project has from earlier runs, and keeps.
type Layout struct {
	// Hub asks for the crate that runs every task, beside those of several binaries. It takes the place of a binary
	// of its name. It stays out of a new workspace, so that its lock file, profiles and target folder still hold.
	Hub bool
	// Workspace asks for the cargo workspace, which several binaries get in any case.
	Workspace bool
	// Foreign are the folders that hold a crate of the user's own, such as firmware. A binary of that name is not generated.
	Foreign []string
}

// Project generates the common crate and one for each program, for DefaultMajor.
func Project(plan *wiring.Plan, layout Layout) (Output, error) {
	s := plan.State
	if s.Project == nil {
		return Output{}, fmt.Errorf("the design has no [project] table: give it one with a name, which the crates are named after")
	}
	if err := refuse(Check(s)); err != nil {
		return Output{}, err
	}
	c := newCode(s, DefaultMajor)
	c.Common, c.Edition = wiring.CommonCrate(s.Project), edition(s.Project)
	c.addPrograms(plan, layout)
	if layout.Workspace || plan.HasSeveralBinaries() {
		c.render(File{Path: WorkspacePath}, "workspace.toml", c)
	}
	c.render(File{Path: c.Common + "/Cargo.toml"}, "common.toml", c)
	c.render(File{Path: c.Common + "/src/lib.rs"}, "lib.rs", c)
	c.render(File{Path: c.Common + "/src/schema.rs", Names: c.typeNames()}, "schema.rs", c)
	for _, p := range c.Programs {
		c.render(File{Path: p.Crate + "/Cargo.toml"}, "program.toml", p)
		c.render(File{Path: p.Crate + "/src/main.rs", Names: p.names()}, "main.rs", p)
		c.render(File{Path: p.Crate + "/src/serving.rs"}, "serving.rs", p)
		c.render(File{Path: TasksPath(p.Crate), Tasks: &Tasks{p}}, "tasks.rs", p)
	}
	return c.Output, c.err
}

// addPrograms chooses the programs that get a crate, and their place in the workspace.
func (c *code) addPrograms(plan *wiring.Plan, layout Layout) {
	hub, crateless := wiring.HubCrate(plan.State.Project), CrateObstacles(plan.State)
	goes := "its folder"
	var all []*program
	for _, p := range plan.Programs {
		own, at := &program{code: c, Program: p}, fmt.Sprintf("binaries[%d]", p.Index)
		all = append(all, own)
		switch {
		case layout.Hub && p.Crate == hub:
			goes = "its src/main.rs"
		case crateless[p.Index] != "":
			c.note(at, "binary %q is not generated: %s", p.Crate, crateless[p.Index])
		case slices.Contains(layout.Foreign, p.Crate) && !p.IsHub:
			c.note(at, "binary %q is not generated: its folder has a crate of yours", p.Crate)
		default:
			c.Programs, c.Members = append(c.Programs, own), append(c.Members, p.Crate)
			c.Notes = append(c.Notes, p.Notes...)
		}
	}
	c.noteLinks(all)
	c.Excluded = layout.Foreign
	if !layout.Hub {
		return
	}
	whole := plan.Hub()
	c.Programs = append(c.Programs, &program{code: c, Program: whole})
	if !slices.Contains(c.Excluded, hub) {
		c.Excluded = append(slices.Clip(c.Excluded), hub)
	}
	c.note("binaries", "%s still runs every task in one program: once the other binaries' crates have their functions, delete %s and generate again", hub, goes)
	for _, n := range whole.Notes {
		if !slices.Contains(c.Notes, n) {
			c.note(n.Location, "in %s, %s", hub, n.Message)
		}
	}
}

func refuse(findings []Finding) error {
	if len(findings) == 0 {
		return nil
	}
	return fmt.Errorf("%s: %s", findings[0].Location, findings[0].Message)
}

//go:embed templates
var templateFiles embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"mark":           func() string { return mark },
		"allBinaries":    func() string { return allBinaries },
		"manifestHeader": func() string { return manifestHeader },
		"rust":           rustString,
		"toml":           tomldoc.Quote,
		"mermaid":        mermaid.Text,
		"ident":          ident,
		"oneLine":        oneLine,
		"underscores":    underscores,
		"keyPath":        func(k *wiring.Key) string { return k.Definition.KeyType() + "::" + model.Pascal(k.Variant) },
	}).ParseFS(templateFiles, "templates/*.tmpl"))
})

func execute(name string, data any) (string, error) {
	var text bytes.Buffer
	if err := templates().ExecuteTemplate(&text, name+".tmpl", data); err != nil {
		return "", fmt.Errorf("generating %s: %w", name, err)
	}
	// Git on Windows may have given the templates CRLF; users' text holds no raw CR once escaped.
	return strings.ReplaceAll(text.String(), "\r", ""), nil
}

// render adds a file to the output, unless something has failed.
func (c *code) render(file File, template string, data any) {
	if c.err != nil {
		return
	}
	file.Content, c.err = execute(template, data)
	if path.Ext(file.Path) == ".rs" && file.Tasks == nil {
		file.Content = keepLayout(file.Content)
	}
	c.Files = append(c.Files, file)
}

var itemStart = regexp.MustCompile(`^(pub )?(async fn|fn|struct|enum|impl|static|type|use)\b`)

// keepLayout tells rustfmt to leave each item alone. No one layout could suit every rustfmt.toml, and
// the mark for a whole file would bar include! and also keep rustfmt from the user's tasks.rs.
func keepLayout(rust string) string {
	var text strings.Builder
	text.Grow(len(rust) * 9 / 8)
	for line := range strings.Lines(rust) {
		if line[0] >= 'a' && itemStart.MatchString(line) {
			text.WriteString("#[rustfmt::skip]\n")
		}
		text.WriteString(line)
	}
	return text.String()
}

// underscores is a crate's name as Rust code spells it.
func underscores(crate string) string { return strings.ReplaceAll(crate, "-", "_") }
