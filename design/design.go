// Package design keeps the design of an AimDB system in a project's .aimdb folder: it reads and
// validates state.toml, edits it through proposals that leave the rest of the file as it was
// written, and generates a diagram and Rust from it. It shares these files with AimDB's own tools.
package design

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"aimpipe/design/internal/breaks"
	"aimpipe/design/internal/check"
	"aimpipe/design/internal/edit"
	"aimpipe/design/internal/gen"
	"aimpipe/design/internal/model"
	"aimpipe/design/internal/reconcile"
	"aimpipe/design/internal/schema"
	"aimpipe/design/internal/statefile"
	"aimpipe/design/internal/wiring"
	"aimpipe/internal/fault"
	"aimpipe/internal/safefile"
)

type (
	// Error is every failure of this package: a Code, a Message with the cause and a Hint with the fix.
	Error = fault.Error
	// State is the content of state.toml.
	State = model.State
	// Finding is an error or a warning about one place in a design.
	Finding = check.Finding
	// Change edits, adds or deletes one table of state.toml.
	Change = edit.Change
	// Break is code, a live key or a part of the design that a proposal rewires or stops from working.
	Break = breaks.Break
	// ObservedKey is one key of a running instance.
	ObservedKey = reconcile.Observed
	// ObservedLinks is what an instance shows of a key's connectors.
	ObservedLinks = reconcile.Links
	// ObservedFlow is what an instance shows of the tasks at a key.
	ObservedFlow = reconcile.Flow
	// Comparison is how a design and an instance differ.
	Comparison = reconcile.Comparison
	// Conflict is one of its differences.
	Conflict = reconcile.Conflict
	// Import is the changes that declare an instance's records, and what they leave out.
	Import = reconcile.Import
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
	// Suggest words the hint for a name that is not among the known ones, which are called what.
	Suggest func(name string, known []string, what string) string
	// Audit stands around every change to design files: it records the change, and then calls write.
	// An error of write with the code "internal" means that some of the files were written.
	Audit func(paths []string, change string, write func() error) error
	// DryRun has Propose show its proposal without keeping it.
	DryRun bool
}

func (o Options) withDefaults() Options {
	if o.Suggest == nil {
		o.Suggest = func(_ string, _ []string, what string) string { return "see the " + what + " in the design" }
	}
	if o.Audit == nil {
		o.Audit = func(_ []string, _ string, write func() error) error { return write() }
	}
	return o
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
	return &Workspace{root, options.withDefaults()}, nil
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
	// isGenerated is nil in a Design that a caller has made.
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
	if path = cmp.Or(path, StatePath); !strings.HasSuffix(path, ".toml") {
		return "", fault.Invalid("the state file %s does not end in .toml", fault.Quote(path)).WithHint("leave out the path to use %s", StatePath)
	}
	return path, nil
}

func (w *Workspace) parse(source safefile.File) (d *Design, err error) {
	d = &Design{Exists: source.Exists, Text: source.Text, source: source, isGenerated: w.isOurCrate}
	text := source.Text
	if !source.Exists {
		text = statefile.Blank(timestamp())
	}
	if d.file, err = statefile.Parse(source.Path, text); err == nil {
		w.validate(d, d.file.State)
	}
	return d, err
}

// validate wires and checks state, which is what the design's file holds.
func (w *Workspace) validate(d *Design, state *State) {
	d.State, d.plan = state, wiring.Of(state)
	d.Findings = check.Validate(d.plan, d.file.Strays, w.options.Suggest)
}

// wiring also serves a Design that a caller has made from a State.
func (d *Design) wiring() *wiring.Plan {
	if d.plan == nil || d.plan.State != d.State {
		return wiring.Of(d.State)
	}
	return d.plan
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
func (d *Design) Diagram() string { return gen.Mermaid(d.wiring()) }

// Compare holds the design against the records of a running instance. Of several binaries it takes the one that fits best.
func (d *Design) Compare(records []ObservedKey) Comparison {
	comparison, _ := d.CompareBinary("", records, nil) // only a name can fail
	return comparison
}

// CompareBinary is like [Design.Compare] for the binary of that name, unless it is empty. If sample
// is given, it is called with the live keys of each record, and may set the Sample of some.
func (d *Design) CompareBinary(binary string, records []ObservedKey, sample func(byRecord [][]*ObservedKey)) (Comparison, error) {
	plan := d.wiring()
	program, err := reconcile.Pick(plan, binary, records)
	if err != nil {
		return Comparison{}, err
	}
	if sample != nil {
		sample(reconcile.ByRecord(program, records))
	}
	generated := program.Crate != "" && d.isGenerated != nil && d.isGenerated(program.Crate)
	return reconcile.Compare(plan, program, records, generated), nil
}

// Import returns the changes that add the live records which the design lacks.
func (d *Design) Import(records []ObservedKey) Import { return reconcile.Declare(d.State, records) }

// StateSchema returns the JSON Schema of state.toml.
func StateSchema() []byte { return schema.JSON() }

// write makes changes to design files, under the lock, if the audit lets it.
func (w *Workspace) write(change string, writes ...safefile.Write) error {
	if len(writes) == 0 {
		return nil
	}
	paths := make([]string, len(writes))
	for i, write := range writes {
		paths[i] = write.Old.Target()
	}
	return w.options.Audit(paths, change, func() error {
		done, err := w.root.Replace(writes...)
		if done > 0 && err != nil {
			return fault.New(fault.CodeInternal, "%v, after writing %s", err, strings.Join(paths[:done], ", ")).WithHint("mend the cause, and repeat the step to write the rest")
		}
		return err
	})
}
