package analysis

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
	"aimpipe/pipeline/rawjson"
)

const (
	// checkAfter is how long a record may be silent before the instance is asked whether it is still there.
	checkAfter = 1500 * time.Millisecond
	// rowOverhead is what a kept value costs beyond its text.
	rowOverhead = 32
)

type watchParams struct {
	instance.Named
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
		Summary: "Collects a record's values for some seconds, or until one meets a condition. " +
			"A single_latest record starts with its current value. It refuses a mailbox.",
		Brief:    "watch(record_name,seconds,until?)",
		Keywords: "monitor follow stream subscribe observe sample live next seconds wait until exceeds reaches threshold",
		Example:  `[{"op":"watch","params":{"record_name":"sensor.temp","seconds":5,"until":"n % 5 == 0"}}]`,
		Rows:     "values",
		Waits:    func(p watchParams) time.Duration { return p.Seconds.Duration() },
		Check:    instance.Check[watchParams](instances),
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

	values  []json.RawMessage
	lost    uint64
	inexact bool
	doubt   string
	done    bool // it has its count or its match
	matched bool
	cut     error // why it ended early
}

func watch(c *pipeline.Call, client aimx.Client, p watchParams) (watchResult, error) {
	subscription, err := client.Subscribe(c, p.RecordName)
	if err != nil {
		return watchResult{}, err
	}
	defer subscription.Close()
	w := &watcher{watchParams: p, call: c, values: []json.RawMessage{}}
	if err := w.follow(subscription); err != nil {
		return watchResult{}, err
	}
	return w.result()
}

func (w *watcher) follow(subscription *aimx.Subscription) error {
	ctx, cancel := context.WithDeadline(w.call, lastMoment(w.call))
	defer cancel()
	total := w.Seconds.Duration()
	start, end, tick := time.Now(), time.After(total), time.Tick(500*time.Millisecond)
	heard := start
	for !w.done && w.cut == nil {
		select {
		case <-subscription.Ready():
			heard = time.Now()
			if err := w.take(subscription); err != nil {
				return err
			}
		case <-tick:
			if w.call.Progress(min(time.Since(start), total), total); time.Since(heard) >= checkAfter {
				subscription.Check(ctx)
				heard = time.Now()
			}
		case <-end:
			if subscription.Check(ctx); ctx.Err() != nil {
				w.inexact = true // the check did not finish
			}
			return w.take(subscription)
		case <-ctx.Done():
			err := w.take(subscription)
			if !w.done && w.cut == nil {
				w.inexact, w.cut = true, cutShort(ctx, time.Since(start))
			}
			return err
		}
	}
	return nil
}

func cutShort(ctx context.Context, after time.Duration) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return fmt.Errorf("it was cancelled after %s: %w", short(after), ctx.Err())
	}
	return pipeline.Errorf(pipeline.Timeout, "the call's time ran out after %s", short(after)).WithHint("watch for less time, or in a call of its own")
}

func (w *watcher) take(subscription *aimx.Subscription) error {
	batch := subscription.Take(0)
	w.lost += batch.Lost
	w.inexact = w.inexact || !batch.Exact
	w.doubt = cmp.Or(batch.Doubt, w.doubt)
	for i, value := range batch.Values {
		if err := w.keep(value); err != nil {
			return err
		}
		if w.done || w.cut != nil {
			// The batch's loss may lie after the last value kept.
			w.inexact = w.inexact || batch.Lost > 0 && i+1 < len(batch.Values)
			return nil
		}
	}
	w.cut = batch.Ended
	return nil
}

func (w *watcher) keep(value aimx.Value) (err error) {
	if !w.Until.IsZero() {
		if len(w.values) == 0 {
			if err := w.Until.Fits(value.Data); err != nil {
				return err
			}
		}
		if w.matched, err = w.Until.Matches(w.call, value.Data); err != nil {
			return err
		}
	}
	row := rowOf(value, w.Timed)
	if w.cut = w.call.Hold(len(row) + rowOverhead); w.cut == nil {
		w.values = append(w.values, row)
		w.done = w.matched || len(w.values) == w.Count
	}
	return nil
}

func (w *watcher) result() (watchResult, error) {
	result := watchResult{Values: w.values, Count: len(w.values), Partial: w.cut != nil}
	if !w.inexact {
		result.Lost = &w.lost
	}
	if w.lost > 0 {
		w.call.Note("%q lost %s", w.RecordName, w.lossText())
	}
	if w.doubt != "" && len(w.values) > 0 {
		w.call.Note("%q: %s", w.RecordName, w.doubt)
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
		w.call.Note("the watch of %q is partial, with %d values: %v", w.RecordName, len(w.values), w.cut)
	case unmatched && len(w.values) == w.Count && w.Count > 0:
		return result, pipeline.Errorf(pipeline.Timeout, "count was reached before until matched: %s", w.seen()).
			WithHint("leave out count, or check the condition")
	case unmatched:
		return result, pipeline.Errorf(pipeline.Timeout, "until did not match: %s", w.seen()).
			WithHint("watch for longer, or check the condition")
	case len(w.values) == 0:
		w.call.Note("%s", w.seen())
	case len(w.values) < w.Count && !w.matched:
		w.call.Note("only %d of %d values came in %s", len(w.values), w.Count, short(w.Seconds.Duration()))
	}
	return result, nil
}

func (w *watcher) lossText() string {
	if w.inexact {
		return "values during the watch"
	}
	return fmt.Sprintf("%d values during the watch", w.lost)
}

func (w *watcher) seen() string {
	if len(w.values) == 0 && w.doubt != "" {
		return fmt.Sprintf("no value of %q came in %s; %s", w.RecordName, short(w.Seconds.Duration()), w.doubt)
	}
	if len(w.values) == 0 {
		return fmt.Sprintf("%q produced nothing in %s", w.RecordName, short(w.Seconds.Duration()))
	}
	last := string(w.values[len(w.values)-1])
	if len(last) > 400 {
		last = rawjson.Preview(last)
	}
	return fmt.Sprintf("the last of %d values was %s", len(w.values), last)
}
