package mcpserve

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"aimpipe/pipeline"
)

// A classic call's result is bare, so its notes and the mark of a partial result are these members of
// its _meta. A second text block would break the clients that join the blocks before they parse them.
const (
	notesKey   = "aimpipe/notes"
	partialKey = "aimpipe/partial"
)

// tool is an entry of tools/list. It goes to the model with every turn, so it holds no more than it must.
type tool struct {
	Name        string             `json:"name"`
	Description string             `json:"description"`
	InputSchema json.RawMessage    `json:"inputSchema"`
	Annotations mcp.ToolAnnotation `json:"annotations,omitzero"`
}

// newTool sets the one hint that hosts ask for approval by. The defaults of the others are true.
func newTool(name, description, schema string, readOnly bool) tool {
	t := tool{Name: name, Description: description, InputSchema: json.RawMessage(schema)}
	if readOnly {
		t.Annotations.ReadOnlyHint = &readOnly
	} else {
		t.Annotations.DestructiveHint = new(true)
	}
	return t
}

func listTools(registry *pipeline.Registry, listing Listing) []tool {
	if listing == Classic {
		return listOps(registry)
	}
	tools := []tool{}
	for _, t := range registry.Tools() {
		schema := t.Schema
		if listing == Strict {
			schema = t.StrictSchema
		}
		tools = append(tools, newTool(t.Name, t.Description, schema, t.Effect == pipeline.Read))
	}
	return tools
}

func listOps(registry *pipeline.Registry) []tool {
	// Of the ops that every registry has, only describe is of use outside a list of steps.
	builtin := pipeline.NewRegistry(pipeline.Options{})
	tools := []tool{}
	for _, op := range registry.Ops() {
		if _, forLists := builtin.Has(op.Name); !forLists || op.Name == "describe" {
			tools = append(tools, newTool(op.Name, op.Summary, op.Params, op.ReadOnly))
		}
	}
	return tools
}

// ToolsJSON returns the member "tools" of the answer to tools/list: byte for byte as stdio sends
// it, and the same value as HTTP does.
func (s *Server) ToolsJSON() string { return marshal(s.tools()) }

func (s *Server) offerTools(hooks *server.Hooks) {
	s.protocol.AddTool(mcp.NewTool(relay), s.callTool)
	hooks.AddBeforeCallTool(func(ctx context.Context, _ any, r *mcp.CallToolRequest) { sendToRelay(ctx, &r.Params.Name) })
	hooks.AddAfterListTools(func(_ context.Context, _ any, _ *mcp.ListToolsRequest, result *mcp.ListToolsResult) {
		result.Tools = []mcp.Tool{}
		for _, t := range s.tools() {
			result.Tools = append(result.Tools,
				mcp.Tool{Name: t.Name, Description: t.Description, RawInputSchema: t.InputSchema, Annotations: t.Annotations})
		}
	})
}

func (s *Server) callTool(handled context.Context, _ mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	r := requestOf(handled)
	isTool, isOp := s.registry.Has(r.target)
	if !isTool && !isOp {
		var names []string
		for _, t := range s.tools() {
			names = append(names, t.Name)
		}
		return nil, unknown("tool", r.target, names)
	}
	var answer pipeline.Answer
	err := s.runCall(handled, func(ctx context.Context, caller pipeline.Caller) {
		if isTool {
			answer = s.registry.Run(ctx, pipeline.Request{Tool: r.target, Arguments: []byte(r.message.arguments), Caller: caller})
		} else {
			answer = s.registry.RunOp(ctx, caller, r.target, []byte(r.message.arguments))
		}
	})
	if err != nil {
		return nil, err
	}
	if r.needsRoots {
		return askForRoots().ToolResult(), nil
	}
	result := mcp.NewToolResultText(answer.Text)
	for _, attachment := range answer.Attachments {
		if strings.HasPrefix(attachment.MIME, "image/") {
			result.Content = append(result.Content, mcp.NewImageContent(base64.StdEncoding.EncodeToString(attachment.Data), attachment.MIME))
		}
	}
	result.IsError = answer.Failed
	if len(answer.Notes) > 0 {
		result.Meta = &mcp.Meta{AdditionalFields: map[string]any{notesKey: answer.Notes}}
		if answer.Partial {
			result.Meta.AdditionalFields[partialKey] = true
		}
	}
	return result, nil
}
