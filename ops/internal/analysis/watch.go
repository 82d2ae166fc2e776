package analysis

import (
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
	// giveUpAfter is how long a watch waits for an instance that has gone, which may only be restarting.
	giveUpAfter = 3 * time.Second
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
	gaps    instance.Gaps
	inexact bool
	doubt   string
	done    bool // it has its count or its match
	matched bool
	cut     error // why it ended early
}

func watch(c *pipeline.Call, client aimx.Client, p watchParams) (watchResult, error) {
	if _, err := client.Lookup(c, p.RecordName); err != nil { // a pattern is no key
		return watchResult{}, err
	}
	follower, err := client.Follow(c, p.RecordName)
	if err != nil {
		return watchResult{}, err
	}
	defer follower.Close()
	w := &watcher{watchParams: p, call: c, values: []json.RawMessage{}}
	if err := w.follow(follower); err != nil {
		return watchResult{}, err
	}
	w.doubt = follower.Coverage().Doubts[p.RecordName]
	return w.result()
}

func (w *watcher) follow(follower *aimx.Follower) error {
	ctx, cancel := context.WithDeadline(w.call, lastMoment(w.call))
	defer cancel()
	total := w.Seconds.Duration()
	start, end, tick := time.Now(), time.After(total), time.Tick(500*time.Millisecond)
	for !w.done && w.cut == nil {
		select {
		case <-follower.Ready():
			if err := w.take(follower); err != nil {
				return err
			}
		case <-tick:
			w.call.Progress(min(time.Since(start), total), total)
			now := follower.Coverage()
			if now.Broken != nil && (time.Since(now.Since) > giveUpAfter || aimx.Is(now.Broken, aimx.Limit)) {
				return w.takeLast(follower)
			}
		case <-end:
			if follower.Coverage().Broken == nil {
				follower.Check(ctx)
			}
			w.inexact = w.inexact || ctx.Err() != nil // the check did not finish
			return w.takeLast(follower)
		case <-ctx.Done():
			err := w.take(follower)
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

// takeLast ends the watch, which is cut short if the instance is gone.
func (w *watcher) takeLast(follower *aimx.Follower) error {
	err := w.take(follower)
	if !w.done && w.cut == nil {
		w.cut = follower.Coverage().Broken
	}
	return err
}

func (w *watcher) take(follower *aimx.Follower) error {
	events, exact := follower.Take(0)
	w.inexact = w.inexact || !exact
	for _, e := range events {
		switch {
		case w.done || w.cut != nil:
			return nil
		case e.Kind == aimx.Arrived:
			if err := w.keep(e.Value); err != nil {
				return err
			}
		default:
			w.gaps.Add(w.call, e)
		}
	}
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
		result.Lost = &w.gaps.Lost
	}
	if w.gaps.Lost > 0 {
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
	return fmt.Sprintf("%d values during the watch", w.gaps.Lost)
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
