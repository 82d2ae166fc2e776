// Package analysis has the ops that observe an instance over time or as a whole, so that the
// caller reads a verdict instead of raw data.
package analysis

import (
	"time"

	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// Add registers the ops.
func Add(r *pipeline.Registry, instances *instance.Set, diagnoser *Diagnoser) {
	r.Add(diagnoser.op())
}

// namesShown is how many records a message names before it counts the rest.
const namesShown = 6

func timeText(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// rowOverhead is what a kept value costs beyond its text.
const rowOverhead = 32
