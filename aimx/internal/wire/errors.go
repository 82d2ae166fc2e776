package wire

import (
	"errors"
	"slices"
	"syscall"

	"aimpipe/internal/fault"
)

var (
	// ErrConnectionLost is the cause of a failure that a new connection may well mend.
	ErrConnectionLost = errors.New("the connection was lost")
	// ErrTurnedAway is the cause when a connection was accepted, and closed without a greeting.
	ErrTurnedAway = errors.New("turned away")
	// ErrShutDown ends whatever is under way when the program closes its connections.
	ErrShutDown = fault.New(fault.CodeUnreachable, "aimpipe is shutting down").Because(errShuttingDown)

	errShuttingDown = errors.New("shut down")
)

// ConnectionLost makes an error with the cause [ErrConnectionLost].
func ConnectionLost(reason string) *fault.Error {
	return fault.New(fault.CodeUnreachable, "the connection was lost: %s", reason).
		WithHint("check that the instance is running, then try again").Because(ErrConnectionLost)
}

// RemoteAccessOff is the error for a record that the application does not serve.
func RemoteAccessOff(key string) *fault.Error {
	return fault.New(fault.CodeDenied, "remote access to %q is off", key).
		WithHint("the application must call with_remote_access() on that record")
}

// TopicDenied is the error for a subscription that a WebSocket refuses.
func TopicDenied(topic string) *fault.Error {
	return fault.New(fault.CodeDenied, "the instance refused a subscription to %q", topic).
		WithHint("the token's permissions must include that topic; the instance may also be at its limit of subscriptions")
}

// OtherTransport is the hint for what a WebSocket cannot do.
const OtherTransport = "use the instance's unix, TCP or serial endpoint"

func notOnWebSocket(method string) *fault.Error {
	return fault.New(fault.CodeUnsupported, "AimDB's WebSocket connector has no %s", method).WithHint(OtherTransport)
}

// Malformed is the error for a reply that is JSON, but not of the shape that the method has.
func Malformed(method string) *fault.Error {
	return fault.New(fault.CodeUnsupported, "the instance's answer to %s has an unknown shape", method).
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

// refusal is an error reply. The same code means different things for different methods, so the
// caller of each method translates it.
type refusal struct{ code, text string }

func (r *refusal) Error() string { return r.code }

// Refused reports whether the instance answered with one of the error codes, or with any if none is given.
func Refused(err error, codes ...string) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && (len(codes) == 0 || slices.Contains(codes, r.code))
}

// WordRefusal turns an error reply that no caller translated into an error for users. It returns other errors as they are.
func WordRefusal(err error) error {
	r, ok := errors.AsType[*refusal](err)
	if !ok {
		return err
	}
	e := fault.New(fault.CodeInternal, "the instance answered %.40q", r.code)
	if r.text != "" {
		e = fault.New(fault.CodeInternal, "the instance answered %.40q: %.200q", r.code, r.text)
	}
	return e.WithHint("see the instance's log")
}

// SetInDoubt returns a copy of err that says whether its request may have taken effect.
func SetInDoubt(err error, inDoubt bool) error {
	e, ok := errors.AsType[*fault.Error](err)
	if !ok || e.InDoubt == inDoubt {
		return err
	}
	changed := *e
	changed.InDoubt = inDoubt
	return &changed
}

// LostInFlight reports whether the connection ended after the request had left.
func LostInFlight(err error) bool {
	e, ok := errors.AsType[*fault.Error](err)
	return ok && e.InDoubt && errors.Is(e, ErrConnectionLost)
}
