package aimx

import (
	"context"
	"encoding/json"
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

// NewStandInClient returns a client whose reads the stand-in answers. It refuses writes, and has no
// next values to follow. It keeps the listings once it has them, so the stand-in must not change.
func NewStandInClient(endpoint Endpoint, standIn StandIn) Client {
	s := newSession(&link{transport: &transport{traits: transports[File]}, peer: newPeer(false)})
	s.standIn, s.dialect = standIn, dialect{peeks: true, greetsWithKeys: true}
	return Client{endpoint: endpoint, standIn: s}
}

func errNoNextValues() *Error {
	return errorf(Unsupported, "a recording has no next values to wait for").
		WithHint(`use history, or since in place of seconds, as in since:"10m"; now is the recording's end`)
}

func errNoWrites() *Error {
	return errorf(Denied, "a recording cannot be changed").WithHint("name the running instance's endpoint")
}

func (c Client) isRecording() bool { return c.standIn != nil || c.endpoint.Scheme == File }
