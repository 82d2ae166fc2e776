package health

import (
	"cmp"
	"slices"
	"time"
)

// excursion is a time in which a bad or frozen value that was a warning is critical.
type excursion struct {
	Since Time `json:"since"`
	// Warning is the fault as it was before.
	Warning TimelineEvent `json:"warning"`
}

// worsen tells of an open fault again, since a finding is more severe than it.
func (t *Timeline) worsen(f *openFault, shown *draftFinding, now time.Time) {
	before := f.Event
	f.describe(shown)
	again := f.Event
	again.Began = before.At
	again.At = TimeOf(now)
	if isAboutValues(before.Finding) && isAboutValues(shown.Kind) {
		if since := TimeOf(shown.since); since.After(before.At.Time) {
			again.At = since
		}
		f.Excursion = &excursion{Since: again.At, Warning: before}
	}
	t.emit(again)
}

// ease makes a critical fault a warning, and tells of that, once its values have shown no more than that for long enough.
func (t *Timeline) ease(f *openFault, now time.Time) {
	isMilder := f.worst != nil && f.worst.Severity < f.Event.Severity && isAboutValues(f.Event.Finding) && isAboutValues(f.worst.Kind)
	if !isMilder || t.awaitUnknownValues(f.worst.affected) {
		f.easedAt = time.Time{}
		return
	}
	f.easedAt = cmp.Or(f.easedAt, now)
	if now.Before(f.easesAt()) {
		return
	}
	critical := f.rows()[0]
	f.Event.Severity = f.worst.Severity
	f.describe(f.worst)
	again := f.Event
	again.Began = f.Event.At
	again.At = TimeOf(f.easedAt)
	again.Message += "; it is no longer critical"
	again.ended = []TimelineEvent{critical}
	t.emit(again)
	f.Excursion = nil
	f.easedAt = time.Time{}
}

// easesAt returns when a fault will have been milder for long enough, or zero.
func (f *openFault) easesAt() time.Time {
	if f.easedAt.IsZero() {
		return time.Time{}
	}
	return f.easedAt.Add(settleTime)
}

// awaitUnknownValues reports whether one of the records may break an expectation unseen, as after a gap. Its next value is then judged at once.
func (t *Timeline) awaitUnknownValues(keys []string) bool {
	return slices.ContainsFunc(keys, func(key string) bool {
		r := t.judge.byKey[key]
		isUnknown := r.needsValues() && !r.hasKnownValue
		r.isAwaited = r.isAwaited || isUnknown
		return isUnknown
	})
}

// rows returns the fault as a backtest lists it, the worst first. An excursion has a row beside that of its warning.
func (f *openFault) rows() []TimelineEvent {
	if f.Excursion == nil {
		return []TimelineEvent{f.Event}
	}
	critical := f.Event
	critical.At = f.Excursion.Since
	return []TimelineEvent{critical, f.Excursion.Warning}
}
