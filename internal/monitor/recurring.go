package monitor

import (
	"maps"
	"slices"
	"time"

	"aimpipe/internal/health"
	"aimpipe/internal/timespec"
)

const (
	// calmAfter is how long a fault must stay away for its next beginning to count as a new one.
	calmAfter = 15 * time.Minute
	// recursFrom is the beginning from which a fault counts as one that keeps coming back.
	recursFrom = 3
)

// recurrences keeps a value that hovers at a limit, or an application that keeps crashing, from sending a message each
// time. They are one instance's, by their topics. The printed events are not affected. It is a stored format.
type recurrences map[string]recurrence

type recurrence struct {
	Count int `json:"count"`
	// Severity and ToldAt are those of the last beginning that was sent.
	Severity health.Severity `json:"severity"`
	ToldAt   time.Time       `json:"told_at"`
	// End is the event that ended it last, unless it has begun again.
	End *health.TimelineEvent `json:"end,omitempty"`
}

// filter takes an event that notifies. It returns what to send in its place, if anything.
func (all recurrences) filter(event health.TimelineEvent, now time.Time) (_ health.TimelineEvent, isSent bool) {
	if event.Kind == health.KindChanged {
		return event, true
	}
	topic := event.Topic()
	r := all[topic]
	defer func() { all[topic] = r }()
	if event.Kind == health.KindResolved {
		r.End = &event
		return event, r.Count < recursFrom
	}
	isWorsening := !event.Began.IsZero()
	if r.End != nil {
		r.Count++
	} else if !isWorsening {
		r.Count = 1
	}
	r.End = nil
	if event.Kind == health.KindRestart {
		r.End = new(event) // it is over at once
	}
	if r.Count > recursFrom && event.Severity <= r.Severity && now.Sub(r.ToldAt) < remindEvery {
		return event, false
	}
	r.Severity = event.Severity
	r.ToldAt = now
	if r.Count >= recursFrom {
		event.Message += "; it keeps coming back, so no more is sent until it has stayed away for " + timespec.FormatLength(calmAfter)
	}
	return event, true
}

// calmed forgets the faults that have stayed away, and returns those of their ends that were held back.
func (all recurrences) calmed(now time.Time) (ends []health.TimelineEvent) {
	for _, topic := range slices.Sorted(maps.Keys(all)) {
		r := all[topic]
		if r.End == nil || now.Sub(r.End.At.Time).Abs() < calmAfter {
			continue
		}
		delete(all, topic)
		if r.Count >= recursFrom && r.End.Kind == health.KindResolved {
			ends = append(ends, *r.End)
		}
	}
	return ends
}
