package health

import (
	"fmt"
	"strconv"
	"time"
)

// checkRing judges each consumer of a ring. A backlog or drops that none of them explains is put
// down to a remote reader, which is no fault of the application.
func (a *assessment) checkRing(f *flow, consumers []consumer) {
	explained := false
	for _, c := range consumers {
		if a.checkRingConsumer(f, c, explained) {
			explained = true
		}
	}
	if explained {
		return
	}
	backlogIsStuck := f.isFull() || f.backlog-f.backlogBefore >= f.produced-1
	switch {
	case f.dropped > 0:
		a.addRemark(remoteReader, f.record, "drops "+formatRate(a.window.perSecond(f.dropped)))
	case f.hasBacklog() && f.backlogBefore > 0 && backlogIsStuck:
		a.addRemark(remoteReader, f.record, fmt.Sprintf("%d of %d", f.backlog, f.slots))
	case f.total.Dropped > 0:
		a.addRemark(oldDrops, f.record, strconv.FormatUint(f.total.Dropped, 10))
	}
}

// checkRingConsumer tries the kinds of evidence, the most direct first, and stops at the first
// that fits. Like each of them, it reports whether the consumer explains the backlog or the drops.
func (a *assessment) checkRingConsumer(f *flow, c consumer, explainedByAnother bool) bool {
	// Too few values came to compare counts, but older ones have waited for it all through the window.
	if f.produced < minShortfall && a.holdsUpBacklog(f, c) && a.isOverdue(c) {
		a.addStalled(f, c, a.noneOfBacklog(f))
		return true
	}
	if a.checkCallsInWindow(f, c) {
		return true
	}
	if a.checkCallsSinceStart(f, c) {
		return true
	}
	if a.checkDrops(f, c, explainedByAnother) {
		return true
	}
	return a.checkIdleConsumer(f, c)
}

// holdsUpBacklog reports whether the ring's backlog has waited for this consumer all through the window.
func (a *assessment) holdsUpBacklog(f *flow, c consumer) bool {
	if !c.tookNothing() || f.backlogBefore == 0 || !f.hasBacklog() {
		return false
	}
	if c.isTimed && f.produced > 1 {
		return true
	}
	// There are two ways to count what it has not read. Either can be too high, after a reset of the
	// other's counters or for want of timings, so the lower one counts.
	readers := int64(f.record.node.Taps + f.record.entry.OutboundLinks + len(a.judge.structure.Graph.Derived(f.key)))
	unreadByAll := readers*int64(f.total.Produced) - int64(f.total.Consumed) - int64(f.total.Dropped)
	return min(f.unreadBy(c), unreadByAll) >= f.backlog-1
}

// unreadBy is how many values a consumer has neither taken nor lost. Other readers' drops make it too low.
func (f *flow) unreadBy(c consumer) int64 {
	return int64(f.total.Produced) - int64(c.timing.total.Calls) - int64(f.total.Dropped)
}

func (a *assessment) noneOfBacklog(f *flow) string {
	if f.isFull() {
		return fmt.Sprintf("nothing in %s from a full ring of %d", roughly(a.window.length), f.slots)
	}
	return fmt.Sprintf("none of %d waiting values in %s", f.backlog, roughly(a.window.length))
}

// checkCallsInWindow compares what a consumer took with what was produced.
func (a *assessment) checkCallsInWindow(f *flow, c consumer) bool {
	w := a.window
	shortfall := f.produced - c.timing.calls
	if shortfall < minShortfall {
		return false
	}
	isQueued := f.backlog >= min(shortfall, f.slots)-1
	if c.timing.total.Calls == 0 && c.tookNothing() && !isQueued {
		return false // it never ran and holds no backlog, so it does not read this ring
	}
	if a.isOverdue(c) {
		a.addStalled(f, c, a.noneOfNewValues(f))
		return true
	}
	if isQueued && c.load(w.sustainedRate(f)) > overload {
		a.addLagging(f, c, w.perSecond(f.produced))
		return true
	}
	if f.dropped > 0 && shortfall > f.backlog+1 {
		// It is fast enough on average, and yet it has missed more than is still waiting.
		missed := min(shortfall, f.dropped)
		found := newFinding(Warning, BurstOverflow, f.key, w.start,
			"%s missed %d of %d values in %s, as bursts or pauses overflow the ring of %d: enlarge the ring",
			c.label, missed, f.produced, roughly(w.length), f.slots)
		found.weight = w.perSecond(missed)
		a.addFault(found, c.outputs)
		return true
	}
	if !c.tookNothing() {
		return isQueued && f.dropped == 0 // this is the backlog of a burst, which it will work off
	}
	if f.isFull() && a.holdsUpBacklog(f, c) {
		return false // a full ring is a fault however slow the consumer usually is, and checkIdleConsumer reports it
	}
	a.needsLonger(f.record, whetherConsumerStalled, c.maxIdle())
	return true
}

// checkCallsSinceStart judges by the timings since the start, which show a lag that is too small
// or too slow for the window.
func (a *assessment) checkCallsSinceStart(f *flow, c consumer) bool {
	source := a.window.pacingSource(f)
	produced := source.total.Calls
	if len(f.record.inputKeys) > 0 {
		produced = min(produced, f.total.Produced) // a transform may filter
	}
	behind := int64(produced) - int64(c.timing.total.Calls)
	if !c.isTimed || c.timing.total.Calls == 0 || produced < minIntervals || !f.hasBacklog() || behind < f.backlog-1 {
		return false
	}
	if source.calls == 0 && a.window.minLength >= maxStageIdle(source.total) {
		// The source has stopped, so the backlog cannot grow. Only a full ring that nobody reads is still a fault.
		return !c.tookNothing() || !f.isFull()
	}
	if a.isOverdue(c) && f.backlogBefore > 0 && behind-int64(f.total.Dropped) >= f.backlog-1 {
		a.addStalled(f, c, a.noneOfBacklog(f))
		return true
	}
	periodNs := float64(source.total.TotalNs) / float64(produced)
	cost := min(time.Duration(c.timing.total.AvgNs), c.cost())
	if float64(cost) > overload*periodNs && f.backlog >= f.backlogBefore-1 {
		a.addLagging(f, c, 1e9/periodNs)
		return true
	}
	return false
}

// checkDrops looks at a ring that stays full and drops values, where no count of calls has shown who lags.
func (a *assessment) checkDrops(f *flow, c consumer, explainedByAnother bool) bool {
	if f.dropped == 0 || !f.isFull() || f.backlogBefore < f.slots-1 {
		return false
	}
	produced, lost := a.window.perSecond(f.produced), a.window.perSecond(f.dropped)
	if c.isTimed && !c.tookNothing() && c.load(produced) > 1 {
		a.addDropping(f, c, produced, 1/c.cost().Seconds(), min(lost, produced))
		return true
	}
	if !c.isTimed && !explainedByAnother && f.dropped <= f.produced {
		c.label += " or a remote reader"
		a.addDropping(f, c, produced, produced-lost, lost)
		return true
	}
	return false
}

// checkIdleConsumer is for a consumer that takes nothing, but has been as slow before. That does not excuse a full ring.
func (a *assessment) checkIdleConsumer(f *flow, c consumer) bool {
	if a.holdsUpBacklog(f, c) {
		if !f.isFull() {
			a.needsLonger(f.record, whetherConsumerStalled, c.maxIdle())
			return true
		}
		found := a.addStalled(f, c, a.noneOfBacklog(f))
		if a.window.minLength < c.maxIdleByQuickest() {
			found.Severity = Warning
		}
		return true
	}
	// The drops may be its own or a remote reader's. If they are not its own, the backlog is.
	unread := f.unreadBy(c)
	if c.tookNothing() && f.isFull() && unread < 0 && unread+int64(f.total.Dropped) >= f.backlog-1 {
		a.addUnknown(f.record, "whether the full ring of %s waits for its consumer or for a remote reader: look for longer")
		return true
	}
	return false
}

// addLagging reports a consumer that is slower than its producer, whose rate is in values a second.
func (a *assessment) addLagging(f *flow, c consumer, produced float64) {
	taken := 1 / c.cost().Seconds()
	// Drops are counted only when the reader comes back, which a very slow one may not have done.
	if f.dropped > 0 || f.isFull() && c.timing.calls < minShortfall {
		a.addDropping(f, c, produced, taken, produced-taken)
		return
	}
	freeSlots := max(f.slots-f.backlog, 1)
	untilFull := time.Duration(float64(freeSlots) / (produced - taken) * float64(time.Second))
	found := newFinding(Warning, RingFilling, f.key, a.window.start, "%s, and the ring (%d of %d) overflows in about %s: %s",
		c.describeLag(produced, taken), f.backlog, f.slots, roughly(untilFull), speedUp)
	found.weight = produced - taken
	a.addFault(found, c.outputs)
}
