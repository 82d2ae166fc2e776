package mcpserve

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
)

// message is one JSON-RPC message from a client.
type message struct {
	id, params, result, failure gjson.Result
	method                      mcp.MCPMethod
	// arguments are those of a tool call, byte for byte.
	arguments string
	// envelope is the message without them, for mcp-go. It would decode them several times over,
	// and refuse a number that is too large for a float.
	envelope string
}

// trim takes off white space and a byte-order mark.
func trim(data []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(bytes.TrimSpace(data), []byte("\ufeff")))
}

// scanMessage finds the members of a message without recursion, even in one that is broken or cut short.
func scanMessage(data []byte) message {
	m := message{envelope: string(data)}
	if !strings.HasPrefix(m.envelope, "{") {
		return m
	}
	for name, value := range gjson.Parse(m.envelope).ForEach {
		switch name.Str {
		case "id":
			m.id = value
		case "method":
			m.method = mcp.MCPMethod(value.Str)
		case "params":
			m.params = value
		case "result":
			m.result = value
		case "error":
			m.failure = value
		}
	}
	return m
}

// parseMessage reads a trimmed message. Beside an error it returns what could be made out.
func parseMessage(data []byte) (message, *rpcError) {
	m := scanMessage(data)
	// gjson is faster, but recurses without a bound. Arguments that are too deep are the registry's to refuse.
	deep := rawjson.TooDeep(m.envelope)
	if valid := !deep && gjson.Valid(m.envelope) || json.Valid(data); !valid {
		if deep {
			return m, errTooDeep
		}
		cause := json.Unmarshal(data, new(json.RawMessage))
		return m, newRPCError(mcp.PARSE_ERROR, fault.Invalid("the message is not JSON: %v", cause))
	}
	if data[0] != '{' {
		return m, errNotOne
	}
	if arguments := m.params.Get("arguments"); m.method == mcp.MethodToolsCall && m.params.IsObject() && arguments.Exists() {
		m.arguments = arguments.Raw
		m.envelope = m.envelope[:arguments.Index] + "null" + m.envelope[arguments.Index+len(arguments.Raw):]
		m.params = gjson.Get(m.envelope, "params") // so that no later look reads the arguments again
	}
	if deep && rawjson.TooDeep(m.envelope) {
		return m, errTooDeep
	}
	if m.id.Exists() && !isToken(m.id) && !m.isResponse() {
		return m, errBadID
	}
	return m, m.checkParams()
}

// paramKinds are the kinds of the params that the methods on offer take, as [rawjson.Kind] names them.
var paramKinds = map[string]string{
	"name": "text", "uri": "text", "cursor": "text", "protocolVersion": "text", "requestState": "text",
	"_meta": "an object", "capabilities": "an object", "clientInfo": "an object", "inputResponses": "an object",
}

// checkParams refuses a param of the wrong kind, which mcp-go would do in the terms of Go's types.
func (m message) checkParams() *rpcError {
	check := func(name string, value gjson.Result, want string) *rpcError {
		if want == "" || value.Type == gjson.Null || rawjson.Kind(value) == want {
			return nil
		}
		return newRPCError(mcp.INVALID_PARAMS, fault.Invalid("%s must be %s, not %s", name, want, rawjson.Kind(value)))
	}
	if !m.params.IsObject() {
		return check("params", m.params, "an object")
	}
	for name, value := range m.params.ForEach {
		if err := check(name.Str, value, paramKinds[name.Str]); err != nil {
			return err
		}
	}
	return nil
}

// isPlainCall reports whether the message is a well-formed tool call that names no revision of the
// protocol, and has nothing else for mcp-go to act on.
func (m message) isPlainCall() bool {
	whole := gjson.Parse(m.envelope)
	return m.method == mcp.MethodToolsCall && m.params.IsObject() && whole.Get("jsonrpc").Str == mcp.JSONRPC_VERSION &&
		hasOnly(whole, "jsonrpc", "id", "method", "params") && hasOnly(m.params, "name", "arguments", "_meta") &&
		!rawjson.Member(m.params.Get("_meta"), mcp.MetaKeyProtocolVersion).Exists()
}

// hasOnly reports whether every member has one of those names, and no two the same.
func hasOnly(object gjson.Result, names ...string) bool {
	for key := range object.Keys() {
		i := slices.Index(names, key.Str)
		if i < 0 {
			return false
		}
		names = slices.Delete(names, i, i+1)
	}
	return true
}

// isNotification reports whether the message is one that must never be answered.
func (m message) isNotification() bool { return m.method != "" && !m.id.Exists() }

// isResponse reports whether the message answers a request of the server's.
func (m message) isResponse() bool {
	return m.method == "" && (m.result.Exists() || m.failure.Exists())
}

// isToken reports whether a value can be a request's id or a progress token.
func isToken(value gjson.Result) bool {
	return value.Type == gjson.String || value.Type == gjson.Number
}

// replyID returns the id as it was written, or "" if a reply cannot carry it.
func (m message) replyID() string {
	if isToken(m.id) && gjson.Valid(m.id.Raw) {
		return m.id.Raw
	}
	return ""
}
