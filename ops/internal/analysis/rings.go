package analysis

import (
	"fmt"
	"strconv"
	"time"
)

func (r *report) checkRing(f *flow, consumers []consumer) {
	// Each check reports whether the consumer accounts for the ring's backlog or drops.
	accounted := false
	for _, c := range consumers {
		accounted = r.checkOverdue(f, c) || r.checkByWindow(f, c) || r.checkByLifetime(f, c) || r.checkByDrops(f, c, accounted) || r.checkIdle(f, c) || accounted
	}
	switch {
	case accounted:
	case f.dropped > 0:
		r.remark(remoteReader, f.Key, "drops "+rate(r.perSecond(f.dropped)))
	case f.backlog >= min(enough, f.slots()) && f.backlogBefore > 0 && (f.full() || f.backlog-f.backlogBefore >= f.produced-1):
		r.remark(remoteReader, f.Key, fmt.Sprintf("%d of %d", f.backlog, f.slots()))
	case f.Counters.Dropped > 0:
		r.remark(oldDrops, f.Key, strconv.FormatUint(f.Counters.Dropped, 10))
	}
}

// holdsUp reports whether the ring's backlog has waited for this consumer all through the window.
func (w *window) holdsUp(f *flow, c consumer) bool {
	if c.calls > 0 || f.backlogBefore == 0 || f.backlog < min(enough, f.slots()) {
		return false
	}
	// Either count can be too high, after a reset of the other or for want of timings.
	readers := int64(f.node.Taps + outboundLinks(f.Record) + len(w.derived(f.Key)))
	allOwe := readers*int64(f.Counters.Produced) - int64(f.Counters.Consumed) - int64(f.Counters.Dropped)
	return c.timed && f.produced > 1 || min(f.owedBy(c), allOwe) >= f.backlog-1
}

// owedBy is how many values a consumer has neither taken nor lost. Other readers' drops make it too low.
func (f *flow) owedBy(c consumer) int64 {
	return int64(f.Counters.Produced) - int64(c.Calls) - int64(f.Counters.Dropped)
}

func (r *report) waiting(f *flow) string {
	if f.full() {
		return fmt.Sprintf("nothing in %s from a full ring of %d", short(r.length), f.slots())
	}
	return fmt.Sprintf("none of %d waiting values in %s", f.backlog, short(r.length))
}

func (r *report) checkOverdue(f *flow, c consumer) bool {
	overdue := f.produced < enough && r.holdsUp(f, c) && r.atLeast >= c.patience()
	if overdue {
		r.stalled(f, c, r.waiting(f))
	}
	return overdue
}

// checkIdle is for a consumer that takes nothing, and has been as slow before. That does not excuse a full ring.
func (r *report) checkIdle(f *flow, c consumer) bool {
	switch held := r.holdsUp(f, c); {
	case held && f.full():
		found := r.stalled(f, c, r.waiting(f))
		if r.atLeast < c.leastPatience() {
			found.Severity = warning
		}
	case held:
		r.needs(f.Key, consumerTooSlow, c.patience())
	case c.calls == 0 && f.full() && f.owedBy(c) < 0 && f.owedBy(c)+int64(f.Counters.Dropped) >= f.backlog-1:
		r.cannot(f.Key, "whether the full ring of %s waits for its consumer or for a remote reader: look for longer").decisive = true
	default:
		return false
	}
	return true
}

// checkByWindow compares what a consumer took with what was produced.
func (r *report) checkByWindow(f *flow, c consumer) bool {
	owed := f.produced - c.calls
	queued := f.backlog >= min(owed, f.slots())-1
	switch {
	case owed < enough:
		return false
	case c.calls == 0 && c.Calls == 0 && !queued:
		return false // it never ran and holds no backlog, so it does not read this ring
	case c.calls == 0 && r.atLeast >= c.patience():
		r.stalled(f, c, fmt.Sprintf("none of %d new values in %s", f.produced, short(r.length)))
	case queued && c.cost().Seconds()*r.sustained(f) > overload:
		r.lagging(f, c, r.perSecond(f.produced))
	case f.dropped > 0 && owed > f.backlog+1:
		missed := min(owed, f.dropped)
		r.fault(newFinding(warning, "burst_overflow", f.Key, r.perSecond(missed),
			"%s missed %d of %d values in %s, as bursts or pauses overflow the ring of %d: enlarge the ring",
			c.label, missed, f.produced, short(r.length), f.slots()), c.feeds)
	case c.calls == 0 && f.full() && r.holdsUp(f, c):
		return false
	case c.calls == 0:
		r.needs(f.Key, consumerTooSlow, c.patience())
	default:
		return queued && f.dropped == 0 // the backlog of a burst, which it will work off
	}
	return true
}

// checkByLifetime judges by the timings since the start, for a gap too small for the window to show.
func (r *report) checkByLifetime(f *flow, c consumer) bool {
	source, _ := r.pacer(f)
	produced := source.Calls
	if len(f.node.Inputs()) > 0 {
		produced = min(produced, f.Counters.Produced) // a transform may filter
	}
	behind := int64(produced) - int64(c.Calls)
	if !c.timed || c.Calls == 0 || produced < knownPeriod || f.backlog < min(enough, f.slots()) || behind < f.backlog-1 {
		return false
	}
	period := float64(source.TotalNs) / float64(produced)
	switch {
	case source.calls == 0 && r.atLeast >= patience(source.Stage):
		return c.calls > 0 || !f.full() // the source has stopped, so the backlog cannot grow
	case c.calls == 0 && r.atLeast >= c.patience() && f.backlogBefore > 0 && behind-int64(f.Counters.Dropped) >= f.backlog-1:
		r.stalled(f, c, r.waiting(f))
	case float64(min(time.Duration(c.AvgNs), c.cost())) > overload*period && f.backlog >= f.backlogBefore-1:
		r.lagging(f, c, 1e9/period)
	default:
		return false
	}
	return true
}

// checkByDrops looks at a ring that stays full and drops, where no count of calls has shown who lags.
func (r *report) checkByDrops(f *flow, c consumer, accounted bool) bool {
	in, lost := r.perSecond(f.produced), r.perSecond(f.dropped)
	switch {
	case f.dropped == 0 || !f.full() || f.backlogBefore < f.slots()-1:
		return false
	case c.timed && c.calls > 0 && c.cost().Seconds()*in > 1:
		r.dropping(f, c, in, 1/c.cost().Seconds(), min(lost, in))
	case !c.timed && !accounted && f.dropped <= f.produced:
		c.label += " or a remote reader"
		r.dropping(f, c, in, in-lost, lost)
	default:
		return false
	}
	return true
}

// lagging reports a consumer that is slower than in, which is in values a second.
func (r *report) lagging(f *flow, c consumer, in float64) {
	out := 1 / c.cost().Seconds()
	// Drops are counted only when the reader comes back, which a very slow one may not have.
	if f.dropped > 0 || f.full() && c.calls < enough {
		r.dropping(f, c, in, out, in-out)
		return
	}
	left := time.Duration(float64(max(f.slots()-f.backlog, 1)) / (in - out) * float64(time.Second))
	r.fault(newFinding(warning, "ring_filling", f.Key, in-out, "%s, and the ring (%d of %d) overflows in about %s: %s",
		c.pace(in, out), f.backlog, f.slots(), short(left), speedUp), c.feeds)
}
