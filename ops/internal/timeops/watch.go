package timeops

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/sample"
	"aimpipe/internal/source"
	"aimpipe/internal/timespec"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type watchParams struct {
	recordsParam
	Seconds pipeline.Seconds   `json:"seconds" min:"0" max:"86400" doc:"How long to collect, at most."`
	Count   int                `json:"count,omitempty" min:"1" doc:"Ends after that many values."`
	Until   pipeline.Predicate `json:"until,omitzero" doc:"A condition on a value's fields. Ends at the first match and shows only that value; no match is a timeout."`
	Timed   bool               `json:"timed,omitempty" doc:"Makes each value {at, value}, with the time of its arrival."`
	instance.Zone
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
		Check: func(p watchParams) error {
			_, zoneErr := instances.Calendar(p.Tz)
			return cmp.Or(p.check(), zoneErr, instances.Check(p.Endpoint))
		},
		Run: instance.Opening(instances, watch),
		View: func(p watchParams, result string) string {
			if values := gjson.Get(result, "values").Array(); !p.Until.IsZero() && len(values) > 0 {
				return values[len(values)-1].Raw
			}
			return result
		},
	})
}

// A watcher is one watch under way.
type watcher struct {
	params watchParams
	call   *pipeline.Call
	format rowFormat
	// followsOne is set if a single record is followed.
	followsOne bool

	values  []json.RawMessage
	matched bool
	// untilFits is set once a value has had the fields that until names. misfit is why the first did not.
	untilFits bool
	misfit    error
	// full is set if there was no memory for another value.
	full error
}

func watch(c *pipeline.Call, in *fleet.Instance, p watchParams) (_ watchResult, err error) {
	calendar, _ := in.Calendar(p.Tz) // Check has refused an unknown zone.
	defer instance.PutInZone(c, calendar, &err)
	live, err := source.Follow(c, in.Client, p.RecordName.All, c)
	if err != nil {
		return watchResult{}, err
	}
	defer live.Close()
	live.Progress = c.Progress
	query := sample.Query{To: time.Now().Add(p.Seconds.Duration())}
	keys, err := live.Keys(c, query)
	if err != nil {
		return watchResult{}, err
	}
	w := &watcher{params: p, call: c, followsOne: len(keys) == 1, values: []json.RawMessage{}}
	w.format = newRowFormat(c, calendar, p.RecordName, p.Timed)
	for e, err := range live.Read(c, query) {
		if err == nil && e.Gap == nil {
			err = w.add(e)
		}
		if err != nil {
			return watchResult{}, err
		}
		if w.hasEnough() {
			break
		}
	}
	if !w.untilFits && w.misfit != nil {
		return watchResult{}, w.misfit
	}
	return w.result(live.Outcome())
}

func (w *watcher) add(e sample.Event) error {
	if !w.params.Until.IsZero() {
		if err := w.testUntil(e.Data); err != nil {
			return err
		}
	}
	row := w.format.row(e)
	w.full = w.call.Hold(len(row) + keptRowBytes)
	if w.full == nil {
		w.values = append(w.values, row)
	}
	return nil
}

func (w *watcher) testUntil(value json.RawMessage) (err error) {
	if !w.untilFits {
		misfit := w.params.Until.Fits(value)
		// Of several records, another may have the fields.
		if misfit != nil && w.followsOne {
			return misfit
		}
		w.untilFits = misfit == nil
		w.misfit = cmp.Or(w.misfit, misfit)
	}
	w.matched, err = w.params.Until.Matches(w.call, value)
	w.untilFits = w.untilFits || w.matched
	return err
}

func (w *watcher) hasEnough() bool {
	return w.full != nil || w.matched || w.params.Count > 0 && len(w.values) == w.params.Count
}

func (w *watcher) result(outcome source.Outcome) (watchResult, error) {
	p := w.params
	cut := cmp.Or(w.full, outcome.Cut)
	result := watchResult{Values: w.values, Count: len(w.values), Partial: cut != nil}
	if !outcome.Uncounted {
		result.Lost = &outcome.Lost
	}
	// A later step may take a result for proof of the match, so there is none without one.
	if !p.Until.IsZero() && !w.matched {
		return result, w.whyUnmatched(cut)
	}
	switch {
	case w.full != nil && len(w.values) == 0:
		return result, w.full
	case w.full != nil:
		w.call.AddNote(fault.Partial("partial, with %d values: %v", len(w.values), w.full))
	case len(w.values) == 0 && len(outcome.Doubts) == 0:
		w.call.Note("%s produced nothing in %s", p.RecordName.quoted(), w.length())
	case len(w.values) == 0:
		w.call.Note("%s", w.seen())
	case len(w.values) < p.Count && !w.matched && cut == nil:
		w.call.Note("only %d of %d values came in %s", len(w.values), p.Count, w.length())
	}
	return result, nil
}

func (w *watcher) whyUnmatched(cut error) error {
	if cut != nil {
		w.call.Note("until had not matched: %s", w.seen())
		return cut
	}
	if w.hasEnough() {
		return fault.New(fault.CodeTimeout, "count was reached before until matched: %s", w.seen()).WithHint("leave out count, or check the condition")
	}
	return fault.New(fault.CodeTimeout, "until did not match: %s", w.seen()).WithHint("watch for longer, or check the condition")
}

// seen words what the watch has got so far.
func (w *watcher) seen() string {
	const longestShown = 400
	if len(w.values) == 0 {
		return fmt.Sprintf("no value of %s came in %s", w.params.RecordName.quoted(), w.length())
	}
	last := string(w.values[len(w.values)-1])
	if len(last) > longestShown {
		last = fault.Preview(last)
	}
	return fmt.Sprintf("the last of %d values was %s", len(w.values), last)
}

func (w *watcher) length() string { return timespec.FormatRoughLength(w.params.Seconds.Duration()) }
