package sim

import (
	"encoding/json"
	"fmt"
	"math"
)

// refusal is an error reply, with its code in both dialects. Only AimX 1.0 sends the message.
type refusal struct {
	Code       string `json:"code"`
	Message    string `json:"message"`
	taggedCode string
}

func refuse(legacyCode, taggedCode, format string, args ...any) *refusal {
	return &refusal{Code: legacyCode, taggedCode: taggedCode, Message: fmt.Sprintf(format, args...)}
}

func noRecord(key string) *refusal {
	return refuse("not_found", "not_found", "Record '%s' not found", key)
}

func noValue(key string) *refusal {
	return refuse("not_found", "not_found", "No value available for record: %s", key)
}

func noAccess(legacyCode string, r *runningRecord) *refusal {
	return refuse(legacyCode, "internal", "Record '%s' not configured with .with_remote_access()", r.Key)
}

func badParam(name string) *refusal {
	return refuse("invalid_params", "internal", "Missing or invalid '%s' parameter", name)
}

// call runs the methods that both dialects have.
func (s *session) call(method string, params object) (any, *refusal) {
	in := s.in
	switch method {
	case "record.list":
		in.stats.Lists++
		return in.list(), nil
	case "record.set":
		in.stats.Sets++
		return s.set(params)
	case "record.drain":
		return s.drain(params)
	case "record.query":
		return s.query(params)
	case "instance.info":
		if in.hasStamps() {
			return in.identity(), nil
		}
	case "graph.nodes":
		return in.nodes(), nil
	case "graph.edges":
		return in.edges(), nil
	case "graph.topo_order":
		return in.order, nil
	case "profiling.reset":
		return s.reset(method, (*runningRecord).resetProfile)
	case "buffer_metrics.reset":
		return s.reset(method, (*runningRecord).resetCounters)
	}
	return nil, noMethod(method)
}

func noMethod(method string) *refusal {
	return refuse("method_not_found", "not_found", "Unknown method: %s", method)
}

// peek returns what can be read of a record without a reader, if anything. AimX 1.0
// keeps a copy of the last value; later versions look into the buffer.
func (in *Instance) peek(r *runningRecord, how style) stamped {
	if r == nil || r.Hidden || r.written == 0 {
		return stamped{}
	}
	if in.isLegacy() || r.Buffer == Latest || r.Buffer == Mailbox && r.waiting {
		return r.show(r.last, how)
	}
	return stamped{}
}

// onWire returns a value as the replies to a get and a drain hold it.
func (in *Instance) onWire(value stamped) any {
	if in.hasStamps() {
		return value
	}
	return value.Value
}

// identity is the reply to instance.info. An instance with no name has no id and no build either.
func (in *Instance) identity() json.RawMessage {
	const form = `{"aimdb_version":"3.0.0","instance":{"name":%s,"uid":%s},"build":%s}`
	if in.config.Name == "" {
		return fmt.Appendf(nil, form, "null", "null", "null")
	}
	const build = `{"format":1,"info":{"schema":1,"name":"simulator","version":"1.4.0"},"post_link":null}`
	return fmt.Appendf(nil, form, encode(in.config.Name), encode("uid-"+in.config.Name), build)
}

func (s *session) set(params object) (any, *refusal) {
	key, ok := params.text("name")
	if !ok {
		return nil, badParam("name")
	}
	if params["value"] == nil {
		return nil, badParam("value")
	}
	if refused := s.write(key, params["value"]); refused != nil {
		return nil, refused
	}
	result := map[string]any{"status": "success"}
	if echo := s.in.peek(s.in.byKey[key], viaTree); echo.Value != nil {
		result["value"] = echo.Value
		if s.in.hasStamps() {
			result["ts"] = echo.Stamp
		}
	}
	return result, nil
}

func (s *session) write(key string, value json.RawMessage) *refusal {
	in := s.in
	r := in.byKey[key]
	switch {
	case s.listener.readOnly:
		return refuse("permission_denied", "denied", "Write operations not allowed (ReadOnly security policy)")
	case !in.writable[key]:
		return refuse("permission_denied", "denied", "Record '%s' is not writable.", key)
	case r == nil:
		return noRecord(key)
	case r.Hidden:
		return noAccess("internal_error", r)
	}
	value = r.accept(value)
	if value == nil {
		return refuse("internal_error", "internal", "Failed to deserialize JSON to type '%s'.", r.Type)
	}
	r.push(value, in.clock.now)
	return nil
}

func (s *session) drain(params object) (any, *refusal) {
	key, ok := params.text("name")
	if !ok {
		return nil, badParam("name")
	}
	limit, _ := params.number("limit", math.MaxUint64)
	values, refused := s.readCursor(key, limit)
	return map[string]any{"count": len(values), "record_name": key, "values": values}, refused
}

// readCursor opens the record's cursor at first use. Only the session's end closes it.
func (s *session) readCursor(key string, limit uint64) ([]any, *refusal) {
	r := s.in.byKey[key]
	switch {
	case r == nil:
		return nil, noRecord(key)
	case r.Hidden:
		return nil, noAccess("remote_access_not_enabled", r)
	case s.cursors[key] == nil:
		s.cursors[key] = s.in.newReader(r, func() {})
		s.in.stats.Cursors++
	}
	values := []any{}
	for uint64(len(values)) < limit {
		value, _ := s.cursors[key].next()
		if value.Value == nil {
			break
		}
		values = append(values, s.in.onWire(r.show(value, viaTree)))
	}
	return values, nil
}

func (s *session) reset(method string, reset func(*runningRecord)) (any, *refusal) {
	if s.in.config.NoCounters {
		return nil, noMethod(method)
	}
	if s.listener.readOnly {
		return nil, refuse("permission_denied", "denied", "%s requires write permission (ReadOnly security policy)", method)
	}
	for _, r := range s.in.records {
		reset(r)
	}
	return json.RawMessage(`{"reset":true}`), nil
}
