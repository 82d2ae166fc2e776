// Package gen turns a design into a Mermaid diagram and Rust for AimDB's published crates.
// It reads and writes no files. Its callers validate the design first.
package gen

import (
	"bytes"
	"embed"
	"fmt"
	"slices"
	"strings"
	"sync"
	"text/template"

	"aimpipe/design/internal/model"
)

// DefaultMajor is the newest major version of aimdb-core, and the one that Project targets.
const DefaultMajor = 2

// Majors lists the major versions of aimdb-core that Flat supports, oldest first.
func Majors() []int { return []int{1, DefaultMajor} }

// Where the diagram and the flat file go, under the workspace root.
const (
	MermaidPath = ".aimdb/architecture.mermaid"
	FlatPath    = "src/generated_schema.rs"
)

// File is one generated file.
type File struct {
	Path      string // with slashes, under the workspace root
	Content   string
	UserOwned bool // written only if absent
}

// Finding is a remark on one place in the design, such as records[0].connectors[1].
type Finding struct {
	Location string `json:"location"`
	Message  string `json:"message"`
}

// Output is generated code, with notes on what the design declares and the code leaves out.
type Output struct {
	Files []File
	Notes []Finding
}

// Flat generates one file with every record's types and configure_schema.
func Flat(s *model.State, major int) (Output, error) {
	if !slices.Contains(Majors(), major) {
		return Output{}, fmt.Errorf("cannot generate for aimdb-core %d: choose one of %v", major, Majors())
	}
	if err := refuse(checkNames(s)); err != nil {
		return Output{}, err
	}
	code := newCode(s, major)
	code.wireLinks(func(model.Connector, string) string { return "" })
	for i, task := range s.Tasks {
		code.note(taskAt(i), "task %q is not wired: a flat file wires no tasks; register it after configure_schema, or generate the project", task.Name)
	}
	return code.render(target{path: FlatPath, template: "flat.rs"})
}

// Project generates the common and hub crates for DefaultMajor.
func Project(s *model.State) (Output, error) {
	if s.Project == nil {
		return Output{}, fmt.Errorf("the design has no [project] table: give it one with a name, which the crates are named after")
	}
	if err := refuse(Check(s)); err != nil {
		return Output{}, err
	}
	code := newHub(s)
	common, hub := s.Project.Name+"-common/", s.Project.Name+"-hub/"
	return code.render(
		target{path: common + "Cargo.toml", template: "common.toml"},
		target{path: common + "src/lib.rs", template: "lib.rs"},
		target{path: common + "src/schema.rs", template: "schema.rs"},
		target{path: hub + "Cargo.toml", template: "hub.toml"},
		target{path: hub + "src/main.rs", template: "main.rs"},
		target{path: hub + "src/tasks.rs", template: "tasks.rs", userOwned: true},
	)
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
		"mark":    func() string { return mark },
		"rust":    rustString,
		"toml":    TOMLString,
		"mermaid": MermaidText,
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

type target struct {
	path, template string
	userOwned      bool
}

func (c *code) render(targets ...target) (Output, error) {
	if c.badName != nil {
		return Output{}, c.badName
	}
	out := Output{Notes: c.notes}
	for _, t := range targets {
		content, err := execute(t.template, c)
		if err != nil {
			return Output{}, err
		}
		out.Files = append(out.Files, File{Path: t.path, Content: content, UserOwned: t.userOwned})
	}
	return out, nil
}

func recordAt(i int) string { return fmt.Sprintf("records[%d]", i) }
func taskAt(i int) string   { return fmt.Sprintf("tasks[%d]", i) }

func connectorAt(record, i int) string {
	return fmt.Sprintf("records[%d].connectors[%d]", record, i)
}
