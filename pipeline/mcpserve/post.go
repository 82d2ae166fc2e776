package mcpserve

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"aimpipe/internal/fault"
	"aimpipe/internal/memory"
	"aimpipe/pipeline"
)

// postHandler applies the limits to a posted message before mcp-go sees it.
type postHandler struct {
	streamable              http.Handler
	stopping                context.Context
	accepted, acceptedLarge slots
	running                 *shares
}

var errCrowded = newRPCError(mcp.INTERNAL_ERROR, fault.New(fault.CodeLimit,
	"the server is at its limit of %d requests at once, or of %d over %d KiB", maxAccepted, maxLarge, largeSize>>10).
	WithHint("nothing was run; try again shortly"))

func (p *postHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A slot is taken only once there is something to hold, so a slow sender keeps nobody out.
	from := senderOf(r)
	var body bytes.Buffer
	_, err := io.CopyN(&body, r.Body, largeSize+1)
	if large := err == nil; large && r.ContentLength <= pipeline.MaxRequest {
		if status, err := p.acceptedLarge.take(from); err != nil {
			refuse(w, status, scanMessage(trim(body.Bytes())), err)
			return
		}
		defer p.acceptedLarge.release(from)
		var held memory.Account
		defer held.ReleaseAll()
		if err := reserveRequest(&held, int(r.ContentLength)); err != nil {
			refuse(w, http.StatusServiceUnavailable, scanMessage(trim(body.Bytes())), err)
			return
		}
		_, err = io.CopyN(&body, r.Body, pipeline.MaxRequest-largeSize)
	}
	data := trim(body.Bytes())
	if err == nil {
		refuseLongBody(w, r, scanMessage(data))
		return
	}
	if !errors.Is(err, io.EOF) {
		refuse(w, http.StatusBadRequest, message{}, newRPCError(mcp.PARSE_ERROR,
			fault.Invalid("the request's body did not arrive whole")))
		return
	}
	m, invalid := parseMessage(data)
	if invalid != nil {
		refuse(w, http.StatusBadRequest, m, invalid)
		return
	}
	if needsRegistry(m.method) {
		if status, err := p.accepted.take(from); err != nil {
			refuse(w, status, m, err)
			return
		}
		defer p.accepted.release(from)
	}
	p.pass(w, r, m, from)
}

// pass hands a message to mcp-go, without its arguments, which travel in the context.
func (p *postHandler) pass(w http.ResponseWriter, r *http.Request, m message, from sender) {
	// Whether a dropped connection ends a call depends on the revision, which only the handler learns.
	// So the call, and mcp-go's handling of it, are cut loose from the connection here.
	base := r.Context()
	if needsRegistry(m.method) {
		base = context.WithoutCancel(base)
	}
	// Stopping ends the call but not the handling, so that the answer is still sent.
	ctx, cancel := context.WithCancel(base)
	defer cancel()
	defer context.AfterFunc(p.stopping, cancel)()
	handling, dropResponse := context.WithCancel(base)
	defer dropResponse()
	client := &httpClient{sender: from, running: p.running, connection: r.Context(), dropResponse: dropResponse}
	passed := r.WithContext((&request{message: m, ctx: ctx, http: client}).attachTo(handling))
	passed.Body, passed.ContentLength = io.NopCloser(strings.NewReader(m.envelope)), int64(len(m.envelope))
	w.Header().Set("X-Accel-Buffering", "no")
	p.streamable.ServeHTTP(w, passed)
	if handling.Err() != nil {
		// HTTP needs some reply. A stream of events that ends without one is how MCP gives no response.
		w.Header().Set("Content-Type", "text/event-stream")
	}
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
