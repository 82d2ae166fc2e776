package mcpserve

import (
	"context"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"aimpipe/internal/rawjson"
)

// clientName returns what the client calls itself: in the request from 2026-07-28 on, and before that when it initialized.
// handled is the context that mcp-go gave to the handler.
func (r *request) clientName(handled context.Context) string {
	if info := rawjson.Member(r.message.params.Get("_meta"), mcp.MetaKeyClientInfo); info.Exists() {
		return shortName(info.Get("name").Str)
	}
	if r.stdio != nil {
		name, _ := r.stdio.clientName.Load().(string)
		return name
	}
	if session, ok := server.ClientSessionFromContext(handled).(server.SessionWithClientInfo); ok {
		return session.GetClientInfo().Name
	}
	return ""
}

// shortName returns a copy of a name's start, so that keeping it does not keep a large request.
func shortName(name string) string {
	const longest = 100
	return strings.Clone(strings.ToValidUTF8(name[:min(len(name), longest)], ""))
}
