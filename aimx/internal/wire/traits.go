package wire

import (
	"math"

	"aimpipe/aimx/internal/frame"
)

const (
	// TCPMaxFrame is the largest frame that AimDB's TCP server takes or sends by default.
	TCPMaxFrame = 65536
	// serialMaxFrame is the most that AimDB's serial receiver keeps. It drops a longer frame in silence.
	serialMaxFrame = 8192
)

// Transport says how AimDB behaves on one kind of connection.
type Transport struct {
	codec frame.Codec
	// maxRequest is the length past which the instance is sure to drop a request.
	maxRequest int
	// PageBytes is the size that one reply to a query should keep to.
	PageBytes int

	// IsBoard is set if the instance may have a small heap, a small receive buffer and few reader slots.
	IsBoard bool
	// SurvivesReconnect is set if the instance keeps one session whatever we do. Our cursors and
	// subscriptions then outlive us, a restart goes unseen, and opening the port anew can reset the board.
	SurvivesReconnect bool
	// lossy is set if bytes can be lost or garbled on the way.
	lossy bool
	// ClosesOnLargeFrame is set if the instance ends the connection when a frame is over its limit.
	ClosesOnLargeFrame bool
	// IsWebSocket is set if the instance serves only the topics that the application links to this
	// transport, and of the methods only record.list and record.query.
	IsWebSocket bool
	// OneConnection is set if requests and subscriptions share a connection.
	OneConnection bool
	// quickWrites is set if a short write to an idle connection does not block.
	quickWrites bool
	// tokenInHello is set for the one transport of AimX 1.0, since no other version checks a token there.
	tokenInHello bool
}

var webSocketTransport = Transport{codec: frame.Length{}, maxRequest: math.MaxInt, PageBytes: 4 << 20, IsWebSocket: true, OneConnection: true}

// Transports has the transport of each scheme of an endpoint.
var Transports = map[string]Transport{
	"unix":   {codec: frame.Line{}, maxRequest: math.MaxInt, PageBytes: 4 << 20, quickWrites: true, tokenInHello: true},
	"tcp":    {codec: frame.Length{}, maxRequest: math.MaxInt, PageBytes: TCPMaxFrame * 4 / 5, quickWrites: true, ClosesOnLargeFrame: true},
	"serial": {codec: frame.COBS{}, maxRequest: serialMaxFrame, PageBytes: 32 << 10, IsBoard: true, SurvivesReconnect: true, lossy: true, OneConnection: true},
	"ws":     webSocketTransport,
	"wss":    webSocketTransport,
}

// Dialect says how one major version of AimX behaves.
type Dialect struct {
	// Tagged is set from 3.0 on. Each frame names its kind, a subscription is not confirmed, lost values
	// leave a gap in the sequence numbers, and the greeting names the writable records by key.
	Tagged bool
	// PeeksRings is set if record.get gives the last value of any buffer, and never opens a cursor.
	PeeksRings bool
	// HidesAsEmpty is set if record.get can answer for a record without remote access as for an empty one.
	HidesAsEmpty bool
	// SplitFeatures is set if counters and timings are two features of the application's build.
	SplitFeatures bool
	// stamped is set if every value comes with the time of its write, and a reply wraps the two in an object.
	stamped bool
	// announcesEnds is set if a subscription that ends by itself gets an error reply.
	announcesEnds bool
}

var dialects = map[string]Dialect{
	"1": {PeeksRings: true, HidesAsEmpty: true, SplitFeatures: true},
	"3": {Tagged: true},
	"4": {Tagged: true, HidesAsEmpty: true, stamped: true, announcesEnds: true},
}
