// Package fault has the one error type of the program, the wording of its hints, and the notes
// that go with a result.
package fault

import (
	"errors"
	"fmt"
)

// Code sorts failures by what the caller can do about them.
type Code string

// The codes of an [Error].
const (
	CodeInvalid     Code = "invalid"
	CodeNotAllowed  Code = "not_allowed"
	CodeNotFound    Code = "not_found"
	CodeNoValue     Code = "no_value"
	CodeDenied      Code = "denied"
	CodeUnreachable Code = "unreachable"
	CodeTimeout     Code = "timeout"
	CodeCancelled   Code = "cancelled"
	CodeUnsupported Code = "unsupported"
	CodeConflict    Code = "conflict"
	CodeLimit       Code = "limit"
	CodeAssertion   Code = "assertion"
	CodePartial     Code = "partial"
	CodeInternal    Code = "internal"
)

// Error is a failure as the caller sees it. Code decides by its fields and its cause, never by its words.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Hint gives the fix.
	Hint string `json:"hint,omitempty"`
	// Applied is "yes", "no" or "unknown" on the error of a write.
	Applied string `json:"applied,omitempty"`
	// Step counts from 1, and is set when one step's fault kept the whole list from running.
	Step int `json:"step,omitempty"`

	// Origin is that of the design change at fault, if one is.
	Origin int `json:"-"`
	// Key is the key that no record has, and Known the keys there are.
	Key   string   `json:"-"`
	Known []string `json:"-"`
	// InDoubt is set when a request left and no answer came, so it may have taken effect.
	InDoubt bool `json:"-"`

	cause error
}

// ErrSilent is the cause of a timeout in which an instance did not answer at all.
var ErrSilent = errors.New("the instance is silent")

// New makes an error with a formatted message.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Invalid makes an error about the caller's input.
func Invalid(format string, args ...any) *Error { return New(CodeInvalid, format, args...) }

func (e *Error) Error() string { return e.Message }

// Full returns the message and the hint as one line.
func (e *Error) Full() string {
	if e.Hint == "" {
		return e.Message
	}
	return e.Message + "; " + e.Hint
}

// Full returns the text of any error, with the hint if it is an [Error] that has one.
func Full(err error) string { return From(err).Full() }

// From returns a copy of the [Error] in err, which the caller may change. Any other error gets the code internal.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return new(*e)
	}
	return New(CodeInternal, "%v", err)
}

// WithHint sets the hint and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// Because returns a copy of e in which [errors.Is] finds the cause. The caller is not shown it.
func (e *Error) Because(cause error) *Error {
	caused := *e
	caused.cause = cause
	return &caused
}

// Unwrap returns what [Error.Because] was given.
func (e *Error) Unwrap() error { return e.cause }

// Within returns a copy of e whose message starts with where it happened.
func Within(e *Error, place string) *Error {
	placed := *e
	placed.Message = place + ": " + e.Message
	return &placed
}

// Is reports whether err is an [Error] with that code.
func Is(err error, code Code) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == code
}

// IsDown reports whether err says that an instance could not be reached or did not answer in time.
func IsDown(err error) bool { return Is(err, CodeUnreachable) || Is(err, CodeTimeout) }
