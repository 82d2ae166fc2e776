// Package data has the ops that work on results and need no instance.
package data

import "aimpipe/pipeline"

// Add registers the ops.
func Add(r *pipeline.Registry) {}
