package gen

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"aimpipe/design/internal/model"
	"aimpipe/design/internal/wiring"
)

// stub is a function of tasks.rs as it is first written.
type stub struct {
	*wiring.Function
	// Prefix stands before the design's types.
	Prefix string
}

// Stubs lists the functions of a new tasks.rs.
func (p *program) Stubs() []stub {
	stubs := make([]stub, len(p.Functions))
	for i, f := range p.Functions {
		stubs[i] = stub{Function: f}
	}
	return stubs
}

// rustfmtWidth is the longest line that rustfmt leaves whole.
const rustfmtWidth = 100

// Signature declares the function as main.rs calls it, in the layout of rustfmt.
func (s stub) Signature() (string, error) {
	for _, typ := range append(slices.Clip(s.Inputs), s.Output) {
		if _, err := ident(typ); typ != "" && err != nil {
			return "", err
		}
	}
	line := s.signature("", ", ", "")
	if utf8.RuneCountInString(line+" {") <= rustfmtWidth || s.Kind == wiring.Unwired {
		return line, nil
	}
	return s.signature("\n    ", ",\n    ", ",\n"), nil
}

func (s stub) signature(before, between, after string) string {
	name, _ := ident(s.Name) // the wiring declares no other function
	parameters := before + strings.Join(s.Parameters(s.Prefix), between) + after
	if s.Kind == wiring.Transform {
		return fmt.Sprintf("pub fn %s(%s) -> Option<%s>", name, parameters, s.Prefix+s.Output)
	}
	return fmt.Sprintf("pub async fn %s(%s)", name, parameters)
}

// Tasks is what a program needs of its tasks.rs.
type Tasks struct{ program *program }

// ErrBroken says that a tasks.rs may have functions that cannot be seen, which a stub would repeat.
var ErrBroken = errors.New("it is not UTF-8, or a bracket, comment or string in it does not close")

// Complete returns the user's tasks.rs with a stub appended for each function that it lacks, and notes on that.
func (t *Tasks) Complete(path, text string) (completed string, notes []Finding, err error) {
	p, has := t.program, scanRust(text)
	if has.broken {
		return text, nil, ErrBroken
	}
	prefix := underscores(p.Common) + "::"
	if slices.Contains(has.globs, underscores(p.Common)) {
		prefix = ""
	}
	var added strings.Builder
	for _, f := range p.Functions {
		if !f.Called || has.names[model.CanonicalIdent(f.Name)] {
			continue
		}
		s := stub{f, prefix}
		if has.hidden {
			notes = append(notes, finding(f.Location,
				"%s takes functions from other files, so it gets no stub: see that it has `%s`", path, s.signature("", ", ", "")))
			continue
		}
		rust, err := execute("stub.rs", s)
		if err != nil {
			return "", nil, err
		}
		added.WriteString(rust)
		notes = append(notes, finding(f.Location, "%s gets a stub of `%s` at its end", path, s.signature("", ", ", "")))
	}
	if idle := t.uncalled(has); idle != nil {
		notes = append(notes, finding("tasks",
			"%s has %s, which its main.rs does not call: if the task was renamed or moved, a stub runs until you move the code", path, strings.Join(idle, ", ")))
	}
	if added.Len() == 0 {
		return text, notes, nil
	}
	addition := added.String()
	if !strings.HasSuffix(text, "\n") {
		addition = "\n" + addition
	}
	if strings.Contains(text, "\r\n") {
		addition = strings.ReplaceAll(addition, "\n", "\r\n")
	}
	return text + addition, notes, nil
}

// uncalled lists the public functions of tasks.rs that are not the design's.
func (t *Tasks) uncalled(has rustItems) (idle []string) {
	declared := map[string]bool{}
	for _, f := range t.program.Functions {
		declared[model.CanonicalIdent(f.Name)] = true
	}
	for _, name := range has.public {
		if !declared[name] {
			idle = append(idle, name)
		}
	}
	return idle
}
