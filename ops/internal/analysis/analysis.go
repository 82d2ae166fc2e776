// Package analysis has the ops that observe an instance over time or as a whole, so that the
// caller reads a verdict instead of raw data.
package analysis

import (
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// Add registers the ops.
func Add(r *pipeline.Registry, instances *instance.Set) {}
