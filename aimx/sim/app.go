package sim

import (
	"encoding/json"
	"fmt"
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
			in.startTap(r, tap, r.addStage("tap", tap.Name))
		}
		if r.Persist != "" {
			store := func(in *Instance, value json.RawMessage) { in.store(r, value) }
			in.startTap(r, Tap{effect: store}, r.addStage("tap", ""))
		}
		for _, link := range r.Outbound {
			in.startTap(r, link, r.addStage("link", link.Name))
		}
		if r.Transform != nil {
			in.startTransform(r)
		}
	}
	for _, r := range in.records {
		if r.Initial != nil {
			r.push(r.Initial, in.clock.time())
		}
	}
}

func (in *Instance) startSource(r *record) {
	source, timing := *r.Source, &stage{}
	if r.Inbound == "" {
		timing = r.addStage("source", source.Name)
	}
	if source.Value == nil {
		source.Value = func(n int, _ time.Time) json.RawMessage { return fmt.Appendf(nil, `{"n":%d}`, n) }
	}
	var n int
	var tick func()
	tick = func() {
		// AimDB times a source from one value to the next, sleep included.
		gap := source.Period
		for range max(source.Burst, 1) {
			if n++; n > 1 {
				timing.sample(gap)
			}
			gap = quickCost
			r.push(source.Value(n, in.clock.time()), in.clock.time())
			if n == source.StopAfter {
				return
			}
		}
		in.clock.after(source.Period, tick)
	}
	in.clock.after(0, tick)
}

func (in *Instance) startTransform(r *record) {
	transform, timing := *r.Transform, &stage{}
	if !in.legacy() && len(transform.Inputs) == 1 {
		timing = r.addStage("transform", transform.Name)
	}
	derive := func(in *Instance, value json.RawMessage) {
		if transform.Value != nil {
			value = transform.Value(value)
		}
		if value != nil {
			r.push(value, in.clock.time())
		}
	}
	for _, input := range transform.Inputs {
		in.startTap(in.byKey[input], Tap{effect: derive}, timing)
	}
}

// consumer is a running tap, link or transform input.
type consumer struct {
	Tap
	in     *Instance
	reader *reader
	timing *stage
	signal *gauge
	taken  int
	busy   bool
}

func (in *Instance) startTap(r *record, tap Tap, timing *stage) {
	c := &consumer{Tap: tap, in: in, timing: timing}
	c.Cost = max(c.Cost, quickCost)
	c.reader = in.newReader(r, c.wake)
	if tap.gauge != nil {
		c.signal = &gauge{gaugeSpec: *tap.gauge}
		r.gauges = append(r.gauges, c.signal)
	}
}

func (c *consumer) wake() {
	if !c.busy {
		c.busy = true
		c.in.clock.after(0, c.take)
	}
}

func (c *consumer) take() {
	value, _ := c.reader.next()
	if value == nil {
		c.busy = false
		return
	}
	if c.effect != nil {
		c.effect(c.in, value)
	}
	if c.signal != nil {
		c.signal.sample(value)
	}
	if c.taken++; c.taken == c.StopAfter {
		return
	}
	c.in.clock.after(c.Cost, func() {
		c.timing.sample(c.Cost)
		c.take()
	})
}
