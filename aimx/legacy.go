package aimx

import (
	"errors"
	"time"

	"aimpipe/internal/fault"
	"aimpipe/internal/sample"
)

// The names in this file go once their last callers have moved to sample.Event and the package fault.

// Code is [fault.Code], and Error [fault.Error].
type (
	Code  = fault.Code
	Error = fault.Error
)

// The codes of an [Error].
const (
	Invalid     = fault.CodeInvalid
	NotFound    = fault.CodeNotFound
	NoValue     = fault.CodeNoValue
	Denied      = fault.CodeDenied
	Unreachable = fault.CodeUnreachable
	Timeout     = fault.CodeTimeout
	Unsupported = fault.CodeUnsupported
	Conflict    = fault.CodeConflict
	Limit       = fault.CodeLimit
	Internal    = fault.CodeInternal
)

// Is is [fault.Is].
func Is(err error, code Code) bool { return fault.Is(err, code) }

// Sparing returns c, since every board has a default heap.
func (c Client) Sparing() Client { return c }

// EventKind tells a value from the marks of a gap.
type EventKind int

// The kinds of [Event].
const (
	Arrived EventKind = iota
	Missed
	Broken
	Resumed
)

// Event is one thing that a [Follower] saw.
type Event struct {
	Kind EventKind
	Key  string
	Value
	Sent  time.Time
	Lost  uint64
	Cause error
}

// Take is [Follower.Drain] in terms of [Event].
func (f *Follower) Take(limit int) (events []Event, exact bool) {
	drained, exact := f.Drain(limit)
	for _, e := range drained {
		event := Event{Key: e.Key, Value: Value{At: e.At, Data: e.Data}}
		if e.Gap != nil {
			event.Lost, event.Cause = e.Gap.Lost, errors.New(e.Gap.Reason)
			switch {
			case e.Gap.IsOpen():
				event.Kind = Broken
			case e.Gap.Cause == sample.Missed:
				event.Kind = Missed
			case e.Gap.Cause == sample.Down:
				event.Kind = Resumed
			default:
				continue
			}
		}
		events = append(events, event)
	}
	return events, exact
}
