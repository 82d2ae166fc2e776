// Package design keeps the design of an AimDB system in a project's .aimdb folder: it reads and
// validates state.toml, edits it through proposals that leave the rest of the file as it was
// written, and generates a diagram and Rust from it. It shares these files with AimDB's own tools.
//
// A design passes through the packages under internal in this order: statefile parses it into a
// model, edit changes that, wiring works out what runs where, and check, breaks, gen and reconcile
// each read the wiring. gen holds the user's Rust against it with rustcode and fielduse.
// Only this package touches files.
package design

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"aimpipe/design/internal/check"
	"aimpipe/design/internal/edit"
	"aimpipe/design/internal/gen"
	"aimpipe/design/internal/model"
	"aimpipe/design/internal/reconcile"
	"aimpipe/design/internal/statefile"
	"aimpipe/design/internal/wiring"
	"aimpipe/internal/fault"
	"aimpipe/internal/safefile"
	"aimpipe/internal/schema"
)

// The types of the internal packages that callers must name.
type (
	// State is the content of state.toml.
	State = model.State
	// Finding is an error or a warning about one place in a design.
	Finding = check.Finding
	// Change edits, adds or deletes one table of state.toml.
	Change = edit.Change
	// ObservedKey is one key of a running instance.
	ObservedKey = reconcile.Observed
	// ObservedNode is what an instance shows of the tasks and links at a key.
	ObservedNode = reconcile.Node
	// Comparison is how a design and an instance differ.
	Comparison = reconcile.Comparison
	// Conflict is one of its differences.
	Conflict = reconcile.Conflict
)

// Where the files are under the root, unless a caller names others.
const (
	StatePath  = ".aimdb/state.toml"
	MemoryPath = ".aimdb/memory.md"
)

// localDir is the folder for what belongs to one checkout and stays out of version control.
const localDir = ".aimdb/local"

// Size limits, in MiB.
const (
	maxText      = 16
	maxGenerated = 256
)

// Options are the optional helpers of a [Workspace].
type Options struct {
	// Audit stands around every change to design files: it records the change, and then calls write.
	// An error of write with the code "internal" means that some of the files were written.
	Audit func(paths []string, change string, write func() error) error
	// DryRun has Propose show its proposal without keeping it.
	DryRun bool
}

// Workspace is a project's folder. No path or symlink leads its methods outside. They are safe
// for concurrent use, also beside other processes. An empty path stands for the usual one.
type Workspace struct {
	root    *safefile.Root
	options Options
}

// Open opens the project at an absolute path, and writes nothing.
func Open(dir string, options Options) (*Workspace, error) {
	root, err := safefile.Open(dir)
	if failure, failed := errors.AsType[*fault.Error](err); failed {
		return nil, failure.WithHint("name a folder that exists with --workspace")
	}
	return &Workspace{root, options}, nil
}

// Close releases the folder.
func (w *Workspace) Close() error { return w.root.Close() }

// lock keeps other copies of aimpipe from writing in the workspace. AimDB's own tools lock the
// file that they write instead, so a caller that will replace such a file names it.
func (w *Workspace) lock(ctx context.Context, sharedFile string) (unlock func(), err error) {
	if err := w.root.Create(localDir+"/.gitignore", "*\n"); err != nil {
		return nil, err
	}
	return w.root.Lock(ctx, localDir+"/lock", sharedFile)
}

// Design is a state file as it was read.
type Design struct {
	// Exists is false if there is no file. State is then a design with nothing in it.
	Exists   bool
	Text     string
	State    *State
	Findings []Finding

	source safefile.File
	file   *statefile.File
	plan   *wiring.Plan
	// isGenerated reports whether the workspace has a generated crate of that name.
	isGenerated func(crate string) bool
}

// Load reads and validates a state file. If it does not parse, the design still has its Text.
func (w *Workspace) Load(ctx context.Context, path string) (*Design, error) {
	path, err := statePath(path)
	if err != nil {
		return &Design{}, err
	}
	d := &Design{}
	_, err = w.root.ReadSettled(ctx, path, maxText, func(source safefile.File) (err error) {
		d, err = w.parse(source)
		return err
	})
	return d, err
}

func statePath(path string) (string, error) {
	path = cmp.Or(path, StatePath)
	if !strings.HasSuffix(path, ".toml") {
		return "", fault.Invalid("the state file %s does not end in .toml", fault.Quote(path)).WithHint("leave out the path to use %s", StatePath)
	}
	return path, nil
}

func (w *Workspace) parse(source safefile.File) (*Design, error) {
	text := source.Text
	if !source.Exists {
		text = statefile.Blank(timestamp())
	}
	file, err := statefile.Parse(source.Path, text)
	if err != nil {
		return &Design{Exists: source.Exists, Text: source.Text, source: source}, err
	}
	d := validated(source, file, file.State)
	d.isGenerated = w.isOurCrate
	return d, nil
}

// validated wires and checks state, which is what file holds.
func validated(source safefile.File, file *statefile.File, state *State) *Design {
	plan := wiring.Of(state)
	return &Design{Exists: source.Exists, Text: source.Text, State: state, Findings: check.Validate(plan, file.Strays), source: source, file: file, plan: plan}
}

// Require fails if the design has no file.
func (d *Design) Require() error {
	if d.Exists {
		return nil
	}
	return fault.New(fault.CodeNotFound, "there is no design in %s", d.source.Path).
		WithHint("start one with propose_add_record or propose_import, or name the project's folder with --workspace")
}

// Errors returns the findings that keep code from being generated.
func (d *Design) Errors() []Finding { return check.Errors(d.Findings) }

// Diagram draws the design in Mermaid.
func (d *Design) Diagram() string { return gen.Mermaid(d.plan) }

// Compare holds a binary of the design against the keys of a running instance. Without a name, it takes
// the binary that fits best. If readValues is given, it gets the keys of each record, and may set the Value of some.
func (d *Design) Compare(binary string, observed []ObservedKey, readValues func(byRecord [][]*ObservedKey)) (Comparison, error) {
	program, err := reconcile.Pick(d.plan, binary, observed)
	if err != nil {
		return Comparison{}, err
	}
	if readValues != nil {
		readValues(slices.Collect(maps.Values(reconcile.ByRecord(program, observed))))
	}
	generated := program.Crate != "" && d.isGenerated(program.Crate)
	return reconcile.Compare(d.plan, program, observed, generated), nil
}

// Import returns the changes that add the live records which the design lacks.
func (d *Design) Import(observed []ObservedKey) reconcile.Import {
	return reconcile.Declare(d.State, observed)
}

// StateSchema returns the JSON Schema of state.toml.
func StateSchema() []byte {
	return []byte(schema.OpenFileSchema[model.State]("AimDB design state (.aimdb/state.toml)"))
}

// write makes changes to design files, under the lock, if the audit lets it.
func (w *Workspace) write(change string, writes ...safefile.Write) error {
	if len(writes) == 0 {
		return nil
	}
	paths := make([]string, len(writes))
	for i, write := range writes {
		paths[i] = write.Old.Target()
	}
	replace := func() error {
		done, err := w.root.Replace(writes...)
		if done > 0 && err != nil {
			return fault.New(fault.CodeInternal, "%v, after writing %s", err, strings.Join(paths[:done], ", ")).WithHint("mend the cause, and repeat the step to write the rest")
		}
		return err
	}
	if w.options.Audit == nil {
		return replace()
	}
	return w.options.Audit(paths, change, replace)
}
