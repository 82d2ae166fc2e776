package aimx

import (
	"errors"
	"fmt"
	"syscall"
)

// Code sorts failures by what the caller can do about them.
type Code string

// The codes of an [Error].
const (
	Invalid     Code = "invalid"
	NotFound    Code = "not_found"
	NoValue     Code = "no_value"
	Denied      Code = "denied"
	Unreachable Code = "unreachable"
	Timeout     Code = "timeout"
	Unsupported Code = "unsupported"
	Conflict    Code = "conflict"
	Limit       Code = "limit"
	Internal    Code = "internal"
)

// Error is every failure of this package but a context's own. Once an endpoint has parsed,
// no message repeats it, so a caller that must keep it private can show the rest.
type Error struct {
	Code    Code
	Message string
	Hint    string
	// Key is the key that no record has, and Known the keys there are.
	Key   string
	Known []string
	// InDoubt is set when the request left and no answer came, so it may have taken effect.
	InDoubt bool

	// transient marks the loss of a connection that had worked: a new one may well succeed.
	transient bool
}

func (e *Error) Error() string { return e.Message }

func errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) hint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// Is reports whether err is an [Error] with that code.
func Is(err error, code Code) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == code
}

func connectionLost(cause string) *Error {
	return &Error{Code: Unreachable, Message: "the connection was lost: " + cause, transient: true,
		Hint: "check that the instance is running, then try again"}
}

func remoteAccessOff(key string) *Error {
	return errorf(Denied, "remote access to %q is off", key).
		hint("the application must call with_remote_access() on that record")
}

func malformed(method string) *Error {
	return errorf(Unsupported, "the instance's answer to %s has an unknown shape", method).
		hint("use an instance that speaks AimX 1.0 or 3.0")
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
		return errorf(Internal, "the instance answered %.40q: %.200q", r.code, r.text).hint("see the instance's log")
	}
	return errorf(Internal, "the instance answered %.40q", r.code).hint("see the instance's log")
}
