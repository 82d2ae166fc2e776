package sim

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// quickCost is the least time that a stage takes: a real one never measures zero.
const quickCost = 600 * time.Nanosecond

// startApp attaches every consumer, then lets the producers go.
func (in *Instance) startApp() {
	for _, r := range in.records {
		if r.Source != nil {
			in.startSource(r)
		}
		for _, tap := range r.Taps {
			in.startTap(r, &consumer{Tap: tap, timing: r.addStage("tap", tap.Name), tally: &r.tally})
		}
		if r.Persist != "" {
			in.startTap(r, &consumer{timing: r.addStage("tap", ""), stores: true})
		}
		for _, link := range r.Outbound {
			if topic, ok := strings.CutPrefix(link.URL, "ws://"); ok {
				link.effect = in.addTopic(topic, r)
			}
			in.startTap(r, &consumer{Tap: link, timing: r.addStage("link", link.Name)})
		}
		if r.Transform != nil {
			in.startTransform(r)
		}
	}
	for _, r := range in.records {
		if r.Initial != nil {
			r.push(r.Initial, in.clock.now)
		}
	}
}

func (in *Instance) startSource(r *runningRecord) {
	source := *r.Source
	timing := &stage{} // an inbound link is not listed as a stage
	if r.Inbound == "" && !source.Unlisted {
		timing = r.addStage("source", source.Name)
	}
	if source.Value == nil {
		source.Value = func(n int, _ time.Time) json.RawMessage { return fmt.Appendf(nil, `{"n":%d}`, n) }
	}
	if r.hasComputedHistory() {
		in.resumeSource(r, timing)
		return
	}
	var n int
	var tick func()
	tick = func() {
		// AimDB times a source from one value to the next, sleep included.
		gap := source.Period
		for range max(source.Burst, 1) {
			n++
			if n > 1 {
				timing.sample(gap)
			}
			gap = quickCost
			r.tally.Produced++
			r.push(source.Value(n, in.clock.time()), in.clock.now)
			if n == source.StopAfter {
				return
			}
		}
		in.clock.after(source.Period, tick)
	}
	in.clock.after(0, tick)
}

func (in *Instance) startTransform(r *runningRecord) {
	transform := *r.Transform
	timing := &stage{} // AimX 1.0 does not list it
	if !in.isLegacy() {
		timing = r.addStage("transform", transform.Name)
	}
	// AimDB times a join as it does a source, from one output to the next.
	interval := &stage{}
	if len(transform.Inputs) > 1 {
		timing, interval = interval, timing
	}
	derive := func(in *Instance, value json.RawMessage) {
		if transform.Value != nil {
			value = transform.Value(value)
		}
		if value == nil {
			return
		}
		if r.written > 0 {
			interval.sample(max(in.clock.now-r.last.Stamp, quickCost))
		}
		r.push(value, in.clock.now)
	}
	for _, input := range transform.Inputs {
		in.startTap(in.byKey[input], &consumer{Tap: Tap{effect: derive}, timing: timing})
	}
}
