// Package sample holds the types in which a record's values over time travel. Every source gives
// them, and everything that sums up, judges or records values takes them.
package sample

import (
	"encoding/json"
	"fmt"
	"time"

	"aimpipe/internal/timespec"
)

// An Event is a sample, which is the value of one record at a time, or a gap.
type Event struct {
	// At is the time of a sample. On a gap it is From, except on the event that ends an open gap, where it is To.
	At time.Time
	// Instance is the name of the fleet's member, and is empty if only one instance is read.
	Instance string
	// Key is the record's key. It is empty on a gap that concerns every record of the instance.
	Key string
	// Data is the value as JSON. It is nil if Gap is set. Whoever gets it may keep it, and must not change it.
	Data json.RawMessage
	Gap  *Gap
	// Wrapper is the JSON row in which an earlier step gave Data, such as {"at":…,"value":…}. Other sources leave it empty.
	Wrapper string
}

// A Gap is a time in which values are missing, or may be.
//
// A source of the past gives each gap once, with both ends. A live source cannot know the end in
// advance, so it gives an open gap at once, and the same gap with its To when values come again.
type Gap struct {
	// To is zero while the gap lasts. It equals From if values were missed at one moment.
	// From is zero if the gap reaches back to the open end of a query.
	From, To time.Time
	// Lost is how many values are missing. It is zero if the number is unknown.
	Lost  uint64
	Cause Cause
	// Reason says what happened, for people. Code goes by Cause.
	Reason string
	// BeforeStart marks the part of a span that is older than a recording. Nothing went wrong in it.
	BeforeStart bool
	// Late is set if the values of that time came all the same, and are dated at its end.
	Late bool
	// KeepsValues is set if the values from before the gap are in force again at its end. It is unset if the
	// connection was lost: the instance may have restarted, and sends the values that it holds again.
	KeepsValues bool
}

// Cause sorts gaps by what became of the values.
type Cause string

// The causes of a [Gap].
const (
	// Missed means that values were skipped while the record was being followed, as when a ring overflows.
	Missed Cause = "missed"
	// Down means that the instance did not answer: it had stopped, or the link to it was cut.
	Down Cause = "down"
	// Restarted means that the instance has started afresh, which the stamps of AimX 4.0 show. From and To are when that was noticed.
	Restarted Cause = "restarted"
	// Unfollowed means that the instance answered, but one record could not be followed.
	Unfollowed Cause = "unfollowed"
	// Unrecorded means that nothing was being recorded: no recorder ran, it was paused, or its disk was full.
	Unrecorded Cause = "unrecorded"
	// Damaged means that a part of a file cannot be read.
	Damaged Cause = "damaged"
	// Unread means that the read stopped before it got to this time. It makes a result partial.
	Unread Cause = "unread"
)

// Event returns the event that announces the gap, for the record with that key, or with no key for every record.
func (g Gap) Event(key string) Event { return Event{At: g.From, Key: key, Gap: &g} }

// IsOpen reports whether the gap has not ended yet.
func (g Gap) IsOpen() bool { return g.To.IsZero() }

// String words the gap so that it can follow "a gap", as in "a gap from T1 to T2 (the disk was full)".
func (g Gap) String() string {
	from, to := timespec.Format(g.From, nil), timespec.Format(g.To, nil)
	var words string
	switch {
	case g.Lost > 0:
		words = fmt.Sprintf("of %d values lost by %s", g.Lost, to)
	case g.IsOpen():
		words = "since " + from
	case g.From.IsZero():
		words = "before " + to
	case g.To.Equal(g.From):
		words = "at " + from
	default:
		words = "from " + from + " to " + to
	}
	if g.Reason == "" {
		return words
	}
	return words + " (" + g.Reason + ")"
}

// A Query asks for the events of some records within a span.
type Query struct {
	// Keys holds keys or patterns.
	Keys []string
	// Optional has the keys treated like the matches of a pattern: one that the source does not have is left out without a word.
	Optional bool
	// Except holds keys that are left out although they match.
	Except []string
	// From and To are both part of the span. A zero time leaves that end open.
	From, To time.Time
}
