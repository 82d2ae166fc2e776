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
	if s.topics {
		return nil, notOnWebSocket(method)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return s.send(func() *request {
		r := s.queue(method, params, nil)
		r.afterPause = s.hangsUp // a hang-up on another's reply would leave it in doubt
		return r
	}).wait(context.WithoutCancel(ctx))
}

// writableKeys returns what this listener lets us write. The list of records would also have what another listener allows.
func (c Client) writableKeys(ctx context.Context, s *session) (keys []string, err error) {
	if !s.topics && (s.greetsWithKeys || !s.mayWrite()) {
		return s.info.WritableRecords, nil
	}
	list, err := c.catalog(ctx, s, s.fixed())
	if err != nil {
		return nil, err
	}
	for _, r := range list.records {
		_, linked := inboundTopic(r)
		if s.topics && linked || !s.topics && r.Writable {
			keys = append(keys, r.Key)
		}
	}
	return keys, nil
}

func (s *session) mayWrite() bool { return slices.Contains(s.info.Permissions, "write") }

func readOnly() *Error {
	return errorf(Denied, "the instance is read-only").WithHint("the application must use SecurityPolicy::read_write()")
}

func notWritable(key string) *Error {
	return errorf(Denied, "%q is not writable", key).WithHint("the application must list that key in its write policy")
}

// CheckWrite is [Client.Lookup] for a record that is to be set. It fails if the instance is known to refuse that.
func (c Client) CheckWrite(ctx context.Context, key string) (Record, error) {
	return read(ctx, c, func(s *session) (Record, error) { return c.checkWrite(ctx, s, key) })
}

func (c Client) checkWrite(ctx context.Context, s *session, key string) (Record, error) {
	if c.isRecording() {
		return Record{}, errNoWrites()
	}
	r, _, err := c.lookUp(ctx, s, key)
	if err != nil || s.helloSkipped != nil {
		return r, err
	}
	writable, err := c.writableKeys(ctx, s)
	topic, _ := inboundTopic(r)
	switch {
	case err != nil:
		return r, err
	case slices.Contains(writable, key) && (!s.topics || plainTopic(topic)):
		return r, nil
	case s.topics:
		return r, errorf(Unsupported, "%q has no inbound WebSocket link, and AimDB's WebSocket connector has no record.set", key).
			WithHint(`the application must call link_from("ws://…") on it; or ` + otherTransport)
	case !s.mayWrite():
		return r, readOnly()
	}
	return r, notWritable(key)
}

// Set replaces a record's value. It returns the value that the instance read back, or nil if
// there was none to read. A value of the wrong shape is [Invalid].
func (c Client) Set(ctx context.Context, key string, value json.RawMessage) (json.RawMessage, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, value); err != nil {
		return nil, errorf(Invalid, "the value is not JSON: %v", err)
	}
	if !utf8.Valid(value) {
		return nil, errorf(Invalid, "the value is not UTF-8 text")
	}
	return write(ctx, c, Write{"record.set", key, compact.Bytes()}, func(s *session) (json.RawMessage, error) {
		r, err := c.checkWrite(ctx, s, key)
		if err != nil {
			return nil, inDoubt(err, false) // only a lookup has left
		}
		if s.topics {
			return c.publish(ctx, s, r, compact.Bytes())
		}
		return c.set(ctx, s, r, compact.Bytes())
	})
}

func (c Client) set(ctx context.Context, s *session, r Record, value []byte) (json.RawMessage, error) {
	if err := c.checkHeap(s, "the value", valueCost(value)); err != nil {
		return nil, err
	}
	params := slices.Concat(object("name", r.Key), []byte(`,"value":`), value, []byte("}"))
	result, err := s.change(ctx, "record.set", params)
	e, failed := errors.AsType[*Error](err)
	switch {
	case refused(err, "denied", "permission_denied") && s.helloSkipped != nil:
		return nil, notWritable(r.Key)
	case refused(err, "denied", "permission_denied"):
		return nil, errorf(Denied, "%q is fed by the application, which refuses other values", r.Key).
			WithHint("set a record that has no source or transform")
	case refused(err, "internal", "internal_error", "validation_error", "parse_error"):
		return nil, errorf(Invalid, "the instance refused the value for %q", r.Key).
			WithHint("it must fit the record's type, and the record must have remote access")
	case failed && e.InDoubt && s.hangsUp && len(params) > tcpMaxFrame-100:
		return nil, e.WithHint("AimDB's TCP server hangs up on a request over 64 KiB, unless its max_frame is raised")
	case err != nil:
		return nil, err
	}
	if echo := gjson.GetBytes(result, "value"); echo.Exists() {
		s.peekable.Store(r.Key, true)
		return json.RawMessage(echo.Raw), nil
	}
	return nil, nil
}

// TakeMessage removes the message that waits in a mailbox, so the application never gets it.
// It returns nil if none waits.
func (c Client) TakeMessage(ctx context.Context, key string) (json.RawMessage, error) {
	return write(ctx, c, Write{Method: "record.drain", Key: key}, func(s *session) (json.RawMessage, error) {
		r, _, err := c.lookUp(ctx, s, key)
		if err != nil {
			return nil, inDoubt(err, false)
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
		s.link.leaveCursor()
		if message := gjson.GetBytes(result, "values.0"); message.Exists() {
			value, _, err := s.unwrap(json.RawMessage(message.Raw))
			return value, err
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
	_, err := write(ctx, c, Write{Method: method}, func(s *session) (json.RawMessage, error) {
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
