// Package analysis has the ops that observe an instance over time or as a whole, so that the
// caller reads a verdict instead of raw data.
package analysis

import (
	"encoding/json"
	"fmt"
	"time"

	"aimpipe/aimx"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// Add registers the ops.
func Add(r *pipeline.Registry, instances *instance.Set, diagnoser *Diagnoser) {
	r.Add(diagnoser.op())
	r.Add(watchOp(instances), historyOp(instances))
	r.Add(snapshotOp(instances), lineageOp(instances))
}

// namesShown is how many records a message names before it counts the rest.
const namesShown = 6

func timeText(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

func rowOf(v aimx.Value, timed bool) json.RawMessage {
	if !timed {
		return v.Data
	}
	return fmt.Appendf(nil, `{"at":"%s","value":%s}`, timeText(v.At), v.Data)
}

// lastMoment is when an op must stop gathering for its result to reach the later steps and the
// answer. It is far off if the call has no end.
func lastMoment(c *pipeline.Call) time.Time {
	if deadline, ok := c.Deadline(); ok {
		return deadline.Add(-min(time.Second, time.Until(deadline)/4))
	}
	return time.Now().AddDate(1, 0, 0)
}
