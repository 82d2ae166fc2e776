package mcpserve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/mark3labs/mcp-go/server"
)

// HTTPOptions say who may use a server over HTTP.
type HTTPOptions struct {
	// Token, if set, is the bearer token that every request to /mcp must carry. On Linux, a server
	// on a plain TCP listener that has none, and is not Open, serves only the user who runs it.
	Token string
	// Open lets the server listen off loopback with no token, and keeps each caller to a share of the calls.
	Open bool
	// Metrics, if set, serves /metrics to the same callers as /mcp.
	Metrics http.Handler
}

// Serve serves Streamable HTTP at /mcp, and /health, until ctx ends. Accepted calls then have 8 s
// to finish before they are cancelled. It refuses a listener off loopback unless the options give
// a token or leave it open. It closes the listener.
func (s *Server) Serve(ctx context.Context, l net.Listener, options HTTPOptions) error {
	if address, ok := l.Addr().(*net.TCPAddr); ok && !address.IP.IsLoopback() && options.Token == "" && !options.Open {
		l.Close()
		return fmt.Errorf("other machines can reach %s, so it needs a bearer token", address)
	}
	streamable := server.NewStreamableHTTPServer(s.protocol, server.WithSessionIdManager(&sessions{open: map[string]bool{}}),
		server.WithSessionIdleTTL(sessionTime), server.WithDisableStreaming(true),
		// Its log would hold session ids, and each client that hangs up.
		server.WithStreamableHTTPLogger(slog.New(slog.DiscardHandler)))
	defer streamable.Shutdown(context.Background()) //nolint:errcheck // it only ends the sessions

	calls, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	post := &postHandler{streamable: streamable, stopping: calls, running: newShares(maxRunning, options.Open),
		accepted: newSlots(maxAccepted, options.Open), acceptedLarge: newSlots(maxLarge, options.Open)}
	gate := newGate(options)
	mux := http.NewServeMux()
	mux.Handle("POST /mcp", gate.guard(post))
	// There is no stream to GET, as the server sends nothing of its own accord; mcp-go says so.
	mux.Handle("GET /mcp", gate.guard(streamable))
	mux.Handle("DELETE /mcp", gate.guard(streamable))
	if options.Metrics != nil {
		mux.Handle("GET /metrics", gate.guard(onlyLocalNames(options.Metrics)))
	}
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	web := newWebServer(mux)
	defer web.Close()
	served := make(chan error, 1)
	go func() { served <- web.Serve(l) }()
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	defer time.AfterFunc(finishTime, cancel).Stop()
	ending, stop := context.WithCancel(context.Background())
	defer stop()
	context.AfterFunc(calls, func() {
		awaitFree(ending, s.running, rollbackTime)
		time.AfterFunc(answerTime, stop)
	})
	if err := web.Shutdown(ending); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// ServeMetrics serves /metrics alone, to the callers that [Server.Serve] would admit, until ctx ends.
// The token may be empty. It closes the listener.
func ServeMetrics(ctx context.Context, l net.Listener, token string, metrics http.Handler) error {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", newGate(HTTPOptions{Token: token}).guard(onlyLocalNames(metrics)))
	web := newWebServer(mux)
	defer context.AfterFunc(ctx, func() { _ = web.Close() })()
	if err := web.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// newWebServer returns a server that no slow client can hold up for long.
func newWebServer(routes http.Handler) *http.Server {
	return &http.Server{
		Handler:           routes,
		ConnContext:       withPeerUser,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       stallTime,
		WriteTimeout:      callTime + stallTime,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    largeSize,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
}
