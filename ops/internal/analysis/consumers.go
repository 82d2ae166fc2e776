package analysis

import (
	"fmt"
	"strconv"
	"strings"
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
	return time.Duration(c.AvgNs)
}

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
	for _, key := range w.graph.Derived(f.Key) {
		out, label := w.byKey[key], "the transform into "+key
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
	// All but one are taken to keep up. A remote reader can hide a shortfall here, but not make one.
	if f.Buffer != aimx.Mailbox {
		left -= int64(len(untimed)-1) * f.produced
	}
	if group.calls, group.busy, group.label = max(left, 0), w.length, untimed[0]; len(untimed) > 1 {
		group.label = "one of " + pipeline.Join(untimed, enough)
	}
	return append(all, group)
}

func (r *report) checkConsumers(f *flow) {
	consumers := r.consumers(f)
	if f.Buffer == aimx.Mailbox {
		r.checkMailbox(f, consumers)
		return
	}
	blamed := false
	for _, c := range consumers {
		if f.Buffer == aimx.Ring {
			blamed = r.checkRingReader(f, c) || blamed
		} else {
			r.checkLatestReader(f, c)
		}
	}
	switch {
	case blamed || f.Buffer != aimx.Ring:
	case f.dropped > 0:
		r.remark(remoteReader, f, rate(r.perSecond(f.dropped)))
	case f.backlog >= min(enough, f.slots()) && f.backlogBefore > 0 && (f.full() || f.backlog-f.backlogBefore >= f.produced):
		r.remark(remoteReader, f, fmt.Sprintf("%d of %d", f.backlog, f.slots()))
	case f.Counters.Dropped > 0:
		r.remark(oldDrops, f, strconv.FormatUint(f.Counters.Dropped, 10))
	}
}

// checkRingReader reports whether it found the consumer at fault.
func (r *report) checkRingReader(f *flow, c consumer) bool {
	if f.produced < enough {
		return r.checkByLifetime(f, c)
	}
	in, out, short := r.perSecond(f.produced), r.perSecond(c.calls), f.produced-c.calls
	if !c.timed && f.dropped > 0 && f.full() && f.backlogBefore >= f.slots()-1 && short < enough {
		// A reader that stays a whole ring behind is at work, whatever a remote one adds to the counters.
		short, out = f.dropped, max(in-r.perSecond(f.dropped), 0)
		c.calls = max(f.produced-short, 1)
	}
	queued := f.backlog >= min(short, f.slots())-1
	switch {
	case short <= 0:
		return false
	case c.calls == 0 && r.atLeast >= patience(c.Stage):
		// A stage that never ran and holds no backlog does not read this way at all.
		if !queued && c.Calls == 0 {
			return false
		}
		r.stalled(f, c, fmt.Sprintf("none of %d new values in %s", f.produced, r.lengthText()))
	case short >= enough && queued && c.cost().Seconds()*r.sustained(f) > overload:
		if c.calls == 0 {
			out = 1 / c.cost().Seconds()
		}
		r.slow(f, c, in, out)
	case f.dropped > 0 && short > f.backlog+1:
		r.fault(finding{warning, "burst_overflow", f.Key,
			fmt.Sprintf("%s missed %d of %d values in %s, as bursts or pauses overflow the ring of %d: enlarge the ring",
				c.label, min(short, f.dropped), f.produced, r.lengthText(), f.slots()),
			r.perSecond(min(short, f.dropped))}, c.feeds)
	case c.calls == 0:
		r.needs(f, patience(c.Stage))
	default:
		return queued && short >= enough // the backlog is its own, and it will catch up
	}
	return true
}

// sustained is the rate that a consumer must manage. A window may hold a burst and not the pause after it.
func (w *window) sustained(f *flow) float64 {
	in := w.perSecond(f.produced)
	if source, ok := w.pacer(f); ok && source.MaxNs > 3*source.AvgNs && time.Duration(source.MaxNs) > w.length/4 {
		return min(in, 1e9/float64(source.AvgNs))
	}
	return in
}

// checkByLifetime judges by the timings since the start, for a source too slow for the window.
func (r *report) checkByLifetime(f *flow, c consumer) bool {
	source, _ := f.timing("source", 0)
	stopped := source.calls == 0 && r.atLeast >= patience(source.Stage)
	behind := int64(source.Calls) - int64(c.Calls)
	switch {
	case !c.timed || stopped || source.Calls < knownPeriod || f.backlog < min(enough, f.slots()) || behind < f.backlog-1:
		return false
	case c.calls == 0 && c.Calls > 0 && r.atLeast >= patience(c.Stage) && f.backlogBefore > 0 && behind-int64(f.Counters.Dropped) >= f.backlog-1:
		r.stalled(f, c, fmt.Sprintf("none of %d waiting values in %s", f.backlog, r.lengthText()))
	case float64(c.AvgNs) > overload*float64(source.AvgNs) && float64(c.cost()) > overload*float64(source.AvgNs):
		r.slow(f, c, 1e9/float64(source.AvgNs), 1/c.cost().Seconds())
	default:
		return false
	}
	return true
}

func (r *report) slow(f *flow, c consumer, in, out float64) {
	evidence := fmt.Sprintf("%s takes %s of %s produced", c.label, rate(out), rate(in))
	if c.timed {
		evidence = fmt.Sprintf("%s needs %s a value, so takes %s of %s produced", c.label, short(c.cost()), rate(out), rate(in))
	}
	const fix = "speed it up or slow the producer"
	gap := max(in-out, 1e-3)
	if f.Buffer == aimx.Ring && !f.full() {
		left := time.Duration(float64(f.slots()-f.backlog) / gap * float64(time.Second))
		r.fault(finding{warning, "ring_filling", f.Key,
			fmt.Sprintf("%s, and the ring (%d of %d) overflows in about %s: %s", evidence, f.backlog, f.slots(), short(left), fix), gap}, c.feeds)
		return
	}
	r.fault(finding{critical, "slow_consumer", f.Key, fmt.Sprintf("%s and drops %s: %s", evidence, rate(gap), fix), gap}, c.feeds)
}

func (r *report) stalled(f *flow, c consumer, took string) {
	var starved []string
	for _, key := range c.feeds {
		if out := r.byKey[key]; out != nil && out.produced == 0 {
			starved = append(append(starved, key), r.downstream(key)...)
		}
	}
	r.fault(finding{critical, "stalled_consumer", f.Key,
		fmt.Sprintf("%s took %s%s: check whether its task ended or blocks", c.label, took, starving(starved)),
		r.perSecond(f.produced)}, starved)
}

func (r *report) checkLatestReader(f *flow, c consumer) {
	switch {
	case f.produced-c.calls < enough:
	case c.calls == 0 && c.Calls > 0 && r.atLeast >= patience(c.Stage):
		r.stalled(f, c, fmt.Sprintf("none of %d new values in %s", f.produced, r.lengthText()))
	case c.timed && c.cost().Seconds()*r.sustained(f) > overload:
		r.remark(skipping, f, c.label)
	}
}

// checkMailbox judges the consumers together, since each message goes to only one of them.
func (r *report) checkMailbox(f *flow, consumers []consumer) {
	waited := f.backlogBefore > 0 && f.backlog > 0 && f.consumed == 0
	if len(consumers) == 0 {
		if waited && len(r.graph.Derived(f.Key)) == 0 {
			r.remark(unreadMailbox, f, "")
		}
		return
	}
	all, wait := consumers[0], time.Duration(0)
	var labels []string
	for _, c := range consumers {
		labels, wait = append(labels, c.label), max(wait, patience(c.Stage))
	}
	all.label = strings.Join(labels, " with ")
	switch overwritten := f.produced - f.consumed - (f.backlog - f.backlogBefore); {
	case waited && r.atLeast >= wait:
		r.stalled(f, all, fmt.Sprintf("nothing in %s while a message waits in the mailbox", r.lengthText()))
	case overwritten >= enough:
		all.timed = all.timed && len(consumers) == 1 && all.cost().Seconds()*r.perSecond(f.produced) > overload
		r.slow(f, all, r.perSecond(f.produced), r.perSecond(f.consumed))
	case waited:
		r.needs(f, wait)
	}
}

func (w *window) lengthText() string { return short(w.length) }
