package timeops

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/timespec"
	"aimpipe/ops/internal/instance"
	"aimpipe/ops/internal/source"
	"aimpipe/pipeline"
	"aimpipe/pipeline/rawjson"
)

type watchParams struct {
	source.Records
	Seconds pipeline.Seconds   `json:"seconds" min:"0" max:"86400" doc:"How long to collect, at most."`
	Count   int                `json:"count,omitempty" min:"1" doc:"Ends after that many values."`
	Until   pipeline.Predicate `json:"until,omitzero" doc:"A condition on a value's fields. Ends at the first match and shows only that value; no match is a timeout."`
	Timed   bool               `json:"timed,omitempty" doc:"Makes each value {at, value}, with the time of its arrival."`
	instance.Target
}

type watchResult struct {
	Values  []json.RawMessage `json:"values" doc:"Oldest first."`
	Count   int               `json:"count"`
	Lost    *uint64           `json:"lost" doc:"Values missed; null if that cannot be known."`
	Partial bool              `json:"partial,omitempty" doc:"The watch ended early; a note says why."`
}

func watchOp(instances *instance.Set) *pipeline.Definition {
	return pipeline.Define(pipeline.Op[watchParams, watchResult]{
		Name: "watch",
		Summary: "Collects a record's values for some seconds, or until one meets a condition; those of several, as {at, record_key, value}. " +
			"A single_latest record starts with its current value. It refuses a mailbox.",
		Brief:    "watch(record_name,seconds,until?)",
		Keywords: "monitor follow stream subscribe observe sample live next seconds wait until exceeds reaches threshold",
		Example:  `[{"op":"watch","params":{"record_name":"sensor.temp","seconds":5,"until":"n % 5 == 0"}}]`,
		Rows:     "values",
		Waits:    func(p watchParams) time.Duration { return p.Seconds.Duration() },
		Check:    func(p watchParams) error { return cmp.Or(p.Check(), instance.Check[watchParams](instances)(p)) },
		Run:      instance.Reading(instances, watch),
		View: func(p watchParams, result string) string {
			if values := gjson.Get(result, "values").Array(); !p.Until.IsZero() && len(values) > 0 {
				return values[len(values)-1].Raw
			}
			return result
		},
	})
}

// watcher is one watch under way.
type watcher struct {
	watchParams
	call *pipeline.Call
	next *source.Next

	values  []json.RawMessage
	fits    bool  // a value has had the fields of until
	misfit  error // why the first did not
	matched bool
	cut     error // why it ended early
}

func watch(c *pipeline.Call, client aimx.Client, p watchParams) (watchResult, error) {
	if p.RecordName.Several() {
		client = client.Sparing()
	}
	next, err := source.Follow(c, client, p.RecordName)
	if err != nil {
		return watchResult{}, err
	}
	defer next.Close()
	w := &watcher{watchParams: p, call: c, next: next, values: []json.RawMessage{}}
	if err := next.Read(p.Seconds.Duration(), w.keep); err != nil {
		return watchResult{}, err
	}
	if !w.fits && w.misfit != nil {
		return watchResult{}, w.misfit
	}
	w.cut = cmp.Or(w.cut, next.Cut)
	return w.result()
}

func (w *watcher) keep(key string, value aimx.Value) (done bool, err error) {
	if !w.Until.IsZero() && !w.fits {
		lack := w.Until.Fits(value.Data)
		w.fits, w.misfit = lack == nil, cmp.Or(w.misfit, lack)
		if !w.fits && len(w.next.Keys) == 1 { // of several, another may have them
			return true, lack
		}
	}
	if !w.Until.IsZero() {
		w.matched, err = w.Until.Matches(w.call, value.Data)
		w.fits = w.fits || w.matched
	}
	row := rowOf(key, value, w.Timed, w.RecordName.Several())
	w.cut = w.call.Hold(len(row) + rowOverhead)
	if w.cut == nil {
		w.values = append(w.values, row)
	}
	return w.cut != nil || w.matched || len(w.values) == w.Count, err
}

func (w *watcher) result() (watchResult, error) {
	result := watchResult{Values: w.values, Count: len(w.values), Partial: w.cut != nil}
	if !w.next.Inexact {
		result.Lost = &w.next.Lost
	}
	if w.next.Lost > 0 {
		w.call.Note("%s lost %s", quoted(w.RecordName), w.lossText())
	}
	if len(w.values) > 0 || w.RecordName.Several() {
		w.next.NoteCoverage()
	}
	// A later step may take a result for proof of the match, so there is none without one.
	unmatched := !w.Until.IsZero() && !w.matched
	switch {
	case w.cut != nil && len(w.values) == 0:
		return result, w.cut
	case w.cut != nil && unmatched:
		w.call.Note("until had not matched: %s", w.seen())
		return result, w.cut
	case w.cut != nil:
		w.call.Note("the watch of %s is partial, with %d values: %v", quoted(w.RecordName), len(w.values), w.cut)
	case unmatched && len(w.values) == w.Count && w.Count > 0:
		return result, pipeline.Errorf(pipeline.Timeout, "count was reached before until matched: %s", w.seen()).
			WithHint("leave out count, or check the condition")
	case unmatched:
		return result, pipeline.Errorf(pipeline.Timeout, "until did not match: %s", w.seen()).
			WithHint("watch for longer, or check the condition")
	case len(w.values) == 0:
		w.call.Note("%s", w.seen())
	case len(w.values) < w.Count && !w.matched:
		w.call.Note("only %d of %d values came in %s", len(w.values), w.Count, timespec.FormatRoughLength(w.Seconds.Duration()))
	}
	return result, nil
}

func (w *watcher) lossText() string {
	if w.next.Inexact {
		return "values during the watch"
	}
	return fmt.Sprintf("%d values during the watch", w.next.Lost)
}

func (w *watcher) seen() string {
	if doubt := w.next.Doubts[w.RecordName.All[0]]; len(w.values) == 0 && doubt != "" {
		return fmt.Sprintf("no value of %s came in %s; %s", quoted(w.RecordName), timespec.FormatRoughLength(w.Seconds.Duration()), doubt)
	}
	if len(w.values) == 0 {
		return fmt.Sprintf("%s produced nothing in %s", quoted(w.RecordName), timespec.FormatRoughLength(w.Seconds.Duration()))
	}
	last := string(w.values[len(w.values)-1])
	if len(last) > 400 {
		last = rawjson.Preview(last)
	}
	return fmt.Sprintf("the last of %d values was %s", len(w.values), last)
}
