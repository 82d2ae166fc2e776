package aimx

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// change sends a request that alters the instance. Once it has left, the answer is awaited even
// if ctx ends: only the answer tells whether it took effect.
func (s *session) change(ctx context.Context, method string, params []byte) (json.RawMessage, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return s.start(method, params).wait(context.WithoutCancel(ctx))
}

// lookUpForWrite keeps a failed lookup from being mistaken for a write in doubt.
func (s *session) lookUpForWrite(ctx context.Context, key string) (Record, error) {
	r, err := s.record(ctx, key, s.fixed())
	if e, ok := errors.AsType[*Error](err); ok {
		certain := *e
		certain.InDoubt = false
		return r, &certain
	}
	return r, err
}

func readOnly() *Error {
	return errorf(Denied, "the instance is read-only").WithHint("the application must use SecurityPolicy::read_write()")
}

// Set replaces a record's value. It returns the value that the instance read back, or nil if
// there was none to read. A value of the wrong shape is [Invalid].
func (c Client) Set(ctx context.Context, key string, value json.RawMessage) (json.RawMessage, error) {
	params := bytes.NewBuffer(append(object("name", key), `,"value":`...))
	if err := json.Compact(params, value); err != nil {
		return nil, errorf(Invalid, "the value is not JSON: %v", err)
	}
	if !utf8.Valid(value) {
		return nil, errorf(Invalid, "the value is not UTF-8 text")
	}
	params.WriteByte('}')
	return write(ctx, c, func(s *session) (json.RawMessage, error) {
		r, err := s.lookUpForWrite(ctx, key)
		if err != nil {
			return nil, err
		}
		result, err := s.change(ctx, "record.set", params.Bytes())
		e, failed := errors.AsType[*Error](err)
		switch {
		case refused(err, "denied", "permission_denied") && !slices.Contains(s.info.Permissions, "write"):
			return nil, readOnly()
		case refused(err, "denied", "permission_denied") && r.Writable:
			return nil, errorf(Denied, "%q is fed by the application, which refuses other values", key).
				WithHint("set a record that has no source or transform")
		case refused(err, "denied", "permission_denied"):
			return nil, errorf(Denied, "%q is not writable", key).
				WithHint("the application must list that key in its write policy")
		case refused(err, "internal", "internal_error", "validation_error", "parse_error"):
			return nil, errorf(Invalid, "the instance refused the value for %q", key).
				WithHint("it must fit the record's type, and the record must have remote access")
		case failed && e.InDoubt && c.endpoint.Scheme == TCP && params.Len() > tcpMaxFrame-100:
			return nil, e.WithHint("AimDB's TCP server hangs up on a request over 64 KiB, unless its max_frame is raised")
		case err != nil:
			return nil, err
		}
		if echo := gjson.GetBytes(result, "value"); echo.Exists() {
			return json.RawMessage(echo.Raw), nil
		}
		return nil, nil
	})
}

// TakeMessage removes the message that waits in a mailbox, so the application never gets it.
// It returns nil if none waits.
func (c Client) TakeMessage(ctx context.Context, key string) (json.RawMessage, error) {
	return write(ctx, c, func(s *session) (json.RawMessage, error) {
		r, err := s.lookUpForWrite(ctx, key)
		if err != nil {
			return nil, err
		}
		if r.Buffer != Mailbox {
			return nil, errorf(Invalid, "%q is not a mailbox", key)
		}
		result, err := s.change(ctx, "record.drain", append(object("name", key), `,"limit":1}`...))
		if refused(err, "internal", "remote_access_not_enabled") {
			return nil, remoteAccessOff(key)
		}
		if err != nil {
			return nil, err
		}
		s.leaveCursor()
		if message := gjson.GetBytes(result, "values.0"); message.Exists() {
			return json.RawMessage(message.Raw), nil
		}
		return nil, nil
	})
}

// ResetCounters zeroes every record's counters, for all clients. It is [Unsupported] on an
// instance built without them.
func (c Client) ResetCounters(ctx context.Context) error { return c.reset(ctx, "buffer_metrics.reset") }

// ResetTimings is like [Client.ResetCounters], for the stage timings.
func (c Client) ResetTimings(ctx context.Context) error { return c.reset(ctx, "profiling.reset") }

func (c Client) reset(ctx context.Context, method string) error {
	_, err := write(ctx, c, func(s *session) (json.RawMessage, error) {
		result, err := s.change(ctx, method, nil)
		switch {
		case refused(err, "denied", "permission_denied"):
			return nil, readOnly()
		case refused(err, "not_found", "method_not_found"):
			return nil, errorf(Unsupported, "the instance was built without %s", method)
		}
		return result, err
	})
	return err
}
