package timeops

import (
	"strings"

	"github.com/tidwall/gjson"

	"aimpipe/internal/sample"
	"aimpipe/internal/series"
)

// A record's value is a state: it is in force from its sample until the next one. It is unknown
// during a gap of the source, and after a record that reports at a steady pace has fallen silent.
// This file turns the events of a source into the changes of those states, in order of time.

// A change is what happens to one record's value at a moment.
type change struct {
	// row is the record's latest sample. It is overwritten after the moment.
	*row
	kind changeKind
}

type changeKind int

const (
	// sampled means that a new value came.
	sampled changeKind = iota
	// carried is like sampled, for a value that came outside the span.
	carried
	// lapsed means that the value is unknown from now on.
	lapsed
	// resumed means that a gap has ended, and the value from before it is in force again.
	resumed
)

// heldValue is the state of one record.
type heldValue struct {
	latest row
	// expires is when the latest value stops being in force, and gapEnd when the source's latest gap ends.
	expires, gapEnd series.Time
	inForce         bool
	// changing is set while the record has a change in the moment that is being put together.
	changing bool
}

// nextChange returns when the value lapses or resumes, unless a sample or a gap comes first.
func (h *heldValue) nextChange() series.Time {
	if h.inForce {
		return h.expires
	}
	if h.gapEnd < h.expires {
		return h.gapEnd
	}
	return series.Forever
}

// A holdTracker hands the changes of all records to an op, a moment at a time. The samples that several
// records have at one instant are one moment, so that no condition sees one of them without the others.
type holdTracker struct {
	pass  *readPass
	visit func(at series.Time, changes []change)

	// Whether a silence is a fault depends on how the record reports, which its later values show as
	// much as its earlier ones. So events wait here, while each record's pace already learns from them.
	waiting      []waitingEvent
	waitingBytes int
	texts        strings.Builder // the latest block of their values
	heldBytes    int             // the most that has waited, which the call is charged for
	hasReleased  bool

	now     series.Time
	changes []change    // of the moment at now
	due     series.Time // No value lapses or resumes before this.
}

type waitingEvent struct {
	at             series.Time
	record         *seenRecord // nil for a gap
	kind           changeKind
	value, wrapper string
	gap            *sample.Event
}

// add takes the next event. kind is what it becomes if it is a sample.
func (h *holdTracker) add(e *sample.Event, kind changeKind) {
	const eventBytes, bytesPerCharge = 64, 16 << 10
	// The first lot shows the paces. Later ones are small, since a recording is unpacked on another
	// goroutine and only a little ahead, and the two would otherwise take turns to wait for each other.
	const firstLot, laterLot = 1 << 20, 64 << 10
	next := waitingEvent{at: series.At(e.At), kind: kind}
	if e.Gap != nil {
		next.gap = new(*e)
	} else {
		next.record = h.pass.record(recordID{e.Instance, e.Key})
		next.value = h.copyText(e.Data)
		next.wrapper = e.Wrapper
		h.pass.learn(next.record, next.at, next.value)
	}
	h.waiting = append(h.waiting, next)
	h.waitingBytes += eventBytes + len(next.value) + len(next.wrapper)
	if more := h.waitingBytes - h.heldBytes; more > bytesPerCharge {
		h.heldBytes = h.waitingBytes
		h.pass.charge(more)
	}
	if h.waitingBytes >= firstLot || h.hasReleased && h.waitingBytes >= laterLot {
		h.release()
	}
}

// copyText copies a value, since it may be part of a large buffer that it should not keep alive.
// Many values share one small block, which saves an allocation for each.
func (h *holdTracker) copyText(data []byte) string {
	const blockBytes = 4096
	if h.texts.Cap()-h.texts.Len() < len(data) {
		h.texts.Reset()
		h.texts.Grow(max(len(data), blockBytes))
	}
	h.texts.Write(data)
	return h.texts.String()[h.texts.Len()-len(data):]
}

// release goes through the events that wait.
func (h *holdTracker) release() {
	for i := range h.waiting {
		e := &h.waiting[i]
		h.moveTo(e.at)
		if e.gap != nil {
			h.takeGap(e.gap)
		} else {
			h.takeSample(e)
		}
	}
	h.waiting, h.waitingBytes = h.waiting[:0], 0
	h.hasReleased = true
}

// finish hands over all that is left, and what lapses or resumes before end.
func (h *holdTracker) finish(end series.Time) {
	h.release()
	h.moveTo(end)
	h.endMoment()
}

// moveTo ends the present moment, and hands over what lapses or resumes before a later time.
// A gap may be announced only after it has begun, so an earlier time counts as the present.
func (h *holdTracker) moveTo(at series.Time) {
	for h.now < at {
		h.endMoment()
		h.now = min(h.due, at)
		if h.now < at {
			h.updateAll()
		}
	}
}

func (h *holdTracker) endMoment() {
	if len(h.changes) == 0 {
		return
	}
	changes := h.changes
	h.changes = h.changes[:0]
	for i := range changes {
		changes[i].Record.held.changing = false
	}
	if h.pass.failure == nil {
		h.visit(h.now, changes)
	}
}

func (h *holdTracker) takeSample(e *waitingEvent) {
	held := &e.record.held
	if held.changing {
		h.endMoment()
	}
	if e.kind == sampled {
		h.pass.Count++
		e.record.Count++
	}
	held.latest.Record, held.latest.At = e.record, h.now
	held.latest.Value = gjson.Parse(e.value)
	held.latest.Wrapper = e.wrapper
	held.expires, held.gapEnd = h.now+h.pass.holdOf(e.record), -series.Forever
	held.inForce, held.changing = true, true
	h.changes = append(h.changes, change{&held.latest, e.kind})
	h.due = min(h.due, held.expires)
}

func (h *holdTracker) takeGap(e *sample.Event) {
	end := series.At(e.Gap.To)
	if e.Gap.IsOpen() {
		end = series.Forever
	}
	for _, r := range h.pass.Records {
		if r.Instance != e.Instance || e.Key != "" && r.Key != e.Key {
			continue
		}
		if len(r.outages) < series.MostGaps && !e.Gap.IsOpen() {
			r.outages = append(r.outages, series.Span{Start: series.At(e.Gap.From), End: end})
		}
		if r.held.gapEnd == series.Forever { // This event gives the end of a gap that was open.
			r.held.gapEnd = end
		}
		r.held.gapEnd = max(r.held.gapEnd, end)
		if e.Gap.Cause == sample.Unread || e.Gap.Cause == sample.Damaged {
			// Values did come in this gap, so the one from before it says nothing of the time after it.
			r.held.expires = min(r.held.expires, h.now)
		}
	}
	h.endMoment()
	h.updateAll()
}

// updateAll adds the values that lapse or resume now to the moment.
func (h *holdTracker) updateAll() {
	h.due = series.Forever
	for _, r := range h.pass.Records {
		held := &r.held
		if held.latest.Record == nil {
			continue
		}
		if inForce := held.gapEnd <= h.now && h.now < held.expires; inForce != held.inForce {
			next := change{&held.latest, lapsed}
			if inForce {
				next.kind = resumed
			}
			held.inForce, held.changing = inForce, true
			h.changes = append(h.changes, next)
		}
		if next := held.nextChange(); next > h.now {
			h.due = min(h.due, next)
		}
	}
}
