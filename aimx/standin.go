package aimx

import (
	"context"
	"encoding/json"
	"time"

	"aimpipe/aimx/internal/wire"
	"aimpipe/internal/fault"
)

// A StandIn answers reads in place of a running instance, as a recording does.
type StandIn interface {
	// Get returns a record's value.
	Get(ctx context.Context, key string) (json.RawMessage, error)
	// Reply returns the instance's answer to hello, record.list, graph.nodes, graph.edges or
	// graph.topo_order. It fails with the code unsupported if it has none.
	Reply(ctx context.Context, method string) (json.RawMessage, error)
	// IsBoard reports whether the instance was on a serial line.
	IsBoard(ctx context.Context) bool
}

// standIn is a [StandIn] with the listings that it has given.
type standIn struct {
	StandIn
	listings *listings
}

// NewStandInClient returns a client whose reads the stand-in answers. It refuses writes, and has no
// next values to follow. It keeps the listings once it has them, so the stand-in must not change.
func NewStandInClient(endpoint Endpoint, answers StandIn) Client {
	return Client{endpoint: endpoint, standIn: &standIn{StandIn: answers, listings: &listings{
		ask: func(ctx context.Context, what wire.Listing) (json.RawMessage, error) {
			return answers.Reply(ctx, string(what))
		},
		cacheTTL: func() time.Duration { return forever },
		freeHeap: func() int { return wire.Unbounded },
	}}}
}

func errNoNextValues() *fault.Error {
	return fault.New(fault.CodeUnsupported, "a recording has no next values to wait for").
		WithHint(`use history, or since in place of seconds, as in since:"10m"; now is the recording's end`)
}

func errNoWrites() *fault.Error {
	return fault.New(fault.CodeDenied, "a recording cannot be changed").WithHint("name the running instance's endpoint")
}
