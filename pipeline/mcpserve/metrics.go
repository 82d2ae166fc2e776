package mcpserve

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// ServeMetrics serves /metrics alone, to the callers that [Server.Serve] would admit, until ctx ends.
// The token may be empty. It closes the listener.
func ServeMetrics(ctx context.Context, l net.Listener, token string, metrics http.Handler) error {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", newGate(HTTPOptions{Token: token}).guard(onlyLocalNames(metrics)))
	web := &http.Server{
		Handler:      mux,
		ConnContext:  withPeerUser,
		ReadTimeout:  stallTime,
		WriteTimeout: stallTime,
		IdleTimeout:  2 * time.Minute,
		ErrorLog:     slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	defer context.AfterFunc(ctx, func() { _ = web.Close() })()
	if err := web.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
