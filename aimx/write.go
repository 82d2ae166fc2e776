package aimx

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/internal/wire"
	"aimpipe/internal/fault"
)

func readOnly() *fault.Error {
	return fault.New(fault.CodeDenied, "the instance is read-only").WithHint("the application must use SecurityPolicy::read_write()")
}

func notWritable(key string) *fault.Error {
	return fault.New(fault.CodeDenied, "%q is not writable", key).WithHint("the application must list that key in its write policy")
}

// CheckWrite is [Client.Lookup] for a record that is to be set. It fails if the instance is known to refuse that.
func (c Client) CheckWrite(ctx context.Context, key string) (Record, error) {
	if c.standIn != nil {
		return Record{}, errNoWrites()
	}
	return read(ctx, c, func(s *session) (Record, error) { return c.checkWrite(ctx, s, key) })
}

func (c Client) checkWrite(ctx context.Context, s *session, key string) (Record, error) {
	r, _, err := c.findRecord(ctx, s, key)
	if err != nil || s.HelloSkipped != nil {
		return r, err // without a greeting, only the write itself can tell
	}
	info, err := s.greeting(ctx)
	topic, _ := inboundTopic(r)
	switch {
	case err != nil:
		return r, err
	case slices.Contains(info.WritableRecords, key) && (!s.IsWebSocket || wire.IsPlainTopic(topic)):
		return r, nil
	case s.IsWebSocket:
		return r, fault.New(fault.CodeUnsupported, "%q has no inbound WebSocket link, and AimDB's WebSocket connector has no record.set", key).
			WithHint(`the application must call link_from("ws://…") on it; or ` + wire.OtherTransport)
	case !info.mayWrite():
		return r, readOnly()
	}
	return r, notWritable(key)
}

// Set replaces a record's value. It returns the value that the instance read back, or nil if
// there was none to read. A value of the wrong shape fails with the code invalid.
func (c Client) Set(ctx context.Context, key string, value json.RawMessage) (json.RawMessage, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, value); err != nil {
		return nil, fault.Invalid("the value is not JSON: %v", err)
	}
	if !utf8.Valid(value) {
		return nil, fault.Invalid("the value is not UTF-8 text")
	}
	return c.write(ctx, Write{"record.set", key, compact.Bytes()}, func(s *session) (json.RawMessage, error) {
		r, err := c.checkWrite(ctx, s, key)
		if err != nil {
			return nil, wire.SetInDoubt(err, false) // only a lookup has left
		}
		if s.IsWebSocket {
			return c.publish(ctx, s, r, compact.Bytes())
		}
		return s.set(ctx, r, compact.Bytes())
	})
}

func (s *session) set(ctx context.Context, r Record, value []byte) (json.RawMessage, error) {
	if err := s.CheckHeap("the value", valueCost(value)); err != nil {
		return nil, err
	}
	params := wire.Params("name", r.Key, `,"value":`+string(value))
	result, err := s.Change(ctx, "record.set", params)
	e, failed := errors.AsType[*fault.Error](err)
	switch {
	case wire.Refused(err, "denied", "permission_denied") && s.HelloSkipped != nil:
		return nil, notWritable(r.Key)
	case wire.Refused(err, "denied", "permission_denied"):
		return nil, fault.New(fault.CodeDenied, "%q is fed by the application, which refuses other values", r.Key).
			WithHint("set a record that has no source or transform")
	case wire.Refused(err, "internal", "internal_error", "validation_error", "parse_error"):
		return nil, fault.Invalid("the instance refused the value for %q", r.Key).
			WithHint("it must fit the record's type, and the record must have remote access")
	case failed && e.InDoubt && s.ClosesOnLargeFrame && len(params) > wire.TCPMaxFrame-100:
		return nil, e.WithHint("AimDB's TCP server hangs up on a request over 64 KiB, unless its max_frame is raised")
	case err != nil:
		return nil, err
	}
	if echo := gjson.GetBytes(result, "value"); echo.Exists() {
		s.MarkFilled(r.Key)
		return json.RawMessage(echo.Raw), nil
	}
	return nil, nil
}

// TakeMessage removes the message that waits in a mailbox, so the application never gets it.
// It returns nil if none waits.
func (c Client) TakeMessage(ctx context.Context, key string) (json.RawMessage, error) {
	return c.write(ctx, Write{Method: "record.drain", Key: key}, func(s *session) (json.RawMessage, error) {
		r, _, err := c.findRecord(ctx, s, key)
		if err != nil {
			return nil, wire.SetInDoubt(err, false)
		}
		if r.Buffer != Mailbox {
			return nil, fault.Invalid("%q is not a mailbox", key)
		}
		result, err := s.Change(ctx, "record.drain", wire.Params("name", key, `,"limit":1`))
		if wire.Refused(err, "internal", "remote_access_not_enabled") {
			return nil, wire.RemoteAccessOff(key)
		}
		if err != nil {
			return nil, err
		}
		s.RemoveCursors()
		if message := gjson.GetBytes(result, "values.0"); message.Exists() {
			value, _, err := s.Unwrap(json.RawMessage(message.Raw))
			return value, err
		}
		return nil, nil
	})
}

// ResetCounters zeroes every record's counters, for all clients. It is unsupported on an
// instance built without them.
func (c Client) ResetCounters(ctx context.Context) error { return c.reset(ctx, "buffer_metrics.reset") }

// ResetTimings is like [Client.ResetCounters], for the stage timings.
func (c Client) ResetTimings(ctx context.Context) error { return c.reset(ctx, "profiling.reset") }

func (c Client) reset(ctx context.Context, method string) error {
	_, err := c.write(ctx, Write{Method: method}, func(s *session) (json.RawMessage, error) {
		result, err := s.Change(ctx, method, nil)
		switch {
		case wire.Refused(err, "denied", "permission_denied"):
			return nil, readOnly()
		case wire.Refused(err, "not_found", "method_not_found"):
			return nil, fault.New(fault.CodeUnsupported, "the instance was built without %s", method)
		}
		return result, err
	})
	return err
}
