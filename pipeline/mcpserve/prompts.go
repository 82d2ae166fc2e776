package mcpserve

import (
	"context"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"aimpipe/internal/fault"
	"aimpipe/pipeline"
)

func (s *Server) offerPrompts(hooks *server.Hooks) {
	server.WithPromptCapabilities(false)(s.protocol)
	s.protocol.AddPrompt(mcp.NewPrompt(relay), s.getPrompt)
	hooks.AddBeforeGetPrompt(func(ctx context.Context, _ any, r *mcp.GetPromptRequest) { sendToRelay(ctx, &r.Params.Name) })
	hooks.AddAfterListPrompts(func(ctx context.Context, _ any, _ *mcp.ListPromptsRequest, result *mcp.ListPromptsResult) {
		prompts, _ := s.prompts(ctx) // a hook cannot fail
		result.Prompts = []mcp.Prompt{}
		for _, p := range prompts {
			result.Prompts = append(result.Prompts, mcp.Prompt{Name: p.Name, Description: p.Description})
		}
	})
}

func (s *Server) prompts(handled context.Context) (prompts []pipeline.Prompt, err error) {
	var failure *fault.Error
	err = s.runCall(handled, func(ctx context.Context, caller pipeline.Caller) { prompts, failure = s.registry.Prompts(ctx, caller) })
	if failure != nil {
		return nil, handlerError(mcp.INTERNAL_ERROR, failure)
	}
	return prompts, err
}

func (s *Server) getPrompt(handled context.Context, _ mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
	prompts, err := s.prompts(handled)
	if err != nil {
		return nil, err
	}
	name := requestOf(handled).target
	var names []string
	for _, p := range prompts {
		if p.Name == name {
			text := mcp.NewPromptMessage(mcp.RoleUser, mcp.NewTextContent(p.Text))
			return mcp.NewGetPromptResult(p.Description, []mcp.PromptMessage{text}), nil
		}
		names = append(names, p.Name)
	}
	return nil, unknown("prompt", name, names)
}
