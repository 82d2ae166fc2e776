package mcpserve

import (
	"context"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/tidwall/gjson"
)

// rootsInput names the input request for roots, and the client's response to it.
const rootsInput = "roots"

func askForRoots() *server.InputRequestBuilder {
	return server.NewInputRequestBuilder("").Roots(rootsInput)
}

// rootsSource returns the way to get the roots of a client on stdio, or nil if there is none.
// From 2026-07-28 on a server sends no requests: it ends the call with abort, and the client sends
// it again with its roots.
func (r *request) rootsSource(handled context.Context, abort func()) func(context.Context) []string {
	info := server.RequestProtocolInfoFromContext(handled)
	switch {
	case info == nil || !info.Modern:
		return r.stdio.roots.get
	case info.ClientCapabilities.Roots == nil:
		return nil
	case r.message.method != mcp.MethodToolsCall && r.message.method != mcp.MethodResourcesRead:
		// A list cannot ask for input, and prompts/get must find what prompts/list showed.
		return nil
	}
	return func(context.Context) []string {
		responses := r.message.params.Get("inputResponses")
		if !responses.Exists() {
			r.needsRoots = true
			abort()
		}
		return rootPaths(responses.Get(rootsInput))
	}
}

// rootPaths returns the local folders in the result of roots/list.
func rootPaths(result gjson.Result) []string {
	var paths []string
	for _, uri := range result.Get("roots.#.uri").Array() {
		u, err := url.Parse(uri.Str)
		if err != nil || u.Scheme != "file" {
			continue
		}
		path := u.Path
		if u.Host != "" && u.Host != "localhost" {
			path = "//" + u.Host + path
			if filepath.VolumeName(path) == "" {
				continue // only Windows reaches another machine by a path
			}
		} else if drive := strings.TrimPrefix(path, "/"); filepath.VolumeName(drive) != "" {
			path = drive
		}
		if filepath.IsAbs(path) {
			paths = append(paths, filepath.Clean(path))
		}
	}
	return paths
}

// rootsAsker asks a client that opened with initialize for its roots. It asks for each call, as
// not every client tells of a change, but has one question open at a time: a client that never
// answers costs one wait and no more.
type rootsAsker struct {
	send func(line string)

	mu       sync.Mutex
	declared bool
	asked    int
	open     *question
	known    []string // the last answer, which stands until there is another
}

type question struct {
	id       string
	deadline time.Time
	answered chan struct{}
}

func (a *rootsAsker) declare(declared bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.declared = declared
}

func (a *rootsAsker) get(ctx context.Context) []string {
	if q := a.ask(); q != nil {
		ctx, cancel := context.WithDeadline(ctx, q.deadline)
		defer cancel()
		select {
		case <-q.answered:
		case <-ctx.Done():
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.known
}

func (a *rootsAsker) ask() *question {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.declared && a.open == nil {
		a.asked++
		a.open = &question{id: strconv.Itoa(a.asked), deadline: time.Now().Add(rootsTime), answered: make(chan struct{})}
		go a.send(`{"jsonrpc":"2.0","id":` + a.open.id + `,"method":"` + string(mcp.MethodListRoots) + "\"}\n")
	}
	return a.open
}

// takeResponse takes a client's response.
func (a *rootsAsker) takeResponse(m message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.open == nil || m.id.String() != a.open.id {
		return
	}
	if m.result.Exists() {
		a.known = rootPaths(m.result)
	}
	close(a.open.answered)
	a.open = nil
}
