package mcpserve

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"
)

// progressGap is the least time between two notifications of one call.
const progressGap = 250 * time.Millisecond

// progress tells a client of a call's waits. It counts the milliseconds since the call began,
// which rise however many waits there are and however they overlap.
type progress struct {
	token json.RawMessage
	send  func(params map[string]any)
	start time.Time

	sending chan struct{} // is full until a notification is out, and for good once the call has ended
	last    time.Duration
}

func newProgress(token gjson.Result, send func(map[string]any)) *progress {
	return &progress{token: json.RawMessage(token.Raw), send: send, start: time.Now(), sending: make(chan struct{}, 1)}
}

// report never waits, so a client that is slow to read does not hold up the op.
func (p *progress) report(op string, done, total time.Duration) {
	if !tryAcquire(p.sending) {
		return
	}
	elapsed := time.Since(p.start)
	if elapsed-p.last < progressGap {
		<-p.sending
		return
	}
	p.last = elapsed
	go func() {
		defer func() { <-p.sending }()
		p.send(map[string]any{
			"progressToken": p.token,
			"progress":      elapsed.Milliseconds(),
			"total":         (elapsed + max(0, total-done)).Milliseconds(),
			"message":       fmt.Sprintf("%s: %.1f of %.1f s", op, done.Seconds(), total.Seconds()),
		})
	}()
}

// stop returns once no notification can follow the result.
func (p *progress) stop() { p.sending <- struct{}{} }

func (s *Server) notifyProgress(handled context.Context, params map[string]any) {
	const method = string(mcp.MethodNotificationProgress)
	if r := requestOf(handled); r.stdio == nil {
		_ = s.protocol.SendNotificationToClient(handled, method, params) // a full queue only drops progress
	} else if r.ctx.Err() == nil {
		r.stdio.out.send(`{"jsonrpc":"2.0","method":"` + method + `","params":` + marshal(params) + "}\n")
	}
}
