package monitor

import (
	"maps"
	"slices"
	"time"

	"aimpipe/internal/health"
	"aimpipe/internal/timespec"
)

const (
	remindEvery = 4 * time.Hour
	// calmAfter is how long a fault must stay away for its next beginning to count as a new one.
	calmAfter = 15 * time.Minute
	// recursFrom is the beginning from which a fault counts as one that keeps coming back.
	recursFrom = 3
	// shortestStay is how long such a fault must last, at least, to count as one that stays.
	shortestStay = time.Minute
)

// ledger has what was last sent on each topic. It tells when a reminder is due, and keeps a value that hovers
// at a limit, or an application that keeps crashing, from sending a message each time. It is a stored format.
type ledger map[string]topic

type topic struct {
	// Beginnings counts those with no calm in between.
	Beginnings int `json:"beginnings"`
	// Severity and SentAt are those of the last beginning or reminder that was sent.
	Severity health.Severity `json:"severity"`
	SentAt   time.Time       `json:"sent_at"`
	// ChangedAt is when its last event came, and Longest the longest that it has been open between two of those.
	ChangedAt time.Time     `json:"changed_at"`
	Longest   time.Duration `json:"longest,omitempty"`
	// HasEased is set while it is a warning that has been critical. To be critical again is then a beginning.
	HasEased bool `json:"has_eased,omitempty"`
	// End is the event that ended it last, unless it has begun again.
	End *health.TimelineEvent `json:"end,omitempty"`
}

// admit takes an event that notifies. It returns what to send for it, if anything.
func (l ledger) admit(event health.TimelineEvent, now time.Time) (_ health.TimelineEvent, isSent bool) {
	if event.Kind == health.KindChanged || event.Kind == health.KindUnrecorded {
		return event, true
	}
	t := l[event.Topic()]
	defer func() { l[event.Topic()] = t }()
	t.noteEvent(now)
	if event.Kind == health.KindResolved {
		t.End = &event
		return event, t.Beginnings < recursFrom
	}
	wasOpen := !event.Began.IsZero()
	if wasOpen && event.Severity < health.Critical {
		t.HasEased = true
		if t.Beginnings >= recursFrom {
			return event, false
		}
		t.Severity = event.Severity
		return event, true
	}
	if t.End != nil || t.HasEased {
		t.Beginnings++
	} else if !wasOpen {
		t.Beginnings = 1
	}
	t.HasEased = false
	t.End = nil
	if event.Kind == health.KindRestart {
		t.End = new(event) // it is over at once
	}
	if t.Beginnings > recursFrom && event.Severity <= t.Severity && !t.isDue(now) {
		return event, false
	}
	t.Severity = event.Severity
	t.SentAt = now
	if t.Beginnings >= recursFrom {
		event.Message += "; it keeps coming back, so it is sent again only if it stays, or has stayed away for " + timespec.FormatLength(calmAfter)
	}
	return event, true
}

// noteEvent takes the time of an event. One that follows a long time without any is no part of a series.
func (t *topic) noteEvent(now time.Time) {
	lasted := now.Sub(t.ChangedAt)
	t.ChangedAt = now
	if t.End != nil {
		return
	}
	t.Longest = max(t.Longest, lasted)
	if lasted >= calmAfter {
		t.Beginnings = 1
		t.Longest = 0
	}
}

// hasStayed reports whether a fault that kept coming back has now lasted clearly longer than it did before.
func (t topic) hasStayed(now time.Time) bool {
	stay := min(max(2*t.Longest, shortestStay), calmAfter)
	return t.Beginnings >= recursFrom && now.Sub(t.ChangedAt).Abs() >= stay
}

// isDue also holds if the clock has been set far back.
func (t topic) isDue(now time.Time) bool { return now.Sub(t.SentAt).Abs() >= remindEvery }

// admitReminder reports whether an event that is still open is to be sent again.
func (l ledger) admitReminder(open health.TimelineEvent, now time.Time) bool {
	t := l[open.Topic()]
	if t.End != nil || !t.isDue(now) && !t.hasStayed(now) {
		return false
	}
	if t.hasStayed(now) {
		t.Beginnings = 1 // it is an ordinary fault again, so its end is sent at once
	}
	t.Severity = open.Severity
	t.SentAt = now
	l[open.Topic()] = t
	return true
}

// calmed forgets the topics that have stayed away, and returns those of their ends that were held back.
func (l ledger) calmed(now time.Time) (ends []health.TimelineEvent) {
	for _, name := range slices.Sorted(maps.Keys(l)) {
		t := l[name]
		if t.End == nil || now.Sub(t.End.At.Time).Abs() < calmAfter {
			continue
		}
		delete(l, name)
		if t.Beginnings >= recursFrom && t.End.Kind == health.KindResolved {
			ends = append(ends, *t.End)
		}
	}
	return ends
}
