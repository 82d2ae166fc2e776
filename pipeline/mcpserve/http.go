package mcpserve

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"aimpipe/pipeline"
)

// HTTPOptions say who may use a server over HTTP.
type HTTPOptions struct {
	// Token, if set, is the bearer token that every request to /mcp must carry.
	Token string
	// Open lets the server listen off loopback with no token.
	Open bool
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
		server.WithSessionIdleTTL(s.times.session), server.WithDisableStreaming(true),
		// Its log would hold session ids, and each client that hangs up.
		server.WithStreamableHTTPLogger(slog.New(slog.DiscardHandler)))
	defer streamable.Shutdown(context.Background()) //nolint:errcheck // it only ends the sessions

	calls, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	post := &poster{streamable: streamable, stopping: calls,
		accepted: make(chan struct{}, maxAccepted), large: make(chan struct{}, maxLarge)}
	gate := newGate(options.Token)
	mux := http.NewServeMux()
	mux.Handle("POST /mcp", gate.guard(post))
	// There is no stream to GET, as the server sends nothing of its own accord; mcp-go says so.
	mux.Handle("GET /mcp", gate.guard(streamable))
	mux.Handle("DELETE /mcp", gate.guard(streamable))
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	web := &http.Server{
		Handler:           mux,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       s.times.stall,
		WriteTimeout:      s.times.call + s.times.stall,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    largeSize,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	defer web.Close()
	served := make(chan error, 1)
	go func() { served <- web.Serve(l) }()
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	defer time.AfterFunc(s.times.grace, cancel).Stop()
	ending, stop := context.WithTimeout(context.Background(), s.times.grace+s.times.lastWord)
	defer stop()
	if err := web.Shutdown(ending); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil
}

// poster applies the limits to a posted message before mcp-go sees it.
type poster struct {
	streamable      http.Handler
	stopping        context.Context
	accepted, large chan struct{}
}

var errCrowded = newRPCError(mcp.INTERNAL_ERROR, pipeline.Errorf(pipeline.Limit,
	"the server is at its limit of %d requests at once, or of %d over %d KiB", maxAccepted, maxLarge, largeSize>>10).
	WithHint("nothing was run; try again shortly"))

func (p *poster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A slot is taken only once there is something to hold, so a slow sender keeps nobody out.
	var body bytes.Buffer
	_, err := io.CopyN(&body, r.Body, largeSize+1)
	if large := err == nil; large && r.ContentLength <= pipeline.MaxRequest {
		if !tryAcquire(p.large) {
			refuse(w, http.StatusServiceUnavailable, skim(trim(body.Bytes())), errCrowded)
			return
		}
		defer func() { <-p.large }()
		_, err = io.CopyN(&body, r.Body, pipeline.MaxRequest-largeSize)
	}
	data := trim(body.Bytes())
	if err == nil {
		refuseLongBody(w, r, skim(data))
		return
	}
	if !errors.Is(err, io.EOF) {
		refuse(w, http.StatusBadRequest, message{}, newRPCError(mcp.PARSE_ERROR,
			pipeline.Errorf(pipeline.Invalid, "the request's body did not arrive whole")))
		return
	}
	m, invalid := parseMessage(data)
	if invalid != nil {
		refuse(w, http.StatusBadRequest, m, invalid)
		return
	}
	if needsRegistry(m.method) {
		if !tryAcquire(p.accepted) {
			refuse(w, http.StatusServiceUnavailable, m, errCrowded)
			return
		}
		defer func() { <-p.accepted }()
	}
	p.pass(w, r, m)
}

func (p *poster) pass(w http.ResponseWriter, r *http.Request, m message) {
	// Stopping ends the call but not the HTTP request, so that the answer is still sent.
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(p.stopping, cancel)()
	passed := r.WithContext((&request{message: m, ctx: ctx}).attachTo(r.Context()))
	passed.Body, passed.ContentLength = io.NopCloser(strings.NewReader(m.envelope)), int64(len(m.envelope))
	w.Header().Set("X-Accel-Buffering", "no")
	p.streamable.ServeHTTP(w, passed)
}

// refuseLongBody answers at once, and then drops more of the body: a client that reads only when
// it has sent everything would otherwise see a reset, not the reason.
func refuseLongBody(w http.ResponseWriter, r *http.Request, m message) {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex() // without it the client is only cut off sooner
	w.Header().Set("Connection", "close")
	refuse(w, http.StatusRequestEntityTooLarge, m, errTooLarge)
	if control.Flush() == nil {
		_, _ = io.CopyN(io.Discard, r.Body, 16*pipeline.MaxRequest)
	}
}

func refuse(w http.ResponseWriter, status int, m message, err *rpcError) {
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", "application/json")
	body := err.reply(m.replyID())
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	fmt.Fprint(w, body)
}
