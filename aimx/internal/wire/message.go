package wire

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// maxFrame is the largest frame taken from an instance.
const maxFrame = 64 << 20

type messageKind int

const (
	ignored  messageKind = iota // a frame that we have no use for
	reply                       // the answer to the request with that id
	greeting                    // AimX 1.0's answer to hello, which has no id
	event                       // a value of a subscription
	snap                        // the current value of a record, sent as a subscription starts
)

// message is a frame from the instance, in terms common to every wire version.
type message struct {
	kind    messageKind
	id      uint64
	sub     string
	topic   string
	seq     uint64
	data    json.RawMessage
	sent    time.Time // only an event of AimX 1.0 has it
	stamp   Stamp
	refusal *refusal
}

// Stamp is the time of a write on AimX 4.0, counted from the instance's start.
type Stamp struct {
	SinceStart time.Duration
	Known      bool
}

func stampOf(ts gjson.Result) Stamp {
	return Stamp{SinceStart: time.Duration(ts.Int()), Known: ts.Type == gjson.Number}
}

// Unwrap takes the value out of a reply to record.get, or out of one entry of a reply to record.drain.
// It goes by the version and never by the shape, since a record's own fields may be called value and ts.
func (d Dialect) Unwrap(reply json.RawMessage) (json.RawMessage, Stamp, error) {
	if !d.stamped {
		return reply, Stamp{}, nil
	}
	wrapper := gjson.ParseBytes(reply)
	value, stamp := wrapper.Get("value"), stampOf(wrapper.Get("ts"))
	if !value.Exists() || !stamp.Known {
		return nil, stamp, Malformed("a read")
	}
	return json.RawMessage(value.Raw), stamp, nil
}

// decode reports false for bytes that are no AimX frame. Null is a valid result, so what counts is whether a member is present.
func decode(payload []byte) (message, bool) {
	if !utf8.Valid(payload) || !isJSON(payload) {
		return message{}, false
	}
	frame := gjson.ParseBytes(payload)
	if tag := frame.Get("t"); tag.Exists() {
		return decodeTagged(tag.Str, frame)
	}
	return decodeUntagged(frame)
}

// isJSON checks a frame. The quick check recurses without a bound, so text that could be deeply nested gets the slower one.
func isJSON(payload []byte) bool {
	const deepest = 10_000
	if bytes.Count(payload, []byte("["))+bytes.Count(payload, []byte("{")) <= deepest {
		return gjson.ValidBytes(payload)
	}
	return json.Valid(payload)
}

func decodeTagged(tag string, frame gjson.Result) (message, bool) {
	switch tag {
	case "reply":
		id, result, code := frame.Get("id"), frame.Get("ok"), frame.Get("err")
		m := message{kind: reply, id: id.Uint(), data: json.RawMessage(result.Raw)}
		if code.Exists() {
			m.refusal = &refusal{code: code.String()}
		}
		return m, id.Exists() && result.Exists() != code.Exists()
	case "event", "snap":
		sub, seq, data := frame.Get("sub"), frame.Get("seq"), frame.Get("data")
		m := message{kind: event, sub: sub.Str, topic: frame.Get("topic").Str, seq: seq.Uint(), stamp: stampOf(frame.Get("ts")), data: json.RawMessage(data.Raw)}
		if tag == "snap" {
			m.kind = snap
		}
		return m, sub.Exists() && seq.Exists() && data.Exists()
	}
	return message{kind: ignored}, true
}

// decodeUntagged reads a frame of AimX 1.0.
func decodeUntagged(frame gjson.Result) (message, bool) {
	members := frame.Map()
	id, failure := members["id"], members["error"]
	switch {
	case members["event"].Exists():
		e := members["event"]
		data := e.Get("data")
		m := message{kind: event, sub: e.Get("subscription_id").Str, seq: e.Get("sequence").Uint(), data: json.RawMessage(data.Raw)}
		if seconds := e.Get("timestamp").Float(); seconds > 0 {
			m.sent = time.UnixMicro(int64(seconds * 1e6))
		}
		return m, data.Exists()
	case id.Exists() && members["result"].Exists():
		return message{kind: reply, id: id.Uint(), data: json.RawMessage(members["result"].Raw)}, true
	case id.Exists() && failure.IsObject():
		return message{kind: reply, id: id.Uint(), refusal: &refusal{code: failure.Get("code").Str, text: failure.Get("message").Str}}, true
	case members["version"].Exists():
		return message{kind: greeting, data: json.RawMessage(frame.Raw)}, true
	case failure.Type == gjson.String:
		return message{kind: greeting, refusal: &refusal{code: failure.Str, text: members["message"].Str}}, true
	}
	return message{}, false
}

// requestFrame is valid on every wire, as AimX 1.0 ignores the tag.
func requestFrame(id uint64, method string, params []byte) []byte {
	b := make([]byte, 0, 64+len(params))
	b = strconv.AppendUint(append(b, `{"t":"req","id":`...), id, 10)
	b = append(append(append(b, `,"method":"`...), method...), '"')
	if params != nil {
		b = append(append(b, `,"params":`...), params...)
	}
	return append(b, '}')
}

func subFrame(id, topic string) []byte {
	return []byte(`{"t":"sub","id":` + id + `,"topic":"` + topic + `"}`)
}

func unsubFrame(id string) []byte {
	return []byte(`{"t":"unsub","sub":"` + id + `"}`)
}

func writeFrame(topic string, value []byte) []byte {
	return slices.Concat([]byte(`{"t":"write","topic":"`+topic+`","payload":`), value, []byte("}"))
}

// IsPlainTopic reports whether a key can be subscribed to from AimX 3.0 on. The server drops a
// topic that needs an escape, and a wildcard could reach a mailbox and take its messages.
func IsPlainTopic(key string) bool {
	return !strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || strings.ContainsRune(`"\*#`, r) })
}

// Params returns the params of a request: one member with a text, and then any further members, written as JSON after a comma.
func Params(name, text, further string) []byte {
	b := make([]byte, 0, len(name)+len(text)+len(further)+8)
	b = append(append(append(b, `{"`...), name...), `":`...)
	b = gjson.AppendJSONString(b, text)
	return append(append(b, further...), '}')
}
