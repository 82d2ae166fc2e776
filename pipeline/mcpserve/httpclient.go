package mcpserve

import (
	"context"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"aimpipe/pipeline"
)

// httpClient is the sender of one request over HTTP.
type httpClient struct {
	sender
	running    *shares         // counts its calls
	connection context.Context // ends when it hangs up
	// dropResponse keeps mcp-go from sending the response.
	dropResponse func()
}

// tieToCall ties a call to what the client does while it runs, and returns the function that ends the tie.
// handled is the context that mcp-go gave to the handler.
func (c *httpClient) tieToCall(handled context.Context, caller *pipeline.Caller, cancel func()) (stop func()) {
	caller.ID = server.ClientSessionFromContext(handled).SessionID()
	if server.IsModernRequest(handled) || requestOf(handled).message.method != mcp.MethodToolsCall {
		// From 2026-07-28 on, hanging up is how a client cancels.
		untie := context.AfterFunc(c.connection, cancel)
		return func() { untie() }
	}
	// Before that it is only an accident of the network, and a list must not stop between two writes for it.
	caller.Connection = c.connection
	if caller.ID == "" {
		// Without a session nobody can tell whose request a cancellation names, so anyone could cancel anyone's.
		return func() {}
	}
	untie := context.AfterFunc(handled, cancel) // mcp-go ends it on notifications/cancelled
	return func() {
		untie()
		if handled.Err() != nil {
			c.dropResponse()
		}
	}
}
