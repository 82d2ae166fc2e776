package pipeline

import (
	"cmp"
	"context"
	"errors"

	"aimpipe/internal/fault"
)

// These names are for a program with ops of its own, which cannot import package fault.
// Code inside this module uses fault itself.

// Error is a failure as the caller sees it: a Code, a Message that names the cause, a Hint that
// gives the fix (set by the method WithHint) and, for a write, whether it was Applied.
// Any other error that an op returns is shown as [Internal].
type Error = fault.Error

// Code is the kind of an [Error].
type Code = fault.Code

// The codes of an [Error].
const (
	Invalid     Code = fault.CodeInvalid
	NotAllowed  Code = fault.CodeNotAllowed
	NotFound    Code = fault.CodeNotFound
	NoValue     Code = fault.CodeNoValue
	Denied      Code = fault.CodeDenied
	Unreachable Code = fault.CodeUnreachable
	Timeout     Code = fault.CodeTimeout
	Cancelled   Code = fault.CodeCancelled
	Unsupported Code = fault.CodeUnsupported
	Conflict    Code = fault.CodeConflict
	Limit       Code = fault.CodeLimit
	Assertion   Code = fault.CodeAssertion
	Internal    Code = fault.CodeInternal
)

// What an [Error] of a write says in Applied. Left empty, it becomes AppliedNo.
const (
	AppliedYes     = "yes"
	AppliedNo      = "no"
	AppliedUnknown = "unknown"
)

// Errorf makes an error with a formatted message.
func Errorf(code Code, format string, args ...any) *Error { return fault.New(code, format, args...) }

// asError returns a copy of err as an [Error], so that the caller may change it.
func asError(err error) *fault.Error {
	if e, ok := errors.AsType[*fault.Error](err); ok {
		e = new(*e)
		e.Message, e.Hint = fault.Clip(e.Message, maxMessage), fault.Clip(e.Hint, maxMessage)
		e.Step = cmp.Or(e.Step, e.Origin)
		e.Key, e.Known = "", nil // they are not shown, and may be large
		return e
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fault.New(fault.CodeTimeout, "the call ran out of time").WithHint("split the work over several calls")
	case errors.Is(err, context.Canceled):
		return fault.New(fault.CodeCancelled, "the call was cancelled")
	}
	return fault.New(fault.CodeInternal, "%s", fault.Clip(err.Error(), maxMessage))
}
