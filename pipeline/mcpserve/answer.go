package mcpserve

import (
	"context"
	"errors"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"aimpipe/internal/rawjson"
)

// answer has mcp-go handle a request from stdio, and returns the lines to send, with the id as it came.
func (c *stdio) answer(r *request) string {
	ctx := r.attachTo(r.ctx)
	if r.message.isPlainCall() {
		return c.answerPlainCall(ctx, r)
	}
	var session listenSession
	if r.message.method == mcp.MethodSubscriptionsListen {
		session = make(listenSession, 1)
		ctx = c.server.protocol.WithContext(ctx, session)
	}
	switch response := c.server.protocol.HandleMessage(ctx, []byte(r.message.envelope)).(type) {
	case mcp.JSONRPCError:
		return reply(r.message.replyID(), "error", marshal(response.Error))
	case mcp.JSONRPCResponse:
		result := marshalResult(response.Result)
		if r.message.method == mcp.MethodToolsList {
			// mcp-go would sort the members and escape <, > and &.
			result = rawjson.With(gjson.Parse(result), "tools", c.server.ToolsJSON())
		}
		return session.acknowledgement() + reply(r.message.replyID(), "result", result)
	}
	return errNoMethod.reply(r.message.replyID())
}

// answerPlainCall answers a tool call without mcp-go, which has nothing to act on in such a call.
// Its decoding would make one get take a sixth longer (BenchmarkOneGet).
func (c *stdio) answerPlainCall(ctx context.Context, r *request) string {
	r.target = r.message.params.Get("name").Str
	result, err := c.server.callTool(ctx, mcp.CallToolRequest{})
	if failure, ok := errors.AsType[*rpcError](err); ok {
		return failure.reply(r.message.replyID())
	}
	return reply(r.message.replyID(), "result", marshalResult(result))
}

// marshalResult encodes a tool's result in one pass, where mcp-go would build a map and take three.
func marshalResult(result any) string {
	if r, ok := result.(*mcp.CallToolResult); ok && !r.NeedsInput() {
		result = struct {
			IsError    bool           `json:"isError,omitempty"`
			Content    []mcp.Content  `json:"content"`
			ResultType mcp.ResultType `json:"resultType,omitempty"`
			Meta       *mcp.Meta      `json:"_meta,omitempty"`
		}{r.IsError, r.Content, r.ResultType, r.Meta}
	}
	return marshal(result)
}

// listenSession is the session that mcp-go needs to acknowledge subscriptions/listen. Nothing can
// be subscribed to, so the request ends with that.
type listenSession chan mcp.JSONRPCNotification

func (listenSession) Initialize()                                           {}
func (listenSession) Initialized() bool                                     { return true }
func (listenSession) SessionID() string                                     { return "" }
func (s listenSession) NotificationChannel() chan<- mcp.JSONRPCNotification { return s }

func (s listenSession) acknowledgement() string {
	if len(s) == 0 {
		return ""
	}
	return marshal(<-s) + "\n"
}
