// Package mcpserve serves a [pipeline.Registry] over the Model Context Protocol.
package mcpserve

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"aimpipe/pipeline"
	"aimpipe/pipeline/rawjson"
)

// Listing is what tools/list shows.
type Listing string

// The listings. The zero value means Composite.
const (
	Composite Listing = "composite"
	Strict    Listing = "strict"
	Classic   Listing = "classic"
)

// Options configure a [Server].
type Options struct {
	Name, Version, Instructions string
	Listing                     Listing
}

// HTTPOptions say who may use a server over HTTP.
type HTTPOptions struct {
	Token string
	Open  bool
}

// Server serves one registry.
type Server struct {
	mcp   *server.MCPServer
	tools []mcp.Tool
}

// New returns a server for a registry to which everything has been added.
func New(r *pipeline.Registry, o Options) *Server {
	s := &Server{}
	s.mcp = server.NewMCPServer(o.Name, o.Version, server.WithInstructions(o.Instructions), server.WithToolCapabilities(false))
	call := func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		ctx, cancel := context.WithTimeout(ctx, 49*time.Second)
		defer cancel()
		answer := r.Run(ctx, pipeline.Request{Tool: request.Params.Name, Arguments: request.Params.RawArguments, Caller: pipeline.Caller{ID: "stdio", Remote: true}})
		result := mcp.NewToolResultText(answer.Text)
		result.IsError = answer.Failed
		return result, nil
	}
	for _, t := range r.Tools() {
		s.tools = append(s.tools, mcp.NewToolWithRawSchema(t.Name, t.Description, json.RawMessage(t.Schema)))
		s.mcp.AddTool(s.tools[len(s.tools)-1], call)
	}
	return s
}

// ToolsJSON returns the tools as tools/list sends them.
func (s *Server) ToolsJSON() string {
	text, _ := rawjson.Marshal(s.tools)
	return text
}

// ServeStdio serves one client until its input or ctx ends.
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	return server.NewStdioServer(s.mcp).Listen(ctx, in, out)
}

// Serve serves /mcp and /health until ctx ends.
func (s *Server) Serve(ctx context.Context, l net.Listener, o HTTPOptions) error {
	if a, ok := l.Addr().(*net.TCPAddr); ok && !a.IP.IsLoopback() && o.Token == "" && !o.Open {
		return errors.New("serving off loopback needs a token")
	}
	streamable := server.NewStreamableHTTPServer(s.mcp)
	mux := http.NewServeMux()
	mux.HandleFunc("/health", func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "ok\n") })
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if o.Token != "" && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+o.Token)) != 1 {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		streamable.ServeHTTP(w, r)
	})
	h := &http.Server{Handler: mux}
	defer context.AfterFunc(ctx, func() { h.Close() })()
	if err := h.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
