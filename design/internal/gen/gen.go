// Package gen turns a design's wiring into a Mermaid diagram and Rust for AimDB's published crates.
// It reads and writes no files. Its callers validate the design first.
package gen

import (
	"bytes"
	"embed"
	"fmt"
	"path"
	"regexp"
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
	IgnorePath    = ".gitignore"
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
	// Obsolete marks a file that an earlier run may have generated, and that nothing needs now.
	Obsolete bool
}

// IsManifest reports whether the file is a Cargo.toml, which the user may add to.
func (f File) IsManifest() bool { return path.Base(f.Path) == WorkspacePath }

// Output is generated code, with notes on what the design declares and the code leaves out.
type Output struct {
	Files []File
	Notes []wiring.Note

	code *code
}

// Flat generates one file with every record's types and configure_schema, and a function like it for each of several binaries.
func Flat(plan *wiring.Plan, major int) (Output, error) {
	c := newCode(plan.State, major)
	c.Programs = []*program{{code: c, Program: plan.Hub(), Flat: true}}
	if plan.HasSeveralBinaries() {
		taken := map[string]bool{}
		for _, p := range plan.Programs {
			name := wiring.InRust(p.Binary.Name)
			if taken[name] {
				c.note(fmt.Sprintf("binaries[%d]", p.Index), "binary %q gets no function: configure_schema_%s is another's; rename it", p.Binary.Name, name)
				continue
			}
			taken[name] = true
			c.Programs = append(c.Programs, &program{code: c, Program: p, Flat: true})
		}
	}
	c.output.Notes = append(c.output.Notes, plan.LinkNotes(true)...)
	for i, task := range plan.State.Tasks {
		c.note(fmt.Sprintf("tasks[%d]", i), "task %q is not wired: a flat file wires no tasks; register it after configure_schema, or generate the project", task.Name)
	}
	c.noteUnwiredSettings()
	c.render(File{Path: FlatPath, Names: c.typeNames()}, "flat.rs", c)
	return c.output, c.err
}

// noteUnwiredSettings reports the keys of the design that only a generated program can honour.
func (c *code) noteUnwiredSettings() {
	for i, record := range c.state.Records {
		if record.Initial != nil {
			c.note(fmt.Sprintf("records[%d].initial", i), "record %q gets no initial value from a flat file: produce it yourself, or generate the project", record.Name)
		}
		for j, link := range record.Connectors {
			if link.Direction == model.Inbound && link.QoS != nil {
				c.note(fmt.Sprintf("records[%d].connectors[%d].qos", i, j), "AimDB's own MQTT connector subscribes with QoS 1 in any case: generate the project to have another")
			}
		}
	}
}

//go:embed templates
var templateFiles embed.FS

// templates are parsed on first use, since most runs of aimpipe generate nothing.
var templates = sync.OnceValue(func() *template.Template {
	all := template.New("")
	// indented is the action {{template}}, one level further in.
	indented := func(name string, data any) (string, error) {
		var text strings.Builder
		err := all.ExecuteTemplate(&text, name, data)
		return lineStart.ReplaceAllString(text.String(), "\n    $1"), err
	}
	return template.Must(all.Funcs(template.FuncMap{
		"mark":           func() string { return mark },
		"allBinaries":    func() string { return allBinaries },
		"manifestHeader": func() string { return manifestHeader },
		"rust":           rustString,
		"toml":           tomldoc.Quote,
		"mermaid":        mermaid.Text,
		"ident":          ident,
		"fieldType":      fieldType,
		"pascal":         model.Pascal,
		"snake":          model.Snake,
		"notSnake":       notSnake,
		"oneLine":        oneLine,
		"underscores":    wiring.InRust,
		"header":         func() string { return header },
		"rustList":       rustList,
		"keyNames":       wiring.KeyNames,
		"indented":       indented,
		"historyTask":    func() string { return wiring.HistoryTask },
		"keyPath":        func(k *wiring.Key) string { return k.Definition.KeyType() + "::" + model.Pascal(k.Variant) },
	}).ParseFS(templateFiles, "templates/*.tmpl", "templates/*/*.tmpl"))
})

var lineStart = regexp.MustCompile(`\n( )`)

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
	inRuntime := strings.HasPrefix(file.Path, c.Runtime+"/") // its rustfmt.toml keeps rustfmt away
	if path.Ext(file.Path) == ".rs" && file.Tasks == nil && !inRuntime {
		file.Content = keepLayout(file.Content)
	}
	c.output.Files = append(c.output.Files, file)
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
