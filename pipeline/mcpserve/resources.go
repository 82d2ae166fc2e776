package mcpserve

import (
	"context"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"aimpipe/internal/fault"
	"aimpipe/pipeline"
)

func (s *Server) offerResources(hooks *server.Hooks) {
	server.WithResourceCapabilities(false, false)(s.protocol)
	s.protocol.AddResource(mcp.NewResource(relay, relay), s.readResource)
	hooks.AddBeforeReadResource(func(ctx context.Context, _ any, r *mcp.ReadResourceRequest) { sendToRelay(ctx, &r.Params.URI) })
	hooks.AddAfterReadResource(func(ctx context.Context, _ any, _ *mcp.ReadResourceRequest, result *mcp.ReadResourceResult) {
		if requestOf(ctx).needsRoots {
			*result = *askForRoots().ResourceResult()
		}
	})
	hooks.AddAfterListResources(func(ctx context.Context, _ any, _ *mcp.ListResourcesRequest, result *mcp.ListResourcesResult) {
		result.Resources = s.listResources(ctx)
	})
	hooks.AddAfterListResourceTemplates(func(_ context.Context, _ any, _ *mcp.ListResourceTemplatesRequest, result *mcp.ListResourceTemplatesResult) {
		for _, r := range s.registry.Resources() {
			if r.IsTemplate() {
				result.ResourceTemplates = append(result.ResourceTemplates, mcp.NewResourceTemplate(r.URI, r.Name,
					mcp.WithTemplateDescription(r.Description), mcp.WithTemplateMIMEType(r.MIME)))
			}
		}
	})
}

func (s *Server) listResources(handled context.Context) []mcp.Resource {
	resources := slices.DeleteFunc(s.registry.Resources(), pipeline.Resource.IsTemplate)
	// A hook cannot fail, and the fixed resources are worth listing alone.
	_ = s.runCall(handled, func(ctx context.Context, caller pipeline.Caller) {
		resources = append(resources, s.registry.FindResources(ctx, caller)...)
	})
	listed := []mcp.Resource{}
	for _, r := range resources {
		listed = append(listed, mcp.Resource{URI: r.URI, Name: r.Name, Description: r.Description, MIMEType: r.MIME})
	}
	return listed
}

func (s *Server) readResource(handled context.Context, _ mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
	r := requestOf(handled)
	var parts []pipeline.Content
	var failure *fault.Error
	err := s.runCall(handled, func(ctx context.Context, caller pipeline.Caller) {
		parts, failure = s.registry.ReadResource(ctx, caller, r.target)
	})
	if err != nil || r.needsRoots {
		return nil, err
	}
	if failure != nil {
		return nil, handlerError(resourceErrorCode(handled, failure.Code), failure)
	}
	var contents []mcp.ResourceContents
	for _, part := range parts {
		contents = append(contents, mcp.TextResourceContents{URI: r.target, MIMEType: part.MIME, Text: part.Text})
	}
	return contents, nil
}

func resourceErrorCode(handled context.Context, code fault.Code) int {
	switch {
	case code == fault.CodeNotFound && !server.IsModernRequest(handled):
		return mcp.RESOURCE_NOT_FOUND
	case code == fault.CodeNotFound, code == fault.CodeInvalid, code == fault.CodeNotAllowed:
		return mcp.INVALID_PARAMS
	}
	return mcp.INTERNAL_ERROR
}
