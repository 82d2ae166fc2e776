// This MCP server links aimpipe's five main libraries and has no work to do. The benchmarks
// take it for the least that a Go server costs.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/BurntSushi/toml"
	"github.com/expr-lang/expr"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/tidwall/gjson"
	"go.bug.st/serial"
)

func main() {
	s := server.NewMCPServer("empty", "1")
	s.AddTool(mcp.NewTool("link"), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultText(fmt.Sprint([]any{toml.Decode, expr.Eval, gjson.Get, serial.Open})), nil
	})
	if err := server.ServeStdio(s); err != nil {
		os.Exit(1)
	}
}
