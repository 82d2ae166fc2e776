// Package designops has the ops, resources and prompts that work on a project's design.
package designops

import (
	"os"

	"aimpipe/ops/internal/audit"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// Ops holds what the design ops share.
type Ops struct {
	// Workspace is the project's root. If it is empty, the client's roots or the working directory stand in.
	Workspace  string
	PromptsDir string
	Instances  *instance.Set
	Audit      audit.Log
}

// Add registers the ops, which a public server then withholds.
func (o *Ops) Add(r *pipeline.Registry) {}

// AddDocuments registers the resources and the prompts. A public server does not call it.
func (o *Ops) AddDocuments(r *pipeline.Registry) {}

// Root returns the project's root for a call. Runbooks are looked for under it too.
func (o *Ops) Root(c *pipeline.Call) (string, error) {
	if o.Workspace != "" {
		return o.Workspace, nil
	}
	return os.Getwd()
}

// WriteDemo puts the sample design of the simulated instance into an empty folder.
func WriteDemo(dir string) error { return nil }
