package sim

import (
	"cmp"
	"strings"
	"time"
)

// consumer is a running tap, link or transform input.
type consumer struct {
	Tap
	timing *stage
	tally  *Tally
	stores bool // it is the tap that persists

	in     *Instance
	reader *reader
	signal *gauge
	taken  int
	busy   bool
}

func (in *Instance) startTap(r *runningRecord, c *consumer) {
	c.in = in
	c.Cost = max(c.Cost, quickCost)
	c.tally = cmp.Or(c.tally, &Tally{})
	if c.gauge != nil {
		c.signal = &gauge{gaugeSpec: *c.gauge}
		r.gauges = append(r.gauges, c.signal)
	}
	if c.Late {
		in.lateTaps = append(in.lateTaps, func() { c.subscribe(r) })
	} else {
		c.subscribe(r)
	}
}

func (c *consumer) subscribe(r *runningRecord) {
	c.reader = c.in.newReader(r, c.wake)
	switch {
	case c.reader.dead:
		c.tally.Ended = true
	case c.Poll > 0:
		c.busy = true
		c.in.clock.after(c.Poll, c.poll)
	}
}

func (c *consumer) wake() {
	if !c.busy {
		c.busy = true
		c.in.clock.after(0, c.take)
	}
}

// receive handles the next value, and reports whether there was one.
func (c *consumer) receive() bool {
	taken, lost := c.reader.next()
	value := taken.Value
	if value == nil {
		return false
	}
	c.taken++
	c.tally.Received++
	c.tally.Missed += int(lost)
	if c.stores {
		c.in.store(c.reader, value)
	}
	if c.effect != nil {
		c.effect(c.in, value)
	}
	if c.signal != nil {
		c.signal.sample(value)
	}
	return true
}

func (c *consumer) poll() {
	if c.receive() {
		c.timing.sample(c.Poll)
	} else {
		c.tally.Missed++
	}
	c.in.clock.after(c.Poll, c.poll)
}

func (c *consumer) take() {
	c.busy = c.receive()
	if !c.busy || c.taken == c.StopAfter {
		return
	}
	clock := &c.in.clock
	began, cost := clock.now, c.Cost
	if c.stores {
		cost += c.in.storageWait()
	}
	clock.after(cost, func() { c.finish(began) })
}

func (c *consumer) finish(began time.Duration) {
	protocol, _, _ := strings.Cut(c.URL, "://")
	if waiting, blocked := c.in.blockedLinks[protocol]; blocked {
		c.in.blockedLinks[protocol] = append(waiting, func() { c.finish(began) })
		return
	}
	c.timing.sample(c.in.clock.now - began)
	c.take()
}

// StartLateTaps makes the Late taps subscribe. One that finds no free slot ends.
func (in *Instance) StartLateTaps() {
	in.lock()
	defer in.mu.Unlock()
	for _, subscribe := range in.lateTaps {
		subscribe()
	}
	in.lateTaps = nil
}

// BlockLinks makes the outbound links of a protocol, such as "mqtt", hang on their next value
// as they do while their broker is down, or lets them go on.
func (in *Instance) BlockLinks(protocol string, blocked bool) {
	in.lock()
	defer in.mu.Unlock()
	for _, finish := range in.blockedLinks[protocol] {
		in.clock.after(0, finish)
	}
	delete(in.blockedLinks, protocol)
	if blocked {
		in.blockedLinks[protocol] = nil
	}
}
