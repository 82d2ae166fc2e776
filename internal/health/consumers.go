package health

import (
	"fmt"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
)

// A record's counters sum over all its readers, remote ones too. So a fault is laid on a stage of
// the application by that stage's own count of calls, and the counters only confirm it.

const (
	// minShortfall is the fewest missing values that are believed, since each end of a window can be off by one.
	minShortfall = 3
	// overload is the load, as cost over period, from which a consumer cannot catch up.
	overload = 1.05
	// labelsShown is how many consumers a message names before it counts the rest.
	labelsShown = 3

	speedUp = "speed it up or slow the producer"
)

// consumer is a reader of a record within the application: a tap, an outbound link or a transform.
// All those of a record that have no timings count as one.
type consumer struct {
	timing  timing
	label   string
	isTimed bool
	// outputs holds the records that it derives.
	outputs []string
}

// cost is the time that the consumer needs for a value: within the window, if it took any there.
func (c consumer) cost() time.Duration {
	total := c.timing.total
	if c.timing.calls > 0 {
		return c.timing.busy / time.Duration(c.timing.calls)
	}
	if total.Calls > 1 {
		// The longest call is left out, since it may have waited through an outage.
		return time.Duration((total.TotalNs - min(total.MaxNs, total.TotalNs)) / (total.Calls - 1))
	}
	return time.Duration(total.AvgNs)
}

// load is the share of its time that the consumer needs at that many values a second.
func (c consumer) load(rate float64) float64 { return c.cost().Seconds() * rate }

// maxIdle is how long the consumer may take nothing while values wait. An outage stays in a link's
// longest and average time for good, so a link goes by its quickest.
func (c consumer) maxIdle() time.Duration {
	if c.isLink() {
		return min(maxStageIdle(c.timing.total), c.maxIdleByQuickest())
	}
	return maxStageIdle(c.timing.total)
}

func (c consumer) maxIdleByQuickest() time.Duration {
	return max(10*time.Duration(c.timing.total.MinNs), schedulingPause)
}

func (c consumer) isLink() bool { return c.timing.total.Type == "link" }

// tookNothing reports whether the consumer made no call within the window.
func (c consumer) tookNothing() bool { return c.timing.calls == 0 }

// describeLag words how the consumer compares with its producer, both in values a second.
func (c consumer) describeLag(produced, taken float64) string {
	if !c.isTimed {
		return fmt.Sprintf("%s takes %s of %s produced", c.label, formatRate(taken), formatRate(produced))
	}
	return fmt.Sprintf("%s needs %s a value, so takes %s of %s produced", c.label, roughly(c.cost()), formatRate(taken), formatRate(produced))
}

// consumersOf returns a record's consumers, with the untimed ones as one at the end.
func (a *assessment) consumersOf(f *flow) []consumer {
	var each []consumer
	addStages := func(kind string, count int) {
		for i := range count {
			stage, isTimed := f.timing(kind, i)
			stage.total.Type, stage.total.Index = kind, i
			each = append(each, consumer{timing: stage, label: stageLabel(stage.total), isTimed: isTimed})
		}
	}
	addStages("tap", f.record.node.Taps)
	addStages("link", f.record.entry.OutboundLinks)

	unexplainedReads := f.consumed
	for _, key := range a.judge.structure.Graph.Derived(f.key) {
		transform := consumer{label: "the transform into " + key, outputs: []string{key}}
		output := a.window.byKey[key]
		// A join's timing is the interval between its outputs, which says nothing of its cost.
		if output != nil && len(output.record.inputKeys) <= 1 {
			transform.timing, transform.isTimed = output.timing("transform", 0)
			if !transform.isTimed && output.produced >= f.produced-1 {
				unexplainedReads -= output.produced // what it gave shows that it keeps up
				continue
			}
		}
		each = append(each, transform)
	}

	var timed, untimed []consumer
	for _, c := range each {
		if c.isTimed {
			timed = append(timed, c)
			unexplainedReads -= c.timing.calls
		} else {
			untimed = append(untimed, c)
		}
	}
	if untimed == nil {
		return timed
	}
	return append(timed, a.groupUntimed(f, untimed, max(unexplainedReads, 0)))
}

// groupUntimed makes one consumer of those that share that many reads. It stands for the slowest
// of them. A remote reader adds to the reads, so it can hide a shortfall here, but not make one.
func (a *assessment) groupUntimed(f *flow, untimed []consumer, reads int64) consumer {
	group := consumer{timing: timing{calls: reads, busy: a.window.length}, label: joinLabels(untimed)}
	for _, c := range untimed {
		group.outputs = append(group.outputs, c.outputs...)
	}
	count := int64(len(untimed))
	if count == 1 {
		return group
	}
	// If all the others read every value, this many reads are left for the slowest.
	slowest := reads - (count-1)*f.produced
	switch {
	case f.record.entry.Buffer == aimx.Mailbox:
		group.label = "one of " + group.label
	case slowest < -count: // more than one falls short
		group.timing.calls = reads / count
		group.label = "each of " + group.label + " (on average)"
	default:
		group.timing.calls = max(slowest, 0)
		group.label = "one of " + group.label
	}
	return group
}

func joinLabels(consumers []consumer) string {
	labels := make([]string, len(consumers))
	for i, c := range consumers {
		labels[i] = c.label
	}
	return fault.Join(labels, labelsShown)
}

func (a *assessment) checkConsumers(f *flow) {
	consumers := a.consumersOf(f)
	switch f.record.entry.Buffer {
	case aimx.Ring:
		a.checkRing(f, consumers)
	case aimx.Mailbox:
		a.checkMailbox(f, consumers)
	default:
		for _, c := range consumers {
			a.checkLatestReader(f, c)
		}
	}
}

// isOverdue reports whether a consumer took nothing for longer than is normal for it.
func (a *assessment) isOverdue(c consumer) bool {
	return c.tookNothing() && a.window.minLength >= c.maxIdle()
}

// addDropping reports a consumer that loses values. The three rates are in values a second.
func (a *assessment) addDropping(f *flow, c consumer, produced, taken, lost float64) {
	found := newFinding(Critical, SlowConsumer, f.key, a.window.start,
		"%s and drops %s: %s", c.describeLag(produced, taken), formatRate(lost), speedUp)
	found.weight = lost
	a.addFault(found, c.outputs)
}

// addStalled reports a consumer that takes nothing. took ends the clause "the consumer took".
func (a *assessment) addStalled(f *flow, c consumer, took string) *draftFinding {
	var starved []string
	for _, key := range c.outputs {
		output := a.window.byKey[key]
		if output != nil && output.produced == 0 {
			starved = append(starved, key)
			starved = append(starved, a.starvedBy(output.record)...)
		}
	}
	severity := Critical
	if c.timing.total.Calls == 0 {
		severity = Warning // it has no time of its own to go by, and may be at work on one value
	}
	found := newFinding(severity, StalledConsumer, f.key, a.window.start, "%s took %s%s", c.label, took, whichStarves(starved))
	found.weight = a.window.perSecond(f.produced)
	if c.isLink() {
		a.stalledLinks = append(a.stalledLinks, found)
	} else {
		found.Message += ": check whether its task ended or blocks"
	}
	a.addRootCause(found, starved)
	return found
}

func (a *assessment) noneOfNewValues(f *flow) string {
	return fmt.Sprintf("none of %d new values in %s", f.produced, roughly(a.window.length))
}

// checkLatestReader judges a consumer of a single_latest, which may skip values but not stop.
func (a *assessment) checkLatestReader(f *flow, c consumer) {
	switch {
	case f.produced >= minShortfall && c.timing.total.Calls > 0 && a.isOverdue(c):
		a.addStalled(f, c, a.noneOfNewValues(f))
	case c.isTimed && f.produced-c.timing.calls >= minShortfall && c.load(a.window.sustainedRate(f)) > overload:
		a.addRemark(skipping, f.record, c.label)
	case c.isTimed && f.produced > 1 && c.tookNothing():
		untilEnoughValues := a.window.length * (minShortfall + 1) / time.Duration(f.produced)
		a.needsLonger(f.record, whetherConsumerStalled, max(c.maxIdle(), untilEnoughValues))
	}
}

// checkMailbox judges the consumers together, since each message goes to only one of them.
func (a *assessment) checkMailbox(f *flow, consumers []consumer) {
	w := a.window
	messageWaited := f.backlogBefore > 0 && f.backlog > 0 && f.consumed == 0
	if len(consumers) == 0 {
		if messageWaited {
			a.addRemark(unreadMailbox, f.record, "")
		}
		return
	}
	group := consumers[0]
	if len(consumers) > 1 {
		group.label = "the group of " + joinLabels(consumers)
	}
	var maxIdle time.Duration
	for _, c := range consumers {
		maxIdle = max(maxIdle, c.maxIdle())
	}
	overwritten := f.produced - f.consumed - (f.backlog - f.backlogBefore)
	switch {
	case messageWaited && w.minLength >= maxIdle:
		a.addStalled(f, group, fmt.Sprintf("nothing in %s while a message waits in the mailbox", roughly(w.length)))
	case overwritten >= minShortfall:
		// The message gives the consumer's cost only where that explains the loss.
		group.isTimed = group.isTimed && len(consumers) == 1 && group.load(w.perSecond(f.produced)) > overload
		a.addDropping(f, group, w.perSecond(f.produced), w.perSecond(f.consumed), w.perSecond(overwritten))
	case messageWaited:
		a.needsLonger(f.record, whetherConsumerStalled, maxIdle)
	}
}
