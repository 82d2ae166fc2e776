package aimx

import (
	"context"
	"math"

	"aimpipe/aimx/internal/frame"
)

const (
	// tcpMaxFrame is the largest frame that AimDB's TCP server takes or sends by default.
	tcpMaxFrame = 65536
	// serialMaxFrame is the most that AimDB's serial receiver keeps; it drops more in silence.
	serialMaxFrame = 8192
)

// traits are what a kind of transport means for the client.
type traits struct {
	codec frame.Codec
	// maxRequest is the longest request that the instance is sure to drop if passed.
	maxRequest int
	// pageBytes is the size that one reply to a query should keep to.
	pageBytes int

	// lasting: the instance has one session whatever we do. Its cursors and subscriptions outlive
	// us, it restarts unseen, and opening the transport anew can reset it.
	lasting bool
	// lossy: bytes get lost or garbled on the way.
	lossy bool
	// board: the instance may have a small heap, a small receive buffer and few reader slots.
	board bool
	// hangsUp: the instance ends the connection on a frame over its limit.
	hangsUp bool
	// topics: the instance serves what the application links to the transport, and of the
	// methods only record.list and record.query.
	topics bool
	// oneConnection: requests and subscriptions share it.
	oneConnection bool
	// quickWrites: a short write to an idle connection does not block.
	quickWrites bool
	// tokenInHello: AimX 1.0, the only version to check a token there, has no other transport.
	tokenInHello bool
}

var webSocketTraits = &traits{codec: frame.Length{}, maxRequest: math.MaxInt, pageBytes: 4 << 20, topics: true, oneConnection: true}

var transports = map[string]*traits{
	Unix:            {codec: frame.Line{}, maxRequest: math.MaxInt, pageBytes: 4 << 20, quickWrites: true, tokenInHello: true},
	TCP:             {codec: frame.Length{}, maxRequest: math.MaxInt, pageBytes: tcpMaxFrame * 4 / 5, quickWrites: true, hangsUp: true},
	Serial:          {codec: frame.COBS{}, maxRequest: serialMaxFrame, pageBytes: 32 << 10, lasting: true, lossy: true, board: true, oneConnection: true},
	WebSocket:       webSocketTraits,
	SecureWebSocket: webSocketTraits,
	File:            {},
}

// dialect is what a major version of AimX means for the client.
type dialect struct {
	// tagged frames carry their kind, subscriptions are not confirmed, and loss leaves a gap in seq.
	tagged bool
	// peeks: record.get gives any buffer's last value and never opens a cursor.
	peeks bool
	// greetsWithKeys: the greeting names the writable records by key, not by type.
	greetsWithKeys bool
	// stamped: every value comes with the time of its write, and a reply wraps the two in an object.
	stamped bool
	// splitFeatures: counters and timings are two features of the build.
	splitFeatures bool
}

var dialects = map[string]dialect{
	"1": {peeks: true, splitFeatures: true},
	"3": {tagged: true, greetsWithKeys: true},
	"4": {tagged: true, stamped: true, greetsWithKeys: true},
}

// Traits are the ways in which one instance behaves unlike another.
type Traits struct {
	// Board is set on a serial line, where the instance may be a microcontroller.
	Board bool
	// Topics is set on a WebSocket, which has only what the application links to it.
	Topics bool
	// PeeksRings is set if [Client.Get] gives a ring's last value, and need not wait for the next.
	PeeksRings bool
	// SplitFeatures is set on aimdb-core 1, whose counters and timings are two features of the build.
	SplitFeatures bool
	// Recorded is set on a recording, which has no next values and takes no writes.
	Recorded bool
}

// Traits connects if need be, and asks the instance nothing else.
func (c Client) Traits(ctx context.Context) (Traits, error) {
	return read(ctx, c, func(s *session) (Traits, error) {
		if s.standIn != nil {
			return Traits{Board: s.standIn.IsBoard(ctx), PeeksRings: true, Recorded: true}, nil
		}
		if s.recorded != nil {
			return Traits{Board: s.recorded.Board, PeeksRings: true, Recorded: true}, nil
		}
		return Traits{Board: s.board, Topics: s.topics, PeeksRings: s.peeks || s.topics, SplitFeatures: s.splitFeatures}, nil
	})
}
