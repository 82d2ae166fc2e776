// Package designops has the ops, resources and prompts that work on a project's design.
package designops

import (
	_ "embed"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"aimpipe/design"
	"aimpipe/internal/fault"
	"aimpipe/ops/internal/audit"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// Ops holds what the design ops share.
type Ops struct {
	// Workspace is the project's root. If it is empty, the client's roots or the working directory stand in.
	Workspace  string
	PromptsDir string
	// Unfilled is the host's ${variable} that was meant to be Workspace. Nothing is then written to the working directory.
	Unfilled  string
	Instances *instance.Set
	Audit     audit.Log

	session session
}

// Add registers the ops, which a public server then withholds.
func (o *Ops) Add(r *pipeline.Registry) {
	r.Add(slices.Concat(
		[]*pipeline.Definition{o.getArchitecture(), o.validateAgainstInstance(), o.searchMemory()},
		o.recordOps(), o.taskOps(),
		[]*pipeline.Definition{o.proposeEdit(), o.proposeImport(), o.proposeUndo()},
		o.removingOps(),
		[]*pipeline.Definition{o.resolveProposal(), o.generate(), o.saveMemory(), o.resetSession()},
	)...)
}

// Root returns the project's root for a call. Runbooks are looked for under it too.
func (o *Ops) Root(c *pipeline.Call) (string, error) {
	if o.Workspace != "" {
		return filepath.Abs(o.Workspace)
	}
	candidates := slices.DeleteFunc(slices.Clone(c.Roots()), isNoProject)
	for _, root := range candidates {
		if _, err := os.Stat(filepath.Join(root, ".aimdb")); err == nil {
			return root, nil
		}
	}
	if len(candidates) > 0 {
		return candidates[0], nil
	}
	if _, effect := c.Op(); effect != pipeline.Read && o.Unfilled != "" {
		return "", fault.Invalid("the workspace is set to %q, a variable that the host did not fill in", o.Unfilled).
			WithHint("write the folder out after --workspace, or in AIMDB_WORKSPACE")
	}
	dir, err := os.Getwd()
	if err != nil || isNoProject(dir) {
		return "", fault.Invalid("no workspace is set, and the working directory %q is not a project's", dir).
			WithHint("start aimpipe with --workspace DIR, or set AIMDB_WORKSPACE")
	}
	return dir, nil
}

// isNoProject reports whether dir is the top of a disk or the home folder, where hosts start servers.
func isNoProject(dir string) bool {
	info, err := os.Stat(dir)
	home, _ := os.UserHomeDir()
	return err != nil || !filepath.IsAbs(dir) || slices.ContainsFunc([]string{home, filepath.VolumeName(dir) + "/"}, func(path string) bool {
		other, err := os.Stat(path)
		return err == nil && os.SameFile(info, other)
	})
}

// workspace is a project that is open for one step.
type workspace struct {
	*design.Workspace
	dir string
}

// path is where a file of the project is, as a result names it.
func (w workspace) path(name string) string {
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.dir, name)
}

// inWorkspace runs do in the call's project, auditing its changes under the name op.
func inWorkspace[R any](o *Ops, c *pipeline.Call, op string, do func(workspace) (R, error)) (result R, err error) {
	dir, err := o.Root(c)
	if err != nil {
		return result, err
	}
	audited := func(paths []string, change string, write func() error) error {
		entry := audit.Entry{Op: op, Target: filepath.Join(dir, paths[0]), Change: fileChange{paths, change}}
		return o.Audit.Apply(c, entry, func() error {
			err := write()
			// With this code the design says that it failed after writing some of the files.
			if failure, ok := errors.AsType[*fault.Error](err); ok && failure.Code == fault.CodeInternal {
				failure.Applied = pipeline.AppliedUnknown
			}
			return err
		})
	}
	opened, err := design.Open(dir, design.Options{DryRun: c.DryRun(), Audit: audited})
	if err != nil {
		return result, err
	}
	defer opened.Close()
	return do(workspace{opened, dir})
}

// fileChange is what an audit line says of a change to files.
type fileChange struct {
	Files []string `json:"files"`
	Text  string   `json:"text"`
}

// define completes an op that works in the call's project.
func define[P, R any](o *Ops, op pipeline.Op[P, R], run func(*pipeline.Call, workspace, P) (R, error)) *pipeline.Definition {
	op.UsesRoots = o.Workspace == ""
	op.Run = func(c *pipeline.Call, p P) (R, error) {
		return inWorkspace(o, c, op.Name, func(w workspace) (R, error) { return run(c, w, p) })
	}
	if op.Part == proposalPart {
		op.Preview = op.Run
	}
	return pipeline.Define(op)
}

// StateFile is the param by which an op names another state file. Params embed it.
type StateFile struct {
	StatePath string `json:"state_path,omitempty" doc:"A file in the workspace; by default .aimdb/state.toml."`
}

var (
	//go:embed documents/demo-state.toml
	demoState []byte
	//go:embed documents/demo-memory.md
	demoMemory []byte
)

// WriteDemo puts the sample design of the simulated instance into an empty folder.
func WriteDemo(dir string) error {
	return errors.Join(
		os.Mkdir(filepath.Join(dir, filepath.Dir(design.StatePath)), 0o777),
		os.WriteFile(filepath.Join(dir, design.StatePath), demoState, 0o666),
		os.WriteFile(filepath.Join(dir, design.MemoryPath), demoMemory, 0o666),
	)
}
