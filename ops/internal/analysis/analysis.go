// Package analysis has the ops that observe an instance over time or as a whole, so that the
// caller reads a verdict instead of raw data.
package analysis

import (
	"encoding/json"
	"fmt"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/rawjson"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

// Add registers the ops.
func Add(r *pipeline.Registry, instances *instance.Set, diagnoser *Diagnoser) {
	r.Add(diagnoser.op())
	r.Add(watchOp(instances), historyOp(instances))
}

// namesShown is how many records a message names before it counts the rest.
const namesShown = 6

func timeText(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// rowOverhead is what a kept value costs beyond its text.
const rowOverhead = 32

// rowOf makes a value a row, with its key if the op reads several records.
func rowOf(key string, v aimx.Value, timed, several bool) json.RawMessage {
	switch {
	case several:
		return fmt.Appendf(nil, `{"at":"%s","record_key":%s,"value":%s}`, timeText(v.At), rawjson.Quote(key), v.Data)
	case timed:
		return fmt.Appendf(nil, `{"at":"%s","value":%s}`, timeText(v.At), v.Data)
	}
	return v.Data
}
