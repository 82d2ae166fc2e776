package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"time"
)

// stopGrace is how long an op has, once its context has ended, to return what it has gathered.
const stopGrace = 3 * time.Second

// supervised runs an op's code, and keeps its bugs from the rest of the call. A panic becomes an
// error. Go cannot stop a goroutine, so code that ignores the end of its context is left running,
// and the call goes on without it. What the code has counted with [Call.Hold] is released when it returns.
func supervised[T any](c *Call, do func() (T, error)) (T, error) {
	var value T
	ended := make(chan error, 1)
	go func() {
		var err error
		value, err = catchPanic(do)
		c.account.ReleaseAll()
		ended <- err
	}()
	select {
	case err := <-ended:
		return value, err
	case <-c.Done():
	}
	name, effect := c.Op()
	grace := stopGrace
	if effect != Read {
		grace += c.run.registry.options.WriteMargin // a write that has left still awaits its answer
	}
	select {
	case err := <-ended:
		return value, err
	case <-time.After(grace):
	}
	slog.Error("an op did not stop when its call ended, and is left running", "op", name)
	failure := asError(c.Err())
	failure.Message += ", and the op did not stop within " + grace.String()
	failure.InDoubt = true
	var none T
	return none, failure
}

// afterSteps runs work that must be done even if the call has ended, such as putting a write back.
// It has a time limit of its own, which is enough to connect, read and write at the slowest.
func (r *run) afterSteps(do func(*Call) (any, error)) (string, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), max(30*time.Second, 6*r.registry.options.WriteMargin))
	defer cancel()
	c := &Call{Context: ctx, run: r}
	return supervised(c, func() (string, error) { return encode(do(c)) })
}

// catchPanic turns a panic into an error.
func catchPanic[T any](do func() (T, error)) (value T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("an op panicked", "cause", cause, "stack", string(debug.Stack()))
			err = errPanic
		}
	}()
	return do()
}

var errPanic = errors.New("the op failed on a bug of its own; the server's log has the details")

// readLocked returns a list of the run's as it is now. An op that was left running may still add to it.
func readLocked[T any](r *run, list *[]T) []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return *list // elements are only ever appended, so they can be shared
}
