package mcpserve

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
	"aimpipe/pipeline"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// padded returns a call of that many bytes.
func padded(id any, size int) string {
	return call(id, "echo", `{"value":1,"tags":["`+strings.Repeat("x", size-len(call(id, "echo", `{"value":1,"tags":[""]}`)))+`"]}`)
}

func TestValuesPassUnchanged(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, _ *toy, ask func(string) gjson.Result) {
		for _, value := range []string{`18446744073709551615`, `1.0`, `1e999`, `-0`, `{"z":1,"a":"<&>\u2028é"}`, `"$prev"`, nested(100)} {
			equal(t, "the value", textOf(ask(call(1, "echo", `{"value":`+value+`}`))), value)
		}
		spaced := "\ufeff " + `{ "params" : { "argument\u0073" : { "value" : 5 } , "name" : "echo" } , "method":"tools/call", "id":1, "jsonrpc":"2.0" }` + "\r"
		equal(t, "a message written loosely", textOf(ask(spaced)), "5")
		equal(t, "no arguments", textOf(ask(rpc(1, "tools/call", `{"name":"noted"}`))), "7")
		equal(t, "arguments in a string", gjson.Get(textOf(ask(call(1, "look", marshal(`{"steps":[{"op":"noted"}]}`)))), "ok").Raw, "true")
		equal(t, "a request at the limit", textOf(ask(padded(1, pipeline.MaxRequest))), "1")
	})
}

func TestIDsAreEchoed(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, _ *toy, ask func(string) gjson.Result) {
		for _, id := range []string{`0`, `-1`, `9007199254740993`, `123456789012345678901234567890`, `"7"`, `""`, `"é\""`} {
			for _, request := range []string{rpc(id, "ping", "{}"), rpc(id, "nope", "{}"), call(id, "noted", "{}"), call(id, "nope", "{}")} {
				equal(t, request, ask(request).Get("id").Raw, id)
			}
		}
	})
}

func TestToolErrors(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, _ *toy, ask func(string) gjson.Result) {
		for _, c := range []struct{ name, arguments, want string }{
			{"fail", `{}`, `"code":"no_value"`},
			{"edit", `{"steps":[{"op":"save"}]}`, "start with --edit"},
			{"save", `{}`, "start with --edit"},
			{"echo", `{"valeu":1}`, `"code":"invalid"`},
			{"look", `null`, `"code":"invalid"`},
			{"echo", `{"value":` + nested(rawjson.MaxNesting) + `}`, `"code":"limit"`},
			{"echo", "{\"value\":\"\xff\"}", "not UTF-8"},
		} {
			response := ask(call(1, c.name, c.arguments))
			equal(t, c.name+" isError", response.Get("result.isError").Bool(), true)
			contains(t, textOf(response), c.want)
		}
	})
}

func TestAPlainCallIsAnsweredAsMCPGoWould(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, _ *toy, ask func(string) gjson.Result) {
		for _, params := range []string{`"name":"noted"`, `"name":"fail","arguments":{}`, `"name":"lok"`, `"arguments":{}`,
			`"name":"echo","arguments":{"value":"<é>"},"_meta":{"progressToken":1}`} {
			plain, other := ask(rpc(1, "tools/call", "{"+params+"}")), ask(rpc(1, "tools/call", "{"+params+`,"unheard":1}`))
			equal(t, params, plain.Raw, other.Raw)
		}
	})
}

func TestProtocolErrors(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, y *toy, ask func(string) gjson.Result) {
		y.prompt.Store(nil) // so that its source panics
		for _, c := range []struct {
			request, id string
			code        int64
			want        string
		}{
			{`hello`, "", mcp.PARSE_ERROR, "not JSON"},
			{`{"jsonrpc":"2.0","id":4,"method":"ping"`, "4", mcp.PARSE_ERROR, "not JSON"},
			{`{"id":"4`, "", mcp.PARSE_ERROR, "not JSON"},
			{call(4, "bump", `{,}`), "4", mcp.PARSE_ERROR, "not JSON"},
			{"[" + call(4, "bump", "{}") + "]", "", mcp.INVALID_REQUEST, "one by one"},
			{call("null", "bump", "{}"), "", mcp.INVALID_REQUEST, "id"},
			{call("{}", "bump", "{}"), "", mcp.INVALID_REQUEST, "id"},
			{`{"id":4,"method":"tools/call","params":{"name":"bump"}}`, "4", mcp.INVALID_REQUEST, "version"},
			{call(4, "bump", `{},"arguments":{}`), "4", mcp.INVALID_REQUEST, "arguments"},
			{rpc(4, "nope", "{}"), "4", mcp.METHOD_NOT_FOUND, "nope"},
			{rpc(4, "resources/subscribe", `{"uri":"toy://roots"}`), "4", mcp.METHOD_NOT_FOUND, "subscribe"},
			{call(4, "lok", "{}"), "4", mcp.INVALID_PARAMS, `did you mean \"look\"`},
			{call(4, relay, "{}"), "4", mcp.INVALID_PARAMS, "there is no tool"},
			{rpc(4, "tools/call", `{"name":5}`), "4", mcp.INVALID_PARAMS, "name must be text, not a number"},
			{rpc(4, "tools/call", `["bump"]`), "4", mcp.INVALID_PARAMS, "params must be an object, not a list"},
			{initialize("true"), "0", mcp.INVALID_PARAMS, "capabilities must be an object"},
			{rpc(4, "resources/read", `{"uri":"toy://nope"}`), "4", mcp.RESOURCE_NOT_FOUND, `"code":"not_found"`},
			{rpc(4, "resources/read", `{"uri":"toy://down"}`), "4", mcp.INTERNAL_ERROR, `"code":"unreachable"`},
			{rpc(4, "prompts/get", `{"name":"start"}`), "4", mcp.INTERNAL_ERROR, "a bug of its own"},
			{rpc(4, "ping", `{"a":`+nested(rawjson.MaxNesting)+`}`), "4", mcp.INVALID_REQUEST, `"code":"limit"`},
			{call(4, "echo", `{"value":`+nested(1_000_000)+`}`), "4", mcp.INVALID_REQUEST, "limit of 128"},
			{strings.Repeat("[", 3<<20), "", mcp.INVALID_REQUEST, "limit of 128"},
			{padded(4, pipeline.MaxRequest+1), "4", mcp.INVALID_REQUEST, "limit of 4 MiB"},
		} {
			response, what := ask(c.request), c.request[:min(80, len(c.request))]
			equal(t, what+": id", response.Get("id").Raw, c.id)
			equal(t, what+": code", response.Get("error.code").Int(), c.code)
			contains(t, response.Get("error").Raw, c.want)
			for _, leak := range []string{"Go struct", "Go value", "mcp."} {
				equal(t, response.Raw+" naming "+leak, strings.Contains(response.Raw, leak), false)
			}
		}
		equal(t, "the writes", y.writes.Load(), 0)
		equal(t, "a call after all that", textOf(ask(call(5, "bump", "{}"))), "1")
	})
}

func FuzzParseMessage(f *testing.F) {
	for _, seed := range []string{call(1, "echo", `{"value":[1,"}"]}`), rpc(`"a"`, "tools/call", `"{\"arguments\":1}"`),
		call(1, "look", "12"), cancellation(1), initialize("{}"), `{"id":"`, `[]`, ``} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		data = trim(data)
		m, err := parseMessage(data)
		if !json.Valid([]byte(errTooDeep.reply(m.replyID()))) {
			t.Fatalf("the id is %s", m.replyID())
		}
		if err != nil {
			return
		}
		if !json.Valid([]byte(m.envelope)) {
			t.Fatalf("the envelope is %s", m.envelope)
		}
		if m.arguments == "" {
			equal(t, "the envelope", m.envelope, string(data))
			return
		}
		at := scanMessage([]byte(m.envelope)).params.Get("arguments").Index
		equal(t, "the message put together", m.envelope[:at]+m.arguments+m.envelope[at+len("null"):], string(data))
	})
}
