package timeops

import (
	"cmp"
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
	// carried is like sampled, for a value that came before the span.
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

// A follower hands the changes of all records to an op, a moment at a time. The samples that several
// records have at one instant are one moment, so that no condition sees one of them without the others.
type follower struct {
	*reading
	visit func(at series.Time, changes []change) error

	// Whether a silence is a fault depends on how the record reports, which its later values show as
	// much as its earlier ones. So events wait here, while each record's pace already learns from them.
	waiting      []waitingEvent
	waitingBytes int
	texts        strings.Builder // the latest block of their values
	heldBytes    int             // the most that has waited, which the call is charged for

	now     series.Time
	changes []change    // of the moment at now
	due     series.Time // No value lapses or resumes before this.
}

type waitingEvent struct {
	at             series.Time
	record         *record // nil for a gap
	kind           changeKind
	value, wrapper string
	gap            *sample.Event
}

func newFollower(r *reading, visit func(series.Time, []change) error) *follower {
	return &follower{reading: r, visit: visit, now: -series.Forever, due: series.Forever}
}

// add takes the next event. kind is what it becomes if it is a sample.
func (f *follower) add(e *sample.Event, kind changeKind) error {
	const eventBytes, mostBytes, bytesPerCharge = 64, 1 << 20, 16 << 10
	next := waitingEvent{at: series.At(e.At), kind: kind}
	if e.Gap != nil {
		next.gap = new(*e)
	} else {
		next.record = f.record(recordID{e.Instance, e.Key})
		next.value = f.copyText(e.Data)
		next.wrapper = e.Wrapper
		if err := f.learn(next.record, next.at, next.value); err != nil {
			return err
		}
	}
	f.waiting = append(f.waiting, next)
	f.waitingBytes += eventBytes + len(next.value) + len(next.wrapper)
	if more := f.waitingBytes - f.heldBytes; more > bytesPerCharge {
		f.heldBytes = f.waitingBytes
		if err := f.Call.Hold(more); err != nil {
			return err
		}
	}
	if f.waitingBytes < mostBytes {
		return nil
	}
	return f.release()
}

// copyText copies a value, since it may be part of a large buffer that it should not keep alive.
// Many values share one small block, which saves an allocation for each.
func (f *follower) copyText(data []byte) string {
	const blockBytes = 4096
	if f.texts.Cap()-f.texts.Len() < len(data) {
		f.texts.Reset()
		f.texts.Grow(max(len(data), blockBytes))
	}
	f.texts.Write(data)
	return f.texts.String()[f.texts.Len()-len(data):]
}

// release goes through the events that wait.
func (f *follower) release() error {
	for i := range f.waiting {
		e := &f.waiting[i]
		if err := f.moveTo(e.at); err != nil {
			return err
		}
		var err error
		if e.gap != nil {
			err = f.takeGap(e.gap)
		} else {
			err = f.takeSample(e)
		}
		if err != nil {
			return err
		}
	}
	f.waiting, f.waitingBytes = f.waiting[:0], 0
	return nil
}

// finish hands over all that is left, and what lapses or resumes before end.
func (f *follower) finish(end series.Time) error {
	if err := f.release(); err != nil {
		return err
	}
	return cmp.Or(f.moveTo(end), f.endMoment())
}

// moveTo ends the present moment, and hands over what lapses or resumes before a later time.
// A gap may be announced only after it has begun, so an earlier time counts as the present.
func (f *follower) moveTo(at series.Time) error {
	for f.now < at {
		if err := f.endMoment(); err != nil {
			return err
		}
		f.now = min(f.due, at)
		if f.now < at {
			f.updateAll()
		}
	}
	return nil
}

func (f *follower) endMoment() error {
	if len(f.changes) == 0 {
		return nil
	}
	changes := f.changes
	f.changes = f.changes[:0]
	for i := range changes {
		changes[i].Record.held.changing = false
	}
	return f.visit(f.now, changes)
}

func (f *follower) takeSample(e *waitingEvent) error {
	held := &e.record.held
	if held.changing {
		if err := f.endMoment(); err != nil {
			return err
		}
	}
	if e.kind == sampled {
		f.Count++
		e.record.Count++
	}
	held.latest.Record, held.latest.At = e.record, f.now
	held.latest.Value, held.latest.Wrapper = gjson.Parse(e.value), e.wrapper
	held.expires, held.gapEnd = f.now+f.holdOf(e.record), -series.Forever
	held.inForce, held.changing = true, true
	f.changes = append(f.changes, change{&held.latest, e.kind})
	f.due = min(f.due, held.expires)
	return nil
}

func (f *follower) takeGap(e *sample.Event) error {
	end := series.At(e.Gap.To)
	if e.Gap.IsOpen() {
		end = series.Forever
	}
	for _, r := range f.Records {
		if r.Instance != e.Instance || e.Key != "" && r.Key != e.Key {
			continue
		}
		r.keepGap(*e.Gap)
		if r.held.gapEnd == series.Forever { // This event gives the end of a gap that was open.
			r.held.gapEnd = end
		}
		r.held.gapEnd = max(r.held.gapEnd, end)
		if e.Gap.Cause == sample.Unread || e.Gap.Cause == sample.Damaged {
			// Values did come in this gap, so the one from before it says nothing of the time after it.
			r.held.expires = min(r.held.expires, f.now)
		}
	}
	if err := f.endMoment(); err != nil {
		return err
	}
	f.updateAll()
	return nil
}

// updateAll adds the values that lapse or resume now to the moment.
func (f *follower) updateAll() {
	f.due = series.Forever
	for _, r := range f.Records {
		held := &r.held
		if held.latest.Record == nil {
			continue
		}
		if inForce := held.gapEnd <= f.now && f.now < held.expires; inForce != held.inForce {
			next := change{&held.latest, lapsed}
			if inForce {
				next.kind = resumed
			}
			held.inForce, held.changing = inForce, true
			f.changes = append(f.changes, next)
		}
		if next := held.nextChange(); next > f.now {
			f.due = min(f.due, next)
		}
	}
}
