// Package opstest drives the catalogue through a real MCP client, for tests.
package opstest

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"aimpipe/internal/rig"
	"aimpipe/ops"
	"aimpipe/pipeline/mcpserve"
)

// Client is an MCP client of a catalogue that is served over pipes. It is closed when its test ends.
type Client struct {
	*client.Client
	Catalog *ops.Catalog
	t       testing.TB
}

// Connect serves a catalogue. Without a workspace or a demo in config, it gets an empty folder.
// Within rig.InMemory it reaches instances in memory.
func Connect(t testing.TB, config ops.Config) *Client {
	t.Helper()
	if config.Workspace == "" && !config.Demo {
		config.Workspace = t.TempDir()
	}
	if config.Dial == nil {
		config.Dial = rig.Dialer(t)
	}
	config.Listen = rig.Listener(t)
	catalog, err := ops.Open(config)
	if err != nil {
		t.Fatal(err)
	}
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan struct{})
	go func() {
		defer close(served)
		// A failure shows in the calls.
		_ = mcpserve.New(catalog.Registry, mcpserve.Options{Name: "aimpipe", Version: "test"}).ServeStdio(ctx, serverIn, serverOut)
	}()
	c := &Client{client.NewClient(transport.NewIO(clientIn, clientOut, io.NopCloser(strings.NewReader("")))), catalog, t}
	t.Cleanup(func() {
		_ = c.Close()
		cancel()
		_ = serverOut.Close()
		<-served
		catalog.Close()
	})
	if err := c.Start(ctx); err != nil {
		t.Fatal(err)
	}
	if _, err := c.Initialize(ctx, mcp.InitializeRequest{}); err != nil {
		t.Fatal(err)
	}
	return c
}

// Answer is the JSON in a call's one text block.
type Answer struct {
	gjson.Result
	IsError bool
	t       testing.TB
}

// Call calls a tool, or an op by its classic name, with arguments given as JSON.
func (c *Client) Call(tool, arguments string) Answer {
	c.t.Helper()
	if !json.Valid([]byte(arguments)) {
		c.t.Fatalf("the test's arguments are not JSON: %s", arguments)
	}
	result, err := c.CallTool(c.t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}})
	if err != nil {
		c.t.Fatalf("calling %s with %s: %v", tool, arguments, err)
	}
	text := mcp.GetTextFromContent(result.Content[0])
	if !json.Valid([]byte(text)) {
		c.t.Fatalf("the answer is not JSON: %s", text)
	}
	return Answer{gjson.Parse(text), result.IsError, c.t}
}

// Steps sends a JSON list of steps to a tool.
func (c *Client) Steps(tool, steps string) Answer {
	c.t.Helper()
	return c.Call(tool, `{"steps":`+steps+`}`)
}

// OK ends the test if the call failed in whole or in part.
func (a Answer) OK() Answer {
	a.t.Helper()
	if a.IsError || a.Get("ok").Type == gjson.False {
		a.t.Fatalf("the call failed: %.2000s", a.Raw)
	}
	return a
}

// Is checks the JSON text at a gjson path.
func (a Answer) Is(path, want string) Answer {
	a.t.Helper()
	if got := a.Get(path).Raw; got != want {
		a.t.Errorf("%s is %s, want %s\nin %.2000s", path, got, want, a.Raw)
	}
	return a
}

// Has checks that the text at a gjson path contains each of the parts.
func (a Answer) Has(path string, parts ...string) Answer {
	a.t.Helper()
	for _, part := range parts {
		if !strings.Contains(a.Get(path).String(), part) {
			a.t.Errorf("%s lacks %q\nin %.2000s", path, part, a.Raw)
		}
	}
	return a
}
