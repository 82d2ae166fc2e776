package aimx

import (
	"errors"
	"syscall"

	"aimpipe/internal/fault"
)

// Code sorts failures by what the caller can do about them.
type Code = fault.Code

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

// Error is every failure of this package but a context's own. Once an endpoint has parsed,
// no message repeats it, so a caller that must keep it private can show the rest. Key and Known
// are set for a key that no record has, and InDoubt when a request left and no answer came.
type Error = fault.Error

func errorf(code Code, format string, args ...any) *Error { return fault.New(code, format, args...) }

// Is reports whether err is an [Error] with that code.
func Is(err error, code Code) bool { return fault.Is(err, code) }

// errConnectionLost is the cause of a failure that a new connection may well mend.
var errConnectionLost = errors.New("the connection was lost")

func connectionLost(cause string) *Error {
	return errorf(Unreachable, "the connection was lost: %s", cause).
		WithHint("check that the instance is running, then try again").Because(errConnectionLost)
}

func remoteAccessOff(key string) *Error {
	return errorf(Denied, "remote access to %q is off", key).
		WithHint("the application must call with_remote_access() on that record")
}

func malformed(method string) *Error {
	return errorf(Unsupported, "the instance's answer to %s has an unknown shape", method).
		WithHint("use an instance that speaks AimX 1.0, 3.0 or 4.0")
}

// osCause strips the operation and the address that Go wraps around a system error.
func osCause(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}

// refusal is an error reply. Its meaning depends on the method, so each caller translates it.
type refusal struct{ code, text string }

func (r *refusal) Error() string { return r.code }

// refused reports whether the instance answered with one of the codes, or with any if none is given.
func refused(err error, codes ...string) bool {
	r, ok := errors.AsType[*refusal](err)
	if !ok {
		return false
	}
	for _, code := range codes {
		if r.code == code {
			return true
		}
	}
	return len(codes) == 0
}

// unexpected turns a refusal that no caller translated into an [Error].
func unexpected(err error) error {
	r, ok := errors.AsType[*refusal](err)
	if !ok {
		return err
	}
	if r.text != "" {
		return errorf(Internal, "the instance answered %.40q: %.200q", r.code, r.text).WithHint("see the instance's log")
	}
	return errorf(Internal, "the instance answered %.40q", r.code).WithHint("see the instance's log")
}

// inDoubt returns err with InDoubt set so, if it is an [Error].
func inDoubt(err error, doubt bool) error {
	e, ok := errors.AsType[*Error](err)
	if !ok || e.InDoubt == doubt {
		return err
	}
	changed := *e
	changed.InDoubt = doubt
	return &changed
}

// lostInFlight reports whether the connection ended after the request had left.
func lostInFlight(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.InDoubt && errors.Is(e, errConnectionLost)
}
