package health

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"aimpipe/internal/timespec"
)

// The kinds of [TimelineEvent].
const (
	// KindFault is the beginning of a finding, or a finding that has become more or less severe.
	KindFault = "fault"
	// KindResolved is the end of a fault, or of a time in which the instance was down or unrecorded.
	KindResolved   = "resolved"
	KindDown       = "down"
	KindRestart    = "restart"
	KindChanged    = "changed"
	KindWrite      = "write"
	KindAnomaly    = "anomaly"
	KindUnrecorded = "unrecorded"
)

// MaxAlso is how many further records an event names.
const MaxAlso = 20

// TimelineEvent is a row of an instance's timeline.
type TimelineEvent struct {
	At        Time     `json:"at"`
	Kind      string   `json:"kind" enum:"fault,down,restart,changed,write,anomaly,unrecorded"`
	Instance  string   `json:"instance,omitempty" doc:"The fleet's member."`
	RecordKey string   `json:"record_key,omitempty"`
	Severity  Severity `json:"severity,omitzero" enum:"warning,critical"`
	Finding   string   `json:"finding,omitempty" doc:"Of a fault or an anomaly, its kind, as diagnose or anomalies gives it."`
	Message   string   `json:"message"`
	End       Time     `json:"end,omitzero" doc:"Left out if it lasts to the end of the span."`
	// Began is the At of the earlier event that this one ends, or whose severity it changes.
	Began Time     `json:"began,omitzero" doc:"Only from aimpipe monitor."`
	Also  []string `json:"also,omitempty" doc:"Up to 20 other records on which the same fault was found."`

	Field string          `json:"field,omitempty"`
	From  json.RawMessage `json:"from,omitempty"`
	To    json.RawMessage `json:"to,omitempty"`
	Fixed bool            `json:"fixed,omitempty" doc:"An expectation says that the record should not change."`
	Count int             `json:"count,omitempty" doc:"How many like events, from at to end, the row stands for; record_name lists them."`

	User   string `json:"user,omitempty"`
	Client string `json:"client,omitempty"`
	Reason string `json:"reason,omitempty"`

	// ended has the rows of a backtest that this event ends.
	ended []TimelineEvent
	// lastMessage is that of the last event which a row with a count stands for.
	lastMessage string
	// between is the time between the events that such a row stands for.
	between time.Duration
}

// TimeWithin returns how much of a span a fault or an outage fills. For a row with a count, that is the most that it can be.
func (e TimelineEvent) TimeWithin(from, to time.Time) time.Duration {
	end := cmp.Or(e.End.Time, to)
	overlap := earliest(end, to).Sub(timespec.Later(e.At.Time, from))
	return max(min(overlap, end.Sub(e.At.Time)-e.between), 0)
}

// Notifies reports whether somebody should be told of the event at once.
func (e TimelineEvent) Notifies() bool {
	switch e.Kind {
	case KindFault, KindDown, KindRestart:
		return true
	case KindResolved:
		return e.Finding != KindUnrecorded
	}
	return e.Fixed
}

// Topic is the same for the beginning and the end of a fault or an outage, and for each time that it comes back.
func (e TimelineEvent) Topic() string {
	return strings.Join([]string{e.Instance, aspectOf(cmp.Or(e.Finding, e.Kind)), e.RecordKey, e.Field}, " ")
}

// InZone returns the event with its times in that zone.
func (e TimelineEvent) InZone(zone *time.Location) TimelineEvent {
	e.At.Time = e.At.In(zone)
	e.End.Time = e.End.In(zone)
	e.Began.Time = e.Began.In(zone)
	return e
}

// Time is a time that is written as results give it, to the millisecond.
type Time struct{ time.Time }

// TimeOf returns a time in UTC, to the millisecond.
func TimeOf(t time.Time) Time { return Time{t.UTC().Truncate(time.Millisecond)} }

func (t Time) String() string { return timespec.Format(t.Time, t.Location()) }

// MarshalText writes RFC 3339 with three decimals, so that times in one zone sort as text.
func (t Time) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// MarshalJSON writes the text in quotes.
func (t Time) MarshalJSON() ([]byte, error) { return json.Marshal(t.String()) }
