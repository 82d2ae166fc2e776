package mcpserve

import (
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
	"aimpipe/pipeline"
)

// rpcError is a JSON-RPC error. Its data is the error object that a tool's answer would hold.
type rpcError struct {
	Code    int          `json:"code"`
	Message string       `json:"message"`
	Data    *fault.Error `json:"data"`
}

var (
	errTooLarge = newRPCError(mcp.INVALID_REQUEST, fault.New(fault.CodeLimit,
		"the request is over the limit of %d MiB", pipeline.MaxRequest>>20).WithHint("split it"))
	errTooDeep = newRPCError(mcp.INVALID_REQUEST, fault.New(fault.CodeLimit,
		"the JSON is nested deeper than the limit of %d", rawjson.MaxNesting).WithHint("flatten it"))
	errNotOne   = newRPCError(mcp.INVALID_REQUEST, fault.Invalid("a message is one JSON object").WithHint("send the parts of a batch one by one"))
	errBadID    = newRPCError(mcp.INVALID_REQUEST, fault.Invalid("the id must be text or a number").WithHint("a notification has none"))
	errNoMethod = newRPCError(mcp.INVALID_REQUEST, fault.Invalid("the message is not a request").WithHint("give it a method, and no result"))
)

func newRPCError(code int, cause *fault.Error) *rpcError {
	return &rpcError{Code: code, Message: cause.Full(), Data: cause} // hosts show the message alone, so it has the hint too
}

func (e *rpcError) Error() string { return e.Message }

// JSONRPCError implements [server.JSONRPCErrorProvider].
func (e *rpcError) JSONRPCError() mcp.JSONRPCError {
	return mcp.JSONRPCError{Error: mcp.NewJSONRPCErrorDetails(e.Code, e.Message, e.Data)}
}

// handlerError is an error that mcp-go sends with its code.
func handlerError(code int, cause *fault.Error) error {
	return server.NewHandlerError(newRPCError(code, cause))
}

// unknown refuses the name of a tool or prompt that there is not.
func unknown(kind, name string, known []string) error {
	return handlerError(mcp.INVALID_PARAMS, fault.New(fault.CodeNotFound, "there is no %s %q", kind, fault.Preview(name)).
		WithHint("%s", fault.Suggest(name, known, kind+"s")))
}

// reply words a response whose member is "result" or "error". An unknown id is left out, as MCP's
// schema has no null there.
func reply(id, member, value string) string {
	if id != "" {
		id = `"id":` + id + ","
	}
	return `{"jsonrpc":"2.0",` + id + `"` + member + `":` + value + "}\n"
}

func (e *rpcError) reply(id string) string { return reply(id, "error", marshal(e)) }

// marshal encodes a value of our own or of mcp-go's, which holds nothing that JSON cannot.
func marshal(v any) string {
	text, _ := rawjson.Marshal(v)
	return text
}
