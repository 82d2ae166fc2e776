package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync"

	"aimpipe/cmd/cli/internal/render"
	"aimpipe/internal/fault"
	"aimpipe/ops"
	"aimpipe/pipeline/mcpserve"
)

var serveCommand = command{summary: "serve MCP on stdio, or with --http on a port", flags: []string{"http", "record", "keep"}, run: process.serve, gcPercent: 50}

const tokenHint = "set AIMPIPE_HTTP_TOKEN to a secret, and have the client send the header Authorization: Bearer SECRET"

func (p process) serve(s *settings) int {
	// A port on loopback can be reached through any proxy or tunnel that its user runs, whatever the modes of
	// AimDB's socket and of the project's files say. So without a token nothing may be changed through one.
	if s.http != "" && s.httpToken == "" && !s.Public {
		if s.AllowWrites {
			return p.fail(exitInvalid, fault.Invalid("--http with --allow-writes needs a token").WithHint(tokenHint))
		}
		s.NoEdits = "over HTTP a change needs a token: " + tokenHint
	}
	return p.withCatalog(s, func(ctx context.Context, catalog *ops.Catalog) int { return p.serveCatalog(ctx, s, catalog) })
}

func (p process) serveCatalog(ctx context.Context, s *settings, catalog *ops.Catalog) int {
	if s.recorded != nil {
		recordCtx, stop := context.WithCancel(ctx)
		var recording sync.WaitGroup
		recording.Go(func() { s.recordBeside(recordCtx, catalog) })
		defer recording.Wait()
		defer stop()
	}
	server := mcpserve.New(catalog.Registry, mcpserve.Options{Name: "aimpipe", Version: p.version(), Listing: mcpserve.Listing(s.tools)})
	s.mayBeWriting.Store(s.AllowWrites)
	defer s.mayBeWriting.Store(false)
	if s.http != "" {
		return p.serveHTTP(ctx, server, s, catalog)
	}
	if render.IsTerminal(p.stdin) {
		fmt.Fprintln(p.stderr, "aimpipe is waiting for an MCP client on stdin; aimpipe --help shows its other uses")
	}
	if err := server.ServeStdio(ctx, p.stdin, p.stdout); err != nil && !errors.Is(err, context.Canceled) {
		return p.fail(exitFailed, err)
	}
	return exitOK
}

// listenHTTP opens the port of --http. If it cannot, it reports why, and returns nil and the exit code.
func (p process) listenHTTP(s *settings) (net.Listener, int) {
	address, err := net.ResolveTCPAddr("tcp", s.http)
	if err != nil {
		return nil, p.fail(exitInvalid, usageError("--http cannot be %q: %v", s.http, err).WithHint("write HOST:PORT, such as 127.0.0.1:8080"))
	}
	if !address.IP.IsLoopback() && s.httpToken == "" && !s.Public {
		return nil, p.fail(exitInvalid, usageError("--http %s would let anyone on the network in", s.http).
			WithHint("set AIMPIPE_HTTP_TOKEN, or listen on 127.0.0.1; a server for anonymous callers takes --public"))
	}
	// Only Linux tells which user has connected, so that the others can be turned away.
	if runtime.GOOS != "linux" && s.httpToken == "" && !s.Public {
		return nil, p.fail(exitInvalid, usageError("--http would let every user of this machine in").WithHint(tokenHint))
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, p.fail(exitFailed, usageError("%v", err).WithHint("choose another port, or stop the program that holds it"))
	}
	return listener, exitOK
}

func (p process) serveHTTP(ctx context.Context, server *mcpserve.Server, s *settings, catalog *ops.Catalog) int {
	listener, code := p.listenHTTP(s)
	if listener == nil {
		return code
	}
	fmt.Fprintf(p.stderr, "aimpipe serves MCP at http://%s/mcp\n", listener.Addr())
	if s.NoEdits != "" {
		fmt.Fprintln(p.stderr, "AIMPIPE_HTTP_TOKEN is not set, so only this user is served, and the tool design is withheld")
	}
	options := mcpserve.HTTPOptions{Token: s.httpToken, Open: s.Public}
	if !s.Public {
		options.Metrics = s.newScrapeHandler(ctx, catalog)
	}
	if err := server.Serve(ctx, listener, options); err != nil {
		return p.fail(exitFailed, err)
	}
	return exitOK
}
