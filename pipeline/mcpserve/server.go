// Package mcpserve serves a [pipeline.Registry] over the Model Context Protocol, on stdio or
// Streamable HTTP, in every revision that mcp-go knows.
//
// mcp-go speaks the protocol: handshakes, revisions and the shapes of messages. What is on offer
// comes from the registry on each request, since a tool may be callable without being listed, and
// resources and prompts come and go.
package mcpserve

import (
	"context"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"aimpipe/pipeline"
)

// Listing is what tools/list shows. Tools and ops can be called whichever it is.
type Listing string

// The listings. The zero value means Composite.
const (
	Composite Listing = "composite" // the tools that take lists of steps
	Strict    Listing = "strict"    // the same, with params declared as a string that holds JSON
	Classic   Listing = "classic"   // one tool for each op
)

// Options configure a [Server].
type Options struct {
	// Name and Version are what a client learns of the server as it connects.
	Name, Version string
	Listing       Listing
}

const (
	// maxRunning is how many calls run at once; further ones wait their turn.
	maxRunning = 64
	// maxAccepted is how many requests a transport holds, running or waiting. Of these, maxLarge
	// may be over largeSize bytes, which bounds the memory that they take.
	maxAccepted = 256
	maxLarge    = 16
	largeSize   = 64 << 10
)

const (
	callTime     = 49 * time.Second // of one call; hosts give up at 60 s
	rootsTime    = 3 * time.Second  // for a client to name its roots
	finishTime   = 8 * time.Second  // for accepted calls to finish when no more can come
	rollbackTime = 30 * time.Second // for cancelled calls to put their writes back
	answerTime   = time.Second      // for cancelled calls to send their answers
	stallTime    = time.Minute      // for a client to take one message
	sessionTime  = time.Hour        // until an idle HTTP session ends
)

// Server serves one registry on one transport: to a client on stdio, or to any number over HTTP.
type Server struct {
	registry *pipeline.Registry
	protocol *server.MCPServer
	tools    func() []tool
	running  chan struct{} // holds a token for each call that runs
}

// relay is the only tool, resource and prompt that mcp-go knows. It would refuse a name that it
// does not list, so a hook notes the name that was asked for and puts this in its place.
const relay = "relay"

// New returns a server for a registry to which everything has been added. It does no I/O.
func New(registry *pipeline.Registry, options Options) *Server {
	hooks := &server.Hooks{}
	s := &Server{
		registry: registry,
		protocol: server.NewMCPServer(options.Name, options.Version, server.WithToolCapabilities(false), server.WithHooks(hooks)),
		tools:    sync.OnceValue(func() []tool { return listTools(registry, options.Listing) }),
		running:  make(chan struct{}, maxRunning),
	}
	hooks.AddBeforeInitialize(func(_ context.Context, _ any, r *mcp.InitializeRequest) {
		// An HTTP session would keep these, however large, and only the name is read there.
		r.Params.ClientInfo = mcp.Implementation{Name: shortName(r.Params.ClientInfo.Name)}
		r.Params.Capabilities = mcp.ClientCapabilities{}
	})
	s.offerTools(hooks)
	if len(registry.Resources()) > 0 {
		s.offerResources(hooks)
	}
	if registry.HasPrompts() {
		s.offerPrompts(hooks)
	}
	return s
}
