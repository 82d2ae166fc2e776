package analysis

import (
	"fmt"
	"time"

	"aimpipe/aimx"
	"aimpipe/pipeline"
)

// A record's counters sum over all its readers, remote ones too. So a fault is laid on a stage of
// the application by that stage's own count of calls, and the counters only confirm it.

const (
	// enough is the fewest values from which a shortfall is believed: each end of a window can be off by one.
	enough = 3
	// overload is the load, as cost over period, from which a consumer cannot catch up.
	overload = 1.05
)

// consumer is a reader of a record within the application, or all those that have no timings.
type consumer struct {
	timing
	label string
	timed bool
	// feeds holds the records that it derives.
	feeds []string
}

// cost is the time that it needs for a value: within the window if it took any there.
func (c consumer) cost() time.Duration {
	if c.calls > 0 {
		return c.busy / time.Duration(c.calls)
	}
	if c.Calls > 1 {
		return time.Duration((c.TotalNs - min(c.MaxNs, c.TotalNs)) / (c.Calls - 1)) // the longest may be an outage
	}
	return time.Duration(c.AvgNs)
}

// patience is how long it may take nothing. An outage stays in a link's longest time and its
// average for good, so a link goes by its quickest.
func (c consumer) patience() time.Duration {
	if c.Type == "link" {
		return min(patience(c.Stage), c.leastPatience())
	}
	return patience(c.Stage)
}

func (c consumer) leastPatience() time.Duration { return max(10*time.Duration(c.MinNs), jitter) }

func (w *window) consumers(f *flow) (all []consumer) {
	var untimed []string
	var group consumer
	left := f.consumed
	add := func(t timing, timed bool, label string, feeds ...string) {
		if timed {
			all, left = append(all, consumer{t, label, true, feeds}), left-t.calls
		} else {
			untimed, group.feeds = append(untimed, label), append(group.feeds, feeds...)
		}
	}
	for _, kind := range []struct {
		name  string
		count int
	}{{"tap", f.node.Taps}, {"link", outboundLinks(f.Record)}} {
		for i := range kind.count {
			t, timed := f.timing(kind.name, i)
			t.Type, t.Index = kind.name, i
			add(t, timed, stageLabel(t.Stage))
		}
	}
	for _, key := range w.derived(f.Key) {
		out, label := w.flowOf[key], "the transform into "+key
		if out == nil || len(out.node.Inputs()) > 1 {
			add(timing{}, false, label, key)
		} else if t, timed := out.timing("transform", 0); timed || out.produced < f.produced-1 {
			add(t, timed, label, key)
		} else {
			left -= out.produced // what it gave shows that it keeps up
		}
	}
	if untimed == nil {
		return all
	}
	// A remote reader can hide a shortfall here, but not make one.
	n := int64(len(untimed))
	group.calls, group.busy, group.label = max(left, 0), w.length, pipeline.Join(untimed, enough)
	switch rest := group.calls - (n-1)*f.produced; {
	case n == 1:
	case f.Buffer == aimx.Mailbox:
		group.label = "one of " + group.label
	case rest < -n: // more than one falls short
		group.calls, group.label = group.calls/n, "each of "+group.label+" (on average)"
	default:
		group.calls, group.label = max(rest, 0), "one of "+group.label
	}
	return append(all, group)
}

func (r *report) checkConsumers(f *flow) {
	switch consumers := r.consumers(f); f.Buffer {
	case aimx.Ring:
		r.checkRing(f, consumers)
	case aimx.Mailbox:
		r.checkMailbox(f, consumers)
	default:
		for _, c := range consumers {
			r.checkLatestReader(f, c)
		}
	}
}

// sustained is the rate that a consumer must manage. A window may hold a burst and not the pause after it.
func (w *window) sustained(f *flow) float64 {
	in := w.perSecond(f.produced)
	if source, ok := w.pacer(f); ok && source.MaxNs > 3*source.AvgNs && time.Duration(source.MaxNs) > w.length/4 {
		return min(in, 1e9/float64(source.AvgNs))
	}
	return in
}

const speedUp = "speed it up or slow the producer"

// pace words how a consumer compares with its producer, both in values a second.
func (c consumer) pace(in, out float64) string {
	if !c.timed {
		return fmt.Sprintf("%s takes %s of %s produced", c.label, rate(out), rate(in))
	}
	return fmt.Sprintf("%s needs %s a value, so takes %s of %s produced", c.label, short(c.cost()), rate(out), rate(in))
}

func (r *report) dropping(f *flow, c consumer, in, out, lost float64) {
	r.fault(newFinding(critical, "slow_consumer", f.Key, lost, "%s and drops %s: %s", c.pace(in, out), rate(lost), speedUp), c.feeds)
}

func (r *report) stalled(f *flow, c consumer, took string) *finding {
	var starved []string
	for _, key := range c.feeds {
		if out := r.flowOf[key]; out != nil && out.produced == 0 {
			starved = append(append(starved, key), r.starved(key)...)
		}
	}
	severity := critical
	if c.Calls == 0 {
		severity = warning // with no time of its own to go by, it may be at work on one value
	}
	found := newFinding(severity, "stalled_consumer", f.Key, r.perSecond(f.produced), "%s took %s%s", c.label, took, starving(starved))
	if c.Type == "link" {
		r.stalledLinks = append(r.stalledLinks, found)
	} else {
		found.Message += ": check whether its task ended or blocks"
	}
	r.cause(found, starved)
	return found
}

func (r *report) checkLatestReader(f *flow, c consumer) {
	switch {
	case f.produced >= enough && c.calls == 0 && c.Calls > 0 && r.atLeast >= c.patience():
		r.stalled(f, c, fmt.Sprintf("none of %d new values in %s", f.produced, short(r.length)))
	case f.produced-c.calls >= enough && c.timed && c.cost().Seconds()*r.sustained(f) > overload:
		r.remark(skipping, f.Key, c.label)
	case f.produced > 1 && c.calls == 0 && c.timed:
		r.needs(f.Key, consumerTooSlow, max(c.patience(), r.length*(enough+1)/time.Duration(f.produced)))
	}
}

// checkMailbox judges the consumers together, since each message goes to only one of them.
func (r *report) checkMailbox(f *flow, consumers []consumer) {
	waited := f.backlogBefore > 0 && f.backlog > 0 && f.consumed == 0
	if len(consumers) == 0 {
		if waited {
			r.remark(unreadMailbox, f.Key, "")
		}
		return
	}
	all, wait := consumers[0], time.Duration(0)
	var labels []string
	for _, c := range consumers {
		labels, wait = append(labels, c.label), max(wait, c.patience())
	}
	if len(consumers) > 1 {
		all.label = "the group of " + pipeline.Join(labels, enough)
	}
	switch overwritten := f.produced - f.consumed - (f.backlog - f.backlogBefore); {
	case waited && r.atLeast >= wait:
		r.stalled(f, all, fmt.Sprintf("nothing in %s while a message waits in the mailbox", short(r.length)))
	case overwritten >= enough:
		all.timed = all.timed && len(consumers) == 1 && all.cost().Seconds()*r.perSecond(f.produced) > overload
		r.dropping(f, all, r.perSecond(f.produced), r.perSecond(f.consumed), r.perSecond(overwritten))
	case waited:
		r.needs(f.Key, consumerTooSlow, wait)
	}
}
