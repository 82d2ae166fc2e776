package mcpserve

import (
	"context"
	"log/slog"
	"runtime/debug"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/pipeline"
)

// request is what a transport hands to the handlers past mcp-go, in the context.
type request struct {
	message message
	// ctx ends when the client gives up or the server stops.
	ctx context.Context
	// One of stdio and http is the client.
	stdio *stdio
	http  *httpClient
	// held is the memory that a large request on stdio takes.
	held memory.Account
	// target is the tool, resource or prompt that was asked for.
	target string
	// needsRoots is set once the call has been ended for the client to send it again with its roots.
	needsRoots bool
}

type requestKey struct{}

func (r *request) attachTo(ctx context.Context) context.Context {
	return context.WithValue(ctx, requestKey{}, r)
}

func requestOf(ctx context.Context) *request { return ctx.Value(requestKey{}).(*request) }

// sendToRelay sends a request for any name to the relay.
func sendToRelay(ctx context.Context, name *string) {
	requestOf(ctx).target = *name
	*name = relay
}

// needsRegistry reports whether a method runs the registry's code, and so may take time.
func needsRegistry(method mcp.MCPMethod) bool {
	switch method {
	case mcp.MethodToolsCall, mcp.MethodResourcesList, mcp.MethodResourcesRead, mcp.MethodPromptsList, mcp.MethodPromptsGet:
		return true
	}
	return false
}

// stdioCaller is the id of the one client on stdio. No HTTP session is named so.
const stdioCaller = "stdio"

var (
	errBusy = newRPCError(mcp.INTERNAL_ERROR, fault.New(fault.CodeLimit,
		"the server is at its limit of %d calls at once", maxRunning).WithHint("nothing was run; try again shortly"))
	errOverShare = newRPCError(mcp.INTERNAL_ERROR, fault.New(fault.CodeLimit,
		"this caller is at its share of the server's calls").WithHint("nothing was run; wait for your other calls to end"))
	errPanic = newRPCError(mcp.INTERNAL_ERROR, fault.New(fault.CodeInternal,
		"the request failed on a bug in the server; its log has the details"))
)

// reserveRequest counts a large request of that size, or of the largest if it is not known yet.
func reserveRequest(held *memory.Account, size int) *rpcError {
	const copies = 2 // as it came, and as it is decoded
	if size < 0 {
		size = pipeline.MaxRequest
	}
	if held.Reserve(copies*size) != nil {
		return newRPCError(mcp.INTERNAL_ERROR, memory.Full())
	}
	return nil
}

// runCall runs do as one call: in its turn, for a limited time, and with the client as its caller.
// handled is the context that mcp-go gave to the handler.
func (s *Server) runCall(handled context.Context, do func(context.Context, pipeline.Caller)) (err error) {
	r := requestOf(handled)
	ctx, cancel := context.WithTimeout(r.ctx, callTime)
	defer cancel()
	caller := pipeline.Caller{Remote: true, ID: stdioCaller, Client: r.clientName(handled)}
	if r.http != nil {
		stop := r.http.tieToCall(handled, &caller, cancel)
		defer stop()
		if !r.http.running.take(ctx, r.http.sender) {
			return server.NewHandlerError(errOverShare)
		}
		defer r.http.running.release(r.http.sender)
	}
	if !acquire(ctx, s.running) {
		return server.NewHandlerError(errBusy)
	}
	defer func() {
		<-s.running
		if cause := recover(); cause != nil {
			slog.Error("a request panicked", "method", r.message.method, "cause", cause, "stack", string(debug.Stack()))
			err = server.NewHandlerError(errPanic)
		}
	}()
	if token := r.message.params.Get("_meta.progressToken"); isToken(token) {
		p := newProgress(token, func(params map[string]any) { s.notifyProgress(handled, params) })
		defer p.stop()
		caller.Progress = p.report
	}
	if r.stdio != nil {
		caller.Roots = r.rootsSource(handled, cancel)
	}
	do(ctx, caller)
	return nil
}
